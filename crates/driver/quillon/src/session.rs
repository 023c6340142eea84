//! The options, threads and report that the steps of one compilation share.

use std::num::NonZeroUsize;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use quillon_ir::{Function, GlobalId, Module};
use quillon_target::Target;
use quillon_text::Printer;
use quillon_x86::{Processor, X86};

use crate::buffers::SpareBuffers;
use crate::interruption::Interruption;
use crate::workers::lock;
use crate::{Pipeline, Report, Timings, Workers};

/// How a session works. Only the processor and the last two change the result of a compilation that succeeds.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The processor, for functions that name none of their own.
    pub processor: Processor,
    /// The most threads to use; by default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// The jobserver of a parallel build. Each thread but the caller's then works only while it holds a token.
    pub jobserver: Option<Arc<dyn crate::Jobserver>>,
    /// Trust the input. Invalid IR may then cause an internal error or wrong code.
    pub skip_verification: bool,
    /// Verify after each pass, and check that it changed no more than it says.
    pub verify_each: bool,
    /// The passes after which the IR goes to the log; `all` names every pass.
    pub print_after: Vec<String>,
    /// The functions that are printed; if empty, all.
    pub print_functions: Vec<String>,
    /// The function whose text after each pass goes to the report, for [`render_html`](crate::render_html).
    pub snapshot_function: Option<String>,
    /// Take waiting jobs in an order drawn from this seed, to test that the order does not matter.
    pub schedule_seed: Option<u64>,
    /// Count what passes do.
    pub statistics: bool,
    /// Log each loop that was vectorised, or why it was not, and each stretch of straight-line code that was.
    pub remarks: bool,
    /// Time passes and phases.
    pub time_passes: bool,
    /// Optional passes that never run.
    pub skipped_passes: Vec<String>,
    /// Run only this many optional passes, counting one for each function, and log each. This uses one thread.
    pub bisect_limit: Option<u64>,
}

/// One or more compilations with the same options. There is no state outside it.
///
/// Many threads may use one at once. Clones share the threads and the report.
#[derive(Clone)]
pub struct Session {
    /// Its options.
    pub options: Arc<Options>,
    /// Its threads.
    pub workers: Arc<Workers>,
    /// What passes know of the machine.
    pub target: Arc<dyn Target + Send>,
    /// How many optional passes have counted towards the bisection limit.
    pub(crate) bisected: Arc<AtomicU64>,
    pub(crate) interruption: Interruption,
    /// That of each level, once it is needed.
    pub(crate) pipelines: Arc<[OnceLock<Pipeline>; 5]>,
    pub(crate) spare_buffers: Arc<SpareBuffers>,
    report: Arc<Mutex<Report>>,
}

impl Session {
    /// A session with these options.
    pub fn new(options: Options) -> Self {
        let threads = if options.bisect_limit.is_some() { Some(NonZeroUsize::MIN) } else { options.threads };
        Self {
            workers: Arc::new(
                Workers::new(threads).shuffled(options.schedule_seed).sharing(options.jobserver.clone()),
            ),
            target: Arc::new(X86 { processor: options.processor.clone() }),
            options: Arc::new(options),
            bisected: Arc::default(),
            interruption: Interruption::default(),
            pipelines: Arc::default(),
            spare_buffers: Arc::default(),
            report: Arc::default(),
        }
    }

    /// This session, but working on the threads of `pool` and the caller's own.
    pub fn with_pool(&self, pool: Arc<rayon::ThreadPool>) -> Self {
        Self { workers: Arc::new(self.workers.on_pool(pool)), ..self.clone() }
    }

    /// What has been gathered so far.
    pub fn report(&self) -> MutexGuard<'_, Report> {
        lock(&self.report)
    }

    /// A module as text, with its functions printed in parallel.
    pub fn print(&self, module: &Module) -> Vec<u8> {
        let (mut timer, mut text) = (self.timer(), Vec::new());
        let printer = timer.time("print", || Printer::new(module));
        timer.time("print", || printer.write_header(&mut text));
        let size = |&id: &GlobalId| module.body(id).map_or(1, Function::inst_capacity);
        let functions = self.workers.map(
            printer.functions().to_vec(),
            size,
            || self.timer(),
            |timer, id| {
                let mut text = Vec::new();
                timer.time("print", || printer.write_function(id, &mut text));
                text
            },
        );
        functions.into_iter().for_each(|function| text.extend(function));
        timer.time("print", || printer.write_footer(&mut text));
        text
    }

    /// A table of times for one thread, which joins the report when it is dropped.
    pub fn timer(&self) -> Timer<'_> {
        Timer { session: self, timings: Timings::new(self.options.time_passes) }
    }
}

/// One thread's [`Timings`]. See [`Session::timer`].
pub struct Timer<'s> {
    session: &'s Session,
    timings: Timings,
}

impl Deref for Timer<'_> {
    type Target = Timings;
    fn deref(&self) -> &Timings {
        &self.timings
    }
}

impl DerefMut for Timer<'_> {
    fn deref_mut(&mut self) -> &mut Timings {
        &mut self.timings
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        if self.session.options.time_passes {
            self.session.report().timings.merge(&self.timings);
        }
    }
}
