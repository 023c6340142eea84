//! Functions of one operation, on types and constants that no front end would give it.

use fastrand::Rng;
use quillon::ir::Intrinsic;

use crate::text::{CLASSES, NUMBERS, pick, word_of};

const LANES: &str = "i1 i2 i7 i8 i8 i16 i24 i32 i32 i33 i64 i64 i65 i128 i129 i300 half bfloat float float double double \
    x86_fp80 fp128 ptr ptr ptr~addrspace(270) ptr~addrspace(256)";

/// The result's type, then the instruction. `T` and `U` are any types with the same lanes, and `V` has other lanes;
/// `L` is a lane of `T`, `M` its mask and `P` its pointers. `?` is a value of the type before it, `#` a number,
/// and `$n` a word of the `n`th of [`CLASSES`].
const TEMPLATES: &str = "T=$0 T ?, ?;T=$1 T ?, ?;U=$2 T ? to U;U=$2 T ? to U;V=bitcast T ? to V;M=icmp $3 T ?, ?;\
    M=fcmp $4 T ?, ?;T=fneg T ?;T=freeze T ?;T=select M ?, T ?, T ?;T=select i1 ?, T ?, T ?;L=extractelement T ?, V ?;\
    T=insertelement T ?, L ?, V ?;P=getelementptr V, ptr ?, T ?;P=getelementptr [3 x V], P ?, U ?, T ?;\
    ptr=alloca T, V ?;T=va_arg ptr ?, T;T=load atomic T, ptr ? $6, align #;T=load volatile T, ptr addrspace(257) ?;\
    T=atomicrmw $7 ptr ?, T ? $6;T=atomicrmw $1 ptr ?, T ? $6, align #;{T, i1}=cmpxchg ptr ?, T ?, T ? $6 $6;\
    void=store atomic T ?, ptr ? $6, align #;T=$10 T (V, ...) %callee(V ?, T ?, U ?);\
    {T, V, U}=$10 {T, V, U} %callee(T $14 ?, V $14 ?, U ?);T=call T asm \"\", \"=r,0,x\"(T ?, V ?)";
/// The same for intrinsics, with only the arguments.
const CALLS: &str = "T=(T ?);T=(T ?, T ?);T=(T ?, T ?, T ?);T=(T ?, i1 #);T=(T ?, T ?, i32 #);{T, M}=(T ?, T ?);U=(T ?);\
    U=(T ?, T ?);T=(T ?, U ?);T=(T ?, V ?);{T, U}=(T ?);{T, T}=(T ?);M=(T ?, i32 #);L=(T ?);L=(L ?, T ?);\
    <2 x L>=(T ?, i64 #);T=(T ?, <2 x L> ?, i64 #);T=(ptr ?, M ?, T ?);void=(T ?, ptr ?, M ?);T=(P ?, M ?, T ?);\
    void=(T ?, P ?, M ?);void=(ptr ?, T ?, V ?, i1 #);void=(T ?, i8 ?, V ?, i1 #);T=(V ?, i1 #, i1 #, i1 #);T=(i32 #);\
    T=();void=(T ?);i1=(T ?);ptr=(ptr ?, T ?);T=(T ?, T ?, double 0.5);void=(T ?, i32 #, i32 #, i32 #)";

fn constant(rng: &mut Rng, ty: &str) -> String {
    match ty.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')?.split_once(" x ")) {
        _ if rng.u8(..4) == 0 => word_of(rng, "poison undef zeroinitializer"),
        Some((_, lane)) if rng.bool() => format!("splat ({lane} {})", constant(rng, lane)),
        Some((count, lane)) => {
            let lanes = (0..count.parse().unwrap_or(0)).map(|_| format!("{lane} {}", constant(rng, lane)));
            format!("<{}>", lanes.collect::<Vec<_>>().join(", "))
        }
        None if ty.starts_with('i') && rng.u8(..8) == 0 => format!("ptrtoint (ptr @f to {ty})"),
        None if ty.starts_with('i') => word_of(rng, NUMBERS),
        None if ty.starts_with("ptr") => format!("inttoptr (i64 {} to {ty})", word_of(rng, NUMBERS)),
        None if ty == "x86_fp80" => {
            word_of(rng, "0xK3FFF8000000000000000 0xK7FFF0000000000000001 0xK00008000000000000000")
        }
        None if ty == "fp128" => {
            word_of(rng, "0xL00000000000000003FFF000000000000 0xL00000000000000017FFF000000000000")
        }
        None => word_of(rng, "1.0 -0.0 0.5 -2.0 0x7FF0000000000000 0x7FF8000000000000"),
    }
}

fn instantiate(rng: &mut Rng, template: &str) -> Option<String> {
    let [count, other] = [(); 2].map(|()| *pick(rng, &[0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 8, 16, 33, 64, 130]));
    let of = |count, lane: String| if count == 0 { lane } else { format!("<{count} x {lane}>") };
    let [t, u, v] = [(); 3].map(|()| word_of(rng, LANES));
    let names = [
        ("T", of(count, t.clone())),
        ("U", of(count, u)),
        ("V", of(other, v)),
        ("L", t),
        ("M", of(count, "i1".into())),
        ("P", of(count, "ptr".into())),
    ];
    let spell = |text: &str| names.iter().fold(text.to_owned(), |text, (name, ty)| text.replace(name, ty));
    let (result, operation) = template.split_once('=')?;
    let (mut line, mut params, mut ty) = (String::new(), String::new(), String::new());
    for (index, part) in operation.split_inclusive('?').enumerate() {
        let Some(before) = part.strip_suffix('?') else {
            line += &spell(part);
            break;
        };
        let known = ["<2 x L>", "ptr addrspace(257)", "ptr", "i1", "i8", "T", "U", "V", "L", "M", "P"];
        let stated =
            known.into_iter().find(|known| before.trim_end_matches("$14 ").trim_end().ends_with(known));
        ty = stated.map_or(ty, spell);
        params += &format!(", {ty} %a{index}");
        line += &(spell(before) + &if rng.u8(..3) == 0 { constant(rng, &ty) } else { format!("%a{index}") });
    }
    for (index, class) in CLASSES.iter().enumerate().rev() {
        line = line.replace(&format!("${index}"), &word_of(rng, class));
    }
    line = line
        .replace("i1 #", &word_of(rng, "i1~0 i1~1"))
        .replace('#', &word_of(rng, "0 1 1 2 2 4 8 16 31 64 1023"));
    let result = spell(result);
    let (name, value) = if result == "void" { ("", "") } else { ("%r = ", "%r") };
    let attributes = if rng.u8(..6) == 0 { word_of(rng, CLASSES.last()?) } else { String::new() };
    Some(format!(
        "define {result} @f(ptr %callee{params}) {attributes} {{\n  {name}{line}\n  ret {result} {value}\n}}\n"
    ))
}

/// Draws templates and types until the verifier accepts one.
pub fn invent(rng: &mut Rng) -> Vec<u8> {
    let session = quillon::Session::new(crate::checks::options(""));
    let (intrinsic, calls) = (pick(rng, Intrinsic::ALL).name(), rng.u8(..3) > 0);
    let templates: Vec<_> = if calls { CALLS } else { TEMPLATES }.split(';').collect();
    let first = *pick(rng, &templates);
    let draw = |_| {
        let template = match pick(rng, &templates).split_once('=').filter(|_| calls) {
            Some((result, arguments)) => format!("{result}=call {result} @llvm.{intrinsic}{arguments}"),
            None => first.into(),
        };
        instantiate(rng, &template).filter(|text| session.parse(text).is_ok())
    };
    (0..100).find_map(draw).unwrap_or_default().into_bytes()
}
