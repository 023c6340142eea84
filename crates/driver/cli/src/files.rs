//! Reading the input, and writing the output whole or not at all.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::failure::{Failure, Result};
use crate::interrupt::Unfinished;

/// Whether a path is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call an input.
pub fn input_name(path: &Path) -> std::borrow::Cow<'_, str> {
    if is_standard_stream(path) { "<stdin>".into() } else { path.to_string_lossy() }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if is_standard_stream(path) {
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        fs::read(path)
    };
    read.map_err(Failure::file("read", Path::new(&*input_name(path))))
}

/// Whether writing to a path must not replace it: a device, a pipe, or the file that `/dev/stdout` leads to.
pub fn is_stream(path: &Path) -> bool {
    is_standard_stream(path)
        || ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// Writes a file under another name and then renames it, so that a failure leaves an old one as it was.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result) -> Result {
    let failed = |error| Failure::file("write", path)(error);
    let fill = |out: &mut dyn Write| {
        let mut watched = Watched { out, error: None };
        let outcome = contents(&mut watched).and_then(|()| watched.flush().map_err(failed));
        watched.error.map_or(outcome, |error| Err(failed(error)))
    };
    if is_standard_stream(path) {
        return fill(&mut io::stdout().lock());
    } else if is_stream(path) {
        return fill(&mut fs::OpenOptions::new().append(true).open(path).map_err(failed)?);
    }
    // A symbolic link stays, and its target is replaced.
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let (mut file, temporary) = Unfinished::create(|| {
        let folder = target.parent().ok_or(io::ErrorKind::InvalidFilename)?;
        Ok(tempfile::Builder::new()
            .prefix(".quillon")
            .make_in(folder, |path| fs::File::create_new(path))?
            .keep()?)
    })
    .map_err(failed)?;
    fill(&mut file)?;
    fs::rename(temporary.path(), &target).map_err(failed)?;
    temporary.keep();
    Ok(())
}

/// Writes bytes that are all at hand, as [`write`] does.
pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result {
    write(path, |out| out.write_all(bytes).map_err(Failure::file("write", path)))
}

/// Keeps the error of a writer, whatever its user turns that into.
struct Watched<'a> {
    out: &'a mut dyn Write,
    error: Option<io::Error>,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => error,
            _ => self.error.insert(error).kind().into(),
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
