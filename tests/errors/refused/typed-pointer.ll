define i8 @first(i8* %p) {
  %byte = load i8, i8* %p
  ret i8 %byte
}
