//! What the passes over memory share: a function with its alias analysis and memory SSA.

mod bulk;
mod contents;
mod liveness;

pub(crate) use bulk::{Aligned, Bulk, length, repeated_byte};
pub(crate) use contents::{Contents, Source, is_bytes};
pub(crate) use liveness::{Liveness, Start};
use quillon_alias::{AliasCache, Aliases, Location, Memory, MemorySsa, Walk};
use quillon_editing::{Dominators, PassContext, erase_dead_recursively};
use quillon_ir::{Function, Inst, Module, Value};
use quillon_values::Values;

/// A function whose instructions are being edited, while its edges stay.
pub(crate) struct MemoryEditor<'a> {
    pub(crate) module: &'a Module,
    pub(crate) function: &'a mut Function,
    pub(crate) dominators: &'a Dominators,
    pub(crate) cache: &'a mut AliasCache,
    pub(crate) ssa: &'a mut MemorySsa,
    /// What may have lost its last user. It stays until the end, so that tables can hold it.
    orphans: &'a mut Vec<Value>,
}

/// Runs `work` on an editor, with this worker's buffers of type `B`.
pub(crate) fn edit_memory<B: Default + 'static, R>(
    function: &mut Function,
    cx: &mut PassContext,
    work: impl FnOnce(MemoryEditor, &mut B) -> R,
) -> R {
    let (module, dominators) = (cx.module, cx.analysis::<Dominators>(function));
    let mut ssa = cx.analyses.take::<MemorySsa>(module, function);
    let result = cx.with_scratch(|cx, (cache, orphans): &mut (AliasCache, Vec<Value>)| {
        cache.start_function();
        let editor =
            MemoryEditor { module, function, dominators: &dominators, cache, ssa: &mut ssa, orphans };
        let result = cx.with_scratch(|_, buffers| work(editor, buffers));
        erase_dead_recursively(module, function, orphans.drain(..));
        result
    });
    cx.analyses.put(ssa);
    result
}

impl MemoryEditor<'_> {
    #[inline]
    pub(crate) fn aliases(&mut self) -> Aliases<'_> {
        self.analyses().0
    }

    #[inline]
    pub(crate) fn analyses(&mut self) -> (Aliases<'_>, &mut MemorySsa) {
        (Aliases::new(self.module, self.function, self.dominators, self.cache), self.ssa)
    }

    #[inline]
    pub(crate) fn values(&self) -> Values<'_> {
        Values::new(self.module, self.function)
    }

    #[inline]
    pub(crate) fn before(&mut self, inst: Inst) -> Memory {
        self.ssa.before(self.function, inst)
    }

    #[inline]
    pub(crate) fn clobber(&mut self, start: Memory, location: &Location, walk: &mut Walk) -> Memory {
        let (mut aliases, ssa) = self.analyses();
        ssa.clobber(&mut aliases, start, location, walk)
    }

    /// Notes that the operands of an instruction may be about to lose their last use.
    pub(crate) fn release_operands(&mut self, inst: Inst) {
        self.orphans
            .extend(self.function.operands(inst).iter().filter(|operand| operand.as_inst().is_some()));
    }

    /// Erases an instruction at the end of the pass, if it is dead by then.
    pub(crate) fn release(&mut self, value: Value) {
        self.orphans.push(value);
    }

    /// Erases an instruction that has no users.
    pub(crate) fn erase(&mut self, inst: Inst) {
        self.release_operands(inst);
        quillon_editing::erase_unused(self.module, self.function, inst);
    }
}
