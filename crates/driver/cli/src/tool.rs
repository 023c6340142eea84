//! Running the other programs of a build.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::failure::{Failure, Result};
use crate::interrupt::{self, Unfinished};
use crate::{files, response};

/// Arguments that are longer than this together go into a response file. Linux allows at least twice as much.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

/// A command whose standard streams are this process's own.
pub struct Tool {
    pub command: Command,
    response_folder: Option<Unfinished>,
}

impl Tool {
    pub fn new(program: impl AsRef<OsStr>, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let mut command = Command::new(program);
        command.args(arguments);
        Self { command, response_folder: None }
    }

    /// A command for a program that reads GCC's response files, and so takes any number of arguments.
    pub fn compiler(program: impl AsRef<OsStr>, arguments: &[OsString]) -> Result<Self> {
        if arguments.iter().map(|word| word.len() + 1).sum::<usize>() <= MAX_ARGUMENT_BYTES {
            return Ok(Self::new(program, arguments));
        }
        let folder = temporary_folder()?;
        let file = folder.path().join("arguments");
        files::write_bytes(&file, &response::join(arguments))?;
        Ok(Self { response_folder: Some(folder), ..Self::new(program, [joined("@", &file)]) })
    }

    fn program(&self) -> PathBuf {
        self.command.get_program().into()
    }

    /// Runs the command, and requires it to succeed.
    pub fn run(&mut self) -> Result {
        let program = self.program();
        Failure::check(&program, self.command.status().map_err(Failure::file("run", &program))?)
    }

    /// Runs the command, and gives its standard output.
    pub fn read(mut self) -> Result<Vec<u8>> {
        let program = self.program();
        let output = self.command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
        let output = output.map_err(Failure::file("run", &program))?;
        Failure::check(&program, output.status).map(|()| output.stdout)
    }

    /// Runs a command that writes `output` in place, as a linker does, and removes what is there if it is cut short.
    pub fn make(mut self, output: &Path) -> Result {
        if files::is_stream(output) {
            return self.run();
        }
        // An old file is whole until the program replaces it.
        let stamp = || output.symlink_metadata().and_then(|metadata| metadata.modified()).ok();
        let before = stamp();
        interrupt::defer(|| {
            self.run().inspect_err(|_| _ = (stamp() != before).then(|| std::fs::remove_file(output)))
        })
    }

    /// Lets the command take the place of this process.
    pub fn take_over(mut self) -> Result {
        if self.response_folder.is_some() {
            return self.run();
        }
        Err(Failure::file("run", &self.program())(self.command.exec()))
    }
}

/// A folder for the files that pass between programs.
pub fn temporary_folder() -> Result<Unfinished> {
    Unfinished::folder().map_err(Failure::file("make a folder in", &std::env::temp_dir()))
}

/// A flag with its value, as one word.
pub fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [OsStr::new(flag), value.as_ref()].into_iter().collect()
}
