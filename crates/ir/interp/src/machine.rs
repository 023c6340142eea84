//! The interpreter's state, and control flow.

use std::collections::HashMap;

use fastrand::Rng;
use quillon_arith::ApInt;
use quillon_ir::{
    Align, AttrPlace, Block, BlockLabel, Const, ConstData, Context, Function, GlobalId, GlobalKind, Inst,
    Module, Op, Promises, Type, Value,
};

use crate::compute::Operand;
use crate::memory::{Byte, Kind, Memory, Snapshot};
use crate::{Bits, Val};

/// How deeply calls and constants may nest.
const MAX_DEPTH: u32 = 100;
/// The largest value, in bytes.
const MAX_VALUE_BYTES: u64 = 1 << 16;

/// Why a run ended without a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The program did something undefined.
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    /// The program trapped, aborted or exited.
    #[error("the program stopped itself")]
    Halted,
    /// An exception left the function.
    #[error("an exception was not caught")]
    Unwound,
    /// The run took too many steps, too much memory or too deep a stack.
    #[error("the run is over its budget")]
    OutOfBudget,
    /// The interpreter does not know a construct.
    #[error("not supported: {0}")]
    Unsupported(String),
}

impl Stop {
    pub(crate) fn undefined(what: &str) -> Self {
        Self::Undefined(what.to_owned())
    }
}

/// What to do where the IR allows several results: undef, `freeze`, NaN payloads and fast-math flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freedom {
    /// Choose one at random, so that the run is one that can really happen. Undef bits survive copies, and
    /// comparisons that could go either way; other arithmetic chooses them.
    Sample,
    /// Cover them all: a bit that could differ becomes undef, and what might be poison or undefined is. Every
    /// real run then refines this one.
    Cover,
}

/// Something that the world outside sees: a call of a declared function, or a volatile access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The function's name, or the instruction's.
    pub name: String,
    /// The arguments or operands.
    pub arguments: Vec<Val>,
    /// The memory that the callee could read.
    pub memory: Snapshot,
    /// What the call returned.
    pub result: Val,
}

/// Told of each argument and each instruction's result as it is computed.
pub type Observer<'a> = &'a mut dyn FnMut(GlobalId, Inst, &Val);

/// Runs the functions of one verified module. Memory lasts from one call to the next.
pub struct Interpreter<'a> {
    /// How many more instructions may run.
    pub steps: u64,
    /// What the world outside has seen so far.
    pub events: Vec<Event>,
    /// Who watches the run.
    pub observer: Option<Observer<'a>>,
    pub(crate) module: &'a Module,
    pub(crate) memory: Memory,
    pub(crate) freedom: Freedom,
    pub(crate) seed: u64,
    pub(crate) rng: Rng,
    addresses: HashMap<GlobalId, Bits>,
    labels: HashMap<(GlobalId, BlockLabel), Bits>,
    depth: u32,
}

pub(crate) struct Frame<'a> {
    pub function: &'a Function,
    values: Vec<Val>,
    /// The stack objects, oldest first.
    pub stack: Vec<Bits>,
}

enum Flow {
    Next(Val),
    Jump(Block),
    Return(Val),
}

impl<'a> Interpreter<'a> {
    /// The number of steps that a new interpreter may take.
    pub const DEFAULT_STEPS: u64 = 100_000;

    /// Lays out and initialises the module's globals. `seed` decides every random choice.
    pub fn new(module: &'a Module, freedom: Freedom, seed: u64) -> Result<Self, Stop> {
        if (module.cx.layout.pointer_bits(0), module.cx.layout.index_bits(0)) != (64, 64) {
            return Err(Stop::Unsupported("pointers that are not 64 bits wide".into()));
        }
        let mut this = Self {
            steps: Self::DEFAULT_STEPS,
            events: Vec::new(),
            observer: None,
            module,
            memory: Memory::default(),
            freedom,
            seed,
            rng: Rng::with_seed(seed),
            addresses: HashMap::new(),
            labels: HashMap::new(),
            depth: 0,
        };
        // A global that a pass added late is not listed yet; it is laid out when it is first named.
        for &id in module.globals().iter().filter(|&&id| module.global(id).as_variable().is_some()) {
            this.address_of(id)?;
        }
        Ok(this)
    }

    /// Calls a function.
    pub fn call(&mut self, id: GlobalId, arguments: &[Val]) -> Result<Val, Stop> {
        let global = self.module.global(id);
        let function = self
            .module
            .body(id)
            .ok_or_else(|| Stop::Unsupported(format!("`@{}` has no body", global.display_name())))?;
        self.call_body(function, arguments)
    }

    /// Runs a body, which may be one that was taken out of the module.
    pub fn call_body(&mut self, function: &'a Function, arguments: &[Val]) -> Result<Val, Stop> {
        if arguments.len() < function.args().len() {
            return Err(Stop::undefined("call with too few arguments"));
        }
        let mut frame =
            Frame { function, values: vec![Val::Poison; function.inst_capacity()], stack: Vec::new() };
        let result = self.nested(|this| this.run(&mut frame, arguments));
        frame.stack.iter().for_each(|object| self.memory.free(object));
        let locate = |what: String| match what.contains(" in `@") {
            true => what,
            false => format!("{what} in `@{}`", self.module.global(function.id()).display_name()),
        };
        result.map_err(|stop| match stop {
            Stop::Undefined(what) => Stop::Undefined(locate(what)),
            Stop::Unsupported(what) => Stop::Unsupported(locate(what)),
            stop => stop,
        })
    }

    /// Makes an object that holds `bytes` and that snapshots show under `name`; returns its address.
    pub fn buffer(&mut self, name: &str, bytes: &[u8], align: Align) -> Result<Val, Stop> {
        let pointer =
            Val::Bits(self.memory.allocate(Some(name), Kind::Visible, bytes.len() as u64, align)?);
        let contents = self.memory.writable(&pointer, bytes.len() as u64, align)?;
        contents.iter_mut().zip(bytes).for_each(|(to, &from)| *to = Byte::of(from));
        Ok(pointer)
    }

    /// The buffers, and the variables that other modules can see, as they are now.
    pub fn snapshot(&self) -> Snapshot {
        self.memory.snapshot()
    }

    pub(crate) fn cx(&self) -> &'a Context {
        &self.module.cx
    }

    pub(crate) fn spend(&mut self, steps: u64) -> Result<(), Stop> {
        self.steps = self.steps.checked_sub(steps).ok_or(Stop::OutOfBudget)?;
        Ok(())
    }

    fn nested<T>(&mut self, f: impl FnOnce(&mut Self) -> Result<T, Stop>) -> Result<T, Stop> {
        if self.depth == MAX_DEPTH {
            return Err(Stop::OutOfBudget);
        }
        self.depth += 1;
        let result = f(self);
        self.depth -= 1;
        result
    }

    fn address_of(&mut self, id: GlobalId) -> Result<Val, Stop> {
        if let Some(address) = self.addresses.get(&id) {
            return Ok(Val::Bits(address.clone()));
        }
        let global = self.module.global(id);
        let extent = self.cx().extent(global.value_type).unwrap_or_default();
        let (kind, size, initializer) = match &global.kind {
            GlobalKind::Function(_) => (Kind::Function(id), 0, None),
            GlobalKind::Variable(variable) if variable.is_constant => {
                (Kind::Constant, extent.size, variable.initializer)
            }
            GlobalKind::Variable(variable) if global.linkage.is_local() => {
                (Kind::Private, extent.size, variable.initializer)
            }
            GlobalKind::Variable(variable) => (Kind::Visible, extent.size, variable.initializer),
            &GlobalKind::Alias(target) => return self.nested(|this| this.constant(target)),
            GlobalKind::IFunc(_) => return Err(Stop::Unsupported("an ifunc".into())),
        };
        let name = format!("@{}", global.display_name());
        let address = self.memory.allocate(Some(&name), kind, size, global.align.unwrap_or(extent.align))?;
        self.addresses.insert(id, address.clone());
        let mut bytes = vec![Byte::of(0); size as usize];
        if let Some(initializer) = initializer {
            self.nested(|this| this.initialize(initializer, &mut bytes))?;
        }
        self.memory.object(&address).expect("it was just made").bytes = bytes;
        Ok(Val::Bits(address))
    }

    /// Writes a constant over zeros, without making one value of all of it.
    fn initialize(&mut self, constant: Const, bytes: &mut [Byte]) -> Result<(), Stop> {
        let (cx, ty) = (self.cx(), self.cx().const_type(constant));
        if cx.is_zero(constant) {
            return Ok(());
        }
        if let ConstData::Data(_, data) = &*cx.const_data(constant)
            && cx.element_type(ty, 0) == Some(Type::I8)
        {
            bytes.iter_mut().zip(data).for_each(|(to, &from)| *to = Byte::of(from));
            return Ok(());
        }
        if !ty.is_aggregate() {
            let value = self.constant(constant)?;
            self.encode(ty, &value, bytes);
            return Ok(());
        }
        (0..cx.element_count(ty)).try_for_each(|index| {
            let element = cx
                .element(constant, index)
                .ok_or_else(|| Stop::Unsupported("an aggregate expression".into()))?;
            self.initialize(element, &mut bytes[cx.element_offset(ty, index) as usize..])
        })
    }

    /// A value of any type, from a value for each scalar in it.
    pub(crate) fn fill(&mut self, ty: Type, scalar: &mut dyn FnMut(Type) -> Val) -> Result<Val, Stop> {
        if ty.is_scalar() {
            return Ok(scalar(ty));
        }
        self.elements(ty, |this, _, element| this.fill(element, scalar))
    }

    /// A vector or aggregate, from the index and type of each element.
    pub(crate) fn elements(
        &mut self,
        ty: Type,
        mut element: impl FnMut(&mut Self, u64, Type) -> Result<Val, Stop>,
    ) -> Result<Val, Stop> {
        let cx = self.cx();
        if ty.kind() == quillon_ir::TypeKind::ScalableVector {
            return Err(Stop::Unsupported("a scalable vector".into()));
        }
        if cx.element_count(ty).max(cx.extent(ty).unwrap_or_default().size) > MAX_VALUE_BYTES {
            return Err(Stop::OutOfBudget);
        }
        let types = (0..cx.element_count(ty)).filter_map(|index| Some((index, cx.element_type(ty, index)?)));
        types.map(|(index, ty)| element(self, index, ty)).collect::<Result<_, _>>().map(Val::Elements)
    }

    /// The value of a constant.
    pub fn constant(&mut self, constant: Const) -> Result<Val, Stop> {
        let cx = self.cx();
        match *cx.const_data(constant) {
            ConstData::Int(ref value) => Ok(value.clone().into()),
            ConstData::Float(ty, bits) => Ok(ApInt::new(ty.bits(), bits).into()),
            ConstData::Zero(ty) => self.fill(ty, &mut |ty| Val::int(cx.bits_of(ty), 0)),
            ConstData::Undef(ty) => self.fill(ty, &mut |ty| Val::undef(cx.bits_of(ty))),
            ConstData::Poison(ty) => self.fill(ty, &mut |_| Val::Poison),
            ConstData::Splat(ty, _) | ConstData::Data(ty, _) | ConstData::Aggregate(ty, _) => self
                .elements(ty, |this, index, _| {
                    this.constant(cx.element(constant, index).expect("it is in range"))
                }),
            ConstData::Global(_, id) | ConstData::DsoLocalEquivalent(id) | ConstData::NoCfi(id) => {
                self.address_of(id)
            }
            ConstData::BlockAddress(id, label) => self.label_address(id, label),
            ConstData::Expr(ref expr) => self.nested(|this| {
                this.spend(1)?;
                let operands = expr.operands.iter().map(|&operand| this.constant_operand(operand));
                let operands = operands.collect::<Result<Vec<_>, _>>()?;
                this.compute(expr.op, expr.flags, expr.ty, &operands)
            }),
            ConstData::Metadata(_) => Ok(Val::VOID),
            ConstData::InlineAsm(_) => Err(Stop::Unsupported("inline assembly".into())),
            ConstData::PtrAuth(_) => Err(Stop::Unsupported("a signed pointer".into())),
        }
    }

    fn label_address(&mut self, id: GlobalId, label: BlockLabel) -> Result<Val, Stop> {
        if !self.labels.contains_key(&(id, label)) {
            let block = self.module.body(id).and_then(|body| body.labelled_block(label));
            let kind = block.map_or(Kind::Freed, |block| Kind::Label(id, block));
            self.labels.insert((id, label), self.memory.allocate(None, kind, 0, Align::ONE)?);
        }
        Ok(Val::Bits(self.labels[&(id, label)].clone()))
    }

    fn constant_operand(&mut self, constant: Const) -> Result<Operand, Stop> {
        Ok(Operand {
            handle: constant.into(),
            ty: self.cx().const_type(constant),
            value: self.constant(constant)?,
        })
    }

    fn operand(&mut self, frame: &Frame, handle: Value) -> Result<Operand, Stop> {
        let value = match (handle.as_const(), handle.as_inst()) {
            (Some(constant), _) => return self.constant_operand(constant),
            (_, Some(inst)) => frame.values[inst.as_u32() as usize].clone(),
            _ => Val::VOID,
        };
        Ok(Operand { handle, ty: frame.function.type_of(self.cx(), handle), value })
    }

    fn define(&mut self, frame: &mut Frame, inst: Inst, mut value: Val) -> Result<(), Stop> {
        let function = frame.function;
        if let Some(promises) = function.promises(self.module, inst) {
            value = self.hold_to(promises, function.ty(inst), value)?;
        }
        if let Some(observer) = &mut self.observer {
            observer(function.id(), inst, &value);
        }
        frame.values[inst.as_u32() as usize] = value;
        Ok(())
    }

    fn run(&mut self, frame: &mut Frame<'a>, arguments: &[Val]) -> Result<Val, Stop> {
        let function = frame.function;
        for (arg, value) in function.args().zip(arguments) {
            let value = self.receive(frame, arg, value)?;
            self.define(frame, arg, value)?;
        }
        let mut next = function.first_inst(function.entry());
        while let Some(inst) = next {
            next = function.next_inst(inst);
            let flow = match (self.step(frame, inst), function.op(inst)) {
                (Err(Stop::Unwound), Op::Invoke(_)) => {
                    Flow::Jump(function.block_operand(inst, function.operands(inst).len() - 1))
                }
                (flow, _) => flow?,
            };
            match flow {
                Flow::Next(value) => {
                    self.define(frame, inst, value)?;
                    if let Op::Invoke(_) = function.op(inst) {
                        next = self.enter(
                            frame,
                            inst,
                            function.block_operand(inst, function.operands(inst).len() - 2),
                        )?;
                    }
                }
                Flow::Jump(target) => next = self.enter(frame, inst, target)?,
                Flow::Return(value) => {
                    let promises = Promises::of_attrs(
                        self.module,
                        self.module.attrs_of(function.id(), AttrPlace::Result),
                    );
                    let ty = self.cx().signature(self.module.global(function.id()).value_type).result;
                    return self.hold_to(promises, ty, value);
                }
            }
        }
        Err(Stop::Unsupported("a block without a terminator".into()))
    }

    /// Takes an edge, setting all the phis at once, and returns the first instruction after them.
    fn enter(&mut self, frame: &mut Frame, terminator: Inst, target: Block) -> Result<Option<Inst>, Stop> {
        let function = frame.function;
        let mut values = Vec::new();
        for phi in function.phis(target) {
            let incoming = function.block_of(terminator).and_then(|from| function.incoming_from(phi, from));
            let incoming =
                self.operand(frame, incoming.ok_or_else(|| Stop::Unsupported("an incomplete phi".into()))?)?;
            values.push((phi, self.compute(Op::Phi, function.flags(phi), function.ty(phi), &[incoming])?));
        }
        let first = function.insts(target).nth(values.len());
        values.into_iter().try_for_each(|(phi, value)| self.define(frame, phi, value))?;
        Ok(first)
    }

    fn step(&mut self, frame: &mut Frame<'a>, inst: Inst) -> Result<Flow, Stop> {
        self.spend(1)?;
        let function = frame.function;
        let (cx, op, ty) = (self.cx(), function.op(inst), function.ty(inst));
        let operands = function.operands(inst).iter().map(|&handle| self.operand(frame, handle));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let condition =
            || operands[0].value.as_int().ok_or_else(|| Stop::undefined("branch on undef or poison"));
        let target = |index| Flow::Jump(function.block_operand(inst, index));
        Ok(match op {
            Op::Ret => Flow::Return(operands.first().map_or(Val::VOID, |operand| operand.value.clone())),
            Op::Jump => target(0),
            Op::Branch => target(if condition()?.is_one() { 1 } else { 2 }),
            Op::Switch => {
                let chosen = Some(condition()?);
                let case = operands.iter().step_by(2).skip(1).position(|case| case.value.as_int() == chosen);
                target(case.map_or(1, |case| 2 * case + 3))
            }
            Op::IndirectBr => match self.memory.object_at(&operands[0].value).map(|object| object.kind) {
                Some(Kind::Label(id, block))
                    if id == function.id() && function.operands(inst).contains(&block.into()) =>
                {
                    Flow::Jump(block)
                }
                _ => return Err(Stop::undefined("indirect branch to no listed block")),
            },
            Op::LandingPad { .. } if operands.iter().all(|clause| clause.value == Val::int(64, 0)) => {
                Flow::Next(self.fill(ty, &mut |ty| Val::int(cx.bits_of(ty), 0))?)
            }
            Op::Resume => return Err(Stop::Unwound),
            Op::Unreachable => return Err(Stop::undefined("`unreachable` was reached")),
            Op::Call(_) | Op::Invoke(_) | Op::Intrinsic(..) => {
                Flow::Next(self.call_site(frame, inst, operands)?)
            }
            Op::Alloca { .. }
            | Op::Load(_)
            | Op::Store(_)
            | Op::Fence(..)
            | Op::CmpXchg { .. }
            | Op::AtomicRmw(..) => Flow::Next(self.access(frame, inst, &operands)?),
            _ => Flow::Next(self.compute(op, function.flags(inst), ty, &operands)?),
        })
    }
}
