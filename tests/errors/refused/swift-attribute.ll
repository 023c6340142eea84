define void @method(ptr swiftself %self) {
  ret void
}
