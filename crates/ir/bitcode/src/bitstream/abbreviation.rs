//! Abbreviations: the record layouts that a file defines, compiled so that one loop decodes any scalar field.

use super::bits::{Bits, PEEK_BITS};
use crate::error::{Error, Result, ensure};

/// Literal fields take no room in the file, so their number must be bounded. LLVM uses about twenty.
const MAX_FIELDS: u64 = 128;
/// The most fields that an [`Expected`] layout has.
pub(crate) const MAX_EXPECTED: usize = 4;
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// A literal, fixed-width, variable-width or six-bit-character field.
#[derive(Clone, Copy, Default)]
pub(super) struct Scalar {
    /// A literal's value; zero otherwise.
    literal: u64,
    /// The bits of the first chunk.
    mask: u32,
    /// Bits of which any, if set, means that the first chunk is not the value.
    escape: u32,
    width: u32,
    is_char6: bool,
}

/// What follows the scalar fields.
#[derive(Clone, Copy)]
pub(super) enum Tail {
    None,
    Array(Scalar),
    Blob,
}

/// A field of a layout that a reader expects, and has code of its own for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expected {
    Fixed,
    Vbr4,
    Vbr6,
}

#[derive(Clone)]
pub(crate) struct Abbreviation {
    pub(super) code: Scalar,
    pub(super) fields: Box<[Scalar]>,
    pub(super) tail: Tail,
}

impl Scalar {
    fn fixed(width: u32) -> Self {
        Self { mask: ((1u64 << width) - 1) as u32, width, ..Self::default() }
    }

    pub(super) fn width(&self) -> u32 {
        self.width
    }

    pub(super) fn is_vbr6(&self) -> bool {
        self.escape == 32
    }

    /// Whether every value fits a byte.
    pub(super) fn is_byte(&self) -> bool {
        self.is_char6 || self.escape == 0 && self.width <= 8
    }

    #[inline(always)]
    pub(super) fn read(&self, bits: &mut Bits) -> Result<u64> {
        if self.width == 0 {
            Ok(self.literal)
        } else if self.is_char6 {
            Ok(CHAR6[bits.fixed(6) as usize].into())
        } else if self.escape != 0 {
            bits.vbr(self.width)
        } else {
            Ok(bits.fixed(self.width))
        }
    }

    /// Decodes one value for each field, taking several from each load.
    #[inline(always)]
    pub(super) fn read_all(fields: &[Self], bits: &mut Bits, out: &mut [u64]) -> Result<()> {
        let (mut word, mut used) = (bits.peek(), 0);
        for (field, slot) in fields.iter().zip(out) {
            let is_plain = word as u32 & field.escape == 0 && !field.is_char6;
            if is_plain && used + field.width <= PEEK_BITS {
                *slot = u64::from(word as u32 & field.mask) | field.literal;
                word >>= field.width;
                used += field.width;
            } else {
                bits.position += used as usize;
                *slot = field.read(bits)?;
                (word, used) = (bits.peek(), 0);
            }
        }
        bits.position += used as usize;
        Ok(())
    }
}

enum Encoding {
    Scalar(Scalar),
    Array,
    Blob,
}

impl Encoding {
    fn read(bits: &mut Bits) -> Result<Self> {
        if bits.fixed(1) == 1 {
            return Ok(Self::Scalar(Scalar { literal: bits.vbr(8)?, ..Scalar::default() }));
        }
        Ok(match bits.fixed(3) {
            kind @ (1 | 2) => match (kind, bits.vbr(5)?) {
                (1, width @ 0..=32) | (_, width @ 0) => Self::Scalar(Scalar::fixed(width as u32)),
                (_, width @ 2..=32) => {
                    Self::Scalar(Scalar { escape: 1 << (width - 1), ..Scalar::fixed(width as u32) })
                }
                _ => return Err(Error::malformed("an abbreviation has a field of an impossible width")),
            },
            3 => Self::Array,
            4 => Self::Scalar(Scalar { is_char6: true, ..Scalar::fixed(6) }),
            5 => Self::Blob,
            _ => return Err(Error::malformed("an abbreviation has an unknown encoding")),
        })
    }
}

impl Abbreviation {
    /// The widths of the fields, if they are as expected and the record's code is always `code`.
    pub(crate) fn widths_as(&self, code: u64, expected: &[Expected]) -> Option<[u8; MAX_EXPECTED]> {
        let kind = |field: &Scalar| match field.escape {
            _ if field.is_char6 || field.width == 0 => None,
            0 => Some(Expected::Fixed),
            8 => Some(Expected::Vbr4),
            32 => Some(Expected::Vbr6),
            _ => None,
        };
        let fits = (self.code.width, self.code.literal) == (0, code)
            && matches!(self.tail, Tail::None)
            && self.fields.iter().map(kind).eq(expected.iter().copied().map(Some));
        fits.then(|| std::array::from_fn(|index| self.fields.get(index).map_or(0, |field| field.width as u8)))
    }

    pub(super) fn read(bits: &mut Bits) -> Result<Self> {
        let count = bits.vbr(5)?;
        ensure((1..=MAX_FIELDS).contains(&count), "an abbreviation has no fields or too many")?;
        let Encoding::Scalar(code) = Encoding::read(bits)? else {
            return Err(Error::malformed("an abbreviation starts with an array or a blob"));
        };
        let (mut fields, mut tail) = (Vec::new(), Tail::None);
        for remaining in (1..count).rev() {
            match (Encoding::read(bits)?, remaining) {
                (Encoding::Scalar(field), _) => fields.push(field),
                (Encoding::Blob, 1) => tail = Tail::Blob,
                (Encoding::Array, 2) => {
                    tail = match Encoding::read(bits)? {
                        Encoding::Scalar(element) if element.width > 0 => Tail::Array(element),
                        _ => return Err(Error::malformed("an abbreviation has an impossible array element")),
                    };
                    break;
                }
                _ => return Err(Error::malformed("an array or a blob does not end its abbreviation")),
            }
        }
        Ok(Self { code, fields: fields.into(), tail })
    }
}
