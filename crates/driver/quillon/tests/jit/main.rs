//! Code that is compiled into this process, and run.

#![allow(unsafe_code)]

mod control;
mod life;
mod symbols;
mod threads;

use std::sync::Mutex;

use quillon::jit::{Code, LinkOptions};
use quillon::{Jit, OptLevel, Options};

fn jit() -> Jit {
    Jit::new(Options::default())
}

fn compile(jit: &Jit, text: &str, level: OptLevel) -> Code {
    unsafe { jit.compile(text, level) }.unwrap()
}

fn refusal(jit: &Jit, text: &str) -> String {
    unsafe { jit.compile(text, OptLevel::O0) }.unwrap_err().to_string()
}

/// Runs a test at two levels, one with packed modules and one with pages of their own.
fn each_way(test: impl Fn(&Jit, OptLevel)) {
    for (level, own_pages) in [(OptLevel::O0, false), (OptLevel::O2, true)] {
        let link_options = LinkOptions { own_pages, ..LinkOptions::default() };
        test(&Jit::with_link_options(Options::default(), link_options), level);
    }
}

fn call(code: &Code, name: &str) -> i32 {
    unsafe { code.function::<fn() -> i32>(name).unwrap().call() }
}

/// The numbers that modules pass to `@note(ptr @log, i32 n)`.
#[derive(Default)]
struct Log(Mutex<Vec<i32>>);

const LOGS: &str = "@log = external global i8\ndeclare void @note(ptr, i32)\n";

impl Log {
    fn of(jit: &Jit) -> Box<Self> {
        extern "C" fn note(log: &Log, number: i32) {
            log.0.lock().unwrap().push(number);
        }
        let log = Box::<Self>::default();
        jit.linker.define("note", note as *const ());
        jit.linker.define("log", &raw const *log);
        log
    }

    fn take(&self) -> Vec<i32> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}
