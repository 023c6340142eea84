//! The globals that a body mentions.

use super::Function;
use crate::{Context, GlobalId, Inst, Module, Op, Tail};

/// One place where an instruction names a global, perhaps inside a constant.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    /// The global.
    pub global: GlobalId,
    /// The instruction.
    pub user: Inst,
    /// Its operation, if the global is its callee.
    pub call: Option<Op>,
}

impl Mention {
    /// Whether this calls a function with the function's own signature, as opposed to taking an address.
    #[inline]
    pub fn is_direct_call(&self, module: &Module) -> bool {
        self.call.and_then(Op::call_info).is_some_and(|info| {
            let global = module.global(self.global);
            global.value_type == { info.signature } && global.as_function().is_some()
        })
    }
}

/// What passes over a whole module need to know of a body. See [`Module::outline`].
#[derive(Debug, Default)]
pub struct Outline {
    /// In the order of [`Function::for_each_mention`].
    pub mentions: Vec<Mention>,
    /// Whether it has a `musttail` call.
    pub has_must_tail: bool,
}

impl Function {
    /// Calls `visit` for each mention of a global, in a repeatable order.
    #[inline]
    pub fn for_each_mention(&self, cx: &Context, mut visit: impl FnMut(Mention)) {
        self.placed_insts().for_each(|user| self.mentions_by(cx, user, &mut visit));
    }

    #[inline(always)]
    fn mentions_by(&self, cx: &Context, user: Inst, visit: &mut impl FnMut(Mention)) {
        for (index, operand) in self.operands(user).iter().enumerate() {
            if let Some(global) = operand.as_global() {
                let call = (self.callee_index(user) == Some(index)).then(|| self.op(user));
                visit(Mention { global, user, call });
            } else if let Some(constant) = operand.as_const().filter(|&c| cx.pooled_data(c).is_some()) {
                cx.for_each_global_in(constant, |global| visit(Mention { global, user, call: None }));
            }
        }
    }

    /// Finds the outline of this body.
    pub fn outline(&self, cx: &Context) -> Outline {
        let mut outline = Outline::default();
        for user in self.placed_insts() {
            outline.has_must_tail |= matches!(self.op(user), Op::Call(info) if info.tail == Tail::MustTail);
            self.mentions_by(cx, user, &mut |mention| outline.mentions.push(mention));
        }
        outline
    }
}
