; A catch, a filter and a cleanup, with their table.
; RUN: quillon compile -O0 --emit asm %s -o -
@int_type = external constant ptr
declare i32 @may_throw()
declare i32 @__gxx_personality_v0(...)

define dso_local i32 @guarded() personality ptr @__gxx_personality_v0 {
  %r = invoke i32 @may_throw() to label %done unwind label %pad
done:
  ret i32 %r
pad:
  %exception = landingpad { ptr, i32 } cleanup catch ptr @int_type filter [1 x ptr] [ptr @int_type]
  %selector = extractvalue { ptr, i32 } %exception, 1
  %wanted = call i32 @llvm.eh.typeid.for.p0(ptr @int_type)
  %caught = icmp eq i32 %selector, %wanted
  br i1 %caught, label %handle, label %onward
handle:
  ret i32 -1
onward:
  resume { ptr, i32 } %exception
}
