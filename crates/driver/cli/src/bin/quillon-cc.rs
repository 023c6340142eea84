//! `quillon-cc`, which is `quillon cc` under a name that fits in `CC`. It starts the `quillon` beside it.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

pub(crate) fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let name = arguments.next().unwrap_or_default();
    let is_cxx = ["++", "cxx"].iter().any(|end| name.as_encoded_bytes().ends_with(end.as_bytes()));
    let quillon =
        std::env::current_exe().map_or_else(|_| "quillon".into(), |own| own.with_file_name("quillon"));
    let error =
        Command::new(&quillon).arg0("quillon").arg(if is_cxx { "c++" } else { "cc" }).args(arguments).exec();
    _ = writeln!(
        std::io::stderr(),
        "error: cannot run {}, which must be installed too: {error}",
        quillon.display()
    );
    ExitCode::FAILURE
}
