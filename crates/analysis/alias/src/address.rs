//! A pointer as `base + offset + scale * index + ...`, modulo 2^64.

use quillon_ir::{BinaryOp, CastOp, Flags, GepStep, Op, Type, Value, ValueKind};

use crate::tables::{InstMap, Span};
use crate::{Aliases, Object};

/// How many `getelementptr`s one address is followed through.
const MAX_STEPS: usize = 12;
/// How many operations one index is followed through.
const MAX_INDEX_DEPTH: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Widening {
    None,
    Zero,
    Sign,
}

/// An index, widened to 64 bits, times a scale.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub(crate) index: Value,
    pub(crate) widening: Widening,
    pub(crate) scale: i64,
    /// If present, the widened index lies between zero and this.
    pub(crate) max: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(crate) base: Value,
    pub(crate) offset: i64,
    pub(crate) terms: Span,
    /// Whether the sum also holds in the integers, without wrapping.
    pub(crate) is_exact: bool,
    pub(crate) object: Object,
}

#[derive(Default)]
pub(crate) struct Addresses {
    known: InstMap<Address>,
    pub(crate) terms: Vec<Term>,
}

impl Addresses {
    pub(crate) fn clear(&mut self) {
        self.known.clear();
        self.terms.clear();
    }
}

impl Address {
    fn add(&mut self, count: i64, scale: i64) {
        let (product, wraps) = count.overflowing_mul(scale);
        let (sum, carries) = self.offset.overflowing_add(product);
        self.offset = sum;
        self.is_exact &= !wraps && !carries;
    }
}

impl Aliases<'_> {
    #[inline]
    pub(crate) fn address(&mut self, pointer: Value) -> Address {
        let Some(inst) = pointer.as_inst() else { return self.decompose(pointer) };
        let addresses = &self.cache.addresses;
        match addresses.known.get(inst) {
            Some(address)
                if !self.is_gone(address.base)
                    && !self.is_gone(address.object.value)
                    && !addresses.terms[address.terms.range()]
                        .iter()
                        .any(|term| self.is_gone(term.index)) =>
            {
                address
            }
            _ => {
                let address = self.decompose(pointer);
                self.cache.addresses.known.insert(inst, address)
            }
        }
    }

    fn decompose(&mut self, pointer: Value) -> Address {
        let (function, cx) = (self.function, &self.module.cx);
        let first_term = self.cache.addresses.terms.len();
        let object = Object::unknown(pointer);
        let mut address =
            Address { base: pointer, offset: 0, terms: Span::default(), is_exact: true, object };
        for _ in 0..MAX_STEPS {
            match address.base.kind() {
                ValueKind::Inst(inst) => {
                    let (Op::Gep(source), true) =
                        (function.op(inst), self.has_wide_indices(function.ty(inst)))
                    else {
                        break;
                    };
                    let (operands, flags) = (function.operands(inst), function.flags(inst));
                    address.base = operands[0];
                    address.is_exact &= flags.contains(Flags::NUSW);
                    for step in cx.gep_steps(source, operands[1..].iter().copied()) {
                        match step {
                            GepStep::Field(offset) => address.add(offset as i64, 1),
                            GepStep::Scaled(_, 0) => {}
                            GepStep::Scaled(index, size) => {
                                self.add_index(&mut address, index, size as i64, flags)
                            }
                        }
                    }
                }
                _ => {
                    let Some(expr) = address.base.as_const().and_then(|constant| cx.as_expr(constant)) else {
                        break;
                    };
                    let (Op::Gep(source), true) = (expr.op, self.has_wide_indices(expr.ty)) else { break };
                    let indices = expr.operands[1..].iter().map(|&index| index.into());
                    let Some(offset) = cx.gep_offset(source, indices) else { break };
                    address.base = expr.operands[0].into();
                    address.is_exact &= expr.flags.contains(Flags::NUSW);
                    address.add(offset, 1);
                }
            }
        }
        address.terms = Span::since(first_term, &self.cache.addresses.terms);
        address.object = self.object_behind(address.base);
        address
    }

    fn has_wide_indices(&self, ty: Type) -> bool {
        ty == Type::PTR && self.module.cx.layout.index_bits(0) == 64
    }

    /// Adds `index * scale`, taking constants out of the index where widening lets them out.
    fn add_index(&mut self, address: &mut Address, index: Value, scale: i64, gep_flags: Flags) {
        let (function, cx) = (self.function, &self.module.cx);
        if let Some(count) = index.as_const().and_then(|index| cx.as_i64(index)) {
            return address.add(count, scale);
        }
        let bits = function.type_of(cx, index).bits();
        let widening = if bits < 64 { Widening::Sign } else { Widening::None };
        let max = gep_flags.contains(Flags::NUSW | Flags::NUW).then_some(i64::MAX);
        let mut term = Term { index, widening, scale, max };
        for _ in 0..if bits <= 64 { MAX_INDEX_DEPTH } else { 0 } {
            let Some(inner) = self.peel(address, &mut term) else { break };
            term = inner;
        }
        let bits = function.type_of(cx, term.index).bits();
        if term.widening == Widening::Zero {
            term.max = Some(term.max.unwrap_or(i64::MAX).min(i64::MAX >> (63 - bits)));
        }
        self.cache.addresses.terms.push(term);
    }

    /// The term for the operand of an index. If there is none, notes what bounds the index.
    fn peel(&self, address: &mut Address, term: &mut Term) -> Option<Term> {
        let (function, cx) = (self.function, &self.module.cx);
        let inst = term.index.as_inst()?;
        let (operands, flags) = (function.operands(inst), function.flags(inst));
        let op = match function.op(inst) {
            Op::Cast(CastOp::ZExt) => {
                return Some(Term { index: operands[0], widening: Widening::Zero, ..*term });
            }
            Op::Cast(CastOp::SExt) if term.widening != Widening::Zero => {
                return Some(Term { index: operands[0], widening: Widening::Sign, ..*term });
            }
            Op::Binary(op) => op,
            _ => return None,
        };
        let constant = operands[1].as_const()?;
        let (constant, needed) = match term.widening {
            Widening::Zero => (cx.as_u64(constant)? as i64, Flags::NUW),
            Widening::Sign => (cx.as_i64(constant)?, Flags::NSW),
            Widening::None => (cx.as_i64(constant)?, Flags::NSW),
        };
        let is_exact = flags.intersects(needed | Flags::DISJOINT);
        let mut inner = Term { index: operands[0], max: None, ..*term };
        let factor = match op {
            BinaryOp::And | BinaryOp::URem if constant > 0 => {
                term.max = Some(constant - i64::from(op == BinaryOp::URem));
                return None;
            }
            _ if !is_exact && term.widening != Widening::None => return None,
            BinaryOp::Add => None,
            BinaryOp::Or if is_exact => None,
            BinaryOp::Mul => Some(constant),
            BinaryOp::Shl if (0..63).contains(&constant) => Some(1 << constant),
            _ => return None,
        };
        match factor {
            Some(factor) => inner.scale = term.scale.checked_mul(factor)?,
            None => address.add(constant, term.scale),
        }
        address.is_exact &= is_exact;
        Some(inner)
    }
}
