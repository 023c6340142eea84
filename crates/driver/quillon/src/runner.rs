//! Running one pass, with the switches that time, print, verify and skip it.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::Ordering;

use cranelift_entity::EntitySet;
use quillon_editing::{Changed, FunctionPass, ModuleContext, ModulePass, PassContext, Statistics};
use quillon_ipo::Visit;
use quillon_ir::verify::{Verifier, VerifyError, verify_module};
use quillon_ir::{AttrKind, AttrPlace, Function, GlobalId, Module};

use crate::{
    Cleanup, Closure, Error, ErrorKind, OptLevel, Pass, PassKind, Session, Snapshot, Step, Timer,
    catch_panic, in_function,
};

/// Runs function passes on one thread.
pub struct FunctionRunner<'a> {
    /// What the passes get. Its `output` gathers the log of the current function.
    pub cx: PassContext<'a>,
    session: &'a Session,
    verifier: Verifier<'a>,
    timer: Timer<'a>,
}

impl Drop for FunctionRunner<'_> {
    fn drop(&mut self) {
        self.cx.statistics.iter().for_each(|statistics| self.session.report().statistics.merge(statistics));
    }
}

impl<'a> FunctionRunner<'a> {
    /// A runner for one thread.
    pub fn new(session: &'a Session, module: &'a Module, level: OptLevel) -> Self {
        let mut cx = PassContext::new(module, &*session.target, level);
        cx.remarks = session.options.remarks;
        cx.statistics = session.options.statistics.then(Statistics::default);
        Self { cx, session, verifier: Verifier::new(module), timer: session.timer() }
    }

    /// Runs the steps of one phase on a function. Those that look at callees need `visit`.
    pub(crate) fn run_steps(
        &mut self,
        steps: &'a [Step],
        function: &mut Function,
        mut visit: Option<&mut Visit<'_>>,
        is_clean: &mut bool,
    ) -> Result<(), Error> {
        self.timer.time("index users", || self.cx.start_function(function));
        for group in steps.chunk_by(|_, next| next.cleanup == Cleanup::Further) {
            let is_cleanup = group[0].cleanup != Cleanup::Outside;
            for step in if is_cleanup && *is_clean { &[] } else { group } {
                self.cx.options = &step.options;
                let changed = match (step.pass.kind, visit.as_deref_mut()) {
                    _ if let Some(Closure::Function(run)) = &step.closure => {
                        self.run(step.pass, &**run, function)?
                    }
                    (PassKind::Function(run), _) => self.run::<FunctionPass>(step.pass, run, function)?,
                    (PassKind::CallGraph(run), Some(visit)) => {
                        self.run(step.pass, |function, cx| run(function, cx, visit), function)?
                    }
                    _ => unreachable!("`{}` is in a phase of the wrong kind", step.pass.name),
                };
                *is_clean &= changed == Changed::Nothing;
            }
            *is_clean |= is_cleanup;
        }
        Ok(())
    }

    pub(crate) fn compacted(&mut self, function: &Function) -> Function {
        self.timer
            .time("compact", || self.cx.with_scratch(|cx, copies| function.compacted(&cx.module.cx, copies)))
    }

    /// Runs `run` as the code of `pass`, under all the switches.
    pub fn run<F: FnOnce(&mut Function, &mut PassContext<'a>) -> Changed>(
        &mut self,
        pass: Pass,
        run: F,
        function: &mut Function,
    ) -> Result<Changed, Error> {
        let Self { cx, session, verifier, timer } = self;
        let (module, id, options) = (cx.module, function.id(), &session.options);
        let name = || module.global(id).display_name();
        if !pass.is_required && module.attrs_of(id, AttrPlace::Function).has(AttrKind::OptNone)
            || !session.admits(pass, || format!("@{}", name()), &mut cx.output)
        {
            return Ok(Changed::Nothing);
        }
        session.interruption.check()?;
        let before = options.verify_each.then(|| Fingerprint::of(function));
        let changed = catch_panic(
            || format!("{}, pass `{}`", in_function(module, id), pass.name),
            || Ok(timer.time(pass.name, || cx.run(pass.name, run, function))),
        )?;
        let is_shown =
            || options.print_functions.is_empty() || options.print_functions.iter().any(|f| *f == name());
        if session.prints_after(pass) && is_shown() {
            _ = writeln!(cx.output, "; *** IR after {} on @{} ***", pass.name, name());
            cx.output += &quillon_text::function_to_string(module, function);
        }
        if options
            .snapshot_function
            .as_ref()
            .is_some_and(|chosen| chosen.as_bytes() == module.global(id).name())
        {
            let text = quillon_text::function_to_string(module, function);
            session.report().snapshots.push(Snapshot { pass: pass.name, text });
        }
        if let Some(before) = before {
            timer.time("verify", || verifier.body(function)).map_err(|error| broken_by(pass.name, &error))?;
            if before.change_to(Fingerprint::of(function)) > changed {
                let place = in_function(module, id);
                let message =
                    format!("{place}, pass `{}` changed more than its `Changed::{changed:?}`", pass.name);
                return Err(Error::new(ErrorKind::Internal, message));
            }
        }
        Ok(changed)
    }
}

pub(crate) fn broken_by(pass: &str, error: &VerifyError) -> Error {
    Error::new(ErrorKind::Internal, format!("pass `{pass}` left invalid IR {error}"))
}

/// Hashes that show a pass claiming less change than it made, which would leave stale analyses in use.
#[derive(Clone, Copy)]
struct Fingerprint {
    edges: u64,
    instructions: u64,
}

impl Fingerprint {
    fn of(function: &Function) -> Self {
        let mut edges = 0u64;
        let mut instructions = DefaultHasher::new();
        for block in function.blocks() {
            // A sum, since neither the order of blocks nor that of successors makes an analysis wrong.
            for target in function.successors(block).chain([block]) {
                let mut hasher = DefaultHasher::new();
                (block, target).hash(&mut hasher);
                edges = edges.wrapping_add(hasher.finish());
            }
            function.insts(block).for_each(|inst| (inst, function.operands(inst)).hash(&mut instructions));
        }
        Self { edges, instructions: instructions.finish() }
    }

    fn change_to(self, after: Self) -> Changed {
        Changed::Cfg.when(self.edges != after.edges)
            | Changed::Instructions.when(self.instructions != after.instructions)
    }
}

impl Session {
    /// Keeps the text of the function that the options ask for, if it is there or once was.
    pub(crate) fn snapshot_module(&self, module: &Module, pass: &'static str) {
        let Some(name) = &self.options.snapshot_function else { return };
        let body = module.find_global(name.as_bytes()).and_then(|id| module.body(id));
        let snapshots = &mut self.report().snapshots;
        if body.is_some() || snapshots.last().is_some_and(|last| !last.text.is_empty()) {
            let text = body.map(|body| quillon_text::function_to_string(module, body)).unwrap_or_default();
            snapshots.push(Snapshot { pass, text });
        }
    }

    /// Runs a module pass, and gives the functions that it edited.
    pub(crate) fn run_on_module(
        &self,
        module: &mut Module,
        level: OptLevel,
        step: &Step,
        run: ModulePass,
    ) -> Result<EntitySet<GlobalId>, Error> {
        let pass = step.pass;
        if !self.admits(pass, || "the module".into(), &mut self.report().log) {
            return Ok(EntitySet::new());
        }
        self.interruption.check()?;
        let run: &dyn Fn(&mut Module, &mut ModuleContext<'_>) -> Changed = match &step.closure {
            Some(Closure::Module(run)) => &**run,
            _ => &run,
        };
        let mut timer = self.timer();
        let mut cx =
            ModuleContext { options: &step.options, ..ModuleContext::new(&*self.target, level, pass.name) };
        _ = catch_panic(
            || format!("in pass `{}`", pass.name),
            || Ok(timer.time(pass.name, || run(module, &mut cx))),
        )?;
        if let Some(message) = cx.error {
            return Err(Error::new(ErrorKind::Input, message));
        }
        module.merge_late_changes();
        self.snapshot_module(module, pass.name);
        if self.prints_after(pass) {
            _ = writeln!(cx.output, "; *** IR after {} ***", pass.name);
            let chosen =
                self.options.print_functions.iter().filter_map(|name| module.find_global(name.as_bytes()));
            for body in chosen.filter_map(|id| module.body(id)) {
                cx.output += &quillon_text::function_to_string(module, body);
            }
            if self.options.print_functions.is_empty() {
                cx.output += &quillon_text::print(module);
            }
        }
        self.report().log += &cx.output;
        if self.options.statistics {
            self.report().statistics.merge(&cx.statistics);
        }
        if self.options.verify_each {
            timer.time("verify", || verify_module(module)).map_err(|error| broken_by(pass.name, &error))?;
        }
        Ok(cx.edited)
    }

    /// Whether a pass runs, given the skipped passes and the bisection limit.
    fn admits(&self, pass: Pass, subject: impl FnOnce() -> String, log: &mut String) -> bool {
        if pass.is_required {
            return true;
        } else if self.options.skipped_passes.iter().any(|name| name == pass.name) {
            return false;
        }
        self.options.bisect_limit.is_none_or(|limit| {
            let number = self.bisected.fetch_add(1, Ordering::Relaxed) + 1;
            let verb = if number <= limit { "running" } else { "NOT running" };
            _ = writeln!(log, "BISECT: {verb} pass ({number}) {} on {}", pass.name, subject());
            number <= limit
        })
    }

    fn prints_after(&self, pass: Pass) -> bool {
        self.options.print_after.iter().any(|name| name == pass.name || name == "all")
    }
}
