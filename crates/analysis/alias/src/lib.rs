//! Which accesses may touch the same memory, and which write last changed what an access sees.
//!
//! [`Aliases`] compares [`Location`]s and says what any instruction does to one. [`MemorySsa`] links each
//! access to the writes before it. Both need the function's index of users.
//!
//! ```
//! use quillon_alias::{AliasCache, Aliases, Memory, MemorySsa, Overlap};
//! use quillon_cfg::Dominators;
//!
//! let mut module = quillon_text::parse(
//!     "define i32 @f(ptr noalias %p, ptr %q) {
//!        store i32 1, ptr %p
//!        store i32 2, ptr %q
//!        %v = load i32, ptr %p
//!        ret i32 %v
//!      }",
//! )
//! .unwrap();
//! let mut function = module.take_body(module.find_global(b"f").unwrap()).unwrap();
//! function.index_users();
//! let insts: Vec<_> = function.all_insts().collect();
//!
//! let (dominators, mut cache) = (Dominators::of(&function), AliasCache::default());
//! let mut aliases = Aliases::new(&module, &function, &dominators, &mut cache);
//! let [p, q] = [insts[0], insts[1]].map(|store| aliases.location(store).unwrap());
//! assert_eq!(aliases.overlap(&p, &q), Overlap::None);
//!
//! let mut memory = MemorySsa::default();
//! memory.compute(&module, &function, &dominators);
//! assert_eq!(memory.clobber_of(&mut aliases, insts[2]), Memory::Def(insts[0]));
//! ```

mod address;
mod effects;
mod escape;
mod location;
mod memory_ssa;
mod objects;
mod overlap;
mod tables;
mod tags;
mod uses;

pub use effects::{Allocation, allocation, freed_pointer};
pub use location::{Extent, Location};
pub use memory_ssa::{Memory, MemorySsa, Walk};
pub use objects::{Object, ObjectKind};
pub use overlap::Overlap;
use quillon_cfg::Dominators;
use quillon_ir::{Function, Module};
pub use uses::{PointerUse, for_each_pointer_use, pointer_use};

/// What queries have learnt about one function. A worker keeps one, and clears it for each run of a pass.
///
/// It stays true when instructions are added, erased, or replaced with equal values. Clear it after an edit
/// that changes edges, drops a flag, moves a capture up, or gives an operand a different value.
#[derive(Default)]
pub struct AliasCache {
    addresses: address::Addresses,
    roots: objects::Roots,
    escapes: escape::Escapes,
    calls: effects::Calls,
    tags: tags::Verdicts,
}

impl AliasCache {
    /// Forgets everything.
    pub fn clear(&mut self) {
        self.start_function();
        self.tags.forget_types();
    }

    /// Forgets all but what holds throughout a module, in constant time.
    pub fn start_function(&mut self) {
        self.forget_pointers();
        self.escapes.start_function();
        self.calls.clear();
        self.tags.clear();
    }

    /// Forgets how addresses are computed: enough after flags were dropped.
    pub fn forget_addresses(&mut self) {
        self.addresses.clear();
    }

    /// Also forgets where pointers come from and go: enough after pointer operands were changed.
    pub fn forget_pointers(&mut self) {
        self.addresses.clear();
        self.roots.clear();
        self.escapes.clear();
    }
}

/// Answers questions about the memory of one function. Making one costs nothing, so make another after
/// each edit.
pub struct Aliases<'a> {
    /// The module.
    pub module: &'a Module,
    /// The function.
    pub function: &'a Function,
    /// Its dominator tree.
    pub dominators: &'a Dominators,
    cache: &'a mut AliasCache,
}

impl<'a> Aliases<'a> {
    /// Queries that remember their work in `cache`, which is clear or has seen only this function.
    #[inline]
    pub fn new(
        module: &'a Module,
        function: &'a Function,
        dominators: &'a Dominators,
        cache: &'a mut AliasCache,
    ) -> Self {
        Self { module, function, dominators, cache }
    }

    /// Whether something that the cache mentions has since been erased.
    #[inline]
    fn is_gone(&self, value: quillon_ir::Value) -> bool {
        value.as_inst().is_some_and(|inst| self.function.is_erased(inst))
    }
}
