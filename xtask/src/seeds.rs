//! Ranges of seeds on the command line.

use std::num::ParseIntError;
use std::ops::Range;

/// Parses `A..B` (without B), `A..` or a single seed.
pub fn parse(text: &str) -> Result<Range<u64>, ParseIntError> {
    match text.split_once("..") {
        Some((start, "")) => Ok(start.parse()?..u64::MAX),
        Some((start, end)) => Ok(start.parse()?..end.parse()?),
        None => text.parse().map(|seed: u64| seed..seed.saturating_add(1)),
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn all_three_spellings_are_read() {
        assert_eq!([parse("3..9"), parse("3.."), parse("3")], [Ok(3..9), Ok(3..u64::MAX), Ok(3..4)]);
        assert!(parse("..3").is_err());
    }
}
