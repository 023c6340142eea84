//! Where test programs run: on this machine, or in Bochs if they need AVX-512 and this machine lacks it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quillon_x86_asm::Features;

use crate::cache::{self, Cache};
use crate::link::QuickLinker;
use crate::llvm;
use crate::process::cmd;
use crate::trial::Trial;

/// The processor that `tests/emulator/bochsrc` asks for.
const EMULATED_CPU: &str = "tigerlake";
const CPU_LIMIT: Duration = Duration::from_secs(10);
const EMULATED_CPU_LIMIT: Duration = Duration::from_secs(120);

pub enum Machine {
    Host(QuickLinker),
    Emulated { rom: PathBuf },
}

fn source(name: &str) -> PathBuf {
    crate::root().join("tests/emulator").join(name)
}

/// What a processor has, less what tests of AVX-512 do not use.
fn with_all_of_avx512() -> Features {
    let unused = "-shstk,-movdiri,-clwb,-pku,-rdpid";
    Features::of_cpu(EMULATED_CPU).expect("a known processor").apply(unused)
}

impl Machine {
    /// This machine, unless it cannot run what is asked for.
    pub fn new(cache: &Cache, avx512: bool) -> Result<Self> {
        if !avx512 || Features::host().is_some_and(|host| host.contains(with_all_of_avx512())) {
            return QuickLinker::new(cache).map(Self::Host);
        }
        cmd!("bochs", "--help", "cpu")
            .run()
            .context("AVX-512 needs Debian's `bochs`, `bochs-term` and `vgabios` on this machine")?;
        println!("this machine lacks AVX-512, so programs run in Bochs");
        let [code, script] = ["rom.c", "rom.ld"].map(source);
        let rom = cache.ensure("emulator/rom.bin", (cache::read(&code)?, cache::read(&script)?), |out| {
            let flags = "-O1 -ffreestanding -fno-pic -mgeneral-regs-only -fno-stack-protector -nostdlib -static \
                         -fuse-ld=lld -Wl,--oformat=binary,-e,0,--image-base=0";
            cmd!(llvm::CLANG, "-T", script, code, "-o", out).args(flags.split(' ')).run().map(drop)
        })?;
        Ok(Self::Emulated { rom: rom.path })
    }

    /// What its programs may use.
    pub fn features(&self) -> Features {
        match self {
            Self::Host(_) => Features::host().unwrap_or(Features::BASELINE),
            Self::Emulated { .. } => with_all_of_avx512(),
        }
    }

    /// Links objects with the C library, runs them, and gives what they print. They must succeed.
    pub fn output(&self, trial: &mut Trial, objects: &[&Path]) -> Result<Vec<u8>> {
        let program = trial.file("program");
        let rom = match self {
            Self::Emulated { rom } => rom,
            Self::Host(linker) => {
                trial.run(&linker.command(objects, &program))?;
                return Ok(trial.run(&cmd!(program).cpu_limit(CPU_LIMIT))?.stdout);
            }
        };
        trial.run(
            &cmd!(llvm::CLANG, "-static", "-fuse-ld=lld").args(objects).args(["-lm", "-o", "program"]),
        )?;
        let bochs = cmd!("bochs", "-f", source("bochsrc"), "-rc", source("continue"))
            .env("ROM", rom)
            .env("TERM", "dumb");
        // Bochs reports even a requested shutdown as a failure.
        let console = bochs.clone().dir(&trial.file("")).cpu_limit(EMULATED_CPU_LIMIT).finish()?.stdout;
        let mut parts = console.split(|&byte| byte == 2 || byte == 3).skip(1);
        let (printed, status) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let tail = String::from_utf8_lossy(&printed[printed.len().saturating_sub(300)..]);
        ensure!(
            status.starts_with(b"0"),
            "the program failed after printing\n{tail}\n$ cd {}; {bochs}",
            trial.file("").display()
        );
        Ok(printed.to_vec())
    }
}
