//! The encoding of lists of ranges and of locations.

use gimli::constants::*;

use super::output::{Address, Output};

/// A stretch of code, in a list of ranges or of locations.
#[derive(Clone, Copy)]
pub(super) enum Stretch {
    /// From the list's base address.
    Offsets(u32, u32),
    Addresses(Address, Address),
    Sized(Address, u32),
}

/// The kinds of entry that both kinds of list have, under different numbers.
pub(super) struct ListCodes {
    base: u8,
    offsets: u8,
    addresses: u8,
    sized: u8,
}

impl ListCodes {
    pub(super) const RANGES: Self = Self {
        base: DW_RLE_base_address.0,
        offsets: DW_RLE_offset_pair.0,
        addresses: DW_RLE_start_end.0,
        sized: DW_RLE_start_length.0,
    };
    pub(super) const LOCATIONS: Self = Self {
        base: DW_LLE_base_address.0,
        offsets: DW_LLE_offset_pair.0,
        addresses: DW_LLE_start_end.0,
        sized: DW_LLE_start_length.0,
    };

    /// Starts a list, and gives its offset.
    pub(super) fn start(&self, out: &mut Output, base: Option<Address>) -> u32 {
        let offset = out.start_list();
        if let Some(base) = base {
            out.bytes.push(self.base);
            out.address(base);
        }
        offset
    }

    pub(super) fn write(&self, out: &mut Output, stretch: Stretch) {
        match stretch {
            Stretch::Offsets(start, end) => {
                out.bytes.push(self.offsets);
                out.number(start);
                out.number(end);
            }
            Stretch::Addresses(start, end) => {
                out.bytes.push(self.addresses);
                out.address(start);
                out.address(end);
            }
            Stretch::Sized(start, size) => {
                out.bytes.push(self.sized);
                out.address(start);
                out.number(size);
            }
        }
    }
}
