define <vscale x 4 x i32> @double(<vscale x 4 x i32> %v) {
  %r = add <vscale x 4 x i32> %v, %v
  ret <vscale x 4 x i32> %r
}
