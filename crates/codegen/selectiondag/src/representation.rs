//! How a value of any type is held in values of a target's legal types.

use quillon_ir::Type;

/// One step from a type towards legal ones. Where the parts are not legal, they have a step of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Representation {
    /// As it is.
    Legal,
    /// An integer in legal ones, least significant first: promoted if there is one, otherwise expanded.
    /// The bits above its width are unspecified.
    Limbs {
        /// The type of each.
        limb: Type,
        /// How many there are.
        count: u32,
    },
    /// A float, or a vector of them, softened to this integer type of the same shape.
    Bits(Type),
    /// A vector of `i1` as integer lanes that are all ones or all zeros. Each value has the lane width
    /// that suits it; this type is for calls, and for where nothing suggests another.
    Mask(Type),
    /// A vector split into legal ones. The last is widened with unspecified lanes.
    Chunks {
        /// The type of each.
        chunk: Type,
        /// How many there are.
        count: u32,
    },
    /// A vector scalarised into its lanes.
    Lanes,
}

/// The legal types of a target, and what follows from them for all other types.
#[derive(Clone, Copy, Debug)]
pub struct LegalTypes<'a>(pub &'a [Type]);

impl LegalTypes<'_> {
    /// Whether a type is legal.
    #[inline]
    pub fn contains(self, ty: Type) -> bool {
        self.0.contains(&ty)
    }

    /// The narrowest type of a family that has at least `bits`, or else the widest.
    fn fitting(self, bits: u32, in_family: impl Fn(Type) -> bool) -> Option<Type> {
        let family = self.0.iter().copied().filter(|&ty| in_family(ty));
        let large_enough = family.clone().filter(|ty| ty.bits() >= bits).min_by_key(|ty| ty.bits());
        large_enough.or_else(|| family.max_by_key(|ty| ty.bits()))
    }

    /// The widest legal integer.
    pub fn word(self) -> Type {
        self.fitting(u32::MAX, Type::is_int).expect("a target has integers")
    }

    /// The shortest legal vector with room for this many such lanes, or else the longest.
    pub fn vector_of(self, lane: Type, lanes: u32) -> Option<Type> {
        self.fitting(lane.bits() * lanes, |ty| ty.is_vector() && ty.scalar() == lane)
    }

    /// How a type is held.
    pub fn representation(self, ty: Type) -> Representation {
        if self.contains(ty) {
            return Representation::Legal;
        } else if ty.is_int() {
            let limb = self.fitting(ty.bits(), Type::is_int).expect("a target has integers");
            return Representation::Limbs { limb, count: ty.bits().div_ceil(limb.bits()) };
        }
        let (bits, lanes) = (Type::int(ty.scalar_bits()), ty.lanes());
        match self.vector_of(ty.scalar(), lanes) {
            _ if !ty.is_vector() => Representation::Bits(bits),
            _ if lanes == 1 => Representation::Lanes,
            Some(chunk) => Representation::Chunks { chunk, count: lanes.div_ceil(chunk.lanes()) },
            None if bits == Type::I1 => self.mask_for(ty).map_or(Representation::Lanes, Representation::Mask),
            None if self.vector_of(bits, lanes).is_some() => Representation::Bits(ty.with_scalar(bits)),
            None => Representation::Lanes,
        }
    }

    /// The mask whose lanes best fill the smallest vector register.
    fn mask_for(self, ty: Type) -> Option<Type> {
        let vectors = self.0.iter().filter(|ty| ty.is_vector() && ty.scalar().is_int());
        let best = vectors.min_by_key(|vector| {
            (vector.bits(), vector.lanes() < ty.lanes(), vector.lanes().abs_diff(ty.lanes()))
        })?;
        Some(ty.with_scalar(best.scalar()))
    }

    /// The legal type of the parts that hold a value within a function, and how many there are.
    pub fn parts(self, ty: Type) -> (Type, u32) {
        match self.representation(ty) {
            Representation::Legal => (ty, 1),
            Representation::Limbs { limb: part, count } | Representation::Chunks { chunk: part, count } => {
                (part, count)
            }
            Representation::Bits(holder) | Representation::Mask(holder) => self.parts(holder),
            Representation::Lanes => {
                let (part, count) = self.parts(ty.scalar());
                (part, count * ty.lanes())
            }
        }
    }

    /// The values that a call passes in place of one of this type, where that is not just its parts:
    /// a mask that fills one register has a fixed width, and any other goes as bytes. A vector of odd
    /// length goes lane by lane, unless it would just fill a register when rounded up.
    pub fn passed_as(self, ty: Type) -> Option<(Type, u32)> {
        let lanes = ty.lanes();
        match self.representation(ty) {
            Representation::Mask(holder) if self.contains(holder) => Some((holder, 1)),
            Representation::Mask(_) => Some((Type::I8, lanes)),
            Representation::Chunks { chunk, .. }
                if !lanes.is_power_of_two() && chunk.lanes() != lanes.next_power_of_two() =>
            {
                Some((ty.scalar(), lanes))
            }
            _ => None,
        }
    }

    /// The legal types that a call passes or returns for one value.
    pub fn call_parts(self, ty: Type) -> std::iter::RepeatN<Type> {
        let (mut ty, mut values) = (ty, 1);
        while let Some((passed, count)) = self.passed_as(ty) {
            (ty, values) = (passed, values * count);
        }
        let (part, count) = self.parts(ty);
        std::iter::repeat_n(part, (values * count) as usize)
    }
}
