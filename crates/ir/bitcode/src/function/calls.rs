//! The records of `call`, `invoke` and `callbr`, and of the operand bundles that come before them.

use quillon_ir::{AttrListData, Bundle, CallInfo, Flags, Function, Op, Tail, Type, TypeKind, Value, upgrade};

use super::FunctionReader;
use crate::bitstream::Fields;
use crate::codes::function as code;
use crate::error::{Error, Result, ensure, lookup, lookup_optional};
use crate::operators::{calling_convention, fast_math_flags};
use crate::values::{Role, Slot};

// The bits of a call's second field. The calling convention lies between the first two.
const TAIL: u64 = 1;
const MUST_TAIL: u64 = 1 << 14;
const NO_TAIL: u64 = 1 << 16;
const HAS_FAST_MATH_FLAGS: u64 = 1 << 17;
const CONVENTION_MASK: u64 = 0x3ff;
/// Comes before a bundle's operand that is metadata.
const METADATA_MARKER: u64 = 1 << 31;

impl FunctionReader<'_, '_> {
    #[inline(never)]
    pub(super) fn call(&mut self, body: &mut Function, mut fields: Fields) -> Result<()> {
        let [attrs, bits] = fields.array()?;
        let flags =
            if bits & HAS_FAST_MATH_FLAGS == 0 { Flags::empty() } else { fast_math_flags(fields.next()?) };
        let (mut info, callee) = self.callee(body, attrs, bits >> 1, &mut fields)?;
        info.tail = match bits {
            _ if bits & NO_TAIL != 0 => Tail::NoTail,
            _ if bits & MUST_TAIL != 0 => Tail::MustTail,
            _ if bits & TAIL != 0 => Tail::Tail,
            _ => Tail::None,
        };
        if let Role::DebugIntrinsic(intrinsic) = callee.role {
            return self.debug_intrinsic(intrinsic, fields);
        }
        self.emit_list(body, |this, body, operands| {
            let ty = this.arguments(body, &mut info, &mut fields, operands)?;
            let op = match callee.role {
                Role::Intrinsic(intrinsic) => {
                    upgrade::intrinsic_call(this.cx, body, intrinsic, info, operands)
                        .map_err(Error::malformed)?
                }
                _ => {
                    operands.push(callee.value);
                    Op::Call(info)
                }
            };
            Ok((op, flags, ty))
        })
    }

    /// An `invoke` or a `callbr`.
    pub(super) fn branching_call(
        &mut self,
        body: &mut Function,
        code: u64,
        fields: &mut Fields,
    ) -> Result<()> {
        self.emit_list(body, |this, body, operands| {
            let is_invoke = code == code::INVOKE;
            let [attrs, bits] = fields.array()?;
            let (next, others) =
                (this.target(fields)?, if is_invoke { fields.take(1)? } else { fields.counted()? });
            let (mut info, callee) =
                this.callee(body, attrs, if is_invoke { bits } else { bits >> 1 }, fields)?;
            let ty = this.arguments(body, &mut info, fields, operands)?;
            operands.extend([callee.value, next]);
            this.targets(others, operands)?;
            Ok((if is_invoke { Op::Invoke(info) } else { Op::CallBr(info) }, Flags::empty(), ty))
        })
    }

    #[inline(always)]
    fn callee(
        &mut self,
        body: &mut Function,
        attrs: u64,
        conv: u64,
        fields: &mut Fields,
    ) -> Result<(CallInfo, Slot)> {
        let signature = self.source.ty(fields.next()?)?;
        ensure(signature.kind() == TypeKind::Function, "a call does not have a function type")?;
        let attrs =
            lookup_optional(&self.source.attribute_lists, attrs, "attribute list")?.unwrap_or_default();
        let conv = calling_convention(conv & CONVENTION_MASK)?;
        Ok((CallInfo { signature, attrs, conv, tail: Tail::None }, self.typed(body, fields)?))
    }

    /// Adds the arguments and the operands of any bundles, and returns the result's type.
    #[inline(always)]
    fn arguments(
        &mut self,
        body: &mut Function,
        info: &mut CallInfo,
        fields: &mut Fields,
        operands: &mut Vec<Value>,
    ) -> Result<Type> {
        let signature = self.cx.signature(info.signature);
        for &param in &signature.params {
            operands.push(match param {
                Type::METADATA => self.metadata_operand(fields.next()?)?,
                Type::LABEL => return Err(Error::unsupported("a block as an argument")),
                _ => self.value(body, fields, param)?,
            });
        }
        ensure(signature.variadic || fields.is_empty(), "a call has too many arguments")?;
        while !fields.is_empty() {
            operands.push(self.typed(body, fields)?.value);
        }
        if !self.bundles.is_empty() {
            let bundles = std::mem::take(&mut self.bundles);
            info.attrs =
                self.cx.intern_attr_list(AttrListData { bundles, ..self.cx.attr_list(info.attrs).clone() });
            operands.append(&mut self.bundled);
        }
        Ok(signature.result)
    }

    pub(super) fn bundle(&mut self, body: &mut Function, fields: &mut Fields) -> Result<()> {
        let tag = *lookup(&self.source.bundle_tags, fields.next()?, "operand bundle tag")?;
        let before = self.bundled.len();
        while let Some(&first) = fields.0.first() {
            let operand = match first {
                METADATA_MARKER => self.metadata_operand(fields.array::<2>()?[1])?,
                _ => self.typed(body, fields)?.value,
            };
            self.bundled.push(operand);
        }
        self.bundles.push(Bundle { tag, len: (self.bundled.len() - before) as u32 });
        Ok(())
    }
}
