//! Masked accesses whose masks are constant.

use quillon_ir::{Align, Intrinsic, Type};
use quillon_selectiondag::{Memory, Node, Value};

use crate::Combine;
use crate::memory::is_whole_bytes;

impl Combine<'_, '_> {
    /// Drops an access of no lanes, and makes a plain one of an access of all lanes in a row.
    pub(crate) fn combine_masked(&mut self, node: Node, op: Intrinsic, align: Align) -> Option<()> {
        let loads = self.dag.ty(node) != Type::VOID;
        let [a, b, c] = self.args(node);
        let [address, mask, data] = if loads { [a, b, c] } else { [b, c, a] };
        let (is_on, ty) = (!self.dag.as_splat_int(mask)?.is_zero(), self.dag.type_of(data));
        let is_scattered = matches!(op, Intrinsic::MaskedGather | Intrinsic::MaskedScatter);
        let result: Option<Value> = match (is_on, loads) {
            (false, _) => loads.then_some(data),
            _ if is_scattered || !is_whole_bytes(ty) || !ty.scalar_bits().is_power_of_two() => return None,
            (true, true) => Some(self.dag.load(ty, address, Memory::plain(align))),
            (true, false) => {
                self.dag.store(data, address, Memory::plain(align));
                None
            }
        };
        self.replace_results(node, result.as_slice());
        Some(())
    }
}
