//! Objects and their bytes.
//!
//! Each object has a slot of the address space to itself, so an address names at most one. It starts at an
//! odd multiple of its alignment, so that code which assumes more is caught. A global's slot follows from
//! its name, which keeps its address the same in two versions of a module.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use quillon_arith::ApInt;
use quillon_ir::{Align, Block, GlobalId};

use crate::{Bits, Stop, Val};

const SLOT_BITS: u32 = 34;
/// Slots below this are for named objects; the stack and the heap count up from it.
const FIRST_LOCAL: u32 = 1 << 20;
/// The most bytes that may be allocated and not freed.
const MAX_BYTES: u64 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectId(u32);

impl ObjectId {
    /// Whether the address is the implementation's choice, which a transformation may change.
    pub(crate) fn is_local(self) -> bool {
        self.0 >= FIRST_LOCAL
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Byte {
    pub value: u8,
    pub undef: u8,
    pub poison: bool,
    pub origin: Option<ObjectId>,
}

impl Byte {
    pub(crate) const UNDEF: Self = Self { undef: 0xff, ..Self::of(0) };
    pub(crate) const POISON: Self = Self { poison: true, ..Self::of(0) };

    pub(crate) const fn of(value: u8) -> Self {
        Self { value, undef: 0, poison: false, origin: None }
    }

    fn to_val(self) -> Val {
        let [value, undef] = [self.value, self.undef].map(|bits| ApInt::new(8, bits.into()));
        if self.poison { Val::Poison } else { Val::Bits(Bits { value, undef, origin: self.origin }) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A variable that the world outside can see.
    Visible,
    Private,
    Constant,
    Function(GlobalId),
    Label(GlobalId, Block),
    Stack,
    /// On the stack, outside its lifetime markers.
    Dormant,
    Heap,
    Freed,
}

pub(crate) struct Object {
    pub kind: Kind,
    pub start: u64,
    pub size: u64,
    pub bytes: Vec<Byte>,
    name: String,
}

#[derive(Default)]
pub(crate) struct Memory {
    objects: BTreeMap<ObjectId, Object>,
    locals: u32,
    used: u64,
}

/// The contents of the memory that the world outside can see, by the name of each object.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Snapshot(BTreeMap<String, Vec<Byte>>);

pub(crate) fn stable_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Memory {
    /// Makes an object of undef bytes and returns its address. Stack and heap objects have no name.
    pub(crate) fn allocate(
        &mut self,
        name: Option<&str>,
        kind: Kind,
        size: u64,
        align: Align,
    ) -> Result<Bits, Stop> {
        self.used = self.used.checked_add(size).filter(|&used| used <= MAX_BYTES).ok_or(Stop::OutOfBudget)?;
        let id = match name {
            Some(name) => {
                let first = 1 + stable_hash(name) as u32 % (FIRST_LOCAL / 2);
                (first..FIRST_LOCAL)
                    .map(ObjectId)
                    .find(|id| !self.objects.contains_key(id))
                    .ok_or(Stop::OutOfBudget)?
            }
            None => {
                self.locals += 1;
                ObjectId(FIRST_LOCAL + self.locals)
            }
        };
        let start = (u64::from(id.0) << SLOT_BITS) + align.bytes();
        let name = name.unwrap_or_default().to_owned();
        self.objects.insert(id, Object { kind, start, size, bytes: vec![Byte::UNDEF; size as usize], name });
        Ok(Bits { value: ApInt::from_u64(64, start), undef: ApInt::zero(64), origin: Some(id) })
    }

    pub(crate) fn free(&mut self, pointer: &Bits) {
        if let Some(object) = self.object(pointer) {
            object.kind = Kind::Freed;
            self.used -= std::mem::take(&mut object.bytes).len() as u64;
        }
    }

    /// The object that a pointer may access, alive or not.
    pub(crate) fn object(&mut self, pointer: &Bits) -> Option<&mut Object> {
        let by_address = || ObjectId((pointer.value.word(0) >> SLOT_BITS) as u32);
        self.objects.get_mut(&pointer.origin.unwrap_or_else(by_address))
    }

    /// The object that a pointer points to the start of.
    pub(crate) fn object_at(&mut self, pointer: &Val) -> Option<&mut Object> {
        let address = pointer.as_int()?.to_u64()?;
        self.object(pointer.bits()?).filter(|object| object.start == address)
    }

    /// The bytes that an access touches, and the kind of their object.
    fn bytes(&mut self, pointer: &Val, size: u64, align: Align) -> Result<(&mut [Byte], Kind), Stop> {
        let (Some(address), Some(bits)) = (pointer.as_int().map(|address| address.word(0)), pointer.bits())
        else {
            return Err(Stop::undefined("access through an undef or poison pointer"));
        };
        let object = self.object(bits).ok_or_else(|| Stop::undefined("access to no object"))?;
        if object.kind == Kind::Freed {
            return Err(Stop::undefined("access to a freed object"));
        }
        if address % align.bytes() != 0 {
            return Err(Stop::undefined("misaligned access"));
        }
        let offset = address.wrapping_sub(object.start) as usize;
        let bytes = object.bytes.get_mut(offset..).and_then(|rest| rest.get_mut(..size as usize));
        Ok((bytes.ok_or_else(|| Stop::undefined("access out of bounds"))?, object.kind))
    }

    pub(crate) fn read(&mut self, pointer: &Val, size: u64, align: Align) -> Result<Vec<Byte>, Stop> {
        let (bytes, kind) = self.bytes(pointer, size, align)?;
        Ok(if kind == Kind::Dormant { vec![Byte::POISON; bytes.len()] } else { bytes.to_vec() })
    }

    pub(crate) fn writable(&mut self, pointer: &Val, size: u64, align: Align) -> Result<&mut [Byte], Stop> {
        match self.bytes(pointer, size, align)? {
            (_, Kind::Constant) => Err(Stop::undefined("write to a constant")),
            (_, Kind::Dormant) => Err(Stop::undefined("write to an object outside its lifetime")),
            (bytes, _) => Ok(bytes),
        }
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let named = self.objects.range(..ObjectId(FIRST_LOCAL)).map(|entry| entry.1);
        Snapshot(
            named.filter(|o| o.kind == Kind::Visible).map(|o| (o.name.clone(), o.bytes.clone())).collect(),
        )
    }
}

/// The value with the addresses of stack and heap objects made undef, as a transformation may move those.
pub(crate) fn without_local_addresses(value: &Val) -> Val {
    match value {
        Val::Bits(bits) if bits.origin.is_some_and(ObjectId::is_local) => Val::undef(bits.value.width()),
        Val::Elements(elements) => Val::Elements(elements.iter().map(without_local_addresses).collect()),
        _ => value.clone(),
    }
}

impl Snapshot {
    /// The bytes of the object with this name.
    pub fn bytes(&self, name: &str) -> Option<Vec<Val>> {
        Some(self.0.get(name)?.iter().map(|byte| byte.to_val()).collect())
    }

    pub(crate) fn size(&self) -> u64 {
        self.0.values().map(|bytes| bytes.len() as u64).sum()
    }

    /// The first byte of some real memory that does not refine this, in words. `memory` gives an object's bytes
    /// from its name and size.
    pub fn difference_from(&self, mut memory: impl FnMut(&str, usize) -> Vec<u8>) -> Option<String> {
        let read = |(name, bytes): (&String, &Vec<Byte>)| {
            (name.clone(), memory(name, bytes.len()).into_iter().map(Byte::of).collect())
        };
        Self(self.0.iter().map(read).collect()).difference(self)
    }

    /// The first byte that does not refine the one in `source`, in words.
    pub(crate) fn difference(&self, source: &Self) -> Option<String> {
        source.0.iter().find_map(|(name, expected)| {
            let Some(found) = self.0.get(name) else { return Some(format!("`{name}` is gone")) };
            let mut changed = found.iter().zip(expected).enumerate().filter(|(_, (a, b))| a != b);
            changed.find_map(|(offset, (found, expected))| {
                let (found, expected) = (found.to_val(), without_local_addresses(&expected.to_val()));
                (!found.refines(&expected))
                    .then(|| format!("byte {offset} of `{name}` is {found:?}, not {expected:?}"))
            })
        })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}
