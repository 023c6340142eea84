//! Metadata: nodes, strings, and the attachments that tie them to instructions and globals.

mod node;
mod schema;

use std::sync::{Mutex, OnceLock, PoisonError};

use cranelift_entity::entity_impl;
use smallvec::SmallVec;

pub use node::*;
pub use schema::*;

use crate::interner::LazyInterner;
use crate::{Const, Context, Str, SyncScope};

/// A piece of metadata. Nodes are not merged: each has its own identity.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MdRef(u32);
entity_impl!(MdRef, "!");

/// What an [`MdRef`] refers to.
#[derive(Clone, Debug, PartialEq)]
pub enum Metadata {
    /// `!"text"`
    String(Box<[u8]>),
    /// A constant, such as `i32 1`.
    Const(Const),
    /// `!{...}`
    Tuple {
        /// Whether LLVM keeps it apart from equal tuples.
        distinct: bool,
        /// The operands; `None` is `null`.
        operands: Box<[Option<MdRef>]>,
    },
    /// A specialised node, such as `!DIFile(...)`.
    Node(DiNode),
    /// `!DIExpression(...)`: DWARF operations, each followed by its arguments.
    Expression(Box<[u64]>),
}

/// The kind of an attachment, such as `tbaa`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MdKind(u32);

macro_rules! fixed_kinds {
    ($($constant:ident = $name:literal,)*) => {
        const FIXED_KINDS: &[&str] = &[$($name,)*];
        fixed_kinds!(@constants 0, $($constant = $name,)*);
    };
    (@constants $index:expr,) => {};
    (@constants $index:expr, $constant:ident = $name:literal, $($rest:tt)*) => {
        impl MdKind {
            #[doc = concat!("`!", $name, "`")]
            pub const $constant: Self = Self($index);
        }
        fixed_kinds!(@constants $index + 1, $($rest)*);
    };
}

fixed_kinds! {
    DBG = "dbg", TBAA = "tbaa", PROF = "prof", FPMATH = "fpmath", RANGE = "range", TBAA_STRUCT = "tbaa.struct",
    INVARIANT_LOAD = "invariant.load", ALIAS_SCOPE = "alias.scope", NOALIAS = "noalias",
    NONTEMPORAL = "nontemporal", NONNULL = "nonnull", DEREFERENCEABLE = "dereferenceable",
    DEREFERENCEABLE_OR_NULL = "dereferenceable_or_null", UNPREDICTABLE = "unpredictable",
    INVARIANT_GROUP = "invariant.group", ALIGN = "align", LOOP = "llvm.loop", ACCESS_GROUP = "llvm.access.group",
    NOUNDEF = "noundef", ASSOCIATED = "associated", ASSIGN_ID = "DIAssignID",
    CHANGED_SIGNATURE = "quillon.changed_signature",
}

/// An interned list of attachments, in the order that they were given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attachments(u32);

impl Attachments {
    /// No attachments.
    pub const EMPTY: Self = Self(0);
}

#[derive(Default)]
pub(crate) struct MetadataTables {
    nodes: boxcar::Vec<OnceLock<Metadata>>,
    /// Numbered on from the fixed ones.
    kinds: LazyInterner<Box<[u8]>>,
    pub(crate) attachments: LazyInterner<Box<[(MdKind, MdRef)]>>,
    sync_scopes: Mutex<Vec<Str>>,
}

impl MetadataTables {
    fn kind(&self, name: &[u8]) -> MdKind {
        let other = || {
            FIXED_KINDS.len() as u32 + self.kinds.intern_by(name, |name, item| **name == **item, Box::from)
        };
        MdKind(
            FIXED_KINDS.iter().position(|fixed| fixed.as_bytes() == name).map_or_else(other, |at| at as u32),
        )
    }

    fn attachments(&self, list: &[(MdKind, MdRef)]) -> Attachments {
        Attachments(self.attachments.intern_by(list, |list, item| **list == **item, Box::from))
    }
}

/// Metadata.
impl Context {
    /// A handle for metadata that is defined later, as cycles need.
    pub fn reserve_metadata(&self) -> MdRef {
        MdRef(self.metadata.nodes.push(OnceLock::new()) as u32)
    }

    /// Defines reserved metadata. Returns `false` if it was defined already.
    pub fn define_metadata(&self, handle: MdRef, metadata: Metadata) -> bool {
        self.metadata.nodes[handle.0 as usize].set(metadata).is_ok()
    }

    /// Adds metadata.
    pub fn add_metadata(&self, metadata: Metadata) -> MdRef {
        MdRef(self.metadata.nodes.push(OnceLock::from(metadata)) as u32)
    }

    /// What a handle refers to; `None` while it is only reserved.
    #[inline]
    pub fn metadata(&self, handle: MdRef) -> Option<&Metadata> {
        self.metadata.nodes[handle.0 as usize].get()
    }

    /// The operands of a tuple; empty for anything else.
    pub fn md_operands(&self, handle: MdRef) -> &[Option<MdRef>] {
        match self.metadata(handle) {
            Some(Metadata::Tuple { operands, .. }) => operands,
            _ => &[],
        }
    }

    /// The text of a metadata string.
    pub fn md_string(&self, handle: MdRef) -> Option<&[u8]> {
        match self.metadata(handle)? {
            Metadata::String(text) => Some(text),
            _ => None,
        }
    }

    /// The constant that metadata wraps.
    pub fn md_const(&self, handle: MdRef) -> Option<Const> {
        match self.metadata(handle)? {
            &Metadata::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// The attachment kind with this name.
    pub fn md_kind(&self, name: &[u8]) -> MdKind {
        self.metadata.kind(name)
    }

    /// The name of an attachment kind.
    pub fn md_kind_name(&self, kind: MdKind) -> &[u8] {
        match kind.0.checked_sub(FIXED_KINDS.len() as u32) {
            None => FIXED_KINDS[kind.0 as usize].as_bytes(),
            Some(index) => self.metadata.kinds.get(index),
        }
    }

    /// Interns a list of attachments.
    pub fn intern_attachments(&self, list: &[(MdKind, MdRef)]) -> Attachments {
        self.metadata.attachments(list)
    }

    /// The attachments in a list.
    #[inline]
    pub fn attachments(&self, list: Attachments) -> &[(MdKind, MdRef)] {
        self.metadata.attachments.get(list.0)
    }

    /// The first attachment of a kind.
    #[inline]
    pub fn attachment(&self, list: Attachments, kind: MdKind) -> Option<MdRef> {
        self.attachments(list).iter().find(|entry| entry.0 == kind).map(|entry| entry.1)
    }

    /// The list with only the attachments that `keep` accepts.
    pub fn filter_attachments(
        &self,
        list: Attachments,
        mut keep: impl FnMut(MdKind, MdRef) -> bool,
    ) -> Attachments {
        let all = self.attachments(list);
        let kept: SmallVec<[_; 8]> = all.iter().copied().filter(|&(kind, node)| keep(kind, node)).collect();
        if kept.len() == all.len() { list } else { self.intern_attachments(&kept) }
    }

    /// The list with the attachment of one kind replaced, added or removed.
    pub fn with_attachment(&self, list: Attachments, kind: MdKind, node: Option<MdRef>) -> Attachments {
        let others = self.attachments(list).iter().copied().filter(|entry| entry.0 != kind);
        self.intern_attachments(&others.chain(node.map(|node| (kind, node))).collect::<SmallVec<[_; 8]>>())
    }

    /// The scope that `syncscope("name")` means; `None` once there are 256 scopes.
    pub fn sync_scope(&self, name: &[u8]) -> Option<SyncScope> {
        match name {
            b"" => Some(SyncScope::SYSTEM),
            b"singlethread" => Some(SyncScope::SINGLE_THREAD),
            _ => {
                let name = self.intern_str(name);
                let mut scopes = self.metadata.sync_scopes.lock().unwrap_or_else(PoisonError::into_inner);
                let index = scopes.iter().position(|&other| other == name).unwrap_or(scopes.len());
                let scope = SyncScope(u8::try_from(index + 2).ok()?);
                if index == scopes.len() {
                    scopes.push(name);
                }
                Some(scope)
            }
        }
    }

    /// The name of a scope; empty for [`SyncScope::SYSTEM`].
    pub fn sync_scope_name(&self, scope: SyncScope) -> &[u8] {
        match scope {
            SyncScope::SYSTEM => b"",
            SyncScope::SINGLE_THREAD => b"singlethread",
            SyncScope(index) => self.str(
                self.metadata.sync_scopes.lock().unwrap_or_else(PoisonError::into_inner)[index as usize - 2],
            ),
        }
    }
}
