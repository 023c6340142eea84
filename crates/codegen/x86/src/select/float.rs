//! Scalar `float` and `double` arithmetic and conversions, in SSE or AVX registers.

use quillon_ir::FloatPredicate::*;
use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_machine::VReg;
use quillon_selectiondag::{Node, Opcode as DagOp, Result, Value};
use quillon_x86_asm::Opcode;

use super::Selection;
use super::rows::Source;
use crate::code::template;

/// The row for `float` or the one for `double`.
fn by_type(ty: Type, single: Opcode, double: Opcode) -> Opcode {
    if ty == Type::F32 { single } else { double }
}

/// The immediate of `roundss` and its kin for a rounding intrinsic.
pub(crate) fn rounding_mode(intrinsic: Intrinsic) -> Option<u8> {
    const QUIET: u8 = 8;
    Some(match intrinsic {
        Intrinsic::RoundEven => QUIET,
        Intrinsic::Floor => QUIET | 1,
        Intrinsic::Ceil => QUIET | 2,
        Intrinsic::Trunc => QUIET | 3,
        Intrinsic::Rint => 4,
        Intrinsic::NearbyInt => QUIET | 4,
        _ => return None,
    })
}

impl Selection<'_, '_> {
    pub(super) fn float_binary(&mut self, node: Node, op: BinaryOp) {
        let ty = self.dag.ty(node);
        if ty == Type::F80 {
            return self.x87_binary(node, op);
        }
        let opcode = match op {
            BinaryOp::FAdd => by_type(ty, Opcode::ADDSS, Opcode::ADDSD),
            BinaryOp::FSub => by_type(ty, Opcode::SUBSS, Opcode::SUBSD),
            BinaryOp::FMul => by_type(ty, Opcode::MULSS, Opcode::MULSD),
            _ => by_type(ty, Opcode::DIVSS, Opcode::DIVSD),
        };
        let dst = self.def(node);
        self.row_of_values(template(opcode, self.vector_form(ty)), Some(dst), self.dag.operands(node));
    }

    /// A select of floats by a compare of floats of the same type, without a branch.
    pub(super) fn select_floats(
        &mut self,
        dst: VReg,
        condition: Value,
        mut if_true: Value,
        mut if_false: Value,
    ) -> Option<()> {
        let (compare, ty) = (condition.as_node()?, self.dag.type_of(if_true));
        let DagOp::FCmp(mut predicate) = self.dag.opcode(compare) else { return None };
        let [mut a, mut b] = self.dag.args(compare);
        if !matches!(ty, Type::F32 | Type::F64) || self.dag.type_of(a) != ty || self.dag.strict_float {
            return None;
        }
        if matches!(predicate, Ugt | Uge | Ult | Ule | Une | Uno) {
            (predicate, if_true, if_false) = (predicate.inverse(), if_false, if_true);
        }
        if matches!(predicate, Ogt | Oge) {
            (predicate, a, b) = (predicate.swapped(), b, a);
        }
        // The immediates of `cmpss`, by position.
        let code = [Some(Oeq), Some(Olt), Some(Ole), None, None, None, None, Some(Ord)]
            .iter()
            .position(|&known| known == Some(predicate))?;
        let (form, [if_true_reg, if_false_reg]) =
            (self.vector_form(ty), [if_true, if_false].map(|value| Source::Reg(self.reg(value))));
        // Both give their second operand unless the first is strictly beyond it.
        if predicate == Olt && ((if_true, if_false) == (a, b) || (if_true, if_false) == (b, a)) {
            let opcode = if if_true == a {
                by_type(ty, Opcode::MINSS, Opcode::MINSD)
            } else {
                by_type(ty, Opcode::MAXSS, Opcode::MAXSD)
            };
            self.row(opcode, form, Some(dst), &[if_true_reg, if_false_reg]);
            return Some(());
        }
        let ([mask, kept, other], compared) =
            ([(); 3].map(|()| self.temp(ty)), [a, b].map(|value| self.reg(value).into()));
        self.row_imm(by_type(ty, Opcode::CMPSS, Opcode::CMPSD), form, Some(mask), &compared, code as i64);
        self.row(Opcode::ANDPS, form, Some(kept), &[mask.into(), if_true_reg]);
        self.row(Opcode::ANDNPS, form, Some(other), &[mask.into(), if_false_reg]);
        self.row(Opcode::ORPS, form, Some(dst), &[kept.into(), other.into()]);
        Some(())
    }

    /// `fneg` or `fabs` of any float type, all of which are held in vector registers.
    pub(super) fn change_sign(&mut self, node: Node, clear: bool) {
        let (ty, dst) = (self.dag.ty(node), self.def(node));
        let sign = 1u128 << (ty.bits() - 1);
        let (opcode, mask) = if clear { (Opcode::ANDPS, sign - 1) } else { (Opcode::XORPS, sign) };
        let sources = [
            self.reg(self.dag.operand(node, 0)).into(),
            self.pooled_address(self.dag.cx().float(ty, mask), 16).into(),
        ];
        self.row(opcode, self.vector_form(Type::F32), Some(dst), &sources);
    }

    /// A scalar row that takes its upper lanes from a first source, which is of no interest.
    fn merging(&mut self, node: Node, opcode: Opcode, imm: u8) {
        let (dst, sources) = (self.def(node), [Source::Unused, self.reg_or_mem(self.dag.operand(node, 0))]);
        self.row_imm(opcode, self.vector_form(Type::F32), Some(dst), &sources, imm.into());
    }

    fn convert(&mut self, node: Node, opcode: Opcode) {
        let (dst, source) = (self.def(node), self.reg_or_mem(self.dag.operand(node, 0)));
        self.row(opcode, self.vector_form(Type::F32), Some(dst), &[source]);
    }

    /// A cast with a float or a vector on at least one side.
    pub(super) fn float_cast(&mut self, node: Node, op: CastOp) -> Result<()> {
        let (from, to) = (self.dag.type_of(self.dag.operand(node, 0)), self.dag.ty(node));
        match (op, from, to) {
            _ if self.alias_of(node).is_some() => {}
            (CastOp::Bitcast, ..) => self.move_bits(node, from, to),
            (_, Type::F80, _) | (_, _, Type::F80) => self.x87_cast(node, op),
            (CastOp::FpExt, Type::F32, Type::F64) => self.merging(node, Opcode::CVTSS2SD, 0),
            (CastOp::FpTrunc, Type::F64, Type::F32) => self.merging(node, Opcode::CVTSD2SS, 0),
            (CastOp::SiToFp, Type::I32, _) => {
                self.merging(node, by_type(to, Opcode::CVTSI2SS_32, Opcode::CVTSI2SD_32), 0)
            }
            (CastOp::SiToFp, Type::I64, _) => {
                self.merging(node, by_type(to, Opcode::CVTSI2SS_64, Opcode::CVTSI2SD_64), 0)
            }
            (CastOp::FpToSi, _, Type::I32) => {
                self.convert(node, by_type(from, Opcode::CVTTSS2SI_32, Opcode::CVTTSD2SI_32))
            }
            (CastOp::FpToSi, _, Type::I64) => {
                self.convert(node, by_type(from, Opcode::CVTTSS2SI_64, Opcode::CVTTSD2SI_64))
            }
            _ => return Err(self.cannot_select(node)),
        }
        Ok(())
    }

    fn move_bits(&mut self, node: Node, from: Type, to: Type) {
        let (source, dst) = (self.dag.operand(node, 0), self.def(node));
        if let Some(address) = self.fold_load(source) {
            return self.load_value(to, dst, &address);
        }
        let opcode = match (from.is_int(), to.bits() == 64) {
            (true, true) => Opcode::MOVQ_X_RM,
            (true, false) => Opcode::MOVD_X_RM,
            (false, true) => Opcode::MOVQ_RM_X,
            (false, false) => Opcode::MOVD_RM_X,
        };
        self.unary(opcode, self.vector_form(Type::F32), dst, source);
    }

    pub(super) fn float_intrinsic(&mut self, node: Node, intrinsic: Intrinsic) -> Result<()> {
        let Some(&first) = self.dag.operands(node).first() else { return Err(self.cannot_select(node)) };
        let ty = self.dag.type_of(first);
        match (intrinsic, rounding_mode(intrinsic)) {
            _ if !ty.is_float() => return Err(self.cannot_select(node)),
            (Intrinsic::FAbs, _) => self.change_sign(node, true),
            (Intrinsic::Sqrt, _) if ty == Type::F80 => self.x87_unary(node, Opcode::FSQRT),
            (Intrinsic::Sqrt, _) => self.merging(node, by_type(ty, Opcode::SQRTSS, Opcode::SQRTSD), 0),
            (_, Some(mode)) => self.merging(node, by_type(ty, Opcode::ROUNDSS, Opcode::ROUNDSD), mode),
            (Intrinsic::LRint | Intrinsic::LLRint, _) => {
                self.convert(node, by_type(ty, Opcode::CVTSS2SI_64, Opcode::CVTSD2SI_64))
            }
            (Intrinsic::Fma | Intrinsic::FMulAdd, _) => {
                let [(a, minus_a), (b, minus_b), (addend, subtracts)] = self.dag.args(node).map(|value| {
                    let is_negation =
                        |&node: &Node| self.dag.opcode(node) == DagOp::FNeg && self.dag.use_count(node) == 1;
                    value
                        .as_node()
                        .filter(is_negation)
                        .map_or((value, false), |node| (self.dag.operand(node, 0), true))
                });
                let opcode = match (minus_a != minus_b, subtracts) {
                    (false, false) => by_type(ty, Opcode::VFMADD231SS, Opcode::VFMADD231SD),
                    (false, true) => by_type(ty, Opcode::VFMSUB231SS, Opcode::VFMSUB231SD),
                    (true, false) => by_type(ty, Opcode::VFNMADD231SS, Opcode::VFNMADD231SD),
                    (true, true) => by_type(ty, Opcode::VFNMSUB231SS, Opcode::VFNMSUB231SD),
                };
                let dst = self.def(node);
                self.row_of_values(template(opcode, self.vector_form(ty)), Some(dst), &[addend, a, b]);
            }
            _ => return Err(self.cannot_select(node)),
        }
        Ok(())
    }
}
