//! A module: its globals, their bodies, and what applies to all of them.
//!
//! While functions are transformed in parallel the module is shared, yet three things may still be added:
//! new globals ([`Module::add_late_global`]), a function's attributes ([`Module::publish_attrs`]) and its
//! personality ([`Module::publish_personality`]).
//! [`Module::merge_late_changes`] folds them in at the next barrier, in an order that no schedule affects.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::interner::Interner;
use crate::{
    Attachments, AttrList, AttrPlace, Attrs, Comdat, ComdatId, Const, ConstData, Context, Function, Global,
    GlobalId, MdRef, Outline, Type,
};

/// A module-level list of metadata, such as `!llvm.module.flags`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedMetadata {
    /// Its name, without `!`.
    pub name: Box<[u8]>,
    /// Its nodes.
    pub operands: Vec<MdRef>,
}

/// A second global was given a name that is taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`@{0}` is defined twice")]
pub struct DuplicateGlobal(pub String);

struct Entry {
    global: Global,
    body: Option<Box<Function>>,
    /// Of `body`, once it is asked for.
    outline: OnceLock<Outline>,
    /// An [`AttrList`], or [`UNPUBLISHED`].
    published_attrs: AtomicU32,
    published_personality: OnceLock<Const>,
    is_removed: bool,
}

const UNPUBLISHED: u32 = u32::MAX;

impl Entry {
    #[inline]
    fn published_attrs(&self) -> Option<AttrList> {
        Some(self.published_attrs.load(Ordering::Acquire)).filter(|&list| list != UNPUBLISHED).map(AttrList)
    }
}

/// A translation unit.
#[derive(Default)]
pub struct Module {
    /// The interned types, constants, attributes and metadata, and the data layout.
    pub cx: Context,
    /// `source_filename`
    pub source_filename: Vec<u8>,
    /// `target triple`; empty if none is stated.
    pub triple: String,
    /// The `module asm` lines, each ended by a newline.
    pub asm: Vec<u8>,
    /// The comdats.
    pub comdats: PrimaryMap<ComdatId, Comdat>,
    /// The named metadata.
    pub named_metadata: Vec<NamedMetadata>,
    entries: PrimaryMap<GlobalId, Entry>,
    order: Vec<GlobalId>,
    /// With the hashes of the names, which are long enough that growing must not hash them again.
    by_name: HashTable<(GlobalId, u64)>,
    hasher: DefaultHashBuilder,
    /// Numbered on from `entries`.
    late: OnceLock<Box<Interner<Global>>>,
}

impl Module {
    /// An empty module with the layout of x86-64.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a global at the end.
    pub fn add_global(&mut self, global: Global) -> Result<GlobalId, DuplicateGlobal> {
        if self.late.get().is_some() {
            self.merge_late_changes();
        }
        let hash = self.hasher.hash_one(global.name());
        if self.find_hashed(global.name(), hash).is_some() {
            return Err(DuplicateGlobal(global.display_name().into_owned()));
        }
        let id = self.push_entry(global, hash);
        self.order.push(id);
        Ok(id)
    }

    fn push_entry(&mut self, global: Global, hash: u64) -> GlobalId {
        let id = self.entries.push(Entry {
            global,
            body: None,
            outline: OnceLock::new(),
            published_attrs: UNPUBLISHED.into(),
            published_personality: OnceLock::new(),
            is_removed: false,
        });
        if !self.entries[id].global.name().is_empty() {
            self.by_name.insert_unique(hash, (id, hash), |entry| entry.1);
        }
        id
    }

    /// The global with the name of `global`, which is added if there is none.
    ///
    /// Threads that add one name must pass equal globals. The name must not be empty.
    pub fn add_late_global(&self, global: Global) -> GlobalId {
        self.find_global(global.name()).unwrap_or_else(|| {
            let name = global.name.clone();
            let index = self.late.get_or_init(Box::default).intern_by(
                name,
                |name, other| *name == other.name,
                |_| global,
            );
            GlobalId::new(self.entries.len() + index as usize)
        })
    }

    /// Replaces a function's attributes. Only the thread that holds its body may.
    pub fn publish_attrs(&self, id: GlobalId, attrs: AttrList) {
        self.entries[id].published_attrs.store(attrs.0, Ordering::Release);
    }

    /// Gives a personality to a function that has none. Only the thread that holds its body may.
    pub fn publish_personality(&self, id: GlobalId, personality: Const) {
        self.entries[id].published_personality.get_or_init(|| personality);
    }

    /// A function's personality, a published one included.
    pub fn personality(&self, id: GlobalId) -> Option<Const> {
        let published = || self.entries.get(id)?.published_personality.get().copied();
        self.global(id).as_function()?.personality.or_else(published)
    }

    /// Folds in what was added while the module was shared. Late globals are ordered by name.
    pub fn merge_late_changes(&mut self) {
        self.cx.settle();
        let first = self.order.len();
        if let Some(late) = self.late.take() {
            for global in late.into_items() {
                let hash = self.hasher.hash_one(global.name());
                let id = self.push_entry(global, hash);
                self.order.push(id);
            }
        }
        self.order[first..].sort_by_key(|&id| self.entries[id].global.name());
        for entry in self.entries.values_mut() {
            let (attrs, personality) = (entry.published_attrs(), entry.published_personality.take());
            entry.published_attrs = UNPUBLISHED.into();
            if let Some(header) = entry.global.as_function_mut() {
                header.attrs = attrs.unwrap_or(header.attrs);
                header.personality = header.personality.or(personality);
            }
        }
    }

    /// Whether a global was removed. Metadata and debug records may still name it, and then mean poison.
    #[inline]
    pub fn is_removed(&self, id: GlobalId) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.is_removed)
    }

    /// A global, even one that was removed.
    #[inline]
    pub fn global(&self, id: GlobalId) -> &Global {
        match self.entries.get(id) {
            Some(entry) => &entry.global,
            None => self.late_global(id),
        }
    }

    #[cold]
    fn late_global(&self, id: GlobalId) -> &Global {
        self.late.get().expect("the global is of this module").get((id.index() - self.entries.len()) as u32)
    }

    /// A global, to change. Late globals must have been merged.
    pub fn global_mut(&mut self, id: GlobalId) -> &mut Global {
        &mut self.entries[id].global
    }

    /// The global with this name. Late globals are not found until they are merged.
    pub fn find_global(&self, name: &[u8]) -> Option<GlobalId> {
        self.find_hashed(name, self.hasher.hash_one(name))
    }

    fn find_hashed(&self, name: &[u8], hash: u64) -> Option<GlobalId> {
        let same = |&(id, other): &(GlobalId, u64)| other == hash && self.entries[id].global.name() == name;
        self.by_name.find(hash, same).map(|entry| entry.0)
    }

    /// The globals, in module order. Output follows this order, never that of the handles.
    pub fn globals(&self) -> &[GlobalId] {
        &self.order
    }

    /// The functions that have bodies, in module order.
    pub fn definitions(&self) -> impl Iterator<Item = GlobalId> + '_ {
        self.order
            .iter()
            .copied()
            .filter(|&id| self.global(id).as_function().is_some_and(|f| f.is_definition))
    }

    /// One more than the greatest [`GlobalId`], for sizing tables.
    pub fn global_capacity(&self) -> usize {
        self.entries.len() + self.late.get().map_or(0, |late| late.len())
    }

    /// Reorders the globals by a key, keeping the order of equals.
    pub fn sort_globals_by_key<K: Ord>(&mut self, mut key: impl FnMut(GlobalId) -> K) {
        self.order.sort_by_key(|&id| key(id));
    }

    /// Removes the globals that `keep` rejects. No code or initialiser may still refer to them.
    pub fn retain_globals(&mut self, mut keep: impl FnMut(GlobalId, &Global) -> bool) {
        self.order.retain(|&id| {
            let entry = &mut self.entries[id];
            let kept = keep(id, &entry.global);
            if !kept {
                (entry.body, entry.outline, entry.is_removed) = (None, OnceLock::new(), true);
                let hash = self.hasher.hash_one(entry.global.name());
                if let Ok(found) = self.by_name.find_entry(hash, |other| other.0 == id) {
                    found.remove();
                }
            }
            kept
        });
    }

    /// The address of a global.
    #[inline]
    pub fn address_of(&self, id: GlobalId) -> Const {
        match self.global(id).address_space {
            0 => Const::global(id),
            space => self.cx.constant(ConstData::Global(Type::ptr(space), id)),
        }
    }

    /// A function's attributes, published ones included; empty for other globals.
    #[inline]
    pub fn function_attrs(&self, id: GlobalId) -> AttrList {
        let inferred = self.entries.get(id).and_then(Entry::published_attrs);
        inferred.or_else(|| self.global(id).as_function().map(|header| header.attrs)).unwrap_or_default()
    }

    /// The attributes at one place of a function.
    #[inline]
    pub fn attrs_of(&self, id: GlobalId, place: AttrPlace) -> &Attrs {
        self.cx.attrs_at(self.function_attrs(id), place)
    }

    /// A function's body; `None` for a declaration, and while the body is unread or taken out.
    pub fn body(&self, id: GlobalId) -> Option<&Function> {
        self.entries.get(id)?.body.as_deref()
    }

    /// Takes a body out, so that it can be edited while the module is shared.
    pub fn take_body(&mut self, id: GlobalId) -> Option<Function> {
        let entry = self.entries.get_mut(id)?;
        entry.outline.take();
        entry.body.take().map(|body| *body)
    }

    /// The globals that a function's body mentions; none without a body. They are found once for each body.
    pub fn outline(&self, id: GlobalId) -> &Outline {
        static EMPTY: Outline = Outline { mentions: Vec::new(), has_must_tail: false };
        let entry = self.entries.get(id).and_then(|entry| Some((&entry.outline, entry.body.as_deref()?)));
        entry.map_or(&EMPTY, |(outline, body)| outline.get_or_init(|| body.outline(&self.cx)))
    }

    /// Saves [`Module::outline`] the search. `outline` must be that of the body which the module now holds.
    pub fn supply_outline(&self, id: GlobalId, outline: Outline) {
        _ = self.entries[id].outline.set(outline);
    }

    /// The metadata of the function that a body belongs to, `!dbg` included.
    ///
    /// Bitcode keeps it with the body, so the global lacks it until [`Module::set_body`].
    pub fn function_attachments(&self, body: &Function) -> Attachments {
        match body.header_attachments {
            Attachments::EMPTY => self.global(body.id()).attachments,
            attachments => attachments,
        }
    }

    /// Gives a function its body, which makes it a definition.
    pub fn set_body(&mut self, mut body: Function) {
        let attachments = self.function_attachments(&body);
        body.header_attachments = Attachments::EMPTY;
        let entry = &mut self.entries[body.id()];
        entry.global.attachments = attachments;
        entry.global.as_function_mut().expect("a body belongs to a function").is_definition = true;
        (entry.body, entry.outline) = (Some(Box::new(body)), OnceLock::new());
    }

    /// The value of an entry of `!llvm.module.flags`.
    pub fn flag(&self, name: &str) -> Option<MdRef> {
        let flags = self.named_metadata.iter().find(|named| &*named.name == b"llvm.module.flags")?;
        flags.operands.iter().find_map(|&flag| match *self.cx.md_operands(flag) {
            [_, Some(key), value] if self.cx.md_string(key) == Some(name.as_bytes()) => value,
            _ => None,
        })
    }

    /// The value of an integer entry of `!llvm.module.flags`.
    pub fn int_flag(&self, name: &str) -> Option<u64> {
        self.cx.as_u64(self.cx.md_const(self.flag(name)?)?)
    }
}
