//! Compiles patterns that reach each of the crate's engines, and searches, splits and replaces with them.

mod workload;

use regex::{Regex, RegexSet};
use workload::Workload;

const PATTERNS: [&str; 10] = [
    r"quilo",
    r"thema|exul|ingre|Conan|stter|dédé",
    r"(?i)conQUI\w*",
    r"(?<user>[a-z]+)@(?<host>\w+)",
    r"([0-9]{4})-([0-9]{2})",
    r"\b\p{Greek}+(\pL{2,5})\b",
    r"(?m)^(\S+) (\S+).*ing\.$",
    r"[a-z&&[^aeiou]]{3}[^\s]*?o\s",
    r"[a-z]+ter\.",
    r"(?s)^(.*?)(\d+)",
];

fn main() {
    Workload::run(|work| {
        let text = work.prose(60_000);
        let regexes = PATTERNS.map(|pattern| Regex::new(pattern).unwrap());
        for regex in &regexes {
            regex.find_iter(&text).for_each(|found| work.mix(found.start() * found.len()));
        }
        work.end_phase("find");
        for regex in &regexes[2..] {
            work.mix_text(&regex.replace_all(&text, "<$2|$1>"));
            work.mix(regex.split(&text).map(str::len).max().unwrap());
        }
        work.end_phase("replace");
        let set = RegexSet::new(&PATTERNS[..5]).unwrap();
        for line in text.lines() {
            work.mix(set.matches(line).iter().map(|index| 1 << index).sum());
        }
        work.end_phase("set");
        for pattern in ["(a", "x{3,1}", r"\p{Nothing}", "[z-a]", "(?<n>a)(?<n>b)"] {
            work.mix_text(&Regex::new(pattern).unwrap_err().to_string());
        }
        for line in text.lines().take(200) {
            work.mix_unwind(|work| {
                work.mix_text(&regexes[3].captures(&line.to_lowercase()).unwrap()["host"])
            });
        }
        work.end_phase("errors");
    });
}
