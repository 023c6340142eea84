//! What the functions of a module share.

use crate::attributes::AttributeTables;
use crate::interner::{Interner, LazyInterner};
use crate::metadata::MetadataTables;
use crate::types::TypeEntry;
use crate::{ConstData, DataLayout, Type};

/// The interned types, constants, attributes, metadata and short strings of one module.
///
/// Everything is added through `&self` and never removed, so threads can share it.
pub struct Context {
    /// Sizes and alignments. Set it before asking for any layout, since answers are cached.
    pub layout: DataLayout,
    pub(crate) types: Interner<TypeEntry>,
    pub(crate) constants: Interner<ConstData>,
    pub(crate) attributes: AttributeTables,
    pub(crate) metadata: MetadataTables,
    strings: LazyInterner<Box<[u8]>>,
}

/// An interned string of bytes: a section name, a bundle tag, a string attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Str(u32);

impl Default for Context {
    fn default() -> Self {
        let cx = Self {
            layout: DataLayout::default(),
            types: Interner::default(),
            constants: Interner::default(),
            attributes: AttributeTables::default(),
            metadata: MetadataTables::default(),
            strings: LazyInterner::default(),
        };
        // `Const::NULL` is the first pooled constant.
        cx.constants.intern(ConstData::Zero(Type::PTR));
        cx
    }
}

impl Context {
    /// Makes all that is interned so far quicker to look up. Handles keep their meaning.
    pub fn settle(&mut self) {
        self.types.settle();
        self.constants.settle();
        self.attributes.sets.settle();
        self.attributes.lists.settle();
        self.metadata.attachments.settle();
        self.strings.settle();
    }

    /// Interns a string.
    pub fn intern_str(&self, text: &[u8]) -> Str {
        Str(self.strings.intern_by(text, |text, item| **text == **item, Box::from))
    }

    /// The bytes of an interned string.
    pub fn str(&self, handle: Str) -> &[u8] {
        self.strings.get(handle.0)
    }
}
