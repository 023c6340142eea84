//! Whole texts against GNU `as`, and what the assembler says of bad ones.

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolSection};
use quillon_x86_asm::assembler::*;

const TEXTS: [&str; 3] =
    [include_str!("texts/att.s"), include_str!("texts/intel.s"), include_str!("texts/directives.s")];

fn section_lines(name: &str, header: (u64, u64, u64), bytes: &[u8]) -> Vec<String> {
    let rows =
        bytes.chunks(16).enumerate().map(|(row, bytes)| format!("{name}+{:04x}: {bytes:02x?}", 16 * row));
    rows.chain((header.0 > 0).then(|| format!("{name}: size, alignment, flags {header:?}"))).collect()
}

/// One sorted line for each section, row of bytes, relocation and exported symbol.
fn describe(assembly: &Assembly) -> Vec<String> {
    let mut lines = Vec::new();
    let is_local = |symbol: &Symbol| matches!(symbol.binding, None | Some(Binding::Local));
    for section in &assembly.sections {
        let header = (section.size, section.alignment, section.flags.bits());
        lines.extend(section_lines(&section.name, header, &section.bytes));
        for &Relocation { offset, kind, symbol, addend } in &section.relocations {
            let target = match assembly[symbol].definition {
                Definition::At { section, offset } if is_local(&assembly[symbol]) => {
                    (assembly[section].name.as_str(), addend + offset as i64)
                }
                _ => (assembly[symbol].name.as_str(), addend),
            };
            lines.push(format!("{}+{offset:04x}: relocation {} {target:?}", section.name, kind as u32));
        }
    }
    for symbol in assembly.symbols.iter().filter(|symbol| !is_local(symbol)) {
        let (place, size) = match symbol.definition {
            Definition::At { section, offset } => ((assembly[section].name.as_str(), offset), symbol.size),
            Definition::Absolute(value) => (("", value as u64), symbol.size),
            Definition::Common { size, .. } => (("", 0), Some(size)),
            _ => continue,
        };
        let traits = (symbol.binding == Some(Binding::Weak), symbol.visibility == Visibility::Hidden);
        lines.push(format!("{} {place:?} {traits:?} {}", symbol.name, size.unwrap_or(0)));
    }
    lines.sort();
    lines
}

fn describe_object(file: &object::File) -> Vec<String> {
    let mut lines = Vec::new();
    let section_name = |index| file.section_by_index(index).unwrap().name().unwrap();
    for section in file.sections().filter(|section| section.kind() != object::SectionKind::Metadata) {
        let name = section.name().unwrap();
        let object::SectionFlags::Elf { sh_flags, .. } = section.flags() else { unreachable!() };
        if name == ".note.gnu.property" {
            continue;
        }
        lines.extend(section_lines(
            name,
            (section.size(), section.align(), sh_flags.0),
            section.data().unwrap(),
        ));
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                unreachable!()
            };
            let symbol = file.symbol_by_index(symbol).unwrap();
            let target = match symbol.section_index().filter(|_| symbol.is_local()) {
                Some(index) => (section_name(index), relocation.addend() + symbol.address() as i64),
                None => (symbol.name().unwrap(), relocation.addend()),
            };
            lines.push(format!("{name}+{offset:04x}: relocation {} {target:?}", r_type.0));
        }
    }
    for symbol in file.symbols().filter(|symbol| !symbol.is_local() && !symbol.is_undefined()) {
        let place = match symbol.section() {
            SymbolSection::Section(index) => (section_name(index), symbol.address()),
            SymbolSection::Common => ("", 0),
            _ => ("", symbol.address()),
        };
        let traits = (symbol.is_weak(), symbol.scope() == object::SymbolScope::Linkage);
        lines.push(format!("{} {place:?} {traits:?} {}", symbol.name().unwrap(), symbol.size()));
    }
    lines.sort();
    lines
}

fn agrees_with_gnu_as(text: &str) {
    let ours = describe(&assemble(text, Syntax::Att).unwrap());
    let theirs = describe_object(&object::File::parse(&*crate::gnu::assemble(text)).unwrap());
    let only = |one: &[String], other: &[String]| -> Vec<_> {
        one.iter().filter(|line| !other.contains(line)).take(6).cloned().collect()
    };
    assert!(ours == theirs, "ours: {:#?}\ntheirs: {:#?}", only(&ours, &theirs), only(&theirs, &ours));
}

#[test]
fn att_instructions_agree_with_gnu_as() {
    agrees_with_gnu_as(TEXTS[0]);
}

#[test]
fn intel_instructions_agree_with_gnu_as() {
    agrees_with_gnu_as(TEXTS[1]);
}

#[test]
fn directives_agree_with_gnu_as() {
    agrees_with_gnu_as(TEXTS[2]);
}

#[test]
fn random_jumps_relax_as_gnu_as_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let block = |at: i32| {
        let (jump, target) = (["jmp", "jne"][random.usize(..2)], (at + random.i32(-9..9)).clamp(0, 999));
        format!("l{at}: {jump} l{target}; .skip {}\n", random.u8(..32))
    };
    agrees_with_gnu_as(&(0..1000).map(block).collect::<String>());
}

#[test]
fn a_long_chain_of_growing_jumps_still_lands_on_its_targets() {
    // Each jump just reaches over the next one while that is short.
    let link = |at| format!("jmp l{}; .skip 60, 0x90; l{at}: .skip 5, 0x90\n", at + 1);
    let text: String = (0..200).map(link).collect();
    let assembly = assemble(&format!("{text} .skip 200, 0x90; l200:"), Syntax::Att).unwrap();
    let jumps = iced_x86::Decoder::new(64, &assembly.sections[0].bytes, 0).into_iter();
    for (at, jump) in jumps.filter(|inst| inst.mnemonic() == iced_x86::Mnemonic::Jmp).enumerate() {
        let label = assembly.symbols.iter().find(|symbol| symbol.name == format!("l{}", at + 1)).unwrap();
        assert_eq!(
            label.definition,
            Definition::At { section: SectionId(0), offset: jump.near_branch_target() }
        );
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let odd = format!("\u{feff}{}", TEXTS[2].trim_end().replace('\n', "\r\n"));
    assert_eq!(
        assemble(&odd, Syntax::Att).unwrap().sections,
        assemble(TEXTS[2], Syntax::Att).unwrap().sections
    );
}

#[test]
fn frame_directives_come_with_their_offsets() {
    let text = ".cfi_startproc; jmp far; push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset rbx, -16
                .cfi_escape 0x2e, 16; .cfi_register 16, %xmm1; ret; .cfi_endproc";
    let expected = [
        (0, Cfi::StartProc { simple: false }),
        (6, Cfi::AdjustCfaOffset(8)),
        (6, Cfi::Offset(3, -16)),
        (6, Cfi::Escape(vec![0x2E, 16])),
        (6, Cfi::Register(16, 18)),
        (7, Cfi::EndProc),
    ];
    assert_eq!(assemble(text, Syntax::Att).unwrap().sections[0].cfi, expected);
}

#[test]
fn outside_names_stay_for_the_caller() {
    let assembly =
        assemble("jc .LBB0_3; .set other, f + 4; .symver f, f@@V2; .lcomm space, 8", Syntax::Att).unwrap();
    let named = |name| SymbolId(assembly.symbols.iter().position(|symbol| symbol.name == name).unwrap());
    let jump = Relocation { offset: 2, kind: RelocationKind::Plt32, symbol: named(".LBB0_3"), addend: -4 };
    assert_eq!(assembly.sections[0].relocations, [jump]);
    assert_eq!(assembly[named("other")].definition, Definition::Alias { symbol: named("f"), addend: 4 });
    assert_eq!(assembly[named("space")].definition, Definition::Common { size: 8, alignment: 8 });
    assert_eq!((assembly.versions[0].symbol, &*assembly.versions[0].versioned_name), (named("f"), "f@@V2"));
}

#[test]
fn a_later_text_sees_macros_and_constants() {
    let module = assemble(".macro twice x; .byte \\x, \\x; .endm; SEVEN = 7", Syntax::Att).unwrap();
    let inline = assemble_after(&module.prelude, "twice SEVEN", Syntax::Intel).unwrap();
    assert_eq!(inline.sections[0].bytes, [7, 7]);
}

#[test]
fn spellings_that_only_llvm_takes_mean_the_same_as_the_plain_ones() {
    let code = |text, syntax| assemble(text, syntax).unwrap().sections.swap_remove(0).bytes;
    assert_eq!(code("mov 8+(%rax), %ecx // note", Syntax::Att), code("mov 8(%rax), %ecx", Syntax::Att));
    assert_eq!(
        code("rep movsb [rdi], [rsi]; and eax, 0FFh", Syntax::Intel),
        code("rep movsb; and $255, %eax", Syntax::Att)
    );
}

#[test]
fn errors_say_what_and_where() {
    let deep = format!(".byte {}", "(".repeat(10_000));
    let doubling: String = (0..40).map(|at| format!("a{at} = a{0} - a{0}\n", at + 1)).collect();
    let doubling = format!("{doubling}a40:");
    for (text, expected) in [
        ("nop\n  frob %eax", "2:3: unknown instruction `frob`"),
        ("nop; /* x */ mov %eax, %bx", "1:14: `mov` does not take these operands"),
        ("stosb %ah, (%rdi)", "1:1: `stosb` does not take these operands"),
        ("inc (%rax)", "1:1: the operand size is ambiguous"),
        ("shl %cl, (%rax)", "1:1: the operand size is ambiguous"),
        ("mov %zmm32, %rax", "1:5: expected a register, found `%zmm32, %rax`"),
        ("vaddps %zmm0{%k1}, %zmm1, %zmm2", "1:8: only the destination takes a mask"),
        ("vaddps %zmm0, %zmm1, %zmm2{%k0}", "1:28: `{%k0}` is not allowed here"),
        ("vaddps %zmm0, %zmm1, %zmm2{z}", "1:1: the mask or the zeroing is missing or not allowed"),
        ("vaddps (%rax){1to8}, %zmm1, %zmm2", "1:1: `vaddps` does not take these operands"),
        ("vaddps {rz-sae}, %ymm0, %ymm1, %ymm2", "1:1: the broadcast or the rounding mode is not allowed"),
        ("vpblendvb %xmm0, %xmm1, %xmm2, %xmm16", "1:1: `vpblendvb` does not take these operands"),
        ("addb $256, %al", "1:1: the immediate is out of range"),
        ("addq $0x80000000, %rax", "1:1: the immediate is out of range"),
        ("mov %ah, %sil", "1:1: ah, bh, ch and dh cannot be used where a REX prefix is needed"),
        ("lock mov %eax, (%rax)", "1:6: the instruction cannot be locked"),
        ("mov (%rax,%rsp), %eax", "1:1: invalid base, index or scale"),
        ("mov (%rax,%rcx,3), %eax", "1:5: invalid base, index or scale"),
        ("jmp 1b", "1:5: no label `1` comes before this"),
        ("1: jmp 1f", "1:8: no label `1` comes after this"),
        ("1: .skip 200; loop 1b", "1:20: -202 does not fit in 8 bits"),
        ("a: a:", "1:4: `a` is already defined"),
        (".long a - b", "1:7: no relocation can express this value here"),
        (".long 1 / 0", "1:7: division by zero"),
        (".ascii \"abc", "1:8: the quotation is never closed"),
        (".incbin \"x\"", "1:1: unsupported directive `.incbin`"),
        (".balign 3", "1:9: the alignment must be a power of two up to 2^30"),
        (".bss; .byte 1", "1:1: section `.bss` can hold only zeros"),
        (".if 1\nnop", "1:1: the conditional has no `.endif`"),
        (".rept 2\nnop", "1:1: no `.endr` closes this"),
        (".error \"stop\"", "1:1: stop"),
        (".org 4; .org 2", "1:14: the size or count is negative"),
        (".skip 1 << 40", "1:7: the output is larger than 256 MiB"),
        (".rept 1 << 40; nop; .endr", "1:1: the text expands to too much work"),
        (".macro m; m; .endm; m", "1:11: macros nest more than 256 deep"),
        ("a = b; b = a", "circular or more than 64 deep"),
        ("1: .skip 2f - 1b + 1; 2:", "1:10: the size of this statement never settles"),
        (&deep, "1:72: the expression nests more than 64 deep"),
        (&doubling, "the text expands to too much work"),
    ] {
        let error = assemble(text, Syntax::Att).expect_err(text).to_string();
        assert!(error.ends_with(expected), "{text}: {error}");
    }
}

#[test]
fn damaged_texts_give_an_answer_or_a_located_error() {
    let mut random = fastrand::Rng::with_seed(2);
    let lines: Vec<_> = TEXTS.iter().flat_map(|text| text.lines()).collect();
    let noise: Vec<_> = "\"'\\()[],:;@%$*-+.=#/ 09é\n\0".chars().collect();
    let mut refused = 0;
    for _ in 0..20_000 {
        let start = random.usize(..lines.len() - 2);
        let mut text: Vec<_> = lines[start..start + 2].join("\n").chars().collect();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..=text.len());
            let end = (at + random.usize(..3)).min(text.len());
            text.splice(at..end, random.bool().then(|| noise[random.usize(..noise.len())]));
        }
        let text: String = text.into_iter().collect();
        if let Err(error) = assemble(&text, [Syntax::Att, Syntax::Intel][random.usize(..2)]) {
            assert!((1..=text.split('\n').count()).contains(&(error.line as usize)), "{text}: {error}");
            refused += 1;
        }
    }
    assert!((1000..19_000).contains(&refused));
}
