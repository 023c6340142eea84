//! Mutations of bitcode: of its bits, or of its records, which are then written out again.

use fastrand::Rng;
use quillon_bitcode::{Item, items};

use crate::text::{NUMBERS, edit_bytes, pick, word_of};

const ID_WIDTH: u32 = 8;
const METADATA_BLOCK: u64 = 15;
/// The records of an index of metadata, whose offsets rewriting would make wrong.
const INDEX_CODES: [u64; 2] = [38, 39];

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    bits: usize,
}

impl Writer {
    fn fixed(&mut self, value: u64, width: u32) {
        let (start, shifted) = (self.bits / 8, value << (self.bits % 8));
        self.bits += width as usize;
        self.bytes.resize(self.bits.div_ceil(8), 0);
        self.bytes[start..].iter_mut().zip(shifted.to_le_bytes()).for_each(|(byte, part)| *byte |= part);
    }

    fn vbr(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed((value % more) | more, width);
            value /= more;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.fixed(0, (self.bits.next_multiple_of(32) - self.bits) as u32);
    }

    /// Only an abbreviation can have a blob, so this defines one of literals, which gets the number `id`.
    fn record_with_blob(&mut self, id: u64, code: u64, fields: &[u64], blob: &[u8]) {
        self.fixed(2, ID_WIDTH);
        self.vbr(fields.len() as u64 + 2, 5);
        for &literal in [code].iter().chain(fields) {
            self.fixed(1, 1);
            self.vbr(literal, 8);
        }
        self.fixed(5 << 1, 4);
        self.fixed(id % (1 << ID_WIDTH), ID_WIDTH);
        self.vbr(blob.len() as u64, 6);
        self.align();
        blob.iter().for_each(|&byte| self.fixed(byte.into(), 8));
        self.align();
    }
}

fn write(items: &[Item]) -> Vec<u8> {
    let mut out = Writer { bytes: b"BC\xc0\xde".into(), bits: 32 };
    // The kind of each open block, where its contents start, and the number of its next abbreviation.
    let mut open = Vec::new();
    for item in items {
        match (item, open.last_mut()) {
            (&Item::Enter(kind), parent) => {
                out.fixed(1, if parent.is_some() { ID_WIDTH } else { 2 });
                out.vbr(kind, 8);
                out.vbr(ID_WIDTH.into(), 4);
                out.align();
                out.fixed(0, 32);
                open.push((kind, out.bytes.len(), 4));
            }
            (Item::End, Some(&mut (_, start, _))) => {
                out.fixed(0, ID_WIDTH);
                out.align();
                let words = (out.bytes.len() - start) as u32 / 4;
                out.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
                open.pop();
            }
            (Item::Record(code, ..), Some((METADATA_BLOCK, ..))) if INDEX_CODES.contains(code) => {}
            (Item::Record(code, fields, blob), Some(_)) if blob.is_empty() => {
                out.fixed(3, ID_WIDTH);
                [*code, fields.len() as u64].iter().chain(fields).for_each(|&value| out.vbr(value, 6));
            }
            (Item::Record(code, fields, blob), Some((.., id))) => {
                out.record_with_blob(*id, *code, fields, blob);
                *id += 1;
            }
            (_, None) => {}
        }
    }
    out.bytes
}

fn edit(rng: &mut Rng, items: &mut Vec<Item>) {
    // Every file starts with the same long tables of names, which would otherwise get most of the changes.
    let is_dull = |item: &Item| matches!(item, Item::Record(_, fields, _) if fields.len() > 3 && fields[1..].iter().all(|&field| (45..123).contains(&field)));
    let Some(at) = (0..8).filter_map(|_| rng.choice(0..items.len())).find(|&at| !is_dull(&items[at])) else {
        return;
    };
    let other = pick(rng, items).clone();
    match (rng.u8(..16), &mut items[at]) {
        (0, _) => drop(items.remove(at)),
        (1, _) => items.insert(at, other),
        (2, item) => *item = other,
        (3, Item::Record(code, ..) | Item::Enter(code)) => *code = rng.u64(..70),
        (4, Item::Record(_, fields, _)) => fields.truncate(rng.usize(..=fields.len())),
        (5, Item::Record(_, fields, _)) => fields.insert(rng.usize(..=fields.len()), rng.u64(..8)),
        (6..10, Item::Record(.., blob)) if !blob.is_empty() => edit_bytes(rng, blob, b"llvm."),
        (_, Item::Record(_, fields, _)) => {
            let Some(field) = rng.choice(fields) else { return };
            *field = match rng.u8(..6) {
                0 => word_of(rng, NUMBERS).parse::<i128>().expect("a number") as u64,
                1 => *field ^ (1 << rng.u32(..20)),
                2 => rng.u64(..40),
                _ => field.wrapping_add_signed(rng.i64(-3..=3)),
            };
        }
        _ => {}
    }
}

pub fn mutate(rng: &mut Rng, corpus: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = pick(rng, corpus).clone();
    if rng.u8(..5) > 0
        && let Ok(mut items) = items(&bytes)
    {
        (0..*pick(rng, &[1, 1, 2, 3])).for_each(|_| edit(rng, &mut items));
        return write(&items);
    }
    for _ in 0..rng.u8(1..4) {
        if let Some(byte) = rng.choice(&mut bytes) {
            *byte ^= 1 << rng.u8(..8);
        }
    }
    if rng.u8(..20) == 0 {
        edit_bytes(rng, &mut bytes, &[0xff; 64]);
    }
    bytes
}
