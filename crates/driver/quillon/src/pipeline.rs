//! A list of passes, and the text that `-passes=` gives one in.

use crate::levels::standard_passes;
use crate::{Closure, Error, ErrorKind, OptLevel, PASSES, Pass, PassKind};

/// The names that group passes in LLVM. Here each pass knows what it works on, so they only nest.
const ADAPTORS: [&str; 6] = ["module", "cgscc", "devirt", "function", "loop", "loop-mssa"];

/// One pass of a pipeline.
#[derive(Clone, Debug)]
pub struct Step {
    /// The pass.
    pub pass: Pass,
    /// The text between `<` and `>` after its name. A pass ignores the options that it does not have.
    pub options: String,
    /// Its place in a `cleanup(...)` group.
    pub cleanup: Cleanup,
    /// What runs in place of the pass's own code. See [`Step::function`].
    pub closure: Option<Closure>,
}

impl Step {
    /// Whether this is a module pass that does the same before the bodies of `module` are read as after.
    pub(crate) fn ignores_bodies(&self, module: &quillon_ir::Module) -> bool {
        match self.pass.name {
            _ if self.closure.is_some() => false,
            "coro-split" => !quillon_coroutines::has_coroutines(module),
            name => name == "inferattrs",
        }
    }
}

/// A `cleanup(...)` group skips each function that nothing has changed since the last such group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cleanup {
    /// The step is in no group, and always runs.
    #[default]
    Outside,
    /// It is the first of a group.
    First,
    /// It is in the group of the step before.
    Further,
}

/// Passes in the order that they run. Neighbouring function passes all run on one function before the next.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    /// The level that passes tune themselves for.
    pub level: OptLevel,
    /// The passes.
    pub steps: Vec<Step>,
}

/// The level that is spelled `0`, `1`, `2`, `3`, `s` or `z` after `-O`.
pub fn parse_level(text: &str) -> Result<OptLevel, Error> {
    Ok(match text {
        "0" => OptLevel::O0,
        "1" => OptLevel::O1,
        "2" => OptLevel::O2,
        "3" => OptLevel::O3,
        "s" | "z" => OptLevel::Os,
        _ => return Err(usage(format!("`O{text}` is no level: use O0, O1, O2, O3 or Os"))),
    })
}

fn usage(message: String) -> Error {
    Error::new(ErrorKind::Usage, message)
}

/// The row of [`PASSES`] with this name, or an error that lists the names.
pub fn find_pass(name: &str) -> Result<Pass, Error> {
    Pass::named(name).ok_or_else(|| {
        let mut names: Vec<_> = PASSES.iter().map(|pass| pass.name).collect();
        names.sort_unstable();
        usage(format!("there is no pass `{name}`; the passes are {}", names.join(", ")))
    })
}

impl Pipeline {
    /// The pipeline of an optimisation level.
    pub fn standard(level: OptLevel) -> Self {
        Self {
            level,
            ..Self::parse(&standard_passes(level)).expect("the standard pipelines name known passes")
        }
    }

    /// Reads a list such as `function(sroa,instcombine<no-verify-fixpoint>),default<O1>`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let malformed = |what: &str| usage(format!("the list of passes `{text}` {what}"));
        let (mut pipeline, mut depth, mut rest) = (Self::default(), 0usize, text.trim());
        // The depth outside the open `cleanup(`, and the number of steps before it.
        let mut group = None;
        while !rest.is_empty() {
            let name_end = rest.find(['<', '(', ')', ',']).unwrap_or(rest.len());
            let (options, end) = match rest[name_end..].strip_prefix('<') {
                Some(inside) => {
                    let (options, _) = inside.split_once('>').ok_or_else(|| malformed("lacks a `>`"))?;
                    (options, name_end + options.len() + 2)
                }
                None => ("", name_end),
            };
            let (name, whole) = (rest[..name_end].trim(), rest[..end].trim());
            rest = rest[end..].trim_start();
            if let Some(inside) = rest.strip_prefix('(') {
                if name == "cleanup" {
                    group = group.or(Some((depth, pipeline.steps.len())));
                } else if !ADAPTORS.contains(&name) {
                    return Err(malformed(&format!("has passes inside `{name}`, which holds none")));
                }
                (depth, rest) = (depth + 1, inside);
                continue;
            }
            pipeline.add(name, whole, options)?;
            while let Some(after) = rest.strip_prefix(')') {
                depth = depth.checked_sub(1).ok_or_else(|| malformed("has a `)` too many"))?;
                rest = after.trim_start();
                if let Some((_, first)) = group.take_if(|group| group.0 == depth) {
                    for (index, step) in pipeline.steps[first..].iter_mut().enumerate() {
                        if matches!(step.pass.kind, PassKind::Module(_)) {
                            return Err(malformed(&format!(
                                "has the module pass `{}` inside `cleanup`",
                                step.pass.name
                            )));
                        }
                        step.cleanup = if index == 0 { Cleanup::First } else { Cleanup::Further };
                    }
                }
            }
            if !rest.is_empty() {
                rest = rest.strip_prefix(',').ok_or_else(|| malformed("lacks a `,`"))?.trim_start();
            }
        }
        if depth == 0 { Ok(pipeline) } else { Err(malformed("lacks a `)`")) }
    }

    fn add(&mut self, name: &str, whole: &str, options: &str) -> Result<(), Error> {
        match (name, Pass::named(whole)) {
            (_, Some(pass)) => self.push(pass),
            ("default", _) => {
                self.level = parse_level(options.strip_prefix('O').unwrap_or(options))?;
                self.steps.extend(Self::standard(self.level).steps);
            }
            // Analyses are computed on demand, and dropped when stale.
            ("require" | "invalidate", _) => {}
            _ => {
                let pass = Pass::named(name).map_or_else(|| find_pass(whole), Ok)?;
                self.steps.push(Step { options: options.into(), ..pass.into() });
            }
        }
        Ok(())
    }

    /// Adds a pass at the end. It need not be one of [`PASSES`].
    pub fn push(&mut self, step: impl Into<Step>) {
        self.steps.push(step.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adaptors_only_nest() {
        let text =
            "cgscc(devirt<4>(function<eager-inv>(no-op-function<a;b=1>, print<domtree>))),no-op-module";
        let steps = Pipeline::parse(text).unwrap().steps;
        let steps: Vec<_> = steps.iter().map(|step| (step.pass.name, &*step.options)).collect();
        assert_eq!(steps, [("no-op-function", "a;b=1"), ("print<domtree>", ""), ("no-op-module", "")]);
        assert_eq!(Pipeline::parse("default<Os>").unwrap().level, OptLevel::Os);
    }

    #[test]
    fn a_malformed_list_is_bad_usage() {
        for text in [
            "nonesuch",
            "function(no-op-function",
            "no-op-module)",
            "no-op-module<",
            "default<O9>",
            ",",
            "a(b)",
        ] {
            assert_eq!(Pipeline::parse(text).unwrap_err().kind, ErrorKind::Usage, "{text}");
        }
    }
}
