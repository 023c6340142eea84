//! Vector code against scalar code: each operation is compiled on whole vectors at every feature level, and
//! as a loop over lanes, and both are run on the same inputs.

mod cases;
mod idioms;
mod loops;
mod program;

use std::fs;
use std::path::Path;
use std::process::Command;

use cases::{Cases, FAMILIES};

fn succeed(command: &mut Command) -> String {
    let output = command.output().expect("the command starts");
    let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let last = printed.lines().last().unwrap_or_default();
    assert!(output.status.success(), "{command:?} ended with {} after `{last}`\n{errors}", output.status);
    printed.into_owned()
}

fn check(name: &str) {
    let (_, make) = FAMILIES.iter().find(|family| family.0 == name).expect("a family of cases");
    let mut cases = Cases::new(&[128, 256]);
    make(&mut cases);
    // The files stay, so that `PROGRAM 'name of a case'` can show where it goes wrong.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vectors").join(name);
    fs::create_dir_all(&folder).expect("a folder for the programs");
    fs::write(folder.join("vector.ll"), cases.vector.finish()).expect("a writable folder");
    fs::write(folder.join("scalar.ll"), cases.scalar.finish()).expect("a writable folder");
    fs::write(folder.join("driver.c"), include_str!("driver.c")).expect("a writable folder");
    let in_folder = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(&folder);
        command
    };
    succeed(in_folder("cc").args(["-O1", "-c", "driver.c"]));
    let run = |stem: &str, level: &str, features: &str| {
        let (program, flags) = (format!("{stem}{level}{features}"), [level, &format!("-mattr={features}")]);
        let files = [&format!("{stem}.ll"), "-o", "code.o"];
        succeed(
            in_folder(env!("CARGO_BIN_EXE_quillon"))
                .args(["llc", "-filetype=obj", "--check-allocation"])
                .args(flags)
                .args(files),
        );
        succeed(in_folder("cc").args(["code.o", "driver.o", "-lm", "-o", &program]));
        succeed(&mut Command::new(folder.join(program)))
    };
    let expected = run("scalar", "-O0", "+sse2");
    assert_eq!(expected.lines().count(), cases.vector.count());
    let mut wrong = Vec::new();
    for (index, (features, is_here)) in program::levels().into_iter().enumerate() {
        if !is_here {
            eprintln!("{name}: not run at {features}, which this machine lacks");
            continue;
        }
        let found = run("vector", if index % 2 == 0 { "-O0" } else { "-O2" }, features);
        assert_eq!(found.lines().count(), expected.lines().count());
        let differences = found.lines().zip(expected.lines()).filter(|(found, expected)| found != expected);
        wrong.extend(differences.map(|(line, _)| format!("{features}: {line}")));
    }
    assert!(wrong.is_empty(), "{} cases in {} differ:\n{}", wrong.len(), folder.display(), wrong.join("\n"));
}

#[test]
fn integer_operations() {
    check("integers");
}

#[test]
fn float_operations() {
    check("floats");
}

#[test]
fn conversions() {
    check("conversions");
}

#[test]
fn shuffles() {
    check("shuffles");
}

#[test]
fn lanes_masks_and_memory() {
    check("lanes");
}

#[test]
fn idioms() {
    check("idioms");
}
