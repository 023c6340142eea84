%a = type [65536 x i8]
declare void @take(%a, %a, %a, %a, %a, %a, %a, %a)

define void @give(%a %v) {
  call void @take(%a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v)
  call void @take(%a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v)
  call void @take(%a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v)
  call void @take(%a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v)
  call void @take(%a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v, %a %v)
  ret void
}
