//! `cargo xtask bench --cliffs`: how compile time and memory grow on inputs of awkward shapes.

mod shapes;

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};

use self::shapes::{SHAPES, Shape};
use crate::process::{Usage, cmd};
use crate::quillon::Quillon;
use crate::trial::{Tally, Trial};

const SIZES: [usize; 2] = [4_000, 40_000];
/// The most that ten times the size may cost.
const MAX_GROWTH: f64 = 15.0;
const CPU_LIMIT: Duration = Duration::from_secs(10);

/// Fills the memory that `f` works on, and prints what `f` makes of it.
const DRIVER: &str = r#"
#include <stdio.h>
unsigned long f(unsigned long *memory, unsigned long x), memory[1 << 17];
int main(void) {
    unsigned long x = 1;
    for (int i = 0; i < 1 << 17; i++) memory[i] = (x = x * 6364136223846793005 + 1) >> 9;
    x = f(memory, memory[7]);
    for (int i = 0; i < 1 << 17; i++) x = x * 31 + memory[i];
    printf("%lu\n", x);
}
"#;

/// Tries the shapes that are named, or all.
pub fn run(quillon: &Quillon, names: &[String], runs: u32) -> Result<()> {
    let mut tally = Tally::default();
    for shape in SHAPES.iter().filter(|shape| names.is_empty() || names.iter().any(|name| name == shape.name))
    {
        tally.record(shape.name, Trial::attempt(|trial| measure(trial, quillon, shape, runs)));
    }
    tally.finish()
}

fn measure(trial: &mut Trial, quillon: &Quillon, shape: &Shape, runs: u32) -> Result<()> {
    fs::write(trial.file("main.c"), DRIVER)?;
    for size in SIZES {
        fs::write(trial.file(format!("{size}.ll")), shape.module(size))?;
    }
    let (mut outputs, mut worst) = (Vec::new(), 0f64);
    for level in ["-O0", "-O2"] {
        let mut least = [[f64::INFINITY; 2]; 2];
        for _ in 0..runs {
            for (least, size) in least.iter_mut().zip(SIZES) {
                let compile =
                    quillon.verb("compile").args([level, "-j1", &format!("{size}.ll"), "-o", "f.o"]);
                let Usage { cpu, peak_bytes, .. } = trial.run(&compile.cpu_limit(CPU_LIMIT))?.usage;
                *least = [least[0].min(cpu.as_secs_f64() * 1e3), least[1].min(peak_bytes as f64 / 1e6)];
            }
        }
        let [small, [milliseconds, megabytes]] = least;
        let growth = [milliseconds / small[0], megabytes / small[1]];
        println!(
            "      {level} {milliseconds:>6.0} ms ({:>4.1} times) {megabytes:>5.0} MB ({:>4.1} times)",
            growth[0], growth[1]
        );
        worst = growth.into_iter().fold(worst, f64::max);
        trial.run(&cmd!("cc", "main.c", "f.o", "-o", "program"))?;
        outputs.push(trial.run(&cmd!(trial.file("program")))?.stdout);
    }
    ensure!(outputs[0] == outputs[1], "the two levels compute different results");
    ensure!(worst <= MAX_GROWTH, "ten times the size costs {worst:.1} times as much");
    Ok(())
}
