//! Running a pipeline over a module: parallel phases of function passes, with module passes between them.
//!
//! A phase that holds a call-graph pass takes each component once all that it calls are finished.
//! Logs and errors are put in an order that the schedule does not affect.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use cranelift_entity::{EntityRef, EntitySet};
use quillon_cfg::Component;
use quillon_ipo::{Callees, Visit};
use quillon_ir::{Function, GlobalId, Module, Outline};

use crate::workers::{FollowUps, lock};
use crate::{
    Bodies, Cleanup, Error, FunctionRunner, Input, OptLevel, PassKind, Pipeline, Session, Step, Streamed,
};

/// A body is rebuilt without its erased instructions once they are more than one in this many.
const WASTE_SHARE: usize = 4;

/// What became of one function in a phase.
struct Outcome {
    id: GlobalId,
    is_clean: bool,
    /// Found while the body is in the cache, and not by the module pass that follows, which runs alone.
    outline: Option<Outline>,
    log: String,
    verdict: Result<(), Error>,
}

/// Passes that all run on one function before the next.
#[derive(Clone, Copy)]
struct Phase<'a> {
    level: OptLevel,
    steps: &'a [Step],
    /// The functions that nothing has changed since their last clean-up.
    clean: &'a EntitySet<GlobalId>,
    /// Whether no pass follows, so that compacting would not pay.
    is_last: bool,
}

impl<'a> Phase<'a> {
    fn run(
        self,
        runner: &mut FunctionRunner<'a>,
        body: &mut Function,
        visit: Option<&mut Visit<'_>>,
    ) -> Outcome {
        let mut outcome = self.run_steps(runner, body, visit);
        if outcome.verdict.is_ok() && !self.is_last {
            if self.should_compact(body) {
                *body = runner.compacted(body);
            }
            outcome.outline = Some(body.outline(&runner.cx.module.cx));
        }
        outcome
    }

    fn run_steps(
        self,
        runner: &mut FunctionRunner<'a>,
        body: &mut Function,
        visit: Option<&mut Visit<'_>>,
    ) -> Outcome {
        let mut is_clean = self.clean.contains(body.id());
        let verdict = runner.run_steps(self.steps, body, visit, &mut is_clean);
        Outcome {
            id: body.id(),
            is_clean,
            outline: None,
            log: std::mem::take(&mut runner.cx.output),
            verdict,
        }
    }

    fn should_compact(self, body: &Function) -> bool {
        let waste = body.inst_capacity() - body.args().len() - body.inst_count();
        !self.is_last && waste * WASTE_SHARE > body.inst_capacity()
    }
}

fn is_parallel(step: &Step) -> bool {
    !matches!(step.pass.kind, PassKind::Module(_))
}

fn needs_callees(step: &Step) -> bool {
    matches!(step.pass.kind, PassKind::CallGraph(_))
}

impl Session {
    /// Runs a pipeline on a module that holds its bodies. After an error the module is valid but for
    /// what the failing pass did.
    pub fn optimise(&self, module: &mut Module, pipeline: &Pipeline) -> Result<(), Error> {
        self.run_all(module, pipeline.level, &pipeline.steps)
    }

    pub(crate) fn run_all(&self, module: &mut Module, level: OptLevel, steps: &[Step]) -> Result<(), Error> {
        self.snapshot_module(module, "input");
        self.run_phases(module, level, steps, EntitySet::new())
    }

    /// Reads the bodies of a module, and runs a pipeline on it.
    ///
    /// If it can, the first phase takes each body as it is read. Half of a front end's instructions are then never stored.
    pub fn read_optimised(
        &self,
        input: Input<'_>,
        bodies: Bodies,
        pipeline: &Pipeline,
    ) -> Result<Module, Error> {
        self.read_and_run(input, bodies, pipeline.level, &pipeline.steps)
    }

    /// Whether the user follows the passes one by one, so that phases must stay apart.
    fn is_watched(&self) -> bool {
        let options = &self.options;
        !options.print_after.is_empty()
            || options.snapshot_function.is_some()
            || options.bisect_limit.is_some()
    }

    /// The steps of a pipeline, and those at its end that a function can take just before it is compiled.
    pub(crate) fn split_off_last<'p>(&self, pipeline: &'p Pipeline) -> (&'p [Step], &'p [Step]) {
        let steps = &pipeline.steps[..];
        let (earlier, last) =
            steps.split_at(steps.iter().rposition(|step| !is_parallel(step)).map_or(0, |at| at + 1));
        let stands_alone = |step: &Step| !needs_callees(step) && step.cleanup == Cleanup::Outside;
        if !self.is_watched() && last.iter().all(stands_alone) { (earlier, last) } else { (steps, &[]) }
    }

    pub(crate) fn read_and_run(
        &self,
        mut input: Input<'_>,
        bodies: Bodies,
        level: OptLevel,
        all: &[Step],
    ) -> Result<Module, Error> {
        let (early, rest) =
            all.split_at(all.iter().take_while(|step| step.ignores_bodies(&input.module)).count());
        let (steps, later) = rest.split_at(rest.iter().take_while(|step| is_parallel(step)).count());
        if self.is_watched() || steps.is_empty() || steps.iter().any(needs_callees) {
            let mut module = input.into_module(self, bodies)?;
            return self.run_all(&mut module, level, all).map(|()| module);
        }
        self.run_phases(&mut input.module, level, early, EntitySet::new())?;
        let phase = Phase { level, steps, clean: &EntitySet::new(), is_last: later.is_empty() };
        let init = || FunctionRunner::new(self, &input.module, level);
        let Streamed { results, needed } = input.stream(self, bodies, init, |runner, body, needs| {
            let mut outcome = phase.run_steps(runner, body, None);
            std::mem::replace(&mut outcome.verdict, Ok(()))?;
            let kept =
                if phase.should_compact(body) { runner.compacted(body) } else { body.clone_with_room() };
            let outline = outcome.outline.insert(kept.outline(&input.module.cx));
            outline.mentions.iter().for_each(|mention| needs.global(mention.global));
            Ok(Box::new((outcome, kept)))
        })?;
        let (outcomes, kept): (Vec<_>, Vec<_>) = results.into_iter().map(|(_, result)| *result).unzip();
        let (mut module, mut clean) = (input.with_bodies(kept, &needed), EntitySet::new());
        self.take_note(&module, outcomes, &mut clean)?;
        self.run_phases(&mut module, level, later, clean).map(|()| module)
    }

    fn run_phases(
        &self,
        module: &mut Module,
        level: OptLevel,
        all: &[Step],
        mut clean: EntitySet<GlobalId>,
    ) -> Result<(), Error> {
        self.workers.tracker.begin(crate::Stage::Optimising, all.len());
        for steps in all.chunk_by(|a, b| is_parallel(a) && is_parallel(b)) {
            let is_last = steps.as_ptr_range().end == all.as_ptr_range().end;
            let phase = Phase { level, steps, clean: &clean, is_last };
            let outcomes = if let PassKind::Module(run) = steps[0].pass.kind {
                let edited = self.run_on_module(module, level, &steps[0], run)?;
                edited.iter().for_each(|id| _ = clean.remove(id));
                Vec::new()
            } else if steps.iter().any(needs_callees) {
                self.run_bottom_up(module, phase)
            } else {
                self.run_in_any_order(module, phase)
            };
            module.merge_late_changes();
            self.workers.tracker.advance(steps.len());
            self.take_note(module, outcomes, &mut clean)?;
        }
        Ok(())
    }

    fn take_note(
        &self,
        module: &Module,
        outcomes: Vec<Outcome>,
        clean: &mut EntitySet<GlobalId>,
    ) -> Result<(), Error> {
        outcomes.into_iter().try_for_each(|Outcome { id, is_clean, outline, log, verdict }| {
            outline.into_iter().for_each(|outline| module.supply_outline(id, outline));
            _ = if is_clean { clean.insert(id) } else { clean.remove(id) };
            self.report().log += &log;
            verdict
        })
    }

    fn run_in_any_order(&self, module: &mut Module, phase: Phase<'_>) -> Vec<Outcome> {
        let ids: Vec<_> = module.definitions().collect();
        let bodies: Vec<_> = ids.into_iter().filter_map(|id| module.take_body(id)).map(Box::new).collect();
        let finished = self.workers.map(
            bodies,
            |body| body.inst_capacity(),
            || FunctionRunner::new(self, module, phase.level),
            |runner, mut body| (phase.run(runner, &mut body, None), body),
        );
        let restore = |(outcome, body): (_, Box<_>)| {
            module.set_body(*body);
            outcome
        };
        finished.into_iter().map(restore).collect()
    }

    fn run_bottom_up(&self, module: &mut Module, phase: Phase<'_>) -> Vec<Outcome> {
        /// One component, before and after its turn.
        struct Job {
            unfinished_callees: AtomicUsize,
            bodies: Mutex<Vec<Function>>,
            outcomes: Mutex<Vec<Outcome>>,
        }

        let callees = self.timer().time("call graph", || Callees::new(module));
        let (graph, mut total) = (callees.graph(), 0);
        let job = |component| {
            let order = callees.order(module, component);
            let bodies: Vec<_> = order.into_iter().filter_map(|id| module.take_body(id)).collect();
            total += bodies.iter().map(Function::inst_capacity).sum::<usize>();
            let unfinished_callees = graph.callee_components(component).len().into();
            Job { unfinished_callees, bodies: Mutex::new(bodies), outcomes: Mutex::default() }
        };
        let jobs: Vec<_> = graph.components().map(job).collect();
        let broken = Mutex::new(Vec::new());
        self.workers.drain(
            total,
            graph.components().filter(|&component| graph.callee_components(component).is_empty()),
            FollowUps::Last,
            || FunctionRunner::new(self, module, phase.level),
            |runner, component: Component, ready| {
                let job = &jobs[component.index()];
                for mut body in std::mem::take(&mut *lock(&job.bodies)) {
                    let mut visit = callees.visit(body.id());
                    let outcome = phase.run(runner, &mut body, Some(&mut visit));
                    if outcome.verdict.is_ok() {
                        visit.finish(body)
                    } else {
                        lock(&broken).push(body)
                    }
                    lock(&job.outcomes).push(outcome);
                }
                let is_last = |caller: &&Component| {
                    jobs[caller.index()].unfinished_callees.fetch_sub(1, Ordering::AcqRel) == 1
                };
                ready.extend(graph.caller_components(component).iter().filter(is_last));
            },
        );
        callees.restore(module);
        lock(&broken).drain(..).for_each(|body| module.set_body(body));
        jobs.iter().flat_map(|job| std::mem::take(&mut *lock(&job.outcomes))).collect()
    }
}
