//! Where `rcpps` and `rsqrtps` stand in for division and square roots.

use quillon_ir::Type;
use quillon_selectiondag::{Dag, Estimate, Value};
use quillon_x86_asm::Opcode;

use super::row_node;
use crate::Subtarget;

/// One step takes the 12 bits of an estimate to nearly the 24 of a `float`.
const USUAL_STEPS: u8 = 1;

/// The number of Newton steps for each [`Estimate`] that is used, of scalars and of vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Estimates([[Option<u8>; 3]; 2]);

impl Default for Estimates {
    /// Current processors divide, or take a root, as quickly as they refine an estimate, but do not do both.
    fn default() -> Self {
        Self([[None, Some(USUAL_STEPS), None]; 2])
    }
}

impl Estimates {
    /// Reads the attribute `"reciprocal-estimates"`, which clang's `-mrecip` sets: a list of `all`, `none`,
    /// `default` or `[!][vec-](div|sqrt)[f]`, each perhaps with `:STEPS`. No other precision has an estimate.
    pub(crate) fn parse(list: &str) -> Self {
        let mut this = Self::default();
        for item in list.split(',') {
            let (name, steps) = item.split_once(':').unwrap_or((item, ""));
            let steps = steps.parse().ok().filter(|&steps| steps < 10).unwrap_or(USUAL_STEPS);
            let (name, steps) = name.strip_prefix('!').map_or((name, Some(steps)), |name| (name, None));
            let (name, shape) = name.strip_prefix("vec-").map_or((name, 0), |name| (name, 1));
            match name {
                "all" => this.0 = [[steps; 3]; 2],
                "none" => this.0 = [[None; 3]; 2],
                "default" => this.0 = [[None, steps, None]; 2],
                "div" | "divf" => this.0[shape][Estimate::Reciprocal as usize] = steps,
                "sqrt" | "sqrtf" => this.0[shape][Estimate::InverseRoot as usize..].fill(steps),
                _ => {}
            }
        }
        this
    }
}

impl Subtarget {
    pub(super) fn build_estimate(&self, dag: &mut Dag, of: Estimate, x: Value) -> Option<(Value, u8)> {
        let ty = dag.type_of(x);
        (ty.scalar() == Type::F32 && ty.bits() <= 256 && self.legal_types.contains(&ty)).then_some(())?;
        let steps = self.estimates.0[usize::from(ty.is_vector())][of as usize]?;
        let (opcode, operands): (_, &[Value]) = match (of == Estimate::Reciprocal, ty.is_vector()) {
            (true, true) => (Opcode::RCPPS, &[x]),
            (true, false) => (Opcode::RCPSS, &[x, x]),
            (false, true) => (Opcode::RSQRTPS, &[x]),
            (false, false) => (Opcode::RSQRTSS, &[x, x]),
        };
        Some((row_node(dag, (opcode, self.vector_form(ty.bits() / 8)), 0, ty, operands), steps))
    }
}
