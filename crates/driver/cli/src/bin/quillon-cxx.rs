//! `quillon-cxx`, which is `quillon c++` under a name that fits in `CXX`. Cargo allows no `+` in a program's name.

#[path = "quillon-cc.rs"]
mod launcher;

fn main() -> std::process::ExitCode {
    launcher::main()
}
