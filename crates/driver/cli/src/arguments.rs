//! The command line. A long option may have one dash or two, as in LLVM's tools.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, FromArgMatches, Parser, ValueEnum};
use quillon::{
    CodegenOptions, DAG_COMBINER, DagFormat, Error, FileKind, OptLevel, Options, Pipeline, Processor,
    find_pass, parse_level,
};

/// An optimising compiler back end: LLVM IR in, x86-64 out.
#[derive(Parser)]
#[command(name = "quillon", version, args_override_self = true)]
pub enum Command {
    /// Optimise a module and generate code
    Compile(Compile),
    /// Run IR passes only, and write text
    Opt(Opt),
    /// Generate code only, with llc's flags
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
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FileType {
    Obj,
    Asm,
}

#[derive(Args)]
pub struct Llc {
    /// The level: 0, 1, 2, 3 or s
    #[arg(short = 'O', default_value = "2", value_parser = parse_level)]
    pub level: OptLevel,
    /// The file to write, or -
    #[arg(short, value_name = "OUT")]
    pub output: PathBuf,
    /// What to write
    #[arg(long, default_value = "asm")]
    pub filetype: FileType,
    /// Code is position-independent either way, which links everywhere
    #[arg(long, value_name = "MODEL", value_parser = ["pic", "static"])]
    pub relocation_model: Option<String>,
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
    /// The processor, for functions that state none
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Extensions, as in +avx2,-fma, for functions that state none
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Option<String>,
    /// Give each function a section of its own
    #[arg(long, visible_alias = "function-sections")]
    ffunction_sections: bool,
    /// Give each variable a section of its own
    #[arg(long, visible_alias = "data-sections")]
    fdata_sections: bool,
    /// Check each register allocation independently
    #[arg(long, help_heading = "Diagnosis")]
    check_allocation: bool,
    /// Print each function's selection DAG after each stage, on one thread
    #[arg(long, value_name = "FORMAT", help_heading = "Diagnosis")]
    dump_dag: Option<Dump>,
}

#[derive(Args)]
pub struct Common {
    /// LLVM IR as text or bitcode, or -
    #[arg(value_name = "FILE")]
    pub input: PathBuf,
    /// The most threads to use [default: all cores]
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
        }
    }

    fn processor(&self) -> Processor {
        Processor {
            cpu: self.mcpu.clone().unwrap_or_default(),
            features: self.mattr.clone().unwrap_or_default(),
        }
    }
}

impl Common {
    fn options(&self, processor: Processor) -> Options {
        Options {
            processor,
            threads: self.threads,
            skip_verification: self.no_verify,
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
    /// Reads the process's arguments. For help or bad usage, this prints and exits.
    pub fn from_process() -> Self {
        let command = Self::command();
        let mut arguments: Vec<OsString> = std::env::args_os().collect();
        let verb = arguments.get(1).and_then(|verb| command.find_subcommand(verb));
        let options = verb.iter().flat_map(|verb| verb.get_arguments());
        let longs: Vec<_> =
            options.filter_map(|option| option.get_long_and_visible_aliases()).flatten().collect();
        for argument in arguments.iter_mut().take_while(|argument| *argument != "--") {
            let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
            // An unknown `-opt...` must not be read as `-o pt...`.
            if name.is_some_and(|name| {
                name == "help" || longs.contains(&name) || name.len() > 1 && name.starts_with('o')
            }) {
                *argument = [std::ffi::OsStr::new("-"), argument].into_iter().collect();
            }
        }
        Self::from_arg_matches(&command.get_matches_from(arguments)).unwrap_or_else(|error| error.exit())
    }

    /// The options of the session.
    pub fn options(&self) -> Options {
        let (Self::Compile(Compile { codegen, .. }) | Self::Llc(Llc { codegen, .. })) = self else {
            return self.common().options(Processor::default());
        };
        let options = self.common().options(codegen.processor());
        Options { threads: codegen.dump_dag.map(|_| NonZeroUsize::MIN).or(options.threads), ..options }
    }

    /// The file to write.
    pub fn output(&self) -> &Path {
        match self {
            Self::Compile(Compile { output, .. })
            | Self::Opt(Opt { output, .. })
            | Self::Llc(Llc { output, .. }) => output,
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
