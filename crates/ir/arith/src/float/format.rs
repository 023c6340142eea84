//! The floating-point formats.

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum FloatFormat {
    /// IEEE binary16.
    Half,
    /// The top half of a binary32.
    BFloat,
    /// IEEE binary32.
    Single,
    /// IEEE binary64.
    Double,
    /// The x87 80-bit format, whose integer bit is explicit.
    X87,
    /// IEEE binary128.
    Quad,
    /// PowerPC's sum of two doubles.
    PpcDouble,
}

impl FloatFormat {
    /// Every format, indexed by its discriminant.
    pub const ALL: [Self; 7] =
        [Self::Half, Self::BFloat, Self::Single, Self::Double, Self::X87, Self::Quad, Self::PpcDouble];

    /// The size of a value in bits.
    pub const fn bits(self) -> u32 {
        [16, 16, 32, 64, 80, 128, 128][self as usize]
    }

    /// The type's name in IR text.
    pub const fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"][self as usize]
    }

    /// The number of significant bits, the leading one included.
    pub const fn precision(self) -> u32 {
        [11, 8, 24, 53, 64, 113, 106][self as usize]
    }

    /// The exponent of the largest finite value.
    pub const fn max_exponent(self) -> i32 {
        [15, 127, 127, 1023, 16383, 16383, 1023][self as usize]
    }

    /// Whether every value of `other` is also a value of this format.
    pub const fn contains(self, other: Self) -> bool {
        if matches!(other, Self::PpcDouble) {
            return matches!(self, Self::PpcDouble);
        }
        self.precision() >= other.precision() && self.max_exponent() >= other.max_exponent()
    }
}
