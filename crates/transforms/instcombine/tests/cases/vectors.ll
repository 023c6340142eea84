define i32 @run_one_lane(<4 x i32> %v, i32 %x) {
  %a = insertelement <4 x i32> %v, i32 %x, i32 1
  %b = shufflevector <4 x i32> %a, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %c = add <4 x i32> %b, <i32 1, i32 2, i32 3, i32 4>
  %d = extractelement <4 x i32> %c, i32 2
  ret i32 %d
}

define <4 x i32> @run_reverse_twice(<4 x i32> %v) {
  %a = shufflevector <4 x i32> %v, <4 x i32> %v, <4 x i32> <i32 7, i32 2, i32 5, i32 0>
  %b = shufflevector <4 x i32> %a, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  ret <4 x i32> %b
}

define <4 x i8> @run_splat(i8 %x) {
  %a = insertelement <4 x i8> poison, i8 %x, i32 0
  %b = insertelement <4 x i8> %a, i8 %x, i32 1
  %c = insertelement <4 x i8> %b, i8 %x, i32 2
  %d = insertelement <4 x i8> %c, i8 %x, i32 3
  ret <4 x i8> %d
}

define <2 x i16> @run_gather(<4 x i16> %v, <4 x i16> %w) {
  %a = extractelement <4 x i16> %w, i32 3
  %b = extractelement <4 x i16> %v, i32 1
  %c = insertelement <2 x i16> poison, i16 %a, i32 0
  %d = insertelement <2 x i16> %c, i16 %b, i32 1
  ret <2 x i16> %d
}

define <4 x i1> @run_whole_select(i1 %c, <4 x i1> %v) {
  %a = select i1 %c, <4 x i1> %v, <4 x i1> zeroinitializer
  ret <4 x i1> %a
}

define { i32, i8 } @run_rebuilt({ i32, i8 } %pair) {
  %a = extractvalue { i32, i8 } %pair, 0
  %b = extractvalue { i32, i8 } %pair, 1
  %c = insertvalue { i32, i8 } undef, i32 %a, 0
  %d = insertvalue { i32, i8 } %c, i8 %b, 1
  ret { i32, i8 } %d
}

define i32 @run_select_of_one_lane_as_scalar(<1 x i1> %c, <1 x i32> %v) {
  %a = select <1 x i1> %c, <1 x i32> zeroinitializer, <1 x i32> %v
  %b = bitcast <1 x i32> %a to i32
  ret i32 %b
}
