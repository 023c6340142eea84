//! The program's allocator: a free list for each size, on each thread, carved from huge pages.
//!
//! Against glibc's it saves about a tenth of the CPU at `-O2`, half of that in page faults.
//!
//! Invariants:
//! - A block of up to [`LARGEST`] bytes has exactly the size of its class, and is aligned to [`ALIGN`].
//! - A block is in at most one free list, of any one thread, and then holds the next in its first word.
//! - Carved memory is never given back, so a block stays valid whichever thread frees it.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

const ALIGN: usize = 16;
const CACHE_LINE: usize = 64;
/// Larger blocks are the system's, which can grow them without copying and unmap them.
const LARGEST: usize = 8 << 20;
/// Classes rise by [`ALIGN`] up to this size, and then by four steps to each doubling.
const SMALL: usize = 128;
const CLASSES: usize = class_of(LARGEST).0 + 1;
/// What a thread takes at a time, and the smallest free block that it cuts up instead.
const PIECE: usize = 64 << 10;
const LEAST_CUT: usize = 2 << 10;
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// What is asked of the system at a time.
const REGION: usize = 16 * HUGE_PAGE;

/// The index and the size of the class that serves a request.
#[inline]
const fn class_of(size: usize) -> (usize, usize) {
    if size <= SMALL {
        return ((size - 1) / ALIGN, size.next_multiple_of(ALIGN));
    }
    let step = (size - 1).ilog2() - 2;
    let steps = ((size - 1) >> step) + 1;
    (SMALL / ALIGN + 4 * (step + 2 - SMALL.ilog2()) as usize + steps - 5, steps << step)
}

const fn size_of_class(class: usize) -> usize {
    match class.checked_sub(SMALL / ALIGN) {
        None => (class + 1) * ALIGN,
        Some(above) => ((SMALL / 4) << (above / 4)) * (5 + above % 4),
    }
}

/// Unused addresses, from the first to before the second.
#[derive(Clone, Copy)]
struct Span(usize, usize);

impl Span {
    #[inline]
    fn take(&mut self, size: usize) -> Option<usize> {
        let start =
            if size.is_multiple_of(CACHE_LINE) { self.0.next_multiple_of(CACHE_LINE) } else { self.0 };
        self.0 = Some(start + size).filter(|&end| end <= self.1)?;
        Some(start)
    }
}

struct Heap {
    free: [Cell<*mut u8>; CLASSES],
    unused: Cell<Span>,
}

thread_local! {
    static HEAP: Heap =
        const { Heap { free: [const { Cell::new(null_mut()) }; CLASSES], unused: Cell::new(Span(0, 0)) } };
}

static REGION_LEFT: Mutex<Span> = Mutex::new(Span(0, 0));

/// Asks for huge pages under a block of the system's, or null. Clearing one costs less than forty small faults.
fn in_huge_pages(block: *mut u8, size: usize) -> *mut u8 {
    if !block.is_null() && size >= HUGE_PAGE {
        let slack = block.addr() % PAGE;
        // SAFETY: the pages are mapped, and the advice changes no contents.
        unsafe { libc::madvise(block.wrapping_sub(slack).cast(), size + slack, libc::MADV_HUGEPAGE) };
    }
    block
}

fn take_from_region(size: usize) -> Option<usize> {
    let mut left = REGION_LEFT.lock().unwrap_or_else(PoisonError::into_inner);
    left.take(size).or_else(|| {
        // SAFETY: the size is not zero.
        let region = unsafe { System.alloc(Layout::from_size_align(REGION, HUGE_PAGE).ok()?) };
        let start = Some(in_huge_pages(region, REGION).expose_provenance()).filter(|&start| start != 0)?;
        *left = Span(start, start + REGION);
        left.take(size)
    })
}

impl Heap {
    #[inline]
    fn pop(&self, class: usize) -> Option<*mut u8> {
        let block = Some(self.free[class].get()).filter(|block| !block.is_null())?;
        // SAFETY: a free block holds the next one.
        self.free[class].set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    /// # Safety
    /// The block is of this class, and nothing uses it.
    #[inline]
    unsafe fn push(&self, class: usize, block: *mut u8) {
        unsafe { block.cast::<*mut u8>().write(self.free[class].replace(block)) };
    }

    /// Frees what is left of a span, as the largest blocks that fit.
    fn retire(&self, Span(mut start, end): Span) {
        while end - start >= ALIGN {
            let class = class_of(end - start + 1).0 - 1;
            // SAFETY: the span is unused, and holds a block of this size.
            unsafe { self.push(class, std::ptr::with_exposed_provenance_mut(start)) };
            start += size_of_class(class);
        }
    }

    /// Makes a new block. Larger free ones are cut up first, since what grows by doubling leaves many.
    #[inline(never)]
    fn carve(&self, size: usize) -> Option<usize> {
        let mut unused = self.unused.get();
        let start = unused.take(size).or_else(|| {
            let freed = |class| Some((self.pop(class)?.expose_provenance(), size_of_class(class)));
            let fresh = size.max(PIECE);
            let (start, bytes) = (class_of((size + CACHE_LINE).max(LEAST_CUT)).0..CLASSES)
                .find_map(freed)
                .or_else(|| Some((take_from_region(fresh)?, fresh)))?;
            self.retire(std::mem::replace(&mut unused, Span(start, start + bytes)));
            unused.take(size)
        });
        self.unused.set(unused);
        start
    }
}

/// See the module.
pub struct Allocator;

#[inline]
fn is_ours(layout: Layout) -> bool {
    layout.size() <= LARGEST && layout.align() <= ALIGN
}

// SAFETY: by the invariants above, live blocks are large enough, aligned and disjoint. A layout alone says whose
// a block is, and in which class.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_ours(layout) {
            return in_huge_pages(unsafe { System.alloc(layout) }, layout.size());
        }
        let (class, size) = class_of(layout.size());
        let carved = |heap: &Heap| heap.carve(size).map_or(null_mut(), std::ptr::with_exposed_provenance_mut);
        HEAP.with(|heap| heap.pop(class).unwrap_or_else(|| carved(heap)))
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if !is_ours(layout) {
            return unsafe { System.alloc_zeroed(layout) };
        }
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !is_ours(layout) {
            return unsafe { System.dealloc(block, layout) };
        }
        HEAP.with(|heap| unsafe { heap.push(class_of(layout.size()).0, block) });
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        let new = unsafe { Layout::from_size_align_unchecked(size, old.align()) };
        match (is_ours(old), is_ours(new)) {
            (false, false) => in_huge_pages(unsafe { System.realloc(block, old, size) }, size),
            (true, true) if class_of(old.size()) == class_of(size) => block,
            _ => unsafe {
                let moved = self.alloc(new);
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, old.size().min(size));
                    self.dealloc(block, old);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_rise_with_sizes_and_hold_them() {
        let mut before = class_of(1);
        for size in 1..=LARGEST / 8 {
            let (class, room) = class_of(size);
            assert!(room >= size && room.is_multiple_of(ALIGN) && room <= size + size / 4 + ALIGN);
            assert!((class, room) == before || (class, size) == (before.0 + 1, before.1 + 1));
            assert_eq!(size_of_class(class), room);
            before = (class, room);
        }
    }

    #[test]
    fn blocks_keep_their_contents_to_and_from_the_system() {
        let mut list = vec![7u8; 100];
        for size in [LARGEST, LARGEST + 1, 3 * LARGEST, LARGEST, 100] {
            list.resize(size, 7);
            list.shrink_to_fit();
            assert!(list.iter().step_by(PAGE - 1).all(|&byte| byte == 7));
        }
    }

    #[test]
    fn blocks_keep_their_contents_across_growth_and_threads() {
        let grow = |seed: u64, mut lists: Vec<Vec<u8>>| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..400 {
                let (index, bits) = (random.usize(..lists.len()), random.u32(..=21));
                assert!(lists[index].iter().step_by(7).all(|&byte| byte == index as u8));
                lists[index].resize(random.usize(..1 << bits), index as u8);
                lists[index].shrink_to_fit();
            }
            lists
        };
        let start = vec![Vec::new(); 50];
        (0..3).fold(start, |lists, seed| std::thread::spawn(move || grow(seed, lists)).join().unwrap());
    }
}
