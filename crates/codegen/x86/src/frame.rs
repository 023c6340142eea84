//! The frame's layout. From high addresses to low:
//!
//! ```text
//! the function's arguments
//! return address
//! saved rbp, if there is a frame pointer      <- rbp
//! pushed general registers
//! saved vector registers
//! padding, if the frame is realigned
//! stack guard, buffers, other objects and spill slots
//!                                             (dynamic allocations open up here)
//! the arguments of calls                      <- rsp
//! ```
//!
//! The stack pointer does not move around calls. Objects are reached from `rbp` if there is a frame
//! pointer and no realignment, from `rbx` if the frame is both realigned and dynamic, otherwise from `rsp`.

use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_machine::{Allocation, PReg, RegSet, RegisterFile, SpillSlot};
use quillon_selectiondag::{CodegenError, FrameRole, FrameSlot, Result};

use crate::code::Selected;
use crate::regs::*;
use crate::subtarget::{FramePointer, FunctionSettings};

/// The largest frame, in bytes.
const MAX_FRAME: u64 = (1 << 31) - (1 << 20);
/// What a leaf function may use below the stack pointer.
const RED_ZONE: u64 = 128;
/// Objects up to this size go nearest the base register, where a one-byte displacement may reach them.
const SMALL_OBJECT: u64 = 16;

/// The decisions that take registers away, and so come before allocation.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FrameShape {
    pub(crate) has_frame_pointer: bool,
    pub(crate) realign: Option<u32>,
    pub(crate) has_base_pointer: bool,
}

impl FrameShape {
    pub(crate) fn of(code: &Selected, settings: &FunctionSettings) -> Self {
        let objects = code
            .objects
            .values()
            .filter(|object| object.size != 0)
            .map(|object| object.align.bytes().min(1 << 30) as u32);
        let align = objects.fold(code.needs.outgoing_align, u32::max);
        let realign = settings
            .forced_alignment
            .map(|forced| forced.max(align).max(16))
            .or((align > 16).then_some(align));
        let wanted = match settings.frame_pointer {
            FramePointer::WhereNeeded => false,
            FramePointer::UnlessLeaf => code.needs.makes_calls,
            FramePointer::Always => true,
        };
        let has_frame_pointer =
            wanted || realign.is_some() || code.needs.is_dynamic || code.needs.needs_frame_pointer;
        Self {
            has_frame_pointer: has_frame_pointer && !settings.naked,
            realign,
            has_base_pointer: realign.is_some() && code.needs.is_dynamic,
        }
    }

    pub(crate) fn reserved(self) -> RegSet {
        let frame = if self.has_frame_pointer { RegSet::of(&[RBP]) } else { RegSet::EMPTY };
        if self.has_base_pointer { frame.with(RBX) } else { frame }
    }

    pub(crate) fn register_file(self, callee_saved: RegSet) -> RegisterFile {
        RegisterFile {
            allocatable: [GENERAL - self.reserved(), VECTOR, RegSet::EMPTY],
            callee_saved: callee_saved - self.reserved(),
        }
    }
}

/// Where everything in one frame is.
#[derive(Debug, Default)]
pub(crate) struct Frame {
    pub(crate) shape: FrameShape,
    /// Pushed in rising order, after any frame pointer.
    pub(crate) pushed: RegSet,
    pub(crate) saved_vectors: RegSet,
    /// How far the prologue moves the stack pointer after the pushes, realignment aside.
    pub(crate) allocated: u32,
    objects: SecondaryMap<FrameSlot, i32>,
    spills: SecondaryMap<SpillSlot, i32>,
}

impl Frame {
    pub(crate) fn lay_out(
        &mut self,
        code: &Selected,
        settings: &FunctionSettings,
        allocation: &Allocation,
    ) -> Result<()> {
        self.shape = FrameShape::of(code, settings);
        let touched = allocation.written | code.function.all_clobbers() | self.shape.reserved();
        let mut saved = (touched & code.convention.callee_saved) - code.needs.results;
        if self.shape.has_frame_pointer {
            saved = saved.without(RBP);
        }
        if settings.naked {
            saved = RegSet::EMPTY;
        }
        (self.pushed, self.saved_vectors) = (saved & GENERAL, saved & VECTOR);

        let pushed = u64::from(self.pushed_bytes());
        let saves = if self.saved_vectors.is_empty() {
            pushed
        } else {
            u64::from(self.vector_save_depth(self.saved_vectors.len() - 1))
        };
        let outgoing = u64::from(code.needs.outgoing_bytes);
        // Both walks start from an address with all the alignment that the frame has.
        let from_top = self.base() == RBP;
        let end = self.place_objects(code, allocation, if from_top { saves } else { outgoing }, from_top);
        let mut total = end.saturating_add(if from_top { outgoing } else { saves });
        if total > MAX_FRAME {
            return Err(CodegenError::unsupported("a stack frame of 2 GiB or more"));
        }
        if total > pushed || code.needs.makes_calls || code.needs.is_dynamic {
            total = total.next_multiple_of(16);
        }
        self.allocated = (total - pushed) as u32;

        let is_leaf = !code.needs.makes_calls
            && !code.needs.is_dynamic
            && self.shape.realign.is_none()
            && outgoing == 0;
        let mut shift = if from_top { 16 } else { 0 };
        if is_leaf && settings.red_zone && u64::from(self.allocated) <= RED_ZONE {
            let skipped = std::mem::take(&mut self.allocated) as i32;
            shift -= if from_top { 0 } else { skipped };
        }
        self.objects.values_mut().chain(self.spills.values_mut()).for_each(|offset| *offset += shift);
        Ok(())
    }

    /// Gives out offsets, upwards from the stack pointer or downwards from the frame's top, and returns
    /// the distance covered.
    fn place_objects(
        &mut self,
        code: &Selected,
        allocation: &Allocation,
        mut distance: u64,
        from_top: bool,
    ) -> u64 {
        self.objects.clear();
        self.objects.resize(code.objects.len());
        self.spills.clear();
        let mut place = |size: u64, align: u64| {
            let near = distance.min(MAX_FRAME + 1);
            let size = size.min(MAX_FRAME + 1);
            distance = if from_top {
                (near + size).next_multiple_of(align)
            } else {
                near.next_multiple_of(align) + size
            };
            if from_top { (distance as i32).wrapping_neg() } else { (distance - size) as i32 }
        };
        // What could overflow goes above everything but the guard, whichever way the walk goes.
        const SMALL: usize = 0;
        let group = |slot: FrameSlot| match code.objects[slot].role {
            FrameRole::Plain => usize::from(code.objects[slot].size > SMALL_OBJECT),
            FrameRole::Buffer => 2,
            FrameRole::Guard => 3,
        };
        let present = code.objects.keys().fold(1 << SMALL, |groups, slot| groups | 1 << group(slot));
        for current in (if from_top { [3, 2, 0, 1] } else { [0, 1, 2, 3] })
            .into_iter()
            .filter(|group| present >> group & 1 != 0)
        {
            for (slot, object) in
                code.objects.iter().filter(|&(slot, object)| object.size != 0 && group(slot) == current)
            {
                self.objects[slot] = place(object.size, object.align.bytes());
            }
            if current == SMALL {
                for index in 0..allocation.slots.len() {
                    let bytes = u64::from(allocation.slots[SpillSlot::new(index)]);
                    self.spills[SpillSlot::new(index)] = place(bytes, bytes.min(16));
                }
            }
        }
        distance
    }

    /// The bytes from the frame's top to the stack pointer after the pushes, return address included.
    pub(crate) fn pushed_bytes(&self) -> u32 {
        8 * (1 + u32::from(self.shape.has_frame_pointer) + self.pushed.len() as u32)
    }

    /// How far below the frame's top a saved vector register is.
    pub(crate) fn vector_save_depth(&self, index: usize) -> u32 {
        self.pushed_bytes().next_multiple_of(16) + 16 * (index as u32 + 1)
    }

    /// The register that objects and spill slots are reached from.
    #[inline]
    pub(crate) fn base(&self) -> PReg {
        match self.shape {
            FrameShape { has_base_pointer: true, .. } => RBX,
            FrameShape { has_frame_pointer: true, realign: None, .. } => RBP,
            _ => RSP,
        }
    }

    #[inline]
    pub(crate) fn object(&self, slot: FrameSlot) -> i32 {
        self.objects[slot]
    }

    #[inline]
    pub(crate) fn spill(&self, slot: SpillSlot) -> i32 {
        self.spills[slot]
    }

    /// The frame's top, where the function's own arguments start.
    pub(crate) fn top(&self) -> (PReg, i32) {
        if self.shape.has_frame_pointer {
            (RBP, 16)
        } else {
            (RSP, (self.pushed_bytes() + self.allocated) as i32)
        }
    }
}
