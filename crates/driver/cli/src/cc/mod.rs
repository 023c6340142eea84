//! `quillon cc`: a C and C++ compiler. Clang preprocesses and makes unoptimised IR, Quillon optimises and generates
//! code, and clang's driver starts the system's assembler and linker.
//!
//! Starting clang costs more than compiling a small file, so it runs once for each source and once to link.

mod clang;
mod command_line;
mod flags;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::clang::Clang;
use self::command_line::{CommandLine, Input, Kind, Stage, Word};
use crate::arguments::Translate;
use crate::failure::{Failure, Result};
use crate::translate::{Memory, Translation};
use crate::version::Version;
use crate::{cargo, files, response, tool};

pub const HELP: &str = "\
Compile and link C and C++, with the command line of cc

Usage: quillon-cc [OPTIONS] FILE...     or: quillon cc ...
       quillon-cxx [OPTIONS] FILE...    or: quillon c++ ...

Clang is the front end, so the options are those that `clang --help` lists. Quillon does all optimisation and code
generation, and refuses the options that need more of LLVM, such as -fsanitize= and --coverage.

Examples:
  make CC=quillon-cc CXX=quillon-cxx
  quillon-cc -O2 -g main.c util.c -o main

Environment:
  QUILLON_CLANG  The clang to use [default: the newest on PATH]
  QUILLON_FLAGS  More options for `quillon compile`, such as --verify-each
";

/// Keeps clang from warning of flags that are meant for another step.
const QUIET: &str = "-Qunused-arguments";
/// Makes clang hand assembly to GNU `as`.
const SYSTEM_ASSEMBLER: &str = "-fno-integrated-as";

pub fn run(arguments: Vec<OsString>, is_cxx: bool) -> Result {
    let arguments = response::expand(arguments)?;
    if cargo::link::is_from_rustc(&arguments) {
        return cargo::link::run(arguments);
    }
    let line = CommandLine::parse(&arguments)?;
    if line.has("--help") || line.has("-help") {
        return files::write_bytes(Path::new("-"), HELP.as_bytes());
    }
    let clang = Clang::find(is_cxx)?;
    if line.has("--version") {
        // Build systems go by the first line, and it is clang's options and dialect that they must know.
        let mut text = clang.with(arguments)?.read()?;
        text.extend(format!("Back end: {}\n", Version::of_this_build()?).bytes());
        return files::write_bytes(Path::new("-"), &text);
    }
    if line.stage == Stage::FrontEnd || line.inputs().next().is_none() && line.output.is_none() {
        return clang.with(arguments)?.take_over();
    }
    Build { line, clang, is_cxx }.run()
}

struct Build {
    line: CommandLine,
    clang: Clang,
    is_cxx: bool,
}

impl Build {
    fn run(&self) -> Result {
        let line = &self.line;
        let is_ours = |input: &Input| matches!(input.kind(), Kind::Source | Kind::Ir);
        let mut sources = line.inputs().filter(|input| is_ours(input)).count();
        if sources > 0 {
            self.check()?;
        }
        let needs_assembler = line.stage == Stage::Object && line.uses_system_assembler;
        let has_next_step = line.stage == Stage::Link || needs_assembler;
        let folder = (sources > 0 && has_next_step).then(tool::temporary_folder).transpose()?;
        // Each source is tried, so that all their errors show.
        let (mut rest, mut outcome) = (Vec::new(), Ok(()));
        for (index, word) in line.words.iter().enumerate() {
            let input = match word {
                Word::Input(input) if is_ours(input) => input,
                _ => {
                    rest.push(word.clone());
                    continue;
                }
            };
            let output = match &folder {
                None => self.output_for(input),
                Some(folder) => {
                    let place = folder.path().join(index.to_string());
                    std::fs::create_dir(&place).map_err(Failure::file("create", &place))?;
                    let path = place.join(input.renamed(if line.uses_system_assembler { "s" } else { "o" }));
                    rest.push(Word::Input(Input { path: path.clone(), language: None }));
                    path
                }
            };
            sources -= 1;
            match self.compile(input, &output, if sources == 0 { Memory::Leave } else { Memory::Free }) {
                Err(stop @ Failure::Signal(_)) => return Err(stop),
                compiled => outcome = outcome.and(compiled.map_err(Failure::report)),
            }
        }
        outcome?;
        if line.stage == Stage::Link
            || rest.iter().any(|word| matches!(word, Word::Input(_)))
            || line.inputs().next().is_none()
        {
            self.finish(rest, line.inputs().any(is_ours))?;
        }
        Ok(())
    }

    fn check(&self) -> Result {
        let line = &self.line;
        if let Some((flag, lack)) = line.refusals.first() {
            return Err(Failure::input(format_args!(
                "`{flag}` is not supported: Quillon does not have {lack}"
            )));
        } else if line.emits_ir && line.stage != Stage::Assembly {
            return Err(Failure::input(
                "`-emit-llvm` is supported only with `-S`: Quillon writes IR as text",
            ));
        }
        let outputs = line.inputs().filter(|input| input.kind() != Kind::Other).count();
        if line.stage != Stage::Link && line.output.is_some() && outputs > 1 {
            return Err(Failure::usage("`-o` names one file, but `-c` or `-S` makes one for each input"));
        }
        let output = line
            .output
            .as_ref()
            .filter(|path| !files::is_stream(path))
            .and_then(|path| path.canonicalize().ok());
        match line.inputs().find(|input| output.is_some() && input.path.canonicalize().ok() == output) {
            Some(input) => {
                Err(Failure::usage(format_args!("{} is both an input and the output", input.path.display())))
            }
            None => Ok(()),
        }
    }

    /// Where `-c` or `-S` puts what it makes of an input.
    fn output_for(&self, input: &Input) -> PathBuf {
        let extension = match self.line.stage {
            Stage::Assembly if self.line.emits_ir => "ll",
            Stage::Assembly => "s",
            _ => "o",
        };
        self.line.output.clone().unwrap_or_else(|| input.renamed(extension))
    }

    fn compile(&self, input: &Input, output: &Path, memory: Memory) -> Result {
        let (line, kind) = (&self.line, input.kind());
        let mut flags = line.back_end_flags(kind);
        if line.stage == Stage::Assembly || line.uses_system_assembler {
            flags.extend(["--emit", if line.emits_ir { "ir" } else { "asm" }]);
        }
        let command = Translate::for_front_end(&flags)?;
        let source = if kind == Kind::Ir { files::read(&input.path)? } else { self.front_end(input)? };
        let name = &files::input_name(&input.path);
        let outcome = Translation { command: &command, name, source: &source, memory }.write_to(output);
        // A clang that is too old or too new explains a failure better than its IR does.
        if kind == Kind::Source && matches!(outcome, Err(Failure::Message(..))) {
            self.clang.check_release()?;
        }
        outcome
    }

    /// The unoptimised bitcode of a source file.
    fn front_end(&self, input: &Input) -> Result<Vec<u8>> {
        let line = &self.line;
        let mut arguments: Vec<_> = line.flags().cloned().collect();
        arguments
            .extend(["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"].map(OsString::from));
        arguments.extend((line.stage == Stage::Link || line.inputs().count() > 1).then(|| QUIET.into()));
        // Clang would take these from its own output, which is a pipe.
        let named = |extension| line.output.clone().unwrap_or_else(|| input.renamed(extension));
        if line.dependencies.are_wanted && !line.dependencies.have_file {
            arguments.extend(["-MF".into(), named("d").with_extension("d").into()]);
        }
        if line.dependencies.are_wanted && !line.dependencies.have_target {
            arguments.extend(["-MQ".into(), named("o").into()]);
        }
        arguments.extend(spell([Word::Input(input.clone())]));
        self.clang.with(arguments)?.read()
    }

    /// Has clang's driver assemble, precompile and link what is left.
    fn finish(&self, words: Vec<Word>, follows_sources: bool) -> Result {
        let line = &self.line;
        let has_assembly = line.inputs().any(|input| input.kind() == Kind::Assembly);
        let mut arguments = spell(words);
        arguments.extend(has_assembly.then(|| SYSTEM_ASSEMBLER.into()));
        arguments.extend(follows_sources.then(|| QUIET.into()));
        arguments.extend(line.output.iter().flat_map(|output| ["-o".into(), output.into()]));
        let output = match (line.stage, line.inputs().last()) {
            (Stage::Link, _) | (_, None) => line.output.clone().unwrap_or_else(|| "a.out".into()),
            (_, Some(last)) => self.output_for(last),
        };
        match line.stage {
            Stage::Assembly => arguments.push("-S".into()),
            Stage::Object => arguments.push("-c".into()),
            _ if self.lacks_cxx_library() => arguments.extend(["-lstdc++", "-lm"].map(OsString::from)),
            _ => {}
        }
        self.clang.with(arguments)?.make(&output)
    }

    /// Whether a command that is called as a C compiler links a C++ source with the standard libraries.
    fn lacks_cxx_library(&self) -> bool {
        !self.is_cxx
            && self.line.inputs().any(Input::is_cxx)
            && !["-nostdlib", "-nostdlib++", "-nodefaultlibs", "-r"].iter().any(|flag| self.line.has(flag))
    }
}

/// Words as clang takes them, with `-x` wherever the language changes.
fn spell(words: impl IntoIterator<Item = Word>) -> Vec<OsString> {
    let (mut arguments, mut current) = (Vec::new(), None);
    for word in words {
        match word {
            Word::Flag(flag) => arguments.push(flag),
            Word::Input(Input { path, language }) => {
                if language != current {
                    arguments.extend(["-x".into(), language.clone().unwrap_or_else(|| "none".into())]);
                    current = language;
                }
                arguments.push(path.into());
            }
        }
    }
    arguments
}
