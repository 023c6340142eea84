//! Which section each thing goes in.

use std::borrow::Cow;
use std::hash::BuildHasher;

use object::elf::{self, SectionFlags};
use quillon_ir::{
    Align, ComdatSelection, Const, ConstData, Global, GlobalId, Linkage, MdKind, UnnamedAddr, Variable,
};

use super::Lowering;
use crate::Error;
use crate::image::{Base, Group, GroupId, PieceId, Run, Section, SectionId, SectionKey};

/// What a section is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Text,
    ReadOnly,
    /// Strings of characters of this size, which the linker may merge.
    Strings(u64, Align),
    /// Constants of this size, which the linker may merge.
    Constants(u64),
    /// Written only by the dynamic linker.
    Relocated,
    Data,
    Zeroed,
    ThreadData,
    ThreadZeroed,
}

impl Class {
    /// For a constant whose address means nothing.
    pub(super) fn constant(size: u64, align: Align) -> Self {
        if matches!(size, 4 | 8 | 16 | 32) && align.bytes() <= size {
            Self::Constants(size)
        } else {
            Self::ReadOnly
        }
    }

    fn is_mergeable(self) -> bool {
        matches!(self, Self::Strings(..) | Self::Constants(_))
    }

    pub(super) fn key(self) -> SectionKey<'static> {
        use elf::{
            SHF_ALLOC, SHF_EXECINSTR, SHF_MERGE, SHF_STRINGS, SHF_TLS, SHF_WRITE, SHT_NOBITS, SHT_PROGBITS,
        };
        let plain =
            |name: &'static str, kind, flags| SectionKey::new(name.as_bytes(), kind, SHF_ALLOC | flags);
        let merged = |name: Cow<'static, [u8]>, entry_size, flags| SectionKey {
            entry_size,
            ..SectionKey::new(name, SHT_PROGBITS, SHF_ALLOC | flags)
        };
        match self {
            Self::Text => plain(".text", SHT_PROGBITS, SHF_EXECINSTR),
            Self::ReadOnly => plain(".rodata", SHT_PROGBITS, SHF_ALLOC),
            Self::Strings(1, Align::ONE) => merged(b".rodata.str1.1".into(), 1, SHF_MERGE | SHF_STRINGS),
            Self::Strings(size, align) => merged(
                format!(".rodata.str{size}.{}", align.bytes()).into_bytes().into(),
                size,
                SHF_MERGE | SHF_STRINGS,
            ),
            Self::Constants(size) => {
                merged(format!(".rodata.cst{size}").into_bytes().into(), size, SHF_MERGE)
            }
            Self::Relocated => plain(".data.rel.ro", SHT_PROGBITS, SHF_WRITE),
            Self::Data => plain(".data", SHT_PROGBITS, SHF_WRITE),
            Self::Zeroed => plain(".bss", SHT_NOBITS, SHF_WRITE),
            Self::ThreadData => plain(".tdata", SHT_PROGBITS, SHF_WRITE | SHF_TLS),
            Self::ThreadZeroed => plain(".tbss", SHT_NOBITS, SHF_WRITE | SHF_TLS),
        }
    }

    /// The attribute by which `#pragma clang section` names a section for this class.
    fn pragma(self) -> Option<&'static str> {
        match self {
            Self::ReadOnly | Self::Strings(..) | Self::Constants(_) => Some("rodata-section"),
            Self::Relocated => Some("relro-section"),
            Self::Data => Some("data-section"),
            Self::Zeroed => Some("bss-section"),
            Self::Text | Self::ThreadData | Self::ThreadZeroed => None,
        }
    }
}

/// A section that the program names: some names decide the type and flags, and otherwise the contents do.
fn named_section(name: &[u8], class: Class) -> SectionKey<'_> {
    let is = |family: &str| {
        name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
    };
    let class = match class {
        _ if is(".bss") || is(".sbss") || is(".lbss") || is(".gnu.linkonce.b") => Class::Zeroed,
        _ if is(".tbss") || is(".gnu.linkonce.tb") => Class::ThreadZeroed,
        _ if is(".tdata") || is(".gnu.linkonce.td") => Class::ThreadData,
        Class::ThreadZeroed => Class::ThreadData,
        _ if class.is_mergeable() => Class::ReadOnly,
        _ => class,
    };
    let mut key = SectionKey { name: name.into(), ..class.key() };
    let arrays = [
        (".init_array", elf::SHT_INIT_ARRAY),
        (".fini_array", elf::SHT_FINI_ARRAY),
        (".preinit_array", elf::SHT_PREINIT_ARRAY),
    ];
    if let Some((_, kind)) = arrays.into_iter().find(|(family, _)| is(family)) {
        (key.kind, key.flags) = (kind, elf::SHF_ALLOC | elf::SHF_WRITE);
    } else if name.starts_with(b".note") {
        key.kind = elf::SHT_NOTE;
    } else if is(".llvmbc") || is(".llvmcmd") {
        key.flags = SectionFlags(0);
    }
    key
}

impl<'a> Lowering<'a> {
    pub(super) fn section(&mut self, key: SectionKey<'a>) -> SectionId {
        let (sections, hash) = (&mut self.image.sections, self.hasher.hash_one(&key));
        let is_it = |&(id, other): &(SectionId, u64)| other == hash && sections[id].key == key;
        let entry = self.section_ids.entry(hash, is_it, |entry| entry.1);
        entry.or_insert_with(|| (sections.push(Section { key, pieces: Default::default() }), hash)).get().0
    }

    pub(super) fn group(&mut self, name: Cow<'a, [u8]>, is_comdat: bool) -> GroupId {
        let groups = &mut self.image.groups;
        let new =
            |name: &Cow<'a, [u8]>| groups.push(Group { name: name.clone(), is_comdat, signature: None });
        *self.group_ids.entry(name).or_insert_with_key(new)
    }

    pub(super) fn group_of(&mut self, id: GlobalId) -> Result<Option<GroupId>, Error> {
        let (module, global) = (self.module, self.module.global(id));
        let Some((index, comdat)) = global.comdat.map(|index| (index, &module.comdats[index])) else {
            return Ok(None);
        };
        if !matches!(comdat.selection, ComdatSelection::Any | ComdatSelection::NoDeduplicate) {
            return Err(self.fail(id, format!("ELF has no comdats of kind `{}`", comdat.selection.name())));
        }
        let group = self.comdat_groups[index].unwrap_or_else(|| {
            self.group(Cow::Borrowed(&comdat.name), comdat.selection == ComdatSelection::Any)
        });
        self.comdat_groups[index] = Some(group);
        if global.linkage != Linkage::Private && *comdat.name == *global.name() {
            self.namesakes[group] = Some(id);
        }
        Ok(Some(group))
    }

    /// The class of a variable whose initialiser is the open data.
    pub(super) fn classify(
        &self,
        global: &Global,
        variable: &Variable,
        initializer: Const,
        align: Align,
    ) -> Class {
        let zeroed = || !variable.is_constant && global.section.is_none() && self.open_data_is_zero();
        if global.thread_local.is_some() {
            return if zeroed() { Class::ThreadZeroed } else { Class::ThreadData };
        } else if !variable.is_constant {
            return if zeroed() { Class::Zeroed } else { Class::Data };
        }
        let mut class = None;
        for run in self.open_runs() {
            match run {
                Run::Fixup(fixup) if fixup.base == Base::Zero => return Class::Relocated,
                Run::Fixup(_) => class = Some(Class::ReadOnly),
                _ => {}
            }
        }
        let anonymous = global.unnamed_addr == Some(UnnamedAddr::Global) && global.linkage.is_local();
        if class.is_some() || !anonymous {
            return Class::ReadOnly;
        }
        let cx = &self.module.cx;
        let character = cx.array_parts(global.value_type).and_then(|(element, _)| element.int_bits());
        let size = character.filter(|bits| matches!(bits, 8 | 16 | 32)).map_or(0, |bits| bits as usize / 8);
        let is_string = size != 0
            && match cx.pooled_data(initializer) {
                Some(ConstData::Data(_, bytes)) => {
                    let end =
                        bytes.chunks(size).position(|character| character.iter().all(|&byte| byte == 0));
                    end == Some(bytes.len() / size - 1)
                }
                Some(ConstData::Zero(_)) => self.data.size == size as u64,
                _ => false,
            };
        if is_string { Class::Strings(size as u64, align) } else { Class::constant(self.data.size, align) }
    }

    pub(super) fn section_of(&mut self, id: GlobalId, mut class: Class) -> Result<SectionId, Error> {
        let (cx, global) = (&self.module.cx, self.module.global(id));
        if global.partition.is_some_and(|partition| !cx.str(partition).is_empty()) {
            return Err(self.fail(id, "partitions are not supported"));
        }
        let group = self.group_of(id)?;
        let associated = cx.attachment(global.attachments, MdKind::ASSOCIATED);
        let associated =
            associated.and_then(|node| cx.named_global(cx.md_const((*cx.md_operands(node).first()?)?)?));
        let apart = group.is_some() || associated.is_some() || self.retained[id];
        if apart && class.is_mergeable() {
            class = Class::ReadOnly;
        }
        let pragma = || cx.attrs(global.as_variable()?.attrs).string(cx, class.pragma()?);
        let mut key =
            match global.section.map(|name| cx.str(name)).filter(|name| !name.is_empty()).or_else(pragma) {
                Some(name) => named_section(name, class),
                None => {
                    let mut key = class.key();
                    let asked = if class == Class::Text {
                        self.options.function_sections
                    } else {
                        self.options.data_sections
                    };
                    if apart || asked && !class.is_mergeable() {
                        let symbol = self.global_symbol(id);
                        key.name = [&key.name, &b"."[..], &self.image.symbols[symbol].name].concat().into();
                    }
                    key
                }
            };
        if cx.attachments(global.attachments).iter().any(|&(kind, _)| cx.md_kind_name(kind) == b"exclude") {
            key.flags = elf::SHF_EXCLUDE;
        }
        if self.retained[id] {
            key.flags |= elf::SHF_GNU_RETAIN;
        }
        key.group = group;
        key.linked_to = associated.map(|other| self.global_symbol(other));
        Ok(self.section(key))
    }

    /// A read-only section for a function's tables, which the linker can drop with its code.
    pub(super) fn companion_section(
        &mut self,
        id: GlobalId,
        code: PieceId,
        name: &'static [u8],
    ) -> SectionId {
        let group = self.image.sections[self.image.pieces[code].section].key.group;
        let mut key = SectionKey { name: name.into(), group, ..Class::ReadOnly.key() };
        if group.is_some() || self.options.function_sections {
            let symbol = self.global_symbol(id);
            key.name = [name, b".", &self.image.symbols[symbol].name].concat().into();
        }
        self.section(key)
    }
}
