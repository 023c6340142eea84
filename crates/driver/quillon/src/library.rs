//! One call from a module to an object, to assembly or to functions that can be called.

use std::borrow::Cow;

use quillon_ir::verify::Verifier;
use quillon_ir::{Function, GlobalId, Module, ReadOptions};

use crate::{
    Bodies, CodegenOptions, CompiledModule, Error, ErrorKind, FileKind, OptLevel, Pipeline, Session,
    catch_panic, in_function, triple,
};

/// What to compile. A [`Module`], text and bytes all convert to this.
#[allow(clippy::large_enum_variant, reason = "it is only ever passed on")]
pub enum Source<'a> {
    /// A module that holds its bodies.
    Module(Module),
    /// The contents of a text or bitcode file.
    File(&'a [u8]),
}

impl From<Module> for Source<'_> {
    fn from(module: Module) -> Self {
        Self::Module(module)
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Source<'a> {
    fn from(file: &'a T) -> Self {
        Self::File(file.as_ref())
    }
}

/// How to optimise. An [`OptLevel`] and a `&`[`Pipeline`] both convert to this.
#[derive(Clone, Copy, Debug)]
pub enum Passes<'a> {
    /// As `quillon compile` does at this level.
    Standard(OptLevel),
    /// With these passes, then whatever code generation requires; the code is made at their level.
    Custom(&'a Pipeline),
}

impl From<OptLevel> for Passes<'_> {
    fn from(level: OptLevel) -> Self {
        Self::Standard(level)
    }
}

impl<'a> From<&'a Pipeline> for Passes<'a> {
    fn from(pipeline: &'a Pipeline) -> Self {
        Self::Custom(pipeline)
    }
}

impl Passes<'_> {
    /// The level at which code is generated.
    pub fn level(self) -> OptLevel {
        match self {
            Self::Standard(level) => level,
            Self::Custom(pipeline) => pipeline.level,
        }
    }
}

impl Session {
    /// Reads and verifies all of a text or bitcode file.
    pub fn parse(&self, file: impl AsRef<[u8]>) -> Result<Module, Error> {
        self.open(file.as_ref(), ReadOptions::EVERYTHING)?.into_module(self, Bodies::All)
    }

    /// Checks a module that holds its bodies, in parallel. The first fault in module order is reported.
    pub fn verify(&self, module: &Module) -> Result<(), Error> {
        Verifier::new(module).globals()?;
        let size = |&id: &GlobalId| module.body(id).map_or(0, Function::inst_capacity);
        let verify = |verifier: &mut Verifier<'_>, id| {
            self.interruption.check()?;
            let missing =
                || Error::new(ErrorKind::Input, format!("{}: it has no body", in_function(module, id)));
            Ok(verifier.body(module.body(id).ok_or_else(missing)?)?)
        };
        let verdicts =
            self.workers.map(module.definitions().collect(), size, || Verifier::new(module), verify);
        verdicts.into_iter().collect()
    }

    /// A relocatable ELF object.
    pub fn object<'a>(
        &self,
        source: impl Into<Source<'a>>,
        passes: impl Into<Passes<'a>>,
    ) -> Result<Vec<u8>, Error> {
        self.file(source.into(), passes.into(), FileKind::Object)
    }

    /// Text for GNU `as`.
    pub fn assembly<'a>(
        &self,
        source: impl Into<Source<'a>>,
        passes: impl Into<Passes<'a>>,
    ) -> Result<String, Error> {
        String::from_utf8(self.file(source.into(), passes.into(), FileKind::Assembly)?).map_err(|_| {
            Error::new(ErrorKind::Input, "the assembly is not UTF-8; `Session::build` gives its bytes")
        })
    }

    fn file(&self, source: Source<'_>, passes: Passes<'_>, output: FileKind) -> Result<Vec<u8>, Error> {
        let (options, mut file) =
            (CodegenOptions { level: passes.level(), output, ..Default::default() }, vec![]);
        self.build(source, passes, &options)?.write(&mut file).map(|()| file)
    }

    /// As [`Session::object`] and [`Session::assembly`], with all the options of code generation.
    pub fn build<'a>(
        &self,
        source: impl Into<Source<'a>>,
        passes: impl Into<Passes<'a>>,
        options: &CodegenOptions,
    ) -> Result<CompiledModule, Error> {
        self.build_adapted(source.into(), passes.into(), options, |_| {})
    }

    /// `adapt` sees the module's globals before any pass does.
    pub(crate) fn build_adapted(
        &self,
        source: Source<'_>,
        passes: Passes<'_>,
        options: &CodegenOptions,
        adapt: fn(&mut Module),
    ) -> Result<CompiledModule, Error> {
        let pipeline = match passes {
            Passes::Standard(OptLevel::O0) => None,
            Passes::Standard(level) => Some(Cow::Borrowed(self.standard_pipeline(level))),
            Passes::Custom(custom) => {
                let required = &self.standard_pipeline(OptLevel::O0).steps;
                // Coroutines are split before any pass sees them.
                let (first, last) = required.split_at(1);
                Some(Cow::Owned(Pipeline {
                    level: custom.level,
                    steps: [first, &custom.steps, last].concat(),
                }))
            }
        };
        let work = || match source {
            Source::File(file) => self.compile_adapted(file, pipeline.as_deref(), options, adapt),
            Source::Module(mut module) => {
                module.merge_late_changes();
                triple::check_target(&module, None)?;
                if !self.options.skip_verification {
                    self.timer().time("verify", || self.verify(&module))?;
                }
                adapt(&mut module);
                let needs_passes = || {
                    let mut bodies = module.definitions().filter_map(|id| module.body(id));
                    bodies.any(|body| quillon_ipo::needs_preparing(&module, body))
                        || quillon_coroutines::has_coroutines(&module)
                };
                let required = || needs_passes().then(|| self.standard_pipeline(OptLevel::O0));
                let Some(pipeline) = pipeline.as_deref().or_else(required) else {
                    return self.generate(module, options);
                };
                let (steps, last) = self.split_off_last(pipeline);
                self.run_all(&mut module, pipeline.level, steps)?;
                self.generate_after(module, pipeline.level, last, options)
            }
        };
        catch_panic(|| "outside any function".into(), work)
    }

    fn standard_pipeline(&self, level: OptLevel) -> &Pipeline {
        self.pipelines[level as usize].get_or_init(|| Pipeline::standard(level))
    }
}
