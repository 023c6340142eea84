//! Telling the unwinder, debuggers and `perf` about code.

use std::ffi::c_void;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::ptr::null_mut;
use std::sync::Mutex;

use crate::lock;

// Debuggers look for these two names. They are weak, so that a program can hold another JIT too.
std::arch::global_asm!(
    ".pushsection .text.__jit_debug_register_code,\"ax\",@progbits",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code,@function",
    "__jit_debug_register_code: ret",
    ".size __jit_debug_register_code,1",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor,\"aw\",@progbits",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor,@object",
    ".balign 8",
    "__jit_debug_descriptor: .long 1, 0",
    ".quad 0, 0",
    ".size __jit_debug_descriptor,24",
    ".popsection",
);

unsafe extern "C" {
    fn __register_frame(table: *const c_void);
    fn __deregister_frame(table: *const c_void);
    safe fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: Descriptor;
}

/// An `.eh_frame` that the unwinder knows until this is dropped.
pub(crate) struct UnwindTable(usize);

impl UnwindTable {
    /// Safety: the table must be ended by a zero word, and outlive the result.
    pub(crate) unsafe fn register(address: usize) -> Self {
        unsafe { __register_frame(address as _) };
        Self(address)
    }
}

impl Drop for UnwindTable {
    fn drop(&mut self) {
        // SAFETY: it was registered, and is still there.
        unsafe { __deregister_frame(self.0 as _) };
    }
}

#[repr(u32)]
enum Action {
    None,
    Register,
    Unregister,
}

/// The head of the list of GDB's JIT interface.
#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

/// Held while the list is used.
static LIST: Mutex<()> = Mutex::new(());

/// An object file that debuggers know until this is dropped.
pub(crate) struct DebuggerEntry {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is only touched under `LIST`.
unsafe impl Send for DebuggerEntry {}
unsafe impl Sync for DebuggerEntry {}

/// Safety: `LIST` must be held.
unsafe fn announce(action: Action, entry: *mut Entry) {
    unsafe { (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (action, entry) };
    __jit_debug_register_code();
    unsafe { (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (Action::None, null_mut()) };
}

impl DebuggerEntry {
    pub(crate) fn register(object: Vec<u8>) -> Self {
        let _guard = lock(&LIST);
        // SAFETY: the lock is held, and the list holds only live entries.
        unsafe {
            let (next, size) = (__jit_debug_descriptor.first, object.len() as u64);
            let entry = Entry { next, previous: null_mut(), object: object.as_ptr(), size };
            let entry = Box::into_raw(Box::new(entry));
            if !next.is_null() {
                (*next).previous = entry;
            }
            __jit_debug_descriptor.first = entry;
            announce(Action::Register, entry);
            Self { entry, _object: object }
        }
    }
}

impl Drop for DebuggerEntry {
    fn drop(&mut self) {
        let _guard = lock(&LIST);
        // SAFETY: the lock is held, the list holds only live entries, and this one came from a box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            if !next.is_null() {
                (*next).previous = previous;
            }
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            announce(Action::Unregister, self.entry);
            drop(Box::from_raw(self.entry));
        }
    }
}

/// Adds functions to the file in which `perf` looks for this process's.
pub(crate) fn add_to_perf_map<'a>(
    functions: impl Iterator<Item = (Range<usize>, &'a [u8])>,
) -> io::Result<()> {
    let mut lines = Vec::new();
    for (code, name) in functions {
        writeln!(lines, "{:x} {:x} {}", code.start, code.len(), name.escape_ascii())?;
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let mut options = OpenOptions::new();
    options.append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)?.write_all(&lines)
}
