define win64cc i32 @callback(i32 %x) {
  ret i32 %x
}
