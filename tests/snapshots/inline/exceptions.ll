; RUN: quillon opt -passes=always-inline --verify-each -S %s

declare void @may_throw()
declare void @quiet() nounwind
declare i32 @personality(...)
declare i32 @other_personality(...)
@type = external constant ptr

define internal i32 @cleans_up(i32 %x) alwaysinline personality ptr @personality {
entry:
  call void @may_throw()
  call void @quiet()
  call void asm sideeffect "nop", ""()
  call void @may_throw()
  invoke void @may_throw() to label %done unwind label %cleanup
done:
  ret i32 %x
cleanup:
  %exception = landingpad { ptr, i32 } cleanup
  call void @quiet()
  resume { ptr, i32 } %exception
}

; The handler is in a loop, and its phi takes its own earlier value from the invoke.
define i32 @retries(i32 %x) personality ptr @personality {
entry:
  invoke void @may_throw() to label %done unwind label %catch
catch:
  %tries = phi i32 [ 0, %entry ], [ %tries, %again ]
  %exception = landingpad { ptr, i32 } catch ptr @type
  %selector = extractvalue { ptr, i32 } %exception, 1
  br label %again
again:
  %y = invoke i32 @cleans_up(i32 %selector) to label %done unwind label %catch
done:
  %result = phi i32 [ %x, %entry ], [ %y, %again ]
  ret i32 %result
}

define i32 @gains_a_personality(i32 %x) {
  %y = call i32 @cleans_up(i32 %x)
  ret i32 %y
}

define i32 @keeps_the_call(i32 %x) personality ptr @other_personality {
  %y = call i32 @cleans_up(i32 %x)
  ret i32 %y
}
