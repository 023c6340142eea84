//! The table of computations, up to the order of operands that commute.

use hashbrown::HashTable;
use quillon_ir::{AttrList, Block, CallInfo, Function, Inst, Intrinsic, Op, Tail, Type, Value};

use crate::memory::MemoryEditor;

/// Phis with more entries are equal only if they list them in one order.
const MAX_REORDERED_ENTRIES: usize = 8;

/// Whether an instruction's result follows from its operands, and from any memory that it reads.
#[inline]
pub(super) fn is_expression(function: &Function, inst: Inst) -> bool {
    let has_value = !matches!(function.ty(inst), Type::VOID | Type::TOKEN);
    match function.op(inst) {
        Op::Intrinsic(intrinsic, _) => has_value && intrinsic != Intrinsic::LaunderInvariantGroup,
        Op::Call(info) => has_value && info.tail != Tail::MustTail,
        op => op.is_function_of_operands(),
    }
}

#[derive(Clone, Copy)]
struct Expression<'a> {
    op: Op,
    ty: Type,
    operands: &'a [Value],
}

impl<'a> Expression<'a> {
    #[inline]
    fn of(function: &'a Function, inst: Inst) -> Self {
        let op = match function.op(inst) {
            Op::Call(info) => Op::Call(CallInfo { attrs: AttrList::EMPTY, tail: Tail::None, ..info }),
            Op::Intrinsic(intrinsic, _) => Op::intrinsic(intrinsic),
            op => op,
        };
        Self { op, ty: function.ty(inst), operands: function.operands(inst) }
    }

    /// The operation that gives the same result when the first two operands change places.
    #[inline]
    fn swapped_op(self) -> Option<Op> {
        match self.op {
            Op::Binary(op) if op.is_commutative() => Some(self.op),
            Op::Intrinsic(intrinsic, _) if intrinsic.is_commutative() => Some(self.op),
            Op::ICmp(predicate) => Some(Op::ICmp(predicate.swapped())),
            Op::FCmp(predicate) => Some(Op::FCmp(predicate.swapped())),
            _ => None,
        }
    }

    #[inline]
    fn hash(self) -> u64 {
        let mix = |state: u64, word: u32| {
            (state.rotate_left(26) ^ u64::from(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        // Of the operation, only what tells apart instructions that often have the same operands.
        let kind = match self.op {
            Op::Binary(op) => 1 + op as u32,
            Op::Cast(op) => 32 + op as u32 + (self.ty.scalar_bits() << 8),
            Op::ICmp(predicate) => 64 + (predicate as u32).min(predicate.swapped() as u32),
            Op::Intrinsic(intrinsic, _) => 128 + intrinsic as u32,
            _ => 0,
        };
        let (start, rest) = match self.operands {
            _ if matches!(self.op, Op::Phi) => {
                let entries = self.operands.as_chunks().0.iter();
                let hashes =
                    entries.map(|&[value, block]: &[Value; 2]| mix(mix(0, value.bits()), block.bits()));
                (hashes.fold(0, u64::wrapping_add), &[][..])
            }
            [a, b, rest @ ..] => {
                (mix(mix(kind.into(), a.bits().min(b.bits())), a.bits().max(b.bits())), rest)
            }
            operands => (kind.into(), operands),
        };
        let hash = rest.iter().fold(start, |state, operand| mix(state, operand.bits()));
        hash ^ hash >> 32
    }

    #[inline]
    fn equals(self, other: Self) -> bool {
        if self.ty != other.ty || self.operands.len() != other.operands.len() {
            return false;
        }
        if self.op == other.op && self.operands == other.operands {
            return true;
        }
        match (self.operands, other.operands) {
            _ if (self.op, other.op) == (Op::Phi, Op::Phi) => {
                let (ours, theirs) = (self.operands.as_chunks::<2>().0, other.operands.as_chunks().0);
                ours.len() <= MAX_REORDERED_ENTRIES && ours.iter().all(|entry| theirs.contains(entry))
            }
            ([a, b, ours @ ..], [c, d, theirs @ ..]) => {
                self.swapped_op() == Some(other.op) && (a, b, ours) == (d, c, theirs)
            }
            _ => false,
        }
    }
}

/// The latest instruction that computed each expression.
#[derive(Default)]
pub(super) struct Expressions {
    table: HashTable<(Inst, u64)>,
}

impl Expressions {
    pub(super) fn clear(&mut self) {
        quillon_ir::clear_table!(self.table);
    }

    #[inline]
    fn slot(&mut self, function: &Function, inst: Inst) -> &mut Inst {
        let expression = Expression::of(function, inst);
        let hash = expression.hash();
        // Comparing whole hashes keeps a phi whose entries have since changed from being found by chance.
        let is_equal =
            |entry: &(Inst, u64)| entry.1 == hash && expression.equals(Expression::of(function, entry.0));
        &mut self.table.entry(hash, is_equal, |entry| entry.1).or_insert((inst, hash)).into_mut().0
    }

    /// An equal instruction that can stand for `inst`; if there is none, `inst` becomes the latest.
    #[inline]
    pub(super) fn find_or_insert(&mut self, editor: &MemoryEditor, inst: Inst, block: Block) -> Option<Inst> {
        let function = &*editor.function;
        let slot = self.slot(function, inst);
        if *slot == inst {
            return None;
        }
        let serves = |home| match function.op(inst) {
            Op::Phi => home == block,
            Op::Call(_) => editor.dominators.dominates(home, block) && calls_agree(editor, *slot, inst),
            _ => editor.dominators.dominates(home, block),
        };
        if function.block_of(*slot).is_some_and(serves) {
            return Some(*slot);
        }
        *slot = inst;
        None
    }

    /// Makes `inst` the latest of its kind.
    pub(super) fn supersede(&mut self, function: &Function, inst: Inst) {
        *self.slot(function, inst) = inst;
    }

    /// The latest comparison that is true exactly when `inst` is false.
    pub(super) fn inverse(&self, function: &Function, inst: Inst) -> Option<Inst> {
        let op = match function.op(inst) {
            Op::ICmp(predicate) => Op::ICmp(predicate.inverse()),
            Op::FCmp(predicate) => Op::FCmp(predicate.inverse()),
            _ => return None,
        };
        let inverse = Expression { op, ..Expression::of(function, inst) };
        let hash = inverse.hash();
        let found = self
            .table
            .find(hash, |entry| entry.1 == hash && inverse.equals(Expression::of(function, entry.0)));
        found.map(|entry| entry.0)
    }
}

/// Whether two calls with the same operands pass them alike, and one result may serve for both.
fn calls_agree(editor: &MemoryEditor, a: Inst, b: Inst) -> bool {
    use quillon_ir::AttrKind::*;
    use quillon_ir::AttrPlace;
    let (module, function) = (editor.module, &*editor.function);
    let attrs = |call, place| function.call_attrs(module, call, place);
    let (args, bundled) = function.call_operands(&module.cx, b);
    let passes_alike = |place| {
        [ByVal, ZeroExt, SignExt].into_iter().all(|kind| {
            let (a, b) = (attrs(a, place), attrs(b, place));
            a.has(kind) == b.has(kind) && a.value(kind) == b.value(kind)
        })
    };
    bundled.is_empty()
        && !attrs(b, AttrPlace::Function).has(Convergent)
        && !attrs(b, AttrPlace::Function).has(NoMerge)
        && !attrs(a, AttrPlace::Result).has(NoAlias)
        && !attrs(b, AttrPlace::Result).has(NoAlias)
        && (0..args.len()).map(AttrPlace::Param).all(passes_alike)
}
