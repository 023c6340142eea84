//! What a function's attributes say about the processor and about its frame.

use quillon_ir::{AttrKind, Attrs, Module, Type};
use quillon_selectiondag::{CodegenError, Result};
use quillon_x86_asm::{Facts, Features, Form, Opcode};

use crate::lower::Estimates;

/// A processor, as LLVM's options and attributes name it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Processor {
    /// A name such as `x86-64-v3`, `znver4` or `native`; empty for baseline x86-64.
    pub cpu: String,
    /// Changes to its features, such as `+avx2,-bmi`.
    pub features: String,
}

impl Processor {
    /// The processor for a function: its `target-cpu` and `target-features`, or these where it has none.
    pub(crate) fn of_function(&self, module: &Module, attrs: &Attrs) -> Self {
        let text = |key, default: &String| {
            attrs.string(&module.cx, key).map_or(default.clone(), |text| String::from_utf8_lossy(text).into())
        };
        Self { cpu: text("target-cpu", &self.cpu), features: text("target-features", &self.features) }
    }

    pub(crate) fn extensions(&self) -> Result<Features> {
        let base = if self.cpu.is_empty() { Some(Features::BASELINE) } else { Features::of_cpu(&self.cpu) };
        Ok(base
            .ok_or_else(|| CodegenError::unsupported(format_args!("the processor `{}`", self.cpu)))?
            .apply(&self.features))
    }
}

/// The instructions and types that a processor has.
#[derive(Clone, Debug)]
pub struct Subtarget {
    pub(crate) features: Features,
    pub(crate) legal_types: Vec<Type>,
    pub(crate) estimates: Estimates,
}

impl Subtarget {
    /// What a processor has.
    pub fn new(processor: &Processor) -> Result<Self> {
        let features = processor.extensions()?;
        let mut legal_types = vec![Type::I1, Type::I8, Type::I16, Type::I32, Type::I64];
        if features.contains(Features::SSE2) {
            legal_types.extend([Type::F32, Type::F64, Type::F16, Type::BF16, Type::F128]);
            let sizes = [(128, Features::SSE2), (256, Features::AVX), (512, Features::AVX512F)];
            for (bits, _) in sizes.into_iter().filter(|&(_, needed)| features.contains(needed)) {
                let lanes = [Type::I64, Type::I32, Type::I16, Type::I8, Type::F32, Type::F64];
                legal_types.extend(lanes.map(|lane| Type::vector(lane, bits / lane.bits())));
            }
            if features.contains(Features::X87) {
                legal_types.push(Type::F80);
            }
        }
        Ok(Self { features, legal_types, estimates: Estimates::default() })
    }

    #[inline]
    pub(crate) fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// The encoding for an operation on this many bytes of a vector register.
    #[inline]
    pub(crate) fn vector_form(&self, bytes: u32) -> Form {
        match bytes {
            64 => Form::Evex512,
            32 => Form::Vex256,
            _ if self.has(Features::AVX) => Form::Vex128,
            _ => Form::Sse,
        }
    }

    /// A row in a form, if the processor has that.
    pub(crate) fn available(&self, opcode: Opcode, form: Form) -> Option<&'static Facts> {
        opcode.facts(form).filter(|facts| self.has(facts.features))
    }

    /// The shortest form that the processor has of a row, for vectors of this type.
    pub(crate) fn form_of(&self, opcode: Opcode, ty: Type) -> Option<Form> {
        let forms = [self.vector_form(ty.bits() / 8), Form::evex(ty.bits() / 8)];
        forms.into_iter().find(|&form| self.available(opcode, form).is_some())
    }
}

/// Which functions keep `rbp` pointing at their frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FramePointer {
    /// Those whose frame cannot do without.
    #[default]
    WhereNeeded,
    /// Also those that call others.
    UnlessLeaf,
    /// All.
    Always,
}

impl FramePointer {
    /// The choice that a value of the attribute `"frame-pointer"` stands for.
    pub fn named(name: Option<&str>) -> Self {
        match name {
            None | Some("none") => Self::WhereNeeded,
            Some("all") => Self::Always,
            Some(_) => Self::UnlessLeaf,
        }
    }
}

/// All that code generation reads from a function's own attributes. Many functions share one.
#[derive(Clone, Debug)]
pub struct FunctionSettings {
    /// The processor.
    pub subtarget: Subtarget,
    /// Whether it keeps a frame pointer.
    pub frame_pointer: FramePointer,
    /// How far the stack pointer may move without the stack being touched.
    pub(crate) probe_interval: Option<u32>,
    pub(crate) red_zone: bool,
    /// The alignment that the frame must be given, whatever it holds.
    pub(crate) forced_alignment: Option<u32>,
    pub(crate) naked: bool,
}

/// Attributes that ask for instrumentation or hardening that this target does not add.
const REFUSED_KINDS: [AttrKind; 5] = [
    AttrKind::SafeStack,
    AttrKind::ShadowCallStack,
    AttrKind::SpeculativeLoadHardening,
    AttrKind::FnRetThunkExtern,
    AttrKind::PresplitCoroutine,
];
const REFUSED_STRINGS: [&str; 11] = [
    "instrument-function-entry",
    "instrument-function-exit",
    "instrument-function-entry-inlined",
    "instrument-function-exit-inlined",
    "fentry-call",
    "split-stack",
    "patchable-function",
    "patchable-function-entry",
    "function-instrument",
    "zero-call-used-regs",
    "no_caller_saved_registers",
];
const REFUSED_FEATURES: [&str; 4] = ["+retpoline", "+lvi-", "+harden-sls-", "+soft-float"];

impl FunctionSettings {
    /// Reads a function's attributes. `default` applies where it names no processor of its own.
    pub fn new(module: &Module, attrs: &Attrs, default: &Processor) -> Result<Self> {
        let text = |key: &str| attrs.string(&module.cx, key).map(String::from_utf8_lossy);
        match REFUSED_KINDS.into_iter().find(|&kind| attrs.has(kind)) {
            Some(AttrKind::PresplitCoroutine) => {
                return Err(CodegenError::unsupported("a coroutine that has not been split"));
            }
            Some(kind) => {
                return Err(CodegenError::unsupported(format_args!("the attribute `{}`", kind.name())));
            }
            None => {}
        }
        let is_on = |key: &&str| {
            text(key).is_some_and(|value| !matches!(&*value, "0" | "false" | "skip" | "xray-never"))
        };
        if let Some(key) = REFUSED_STRINGS.into_iter().find(is_on) {
            return Err(CodegenError::unsupported(format_args!("the attribute \"{key}\"")));
        }
        let processor = default.of_function(module, attrs);
        if let Some(feature) = processor
            .features
            .split(',')
            .find(|feature| REFUSED_FEATURES.iter().any(|refused| feature.starts_with(refused)))
        {
            return Err(CodegenError::unsupported(format_args!("the feature `{feature}`")));
        }
        let stated_interval = text("stack-probe-size")
            .and_then(|size| size.parse().ok())
            .filter(|size| (16..1 << 30).contains(size));
        Ok(Self {
            subtarget: Subtarget {
                estimates: Estimates::parse(&text("reciprocal-estimates").unwrap_or_default()),
                ..Subtarget::new(&processor)?
            },
            frame_pointer: FramePointer::named(text("frame-pointer").as_deref()),
            probe_interval: text("probe-stack").map(|_| stated_interval.unwrap_or(4096) & !15),
            red_zone: !attrs.has(AttrKind::NoRedZone),
            forced_alignment: attrs
                .int(AttrKind::AlignStack)
                .map(|bytes| bytes as u32)
                .or(text("stackrealign").map(|_| 16)),
            naked: attrs.has(AttrKind::Naked),
        })
    }
}
