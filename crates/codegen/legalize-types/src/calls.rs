//! Nodes that pass values to and from other code, where each value of an illegal type becomes its parts.

use quillon_ir::Type;
use quillon_selectiondag::{ArgRole, CallData, Callee, Node, Opcode, Position, Result, Value};

use crate::{Rewriter, Types, Values};

impl Rewriter<'_, '_> {
    /// Entries, calls, returns, `va_arg` and foreign intrinsics. Values that are passed as other types
    /// are converted first, and the node that this makes is flattened in its turn.
    pub(crate) fn legalize_call(&mut self, node: Node) -> Result<()> {
        if matches!(self.dag.opcode(node), Opcode::Foreign(_))
            && self.all_types(node).any(|ty| self.is_mask(ty))
        {
            return self.pass_masks_as_bits(node);
        }
        let converts = self.all_types(node).any(|ty| self.passed_as(node, ty).is_some());
        let (mut operands, mut starts) = (Values::new(), Vec::new());
        for operand in self.operands(node) {
            starts.push(operands.len());
            match self.passed_as(node, self.ty(operand)) {
                Some((holder, 1)) => operands.push(self.held_as(operand, holder)),
                Some((passed, lanes)) => operands.extend((0..lanes).map(|lane| {
                    let lane = self.dag.extract_lane(operand, lane);
                    self.resize(lane, passed)
                })),
                None if converts => operands.push(operand),
                None => self.flatten(operand, &mut operands),
            }
        }
        let (old_types, mut types) = (self.result_types(node), Types::new());
        let is_entry = matches!(self.dag.opcode(node), Opcode::Entry(_));
        for &ty in &old_types {
            starts.extend(is_entry.then_some(types.len()));
            match self.passed_as(node, ty) {
                Some((passed, count)) => types.extend((0..count).map(|_| passed)),
                None if converts => types.push(ty),
                None => types.extend(self.leaf_types(ty)),
            }
        }
        let wholes: Types =
            if is_entry { old_types.clone() } else { self.all_types(node).skip(old_types.len()).collect() };
        let opcode = self.with_roles(self.dag.opcode(node), &wholes, &starts, converts);
        let received = match opcode {
            Opcode::VaArg => types.iter().map(|&ty| self.dag.node(opcode, ty, &operands)).collect(),
            _ => self.emit(opcode, self.dag.flags(node), &types, &operands),
        };
        if matches!(opcode, Opcode::Invoke(_))
            && old_types.iter().any(|&ty| self.passed_as(node, ty).is_some())
        {
            self.continue_on_normal_edge(node)?;
        }
        let mut received = received.into_iter();
        let mut results = Values::new();
        for ty in old_types {
            results.push(match self.passed_as(node, ty) {
                Some((passed, count)) => {
                    let values: Values = received.by_ref().take(count as usize).collect();
                    let whole = if count == 1 {
                        values[0]
                    } else {
                        self.build_vector(ty.with_scalar(passed), &values)
                    };
                    self.resize(whole, ty)
                }
                None if converts => received.next().expect("there is a value for each result"),
                None => self.unflatten(ty, &mut received),
            });
        }
        self.replace(node, &results)
    }

    /// The target sees the masks of its own intrinsics as integers with a bit for each lane.
    fn pass_masks_as_bits(&mut self, node: Node) -> Result<()> {
        let passed = |this: &Self, ty: Type| if this.is_mask(ty) { Type::int(ty.lanes().max(8)) } else { ty };
        let mut operands = self.operands(node);
        for operand in &mut operands {
            let ty = self.ty(*operand);
            if self.is_mask(ty) {
                let bits = self.dag.bitcast(*operand, Type::int(ty.lanes()));
                *operand = self.resize(bits, passed(self, ty));
            }
        }
        let old_types = self.result_types(node);
        let types: Types = old_types.iter().map(|&ty| passed(self, ty)).collect();
        let mut results = self.emit_like(node, &types, &operands);
        for (result, &ty) in results.iter_mut().zip(&old_types) {
            if self.is_mask(ty) {
                let bits = self.resize(*result, Type::int(ty.lanes()));
                *result = self.dag.bitcast(bits, ty);
            }
        }
        self.replace(node, &results)
    }

    /// Only a calling convention takes vectors lane by lane.
    fn passed_as(&self, node: Node, ty: Type) -> Option<(Type, u32)> {
        let has_convention = match self.dag.opcode(node) {
            Opcode::Call(id) | Opcode::Invoke(id) => !matches!(self.dag.call(id).callee, Callee::Assembly(_)),
            opcode => !matches!(opcode, Opcode::Foreign(_)),
        };
        match has_convention {
            true if self.target.passes_as_bytes(ty) => Some((Type::I8, ty.lanes())),
            true => self.legal.passed_as(ty),
            false => self.is_mask(ty).then(|| self.step(ty)),
        }
    }

    /// The same call, for arguments of types `wholes` that now begin at `starts`.
    fn with_roles(&mut self, opcode: Opcode, wholes: &[Type], starts: &[usize], converts: bool) -> Opcode {
        let (id, make): (_, fn(_) -> Opcode) = match opcode {
            Opcode::Entry(id) => (id, Opcode::Entry),
            Opcode::Call(id) => (id, Opcode::Call),
            Opcode::Invoke(id) => (id, Opcode::Invoke),
            Opcode::TailCall(id) => (id, Opcode::TailCall),
            _ => return opcode,
        };
        let old = self.dag.call(id);
        let mut new = CallData { roles: Vec::new(), ..*old };
        for (index, (&whole, &start)) in wholes.iter().zip(starts).enumerate() {
            match old.role(index) {
                ArgRole::Plain if converts || self.is_legal(whole) => {}
                ArgRole::Plain => {
                    new.set_role(start, ArgRole::FirstPart { whole, count: self.legal.parts(whole).1 })
                }
                role => new.set_role(start, role),
            }
        }
        make(self.dag.add_call(new))
    }

    /// Moves the position to a new block on the edge by which an invoke returns.
    fn continue_on_normal_edge(&mut self, invoke: Node) -> Result<()> {
        if !matches!(self.dag.opcode(invoke), Opcode::Invoke(id) if self.dag.call(id).pad.is_some()) {
            return Err(self.unsupported(invoke));
        }
        let (block, returned) = (self.dag.current_block(), self.dag.add_block());
        let [normal, unwind] = [0, 1].map(|index| {
            let edge = self.dag.edge(block, index);
            (self.dag.target(edge), Vec::<Value>::from(self.dag.edge_args(edge)), self.dag.weight(edge))
        });
        self.dag.clear_edges(block);
        self.dag.add_edge(block, returned, &[], normal.2);
        self.dag.add_edge(block, unwind.0, &unwind.1, unwind.2);
        self.dag.set_position(Position::End(returned));
        self.dag.jump(normal.0, &normal.1);
        self.dag.position_before(self.dag.terminator(returned));
        Ok(())
    }
}
