//! The operand counts, types and flags of operations, for instructions and constant expressions alike.

use super::{Check, fault, is_value_type, require_sized};
use crate::{
    Access, BinaryOp, CastOp, ConstData, Context, Flags, Op, Ordering, RmwOp, Type, TypeKind, Value,
};

/// One operation with its operands.
#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    pub(super) cx: &'a Context,
    pub(super) op: Op,
    pub(super) ty: Type,
    pub(super) operands: &'a [Value],
    /// The type of each operand.
    pub(super) types: &'a [Type],
}

/// Whether both types are scalars, or vectors of one length.
#[inline]
pub(super) fn same_shape(a: Type, b: Type) -> bool {
    if a.is_vector() { a.kind() == b.kind() && a.lanes() == b.lanes() } else { !b.is_vector() }
}

impl Operation<'_> {
    /// The types of the operands, which must number `N`.
    #[inline(always)]
    pub(super) fn types<const N: usize>(&self) -> Result<[Type; N], super::Fault> {
        let found = self.types.len();
        require!(found == N, "expected {N} operands, found {found}");
        Ok(std::array::from_fn(|index| self.types[index]))
    }

    #[inline(always)]
    pub(super) fn gives(&self, expected: Type) -> Check {
        let found = self.ty;
        require!(found == expected, "the result must be {expected:?}, not {found:?}");
        Ok(())
    }

    /// Checks an operation that is no phi, call, pad or terminator.
    #[inline(always)]
    pub(super) fn check(&self) -> Check {
        let ty = self.ty;
        match self.op {
            Op::Load(access) => {
                let [address] = self.types()?;
                self.access(address, ty, access, &[Ordering::Release, Ordering::AcqRel])
            }
            Op::Store(access) => {
                let [value, address] = self.types()?;
                self.access(address, value, access, &[Ordering::Acquire, Ordering::AcqRel])?;
                self.gives(Type::VOID)
            }
            Op::Gep(source) => self.gep(source),
            Op::Binary(op) => {
                let [a, b] = self.types()?;
                require!(a == b, "the operands must have one type, not {a:?} and {b:?}");
                let fits = if op.is_float() { a.scalar().is_float() } else { a.scalar().is_int() };
                require!(fits, "`{}` does not work on {a:?}", op.name());
                self.gives(a)
            }
            Op::Cast(op) => {
                let [from] = self.types()?;
                require!(
                    is_valid_cast(self.cx, op, from, ty),
                    "`{}` cannot turn {from:?} into {ty:?}",
                    op.name()
                );
                Ok(())
            }
            Op::ICmp(_) | Op::FCmp(_) => {
                let [a, b] = self.types()?;
                require!(a == b, "the operands must have one type, not {a:?} and {b:?}");
                let fits = a.scalar().is_scalar() && a.scalar().is_float() == matches!(self.op, Op::FCmp(_));
                let name = if let Op::FCmp(_) = self.op { "fcmp" } else { "icmp" };
                require!(fits, "`{name}` does not work on {a:?}");
                self.gives(a.with_scalar(Type::I1))
            }
            Op::Alloca { allocated, .. } => {
                let [count] = self.types()?;
                require!(count.is_int(), "the count must be an integer, not {count:?}");
                require!(ty.is_ptr(), "the result must be a pointer, not {ty:?}");
                require_sized(self.cx, allocated)
            }
            _ => { *self }.check_rare(),
        }
    }

    #[inline(never)]
    fn check_rare(&self) -> Check {
        let (cx, ty) = (self.cx, self.ty);
        match self.op {
            Op::FNeg => {
                let [a] = self.types()?;
                require!(a.scalar().is_float(), "`fneg` does not work on {a:?}");
                self.gives(a)
            }
            Op::Select => {
                let [condition, a, b] = self.types()?;
                require!(a == b, "the two choices must have one type, not {a:?} and {b:?}");
                require!(is_value_type(cx, a) && a != Type::TOKEN, "`select` does not work on {a:?}");
                require!(
                    condition == Type::I1 || condition == a.with_scalar(Type::I1),
                    "the condition must be i1, or one i1 for each lane, not {condition:?}"
                );
                self.gives(a)
            }
            Op::Freeze => {
                let [a] = self.types()?;
                require!(is_value_type(cx, a), "`freeze` does not work on {a:?}");
                self.gives(a)
            }
            Op::VaArg => {
                let [list] = self.types()?;
                require!(list.is_ptr(), "the argument list must be a pointer, not {list:?}");
                require_sized(cx, ty)
            }
            Op::Fence(..) | Op::CmpXchg { .. } | Op::AtomicRmw(..) => self.atomic(),
            Op::ExtractElement => {
                let [vector, index] = self.types()?;
                require!(vector.is_vector() && index.is_int(), "expected a vector and an integer index");
                self.gives(vector.scalar())
            }
            Op::InsertElement => {
                let [vector, element, index] = self.types()?;
                require!(vector.is_vector() && index.is_int(), "expected a vector and an integer index");
                require!(element == vector.scalar(), "cannot insert {element:?} into {vector:?}");
                self.gives(vector)
            }
            Op::ShuffleVector => self.shuffle(),
            Op::ExtractValue => self.gives(self.member(1)?),
            Op::InsertValue => {
                let (member, element) = (self.member(2)?, self.types[1]);
                require!(element == member, "cannot insert {element:?} where the member is {member:?}");
                self.gives(self.types[0])
            }
            op => Err(fault(format_args!("`{}` cannot stand here", op.name()))),
        }
    }

    #[inline(always)]
    fn gep(&self, source: Type) -> Check {
        let cx = self.cx;
        require!(!self.operands.is_empty(), "expected a base address");
        let mut result = self.types[0];
        require!(result.scalar().is_ptr(), "the base must be a pointer, not {result:?}");
        require_sized(cx, source)?;
        let mut outer = source;
        for (position, (&index, &index_type)) in self.operands[1..].iter().zip(&self.types[1..]).enumerate() {
            if !index_type.is_int() {
                require!(index_type.scalar().is_int(), "an index must be an integer, not {index_type:?}");
                let scalable = index_type.kind() == TypeKind::ScalableVector;
                let widened = Type::try_vector(result.scalar(), index_type.lanes(), scalable);
                let widened = widened.filter(|&widened| !result.is_vector() || widened == result);
                result =
                    widened.ok_or_else(|| fault(format_args!("the vector operands differ in length")))?;
            }
            if position == 0 {
                continue;
            }
            let field = if outer.kind() == TypeKind::Struct {
                let field = index.as_const().and_then(|index| cx.as_u64(cx.splat_lane(index)?));
                require!(
                    field.is_some() && index_type.scalar() == Type::I32,
                    "an index into a structure must be an i32 constant"
                );
                field
            } else {
                None
            };
            outer = cx
                .element_type(outer, field.unwrap_or(0))
                .ok_or_else(|| fault(format_args!("index {} selects nothing in {outer:?}", position + 1)))?;
        }
        self.gives(result)
    }

    #[inline(always)]
    fn access(&self, address: Type, value: Type, access: Access, forbidden: &[Ordering]) -> Check {
        require!(address.is_ptr(), "the address must be a pointer, not {address:?}");
        require_sized(self.cx, value)?;
        if access.ordering == Ordering::NotAtomic {
            Ok(())
        } else {
            atomic_access(self.cx, value, access, forbidden)
        }
    }

    fn atomic(&self) -> Check {
        use Ordering::*;
        let read_write = |address: Type, value, access: Access| {
            require!(access.ordering > Unordered, "the ordering must be at least `monotonic`");
            self.access(address, value, access, &[])
        };
        match self.op {
            Op::CmpXchg { access, failure, .. } => {
                let [address, expected, new] = self.types()?;
                require!(expected == new, "the two values must have one type, not {expected:?} and {new:?}");
                require!(new.is_int() || new.is_ptr(), "`cmpxchg` does not work on {new:?}");
                require!(
                    matches!(failure, Monotonic | Acquire | SeqCst),
                    "the ordering on failure cannot be `{}`",
                    failure.name()
                );
                read_write(address, new, access)?;
                self.gives(self.cx.struct_type(&[new, Type::I1], false))
            }
            Op::AtomicRmw(op, access) => {
                use RmwOp::*;
                let [address, value] = self.types()?;
                let fits = match op {
                    Xchg => value.is_scalar(),
                    FAdd | FSub | FMax | FMin | FMaximum | FMinimum => value.scalar().is_float(),
                    _ => value.is_int(),
                };
                require!(fits, "`atomicrmw {}` does not work on {value:?}", op.name());
                read_write(address, value, access)?;
                self.gives(value)
            }
            op => {
                let [] = self.types()?;
                require!(
                    matches!(op, Op::Fence(Acquire | Release | AcqRel | SeqCst, _)),
                    "the ordering must be `acquire`, `release`, `acq_rel` or `seq_cst`"
                );
                self.gives(Type::VOID)
            }
        }
    }

    fn shuffle(&self) -> Check {
        let cx = self.cx;
        let [a, b, mask_type] = self.types()?;
        require!(a.is_vector() && a == b, "expected two vectors of one type, not {a:?} and {b:?}");
        let is_lane = |lane| {
            cx.is_undef_or_poison(lane) || cx.as_u64(lane).is_some_and(|lane| lane < u64::from(a.lanes()) * 2)
        };
        let is_mask = |mask| match cx.pooled_data(mask) {
            Some(ConstData::Zero(_) | ConstData::Undef(_) | ConstData::Poison(_)) => true,
            Some(ConstData::Splat(..) | ConstData::Aggregate(..)) => {
                a.kind() == TypeKind::Vector && cx.const_operands(mask).iter().copied().all(is_lane)
            }
            _ => false,
        };
        require!(
            mask_type.kind() == a.kind()
                && mask_type.scalar() == Type::I32
                && self.operands[2].as_const().is_some_and(is_mask),
            "the mask must be a constant vector of i32 lane numbers below {}",
            a.lanes() * 2
        );
        self.gives(mask_type.with_scalar(a.scalar()))
    }

    /// The member that the indices from operand `first` on select in operand 0.
    fn member(&self, first: usize) -> Result<Type, super::Fault> {
        require!(self.operands.len() > first, "expected at least one index");
        let (aggregate, indices) = (self.types[0], &self.operands[first..]);
        require_sized(self.cx, aggregate)?;
        require!(self.types[first..].iter().all(|&index| index == Type::I32), "the indices must be i32");
        self.cx
            .member_type(aggregate, indices)
            .ok_or_else(|| fault(format_args!("the indices select no member of {aggregate:?}")))
    }

    #[inline(always)]
    pub(super) fn check_flags(&self, flags: Flags) -> Check {
        use BinaryOp::*;
        let allowed = match self.op {
            Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc) => Flags::NUW | Flags::NSW,
            Op::Binary(UDiv | SDiv | LShr | AShr) => Flags::EXACT,
            Op::Binary(Or) => Flags::DISJOINT,
            Op::Cast(CastOp::ZExt | CastOp::UiToFp) => Flags::NNEG,
            Op::ICmp(_) => Flags::SAMESIGN,
            Op::Gep(_) => Flags::INBOUNDS | Flags::NUW,
            Op::Binary(FAdd | FSub | FMul | FDiv | FRem)
            | Op::FNeg
            | Op::FCmp(_)
            | Op::Cast(CastOp::FpTrunc | CastOp::FpExt) => Flags::FAST,
            Op::Phi | Op::Select | Op::Call(_) | Op::Intrinsic(..) if holds_floats(self.cx, self.ty) => {
                Flags::FAST
            }
            _ => Flags::empty(),
        };
        require!(allowed.contains(flags), "this operation cannot have the flags {:?}", flags - allowed);
        Ok(())
    }
}

#[inline]
fn is_valid_cast(cx: &Context, op: CastOp, from: Type, to: Type) -> bool {
    use TypeKind::{Float, Int, Ptr};
    let kinds = (from.scalar().kind(), to.scalar().kind());
    let lanes_fit = match op {
        CastOp::Trunc => kinds == (Int, Int) && from.int_bits() > to.int_bits(),
        CastOp::ZExt | CastOp::SExt => kinds == (Int, Int) && from.int_bits() < to.int_bits(),
        CastOp::FpToUi | CastOp::FpToSi => kinds == (Float, Int),
        CastOp::UiToFp | CastOp::SiToFp => kinds == (Int, Float),
        CastOp::FpTrunc => kinds == (Float, Float) && from.scalar_bits() > to.scalar_bits(),
        CastOp::FpExt => kinds == (Float, Float) && from.scalar_bits() < to.scalar_bits(),
        CastOp::PtrToInt => kinds == (Ptr, Int),
        CastOp::IntToPtr => kinds == (Int, Ptr),
        CastOp::PtrToAddr => {
            kinds == (Ptr, Int)
                && from.address_space().map(|space| cx.layout.index_bits(space)) == to.int_bits()
        }
        CastOp::AddrSpaceCast => kinds == (Ptr, Ptr) && from.scalar() != to.scalar(),
        CastOp::Bitcast => {
            let bits = |ty: Type| if ty == Type::X86_AMX { 8192 } else { ty.bits() };
            let scalable = |ty: Type| ty.kind() == TypeKind::ScalableVector;
            return scalable(from) == scalable(to)
                && match kinds {
                    (Ptr, Ptr) => from.scalar() == to.scalar() && from.lanes() == to.lanes(),
                    _ => bits(from) != 0 && bits(from) == bits(to),
                };
        }
    };
    lanes_fit && same_shape(from, to)
}

#[inline(never)]
fn atomic_access(cx: &Context, value: Type, access: Access, forbidden: &[Ordering]) -> Check {
    require!(!forbidden.contains(&access.ordering), "the ordering cannot be `{}`", access.ordering.name());
    let bits = cx.bits_of(value);
    require!(
        bits >= 8 && bits.is_power_of_two(),
        "an atomic access needs a scalar or vector of 8, 16, 32 ... bits, not {value:?}"
    );
    Ok(())
}

fn holds_floats(cx: &Context, mut ty: Type) -> bool {
    while let Some(member) = cx.element_type(ty, 0) {
        ty = member;
    }
    ty.is_float()
}
