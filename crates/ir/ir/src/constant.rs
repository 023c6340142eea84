//! Constants, in canonical form.
//!
//! Each constant has one representation, so that comparing handles compares values. The constructors
//! on [`Context`] choose it, as each [`ConstData`] variant describes. Expressions are not folded.

use std::borrow::Cow;

use crate::{ApInt, Const, Context, Flags, GlobalId, MdRef, Op, Type, TypeKind};

/// Names a block whose address is taken. Whoever makes the constant picks a number that is unique in
/// the function, and ties it to the block with [`Function::set_label`](crate::Function::set_label).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockLabel(pub u32);

/// A constant expression: a cast, `getelementptr`, `add`, `sub`, `xor` or a vector operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConstExpr {
    /// The operation.
    pub op: Op,
    /// Its flags.
    pub flags: Flags,
    /// The result's type.
    pub ty: Type,
    /// The operands, as the instruction would have them.
    pub operands: Box<[Const]>,
    /// The `inrange` bounds of a `getelementptr`.
    pub in_range: Option<(i64, i64)>,
}

/// Inline assembly, as the callee of a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    /// The text, with `$N` for operands.
    pub template: Box<[u8]>,
    /// The comma-separated constraints.
    pub constraints: Box<[u8]>,
    /// `sideeffect`
    pub side_effects: bool,
    /// `alignstack`
    pub align_stack: bool,
    /// `inteldialect`
    pub intel_dialect: bool,
    /// `unwind`
    pub can_unwind: bool,
}

/// What a [`Const`] is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstData {
    /// A scalar integer.
    Int(ApInt),
    /// A scalar float, as its bits.
    Float(Type, u128),
    /// `null`, `none` or `zeroinitializer`; never a scalar integer or float.
    Zero(Type),
    /// `undef`
    Undef(Type),
    /// `poison`
    Poison(Type),
    /// A vector whose lanes are all one constant that is not zero, undef or poison.
    Splat(Type, Const),
    /// An array of integers or floats of 8, 16, 32 or 64 bits, in little-endian order; not all zero.
    Data(Type, Box<[u8]>),
    /// Any other array, structure or vector.
    Aggregate(Type, Box<[Const]>),
    /// The address of a global, with its pointer type.
    Global(Type, GlobalId),
    /// `blockaddress`
    BlockAddress(GlobalId, BlockLabel),
    /// `dso_local_equivalent`
    DsoLocalEquivalent(GlobalId),
    /// `no_cfi`
    NoCfi(GlobalId),
    /// `ptrauth`, with its operands.
    PtrAuth(Box<[Const]>),
    /// A constant expression.
    Expr(Box<ConstExpr>),
    /// Inline assembly.
    InlineAsm(Box<InlineAsm>),
    /// Metadata passed to an intrinsic.
    Metadata(MdRef),
}

/// The bytes of one element of a [`ConstData::Data`] array, if `element` can be one.
pub fn data_element_bytes(element: Type) -> Option<usize> {
    (element.is_scalar() && matches!(element.bits(), 8 | 16 | 32 | 64)).then(|| element.bits() as usize / 8)
}

/// Making constants.
impl Context {
    fn pool(&self, data: ConstData) -> Const {
        Const::pooled(self.constants.intern(data))
    }

    /// The canonical constant for `data`.
    pub fn constant(&self, data: ConstData) -> Const {
        match data {
            ConstData::Int(value) => self.ap_int(Type::int(value.width()), &value),
            ConstData::Zero(ty) => self.zero(ty),
            ConstData::Splat(ty, lane) => self.splat(ty, lane),
            ConstData::Aggregate(ty, elements) => self.aggregate(ty, &elements),
            ConstData::Data(ty, bytes) if bytes.iter().all(|&byte| byte == 0) => self.zero(ty),
            ConstData::Global(Type::PTR, id) => Const::global(id),
            data => self.pool(data),
        }
    }

    /// An integer, or a splat of it: `value` is truncated or sign-extended to the lanes of `ty`.
    #[inline]
    pub fn int(&self, ty: Type, value: i64) -> Const {
        let bits = ty.int_bits().expect("an integer type");
        let spare = 64u32.saturating_sub(bits);
        let value = value << spare >> spare;
        self.splat(ty, Const::small(bits, value).unwrap_or_else(|| self.large_int(bits, value)))
    }

    #[inline(never)]
    fn large_int(&self, bits: u32, value: i64) -> Const {
        self.pool(ConstData::Int(ApInt::from_i128(bits, value.into())))
    }

    /// An integer of any width, or a splat of it. `value` has the width of the lanes of `ty`.
    pub fn ap_int(&self, ty: Type, value: &ApInt) -> Const {
        debug_assert_eq!(ty.int_bits(), Some(value.width()));
        let small = value.to_i64().and_then(|small| Const::small(value.width(), small));
        self.splat(ty, small.unwrap_or_else(|| self.pool(ConstData::Int(value.clone()))))
    }

    /// The float with these bits, or a splat of it.
    pub fn float(&self, ty: Type, bits: u128) -> Const {
        self.splat(ty, self.pool(ConstData::Float(ty.scalar(), bits)))
    }

    /// The value of `ty` whose bits are all zero.
    pub fn zero(&self, ty: Type) -> Const {
        match ty.kind() {
            TypeKind::Int => self.int(ty, 0),
            TypeKind::Float => self.float(ty, 0),
            _ if ty == Type::PTR => Const::NULL,
            _ => self.pool(ConstData::Zero(ty)),
        }
    }

    /// `undef`
    pub fn undef(&self, ty: Type) -> Const {
        self.pool(ConstData::Undef(ty))
    }

    /// `poison`
    pub fn poison(&self, ty: Type) -> Const {
        self.pool(ConstData::Poison(ty))
    }

    /// The vector of type `ty` with `lane` everywhere; `lane` itself if `ty` is not a vector.
    #[inline]
    pub fn splat(&self, ty: Type, lane: Const) -> Const {
        if ty.is_vector() { self.aggregate(ty, &[lane]) } else { lane }
    }

    /// An array, structure or vector. One element stands for all the lanes of a vector.
    pub fn aggregate(&self, ty: Type, elements: &[Const]) -> Const {
        let all = |test: fn(&Self, Const) -> bool| elements.iter().all(|&element| test(self, element));
        if all(Self::is_zero) {
            return self.zero(ty);
        } else if all(Self::is_poison) {
            return self.poison(ty);
        } else if all(Self::is_undef) {
            return self.undef(ty);
        } else if ty.is_vector() && elements.iter().all(|&lane| lane == elements[0]) {
            return self.pool(ConstData::Splat(ty, elements[0]));
        }
        match self.packed_elements(ty, elements) {
            Some(bytes) => self.pool(ConstData::Data(ty, bytes)),
            None => self.pool(ConstData::Aggregate(ty, elements.into())),
        }
    }

    fn packed_elements(&self, ty: Type, elements: &[Const]) -> Option<Box<[u8]>> {
        let size = data_element_bytes(self.array_parts(ty)?.0)?;
        let mut bytes = Vec::with_capacity(elements.len() * size);
        for &element in elements {
            let bits =
                self.as_i64(element).or_else(|| self.as_float_bits(element).map(|bits| bits as i64))?;
            bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
        }
        Some(bytes.into())
    }

    /// The `[N x i8]` array of these bytes.
    pub fn bytes(&self, bytes: &[u8]) -> Const {
        self.constant(ConstData::Data(self.array_type(Type::I8, bytes.len() as u64), bytes.into()))
    }

    /// A constant expression, unfolded.
    pub fn expr(&self, op: Op, flags: Flags, ty: Type, operands: &[Const]) -> Const {
        self.pool(ConstData::Expr(Box::new(ConstExpr {
            op,
            flags,
            ty,
            operands: operands.into(),
            in_range: None,
        })))
    }
}

/// Looking at constants. The `as_` methods take scalars only; use [`Context::splat_lane`] to see vectors too.
impl Context {
    /// The interned data; `None` for a small integer or a global, which the handle holds.
    #[inline]
    pub fn pooled_data(&self, constant: Const) -> Option<&ConstData> {
        constant.pool_index().map(|index| self.constants.get(index))
    }

    /// What a constant is.
    #[inline]
    pub fn const_data(&self, constant: Const) -> Cow<'_, ConstData> {
        if let Some((ty, value)) = constant.as_small() {
            Cow::Owned(ConstData::Int(ApInt::from_i128(ty.bits(), value.into())))
        } else if let Some(id) = constant.as_global() {
            Cow::Owned(ConstData::Global(Type::PTR, id))
        } else {
            Cow::Borrowed(self.pooled_data(constant).expect("a constant is packed or pooled"))
        }
    }

    /// A constant's type.
    #[inline]
    pub fn const_type(&self, constant: Const) -> Type {
        match constant.as_small() {
            Some((ty, _)) => ty,
            None if constant.as_global().is_some() => Type::PTR,
            None => self.pooled_type(constant),
        }
    }

    #[inline(never)]
    fn pooled_type(&self, constant: Const) -> Type {
        use ConstData::*;
        match self.pooled_data(constant) {
            Some(Int(value)) => Type::int(value.width()),
            Some(
                Float(ty, _)
                | Zero(ty)
                | Undef(ty)
                | Poison(ty)
                | Splat(ty, _)
                | Data(ty, _)
                | Aggregate(ty, _)
                | Global(ty, _),
            ) => *ty,
            Some(Expr(expr)) => expr.ty,
            Some(Metadata(_)) => Type::METADATA,
            Some(BlockAddress(..) | DsoLocalEquivalent(_) | NoCfi(_) | PtrAuth(_) | InlineAsm(_)) | None => {
                Type::PTR
            }
        }
    }

    /// An integer's value, sign-extended, if that fits in 64 bits.
    #[inline]
    pub fn as_i64(&self, constant: Const) -> Option<i64> {
        match constant.as_small() {
            Some((_, value)) => Some(value),
            None => self.pooled_int(constant)?.to_i64(),
        }
    }

    /// An integer's value, zero-extended, if that fits in 64 bits.
    #[inline]
    pub fn as_u64(&self, constant: Const) -> Option<u64> {
        match constant.as_small() {
            Some((_, value @ 0..)) => Some(value as u64),
            Some((ty, value)) => 64u32.checked_sub(ty.bits()).map(|spare| value as u64 & u64::MAX >> spare),
            None => self.pooled_int(constant)?.to_u64(),
        }
    }

    /// An integer's value.
    #[inline]
    pub fn as_int(&self, constant: Const) -> Option<ApInt> {
        match constant.as_small() {
            Some((ty, value)) => Some(ApInt::from_i128(ty.bits(), value.into())),
            None => self.pooled_int(constant).cloned(),
        }
    }

    #[inline]
    fn pooled_int(&self, constant: Const) -> Option<&ApInt> {
        match self.pooled_data(constant)? {
            ConstData::Int(value) => Some(value),
            _ => None,
        }
    }

    /// A float's bits.
    pub fn as_float_bits(&self, constant: Const) -> Option<u128> {
        match self.pooled_data(constant)? {
            &ConstData::Float(_, bits) => Some(bits),
            _ => None,
        }
    }

    /// The expression, if the constant is one.
    #[inline]
    pub fn as_expr(&self, constant: Const) -> Option<&ConstExpr> {
        match self.pooled_data(constant)? {
            ConstData::Expr(expr) => Some(expr),
            _ => None,
        }
    }

    /// The inline assembly, if the constant is that.
    #[inline]
    pub fn as_inline_asm(&self, constant: Const) -> Option<&InlineAsm> {
        match self.pooled_data(constant)? {
            ConstData::InlineAsm(asm) => Some(asm),
            _ => None,
        }
    }

    /// Whether all the bits are zero: 0, +0.0, `null` or `zeroinitializer`.
    #[inline]
    pub fn is_zero(&self, constant: Const) -> bool {
        self.as_i64(constant) == Some(0)
            || matches!(self.pooled_data(constant), Some(ConstData::Zero(_) | ConstData::Float(_, 0)))
    }

    /// Whether the constant is `undef`, and not `poison`.
    #[inline]
    pub fn is_undef(&self, constant: Const) -> bool {
        matches!(self.pooled_data(constant), Some(ConstData::Undef(_)))
    }

    /// Whether the constant is `poison`.
    #[inline]
    pub fn is_poison(&self, constant: Const) -> bool {
        matches!(self.pooled_data(constant), Some(ConstData::Poison(_)))
    }

    /// Whether the constant is `undef` or `poison`.
    #[inline]
    pub fn is_undef_or_poison(&self, constant: Const) -> bool {
        matches!(self.pooled_data(constant), Some(ConstData::Undef(_) | ConstData::Poison(_)))
    }

    /// The one value in all the lanes of a vector; any other constant itself.
    #[inline]
    pub fn splat_lane(&self, constant: Const) -> Option<Const> {
        match self.pooled_data(constant) {
            Some(ConstData::Aggregate(ty, _)) if ty.is_vector() => None,
            Some(_) if self.const_type(constant).is_vector() => self.element(constant, 0),
            _ => Some(constant),
        }
    }

    /// One element, field or lane; `None` past the end, and for scalars and expressions.
    pub fn element(&self, constant: Const, index: u64) -> Option<Const> {
        let data = self.pooled_data(constant)?;
        let whole = self.const_type(constant);
        let ty = self.element_type(whole, index).filter(|_| index < self.element_count(whole))?;
        match data {
            ConstData::Zero(_) => Some(self.zero(ty)),
            ConstData::Undef(_) => Some(self.undef(ty)),
            ConstData::Poison(_) => Some(self.poison(ty)),
            &ConstData::Splat(_, lane) => Some(lane),
            ConstData::Aggregate(_, elements) => elements.get(index as usize).copied(),
            ConstData::Data(_, bytes) => {
                let size = data_element_bytes(ty)?;
                let mut word = [0; 8];
                word[..size].copy_from_slice(bytes.get(index as usize * size..)?.get(..size)?);
                let bits = u64::from_le_bytes(word);
                Some(if ty.is_int() { self.int(ty, bits as i64) } else { self.float(ty, bits.into()) })
            }
            _ => None,
        }
    }

    /// The constants that a constant is directly made of.
    #[inline]
    pub fn const_operands(&self, constant: Const) -> &[Const] {
        match self.pooled_data(constant) {
            Some(ConstData::Splat(_, lane)) => std::slice::from_ref(lane),
            Some(ConstData::Aggregate(_, operands) | ConstData::PtrAuth(operands)) => operands,
            Some(ConstData::Expr(expr)) => &expr.operands,
            _ => &[],
        }
    }

    /// The global that a constant itself names, not looking into its operands.
    #[inline]
    pub fn named_global(&self, constant: Const) -> Option<GlobalId> {
        use ConstData::*;
        match self.pooled_data(constant) {
            Some(&(Global(_, id) | BlockAddress(id, _) | DsoLocalEquivalent(id) | NoCfi(id))) => Some(id),
            _ => constant.as_global(),
        }
    }

    /// Calls `visit` for every global that a constant mentions, in a fixed order, perhaps more than once.
    pub fn for_each_global_in(&self, constant: Const, mut visit: impl FnMut(GlobalId)) {
        if self.const_operands(constant).is_empty() {
            return self.named_global(constant).into_iter().for_each(visit);
        }
        let mut pending = smallvec::SmallVec::<[Const; 8]>::from_elem(constant, 1);
        // Shared operands would make a plain walk exponential; most constants are too small to care.
        let (mut opened, mut seen) = (0, None::<hashbrown::HashSet<Const>>);
        while let Some(next) = pending.pop() {
            let operands = self.const_operands(next);
            if let Some(id) = self.named_global(next) {
                visit(id);
            } else if !operands.is_empty() && (opened < 16 || seen.get_or_insert_default().insert(next)) {
                opened += 1;
                pending.extend(operands.iter().rev().copied());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_keep_their_value_on_both_sides_of_the_packing_limit() {
        let cx = Context::default();
        for value in [0, -1, (1 << 22) - 1, 1 << 22, -(1 << 22), -(1 << 22) - 1, i64::MIN] {
            let constant = cx.int(Type::I64, value);
            assert_eq!((cx.as_i64(constant), cx.as_u64(constant)), (Some(value), Some(value as u64)));
            assert_eq!(constant, cx.ap_int(Type::I64, &ApInt::from_i128(64, value.into())));
        }
        assert_eq!(cx.int(Type::I8, 255), cx.int(Type::I8, -1));
        assert_eq!(cx.as_u64(cx.int(Type::I8, -1)), Some(255));
        assert_eq!(cx.as_u64(cx.int(Type::I128, -1)), None);
        assert_eq!(cx.int(Type::I1, 1), Const::TRUE);
    }

    #[test]
    fn each_value_has_one_form() {
        let cx = Context::default();
        let vector = Type::vector(Type::I32, 2);
        let one = cx.int(Type::I32, 1);
        assert_eq!(cx.aggregate(vector, &[one, one]), cx.int(vector, 1));
        assert_eq!(cx.int(vector, 0), cx.zero(vector));
        assert_eq!(cx.zero(Type::PTR), Const::NULL);
        let letters = [cx.int(Type::I8, 104), cx.int(Type::I8, 105)];
        assert_eq!(cx.aggregate(cx.array_type(Type::I8, 2), &letters), cx.bytes(b"hi"));
        assert_eq!(cx.element(cx.bytes(b"hi"), 1), Some(letters[1]));
    }
}
