; RUN: quillon opt -passes=always-inline --verify-each %s
; A function has one type of exception, so a callee with another stays a call.
%named = type { ptr, i32 }
declare void @throws()
declare i32 @personality(...)

define void @callee() alwaysinline personality ptr @personality {
  invoke void @throws() to label %done unwind label %pad
pad:
  %exception = landingpad %named cleanup
  resume %named %exception
done:
  ret void
}

define void @caller() personality ptr @personality {
  call void @callee()
  invoke void @throws() to label %done unwind label %pad
done:
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}
