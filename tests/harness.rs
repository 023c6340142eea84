//! The file-driven tests of the `quillon` program.
//!
//! | Files | Test |
//! |---|---|
//! | `snapshots/**/*.ll` | Each `; RUN: quillon ...` line succeeds, and prints what the snapshot beside the file holds |
//! | `errors/**/*.ll` | Each such line fails, with the message and exit code in the snapshot |
//! | `cases/**/*.ll`, `examples/*.ll`, `run/**/*.ll` | Compiled at each level, as an object, as assembly and in memory, it prints its `.expected` file |
//! | `scripts/*.sh` | Bash runs it without failure, after `prelude.sh` |
//!
//! In a `RUN` line, words are split at spaces and `%s` is the file. An error test without one gets
//! [`DEFAULT_ERROR_RUN`]. In a program, `; LINK: words` adds arguments for `cc`; it then does not run in memory.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use libtest_mimic::{Arguments, Failed, Trial};

const DEFAULT_ERROR_RUN: &str = "quillon compile -O0 %s -o /dev/null";
const LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3", "-Os"];

#[derive(Clone, Copy)]
enum Expectation {
    Success,
    Failure,
    Runs { level: &'static str, emit: &'static str },
}

fn main() {
    let mut trials = Vec::new();
    let mut add = |file: &Path, suffix: String, expectation| {
        let file = file.to_owned();
        trials.push(Trial::test(format!("{}{suffix}", file.display()), move || check(&file, expectation)));
    };
    ir_files("snapshots").iter().for_each(|file| add(file, String::new(), Expectation::Success));
    ir_files("errors").iter().for_each(|file| add(file, String::new(), Expectation::Failure));
    for file in ["cases", "examples", "run"].into_iter().flat_map(ir_files) {
        let is_whole = !text(&fs::read(root().join(&file)).expect("a readable test")).contains("; LINK:");
        let ways: &[&str] = if is_whole { &["obj", "asm", "jit"] } else { &["obj", "asm"] };
        for (level, &emit) in LEVELS.into_iter().flat_map(|level| ways.iter().map(move |emit| (level, emit)))
        {
            add(&file, format!(" {level} {emit}"), Expectation::Runs { level, emit });
        }
    }
    for script in files("scripts", "sh") {
        trials.push(Trial::test(script.display().to_string(), move || run_script(&script)));
    }
    trials.push(Trial::test("output is written whole or not at all", output_is_whole_or_absent));
    trials.push(Trial::test("any number of threads gives the same bytes", threads_change_nothing));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../tests")
}

fn ir_files(folder: &str) -> Vec<PathBuf> {
    files(folder, "ll")
}

/// The files of one kind under a folder, relative to [`root`] and sorted.
fn files(folder: &str, kind: &str) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::from(folder)]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root().join(&folder)).expect("a folder of tests") {
            let path = folder.join(entry.expect("a readable folder").file_name());
            if root().join(&path).is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == kind) {
                files.push(path);
            }
        }
    }
    files.sort();
    files
}

fn quillon() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quillon"));
    command.current_dir(root()).stdin(Stdio::null());
    command
}

fn succeed(command: &mut Command) -> Result<Output, Failed> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}\n{}", output.status, text(&output.stderr)).into());
    }
    Ok(output)
}

fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

fn check(file: &Path, expectation: Expectation) -> Result<(), Failed> {
    let source = fs::read(root().join(file))?;
    let source = text(&source);
    let directives = |name: &'static str| source.lines().filter_map(move |line| line.strip_prefix(name));
    let mut runs: Vec<_> = directives("; RUN:").map(str::trim).collect();
    let should_succeed = match expectation {
        Expectation::Runs { level, emit } => {
            return run_program(file, level, emit, directives("; LINK:").flat_map(str::split_whitespace));
        }
        Expectation::Success if runs.is_empty() => return Err("the file has no `; RUN:` line".into()),
        Expectation::Success => true,
        Expectation::Failure => false,
    };
    runs.extend(runs.is_empty().then_some(DEFAULT_ERROR_RUN));

    let mut transcript = String::new();
    for run in runs {
        let words = run.strip_prefix("quillon").ok_or("a `; RUN:` line must start with `quillon`")?;
        let words = words.split_whitespace().map(|word| word.trim_matches('\''));
        let output =
            quillon().args(words.map(|word| if word == "%s" { file } else { Path::new(word) })).output()?;
        transcript += &format!("$ {run}\n{}{}", text(&output.stdout), text(&output.stderr));
        match output.status.code() {
            Some(0) if should_succeed => {}
            Some(code @ (1 | 2)) if !should_succeed => transcript += &format!("exit code {code}\n"),
            _ => return Err(format!("{transcript}unexpected {}", output.status).into()),
        }
    }
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(root().join(file.parent().ok_or("a file has a folder")?));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let name = file.file_stem().ok_or("a file has a name")?.to_string_lossy();
    settings.bind(|| insta::assert_snapshot!(&*name, transcript));
    Ok(())
}

fn run_program<'a>(
    file: &Path,
    level: &str,
    emit: &str,
    link: impl Iterator<Item = &'a str>,
) -> Result<(), Failed> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (code, program) =
        (folder.path().join(if emit == "asm" { "a.s" } else { "a.o" }), folder.path().join("a"));
    let flags = [level, "--verify-each", "--check-allocation"];
    // A limit on CPU time ends a wrong loop, and a busy machine fails nothing.
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -t 20; exec \"$0\" \"$@\""]).current_dir(root());
    if emit == "jit" {
        limited.args([env!("CARGO_BIN_EXE_quillon"), "run"]).args(flags).arg(file);
    } else {
        succeed(quillon().args(["compile", "--emit", emit]).args(flags).arg(file).arg("-o").arg(&code))?;
        succeed(
            Command::new("cc").current_dir(root()).arg(&code).args(link).args(["-lm", "-o"]).arg(&program),
        )?;
        limited.arg(&program);
    }
    let output = succeed(&mut limited)?;
    let expected = fs::read(root().join(file).with_extension("expected"))?;
    if output.stdout != expected {
        return Err(format!("expected:\n{}\nprinted:\n{}", text(&expected), text(&output.stdout)).into());
    }
    Ok(())
}

fn run_script(script: &Path) -> Result<(), Failed> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let mut bash = Command::new("bash");
    bash.args(["-c", r#"PATH=${0%/*}:$PATH; . "$1"; . "$2""#, env!("CARGO_BIN_EXE_quillon")]);
    succeed(bash.args([root().join("prelude.sh"), root().join(script)]).current_dir(&folder)).map(drop)
}

fn output_is_whole_or_absent() -> Result<(), Failed> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let [good, bad, old, link] = ["good.ll", "bad.ll", "old", "link"].map(|name| folder.path().join(name));
    fs::write(&good, "@x = global i8 1")?;
    fs::write(&bad, "define void @f() { ret i8 1 }")?;
    fs::write(&old, "old")?;
    let ordinary_mode = fs::metadata(&old)?.permissions().mode();
    symlink(&old, &link)?;

    assert_eq!(quillon().arg("opt").arg(&bad).arg("-o").arg(&old).output()?.status.code(), Some(1));
    assert_eq!(fs::read(&old)?, b"old");
    let mut reader_of_old = fs::File::open(&old)?;
    succeed(quillon().args(["opt", "-", "-o"]).arg(&link).stdin(fs::File::open(&good)?))?;
    assert!(link.is_symlink() && fs::read_to_string(&old)?.contains("@x = global i8 1"));
    assert_eq!(fs::metadata(&old)?.permissions().mode(), ordinary_mode);
    let mut seen = String::new();
    reader_of_old.read_to_string(&mut seen)?;
    assert_eq!(seen, "old");
    assert_eq!(
        quillon().arg("opt").arg(&good).arg("-o").arg(folder.path().join("no/x")).output()?.status.code(),
        Some(1)
    );
    assert_eq!(fs::read_dir(folder.path())?.count(), 4);
    Ok(())
}

/// A chain of discardable functions that is large enough for threads to start, then the same with faults.
fn threads_change_nothing() -> Result<(), Failed> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let file = folder.path().join("chain.ll");
    let function = |n: usize| {
        let linkage = if n.is_multiple_of(7) { "" } else { "internal" };
        let steps: String =
            (1..30).map(|i| format!("  %v{i} = xor i64 %v{}, {}\n", i - 1, (n * i) << 30)).collect();
        let next = (n * 3 + 1) % 600;
        format!(
            "define {linkage} i64 @f{n}(i64 %v0) {{\n{steps}  %r = call i64 @f{next}(i64 %v29)\n  ret i64 %r\n}}\n"
        )
    };
    let valid: String = (0..600).map(function).collect();
    for (module, code) in [(&valid, 0), (&valid.replace("%v9 = xor i64 %v8", "%v9 = xor i64 %v20"), 1)] {
        fs::write(&file, module)?;
        let [one, many] =
            ["-j1", "-j8"].map(|threads| quillon().args(["opt", "-O2", threads]).arg(&file).output());
        let (one, many) = (one?, many?);
        assert_eq!(one.status.code(), Some(code), "{}", text(&one.stderr));
        assert!(one == many, "one thread and eight differ");
    }
    Ok(())
}
