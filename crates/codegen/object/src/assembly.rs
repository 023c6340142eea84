//! Writes an image of listings as text for GNU `as`.

use std::borrow::Cow;
use std::io::{self, Write};

use cranelift_entity::{PrimaryMap, SecondaryMap};
use hashbrown::HashMap;
use object::elf;
use quillon_machine::{RelocKind, SymbolBinding, SymbolKind, SymbolVisibility, UnwindOp};

use crate::Error;
use crate::image::{
    Base, Code, Content, Definition, Fixup, Image, PieceId, Run, SectionKey, Size, Symbol, SymbolId,
};
use crate::lower::{POINTER_INDIRECT, POINTER_RELATIVE};

/// A name as `as` must see it, or `None` if no quoting makes `as` read it right in every operand.
fn spell(name: &[u8]) -> Option<Cow<'_, [u8]>> {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
    match name {
        [] | [b'.'] | [b'%', ..] => None,
        _ if name.iter().any(|byte| byte.is_ascii_control() || b"\"\\@;#,".contains(byte)) => None,
        [b'0'..=b'9' | b'$', ..] => Some([b"\"", name, b"\""].concat().into()),
        _ if name.iter().all(plain) => Some(name.into()),
        _ => Some([b"\"", name, b"\""].concat().into()),
    }
}

/// Bytes as the inside of a string literal.
struct Escaped<'a>(&'a [u8]);

impl std::fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b'"' | b'\\' => write!(f, "\\{}", char::from(byte)),
            b' '..=b'~' => std::fmt::Write::write_char(f, byte.into()),
            _ => write!(f, "\\{byte:03o}"),
        })
    }
}

struct Printer<'a, W> {
    image: &'a Image<'a>,
    names: PrimaryMap<SymbolId, Cow<'a, [u8]>>,
    /// The symbols in each piece, by rising offset.
    labels: SecondaryMap<PieceId, Vec<(u64, SymbolId)>>,
    out: &'a mut W,
}

pub(crate) fn write(image: &Image<'_>, module_assembly: &[u8], out: &mut impl Write) -> Result<(), Error> {
    let unspellable =
        |name: &[u8]| Error::new(name, "assembly cannot spell this name; write an object file instead");
    let mut printer = Printer { image, names: PrimaryMap::new(), labels: SecondaryMap::new(), out };
    for (id, symbol) in &image.symbols {
        let numbered = || symbol.is_temporary().then(|| format!(".L.q{}", id.as_u32()).into_bytes().into());
        let name = match symbol.definition {
            // All the labels for one place share a name.
            Definition::At(piece, offset) if symbol.name.is_empty() => {
                Some(format!(".L.q{}_{offset}", piece.as_u32()).into_bytes().into())
            }
            _ => spell(&symbol.name).or_else(numbered),
        };
        printer.names.push(name.ok_or_else(|| unspellable(&symbol.name))?);
        if let (Definition::At(piece, offset), false) = (symbol.definition, symbol.names_section) {
            printer.labels[piece].push((offset, id));
        }
    }
    for labels in printer.labels.values_mut() {
        labels.sort_by_key(|&(offset, id)| (offset, image.symbols[id].name.is_empty()));
        labels.dedup_by(|a, b| printer.names[a.1] == printer.names[b.1]);
    }
    Ok(printer.print(module_assembly)?)
}

impl<W: Write> Printer<'_, W> {
    fn print(&mut self, module_assembly: &[u8]) -> io::Result<()> {
        let image = self.image;
        if !image.source_name.is_empty() {
            writeln!(self.out, "\t.file\t\"{}\"", Escaped(image.source_name))?;
        }
        if !module_assembly.is_empty() {
            self.out.write_all(b"\t.text\n")?;
            self.out.write_all(module_assembly)?;
            self.out.write_all(b"\n\t.att_syntax\n")?;
        }
        let mut namesakes = HashMap::new();
        for section in image.sections.values() {
            let count = namesakes.entry((&section.key.name, section.key.group)).or_insert(0);
            self.section(&section.key, std::mem::replace(count, *count + 1))?;
            section.pieces.iter().try_for_each(|&piece| self.piece(piece))?;
        }
        for (id, symbol) in &image.symbols {
            match symbol.definition {
                Definition::At(..) => continue,
                Definition::Undefined => {}
                Definition::Alias(base, distance) => {
                    self.directive(".set", id, ", ")?;
                    self.reference(base, "", distance)?;
                    writeln!(self.out)?;
                    self.local_twin(id, symbol)?;
                }
                Definition::Absolute(value) => self.directive(".set", id, format_args!(", {value}\n"))?,
                Definition::Common(align) => {
                    let size = if let Size::Bytes(size) = symbol.size { size } else { 1 };
                    self.directive(".comm", id, format_args!(", {size}, {}\n", align.bytes()))?;
                }
            }
            self.describe(id, symbol)?;
        }
        Ok(())
    }

    fn directive(&mut self, name: &str, symbol: SymbolId, rest: impl std::fmt::Display) -> io::Result<()> {
        write!(self.out, "\t{name}\t")?;
        self.out.write_all(&self.names[symbol])?;
        write!(self.out, "{rest}")
    }

    fn reference(&mut self, symbol: SymbolId, modifier: &str, addend: i64) -> io::Result<()> {
        self.out.write_all(&self.names[symbol])?;
        self.out.write_all(modifier.as_bytes())?;
        if addend == 0 { Ok(()) } else { write!(self.out, "{addend:+}") }
    }

    /// A reference that is relative to the place where it is made.
    fn relative_reference(&mut self, symbol: SymbolId, modifier: &str, addend: i64) -> io::Result<()> {
        if self.image.symbols[symbol].binds_locally {
            write!(self.out, ".L.q{}", symbol.as_u32())?;
            return if addend == 0 { Ok(()) } else { write!(self.out, "{addend:+}") };
        }
        self.reference(symbol, modifier, addend)
    }

    /// Defines the name that [`Self::relative_reference`] uses.
    fn local_twin(&mut self, id: SymbolId, symbol: &Symbol<'_>) -> io::Result<()> {
        match symbol.definition {
            _ if !symbol.binds_locally => Ok(()),
            Definition::Alias(base, distance) => {
                write!(self.out, "\t.set\t.L.q{}, ", id.as_u32())?;
                self.relative_reference(base, "", distance)?;
                writeln!(self.out)
            }
            _ => writeln!(self.out, ".L.q{}:", id.as_u32()),
        }
    }

    fn describe(&mut self, id: SymbolId, symbol: &Symbol<'_>) -> io::Result<()> {
        match symbol.stated_binding {
            Some(SymbolBinding::Global | SymbolBinding::Unique) => self.directive(".globl", id, "\n")?,
            Some(SymbolBinding::Weak) => self.directive(".weak", id, "\n")?,
            Some(SymbolBinding::Local) | None => {}
        }
        match symbol.visibility {
            SymbolVisibility::Default => {}
            SymbolVisibility::Internal => self.directive(".internal", id, "\n")?,
            SymbolVisibility::Hidden => self.directive(".hidden", id, "\n")?,
            SymbolVisibility::Protected => self.directive(".protected", id, "\n")?,
        }
        if symbol.is_temporary() && symbol.kind != SymbolKind::Indirect {
            return Ok(());
        }
        match symbol.kind {
            SymbolKind::None => {}
            SymbolKind::Object => self.directive(".type", id, ", @object\n")?,
            SymbolKind::Function => self.directive(".type", id, ", @function\n")?,
            SymbolKind::Tls => self.directive(".type", id, ", @tls_object\n")?,
            SymbolKind::Indirect => self.directive(".type", id, ", @gnu_indirect_function\n")?,
        }
        match symbol.size {
            Size::Bytes(size) => self.directive(".size", id, format_args!(", {size}\n")),
            Size::Through(piece) if matches!(symbol.definition, Definition::At(..)) => {
                self.directive(".size", id, format_args!(", .L.q{}_end-", piece.as_u32()))?;
                self.reference(id, "\n", 0)
            }
            _ => Ok(()),
        }
    }

    /// `namesakes` is how many sections before this one have its name and group.
    fn section(&mut self, key: &SectionKey<'_>, namesakes: u32) -> io::Result<()> {
        let letters = [
            (elf::SHF_ALLOC, 'a'),
            (elf::SHF_WRITE, 'w'),
            (elf::SHF_EXECINSTR, 'x'),
            (elf::SHF_MERGE, 'M'),
            (elf::SHF_STRINGS, 'S'),
            (elf::SHF_TLS, 'T'),
            (elf::SHF_LINK_ORDER, 'o'),
            (elf::SHF_GROUP, 'G'),
            (elf::SHF_GNU_RETAIN, 'R'),
            (elf::SHF_EXCLUDE, 'e'),
        ];
        let flags: String =
            letters.iter().filter(|(flag, _)| key.all_flags().0 & flag.0 != 0).map(|entry| entry.1).collect();
        write!(self.out, "\n\t.section\t\"{}\",\"{flags}\",@", Escaped(&key.name))?;
        match key.kind {
            elf::SHT_PROGBITS => write!(self.out, "progbits"),
            elf::SHT_NOBITS => write!(self.out, "nobits"),
            elf::SHT_NOTE => write!(self.out, "note"),
            elf::SHT_INIT_ARRAY => write!(self.out, "init_array"),
            elf::SHT_FINI_ARRAY => write!(self.out, "fini_array"),
            elf::SHT_PREINIT_ARRAY => write!(self.out, "preinit_array"),
            other => write!(self.out, "{:#x}", other.0),
        }?;
        if key.has(elf::SHF_MERGE) {
            write!(self.out, ",{}", key.entry_size)?;
        }
        if let Some(symbol) = key.linked_to {
            self.out.write_all(b",")?;
            self.reference(symbol, "", 0)?;
        }
        if let Some(group) = key.group.map(|group| &self.image.groups[group]) {
            write!(
                self.out,
                ",\"{}\"{}",
                Escaped(&group.name),
                if group.is_comdat { ",comdat" } else { "" }
            )?;
        }
        if namesakes > 0 {
            write!(self.out, ",unique,{namesakes}")?;
        }
        writeln!(self.out)
    }

    fn label(&mut self, id: SymbolId) -> io::Result<()> {
        let symbol = &self.image.symbols[id];
        self.describe(id, symbol)?;
        self.reference(id, ":\n", 0)?;
        self.local_twin(id, symbol)
    }

    fn piece(&mut self, id: PieceId) -> io::Result<()> {
        let (image, labels) = (self.image, std::mem::take(&mut self.labels[id]));
        let piece = &image.pieces[id];
        if piece.align.log2() > 0 {
            writeln!(self.out, "\t.p2align\t{}", piece.align.log2())?;
        }
        let (first, later) = labels.split_at(labels.partition_point(|label| label.0 == 0));
        first.iter().try_for_each(|label| self.label(label.1))?;
        match &piece.content {
            Content::Code(code) => {
                self.code(code, later)?;
                writeln!(self.out, ".L.q{}_end:\n", id.as_u32())
            }
            Content::Data(_, size) if image.sections[piece.section].key.is_zeroed() => {
                writeln!(self.out, "\t.zero\t{size}")
            }
            Content::Data(runs, _) => image.runs[runs.clone()].iter().try_for_each(|run| match run {
                Run::Bytes(range) => self.bytes(&image.bytes[range.clone()]),
                Run::Borrowed(bytes) => self.bytes(bytes),
                Run::Zeros(count) => writeln!(self.out, "\t.zero\t{count}"),
                Run::Fixup(fixup) => self.fixup(fixup),
            }),
            Content::Assembled(..) => {
                Err(io::Error::other("a listing must hold its inline assembly as text"))
            }
        }
    }

    fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        let is_text = bytes.iter().filter(|byte| matches!(byte, b' '..=b'~')).count() * 2 > bytes.len();
        if is_text {
            return bytes
                .chunks(80)
                .try_for_each(|line| writeln!(self.out, "\t.ascii\t\"{}\"", Escaped(line)));
        }
        for line in bytes.chunks(16) {
            write!(self.out, "\t.byte\t{}", line[0])?;
            line[1..].iter().try_for_each(|byte| write!(self.out, ",{byte}"))?;
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn fixup(&mut self, fixup: &Fixup) -> io::Result<()> {
        write!(self.out, "\t{}\t", [".byte", ".short", ".long", ".quad"][fixup.bytes.ilog2() as usize])?;
        match fixup.base {
            Base::Zero => self.reference(fixup.symbol, "", fixup.addend)?,
            Base::ThreadBlock => self.reference(fixup.symbol, "@DTPOFF", fixup.addend)?,
            Base::Here => self.reference(fixup.symbol, "-.", fixup.addend)?,
            // `as` makes `@PLT` relative to the field by itself.
            Base::Symbol(base) if fixup.through_plt && fixup.bytes == 4 => {
                self.reference(fixup.symbol, "@PLT+(.-", 0)?;
                self.reference(base, ")", fixup.addend)?;
            }
            Base::Symbol(base) => {
                self.relative_reference(fixup.symbol, "", fixup.addend)?;
                self.out.write_all(b"-")?;
                self.reference(base, "", 0)?;
            }
        }
        writeln!(self.out)
    }

    fn code(&mut self, code: &Code<'_>, labels: &[(u64, SymbolId)]) -> io::Result<()> {
        let function = code.function;
        writeln!(self.out, "\t.cfi_startproc")?;
        if let Some(handler) = code.handler {
            write!(self.out, "\t.cfi_personality\t{POINTER_INDIRECT:#x}, ")?;
            self.reference(handler.personality, "\n", 0)?;
            write!(self.out, "\t.cfi_lsda\t{POINTER_RELATIVE:#x}, ")?;
            self.reference(handler.table, "\n", 0)?;
        }
        let mut labels = labels.iter().map(|&(offset, symbol)| (offset as u32, symbol)).peekable();
        let mut unwind = function.unwind.iter().peekable();
        let mut relocs = function.relocs.iter().zip(&self.image.targets[code.targets..]).peekable();
        let mut position = 0;
        loop {
            let next = [
                labels.peek().map(|at| at.0),
                unwind.peek().map(|at| at.0),
                relocs.peek().map(|at| at.0.offset),
            ];
            let Some(offset) = next.into_iter().flatten().min() else { break };
            self.out.write_all(&function.code[position..offset as usize])?;
            position = offset as usize;
            if let Some(&(_, op)) = unwind.next_if(|at| at.0 == offset) {
                self.unwind(op)?;
            } else if let Some((_, symbol)) = labels.next_if(|at| at.0 == offset) {
                self.label(symbol)?;
            } else if let Some((reloc, &symbol)) = relocs.next() {
                self.operand(reloc.kind, symbol, reloc.addend)?;
            }
        }
        self.out.write_all(&function.code[position..])?;
        writeln!(self.out, "\t.cfi_endproc")
    }

    fn operand(&mut self, kind: RelocKind, symbol: SymbolId, addend: i64) -> io::Result<()> {
        let modifier = match kind {
            RelocKind::Relative32 | RelocKind::Relative64 => {
                return self.relative_reference(symbol, "", addend);
            }
            RelocKind::Call if self.image.symbols[symbol].is_local() => "",
            RelocKind::Call => return self.relative_reference(symbol, "@PLT", addend),
            RelocKind::Absolute64
            | RelocKind::Absolute32
            | RelocKind::Absolute32Signed
            | RelocKind::Elf(_) => "",
            RelocKind::Got | RelocKind::GotCall | RelocKind::GotLoad => "@GOTPCREL",
            RelocKind::TlsGeneralDynamic => "@TLSGD",
            RelocKind::TlsLocalDynamic => "@TLSLD",
            RelocKind::TlsModuleOffset => "@DTPOFF",
            RelocKind::TlsInitialExec => "@GOTTPOFF",
            RelocKind::TlsLocalExec => "@TPOFF",
        };
        self.reference(symbol, modifier, addend)
    }

    fn unwind(&mut self, op: UnwindOp) -> io::Result<()> {
        match op {
            UnwindOp::Cfa(register, offset) => writeln!(self.out, "\t.cfi_def_cfa\t{}, {offset}", register.0),
            UnwindOp::CfaOffset(offset) => writeln!(self.out, "\t.cfi_def_cfa_offset\t{offset}"),
            UnwindOp::CfaRegister(register) => writeln!(self.out, "\t.cfi_def_cfa_register\t{}", register.0),
            UnwindOp::Saved(register, offset) => {
                writeln!(self.out, "\t.cfi_offset\t{}, {offset}", register.0)
            }
            UnwindOp::Restored(register) => writeln!(self.out, "\t.cfi_restore\t{}", register.0),
            UnwindOp::Remember => writeln!(self.out, "\t.cfi_remember_state"),
            UnwindOp::Restore => writeln!(self.out, "\t.cfi_restore_state"),
            UnwindOp::Escape(byte) => writeln!(self.out, "\t.cfi_escape\t{byte:#x}"),
        }
    }
}
