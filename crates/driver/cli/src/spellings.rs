//! LLVM's ways to spell options, rewritten as those that clap reads.

use std::ffi::OsString;

use clap::{Arg, Command};
use quillon::Pass;

use crate::tool::joined;

/// The option of `verb` that has this long name, alias or letter.
pub fn find<'a>(verb: &'a Command, name: &str) -> Option<&'a Arg> {
    verb.get_arguments().find(|option| {
        let longs = option.get_long().into_iter().chain(option.get_all_aliases().into_iter().flatten());
        longs.into_iter().any(|long| long == name)
            || option.get_short().is_some_and(|short| name.chars().eq([short]))
    })
}

/// The arguments of `verb` with two dashes for each long option, no `=true` or `=false` after a switch, and the
/// passes that are named as options, as in `-sroa -gvn`, in one list.
pub fn normalise(verb: &Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let takes_value = |option: &Arg| option.get_action().takes_values();
    let (mut words, mut passes, mut arguments) = (Vec::new(), Vec::new(), arguments.into_iter());
    while let Some(word) = arguments.next() {
        let text = word.to_string_lossy().into_owned();
        let Some(bare) = text.strip_prefix("--").or(text.strip_prefix('-')).filter(|bare| !bare.is_empty())
        else {
            words.push(word);
            words.extend(arguments.by_ref().take(if text == "--" { usize::MAX } else { 0 }));
            continue;
        };
        let (name, value) = bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)));
        let option = find(verb, name);
        let is_short =
            name.len() == 1 || option.is_none() && name.starts_with(['O', 'j']) && name[1..].len() <= 3;
        let dash = if is_short || text.starts_with("--") { "" } else { "-" };
        match (option, value) {
            (None, None) if find(verb, "passes").is_some() && Pass::named(name).is_some() => {
                passes.push(name.to_owned())
            }
            (Some(switch), Some("false" | "0")) if !takes_value(switch) => {}
            (Some(switch), Some("true" | "1")) if !takes_value(switch) => {
                words.push(format!("--{name}").into())
            }
            _ => {
                words.push(joined(dash, &word));
                words.extend(
                    arguments.by_ref().take((value.is_none() && option.is_some_and(takes_value)).into()),
                );
            }
        }
    }
    words.splice(..0, (!passes.is_empty()).then(|| format!("--passes={}", passes.join(",")).into()));
    words
}
