//! The reader and the printer, through their public interface.

mod errors;
mod printing;
mod reading;

const SYNTAX: &str = include_str!("fixtures/syntax.ll");
const DEBUG: &str = include_str!("fixtures/debug.ll");
const OLD: &str = include_str!("fixtures/old.ll");

fn reprint(text: impl AsRef<[u8]>) -> String {
    quillon_text::print(&quillon_text::parse(text).unwrap())
}
