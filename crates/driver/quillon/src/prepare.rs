//! Preparing bodies for code generation as they stream out of a file.

use cranelift_entity::EntityRef;
use quillon_ipo::{CalleeBodies, Preparer};
use quillon_ir::{Function, GlobalId, Inst, Op};
use quillon_loop_opt::loop_reduce;

use crate::{BodyLoader, Error, FunctionRunner, Input, OptLevel, Pass, Session, Timer};

/// Does, on one thread, what every body needs before code generation. See [`Preparer::prepare`].
pub struct StreamPreparer<'a> {
    preparer: Preparer,
    callees: LoadedCallees<'a>,
    timer: Timer<'a>,
    /// Above `-O0`.
    runner: Option<FunctionRunner<'a>>,
}

/// The callees that are needed. Each is decoded once, so that its metadata is the same on every thread.
struct LoadedCallees<'a> {
    input: &'a Input<'a>,
    session: &'a Session,
    loader: Option<BodyLoader<'a>>,
}

impl CalleeBodies for LoadedCallees<'_> {
    type Error = Error;

    fn body(&mut self, id: GlobalId) -> Result<Option<&Function>, Error> {
        let Self { input, session, loader } = self;
        let slots = || (0..input.module.global_capacity()).map(|_| Default::default()).collect();
        let loaded = input.callees.get_or_init(slots)[id.index()].get_or_init(|| {
            let mut body = Function::new(&input.module, id);
            Box::new(loader.get_or_insert_with(|| input.loader(session)).load(id, &mut body).map(|()| body))
        });
        (**loaded).as_ref().map(Some).map_err(Error::clone)
    }
}

impl<'a> StreamPreparer<'a> {
    /// A preparer for one worker of [`Input::stream`].
    pub fn new(session: &'a Session, input: &'a Input<'a>, level: OptLevel) -> Self {
        let callees = LoadedCallees { input, session, loader: None };
        let runner = (level != OptLevel::O0).then(|| FunctionRunner::new(session, &input.module, level));
        Self { preparer: Preparer::default(), callees, timer: session.timer(), runner }
    }

    /// Prepares a body. Note its references only afterwards, so that an inlined callee is not needed.
    pub fn prepare(&mut self, body: &mut Function) -> Result<(), Error> {
        let Self { preparer, callees, timer, runner } = self;
        let module = &callees.input.module;
        let changed = timer.time("prepare", || preparer.prepare(module, body, callees))?;
        if changed != quillon_editing::Changed::Nothing && callees.session.options.verify_each {
            let verdict = quillon_ir::verify::Verifier::new(module).body(body);
            verdict.map_err(|error| crate::runner::broken_by("prepare", &error))?;
        }
        // Like `llc`, this fits addresses to the machine, which an optimiser that knows no target has not done.
        if let Some(runner) = runner.as_mut().filter(|_| may_have_counter(body)) {
            runner.cx.start_function(body);
            _ = runner.run(Pass::function("loop-reduce", loop_reduce), loop_reduce, body)?;
            callees.session.report().log += &std::mem::take(&mut runner.cx.output);
        }
        Ok(())
    }
}

/// Whether some phi takes a value that is computed straight from it.
fn may_have_counter(body: &Function) -> bool {
    let steps = |phi: Inst| {
        body.incoming(phi).any(|(next, _)| {
            next.as_inst()
                .is_some_and(|next| body.op(next) != Op::Phi && body.operands(next).contains(&phi.into()))
        })
    };
    body.blocks().any(|block| body.phis(block).any(steps))
}
