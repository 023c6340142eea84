//! From a binding to a DWARF location description.
//!
//! A [`Formula`] is what can be settled once for a binding. Only where its virtual registers are is left open.

use std::ops::Range;

use gimli::constants::*;
use gimli::leb128::write::Leb128;
use quillon_editing::operation::*;
use quillon_editing::{expression_operations, recipe};
use quillon_ir::{CastOp, Const, GlobalId, Inst, Op, Type, Value, ValueKind};
use quillon_machine::{PReg, Place, VReg};
use quillon_selectiondag::{self as dag, Opcode};
use smallvec::{SmallVec, smallvec};

use crate::assignments::Binding;
use crate::{Holder, Stages};

/// How many instructions without a register of their own are computed again for one binding.
const MAX_RECOMPUTED: u32 = 6;
/// The largest constant that is written out, in bytes.
const MAX_LITERAL: u64 = 64;
/// LLVM's operations that take a field of bits, signed and unsigned.
const EXTRACT_SIGNED: u64 = 0x1006;
const EXTRACT_UNSIGNED: u64 = 0x1007;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Term {
    Byte(u8),
    /// Pushes what a register holds.
    Contents(VReg),
    /// Names the place of a register, as a whole description.
    Place(VReg),
    /// Pushes an address.
    Global(GlobalId),
}

type Terms = SmallVec<[Term; 6]>;

/// A location description with holes for registers.
#[derive(Clone, Default)]
pub(crate) struct Formula {
    terms: Terms,
    /// Whether it gives an address, to which an offset can be added.
    is_memory: bool,
    /// If it is made of parts, where each ends and how many bits it has.
    parts: SmallVec<[(u16, u16); 2]>,
}

/// The ways to describe one binding, best first.
pub(crate) type Formulas = SmallVec<[Formula; 1]>;

/// Where the value of a virtual register is found.
#[derive(Clone, Copy)]
pub(crate) enum Spot {
    Here(Place),
    /// The caller can say what it put in this register.
    OnEntry(PReg),
}

/// A location description in the making.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Description {
    pub(crate) bytes: Vec<u8>,
    pub(crate) global: Option<(u32, GlobalId)>,
    /// The registers whose values on entry it or an earlier one has read, by DWARF number.
    pub(crate) entry_reads: u32,
}

impl Description {
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.global = None;
    }

    fn push(&mut self, operation: DwOp, argument: Leb128) {
        self.bytes.push(operation.0);
        self.bytes.extend_from_slice(argument.bytes());
    }

    /// Ends a piece.
    pub(crate) fn piece(&mut self, bits: u64) {
        if bits.is_multiple_of(8) {
            self.push(DW_OP_piece, Leb128::unsigned(bits / 8));
        } else {
            self.push(DW_OP_bit_piece, Leb128::unsigned(bits));
            self.bytes.push(0);
        }
    }

    pub(crate) fn number(&mut self, number: i64) {
        self.push(DW_OP_consts, Leb128::signed(number));
    }

    pub(crate) fn entry_value(&mut self, stages: Stages<'_>, register: PReg) {
        let number = stages.target.register(register).0 % 32;
        self.bytes.extend([DW_OP_entry_value.0, 1, DW_OP_reg0.0 + number]);
        self.entry_reads |= 1 << number;
    }

    pub(crate) fn in_frame(&mut self, offset: i64) {
        self.push(DW_OP_fbreg, Leb128::signed(offset));
    }

    fn append(
        &mut self,
        stages: Stages<'_>,
        terms: &[Term],
        place_of: &impl Fn(VReg) -> Option<Spot>,
    ) -> Option<()> {
        for &term in terms {
            let (vreg, is_read) = match term {
                Term::Byte(byte) => {
                    self.bytes.push(byte);
                    continue;
                }
                Term::Global(id) => {
                    self.global.is_none().then(|| self.global = Some((self.bytes.len() as u32, id)))?;
                    continue;
                }
                Term::Contents(vreg) => (vreg, true),
                Term::Place(vreg) => (vreg, false),
            };
            let place = match place_of(vreg)? {
                Spot::Here(place) => place,
                Spot::OnEntry(register) => {
                    self.entry_value(stages, register);
                    self.bytes.extend((!is_read).then_some(DW_OP_stack_value.0));
                    continue;
                }
            };
            match (place.register().map(|register| stages.target.register(register).0), is_read) {
                (None, _) => {
                    self.in_frame(stages.target.spill_offset(place.slot()?).into());
                    self.bytes.extend(is_read.then_some(DW_OP_deref.0));
                }
                (Some(number @ ..32), true) => self.bytes.extend([DW_OP_breg0.0 + number, 0]),
                (Some(number @ ..32), false) => self.bytes.push(DW_OP_reg0.0 + number),
                (Some(number), false) => self.push(DW_OP_regx, Leb128::unsigned(number.into())),
                (Some(_), true) => return None,
            }
        }
        Some(())
    }
}

impl Formula {
    /// The virtual registers that it reads.
    pub(crate) fn registers(&self) -> impl Iterator<Item = VReg> {
        self.terms.iter().filter_map(|&term| match term {
            Term::Contents(vreg) | Term::Place(vreg) => Some(vreg),
            _ => None,
        })
    }

    /// Describes the bits `wanted` of the bits `given` that the formula is for. Returns whether it has ended
    /// its own pieces. On failure, `out` is as it was.
    pub(crate) fn write(
        &self,
        stages: Stages<'_>,
        given: &Range<u64>,
        wanted: &Range<u64>,
        place_of: &impl Fn(VReg) -> Option<Spot>,
        out: &mut Description,
    ) -> Option<bool> {
        let (before, skipped) = ((out.bytes.len(), out.global), wanted.start - given.start);
        let parts_bits: u64 = self.parts.iter().map(|part| u64::from(part.1)).sum();
        let written = if !self.parts.is_empty() {
            (skipped == 0 && (wanted.end == u64::MAX || wanted.end - wanted.start == parts_bits))
                .then_some(())?;
            self.parts
                .iter()
                .try_fold(0, |start, &(end, bits)| {
                    out.append(stages, &self.terms[start..end.into()], place_of)?;
                    out.piece(bits.into());
                    Some(usize::from(end))
                })
                .map(|_| ())
        } else {
            (skipped == 0 || self.is_memory && skipped.is_multiple_of(8)).then_some(())?;
            out.append(stages, &self.terms, place_of)
        };
        if written.is_none() {
            out.bytes.truncate(before.0);
            out.global = before.1;
        } else if skipped != 0 {
            out.push(DW_OP_plus_uconst, Leb128::unsigned(skipped / 8));
        }
        written.map(|()| !self.parts.is_empty())
    }
}

/// What a value is, once nothing more can be seen through.
#[derive(Clone, Copy)]
enum Source {
    Constant(Const),
    Held(Holder),
}

struct Translation<'a> {
    stages: Stages<'a>,
    terms: Terms,
    budget: u32,
    /// An instruction whose own register is not to be used.
    recomputed: Option<Inst>,
    /// The number of terms after the latest mask, and how many bits that left.
    masked: (usize, u64),
}

impl Stages<'_> {
    fn source(&self, mut value: dag::Value) -> Option<Source> {
        loop {
            value = self.dag.successor(value);
            let Some(node) = value.as_node() else { return value.as_const().map(Source::Constant) };
            if let Some(holder) = self.target.holder(node) {
                return Some(Source::Held(holder));
            }
            let operand = *self.dag.operands(node).first()?;
            let keeps_low_bytes = match self.dag.opcode(node) {
                Opcode::Freeze | Opcode::ExtractSubvector(0) => true,
                Opcode::Cast(CastOp::Trunc) => self.dag.ty(node).is_int() && self.dag.ty(node) != Type::I1,
                Opcode::Cast(CastOp::Bitcast) => true,
                _ => false,
            };
            value = keeps_low_bytes.then_some(operand)?;
        }
    }

    fn node_of(&self, inst: Inst) -> Option<dag::Value> {
        self.builder.value_of(self.function, inst).map(|value| self.dag.successor(value))
    }

    fn source_of(&self, value: Value) -> Option<Source> {
        match value.kind() {
            ValueKind::Const(constant) => Some(Source::Constant(constant)),
            ValueKind::Inst(inst) => self.source(self.node_of(inst)?),
            ValueKind::Block(_) => None,
        }
    }

    /// Whether a value is the same wherever it is known.
    pub(crate) fn is_invariant(&self, value: Value) -> bool {
        value.as_inst().is_none_or(|inst| {
            self.function.op(inst) == Op::Arg || self.function.is_static_alloca(self.dag.cx(), inst)
        })
    }

    /// For an address in a stack object: the object, its offset in the frame, and that of the address.
    pub(crate) fn frame_address(&self, address: Value, words: &[u64]) -> Option<(Inst, i64, i64)> {
        let (mut object, function) = (address.as_inst()?, self.function);
        let mut offset = match *words {
            [] => 0,
            [PLUS_UCONST, offset] => i64::try_from(offset).ok()?,
            _ => return None,
        };
        if let (Op::Gep(source), [base, indices @ ..]) = (function.op(object), function.operands(object)) {
            offset = offset.checked_add(self.dag.cx().gep_offset(source, indices.iter().copied())?)?;
            object = base.as_inst()?;
        }
        matches!(function.op(object), Op::Alloca { .. }).then_some(())?;
        match self.source_of(object.into()) {
            Some(Source::Held(Holder::FrameAddress(start))) => {
                Some((object, start.into(), offset.checked_add(start.into())?))
            }
            // An empty object that nothing refers to has no room, and needs none.
            None if function.alloca_size(self.dag.cx(), object) == Some(0) => Some((object, 0, 0)),
            _ => None,
        }
    }

    /// The formulas of a computed binding: from the registers of its values, then from those of their operands.
    pub(crate) fn formulas(&self, binding: &Binding<'_>) -> Formulas {
        let mut formulas: Formulas = self.formula(binding, None).into_iter().collect();
        if let (Binding::Computed { values, .. }, Some(first)) = (binding, formulas.first())
            && let Some(inst) = values.first().and_then(|value| value.as_inst())
            && first.registers().next().is_some()
            && self.source_of(inst.into()).is_some()
        {
            formulas.extend(self.formula(binding, Some(inst)));
        }
        formulas
    }

    fn formula(&self, binding: &Binding<'_>, recomputed: Option<Inst>) -> Option<Formula> {
        let Binding::Computed { mut words, ref values, mut is_address, .. } = *binding else { return None };
        let mut translation = Translation {
            stages: *self,
            terms: Terms::new(),
            budget: MAX_RECOMPUTED,
            masked: (0, 64),
            recomputed,
        };
        let mut ends_with = |last: u64| {
            let found = expression_operations(words).last() == Some(&[last]);
            words = &words[..words.len() - usize::from(found)];
            found
        };
        let mut is_value = ends_with(STACK_VALUE);
        if !is_address && ends_with(DEREF) {
            (is_address, is_value) = (true, false);
        }
        if let (false, [] | [ARG, 0], &[value]) = (is_address, words, &values[..]) {
            if let Some(formula) = recomputed.is_none().then(|| translation.plain(value)).flatten() {
                return Some(formula);
            }
            translation.terms.clear();
            is_value = true;
        }
        translation.run(words, values)?;
        translation.terms.extend(is_value.then_some(Term::Byte(DW_OP_stack_value.0)));
        Some(Formula { terms: translation.terms, is_memory: !is_value, parts: SmallVec::new() })
    }
}

impl Translation<'_> {
    fn push(&mut self, operation: DwOp, arguments: &[u8]) {
        self.terms.extend(std::iter::once(&operation.0).chain(arguments).map(|&byte| Term::Byte(byte)));
    }

    fn number(&mut self, value: u64) {
        match value {
            ..32 => self.push(DwOp(DW_OP_lit0.0 + value as u8), &[]),
            _ if (value as i64) < 0 => self.push(DW_OP_consts, Leb128::signed(value as i64).bytes()),
            _ => self.push(DW_OP_constu, Leb128::unsigned(value).bytes()),
        }
    }

    fn with_number(&mut self, value: u64, operation: DwOp) {
        self.number(value);
        self.push(operation, &[]);
    }

    /// Extends the low bits of the top of the stack over the rest.
    fn extend(&mut self, bits: u64, is_signed: bool) -> Option<()> {
        match bits {
            1..64 if is_signed => {
                [DW_OP_shl, DW_OP_shra].into_iter().for_each(|op| self.with_number(64 - bits, op))
            }
            1..64 if self.masked.0 == self.terms.len() && self.masked.1 <= bits => {}
            1..64 => {
                self.with_number((1 << bits) - 1, DW_OP_and);
                self.masked = (self.terms.len(), bits);
            }
            64 => {}
            _ => return None,
        }
        Some(())
    }

    fn argument_address(&mut self, offset: i32) {
        if self.stages.target.frame_base().is_none() {
            return self.push(DW_OP_fbreg, Leb128::signed(offset.into()).bytes());
        }
        self.push(DW_OP_call_frame_cfa, &[]);
        self.push(DW_OP_plus_uconst, Leb128::unsigned(offset as u64).bytes());
    }

    /// The formula for a value as it is, which may be of any type.
    fn plain(&mut self, value: Value) -> Option<Formula> {
        let (dag, mut parts) = (self.stages.dag, SmallVec::new());
        let split = value.as_inst().and_then(|inst| self.stages.node_of(inst)?.as_node());
        match split.filter(|&node| dag.opcode(node) == Opcode::Parts) {
            None => self.whole(self.stages.source_of(value)?)?,
            Some(node) => {
                let (ty, mut left) = (dag.ty(node), dag.ty(node).bits());
                (ty.scalar_bits().is_multiple_of(8) && left <= 8 * MAX_LITERAL as u32).then_some(())?;
                for &part in dag.operands(node) {
                    self.whole(self.stages.source(part)?)?;
                    let bits = dag.type_of(part).bits().min(left);
                    parts.push((self.terms.len() as u16, bits as u16));
                    left -= bits;
                }
            }
        }
        Some(Formula { terms: std::mem::take(&mut self.terms), is_memory: false, parts })
    }

    fn whole(&mut self, source: Source) -> Option<()> {
        let cx = self.stages.dag.cx();
        match source {
            Source::Held(Holder::Value(vreg)) => self.terms.push(Term::Place(vreg)),
            Source::Held(Holder::UnreadArgument(register)) => {
                self.terms.push(Term::Place(self.stages.incoming(register)))
            }
            Source::Held(Holder::StackArgument(offset)) => self.argument_address(offset),
            Source::Constant(constant)
                if cx.store_size_of(cx.const_type(constant)) > 8 || cx.const_type(constant).is_vector() =>
            {
                let bytes = self.literal(constant)?;
                self.push(DW_OP_implicit_value, &[&[bytes.len() as u8], &bytes[..]].concat());
            }
            _ => {
                self.contents(source)?;
                self.push(DW_OP_stack_value, &[]);
            }
        }
        Some(())
    }

    /// The bytes of a number, or of a vector of numbers.
    fn literal(&self, constant: Const) -> Option<SmallVec<[u8; 16]>> {
        let (cx, mut bytes) = (self.stages.dag.cx(), smallvec![]);
        let ty = cx.const_type(constant);
        let is_plain = !ty.is_aggregate() && cx.size_of(ty) <= MAX_LITERAL;
        (is_plain && (8..=128).contains(&ty.scalar_bits()) && ty.scalar_bits().is_multiple_of(8))
            .then_some(())?;
        for index in 0..ty.lanes() {
            let lane = cx.element(constant, index.into()).unwrap_or(constant);
            let bits = cx.as_float_bits(lane).or_else(|| cx.as_int(lane)?.to_u128())?;
            bytes.extend_from_slice(&bits.to_le_bytes()[..ty.scalar_bits() as usize / 8]);
        }
        bytes.resize(if ty.is_vector() { bytes.len() } else { cx.size_of(ty) as usize }, 0);
        Some(bytes)
    }

    /// Pushes a value of at most 64 bits, with anything above them.
    fn contents(&mut self, source: Source) -> Option<()> {
        let (module, cx) = (self.stages.dag.module, self.stages.dag.cx());
        match source {
            Source::Held(Holder::Value(vreg)) => self.terms.push(Term::Contents(vreg)),
            Source::Held(Holder::UnreadArgument(register)) => {
                self.terms.push(Term::Contents(self.stages.incoming(register)))
            }
            Source::Held(Holder::StackArgument(offset)) => {
                self.argument_address(offset);
                self.push(DW_OP_deref, &[]);
            }
            Source::Held(Holder::ArgumentAddress(offset)) => self.argument_address(offset),
            Source::Held(Holder::FrameAddress(offset)) => {
                self.push(DW_OP_fbreg, Leb128::signed(offset.into()).bytes())
            }
            Source::Constant(constant) => {
                let (base, offset) = match cx.as_expr(constant) {
                    Some(expr) => {
                        let Op::Gep(source) = expr.op else { return None };
                        let indices = expr.operands[1..].iter().map(|&index| index.into());
                        (expr.operands[0], cx.gep_offset(source, indices)?)
                    }
                    None => (constant, 0),
                };
                match base.as_global() {
                    Some(id) => {
                        module.global(id).thread_local.is_none().then(|| self.terms.push(Term::Global(id)))?
                    }
                    None if cx.is_zero(base) => self.number(0),
                    None => self.number(cx.as_u64(base).or_else(|| cx.as_float_bits(base)?.try_into().ok())?),
                }
                if offset != 0 {
                    self.with_number(offset as u64, DW_OP_plus);
                }
            }
        }
        Some(())
    }

    /// Pushes an integer or a pointer, zero-extended, computing it again if nothing holds it.
    fn operand(&mut self, value: Value) -> Option<()> {
        let (function, cx) = (self.stages.function, self.stages.dag.cx());
        let ty = function.type_of(cx, value);
        (ty.is_int() || ty.is_ptr()).then_some(())?;
        match self.stages.source_of(value).filter(|_| self.recomputed.map(Value::from) != Some(value)) {
            Some(source @ Source::Constant(_)) if value.as_const().is_some() => return self.contents(source),
            Some(source) => self.contents(source)?,
            None => {
                self.budget = self.budget.checked_sub(1)?;
                let inst = value.as_inst().filter(|&inst| !function.is_erased(inst))?;
                let recipe = recipe(cx, function, inst)?;
                self.operand(function.operand(inst, 0))?;
                recipe.second.map_or(Some(()), |second| self.operand(second))?;
                self.operations(&recipe.words, &[])?;
            }
        }
        self.extend(cx.bits_of(ty).into(), false)
    }

    fn run(&mut self, words: &[u64], values: &[Value]) -> Option<()> {
        let (function, cx) = (self.stages.function, self.stages.dag.cx());
        // These need the width of what they work on, which an expression does not state.
        let sees_sign = |operation: &[u64]| matches!(operation[0], SHRA | 0x19 | 0x1b | 0x1d | 0x29..=0x2e);
        let is_narrow = |&value: &Value| {
            let ty = function.type_of(cx, value);
            ty.is_int() && ty.bits() < 64
        };
        if values.iter().any(is_narrow) && expression_operations(words).any(sees_sign) {
            return None;
        }
        if !expression_operations(words).any(|operation| operation[0] == ARG) {
            values.first().map_or(Some(()), |&value| self.operand(value))?;
        }
        self.operations(words, values)
    }

    fn operations(&mut self, words: &[u64], values: &[Value]) -> Option<()> {
        for operation in expression_operations(words) {
            match *operation {
                [ARG, index] => self.operand(*values.get(usize::try_from(index).ok()?)?)?,
                [CONSTU | CONSTS, value] => self.number(value),
                [PLUS_UCONST, value] => self.push(DW_OP_plus_uconst, Leb128::unsigned(value).bytes()),
                [DEREF_SIZE, size @ 1..=8] => self.push(DW_OP_deref_size, &[size as u8]),
                [CONVERT, bits, encoding] => self.extend(bits, encoding == ATE_SIGNED)?,
                [kind @ (EXTRACT_SIGNED | EXTRACT_UNSIGNED), start, bits] => {
                    self.with_number(start, DW_OP_shr);
                    self.extend(bits, kind == EXTRACT_SIGNED)?;
                }
                // Loading, moving values on the stack, arithmetic, comparisons and small numbers.
                [
                    code @ (DEREF
                    | 0x12..=0x14
                    | 0x16
                    | 0x17
                    | 0x19..=0x22
                    | 0x24..=0x27
                    | 0x29..=0x2e
                    | 0x30..=0x4f),
                ] => self.push(DwOp(code as u8), &[]),
                _ => return None,
            }
        }
        Some(())
    }
}
