declare i32 @__gxx_personality_v0(...)

define void @thrower() personality ptr @__gxx_personality_v0 {
  invoke void asm sideeffect unwind "call throws", ""() to label %done unwind label %pad
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
done:
  ret void
}
