//! Memory for linked modules. No mapping is ever both writable and executable.
//!
//! A module either has pages of its own, which are filled and then protected, or is packed with others into
//! a *chunk*. Changing protections costs more than compiling a small function does, so a chunk's code is a
//! memory file that is only ever mapped to be read and executed, and is filled by writing to the file.
//! The chunk's variables follow it, in private memory.
//!
//! After `fork`, two processes share that file. So no more is put in a chunk that has lived through one.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};

use crate::{Error, lock};

const PAGE: usize = 4096;
/// The size of each half of a chunk.
const CHUNK: usize = 4 << 20;
/// The size of the smallest slot in a chunk, and the alignment of all.
const MIN_SLOT: usize = 64;
/// How many sizes of slot there are, each twice the last.
const CLASSES: usize = 10;

/// The parts of a module, by what may be done with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    Code,
    Constants,
    Variables,
}

/// How much room each [`Segment`] needs.
#[derive(Clone, Copy)]
pub(crate) struct Extents {
    pub(crate) sizes: [usize; 3],
    pub(crate) align: usize,
}

/// Where each [`Segment`] starts.
pub(crate) type Bases = [usize; 3];

fn refused(error: io::Error) -> Error {
    Error::System("map memory for the module", error)
}

/// Pages that are unmapped on drop.
struct Mapping {
    start: usize,
    len: usize,
}

impl Mapping {
    fn zeroed(len: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the kernel picks addresses that nothing uses.
        match unsafe { libc::mmap(std::ptr::null_mut(), len, PROT_READ | PROT_WRITE, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start: start as usize, len }),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are this value's alone.
        unsafe { libc::munmap(self.start as _, self.len) };
    }
}

/// The forks that have begun, in the high half, and those that have not ended, in the low half.
static FORKS: AtomicU64 = AtomicU64::new(0);

/// A number that each fork changes; `None` during one.
fn fork_epoch() -> Option<u64> {
    extern "C" fn begin() {
        FORKS.fetch_add((1 << 32) + 1, Ordering::SeqCst);
    }
    extern "C" fn end() {
        FORKS.fetch_sub(1, Ordering::SeqCst);
    }
    // SAFETY: the handlers only count.
    static IS_WATCHED: LazyLock<bool> =
        LazyLock::new(|| unsafe { libc::pthread_atfork(Some(begin), Some(end), Some(end)) } == 0);
    IS_WATCHED.then(|| FORKS.load(Ordering::SeqCst)).filter(|&forks| forks as u32 == 0)
}

#[derive(Clone, Copy)]
struct Slot {
    class: usize,
    offset: usize,
}

/// The slots of one half of a chunk.
#[derive(Default)]
struct Slots {
    used: usize,
    free: [Vec<u32>; CLASSES],
}

impl Slots {
    fn class_of(size: usize) -> Option<usize> {
        (0..CLASSES).find(|class| size <= MIN_SLOT << class)
    }

    fn has_room(&self, class: usize) -> bool {
        !self.free[class].is_empty() || self.used + (MIN_SLOT << class) <= CHUNK
    }

    fn take(&mut self, class: usize) -> Slot {
        let offset = self.free[class].pop().map(|offset| offset as usize).unwrap_or_else(|| {
            self.used += MIN_SLOT << class;
            self.used - (MIN_SLOT << class)
        });
        Slot { class, offset }
    }

    fn give_back(&mut self, slot: Slot) {
        self.free[slot.class].push(slot.offset as u32);
    }
}

struct Chunk {
    mapping: Mapping,
    /// `None` once nothing more may be put in.
    file: Option<Arc<File>>,
    epoch: u64,
    modules: usize,
    code: Slots,
    variables: Slots,
}

impl Chunk {
    /// `None` where the system does not allow one.
    fn new(epoch: u64) -> Option<Self> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call only writes to `limit`. Going past that limit would raise a signal.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        if limit.rlim_cur < CHUNK as u64 {
            return None;
        }
        // SAFETY: a descriptor that is not negative is new, and has no other owner.
        let descriptor = unsafe { libc::memfd_create(c"quillon-jit".as_ptr(), libc::MFD_CLOEXEC) };
        let file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
        // A copy is numbered from 3, so output meant for a closed standard stream cannot land in code.
        let file = file.try_clone().ok()?;
        file.set_len(CHUNK as u64).ok()?;
        let mapping = Mapping::zeroed(2 * CHUNK).ok()?;
        let (access, flags) = (PROT_READ | PROT_EXEC, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: this replaces the first half of the mapping that was just made.
        let code = unsafe { libc::mmap(mapping.start as _, CHUNK, access, flags, file.as_raw_fd(), 0) };
        let (file, slots) = (Some(Arc::new(file)), Slots::default);
        (code != libc::MAP_FAILED).then(|| Self {
            mapping,
            file,
            epoch,
            modules: 0,
            code: slots(),
            variables: slots(),
        })
    }
}

/// The chunks of one linker. They outlive it while they hold a module.
#[derive(Clone, Default)]
pub(crate) struct Pool(Arc<Mutex<Vec<Chunk>>>);

/// A module's share of a chunk, which is given back on drop.
struct Share {
    pool: Pool,
    chunk_start: usize,
    code: Slot,
    variables: Option<Slot>,
}

impl Pool {
    fn take(&self, code_size: usize, variables_size: usize) -> Option<(Share, Arc<File>)> {
        let code = Slots::class_of(code_size)?;
        let variables = if variables_size == 0 { None } else { Some(Slots::class_of(variables_size)?) };
        let mut chunks = lock(&self.0);
        let epoch = fork_epoch()?;
        chunks.retain_mut(|chunk| {
            chunk.file.take_if(|_| chunk.epoch != epoch);
            chunk.file.is_some() || chunk.modules > 0
        });
        let fits = |chunk: &Chunk| {
            chunk.file.is_some()
                && chunk.code.has_room(code)
                && variables.is_none_or(|class| chunk.variables.has_room(class))
        };
        let chunk = match chunks.iter().position(fits) {
            Some(index) => &mut chunks[index],
            None => chunks.push_mut(Chunk::new(epoch)?),
        };
        let file = chunk.file.clone()?;
        chunk.modules += 1;
        let (code, variables) = (chunk.code.take(code), variables.map(|class| chunk.variables.take(class)));
        Some((Share { pool: self.clone(), chunk_start: chunk.mapping.start, code, variables }, file))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut chunks = lock(&self.pool.0);
        let Some(index) = chunks.iter().position(|chunk| chunk.mapping.start == self.chunk_start) else {
            return;
        };
        let has_spare = chunks.iter().any(|chunk| chunk.modules == 0);
        let chunk = &mut chunks[index];
        chunk.code.give_back(self.code);
        self.variables.into_iter().for_each(|slot| chunk.variables.give_back(slot));
        chunk.modules -= 1;
        if chunk.modules == 0 && (has_spare || chunk.file.is_none()) {
            chunks.remove(index);
        }
    }
}

/// The memory of one module, which is freed on drop.
pub(crate) struct Memory {
    pub(crate) bases: Bases,
    _pages: Option<Mapping>,
    _share: Option<Share>,
}

impl Memory {
    /// Finds room, in `pool` if there is one and the module is small, and has `fill` write over zeros.
    pub(crate) fn new(
        pool: Option<&Pool>,
        Extents { sizes, align }: Extents,
        fill: impl FnOnce(Bases, [&mut [u8]; 3]) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let constants = sizes[0].next_multiple_of(align);
        let pool = pool.filter(|_| align <= MIN_SLOT);
        let Some((share, file)) = pool.and_then(|pool| pool.take(constants + sizes[1], sizes[2])) else {
            return Self::on_own_pages(Extents { sizes, align }, fill);
        };
        let start = share.chunk_start + share.code.offset;
        let variables = share.chunk_start + CHUNK + share.variables.map_or(0, |slot| slot.offset);
        let bases = [start, start + constants, variables];
        let mut staged = vec![0; constants + sizes[1]];
        let (code, constants) = staged.split_at_mut(constants);
        // SAFETY: the slot is mapped and writable, and only this share has it.
        let variables = unsafe { std::slice::from_raw_parts_mut(variables as *mut u8, sizes[2]) };
        variables.fill(0);
        fill(bases, [code, constants, variables])?;
        file.write_all_at(&staged, share.code.offset as u64).map_err(refused)?;
        Ok(Self { bases, _pages: None, _share: Some(share) })
    }

    fn on_own_pages(
        Extents { sizes, align }: Extents,
        fill: impl FnOnce(Bases, [&mut [u8]; 3]) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let align = align.max(PAGE);
        let lens = sizes.map(|size| size.next_multiple_of(align));
        let len = lens.iter().sum::<usize>().max(PAGE) + (align - PAGE);
        let pages = Mapping::zeroed(len).map_err(refused)?;
        let start = pages.start.next_multiple_of(align);
        let bases = [start, start + lens[0], start + lens[0] + lens[1]];
        // SAFETY: the three ranges are apart, and within the new mapping.
        let slice = |index: usize| unsafe { std::slice::from_raw_parts_mut(bases[index] as _, sizes[index]) };
        fill(bases, [0, 1, 2].map(slice))?;
        for (index, access) in [PROT_READ | PROT_EXEC, PROT_READ].into_iter().enumerate() {
            // SAFETY: the pages are in the mapping, and the slices are gone.
            if lens[index] != 0 && unsafe { libc::mprotect(bases[index] as _, lens[index], access) } != 0 {
                return Err(refused(io::Error::last_os_error()));
            }
        }
        Ok(Self { bases, _pages: Some(pages), _share: None })
    }
}
