//! The lines, scopes and variable locations of a function, worked out after its code is finished.
//!
//! No earlier stage carries variables along, so none can make different code for them. Each machine
//! instruction only knows its *origin*, the IR instruction whose work it does. From there:
//!
//! 1. The origin's location gives the line and the scope.
//! 2. The debug records, flowed over the IR's graph, say which IR values each variable has at the origin.
//! 3. The DAG's replacements and the selector lead from an IR value to a virtual register, or to none.
//! 4. The allocation, flowed over the machine's graph, says which places still hold that register.
//!
//! Both flows keep only what holds on every path, and a step without an answer makes the variable optimised out.

mod assignments;
mod calls;
mod expression;
mod flow;
mod lines;
mod places;
mod scopes;
mod spans;

use quillon_ir::{DiField, DiKind, Function, GlobalId, Inst, MdKind, MdRef, Module};
use quillon_machine::{
    Allocation, DwarfReg, FunctionDebug, MInst, MachineFunction, PReg, SpillSlot, Trace, VReg,
};
use quillon_selectiondag::{Dag, DagBuilder, Node};

pub use calls::Passed;
pub use scopes::MAX_SCOPE_DEPTH;

/// What holds the value of a node. Offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// A virtual register.
    Value(VReg),
    /// The register that an unused argument came in, until that is overwritten.
    UnreadArgument(PReg),
    /// Memory at this offset from the call frame address.
    StackArgument(i32),
    /// Nothing: it is the address at this offset from the call frame address.
    ArgumentAddress(i32),
    /// Nothing: it is the address at this offset from the frame base.
    FrameAddress(i32),
}

/// What only the target knows of a function that it has emitted.
pub trait Target {
    /// The IR instruction whose work a machine instruction does.
    fn origin(&self, inst: MInst) -> Option<Inst>;

    /// What holds a node of the final DAG.
    fn holder(&self, node: Node) -> Option<Holder>;

    /// Whether the function ever leaves by a jump.
    fn has_tail_calls(&self) -> bool;

    /// If an instruction is a direct call and nothing more, visits its callee with each of its register arguments.
    fn for_each_argument(&self, inst: MInst, visit: &mut dyn FnMut(GlobalId, PReg, Passed));

    /// The register that is the frame base; by default, that is the call frame address.
    fn frame_base(&self) -> Option<DwarfReg>;

    /// A slot's offset from the frame base.
    fn spill_offset(&self, slot: SpillSlot) -> i32;

    /// A register's number in DWARF.
    fn register(&self, register: PReg) -> DwarfReg;
}

/// One function at each stage of its compilation.
#[derive(Clone, Copy)]
pub struct Stages<'a> {
    /// Its IR.
    pub function: &'a Function,
    /// What built its DAG.
    pub builder: &'a DagBuilder,
    /// The DAG, as it was selected.
    pub dag: &'a Dag<'a>,
    /// The selected code.
    pub code: &'a MachineFunction,
    /// Its registers.
    pub allocation: &'a Allocation,
    /// What emission did.
    pub trace: &'a Trace,
    /// The length of the finished code or listing.
    pub size: u32,
    /// Whether stores may have been merged or left out since the IR.
    pub is_optimised: bool,
    /// The target's own part.
    pub target: &'a dyn Target,
}

/// The `DISubprogram` of a function, unless its compile unit asks for no debug information.
#[inline]
pub fn subprogram_of(module: &Module, function: &Function) -> Option<MdRef> {
    let cx = &module.cx;
    let subprogram = cx.attachment(module.function_attachments(function), MdKind::DBG)?;
    let node = cx.di_node(subprogram).filter(|node| node.kind() == DiKind::Subprogram)?;
    let unit = cx.di_node(node.node(DiField::Unit)?).filter(|unit| unit.kind() == DiKind::CompileUnit)?;
    (unit.int(DiField::EmissionKind) != 0).then_some(subprogram)
}

/// The debug information of a function with this `DISubprogram`.
pub fn describe(stages: Stages<'_>, subprogram: MdRef) -> FunctionDebug {
    let mut debug = FunctionDebug { frame_base: stages.target.frame_base(), ..FunctionDebug::default() };
    let segments = lines::segments(stages);
    debug.rows = lines::rows(stages, &segments, subprogram);
    let scopes = scopes::Scopes::new(stages, &segments, subprogram);
    let variables = assignments::Variables::collect(stages, &scopes);
    let mut shared: Vec<_> = stages.trace.shared.iter().map(|entry| entry.0.clone()).collect();
    shared.sort_unstable_by_key(|code| code.start);
    shared
        .dedup_by(|next, code| (next.start <= code.end).then(|| code.end = code.end.max(next.end)).is_some());
    spans::locate(stages, &segments, &scopes, &shared, variables, &mut debug);
    calls::describe(stages, &shared, &mut debug);
    debug.scopes = scopes.list;
    debug
}
