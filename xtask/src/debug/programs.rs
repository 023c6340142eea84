//! What must hold of the benchmark's programs when they are built with `-g`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::subject::verify;
use crate::bench::inputs::{Form, Inputs, Length};
use crate::cache;
use crate::link::Linker;
use crate::llvm::{self, Encoding};
use crate::process::cmd;
use crate::quillon::Quillon;
use crate::trial::{Tally, Trial, first_difference};

/// After optimisation, the least share of instructions that have a location, and of the variables with a
/// record that have one with a value.
const MIN_LOCATED: f64 = 0.85;
const MIN_DESCRIBED: f64 = 0.75;

pub fn check(tally: &mut Tally, quillon: &Quillon, inputs: &Inputs, form: Form) {
    let name = format!("{} {form}", inputs.program.name);
    let outcome = Trial::attempt(|trial| compiled(trial, quillon, inputs, form));
    tally.record(format!("valid DWARF and the same code: {name}"), outcome);
    if form == Form::Raw {
        let outcome = Trial::attempt(|trial| optimised(trial, quillon, inputs));
        let detail = outcome.as_ref().map_or(String::new(), |kept| format!(" ({kept})"));
        tally.record(format!("valid optimised IR: {name}{detail}"), outcome.map(drop));
    }
}

/// What is loaded of a linked program.
fn image(trial: &mut Trial, inputs: &Inputs, object: &Path) -> Result<Vec<u8>> {
    let (executable, image) = (object.with_extension("exe"), object.with_extension("image"));
    trial.run(&inputs.link(Linker::Lld, object, &executable)?.arg("-Wl,--build-id=none"))?;
    trial.run(&cmd!("objcopy", "-O", "binary", executable, image))?;
    cache::read(&image)
}

fn compiled(trial: &mut Trial, quillon: &Quillon, inputs: &Inputs, form: Form) -> Result<()> {
    let module = inputs.module(form, Encoding::Bc)?.path;
    let [with, threaded, without] = ["with.o", "threaded.o", "without.o"].map(|name| trial.file(name));
    for (object, flag) in [(&with, "-j1"), (&threaded, "-j4"), (&without, "--strip-debug")] {
        let compile = match form {
            Form::O0 => quillon.verb("compile").arg("-O0"),
            Form::Raw => quillon.verb("compile").arg("-O2"),
            Form::Opt => quillon.verb("llc").args(["-O2", "-filetype=obj"]),
        };
        trial.run(&compile.arg(flag).arg(&module).arg("-o").arg(object))?;
    }
    verify(trial, &with)?;
    ensure!(cache::read(&with)? == cache::read(&threaded)?, "the object depends on the number of threads");
    ensure!(
        image(trial, inputs, &with)? == image(trial, inputs, &without)?,
        "debug information changes the code"
    );
    inputs.run(trial, &with.with_extension("exe"), Length::Short).map(drop)
}

/// Checks the optimiser's output, and says how much of its debug information is left.
fn optimised(trial: &mut Trial, quillon: &Quillon, inputs: &Inputs) -> Result<String> {
    let (module, output) = (inputs.module(Form::Raw, Encoding::Bc)?.path, trial.file("optimised.ll"));
    trial.run(&quillon.verb("opt").args(["-O2", "-S"]).arg(module).arg("-o").arg(&output))?;
    // LLVM drops invalid debug information with only a warning.
    let complaints = trial.run(&cmd!(llvm::OPT, "-passes=verify", "-disable-output", output))?.stderr;
    ensure!(complaints.is_empty(), "LLVM finds fault with it: {}", first_difference(b"", &complaints));

    let text = String::from_utf8_lossy(&cache::read(&output)?).into_owned();
    let (mut instructions, mut located) = (0, 0);
    let (mut mentioned, mut described) = (HashSet::new(), HashSet::new());
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some((_, record)) =
            line.trim_start().strip_prefix("#dbg_").and_then(|rest| rest.split_once('('))
        {
            let Some((value, _)) = record.split_once(", !DIExpression") else { continue };
            let Some((value, variable)) = value.rsplit_once(", ") else { continue };
            mentioned.insert(variable);
            described.extend((!value.contains("poison") && !value.contains("undef")).then_some(variable));
        } else if matches!(line.as_bytes(), [b' ', b' ', b'%' | b'a'..=b'z', ..])
            && ![" = phi ", " = alloca ", "  switch ", "landingpad "].iter().any(|kind| line.contains(kind))
        {
            let second = lines.next_if(|next| next.starts_with("          to label"));
            instructions += 1;
            located += usize::from(second.unwrap_or(line).contains("!dbg "));
        }
    }
    let (located, described) =
        (located as f64 / f64::from(instructions), described.len() as f64 / mentioned.len() as f64);
    let kept = format!(
        "{:.0}% of instructions located, {:.0}% of variables described",
        100.0 * located,
        100.0 * described
    );
    ensure!(located >= MIN_LOCATED && described >= MIN_DESCRIBED, "too much is lost: {kept}");
    Ok(kept)
}
