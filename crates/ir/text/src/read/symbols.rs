//! What names and numbers stand for.

use std::borrow::Cow;

use cranelift_entity::packed_option::PackedOption;
use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexMap;
use quillon_ir::{AttrSet, BlockLabel, GlobalId, Location, MdRef, Type};

use super::{Parsed, Parser};

/// What follows a sigil such as `%`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl Name<'_> {
    /// The name to keep in the IR, where numbered things have none.
    pub(super) fn text(&self) -> &[u8] {
        match self {
            Name::Number(_) => &[],
            Name::Text(text) => text,
        }
    }
}

/// A map from names. Numbers index an array, unless they are too large for the text to be using them densely.
pub(super) struct NameMap<'a, T> {
    dense: Vec<Option<T>>,
    dense_limit: usize,
    /// A name is mostly used soon after it is defined, so entries in that order stay in the cache.
    hashed: IndexMap<Name<'a>, T, DefaultHashBuilder>,
}

impl<'a, T: Copy> NameMap<'a, T> {
    pub(super) fn for_text_of(len: usize) -> Self {
        Self { dense: Vec::new(), dense_limit: len / 8, hashed: IndexMap::default() }
    }

    /// Empties the map for another text, in time proportional to what it held.
    pub(super) fn reset(&mut self, len: usize) {
        self.dense.clear();
        self.dense_limit = len / 8;
        quillon_ir::clear_table!(self.hashed);
    }

    #[inline(always)]
    pub(super) fn get(&self, name: &Name<'a>) -> Option<T> {
        match *name {
            Name::Number(number) if (number as usize) < self.dense_limit => {
                *self.dense.get(number as usize)?
            }
            _ => self.get_hashed(name),
        }
    }

    fn get_hashed(&self, name: &Name<'a>) -> Option<T> {
        self.hashed.get(name).copied()
    }

    /// Returns what the name stood for before.
    #[inline(always)]
    pub(super) fn insert(&mut self, name: Name<'a>, value: T) -> Option<T> {
        match name {
            Name::Number(number) if (number as usize) < self.dense_limit => {
                if self.dense.len() <= number as usize {
                    self.dense.resize(number as usize + 32, None);
                }
                self.dense[number as usize].replace(value)
            }
            _ => self.hashed.insert(name, value),
        }
    }

    /// In no particular order.
    pub(super) fn values(&self) -> impl Iterator<Item = T> {
        self.dense.iter().flatten().chain(self.hashed.values()).copied()
    }
}

/// Something that may be mentioned before it is defined.
#[derive(Clone, Copy)]
pub(super) struct Symbol<T> {
    pub(super) value: T,
    /// The offset of its first mention, until it is defined. No mention is at offset zero.
    pub(super) awaited: Option<std::num::NonZeroU32>,
}

impl<T> Symbol<T> {
    pub(super) fn defined(value: T) -> Self {
        Self { value, awaited: None }
    }

    pub(super) fn mentioned(value: T, at: usize) -> Self {
        Self { value, awaited: std::num::NonZeroU32::new(at as u32) }
    }
}

impl<T: Copy> NameMap<'_, Symbol<T>> {
    /// The first mention in the file of something that is not defined.
    pub(super) fn first_undefined(&self) -> Option<usize> {
        self.values().filter_map(|symbol| symbol.awaited).min().map(|at| at.get() as usize)
    }
}

/// A numbered piece of metadata. Most locations and all skipped nodes never need a handle.
#[derive(Clone, Copy, Default)]
pub(super) struct MdEntry {
    pub(super) handle: PackedOption<MdRef>,
    pub(super) form: MdForm,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum MdForm {
    /// The handle says it all.
    #[default]
    Node,
    /// An index into [`Symbols::locations`].
    Location(u32),
    /// Debug information that the options leave out.
    Skipped,
}

/// The blocks of one function that `blockaddress` constants name, with their labels and first mentions.
pub(super) type AddressedBlocks<'a> = HashMap<Name<'a>, (BlockLabel, usize)>;

/// The names of the module level.
pub(super) struct Symbols<'a> {
    /// Each with the type of its address. Handles are given out in the order of first mention.
    pub(super) globals: NameMap<'a, Symbol<(GlobalId, Type)>>,
    pub(super) global_count: u32,
    pub(super) types: NameMap<'a, Symbol<Type>>,
    pub(super) attr_groups: NameMap<'a, AttrSet>,
    pub(super) metadata: NameMap<'a, Symbol<MdEntry>>,
    pub(super) locations: Vec<Location>,
    pub(super) addressed_blocks: HashMap<GlobalId, AddressedBlocks<'a>>,
}

impl Symbols<'_> {
    pub(super) fn for_text_of(len: usize) -> Self {
        Self {
            globals: NameMap::for_text_of(len),
            global_count: 0,
            types: NameMap::for_text_of(len),
            attr_groups: NameMap::for_text_of(len),
            metadata: NameMap::for_text_of(len),
            locations: Vec::new(),
            addressed_blocks: HashMap::new(),
        }
    }

    pub(super) fn new_global(&mut self) -> GlobalId {
        self.global_count += 1;
        GlobalId::from_u32(self.global_count - 1)
    }
}

pub(super) enum Scope<'a> {
    /// At the module level, where an unknown name may yet be defined.
    Growing(Box<Symbols<'a>>),
    /// In a body.
    Complete(&'a Symbols<'a>),
}

impl<'a> Parser<'a, '_> {
    #[inline(always)]
    pub(super) fn symbols(&self) -> &Symbols<'a> {
        match &self.scope {
            Scope::Growing(symbols) => symbols,
            Scope::Complete(symbols) => symbols,
        }
    }

    /// The symbols, to add the name at an offset to. In a body it is too late for that.
    pub(super) fn symbols_to_add(&mut self, at: usize) -> Parsed<&mut Symbols<'a>> {
        if let Scope::Complete(_) = self.scope {
            return Err(self.undefined(at));
        }
        match &mut self.scope {
            Scope::Growing(symbols) => Ok(symbols),
            Scope::Complete(_) => unreachable!("ruled out above"),
        }
    }

    pub(super) fn undefined(&self, at: usize) -> Box<quillon_ir::ReadError> {
        self.token_error(at, "is not defined")
    }

    pub(super) fn redefined(&self, at: usize) -> Box<quillon_ir::ReadError> {
        self.token_error(at, "is defined twice")
    }

    /// `@name`, whose address must have the type `ty`.
    #[inline]
    pub(super) fn global(&mut self, ty: Type) -> Parsed<GlobalId> {
        let at = self.at;
        let name = self.name(b'@')?;
        match self.symbols().globals.get(&name).map(|symbol| symbol.value) {
            Some((id, actual)) if actual == ty => Ok(id),
            Some((_, actual)) => Err(self.wrong_type(at, actual, ty)),
            None if !ty.is_ptr() => Err(self.wrong_type(at, Type::PTR, ty)),
            None => {
                let symbols = self.symbols_to_add(at)?;
                let id = symbols.new_global();
                symbols.globals.insert(name, Symbol::mentioned((id, ty), at));
                Ok(id)
            }
        }
    }
}
