//! The table of one race.

use std::time::Duration;

use super::chart::Point;
use crate::process::Usage;

const MEASURES: [&str; 5] = ["CPU", "wall", "peak", "text", "run"];
const CPU: usize = 0;
const RUN: usize = 4;
const UNITS: [&str; 5] = ["ms", "ms", "MB", "kB", "ms"];

/// What was measured of one contender on one program.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub compile: Option<Usage>,
    pub text_bytes: Option<u64>,
    pub run: Option<Duration>,
}

impl Figures {
    /// Keeps the best of this and earlier compilations.
    pub fn add_compile(&mut self, usage: Usage) {
        self.compile = Some(self.compile.map_or(usage, |best| best.best(usage)));
    }

    /// Keeps the best of this and earlier runs.
    pub fn add_run(&mut self, time: Duration) {
        self.run = Some(self.run.map_or(time, |best| best.min(time)));
    }

    /// The figures in the order of `MEASURES`, in `UNITS`.
    fn values(&self) -> [Option<f64>; 5] {
        let millis = |time: Duration| time.as_secs_f64() * 1e3;
        [
            self.compile.map(|usage| millis(usage.cpu)),
            self.compile.map(|usage| millis(usage.wall)),
            self.compile.map(|usage| usage.peak_bytes as f64 / 1e6),
            self.text_bytes.map(|bytes| bytes as f64 / 1e3),
            self.run.map(millis),
        ]
    }
}

pub struct Row {
    pub contender: String,
    /// Whether the compile figures come from an earlier run.
    pub reused_timing: bool,
    pub figures: Figures,
}

/// One contender's figures on one program, divided by the baseline's.
struct Ratios {
    program: &'static str,
    values: [Option<f64>; 5],
}

/// Prints rows as they arrive, and remembers their ratios.
#[derive(Default)]
pub struct Table {
    /// Each is named together with its baseline, which may differ between programs.
    challengers: Vec<([String; 2], Vec<Ratios>)>,
    /// The baseline's figures on each program.
    baselines: Vec<[Option<f64>; 5]>,
    reused_timing: bool,
}

impl Table {
    pub fn start(title: &str) -> Self {
        let figures: String =
            MEASURES.iter().zip(UNITS).map(|(name, unit)| format!("{name:>6} {unit}")).collect();
        let ratios: String = MEASURES.iter().map(|name| format!("{name:>7}")).collect();
        println!("\n{title}\n{:<12}{:<30}{figures}  ns/inst |{ratios}", "program", "contender");
        Self::default()
    }

    /// Adds one program's rows, the baseline first.
    pub fn add(&mut self, program: &'static str, instructions: usize, rows: &[Row]) {
        let baseline = rows[0].figures.values();
        self.baselines.push(baseline);
        for (index, row) in rows.iter().enumerate() {
            let values = row.figures.values();
            self.reused_timing |= row.reused_timing;
            let label = format!("{}{}", row.contender, if row.reused_timing { " *" } else { "" });
            let per_instruction =
                row.figures.compile.map(|usage| usage.cpu.as_nanos() as f64 / instructions as f64);
            print!("{program:<12}{label:<30}{}{} |", cells(&values, 9, 1), cells(&[per_instruction], 9, 0));
            if index > 0 {
                let values = std::array::from_fn(|measure| Some(values[measure]? / baseline[measure]?));
                print!("{}", cells(&values, 7, 3));
                let pair = [row, &rows[0]].map(|row| row.contender.clone());
                match self.challengers.iter_mut().find(|(name, _)| *name == pair) {
                    Some((_, ratios)) => ratios.push(Ratios { program, values }),
                    None => self.challengers.push((pair, vec![Ratios { program, values }])),
                }
            }
            println!();
        }
    }

    /// The geometric mean and the worst program of each ratio; `entered` programs were tried.
    pub fn summary(&self, entered: usize) -> String {
        let mut text = String::new();
        for (pair, programs) in &self.challengers {
            text += &format!("{}, over {} of {entered} programs\n", pair.join(" / "), programs.len());
            for (measure, name) in MEASURES.iter().enumerate() {
                let ratios: Vec<_> =
                    programs.iter().filter_map(|row| Some((row.values[measure]?, row.program))).collect();
                if let Some((worst, program)) = ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
                    let mean = geometric_mean(&ratios.iter().map(|ratio| ratio.0).collect::<Vec<_>>());
                    text += &format!("  {name:<5} geometric mean {mean:.3}, worst {worst:.3} ({program})\n");
                }
            }
        }
        if self.reused_timing {
            text += "* compile figures from the cache: not interleaved, and perhaps from a single run\n";
        }
        text
    }

    /// The baseline's mean times, and each challenger's at its mean ratios to those, if both times were measured.
    pub fn points(&self) -> Option<Vec<Point>> {
        let means = |rows: Vec<[Option<f64>; 5]>| {
            let mean = |measure: usize| {
                Some(geometric_mean(&rows.iter().map(|row| row[measure]).collect::<Option<Vec<_>>>()?))
            };
            Some([mean(CPU)?, mean(RUN)?])
        };
        let times = means(self.baselines.clone())?;
        let mut points = vec![Point { name: self.challengers.first()?.0[1].clone(), times }];
        for ([name, _], programs) in &self.challengers {
            let ratios = means(programs.iter().map(|row| row.values).collect())?;
            points.push(Point { name: name.clone(), times: [0, 1].map(|axis| times[axis] * ratios[axis]) });
        }
        Some(points)
    }
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

fn cells(values: &[Option<f64>], width: usize, decimals: usize) -> String {
    let cell = |value: &Option<f64>| match value {
        Some(value) => format!("{value:>width$.decimals$}"),
        None => format!("{:>width$}", "-"),
    };
    values.iter().map(cell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summary_has_the_geometric_mean_and_the_worst_program() {
        let row = |contender: &str, bytes| Row {
            contender: contender.into(),
            reused_timing: false,
            figures: Figures { text_bytes: Some(bytes), ..Figures::default() },
        };
        let mut table = Table::default();
        table.add("one", 1, &[row("theirs", 10), row("ours", 80)]);
        table.add("two", 1, &[row("theirs", 10), row("ours", 5)]);
        let expected =
            "ours / theirs, over 2 of 3 programs\n  text  geometric mean 2.000, worst 8.000 (one)\n";
        assert_eq!(table.summary(3), expected);
    }
}
