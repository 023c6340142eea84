//! Runs GNU `as` through `cc`.

use std::process::Command;

/// The object file for `source`.
pub fn assemble(source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.s"), source).unwrap();
    let output = Command::new("cc").args(["-c", "in.s"]).current_dir(&folder).output().expect("`cc` runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    std::fs::read(folder.path().join("in.o")).unwrap()
}
