//! The state of one body: its blocks, its variables, and the first misuse.
//!
//! Only what would break the IR's own methods is checked as instructions are made. The verifier finds the
//! rest at the end, and [`FunctionBuilder::callers`] leads from the instruction back to the call that made it.

use std::cell::OnceCell;
use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_ir::verify::describe_place;
use quillon_ir::{self as ir, Align, Builder, Const, Context, Function, GlobalId, Inst, Loc, Position, Type};
use smallvec::SmallVec;

use crate::c::Lowering;
use crate::locations::Scopes;
use crate::variables::{Fault, Variables};
use crate::{Error, ModuleBuilder};

/// The owner of a constant, which any function may use.
const SHARED: u32 = 0;

/// A constant, a parameter or the result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    raw: ir::Value,
    owner: u32,
}

/// A basic block of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(Value);

/// A mutable variable of one function. It has no address: see [`FunctionBuilder::stack_slot`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    index: u32,
    owner: u32,
}

impl Value {
    /// The constant, if it is one.
    pub fn as_const(self) -> Option<Const> {
        self.raw.as_const()
    }
}

impl From<Const> for Value {
    fn from(constant: Const) -> Self {
        Self { raw: constant.into(), owner: SHARED }
    }
}

/// The global's address.
impl From<GlobalId> for Value {
    fn from(id: GlobalId) -> Self {
        Const::global(id).into()
    }
}

/// The block as an operand of [`FunctionBuilder::instruction`].
impl From<Block> for Value {
    fn from(block: Block) -> Self {
        block.0
    }
}

/// Builds the body of one function. See [`ModuleBuilder::define`].
#[must_use = "the function is defined only by `finish`"]
pub struct FunctionBuilder<'m> {
    pub(crate) parent: &'m mut ModuleBuilder,
    pub(crate) body: Function,
    pub(crate) loc: Loc,
    pub(crate) scopes: Option<Scopes>,
    /// How the parameters and the result travel, if the function has a C signature.
    pub(crate) c_function: Option<Arc<Lowering>>,
    pub(crate) params: SmallVec<[Value; 8]>,
    /// Where a C function leaves a result that is too large for registers.
    pub(crate) result_address: Option<Value>,
    owner: u32,
    current: ir::Block,
    is_terminated: bool,
    last_slot: Option<Inst>,
    variables: Variables,
    /// [`Variables::mark`] when each block was first entered.
    marks: SecondaryMap<ir::Block, u32>,
    /// By instruction: the call that made it.
    callers: Vec<&'static Location<'static>>,
    error: OnceCell<Box<Error>>,
}

impl<'m> FunctionBuilder<'m> {
    #[track_caller]
    pub(crate) fn new(parent: &'m mut ModuleBuilder, id: GlobalId) -> Self {
        parent.definitions += 1;
        parent.unfinished.push(id);
        let (owner, mut body) = (parent.definitions, Function::new(&parent.module, id));
        // Growing from nothing would cost a small function more than building it does.
        const FIRST_ROOM: usize = 28;
        body.make_room(FIRST_ROOM);
        let mut callers = Vec::with_capacity(body.inst_capacity() + FIRST_ROOM);
        callers.resize(body.inst_capacity(), Location::caller());
        let mut builder = Self {
            params: body.args().map(|arg| Value { raw: arg.into(), owner }).collect(),
            current: body.append_block(),
            callers,
            body,
            loc: Loc::NONE,
            scopes: None,
            c_function: parent.c_functions.get(&id).cloned(),
            result_address: None,
            owner,
            is_terminated: false,
            last_slot: None,
            variables: std::mem::take(&mut parent.spare_variables),
            marks: SecondaryMap::new(),
            error: OnceCell::new(),
            parent,
        };
        builder.receive_c_params();
        builder
    }

    /// The module, to declare what the body turns out to need.
    pub fn module(&mut self) -> &mut ModuleBuilder {
        self.parent
    }

    /// What makes aggregate types and constants.
    pub fn cx(&self) -> &Context {
        &self.parent.module.cx
    }

    /// A parameter, from 0.
    #[track_caller]
    pub fn param(&self, index: usize) -> Value {
        match self.params.get(index) {
            Some(&param) => param,
            None => {
                self.refuse("param", format_args!("there is no parameter {index} of {}", self.params.len()))
            }
        }
    }

    /// The type of a value.
    #[track_caller]
    pub fn type_of(&self, value: Value) -> Type {
        self.unwrap("type_of", value).map_or(Type::VOID, |raw| self.body.type_of(self.cx(), raw))
    }

    /// A new block. The name is for messages and printed IR, and need not be unique.
    pub fn block(&mut self, name: &str) -> Block {
        let block = self.body.create_block();
        self.body.set_name(block.into(), name.as_bytes());
        Block(self.wrap(block.into()))
    }

    /// The block that instructions go to.
    pub fn current_block(&self) -> Block {
        Block(self.wrap(self.current.into()))
    }

    /// Whether the current block has its terminator, and so takes no more instructions.
    pub fn is_terminated(&self) -> bool {
        self.is_terminated
    }

    /// Goes on at the end of a block. The block that is left may be taken up again later.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        let Some(block) = self.unwrap("switch_to", block.0).and_then(ir::Value::as_block) else { return };
        if !self.body.is_placed(block) {
            self.body.move_block_to_end(block);
            self.marks[block] = self.variables.mark();
        }
        self.current = block;
        self.is_terminated = self.has_terminator(block);
    }

    #[inline]
    fn has_terminator(&self, block: ir::Block) -> bool {
        self.body.last_inst(block).is_some_and(|last| self.body.op(last).is_terminator())
    }

    /// A new variable. It is zero along paths that do not set it, and a read that no `set` reaches is an error.
    #[track_caller]
    pub fn variable(&mut self, name: &str, ty: Type) -> Variable {
        if !ty.is_scalar() && self.cx().extent(ty).is_none() {
            self.fail("variable", format_args!("`{name}` cannot have the type {ty:?}"));
        }
        Variable { index: self.variables.declare(name, ty), owner: self.owner }
    }

    /// The value that a variable has here.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        if self.access("get", variable).is_none() {
            return self.stand_in();
        }
        let value =
            self.variables.read(&mut self.body, variable.index, self.current, self.marks[self.current]);
        if self.callers.len() < self.body.inst_capacity() {
            self.body.set_loc(Inst::new(self.callers.len()), self.loc);
            self.callers.push(Location::caller());
        }
        self.wrap(value)
    }

    /// Gives a variable a value.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: Value) {
        let (Some(ty), Some(value)) = (self.access("set", variable), self.unwrap("set", value)) else {
            return;
        };
        let found = self.body.type_of(self.cx(), value);
        if found != ty {
            let name = self.variables.name(variable.index);
            return self.fail("set", format_args!("the variable `{name}` is {ty:?}, not {found:?}"));
        }
        self.variables.write(variable.index, self.current, self.marks[self.current], value);
    }

    #[inline]
    #[track_caller]
    fn access(&self, operation: &str, variable: Variable) -> Option<Type> {
        let ty = self.variables.ty(variable.index).filter(|_| variable.owner == self.owner);
        if ty.is_none() {
            self.fail(operation, "the variable belongs to another function");
        }
        ty.filter(|_| self.is_open(operation))
    }

    /// The address of memory for one `ty`, which lasts until the function returns. A loop reuses it.
    #[track_caller]
    pub fn stack_slot(&mut self, ty: Type) -> Value {
        self.aligned_stack_slot(ty, self.cx().align_of(ty))
    }

    /// A [stack slot](FunctionBuilder::stack_slot) with another alignment than its type's.
    #[track_caller]
    pub fn aligned_stack_slot(&mut self, ty: Type, align: Align) -> Value {
        let position = match self.last_slot {
            Some(slot) => self.body.after(slot),
            None => self.body.start_of(self.body.entry()),
        };
        let slot = Builder::at(&self.parent.module, &mut self.body, position).alloca(ty, align);
        self.last_slot = Some(slot);
        self.callers.push(Location::caller());
        self.wrap(slot.into())
    }

    /// Adds the phis, verifies the body and gives it to the module.
    #[track_caller]
    pub fn finish(mut self) -> Result<(), Error> {
        if let Some(error) = self.error.take() {
            return Err(*error);
        }
        if let Some(open) = self.body.blocks().find(|&block| !self.has_terminator(block)) {
            let message = format!("block {} does not end with a terminator", self.describe_block(open));
            return Err(self.error_at(self.body.last_inst(open), message));
        }
        for block in self.body.blocks() {
            if let Some(empty) = self.body.successors(block).find(|&target| !self.body.is_placed(target)) {
                let message = format!("its target {} was never switched to", self.describe_block(empty));
                return Err(self.error_at(self.body.last_inst(block), message));
            }
        }
        if let Err(fault) = self.variables.resolve(&self.parent.module.cx, &mut self.body) {
            return Err(self.variable_error(fault));
        }
        let mut verifier = self.parent.verifier.take().unwrap_or_default().resume(&self.parent.module);
        if let Err(error) = verifier.body(&self.body) {
            return Err(self.error_at(error.inst, error.message));
        }
        self.parent.verifier = Some(verifier.pause());
        self.parent.unfinished.pop_if(|id| *id == self.body.id());
        self.variables.clear();
        self.parent.spare_variables = self.variables;
        self.parent.module.set_body(self.body);
        Ok(())
    }

    #[track_caller]
    fn variable_error(&self, fault: Fault) -> Error {
        let name = |variable| self.variables.name(variable);
        let (inst, message) = match fault {
            Fault::NeverSet(read, variable) => {
                (read, format!("no `set` of the variable `{}` reaches this `get`", name(variable)))
            }
            Fault::UsedOutOfReach(user) => {
                (user, "the `get` of an operand does not dominate this use".into())
            }
            Fault::StoredOutOfReach(read, variable) => {
                (read, format!("this `get` does not dominate the `set` of `{}` to its value", name(variable)))
            }
        };
        self.error_at(Some(inst), message)
    }
}

/// What the makers of instructions share.
impl FunctionBuilder<'_> {
    #[inline]
    fn wrap(&self, raw: ir::Value) -> Value {
        Value { raw, owner: if raw.as_const().is_some() { SHARED } else { self.owner } }
    }

    #[inline]
    #[track_caller]
    fn unwrap(&self, operation: &str, value: Value) -> Option<ir::Value> {
        let is_ours = match value.raw.kind() {
            ir::ValueKind::Inst(inst) => value.owner == self.owner && inst.index() < self.callers.len(),
            ir::ValueKind::Block(at) => value.owner == self.owner && at.index() < self.body.block_capacity(),
            ir::ValueKind::Const(_) => value.raw.as_global().is_none_or(|id| self.parent.find(id).is_some()),
        };
        if !is_ours {
            self.fail(operation, "an operand belongs to another function or module");
        }
        is_ours.then_some(value.raw)
    }

    #[inline]
    #[track_caller]
    fn is_open(&self, operation: &str) -> bool {
        if self.is_terminated {
            self.fail(operation, "the block already has its terminator");
        }
        self.error.get().is_none()
    }

    /// Makes one instruction from operands that are known to be this function's.
    #[inline]
    #[track_caller]
    pub(crate) fn emit<R: Into<ir::Value>>(
        &mut self,
        operation: &str,
        operands: &[Value],
        make: impl FnOnce(&mut Builder<'_>, &[ir::Value]) -> R,
    ) -> Value {
        let mut raw = SmallVec::<[ir::Value; 8]>::new();
        for &operand in operands {
            let Some(operand) = self.unwrap(operation, operand) else { return self.stand_in() };
            raw.push(operand);
        }
        if !self.is_open(operation) {
            return self.stand_in();
        }
        let (module, position) = (&self.parent.module, Position::End(self.current));
        let result = make(&mut Builder { module, function: &mut self.body, position, loc: self.loc }, &raw);
        let result: ir::Value = result.into();
        self.callers.push(Location::caller());
        self.is_terminated = result.as_inst().is_some_and(|inst| self.body.op(inst).is_terminator());
        self.wrap(result)
    }

    /// What is returned in place of a value once there is an error.
    fn stand_in(&self) -> Value {
        Const::FALSE.into()
    }

    /// Notes a misuse, unless there was one before.
    #[cold]
    #[track_caller]
    pub(crate) fn fail(&self, operation: &str, message: impl Display) {
        if self.error.get().is_none() {
            let mut error = self.error_at(None, message);
            error.place += &format!(", block {}, `{operation}`", self.describe_block(self.current));
            error.location = self.describe_location(self.loc);
            self.error.get_or_init(|| error.into());
        }
    }

    /// [`FunctionBuilder::fail`], where a value is expected.
    #[cold]
    #[track_caller]
    pub(crate) fn refuse(&self, operation: &str, message: impl Display) -> Value {
        self.fail(operation, message);
        self.stand_in()
    }

    #[cold]
    #[track_caller]
    fn error_at(&self, inst: Option<Inst>, message: impl Display) -> Error {
        let error = Error::new(message);
        Error {
            place: describe_place(&self.parent.module, &self.body, inst),
            location: inst.and_then(|inst| self.describe_location(self.body.loc(inst))),
            caller: inst.and_then(|inst| self.callers.get(inst.index()).copied()).unwrap_or(error.caller),
            ..error
        }
    }

    fn describe_block(&self, block: ir::Block) -> String {
        match self.body.name(block.into()) {
            [] => {
                self.body.blocks().take_while(|&other| other != block).count().saturating_add(1).to_string()
            }
            name => format!("`%{}`", String::from_utf8_lossy(name)),
        }
    }
}
