//! Addressing modes, and folding loads into the instructions that use them.

use quillon_ir::{BinaryOp, Flags, Type};
use quillon_machine::{RelocKind, Symbol, VReg};
use quillon_selectiondag::{Memory, Node, Opcode, Value};
use quillon_x86_asm::Segment;

use super::Selection;
use super::rows::Source;
use crate::code::Anchor;

/// How many nodes a load may be moved down past, to join its user.
const FOLD_DISTANCE: usize = 12;
/// How many arguments of a block's edges are searched for a counter's step.
const MAX_STEPS: usize = 16;
/// The greatest constant that is added to a symbol or a frame object, which leaves room for their own offsets.
const MAX_ANCHORED_OFFSET: i64 = 1 << 20;

/// `anchor + base + index * scale + disp`, over virtual registers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Address {
    pub(super) anchor: Anchor,
    pub(super) base: Option<VReg>,
    pub(super) index: Option<(VReg, u8)>,
    pub(super) disp: i32,
    pub(super) segment: Option<Segment>,
}

impl Address {
    pub(super) fn at(anchor: Anchor, disp: i32) -> Self {
        Self { anchor, disp, ..Self::default() }
    }

    pub(super) fn of(base: VReg) -> Self {
        Self { base: Some(base), ..Self::default() }
    }

    pub(super) fn plus(self, offset: i32) -> Self {
        Self { disp: self.disp + offset, ..self }
    }
}

/// The same, over values: a match that has demanded nothing yet.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub(super) base: Option<Value>,
    pub(super) index: Option<(Value, u8)>,
    pub(super) disp: i64,
}

impl Selection<'_, '_> {
    #[inline(always)]
    fn as_addition(&self, value: Value) -> Option<(Node, [Value; 2])> {
        let node = value.as_node()?;
        match self.dag.opcode(node) {
            Opcode::Binary(BinaryOp::Add) => {}
            Opcode::Binary(BinaryOp::Or) if self.dag.flags(node).contains(Flags::DISJOINT) => {}
            _ => return None,
        }
        Some((node, self.dag.args(node)))
    }

    /// Whether a sum is the next value of the parameter `old`. Looking past it would keep both in registers.
    #[inline]
    fn is_step(&self, sum: Node, old: Value) -> bool {
        let passes_on = |block| {
            self.dag.edges(block).take(2).any(|edge| {
                let pairs = self.dag.params(self.dag.target(edge)).iter().zip(self.dag.edge_args(edge));
                pairs.take(MAX_STEPS).any(|(&param, &arg)| (param.into(), arg) == (old, sum.into()))
            })
        };
        self.dag.opcode_of(old) == Some(Opcode::Param)
            && self.dag.use_count(sum) > 1
            && self.is_here(sum)
            && self.dag.block_of(sum).is_some_and(passes_on)
    }

    /// Moves constant addends of `value`, times `scale`, into `disp`.
    #[inline(always)]
    fn peel_constants(&self, mut value: Value, scale: u8, disp: &mut i64) -> Value {
        for _ in 0..4 {
            let Some((_, [rest, addend])) =
                self.as_addition(value).filter(|&(node, [rest, _])| !self.is_step(node, rest))
            else {
                break;
            };
            let Some(sum) = self
                .imm(addend)
                .map(|addend| *disp + addend * i64::from(scale))
                .filter(|sum| sum.abs() < 1 << 30)
            else {
                break;
            };
            (value, *disp) = (rest, sum);
        }
        value
    }

    pub(super) fn as_scaled(&self, value: Value) -> Option<(Value, u8)> {
        let node = value.as_node()?;
        let Opcode::Binary(op @ (BinaryOp::Shl | BinaryOp::Mul)) = self.dag.opcode(node) else { return None };
        let [index, amount] = self.dag.args(node);
        match (op, self.imm(amount)?) {
            (BinaryOp::Shl, shift @ 1..=3) => Some((index, 1 << shift)),
            (BinaryOp::Mul, scale @ (2 | 4 | 8)) => Some((index, scale as u8)),
            _ => None,
        }
    }

    /// Takes a value apart as far as one addressing mode can put it together again.
    #[inline(always)]
    pub(super) fn match_sum(&self, value: Value) -> Sum {
        let mut disp = 0;
        let value = self.peel_constants(value, 1, &mut disp);
        // Folding a sum from another block would keep two registers alive in place of one.
        match self
            .as_addition(value)
            .filter(|&(node, [old, _])| self.is_here(node) && !self.is_step(node, old))
        {
            Some((_, [a, b])) => self.match_terms(a, b, disp),
            None => Sum { base: Some(value), index: None, disp },
        }
    }

    #[inline(never)]
    pub(super) fn match_terms(&self, a: Value, b: Value, mut disp: i64) -> Sum {
        let (mut a, mut b) =
            (self.peel_local_constants(a, 1, &mut disp), self.peel_local_constants(b, 1, &mut disp));
        let is_frame = |value| matches!(self.dag.opcode_of(value), Some(Opcode::Frame(_)));
        if is_frame(b) || self.as_scaled(a).is_some() && self.as_scaled(b).is_none() {
            (a, b) = (b, a);
        }
        let (index, scale) = self.as_scaled(b).unwrap_or((b, 1));
        Sum { base: Some(a), index: Some((self.peel_local_constants(index, scale, &mut disp), scale)), disp }
    }

    /// Peels only what nothing else uses: taking a counter's increment apart would keep its old value alive.
    fn peel_local_constants(&self, value: Value, scale: u8, disp: &mut i64) -> Value {
        match value.as_node() {
            Some(node) if self.dag.use_count(node) == 1 => self.peel_constants(value, scale, disp),
            _ => value,
        }
    }

    /// Demands the registers of a match.
    #[inline(always)]
    pub(super) fn realize(&mut self, sum: Sum) -> Address {
        let index = sum.index.map(|(index, scale)| (self.reg(index), scale));
        let mut address = Address { index, disp: sum.disp as i32, ..Address::default() };
        let Some(base) = sum.base else { return address };
        let in_reach = sum.disp.abs() < MAX_ANCHORED_OFFSET;
        match (self.dag.opcode_of(base), base.as_const().and_then(|constant| constant.as_global())) {
            (Some(Opcode::Frame(slot)), _) if in_reach => address.anchor = self.frame_anchor(slot),
            (_, Some(id)) if in_reach && index.is_none() && self.is_near(id) => {
                address.anchor = Anchor::Symbol(RelocKind::Relative32, Symbol::Global(id));
            }
            _ => address.base = Some(self.reg(base)),
        }
        address
    }

    /// The address of an access.
    #[inline(never)]
    pub(super) fn address(&mut self, value: Value, memory: Memory) -> Address {
        self.address_inline(value, memory)
    }

    #[inline(always)]
    pub(super) fn address_inline(&mut self, value: Value, memory: Memory) -> Address {
        let mut address = match self.dag.opcode_of(value) {
            Some(Opcode::Frame(slot)) => Address::at(self.frame_anchor(slot), 0),
            _ => self.realize(self.match_sum(value)),
        };
        if memory.space != 0 {
            std::hint::cold_path();
            address.segment = match memory.space {
                256 => Some(Segment::Gs),
                257 => Some(Segment::Fs),
                258 => Some(Segment::Ss),
                _ => None,
            };
        }
        address
    }

    /// A plain load that only the node being selected needs, and that may happen there.
    ///
    /// The caller sees to it that whatever lies between the two in the graph has no other user either.
    #[inline]
    pub(super) fn foldable_load(&self, value: Value) -> Option<(Node, Memory)> {
        let load = value.as_node()?;
        let Opcode::Load(memory) = self.dag.opcode(load) else { return None };
        if !memory.access.is_plain() || self.dag.use_count(load) != 1 || self.is_demanded(load) {
            return None;
        }
        let mut at = self.current;
        for _ in 0..FOLD_DISTANCE {
            at = self.dag.prev_node(at)?;
            if at == load {
                return Some((load, memory));
            } else if self.dag.opcode(at).has_effect() {
                break;
            }
        }
        None
    }

    /// Folds a load, if `value` is one that can be.
    #[inline]
    pub(super) fn fold_load(&mut self, value: Value) -> Option<Address> {
        let (load, memory) = self.foldable_load(value)?;
        Some(self.address(self.dag.operand(load, 0), memory))
    }

    /// A value for an operand that reads exactly its type's bytes from a register or memory.
    #[inline]
    pub(super) fn reg_or_mem(&mut self, value: Value) -> Source {
        if let Some(address) = self.fold_load(value) {
            return Source::Mem(address);
        }
        let is_float = |&constant: &_| matches!(self.dag.cx().const_type(constant), Type::F32 | Type::F64);
        match value.as_const().filter(is_float).filter(|_| !self.options.share_constants) {
            Some(constant) => {
                Source::Mem(self.pooled_address(constant, self.dag.type_of(value).bits() as u8 / 8))
            }
            None => Source::Reg(self.reg(value)),
        }
    }

    pub(super) fn pooled_address(&mut self, constant: quillon_ir::Const, bytes: u8) -> Address {
        Address::at(Anchor::Symbol(RelocKind::Relative32, Symbol::Constant(self.pool(constant, bytes))), 0)
    }
}
