//! x86-64 as the optimiser sees it.

use quillon_ir::{AttrPlace, Context, Function, GlobalId, Module, Type};
use quillon_target::{AddressMode, Cost, Features, PartialSum, RegisterKind, Summand, Target, VectorOp};
use quillon_x86_asm::Features as Extensions;

use crate::subtarget::Processor;
use crate::vector_cost::VectorCosts;

/// The costs, addressing modes and features of x86-64, for passes.
#[derive(Clone, Debug, Default)]
pub struct X86 {
    /// What applies to a function that states nothing of its own.
    pub processor: Processor,
}

fn extensions(features: Features) -> Extensions {
    Extensions::from_bits_truncate(features.0 as u64)
}

/// Whether a type is passed in a 256-bit register, if there is one.
fn is_wide(cx: &Context, ty: Type) -> bool {
    ty.is_vector() && cx.bits_of(ty) > 128 || ty.is_aggregate() && cx.align_of(ty).bytes() > 16
}

impl Target for X86 {
    fn features(&self, module: &Module, function: GlobalId) -> Features {
        let stated = self.processor.of_function(module, module.attrs_of(function, AttrPlace::Function));
        Features(stated.extensions().unwrap_or(Extensions::BASELINE).bits().into())
    }

    fn can_inline(&self, module: &Module, caller: GlobalId, callee: &Function) -> bool {
        let [outer, inner] = [caller, callee.id()].map(|id| module.attrs_of(id, AttrPlace::Function));
        if ["target-cpu", "target-features"]
            .into_iter()
            .all(|key| outer.string(&module.cx, key) == inner.string(&module.cx, key))
        {
            return true;
        }
        let [outer, inner] = [caller, callee.id()].map(|id| extensions(self.features(module, id)));
        // With AVX or AVX-512, the callee's own calls would pass wide vectors in other registers than their callees expect.
        let changes_a_call = |inst| {
            let types = callee.operands(inst).iter().map(|&operand| callee.type_of(&module.cx, operand));
            let is_real =
                || callee.direct_callee(module, inst).is_none_or(|id| !module.global(id).is_reserved());
            callee.op(inst).call_info().is_some()
                && types.chain([callee.ty(inst)]).any(|ty| is_wide(&module.cx, ty))
                && is_real()
        };
        outer.contains(inner)
            && !((outer - inner).intersects(Extensions::AVX | Extensions::AVX512F)
                && callee.all_insts().any(changes_a_call))
    }

    fn is_legal_type(&self, cx: &Context, features: Features, ty: Type) -> bool {
        let is_lane = matches!(
            ty.scalar(),
            Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::PTR | Type::F32 | Type::F64
        );
        let bits = cx.bits_of(ty);
        is_lane
            && (!ty.is_vector()
                || matches!(bits, 128 | 256) && bits <= self.register_bits(features, RegisterKind::Vector))
    }

    fn register_bits(&self, features: Features, kind: RegisterKind) -> u32 {
        match kind {
            RegisterKind::General => 64,
            RegisterKind::Vector if extensions(features).contains(Extensions::AVX) => 256,
            RegisterKind::Vector if extensions(features).contains(Extensions::SSE2) => 128,
            RegisterKind::Vector => 0,
        }
    }

    fn register_count(&self, _: Features, kind: RegisterKind) -> u32 {
        if kind == RegisterKind::General { 15 } else { 16 }
    }

    fn is_legal_address(&self, module: &Module, mode: AddressMode, _: Type) -> bool {
        let registers = match mode.scale {
            0 | 1 | 2 | 4 | 8 => true,
            3 | 5 | 9 => !mode.has_base,
            _ => false,
        };
        // An address relative to `rip` has no other register.
        let symbol = |id| !mode.has_base && mode.scale == 0 && module.global(id).is_dso_local();
        registers && self.is_legal_immediate(mode.offset) && mode.global.is_none_or(symbol)
    }

    fn vector_cost(&self, features: Features, work: VectorOp, vector: Type) -> Option<Cost> {
        VectorCosts { features: extensions(features), lanes: vector.lanes() }.of(work, vector.scalar())
    }

    fn partial_sum(&self, features: Features, summand: Summand, lanes: u32) -> Option<PartialSum> {
        VectorCosts { features: extensions(features), lanes }.partial_sum(summand)
    }

    fn is_legal_immediate(&self, value: i64) -> bool {
        i32::try_from(value).is_ok()
    }
}
