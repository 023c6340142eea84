//! Making a failing text smaller, line by line.

use crate::text::{replace_word, words};

/// How many smaller texts are tried.
const BUDGET: u32 = 3000;

/// The text without some lines. Zero stands for the values that those defined, or else an operand does.
fn without(lines: &[&str], cut: std::ops::Range<usize>, operand: Option<&str>) -> String {
    let end =
        lines[cut.end..].iter().position(|line| line.starts_with('}')).map_or(lines.len(), |at| cut.end + at);
    let start = lines[..cut.start].iter().rposition(|line| line.starts_with("define")).unwrap_or(cut.start);
    let mut function = [&lines[start..cut.start], &lines[cut.end..end]].concat().concat();
    for (name, _) in lines[cut].iter().filter_map(|line| line.strip_prefix("  ")?.split_once(" = ")) {
        function = replace_word(&function, name, operand.unwrap_or("zeroinitializer"));
    }
    lines[..start].concat() + &function + &lines[end..].concat()
}

pub fn shrink(input: &[u8], mut still_fails: impl FnMut(&[u8]) -> bool) -> Vec<u8> {
    let (Ok(mut text), mut budget) = (String::from_utf8(input.into()), BUDGET) else { return input.into() };
    for size in [32, 8, 3, 1, 1] {
        let mut end = text.lines().count();
        while end >= size && budget > 0 {
            let lines: Vec<_> = text.split_inclusive('\n').collect();
            let last = lines[end - 1];
            let operands = words(last).into_iter().skip(1).map(|word| &last[word]);
            let operands = operands.filter(|word| size == 1 && last.contains(" = ") && word.starts_with('%'));
            let candidates: Vec<_> = [None]
                .into_iter()
                .chain(operands.map(Some))
                .map(|operand| without(&lines, end - size..end, operand))
                .collect();
            let smaller = candidates.into_iter().find(|candidate| {
                budget = budget.saturating_sub(1);
                still_fails(candidate.as_bytes())
            });
            (text, end) = (smaller.unwrap_or(text), end - size);
        }
    }
    text.into_bytes()
}
