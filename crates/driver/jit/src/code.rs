//! A linked module: its symbols, and its life from constructors to destructors.

use std::ffi::{CString, c_char, c_int};
use std::ops::Range;
use std::sync::Arc;

use quillon_ir::{AttrKind, AttrPlace, CallConv, Module, Type, TypeKind};
use smallvec::SmallVec;

use crate::memory::Memory;
use crate::runtime::Handle;
use crate::threads::{self, Storage, ThreadVariable};
use crate::tools::{DebuggerEntry, UnwindTable};
use crate::{Error, Function, Signature};

/// What a symbol stands for.
#[derive(Clone, Copy)]
pub(crate) enum Value {
    Address(usize),
    ThreadLocal(ThreadVariable),
}

/// How a symbol can be called.
enum Callable {
    /// With the types of its result, then of its parameters.
    Typed(SmallVec<[Type; 6]>),
    /// Not through a [`Function`], for this reason.
    Not(&'static str),
}

impl Callable {
    fn of(module: &Module, name: &[u8]) -> Self {
        let verbatim = || module.find_global(&[b"\x01", name].concat());
        let Some(id) = module.find_global(name).or_else(verbatim) else {
            return Self::Not("only assembly defines it, so its type is not known");
        };
        let global = module.global(id);
        if global.value_type.kind() != TypeKind::Function {
            return Self::Not("it is not a function");
        }
        let signature = module.cx.signature(global.value_type);
        let is_copied = |index| module.attrs_of(id, AttrPlace::Param(index)).has(AttrKind::ByVal);
        if global.as_function().is_some_and(|header| header.conv != CallConv::C) {
            Self::Not("it does not have the C calling convention")
        } else if signature.variadic || (0..signature.params.len()).any(is_copied) {
            Self::Not("it has `byval` or variable arguments, so call it by its address")
        } else {
            Self::Typed([signature.result].into_iter().chain(signature.params.iter().copied()).collect())
        }
    }
}

struct Export {
    name: Range<usize>,
    value: Value,
    callable: Callable,
}

/// The symbols of a module that are not local.
#[derive(Default)]
pub(crate) struct Exports {
    names: SmallVec<[u8; 32]>,
    /// By name, once the module is loaded.
    entries: SmallVec<[Export; 1]>,
}

impl Exports {
    pub(crate) fn add(&mut self, module: &Module, name: &[u8], value: Value) {
        let start = self.names.len();
        self.names.extend_from_slice(name);
        self.entries.push(Export {
            name: start..self.names.len(),
            value,
            callable: Callable::of(module, name),
        });
    }

    fn find(&self, name: &[u8]) -> Option<&Export> {
        let index = self.entries.binary_search_by(|entry| self.names[entry.name.clone()].cmp(name));
        index.ok().map(|index| &self.entries[index])
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], Value)> {
        self.entries.iter().map(|entry| (&self.names[entry.name.clone()], entry.value))
    }
}

/// A program's arguments, as C wants them.
pub(crate) struct Arguments(Vec<usize>);

impl Arguments {
    /// A program may change its arguments and keep them, so they are never freed.
    pub(crate) fn new(arguments: &[CString]) -> &'static Self {
        let addresses = arguments.iter().map(|argument| argument.clone().into_raw() as usize);
        Box::leak(Box::new(Self(addresses.chain([0]).collect())))
    }

    /// Calls a constructor or `main`, as the C library does. Safety: that must be what is at the address.
    pub(crate) unsafe fn call(arguments: Option<&Self>, address: usize) -> c_int {
        unsafe extern "C" {
            static mut environ: *const *const c_char;
        }
        type Entry = unsafe extern "C-unwind" fn(c_int, *const usize, *const *const c_char) -> c_int;
        let list = arguments.map_or(&[0][..], |arguments| &arguments.0);
        unsafe {
            std::mem::transmute::<usize, Entry>(address)(list.len() as c_int - 1, list.as_ptr(), environ)
        }
    }
}

/// All that a module owns. The fields are dropped in this order, after its destructors have run.
pub(crate) struct Loaded {
    pub(crate) exports: Exports,
    pub(crate) arguments: Option<&'static Arguments>,
    pub(crate) handle: Option<Box<Handle>>,
    pub(crate) _debugger: Option<DebuggerEntry>,
    pub(crate) _unwind_tables: SmallVec<[UnwindTable; 1]>,
    pub(crate) _storage: Option<Arc<Storage>>,
    pub(crate) _memory: Memory,
    /// The modules whose symbols it uses.
    pub(crate) dependencies: Vec<Code>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the memory is still there.
        self.handle.iter().for_each(|handle| unsafe { handle.finalize() });
    }
}

/// What the handles to a module share. Threads that owe the module a destructor hold the inner part.
struct Owner(Option<Arc<Loaded>>);

impl Drop for Owner {
    fn drop(&mut self) {
        // A REPL chains each module to the one before, so freeing must not recurse.
        let (mut next, mut waiting) = (self.0.take(), Vec::<Code>::new());
        loop {
            if let Some(loaded) = next {
                if loaded.handle.is_some() {
                    threads::run_destructors(Some(&loaded));
                }
                if let Some(mut loaded) = Arc::into_inner(loaded) {
                    waiting.append(&mut loaded.dependencies);
                }
            }
            let Some(code) = waiting.pop() else { break };
            next = Arc::into_inner(code.0).and_then(|mut owner| owner.0.take());
        }
    }
}

/// A module that is linked into this process. Clones share it.
///
/// Its destructors run and its memory is freed when the last clone and the last [`Function`] of it are gone,
/// with every module that uses its symbols. Another thread that has constructed one of its `thread_local`
/// objects also keeps it, until that thread ends.
#[derive(Clone)]
pub struct Code(Arc<Owner>);

impl Code {
    pub(crate) fn new(mut loaded: Loaded) -> Self {
        let Exports { names, entries } = &mut loaded.exports;
        entries.sort_unstable_by(|a, b| names[a.name.clone()].cmp(&names[b.name.clone()]));
        let loaded = Arc::new(loaded);
        loaded.handle.iter().for_each(|handle| _ = handle.0.set(Arc::downgrade(&loaded)));
        Self(Arc::new(Owner(Some(loaded))))
    }

    pub(crate) fn loaded(&self) -> &Loaded {
        self.0.0.as_ref().expect("only dropping takes it")
    }

    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    fn typed(&self, name: &str) -> Result<(usize, &[Type]), Error> {
        let problem = match self.loaded().exports.find(name.as_bytes()) {
            Some(Export { value: Value::Address(address), callable: Callable::Typed(types), .. }) => {
                return Ok((*address, types));
            }
            Some(Export { callable: Callable::Not(reason), .. }) => reason,
            _ => "the module exports no such function",
        };
        Err(Error::about(name.as_bytes(), problem))
    }

    /// An exported function, if its type in the IR is `S`, as in `code.function::<fn(i32) -> f64>("f")`.
    pub fn function<S: Signature>(&self, name: &str) -> Result<Function<S>, Error> {
        let (address, types) = self.typed(name)?;
        if types != S::TYPES {
            let problem = format!("its type is `{}`, not `{}`", spell(types), spell(S::TYPES));
            return Err(Error::about(name.as_bytes(), problem));
        }
        Ok(Function::new(self.clone(), address))
    }

    /// The address of an exported function or variable, which is valid while the module is loaded.
    /// For a thread-local variable, that of this thread's copy.
    pub fn address(&self, name: impl AsRef<[u8]>) -> Option<*mut ()> {
        Some(match self.loaded().exports.find(name.as_ref())?.value {
            Value::Address(address) => address as _,
            // SAFETY: this module, or one that it keeps, has the variable.
            Value::ThreadLocal(variable) => (unsafe { threads::address_of(&variable) }) as _,
        })
    }

    /// Calls the module's `main` with [`LinkOptions::arguments`](crate::LinkOptions), and gives its status.
    ///
    /// # Safety
    ///
    /// The program must have no undefined behaviour.
    pub unsafe fn run_main(&self) -> Result<i32, Error> {
        let (address, types) = self.typed("main")?;
        let is_word = |ty: &Type| matches!(*ty, Type::I32 | Type::I64 | Type::PTR);
        if types.len() > 4 || !types[1..].iter().all(is_word) {
            let problem = format!("its type is `{}`, not `i32 (i32, ptr)`", spell(types));
            return Err(Error::about(b"main", problem));
        }
        let status = unsafe { Arguments::call(self.loaded().arguments, address) };
        Ok(if types[0].is_int() { status } else { 0 })
    }
}

fn spell(types: &[Type]) -> String {
    let parameters: Vec<_> = types[1..].iter().map(|ty| format!("{ty:?}")).collect();
    format!("{:?} ({})", types[0], parameters.join(", "))
}

impl std::fmt::Debug for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = self.loaded().exports.iter().map(|(name, _)| String::from_utf8_lossy(name));
        f.debug_tuple("Code").field(&names.collect::<Vec<_>>()).finish()
    }
}
