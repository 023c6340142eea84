//! The linker: which symbols modules see, and the steps from compiled functions to running code.

use std::ffi::CString;
use std::path::Path;
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};

use hashbrown::HashMap;
use object::elf;
use quillon_ir::{GlobalId, Module};
use quillon_machine::{Assembled, CompiledFunction, SymbolKind};
use quillon_object::memory::{Arranged, Home, Lowered, Section};

use crate::code::{Arguments, Exports, Loaded, Value};
use crate::libraries::{Libraries, thread_local_at};
use crate::memory::{Bases, Memory, Pool};
use crate::plan::{Plan, is_function_list};
use crate::threads::ThreadVariable;
use crate::tools::{DebuggerEntry, UnwindTable, add_to_perf_map};
use crate::{Code, Error};

/// How a [`Linker`] works.
#[derive(Clone, Debug, Default)]
pub struct LinkOptions {
    /// Register each module with GDB and LLDB, with its debug information.
    pub debugger: bool,
    /// Name each function in `/tmp/perf-PID.map`, for `perf`.
    pub perf_map: bool,
    /// Give even a small module pages of its own, which is slower but keeps no file descriptor open.
    /// Each of the options above implies this.
    pub own_pages: bool,
    /// What constructors and [`Code::run_main`] get, from the program's name on.
    pub arguments: Vec<CString>,
}

#[derive(Default)]
struct Scope {
    /// With the module that each is in, if it is not the host's.
    symbols: HashMap<Box<[u8]>, (Value, Option<Code>)>,
    libraries: Libraries,
}

/// Links modules into this process. Many threads may use one at once.
///
/// A symbol that a module lacks is looked for among those [defined](Linker::define) or
/// [published](Linker::publish), then in [loaded libraries](Linker::load_library), then in the process, and
/// last in the system's maths, compiler-support, C++ and atomics libraries.
#[derive(Default)]
pub struct Linker {
    options: LinkOptions,
    arguments: Option<&'static Arguments>,
    scope: RwLock<Scope>,
    pool: Pool,
}

impl Linker {
    /// A linker with these options.
    pub fn new(options: LinkOptions) -> Self {
        let arguments = (!options.arguments.is_empty()).then(|| Arguments::new(&options.arguments));
        Self { options, arguments, scope: RwLock::default(), pool: Pool::default() }
    }

    /// Its options.
    pub fn options(&self) -> &LinkOptions {
        &self.options
    }

    fn edit_scope(&self) -> RwLockWriteGuard<'_, Scope> {
        self.scope.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives later modules a function or variable of the host, in place of any other of that name.
    /// A function must be `extern "C"`, or `extern "C-unwind"` if it may panic.
    pub fn define<T>(&self, name: impl AsRef<[u8]>, address: *const T) {
        // What is replaced may run destructors, so here and below it outlives the lock.
        let _replaced =
            self.edit_scope().symbols.insert(name.as_ref().into(), (Value::Address(address as usize), None));
    }

    /// Gives later modules the symbols that `code` exports, in place of any others of those names.
    /// The linker keeps `code` loaded until all are replaced or [withdrawn](Linker::withdraw).
    pub fn publish(&self, code: &Code) {
        let mut scope = self.edit_scope();
        let add = |(name, value): (&[u8], _)| scope.symbols.insert(name.into(), (value, Some(code.clone())));
        let _replaced: Vec<_> = code.loaded().exports.iter().filter_map(add).collect();
        drop(scope);
    }

    /// Hides the symbols of `code` from later modules. Those that already use them keep it loaded.
    pub fn withdraw(&self, code: &Code) {
        let symbols = &mut self.edit_scope().symbols;
        for (name, _) in code.loaded().exports.iter() {
            if matches!(symbols.get(name), Some((_, Some(owner))) if owner.identity() == code.identity()) {
                symbols.remove(name);
            }
        }
    }

    /// Gives later modules the symbols of a shared library, which stays loaded for good.
    /// A name without `/` is searched for as `dlopen` does.
    ///
    /// # Safety
    ///
    /// This runs the library's constructors.
    pub unsafe fn load_library(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        unsafe { self.edit_scope().libraries.load(path.as_ref()) }
    }

    fn find(&self, name: &[u8], is_thread_local: bool, uses: &mut Vec<Code>) -> Result<Option<Value>, Error> {
        let scope = self.scope.read().unwrap_or_else(PoisonError::into_inner);
        let value = match scope.symbols.get(name) {
            Some((value, owner)) => {
                uses.extend(owner.clone());
                Some(*value)
            }
            None => scope.libraries.find(name).map(|address| {
                let block = is_thread_local.then(|| thread_local_at(address)).flatten();
                block.map(ThreadVariable::in_library).map_or(Value::Address(address), Value::ThreadLocal)
            }),
        };
        if is_thread_local && matches!(value, Some(Value::Address(_))) {
            return Err(Error::about(name, "it is declared thread-local, but its definition is not"));
        }
        Ok(value)
    }

    /// Links a module and runs its constructors. The arguments are as for [`quillon_object::write_object`],
    /// and the module must have been [adapted](crate::adapt) before its functions were compiled.
    ///
    /// # Safety
    ///
    /// The module's constructors, destructors and `ifunc` resolvers must have no undefined behaviour.
    pub unsafe fn link(
        &self,
        module: &Module,
        functions: &[(GlobalId, CompiledFunction)],
        module_assembly: Option<&Assembled>,
    ) -> Result<Code, Error> {
        let lowered = Lowered::new(module, functions, module_assembly)?;
        let object = lowered.arrange()?;
        let mut dependencies = Vec::new();
        let mut find = |name: &[u8], is_thread_local| self.find(name, is_thread_local, &mut dependencies);
        let mut plan = Plan::new(module, &object, &mut find)?;

        // Neither tool can work with a mapping of a file that has no name.
        let LinkOptions { debugger, perf_map, own_pages, .. } = self.options;
        let pool = (!(debugger || perf_map || own_pages)).then_some(&self.pool);
        let memory = Memory::new(pool, plan.extents, |bases, segments| plan.fill(bases, segments))?;
        let bases = memory.bases;
        let start_of = |section| plan.sections[section].map(|place| place.address(bases));
        if perf_map {
            let functions = object.symbols().filter_map(|symbol| {
                let (SymbolKind::Function, Home::Section(section, offset)) = (symbol.kind, symbol.home)
                else {
                    return None;
                };
                let start = start_of(section)? + offset as usize;
                Some((start..start + symbol.size as usize, symbol.name))
            });
            add_to_perf_map(functions).map_err(|error| Error::System("write the map for perf", error))?;
        }
        let described = debugger.then(|| lowered.object_at(&|section| start_of(section).unwrap_or(0) as u64));
        let described = described.transpose()?.map(DebuggerEntry::register);
        if let Some(storage) = &plan.storage {
            let initial = object.sections().filter_map(|section| {
                let (offset, start) = (plan.thread_offsets[section.id]?, start_of(section.id)?);
                Some((offset, start..start + section.size as usize))
            });
            storage.initial.get_or_init(|| initial.collect());
        }
        let tables = object.sections().filter(|section| section.name == b".eh_frame");
        // SAFETY: the plan left a zero word after each table, and `Loaded` drops these before the memory.
        let tables = tables.filter_map(|table| Some(unsafe { UnwindTable::register(start_of(table.id)?) }));
        let tables = tables.collect();
        let mut exports = Exports::default();
        plan.exports(bases).for_each(|(name, value)| exports.add(module, name, value));

        let (handle, storage) = (plan.handle.take(), plan.storage.take());
        let start = Start::new(&object, &plan, bases);
        drop(plan);
        dependencies.sort_unstable_by_key(Code::identity);
        dependencies.dedup_by_key(|code| code.identity());
        let code = Code::new(Loaded {
            exports,
            arguments: self.arguments,
            handle,
            _debugger: described,
            _unwind_tables: tables,
            _storage: storage,
            _memory: memory,
            dependencies,
        });
        unsafe { start.run(code.loaded()) };
        Ok(code)
    }
}

/// What runs once a module is in place, by address.
struct Start {
    /// Each resolver, with the word that takes its answer.
    indirect: Vec<(usize, usize)>,
    /// The lists of destructors, then of constructors: the type of section, its start and its length.
    lists: Vec<(elf::SectionType, usize, usize)>,
}

impl Start {
    fn new(object: &Arranged<'_>, plan: &Plan<'_>, bases: Bases) -> Self {
        let order = |section: &Section<'_>| {
            let kinds = [elf::SHT_FINI_ARRAY, elf::SHT_PREINIT_ARRAY, elf::SHT_INIT_ARRAY];
            let suffix = section.name.rsplit(|&byte| byte == b'.').next();
            let priority = suffix.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
            (kinds.iter().position(|&kind| kind == section.kind), priority.unwrap_or(u32::MAX))
        };
        let mut lists: Vec<_> = object.sections().filter(is_function_list).collect();
        lists.sort_by_key(order);
        let list = |section: &Section<'_>| {
            Some((section.kind, plan.sections[section.id]?.address(bases), section.size as usize / 8))
        };
        let indirect =
            plan.indirect.iter().map(|(resolver, word)| (resolver.address(bases), word.address(bases)));
        Self { indirect: indirect.collect(), lists: lists.iter().filter_map(list).collect() }
    }

    /// Safety: as for [`Linker::link`].
    unsafe fn run(self, loaded: &Loaded) {
        for (resolver, word) in self.indirect {
            let resolver: unsafe extern "C-unwind" fn() -> usize = unsafe { std::mem::transmute(resolver) };
            unsafe { (word as *mut usize).write(resolver()) };
        }
        for (kind, start, count) in self.lists {
            for index in 0..count {
                let function = unsafe { (start as *const usize).add(index).read_unaligned() };
                // As the first exit handlers, destructors run last and backwards, at `exit` or on freeing.
                match loaded.handle.as_ref().filter(|_| kind == elf::SHT_FINI_ARRAY) {
                    Some(handle) => unsafe { handle.at_exit(function) },
                    None => unsafe { Arguments::call(loaded.arguments, function) },
                };
            }
        }
    }
}
