//! What one worker gives to the passes that it runs: the module, the target, analyses, buffers, counters.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::rc::Rc;

use quillon_ir::{AttrKind, AttrPlace, Function, Module, Str};
use quillon_target::{Cost, CostKind, Features, GenericTarget, RegisterKind, Target};

use crate::{Analyses, Analysis, Changed};

/// How hard to optimise, and for what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OptLevel {
    /// Only what is required.
    O0,
    /// The cheap passes.
    O1,
    /// For speed.
    #[default]
    O2,
    /// For speed, at more cost in size.
    O3,
    /// For size.
    Os,
}

/// A pass over one function. It says how much it changed, so that stale analyses are dropped.
pub type FunctionPass = fn(&mut Function, &mut PassContext<'_>) -> Changed;

/// Counts of what passes did, by pass and event.
#[derive(Clone, Debug, Default)]
pub struct Statistics(BTreeMap<(&'static str, &'static str), u64>);

impl Statistics {
    /// Adds to one count.
    pub fn add(&mut self, pass: &'static str, event: &'static str, count: u64) {
        if count > 0 {
            *self.0.entry((pass, event)).or_default() += count;
        }
    }

    /// Adds the counts of another worker.
    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(pass, event, count)| self.add(pass, event, count));
    }

    /// Each pass, event and count, sorted.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &'static str, u64)> {
        self.0.iter().map(|(&(pass, event), &count)| (pass, event, count))
    }
}

struct Cached {
    id: TypeId,
    invalidated_by: Changed,
    is_valid: bool,
    value: Rc<dyn Any>,
}

/// The analyses of one function at a time. A stale one keeps its buffers for the next computation.
#[derive(Default)]
pub struct AnalysisCache(Vec<Cached>);

impl AnalysisCache {
    /// An analysis, only if it is at hand.
    pub fn cached<A: Analysis>(&self) -> Option<Rc<A>> {
        let entry = self.0.iter().find(|entry| entry.is_valid && entry.id == TypeId::of::<A>())?;
        entry.value.clone().downcast().ok()
    }

    /// Takes an analysis out, so that a pass can keep it true while it edits.
    pub fn take<A: Analysis>(&mut self, module: &Module, function: &Function) -> A {
        let position = self.0.iter().position(|entry| entry.id == TypeId::of::<A>());
        let entry = position.map(|position| self.0.swap_remove(position));
        let was_valid = entry.as_ref().is_some_and(|entry| entry.is_valid);
        match entry.and_then(|entry| Rc::into_inner(entry.value.downcast::<A>().ok()?)) {
            Some(analysis) if was_valid => analysis,
            stale => {
                let mut analysis = stale.unwrap_or_default();
                analysis.update(module, function, self);
                analysis
            }
        }
    }

    /// Stores an analysis that is true of the function as it is now.
    pub fn put<A: Analysis>(&mut self, analysis: A) -> Rc<A> {
        let (id, value) = (TypeId::of::<A>(), Rc::new(analysis));
        self.0.retain(|entry| entry.id != id);
        self.0.push(Cached { id, invalidated_by: A::INVALIDATED_BY, is_valid: true, value: value.clone() });
        value
    }

    #[inline(never)]
    fn compute<A: Analysis>(&mut self, module: &Module, function: &Function) -> Rc<A> {
        let id = TypeId::of::<A>();
        let stale = self.0.iter().position(|entry| entry.id == id).map(|at| self.0.swap_remove(at).value);
        let unshared =
            stale.and_then(|value| value.downcast().ok()).filter(|value| Rc::strong_count(value) == 1);
        let mut value: Rc<A> = unshared.unwrap_or_default();
        Rc::get_mut(&mut value).expect("nothing else holds it").update(module, function, self);
        self.0.push(Cached { id, invalidated_by: A::INVALIDATED_BY, is_valid: true, value: value.clone() });
        value
    }

    /// Marks what a change has made stale.
    pub fn invalidate(&mut self, changed: Changed) {
        self.0.iter_mut().for_each(|entry| entry.is_valid &= changed < entry.invalidated_by);
    }
}

impl Analyses for AnalysisCache {
    fn get<A: Analysis>(&mut self, module: &Module, function: &Function) -> Rc<A> {
        self.cached().unwrap_or_else(|| self.compute(module, function))
    }

    fn cached<A: Analysis>(&self) -> Option<Rc<A>> {
        AnalysisCache::cached(self)
    }
}

/// The surroundings of a function pass. A worker keeps one for all the functions that it transforms.
pub struct PassContext<'m> {
    /// The module, which other workers share. It does not hold the bodies that are being transformed.
    pub module: &'m Module,
    /// The target.
    pub target: &'m dyn Target,
    /// The level of the pipeline.
    pub level: OptLevel,
    /// The extensions that the current function may use.
    pub features: Features,
    /// The text between `<` and `>` after the name of the running pass, with `;` between options.
    pub options: &'m str,
    /// The analyses of the current function.
    pub analyses: AnalysisCache,
    /// The counters; `None` if nobody will read them.
    pub statistics: Option<Statistics>,
    /// What printing passes have to say about the current function.
    pub output: String,
    /// Whether the vectorisers say there what they did, and why not.
    pub remarks: bool,
    pass: &'static str,
    /// The string attributes that `features` were worked out from.
    strings: Option<&'m [(Str, Str)]>,
    scratch: Vec<(TypeId, Box<dyn Any>)>,
}

impl<'m> PassContext<'m> {
    /// A context for one worker. Call [`PassContext::start_function`] before each function.
    pub fn new(module: &'m Module, target: &'m dyn Target, level: OptLevel) -> Self {
        Self {
            module,
            target,
            level,
            features: Features::default(),
            options: "",
            analyses: AnalysisCache::default(),
            statistics: None,
            output: String::new(),
            remarks: false,
            pass: "",
            strings: None,
            scratch: Vec::new(),
        }
    }

    /// A context for running passes on one function without a pass manager, at -O2 for a generic target.
    pub fn standalone(module: &'m Module, function: &mut Function) -> Self {
        let mut cx = Self::new(module, &GenericTarget, OptLevel::O2);
        cx.start_function(function);
        cx
    }

    /// Forgets the function before, and switches on this one's index of users.
    pub fn start_function(&mut self, function: &mut Function) {
        function.index_users();
        let strings = Some(self.module.attrs_of(function.id(), AttrPlace::Function).strings());
        if std::mem::replace(&mut self.strings, strings) != strings {
            self.features = self.target.features(self.module, function.id());
        }
        self.invalidate(Changed::Cfg);
    }

    /// Runs a pass on the current function, and drops the analyses that it made stale.
    pub fn run(
        &mut self,
        name: &'static str,
        pass: impl FnOnce(&mut Function, &mut Self) -> Changed,
        function: &mut Function,
    ) -> Changed {
        let outer = std::mem::replace(&mut self.pass, name);
        let changed = pass(function, self);
        self.pass = outer;
        function.index_users();
        self.invalidate(changed);
        changed
    }

    /// An analysis of the current function, computed unless it is cached.
    ///
    /// The handle borrows nothing, and keeps the facts as they were. A pass that edits and then asks
    /// again must call [`PassContext::invalidate`] in between.
    pub fn analysis<A: Analysis>(&mut self, function: &Function) -> Rc<A> {
        self.analyses.get(self.module, function)
    }

    /// Says, in the middle of a pass, what it has changed so far.
    pub fn invalidate(&mut self, changed: Changed) {
        self.analyses.invalidate(changed);
    }

    /// Lends this worker's buffers of type `T`, as the last borrower left them.
    pub fn with_scratch<T: Default + 'static, R>(&mut self, work: impl FnOnce(&mut Self, &mut T) -> R) -> R {
        let position = self.scratch.iter().position(|entry| entry.0 == TypeId::of::<T>());
        let kept = position.and_then(|position| self.scratch.swap_remove(position).1.downcast().ok());
        let mut buffers: Box<T> = kept.unwrap_or_default();
        let result = work(self, &mut buffers);
        self.scratch.push((TypeId::of::<T>(), buffers));
        result
    }

    /// Adds to a counter of the running pass.
    #[inline]
    pub fn count(&mut self, event: &'static str, count: usize) {
        if let Some(statistics) = &mut self.statistics {
            statistics.add(self.pass, event, count as u64);
        }
    }

    /// Whether the running pass was given an option.
    pub fn has_option(&self, option: &str) -> bool {
        self.options.split(';').any(|given| given == option)
    }

    /// Whether a function should be small before it is fast.
    pub fn prefers_size(&self, function: &Function) -> bool {
        let attrs = self.module.attrs_of(function.id(), AttrPlace::Function);
        self.level == OptLevel::Os || attrs.has(AttrKind::OptSize) || attrs.has(AttrKind::MinSize)
    }

    /// The width of the vector registers that a function may be given code for; 0 if there are none.
    pub fn vector_bits(&self, function: &Function) -> u32 {
        if self.module.attrs_of(function.id(), AttrPlace::Function).has(AttrKind::NoImplicitFloat) {
            0
        } else {
            self.target.register_bits(self.features, RegisterKind::Vector)
        }
    }

    /// The target's price for an instruction of the current function.
    pub fn cost(&self, kind: CostKind, function: &Function, inst: quillon_ir::Inst) -> Cost {
        self.target.instruction_cost(self.module, self.features, kind, function, inst)
    }
}

/// A pass over a whole module, which holds all its bodies. It runs alone, between parallel phases.
pub type ModulePass = fn(&mut Module, &mut ModuleContext<'_>) -> Changed;

/// The surroundings of a module pass.
pub struct ModuleContext<'a> {
    /// The target.
    pub target: &'a dyn Target,
    /// The level of the pipeline.
    pub level: OptLevel,
    /// The name of the running pass.
    pub pass: &'static str,
    /// The text between `<` and `>` after that name, with `;` between options.
    pub options: &'a str,
    /// The counters.
    pub statistics: Statistics,
    /// What a printing pass has to say.
    pub output: String,
    /// The functions in which the pass has left something for function passes to clean up.
    pub edited: cranelift_entity::EntitySet<quillon_ir::GlobalId>,
    /// Why the module cannot be compiled, if the pass has found that. The pipeline then stops.
    pub error: Option<String>,
}

impl<'a> ModuleContext<'a> {
    /// A context for one run of a pass, without options.
    pub fn new(target: &'a dyn Target, level: OptLevel, pass: &'static str) -> Self {
        let (statistics, output, edited, error) = Default::default();
        Self { target, level, pass, options: "", statistics, output, edited, error }
    }

    /// Adds to a counter of the running pass.
    pub fn count(&mut self, event: &'static str, count: usize) {
        self.statistics.add(self.pass, event, count as u64);
    }
}
