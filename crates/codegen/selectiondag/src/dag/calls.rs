//! What a call, or the function's own entry, says beyond its operands and results.

use cranelift_entity::PrimaryMap;
use quillon_ir::{Align, CallConv, Inst, Type};
use quillon_target::LibFunc;

use super::{Dag, Node, Value};
use crate::{CallId, Opcode};

/// What a call leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// The node's last operand.
    Operand,
    /// A function of the C library or the run-time library.
    Library(&'static str),
    /// Inline assembly: the callee of this instruction of the IR.
    Assembly(Inst),
}

/// How one argument is passed, beyond what its type says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ArgRole {
    /// As its type says.
    #[default]
    Plain,
    /// The address of an object, of which the callee gets a copy on the stack.
    ByVal {
        /// The object's size.
        size: u32,
        /// The copy's alignment.
        align: Align,
    },
    /// The static chain.
    Nest,
    /// The first of the legal parts that the legaliser made of one argument; the others follow it.
    FirstPart {
        /// The argument's own type.
        whole: Type,
        /// How many parts there are.
        count: u32,
    },
}

/// The description of a call, or of how the function itself is called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallData {
    /// What is called. The function's entry ignores it.
    pub callee: Callee,
    /// The function of the C library that it may be taken to be, if that was looked for.
    pub library: Option<LibFunc>,
    /// The calling convention.
    pub conv: CallConv,
    /// Whether the callee takes a variable number of arguments.
    pub variadic: bool,
    /// Whether the call may return a second time, as `setjmp` does.
    pub returns_twice: bool,
    /// For a tail call, whether it must pass on the caller's own variable arguments.
    pub forwards_varargs: bool,
    /// The role of each argument; missing ones are plain.
    pub roles: Vec<ArgRole>,
    /// For an invoke, the `landingpad` instruction that it unwinds to.
    pub pad: Option<Inst>,
}

impl CallData {
    /// A call with the C convention and plain arguments.
    #[inline]
    pub const fn new(callee: Callee) -> Self {
        let (variadic, returns_twice, forwards_varargs) = (false, false, false);
        Self {
            callee,
            library: None,
            conv: CallConv::C,
            variadic,
            returns_twice,
            forwards_varargs,
            roles: Vec::new(),
            pad: None,
        }
    }

    /// The role of one argument.
    #[inline]
    pub fn role(&self, index: usize) -> ArgRole {
        self.roles.get(index).copied().unwrap_or_default()
    }

    /// Sets the role of one argument.
    pub fn set_role(&mut self, index: usize, role: ArgRole) {
        self.roles.resize(self.roles.len().max(index + 1), ArgRole::Plain);
        self.roles[index] = role;
    }
}

pub(super) type Calls = PrimaryMap<CallId, CallData>;

/// Calls.
impl Dag<'_> {
    /// Stores the description of a call.
    #[inline]
    pub fn add_call(&mut self, data: CallData) -> CallId {
        self.calls.push(data)
    }

    /// The description of a call.
    #[inline]
    pub fn call(&self, id: CallId) -> &CallData {
        &self.calls[id]
    }

    /// The function's [`Opcode::Entry`] node, and how the function is called.
    #[inline]
    pub fn own_entry(&self) -> (Node, &CallData) {
        match self.first_node(self.entry()).map(|node| (node, self.opcode(node))) {
            Some((node, Opcode::Entry(id))) => (node, self.call(id)),
            _ => panic!("the first node is the entry"),
        }
    }

    /// Calls a library function. An argument that C would promote must be extended already.
    pub fn library_call(&mut self, name: &'static str, results: &[Type], args: &[Value]) -> Node {
        let id = self.add_call(CallData::new(Callee::Library(name)));
        self.push_multi(Opcode::Call(id), results, args)
    }
}
