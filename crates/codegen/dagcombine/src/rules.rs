//! Shows the DAG to the rule matcher.

use quillon_arith::{ApFloat, ApInt, KnownBits};
use quillon_ir::{Const, Type};
use quillon_rules::{Flags, Graph, Matcher, Op, Root};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::{Combine, Stage};

static BEFORE: Matcher = include!(concat!(env!("OUT_DIR"), "/before.rs"));
static AFTER: Matcher = include!(concat!(env!("OUT_DIR"), "/after.rs"));

impl Combine<'_, '_> {
    pub(crate) fn apply_rules(&mut self, node: Node) -> Option<Value> {
        let op = self.op(node.into());
        // The legaliser multiplies by one to make a float canonical.
        if op == Op::Opaque || op == Op::FMul && self.stage == Stage::AfterLegalisation {
            return None;
        }
        // A vector condition is a mask already, and one `and` picks a constant or zero.
        if op == Op::Select && self.is_masked_constant(node) {
            return None;
        }
        let operands = self.dag.operands(node);
        // Comparing what a counter was before its step would keep both values alive.
        if op.int_predicate().is_some() && self.op(operands[0]) == Op::Add && !self.has_one_use(operands[0]) {
            return None;
        }
        let last = operands.len() - 1;
        let mut root = Root {
            op,
            flags: self.flags(node.into()),
            ty: self.dag.ty(node),
            operands: [operands[0], operands[last.min(1)], operands[last]],
        };
        let [first, second] = [0, 1].map(|index| self.op(root.operands[index]) == Op::Const);
        if let Some(swapped) = op.swapped().filter(|_| first && !second) {
            root.operands.swap(0, 1);
            return Some(self.build(swapped, root.flags, root.ty, &root.operands[..op.arity()]));
        }
        let matcher = if self.stage == Stage::BeforeLegalisation { &BEFORE } else { &AFTER };
        matcher.rewrite(self, &root).map(|rewrite| rewrite.value)
    }

    fn lane(&self, value: Value) -> Option<Const> {
        self.dag.cx().splat_lane(value.as_const()?)
    }
}

fn node_of(value: Value) -> Node {
    value.as_node().expect("the matcher looks only inside operations")
}

impl Graph for Combine<'_, '_> {
    type Value = Value;
    type Type = Type;

    #[inline]
    fn op(&self, value: Value) -> Op {
        let Some(node) = value.as_node() else {
            let is_number = self.dag.as_i64(value).is_some()
                || self.lane(value).is_some_and(|lane| self.dag.cx().as_number(lane).is_some());
            return if is_number { Op::Const } else { Op::Opaque };
        };
        let (opcode, ty) = (self.dag.opcode(node), self.dag.ty(node));
        let chooses_whole = opcode == Opcode::Select
            && ty.is_vector()
            && !self.dag.type_of(self.dag.operand(node, 0)).is_vector();
        let is_exact = !chooses_whole
            && self.has_ir_meaning(node)
            && !(self.dag.strict_float && self.dag.has_effect(node));
        opcode.as_ir().filter(|_| is_exact).map_or(Op::Opaque, Op::of)
    }

    #[inline]
    fn operand(&self, value: Value, index: usize) -> Value {
        self.dag.resolve(self.dag.operand(node_of(value), index))
    }

    #[inline]
    fn flags(&self, value: Value) -> Flags {
        let node = node_of(value);
        Flags::of(self.op(value), self.dag.flags(node), || self.dag.operand(node, 1) == Const::TRUE.into())
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.dag.type_of(value)
    }

    #[inline]
    fn int(&self, value: Value) -> Option<ApInt> {
        self.dag.as_splat_int(value)
    }

    fn float(&self, value: Value) -> Option<ApFloat> {
        self.dag.cx().as_float(self.lane(value)?)
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        Combine::has_one_use(self, value)
    }

    #[inline]
    fn width(&self, ty: Type) -> u32 {
        ty.scalar_bits()
    }

    #[inline]
    fn is_integer(&self, ty: Type) -> bool {
        ty.scalar().is_int()
    }

    fn with_width(&self, ty: Type, bits: u32) -> Type {
        ty.with_scalar(Type::int(bits))
    }

    fn known_bits(&mut self, value: Value) -> KnownBits {
        Combine::known_bits(self, value, 0)
    }

    fn sign_bits(&mut self, value: Value) -> u32 {
        Combine::sign_bits(self, value, 0)
    }

    fn is_defined(&mut self, value: Value) -> bool {
        Combine::is_defined(self, value)
    }

    fn is_not_undef(&mut self, value: Value) -> bool {
        !self.dag.is_undefined(value)
    }

    fn is_desirable(&self, from: Type, to: Type) -> bool {
        !Combine::is_legal(self, from) || Combine::is_legal(self, to) && to.bits() >= from.bits().min(32)
    }

    fn is_legal(&self, op: Op, result: Type, operand: Type) -> bool {
        let uses_masks = result.is_vector() && (op == Op::Select || result.scalar() == Type::I1);
        op.to_ir().is_some()
            && self.may_build(result)
            && self.may_build(operand)
            && !(uses_masks && self.stage == Stage::AfterLegalisation)
    }

    fn int_constant(&mut self, ty: Type, value: ApInt) -> Value {
        self.dag.note_type(ty);
        self.dag.ap_int(ty, &value)
    }

    fn float_constant(&mut self, ty: Type, value: f64) -> Value {
        let format = ty.float_format().expect("rules write floats only at float types");
        self.dag.float(ty, ApFloat::from_f64(format, value).to_bits())
    }

    fn poison(&mut self, ty: Type) -> Value {
        self.dag.poison(ty)
    }

    fn build(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        let opcode = op.to_ir().and_then(Opcode::from_ir).expect("only legal operations are built");
        match flags.to_ir(op) {
            (_, Some(argument)) => self.dag.node(opcode, ty, &[operands[0], argument.into()]),
            (flags, None) => self.dag.node_with(opcode, flags, ty, operands),
        }
    }
}
