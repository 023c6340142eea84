//! The command line. A long option may have one dash or two, as in LLVM's tools.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::TypedValueParser;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use quillon::{
    CodegenOptions, DAG_COMBINER, DagFormat, Error, FileKind, FramePointer, OptLevel, Options, Pipeline,
    Processor, find_pass, parse_level,
};

use crate::jobs::{self, Jobs};
use crate::{cargo, cc, failure, files, response, run, spellings};

const EXAMPLES: &str = "\
Examples:
  quillon compile -O2 main.bc -o main.o     Compile LLVM IR
  make CC=quillon-cc CXX=quillon-cxx        Build a C or C++ project
  quillon cargo test --release              Build and test a Rust package";
const COMPILE_EXAMPLES: &str = "\
Examples:
  clang -O2 -Xclang -disable-llvm-passes -emit-llvm -c main.c -o main.bc
  quillon compile -O2 main.bc -o main.o
  quillon compile -O2 main.bc -o - --emit asm";
const OPT_EXAMPLES: &str = "\
Examples:
  quillon opt -O2 -S in.ll -o out.ll
  quillon opt -passes=sroa,instcombine --print-after-all < in.ll";
const LLC_EXAMPLES: &str = "\
Examples:
  quillon llc -O2 -filetype=obj in.bc       Write in.o
  quillon llc -mcpu=haswell < in.ll         Print assembly";

/// An optimising compiler back end: LLVM IR in, x86-64 out.
#[derive(Parser)]
#[command(name = "quillon", version, propagate_version = true, args_override_self = true, after_help = EXAMPLES)]
pub enum Command {
    #[command(flatten)]
    Translate(Translate),
    /// Compile a module in memory and run its main function
    #[command(after_help = run::EXAMPLES)]
    Run(run::Run),
    /// Compile and link C, with the command line of cc
    #[command(override_help = cc::HELP)]
    Cc {
        #[arg(allow_hyphen_values = true, value_hint = clap::ValueHint::FilePath)]
        arguments: Vec<OsString>,
    },
    /// Compile and link C++, with the command line of c++
    #[command(name = "c++", override_help = cc::HELP)]
    Cxx {
        #[arg(allow_hyphen_values = true, value_hint = clap::ValueHint::FilePath)]
        arguments: Vec<OsString>,
    },
    /// Build, run or test a Rust package
    #[command(override_help = cargo::HELP)]
    Cargo {
        #[arg(allow_hyphen_values = true, value_parser = complete_cargo())]
        arguments: Vec<OsString>,
    },
    /// Print a script that completes this program's arguments in a shell
    #[command(after_help = "Example:\n  source <(quillon completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Offers cargo's commands to a shell.
fn complete_cargo() -> impl TypedValueParser<Value = OsString> {
    clap::builder::PossibleValuesParser::new(cargo::COMMANDS).map(OsString::from)
}

/// The verbs that turn one module into one file.
#[derive(Subcommand)]
pub enum Translate {
    /// Optimise a module and generate code
    #[command(after_help = COMPILE_EXAMPLES)]
    Compile(Compile),
    /// Run IR passes only, with opt's flags, and write text
    #[command(after_help = OPT_EXAMPLES, mut_arg("input", |input| input.required(false).default_value("-")))]
    Opt(Opt),
    /// Generate code only, with llc's flags
    #[command(after_help = LLC_EXAMPLES, mut_arg("input", |input| input.required(false).default_value("-")))]
    Llc(Llc),
}

/// What to write.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    /// An ELF object
    Obj,
    /// Assembly for GNU as
    Asm,
    /// LLVM IR as text
    Ir,
}

#[derive(Args)]
pub struct Compile {
    /// The level: 0, 1, 2, 3 or s
    #[arg(short = 'O', default_value = "2", value_parser = parse_level)]
    pub level: OptLevel,
    /// The file to write, or -
    #[arg(short, value_name = "OUT")]
    pub output: PathBuf,
    /// What to write
    #[arg(long, default_value = "obj")]
    pub emit: Emit,
    #[command(flatten)]
    pub codegen: Codegen,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Opt {
    /// Run the pipeline of a level: 0, 1, 2, 3 or s
    #[arg(short = 'O', value_parser = parse_level)]
    pub level: Option<OptLevel>,
    /// Run these passes, as in sroa,instcombine
    #[arg(long, short, value_name = "LIST", value_parser = Pipeline::parse, conflicts_with = "level")]
    pub passes: Option<Pipeline>,
    /// The file to write, or -
    #[arg(short, value_name = "OUT", default_value = "-")]
    pub output: PathBuf,
    /// Write text, which is the only form
    #[arg(short = 'S')]
    pub text: bool,
    /// Write nothing
    #[arg(long)]
    pub disable_output: bool,
    /// Leave the debug information out
    #[arg(long)]
    pub strip_debug: bool,
    /// LLVM's switches that change nothing here
    #[arg(short = 'f', long, aliases = ["opaque-pointers", "preserve-ll-uselistorder", "enable-new-pm"], hide = true)]
    force: bool,
    /// Every alias analysis is always used
    #[arg(long, hide = true)]
    aa_pipeline: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FileType {
    Obj,
    Asm,
    Null,
}

#[derive(Args)]
pub struct Llc {
    /// The level: 0, 1, 2, 3 or s
    #[arg(short = 'O', default_value = "2", value_parser = parse_level)]
    pub level: OptLevel,
    /// The file to write, or - [default: FILE with .s or .o]
    #[arg(short, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// What to write
    #[arg(long, default_value = "asm")]
    pub filetype: FileType,
    /// Code is position-independent either way, which links everywhere
    #[arg(long, value_name = "MODEL", value_parser = ["pic", "static", "dynamic-no-pic"])]
    relocation_model: Option<String>,
    /// There is one code model
    #[arg(long, value_name = "MODEL", value_parser = ["small"], hide = true)]
    code_model: Option<String>,
    /// There is one syntax
    #[arg(long, value_name = "SYNTAX", value_parser = ["att"], hide = true)]
    x86_asm_syntax: Option<String>,
    /// LLVM's switches that change nothing here
    #[arg(long, aliases = ["addrsig", "fast-isel", "global-isel", "opaque-pointers"], hide = true)]
    asm_verbose: bool,
    #[command(flatten)]
    pub codegen: Codegen,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Dump {
    Text,
    Dot,
}

#[derive(Args)]
pub struct Codegen {
    /// Keep a frame pointer in at least these functions
    #[arg(long, value_name = "WHERE", value_parser = ["all", "non-leaf", "none"])]
    frame_pointer: Option<String>,
    /// Give each function a section of its own
    #[arg(long, visible_alias = "function-sections")]
    ffunction_sections: bool,
    /// Give each variable a section of its own
    #[arg(long, visible_alias = "data-sections")]
    fdata_sections: bool,
    /// Write no DWARF, even if the input has debug information
    #[arg(long)]
    pub strip_debug: bool,
    /// Check each register allocation independently
    #[arg(long, visible_alias = "verify-machineinstrs", help_heading = "Diagnosis")]
    check_allocation: bool,
    /// Print each function's selection DAG after each stage, on one thread
    #[arg(long, value_name = "FORMAT", help_heading = "Diagnosis")]
    dump_dag: Option<Dump>,
}

#[derive(Args)]
pub struct Common {
    /// The whole command line, for the report of an internal error.
    #[arg(skip)]
    pub words: Vec<OsString>,
    /// LLVM IR as text or bitcode, or -
    #[arg(value_name = "FILE")]
    pub input: PathBuf,
    /// The processor, for functions that state none
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Extensions, as in +avx2,-fma, for functions that state none
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Option<String>,
    /// The target, which must be x86-64 with ELF
    #[arg(long, value_name = "TRIPLE", value_parser = triple)]
    mtriple: Option<String>,
    /// There is one architecture
    #[arg(long, value_parser = ["x86-64", "x86_64"], hide = true)]
    march: Option<String>,
    /// The most threads to use [default: all cores, or what a jobserver grants]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Trust the input to be valid
    #[arg(long, visible_alias = "disable-verify")]
    no_verify: bool,
    /// Verify the IR after each pass
    #[arg(long, help_heading = "Diagnosis")]
    verify_each: bool,
    /// Print the IR after these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',', value_parser = pass_name, help_heading = "Diagnosis")]
    print_after: Vec<String>,
    /// Print the IR after each pass
    #[arg(long, help_heading = "Diagnosis")]
    print_after_all: bool,
    /// Print only these functions
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Diagnosis")]
    filter_print_funcs: Vec<String>,
    /// Write a page that shows this function after each pass
    #[arg(long, value_name = "FUNCTION", help_heading = "Diagnosis")]
    pub dump_html: Option<String>,
    /// The file for that page
    #[arg(
        long,
        value_name = "FILE",
        default_value = "quillon.html",
        requires = "dump_html",
        help_heading = "Diagnosis"
    )]
    pub html_file: PathBuf,
    /// Take jobs in a random order, which must change nothing
    #[arg(long, value_name = "SEED", help_heading = "Diagnosis")]
    shuffle_jobs: Option<u64>,
    /// Leave these optional passes out
    #[arg(long, value_name = "PASSES", value_delimiter = ',', value_parser = pass_name, help_heading = "Diagnosis")]
    skip_passes: Vec<String>,
    /// Run only the first N optional passes, and list all; -1 runs all
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = "Diagnosis")]
    opt_bisect_limit: Option<i64>,
    /// Say of each loop whether it was vectorised, or why not
    #[arg(long, help_heading = "Diagnosis")]
    remarks: bool,
    /// Print counts of what the passes did
    #[arg(long, help_heading = "Diagnosis")]
    stats: bool,
    /// Print the time of each pass and phase
    #[arg(long, help_heading = "Diagnosis")]
    time_passes: bool,
}

fn triple(text: &str) -> Result<String, &'static str> {
    if quillon::is_supported_target(text) {
        Ok(text.into())
    } else {
        Err("only x86-64 with ELF is supported")
    }
}

fn pass_name(name: &str) -> Result<String, Error> {
    if name == DAG_COMBINER { Ok(name.to_owned()) } else { find_pass(name).map(|pass| pass.name.to_owned()) }
}

impl Codegen {
    pub fn options(&self, level: OptLevel, assembly: bool) -> CodegenOptions {
        CodegenOptions {
            level,
            output: if assembly { FileKind::Assembly } else { FileKind::Object },
            dump_dag: self
                .dump_dag
                .map(|dump| if dump == Dump::Dot { DagFormat::Dot } else { DagFormat::Text }),
            check_allocation: self.check_allocation,
            function_sections: self.ffunction_sections,
            data_sections: self.fdata_sections,
            frame_pointer: FramePointer::named(self.frame_pointer.as_deref()),
            strip_debug: self.strip_debug,
        }
    }
}

impl Common {
    pub fn options(&self) -> Options {
        let (threads, jobserver) = match jobs::inherited() {
            Jobs::Alone => (self.threads, None),
            Jobs::Shared(client) => (self.threads, Some(client.clone())),
            Jobs::Excluded => (self.threads.or(Some(NonZeroUsize::MIN)), None),
        };
        Options {
            processor: Processor {
                cpu: self.mcpu.clone().unwrap_or_default(),
                features: self.mattr.clone().unwrap_or_default(),
            },
            threads,
            jobserver,
            skip_verification: self.no_verify && !self.verify_each,
            verify_each: self.verify_each,
            print_after: if self.print_after_all { vec!["all".into()] } else { self.print_after.clone() },
            print_functions: self.filter_print_funcs.clone(),
            snapshot_function: self.dump_html.clone(),
            schedule_seed: self.shuffle_jobs,
            statistics: self.stats,
            remarks: self.remarks,
            time_passes: self.time_passes,
            skipped_passes: self.skip_passes.clone(),
            bisect_limit: self.opt_bisect_limit.map(|limit| limit.try_into().unwrap_or(u64::MAX)),
        }
    }
}

impl Command {
    /// Reads the arguments after the program's name. For help or bad usage, this prints and exits.
    pub fn from_arguments(mut arguments: Vec<OsString>) -> failure::Result<Self> {
        let rest = arguments.split_off(arguments.len().min(1));
        // These have the command lines of other programs, which clap would change.
        match arguments.first().and_then(|verb| verb.to_str()) {
            Some("cc") => return Ok(Self::Cc { arguments: rest }),
            Some("c++") => return Ok(Self::Cxx { arguments: rest }),
            Some("cargo") => return Ok(Self::Cargo { arguments: rest }),
            _ => {}
        }
        let command = Self::command();
        let is_like_llvm = |verb: &&clap::Command| Translate::has_subcommand(verb.get_name());
        arguments.extend(
            match arguments.first().and_then(|verb| command.find_subcommand(verb)).filter(is_like_llvm) {
                Some(verb) => spellings::normalise(verb, response::expand(rest)?),
                None if arguments == ["run"] => run::separate(&command, rest),
                None => rest,
            },
        );
        arguments.insert(0, "quillon".into());
        let matches = command.get_matches_from(&arguments);
        let mut command = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if let Self::Run(run::Run { common, .. })
        | Self::Translate(
            Translate::Compile(Compile { common, .. })
            | Translate::Opt(Opt { common, .. })
            | Translate::Llc(Llc { common, .. }),
        ) = &mut command
        {
            common.words = arguments;
        }
        Ok(command)
    }
}

/// The options that the environment adds to each compilation of a front end's output.
pub fn diagnosis_flags() -> Vec<OsString> {
    response::split(std::env::var_os("QUILLON_FLAGS").unwrap_or_default().as_encoded_bytes())
}

impl Translate {
    /// `quillon compile` with these flags, for a module that a front end hands over.
    pub fn for_front_end(flags: &[&str]) -> failure::Result<Self> {
        let own = ["compile", "-", "-o", "-"].iter().chain(flags).map(OsString::from);
        match Command::from_arguments(own.chain(diagnosis_flags()).collect())? {
            Command::Translate(command) => Ok(command),
            _ => unreachable!("the verb is `compile`"),
        }
    }

    /// The options of the session.
    pub fn options(&self) -> Options {
        let options = self.common().options();
        match self {
            Self::Compile(Compile { codegen, .. }) | Self::Llc(Llc { codegen, .. })
                if codegen.dump_dag.is_some() =>
            {
                Options { threads: Some(NonZeroUsize::MIN), ..options }
            }
            _ => options,
        }
    }

    /// The file to write.
    pub fn output(&self) -> PathBuf {
        match self {
            Self::Opt(Opt { disable_output: true, .. }) | Self::Llc(Llc { filetype: FileType::Null, .. }) => {
                "/dev/null".into()
            }
            Self::Compile(Compile { output, .. })
            | Self::Opt(Opt { output, .. })
            | Self::Llc(Llc { output: Some(output), .. }) => output.clone(),
            Self::Llc(Llc { common: Common { input, .. }, .. }) if files::is_standard_stream(input) => {
                input.clone()
            }
            Self::Llc(Llc { common: Common { input, .. }, filetype, .. }) => {
                let extension = if *filetype == FileType::Asm { "s" } else { "o" };
                let is_usual = input.extension().is_some_and(|old| old == "ll" || old == "bc");
                if is_usual { input.with_extension(extension) } else { input.with_added_extension(extension) }
            }
        }
    }

    /// The arguments that every verb has.
    pub fn common(&self) -> &Common {
        match self {
            Self::Compile(Compile { common, .. })
            | Self::Opt(Opt { common, .. })
            | Self::Llc(Llc { common, .. }) => common,
        }
    }
}
