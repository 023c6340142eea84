declare i32 @llvm.aarch64.crc32b(i32, i32)

define i32 @checksum(i32 %a, i32 %b) {
  %r = call i32 @llvm.aarch64.crc32b(i32 %a, i32 %b)
  ret i32 %r
}
