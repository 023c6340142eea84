//! Numbers at any bit position.
//!
//! Reading past the end of the buffer gives zeros and never fails, which keeps checks off the hot path.
//! Zeros end a variable-width number and a block, so whoever reads a record checks the position once, after it.

use crate::error::{Error, Result};

/// How many bits of [`Bits::peek`] are always valid.
pub(super) const PEEK_BITS: u32 = 57;

#[derive(Clone, Copy)]
pub(crate) struct Bits<'a> {
    bytes: &'a [u8],
    pub(super) position: usize,
}

impl<'a> Bits<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub(super) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub(crate) fn is_past_end(&self) -> bool {
        self.position > self.bytes.len() * 8
    }

    #[inline(always)]
    pub(super) fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(&chunk) => u64::from_le_bytes(chunk),
            None => last_word(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    /// A number of up to 32 bits.
    #[inline(always)]
    pub(super) fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// A number in chunks of 2 to 32 bits, whose top bits say that another chunk follows.
    #[inline(always)]
    pub(crate) fn vbr(&mut self, width: u32) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let (mut value, mut shift) = (chunk & (more - 1), 0);
        while chunk & more != 0 {
            shift += width - 1;
            if shift >= u64::BITS {
                return Err(Error::malformed("a number is wider than 64 bits"));
            }
            chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
        }
        Ok(value)
    }

    /// Fills `out` with numbers in chunks of six bits, taking several from each load.
    #[inline(always)]
    pub(super) fn vbr6_run(&mut self, out: &mut [u64]) -> Result<()> {
        let (mut word, mut used) = (self.peek(), 0);
        for slot in out {
            if used > PEEK_BITS - 18 {
                self.position += used as usize;
                (word, used) = (self.peek(), 0);
            }
            let Some((number, length)) = short_vbr6(word) else {
                std::hint::cold_path();
                self.position += used as usize;
                *slot = self.vbr(6)?;
                (word, used) = (self.peek(), 0);
                continue;
            };
            *slot = number;
            word >>= length;
            used += length;
        }
        self.position += used as usize;
        Ok(())
    }

    pub(super) fn align_to_word(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

/// The number at the start of `word` and its length in bits, if that is at most three chunks of six.
#[inline(always)]
pub(super) fn short_vbr6(word: u64) -> Option<(u64, u32)> {
    const FIRST_THREE_FLAGS: u64 = 0b100000_100000_100000;
    let last_chunks = std::num::NonZeroU64::new(!word & FIRST_THREE_FLAGS)?;
    // Lengths are unpredictable, so the chunks are joined without a branch.
    let chunks = word & (last_chunks.get() ^ (last_chunks.get() - 1));
    Some((chunks & 31 | chunks >> 1 & 31 << 5 | chunks >> 2 & 31 << 10, last_chunks.trailing_zeros() + 1))
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    let rest = bytes.get(start..).unwrap_or_default();
    let mut word = [0; 8];
    word[..rest.len()].copy_from_slice(rest);
    u64::from_le_bytes(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode_vbr6(numbers: &[u64]) -> Vec<u8> {
        let mut bits = Vec::new();
        for &number in numbers {
            let chunks = (u64::BITS - number.leading_zeros()).div_ceil(5).max(1);
            for chunk in 0..chunks {
                bits.extend((0..5).map(|bit| number.unbounded_shr(chunk * 5 + bit) as u8 & 1));
                bits.push(u8::from(chunk + 1 < chunks));
            }
        }
        bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |sum, bit| sum << 1 | bit)).collect()
    }

    #[test]
    fn runs_decode_numbers_of_every_length_up_to_the_last_byte() {
        let numbers: Vec<u64> = (0..64).flat_map(|bit| [1 << bit, 7, u64::MAX >> bit, 1000]).collect();
        for start in 0..numbers.len() {
            let bytes = encode_vbr6(&numbers[start..]);
            let (mut bits, mut decoded) = (Bits::new(&bytes), vec![0; numbers.len() - start]);
            bits.vbr6_run(&mut decoded).unwrap();
            assert_eq!((&decoded[..], bits.position.div_ceil(8)), (&numbers[start..], bytes.len()));
        }
    }

    #[test]
    fn an_endless_number_is_refused() {
        assert!(Bits::new(&[0xff; 32]).vbr(6).is_err());
    }
}
