//! `cargo xtask bisect`: the first run of a pass on a function after which a program goes wrong.

use std::fs;

use anyhow::{Context, Result, bail, ensure};

use super::{Subject, scratch};

pub fn run(subject: &Subject) -> Result<()> {
    let (quillon, folder) = (subject.quillon.find()?, scratch()?);
    let expected = subject.under_llvm(&subject.input, "-O0", folder.path())?;
    let limit_flag = |limit: usize| format!("--opt-bisect-limit={limit}");
    // Whether the program is right when only this many passes run, and the log of those passes.
    let attempt = |limit: usize| {
        let (finished, object) =
            subject.build(&quillon, &subject.input, &[&limit_flag(limit)], folder.path())?;
        let is_right =
            object.map_or(Ok(false), |object| subject.behaviour(&object).map(|found| found == expected))?;
        anyhow::Ok((is_right, String::from_utf8_lossy(&finished.stderr).into_owned()))
    };
    let (is_right, log) = attempt(i32::MAX as usize)?;
    ensure!(!is_right, "the program does what LLVM's unoptimised build does");
    if !attempt(0)?.0 {
        bail!(
            "the program is wrong with no optional pass: look at the readers, required passes and code generation"
        );
    }
    let total = log.lines().filter_map(|line| numbered(line).map(|entry| entry.0)).max();
    let first = first_wrong(total.context("Quillon logged no pass")?, |limit| {
        let is_right = attempt(limit)?.0;
        println!("{limit:>8} passes: {}", if is_right { "right" } else { "wrong" });
        Ok(is_right)
    })?;
    let culprit =
        log.lines().filter_map(numbered).find(|entry| entry.0 == first).context("the log lacks that pass")?;
    println!("the first wrong step is number {first}: {}", culprit.1);

    let kept = crate::target().join("xtask-bisect");
    fs::create_dir_all(&kept)?;
    for (name, limit) in [("before.ll", first - 1), ("after.ll", first)] {
        let path = kept.join(name);
        if subject
            .optimiser(&quillon, &subject.input, &path)
            .arg(limit_flag(limit))
            .finish()?
            .status
            .success()
        {
            println!("wrote {}", path.display());
        }
    }
    Ok(())
}

/// The number of a pass that a line of the log says was run, and what it was run on.
fn numbered(line: &str) -> Option<(usize, &str)> {
    let (number, what) = line.strip_prefix("BISECT: running pass (")?.split_once(") ")?;
    Some((number.parse().ok()?, what))
}

/// A limit that is wrong while the one before is right, given that 0 is right and `wrong` is not.
fn first_wrong(mut wrong: usize, mut is_right: impl FnMut(usize) -> Result<bool>) -> Result<usize> {
    let mut right = 0;
    while wrong - right > 1 {
        let middle = right.midpoint(wrong);
        *(if is_right(middle)? { &mut right } else { &mut wrong }) = middle;
    }
    Ok(wrong)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_each_boundary() {
        for boundary in 1..=9 {
            assert_eq!(first_wrong(9, |limit| Ok(limit < boundary)).unwrap(), boundary);
        }
        assert_eq!(numbered("BISECT: running pass (12) gvn on @f"), Some((12, "gvn on @f")));
        assert_eq!(numbered("BISECT: NOT running pass (13) gvn on @g"), None);
    }
}
