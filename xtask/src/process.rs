//! Running other programs under limits, and measuring what they use.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Builds a [`Cmd`] from a program and arguments of mixed types.
macro_rules! cmd {
    ($program:expr $(, $arg:expr)* $(,)?) => { $crate::process::Cmd::new(&$program)$(.arg(&$arg))* };
}
pub(crate) use cmd;

const DEFAULT_CPU_LIMIT: Duration = Duration::from_secs(900);
/// Limits are on CPU time so that a busy machine fails nothing. This many times as much wall time
/// ends a process that is blocked for good.
const WALL_PER_CPU: u32 = 1000;
/// Stops a miscompiled program that prints for ever from filling the disk.
const MAX_FILE_BYTES: u64 = 1 << 30;
const SHOWN_ERROR_LINES: usize = 20;

/// A command line that can be run many times and shown as shell text.
#[derive(Clone)]
pub struct Cmd {
    words: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    dir: Option<PathBuf>,
    cpu_limit: Duration,
}

/// What one process, with its children, used.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// User plus system time over all threads.
    pub cpu: Duration,
    pub wall: Duration,
    pub peak_bytes: u64,
}

/// A process that has ended, well or badly.
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub usage: Usage,
}

impl Cmd {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            words: vec![program.as_ref().into()],
            env: Vec::new(),
            dir: None,
            cpu_limit: DEFAULT_CPU_LIMIT,
        }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name, value.as_ref().into()));
        self
    }

    pub fn dir(mut self, dir: &Path) -> Self {
        self.dir = Some(dir.into());
        self
    }

    pub fn cpu_limit(mut self, limit: Duration) -> Self {
        self.cpu_limit = limit;
        self
    }

    /// Runs the command with its output captured. Only failing to start it is an error.
    pub fn finish(&self) -> Result<Finished> {
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = self.command();
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        limit(&mut command, self.cpu_limit);
        let start = Instant::now();
        let (status, usage) = wait(self.spawn(&mut command)?, start)?;
        Ok(Finished { status, stdout: contents(stdout)?, stderr: contents(stderr)?, usage })
    }

    /// Runs the command with its output captured, and requires it to succeed.
    pub fn run(&self) -> Result<Finished> {
        let finished = self.finish()?;
        ensure!(finished.status.success(), "{}\n$ {self}", finished.complaint());
        Ok(finished)
    }

    /// Runs the command and returns what it printed.
    pub fn read(&self) -> Result<String> {
        Ok(String::from_utf8(self.run()?.stdout)?)
    }

    /// Runs the command on this terminal, without limits, and requires it to succeed.
    pub fn show(&self) -> Result<()> {
        let status = self.spawn(&mut self.command())?.wait()?;
        ensure!(status.success(), "`{self}` ended with {status}");
        Ok(())
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.env.iter().cloned());
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        command
    }

    fn spawn(&self, command: &mut Command) -> Result<Child> {
        let program = self.words[0].display();
        command
            .spawn()
            .with_context(|| format!("cannot start {program} (docs/testing.md lists the tools needed)"))
    }
}

impl fmt::Display for Cmd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.words.iter().map(|word| shell_word(&word.to_string_lossy())).collect();
        f.write_str(&words.join(" "))
    }
}

fn shell_word(word: &str) -> String {
    let plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+/.,:@".contains(c));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

impl Finished {
    /// How the process ended, and the start of its error output.
    pub fn complaint(&self) -> String {
        let ending = match self.status.signal() {
            Some(libc::SIGPROF | libc::SIGALRM) => "ran out of time".into(),
            _ => self.status.to_string(),
        };
        let stderr = String::from_utf8_lossy(&self.stderr);
        let lines: Vec<_> = stderr.lines().filter(|line| !line.is_empty()).take(SHOWN_ERROR_LINES).collect();
        if lines.is_empty() { ending } else { format!("{ending}: {}", lines.join("\n")) }
    }
}

impl Usage {
    /// The lower of each figure.
    pub fn best(self, other: Self) -> Self {
        Self {
            cpu: self.cpu.min(other.cpu),
            wall: self.wall.min(other.wall),
            peak_bytes: self.peak_bytes.min(other.peak_bytes),
        }
    }

    /// The usage of this process followed by another.
    pub fn then(self, next: Self) -> Self {
        Self {
            cpu: self.cpu + next.cpu,
            wall: self.wall + next.wall,
            peak_bytes: self.peak_bytes.max(next.peak_bytes),
        }
    }
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[expect(unsafe_code, reason = "std cannot limit a child, and a wrapper process would be timed with it")]
fn limit(command: &mut Command, cpu: Duration) {
    let timers = [(libc::ITIMER_PROF, cpu), (libc::ITIMER_REAL, cpu * WALL_PER_CPU)].map(|(kind, time)| {
        let it_value =
            libc::timeval { tv_sec: time.as_secs().cast_signed(), tv_usec: time.subsec_micros().into() };
        (kind, libc::itimerval { it_value, it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 } })
    });
    // SAFETY: `malloc_trim` has no precondition. The closure only makes system calls, which is allowed
    // between `fork` and `exec`, and passes them pointers to its own values.
    unsafe {
        // A child's peak memory starts from what its parent holds, freed or not.
        libc::malloc_trim(0);
        command.pre_exec(move || {
            for (resource, most) in [(libc::RLIMIT_CORE, 0), (libc::RLIMIT_FSIZE, MAX_FILE_BYTES)] {
                // This fails only where a stricter limit already holds.
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most });
            }
            for (kind, timer) in &timers {
                if libc::syscall(libc::SYS_setitimer, *kind, &raw const *timer, std::ptr::null::<()>()) < 0 {
                    return Err(io::Error::last_os_error());
                }
            }
            Ok(())
        });
    }
}

#[expect(unsafe_code, reason = "std does not report a child's CPU time or memory")]
fn wait(child: Child, start: Instant) -> io::Result<(ExitStatus, Usage)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, so zero is a value of it.
    let mut used: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and owning `child` means that nothing else reaps it.
    if unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut used) } < 0 {
        return Err(io::Error::last_os_error());
    }
    let time = |t: libc::timeval| Duration::from_micros((t.tv_sec * 1_000_000 + t.tv_usec).unsigned_abs());
    let usage = Usage {
        cpu: time(used.ru_utime) + time(used.ru_stime),
        wall: start.elapsed(),
        peak_bytes: used.ru_maxrss.unsigned_abs() * 1024,
    };
    Ok((ExitStatus::from_raw(status), usage))
}

#[cfg(test)]
mod tests {
    #[test]
    fn shown_commands_mean_the_same_to_a_shell() {
        let command = cmd!("printf", "%s|", "a b", "it's", "$HOME", "");
        assert_eq!(command.read().unwrap(), "a b|it's|$HOME||");
        assert_eq!(cmd!("sh", "-c", command.to_string()).read().unwrap(), "a b|it's|$HOME||");
    }

    #[test]
    fn an_endless_loop_is_stopped() {
        let endless = cmd!("sh", "-c", "while :; do :; done").cpu_limit(std::time::Duration::from_millis(20));
        assert_eq!(endless.finish().unwrap().complaint(), "ran out of time");
    }

    #[test]
    fn a_failure_carries_the_message_and_the_command() {
        let error = cmd!("sh", "-c", "echo broken >&2; exit 3").read().unwrap_err();
        assert_eq!(error.to_string(), "exit status: 3: broken\n$ sh -c 'echo broken >&2; exit 3'");
    }
}
