//! Where each part of a module goes, and what each reference to a symbol becomes.
//!
//! A plan is made before there is memory, in terms of offsets in three segments. Besides the sections it holds
//! a table entry for each symbol whose address code loads, and a stub for each outside function that code calls.
//! So nothing outside the module need be near it.

use std::alloc::Layout;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use object::elf;
use quillon_ir::{Align, Module};
use quillon_machine::{SymbolBinding, SymbolKind};
use quillon_object::memory::{Anchor, Arranged, Home, Relocation, Section, SectionId, Symbol, SymbolId};
use smallvec::SmallVec;

use crate::Error;
use crate::adapt::is_shared;
use crate::code::Value;
use crate::memory::{Bases, Extents, Segment};
use crate::runtime::{Handle, Provided, provided};
use crate::threads::{Storage, ThreadVariable};

/// More than can ever be mapped, and little enough that sums of it do not overflow.
const MAX_SEGMENT_BYTES: usize = 1 << 48;
/// `jmp *offset(%rip)`, before its offset.
const JUMP_THROUGH: [u8; 2] = [0xff, 0x25];

#[derive(Clone, Copy)]
pub(crate) struct Place {
    segment: Segment,
    offset: usize,
}

impl Place {
    fn plus(self, distance: usize) -> Self {
        Self { offset: self.offset.wrapping_add(distance), ..self }
    }

    pub(crate) fn address(self, bases: Bases) -> usize {
        bases[self.segment as usize].wrapping_add(self.offset)
    }
}

#[derive(Clone, Copy)]
enum Target {
    Inside(Place),
    Outside(usize),
}

impl Target {
    fn address(self, bases: Bases) -> usize {
        match self {
            Self::Inside(place) => place.address(bases),
            Self::Outside(address) => address,
        }
    }
}

#[derive(Clone, Copy)]
enum Resolved {
    Plain(Target),
    ThreadLocal(ThreadVariable),
}

/// What a symbol has been given so far.
#[derive(Clone, Default)]
struct Uses {
    resolved: Option<Resolved>,
    entry: Option<Place>,
    stub: Option<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    /// An address, in this many bytes that are zero-extended.
    Unsigned(u8),
    /// The same, sign-extended.
    Signed(u8),
    /// A distance from the field.
    Relative(u8),
}

struct Fixup {
    at: Place,
    field: Field,
    target: Target,
    addend: i64,
    /// What will do if the target is out of reach.
    stub: Option<Place>,
    /// For messages.
    anchor: Anchor,
}

/// Gives a symbol from outside the module, and is told whether that should be thread-local.
type Find<'a> = dyn FnMut(&[u8], bool) -> Result<Option<Value>, Error> + 'a;

pub(crate) struct Plan<'a> {
    module: &'a Module,
    object: &'a Arranged<'a>,
    find: &'a mut Find<'a>,
    pub(crate) extents: Extents,
    /// For a thread-local section, this is where its first values are.
    pub(crate) sections: SecondaryMap<SectionId, Option<Place>>,
    pub(crate) thread_offsets: SecondaryMap<SectionId, Option<usize>>,
    pub(crate) storage: Option<Arc<Storage>>,
    pub(crate) handle: Option<Box<Handle>>,
    /// The resolver of each indirect function, and the word that takes its answer.
    pub(crate) indirect: Vec<(Place, Place)>,
    symbols: SecondaryMap<SymbolId, Uses>,
    /// The entry that stands for the start of the module's thread-local variables.
    block_entry: Option<Place>,
    bytes: Vec<(Place, SmallVec<[u8; 24]>)>,
    fixups: Vec<Fixup>,
    undefined: Vec<String>,
}

/// Whether a section's name is `family`, or that with a suffix.
pub(crate) fn is_of(section: &Section<'_>, family: &str) -> bool {
    section.name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
}

pub(crate) fn is_function_list(section: &Section<'_>) -> bool {
    matches!(section.kind, elf::SHT_PREINIT_ARRAY | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY)
}

impl<'a> Plan<'a> {
    pub(crate) fn new(
        module: &'a Module,
        object: &'a Arranged<'a>,
        find: &'a mut Find<'a>,
    ) -> Result<Self, Error> {
        let mut plan = Self {
            module,
            object,
            find,
            extents: Extents { sizes: [0; 3], align: 1 },
            sections: SecondaryMap::with_capacity(object.sections().len()),
            thread_offsets: SecondaryMap::new(),
            storage: None,
            handle: None,
            indirect: Vec::new(),
            symbols: SecondaryMap::with_capacity(object.symbols().len()),
            block_entry: None,
            bytes: Vec::new(),
            fixups: Vec::with_capacity(object.sections().map(|section| section.relocations.len()).sum()),
            undefined: Vec::new(),
        };
        plan.place_sections()?;
        for section in object.sections() {
            let Some(start) = plan.sections[section.id] else { continue };
            for relocation in section.relocations {
                plan.relocate(start.plus(relocation.offset as usize), relocation)?;
            }
        }
        for symbol in object.symbols().filter(|symbol| is_exported(object, symbol)) {
            plan.resolve(symbol.id)?;
        }
        if plan.undefined.is_empty() { Ok(plan) } else { Err(Error::Undefined(plan.undefined)) }
    }

    fn reserve(&mut self, segment: Segment, size: usize, align: Align) -> Place {
        let end = &mut self.extents.sizes[segment as usize];
        let offset = align.round_up(*end as u64) as usize;
        *end = offset.saturating_add(size).min(MAX_SEGMENT_BYTES);
        self.extents.align = self.extents.align.max(align.bytes() as usize);
        Place { segment, offset }
    }

    fn add_bytes(&mut self, segment: Segment, parts: &[&[u8]]) -> Place {
        let bytes: SmallVec<_> = parts.iter().copied().flatten().copied().collect();
        let place = self.reserve(segment, bytes.len(), Align::covering(16));
        self.bytes.push((place, bytes));
        place
    }

    fn handle(&mut self) -> usize {
        self.handle.get_or_insert_default().address()
    }

    fn place_sections(&mut self) -> Result<(), Error> {
        let mut thread_block = None;
        for section in self.object.sections().filter(|section| section.has(elf::SHF_ALLOC)) {
            let refuse = |problem| Err(Error::about(section.name, problem));
            let mut size = section.size as usize;
            if [".ctors", ".dtors", ".init", ".fini"].into_iter().any(|family| is_of(&section, family)) {
                return refuse("the section needs a static linker; use `.init_array` or `.fini_array`");
            } else if section.kind == elf::SHT_FINI_ARRAY {
                self.handle();
            } else if section.name == b".eh_frame" {
                // A zero word ends the table.
                size += 4;
            } else if section.has(elf::SHF_TLS) {
                let part = Layout::from_size_align(size.max(1), section.align.bytes() as usize);
                let Ok((block, offset)) =
                    part.and_then(|part| thread_block.unwrap_or(Layout::new::<()>()).extend(part))
                else {
                    return refuse("the section is larger than the address space");
                };
                (thread_block, self.thread_offsets[section.id]) = (Some(block), Some(offset));
                if section.kind == elf::SHT_NOBITS {
                    continue;
                }
            }
            let is_variable = section.has(elf::SHF_WRITE)
                && !(section.has(elf::SHF_TLS)
                    || is_of(&section, ".data.rel.ro")
                    || is_function_list(&section));
            let segment = match (section.has(elf::SHF_EXECINSTR), is_variable) {
                (true, true) => return refuse("the section is both writable and executable"),
                (true, false) => Segment::Code,
                (false, false) => Segment::Constants,
                (false, true) => Segment::Variables,
            };
            self.sections[section.id] = Some(self.reserve(segment, size, section.align));
        }
        self.storage = thread_block.map(Storage::new);
        Ok(())
    }

    fn within(&self, section: SectionId, offset: u64) -> Result<Resolved, Error> {
        match (self.thread_offsets[section].zip(self.storage.as_ref()), self.sections[section]) {
            (Some((start, storage)), _) => {
                Ok(Resolved::ThreadLocal(storage.variable(start.wrapping_add(offset as usize))))
            }
            (None, Some(start)) => Ok(Resolved::Plain(Target::Inside(start.plus(offset as usize)))),
            (None, None) => Err(self.fault(Anchor::Section(section), "it is referred to, but is not loaded")),
        }
    }

    fn resolve(&mut self, id: SymbolId) -> Result<Resolved, Error> {
        if let Some(resolved) = self.symbols[id].resolved {
            return Ok(resolved);
        }
        let symbol = self.object.symbol(id);
        let gives_way = symbol.binding == SymbolBinding::Weak
            && self.module.find_global(symbol.name).is_some_and(|id| is_shared(self.module.global(id)));
        let resolved = match (if gives_way { self.import(&symbol)? } else { None }, symbol.home) {
            (Some(resolved), _) => resolved,
            (_, Home::Section(section, offset)) => match self.within(section, offset)? {
                Resolved::Plain(Target::Inside(resolver)) if symbol.kind == SymbolKind::Indirect => {
                    Resolved::Plain(Target::Inside(self.add_indirect(id, resolver)))
                }
                resolved => resolved,
            },
            (_, Home::Absolute(value)) => Resolved::Plain(Target::Outside(value as usize)),
            (_, Home::Common(align)) => {
                Resolved::Plain(Target::Inside(self.reserve(Segment::Variables, symbol.size as usize, align)))
            }
            (_, Home::Elsewhere) => match self.supply(symbol.name) {
                Some(target) => Resolved::Plain(target),
                None => self.import(&symbol)?.unwrap_or_else(|| self.missing(&symbol)),
            },
        };
        self.symbols[id].resolved = Some(resolved);
        Ok(resolved)
    }

    fn import(&mut self, symbol: &Symbol<'_>) -> Result<Option<Resolved>, Error> {
        Ok((self.find)(symbol.name, symbol.kind == SymbolKind::Tls)?.map(|value| match value {
            Value::Address(address) => Resolved::Plain(Target::Outside(address)),
            Value::ThreadLocal(variable) => Resolved::ThreadLocal(variable),
        }))
    }

    fn missing(&mut self, symbol: &Symbol<'_>) -> Resolved {
        let is_thread_local = symbol.kind == SymbolKind::Tls;
        if symbol.binding != SymbolBinding::Weak || is_thread_local {
            self.undefined.push(symbol.name.escape_ascii().to_string());
        }
        if is_thread_local {
            Resolved::ThreadLocal(ThreadVariable { block: 0, offset: 0 })
        } else {
            Resolved::Plain(Target::Outside(0))
        }
    }

    /// A symbol that a static linker would have made.
    fn supply(&mut self, name: &[u8]) -> Option<Target> {
        if let Some(provided) = provided(name) {
            return Some(match provided {
                Provided::Handle => Target::Outside(self.handle()),
                Provided::Function(address) => Target::Outside(address),
                Provided::Bound(address, register) => {
                    // `movabs $handle, %register`, then the jump.
                    let (load, handle) = ([0x48, 0xb8 + register as u8], self.handle().to_le_bytes());
                    let parts = [&load[..], &handle, &JUMP_THROUGH, &[0; 4], &address.to_le_bytes()];
                    Target::Inside(self.add_bytes(Segment::Code, &parts))
                }
            });
        }
        let (stop, start) = (name.strip_prefix(b"__stop_"), name.strip_prefix(b"__start_"));
        let name = stop.or(start)?;
        let named = self.object.sections().filter(|section| section.name == name);
        let mut named = named.filter_map(|section| Some((self.sections[section.id]?, section.size as usize)));
        let (first, size) = named.next()?;
        let (last, size) = named.last().unwrap_or((first, size));
        Some(Target::Inside(if stop.is_some() { last.plus(size) } else { first }))
    }

    /// The stub that serves as the address of an indirect function.
    fn add_indirect(&mut self, id: SymbolId, resolver: Place) -> Place {
        let word = self.reserve(Segment::Variables, 8, Align::covering(8));
        let stub = self.add_bytes(Segment::Code, &[&JUMP_THROUGH, &[0; 4]]);
        self.indirect.push((resolver, word));
        let (at, target) = (stub.plus(JUMP_THROUGH.len()), Target::Inside(word));
        let (field, anchor) = (Field::Relative(4), Anchor::Symbol(id));
        self.fixups.push(Fixup { at, field, target, addend: -4, stub: None, anchor });
        stub
    }

    /// The table entry that holds a symbol's address, or what finds a thread's copy of it.
    fn entry(&mut self, id: SymbolId, resolved: Resolved) -> Target {
        let entry = self.symbols[id].entry.unwrap_or_else(|| match resolved {
            Resolved::ThreadLocal(variable) => self.add_thread_entry(variable),
            Resolved::Plain(target) => {
                let at = self.reserve(Segment::Constants, 8, Align::covering(8));
                let (field, anchor) = (Field::Unsigned(8), Anchor::Symbol(id));
                self.fixups.push(Fixup { at, field, target, addend: 0, stub: None, anchor });
                at
            }
        });
        self.symbols[id].entry = Some(entry);
        Target::Inside(entry)
    }

    fn add_thread_entry(&mut self, variable: ThreadVariable) -> Place {
        self.add_bytes(Segment::Constants, &[&variable.block.to_le_bytes(), &variable.offset.to_le_bytes()])
    }

    fn relocate(&mut self, at: Place, relocation: &Relocation) -> Result<(), Error> {
        let &Relocation { kind, anchor, addend, .. } = relocation;
        let resolved = match anchor {
            Anchor::Symbol(id) => self.resolve(id)?,
            Anchor::Section(section) => self.within(section, 0)?,
        };
        let is_own = |variable: ThreadVariable| {
            self.storage.as_ref().is_some_and(|storage| storage.variable(0).block == variable.block)
        };
        let mut stub = None;
        let (field, target) = match (kind, resolved, anchor) {
            (elf::R_X86_64_NONE, ..) => return Ok(()),
            (elf::R_X86_64_PLT32, Resolved::Plain(Target::Outside(address)), Anchor::Symbol(id)) => {
                let parts = [&JUMP_THROUGH[..], &[0; 4], &address.to_le_bytes()];
                stub = self.symbols[id].stub.or_else(|| Some(self.add_bytes(Segment::Code, &parts)));
                self.symbols[id].stub = stub;
                (Field::Relative(4), Target::Outside(address))
            }
            (
                elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX,
                Resolved::Plain(_),
                Anchor::Symbol(id),
            )
            | (elf::R_X86_64_TLSGD, Resolved::ThreadLocal(_), Anchor::Symbol(id)) => {
                (Field::Relative(4), self.entry(id, resolved))
            }
            (elf::R_X86_64_TLSLD, Resolved::ThreadLocal(variable), _) if is_own(variable) => {
                let start = ThreadVariable { offset: 0, ..variable };
                let entry = self.block_entry.unwrap_or_else(|| self.add_thread_entry(start));
                self.block_entry = Some(entry);
                (Field::Relative(4), Target::Inside(entry))
            }
            (elf::R_X86_64_DTPOFF32, Resolved::ThreadLocal(variable), _) if is_own(variable) => {
                (Field::Signed(4), Target::Outside(variable.offset))
            }
            (_, Resolved::ThreadLocal(_), _) => {
                return Err(self.fault(anchor, "it is thread-local, and is not reached by `__tls_get_addr`"));
            }
            (_, Resolved::Plain(target), _) => match plain_field(kind) {
                Some(field) => (field, target),
                None => {
                    return Err(self.fault(anchor, format!("relocation type {} is not supported", kind.0)));
                }
            },
        };
        self.fixups.push(Fixup { at, field, target, addend, stub, anchor });
        Ok(())
    }

    fn fault(&self, anchor: Anchor, problem: impl Into<String>) -> Error {
        match anchor {
            Anchor::Symbol(id) => Error::about(self.object.symbol(id).name, problem),
            Anchor::Section(id) => Error::about(self.object.section(id).name, problem),
        }
    }

    /// Writes the module over zeros.
    pub(crate) fn fill(&self, bases: Bases, segments: [&mut [u8]; 3]) -> Result<(), Error> {
        for section in self.object.sections().filter(|section| section.kind != elf::SHT_NOBITS) {
            if let Some(Place { segment, offset }) = self.sections[section.id] {
                self.object.copy(section.id, &mut segments[segment as usize][offset..])?;
            }
        }
        let mut write = |at: Place, bytes: &[u8]| {
            segments[at.segment as usize][at.offset..][..bytes.len()].copy_from_slice(bytes);
        };
        self.bytes.iter().for_each(|(at, bytes)| write(*at, bytes));
        for &Fixup { at, field, target, addend, stub, anchor } in &self.fixups {
            let (Field::Unsigned(bytes) | Field::Signed(bytes) | Field::Relative(bytes)) = field;
            let origin = if field == Field::Relative(bytes) { at.address(bases) } else { 0 };
            let value_for = |target: Target| {
                let value = (target.address(bases).wrapping_sub(origin) as i64).wrapping_add(addend);
                let spare = 64 - 8 * u32::from(bytes);
                let kept = match field {
                    Field::Unsigned(_) => ((value as u64) << spare >> spare) as i64,
                    _ => value << spare >> spare,
                };
                (kept == value).then_some(value)
            };
            let Some(value) = value_for(target).or_else(|| value_for(Target::Inside(stub?))) else {
                return Err(
                    self.fault(anchor, format!("it is out of reach of a {}-bit reference", 8 * bytes))
                );
            };
            write(at, &value.to_le_bytes()[..bytes.into()]);
        }
        Ok(())
    }

    /// The module's symbols that are not local.
    pub(crate) fn exports(&self, bases: Bases) -> impl Iterator<Item = (&[u8], Value)> {
        self.object.symbols().filter(|symbol| is_exported(self.object, symbol)).filter_map(move |symbol| {
            let value = match self.symbols[symbol.id].resolved? {
                Resolved::Plain(target) => Value::Address(target.address(bases)),
                Resolved::ThreadLocal(variable) => Value::ThreadLocal(variable),
            };
            Some((symbol.name, value))
        })
    }
}

fn is_exported(object: &Arranged<'_>, symbol: &Symbol<'_>) -> bool {
    symbol.binding != SymbolBinding::Local
        && match symbol.home {
            Home::Elsewhere => false,
            Home::Section(section, _) => object.section(section).has(elf::SHF_ALLOC),
            Home::Absolute(_) | Home::Common(_) => true,
        }
}

fn plain_field(kind: elf::RelocationType) -> Option<Field> {
    Some(match kind {
        elf::R_X86_64_64 => Field::Unsigned(8),
        elf::R_X86_64_32 => Field::Unsigned(4),
        elf::R_X86_64_16 => Field::Unsigned(2),
        elf::R_X86_64_8 => Field::Unsigned(1),
        elf::R_X86_64_32S => Field::Signed(4),
        elf::R_X86_64_PC64 => Field::Relative(8),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => Field::Relative(4),
        elf::R_X86_64_PC16 => Field::Relative(2),
        elf::R_X86_64_PC8 => Field::Relative(1),
        _ => return None,
    })
}
