//! Reads a `.ll` file and prints it again: `reprint FILE`.
//!
//! With `--scan` after the file it only reads, as `-O0` does, and prints the number of instructions.

use std::error::Error;
use std::io::Write;

use quillon_ir::{BodySource, Function, ReadError, ReadOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let path = args.next().ok_or("usage: reprint FILE [--scan]")?;
    let bytes = std::fs::read(&path)?;
    let text = match args.next().as_deref() {
        Some("--scan") => scan(&bytes).map(|count| format!("{count}\n")),
        _ => quillon_text::parse(&bytes).map(|module| quillon_text::print(&module)),
    };
    let text = text.map_err(|error| {
        let before = &bytes[..error.span.as_ref().map_or(0, |span| span.start)];
        format!("{path}:{}: {error}", before.split(|&byte| byte == b'\n').count())
    })?;
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

fn scan(bytes: &[u8]) -> Result<usize, ReadError> {
    let options = ReadOptions { names: false, debug_info: false, attachments: false };
    let (module, bodies) = quillon_text::read(bytes, options)?;
    let (mut reader, mut buffer, mut count) = (bodies.reader(&module), None, 0);
    for id in module.definitions() {
        let body = buffer.get_or_insert_with(|| Function::new(&module, id));
        body.reset(&module, id);
        reader.read(body)?;
        count += body.inst_capacity() - body.args().len();
    }
    Ok(count)
}
