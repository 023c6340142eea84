; %first and %second share their room, %brief stays on the stack, and %n is reloaded. Variables follow.
; RUN: quillon opt -passes=coro-split -S %s

declare token @llvm.coro.id(i32, ptr, ptr, ptr)
declare ptr @llvm.coro.begin(token, ptr)
declare i64 @llvm.coro.size.i64()
declare i8 @llvm.coro.suspend(token, i1)
declare void @llvm.coro.end(ptr, i1, token)
declare ptr @malloc(i64)
declare void @use(ptr, i32)

define void @task(i32 %n) presplitcoroutine !dbg !3 {
entry:
  %first = alloca [4 x i64]
  %second = alloca [4 x i64]
  %brief = alloca [4 x i64]
    #dbg_value(i32 %n, !6, !DIExpression(), !8)
  %id = call token @llvm.coro.id(i32 16, ptr null, ptr null, ptr null)
  %size = call i64 @llvm.coro.size.i64()
  %memory = call ptr @malloc(i64 %size)
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
  call void @llvm.lifetime.start.p0(ptr %first)
    #dbg_declare(ptr %first, !7, !DIExpression(), !8)
  call void @use(ptr %first, i32 0), !dbg !8
  %way = call i8 @llvm.coro.suspend(token none, i1 false), !dbg !8
  switch i8 %way, label %end [i8 0, label %middle]
middle:
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %brief)
  call void @use(ptr %brief, i32 %n), !dbg !8
  call void @llvm.lifetime.end.p0(ptr %brief)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @use(ptr %second, i32 0), !dbg !8
  %last = call i8 @llvm.coro.suspend(token none, i1 true), !dbg !8
  switch i8 %last, label %end [i8 1, label %cleanup]
cleanup:
  call void @llvm.lifetime.end.p0(ptr %second)
  br label %end
end:
  call void @llvm.coro.end(ptr null, i1 false, token none)
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "task.cpp", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "task", scope: !1, file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!6 = !DILocalVariable(name: "n", arg: 1, scope: !3, file: !1, line: 1, type: !5)
!7 = !DILocalVariable(name: "first", scope: !3, file: !1, line: 2, type: !5)
!8 = !DILocation(line: 2, scope: !3)
