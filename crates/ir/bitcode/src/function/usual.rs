//! The abbreviations that LLVM gives its commonest instructions.
//!
//! A record in one of them is decoded from one load, by a copy of [`FunctionReader::record`] that is compiled for
//! that code and that number of fields. Any other record, valid or not, is left to the general decoder.

use quillon_ir::Function;

use super::FunctionReader;
use crate::bitstream::Expected::{Fixed, Vbr4, Vbr6};
use crate::bitstream::{Block, Fields, MAX_EXPECTED, Stream};
use crate::codes::{block, function as code};
use crate::error::Result;

/// Abbreviations with higher numbers are not looked at. LLVM defines about twenty.
const NUMBERS: usize = 32;

/// By the number of each abbreviation, its layout if that is a usual one, and the widths of its fields.
pub(super) struct UsualLayouts([(Option<Usual>, [u8; MAX_EXPECTED]); NUMBERS]);

macro_rules! usual_layouts {
    ($($name:ident = $code:ident $fields:expr,)*) => {
        #[derive(Clone, Copy)]
        enum Usual { $($name),* }

        impl UsualLayouts {
            pub(super) fn of(stream: &Stream) -> Self {
                let mut layouts = [(None, [0; MAX_EXPECTED]); NUMBERS];
                for (number, abbreviation) in stream.inherited(block::FUNCTION) {
                    let Some(layout) = layouts.get_mut(number as usize) else { break };
                    $(if let Some(widths) = abbreviation.widths_as(code::$code, &$fields) {
                        *layout = (Some(Usual::$name), widths);
                    })*
                }
                Self(layouts)
            }
        }

        impl FunctionReader<'_, '_> {
            /// Reads records for as long as they are usual.
            #[inline(always)]
            pub(super) fn usual_records(&mut self, body: &mut Function, block: &mut Block) -> Result<()> {
                loop {
                    let (number, word) = block.peek();
                    let Some(&(Some(usual), widths)) = self.usual.0.get(number as usize) else { return Ok(()) };
                    match usual {
                        $(Usual::$name => match block.read_expected(word, $fields, widths) {
                            Some(fields) => self.record(body, code::$code, Fields(&fields))?,
                            None => return Ok(()),
                        })*
                    }
                }
            }
        }
    };
}

usual_layouts! {
    Load = LOAD [Vbr6, Fixed, Vbr4, Fixed],
    Store = STORE [Vbr6, Vbr6, Vbr4, Fixed],
    Jump = BR [Vbr6],
    Branch = BR [Vbr6, Vbr6, Vbr6],
    Compare = CMP2 [Vbr6, Vbr6, Fixed],
    Cast = CAST [Vbr6, Fixed, Fixed],
    Binary = BINOP [Vbr6, Vbr6, Fixed],
    FlaggedBinary = BINOP [Vbr6, Vbr6, Fixed, Fixed],
}
