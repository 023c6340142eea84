//! One backward sweep that gives each value an interval of the instruction order, and a register to aim at.
//!
//! An interval runs from the def to the last read, and on to the end of every loop that holds that read
//! but not the def. A loop here is just the stretch from the target of a backward edge to its source.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_machine::{Constraint, MBlock, MInst, MachineFunction, PReg, SpillSlot, VReg};

/// A point in the instruction order: at an instruction, or on the edges after it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point(u32);

impl Point {
    #[inline]
    pub(super) fn at(inst: MInst) -> Self {
        Self(inst.as_u32() * 2)
    }

    #[inline]
    pub(super) fn after(inst: MInst) -> Self {
        Self(inst.as_u32() * 2 + 1)
    }

    const NEVER: Self = Self(u32::MAX);
}

#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    /// Where it is last needed; the first point if nothing reads it.
    pub(super) end: Point,
    /// The instruction that defines it, or the first one of the block whose parameter it is.
    pub(super) def: PackedOption<MInst>,
    pub(super) slot: PackedOption<SpillSlot>,
    /// The register that its next read is fixed to, or that of a parameter.
    pub(super) hint: Option<PReg>,
    pub(super) crosses_call: bool,
    pub(super) is_param: bool,
}

/// The backward edges into one block.
#[derive(Clone, Copy, Default)]
pub(super) struct Loop {
    /// Where the last one is taken; the first point if there is none.
    pub(super) end: Point,
    pub(super) has_call: bool,
}

#[derive(Default)]
pub(super) struct Lifetimes {
    values: Vec<Value>,
    pub(super) loops: SecondaryMap<MBlock, Loop>,
    /// The loops that start after the sweep's position, merged where they overlap, last first.
    regions: Vec<(Point, Point)>,
}

impl std::ops::Index<VReg> for Lifetimes {
    type Output = Value;
    #[inline]
    fn index(&self, vreg: VReg) -> &Value {
        &self.values[vreg.index()]
    }
}

impl std::ops::IndexMut<VReg> for Lifetimes {
    #[inline]
    fn index_mut(&mut self, vreg: VReg) -> &mut Value {
        &mut self.values[vreg.index()]
    }
}

impl Lifetimes {
    pub(super) fn compute(&mut self, function: &MachineFunction) {
        self.values.clear();
        self.values.resize(function.vreg_count(), Value::default());
        self.loops.clear();
        self.regions.clear();
        let mut next_call = Point::NEVER;
        for block in function.blocks().rev() {
            let exit = Point::after(function.terminator(block));
            for edge in function.edges(block) {
                let target = function.target(edge);
                if target <= block {
                    self.loops[target].end = self.loops[target].end.max(exit);
                }
                for &arg in function.args(edge) {
                    self[arg].end = self[arg].end.max(exit);
                }
            }
            for inst in function.block_insts(block).rev() {
                let operands = function.operands(inst);
                for operand in operands {
                    if operand.is_def() {
                        let hint = self.define(operand.vreg, inst, exit, next_call).hint;
                        if let Constraint::Prefer(read) | Constraint::PreferEither(read, _) =
                            operand.constraint
                        {
                            let source = &mut self[operands[usize::from(read)].vreg];
                            source.hint = source.hint.or(hint);
                        }
                    } else {
                        let value = &mut self[operand.vreg];
                        value.end = value.end.max(Point::at(inst));
                        if let Constraint::Fixed(register) = operand.constraint {
                            value.hint = Some(register);
                        }
                    }
                }
                if crate::is_call(function.clobbers(inst)) {
                    next_call = Point::at(inst);
                }
            }
            let first = function.first_inst(block);
            for &param in function.params(block) {
                self.define(param, first, exit, next_call).is_param = true;
            }
            let mut end = self.loops.get(block).map_or(Point::default(), |found| found.end);
            if end != Point::default() {
                self.loops[block].has_call = next_call < end;
                while let Some((_, inner)) = self.regions.pop_if(|region| region.0 <= end) {
                    end = end.max(inner);
                }
                self.regions.push((Point::at(first), end));
            }
        }
    }

    #[inline(always)]
    fn define(&mut self, vreg: VReg, inst: MInst, exit: Point, next_call: Point) -> &mut Value {
        let value = &mut self.values[vreg.index()];
        if value.end > exit {
            let later = self.regions.partition_point(|region| region.0 > value.end);
            value.end = self.regions.get(later).map_or(value.end, |region| region.1.max(value.end));
        }
        value.def = inst.into();
        value.crosses_call = value.end > next_call;
        value
    }
}
