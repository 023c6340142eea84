//! The bytes and fixups of constants.

use quillon_ir::{ApInt, BinaryOp, CastOp, Const, ConstData, ConstExpr, GlobalId, Op, Type};

use super::Lowering;
use crate::Error;
use crate::image::{Base, Fixup, SymbolId};

/// How many operations one scalar may take to work out. It also bounds the recursion.
const MAX_OPERATIONS: u32 = 256;

/// `plus - minus + number`, in the width of `number`.
struct Sum {
    number: ApInt,
    plus: Option<SymbolId>,
    minus: Option<SymbolId>,
    through_plt: bool,
}

impl From<ApInt> for Sum {
    fn from(number: ApInt) -> Self {
        Self { number, plus: None, minus: None, through_plt: false }
    }
}

impl Sum {
    fn is_number(&self) -> bool {
        self.plus.is_none() && self.minus.is_none()
    }

    fn addend(&self) -> i64 {
        self.number.to_i64().unwrap_or(self.number.word(0) as i64)
    }

    fn negated(self) -> Self {
        let number = &ApInt::zero(self.number.width()) - &self.number;
        Self { number, plus: self.minus, minus: self.plus, through_plt: false }
    }

    fn add(mut self, mut other: Self) -> Result<Self, Problem> {
        if self.plus == other.minus {
            (self.plus, other.minus) = (None, None);
        }
        if self.minus == other.plus {
            (self.minus, other.plus) = (None, None);
        }
        if self.plus.and(other.plus).or(self.minus.and(other.minus)).is_some() {
            return Err("a sum of addresses".into());
        }
        Ok(Self {
            number: &self.number + &other.number,
            plus: self.plus.or(other.plus),
            minus: self.minus.or(other.minus),
            through_plt: self.through_plt || other.through_plt,
        })
    }
}

/// What an initialiser holds that an object file cannot.
type Problem = std::borrow::Cow<'static, str>;

impl<'a> Lowering<'a> {
    /// Appends a constant of the global `owner`, padded to the size of its type.
    pub(super) fn push_constant(&mut self, owner: GlobalId, constant: Const) -> Result<(), Error> {
        self.push_value(constant).map_err(|problem| self.inexpressible(owner, &problem))
    }

    /// A constant of the global `owner`, as a symbol and a distance from it.
    pub(super) fn address(&mut self, owner: GlobalId, constant: Const) -> Result<(SymbolId, i64), Error> {
        match self.evaluate(constant, &mut { MAX_OPERATIONS }) {
            Ok(ref sum @ Sum { plus: Some(symbol), minus: None, .. }) => Ok((symbol, sum.addend())),
            Ok(_) => Err(self.fail(owner, "it must refer to the address of a global")),
            Err(problem) => Err(self.inexpressible(owner, &problem)),
        }
    }

    fn inexpressible(&self, owner: GlobalId, problem: &str) -> Error {
        self.fail(owner, format!("an object file cannot express {problem}"))
    }

    /// Recurses only as deep as types nest.
    fn push_value(&mut self, constant: Const) -> Result<(), Problem> {
        let cx = &self.module.cx;
        let (ty, start) = (cx.const_type(constant), self.data.size);
        let size = cx.size_of(ty);
        let whole_lanes = ty.is_vector() && u64::from(cx.bits_of(ty.scalar())) == 8 * cx.size_of(ty.scalar());
        match cx.pooled_data(constant) {
            Some(ConstData::Zero(_) | ConstData::Undef(_) | ConstData::Poison(_)) => {}
            Some(ConstData::Data(_, bytes)) => self.push_borrowed(bytes),
            Some(ConstData::Aggregate(_, elements)) if ty.is_aggregate() || whole_lanes => {
                let offsets = cx.field_offsets(ty);
                for (index, &element) in elements.iter().enumerate() {
                    if let Some(offset) = offsets.get(index) {
                        self.push_zeros(start + offset - self.data.size);
                    }
                    self.push_value(element)?;
                }
            }
            Some(&ConstData::Splat(_, lane)) if whole_lanes => {
                (0..ty.lanes()).try_for_each(|_| self.push_value(lane))?
            }
            _ => match cx.as_u64(constant).filter(|_| size <= 8) {
                Some(value) => self.push_bytes(&value.to_le_bytes()[..size as usize]),
                None => self.push_scalar(constant)?,
            },
        }
        self.push_zeros(start + size - self.data.size);
        Ok(())
    }

    fn push_scalar(&mut self, constant: Const) -> Result<(), Problem> {
        let sum = self.evaluate(constant, &mut { MAX_OPERATIONS })?;
        match (sum.plus, sum.minus, sum.number.width()) {
            (None, None, _) => self.push_bytes(&sum.number.to_le_bytes()),
            (None, Some(_), _) => return Err("a negated address".into()),
            (Some(symbol), minus, width @ (8 | 16 | 32 | 64))
            | (Some(symbol), minus @ None, width @ 65..) => {
                self.push_fixup(Fixup {
                    bytes: (width.min(64) / 8) as u8,
                    symbol,
                    addend: sum.addend(),
                    base: minus.map_or(Base::Zero, Base::Symbol),
                    through_plt: sum.through_plt && minus.is_some(),
                });
            }
            (.., width) => return Err(format!("an address of {width} bits").into()),
        }
        Ok(())
    }

    /// The bits of a scalar or a vector.
    fn evaluate(&mut self, constant: Const, budget: &mut u32) -> Result<Sum, Problem> {
        let cx = &self.module.cx;
        let ty = cx.const_type(constant);
        let zero = || ApInt::zero(cx.bits_of(ty).max(1));
        let address = |symbol| Sum { plus: Some(symbol), ..zero().into() };
        Ok(match &*cx.const_data(constant) {
            ConstData::Int(value) => value.clone().into(),
            &ConstData::Float(_, bits) => ApInt::new(ty.bits(), bits).into(),
            ConstData::Zero(_) | ConstData::Undef(_) | ConstData::Poison(_) => zero().into(),
            &ConstData::Global(_, id) | &ConstData::NoCfi(id) => address(self.global_symbol(id)),
            &ConstData::DsoLocalEquivalent(id) => {
                Sum { through_plt: !self.module.global(id).is_dso_local(), ..address(self.global_symbol(id)) }
            }
            &ConstData::BlockAddress(id, label) => address(self.label_symbol(id, label)),
            ConstData::Splat(..) | ConstData::Aggregate(..) if ty.is_vector() => {
                let mut bits = zero();
                for index in 0..ty.lanes() {
                    let lane = cx.element(constant, index.into()).ok_or("a vector that lacks lanes")?;
                    let lane = Some(self.evaluate(lane, budget)?).filter(Sum::is_number);
                    let lane = lane.ok_or("an address among packed lanes")?.number;
                    bits = bits.insert_bits(index * lane.width(), &lane);
                }
                bits.into()
            }
            ConstData::Expr(expr) => {
                *budget = budget.checked_sub(1).ok_or("so large a constant expression")?;
                self.evaluate_expression(expr, budget)?
            }
            ConstData::PtrAuth(_) => return Err("`ptrauth`".into()),
            _ => return Err("this kind of constant".into()),
        })
    }

    fn evaluate_expression(&mut self, expr: &ConstExpr, budget: &mut u32) -> Result<Sum, Problem> {
        let cx = &self.module.cx;
        let unsupported = |what: &str| Problem::from(format!("`{}` of {what}", expr.op.name()));
        let on_lanes = |ty: Type| ty.is_vector() && expr.op != Op::Cast(CastOp::Bitcast);
        if on_lanes(expr.ty) || expr.operands.iter().any(|&operand| on_lanes(cx.const_type(operand))) {
            return Err(unsupported("vectors"));
        }
        let width = cx.bits_of(expr.ty);
        match (expr.op, &*expr.operands) {
            (
                Op::Cast(
                    CastOp::Trunc
                    | CastOp::PtrToInt
                    | CastOp::PtrToAddr
                    | CastOp::IntToPtr
                    | CastOp::Bitcast
                    | CastOp::AddrSpaceCast,
                ),
                &[operand],
            ) => {
                let sum = self.evaluate(operand, budget)?;
                let number = match sum.number.width() {
                    from if from >= width => sum.number.trunc(width),
                    _ if sum.is_number() => sum.number.zext(width),
                    64.. if sum.minus.is_none() => sum.number.sext(width),
                    _ => return Err(unsupported("part of an address")),
                };
                Ok(Sum { number, ..sum })
            }
            (Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor)), &[left, right]) => {
                let (left, right) = (self.evaluate(left, budget)?, self.evaluate(right, budget)?);
                match op {
                    BinaryOp::Add => left.add(right),
                    BinaryOp::Sub => left.add(right.negated()),
                    _ if left.is_number() && right.is_number() => Ok((&left.number ^ &right.number).into()),
                    _ => Err(unsupported("an address")),
                }
            }
            (Op::Gep(source), &[base, ref indices @ ..]) => {
                let mut sum = self.evaluate(base, budget)?;
                for step in cx.gep_steps(source, indices.iter().map(|&index| index.into())) {
                    let term = match step {
                        quillon_ir::GepStep::Field(offset) => ApInt::from_u64(width, offset).into(),
                        quillon_ir::GepStep::Scaled(index, scale) => {
                            let index = self.evaluate(index.as_const().ok_or("a variable index")?, budget)?;
                            match index.is_number() {
                                true => {
                                    ApInt::from_i64(width, index.addend().wrapping_mul(scale as i64)).into()
                                }
                                false if scale == 1 && index.number.width() == width => index,
                                false => return Err("a multiple of an address".into()),
                            }
                        }
                    };
                    sum = sum.add(term)?;
                }
                Ok(sum)
            }
            _ => Err(unsupported("constants")),
        }
    }
}
