//! A C compiler's command line, read only as far as is needed to share the work with clang.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::flags::{self, Refusals};
use crate::failure::{Failure, Result};

/// Where a command stops. The earliest that is asked for wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Before any code is generated.
    FrontEnd,
    Assembly,
    Object,
    #[default]
    Link,
}

/// What an input needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The front end, then Quillon.
    Source,
    /// Only Quillon.
    Ir,
    Assembly,
    /// A header to precompile, or a file for the linker.
    Other,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    /// The value of the last `-x` before it.
    pub language: Option<OsString>,
}

impl Input {
    pub fn kind(&self) -> Kind {
        let language = self.language.as_deref().map(OsStr::as_bytes);
        match (language, self.path.extension().map(OsStr::as_bytes)) {
            (Some(b"ir"), _) | (None, Some(b"ll" | b"bc")) => Kind::Ir,
            (Some(b"assembler" | b"assembler-with-cpp"), _) | (None, Some(b"s" | b"S" | b"sx" | b"asm")) => {
                Kind::Assembly
            }
            (Some(name), _) if name.ends_with(b"header") => Kind::Other,
            (Some(_), _) => Kind::Source,
            _ if self.has_suffix(CXX_SUFFIXES) || self.has_suffix(OTHER_SUFFIXES) => Kind::Source,
            _ => Kind::Other,
        }
    }

    pub fn is_cxx(&self) -> bool {
        let is_cxx = |name: &OsString| name.as_bytes().starts_with(b"c++") && self.kind() == Kind::Source;
        self.language.as_ref().map_or(self.has_suffix(CXX_SUFFIXES), is_cxx)
    }

    fn has_suffix(&self, list: &str) -> bool {
        self.path.extension().is_some_and(|suffix| list.split(' ').any(|known| known == suffix))
    }

    /// The name, in the current folder, of a file that is made from this one.
    pub fn renamed(&self, extension: &str) -> PathBuf {
        Path::new(self.path.file_name().unwrap_or_default()).with_extension(extension)
    }
}

const CXX_SUFFIXES: &str = "C cc CC cp cpp CPP cxx CXX c++ C++ ii cppm ccm cxxm c++m iim pcm";
/// Every other suffix that clang would generate code for.
const OTHER_SUFFIXES: &str = "c i ast m M mi mm mii cl clcpp cu hip";

/// The order of these matters to the linker.
#[derive(Clone, Debug)]
pub enum Word {
    /// A flag or its value.
    Flag(OsString),
    Input(Input),
}

/// What `-MD` and its relatives say.
#[derive(Default)]
pub struct Dependencies {
    pub are_wanted: bool,
    pub have_file: bool,
    pub have_target: bool,
}

#[derive(Default)]
pub struct CommandLine {
    /// All but the flags for the stage, the output, languages and link-time optimisation.
    pub words: Vec<Word>,
    pub stage: Stage,
    pub output: Option<PathBuf>,
    pub dependencies: Dependencies,
    /// What follows `-O` for `quillon compile`.
    level: Option<&'static str>,
    processor: Option<String>,
    function_sections: bool,
    data_sections: bool,
    pub emits_ir: bool,
    pub uses_system_assembler: bool,
    pub refusals: Refusals,
}

impl CommandLine {
    pub fn parse(arguments: &[OsString]) -> Result<Self> {
        let (mut line, mut language, mut flags_ended) = (Self::default(), None, false);
        let mut arguments = arguments.iter();
        while let Some(word) = arguments.next() {
            let flag = &*word.to_string_lossy();
            if flags_ended || !flag.starts_with('-') || flag == "-" {
                let is_like_flag = flag.starts_with('-') && flag != "-";
                let path = if is_like_flag { Path::new(".").join(word) } else { word.into() };
                line.words.extend(
                    (!word.is_empty()).then(|| Word::Input(Input { path, language: language.clone() })),
                );
                continue;
            }
            let missing = || Failure::usage(format_args!("`{flag}` needs a value"));
            let value = flags::takes_value(flag).then(|| arguments.next().ok_or_else(missing)).transpose()?;
            let value_of = |short: &str, long: &str| match value {
                Some(value) => (flag == short || flag == long).then(|| value.clone()),
                None => [short, &format!("{long}=")].iter().find_map(|start| {
                    word.as_bytes().strip_prefix(start.as_bytes()).map(|rest| OsStr::from_bytes(rest).into())
                }),
            };
            if let Some(output) = value_of("-o", "--output").filter(|_| !flag.starts_with("-objc")) {
                line.output = Some(output.into());
            } else if let Some(name) = value_of("-x", "--language") {
                language = (name != "none").then_some(name);
            } else if flag == "--" {
                flags_ended = true;
            } else if line.note(flag) {
                line.words.extend([word].into_iter().chain(value).cloned().map(Word::Flag));
                if let Some(value) = value.filter(|_| flag == "-Xclang") {
                    line.refusals.add(&value.to_string_lossy());
                }
            }
        }
        Ok(line)
    }

    /// Takes note of a flag, and says whether each run of clang is to get it.
    fn note(&mut self, flag: &str) -> bool {
        self.refusals.add(flag);
        let starts = |start| flag.starts_with(start);
        match flag {
            "-c" | "--compile" => self.stage = self.stage.min(Stage::Object),
            "-S" | "--assemble" => self.stage = self.stage.min(Stage::Assembly),
            "-emit-llvm" => self.emits_ir = true,
            // Objects hold machine code all the same, so the program is the same.
            "-flto" | "-ffat-lto-objects" | "-fwhole-program-vtables" | "-fvirtual-function-elimination" => {}
            _ if starts("-flto=") || starts("-flto-jobs=") => {}
            _ => {
                self.note_for_clang(flag);
                return true;
            }
        }
        false
    }

    fn note_for_clang(&mut self, flag: &str) {
        let (starts, dependencies) = (|start| flag.starts_with(start), &mut self.dependencies);
        match flag {
            "-MD" | "-MMD" | "--write-dependencies" | "--write-user-dependencies" => {
                dependencies.are_wanted = true
            }
            _ if starts("-Wp,-MD,") || starts("-Wp,-MMD,") => {
                (dependencies.are_wanted, dependencies.have_file) = (true, true)
            }
            _ if starts("-MF") => dependencies.have_file = true,
            _ if starts("-MT") || starts("-MQ") => dependencies.have_target = true,
            "-ffunction-sections" | "-fno-function-sections" => self.function_sections = !starts("-fno-"),
            "-fdata-sections" | "-fno-data-sections" => self.data_sections = !starts("-fno-"),
            "-fintegrated-as" | "-integrated-as" => self.uses_system_assembler = false,
            "-fno-integrated-as" | "-no-integrated-as" => self.uses_system_assembler = true,
            "-O0" => self.level = Some("0"),
            "-O" | "-O1" | "-Og" | "--optimize" => self.level = Some("1"),
            "-O2" => self.level = Some("2"),
            "-Os" | "-Oz" => self.level = Some("s"),
            _ if starts("-O") && !starts("-ObjC") => self.level = Some("3"),
            _ if starts("-march=") => self.processor = Some(flag.replacen("-march", "--mcpu", 1)),
            _ if flags::stops_in_front_end(flag) => self.stage = Stage::FrontEnd,
            _ => {}
        }
    }

    pub fn flags(&self) -> impl Iterator<Item = &OsString> {
        self.words.iter().filter_map(|word| if let Word::Flag(flag) = word { Some(flag) } else { None })
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.flags().any(|flag| flag == wanted)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.words.iter().filter_map(|word| if let Word::Input(input) = word { Some(input) } else { None })
    }

    /// The flags for `quillon compile` on an input.
    pub fn back_end_flags(&self, kind: Kind) -> Vec<&str> {
        let mut flags = vec!["-O", self.level.unwrap_or("0")];
        flags.extend(self.function_sections.then_some("--function-sections"));
        flags.extend(self.data_sections.then_some("--data-sections"));
        // Clang's IR is valid, and names the processor of each function.
        flags.extend(if kind == Kind::Source { Some("--no-verify") } else { self.processor.as_deref() });
        flags
    }
}

#[test]
fn values_of_flags_are_not_inputs() {
    let words =
        "-include a.c -MT b.c -Xlinker -S -x c++ c.txt -xnone d.cpp e.S f.ll g.o -oh.c -O3 -Og -c -- -i.c";
    let line = CommandLine::parse(&crate::response::split(words.as_bytes())).unwrap();
    let inputs: Vec<_> =
        line.inputs().map(|input| format!("{} {:?}", input.path.display(), input.kind())).collect();
    assert_eq!(
        inputs,
        ["c.txt Source", "d.cpp Source", "e.S Assembly", "f.ll Ir", "g.o Other", "./-i.c Source"]
    );
    assert_eq!((line.stage, line.output, line.level), (Stage::Object, Some("h.c".into()), Some("1")));
}
