//! Constants. Each is checked once, however often it is used.

use cranelift_entity::EntitySet;
use smallvec::SmallVec;

use super::operations::Operation;
use super::{Check, Fault, MAX_CONSTANT_DEPTH, is_value_type, require_sized};
use crate::{BinaryOp, Const, ConstData, GlobalId, GlobalKind, Module, Op, Type, Value, data_element_bytes};

/// What is known of a constant that has passed.
#[derive(Clone, Copy)]
struct Passed {
    ty: Type,
    /// How deeply it nests.
    height: u16,
}

#[derive(Default)]
pub(super) struct Constants {
    pooled: Vec<Option<Passed>>,
    globals: EntitySet<GlobalId>,
}

impl Constants {
    /// Checks a constant that is used as a value, and so not as a callee, and gives its type.
    #[inline(always)]
    pub(super) fn check(&mut self, module: &Module, constant: Const) -> Result<Type, Fault> {
        self.visit(module, constant, 0).map(|passed| passed.ty)
    }

    #[inline(always)]
    fn visit(&mut self, module: &Module, constant: Const, depth: u16) -> Result<Passed, Fault> {
        if let Some((ty, _)) = constant.as_small() {
            return Ok(Passed { ty, height: 1 });
        }
        let known = match constant.as_global() {
            Some(id) => self.globals.contains(id).then_some(Passed { ty: Type::PTR, height: 1 }),
            None => constant.pool_index().and_then(|index| *self.pooled.get(index as usize)?),
        };
        known.map_or_else(|| self.first_visit(module, constant, depth), Ok)
    }

    #[inline(never)]
    fn first_visit(&mut self, module: &Module, constant: Const, depth: u16) -> Result<Passed, Fault> {
        let mut height = 1;
        for &operand in module.cx.const_operands(constant) {
            let below = if depth < MAX_CONSTANT_DEPTH {
                self.visit(module, operand, depth + 1)?.height
            } else {
                depth
            };
            height = height.max(below + 1);
            require!(height <= MAX_CONSTANT_DEPTH, "constants nest more than {MAX_CONSTANT_DEPTH} deep");
        }
        if let Some(id) = module.cx.named_global(constant) {
            let global = module.global(id);
            require!(!module.is_removed(id), "`@{}` was removed from the module", global.display_name());
            require!(
                !(global.is_reserved() && global.as_function().is_some()),
                "the intrinsic `@{}` has no address",
                global.display_name()
            );
        }
        check_outermost(module, constant)?;
        let passed = Passed { ty: module.cx.const_type(constant), height };
        self.globals.extend(constant.as_global());
        if let Some(index) = constant.pool_index() {
            self.pooled.resize(self.pooled.len().max(index as usize + 1), None);
            self.pooled[index as usize] = Some(passed);
        }
        Ok(passed)
    }

    /// Whether a global has passed as a value, which no intrinsic does.
    #[inline]
    pub(super) fn has_passed(&self, id: GlobalId) -> bool {
        self.globals.contains(id)
    }
}

#[inline(never)]
fn check_outermost(module: &Module, constant: Const) -> Check {
    let cx = &module.cx;
    let Some(data) = cx.pooled_data(constant) else { return Ok(()) };
    match data {
        ConstData::Int(_) | ConstData::Metadata(_) => {}
        &ConstData::Float(ty, bits) => {
            require!(ty.is_float() && 128 - bits.leading_zeros() <= ty.bits(), "these bits are no {ty:?}");
        }
        &(ConstData::Zero(ty) | ConstData::Undef(ty) | ConstData::Poison(ty)) => {
            require!(is_value_type(cx, ty), "a constant cannot have the type {ty:?}");
        }
        &ConstData::Splat(ty, lane) => {
            let lane = cx.const_type(lane);
            require!(ty.is_vector() && ty.scalar() == lane, "{ty:?} cannot be a splat of {lane:?}");
        }
        ConstData::Data(ty, bytes) => {
            let size = cx
                .array_parts(*ty)
                .and_then(|(element, len)| len.checked_mul(data_element_bytes(element)? as u64));
            require!(size == Some(bytes.len() as u64), "{} bytes of data do not fit their type", bytes.len());
        }
        ConstData::Aggregate(ty, elements) => {
            require_sized(cx, *ty)?;
            let count = cx.element_count(*ty);
            require!(count == elements.len() as u64, "expected {count} elements, found {}", elements.len());
            for (index, &element) in (0..).zip(elements) {
                let found = cx.const_type(element);
                require!(
                    cx.element_type(*ty, index) == Some(found),
                    "element {index} of a constant cannot be {found:?}"
                );
            }
        }
        &ConstData::Global(ty, id) => {
            let global = module.global(id);
            require!(ty == Type::ptr(global.address_space), "`@{}` is not a {ty:?}", global.display_name());
        }
        &ConstData::BlockAddress(id, _) => {
            let global = module.global(id);
            require!(
                global.as_function().is_some_and(|header| header.is_definition),
                "`blockaddress` needs a function with a body, which `@{}` is not",
                global.display_name()
            );
        }
        &(ConstData::DsoLocalEquivalent(id) | ConstData::NoCfi(id)) => {
            let global = module.global(id);
            let is_variable = matches!(global.kind, GlobalKind::Variable(_));
            require!(
                !is_variable || matches!(data, ConstData::NoCfi(_)),
                "`dso_local_equivalent` needs a function, which `@{}` is not",
                global.display_name()
            );
        }
        ConstData::PtrAuth(operands) => {
            require!(
                operands.len() >= 2 && cx.const_type(operands[0]).is_ptr(),
                "`ptrauth` needs a pointer and a key"
            );
        }
        ConstData::Expr(expr) => {
            require!(
                matches!(
                    expr.op,
                    Op::Cast(_)
                        | Op::Gep(_)
                        | Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor)
                        | Op::ExtractElement
                        | Op::InsertElement
                        | Op::ShuffleVector
                ),
                "`{}` cannot be a constant expression",
                expr.op.name()
            );
            let operands: SmallVec<[Value; 8]> =
                expr.operands.iter().map(|&operand| operand.into()).collect();
            let types: SmallVec<[Type; 8]> =
                expr.operands.iter().map(|&operand| cx.const_type(operand)).collect();
            let operation = Operation { cx, types: &types, op: expr.op, ty: expr.ty, operands: &operands };
            operation.check().and_then(|()| operation.check_flags(expr.flags)).map_err(|fault| {
                super::fault(format_args!("in a constant `{}`, {}", expr.op.name(), fault.0))
            })?;
        }
        ConstData::InlineAsm(_) => {
            return Err(super::fault(format_args!("inline assembly can only be called")));
        }
    }
    Ok(())
}
