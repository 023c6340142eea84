//! Taking values of illegal types apart, and putting them together.

use quillon_ir::{ApInt, Const, ConstData, Type};
use quillon_selectiondag::{Node, Opcode, Representation, Result, Value};

use crate::{Rewriter, Values};

impl Rewriter<'_, '_> {
    pub(crate) fn representation(&self, ty: Type) -> Representation {
        self.legal.representation(ty)
    }

    /// The type and number of the parts in one step of a type's representation.
    pub(crate) fn step(&self, ty: Type) -> (Type, u32) {
        match self.representation(ty) {
            Representation::Legal => (ty, 1),
            Representation::Limbs { limb: part, count } | Representation::Chunks { chunk: part, count } => {
                (part, count)
            }
            Representation::Bits(holder) | Representation::Mask(holder) => (holder, 1),
            Representation::Lanes => (ty.scalar(), ty.lanes()),
        }
    }

    /// One part of a value that the walk has passed. A legal value is its own only part.
    pub(crate) fn part(&self, value: Value, index: u32) -> Value {
        match (value.as_node(), value.as_const()) {
            _ if self.is_legal(self.ty(value)) => value,
            (Some(node), _) => {
                debug_assert_eq!(self.dag.opcode(node), Opcode::Parts, "{}", self.dag.describe_node(node));
                self.dag.resolve(self.dag.operand(node, index as usize))
            }
            (_, constant) => {
                self.constant_part(constant.expect("a value is a node or a constant"), index).into()
            }
        }
    }

    /// All the parts of a value that the walk has passed.
    pub(crate) fn parts(&self, value: Value) -> Values {
        (0..self.step(self.ty(value)).1).map(|index| self.part(value, index)).collect()
    }

    fn constant_part(&self, constant: Const, index: u32) -> Const {
        let cx = self.dag.cx();
        let ty = cx.const_type(constant);
        let lane = |lane: u32| cx.element(constant, lane.into()).unwrap_or(cx.poison(ty.scalar()));
        match self.representation(ty) {
            Representation::Mask(holder) => self.constant_holder(constant, holder),
            _ if cx.is_poison(constant) => cx.poison(self.step(ty).0),
            _ if cx.is_undef(constant) => cx.undef(self.step(ty).0),
            Representation::Legal => constant,
            Representation::Limbs { limb, .. } => {
                let start = index * limb.bits();
                match cx.pooled_data(constant) {
                    Some(ConstData::Int(value)) => {
                        let words = [0, 1].map(|next| value.word((start / 64 + next) as usize));
                        let used = limb.bits().min(ty.bits() - start);
                        cx.ap_int(
                            limb,
                            &ApInt::from_words(128, &words).extract_bits(start % 64, used).sext(limb.bits()),
                        )
                    }
                    _ => cx.int(limb, cx.as_i64(constant).expect("an integer") >> start.min(63)),
                }
            }
            Representation::Bits(holder) => self.constant_holder(constant, holder),
            Representation::Chunks { chunk, .. } => match cx.splat_lane(constant) {
                Some(lane) => cx.splat(chunk, lane),
                None => {
                    let lanes = (index * chunk.lanes()..).take(chunk.lanes() as usize);
                    cx.aggregate(chunk, &lanes.map(lane).collect::<Vec<_>>())
                }
            },
            Representation::Lanes => lane(index),
        }
    }

    /// The bits of constant floats, or the mask for constant booleans. What is undefined becomes zero,
    /// since a mask's lane may not be just anything.
    pub(crate) fn constant_holder(&self, constant: Const, holder: Type) -> Const {
        let cx = self.dag.cx();
        let convert = |lane: Const| match cx.as_number(lane) {
            Some(number) => cx.ap_int(holder.scalar(), &number.to_bits().sext(holder.scalar_bits())),
            None => cx.zero(holder.scalar()),
        };
        if !holder.is_vector() {
            return convert(constant);
        }
        let lanes = (0..holder.lanes()).filter_map(|lane| cx.element(constant, lane.into()));
        cx.aggregate(holder, &lanes.map(convert).collect::<Vec<_>>())
    }

    /// The value of a type that has these parts.
    pub(crate) fn assemble(&mut self, ty: Type, parts: &[Value]) -> Value {
        if self.is_legal(ty) {
            return parts[0];
        }
        let node = self.dag.add_parts(ty, parts);
        self.buffers.parts.push(node);
        node.into()
    }

    /// Ends the rewrite of a node with the parts of its one result.
    pub(crate) fn define(&mut self, node: Node, parts: &[Value]) -> Result<()> {
        let value = self.assemble(self.dag.ty(node), parts);
        self.replace(node, &[value])
    }

    /// Turns the order of parts into their order in memory, or back.
    pub(crate) fn in_memory_order(&self, ty: Type, mut parts: Values) -> Values {
        if ty.is_int() && self.is_big_endian() {
            parts.reverse();
        }
        parts
    }

    /// Appends the legal values that hold one that the walk has passed, in memory order.
    pub(crate) fn flatten(&self, value: Value, out: &mut Values) {
        if self.is_legal(self.ty(value)) {
            return out.push(value);
        }
        for part in self.in_memory_order(self.ty(value), self.parts(value)) {
            self.flatten(part, out);
        }
    }

    /// The reverse of [`Rewriter::flatten`].
    pub(crate) fn unflatten(&mut self, ty: Type, leaves: &mut impl Iterator<Item = Value>) -> Value {
        if self.is_legal(ty) {
            return leaves.next().expect("there is a value for each part");
        }
        let (part, count) = self.step(ty);
        let parts = (0..count).map(|_| self.unflatten(part, leaves)).collect();
        let parts = self.in_memory_order(ty, parts);
        self.assemble(ty, &parts)
    }

    /// The types that [`Rewriter::flatten`] gives.
    pub(crate) fn leaf_types(&self, ty: Type) -> impl Iterator<Item = Type> + use<> {
        let (part, count) = self.legal.parts(ty);
        std::iter::repeat_n(part, count as usize)
    }
}
