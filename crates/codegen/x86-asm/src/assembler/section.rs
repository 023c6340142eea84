//! Sections while they are being filled, and the directives that choose one.

use std::collections::HashMap;

use super::cursor::Cursor;
use super::layout::{Gap, GapKind};
use super::relocate::Fixup;
use super::source::Location;
use super::{Assembler, Cfi, Group, Result, Section, SectionFlags, SectionId, SectionKind};

/// A place in a section: after so many fixed bytes and so many gaps.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub section: SectionId,
    pub bytes: usize,
    pub gaps: usize,
}

/// A section whose gaps have no size yet.
#[derive(Default)]
pub(super) struct Draft {
    /// Its `bytes` are the fixed bytes alone.
    pub header: Section,
    pub gaps: Vec<Gap>,
    pub fixups: Vec<Fixup>,
    pub cfi: Vec<(Position, Cfi)>,
    /// Where the section was first named.
    pub declared: Option<Location>,
}

pub(super) struct Sections {
    pub drafts: Vec<Draft>,
    /// By name, group and `unique` number.
    by_key: HashMap<(String, Option<Group>, Option<i64>), SectionId>,
    current: SectionId,
    previous: SectionId,
    stack: Vec<(SectionId, SectionId)>,
    /// Whether the gaps have sizes, if only provisional ones.
    pub laid_out: bool,
}

/// The flags and type that ELF's conventions give a section by its name.
fn conventional(name: &str) -> Section {
    let (flags, kind) = match name.strip_prefix('.').and_then(|rest| rest.split('.').next()).unwrap_or("") {
        "text" | "init" | "fini" => ("ax", SectionKind::ProgBits),
        "data" | "data1" | "ctors" | "dtors" => ("aw", SectionKind::ProgBits),
        "rodata" | "rodata1" => ("a", SectionKind::ProgBits),
        "bss" => ("aw", SectionKind::NoBits),
        "tdata" => ("awT", SectionKind::ProgBits),
        "tbss" => ("awT", SectionKind::NoBits),
        "init_array" => ("aw", SectionKind::InitArray),
        "fini_array" => ("aw", SectionKind::FiniArray),
        "preinit_array" => ("aw", SectionKind::PreinitArray),
        "note" if name != ".note.GNU-stack" => ("", SectionKind::Note),
        _ => ("", SectionKind::ProgBits),
    };
    let flags = flags.bytes().filter_map(flag).collect();
    Section { name: name.into(), kind, flags, alignment: 1, ..Section::default() }
}

fn flag(letter: u8) -> Option<SectionFlags> {
    b"waxMSoGTRe".iter().zip(SectionFlags::all()).find(|&(&known, _)| known == letter).map(|(_, flag)| flag)
}

fn kind(name: &str) -> Option<SectionKind> {
    Some(match name {
        "progbits" => SectionKind::ProgBits,
        "nobits" => SectionKind::NoBits,
        "note" => SectionKind::Note,
        "init_array" => SectionKind::InitArray,
        "fini_array" => SectionKind::FiniArray,
        "preinit_array" => SectionKind::PreinitArray,
        "unwind" => SectionKind::Unwind,
        _ => return None,
    })
}

fn name(cursor: &mut Cursor) -> Result<String> {
    cursor.name_of(|byte| byte != b',' && !byte.is_ascii_whitespace())
}

/// Reads `@word`, `%word`, `"word"` or `word`, as section and symbol types are written.
pub(super) fn type_name<T>(
    cursor: &mut Cursor,
    what: &str,
    meaning: impl FnOnce(&str) -> Option<T>,
) -> Result<T> {
    let start = *cursor;
    let _ = cursor.eat("@") || cursor.eat("%");
    cursor.name().ok().and_then(|name| meaning(&name)).ok_or_else(|| start.expected(what))
}

impl Sections {
    pub(super) fn new() -> Sections {
        let first = SectionId(0);
        let (drafts, by_key, stack) = Default::default();
        let mut sections =
            Sections { drafts, by_key, current: first, previous: first, stack, laid_out: false };
        sections.switch_to_named(".text", Location::START);
        sections
    }

    pub(super) fn current(&mut self) -> &mut Draft {
        &mut self.drafts[self.current.0]
    }

    pub(super) fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.current().header.bytes
    }

    pub(super) fn position(&self) -> Position {
        let draft = &self.drafts[self.current.0];
        Position { section: self.current, bytes: draft.header.bytes.len(), gaps: draft.gaps.len() }
    }

    pub(super) fn add_gap(&mut self, kind: GapKind, at: Location) {
        let position = self.position();
        self.current().gaps.push(Gap { kind, position, at, size: 0, total: 0 });
    }

    pub(super) fn offset(&self, position: Position) -> u64 {
        let gaps = &self.drafts[position.section.0].gaps[..position.gaps];
        position.bytes as u64 + gaps.last().map_or(0, |gap| gap.total)
    }

    pub(super) fn distance(&self, from: Position, to: Position) -> Option<i64> {
        let known = from.section == to.section && (self.laid_out || from.gaps == to.gaps);
        known.then(|| self.offset(to).wrapping_sub(self.offset(from)) as i64)
    }

    pub(super) fn switch_to_named(&mut self, name: &str, at: Location) {
        self.switch_to(conventional(name), None, at);
    }

    fn switch_to(&mut self, header: Section, unique: Option<i64>, at: Location) {
        let id =
            *self.by_key.entry((header.name.clone(), header.group.clone(), unique)).or_insert_with(|| {
                self.drafts.push(Draft { header, declared: Some(at), ..Draft::default() });
                SectionId(self.drafts.len() - 1)
            });
        self.previous = std::mem::replace(&mut self.current, id);
    }

    pub(super) fn switch_back(&mut self) {
        std::mem::swap(&mut self.current, &mut self.previous);
    }

    pub(super) fn push(&mut self) {
        self.stack.push((self.current, self.previous));
    }

    pub(super) fn pop(&mut self, at: Location) -> Result {
        let saved = self.stack.pop().ok_or_else(|| at.error("`.popsection` without `.pushsection`"))?;
        (self.current, self.previous) = saved;
        Ok(())
    }
}

impl Assembler {
    /// `name[, "flags"[, @type[, entry size][, linked symbol][, group[, comdat]][, unique, number]]]`.
    pub(super) fn section(&mut self, cursor: &mut Cursor) -> Result {
        let at = cursor.at();
        let mut header = conventional(&name(cursor)?);
        if !cursor.eat(",") {
            self.sections.switch_to(header, None, at);
            return Ok(());
        }
        let mut inherits_group = false;
        for letter in cursor.string()? {
            match flag(letter) {
                Some(flag) => header.flags |= flag,
                None if letter == b'?' => inherits_group = true,
                None => return Err(at.error(format!("unknown section flag `{}`", letter.escape_ascii()))),
            }
        }
        if cursor.eat(",") {
            header.kind = type_name(cursor, "a section type", kind)?;
        }
        self.section_arguments(&mut header, cursor)?;
        if inherits_group && header.group.is_none() {
            header.group = self.sections.current().header.group.clone();
            header.flags.set(SectionFlags::GROUP, header.group.is_some());
        }
        let unique = if cursor.eat(",") {
            cursor.expect("unique")?;
            cursor.expect(",")?;
            Some(self.constant(cursor)?)
        } else {
            None
        };
        let flags = header.flags;
        self.sections.switch_to(header, unique, at);
        if !self.sections.current().header.flags.contains(flags) {
            return Err(at.error("the section was declared with other flags"));
        }
        Ok(())
    }

    /// The arguments that the flags call for.
    fn section_arguments(&mut self, header: &mut Section, cursor: &mut Cursor) -> Result {
        if header.flags.contains(SectionFlags::MERGE) {
            cursor.expect(",")?;
            header.entry_size = self.constant_count(cursor)?;
        }
        if header.flags.contains(SectionFlags::LINK_ORDER) {
            cursor.expect(",")?;
            header.linked_to = Some(self.symbol(cursor)?);
        }
        if header.flags.contains(SectionFlags::GROUP) {
            cursor.expect(",")?;
            let signature = name(cursor)?;
            let mut ahead = *cursor;
            let comdat = ahead.eat(",") && ahead.eat_word("comdat");
            if comdat {
                *cursor = ahead;
            }
            header.group = Some(Group { signature, comdat });
        }
        Ok(())
    }
}
