//! Masked accesses, gathers and scatters that something plainer can do.

use quillon_ir::{Align, BinaryOp, Intrinsic, Type};
use quillon_selectiondag::{Memory, Node, Opcode, Value};

use crate::Combine;
use crate::lanes::{MAX_LANES, all_lanes, members};
use crate::memory::is_whole_bytes;

/// The operands of a masked access. The data is what is stored, or what the lanes that are off become.
#[derive(Clone, Copy)]
struct Access {
    op: Intrinsic,
    align: Align,
    loads: bool,
    address: Value,
    mask: Value,
    data: Value,
}

impl Combine<'_, '_> {
    pub(crate) fn combine_masked(&mut self, node: Node, op: Intrinsic, align: Align) -> Option<()> {
        let (loads, [a, b, c]) = (self.dag.ty(node) != Type::VOID, self.args(node));
        let [address, mask, data] = if loads { [a, b, c] } else { [b, c, a] };
        let (access, ty) = (Access { op, align, loads, address, mask, data }, self.dag.type_of(data));
        let result = match self.dag.as_splat_int(mask) {
            Some(all) if all.is_zero() => data,
            _ if !is_whole_bytes(ty) || !ty.scalar_bits().is_power_of_two() => return None,
            Some(_) if !self.dag.type_of(address).is_vector() => {
                self.plain_access(access, data, address, align)
            }
            _ if !self.has_vectors || ty.lanes() > MAX_LANES => return None,
            _ => (self.in_a_row(access))
                .or_else(|| self.with_known_lanes(access))
                .or_else(|| self.store_chosen_lanes(access))
                .or_else(|| self.target.vector_idiom(self.dag, node))?,
        };
        self.replace_results(node, loads.then_some(result).as_slice());
        Some(())
    }

    /// Loads a value of the type of `data`, or stores it.
    fn plain_access(&mut self, access: Access, data: Value, address: Value, align: Align) -> Value {
        if access.loads {
            return self.dag.load(self.dag.type_of(data), address, Memory::plain(align));
        }
        self.dag.store(data, address, Memory::plain(align));
        data
    }

    fn masked_access(&mut self, Access { op, align, loads, address, mask, data }: Access) -> Value {
        if loads {
            return self.dag.node(Opcode::Masked(op, align), self.dag.type_of(data), &[address, mask, data]);
        }
        self.dag.push(Opcode::Masked(op, align), Type::VOID, &[data, address, mask]);
        data
    }

    /// The number in each lane of a constant.
    fn numbers(&self, value: Value) -> Option<impl Iterator<Item = Option<i64>> + use<'_>> {
        let (cx, constant) = (self.dag.cx(), value.as_const()?);
        Some(
            (0..cx.const_type(constant).lanes())
                .map(move |lane| cx.as_i64(cx.element(constant, lane.into())?)),
        )
    }

    /// The lanes that a constant mask has on.
    fn lanes_on(&self, mask: Value) -> Option<u64> {
        (0..)
            .zip(self.numbers(mask)?)
            .try_fold(0, |set, (lane, bit)| Some(set | u64::from(bit? != 0) << lane))
    }

    /// A gather or scatter whose addresses follow one another.
    fn in_a_row(&mut self, access: Access) -> Option<Value> {
        let [base, offsets] = self.matches(access.address, Opcode::Binary(BinaryOp::Add))?;
        let ([base], bytes) =
            (self.matches(base, Opcode::Splat)?, i64::from(self.dag.type_of(access.data).scalar_bits() / 8));
        let start = self.numbers(offsets)?.next()??;
        (0..)
            .zip(self.numbers(offsets)?)
            .all(|(lane, offset)| offset == start.checked_add(lane * bytes))
            .then_some(())?;
        let op = if access.loads { Intrinsic::MaskedLoad } else { Intrinsic::MaskedStore };
        (self.dag.type_of(base) == self.dag.pointer_type()).then(|| {
            let (address, align) = (self.dag.offset(base, start), access.align.at_offset(bytes as u64));
            self.masked_access(Access { op, align, address, ..access })
        })
    }

    fn with_known_lanes(&mut self, access: Access) -> Option<Value> {
        let Access { op, align, loads, address, mask, data } = access;
        let (ty, on) = (self.dag.type_of(data), self.lanes_on(mask).filter(|&on| on != 0)?);
        let is_contiguous = matches!(op, Intrinsic::MaskedLoad | Intrinsic::MaskedStore);
        let (first, ends) = (on.trailing_zeros(), 1 | 1 << (ty.lanes() - 1));
        if is_contiguous && members(on).count() == 1 {
            let offset = first * ty.scalar_bits() / 8;
            let (address, lane) =
                (self.dag.offset(address, offset.into()), self.dag.extract_lane(data, first));
            let lane = self.plain_access(access, lane, address, align.at_offset(offset.into()));
            let index = self.dag.int(self.dag.pointer_type(), first.into());
            return Some(if loads {
                self.dag.node(Opcode::InsertElement, ty, &[data, lane, index])
            } else {
                data
            });
        } else if !loads {
            let data = self.with_same_lanes(data, on, 1).filter(|_| on != all_lanes(ty))?;
            return Some(self.masked_access(Access { data, ..access }));
        }
        let whole = match self.matches(address, Opcode::Splat) {
            Some([address]) if self.dag.type_of(address) == self.dag.pointer_type() => {
                let lane = self.dag.load(ty.scalar(), address, Memory::plain(align));
                self.dag.splat(ty, lane)
            }
            // What lies between two lanes of one small vector can be read too.
            _ if is_contiguous && on & ends == ends && self.is_legal(ty) => {
                self.dag.load(ty, address, Memory::plain(align))
            }
            _ => return None,
        };
        Some(self.dag.select(mask, whole, data))
    }

    /// A store of a choice by its own mask stores the first of the two.
    fn store_chosen_lanes(&mut self, access: Access) -> Option<Value> {
        let [condition, data] = self.matches(access.data, Opcode::Select).filter(|_| !access.loads)?;
        (condition == access.mask).then(|| self.masked_access(Access { data, ..access }))
    }

    /// A choice by the mask of a load, between it and a constant, is that load's own choice.
    pub(crate) fn select_into_masked_load(&mut self, node: Node) -> Option<Value> {
        let [condition, loaded, other] = self.args(node);
        let load = loaded.as_node().filter(|_| self.has_one_use(loaded) && other.as_const().is_some())?;
        (matches!(self.dag.opcode(load), Opcode::Masked(..)) && self.args::<2>(load)[1] == condition).then(
            || {
                self.buffers.dying.push(self.dag.operand(load, 2));
                self.dag.set_operand(load, 2, other);
                loaded
            },
        )
    }
}
