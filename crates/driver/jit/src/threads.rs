//! What modules keep for each thread: copies of their thread-local variables, and destructors for those.
//!
//! The C library has room for neither, so linked code calls [`address_of`] in place of `__tls_get_addr`.
//! A thread's copy is made on first use, and freed when the thread ends or the module is freed.
//! A thread's own state has no Rust destructor, since other destructors may still run linked code.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

use hashbrown::HashSet;

use crate::code::Loaded;
use crate::lock;

pub(crate) type Destructor = unsafe extern "C-unwind" fn(*mut c_void);

unsafe extern "C" {
    fn __tls_get_addr(index: &[usize; 2]) -> *mut u8;
    fn __cxa_thread_atexit_impl(run: Destructor, argument: *mut c_void, owner: *const c_void) -> c_int;
}

/// A thread-local variable, as two words of a module's table hold it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct ThreadVariable {
    /// The address of a [`Storage`], or else twice the dynamic linker's number for a block, plus one.
    pub(crate) block: usize,
    pub(crate) offset: usize,
}

impl ThreadVariable {
    pub(crate) fn in_library((number, offset): (usize, usize)) -> Self {
        Self { block: number << 1 | 1, offset }
    }
}

/// The thread-local variables of one module.
pub(crate) struct Storage {
    /// Unlike its address, this is never used again.
    id: u64,
    this: Weak<Self>,
    layout: Layout,
    /// The offsets that do not start as zeros, with the addresses of their first values.
    pub(crate) initial: OnceLock<Vec<(usize, Range<usize>)>>,
    copies: Mutex<HashSet<usize>>,
}

impl Storage {
    /// The layout's size must not be zero.
    pub(crate) fn new(layout: Layout) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let (initial, copies) = Default::default();
        Arc::new_cyclic(|this| Self { id, this: this.clone(), layout, initial, copies })
    }

    pub(crate) fn variable(&self, offset: usize) -> ThreadVariable {
        ThreadVariable { block: std::ptr::from_ref(self) as usize, offset }
    }

    /// Safety: the module's memory must still be there.
    #[cold]
    unsafe fn copy_of_this_thread(&self) -> usize {
        let copy = THREAD.with_borrow_mut(|thread| {
            if let Some(&(_, copy)) = thread.copies.get(&self.id) {
                return copy;
            }
            let copy = unsafe { alloc::alloc_zeroed(self.layout) };
            if copy.is_null() {
                alloc::handle_alloc_error(self.layout);
            }
            for (offset, source) in self.initial.get().into_iter().flatten() {
                unsafe { copy.add(*offset).copy_from_nonoverlapping(source.start as _, source.len()) };
            }
            lock(&self.copies).insert(copy as usize);
            if thread.copies.len() >= thread.sweep_at {
                thread.copies.retain(|_, (storage, _)| storage.strong_count() > 0);
                thread.sweep_at = 2 * thread.copies.len() + 8;
                call_at_thread_end();
            }
            thread.copies.insert(self.id, (self.this.clone(), copy as usize));
            copy as usize
        });
        LAST_USED.set((self.id, copy));
        copy
    }

    fn free(&self, copy: usize) {
        if lock(&self.copies).remove(&copy) {
            // SAFETY: the set holds only live allocations of this layout.
            unsafe { alloc::dealloc(copy as _, self.layout) };
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let copies: Vec<_> = lock(&self.copies).iter().copied().collect();
        copies.into_iter().for_each(|copy| self.free(copy));
    }
}

/// A destructor that has yet to run. It keeps its module loaded.
struct Pending(Arc<Loaded>, Destructor, *mut c_void);

#[derive(Default)]
struct Thread {
    copies: BTreeMap<u64, (Weak<Storage>, usize)>,
    /// The size of `copies` at which those of freed modules are next forgotten.
    sweep_at: usize,
    destructors: Vec<Pending>,
    /// Whether the C library is going to call [`run_all_destructors`].
    is_hooked: bool,
}

thread_local! {
    static LAST_USED: Cell<(u64, usize)> = const { Cell::new((0, 0)) };
    static THREAD: RefCell<ManuallyDrop<Thread>> = const {
        let thread = Thread { copies: BTreeMap::new(), sweep_at: 0, destructors: Vec::new(), is_hooked: false };
        RefCell::new(ManuallyDrop::new(thread))
    };
}

/// The address of this thread's copy of a variable. Safety: its module must be loaded.
pub(crate) unsafe extern "C" fn address_of(variable: &ThreadVariable) -> usize {
    if variable.block & 1 != 0 {
        return unsafe { __tls_get_addr(&[variable.block >> 1, variable.offset]) } as usize;
    }
    let (storage, (id, copy)) = (unsafe { &*(variable.block as *const Storage) }, LAST_USED.get());
    variable.offset.wrapping_add(if id == storage.id {
        copy
    } else {
        unsafe { storage.copy_of_this_thread() }
    })
}

static END_KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: the call only writes to `key`.
    (unsafe { libc::pthread_key_create(&mut key, Some(end_thread)) } == 0).then_some(key)
});

fn call_at_thread_end() {
    call_in_round(1);
}

/// If the process has no key left, copies stay until their module is freed.
fn call_in_round(round: usize) {
    // SAFETY: the key is valid, and its value is only a number.
    END_KEY.iter().for_each(|&key| _ = unsafe { libc::pthread_setspecific(key, round as _) });
}

/// Frees an ending thread's copies. It waits for the destructors of other keys, which may read them.
extern "C" fn end_thread(round: *mut c_void) {
    const ROUNDS: usize = 3;
    if (round as usize) < ROUNDS {
        return call_in_round(round as usize + 1);
    }
    run_destructors(None);
    LAST_USED.set((0, 0));
    let thread = THREAD.with_borrow_mut(|thread| std::mem::take(&mut **thread));
    for (storage, copy) in thread.copies.into_values() {
        storage.upgrade().into_iter().for_each(|storage| storage.free(copy));
    }
}

/// Has `destructor` run when this thread ends, or when it drops the last handle to the module.
pub(crate) fn add_destructor(module: Arc<Loaded>, destructor: Destructor, argument: *mut c_void) {
    let was_hooked = THREAD.with_borrow_mut(|thread| {
        thread.destructors.push(Pending(module, destructor, argument));
        std::mem::replace(&mut thread.is_hooked, true)
    });
    if !was_hooked {
        // SAFETY: any address in this library serves to name it as the owner.
        unsafe {
            __cxa_thread_atexit_impl(run_all_destructors, std::ptr::null_mut(), (&raw const END_KEY).cast())
        };
    }
}

extern "C-unwind" fn run_all_destructors(_: *mut c_void) {
    run_destructors(None);
    THREAD.with_borrow_mut(|thread| (thread.destructors, thread.is_hooked) = (Vec::new(), false));
}

/// Runs this thread's destructors for one module or for all, the latest first.
pub(crate) fn run_destructors(module: Option<&Arc<Loaded>>) {
    let next = |thread: &mut ManuallyDrop<Thread>| {
        let is_chosen = |pending: &Pending| module.is_none_or(|module| Arc::ptr_eq(module, &pending.0));
        let index = thread.destructors.iter().rposition(is_chosen)?;
        Some(thread.destructors.remove(index))
    };
    while let Some(Pending(_module, destructor, argument)) = THREAD.with_borrow_mut(next) {
        // SAFETY: the module asked for this call, and is still loaded.
        unsafe { destructor(argument) };
    }
}
