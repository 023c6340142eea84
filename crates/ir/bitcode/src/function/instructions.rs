//! The records of instructions other than calls. The commonest are decoded in the loop over records itself.

use quillon_ir::{Access, Align, AllocaKind, Flags, Function, Op, Ordering, RmwOp, SyncScope, Type, Value};
use smallvec::SmallVec;

use super::FunctionReader;
use crate::bitstream::{Fields, alignment, signed};
use crate::codes::function as code;
use crate::error::{Error, Result, ensure, lookup, narrow};
use crate::module::pointer;
use crate::operators::{self, fast_math_flags, in_shape_of};

const NO_FLAGS: Flags = Flags::empty();

#[inline(always)]
fn stated_alignment(field: u64) -> Result<Align> {
    alignment(field)?.ok_or_else(|| Error::malformed("an access has no alignment"))
}

#[inline(always)]
fn plain_access(fields: &mut Fields) -> Result<Access> {
    let [align, volatile] = fields.array()?;
    Ok(Access { volatile: volatile != 0, ..Access::plain(stated_alignment(align)?) })
}

fn ordering(field: u64) -> Result<Ordering> {
    lookup(Ordering::ALL, field, "atomic ordering").copied()
}

impl FunctionReader<'_, '_> {
    #[inline(always)]
    pub(super) fn record(&mut self, body: &mut Function, code: u64, mut fields: Fields) -> Result<()> {
        let fields = &mut fields;
        match code {
            code::LOAD => {
                let address = self.typed(body, fields)?.value;
                let ty = self.value_type(fields.next()?)?;
                self.emit(body, (Op::Load(plain_access(fields)?), NO_FLAGS), ty, &[address])
            }
            code::STORE => {
                let (address, value) = (self.typed(body, fields)?.value, self.typed(body, fields)?.value);
                self.emit(body, (Op::Store(plain_access(fields)?), NO_FLAGS), Type::VOID, &[value, address])
            }
            code::BINOP => {
                let a = self.typed(body, fields)?;
                let b = self.value(body, fields, a.ty)?;
                self.emit(
                    body,
                    operators::binary(fields.next()?, a.ty, fields.or_zero())?,
                    a.ty,
                    &[a.value, b],
                )
            }
            code::CMP2 => {
                let a = self.typed(body, fields)?;
                let b = self.value(body, fields, a.ty)?;
                let op = operators::compare(fields.next()?, fields.or_zero())?;
                self.emit(body, op, a.ty.with_scalar(Type::I1), &[a.value, b])
            }
            code::CAST => {
                let a = self.typed(body, fields)?.value;
                let ty = self.value_type(fields.next()?)?;
                self.emit(body, operators::cast(fields.next()?, fields.or_zero())?, ty, &[a])
            }
            code::BR => {
                let if_true = self.target(fields)?;
                if fields.is_empty() {
                    return self.emit(body, (Op::Jump, NO_FLAGS), Type::VOID, &[if_true]);
                }
                let (if_false, condition) = (self.target(fields)?, self.value(body, fields, Type::I1)?);
                self.emit(body, (Op::Branch, NO_FLAGS), Type::VOID, &[condition, if_true, if_false])
            }
            code::GEP => self.gep(body, *fields),
            code::ALLOCA => self.alloca(body, *fields),
            code::PHI => self.phi(body, *fields),
            code::CALL => self.call(body, *fields),
            code::DEBUG_LOC => self.debug_loc(body, *fields),
            code::DEBUG_LOC_AGAIN => self.locate_last(body),
            code::DEBUG_RECORD_VALUE..=code::DEBUG_RECORD_DECLARE_VALUE => self.debug_record(code, *fields),
            _ => self.uncommon(body, code, *fields),
        }
    }

    #[inline(never)]
    fn uncommon(&mut self, body: &mut Function, code: u64, mut fields: Fields) -> Result<()> {
        let fields = &mut fields;
        match code {
            code::RET if fields.is_empty() => self.emit_plain(body, Op::Ret, Type::VOID, &[]),
            code::RET | code::RESUME => {
                let value = self.typed(body, fields)?.value;
                self.emit_plain(
                    body,
                    if code == code::RET { Op::Ret } else { Op::Resume },
                    Type::VOID,
                    &[value],
                )
            }
            code::UNREACHABLE => self.emit_plain(body, Op::Unreachable, Type::VOID, &[]),
            code::UNOP => {
                let a = self.typed(body, fields)?;
                ensure(fields.next()? == 0, "a unary operator is not `fneg`")?;
                self.emit_flagged(body, (Op::FNeg, fast_math_flags(fields.or_zero())), a.ty, &[a.value])
            }
            code::FREEZE => {
                let a = self.typed(body, fields)?;
                self.emit_plain(body, Op::Freeze, a.ty, &[a.value])
            }
            code::VSELECT => {
                let a = self.typed(body, fields)?;
                let (b, condition) = (self.value(body, fields, a.ty)?, self.typed(body, fields)?.value);
                let op = (Op::Select, fast_math_flags(fields.or_zero()));
                self.emit_flagged(body, op, a.ty, &[condition, a.value, b])
            }
            code::VAARG => {
                let list_type = self.value_type(fields.next()?)?;
                let list = self.value(body, fields, list_type)?;
                self.emit_plain(body, Op::VaArg, self.value_type(fields.next()?)?, &[list])
            }
            code::EXTRACTELT | code::INSERTELT | code::SHUFFLEVEC => {
                self.vector_operation(body, code, fields)
            }
            code::EXTRACTVAL | code::INSERTVAL => {
                self.member_operation(body, code == code::INSERTVAL, fields)
            }
            code::FENCE | code::LOADATOMIC | code::STOREATOMIC | code::CMPXCHG | code::ATOMICRMW => {
                self.atomic(body, code, fields)
            }
            code::SWITCH | code::INDIRECTBR => self.multiway_branch(body, code, fields),
            code::INVOKE | code::CALLBR => self.branching_call(body, code, fields),
            code::OPERAND_BUNDLE => self.bundle(body, fields),
            code::LANDINGPAD => self.landing_pad(body, fields),
            code::CLEANUPRET | code::CATCHRET | code::CATCHPAD | code::CLEANUPPAD | code::CATCHSWITCH => {
                self.funclet_operation(body, code, fields)
            }
            _ => self.other_record(body, code, *fields),
        }
    }

    #[inline(never)]
    fn gep(&mut self, body: &mut Function, mut fields: Fields) -> Result<()> {
        let [flags, source] = fields.array()?;
        let op = (Op::Gep(self.source.ty(source)?), operators::gep_flags(flags));
        let base = self.typed(body, &mut fields)?;
        let (mut ty, mut operands) = (base.ty, SmallVec::<[Value; 8]>::new());
        operands.push(base.value);
        while !fields.is_empty() {
            let index = self.typed(body, &mut fields)?;
            ty = in_shape_of(index.ty, ty)?;
            operands.push(index.value);
        }
        self.emit(body, op, ty, &operands)
    }

    #[inline(never)]
    fn alloca(&mut self, body: &mut Function, mut fields: Fields) -> Result<()> {
        const IN_ALLOCA: u64 = 1 << 5;
        const SWIFT_ERROR: u64 = 1 << 7;
        let [allocated, count_type, count, bits] = fields.array()?;
        let count = self.numbered(body, narrow(count, "value")?, self.value_type(count_type)?)?;
        let kind = match bits & (IN_ALLOCA | SWIFT_ERROR) {
            0 => AllocaKind::Plain,
            IN_ALLOCA => AllocaKind::InAlloca,
            SWIFT_ERROR => AllocaKind::SwiftError,
            _ => return Err(Error::unsupported("an `alloca` that is both `inalloca` and `swifterror`")),
        };
        let align = stated_alignment(bits & 31 | (bits >> 8 & 7) << 5)?;
        let op = Op::Alloca { align, kind, allocated: self.source.ty(allocated)? };
        self.emit(
            body,
            (op, NO_FLAGS),
            pointer(fields.optional().unwrap_or(self.source.stack_space))?,
            &[count],
        )
    }

    #[inline(never)]
    fn phi(&mut self, body: &mut Function, mut fields: Fields) -> Result<()> {
        self.emit_list(body, |this, body, operands| {
            let ty = this.value_type(fields.next()?)?;
            let (entries, flags) = fields.0.as_chunks();
            for &[distance, block] in entries {
                let value = this.numbered(body, this.absolute(signed(distance) as u64), ty)?;
                operands.extend([value, this.block(block)?.into()]);
            }
            Ok((Op::Phi, flags.first().map_or(NO_FLAGS, |&bits| fast_math_flags(bits)), ty))
        })
    }

    fn vector_operation(&mut self, body: &mut Function, code: u64, fields: &mut Fields) -> Result<()> {
        let vector = self.typed(body, fields)?;
        ensure(vector.ty.is_vector(), "an operand is not a vector")?;
        match code {
            code::EXTRACTELT => {
                let index = self.typed(body, fields)?.value;
                self.emit_plain(body, Op::ExtractElement, vector.ty.scalar(), &[vector.value, index])
            }
            code::INSERTELT => {
                let (element, index) =
                    (self.value(body, fields, vector.ty.scalar())?, self.typed(body, fields)?);
                self.emit_plain(body, Op::InsertElement, vector.ty, &[vector.value, element, index.value])
            }
            _ => {
                let (other, mask) = (self.value(body, fields, vector.ty)?, self.typed(body, fields)?);
                ensure(mask.ty.is_vector(), "a shuffle's mask is not a vector")?;
                let operands = [vector.value, other, mask.constant()?.into()];
                self.emit_plain(body, Op::ShuffleVector, in_shape_of(mask.ty, vector.ty)?, &operands)
            }
        }
    }

    fn member_operation(&mut self, body: &mut Function, is_insert: bool, fields: &mut Fields) -> Result<()> {
        self.emit_list(body, |this, body, operands| {
            let aggregate = this.typed(body, fields)?;
            operands.push(aggregate.value);
            if is_insert {
                operands.push(this.typed(body, fields)?.value);
            }
            let first_index = operands.len();
            for &index in fields.0 {
                operands.push(this.cx.int(Type::I32, narrow::<u32>(index, "member")?.into()).into());
            }
            let member =
                this.cx.member_type(aggregate.ty, &operands[first_index..]).filter(|_| !fields.is_empty());
            let member =
                member.ok_or_else(|| Error::malformed("an aggregate has no member with these indices"))?;
            Ok(if is_insert {
                (Op::InsertValue, NO_FLAGS, aggregate.ty)
            } else {
                (Op::ExtractValue, NO_FLAGS, member)
            })
        })
    }

    /// An ordering and a scope.
    fn atomicity(&self, fields: &mut Fields) -> Result<(Ordering, SyncScope)> {
        Ok((ordering(fields.next()?)?, *lookup(&self.source.sync_scopes, fields.next()?, "sync scope")?))
    }

    fn atomic(&mut self, body: &mut Function, code: u64, fields: &mut Fields) -> Result<()> {
        if code == code::FENCE {
            let (ordering, scope) = self.atomicity(fields)?;
            return self.emit_plain(body, Op::Fence(ordering, scope), Type::VOID, &[]);
        }
        let address = self.typed(body, fields)?.value;
        if code == code::LOADATOMIC {
            let (ty, mut access) = (self.value_type(fields.next()?)?, plain_access(fields)?);
            (access.ordering, access.scope) = self.atomicity(fields)?;
            return self.emit_plain(body, Op::Load(access), ty, &[address]);
        }
        let value = self.typed(body, fields)?;
        match code {
            code::STOREATOMIC => {
                let mut access = plain_access(fields)?;
                (access.ordering, access.scope) = self.atomicity(fields)?;
                self.emit_plain(body, Op::Store(access), Type::VOID, &[value.value, address])
            }
            code::ATOMICRMW => {
                let op = *lookup(RmwOp::ALL, fields.next()?, "`atomicrmw` operation")?;
                let (volatile, (ordering, scope)) = (fields.next()? != 0, self.atomicity(fields)?);
                let access = Access { align: stated_alignment(fields.next()?)?, volatile, ordering, scope };
                self.emit_plain(body, Op::AtomicRmw(op, access), value.ty, &[address, value.value])
            }
            code::CMPXCHG if value.ty.scalar().is_scalar() => {
                let new = self.value(body, fields, value.ty)?;
                let (volatile, (success, scope)) = (fields.next()? != 0, self.atomicity(fields)?);
                let [failure, weak, align] = fields.array()?;
                let access = Access { align: stated_alignment(align)?, volatile, ordering: success, scope };
                let op = Op::CmpXchg { access, failure: ordering(failure)?, weak: weak != 0 };
                let ty = self.cx.struct_type(&[value.ty, Type::I1], false);
                self.emit_plain(body, op, ty, &[address, value.value, new])
            }
            _ => Err(Error::malformed("a `cmpxchg` compares something that it cannot")),
        }
    }

    fn multiway_branch(&mut self, body: &mut Function, code: u64, fields: &mut Fields) -> Result<()> {
        self.emit_list(body, |this, body, operands| {
            let ty = this.value_type(fields.next()?)?;
            operands.push(this.value(body, fields, ty)?);
            if code == code::INDIRECTBR {
                this.targets(*fields, operands)?;
                return Ok((Op::IndirectBr, NO_FLAGS, Type::VOID));
            }
            operands.push(this.target(fields)?);
            while let Some(case) = fields.optional() {
                let case = this.values.get(case)?;
                let is_number = case.ty == ty && this.cx.as_int(case.constant()?).is_some();
                ensure(is_number, "a case is not an integer of the switch's type")?;
                operands.extend([case.value, this.target(fields)?]);
            }
            Ok((Op::Switch, NO_FLAGS, Type::VOID))
        })
    }

    fn landing_pad(&mut self, body: &mut Function, fields: &mut Fields) -> Result<()> {
        self.emit_list(body, |this, body, operands| {
            let [ty, cleanup, clauses] = fields.array()?;
            for _ in 0..clauses {
                // The clause's type also says whether it is a filter.
                fields.next()?;
                operands.push(this.typed(body, fields)?.constant()?.into());
            }
            Ok((Op::LandingPad { cleanup: cleanup != 0 }, NO_FLAGS, this.value_type(ty)?))
        })
    }

    /// The pads of Windows exception handling, and the returns from them. All start with a token.
    fn funclet_operation(&mut self, body: &mut Function, code: u64, fields: &mut Fields) -> Result<()> {
        self.emit_list(body, |this, body, operands| {
            operands.push(this.value(body, fields, Type::TOKEN)?);
            let (op, ty) = match code {
                code::CATCHPAD | code::CLEANUPPAD => {
                    for _ in 0..fields.next()? {
                        operands.push(this.typed(body, fields)?.value);
                    }
                    (if code == code::CATCHPAD { Op::CatchPad } else { Op::CleanupPad }, Type::TOKEN)
                }
                code::CATCHRET => {
                    operands.push(this.target(fields)?);
                    (Op::CatchRet, Type::VOID)
                }
                code::CATCHSWITCH => {
                    this.targets(fields.counted()?, operands)?;
                    (Op::CatchSwitch { has_unwind: !fields.is_empty() }, Type::TOKEN)
                }
                _ => (Op::CleanupRet, Type::VOID),
            };
            if matches!(op, Op::CatchSwitch { .. } | Op::CleanupRet) && !fields.is_empty() {
                operands.push(this.target(fields)?);
            }
            Ok((op, NO_FLAGS, ty))
        })
    }
}
