//! Reading the input, and writing the output whole or not at all.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use quillon::Error;

/// Whether a path is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    if !is_standard_stream(path) {
        return fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writes a file under another name and then renames it, so that a failure leaves an old one as it was.
pub fn write(path: &Path, contents: &dyn Fn(&mut dyn Write) -> Result<(), Error>) -> Result<(), Error> {
    if is_standard_stream(path) {
        let mut stdout = io::stdout().lock();
        return contents(&mut stdout).and_then(|()| Ok(stdout.flush()?));
    }
    // A device or a pipe must not be replaced, nor the file that `/dev/stdout` happens to lead to.
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name));
    if is_descriptor || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return contents(&mut fs::OpenOptions::new().append(true).open(path)?);
    }
    // A symbolic link stays, and its target is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::Error::from(io::ErrorKind::InvalidFilename))?;
    let created = tempfile::Builder::new()
        .prefix(".quillon")
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder);
    // The name of the temporary file would only confuse.
    let mut file = created.map_err(|error| io::Error::from(error.kind()))?;
    contents(file.as_file_mut())?;
    file.persist(&path).map(drop).map_err(|failure| failure.error.into())
}
