//! The data layout string, and the sizes, alignments and offsets that follow from it.

use crate::{Context, MAX_TYPE_DEPTH, Type, TypeKind};

/// A power of two number of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Align(u8);

impl Align {
    /// No alignment.
    pub const ONE: Self = Self(0);
    /// The greatest alignment that the IR allows.
    pub const MAX: Self = Self(32);

    /// `bytes` as an alignment, if it is a power of two up to [`Align::MAX`].
    pub const fn new(bytes: u64) -> Option<Self> {
        if bytes.is_power_of_two() { Self::from_log2(bytes.trailing_zeros()) } else { None }
    }

    /// The alignment of `2^log2` bytes, up to [`Align::MAX`].
    pub const fn from_log2(log2: u32) -> Option<Self> {
        if log2 <= Self::MAX.0 as u32 { Some(Self(log2 as u8)) } else { None }
    }

    /// The smallest alignment that is at least `bytes`, up to [`Align::MAX`].
    pub const fn covering(bytes: u64) -> Self {
        if bytes >= Self::MAX.bytes() {
            Self::MAX
        } else {
            Self(bytes.next_power_of_two().trailing_zeros() as u8)
        }
    }

    /// The number of bytes.
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The base-two logarithm of the number of bytes.
    pub const fn log2(self) -> u32 {
        self.0 as u32
    }

    /// What is known of an address `offset` bytes from one with this alignment.
    pub fn at_offset(self, offset: u64) -> Self {
        Self(self.0.min(offset.trailing_zeros() as u8))
    }

    /// `size`, rounded up to a multiple of this alignment.
    pub const fn round_up(self, size: u64) -> u64 {
        size.wrapping_add(self.bytes() - 1) & !(self.bytes() - 1)
    }
}

/// The largest size of any type, in bytes.
pub const MAX_TYPE_BYTES: u64 = i64::MAX as u64;

/// A malformed part of a data layout string.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid data layout specification `{0}`")]
pub struct DataLayoutError(String);

/// The types whose extents are asked for all the time.
const COMMON_TYPES: [Type; 4] = [Type::I8, Type::I32, Type::I64, Type::PTR];

#[derive(Clone, Copy, Debug)]
struct PointerSpec {
    address_space: u32,
    bits: u32,
    index_bits: u32,
    align: Align,
}

/// Alignments by width in bits, sorted by width.
#[derive(Clone, Debug)]
struct AlignTable(Vec<(u32, Align)>);

impl AlignTable {
    fn natural(widths: &[u32]) -> Self {
        Self(widths.iter().map(|&bits| (bits, Align::covering(u64::from(bits).div_ceil(8)))).collect())
    }

    fn set(&mut self, bits: u32, align: Align) {
        match self.0.binary_search_by_key(&bits, |entry| entry.0) {
            Ok(at) => self.0[at].1 = align,
            Err(at) => self.0.insert(at, (bits, align)),
        }
    }

    fn exact_or_natural(&self, bits: u64) -> Align {
        let listed = self.0.iter().find(|entry| u64::from(entry.0) == bits);
        listed.map_or(Align::covering(bits.div_ceil(8)), |entry| entry.1)
    }

    fn next_wider_or_widest(&self, bits: u32) -> Align {
        self.0.iter().find(|entry| entry.0 >= bits).or(self.0.last()).map_or(Align::ONE, |entry| entry.1)
    }
}

/// How a target lays data out in memory.
#[derive(Clone, Debug)]
pub struct DataLayout {
    text: String,
    big_endian: bool,
    /// Address space 0 comes first.
    pointers: Vec<PointerSpec>,
    ints: AlignTable,
    floats: AlignTable,
    vectors: AlignTable,
    aggregate: Align,
    native_ints: Vec<u32>,
    /// Of [`COMMON_TYPES`].
    common: [Extent; COMMON_TYPES.len()],
}

/// The layout of x86-64 Linux, which a module without a layout string gets. Its text stays empty.
impl Default for DataLayout {
    fn default() -> Self {
        static PARSED: std::sync::LazyLock<DataLayout> = std::sync::LazyLock::new(|| {
            let layout = DataLayout::parse(DataLayout::X86_64).expect("the built-in layout is well formed");
            DataLayout { text: String::new(), ..layout }
        });
        PARSED.clone()
    }
}

impl DataLayout {
    /// The layout string of x86-64 Linux.
    pub const X86_64: &str =
        "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

    /// Reads a `target datalayout` string.
    pub fn parse(text: &str) -> Result<Self, DataLayoutError> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        let mut layout = Self {
            text: text.to_owned(),
            big_endian: false,
            pointers: vec![PointerSpec { address_space: 0, bits: 64, index_bits: 64, align: Align(3) }],
            ints: AlignTable::natural(&[1, 8, 16, 32]),
            floats: AlignTable::natural(&[]),
            vectors: AlignTable::natural(&[]),
            aggregate: Align::ONE,
            native_ints: Vec::new(),
            common: Default::default(),
        };
        layout.ints.set(64, Align(2));
        for spec in text.split('-') {
            layout.apply(spec).ok_or_else(|| DataLayoutError(spec.to_owned()))?;
        }
        let (int, pointer) =
            (|bits| Extent::of(bits, layout.ints.next_wider_or_widest(bits)), layout.pointer(0));
        layout.common =
            [Extent::of(8, Align::ONE), int(32), int(64), Extent::of(pointer.bits, pointer.align)];
        Ok(layout)
    }

    fn apply(&mut self, spec: &str) -> Option<()> {
        let (letter, rest) = spec.split_at_checked(1)?;
        let numbers = |text: &str| -> Option<Vec<u32>> {
            text.split(':').map(|n| if n.is_empty() { Some(0) } else { n.parse().ok() }).collect()
        };
        let align = |bits: u32| if bits == 0 { Some(Align::ONE) } else { Align::new(u64::from(bits / 8)) };
        match letter {
            "e" | "E" if rest.is_empty() => self.big_endian = letter == "E",
            "p" => {
                let fields = numbers(rest.trim_start_matches(['u', 'e']))?;
                let &[address_space, bits @ 1..=1024, abi, ..] = &fields[..] else { return None };
                let index_bits = fields.get(4).copied().unwrap_or(bits);
                (1..=bits).contains(&index_bits).then_some(())?;
                self.pointers.retain(|pointer| pointer.address_space != address_space);
                self.pointers.push(PointerSpec { address_space, bits, index_bits, align: align(abi)? });
                self.pointers.sort_by_key(|pointer| pointer.address_space);
            }
            "i" | "f" | "v" | "a" => {
                let &[bits, abi, ..] = &numbers(rest)?[..] else { return None };
                match letter {
                    "i" => self.ints.set(bits, align(abi)?),
                    "f" => self.floats.set(bits, align(abi)?),
                    "v" => self.vectors.set(bits, align(abi)?),
                    _ => self.aggregate = align(abi)?,
                }
            }
            "n" if !rest.starts_with('i') => self.native_ints = numbers(rest)?,
            // Mangling, stack and function alignment, and special address spaces place no data.
            "n" | "m" | "S" | "F" | "P" | "A" | "G" | "s" => {}
            _ => return None,
        }
        Some(())
    }

    /// The string that this layout was read from.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the most significant byte comes first.
    pub fn is_big_endian(&self) -> bool {
        self.big_endian
    }

    /// Whether the target's registers hold integers of this width.
    pub fn is_native_int(&self, bits: u32) -> bool {
        self.native_ints.contains(&bits)
    }

    #[inline]
    fn pointer(&self, address_space: u32) -> &PointerSpec {
        self.pointers
            .iter()
            .find(|pointer| pointer.address_space == address_space)
            .unwrap_or(&self.pointers[0])
    }

    /// The width of a pointer.
    #[inline]
    pub fn pointer_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).bits
    }

    /// The width at which offsets from a pointer are computed.
    #[inline]
    pub fn index_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).index_bits
    }
}

/// The cached layout of an array or a structure.
pub(crate) struct TypeLayout {
    extent: Extent,
    depth: u32,
    offsets: Box<[u64]>,
}

/// The room that a type takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// The distance between neighbours in an array, padding included.
    pub size: u64,
    /// The alignment that the ABI gives it.
    pub align: Align,
}

impl Extent {
    fn of(bits: u32, align: Align) -> Self {
        Self { size: align.round_up(bits.div_ceil(8).into()), align }
    }
}

/// Sizes and offsets. For a type without a size, which the verifier keeps out of memory, they are zero.
impl Context {
    /// The bits of a scalar or a vector, pointers included.
    #[inline]
    pub fn bits_of(&self, ty: Type) -> u32 {
        match ty {
            Type::PTR => self.layout.pointers[0].bits,
            _ if ty.is_int() => ty.bits(),
            _ => self.bits_of_any(ty),
        }
    }

    #[inline(never)]
    fn bits_of_any(&self, ty: Type) -> u32 {
        match ty.address_space() {
            Some(space) => self.layout.pointer_bits(space) * ty.lanes(),
            None => ty.bits(),
        }
    }

    /// A type's size and alignment; `None` if it is opaque, scalable, not data, or past the limits.
    #[inline]
    pub fn extent(&self, ty: Type) -> Option<Extent> {
        match ty {
            _ if ty.is_aggregate() => Some(self.aggregate_layout(ty, 0)?.extent),
            _ => {
                // An index, since these types follow each other in no pattern.
                let index = COMMON_TYPES
                    .iter()
                    .zip(1..)
                    .map(|(&common, at)| usize::from(ty == common) * at)
                    .sum::<usize>();
                self.layout.common.get(index.wrapping_sub(1)).copied().or_else(|| self.packed_extent(ty))
            }
        }
    }

    #[inline(never)]
    fn packed_extent(&self, ty: Type) -> Option<Extent> {
        let bits = self.bits_of(ty);
        let align = match ty.kind() {
            TypeKind::Int => self.layout.ints.next_wider_or_widest(bits),
            TypeKind::Float => self.layout.floats.exact_or_natural(bits.into()),
            TypeKind::Ptr => self.layout.pointer(ty.address_space()?).align,
            TypeKind::Vector => self.layout.vectors.exact_or_natural(bits.into()),
            _ => return None,
        };
        Some(Extent::of(bits, align))
    }

    /// The distance between neighbours of this type in an array.
    #[inline]
    pub fn size_of(&self, ty: Type) -> u64 {
        self.extent(ty).unwrap_or_default().size
    }

    /// The alignment that the ABI gives a type.
    #[inline]
    pub fn align_of(&self, ty: Type) -> Align {
        self.extent(ty).unwrap_or_default().align
    }

    /// The bytes that a load or a store of this type touches.
    #[inline]
    pub fn store_size_of(&self, ty: Type) -> u64 {
        if ty.is_aggregate() { self.size_of(ty) } else { self.bits_of(ty).div_ceil(8).into() }
    }

    /// Whether a value of this type holds every bit of the bytes that a store of it writes.
    #[inline]
    pub fn fills_its_bytes(&self, ty: Type) -> bool {
        !ty.is_aggregate() && self.bits_of(ty).is_multiple_of(8)
    }

    /// Where each field of a structure starts; empty for other types.
    #[inline]
    pub fn field_offsets(&self, ty: Type) -> &[u64] {
        if ty.is_aggregate() {
            self.aggregate_layout(ty, 0).map_or(&[], |layout| &layout.offsets)
        } else {
            &[]
        }
    }

    /// Where a field of a structure, or an element of an array, starts.
    pub fn element_offset(&self, ty: Type, index: u64) -> u64 {
        match self.array_parts(ty) {
            Some((element, _)) => self.size_of(element).wrapping_mul(index),
            None => self.field_offsets(ty).get(index as usize).copied().unwrap_or(0),
        }
    }

    #[inline]
    fn aggregate_layout(&self, ty: Type, nesting: u32) -> Option<&TypeLayout> {
        self.type_entry(ty).layout.get().or_else(|| self.first_layout(ty, nesting))
    }

    #[cold]
    fn first_layout(&self, ty: Type, nesting: u32) -> Option<&TypeLayout> {
        self.compute_layout(ty, nesting).map(|layout| self.type_entry(ty).layout.get_or_init(|| layout))
    }

    /// `nesting` stops the recursion; the stored depth makes the verdict the same whatever is cached.
    #[cold]
    fn compute_layout(&self, ty: Type, nesting: u32) -> Option<TypeLayout> {
        (nesting < MAX_TYPE_DEPTH).then_some(())?;
        let mut depth = 1;
        let mut member = |member: Type| {
            if !member.is_aggregate() {
                return self.packed_extent(member);
            }
            let layout = self.aggregate_layout(member, nesting + 1)?;
            depth = depth.max(layout.depth + 1);
            Some(layout.extent)
        };
        let mut offsets = Vec::new();
        let extent = if let Some((element, len)) = self.array_parts(ty) {
            let element = member(element)?;
            Extent { size: element.size.checked_mul(len)?, align: element.align }
        } else {
            let body = self.struct_body(ty)?;
            let (mut size, mut align) = (0u64, if body.packed { Align::ONE } else { self.layout.aggregate });
            for &field in &body.fields {
                let field = member(field)?;
                let field_align = if body.packed { Align::ONE } else { field.align };
                let offset = field_align.round_up(size);
                offsets.push(offset);
                size = offset.checked_add(field.size).filter(|&size| size <= MAX_TYPE_BYTES)?;
                align = align.max(field_align);
            }
            Extent { size: align.round_up(size), align }
        };
        (depth <= MAX_TYPE_DEPTH && extent.size <= MAX_TYPE_BYTES).then(|| TypeLayout {
            extent,
            depth,
            offsets: offsets.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StructBody;

    #[test]
    fn x86_64_sizes_follow_the_system_v_abi() {
        let cx = Context::default();
        let extent = |ty| (cx.size_of(ty), cx.align_of(ty).bytes());
        assert_eq!(extent(Type::F80), (16, 16));
        assert_eq!(extent(Type::int(24)), (4, 4));
        assert_eq!(extent(Type::int(129)), (32, 16));
        assert_eq!(extent(Type::vector(Type::I64, 3)), (32, 32));
        assert_eq!(extent(Type::vector(Type::I1, 12)), (2, 2));
        let fields = [Type::I8, Type::I64, Type::I16];
        assert_eq!(cx.field_offsets(cx.struct_type(&fields, false)), [0, 8, 16]);
        assert_eq!(extent(cx.struct_type(&fields, true)), (11, 1));
    }

    #[test]
    fn a_structure_that_holds_itself_has_no_size() {
        let cx = Context::default();
        let ty = cx.declare_struct(b"loop");
        assert!(cx.define_struct(ty, StructBody { fields: [ty, ty].into(), packed: false }));
        assert_eq!(cx.extent(ty), None);
    }

    #[test]
    fn a_malformed_layout_names_the_part() {
        assert_eq!(DataLayout::parse("e-i64:x").unwrap_err(), DataLayoutError("i64:x".into()));
    }
}
