//! The operands of inline assembly.
//!
//! An input that is tied to an output in no particular register is copied there at emission, like the
//! source of a two-address instruction. The x87 operands are pushed before the statement and popped after it.

use quillon_ir::{self as ir, AttrKind, AttrPlace, BinaryOp, ConstData, Type};
use quillon_machine::{Constraint, Operand, PReg, RegClass, RegSet, Role, Symbol, VReg};
use quillon_selectiondag::{CodegenError, Node, Opcode as DagOp, Result, Value};
use quillon_x86_asm::{Cond, Features, Form, Opcode};

use super::Selection;
use super::address::{Address, Sum};
use super::rows::{Operands, add_address};
use super::values::storage;
use crate::code::{Anchor, Kind, NO_TEMPLATE, Test};
use crate::inline_asm::constraints::{Code, Constraints, Direction, OperandConstraint};
use crate::inline_asm::{Argument, Statement};
use crate::lower::mask_register_type;
use crate::regs::{GENERAL, RAX, RBX, RCX, RDX, VECTOR, class, k, xmm};

/// The most operands that a statement may have.
const MAX_OPERANDS: usize = 64;

/// Where an output goes once the statement has run.
#[derive(Clone, Copy)]
enum Destination {
    Result(Node),
    Memory(Value, Type),
}

#[derive(Clone, Copy)]
enum Produced {
    Register(VReg),
    Flag(Cond),
    Stack(u8),
}

/// A statement whose operands are being selected.
struct Draft {
    operands: Operands,
    arguments: Vec<Argument>,
    copies: Vec<(u8, u8)>,
    outputs: Vec<(Produced, Destination)>,
    /// The x87 inputs, with the depth that each must have.
    stack: Vec<(Option<u8>, Value, usize)>,
    /// How inputs in no particular register are read: late, if they must avoid clobbers or early outputs.
    input_role: Role,
    /// The registers that some constraint names.
    named: RegSet,
    has_avx512: bool,
}

/// A type that fills a register of a class, as far as an operand of another class needs.
fn filling(class: RegClass) -> Type {
    match class {
        RegClass::Int => Type::I64,
        RegClass::Vector => Type::F128,
        RegClass::Mask => mask_register_type(),
    }
}

fn mismatch(index: usize) -> Box<CodegenError> {
    CodegenError::new(format_args!("operand {index} of inline assembly does not fit its constraint"))
}

impl Draft {
    fn add(&mut self, operand: Operand, ty: Type, class: RegClass) -> Argument {
        self.operands.push(operand);
        let bytes = match class {
            RegClass::Int => (ty.bits().next_power_of_two() / 8).max(1) as u8,
            RegClass::Vector => storage(ty).1.max(16),
            RegClass::Mask => 8,
        };
        Argument::Register { operand: self.operands.len() as u8 - 1, bytes }
    }

    /// The constraint and class for a register code, if a value of this type fits there.
    fn register(&mut self, code: Code, ty: Type) -> Option<(Constraint, RegClass)> {
        let fixed = |register: PReg| (Constraint::Fixed(register), class(register));
        let (constraint, class) = match code {
            Code::General | Code::Address => (Constraint::Register, RegClass::Int),
            Code::LowVector if self.has_avx512 => fixed(self.take((0..16).rev().map(xmm))?),
            Code::Vector | Code::LowVector => (Constraint::Register, RegClass::Vector),
            Code::Mask if self.has_avx512 => (Constraint::Register, RegClass::Mask),
            Code::Fixed(register) if !self.has_avx512 && !(GENERAL | VECTOR).contains(register) => {
                return None;
            }
            Code::Fixed(register) if register == k(0) => return None,
            Code::Fixed(register) => fixed(register),
            Code::Pair => fixed(RAX),
            Code::Legacy => fixed(self.take([RAX, RCX, RDX, RBX].into_iter())?),
            _ => return None,
        };
        let fits = match class {
            RegClass::Int => ty.bits() <= 64,
            RegClass::Vector => ty != Type::F80,
            RegClass::Mask => ty.is_int(),
        };
        fits.then_some((constraint, class))
    }

    /// The first of some registers that no other operand has.
    fn take(&mut self, mut among: impl Iterator<Item = PReg>) -> Option<PReg> {
        let free = among.find(|&register| !self.named.contains(register))?;
        self.named = self.named.with(free);
        Some(free)
    }
}

impl Selection<'_, '_> {
    pub(super) fn assembly(&mut self, node: Node, call: ir::Inst) -> Result<()> {
        let (cx, callee) = (
            self.dag.cx(),
            self.function.callee(call).and_then(ir::Value::as_const).expect("a call of assembly"),
        );
        let asm = cx.as_inline_asm(callee).expect("a call of assembly");
        let constraints = Constraints::parse(&asm.constraints)?;
        if matches!(self.function.op(call), ir::Op::Invoke(_)) {
            return Err(CodegenError::unsupported("inline assembly that unwinds to a landing pad"));
        } else if constraints.operands.len() > MAX_OPERANDS {
            return Err(CodegenError::unsupported(format_args!(
                "inline assembly with more than {MAX_OPERANDS} operands"
            )));
        }
        let has_edges = matches!(self.dag.opcode(node), DagOp::Invoke(_));
        if has_edges {
            self.demand_edge_arguments();
        }
        let mut draft = self.draft(node, call, &constraints)?;
        let left_on_stack = self.push_x87_inputs(&mut draft, &constraints);

        let statement = Statement { call, callee, arguments: draft.arguments, copies: draft.copies };
        let inst = self.pseudo(Kind::Assembly(self.out.assembly.len() as u32), &draft.operands);
        self.out.assembly.push(statement);
        self.out.function.set_clobbers(inst, constraints.clobbers);
        // The text may push or call, whatever it declares.
        self.out.needs.makes_calls |= !asm.template.is_empty();

        let before = self.out.instrs.len();
        draft.outputs.sort_by_key(|(produced, _)| match produced {
            Produced::Flag(_) => 0,
            Produced::Register(_) => 1,
            Produced::Stack(depth) => 2 + depth,
        });
        draft.outputs.into_iter().for_each(|(produced, destination)| self.deliver(produced, destination));
        (0..left_on_stack).for_each(|_| self.x87_stack(Opcode::FSTP_ST, [0, 0]));
        match has_edges {
            true if self.out.instrs.len() != before => Err(CodegenError::unsupported(
                "an output of `asm goto` that is not a register of its own class",
            )),
            true => {
                self.add_edges();
                Ok(())
            }
            false => Ok(()),
        }
    }

    fn draft(&mut self, node: Node, call: ir::Inst, constraints: &Constraints) -> Result<Draft> {
        let fixed = |constraint: &OperandConstraint| match constraint.codes[0] {
            Code::Fixed(register) => RegSet::of(&[register]),
            Code::Pair => RegSet::of(&[RAX, RDX]),
            _ => RegSet::EMPTY,
        };
        let all = &constraints.operands;
        let has_early =
            all.iter().any(|constraint| constraint.direction == Direction::Output { early: true });
        let mut draft = Draft {
            operands: Operands::new(),
            arguments: Vec::new(),
            copies: Vec::new(),
            outputs: Vec::new(),
            stack: Vec::new(),
            input_role: if has_early || !constraints.clobbers.is_empty() {
                Role::LateRead
            } else {
                Role::Read
            },
            named: all.iter().fold(constraints.clobbers, |named, constraint| named | fixed(constraint)),
            has_avx512: self.has(Features::AVX512F),
        };
        let (cx, ir_args) = (self.dag.cx(), self.function.call_args(self.dag.cx(), call));
        let (mut args, mut results, mut ir_args) =
            (self.dag.operands(node).iter().copied(), self.dag.results(node), ir_args.iter().enumerate());
        let (whole, mut field, mut labels) = (self.function.ty(call), 0, 1..);
        for (index, constraint) in all.iter().enumerate() {
            let is_tied = all.iter().any(|other| other.codes[0] == Code::Tied(index));
            let argument = match constraint.direction {
                Direction::Label => labels.next().map(Argument::Label),
                Direction::Output { early } if !constraint.indirect => {
                    let ty = cx.element_type(whole, field).filter(|_| whole.is_aggregate()).unwrap_or(whole);
                    field += 1;
                    let low = results.next().and_then(|result| {
                        self.output(
                            &mut draft,
                            &constraint.codes,
                            early,
                            is_tied,
                            Destination::Result(result),
                        )
                    });
                    if ty == Type::I128 && constraint.codes[0] == Code::Pair {
                        let high = results.next().map(Destination::Result);
                        high.and_then(|high| {
                            self.output(&mut draft, &[Code::Fixed(RDX)], early, is_tied, high)
                        })
                        .and(low)
                    } else {
                        low.filter(|_| ty.bits() <= 64 || !ty.is_int())
                    }
                }
                direction => {
                    let (value, (position, &source)) =
                        args.next().zip(ir_args.next()).ok_or_else(|| mismatch(index))?;
                    let pointee = self
                        .function
                        .call_attrs(self.dag.module, call, AttrPlace::Param(position))
                        .site
                        .ty(AttrKind::ElementType);
                    let pointee = pointee
                        .map(|ty| if ty.is_ptr() { Type::I64 } else { ty })
                        .filter(|ty| self.subtarget.legal_types.contains(ty));
                    let ty = self.function.type_of(cx, source);
                    match direction {
                        _ if constraint.indirect && constraint.codes.contains(&Code::Memory) && !is_tied => {
                            Some(self.memory_argument(&mut draft, value))
                        }
                        Direction::Output { early } => pointee.and_then(|ty| {
                            self.output(
                                &mut draft,
                                &constraint.codes,
                                early,
                                is_tied,
                                Destination::Memory(value, ty),
                            )
                        }),
                        _ if constraint.indirect => None,
                        _ if ty == Type::I128 => {
                            let is_pair = |code: &Code| *code == Code::Pair;
                            let paired = match constraint.codes[0] {
                                Code::Tied(output) => {
                                    all.get(output).is_some_and(|output| is_pair(&output.codes[0]))
                                }
                                code => is_pair(&code),
                            };
                            let high = args
                                .next()
                                .filter(|_| paired)
                                .and_then(|high| self.input(&mut draft, &[Code::Fixed(RDX)], high));
                            high.and_then(|_| self.input(&mut draft, &[Code::Fixed(RAX)], value))
                        }
                        _ => self.input(&mut draft, &constraint.codes, value),
                    }
                }
            };
            draft.arguments.push(argument.ok_or_else(|| mismatch(index))?);
        }
        if args.next().is_some() || results.next().is_some() {
            return Err(CodegenError::unsupported(
                "an operand of inline assembly that needs several registers",
            ));
        }
        // With nothing else to keep apart from, an output may simply take over its input's register.
        if let ([output, _], [_]) = (&mut draft.operands[..], &draft.copies[..]) {
            *output = Operand::def(output.vreg).with(Constraint::Prefer(1));
        }
        Ok(draft)
    }

    fn destination_type(&self, destination: Destination) -> Type {
        match destination {
            Destination::Result(result) => self.dag.ty(result),
            Destination::Memory(_, ty) => ty,
        }
    }

    fn output(
        &mut self,
        draft: &mut Draft,
        codes: &[Code],
        early: bool,
        is_tied: bool,
        destination: Destination,
    ) -> Option<Argument> {
        let ty = self.destination_type(destination);
        let (produced, argument) = codes.iter().find_map(|&code| match code {
            Code::Flag(cond) if ty.is_int() => Some((Produced::Flag(cond), Argument::Flag)),
            Code::X87(depth) if matches!(ty, Type::F32 | Type::F64 | Type::F80) => {
                Some((Produced::Stack(depth.unwrap_or(0)), Argument::Stack(depth.unwrap_or(0))))
            }
            Code::StackPointer if ty == Type::I64 => {
                Some((Produced::Register(self.stack_pointer()), Argument::StackPointer))
            }
            _ => {
                let (constraint, class) = draft.register(code, ty)?;
                let vreg = match destination {
                    Destination::Result(result) if class == storage(ty).0 => self.def(result),
                    _ if class == storage(ty).0 => self.temp(ty),
                    _ => self.temp(filling(class)),
                };
                // A fixed output is kept apart from the other inputs by their being read late.
                let is_early = constraint == Constraint::Register && (early || is_tied);
                let operand =
                    Operand { vreg, role: if is_early { Role::EarlyDef } else { Role::Def }, constraint };
                Some((Produced::Register(vreg), draft.add(operand, ty, class)))
            }
        })?;
        draft.outputs.push((produced, destination));
        Some(argument)
    }

    fn stack_pointer(&mut self) -> VReg {
        let copy = self.temp(Type::I64);
        self.load_row(Opcode::LEA_R_M, Form::B64, copy, &Address::at(Anchor::Outgoing, 0));
        copy
    }

    fn input(&mut self, draft: &mut Draft, codes: &[Code], value: Value) -> Option<Argument> {
        let ty = self.dag.type_of(value);
        let constant = codes.iter().find_map(|&code| match code {
            Code::Number(low, high) => {
                let readings = [
                    self.dag.as_i64(value).filter(|_| ty != Type::I1),
                    self.dag.as_u64(value).map(|number| number as i64),
                ];
                readings
                    .into_iter()
                    .flatten()
                    .find(|number| (low..=high).contains(number))
                    .map(Argument::Number)
            }
            Code::Symbol => self.symbol_argument(value),
            _ => None,
        });
        // Position-independent code cannot have a symbol as an immediate, so a register is the better choice.
        let prefers_register = matches!(constant, Some(Argument::Address(..)))
            && codes.contains(&Code::General)
            && !codes.contains(&Code::LowVector);
        if constant.is_some() && !prefers_register {
            return constant;
        }
        let in_register = codes.iter().find_map(|&code| match code {
            Code::Tied(output) => self.tied_input(draft, *draft.arguments.get(output)?, value),
            Code::X87(depth) if matches!(ty, Type::F32 | Type::F64 | Type::F80) => {
                draft.stack.push((depth, value, draft.arguments.len()));
                Some(Argument::Stack(0))
            }
            Code::StackPointer => Some(Argument::StackPointer),
            Code::Address => Some(self.memory_argument(draft, value)),
            _ => {
                let (constraint, class) = draft.register(code, ty)?;
                let role = if constraint == Constraint::Register { draft.input_role } else { Role::Read };
                Some(draft.add(Operand { vreg: self.in_class(value, class), role, constraint }, ty, class))
            }
        });
        in_register.or_else(|| {
            codes.contains(&Code::Memory).then(|| {
                let copy = Anchor::Frame(self.new_frame_object(storage(ty).1.into()));
                self.store_value(value, &Address::at(copy, 0));
                Argument::Memory(quillon_x86_asm::Mem::absolute(0), copy)
            })
        })
    }

    fn tied_input(&mut self, draft: &mut Draft, output: Argument, value: Value) -> Option<Argument> {
        let ty = self.dag.type_of(value);
        match output {
            Argument::Register { operand, .. } => {
                let def = *draft.operands.get(usize::from(operand)).filter(|def| def.is_def())?;
                let class = self.out.function.vreg(def.vreg).class;
                draft.register([Code::General, Code::Vector, Code::Mask][class as usize], ty)?;
                let read = Operand::read(self.in_class(value, class));
                let is_fixed = def.constraint != Constraint::Register;
                let Argument::Register { operand: source, bytes } =
                    draft.add(if is_fixed { read.with(def.constraint) } else { read.or_slot() }, ty, class)
                else {
                    return None;
                };
                draft.copies.extend((!is_fixed).then_some((operand, source)));
                Some(Argument::Register { operand, bytes })
            }
            Argument::Stack(depth) => self.input(draft, &[Code::X87(Some(depth))], value),
            Argument::StackPointer => Some(output),
            _ => None,
        }
    }

    fn symbol_argument(&self, value: Value) -> Option<Argument> {
        let (base, offset) =
            match value.as_node().filter(|&node| self.dag.opcode(node) == DagOp::Binary(BinaryOp::Add)) {
                Some(node) => (self.dag.operand(node, 0), self.dag.as_i64(self.dag.operand(node, 1))?),
                None => (value, 0),
            };
        match *self.dag.cx().const_data(base.as_const()?) {
            ConstData::Global(_, id) => Some(Argument::Address(Symbol::Global(id), offset)),
            ConstData::BlockAddress(id, label) => Some(Argument::Address(Symbol::Label(id, label), offset)),
            _ => None,
        }
    }

    fn memory_argument(&mut self, draft: &mut Draft, pointer: Value) -> Argument {
        let Sum { base, index, disp } = self.match_sum(pointer);
        let address = match base {
            Some(base) if base.as_const().is_some() || index.is_some() => Address::of(self.reg(pointer)),
            _ => self.realize(Sum { base, index, disp }),
        };
        let mut inst = NO_TEMPLATE;
        let anchor = add_address(&mut inst, &mut draft.operands, &address, Role::LateRead);
        Argument::Memory(inst.mem.expect("an address was added"), anchor)
    }

    /// A value in a register of any class, whichever its type has.
    fn in_class(&mut self, value: Value, class: RegClass) -> VReg {
        let source = self.reg(value);
        if storage(self.dag.type_of(value)).0 == class {
            return source;
        }
        let moved = self.temp(filling(class));
        self.change_class(moved, source);
        moved
    }

    fn change_class(&mut self, dst: VReg, source: VReg) {
        let class = |vreg| self.out.function.vreg(vreg).class;
        let opcode = match (class(dst), class(source)) {
            (a, b) if a == b => return self.copy(dst, source),
            (RegClass::Mask, _) if self.has(Features::AVX512BW) => Opcode::KMOVQ_K_R,
            (RegClass::Mask, _) => Opcode::KMOVW_K_R,
            (_, RegClass::Mask) if self.has(Features::AVX512BW) => Opcode::KMOVQ_R_K,
            (_, RegClass::Mask) => Opcode::KMOVW_R_K,
            (RegClass::Int, _) => Opcode::MOVQ_RM_X,
            _ => Opcode::MOVQ_X_RM,
        };
        self.row(opcode, self.vector_form(Type::F64), Some(dst), &[source.into()]);
    }

    /// Returns how many of the inputs the assembly leaves on the stack.
    fn push_x87_inputs(&mut self, draft: &mut Draft, constraints: &Constraints) -> usize {
        draft.stack.sort_by_key(|&(depth, ..)| depth.unwrap_or(u8::MAX));
        for (depth, &(_, value, argument)) in draft.stack.iter().enumerate().rev() {
            draft.arguments[argument] = Argument::Stack(depth as u8);
            self.x87_push(value);
        }
        let is_popped = |&&(depth, _, argument): &&(Option<u8>, Value, usize)| {
            matches!(constraints.operands[argument].codes[0], Code::Tied(_))
                || depth.is_some_and(|depth| constraints.x87_clobbers >> depth & 1 != 0)
        };
        draft.stack.len() - draft.stack.iter().filter(is_popped).count()
    }

    fn deliver(&mut self, produced: Produced, destination: Destination) {
        let ty = self.destination_type(destination);
        let dst = match destination {
            Destination::Result(result) => self.def(result),
            Destination::Memory(..) => self.temp(ty),
        };
        match produced {
            Produced::Register(vreg) if vreg == dst => {}
            Produced::Register(vreg) => self.change_class(dst, vreg),
            Produced::Stack(_) => self.x87_pop(ty, dst),
            Produced::Flag(cond) => {
                let bit = self.temp(Type::I1);
                self.set_condition(bit, Test::Is(cond));
                self.row(Opcode::MOVZX_R_RM8, Form::B32, Some(dst), &[bit.into()]);
            }
        }
        if let Destination::Memory(pointer, _) = destination {
            let address = self.address(pointer, Default::default());
            self.store_register(ty, dst, &address);
        }
    }
}
