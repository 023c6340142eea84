//! What a static linker and the C start-up files give each program, and a module cannot get from a library.

use std::ffi::{c_int, c_void};
use std::sync::{OnceLock, Weak};

use crate::code::Loaded;
use crate::threads::{self, Destructor};

unsafe extern "C" {
    fn __cxa_atexit(run: usize, argument: *mut c_void, owner: *const c_void) -> c_int;
    fn __cxa_at_quick_exit(run: usize, owner: *const c_void) -> c_int;
    fn __register_atfork(prepare: usize, parent: usize, child: usize, owner: *const c_void) -> c_int;
    fn __cxa_finalize(owner: *const c_void);
}

/// A module's `__dso_handle`: the address by which the C library knows whose each exit handler is.
#[derive(Default)]
pub(crate) struct Handle(pub(crate) OnceLock<Weak<Loaded>>);

impl Handle {
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// Safety: `function` must be callable until [`Handle::finalize`].
    pub(crate) unsafe fn at_exit(&self, function: usize) -> c_int {
        unsafe { __cxa_atexit(function, std::ptr::null_mut(), self.address() as _) }
    }

    /// Runs the module's exit handlers, and removes its others. Safety: its code must still be there.
    pub(crate) unsafe fn finalize(&self) {
        unsafe { __cxa_finalize(self.address() as _) }
    }
}

unsafe extern "C" fn at_exit(function: usize, handle: &Handle) -> c_int {
    unsafe { handle.at_exit(function) }
}

extern "C" fn at_thread_exit(destructor: Destructor, argument: *mut c_void, handle: &Handle) -> c_int {
    // While a module is being freed it is too late, as it is for a program during `exit`.
    if let Some(module) = handle.0.get().and_then(Weak::upgrade) {
        threads::add_destructor(module, destructor, argument);
    }
    0
}

/// The register of a function's second, third or fourth argument, by its number in machine code.
#[derive(Clone, Copy)]
pub(crate) enum Argument {
    Second = 6,
    Third = 2,
    Fourth = 1,
}

/// What stands for a symbol.
pub(crate) enum Provided {
    /// The module's [`Handle`].
    Handle,
    /// The function at this address.
    Function(usize),
    /// The same, which gets the module's handle as one more argument.
    Bound(usize, Argument),
}

pub(crate) fn provided(name: &[u8]) -> Option<Provided> {
    let bound = |function: *const (), argument| Provided::Bound(function as usize, argument);
    Some(match name {
        b"__dso_handle" => Provided::Handle,
        b"__tls_get_addr" => Provided::Function(threads::address_of as *const () as usize),
        b"atexit" => bound(at_exit as _, Argument::Second),
        b"at_quick_exit" => bound(__cxa_at_quick_exit as _, Argument::Second),
        b"pthread_atfork" => bound(__register_atfork as _, Argument::Fourth),
        b"__cxa_atexit" => bound(__cxa_atexit as _, Argument::Third),
        b"__cxa_thread_atexit" | b"__cxa_thread_atexit_impl" => bound(at_thread_exit as _, Argument::Third),
        _ => return None,
    })
}
