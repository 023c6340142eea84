@a = external constant i8
@b = external constant i8

define void @repeated_catch() personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } catch ptr @a catch ptr @b catch ptr @a
  resume { ptr, i32 } %e
done:
  ret void
}

define void @after_catch_all() personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup catch ptr null catch ptr @a
  resume { ptr, i32 } %e
done:
  ret void
}

define void @empty_filter() personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup filter [0 x ptr] zeroinitializer catch ptr @a
  resume { ptr, i32 } %e
done:
  ret void
}

define void @repeats_in_a_filter() personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } filter [3 x ptr] [ptr @a, ptr @b, ptr @a]
  resume { ptr, i32 } %e
done:
  ret void
}

define void @sorted_then_subsumed() personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } filter [2 x ptr] [ptr @a, ptr @b] filter [1 x ptr] [ptr @b]
  resume { ptr, i32 } %e
done:
  ret void
}

define void @filter_that_never_fires() personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } filter [2 x ptr] [ptr @a, ptr null]
  resume { ptr, i32 } %e
done:
  ret void
}

define void @unknown_personality() personality ptr @other {
  invoke void @f() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup catch ptr null catch ptr @a
  resume { ptr, i32 } %e
done:
  ret void
}

declare void @f()
declare i32 @__gxx_personality_v0(...)
declare i32 @other(...)
