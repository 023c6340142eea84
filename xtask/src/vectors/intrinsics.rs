//! Calls of intrinsics, with their operands in memory and in registers, and with several immediates.

use quillon_ir::Type;
use quillon_x86::{Role, TargetIntrinsic};
use quillon_x86_asm::Features;

use super::program::Program;

const VARIANTS: usize = 4;

/// Whether a program may run it, and gets the same result each time.
pub fn is_repeatable(intrinsic: &TargetIntrinsic) -> bool {
    let unrepeatable = ["rd", "wr", "xsetbv", "xsave", "xrstor", "fx", "ldmxcsr", "monitor", "mwait"];
    !unrepeatable.iter().any(|start| intrinsic.facts().mnemonic().starts_with(start))
}

/// Whether both compilers take it with these features. LLVM wants BW for some rows that do not need it.
pub fn compiles_with(intrinsic: &TargetIntrinsic, features: Features) -> bool {
    let has_bytes = intrinsic.results().any(|ty| ty.bits() == 512 && ty.scalar_bits() == 8);
    features.contains(intrinsic.facts().features) && (!has_bytes || features.contains(Features::AVX512BW))
}

fn spell(ty: Type) -> String {
    match ty {
        _ if ty.is_vector() => format!("<{} x {}>", ty.lanes(), spell(ty.scalar())),
        Type::F32 => "float".into(),
        Type::F64 => "double".into(),
        Type::PTR => "ptr".into(),
        _ => format!("i{}", ty.bits()),
    }
}

pub fn module(intrinsics: &[&TargetIntrinsic], has_avx: bool) -> String {
    let (mut program, mut random) = (Program::default(), fastrand::Rng::with_seed(1));
    for (intrinsic, variant) in
        intrinsics.iter().flat_map(|each| (0..VARIANTS).map(move |variant| (each, variant)))
    {
        let name = intrinsic.name();
        let has = |part: &str| name.contains(part);
        let imm = match () {
            () if intrinsic.facts().is_scattered() => 1 << variant,
            () if has(".cmp.") || has(".vcomi.") => random.u8(..if has_avx { 32 } else { 8 }),
            () if [".round.", "ps2ph", ".range.", ".getmant."].into_iter().any(has) => random.u8(..16),
            () => random.u8(..),
        };
        let first = intrinsic
            .parameters()
            .map(|parameter| parameter.ty)
            .find(|ty| !ty.is_ptr() && ty.scalar() != Type::I1);
        // The count of a shift is 64 bits wide, and is seldom small enough otherwise.
        let lane = first
            .filter(|_| !has(".psll.") && !has(".psrl.") && !has(".psra."))
            .map_or(Type::I64, Type::scalar);
        program.add(
            &format!("{name}, variant {variant}"),
            &spell(lane),
            &call(intrinsic, variant, imm),
            None,
        );
    }
    program.finish()
}

fn call(intrinsic: &TargetIntrinsic, variant: usize, imm: u8) -> String {
    let (name, results): (_, Vec<_>) = (intrinsic.name(), intrinsic.results().map(spell).collect());
    let (mut lines, mut args, facts) = (Vec::new(), Vec::new(), intrinsic.facts());
    let sources = ["%in", "%pb", "%pc", "%pb", "%in"];
    for (index, parameter) in intrinsic.parameters().enumerate() {
        let ty = spell(parameter.ty);
        let value = match () {
            () if parameter.role == Role::Immediate => imm.to_string(),
            () if parameter.role == Role::Rounding => {
                let modes = if facts.takes_rounding() { [4, 8 + imm % 4, 10, 11] } else { [4, 8, 4, 8] };
                modes[variant].to_string()
            }
            () if parameter.role == Role::Others && variant == 2 => "zeroinitializer".into(),
            () if parameter.role == Role::Mask && variant == 0 && parameter.ty.is_int() => "-1".into(),
            () if parameter.ty.scalar() == Type::I1 => {
                let (int, source) = (format!("i{}", parameter.ty.lanes()), sources[index % 2]);
                lines.push(format!(
                    "%w{index} = load i128, ptr {source}; %x{index} = trunc i128 %w{index} to {int}"
                ));
                lines.push(format!("%y{index} = bitcast {int} %x{index} to {ty}"));
                format!("%y{index}")
            }
            () if parameter.ty.is_ptr() => if results.is_empty() { "%out" } else { "%in" }.into(),
            () if name.ends_with("xgetbv") => "0".into(),
            () if parameter.ty.is_int() && variant == 3 => (imm % 40).to_string(),
            () => {
                let (source, volatile) = (sources[index], if variant == 1 { "volatile" } else { "" });
                lines.push(format!("%x{index} = load {volatile} {ty}, ptr {source}"));
                if parameter.ty.is_int() && variant == 2 {
                    lines.push(format!("%y{index} = srem {ty} %x{index}, 20"));
                } else if facts.is_scattered() && index == 2 {
                    lines.push(format!(
                        "%y{index} = and {ty} %x{index}, splat ({} 7)",
                        spell(parameter.ty.scalar())
                    ));
                } else {
                    lines.push(format!("%y{index} = bitcast {ty} %x{index} to {ty}"));
                }
                format!("%y{index}")
            }
        };
        args.push(format!("{ty} {value}"));
    }
    let callee = format!("@{name}({})", args.join(", "));
    lines.push(match &results[..] {
        [] => format!("call void {callee}"),
        // Which of several NaNs an operation gives depends on the order of its operands.
        [ty] if ty.contains("x i1>") => {
            let int = format!("i{}", intrinsic.results().map(Type::lanes).sum::<u32>());
            format!("%k = call {ty} {callee}; %n = bitcast {ty} %k to {int}; %r = zext {int} %n to i128; store i128 %r, ptr %out")
        }
        [ty] if facts.mnemonic().starts_with("vfm") || facts.is_commutative() && ty.contains(['f', 'd']) => {
            let mask = intrinsic.results().map(|ty| spell(ty.with_scalar(Type::I1))).collect::<String>();
            format!(
                "%x = call {ty} {callee}; %m = fcmp uno {ty} %x, %x; %r = select {mask} %m, {ty} zeroinitializer, {ty} %x; \
                 store {ty} %r, ptr %out"
            )
        }
        [ty] => format!("%r = call {ty} {callee}; store {ty} %r, ptr %out"),
        [first, second, ..] => {
            let both = format!("{{ {first}, {second} }}");
            format!(
                "%r = call {both} {callee}; %r0 = extractvalue {both} %r, 0; %r1 = extractvalue {both} %r, 1; \
                 %next = getelementptr i8, ptr %out, i64 8; store {first} %r0, ptr %out; store {second} %r1, ptr %next"
            )
        }
    });
    lines.join("; ")
}
