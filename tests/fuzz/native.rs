//! Running a generated program in this process, and playing the world outside as the interpreter saw it.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::VecDeque;

use quillon::ir::Module;
use quillon::jit::Code;
use quillon::{CodegenOptions, Error, Jit, Pipeline};
use quillon_interp::{Event, Outcome, Snapshot, Val};

/// The variables that a generated program may write.
const VARIABLES: [&str; 4] = ["out", "state", "left", "rest"];

#[repr(align(64))]
struct Buffer([u8; 2048]);

/// One run in progress.
struct World {
    code: Code,
    buffer: *const u8,
    expected: VecDeque<Event>,
    difference: Option<String>,
}

thread_local!(static WORLD: RefCell<Option<World>> = const { RefCell::new(None) });

impl World {
    fn memory_difference(&self, expected: &Snapshot) -> Option<String> {
        expected.difference_from(|name, size| {
            let variable = name.strip_prefix('@').and_then(|name| self.code.address(name));
            // SAFETY: the interpreter's objects are the module's variables and the buffer, at the same sizes.
            unsafe {
                std::slice::from_raw_parts(variable.map_or(self.buffer, |address| address.cast()), size)
            }
            .into()
        })
    }

    fn effect(&mut self, register: u64) -> Result<u32, String> {
        let event = self.expected.pop_front().ok_or("`@effect` is called too often")?;
        if let Some(Val::Bits(bits)) = event.arguments.first() {
            let defined = !bits.undef().word(0) & (u64::MAX >> 64u32.saturating_sub(bits.value().width()));
            if (bits.value().word(0) ^ register) & defined != 0 {
                return Err(format!("`@effect` is given {register:#x}, not {:?}", event.arguments[0]));
            }
        }
        let result = event.result.as_int().map_or(0, |result| result.word(0) as u32);
        self.memory_difference(&event.memory)
            .map_or(Ok(result), |difference| Err(format!("at a call, {difference}")))
    }
}

extern "C" fn effect(register: u64) -> u32 {
    WORLD.with_borrow_mut(|world| {
        let world = world.as_mut().expect("a run is in progress");
        world.effect(register).unwrap_or_else(|difference| {
            world.difference.get_or_insert(difference);
            0
        })
    })
}

/// C++'s personality routine lets `catch ptr null` take a panic, as it does any foreign exception.
extern "C-unwind" fn unwind_if(condition: bool) {
    if condition {
        std::panic::resume_unwind(Box::new(()));
    }
}

pub fn can_run(cpu: &str) -> bool {
    match cpu {
        "x86-64" => true,
        "x86-64-v2" => is_x86_feature_detected!("sse4.2"),
        "x86-64-v3" => is_x86_feature_detected!("avx2"),
        "x86-64-v4" => is_x86_feature_detected!("avx512vl"),
        _ => is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("gfni"),
    }
}

pub struct Program {
    code: Code,
    /// Where each variable is, and what it holds at first.
    variables: Vec<(*mut u8, Vec<u8>)>,
}

impl Program {
    pub fn new(jit: &Jit, module: Module, options: &CodegenOptions) -> Result<Self, Error> {
        jit.linker.define("effect", effect as *const ());
        jit.linker.define("unwind_if", unwind_if as *const ());
        let sizes = VARIABLES.map(|name| {
            module
                .find_global(name.as_bytes())
                .map_or(0, |id| module.cx.size_of(module.global(id).value_type))
        });
        // SAFETY: the module has no constructors.
        let code = unsafe { jit.compile_with(module, &Pipeline::default(), options) }?;
        let variables = VARIABLES.iter().zip(sizes).filter_map(|(name, size)| {
            let address = code.address(name)?.cast::<u8>();
            // SAFETY: the variable has this size.
            Some((address, unsafe { std::slice::from_raw_parts(address, size as usize) }.to_vec()))
        });
        Ok(Self { variables: variables.collect(), code })
    }

    /// Calls `@run` on a buffer, and describes the first thing that the interpreter's run does not allow.
    pub fn difference(&self, contents: &[u8], expected: &Outcome) -> Option<String> {
        let mut buffer = Buffer([0; _]);
        buffer.0[..contents.len()].copy_from_slice(contents);
        let (buffer, events) = (buffer.0.as_mut_ptr(), expected.events.iter().cloned().collect());
        WORLD.set(Some(World { code: self.code.clone(), buffer, expected: events, difference: None }));
        // SAFETY: the interpreter has found this run to be defined. If the code is wrong, only a child process dies.
        let returned = unsafe {
            self.variables.iter().for_each(|(address, bytes)| address.copy_from(bytes.as_ptr(), bytes.len()));
            let run: extern "C-unwind" fn(*mut u8) = std::mem::transmute(self.code.address("run")?);
            std::panic::catch_unwind(|| run(buffer)).is_ok()
        };
        let world = WORLD.take()?;
        let ending = if returned != expected.result.is_ok() {
            Some("it unwinds where it should return, or the reverse".into())
        } else if !world.expected.is_empty() {
            Some("`@effect` is called too seldom".into())
        } else {
            world.memory_difference(&expected.memory)
        };
        world.difference.or(ending)
    }
}
