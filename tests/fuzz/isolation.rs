//! Trying cases in a child process, under limits, and learning what code they reached.

#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::OnceLock;

use crate::checks::{Depth, Fault, Verdict};

/// How many cases one child tries.
pub const BATCH: u64 = 200;
pub const TOO_SLOW: &str = "it took more than 5 s of CPU time";
const CPU_SECONDS: i64 = 5;
const MEMORY_BYTES: u64 = 4 << 30;
const MAX_EDGES: usize = 1 << 22;

/// Where a build with `-sanitizer-coverage-inline-8bit-counters` counts the times that it takes each edge.
static COUNTERS: OnceLock<Range<usize>> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_cov_8bit_counters_init(start: usize, end: usize) {
    COUNTERS.get_or_init(|| start..end);
}

pub fn is_guided() -> bool {
    COUNTERS.get().is_some()
}

/// What a child leaves for its parent. All zeros is a valid value.
struct Shared {
    seed: u64,
    deep: u64,
    is_novel: [bool; BATCH as usize],
    /// A fault's kind and message, each ended by a zero.
    fault: [u8; 8192],
    /// A byte for each edge that has been taken.
    seen: [u64; MAX_EDGES / 8],
}

/// What came of some seeds. A fault is that of the last one tried.
pub struct Batch {
    pub next_seed: u64,
    pub deep: u64,
    pub novel: Vec<u64>,
    pub fault: Option<Fault>,
}

pub struct Sandbox(*mut Shared);

impl Shared {
    /// Clears the counters, and says whether any edge was taken for the first time.
    fn absorb_counters(&mut self, is_noted: bool) -> bool {
        let Some(range) = COUNTERS.get() else { return false };
        let mut is_novel = false;
        for (seen, address) in
            self.seen.iter_mut().zip((range.start.next_multiple_of(8)..range.end - 8).step_by(8))
        {
            // SAFETY: the word is aligned and within the counters, and this process has one thread.
            let counts = unsafe { *(address as *const u64) };
            if counts != 0 {
                unsafe { *(address as *mut u64) = 0 };
                let taken = u64::from_le_bytes(counts.to_le_bytes().map(|count| count.min(1)));
                is_novel |= taken & !*seen != 0;
                *seen |= if is_noted { taken } else { 0 };
            }
        }
        is_novel
    }

    fn try_all(&mut self, seeds: Range<u64>, check: impl Fn(u64) -> Verdict) {
        for (index, seed) in seeds.enumerate() {
            let (it_value, it_interval) =
                (libc::timeval { tv_sec: CPU_SECONDS, tv_usec: 0 }, libc::timeval { tv_sec: 0, tv_usec: 0 });
            // SAFETY: the arguments are valid. The store is volatile because the process may die before the next.
            unsafe {
                libc::setitimer(libc::ITIMER_PROF, &libc::itimerval { it_interval, it_value }, null_mut());
                (&raw mut self.seed).write_volatile(seed);
            }
            match Fault::catch(|| check(seed)) {
                // What is refused seldom mutates into anything else, so it is not kept.
                Ok(Depth::Refused) => _ = self.absorb_counters(false),
                Ok(Depth::Accepted) => {
                    (self.deep, self.is_novel[index]) = (self.deep + 1, self.absorb_counters(true))
                }
                Err(Fault { kind, message }) => {
                    let text = format!("{kind:.200}\0{message:.1500}\0");
                    return self.fault[..text.len()].copy_from_slice(text.as_bytes());
                }
            }
        }
    }
}

impl Sandbox {
    pub fn new() -> io::Result<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        // SAFETY: the arguments are valid, and the mapping is a new one.
        let shared = unsafe {
            for (resource, limit) in [(libc::RLIMIT_AS, MEMORY_BYTES), (libc::RLIMIT_CORE, 0)] {
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit });
            }
            libc::mmap(null_mut(), size_of::<Shared>(), access, kind, -1, 0)
        };
        if shared == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Self(shared.cast())) }
    }

    /// Tries at most [`BATCH`] seeds, up to the first that fails.
    pub fn run(&self, seeds: Range<u64>, check: impl Fn(u64) -> Verdict) -> io::Result<Batch> {
        let mut status = 0;
        // SAFETY: this process has one thread, and the parent leaves the shared memory alone while the child lives.
        let shared = unsafe {
            ((*self.0).deep, (*self.0).is_novel, (*self.0).fault[0]) = (0, [false; _], 0);
            match libc::fork() {
                0 => {
                    (*self.0).try_all(seeds, check);
                    libc::_exit(0)
                }
                child if child < 0 || libc::waitpid(child, &mut status, 0) < 0 => {
                    return Err(io::Error::last_os_error());
                }
                _ => &*self.0,
            }
        };
        let mut parts =
            shared.fault.split(|&byte| byte == 0).map(|part| String::from_utf8_lossy(part).into_owned());
        let fault = match (status, parts.next().filter(|kind| !kind.is_empty()).zip(parts.next())) {
            (0, reported) => reported.map(|(kind, message)| Fault { kind, message }),
            _ if libc::WTERMSIG(status) == libc::SIGPROF => Some(Fault::new(TOO_SLOW, "")),
            _ => Some(Fault::new(format!("it died of signal {}", libc::WTERMSIG(status)), "")),
        };
        let novel =
            seeds.zip(shared.is_novel).filter_map(|(seed, is_novel)| is_novel.then_some(seed)).collect();
        Ok(Batch { next_seed: shared.seed + 1, deep: shared.deep, novel, fault })
    }

    /// Makes one check.
    pub fn fault(&self, check: impl Fn() -> Verdict) -> io::Result<Option<Fault>> {
        Ok(self.run(0..1, |_| check())?.fault)
    }

    pub fn edges(&self) -> u32 {
        // SAFETY: no child is alive.
        unsafe { &(*self.0).seen }.iter().map(|word| word.count_ones()).sum()
    }

    /// The CPU time of all the children.
    pub fn seconds(&self) -> f64 {
        // SAFETY: the structure holds only numbers.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime]
            .iter()
            .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
            .sum()
    }
}
