//! `cargo xtask shrink`: a smaller module with the same fault.
//!
//! `llvm-reduce` proposes modules, and runs this verb again on each to ask whether the fault is still there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Subject, scratch};
use crate::process::cmd;
use crate::quillon::Quillon;

const REDUCE: &str = "llvm-reduce-22";
const INTERNAL_ERROR: i32 = 70;
const WRONG_BEHAVIOUR: &str = "the program does not do what LLVM's builds do";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    subject: Subject,
    /// The file to write
    #[arg(short, value_name = "OUT", default_value = "reduced.ll")]
    output: PathBuf,
    /// A fault and a module: only succeed if the one has the other
    #[arg(long, hide = true, num_args = 2)]
    has_fault: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<()> {
    let Options { subject, output, has_fault } = options;
    let quillon = subject.quillon.find()?;
    if let [wanted, candidate] = &has_fault[..] {
        let found = fault(subject, &quillon, candidate.as_ref(), wanted == WRONG_BEHAVIOUR)?;
        ensure!(found.is_some_and(|found| *found == *wanted), "the fault is gone");
        return Ok(());
    }
    let Some(found) = fault(subject, &quillon, &subject.input, true)? else {
        bail!(
            "there is no fault to keep: Quillon succeeds, and the program is right or LLVM's builds disagree"
        );
    };
    println!("keeping: {found}");
    let arguments = std::env::args_os().skip(1).chain(["--has-fault".into(), found.into()]);
    let arguments =
        arguments.map(|argument| [OsString::from("--test-arg="), argument].into_iter().collect::<OsString>());
    let reduce = cmd!(REDUCE, "--test", std::env::current_exe()?).args(arguments).arg(&subject.input);
    reduce.arg("-o").arg(output).env("QUILLON", quillon.path()).show()
}

/// What is wrong with a module, in words that stay the same as it shrinks.
fn fault(subject: &Subject, quillon: &Quillon, module: &Path, may_run: bool) -> Result<Option<String>> {
    let folder = scratch()?;
    let (finished, object) = subject.build(quillon, module, &["--verify-each"], folder.path())?;
    let Some(object) = object else {
        let is_ours = finished.status.code().is_none_or(|code| code == INTERNAL_ERROR);
        return Ok(is_ours.then(|| failure(&String::from_utf8_lossy(&finished.stderr))));
    };
    if !may_run {
        return Ok(None);
    }
    // Shrinking soon adds undefined behaviour. Two of LLVM's levels that agree and exit are some guard against that.
    let expected = subject.under_llvm(module, "-O0", folder.path())?;
    let is_wrong = expected.exit_code.is_some()
        && subject.behaviour(&object)? != expected
        && subject.under_llvm(module, "-O2", folder.path())? == expected;
    Ok(is_wrong.then(|| WRONG_BEHAVIOUR.into()))
}

/// The pass and the place in Quillon's source that an internal error names.
fn failure(stderr: &str) -> String {
    let between = |start: &str, end: char| Some(stderr.split_once(start)?.1.split_once(end)?.0);
    let pass = between("pass `", '`').map(|pass| format!(" in {pass}")).unwrap_or_default();
    let place = between("Quillon failed at ", '\n').map(|place| format!(" at {place}")).unwrap_or_default();
    format!("Quillon fails{pass}{place}")
}

#[test]
fn a_failure_is_known_by_its_pass_and_place() {
    let stderr = "note: Quillon failed at a.rs:1:2\ninternal error: in function `@f`, pass `gvn`: no\n";
    assert_eq!(failure(stderr), "Quillon fails in gvn at a.rs:1:2");
}
