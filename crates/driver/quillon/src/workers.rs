//! Sharing work among threads. Each worker has its own state and takes jobs from one queue.
//!
//! No thread is started, and the cores are not even counted, until there is enough work to share.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::progress::Tracker;

/// The work, in IR instructions, that pays for waking one more thread.
const INSTRUCTIONS_PER_THREAD: usize = 2000;
/// More threads than this are never started, whatever is asked for.
const MAX_THREADS: usize = 256;
/// As much as a main thread usually has, so that the limits on nesting hold on every thread.
const STACK_BYTES: usize = 8 << 20;
/// How long a thread waits before it asks a jobserver again.
const TOKEN_RETRY: Duration = Duration::from_millis(10);

/// What shares the cores among the programs of a parallel build, as make's jobserver does.
pub trait Jobserver: std::fmt::Debug + Send + Sync {
    /// The right to run one more thread until the result is dropped, if that is free now. This must not block.
    fn try_acquire(&self) -> Option<Box<dyn Send>>;
}

/// The threads of a session: the caller's own, and a pool that is made on first need.
pub struct Workers {
    limit: Option<NonZeroUsize>,
    cores: OnceLock<usize>,
    pool: Mutex<Option<Arc<ThreadPool>>>,
    supplied_pool: Option<Arc<ThreadPool>>,
    schedule_seed: Option<u64>,
    jobserver: Option<Arc<dyn Jobserver>>,
    pub(crate) tracker: Tracker,
}

/// Where the jobs that a step adds go in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FollowUps {
    /// At the front, while what led to them is still in the cache.
    First,
    /// At the back.
    Last,
}

struct Queue<T> {
    waiting: VecDeque<T>,
    running: usize,
    sleeping: usize,
    shuffler: Option<fastrand::Rng>,
}

struct Shared<T> {
    queue: Mutex<Queue<T>>,
    follow_ups: FollowUps,
    wake: Condvar,
    /// What the threads without a token wait on.
    finished: Condvar,
    /// Whether anything may wait on `finished`, which costs a system call to signal.
    is_finish_awaited: bool,
}

/// A job in progress. Dropping it, even by a panic, queues its follow-ups and lets the others finish.
struct Running<'a, T> {
    shared: &'a Shared<T>,
    follow_ups: &'a mut Vec<T>,
}

/// Locks a mutex whose data a panic elsewhere cannot have left half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Shared<T> {
    /// Waits for a token while there is work. Asking without blocking leaves the first choice to the build's
    /// waiting commands, which use a core better than one more thread does.
    fn token(&self, jobserver: &dyn Jobserver) -> Option<Box<dyn Send>> {
        let mut queue = lock(&self.queue);
        while !queue.waiting.is_empty() || queue.running > 0 {
            if !queue.waiting.is_empty()
                && let Some(token) = jobserver.try_acquire()
            {
                return Some(token);
            }
            queue = self.finished.wait_timeout(queue, TOKEN_RETRY).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    fn next_job(&self) -> Option<T> {
        let mut queue = lock(&self.queue);
        while queue.waiting.is_empty() && queue.running > 0 {
            queue.sleeping += 1;
            queue = self.wake.wait(queue).unwrap_or_else(PoisonError::into_inner);
            queue.sleeping -= 1;
        }
        let Queue { waiting, shuffler, .. } = &mut *queue;
        let chosen = shuffler.as_mut().map_or(0, |shuffler| shuffler.usize(..waiting.len().max(1)));
        waiting.swap_remove_front(chosen).inspect(|_| queue.running += 1)
    }
}

impl<T> Drop for Running<'_, T> {
    fn drop(&mut self) {
        let mut queue = lock(&self.shared.queue);
        queue.running -= 1;
        if self.shared.follow_ups == FollowUps::First {
            self.follow_ups.drain(..).rev().for_each(|job| queue.waiting.push_front(job));
        }
        queue.waiting.extend(self.follow_ups.drain(..));
        // This worker takes the next job itself, so only a second job or the end concerns the others.
        let is_finished = queue.running == 0 && queue.waiting.is_empty();
        if queue.sleeping > 0 && (is_finished || queue.waiting.len() > 1 || std::thread::panicking()) {
            self.shared.wake.notify_all();
        }
        if is_finished && self.shared.is_finish_awaited {
            self.shared.finished.notify_all();
        }
    }
}

impl Workers {
    /// At most `limit` threads in all; without a limit, one for each core.
    pub fn new(limit: Option<NonZeroUsize>) -> Self {
        Self {
            limit,
            cores: OnceLock::new(),
            pool: Mutex::default(),
            supplied_pool: None,
            schedule_seed: None,
            jobserver: None,
            tracker: Tracker::default(),
        }
    }

    /// With a seed, the same workers taking their jobs in a random order.
    pub fn shuffled(self, schedule_seed: Option<u64>) -> Self {
        Self { schedule_seed, ..self }
    }

    /// With a jobserver, the same workers taking a token for each thread but the caller's.
    pub fn sharing(self, jobserver: Option<Arc<dyn Jobserver>>) -> Self {
        Self { jobserver, ..self }
    }

    /// Workers with the same limit, whose helpers are the threads of `pool`.
    pub(crate) fn on_pool(&self, pool: Arc<ThreadPool>) -> Self {
        Self {
            supplied_pool: Some(pool),
            ..Self::new(self.limit).shuffled(self.schedule_seed).sharing(self.jobserver.clone())
        }
    }

    /// A pool of our own is replaced by a larger one when more work comes than it was made for.
    fn pool(&self, wanted: usize) -> Option<Arc<ThreadPool>> {
        if self.supplied_pool.is_some() {
            return self.supplied_pool.clone();
        }
        let cores =
            || *self.cores.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from));
        let helpers = self.limit.map_or_else(cores, usize::from).min(wanted).min(MAX_THREADS) - 1;
        let mut pool = lock(&self.pool);
        if helpers > pool.as_ref().map_or(0, |pool| pool.current_num_threads()) {
            // If the system refuses threads, those that there are do all the work.
            let larger = ThreadPoolBuilder::new().num_threads(helpers).stack_size(STACK_BYTES).build();
            *pool = larger.ok().map(Arc::new).or(pool.take());
        }
        pool.clone()
    }

    /// Runs `step` on each job, and on each that a step adds to its list, until none is left.
    ///
    /// `instructions` estimates all the work. Each worker calls `init` once, before its first job.
    pub fn drain<T: Send, S>(
        &self,
        instructions: usize,
        jobs: impl IntoIterator<Item = T>,
        follow_ups: FollowUps,
        init: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, T, &mut Vec<T>) + Sync,
    ) {
        let shuffler = self.schedule_seed.map(fastrand::Rng::with_seed);
        let queue =
            Mutex::new(Queue { waiting: jobs.into_iter().collect(), running: 0, sleeping: 0, shuffler });
        let shared = Shared {
            queue,
            follow_ups,
            wake: Condvar::new(),
            finished: Condvar::new(),
            is_finish_awaited: self.jobserver.is_some(),
        };
        let work = || {
            let (mut state, mut follow_ups) = (None, Vec::new());
            while let Some(job) = shared.next_job() {
                let running = Running { shared: &shared, follow_ups: &mut follow_ups };
                step(state.get_or_insert_with(&init), job, running.follow_ups);
            }
        };
        let help = || match &self.jobserver {
            Some(jobserver) => shared.token(&**jobserver).into_iter().for_each(|_token| work()),
            None => work(),
        };
        let wanted = (instructions / INSTRUCTIONS_PER_THREAD).min(self.limit.map_or(usize::MAX, usize::from));
        match (wanted > 1).then(|| self.pool(wanted)).flatten() {
            None => work(),
            Some(pool) => pool.in_place_scope(|scope| {
                (0..pool.current_num_threads().min(wanted - 1)).for_each(|_| scope.spawn(|_| help()));
                work();
            }),
        }
    }

    /// The results of `step` on each item, in order. `instructions` estimates the work of one item.
    pub fn map<T: Send, R: Send, S>(
        &self,
        items: Vec<T>,
        instructions: impl Fn(&T) -> usize,
        init: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, T) -> R + Sync,
    ) -> Vec<R> {
        let total = items.iter().map(&instructions).sum();
        if items.len() <= 1 {
            return items.into_iter().map(|item| step(&mut init(), item)).collect();
        }
        let results = Mutex::new(items.iter().map(|_| None).collect::<Vec<_>>());
        let mut jobs: Vec<_> = items.into_iter().enumerate().collect();
        start_with_largest(&mut jobs, total, |job| instructions(&job.1));
        self.drain(total, jobs, FollowUps::Last, init, |state, (index, item), _| {
            let result = step(state, item);
            lock(&results)[index] = Some(result);
        });
        results.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().flatten().collect()
    }
}

/// Moves to the front the few jobs that would keep one thread busy after the rest have finished.
/// The others stay in order, which is kinder to the cache.
pub(crate) fn start_with_largest<T>(jobs: &mut [T], total: usize, size: impl Fn(&T) -> usize) {
    jobs.sort_by_cached_key(|job| std::cmp::Reverse(Some(size(job)).filter(|&size| size > total / 128)));
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn results_keep_their_order() {
        let squares =
            Workers::new(NonZeroUsize::new(4)).map((0..200).collect(), |&n| n * n, || (), |(), n| n * n);
        assert!(squares.into_iter().eq((0..200).map(|n| n * n)));
    }

    #[test]
    fn follow_ups_run_too() {
        let count = AtomicUsize::new(0);
        Workers::new(NonZeroUsize::new(4)).drain(
            1 << 20,
            [9],
            FollowUps::First,
            || (),
            |(), depth: u32, more| {
                count.fetch_add(1, Ordering::Relaxed);
                more.extend(depth.checked_sub(1).into_iter().flat_map(|next| [next; 2]));
            },
        );
        assert_eq!(count.into_inner(), 1023);
    }

    /// A jobserver whose tokens are the further owners of an `Arc`.
    #[derive(Debug)]
    struct Tokens(usize, Mutex<Arc<()>>);

    impl Jobserver for Tokens {
        fn try_acquire(&self) -> Option<Box<dyn Send>> {
            let token = lock(&self.1);
            (Arc::strong_count(&token) <= self.0).then(|| Box::new(token.clone()) as _)
        }
    }

    #[test]
    fn each_further_thread_holds_a_token() {
        for tokens in [0, 2] {
            let jobserver = Arc::new(Tokens(tokens, Mutex::default()));
            let (threads, arrival) = (Mutex::new(0), Condvar::new());
            // Each thread holds up its first job until all have one, but not for ever.
            let start = || {
                let mut threads = lock(&threads);
                *threads += 1;
                arrival.notify_all();
                drop(
                    arrival
                        .wait_timeout_while(threads, Duration::from_secs(60), |threads| *threads <= tokens),
                );
            };
            let workers = Workers::new(NonZeroUsize::new(6)).sharing(Some(jobserver.clone()));
            workers.drain(1 << 20, 0..20, FollowUps::Last, start, |(), _, _| {
                std::thread::sleep(Duration::from_millis(1))
            });
            assert_eq!((*lock(&threads), Arc::strong_count(&lock(&jobserver.1))), (tokens + 1, 1));
        }
    }

    #[test]
    fn the_pool_grows_with_the_work() {
        let workers = Workers::new(NonZeroUsize::new(4));
        assert_eq!([2, 9, 3].map(|wanted| workers.pool(wanted).unwrap().current_num_threads()), [1, 3, 3]);
    }

    #[test]
    fn little_work_starts_no_thread() {
        let workers = Workers::new(None);
        assert_eq!(workers.map(vec![1, 2], |_| 100, || (), |(), n| n), [1, 2]);
        assert!(lock(&workers.pool).is_none());
    }
}
