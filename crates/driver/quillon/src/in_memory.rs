//! Compiling into the running process.

use std::sync::Arc;
use std::time::Instant;

use quillon_jit::{Code, LinkOptions, Linker};

use crate::{Cancellation, CodegenOptions, Error, ErrorKind, OptLevel, Options, Passes, Session, Source};

impl From<quillon_jit::Error> for Error {
    fn from(error: quillon_jit::Error) -> Self {
        let is_system = matches!(error, quillon_jit::Error::System(..));
        Self::new(if is_system { ErrorKind::Output } else { ErrorKind::Input }, error.to_string())
    }
}

/// A compiler whose output can be called at once. Many threads may use one, and clones share everything.
///
/// ```
/// use quillon::{Jit, OptLevel, Options};
///
/// extern "C" fn twice(x: i64) -> i64 {
///     2 * x
/// }
///
/// let jit = Jit::new(Options::default());
/// jit.linker.define("twice", twice as *const ());
/// let text = "declare i64 @twice(i64)
///             define i64 @f(i64 %x) { %y = call i64 @twice(i64 %x)  %z = add i64 %y, 2  ret i64 %z }";
/// let code = unsafe { jit.compile(text, OptLevel::O2)? };
/// let f = code.function::<fn(i64) -> i64>("f")?;
/// assert_eq!(unsafe { f.call(20) }, 42);
/// # Ok::<(), quillon::Error>(())
/// ```
#[derive(Clone)]
pub struct Jit {
    /// What compiles.
    pub session: Session,
    /// What links, and knows the host's symbols.
    pub linker: Arc<Linker>,
}

impl Jit {
    /// A JIT for this machine's processor, unless the options name another.
    pub fn new(options: Options) -> Self {
        Self::with_link_options(options, LinkOptions::default())
    }

    /// The same, with options for the linker.
    pub fn with_link_options(mut options: Options, link_options: LinkOptions) -> Self {
        if options.processor.cpu.is_empty() {
            options.processor.cpu = "native".into();
        }
        Self { session: Session::new(options), linker: Arc::new(Linker::new(link_options)) }
    }

    /// Optimises a module, compiles it, links it and runs its constructors.
    ///
    /// # Safety
    ///
    /// The module's constructors, destructors and `ifunc` resolvers must have no undefined behaviour.
    #[allow(unsafe_code)]
    pub unsafe fn compile<'a>(
        &self,
        source: impl Into<Source<'a>>,
        passes: impl Into<Passes<'a>>,
    ) -> Result<Code, Error> {
        let passes = passes.into();
        unsafe { self.compile_with(source, passes, &self.options(passes.level())) }
    }

    /// The options with which [`Jit::compile`] generates code.
    pub fn options(&self, level: OptLevel) -> CodegenOptions {
        CodegenOptions { level, strip_debug: !self.linker.options().debugger, ..CodegenOptions::default() }
    }

    /// As [`Jit::compile`], with all the options of code generation but the kind of output.
    ///
    /// # Safety
    ///
    /// As for [`Jit::compile`].
    #[allow(unsafe_code)]
    pub unsafe fn compile_with<'a>(
        &self,
        source: impl Into<Source<'a>>,
        passes: impl Into<Passes<'a>>,
        options: &CodegenOptions,
    ) -> Result<Code, Error> {
        let options = CodegenOptions { output: crate::FileKind::Object, ..options.clone() };
        let compiled =
            self.session.build_adapted(source.into(), passes.into(), &options, quillon_jit::adapt)?;
        let link = || unsafe {
            self.linker.link(&compiled.module, &compiled.functions, compiled.assembly.assembled.as_ref())
        };
        Ok(self.session.timer().time("link", link)?)
    }

    /// See [`Session::with_pool`].
    pub fn with_pool(&self, pool: Arc<rayon::ThreadPool>) -> Self {
        Self { session: self.session.with_pool(pool), linker: self.linker.clone() }
    }

    /// See [`Session::with_deadline`].
    pub fn with_deadline(&self, deadline: Instant) -> Self {
        Self { session: self.session.with_deadline(deadline), linker: self.linker.clone() }
    }

    /// See [`Session::with_cancellation`].
    pub fn with_cancellation(&self, cancellation: &Cancellation) -> Self {
        Self { session: self.session.with_cancellation(cancellation), linker: self.linker.clone() }
    }
}
