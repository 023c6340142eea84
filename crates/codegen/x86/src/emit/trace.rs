//! Telling the [`Trace`] what is emitted, if debug information is wanted.

use quillon_machine::{Event, MInst, Run};

use super::Emission;
use crate::code::Kind;

impl Emission<'_> {
    #[inline]
    pub(super) fn note(&mut self, event: Event) {
        if let Some(trace) = &mut self.trace {
            trace.events.push((self.writer.buffer.offset(), event));
        }
    }

    /// Notes an instruction that was written from `start` on.
    #[inline(always)]
    pub(super) fn note_written(&mut self, inst: MInst, start: u32) {
        if self.trace.is_some() {
            self.trace_written(inst, start);
        }
    }

    #[inline(never)]
    fn trace_written(&mut self, inst: MInst, start: u32) {
        let Some(trace) = &mut self.trace else { return };
        let is_sequence = self.writer.starts.iter().nth_back(1).is_some_and(|&earlier| earlier >= start);
        match self.code.instr(inst).kind {
            Kind::Assembly(_) => trace.events.push((start, Event::Overwrite(inst))),
            Kind::Call(_) => trace.events.push((start + 1, Event::Overwrite(inst))),
            _ if is_sequence => trace.events.push((start + 1, Event::Overwrite(inst))),
            _ => {}
        }
        self.note(Event::Finish(inst));
    }

    /// Notes that the way out of the function was written from `start` on.
    #[inline]
    pub(super) fn note_exit(&mut self, start: u32) {
        if let Some(trace) = &mut self.trace {
            trace.events.push((start + 1, Event::Exit));
        }
    }

    /// Notes that the code from `cut` to `end` is dropped, and that the end of `kept` stands for it.
    pub(super) fn note_merged(&mut self, cut: u32, mut end: u32, kept: Run) {
        let Some(trace) = &mut self.trace else { return };
        let shift = end - kept.end;
        // Unless the next block starts there, a jump follows the kept code, and is shared too.
        let later = &trace.events[trace.events.partition_point(|event| event.0 < kept.end)..];
        let next = later.iter().find(|event| event.0 > kept.end || matches!(event.1, Event::Enter(_)));
        let mut jump = next.map_or(0, |event| event.0 - kept.end);
        for &(offset, event) in trace.events.iter().rev() {
            let inst = match event {
                Event::Start(inst) => inst,
                Event::Leave(edge) => self.code.function.terminator(self.code.function.source(edge)),
                _ => continue,
            };
            let start = offset.max(cut);
            let code = start - shift..end - shift + std::mem::take(&mut jump);
            trace.shared.extend((!code.is_empty()).then_some((code, inst)));
            end = start;
            if end == cut {
                break;
            }
        }
        while trace.events.pop_if(|event| event.0 > cut).is_some() {}
    }
}
