//! Passes that a caller writes, and where they go in a pipeline.

use std::fmt;
use std::sync::Arc;

use quillon_editing::{Changed, ModuleContext, PassContext};
use quillon_ir::{Function, Module};

use crate::{Cleanup, Error, ErrorKind, Pass, Pipeline, Step};

type OnFunction = dyn Fn(&mut Function, &mut PassContext<'_>) -> Changed + Send + Sync;
type OnModule = dyn Fn(&mut Module, &mut ModuleContext<'_>) -> Changed + Send + Sync;

/// Code with state, which runs in place of that of a step's [`Pass`].
#[derive(Clone)]
pub enum Closure {
    /// For a function pass.
    Function(Arc<OnFunction>),
    /// For a module pass.
    Module(Arc<OnModule>),
}

impl fmt::Debug for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Closure")
    }
}

impl From<Pass> for Step {
    fn from(pass: Pass) -> Self {
        Self { pass, options: String::new(), cleanup: Cleanup::Outside, closure: None }
    }
}

impl Step {
    /// An optional pass over each function. It runs on several threads at once, in no fixed order.
    pub fn function(
        name: &'static str,
        run: impl Fn(&mut Function, &mut PassContext<'_>) -> Changed + Send + Sync + 'static,
    ) -> Self {
        let closure = Some(Closure::Function(Arc::new(run)));
        Self { closure, ..Pass::function(name, |_, _| Changed::Nothing).into() }
    }

    /// An optional pass over the module, which runs alone.
    pub fn module(
        name: &'static str,
        run: impl Fn(&mut Module, &mut ModuleContext<'_>) -> Changed + Send + Sync + 'static,
    ) -> Self {
        // A caller need not know that later clean-ups look only at functions marked as edited.
        let run = move |module: &mut Module, cx: &mut ModuleContext<'_>| {
            let changed = run(module, cx);
            if changed != Changed::Nothing && cx.edited.is_empty() {
                module.definitions().for_each(|id| _ = cx.edited.insert(id));
            }
            changed
        };
        let closure = Some(Closure::Module(Arc::new(run)));
        Self { closure, ..Pass::module(name, |_, _| Changed::Nothing).into() }
    }

    /// The same step, which runs on `optnone` functions too and cannot be switched off.
    pub fn required(self) -> Self {
        Self { pass: self.pass.required(), ..self }
    }
}

/// A place in a [`Pipeline`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At<'a> {
    /// Before every pass.
    Start,
    /// Before the first pass of this name.
    Before(&'a str),
    /// After the last pass of this name.
    After(&'a str),
    /// After every pass.
    End,
}

impl Pipeline {
    /// Adds a step. A place inside a `cleanup(...)` group means before or after the whole group.
    pub fn insert(&mut self, at: At<'_>, step: impl Into<Step>) -> Result<(), Error> {
        let steps = &self.steps;
        let missing = |name| Error::new(ErrorKind::Usage, format!("the pipeline has no pass `{name}`"));
        let is_inside = |step: &&Step| step.cleanup == Cleanup::Further;
        let index = match at {
            At::Start => 0,
            At::End => steps.len(),
            At::Before(name) => {
                let index =
                    steps.iter().position(|step| step.pass.name == name).ok_or_else(|| missing(name))?;
                index - steps[1..=index].iter().rev().take_while(is_inside).count()
            }
            At::After(name) => {
                let index =
                    steps.iter().rposition(|step| step.pass.name == name).ok_or_else(|| missing(name))?;
                index + 1 + steps[index + 1..].iter().take_while(is_inside).count()
            }
        };
        self.steps.insert(index, step.into());
        Ok(())
    }
}
