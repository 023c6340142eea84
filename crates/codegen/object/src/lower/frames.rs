//! `.eh_frame`: one description for each function, after a common entry for each personality.

use gimli::constants::*;
use object::elf;
use quillon_ir::Align;
use quillon_machine::UnwindOp;

use super::Lowering;
use super::data::{push_signed, push_unsigned};
use crate::image::{Base, Content, Fixup, Handler, PieceId, SectionKey, SymbolId};

/// How the tables encode an address.
pub(crate) const POINTER_RELATIVE: u8 = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;
/// How they encode the address of a word that holds an address.
pub(crate) const POINTER_INDIRECT: u8 = DW_EH_PE_indirect.0 | POINTER_RELATIVE;

const STACK_POINTER: u8 = 7;
const RETURN_ADDRESS: u8 = 16;
/// Offsets of saved registers are multiples of this.
const DATA_FACTOR: i32 = -8;

/// What the descriptions that share a common entry agree on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Family {
    personality: Option<SymbolId>,
    is_signal_frame: bool,
}

struct Frame<'a> {
    piece: PieceId,
    start: u64,
    size: u32,
    unwind: &'a [(u32, UnwindOp)],
    handler: Option<Handler>,
    is_signal_frame: bool,
}

fn encode(unwind: &[(u32, UnwindOp)], out: &mut Vec<u8>) {
    let mut position = 0;
    for &(offset, op) in unwind {
        let distance = offset - std::mem::replace(&mut position, offset);
        match distance {
            0 => {}
            1..64 => out.push(DW_CFA_advance_loc.0 | distance as u8),
            64..256 => out.extend([DW_CFA_advance_loc1.0, distance as u8]),
            256..65536 => {
                out.extend([DW_CFA_advance_loc2.0].into_iter().chain((distance as u16).to_le_bytes()))
            }
            _ => out.extend([DW_CFA_advance_loc4.0].into_iter().chain(distance.to_le_bytes())),
        }
        let mut instruction = |opcode: u8, operands: &[u32]| {
            out.push(opcode);
            operands.iter().for_each(|&operand| push_unsigned(out, operand.into()));
        };
        match op {
            UnwindOp::Cfa(register, offset) => instruction(DW_CFA_def_cfa.0, &[register.0.into(), offset]),
            UnwindOp::CfaOffset(offset) => instruction(DW_CFA_def_cfa_offset.0, &[offset]),
            UnwindOp::CfaRegister(register) => instruction(DW_CFA_def_cfa_register.0, &[register.0.into()]),
            UnwindOp::Saved(register, offset @ ..=0) if register.0 < 64 => {
                instruction(DW_CFA_offset.0 | register.0, &[(offset / DATA_FACTOR) as u32]);
            }
            UnwindOp::Saved(register, offset) => {
                instruction(DW_CFA_offset_extended_sf.0, &[register.0.into()]);
                push_signed(out, (offset / DATA_FACTOR).into());
            }
            UnwindOp::Restored(register) if register.0 < 64 => {
                instruction(DW_CFA_restore.0 | register.0, &[])
            }
            UnwindOp::Restored(register) => instruction(DW_CFA_restore_extended.0, &[register.0.into()]),
            UnwindOp::Remember => instruction(DW_CFA_remember_state.0, &[]),
            UnwindOp::Restore => instruction(DW_CFA_restore_state.0, &[]),
            UnwindOp::Escape(byte) => instruction(byte, &[]),
        }
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn add_frames(&mut self) {
        let mut families = hashbrown::HashMap::new();
        let mut instructions = Vec::new();
        let mut add = |lowering: &mut Self, frame: Frame<'_>| {
            let personality = frame.handler.map(|handler| handler.personality);
            let family = Family { personality, is_signal_frame: frame.is_signal_frame };
            let common = *families.entry(family).or_insert_with(|| lowering.push_common_entry(family));
            instructions.clear();
            encode(frame.unwind, &mut instructions);
            lowering.push_description(&frame, common, &instructions);
        };
        for piece in self.image.pieces.keys() {
            match self.image.pieces[piece].content {
                Content::Code(ref code) if !code.function.code.is_empty() => {
                    let (size, unwind) = (code.function.code.len() as u32, &*code.function.unwind);
                    let frame = Frame {
                        piece,
                        start: 0,
                        size,
                        unwind,
                        handler: code.handler,
                        is_signal_frame: false,
                    };
                    add(self, frame);
                }
                Content::Assembled(section, _) => {
                    for frame in &section.frames {
                        let quillon_machine::AsmFrame { start, size, ref unwind, is_signal_frame } = *frame;
                        add(self, Frame { piece, start, size, unwind, handler: None, is_signal_frame });
                    }
                }
                _ => {}
            }
        }
        if !families.is_empty() {
            let section = self.section(SectionKey::new(b".eh_frame", elf::SHT_X86_64_UNWIND, elf::SHF_ALLOC));
            self.close_data(section, Align::covering(8));
        }
    }

    /// Starts an entry of `size` bytes after its length. Returns the padding that must end it.
    fn push_length(&mut self, size: usize) -> u64 {
        let padded = size.next_multiple_of(4);
        self.push_bytes(&(padded as u32).to_le_bytes());
        (padded - size) as u64
    }

    /// Returns the entry's offset.
    fn push_common_entry(&mut self, family: Family) -> u64 {
        let mut head = vec![0, 0, 0, 0, 1];
        head.extend(if family.personality.is_some() { &b"zPLR"[..] } else { b"zR" });
        head.extend(family.is_signal_frame.then_some(b'S'));
        head.extend([0, 1]);
        push_signed(&mut head, DATA_FACTOR.into());
        head.push(RETURN_ADDRESS);
        let mut tail = vec![POINTER_RELATIVE];
        match family.personality {
            Some(_) => {
                head.extend([7, POINTER_INDIRECT]);
                tail.push(POINTER_RELATIVE);
            }
            None => head.push(1),
        }
        tail.extend([DW_CFA_def_cfa.0, STACK_POINTER, 8, DW_CFA_offset.0 | RETURN_ADDRESS, 1]);

        let start = self.data.size;
        let padding = self.push_length(head.len() + family.personality.map_or(0, |_| 4) + tail.len());
        self.push_bytes(&head);
        family
            .personality
            .into_iter()
            .for_each(|symbol| self.push_fixup(Fixup::relative(symbol, Base::Here)));
        self.push_bytes(&tail);
        self.push_zeros(padding);
        start
    }

    fn push_description(&mut self, frame: &Frame<'_>, common: u64, instructions: &[u8]) {
        let extra = frame.handler.map_or(0, |_| 4);
        let padding = self.push_length(13 + usize::from(extra) + instructions.len());
        self.push_bytes(&((self.data.size - common) as u32).to_le_bytes());
        let start = self.anonymous(frame.piece, frame.start);
        self.push_fixup(Fixup::relative(start, Base::Here));
        self.push_bytes(&frame.size.to_le_bytes());
        self.push_bytes(&[extra]);
        frame
            .handler
            .into_iter()
            .for_each(|handler| self.push_fixup(Fixup::relative(handler.table, Base::Here)));
        self.push_bytes(instructions);
        self.push_zeros(padding);
    }
}
