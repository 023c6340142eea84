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

/// Above its extensions, a function's features hold the width of the widest vectors that it should be given.
const WIDTH_SHIFT: u32 = u64::BITS;

fn vector_bits(features: Features) -> u32 {
    (features.0 >> WIDTH_SHIFT) as u32
}

/// Intel's cores slow down for 512-bit work, and AMD's, which alone have SSE4A, do not.
fn preferred_bits(extensions: Extensions, wish: Option<&[u8]>) -> u32 {
    let widths = [(512, Extensions::AVX512BW), (256, Extensions::AVX), (128, Extensions::SSE2)];
    let widest = widths.into_iter().find(|width| extensions.contains(width.1)).map_or(0, |width| width.0);
    widest.min(match wish {
        Some(b"128") => 128,
        Some(b"256") => 256,
        Some(b"512") => 512,
        _ if extensions.contains(Extensions::SSE4A) => 512,
        _ => 256,
    })
}

fn vector_costs(features: Features, lanes: u32) -> VectorCosts {
    VectorCosts { features: extensions(features), register_bits: vector_bits(features), lanes }
}

/// Whether a type is passed in a 256-bit register, if there is one.
fn is_wide(cx: &Context, ty: Type) -> bool {
    ty.is_vector() && cx.bits_of(ty) > 128 || ty.is_aggregate() && cx.align_of(ty).bytes() > 16
}

impl Target for X86 {
    fn features(&self, module: &Module, function: GlobalId) -> Features {
        let attrs = module.attrs_of(function, AttrPlace::Function);
        let extensions =
            self.processor.of_function(module, attrs).extensions().unwrap_or(Extensions::BASELINE);
        let bits = preferred_bits(extensions, attrs.string(&module.cx, "prefer-vector-width"));
        Features(u128::from(extensions.bits()) | u128::from(bits) << WIDTH_SHIFT)
    }

    fn can_inline(&self, module: &Module, caller: GlobalId, callee: &Function) -> bool {
        let [outer, inner] = [caller, callee.id()].map(|id| module.attrs_of(id, AttrPlace::Function));
        if outer.strings() == inner.strings()
            || ["target-cpu", "target-features"]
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
        is_lane && (!ty.is_vector() || matches!(bits, 128 | 256 | 512) && bits <= vector_bits(features))
    }

    fn register_bits(&self, features: Features, kind: RegisterKind) -> u32 {
        match kind {
            RegisterKind::General => 64,
            RegisterKind::Vector => vector_bits(features),
        }
    }

    fn register_count(&self, features: Features, kind: RegisterKind) -> u32 {
        match kind {
            RegisterKind::General => 15,
            RegisterKind::Vector if extensions(features).contains(Extensions::AVX512VL) => 32,
            RegisterKind::Vector => 16,
        }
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
        vector_costs(features, vector.lanes()).of(work, vector.scalar())
    }

    fn partial_sum(&self, features: Features, summand: Summand, lanes: u32) -> Option<PartialSum> {
        vector_costs(features, lanes).partial_sum(summand)
    }

    fn is_legal_immediate(&self, value: i64) -> bool {
        i32::try_from(value).is_ok()
    }
}
