//! Response files: `@FILE` stands for the words in a file, quoted as GCC quotes them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::failure::{Failure, Result};

/// More files than this in one command can only be a cycle.
const MAX_FILES: usize = 2000;

/// Replaces each `@FILE`, also within such a file. One that cannot be read stays, since it may be a plain word.
pub fn expand(arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let (mut pending, mut expanded, mut files) = (arguments, Vec::new(), 0);
    pending.reverse();
    while let Some(word) = pending.pop() {
        match word.as_bytes().strip_prefix(b"@").and_then(|path| fs::read(OsStr::from_bytes(path)).ok()) {
            Some(_) if files == MAX_FILES => {
                return Err(Failure::usage(format_args!(
                    "the response file {} includes itself",
                    word.display()
                )));
            }
            Some(text) => {
                files += 1;
                pending.extend(split(&text).into_iter().rev());
            }
            None => expanded.push(word),
        }
    }
    Ok(expanded)
}

/// The words of a text in which quotes group and a backslash protects the next byte.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let mut bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).iter().copied();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.push(bytes.next().unwrap_or(byte)),
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The text that [`split`] turns into these words.
pub fn join(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    text
}

#[test]
fn words_are_quoted_as_for_gcc() {
    let words = split(b"\xef\xbb\xbf-DA='x \"y'  b\\ c\r\n\"\" \"d\\\\'\"e");
    assert_eq!(words, ["-DA=x \"y", "b c", "", "d\\'e"]);
    assert_eq!(split(&join(&words)), words);
}
