//! What counts as a fault, and the checks that any input must pass.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use fastrand::Rng;
use quillon::{CodegenOptions, Error, ErrorKind, FileKind, OptLevel, Options, Processor, Session};

pub const PROCESSORS: [&str; 5] = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "icelake-server"];

/// The place and the text of the latest panic.
static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);

/// How far a case without a fault got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// It was refused, or it says nothing.
    Refused,
    Accepted,
}

pub struct Fault {
    /// What stays the same among inputs with one cause.
    pub kind: String,
    pub message: String,
}

pub type Verdict = Result<Depth, Fault>;

pub fn note_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map_or_else(String::new, ToString::to_string);
        if place.starts_with("tests/fuzz") {
            eprintln!("{panic}");
        }
        *PANIC.lock().unwrap() = Some((place, panic.payload_as_str().unwrap_or_default().into()));
    }));
}

impl Fault {
    pub fn new(kind: impl Display, detail: impl Display) -> Self {
        Self { kind: kind.to_string(), message: format!("{kind}\n{detail}").trim_end().into() }
    }

    /// An error that should not have happened, under the flags that reproduce it.
    pub fn of(error: &Error, flags: impl Display) -> Self {
        let kind = match PANIC.lock().unwrap().take() {
            Some((place, _)) => format!("a panic at {place}"),
            // The words, without the names and numbers of the input.
            None => error
                .message
                .split('`')
                .step_by(2)
                .flat_map(str::chars)
                .filter(|c| !c.is_ascii_digit())
                .collect(),
        };
        Self::new(kind, format_args!("{error}\nwith {flags}"))
    }

    pub fn catch(check: impl FnOnce() -> Verdict) -> Verdict {
        catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| {
            let (place, text) = PANIC.lock().unwrap().take().unwrap_or_default();
            Err(Self::new(format_args!("a panic at {place}"), text))
        })
    }

    /// One line of source has one cause, but wrong code or a signal may have many.
    pub fn examples_wanted(&self) -> u32 {
        if self.kind.starts_with("it ") { 5 } else { 1 }
    }
}

/// One thread, and every check that there is.
pub fn options(cpu: &str) -> Options {
    let processor = Processor { cpu: cpu.into(), ..Processor::default() };
    Options { processor, threads: Some(NonZeroUsize::MIN), verify_each: true, ..Options::default() }
}

/// Only the input may be at fault, and it must be possible to say so.
pub fn judge<T>(outcome: Result<T, Error>, input: &[u8], flags: impl Display) -> Result<Option<T>, Fault> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind == ErrorKind::Input && !error.message.is_empty() => {
            error.render("input", input);
            Ok(None)
        }
        Err(error) => Err(Fault::of(&error, flags)),
    }
}

pub fn compile(input: &[u8], cpu: &str, level: OptLevel, output: FileKind) -> Verdict {
    let codegen = CodegenOptions { level, output, check_allocation: true, ..CodegenOptions::default() };
    let written = Session::new(options(cpu))
        .build(input, level, &codegen)
        .and_then(|code| code.write(&mut std::io::sink()));
    let flags = format_args!("-{level:?} -mcpu={cpu}, to {output:?}");
    Ok(judge(written, input, flags)?.map_or(Depth::Refused, |()| Depth::Accepted))
}

/// A module is refused, or is printed as text that can be read, and compiles or is refused.
pub fn reads(seed: u64, input: &[u8]) -> Verdict {
    let session = Session::new(options(""));
    let Some(module) = judge(session.parse(input), input, "opt")? else {
        // Lazy reading takes other paths.
        return compile(input, "", OptLevel::O0, FileKind::Object).map(|_| Depth::Refused);
    };
    let text = session.print(&module);
    judge(session.parse(&text), &text, "opt, twice")?;
    compiles(seed, input).map(|_| Depth::Accepted)
}

/// A module compiles or is refused, without optimisation and with.
pub fn compiles(seed: u64, input: &[u8]) -> Verdict {
    use OptLevel::*;
    let rng = &mut Rng::with_seed(seed);
    let (cpu, level) =
        (crate::text::pick(rng, &PROCESSORS), crate::text::pick(rng, &[O1, O2, O2, O2, O3, Os]));
    let output = if rng.u8(..6) == 0 { FileKind::Assembly } else { FileKind::Object };
    // What cannot be compiled as it stands may be optimised away, or be dealt with by a pass.
    let is_valid = compile(input, cpu, O0, output)? == Depth::Accepted
        || Session::new(options(cpu)).parse(input).is_ok();
    if is_valid { compile(input, cpu, *level, output) } else { Ok(Depth::Refused) }
}
