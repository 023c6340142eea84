//! Opening a module, and decoding its bodies on the threads that will work on them.
//!
//! A discardable global is needed only once something needed refers to it, so bodies are queued as they
//! are discovered. The set that is found does not depend on the order, and neither does the error that
//! is reported: every needed body is tried, and the first failure in module order wins.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use cranelift_entity::EntityRef;
use quillon_cfg::NodeLists;
use quillon_ir::verify::Verifier;
use quillon_ir::{BodyReader, BodySource, ComdatId, Function, GlobalId, Module, ReadOptions};

use crate::workers::{FollowUps, lock, start_with_largest};
use crate::{Error, Place, Session, Timer, catch_panic, in_function, triple};

/// A module whose globals are read and verified, and whose bodies are still encoded.
pub struct Input<'a> {
    /// The module, which holds no body yet.
    pub module: Module,
    source: Box<dyn BodySource + 'a>,
    /// Roughly how many bytes of the file one instruction takes.
    bytes_per_instruction: usize,
    /// By global, the bodies that were decoded to be inlined.
    pub(crate) callees: OnceLock<Vec<Callee>>,
}

/// A body that is decoded when it is first needed, or the reason why it cannot be.
type Callee = OnceLock<Box<Result<Function, Error>>>;

/// Which bodies to decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bodies {
    /// Every one.
    All,
    /// Those that cannot be discarded, and all that they lead to.
    Needed,
}

/// Reads and verifies bodies on one thread.
pub struct BodyLoader<'a> {
    module: &'a Module,
    reader: Box<dyn BodyReader + Send + 'a>,
    verifier: Option<Verifier<'a>>,
    timer: Timer<'a>,
}

impl BodyLoader<'_> {
    /// Makes `body` that of the definition `id`, reusing its buffers.
    pub fn load(&mut self, id: GlobalId, body: &mut Function) -> Result<(), Error> {
        body.reset(self.module, id);
        self.timer.time("read bodies", || self.reader.read(body))?;
        if let Some(verifier) = &mut self.verifier {
            self.timer.time("verify", || verifier.body(body))?;
        }
        Ok(())
    }
}

/// The globals that are needed.
pub struct NeededGlobals {
    flags: Vec<AtomicBool>,
    comdat_members: NodeLists<ComdatId, GlobalId>,
}

impl NeededGlobals {
    /// Whether a global is needed. One that was added since the module was opened always is.
    pub fn contains(&self, id: GlobalId) -> bool {
        self.flags.get(id.index()).is_none_or(|flag| flag.load(Ordering::Relaxed))
    }

    /// Marks a global, and says whether this call was the first to.
    fn insert(&self, id: GlobalId) -> bool {
        !self.contains(id) && !self.flags[id.index()].swap(true, Ordering::Relaxed)
    }
}

/// Takes note of what one body needs.
pub struct Needs<'a> {
    module: &'a Module,
    needed: &'a NeededGlobals,
    queued: &'a mut Vec<GlobalId>,
}

impl Needs<'_> {
    /// Marks a global as needed, with its comdat and all that its initialiser leads to.
    #[inline]
    pub fn global(&mut self, id: GlobalId) {
        // What a pass has added has no flag, and may be a table of other globals.
        if self.needed.insert(id) || id.index() >= self.needed.flags.len() {
            self.follow(id);
        }
    }

    /// Marks all the globals that a body refers to.
    pub fn references_of(&mut self, body: &Function) {
        body.for_each_mention(&self.module.cx, |mention| self.global(mention.global));
    }

    fn follow(&mut self, id: GlobalId) {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            let global = self.module.global(id);
            if global.as_function().is_some_and(|header| header.is_definition) {
                self.queued.push(id);
            }
            let mut mark = |id| pending.extend(self.needed.insert(id).then_some(id));
            global.constants().for_each(|constant| self.module.cx.for_each_global_in(constant, &mut mark));
            // Each member marks only the next, so that a large comdat stays linear.
            let members = global.comdat.map_or(&[][..], |comdat| self.needed.comdat_members.get(comdat));
            if let Ok(position) = members.binary_search(&id) {
                mark(members[(position + 1) % members.len()]);
            }
        }
    }
}

/// What [`Input::stream`] gives.
pub struct Streamed<R> {
    /// The result for each body that was decoded, in module order.
    pub results: Vec<(GlobalId, R)>,
    /// The globals of all kinds that turned out to be needed.
    pub needed: NeededGlobals,
}

impl Session {
    /// Reads and verifies all of a text or bitcode file but its bodies, and checks its target.
    pub fn open<'a>(&self, bytes: &'a [u8], options: ReadOptions) -> Result<Input<'a>, Error> {
        let mut timer = self.timer();
        let is_bitcode = quillon_bitcode::is_bitcode(bytes);
        let mut input = timer.time("read globals", || {
            Ok::<_, Error>(if is_bitcode {
                let (module, source) = quillon_bitcode::read(bytes, options)?;
                Input { module, source: Box::new(source), bytes_per_instruction: 6, callees: OnceLock::new() }
            } else {
                let (module, source) = quillon_text::read(bytes, options)?;
                Input {
                    module,
                    source: Box::new(source),
                    bytes_per_instruction: 40,
                    callees: OnceLock::new(),
                }
            })
        })?;
        input.module.cx.settle();
        triple::check_target(&input.module, (!is_bitcode).then_some(bytes))?;
        if !self.options.skip_verification {
            let verdict = timer.time("verify", || Verifier::new(&input.module).globals());
            verdict.map_err(|error| input.locate(error.into()))?;
        }
        Ok(input)
    }
}

impl Input<'_> {
    /// A loader for one thread.
    pub fn loader<'a>(&'a self, session: &'a Session) -> BodyLoader<'a> {
        let module = &self.module;
        let verifier = (!session.options.skip_verification).then(|| Verifier::new(module));
        BodyLoader { module, reader: self.source.reader(module), verifier, timer: session.timer() }
    }

    /// Gives an error about a global its place in a text file.
    pub fn locate(&self, mut error: Error) -> Error {
        if let Place::Global(id, inst) = error.place {
            error.place = self.source.locate(&self.module, id, inst).map_or(Place::Unknown, Place::Span);
        }
        error
    }

    /// Reads and verifies bodies in parallel, and gives each to `step` in a buffer that the next reuses.
    ///
    /// With [`Bodies::Needed`], `step` must tell its [`Needs`] of each global that the body still refers to.
    /// Each worker calls `init` once. A panic becomes an internal error that names the function.
    pub fn stream<S, R: Send>(
        &self,
        session: &Session,
        bodies: Bodies,
        init: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, &mut Function, &mut Needs<'_>) -> Result<R, Error> + Sync,
    ) -> Result<Streamed<R>, Error> {
        let module = &self.module;
        let (needed, mut roots) = self.roots(bodies);
        let size = |&id: &GlobalId| self.source.encoded_size(id) / self.bytes_per_instruction;
        let total = module.definitions().map(|id| size(&id)).sum();
        start_with_largest(&mut roots, total, size);
        session.workers.tracker.begin(crate::Stage::Reading, total);

        let (mut ranks, mut outcomes) =
            (vec![0; needed.flags.len()], Vec::with_capacity(module.definitions().count()));
        for id in module.definitions() {
            ranks[id.index()] = outcomes.len() as u32;
            outcomes.push((id, None));
        }
        let outcomes = Mutex::new(outcomes);
        session.workers.drain(
            total,
            roots,
            FollowUps::First,
            || None,
            |worker, id, queued| {
                let (loader, body, state) =
                    worker.get_or_insert_with(|| (self.loader(session), Function::new(module, id), init()));
                let outcome = catch_panic(
                    || in_function(module, id),
                    || {
                        session.interruption.check()?;
                        loader.load(id, body)?;
                        step(state, body, &mut Needs { module, needed: &needed, queued })
                    },
                );
                if outcome.is_err() {
                    // Its buffers may be in any state.
                    *worker = None;
                }
                lock(&outcomes)[ranks[id.index()] as usize].1 = Some(outcome);
                session.workers.tracker.advance(size(&id));
            },
        );
        let outcomes = std::mem::take(&mut *lock(&outcomes));
        let in_order = outcomes.into_iter().filter_map(|(id, outcome)| Some(outcome?.map(|done| (id, done))));
        let results = in_order.collect::<Result<_, _>>().map_err(|error| self.locate(error))?;
        Ok(Streamed { results, needed })
    }

    /// The globals that are needed whatever the bodies say, and the definitions among them.
    fn roots(&self, bodies: Bodies) -> (NeededGlobals, Vec<GlobalId>) {
        let module = &self.module;
        let flags = (0..module.global_capacity()).map(|_| AtomicBool::new(bodies == Bodies::All)).collect();
        let mut needed = NeededGlobals { flags, comdat_members: NodeLists::default() };
        if bodies == Bodies::All {
            return (needed, module.definitions().collect());
        }
        let mut members: Vec<_> =
            module.globals().iter().filter_map(|&id| Some((module.global(id).comdat?, id))).collect();
        members.sort_unstable_by_key(|member| member.1);
        needed.comdat_members.fill(module.comdats.len(), members.iter().copied());
        let mut queued = Vec::new();
        let mut needs = Needs { module, needed: &needed, queued: &mut queued };
        for &id in module.globals() {
            let global = module.global(id);
            if !global.is_declaration() && !global.linkage.is_discardable() {
                needs.global(id);
            }
        }
        (needed, queued)
    }

    /// The module with its bodies. With [`Bodies::Needed`], it loses the definitions that nothing needs.
    pub fn into_module(self, session: &Session, bodies: Bodies) -> Result<Module, Error> {
        let Streamed { results, needed } = self.stream(
            session,
            bodies,
            || (),
            |(), body, needs| {
                if bodies == Bodies::Needed {
                    needs.references_of(body);
                }
                // The worker keeps its grown buffers.
                Ok(body.clone_with_room())
            },
        )?;
        Ok(self.with_bodies(results.into_iter().map(|(_, body)| body), &needed))
    }

    pub(crate) fn with_bodies(
        self,
        bodies: impl IntoIterator<Item = Function>,
        needed: &NeededGlobals,
    ) -> Module {
        let mut module = self.module;
        module.merge_late_changes();
        bodies.into_iter().for_each(|body| module.set_body(body));
        module.retain_globals(|id, global| global.is_declaration() || needed.contains(id));
        module
    }
}
