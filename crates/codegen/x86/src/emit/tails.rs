//! Tail merging: code that ends like earlier code, and goes on to the same place, jumps into that instead.
//!
//! The comparison is of finished bytes and their relocations, back from both ends, and never passes a
//! label, a branch or a change in the rules for unwinding.

use hashbrown::HashMap;
use quillon_machine::{Label, MBlock, Run, Symbol};
use smallvec::SmallVec;

use super::Emission;

/// How many of the latest tails with one continuation are compared.
const CANDIDATES: usize = 6;
/// The fewest instructions that are worth one more jump.
const MIN_SHARED: usize = 2;

/// What follows a tail.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Continuation {
    Block(MBlock),
    /// Nothing, after a call of this symbol.
    Nowhere(Option<Symbol>),
}

/// The tails so far, by their continuation and by whether the frame is there.
pub(super) type Tails = HashMap<(Continuation, bool), SmallVec<[Run; CANDIDATES]>>;

impl Emission<'_> {
    /// Shares the end of the current run with an earlier one if `may_move`; otherwise offers it to later ones.
    /// Returns whether control has now left.
    #[inline(always)]
    pub(super) fn merge_tail(&mut self, continuation: Continuation, may_move: bool) -> bool {
        self.flow.is_optimising && self.code.assembly.is_empty() && self.try_merging(continuation, may_move)
    }

    fn try_merging(&mut self, continuation: Continuation, may_move: bool) -> bool {
        let (buffer, starts) = (&mut self.writer.buffer, &self.writer.starts);
        let run = buffer.current_run(self.out.unwind.last().map_or(0, |rule| rule.0));
        let starts = &starts[starts.partition_point(|&start| start < run.start)..];
        let earlier = self.flow.tails.entry((continuation, self.has_frame)).or_default();
        let shared_with = |other: &Run| {
            let common = buffer.common_suffix(run, *other);
            (starts.len() - starts.partition_point(|&start| start < run.end - common), *other)
        };
        let best = earlier.iter().filter(|_| may_move).map(shared_with).max_by_key(|&(count, _)| count);
        // Code that only jumps reach needs no jump of its own, if all of it is shared.
        let alone = self.flow.detached.filter(|&label| starts.first() == Some(&buffer.label_offset(label)));
        let Some((count, other)) = best.filter(|&(count, _)| {
            count >= MIN_SHARED || count == 1 && count == starts.len() && alone.is_some()
        }) else {
            if !starts.is_empty() {
                earlier.insert(0, run);
                earlier.truncate(CANDIDATES);
            }
            return false;
        };
        let (cut, is_whole) = (starts[starts.len() - count], count == starts.len());
        let target: Label = alone.filter(|_| is_whole).unwrap_or_else(|| buffer.new_label());
        buffer.bind_within(target, other, run.end - cut);
        buffer.truncate(cut);
        self.writer.starts.truncate(self.writer.starts.len() - count);
        self.note_merged(cut, run.end, other);
        if Some(target) != alone {
            self.writer.jump(None, target);
        }
        true
    }
}
