//! A function's code while it is emitted, and branch relaxation.
//!
//! Every branch starts short, as a placeholder of that size; an alignment is a placeholder of one byte.
//! These *breaks* are the only things whose size is open. [`CodeBuffer::finish`] lengthens the branches
//! that do not reach until none is left, which ends because a branch never shrinks again, and then
//! moves every recorded offset by the growth of the breaks before it.

use cranelift_entity::{PrimaryMap, entity_impl};
use quillon_ir::Align;

use crate::{AsmDefinition, CompiledFunction, Reloc, RelocKind, Symbol, Trace};

/// After this many rounds, every branch that is still short and near its limit is lengthened.
const EXACT_ROUNDS: u32 = 8;

/// A place in the code, which may be referred to before it is known.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(u32);
entity_impl!(Label, "label");

/// A target's relative branch, which has a short form and a long one.
pub trait Branch: Copy {
    /// The bytes of the short form.
    const SHORT_LEN: u32;
    /// How far the short form reaches from its end, either way.
    const SHORT_REACH: i64;

    /// The bytes of the long form.
    fn long_len(self) -> u32;

    /// Appends the branch, for a target `distance` bytes from its end.
    fn encode(self, short: bool, distance: i32, out: &mut Vec<u8>);

    /// Appends `count` bytes that do nothing.
    fn pad(count: usize, out: &mut Vec<u8>);
}

#[derive(Clone, Copy)]
enum BreakKind<B> {
    Branch { branch: B, target: Label, short: bool },
    Align(Align),
}

#[derive(Clone, Copy)]
struct Break<B> {
    offset: u32,
    /// The growth of this break and of all before it.
    growth: i32,
    kind: BreakKind<B>,
}

#[derive(Clone, Copy)]
struct Bound {
    offset: u32,
    breaks_before: u32,
}

/// A stretch of code with no label or break inside.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// Its first provisional offset.
    pub start: u32,
    /// Where it ends.
    pub end: u32,
    breaks_before: u32,
}

/// Code in the making. Offsets are provisional until [`CodeBuffer::finish`].
pub struct CodeBuffer<B> {
    /// The bytes so far, or the text of a listing.
    pub bytes: Vec<u8>,
    /// The references so far. [`Symbol::Code`] holds a [`Label`] here.
    pub relocs: Vec<Reloc>,
    breaks: Vec<Break<B>>,
    labels: PrimaryMap<Label, Bound>,
    /// The offset of the latest label, or the end of the latest break.
    run_start: u32,
}

impl<B> Default for CodeBuffer<B> {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            relocs: Vec::new(),
            breaks: Vec::new(),
            labels: PrimaryMap::new(),
            run_start: 0,
        }
    }
}

impl<B: Branch> CodeBuffer<B> {
    /// Empties the buffer, and makes the labels numbered below `labels`.
    pub fn start(&mut self, labels: usize) {
        self.bytes.clear();
        self.relocs.clear();
        self.breaks.clear();
        self.labels.clear();
        self.run_start = 0;
        (0..labels).for_each(|_| _ = self.new_label());
    }

    /// The provisional offset of the next byte.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// A label, which is at the function's start until it is bound.
    #[inline]
    pub fn new_label(&mut self) -> Label {
        self.labels.push(Bound { offset: 0, breaks_before: 0 })
    }

    /// Puts a label at the next byte.
    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.end_run();
        self.labels[label] = Bound { offset: self.offset(), breaks_before: self.breaks.len() as u32 };
    }

    /// The provisional offset of a bound label.
    pub fn label_offset(&self, label: Label) -> u32 {
        self.labels[label].offset
    }

    /// Appends a branch. Not for listings.
    #[inline]
    pub fn branch(&mut self, branch: B, target: Label) {
        self.push_break(BreakKind::Branch { branch, target, short: true }, B::SHORT_LEN);
    }

    /// Pads to an alignment. Not for listings.
    pub fn align(&mut self, align: Align) {
        self.push_break(BreakKind::Align(align), 1);
    }

    #[inline(always)]
    fn push_break(&mut self, kind: BreakKind<B>, placeholder: u32) {
        self.breaks.push(Break { offset: self.offset(), growth: 0, kind });
        (0..placeholder).for_each(|_| self.bytes.push(0));
        self.end_run();
    }

    /// Keeps what has been written out of the next [`CodeBuffer::current_run`].
    #[inline]
    pub fn end_run(&mut self) {
        self.run_start = self.offset();
    }

    /// The code since the latest label or break, but not from before `floor`.
    pub fn current_run(&self, floor: u32) -> Run {
        Run { start: self.run_start.max(floor), end: self.offset(), breaks_before: self.breaks.len() as u32 }
    }

    /// How many bytes at the ends of two runs are the same, relocations included.
    pub fn common_suffix(&self, a: Run, b: Run) -> u32 {
        let bytes = |run: Run| self.bytes[run.start as usize..run.end as usize].iter().rev();
        let common = bytes(a).zip(bytes(b)).take_while(|(a, b)| a == b).count() as u32;
        let relocs = |run: Run| {
            let before = &self.relocs[..self.relocs.partition_point(|reloc| reloc.offset < run.end)];
            let from_end =
                before.iter().rev().map(move |reloc| Reloc { offset: run.end - reloc.offset, ..*reloc });
            from_end.take_while(move |reloc| reloc.offset <= common).map(Some).chain([None])
        };
        let distance = |reloc: Option<Reloc>| reloc.map_or(common, |reloc| reloc.offset - 1);
        relocs(a).zip(relocs(b)).find(|(a, b)| a != b).map_or(common, |(a, b)| distance(a).min(distance(b)))
    }

    /// Puts a label, bound or not, `distance` bytes before the end of a run.
    pub fn bind_within(&mut self, label: Label, run: Run, distance: u32) {
        self.labels[label] = Bound { offset: run.end - distance, breaks_before: run.breaks_before };
    }

    /// Takes back the end of the current run.
    pub fn truncate(&mut self, offset: u32) {
        self.bytes.truncate(offset as usize);
        self.relocs.truncate(self.relocs.partition_point(|reloc| reloc.offset < offset));
    }

    #[inline]
    fn moved(&self, offset: u32, breaks_before: usize) -> u32 {
        offset.wrapping_add_signed(breaks_before.checked_sub(1).map_or(0, |last| self.breaks[last].growth))
    }

    #[inline]
    fn final_label(&self, label: Label) -> u32 {
        self.moved(self.labels[label].offset, self.labels[label].breaks_before as usize)
    }

    fn final_offset(&self, offset: u32) -> u32 {
        self.moved(offset, self.breaks.partition_point(|entry| entry.offset < offset))
    }

    /// Makes the offsets of a trace final, after [`CodeBuffer::finish`].
    pub fn finish_trace(&self, trace: &mut Trace) {
        let mut passed = 0;
        for (offset, _) in &mut trace.events {
            passed += self.breaks[passed..].iter().take_while(|entry| entry.offset < *offset).count();
            *offset = self.moved(*offset, passed);
        }
        for (code, _) in &mut trace.shared {
            *code = self.final_offset(code.start)..self.final_offset(code.end);
        }
    }

    fn measure(&mut self) {
        let mut growth = 0i32;
        for entry in &mut self.breaks {
            growth += match entry.kind {
                BreakKind::Branch { short: true, .. } => 0,
                BreakKind::Branch { branch, .. } => (branch.long_len() - B::SHORT_LEN) as i32,
                BreakKind::Align(align) => {
                    let at = u64::from(entry.offset.wrapping_add_signed(growth));
                    (align.round_up(at) - at) as i32 - 1
                }
            };
            entry.growth = growth;
        }
    }

    fn relax(&mut self) {
        for round in 0.. {
            self.measure();
            let (reach, mut changed) = (B::SHORT_REACH >> u32::min(round / EXACT_ROUNDS, 31), false);
            for index in 0..self.breaks.len() {
                if let Break { offset, kind: BreakKind::Branch { branch, target, short: true }, .. } =
                    self.breaks[index]
                {
                    let end = self.moved(offset + B::SHORT_LEN, index);
                    if !(-reach..reach).contains(&(i64::from(self.final_label(target)) - i64::from(end))) {
                        self.breaks[index].kind = BreakKind::Branch { branch, target, short: false };
                        changed = true;
                    }
                }
            }
            if !changed {
                return;
            }
        }
    }

    /// Gives `function` its code and relocations, and makes the provisional offsets in it final.
    /// In machine code, relative references to labels are resolved.
    pub fn finish(&mut self, function: &mut CompiledFunction, listing: bool) {
        self.relax();
        let mut code = Vec::with_capacity(self.moved(self.offset(), self.breaks.len()) as usize + 48);
        let mut copied = 0;
        for (index, entry) in self.breaks.iter().enumerate() {
            code.extend_from_slice(&self.bytes[copied..entry.offset as usize]);
            copied = entry.offset as usize;
            match entry.kind {
                BreakKind::Branch { branch, target, short } => {
                    copied += B::SHORT_LEN as usize;
                    let end = self.moved(copied as u32, index + 1);
                    branch.encode(short, self.final_label(target).wrapping_sub(end) as i32, &mut code);
                }
                BreakKind::Align(align) => {
                    copied += 1;
                    function.align = function.align.max(align);
                    B::pad(align.round_up(code.len() as u64) as usize - code.len(), &mut code);
                }
            }
        }
        code.extend_from_slice(&self.bytes[copied..]);

        function.relocs.reserve_exact(self.relocs.len());
        let mut passed = 0;
        for mut reloc in self.relocs.iter().copied() {
            passed += self.breaks[passed..].iter().take_while(|entry| entry.offset < reloc.offset).count();
            reloc.offset = self.moved(reloc.offset, passed);
            if let Symbol::Code(label) = reloc.symbol {
                let target = self.final_label(Label(label));
                if !listing && matches!(reloc.kind, RelocKind::Relative32 | RelocKind::Call) {
                    let distance = (i64::from(target) + reloc.addend - i64::from(reloc.offset)) as i32;
                    code[reloc.offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
                    continue;
                }
                reloc.symbol = Symbol::Code(target);
            }
            function.relocs.push(reloc);
        }
        function.code = code;
        for symbol in function.assembled.iter_mut().flat_map(|unit| unit.symbols.values_mut()) {
            if let AsmDefinition::Operand(Symbol::Code(label)) = &mut symbol.definition {
                *label = self.final_label(Label(*label));
            }
        }
        function.offsets_mut().for_each(|offset| *offset = self.final_offset(*offset));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `S` or `L`, then the distance.
    #[derive(Clone, Copy)]
    struct Toy;

    impl Branch for Toy {
        const SHORT_LEN: u32 = 2;
        const SHORT_REACH: i64 = 128;

        fn long_len(self) -> u32 {
            5
        }

        fn encode(self, short: bool, distance: i32, out: &mut Vec<u8>) {
            out.push(if short { b'S' } else { b'L' });
            out.extend(&distance.to_le_bytes()[..if short { 1 } else { 4 }]);
        }

        fn pad(count: usize, out: &mut Vec<u8>) {
            out.resize(out.len() + count, b'-');
        }
    }

    /// A branch over `near` bytes and a second branch, which is over `far` bytes to an aligned label.
    fn two_branches(near: usize, far: usize) -> CompiledFunction {
        let mut buffer = CodeBuffer::default();
        buffer.start(2);
        buffer.branch(Toy, Label(0));
        buffer.bytes.resize(2 + near, 0);
        buffer.branch(Toy, Label(1));
        buffer.bind(Label(0));
        buffer.bytes.resize(4 + near + far, 0);
        buffer.align(Align::new(16).unwrap());
        buffer.bind(Label(1));
        let mut function =
            CompiledFunction { jump_tables: vec![vec![buffer.offset()]], ..Default::default() };
        buffer.finish(&mut function, false);
        function
    }

    #[test]
    fn a_branch_that_just_reaches_stays_short() {
        let function = two_branches(125, 0);
        assert_eq!((&function.code[..2], &function.code[127..129]), (&[b'S', 127][..], &[b'S', 15][..]));
        assert_eq!((function.code.len(), function.jump_tables[0][0]), (144, 144));
    }

    #[test]
    fn one_long_branch_lengthens_another_around_it() {
        let function = two_branches(125, 200);
        assert_eq!((&function.code[..5], function.code[130]), (&[b'L', 130, 0, 0, 0][..], b'L'));
        assert_eq!(function.jump_tables[0][0], 336);
    }
}
