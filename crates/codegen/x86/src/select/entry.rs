//! The function's own arguments, variable ones included, and its returns.

use cranelift_entity::EntityRef;
use quillon_ir::Type;
use quillon_machine::{Operand, PReg, VReg};
use quillon_selectiondag::{FrameSlot, Node, Result, Value};
use quillon_x86_asm::Features;
use smallvec::SmallVec;

use super::Selection;
use super::address::Address;
use super::rows::Operands;
use crate::abi::{Location, Results, VECTOR_ARGS};
use crate::code::{Anchor, Constant, Kind};
use crate::regs::{RAX, is_vector, number, xmm};

/// The bytes of the register save area that hold general registers; the vector ones follow.
const GENERAL_SAVE_BYTES: i32 = 48;
const WHOLE_REGISTER: Type = Type::F128;

/// What the function wants of its variable arguments.
#[derive(Default)]
pub(super) struct Variadic {
    /// Where `va_start` expects the argument registers.
    save_area: Option<FrameSlot>,
    /// The registers that may hold variable arguments, if a `musttail` call passes them on.
    forwarded: Vec<(PReg, VReg)>,
}

impl Selection<'_, '_> {
    /// The address of a `byval` argument is a constant, which it must be known to be before it is demanded.
    pub(super) fn name_byval_arguments(&mut self, entry: Node) {
        for index in 0..self.arguments.locations.len() {
            if let Location::Copy { offset, .. } = self.arguments.locations[index] {
                let address = self.constant(Constant::Address(Anchor::Incoming, offset as i32), Type::I64);
                self.buffers.vregs[self.dag.result(entry, index).index()] = address.into();
            }
        }
    }

    /// The argument registers that no named argument is in.
    pub(super) fn unnamed_registers(&mut self) -> Vec<(PReg, VReg)> {
        if self.variadic.forwarded.is_empty() {
            let general = self.out.convention.int_args.iter().copied().skip(self.arguments.ints_used.into());
            let vectors =
                (self.arguments.vectors_used..VECTOR_ARGS).map(xmm).filter(|_| self.has(Features::SSE));
            let registers: Vec<_> = general.chain(vectors).chain([RAX]).collect();
            let ty = |register| if is_vector(register) { WHOLE_REGISTER } else { Type::I64 };
            self.variadic.forwarded =
                registers.into_iter().map(|register| (register, self.temp(ty(register)))).collect();
        }
        self.variadic.forwarded.clone()
    }

    pub(super) fn entry(&mut self, entry: Node) {
        let locations = std::mem::take(&mut self.arguments.locations);
        let mut operands = Operands::new();
        for (arg, location) in self.dag.results(entry).zip(&locations) {
            if let (&Location::Register(register), true) = (location, self.is_demanded(arg)) {
                operands.push(Operand::def(self.def(arg)).fixed(register));
            }
        }
        let unnamed = std::mem::take(&mut self.variadic.forwarded);
        operands.extend(unnamed.iter().map(|&(register, vreg)| Operand::def(vreg).fixed(register)));
        self.pseudo(Kind::Marker, &operands);

        if let Some(area) = self.variadic.save_area {
            for &(register, vreg) in &unnamed {
                let position = self.out.convention.int_args.iter().position(|&other| other == register);
                let (ty, offset) = match position {
                    Some(position) => (Type::I64, 8 * position as i32),
                    None if is_vector(register) => {
                        (WHOLE_REGISTER, GENERAL_SAVE_BYTES + 16 * i32::from(number(register)))
                    }
                    None => continue,
                };
                self.store_register(ty, vreg, &Address::at(Anchor::Frame(area), offset));
            }
        }
        for (arg, location) in self.dag.results(entry).zip(&locations) {
            if let (&Location::Stack(offset), true) = (location, self.is_demanded(arg)) {
                let dst = self.def(arg);
                self.load_value(self.dag.ty(arg), dst, &Address::at(Anchor::Incoming, offset as i32));
            }
        }
    }

    pub(super) fn va_start(&mut self, list: Value) {
        self.unnamed_registers();
        let size = GENERAL_SAVE_BYTES as u64 + 16 * u64::from(VECTOR_ARGS);
        let area = self.variadic.save_area.unwrap_or_else(|| self.new_frame_object(size));
        self.variadic.save_area = Some(area);
        let list = self.address(list, Default::default());
        let next_general = 8 * i64::from(self.arguments.ints_used);
        let next_vector = i64::from(GENERAL_SAVE_BYTES) + 16 * i64::from(self.arguments.vectors_used);
        let fields = [
            Constant::Int(next_vector << 32 | next_general),
            Constant::Address(Anchor::Incoming, self.arguments.stack_bytes as i32),
            Constant::Address(Anchor::Frame(area), 0),
        ];
        for (offset, field) in (0..).step_by(8).zip(fields) {
            let field = self.constant(field, Type::I64);
            self.store_register(Type::I64, field, &list.plus(offset));
        }
    }

    pub(super) fn ret(&mut self, node: Node) -> Result<()> {
        let values = self.dag.operands(node);
        let (mut places, mut locations) = (Results::default(), SmallVec::<[Location; 4]>::new());
        for &value in values {
            locations.push(places.place(self.dag.type_of(value)).ok_or_else(|| self.cannot_select(node))?);
        }
        let (mut operands, mut wide) = (Operands::new(), false);
        for (&value, &location) in values.iter().zip(&locations).rev() {
            match location {
                Location::Register(register) => {
                    operands.push(Operand::read(self.reg(value)).fixed(register));
                    self.out.needs.results = self.out.needs.results.with(register);
                    wide |= is_vector(register) && self.dag.type_of(value).bits() > 128;
                }
                _ => self.x87_push(value),
            }
        }
        self.pseudo(Kind::Return { wide }, &operands);
        Ok(())
    }
}
