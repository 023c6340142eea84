//! From IR to an object file or assembly. Functions are compiled in parallel, each on its own.

use std::io::Write;

use hashbrown::HashMap;
use quillon_cfg::{Analyses, Changed};
use quillon_dagcombine::Stage;
use quillon_debuginfo::Stages;
use quillon_editing::AnalysisCache;
use quillon_ir::{Align, AttrKind, AttrPlace, AttrSet, Function, GlobalId, MdRef, Module, ReadOptions};
use quillon_machine::{AsmDefinition, CompiledFunction, FunctionDebug, Symbol};
use quillon_selectiondag::{BuildOptions, CodegenError, Dag, Profile};
use quillon_x86::{EmitOptions, Emitted, FramePointer, FunctionSettings, ModuleAssembly, SelectOptions};

use crate::buffers::{Buffers, MAX_KEPT_NODES};
use crate::{
    Bodies, Error, ErrorKind, FunctionRunner, Needs, OptLevel, Pipeline, Place, Session, Step,
    StreamPreparer, Streamed, Timer, catch_panic, in_function,
};

/// The kind of file to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileKind {
    /// A relocatable ELF object.
    #[default]
    Object,
    /// Text for GNU `as`.
    Assembly,
}

/// The name under which [`Options::skipped_passes`](crate::Options) switches the DAG combiner off.
pub const DAG_COMBINER: &str = "dagcombine";

/// How a DAG is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DagFormat {
    /// A line for each node.
    Text,
    /// A graph for Graphviz.
    Dot,
}

/// The options for turning IR into machine code.
#[derive(Clone, Debug, Default)]
pub struct CodegenOptions {
    /// How hard the code generator tries. Functions marked `optnone` always get `O0`.
    pub level: OptLevel,
    /// What to write.
    pub output: FileKind,
    /// Log each function's DAG after each stage. With several threads, the functions come in any order.
    pub dump_dag: Option<DagFormat>,
    /// Check each register allocation independently.
    pub check_allocation: bool,
    /// Give each function a section of its own.
    pub function_sections: bool,
    /// Give each variable a section of its own.
    pub data_sections: bool,
    /// The functions that keep a frame pointer, besides those whose attributes ask for one.
    pub frame_pointer: FramePointer,
    /// Leave a file's debug information unread, and write no DWARF for it.
    pub strip_debug: bool,
}

/// Compiles the functions of one module on one thread, reusing its buffers.
pub struct CodeGenerator<'a> {
    options: &'a CodegenOptions,
    session: &'a Session,
    assembly: &'a ModuleAssembly,
    analyses: AnalysisCache,
    timer: Timer<'a>,
    settings: HashMap<AttrSet, FunctionSettings>,
    dag: Dag<'a>,
    /// `None` after a failure, which may leave them in any state.
    buffers: Option<Box<Buffers>>,
    largest_dag: usize,
}

impl Drop for CodeGenerator<'_> {
    fn drop(&mut self) {
        if let Some(mut buffers) = self.buffers.take().filter(|_| self.largest_dag <= MAX_KEPT_NODES) {
            self.dag.swap_buffers(&mut buffers.dag);
            self.session.spare_buffers.keep(buffers);
        }
    }
}

impl<'a> CodeGenerator<'a> {
    /// A generator for the functions of `module`.
    pub fn new(
        session: &'a Session,
        module: &'a Module,
        assembly: &'a ModuleAssembly,
        options: &'a CodegenOptions,
    ) -> Self {
        let (mut dag, mut buffers) = (Dag::new(module), session.spare_buffers.take());
        dag.swap_buffers(&mut buffers.dag);
        Self {
            options,
            session,
            assembly,
            analyses: AnalysisCache::default(),
            timer: session.timer(),
            settings: HashMap::new(),
            dag,
            buffers: Some(buffers),
            largest_dag: 0,
        }
    }

    /// The machine code, or the listing, of a verified function.
    pub fn compile(&mut self, function: &Function) -> Result<CompiledFunction, Error> {
        self.analyses.invalidate(Changed::Cfg);
        self.compile_analysed(function)
    }

    /// The same, if `analyses` are those of this function.
    fn compile_analysed(&mut self, function: &Function) -> Result<CompiledFunction, Error> {
        let mut buffers = self.buffers.take().unwrap_or_default();
        let compiled = self.compile_in(&mut buffers, function)?;
        (self.buffers, self.largest_dag) = (Some(buffers), self.largest_dag.max(self.dag.node_capacity()));
        Ok(compiled)
    }

    fn compile_in(&mut self, buffers: &mut Buffers, function: &Function) -> Result<CompiledFunction, Error> {
        let (module, id) = (self.dag.module, function.id());
        let refused = |error: Box<CodegenError>| Error {
            place: Place::Global(id, error.inst),
            ..Error::new(ErrorKind::Input, format!("{}: {error}", in_function(module, id)))
        };
        self.session.interruption.check()?;
        self.select(buffers, function).map_err(refused)?;
        self.session.interruption.check()?;
        let Self { timer, options, .. } = self;
        let Buffers { selected, allocation, .. } = buffers;
        let (code, registers) = (&selected.function, &selected.registers);
        let allocated = timer.time("allocate registers", || {
            if is_optimised(options, module, id) {
                buffers.global_allocator.run(code, registers, allocation)
            } else {
                buffers.fast_allocator.run(code, registers, allocation)
            }
        });
        allocated.map_err(|error| refused(CodegenError::new(error)))?;
        if options.check_allocation {
            let broken =
                |error| Error::new(ErrorKind::Internal, format!("{}: {error}", in_function(module, id)));
            timer
                .time("check allocation", || quillon_regalloc::check(code, registers, allocation))
                .map_err(broken)?;
        }
        let loop_align = if prefers_size(options, module, id) { Align::ONE } else { Align::covering(16) };
        let layout = is_optimised(options, module, id).then(|| {
            timer.time("lay out blocks", || {
                buffers.layout.compute(code, loop_align, |block| selected.can_fall_through(block))
            })
        });
        let subprogram = quillon_debuginfo::subprogram_of(module, function);
        let emit = EmitOptions {
            assembly: self.assembly,
            listing: options.output == FileKind::Assembly,
            traces: subprogram.is_some(),
            layout,
        };
        let settings = &self.settings[&attribute_set(module, id)];
        let mut compiled = timer
            .time("emit", || buffers.emitter.emit(module, function, settings, selected, allocation, emit))
            .map_err(refused)?;
        compiled.debug =
            subprogram.map(|subprogram| self.describe(buffers, function, subprogram, compiled.code.len()));
        Ok(compiled)
    }

    /// The debug information of the function that was just emitted.
    fn describe(
        &mut self,
        buffers: &Buffers,
        function: &Function,
        subprogram: MdRef,
        size: usize,
    ) -> Box<FunctionDebug> {
        let stages = Stages {
            function,
            builder: &buffers.builder,
            dag: &self.dag,
            code: &buffers.selected.function,
            allocation: &buffers.allocation,
            trace: &buffers.emitter.trace,
            size: size as u32,
            is_optimised: is_optimised(self.options, self.dag.module, function.id()),
            target: &Emitted::new(&self.dag, &buffers.selector, &buffers.selected, &buffers.emitter),
        };
        self.timer.time("debug information", || Box::new(quillon_debuginfo::describe(stages, subprogram)))
    }

    fn select(&mut self, buffers: &mut Buffers, function: &Function) -> quillon_selectiondag::Result<()> {
        let Self { timer, dag, .. } = self;
        let (module, id) = (dag.module, function.id());
        let (set, optimise) = (attribute_set(module, id), is_optimised(self.options, module, id));
        if !self.settings.contains_key(&set) {
            let mut settings =
                FunctionSettings::new(module, module.cx.attrs(set), &self.session.options.processor)?;
            settings.frame_pointer = settings.frame_pointer.max(self.options.frame_pointer);
            self.settings.insert(set, settings);
        }
        let settings = &self.settings[&set];
        let estimates = optimise.then(|| {
            timer.time("estimate frequencies", || {
                (self.analyses.get(module, function), self.analyses.get(module, function))
            })
        });
        let profile =
            estimates.as_ref().map(|(probabilities, frequencies)| Profile { probabilities, frequencies });
        let combines =
            optimise && !self.session.options.skipped_passes.iter().any(|name| name == DAG_COMBINER);
        let prefers_size = optimise && prefers_size(self.options, module, id);
        let build = BuildOptions {
            optimise_calls: optimise,
            share_objects: optimise,
            hints: combines,
            copies_words: !optimise,
            prefers_size,
            profile,
        };
        timer.time("build DAG", || buffers.builder.build(function, &settings.subtarget, build, dag))?;
        let target = &settings.subtarget;
        let show = |stage, dag: &Dag| dump(self.session, self.options, id, stage, dag);
        show("building", dag);
        if combines {
            timer.time("combine DAG", || buffers.combiner.run(dag, target, Stage::BeforeLegalisation));
            show("combining", dag);
        }
        let size = dag.node_capacity();
        timer.time("legalise", || buffers.legalizer.run(dag, target))?;
        show("legalising", dag);
        if combines
            && dag.node_capacity() != size
            && timer.time("combine DAG", || {
                buffers.combiner.run_on_new(dag, target, Stage::AfterLegalisation, size)
            })
        {
            timer.time("legalise", || buffers.legalizer.run(dag, target))?;
            show("combining again", dag);
        }
        timer.time("lower vectors", || settings.subtarget.lower_vectors(dag));
        let select = SelectOptions { share_constants: optimise };
        timer.time("select", || {
            buffers.selector.select(dag, function, settings, select, &mut buffers.selected)
        })
    }
}

/// Logs the DAG after a stage, if that was asked for.
#[inline]
fn dump(session: &Session, options: &CodegenOptions, id: GlobalId, stage: &str, dag: &Dag) {
    let Some(format) = options.dump_dag else { return };
    let (name, chosen) = (dag.module.global(id).display_name(), &session.options.print_functions);
    if chosen.is_empty() || chosen.iter().any(|other| *other == name) {
        let title = format!("DAG of @{name} after {stage}");
        session.report().log += &match format {
            DagFormat::Text => format!("; *** {title} ***\n{dag}"),
            DagFormat::Dot => dag.to_dot(&title),
        };
    }
}

fn attribute_set(module: &Module, id: GlobalId) -> AttrSet {
    module.cx.attr_list(module.function_attrs(id)).function
}

fn is_optimised(options: &CodegenOptions, module: &Module, id: GlobalId) -> bool {
    options.level != OptLevel::O0 && !module.attrs_of(id, AttrPlace::Function).has(AttrKind::OptNone)
}

fn prefers_size(options: &CodegenOptions, module: &Module, id: GlobalId) -> bool {
    options.level == OptLevel::Os
        || module.attrs_of(id, AttrPlace::Function).has_any(&[AttrKind::OptSize, AttrKind::MinSize])
}

/// The module's own assembly. In a listing it is passed on as text, for the user's assembler to judge.
fn module_assembly(module: &Module, options: &CodegenOptions) -> Result<ModuleAssembly, Error> {
    match options.output {
        FileKind::Object => {
            ModuleAssembly::new(module).map_err(|error| Error::new(ErrorKind::Input, error.message))
        }
        FileKind::Assembly => Ok(ModuleAssembly::default()),
    }
}

/// Marks the globals that finished code refers to, which may be fewer than its IR did.
fn note_references(module: &Module, id: GlobalId, compiled: &CompiledFunction, needs: &mut Needs) {
    // Inlining may have given the function a personality that its header lacks.
    module
        .personality(id)
        .into_iter()
        .for_each(|routine| module.cx.for_each_global_in(routine, |id| needs.global(id)));
    let operands = compiled.assembled.iter().flat_map(|unit| unit.symbols.values()).filter_map(|symbol| {
        match symbol.definition {
            AsmDefinition::Operand(operand) => Some(operand),
            _ => None,
        }
    });
    for symbol in compiled.relocs.iter().map(|reloc| reloc.symbol).chain(operands) {
        if let Symbol::Global(id) | Symbol::Label(id, _) = symbol {
            needs.global(id);
        }
    }
    compiled
        .exceptions
        .iter()
        .flat_map(|table| table.types.iter().flatten())
        .for_each(|&id| needs.global(id));
}

impl Session {
    /// Compiles a text or bitcode file, after the passes of `pipeline`.
    ///
    /// Without a pipeline, each body is read, given what every level requires, compiled and dropped in turn.
    pub fn compile(
        &self,
        source: &[u8],
        pipeline: Option<&Pipeline>,
        options: &CodegenOptions,
    ) -> Result<CompiledModule, Error> {
        self.compile_adapted(source, pipeline, options, |_| {})
    }

    pub(crate) fn compile_adapted(
        &self,
        source: &[u8],
        pipeline: Option<&Pipeline>,
        options: &CodegenOptions,
        adapt: fn(&mut Module),
    ) -> Result<CompiledModule, Error> {
        let attachments = options.level != OptLevel::O0 || pipeline.is_some();
        let names = !self.options.print_after.is_empty() || self.options.snapshot_function.is_some();
        let mut input =
            self.open(source, ReadOptions { names, debug_info: !options.strip_debug, attachments })?;
        if pipeline.is_none() && quillon_coroutines::has_coroutines(&input.module) {
            // Splitting adds functions and reads attachments, which streaming allows neither of.
            return self.compile_adapted(source, Some(&Pipeline::standard(OptLevel::O0)), options, adapt);
        }
        adapt(&mut input.module);
        if let Some(pipeline) = pipeline {
            let (steps, last) = self.split_off_last(pipeline);
            let module = self.read_and_run(input, Bodies::Needed, pipeline.level, steps)?;
            return self.generate_after(module, pipeline.level, last, options);
        }
        let assembly = module_assembly(&input.module, options)?;
        let init = || {
            (
                StreamPreparer::new(self, &input, options.level),
                CodeGenerator::new(self, &input.module, &assembly, options),
            )
        };
        let Streamed { results, needed } =
            input.stream(self, Bodies::Needed, init, |(preparer, generator), body, needs| {
                preparer.prepare(body)?;
                generator
                    .compile(body)
                    .inspect(|compiled| note_references(&input.module, body.id(), compiled, needs))
            })?;
        let mut module = input.module;
        module.merge_late_changes();
        module.retain_globals(|id, global| global.is_declaration() || needed.contains(id));
        Ok(CompiledModule { module, functions: results, assembly, options: options.clone() })
    }

    /// Compiles a verified module that holds its bodies.
    pub fn generate(&self, module: Module, options: &CodegenOptions) -> Result<CompiledModule, Error> {
        self.generate_after(module, options.level, &[], options)
    }

    /// The same, where each function first takes some steps. It is then still in the cache, as are its analyses.
    pub(crate) fn generate_after(
        &self,
        mut module: Module,
        level: OptLevel,
        steps: &[Step],
        options: &CodegenOptions,
    ) -> Result<CompiledModule, Error> {
        let is_emitted =
            |&id: &GlobalId| module.global(id).linkage != quillon_ir::Linkage::AvailableExternally;
        let ids: Vec<_> = module.definitions().filter(is_emitted).collect();
        let bodies: Vec<_> = ids.into_iter().filter_map(|id| module.take_body(id)).map(Box::new).collect();
        let size = |body: &Function| body.inst_capacity();
        self.workers.tracker.begin(crate::Stage::Generating, bodies.iter().map(|body| size(body)).sum());
        let assembly = module_assembly(&module, options)?;
        let init = || {
            let runner = (!steps.is_empty()).then(|| FunctionRunner::new(self, &module, level));
            (CodeGenerator::new(self, &module, &assembly, options), runner)
        };
        let results = self.workers.map(
            bodies,
            |body| size(body),
            init,
            |(generator, runner), mut body| {
                let (id, mut log) = (body.id(), String::new());
                self.workers.tracker.advance(size(&body));
                let compile = || {
                    let Some(runner) = runner else { return generator.compile(&body) };
                    let verdict = runner.run_steps(steps, &mut body, None, &mut false);
                    log = std::mem::take(&mut runner.cx.output);
                    std::mem::swap(&mut generator.analyses, &mut runner.cx.analyses);
                    verdict.and_then(|()| generator.compile_analysed(&body))
                };
                let compiled = catch_panic(|| in_function(&module, id), compile);
                (compiled.map(|compiled| (id, compiled)), log)
            },
        );
        let functions = results.into_iter().map(|(compiled, log)| {
            self.report().log += &log;
            compiled
        });
        let functions = functions.collect::<Result<_, Error>>()?;
        module.merge_late_changes();
        Ok(CompiledModule { module, functions, assembly, options: options.clone() })
    }
}

/// A module whose functions are all compiled.
pub struct CompiledModule {
    pub(crate) module: Module,
    pub(crate) functions: Vec<(GlobalId, CompiledFunction)>,
    pub(crate) assembly: ModuleAssembly,
    options: CodegenOptions,
}

impl CompiledModule {
    /// Writes the object or the assembly. If data cannot be expressed, that is found before the first byte.
    pub fn write(&self, out: &mut dyn Write) -> Result<(), Error> {
        let Self { module, functions, assembly, options } = self;
        let sections = quillon_object::Options {
            function_sections: options.function_sections,
            data_sections: options.data_sections,
        };
        let written = match options.output {
            FileKind::Object => {
                quillon_object::write_object(module, functions, assembly.assembled.as_ref(), sections, out)
            }
            FileKind::Assembly => quillon_object::write_assembly(module, functions, sections, out),
        };
        written.map_err(|error| match error {
            quillon_object::Error::Io(error) => error.into(),
            error => Error::new(ErrorKind::Input, error.to_string()),
        })
    }
}
