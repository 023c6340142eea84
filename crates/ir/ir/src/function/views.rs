//! Reading the operands of terminators, phis, calls and addresses by their roles.

use super::Function;
use crate::{Block, CallTraits, Const, Context, GlobalId, Inst, Module, Op, Type, TypeKind, Value};

/// What one index of a `getelementptr` adds to the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GepStep {
    /// The offset of a structure's field.
    Field(u64),
    /// An index, sign-extended or truncated to the index width, times a size.
    Scaled(Value, u64),
}

impl Context {
    /// What each index of a valid `getelementptr` over `source` adds.
    #[inline]
    pub fn gep_steps(
        &self,
        source: Type,
        indices: impl IntoIterator<Item = Value>,
    ) -> impl Iterator<Item = GepStep> {
        let mut outer = None::<Type>;
        indices.into_iter().map(move |index| match outer {
            Some(ty) if ty.kind() == TypeKind::Struct => {
                let field =
                    index.as_const().and_then(|index| self.as_u64(self.splat_lane(index)?)).unwrap_or(0);
                outer = self.element_type(ty, field);
                GepStep::Field(self.field_offsets(ty).get(field as usize).copied().unwrap_or(0))
            }
            _ => {
                let element = outer.and_then(|ty| self.element_type(ty, 0)).unwrap_or(source);
                outer = Some(element);
                GepStep::Scaled(index, self.size_of(element))
            }
        })
    }

    /// The bytes that a `getelementptr` adds, modulo 2^64, if all its indices are scalar constants.
    #[inline]
    pub fn gep_offset(&self, source: Type, indices: impl IntoIterator<Item = Value>) -> Option<i64> {
        self.gep_steps(source, indices).try_fold(0i64, |sum, step| {
            Some(sum.wrapping_add(match step {
                GepStep::Field(offset) => offset as i64,
                GepStep::Scaled(index, size) => self.as_i64(index.as_const()?)?.wrapping_mul(size as i64),
            }))
        })
    }

    /// The member of an aggregate that the indices of an `extractvalue` or `insertvalue` select.
    pub fn member_type(&self, aggregate: Type, indices: &[Value]) -> Option<Type> {
        indices.iter().try_fold(aggregate, |ty, index| {
            let index = self.as_u64(index.as_const()?)?;
            self.element_type(ty, index).filter(|_| ty.is_aggregate() && index < self.element_count(ty))
        })
    }

    /// The lanes that a `shufflevector` mask picks; `None` for a poison lane.
    pub fn shuffle_mask(&self, mask: Const) -> impl Iterator<Item = Option<u32>> {
        let lanes = self.const_type(mask).lanes();
        (0..lanes).map(move |lane| self.as_u64(self.element(mask, lane.into())?).map(|index| index as u32))
    }
}

/// Operands by role.
impl Function {
    /// The target of each edge out of a complete block, so one may come several times.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone + '_ {
        self.operands(self.terminator(block)).iter().filter_map(|operand| operand.as_block())
    }

    /// An operand that is known to be a block.
    #[inline]
    pub fn block_operand(&self, inst: Inst, index: usize) -> Block {
        self.operand(inst, index).as_block().expect("the operand is a block")
    }

    /// The phis of a block.
    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        self.insts(block).take_while(|&inst| matches!(self.op(inst), Op::Phi))
    }

    /// A phi's entries. Entry `n` is operands `2n` and `2n + 1`.
    #[inline]
    pub fn incoming(&self, phi: Inst) -> impl ExactSizeIterator<Item = (Value, Block)> + Clone + '_ {
        pairs(self.operands(phi))
    }

    /// The value that a phi takes when control comes from `block`.
    #[inline]
    pub fn incoming_from(&self, phi: Inst, block: Block) -> Option<Value> {
        self.incoming_position(phi, block).map(|index| self.operand(phi, index))
    }

    /// The operand that starts an entry of a phi for `block`. Even in a long phi, this is usually found at once.
    #[inline]
    pub fn incoming_position(&self, phi: Inst, block: Block) -> Option<usize> {
        let operands = self.operands(phi);
        if operands.len() > super::users::LONG_PHI_OPERANDS as usize {
            let hint = self.order.blocks[block].phi_operand as usize;
            if operands.get(hint) == Some(&block.into()) {
                return Some(hint - 1);
            }
        }
        operands.as_chunks::<2>().0.iter().position(|entry| entry[1] == block.into()).map(|entry| 2 * entry)
    }

    /// Adds an entry to a phi.
    pub fn add_incoming(&mut self, phi: Inst, value: Value, block: Block) {
        self.push_operands(phi, &[value, block.into()]);
    }

    /// The cases of a switch. Case `n` is operands `2n + 2` and `2n + 3`.
    pub fn cases(&self, switch: Inst) -> impl ExactSizeIterator<Item = (Const, Block)> + Clone + '_ {
        pairs(&self.operands(switch)[2..])
            .map(|(value, block)| (value.as_const().expect("a constant case"), block))
    }

    /// The position of the callee among the operands of a `call`, `invoke` or `callbr`.
    #[inline]
    pub fn callee_index(&self, inst: Inst) -> Option<usize> {
        match self.op(inst) {
            Op::Call(_) => (self.insts[inst].len as usize).checked_sub(1),
            Op::Invoke(_) | Op::CallBr(_) => {
                self.operands(inst).iter().rposition(|operand| operand.as_block().is_none())
            }
            _ => None,
        }
    }

    /// What a `call`, `invoke` or `callbr` calls. A known intrinsic has no callee.
    #[inline]
    pub fn callee(&self, inst: Inst) -> Option<Value> {
        self.callee_index(inst).map(|index| self.operand(inst, index))
    }

    /// The function that a call names, if the call uses that function's own signature.
    #[inline]
    pub fn direct_callee(&self, module: &Module, inst: Inst) -> Option<GlobalId> {
        let signature = self.op(inst).call_info()?.signature;
        let id = self.callee(inst)?.as_global()?;
        let global = module.global(id);
        (global.value_type == signature && global.as_function().is_some()).then_some(id)
    }

    /// The arguments of any kind of call, and the operands of its bundles.
    #[inline]
    pub fn call_operands(&self, cx: &Context, inst: Inst) -> (&[Value], &[Value]) {
        let operands = self.operands(inst);
        let operands = &operands[..self.callee_index(inst).unwrap_or(operands.len())];
        let bundled = match self.op(inst).call_attrs() {
            Some(attrs) if attrs.traits().contains(CallTraits::HAS_BUNDLES) => {
                cx.attr_list(attrs).bundles.iter().map(|bundle| bundle.len as usize).sum()
            }
            _ => 0,
        };
        operands.split_at(operands.len().saturating_sub(bundled))
    }

    /// The arguments of any kind of call.
    #[inline]
    pub fn call_args(&self, cx: &Context, inst: Inst) -> &[Value] {
        self.call_operands(cx, inst).0
    }

    /// Whether an instruction is an `alloca` of constant size in the entry block.
    #[inline]
    pub fn is_static_alloca(&self, cx: &Context, inst: Inst) -> bool {
        matches!(self.op(inst), Op::Alloca { .. })
            && self.block_of(inst) == Some(self.entry())
            && self.alloca_size(cx, inst).is_some()
    }

    /// The bytes that an `alloca` with a constant count takes.
    #[inline]
    pub fn alloca_size(&self, cx: &Context, inst: Inst) -> Option<u64> {
        let Op::Alloca { allocated, .. } = self.op(inst) else { return None };
        cx.as_u64(self.operand(inst, 0).as_const()?)?.checked_mul(cx.size_of(allocated))
    }
}

#[inline]
fn pairs(operands: &[Value]) -> impl ExactSizeIterator<Item = (Value, Block)> + Clone + '_ {
    operands
        .as_chunks()
        .0
        .iter()
        .map(|&[value, block]: &[Value; 2]| (value, block.as_block().expect("a block operand")))
}
