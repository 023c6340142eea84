//! Constants and constant expressions.

use quillon_arith::ApFloat;
use quillon_ir::{
    ApInt, BinaryOp, BlockLabel, CastOp, Const, ConstData, ConstExpr, Flags, FloatFormat, FloatPredicate,
    InlineAsm, IntPredicate, Op, ReadError, Type, TypeKind, upgrade,
};
use smallvec::SmallVec;

use super::{Parsed, Parser};
use crate::print::type_to_string;
use crate::spelling::{EXTRA_DOUBLE_BITS, FLAGS, HEX_FLOATS, meaning};

/// The most digits of an integer: converting them takes quadratic time.
const MAX_DIGITS: usize = 100_000;

type ConstList = SmallVec<[Const; 8]>;

impl Parser<'_, '_> {
    #[inline]
    pub(super) fn constant(&mut self, ty: Type) -> Parsed<Const> {
        let negative = self.peek() == b'-';
        if ty.is_int()
            && let Some((magnitude, end)) = self.digits(self.at + usize::from(negative))
            && let Ok(magnitude) = i64::try_from(magnitude)
            && !matches!(self.byte(end), b'.' | b'x')
        {
            self.seek(end);
            return Ok(self.cx.int(ty, if negative { -magnitude } else { magnitude }));
        }
        self.rarer_constant(ty)
    }

    pub(super) fn typed_constant(&mut self) -> Parsed<Const> {
        let ty = self.value_type()?;
        self.constant(ty)
    }

    fn rarer_constant(&mut self, ty: Type) -> Parsed<Const> {
        let start = self.at;
        let constant = match self.rest() {
            [b'@', ..] => {
                let id = self.global(ty)?;
                return Ok(if ty == Type::PTR {
                    Const::global(id)
                } else {
                    self.cx.constant(ConstData::Global(ty, id))
                });
            }
            [b'0'..=b'9' | b'-' | b'+', ..] | [b'u' | b's', b'0', b'x', ..] => {
                return match ty.float_format().filter(|_| ty.is_float()) {
                    Some(format) => self.float(format),
                    None if ty.is_int() => self.wide_int(ty.bits()).map(|value| self.cx.ap_int(ty, &value)),
                    None => Err(self.not_of_type(start, ty)),
                };
            }
            [b'[' | b'{' | b'<', ..] => return self.nested(|p| p.aggregate(ty)),
            [b'c', b'"', ..] => {
                self.at += 1;
                let text = self.string()?;
                if self.cx.array_parts(ty) == Some((Type::I8, text.len() as u64)) {
                    return Ok(self.cx.constant(ConstData::Data(ty, text.into())));
                }
                self.cx.bytes(&text)
            }
            _ => self.worded_constant(ty)?,
        };
        match self.cx.const_type(constant) {
            actual if actual == ty => Ok(constant),
            actual => Err(self.wrong_type(start, actual, ty)),
        }
    }

    /// A constant that starts with a word. The caller checks its type.
    fn worded_constant(&mut self, ty: Type) -> Parsed<Const> {
        let (start, word) = (self.at, self.word());
        self.advance(word.len());
        Ok(match word {
            b"null" if ty == Type::PTR || !ty.is_ptr() => Const::NULL,
            b"null" | b"zeroinitializer" => self.cx.zero(ty),
            b"true" => Const::TRUE,
            b"false" => Const::FALSE,
            b"undef" => self.cx.undef(ty),
            b"poison" => self.cx.poison(ty),
            b"none" => self.cx.zero(Type::TOKEN),
            b"splat" if !ty.is_vector() => return Err(self.not_of_type(start, ty)),
            b"splat" => {
                let lane = self.nested(|p| p.in_parens(|p| p.member(ty.scalar())))?;
                self.cx.splat(ty, lane)
            }
            b"blockaddress" => self.block_address()?,
            b"dso_local_equivalent" => {
                self.cx.constant(ConstData::DsoLocalEquivalent(self.global(Type::PTR)?))
            }
            b"no_cfi" => self.cx.constant(ConstData::NoCfi(self.global(Type::PTR)?)),
            b"ptrauth" => {
                let mut operands = ConstList::new();
                self.nested(|p| p.list(b'(', b')', |p| p.typed_constant().map(|c| operands.push(c))))?;
                self.cx.constant(ConstData::PtrAuth(operands[..].into()))
            }
            _ => self.nested(|p| p.expression(start, word))?,
        })
    }

    #[cold]
    fn not_of_type(&self, at: usize, ty: Type) -> Box<ReadError> {
        self.error(at, format_args!("this constant cannot have the type `{}`", type_to_string(self.cx, ty)))
    }

    /// An integer of any length, wrapped to `bits`.
    pub(super) fn wide_int(&mut self, bits: u32) -> Parsed<ApInt> {
        let word = self.word();
        if word.len() > MAX_DIGITS {
            return Err(self.error(self.at, format_args!("an integer has at most {MAX_DIGITS} digits")));
        }
        let text = str::from_utf8(word).unwrap_or_default();
        let value = match text.split_at_checked(3) {
            Some(("u0x", digits)) => ApInt::parse_radix(bits, digits, 16),
            Some(("s0x", digits)) => signed_hex(bits, digits),
            _ => ApInt::parse_decimal(bits, text),
        };
        let value = value.ok_or_else(|| self.expected("an integer"))?;
        self.advance(word.len());
        Ok(value)
    }

    fn float(&mut self, format: FloatFormat) -> Parsed<Const> {
        let start = self.at;
        let len =
            self.rest().iter().take_while(|&&b| b.is_ascii_alphanumeric() || b"+-.".contains(&b)).count();
        let text = str::from_utf8(&self.rest()[..len]).unwrap_or_default();
        let bits = float_bits(text, format).ok_or_else(|| {
            self.error(start, format_args!("this is not exactly a value of the type `{}`", format.name()))
        })?;
        self.advance(len);
        Ok(self.cx.float(Type::float(format), bits))
    }

    /// A type, which must be `wanted`, and a constant.
    #[inline]
    fn member(&mut self, wanted: Type) -> Parsed<Const> {
        let start = self.at;
        match self.any_type()? {
            ty if ty == wanted => self.constant(ty),
            _ => {
                self.at = start;
                Err(self.expected(format_args!("the type `{}`", type_to_string(self.cx, wanted))))
            }
        }
    }

    fn aggregate(&mut self, ty: Type) -> Parsed<Const> {
        let (start, cx) = (self.at, self.cx);
        let packed = self.at_struct_body() && self.eat(b'<');
        let (open, close, fits) = match self.peek() {
            b'[' => (b'[', b']', ty.kind() == TypeKind::Array),
            b'<' => (b'<', b'>', ty.kind() == TypeKind::Vector),
            _ => (b'{', b'}', cx.struct_body(ty).is_some_and(|body| body.packed == packed)),
        };
        if !fits {
            return Err(self.not_of_type(start, ty));
        }
        let (mut members, count) = (ConstList::new(), cx.element_count(ty));
        let miscount =
            |p: &Self| p.error(start, format_args!("the type of this constant has {count} members"));
        self.list(open, close, |p| {
            let index = members.len() as u64;
            let wanted = cx.element_type(ty, index).filter(|_| index < count).ok_or_else(|| miscount(p))?;
            p.member(wanted).map(|member| members.push(member))
        })?;
        if packed {
            self.expect(b'>')?;
        }
        if members.len() as u64 == count { Ok(cx.aggregate(ty, &members)) } else { Err(miscount(self)) }
    }

    /// What follows `blockaddress`.
    pub(super) fn block_address(&mut self) -> Parsed<Const> {
        self.expect(b'(')?;
        let function = self.global(Type::PTR)?;
        self.expect(b',')?;
        let at = self.at;
        let name = self.name(b'%')?;
        self.expect(b')')?;
        let label = match self.symbols().addressed_blocks.get(&function).and_then(|blocks| blocks.get(&name))
        {
            Some(&(label, _)) => label,
            None => {
                let blocks = self.symbols_to_add(at)?.addressed_blocks.entry(function).or_default();
                let label = BlockLabel(blocks.len() as u32);
                blocks.insert(name, (label, at));
                label
            }
        };
        Ok(self.cx.constant(ConstData::BlockAddress(function, label)))
    }

    /// What follows `asm`.
    pub(super) fn inline_asm(&mut self) -> Parsed<Const> {
        let [side_effects, align_stack, intel_dialect, can_unwind] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"].map(|word| self.eat_word(word));
        let template = self.string()?.into();
        self.expect(b',')?;
        let constraints = self.string()?.into();
        let asm = InlineAsm { template, constraints, side_effects, align_stack, intel_dialect, can_unwind };
        Ok(self.cx.constant(ConstData::InlineAsm(Box::new(asm))))
    }

    /// The flags that an operation may have, in any order.
    #[inline]
    pub(super) fn flags(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::empty();
        // No flag has a digit for its second letter, nor starts as `ptr` or `void` does.
        while self.byte(self.at + 1) > b'9'
            && !matches!(self.peek(), b'p' | b'v' | b'%')
            && let Some(flag) =
                self.keyword(|word| meaning(FLAGS, word).filter(|&flag| allowed.contains(flag)))
        {
            flags |= flag;
        }
        flags
    }

    pub(super) fn comparison(&mut self, is_float: bool) -> Parsed<(Op, Flags)> {
        let flags = self.flags(if is_float { Flags::FAST } else { Flags::SAMESIGN });
        let op = self.expect_keyword("a predicate", |word| match is_float {
            true => FloatPredicate::ALL.into_iter().find(|p| p.name().as_bytes() == word).map(Op::FCmp),
            false => IntPredicate::ALL.into_iter().find(|p| p.name().as_bytes() == word).map(Op::ICmp),
        })?;
        Ok((op, flags))
    }

    /// The result of an operation whose operand types decide it.
    pub(super) fn result_type(&self, at: usize, op: Op, operands: &[Type]) -> Parsed<Type> {
        match (op, operands) {
            (Op::FNeg | Op::Freeze, &[ty]) => Ok(ty),
            (Op::Binary(_), &[ty, other]) | (Op::Select, &[_, ty, other]) if ty == other => Ok(ty),
            (Op::ICmp(_) | Op::FCmp(_), &[ty, other]) if ty == other => Ok(ty.with_scalar(Type::I1)),
            (Op::ExtractElement, &[ty, _]) if ty.is_vector() => Ok(ty.scalar()),
            (Op::InsertElement, &[ty, _, _]) if ty.is_vector() => Ok(ty),
            (Op::ShuffleVector, &[ty, other, mask]) if ty == other && ty.is_vector() && mask.is_vector() => {
                self.shaped_like(at, mask, ty.scalar())
            }
            (Op::Gep(_), &[base, ref indices @ ..]) if base.scalar().is_ptr() => {
                match indices.iter().find(|index| index.is_vector()) {
                    Some(&shape) if !base.is_vector() => self.shaped_like(at, shape, base),
                    _ => Ok(base),
                }
            }
            _ => Err(self.error(at, format_args!("`{}` cannot have operands of these types", op.name()))),
        }
    }

    pub(super) fn untyped_expression(&mut self) -> Parsed<Const> {
        let (start, word) = (self.at, self.word());
        self.advance(word.len());
        self.expression(start, word)
    }

    /// What follows the `word` at `start`, if that names an operation.
    fn expression(&mut self, start: usize, word: &[u8]) -> Parsed<Const> {
        let (mut op, flags) = match word {
            b"icmp" | b"fcmp" => self.comparison(word == b"fcmp")?,
            _ => {
                let op = plain_op(word).filter(|&op| op != Op::Freeze).ok_or_else(|| {
                    self.at = start;
                    self.expected("a value")
                })?;
                (op, self.flags(allowed_flags(op)))
            }
        };
        let mut in_range = None;
        if matches!(op, Op::Gep(_)) && self.eat_word("inrange") {
            in_range = Some(self.in_parens(Self::bounds)?);
        }
        self.expect(b'(')?;
        if let Op::Gep(source) = &mut op {
            *source = self.value_type()?;
            self.expect(b',')?;
        }
        let mut operands = ConstList::new();
        while operands.is_empty() || self.eat(b',') {
            // Before LLVM 19 this promise marked an index. Dropping it is correct.
            self.eat_word("inrange");
            operands.push(self.typed_constant()?);
        }
        let ty = if matches!(op, Op::Cast(_)) && operands.len() == 1 {
            self.expect_word("to")?;
            self.value_type()?
        } else {
            let types: SmallVec<[Type; 8]> =
                operands.iter().map(|&operand| self.cx.const_type(operand)).collect();
            self.result_type(start, op, &types)?
        };
        self.expect(b')')?;
        self.met_old_expression |= upgrade::is_old_expression(op);
        let expr = ConstExpr { op, flags, ty, operands: operands[..].into(), in_range };
        Ok(self.cx.constant(ConstData::Expr(Box::new(expr))))
    }

    /// `low, high`
    pub(super) fn bounds(&mut self) -> Parsed<(i64, i64)> {
        let low = self.number()?;
        self.expect(b',')?;
        Ok((low, self.number()?))
    }
}

/// The operation that a word names, among those that are the word, flags, and operands.
#[inline]
pub(super) fn plain_op(word: &[u8]) -> Option<Op> {
    match word {
        b"getelementptr" => Some(Op::Gep(Type::VOID)),
        b"select" => Some(Op::Select),
        b"fneg" => Some(Op::FNeg),
        b"freeze" => Some(Op::Freeze),
        b"extractelement" => Some(Op::ExtractElement),
        b"insertelement" => Some(Op::InsertElement),
        b"shufflevector" => Some(Op::ShuffleVector),
        _ => BinaryOp::from_bytes(word).map(Op::Binary).or_else(|| CastOp::from_bytes(word).map(Op::Cast)),
    }
}

/// The flags that the text may give an operation that [`plain_op`] names.
#[inline]
pub(super) fn allowed_flags(op: Op) -> Flags {
    use BinaryOp::*;
    match op {
        Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc) => Flags::NUW | Flags::NSW,
        Op::Binary(UDiv | SDiv | LShr | AShr) => Flags::EXACT,
        Op::Binary(Or) => Flags::DISJOINT,
        Op::Binary(op) if op.is_float() => Flags::FAST,
        Op::Cast(CastOp::ZExt | CastOp::UiToFp) => Flags::NNEG,
        Op::Cast(CastOp::FpTrunc | CastOp::FpExt) | Op::FNeg | Op::Select => Flags::FAST,
        Op::Gep(_) => Flags::INBOUNDS | Flags::NUW,
        _ => Flags::empty(),
    }
}

/// The digits of `s0x`, whose highest set bit is the sign.
fn signed_hex(bits: u32, digits: &str) -> Option<ApInt> {
    let significant = digits.trim_start_matches('0');
    let value = ApInt::parse_radix(bits, digits, 16)?;
    let Some(top) = significant.chars().next().and_then(|digit| digit.to_digit(16)) else {
        return Some(value);
    };
    let modulus = format!("{:x}{}", 2 << top.ilog2(), "0".repeat(significant.len() - 1));
    Some(&value - &ApInt::parse_radix(bits, &modulus, 16)?)
}

fn float_bits(text: &str, format: FloatFormat) -> Option<u128> {
    let Some(hex) = text.strip_prefix("0x") else {
        return narrow(text.parse::<f64>().ok().filter(|_| text.contains('.'))?.to_bits(), format);
    };
    let Some(stated) = meaning(HEX_FLOATS, hex.as_bytes().get(..1)?) else {
        return narrow(u64::from_str_radix(hex, 16).ok()?, format);
    };
    let bits = u128::from_str_radix(&hex[1..], 16).ok().filter(|_| stated == format)?;
    match format.bits() {
        // The low word is written first; fewer digits than a word has belong to the high one.
        128 => Some(bits.rotate_left(64)).filter(|_| hex.len() == 33 || hex.len() < 17 || bits == 0),
        width => (bits >> width == 0).then_some(bits),
    }
}

/// A double's value in another format, if it has it.
fn narrow(double: u64, format: FloatFormat) -> Option<u128> {
    match format {
        FloatFormat::Double => Some(double.into()),
        // Arithmetic would make a signalling NaN quiet.
        FloatFormat::Single if f64::from_bits(double).is_nan() => {
            let bits = double >> 63 << 31 | double >> EXTRA_DOUBLE_BITS & 0x7fff_ffff;
            (double.trailing_zeros() >= EXTRA_DOUBLE_BITS).then_some(bits.into())
        }
        _ => {
            ApFloat::from_bits(FloatFormat::Double, double.into()).convert_exact(format).map(ApFloat::to_bits)
        }
    }
}
