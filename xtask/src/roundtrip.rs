//! `cargo xtask roundtrip`: reading and printing a benchmark program must lose nothing.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::bench::inputs::{Form, Inputs};
use crate::bench::programs::Selection;
use crate::cache::{self, Cache};
use crate::llvm::{self, Encoding};
use crate::process::{Cmd, cmd};
use crate::quillon::{self, Quillon};
use crate::trial::{Tally, Trial, first_difference};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DebugInfo {
    Without,
    With,
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Forms of IR to read
    #[arg(long, value_delimiter = ',', default_value = "O0,raw,opt")]
    forms: Vec<Form>,
    /// Encodings to read
    #[arg(long, value_delimiter = ',', default_value = "ll,bc")]
    from: Vec<Encoding>,
    /// Whether the IR has debug information
    #[arg(long, value_delimiter = ',', default_value = "without,with")]
    debug_info: Vec<DebugInfo>,
    #[command(flatten)]
    quillon: quillon::Choice,
}

pub fn run(options: &Options) -> Result<()> {
    let (cache, programs) = (Cache::open()?, options.selection.programs()?);
    let quillon = options.quillon.find()?;
    let mut tally = Tally::default();
    for program in programs {
        for &debug_info in &options.debug_info {
            let inputs = Inputs { cache: &cache, program, debug: debug_info == DebugInfo::With };
            for &form in &options.forms {
                for &encoding in &options.from {
                    let name =
                        format!("{} {}.{}", program.name, inputs.stem(form), crate::value_name(&encoding));
                    tally.record(
                        name,
                        Trial::attempt(|trial| check(trial, &quillon, &inputs, form, encoding)),
                    );
                }
            }
        }
    }
    tally.finish()
}

fn check(
    trial: &mut Trial,
    quillon: &Quillon,
    inputs: &Inputs,
    form: Form,
    encoding: Encoding,
) -> Result<()> {
    let text = inputs.module(form, Encoding::Ll)?;
    let expected =
        inputs.cache.ensure(&inputs.name(&format!("{}.normal.ll", inputs.stem(form))), text.key, |out| {
            normalise(&text.path, out).iter().try_for_each(|step| step.run().map(drop))
        })?;
    let (printed, found) = (trial.file("printed.ll"), trial.file("normal.ll"));
    trial.run(
        &quillon.verb("opt").arg("-S").arg(inputs.module(form, encoding)?.path).arg("-o").arg(&printed),
    )?;
    trial.run_all(&normalise(&printed, &found))?;
    let (expected_text, found_text) = (cache::read(&expected.path)?, cache::read(&found)?);
    let (expected_text, found_text) = (after_module_id(&expected_text), after_module_id(&found_text));
    ensure!(
        expected_text == found_text,
        "{}\ncompare {} with {}",
        first_difference(expected_text, found_text),
        expected.path.display(),
        found.display()
    );
    Ok(())
}

/// Has LLVM read and print a module. Use-list order has no meaning, and would only reorder `; preds` comments.
fn normalise(text: &Path, output: &Path) -> [Cmd; 2] {
    let bitcode = output.with_extension("bc");
    [
        cmd!(llvm::AS, "-preserve-bc-uselistorder=false", text, "-o", bitcode),
        cmd!(llvm::DIS, bitcode, "-o", output),
    ]
}

/// Empties the first line, a comment with the name of the file that LLVM read.
fn after_module_id(text: &[u8]) -> &[u8] {
    &text[text.iter().position(|&byte| byte == b'\n').unwrap_or(0)..]
}
