//! Blocks of constants, of the module and of functions alike.
//!
//! A constant may name operands that come later in its block. So one pass makes those that have no operands,
//! and a second, which does not recurse, makes the rest after their operands.

use std::ops::Range;

use quillon_ir::{
    BlockLabel, Const, ConstData, ConstExpr, Context, Flags, FloatFormat, GlobalId, InlineAsm, Module, Op,
    Type, TypeKind, data_element_bytes, upgrade,
};
use smallvec::SmallVec;

use crate::bitstream::{Block, Fields, Record, signed};
use crate::codes::constant as code;
use crate::error::{Error, Result, ensure, lookup, narrow};
use crate::operators;
use crate::values::{Role, Slot, Values};

const MAX_DEPTH: usize = quillon_ir::verify::MAX_CONSTANT_DEPTH as usize;

/// A constant that has operands.
#[derive(Clone)]
struct Compound {
    /// Its position in [`Values::own`].
    index: usize,
    form: Form,
    /// The numbers of its operands that are not known to be made, in [`ConstantReader::operands`].
    unmade: Range<usize>,
    first_operand: usize,
}

#[derive(Clone, Copy)]
enum Form {
    Aggregate,
    PtrAuth,
    Expression(Op, Flags, Option<(i64, i64)>),
}

/// The depth of a slot whose constant is still to be made.
const UNMADE: u16 = u16::MAX;

#[derive(Default)]
pub(crate) struct ConstantReader {
    compounds: Vec<Compound>,
    operands: Vec<u64>,
    elements: Vec<Const>,
    /// The blocks whose addresses have been taken.
    pub(crate) labels: Vec<(GlobalId, BlockLabel)>,
    /// Whether any constant so far has an expression that must become an instruction.
    pub(crate) has_old_expressions: bool,
}

impl ConstantReader {
    /// Adds the constants of a block to `values`.
    pub(crate) fn read(
        &mut self,
        module: &Module,
        types: &[Type],
        mut block: Block,
        record: &mut Record,
        values: &mut Values,
    ) -> Result<()> {
        let cx = &module.cx;
        self.compounds.clear();
        self.operands.clear();
        let mut ty = Type::I32;
        while let Some(layout) = block.next_layout()? {
            if let code @ (code::STRING | code::CSTRING) = block.peek_code(layout)? {
                let mut bytes = block.read_bytes(layout, record)?;
                bytes.extend((code == code::CSTRING).then_some(0));
                ensure(cx.array_parts(ty) == Some((Type::I8, bytes.len() as u64)), WRONG_TYPE)?;
                values.own.push(Slot::new(cx.constant(ConstData::Data(ty, bytes.into())), ty));
                continue;
            }
            let (code, mut fields) = (block.read_inline(layout, record)?, record.fields());
            let constant = match code {
                code::SETTYPE => {
                    ty = *lookup(types, fields.next()?, "type")?;
                    let is_data = ty.is_first_class() && ty != Type::LABEL && ty != Type::METADATA;
                    ensure(is_data, "constants are given a type that has no values")?;
                    continue;
                }
                code::NULL if ty == Type::PTR => Const::NULL,
                code::NULL => cx.zero(ty),
                code::UNDEF => cx.undef(ty),
                code::POISON => cx.poison(ty),
                code::INTEGER | code::WIDE_INTEGER => {
                    let width = ty.int_bits().ok_or_else(|| Error::malformed(WRONG_TYPE))?;
                    match code {
                        code::INTEGER => cx.int(ty, signed(fields.next()?)),
                        _ => cx.ap_int(ty, &fields.wide_int(width)),
                    }
                }
                code::FLOAT => float(cx, ty, &mut fields)?,
                code::DATA => data(cx, ty, fields)?,
                code::INLINEASM | code::BLOCKADDRESS | code::DSO_LOCAL_EQUIVALENT | code::NO_CFI_VALUE => {
                    ensure(ty.is_ptr(), WRONG_TYPE)?;
                    if ty != Type::PTR {
                        return Err(Error::unsupported("the address of code outside address space 0"));
                    }
                    cx.constant(self.code_address(module, code, fields, values)?)
                }
                _ => {
                    let first_operand = self.operands.len();
                    let form = self.form(types, code, ty, fields)?;
                    let unmade = first_operand..self.operands.len();
                    self.compounds.push(Compound { index: values.own.len(), form, unmade, first_operand });
                    values.own.push(Slot { depth: UNMADE, ..Slot::new(Const::NULL, ty) });
                    continue;
                }
            };
            values.own.push(Slot::new(constant, ty));
        }
        self.make_compounds(cx, values)
    }

    fn code_address(
        &mut self,
        module: &Module,
        code: u64,
        mut fields: Fields,
        values: &Values,
    ) -> Result<ConstData> {
        if code == code::INLINEASM {
            return inline_asm(fields);
        }
        let id = addressed_global(&mut fields, values)?;
        Ok(match code {
            code::BLOCKADDRESS => {
                let has_body = module.global(id).as_function().is_some_and(|header| header.is_definition);
                ensure(has_body, "a block address names something that has no body")?;
                let label = block_label(&mut fields)?;
                self.labels.push((id, label));
                ConstData::BlockAddress(id, label)
            }
            code::DSO_LOCAL_EQUIVALENT => ConstData::DsoLocalEquivalent(id),
            _ => ConstData::NoCfi(id),
        })
    }

    /// Says what a record with operands makes, and notes the numbers of the operands.
    fn form(&mut self, types: &[Type], code: u64, ty: Type, mut fields: Fields) -> Result<Form> {
        let plain = |op| (op, Flags::empty());
        let ((op, flags), operands): (_, &[u64]) = match code {
            code::AGGREGATE | code::PTRAUTH | code::PTRAUTH2 => {
                self.operands.extend_from_slice(fields.0);
                return Ok(if code == code::AGGREGATE { Form::Aggregate } else { Form::PtrAuth });
            }
            code::CE_GEP
            | code::CE_GEP_WITH_INRANGE
            | code::CE_GEP_OLD
            | code::CE_INBOUNDS_GEP
            | code::CE_GEP_WITH_INRANGE_INDEX_OLD => return self.gep_form(types, code, fields),
            code::CE_BINOP => {
                let [opcode, a, b] = fields.array()?;
                (operators::binary(opcode, ty, fields.or_zero())?, &[a, b])
            }
            code::CE_CAST => {
                let [opcode, _, a] = fields.array()?;
                (operators::cast(opcode, 0)?, &[a])
            }
            code::CE_CMP => {
                let [_, a, b, predicate] = fields.array()?;
                (operators::compare(predicate, 0)?, &[a, b])
            }
            code::CE_UNOP => (plain(Op::FNeg), &[fields.array::<2>()?[1]]),
            code::CE_SELECT => (plain(Op::Select), fields.take(3)?.0),
            code::CE_EXTRACTELT => {
                let [_, vector, _, index] = fields.array()?;
                (plain(Op::ExtractElement), &[vector, index])
            }
            code::CE_INSERTELT => {
                let [vector, element, _, index] = fields.array()?;
                (plain(Op::InsertElement), &[vector, element, index])
            }
            code::CE_SHUFFLEVEC => (plain(Op::ShuffleVector), fields.take(3)?.0),
            code::CE_SHUFVEC_EX => (plain(Op::ShuffleVector), &fields.take(4)?.0[1..]),
            _ => return Err(Error::unsupported(format_args!("a constant with record code {code}"))),
        };
        self.operands.extend_from_slice(operands);
        Ok(Form::Expression(op, flags, None))
    }

    fn gep_form(&mut self, types: &[Type], code: u64, mut fields: Fields) -> Result<Form> {
        let source = *lookup(types, fields.next()?, "type")?;
        let flags = operators::gep_flags(match code {
            code::CE_GEP_OLD => 0,
            code::CE_INBOUNDS_GEP => 1,
            // The other bits mark an index as `inrange`. That is only a promise, and has no modern form.
            code::CE_GEP_WITH_INRANGE_INDEX_OLD => fields.next()? & 1,
            _ => fields.next()?,
        });
        let mut in_range = None;
        if code == code::CE_GEP_WITH_INRANGE {
            let width = fields.int_width()?;
            let (low, high) = fields.range(width)?;
            let bounds = low.to_i64().zip(high.to_i64());
            in_range =
                Some(bounds.ok_or_else(|| Error::unsupported("an `inrange` bound wider than 64 bits"))?);
        }
        let (typed_operands, rest) = fields.0.as_chunks::<2>();
        ensure(!typed_operands.is_empty() && rest.is_empty(), "a `getelementptr` lacks an operand")?;
        self.operands.extend(typed_operands.iter().map(|&[_, operand]| operand));
        Ok(Form::Expression(Op::Gep(source), flags, in_range))
    }

    fn make_compounds(&mut self, cx: &Context, values: &mut Values) -> Result<()> {
        let mut path = SmallVec::<[usize; 8]>::new();
        for root in 0..self.compounds.len() {
            if values.own[self.compounds[root].index].depth == UNMADE {
                path.push(root);
            }
            while let Some(&top) = path.last() {
                match self.compounds[top].unmade.next().map(|at| self.operands[at]) {
                    Some(id) if values.get(id)?.depth == UNMADE => {
                        let index = id as usize - values.shared.len();
                        let operand = self.compounds.partition_point(|other| other.index < index);
                        ensure(!path.contains(&operand), "a constant contains itself")?;
                        check_depth(path.len())?;
                        path.push(operand);
                    }
                    Some(_) => {}
                    None => {
                        let compound = self.compounds[top].clone();
                        values.own[compound.index] = self.make(cx, &compound, values)?;
                        path.pop();
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes a constant whose operands are all made.
    fn make(&mut self, cx: &Context, compound: &Compound, values: &Values) -> Result<Slot> {
        let ty = values.own[compound.index].ty;
        let (mut depth, mut is_old) = (1, false);
        self.elements.clear();
        for &id in &self.operands[compound.first_operand..compound.unmade.end] {
            let operand = values.get(id)?;
            depth = depth.max(operand.depth + 1);
            is_old |= operand.role == Role::OldExpression;
            self.elements.push(operand.constant()?);
        }
        check_depth(depth.into())?;
        let operands = &self.elements[..];
        let constant = match compound.form {
            Form::Aggregate => {
                let fits = |(index, &element)| cx.element_type(ty, index) == Some(cx.const_type(element));
                let has_members = ty.is_aggregate() || ty.kind() == TypeKind::Vector;
                ensure(has_members && cx.element_count(ty) == operands.len() as u64, WRONG_TYPE)?;
                ensure((0..).zip(operands).all(fits), WRONG_TYPE)?;
                cx.aggregate(ty, operands)
            }
            Form::PtrAuth => {
                ensure(ty == Type::PTR && matches!(operands.len(), 4 | 5), WRONG_TYPE)?;
                cx.constant(ConstData::PtrAuth(operands.into()))
            }
            Form::Expression(op, flags, in_range) => {
                is_old |= upgrade::is_old_expression(op);
                let expr = ConstExpr { op, flags, ty, operands: operands.into(), in_range };
                ensure(is_well_typed(cx, &expr), "a constant expression has operands of the wrong types")?;
                cx.constant(ConstData::Expr(Box::new(expr)))
            }
        };
        self.has_old_expressions |= is_old;
        Ok(Slot {
            depth,
            role: if is_old { Role::OldExpression } else { Role::Plain },
            ..Slot::new(constant, ty)
        })
    }
}

const WRONG_TYPE: &str = "a constant does not fit its type";

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::unsupported(format_args!("constants nested more than {MAX_DEPTH} deep")));
    }
    Ok(())
}

fn is_well_typed(cx: &Context, expr: &ConstExpr) -> bool {
    let types: SmallVec<[Type; 4]> = expr.operands.iter().map(|&operand| cx.const_type(operand)).collect();
    let ty = expr.ty;
    match (expr.op, &types[..]) {
        (Op::Binary(_) | Op::FNeg, _) => ty.bits() != 0 && types.iter().all(|&operand| operand == ty),
        (Op::Cast(_), [from]) => from.scalar().is_scalar() && ty.scalar().is_scalar(),
        (Op::Gep(_), [base, indices @ ..]) => {
            base.scalar().is_ptr()
                && base.scalar() == ty.scalar()
                && indices.iter().all(|index| index.scalar().is_int())
        }
        (Op::ICmp(_) | Op::FCmp(_), [a, b]) => a == b && ty == a.with_scalar(Type::I1),
        (Op::Select, &[condition, a, b]) => condition.scalar() == Type::I1 && a == ty && b == ty,
        (Op::ExtractElement, [vector, index]) => {
            vector.is_vector() && vector.scalar() == ty && index.is_int()
        }
        (Op::InsertElement, &[vector, element, index]) => {
            ty.is_vector() && vector == ty && element == ty.scalar() && index.is_int()
        }
        (Op::ShuffleVector, &[a, b, mask]) => {
            a.is_vector()
                && a == b
                && ty.is_vector()
                && a.scalar() == ty.scalar()
                && mask == ty.with_scalar(Type::I32)
        }
        _ => false,
    }
}

/// The global that a record of the form `[type, value, ...]` names.
pub(crate) fn addressed_global(fields: &mut Fields, values: &Values) -> Result<GlobalId> {
    let [_, id] = fields.array()?;
    values.get(id)?.value.as_global().ok_or_else(|| Error::malformed("a constant should name a global"))
}

/// A block's label is its position in its function.
pub(crate) fn block_label(fields: &mut Fields) -> Result<BlockLabel> {
    Ok(BlockLabel(narrow(fields.next()?, "block")?))
}

fn inline_asm(mut fields: Fields) -> Result<ConstData> {
    let [_signature, flags] = fields.array()?;
    Ok(ConstData::InlineAsm(Box::new(InlineAsm {
        template: fields.counted()?.bytes(),
        constraints: fields.counted()?.bytes(),
        side_effects: flags & 1 != 0,
        align_stack: flags & 2 != 0,
        intel_dialect: flags & 4 != 0,
        can_unwind: flags & 8 != 0,
    })))
}

fn float(cx: &Context, ty: Type, fields: &mut Fields) -> Result<Const> {
    let format = ty.float_format().ok_or_else(|| Error::malformed(WRONG_TYPE))?;
    let first = u128::from(fields.next()?);
    let bits = match format {
        FloatFormat::X87 => first << 16 | u128::from(fields.next()? as u16),
        _ if format.bits() > 64 => first | u128::from(fields.next()?) << 64,
        _ => first & ((1 << format.bits()) - 1),
    };
    Ok(cx.float(ty, bits))
}

/// An array or a vector of plain numbers.
fn data(cx: &Context, ty: Type, mut fields: Fields) -> Result<Const> {
    let element = cx.array_parts(ty).map_or(ty.scalar(), |(element, _)| element);
    let size = data_element_bytes(element).ok_or_else(|| Error::malformed(WRONG_TYPE))?;
    let has_elements = matches!(ty.kind(), TypeKind::Array | TypeKind::Vector);
    ensure(has_elements && cx.element_count(ty) == fields.0.len() as u64, WRONG_TYPE)?;
    if ty.is_vector() {
        let mut lanes = SmallVec::<[Const; 32]>::new();
        while let Some(&bits) = fields.0.first() {
            lanes.push(if element.is_float() {
                float(cx, element, &mut fields)?
            } else {
                fields.next().map(|_| cx.int(element, bits as i64))?
            });
        }
        return Ok(cx.aggregate(ty, &lanes));
    }
    let mut bytes = Vec::with_capacity(fields.0.len() * size);
    for bits in fields.0 {
        bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
    }
    Ok(cx.constant(ConstData::Data(ty, bytes.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_that_contains_itself_is_refused() {
        let (mut reader, mut values) = (ConstantReader::default(), Values::default());
        for (index, operand) in [1, 2, 1].into_iter().enumerate() {
            reader.operands.push(operand);
            let unmade = index..index + 1;
            reader.compounds.push(Compound { index, form: Form::Aggregate, unmade, first_operand: index });
            values.own.push(Slot { depth: UNMADE, ..Slot::new(Const::NULL, Type::PTR) });
        }
        let error = reader.make_compounds(&Context::default(), &mut values).unwrap_err();
        assert_eq!(
            quillon_ir::ReadError::from(error).message,
            "malformed bitcode: a constant contains itself"
        );
    }
}
