//! The classes that a float may be in.

use quillon_arith::{FloatBinary, FloatClasses, Operation};
use quillon_ir::{AttrPlace, Const, Flags, FloatPredicate, Inst, Value, ValueKind};

use crate::Values;
use crate::shapes::Arithmetic;

impl Values<'_> {
    /// The classes that a float may be in.
    pub fn float_classes(self, value: Value) -> FloatClasses {
        let inst = match value.kind() {
            ValueKind::Inst(inst) => inst,
            ValueKind::Const(constant) => {
                let class = |lane: Const| self.cx().as_float(lane).map_or(FloatClasses::all(), |x| x.class());
                return self.flushing(self.lanes(constant).map(class).collect());
            }
            ValueKind::Block(_) => return FloatClasses::all(),
        };
        let flags = self.function.flags(inst);
        let computed = self.deeper().and_then(|values| values.computed_classes(inst));
        let mut classes = self.flushing(computed.unwrap_or(FloatClasses::all()));
        if flags.contains(Flags::NSZ) && classes.intersects(FloatClasses::ZERO) {
            classes |= FloatClasses::ZERO;
        }
        let promised = self.function.promises(self.module, inst).map(|promises| promises.excluded_classes());
        classes - flags.excluded_classes() - promised.unwrap_or(FloatClasses::empty())
    }

    /// A result that may replace `fcmp predicate a, b` in every lane.
    pub fn compare_floats(self, predicate: FloatPredicate, a: Value, b: Value) -> Option<bool> {
        self.float_classes(a).compare(predicate, self.float_classes(b))
    }

    /// Adds the zeros that a subnormal may act as in this function.
    fn flushing(self, classes: FloatClasses) -> FloatClasses {
        let flushes = classes.intersects(FloatClasses::SUBNORMAL)
            && !classes.contains(FloatClasses::ZERO)
            && self.module.attrs_of(self.function.id(), AttrPlace::Function).may_flush_subnormals(self.cx());
        if flushes { classes | FloatClasses::ZERO } else { classes }
    }

    fn computed_classes(self, inst: Inst) -> Option<FloatClasses> {
        let Some(Arithmetic { operation, operands, .. }) = self.arithmetic(inst) else {
            let mut all = FloatClasses::empty();
            let complete = self.all_sources(inst, |source| {
                all |= source.values.float_classes(source.value);
                !all.is_all()
            });
            return complete.then_some(all);
        };
        let operand = |index: usize| self.float_classes(operands[index]);
        let product = || {
            let is_square = operands[0] == operands[1] && self.is_never_undef(operands[0]);
            let product = operand(0).binary(FloatBinary::Mul, operand(1));
            if is_square { product - FloatClasses::NEGATIVE } else { product }
        };
        let format = self.function.ty(inst).float_format()?;
        Some(match operation {
            Operation::FloatUnary(op) => operand(0).unary(op),
            Operation::FloatBinary(FloatBinary::Mul) => product(),
            Operation::FloatBinary(op) => operand(0).binary(op, operand(1)),
            Operation::MulAdd => {
                // Fused, a negative sum too small to be a float becomes a negative zero.
                let sum = product().binary(FloatBinary::Add, operand(2));
                if sum.intersects(FloatClasses::NEGATIVE) { sum | FloatClasses::NEG_ZERO } else { sum }
            }
            Operation::FloatConvert => operand(0).convert(self.type_of(operands[0]).float_format()?, format),
            Operation::IntToFloat(signedness) => {
                let known = self.known_bits(operands[0]);
                match known.is_non_negative() {
                    true => FloatClasses::from_int(
                        format,
                        known.max_active_bits(),
                        quillon_arith::Signedness::Unsigned,
                    ),
                    false => FloatClasses::from_int(format, known.width(), signedness),
                }
            }
            _ => return None,
        })
    }
}
