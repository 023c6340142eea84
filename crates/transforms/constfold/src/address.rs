//! Constants whose value the linker decides: a base, plus an offset.

use quillon_arith::{ApInt, IntBinary, Operation};
use quillon_ir::{
    CastOp, Const, Context, Flags, GepStep, GlobalId, GlobalKind, IntPredicate, Linkage, Module, Op, Type,
    UnnamedAddr,
};

use crate::MAX_DEPTH;

/// A scalar pointer, taken apart.
struct Address {
    base: Const,
    /// At the index width.
    offset: ApInt,
    /// The flags that hold for the whole offset as one step.
    flags: Flags,
}

impl Address {
    fn new(cx: &Context, pointer: Const) -> Option<Self> {
        let ty = Some(cx.const_type(pointer)).filter(|ty| ty.is_ptr())?;
        let offset = ApInt::zero(cx.layout.index_bits(ty.address_space()?));
        let mut address = Self { base: pointer, offset, flags: Flags::INBOUNDS | Flags::NUW };
        for _ in 0..MAX_DEPTH {
            let Some(expr) = cx.as_expr(address.base) else { break };
            let Op::Gep(source) = expr.op else { break };
            let Some(offset) = offset_of(cx, source, &expr.operands[1..], address.offset.width()) else {
                break;
            };
            address.advance(&offset, expr.flags);
            address.base = expr.operands[0];
        }
        Some(address)
    }

    fn advance(&mut self, offset: &ApInt, flags: Flags) {
        self.offset = &self.offset + offset;
        self.flags &= flags;
        // Two steps that each stay in signed range need not do so together, unless they stay in one object.
        if !self.flags.contains(Flags::INBOUNDS) {
            self.flags &= Flags::NUW;
        }
    }

    /// The numeric address, if no symbol is involved.
    fn absolute(&self, cx: &Context) -> Option<ApInt> {
        let width = cx.bits_of(cx.const_type(self.base));
        let base = match cx.as_expr(self.base) {
            Some(expr) if expr.op == Op::Cast(CastOp::IntToPtr) => cx.as_int(expr.operands[0])?.zext(width),
            _ => cx.is_zero(self.base).then(|| ApInt::zero(width))?,
        };
        (width == self.offset.width()).then(|| base + &self.offset)
    }

    /// The function or variable that this points into or just past, and whether it points strictly inside.
    fn object(&self, module: &Module) -> Option<(GlobalId, bool)> {
        let id = self.base.as_global()?;
        let global = module.global(id);
        let size = match global.kind {
            GlobalKind::Function(_) => 1,
            GlobalKind::Variable(_) => module.cx.extent(global.value_type).map_or(0, |extent| extent.size),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => return None,
        };
        let offset = self.offset.to_u64().filter(|&offset| offset <= size)?;
        (global.linkage != Linkage::ExternWeak).then_some((id, offset < size))
    }
}

fn offset_of(cx: &Context, source: Type, indices: &[Const], width: u32) -> Option<ApInt> {
    cx.gep_steps(source, indices.iter().map(|&index| index.into())).try_fold(
        ApInt::zero(width),
        |sum, step| {
            Some(match step {
                GepStep::Field(offset) => sum + ApInt::from_u64(width, offset),
                GepStep::Scaled(index, _) if cx.is_undef(index.as_const()?) => sum,
                GepStep::Scaled(index, size) => {
                    sum + cx.as_int(index.as_const()?)?.sext(width) * ApInt::from_u64(width, size)
                }
            })
        },
    )
}

/// The global that a pointer is based on and the bytes from its start, looking through aliases that
/// cannot be replaced.
pub fn global_and_offset(module: &Module, mut pointer: Const) -> Option<(GlobalId, i64)> {
    let mut offset = 0i64;
    for _ in 0..MAX_DEPTH {
        let address = Address::new(&module.cx, pointer)?;
        let id = address.base.as_global()?;
        offset = offset.checked_add(address.offset.to_i64()?)?;
        match module.global(id).kind {
            GlobalKind::Alias(target) if !module.global(id).linkage.is_interposable() => pointer = target,
            _ => return Some((id, offset)),
        }
    }
    None
}

/// One lane of a `getelementptr`.
pub(crate) fn gep(cx: &Context, source: Type, flags: Flags, operands: &[Const]) -> Option<Const> {
    let ty = cx.const_type(operands[0]);
    if operands.iter().any(|&operand| cx.is_poison(operand)) {
        return Some(cx.poison(ty));
    }
    let mut address = Address::new(cx, operands[0])?;
    let width = address.offset.width();
    address.advance(&offset_of(cx, source, &operands[1..], width)?, flags);
    if address.offset.is_zero() || cx.is_undef_or_poison(address.base) {
        return Some(address.base);
    }
    // In bounds and forwards cannot wrap; saying so always gives equal addresses one spelling.
    if address.flags.contains(Flags::INBOUNDS) {
        address.flags.set(Flags::NUW, !address.offset.is_negative());
    }
    let offset = cx.ap_int(Type::int(width), &address.offset);
    Some(cx.expr(Op::Gep(Type::I8), address.flags, ty, &[address.base, offset]))
}

/// One lane of a cast to or from a pointer.
pub(crate) fn cast(module: &Module, op: CastOp, value: Const, to: Type) -> Option<Const> {
    let cx = &module.cx;
    if cx.is_poison(value) {
        return Some(cx.poison(to));
    }
    if cx.is_undef(value) {
        let widens = cx.bits_of(to) > cx.bits_of(cx.const_type(value));
        return Some(if widens { cx.zero(to) } else { cx.undef(to) });
    }
    let unfolded = |operand| cx.expr(Op::Cast(op), Flags::empty(), to, &[operand]);
    match op {
        CastOp::PtrToInt | CastOp::PtrToAddr => match Address::new(cx, value)?.absolute(cx) {
            Some(address) => Some(cx.ap_int(to, &address.zext(to.bits()))),
            None => (op == CastOp::PtrToInt).then(|| unfolded(value)),
        },
        CastOp::IntToPtr => {
            let address = cx.as_int(value)?.zext(cx.bits_of(to));
            Some(if address.is_zero() {
                cx.zero(to)
            } else {
                unfolded(cx.ap_int(Type::int(address.width()), &address))
            })
        }
        _ => None,
    }
}

/// The pointer whose address an integer holds, whole or truncated.
fn pointer_in(cx: &Context, value: Const) -> Option<Address> {
    let expr =
        cx.as_expr(value).filter(|expr| matches!(expr.op, Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr)))?;
    Address::new(cx, expr.operands[0]).filter(|address| expr.ty.bits() <= address.offset.width())
}

/// One lane of an operation on pointers, or on integers that are expressions.
pub(crate) fn fold_symbolic(
    module: &Module,
    operation: Operation,
    ty: Type,
    lanes: &[Const],
) -> Option<Const> {
    let cx = &module.cx;
    match (operation, lanes) {
        (Operation::IntCompare(predicate), &[a, b]) => compare(module, predicate, a, b).map(Const::bool),
        (Operation::IntBinary(op), &[a, b]) => {
            let (a, b) = if op.is_commutative() && cx.as_int(a).is_some() { (b, a) } else { (a, b) };
            let (width, number) = (ty.bits(), cx.as_int(b));
            if number.is_some() && number == op.identity(width) {
                return Some(a);
            }
            if number.is_some() && number == op.absorbing(width) {
                return Some(b);
            }
            let address = pointer_in(cx, a)?;
            let result = match op {
                IntBinary::Sub => {
                    &address.offset - pointer_in(cx, b).filter(|b| b.base == address.base)?.offset
                }
                IntBinary::And => {
                    let global = module.global(address.base.as_global()?);
                    let align = global.as_variable().and(global.align)?;
                    address.offset.trunc(width) & number.filter(|mask| mask.active_bits() <= align.log2())?
                }
                _ => return None,
            };
            Some(cx.ap_int(ty, &result.trunc(width)))
        }
        _ => None,
    }
}

fn compare(module: &Module, predicate: IntPredicate, a: Const, b: Const) -> Option<bool> {
    let cx = &module.cx;
    if a == b {
        return Some(predicate.is_true_when_equal());
    }
    let width = cx.bits_of(cx.const_type(a));
    let address = |value| match Address::new(cx, value) {
        None if cx.is_zero(value) => Address::new(cx, Const::NULL),
        address => address.or_else(|| pointer_in(cx, value)),
    };
    let (a, b) = (address(a)?, address(b)?);
    if a.offset.width() != width || b.offset.width() != width {
        return None;
    }
    let (x, y) = (a.object(module), b.object(module));
    let relation = match (a.absolute(cx), b.absolute(cx)) {
        (Some(a), Some(b)) => return Some(a.compare(predicate, &b)),
        (None, Some(b)) if b.is_zero() && x.is_some() => IntPredicate::Ugt,
        (Some(a), None) if a.is_zero() && y.is_some() => IntPredicate::Ult,
        _ if a.base == b.base => {
            let decided = predicate.is_equality() || predicate.is_unsigned() && x.is_some() && y.is_some();
            return decided.then(|| a.offset.compare(predicate, &b.offset));
        }
        _ => {
            // The linker may merge what has no significant address, or replace a symbol by an alias.
            let is_unique = |(id, inside): (GlobalId, bool)| {
                let global = module.global(id);
                inside
                    && !global.linkage.is_interposable()
                    && global.unnamed_addr != Some(UnnamedAddr::Global)
            };
            (is_unique(x?) && is_unique(y?)).then_some(IntPredicate::Ne)?
        }
    };
    relation.implies(predicate)
}
