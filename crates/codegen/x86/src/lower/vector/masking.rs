//! The last step for AVX-512, on rows: masks move from integers to mask registers, and a blend becomes the
//! mask of the operation whose result it takes.
//!
//! Until now a mask was an integer, of which a row reads a bit for each lane. From here on each row that
//! writes a mask register is followed by a move to a general one, which is dropped if nothing uses it.

use hashbrown::HashMap;
use quillon_ir::{BinaryOp, CastOp, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Position, Value};
use quillon_x86_asm::{Access, Facts, Form, Opcode, RegClass};
use smallvec::SmallVec;

use super::Vectors;
use super::masks::masked_move;
use crate::lower::{Masking, Row, row_node};

/// How many operations deep the logic of masks is followed.
const DEPTH: u32 = 4;
/// How many casts in a row are seen through.
const MAX_CASTS: usize = 8;

/// The mask registers made so far, by the integer and by how many of its bits they must hold.
type Moved = HashMap<(Value, u32), Value>;

/// The type of a value in a mask register.
pub(crate) fn mask_register_type() -> Type {
    Type::vector(Type::I1, 64)
}

/// The choice for masks of up to 16, 32 or 64 bits.
fn by_length(bits: u32, choices: [Opcode; 3]) -> Opcode {
    choices[bits.max(16).next_power_of_two().ilog2() as usize - 4]
}

fn facts_of(row: Row) -> &'static Facts {
    row.opcode.facts(row.form).expect("the row has that form")
}

/// A bound on how many bits of a mask a row reads or sets.
fn most_lanes(facts: &Facts) -> u32 {
    facts.form.bytes().checked_div(facts.lane_bytes).map_or(u64::BITS, u32::from)
}

fn writes_mask(facts: &Facts) -> bool {
    facts.operands().first().is_some_and(|first| first.class == Some(RegClass::Mask) && first.access.writes())
}

impl Vectors<'_, '_> {
    pub(super) fn use_mask_registers(&mut self) {
        let mut moved = Moved::new();
        for position in 0..self.dag.order().len() {
            let mut at = self.dag.first_node(self.dag.order()[position]);
            while let Some(node) = at {
                at = self.dag.next_node(node);
                if let Some(row) = self.row_of(node.into()) {
                    self.dag.refresh(node);
                    let row = self.absorb_operation(node, row).unwrap_or(row);
                    self.move_masks(node, row, &mut moved);
                }
            }
        }
    }

    fn row_of(&self, value: Value) -> Option<Row> {
        let DagOp::Target(op) = self.dag.opcode_of(value)? else { return None };
        Row::decode(op)
    }

    /// Turns a blend or a masked move into the masked form of the row that computes its chosen lanes.
    fn absorb_operation(&mut self, node: Node, outer: Row) -> Option<Row> {
        let (ty, lane_bytes) = (self.dag.ty(node), facts_of(outer).lane_bytes);
        let (others, mut source, mask) = match (outer.masking, self.dag.operands(node)) {
            (Masking::Keep, &[others, source, mask]) if facts_of(outer).blends() => {
                (Some(others), source, mask)
            }
            (Masking::Zero, &[source, mask]) if !outer.has_effect && outer.opcode == masked_move(ty) => {
                (None, source, mask)
            }
            _ => return None,
        };
        while let Some([cast]) =
            self.operands_if(source, DagOp::Cast(CastOp::Bitcast)).filter(|_| self.has_one_use(source))
        {
            source = cast;
        }
        let inner =
            self.row_of(source).filter(|inner| inner.masking == Masking::None && !inner.has_effect)?;
        let opcode = match (inner.opcode, lane_bytes) {
            (Opcode::PAND, 4) => Opcode::VPANDD,
            (Opcode::PANDN, 4) => Opcode::VPANDND,
            (Opcode::POR, 4) => Opcode::VPORD,
            (Opcode::PXOR, 4) => Opcode::VPXORD,
            (opcode, _) => opcode,
        };
        let facts = self.subtarget.available(opcode, outer.form)?;
        let result = facts.operands()[0];
        // Scalar and narrowing rows write some lanes whatever the mask.
        let masks_every_lane = facts.lane_bytes == lane_bytes
            && [result.reg_bytes, inner.form.bytes()] == [outer.form.bytes(); 2]
            && opcode.facts(Form::Evex512).is_some_and(|widest| widest.operands()[0].reg_bytes == 64)
            && !facts.packs_lanes();
        if !masks_every_lane
            || !self.has_one_use(source)
            || !self.is_beside(source, node)
            || self.dag.strict_float
        {
            return None;
        }
        let source = source.as_node()?;
        let mut operands: SmallVec<[Value; 5]> =
            self.dag.operands(source).iter().map(|&it| self.dag.resolve(it)).collect();
        match others {
            Some(others) if result.access == Access::Write => operands.insert(0, others),
            Some(others) if self.peel(others) != self.peel(operands[0]) => return None,
            _ => {}
        }
        operands.push(mask);
        let row = Row { opcode, form: outer.form, masking: outer.masking, ..inner };
        let mut replaced = self.dag.operand(node, usize::from(others.is_some())).as_node();
        self.dag.set_opcode(node, row.into());
        self.dag.set_operands(node, &operands);
        while let Some(dead) = replaced {
            replaced = self.dag.resolve(self.dag.operand(dead, 0)).as_node().filter(|_| dead != source);
            self.dag.erase(dead);
        }
        Some(row)
    }

    fn is_beside(&self, value: Value, node: Node) -> bool {
        value.as_node().is_some_and(|other| self.dag.block_of(other) == self.dag.block_of(node))
    }

    fn move_masks(&mut self, node: Node, row: Row, moved: &mut Moved) {
        let (facts, count) = (facts_of(row), self.dag.operands(node).len());
        let skipped =
            usize::from(facts.operands().first().is_some_and(|first| first.access == Access::Write));
        for at in 0..count {
            let operand = self.dag.operand(node, at);
            let is_mask = match row.masking {
                Masking::None => {
                    facts.operands().get(at + skipped).is_some_and(|it| it.class == Some(RegClass::Mask))
                }
                _ => at + 1 == count,
            };
            if is_mask && self.dag.type_of(operand).is_int() {
                self.dag.position_before(node);
                let needed = self.dag.type_of(operand).bits().min(most_lanes(facts));
                let mask = self.in_mask_register(operand, needed, DEPTH, moved);
                self.dag.set_operand(node, at, mask);
            }
        }
        let ty = self.dag.ty(node);
        if writes_mask(facts) && ty.is_int() {
            self.dag.position_before(node);
            let operands = SmallVec::<[Value; 4]>::from_slice(self.dag.operands(node));
            let (bits, mask) = (
                self.significant_bits(node.into()),
                self.dag.node(row.into(), mask_register_type(), &operands),
            );
            let out = by_length(bits, [Opcode::KMOVW_R_K, Opcode::KMOVD_R_K, Opcode::KMOVQ_R_K]);
            let bits = row_node(self.dag, (out, Form::Vex128), 0, ty, &[mask]);
            self.dag.replace(node, bits);
        }
    }

    /// The mask register that an integer was moved from.
    fn moved_from(&self, value: Value) -> Option<Value> {
        let is_move =
            |row: &Row| matches!(row.opcode, Opcode::KMOVW_R_K | Opcode::KMOVD_R_K | Opcode::KMOVQ_R_K);
        self.row_of(value).filter(is_move).and(value.as_node()).map(|node| self.dag.operand(node, 0))
    }

    /// How many low bits of an integer may be set.
    pub(super) fn significant_bits(&self, value: Value) -> u32 {
        let (width, row) =
            (self.dag.type_of(value).bits(), self.row_of(self.moved_from(value).unwrap_or(value)));
        match row.map(facts_of) {
            Some(facts) if writes_mask(facts) => width.min(most_lanes(facts)),
            _ => width,
        }
    }

    /// An earlier value with the same `needed` low bits, where a mask register counts as having zeros above its own.
    fn behind_casts(&self, value: Value, needed: u32) -> Value {
        let (mut best, mut value, mut kept) = (value, value, u32::MAX);
        for _ in 0..MAX_CASTS {
            value = self.dag.resolve(value);
            kept = kept.min(self.dag.type_of(value).bits());
            if kept >= needed || self.moved_from(value).is_some() && self.significant_bits(value) <= kept {
                best = value;
            }
            let Some(node) = value.as_node() else { break };
            match self.dag.opcode(node) {
                DagOp::Cast(CastOp::Trunc | CastOp::ZExt) => {}
                DagOp::Binary(BinaryOp::And) => match self.dag.as_u64(self.dag.operand(node, 1)) {
                    Some(bits) if bits & bits.wrapping_add(1) == 0 => kept = kept.min(bits.trailing_ones()),
                    _ => break,
                },
                _ => break,
            }
            value = self.dag.operand(node, 0);
        }
        best
    }

    fn as_logic(&self, value: Value) -> Option<(BinaryOp, [Value; 2])> {
        [BinaryOp::And, BinaryOp::Or, BinaryOp::Xor]
            .into_iter()
            .find_map(|op| Some((op, self.operands_if(value, DagOp::Binary(op))?)))
    }

    fn comes_from_masks(&self, value: Value, needed: u32, depth: u32) -> bool {
        let value = self.behind_casts(value, needed);
        let is_logic_of_masks = |(_, operands): (_, [Value; 2])| {
            depth > 0 && operands.into_iter().any(|operand| self.comes_from_masks(operand, needed, depth - 1))
        };
        self.moved_from(value).is_some() || self.as_logic(value).is_some_and(is_logic_of_masks)
    }

    /// A mask register with the low bits of an integer. It is filled where the integer is computed, so that
    /// all its users share it and loops do not repeat the move.
    fn in_mask_register(&mut self, value: Value, needed: u32, depth: u32, moved: &mut Moved) -> Value {
        let value = self.behind_casts(value, needed);
        if let Some(mask) = self.moved_from(value).or_else(|| moved.get(&(value, needed)).copied()) {
            return mask;
        }
        let (position, after) = (self.dag.position(), self.node_after(value));
        self.dag.set_position(after.map_or(position, Position::Before));
        let (row, operands): (_, SmallVec<[Value; 2]>) = match self.as_logic(value) {
            Some((op, [a, b])) if self.comes_from_masks(value, needed, depth) => {
                let is_not = op == BinaryOp::Xor
                    && self.dag.as_u64(b).is_some_and(|bits| bits.trailing_ones() >= needed);
                let (rows, form) = match op {
                    _ if is_not => ([Opcode::KNOTW, Opcode::KNOTD, Opcode::KNOTQ], Form::Vex128),
                    BinaryOp::And => ([Opcode::KANDW, Opcode::KANDD, Opcode::KANDQ], Form::Vex256),
                    BinaryOp::Or => ([Opcode::KORW, Opcode::KORD, Opcode::KORQ], Form::Vex256),
                    _ => ([Opcode::KXORW, Opcode::KXORD, Opcode::KXORQ], Form::Vex256),
                };
                let operands = [a, b].into_iter().take(if is_not { 1 } else { 2 });
                (
                    (by_length(needed, rows), form),
                    operands.map(|it| self.in_mask_register(it, needed, depth - 1, moved)).collect(),
                )
            }
            _ => {
                let row = by_length(needed, [Opcode::KMOVW_K_R, Opcode::KMOVD_K_R, Opcode::KMOVQ_K_R]);
                ((row, Form::Vex128), SmallVec::from_elem(value, 1))
            }
        };
        let mask = row_node(self.dag, row, 0, mask_register_type(), &operands);
        self.dag.set_position(position);
        if after.is_some() {
            moved.insert((value, needed), mask);
        }
        mask
    }

    /// The first place where a value can be used, if that is in its own block.
    fn node_after(&self, value: Value) -> Option<Node> {
        let (node, _) = self.dag.producer(value.as_node()?);
        let block = self.dag.block_of(node)?;
        if self.dag.opcode(node) == DagOp::Param {
            self.dag.first_node(block)
        } else {
            self.dag.next_node(node)
        }
    }
}
