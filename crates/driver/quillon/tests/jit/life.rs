//! Constructors, destructors, unwinding, protections and freeing.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use quillon::jit::LinkOptions;
use quillon::{Jit, OptLevel, Options};

use crate::{LOGS, Log, call, compile, each_way, jit};

#[test]
fn destructors_run_when_the_last_handle_goes() {
    let mut text = format!(
        "{LOGS}
        @llvm.global_ctors = appending global [3 x {{ i32, ptr, ptr }}] [
          {{ i32, ptr, ptr }} {{ i32 65535, ptr @register, ptr null }},
          {{ i32, ptr, ptr }} {{ i32 1000, ptr @n2, ptr null }}, {{ i32, ptr, ptr }} {{ i32 200, ptr @n1, ptr null }}]
        @llvm.global_dtors = appending global [2 x {{ i32, ptr, ptr }}] [
          {{ i32, ptr, ptr }} {{ i32 65535, ptr @n6, ptr null }}, {{ i32, ptr, ptr }} {{ i32 200, ptr @n7, ptr null }}]
        @__dso_handle = external hidden global i8
        declare i32 @atexit(ptr)
        declare i32 @__cxa_atexit(ptr, ptr, ptr)
        define internal void @register() {{
          call i32 @atexit(ptr @n5)
          call i32 @__cxa_atexit(ptr @n4, ptr null, ptr @__dso_handle)
          ret void
        }}\n"
    );
    text.extend(
        (1..8).map(|n| format!("define void @n{n}() {{ call void @note(ptr @log, i32 {n})  ret void }}\n")),
    );
    each_way(|jit, level| {
        let log = Log::of(jit);
        let function = compile(jit, &text, level).function::<fn()>("n3").unwrap();
        unsafe { function.call() };
        assert_eq!(log.take(), [1, 2, 3]);
        drop(function);
        assert_eq!(log.take(), [4, 5, 6, 7]);
    });
}

#[test]
fn cpp_exceptions_are_thrown_and_caught() {
    let text = "
        @_ZTIi = external constant ptr
        declare i32 @__gxx_personality_v0(...)
        declare ptr @__cxa_allocate_exception(i64)
        declare void @__cxa_throw(ptr, ptr, ptr)
        declare ptr @__cxa_begin_catch(ptr)
        declare void @__cxa_end_catch()
        define void @throw() noinline {
          %e = call ptr @__cxa_allocate_exception(i64 4)
          store i32 42, ptr %e
          call void @__cxa_throw(ptr %e, ptr @_ZTIi, ptr null)
          unreachable
        }
        define i32 @f() personality ptr @__gxx_personality_v0 {
          invoke void @throw() to label %done unwind label %pad
        done:
          ret i32 0
        pad:
          %caught = landingpad { ptr, i32 } catch ptr @_ZTIi
          %header = extractvalue { ptr, i32 } %caught, 0
          %e = call ptr @__cxa_begin_catch(ptr %header)
          %value = load i32, ptr %e
          call void @__cxa_end_catch()
          ret i32 %value
        }";
    each_way(|jit, level| assert_eq!(call(&compile(jit, text, level), "f"), 42));
}

#[test]
fn a_panic_passes_through_and_runs_cleanups() {
    extern "C-unwind" fn fail() {
        resume_unwind(Box::new(7u8));
    }
    let text = format!(
        "{LOGS} declare void @fail()  declare i32 @__gcc_personality_v0(...)
        define i32 @f() personality ptr @__gcc_personality_v0 {{
          invoke void @fail() to label %done unwind label %pad
        done:
          ret i32 0
        pad:
          %e = landingpad {{ ptr, i32 }} cleanup
          call void @note(ptr @log, i32 1)
          resume {{ ptr, i32 }} %e
        }}"
    );
    each_way(|jit, level| {
        let log = Log::of(jit);
        jit.linker.define("fail", fail as *const ());
        // A freed module's tables must be gone from the unwinder.
        for padding in ["define void @first() { call void @fail()  ret void }", ""] {
            let code = compile(jit, &format!("{padding}\n{text}"), level);
            let payload = catch_unwind(AssertUnwindSafe(|| call(&code, "f"))).unwrap_err();
            assert_eq!((payload.downcast_ref(), log.take()), (Some(&7u8), vec![1]));
        }
    });
}

/// The permissions of the mapping that an address is in.
fn permissions(address: *mut ()) -> String {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let of_line = |line: &str| {
        let (start, rest) = line.split_once('-')?;
        let (end, rest) = rest.split_once(' ')?;
        let [start, end] = [start, end].map(|number| usize::from_str_radix(number, 16).unwrap());
        assert_ne!(&rest[1..3], "wx", "{line}");
        (start..end).contains(&address.addr()).then(|| rest[..3].to_owned())
    };
    maps.lines().filter_map(of_line).collect()
}

#[test]
fn only_variables_are_writable_and_they_are_not_executable() {
    each_way(|jit, level| {
        let code =
            compile(jit, "@v = global i8 1  @c = constant ptr @f  define void @f() { ret void }", level);
        let [variable, constant, function] =
            ["v", "c", "f"].map(|name| permissions(code.address(name).unwrap()));
        assert_eq!((&*variable, &constant[..2], &*function), ("rw-", "r-", "r-x"));
    });
}

fn constant(number: i32) -> String {
    format!("define i32 @f() {{ ret i32 {number} }}")
}

#[test]
fn freed_memory_is_used_again() {
    let jit = jit();
    let addresses = (0..20).map(|number| {
        let code = compile(&jit, &constant(number), OptLevel::O0);
        assert_eq!(call(&code, "f"), number);
        code.address("f")
    });
    // Another test's fork may retire a chunk.
    assert!(addresses.collect::<std::collections::HashSet<_>>().len() <= 10);
}

#[test]
fn a_child_process_keeps_code_that_its_parent_frees() {
    let jit = jit();
    let function = compile(&jit, &constant(5), OptLevel::O0).function::<fn() -> i32>("f").unwrap();
    let (mut pipe, mut status) = ([0; 2], 0);
    unsafe {
        assert_eq!(libc::pipe2(pipe.as_mut_ptr(), libc::O_CLOEXEC), 0);
        let child = libc::fork();
        if child == 0 {
            libc::close(pipe[1]);
            libc::read(pipe[0], (&raw mut status).cast(), 1);
            libc::_exit(function.call());
        }
        drop(function);
        let other = compile(&jit, &constant(6), OptLevel::O0);
        libc::write(pipe[1], c"".as_ptr().cast(), 1);
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        assert_eq!((libc::WEXITSTATUS(status), call(&other, "f")), (5, 6));
    }
}

#[test]
fn a_long_chain_of_modules_is_freed_without_recursion() {
    let jit = jit();
    let mut last = compile(&jit, "@v0 = global ptr null", OptLevel::O0);
    for n in 1..1000 {
        jit.linker.publish(&last);
        let text = format!("@v{0} = external global ptr  @v{n} = global ptr @v{0}", n - 1);
        jit.linker.withdraw(&std::mem::replace(&mut last, compile(&jit, &text, OptLevel::O0)));
    }
    let next = |&link: &*mut ()| Some(unsafe { *link.cast::<*mut ()>() }).filter(|link| !link.is_null());
    assert_eq!(std::iter::successors(last.address("v999"), next).count(), 1000);
    std::thread::Builder::new().stack_size(64 << 10).spawn(|| drop(last)).unwrap().join().unwrap();
}

#[test]
fn perf_and_debuggers_are_told() {
    unsafe extern "C" {
        /// The version and the action, the relevant entry, and the first entry.
        static mut __jit_debug_descriptor: [*const [usize; 4]; 3];
    }
    let options = LinkOptions { debugger: true, perf_map: true, ..LinkOptions::default() };
    let code = compile(&Jit::with_link_options(Options::default(), options), &constant(1), OptLevel::O2);
    let (address, path) =
        (code.address("f").unwrap().addr(), format!("/tmp/perf-{}.map", std::process::id()));
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    assert!(map.ends_with(&format!("{address:x} 6 f\n")), "{map}");

    let [_, _, start, size] = unsafe { *__jit_debug_descriptor[2] };
    let object = unsafe { std::slice::from_raw_parts(start as *const u8, size) };
    assert!(object.starts_with(b"\x7fELF") && object.chunks(8).any(|word| word == address.to_le_bytes()));
    drop(code);
    assert!(unsafe { __jit_debug_descriptor[2] }.is_null());
}
