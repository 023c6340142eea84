//! Turning `llvm.expect` into branch weights.

use quillon_editing::{Changed, PassContext};
use quillon_frequency::{expected_weights, set_branch_weights};
use quillon_ir::{Function, Inst, Intrinsic, Op};

use crate::shapes::Insts;

/// How many users of an expectation, direct or not, are searched for branches.
const MAX_USERS: usize = 16;

/// `lower-expect`
pub fn lower_expect(function: &mut Function, cx: &mut PassContext) -> Changed {
    let is_expectation = |&inst: &Inst| {
        matches!(function.op(inst), Op::Intrinsic(Intrinsic::Expect | Intrinsic::ExpectWithProbability, _))
    };
    let expectations: Insts = function.all_insts().filter(is_expectation).collect();
    for &expectation in &expectations {
        let mut users: Insts = function.users(expectation).collect();
        for next in 0..MAX_USERS {
            let Some(&user) = users.get(next) else { break };
            if let Some(weights) = expected_weights(&cx.module.cx, function, user) {
                set_branch_weights(&cx.module.cx, function, user, &weights);
            } else if matches!(function.op(user), Op::ICmp(_) | Op::Cast(_) | Op::Binary(_)) {
                users.extend(function.users(user).take(MAX_USERS));
            }
        }
        function.replace_and_erase(expectation, function.operand(expectation, 0));
    }
    cx.count("expectations lowered", expectations.len());
    // New weights make the probabilities of edges stale.
    Changed::Cfg.when(!expectations.is_empty())
}
