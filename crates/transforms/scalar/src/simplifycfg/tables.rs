//! Switches that only choose constants become arithmetic, shifts of a bitmap, or loads from a table.

use quillon_arith::ApInt;
use quillon_editing::{copy_phi_entries, remove_phi_entries};
use quillon_ir::{
    AttrPlace, BinaryOp, Block, Builder, Const, Context, Flags, Function, Global, GlobalId, Inst,
    IntPredicate, Linkage, Module, Op, Type, UnnamedAddr, Value,
};

use super::switches::{add_entries, arrival, case_numbers};
use super::{Fired, Simplifier};
use crate::folding::Folding;
use crate::shapes::{Operands, Switch, is_dead_end, set_weights};

const MIN_CASES: usize = 3;
/// The least share of a table's entries, in percent, that cases must fill, unless it is a bitmap.
const MIN_DENSITY: usize = 40;
const BITMAP_BITS: usize = 64;

/// How one phi's value follows from the index of the case.
enum Lookup {
    Same(Value),
    Linear { first: ApInt, step: ApInt },
    Bitmap(u64),
    Array(Vec<Const>),
}

impl Lookup {
    /// The cheapest way to get entries of type `ty`, of which the missing ones do not matter.
    fn choose(cx: &Context, ty: Type, entries: &[Option<Value>]) -> Option<Self> {
        let is_relevant = |value: &Value| !value.as_const().is_some_and(|constant| cx.is_poison(constant));
        let present =
            || (0..).zip(entries).filter_map(|(index, entry)| Some((index, entry.filter(is_relevant)?)));
        let Some((_, any)) = present().next() else { return Some(Self::Same(cx.poison(ty).into())) };
        if present().all(|(_, value)| value == any) {
            return Some(Self::Same(any));
        }
        // An entry that is undef may be anything but poison.
        let defined =
            |value: Value| value.as_const().map(|c| if cx.is_undef_or_poison(c) { cx.zero(ty) } else { c });
        let constants: Vec<Const> =
            entries.iter().map(|entry| entry.map_or(Some(cx.zero(ty)), defined)).collect::<Option<_>>()?;
        let numbers: Option<Vec<ApInt>> = constants.iter().map(|&constant| cx.as_int(constant)).collect();
        if let Some(numbers) = numbers {
            let (first, step) = (numbers[0].clone(), &numbers[1] - &numbers[0]);
            let at = |index: i64| &first + &(&step * &ApInt::from_i64(ty.bits(), index));
            if present().all(|(index, _)| numbers[index as usize] == at(index)) {
                return Some(Self::Linear { first, step });
            }
            if entries.len() * ty.bits() as usize <= BITMAP_BITS {
                return Some(Self::Bitmap(
                    numbers.iter().rev().fold(0, |map, number| map << ty.bits() | number.word(0)),
                ));
            }
        }
        (ty.is_scalar() && cx.bits_of(ty) <= 64).then_some(Self::Array(constants))
    }

    fn build(&self, builder: &mut Builder, ty: Type, index: Value) -> Value {
        let cx = &builder.module.cx;
        match self {
            Self::Same(value) => *value,
            Self::Linear { first, step } => {
                let mut value = builder.resized(index, ty);
                if !step.is_one() {
                    value = builder.binary(BinaryOp::Mul, value, cx.ap_int(ty, step));
                }
                if first.is_zero() {
                    value
                } else {
                    builder.binary(BinaryOp::Add, value, cx.ap_int(ty, first))
                }
            }
            Self::Bitmap(map) => {
                let mut shift = builder.resized(index, Type::I64);
                if ty != Type::I1 {
                    shift = builder.binary(BinaryOp::Mul, shift, cx.int(Type::I64, ty.bits().into()));
                }
                let shifted = builder.binary(BinaryOp::LShr, cx.int(Type::I64, *map as i64), shift);
                builder.resized(shifted, ty)
            }
            Self::Array(entries) => {
                let table = add_table(builder.module, builder.function.id(), ty, entries);
                let index = builder.resized(index, Type::I64);
                let address = builder.gep(ty, Flags::INBOUNDS | Flags::NUW, Const::global(table), &[index]);
                builder.load(ty, address, cx.align_of(ty)).into()
            }
        }
    }
}

/// A private constant that holds the entries, named after its function so that no other thread makes it.
fn add_table(module: &Module, owner: GlobalId, element: Type, entries: &[Const]) -> GlobalId {
    let ty = module.cx.array_type(element, entries.len() as u64);
    let contents = module.cx.aggregate(ty, entries);
    let mut candidates = (0u64..).map(|number| {
        let name = [format!("switch.table.{number}.").as_bytes(), module.global(owner).name()].concat();
        let mut table = Global::variable(&name, ty, Some(contents));
        (table.linkage, table.unnamed_addr) = (Linkage::Private, Some(UnnamedAddr::Global));
        table.align = Some(module.cx.align_of(element));
        table.as_variable_mut().expect("it was made as a variable").is_constant = true;
        module.add_late_global(table)
    });
    candidates
        .find(|&id| quillon_constfold::constant_initializer(module, id) == Some(contents))
        .expect("some name is free")
}

/// For each index, the block from which `join` is entered; `None` where no value matters or no case is.
fn sources_by_index(
    function: &Function,
    block: Block,
    switch: &Switch,
    numbers: &[i64],
    least: i64,
    len: usize,
) -> Vec<Option<Block>> {
    let mut sources = vec![None; len];
    for (case, &number) in switch.cases.iter().zip(numbers) {
        sources[number.abs_diff(least) as usize] = Some(arrival(function, block, case.target).1);
    }
    sources
}

impl Simplifier<'_, '_> {
    pub(super) fn switch_to_table(&mut self, block: Block, switch: &Switch) -> Fired {
        let (module, cx, function) = (self.module, &self.module.cx, &*self.function);
        let (join, _) = arrival(function, block, switch.cases.get(MIN_CASES - 1)?.target);
        (join != block && switch.cases.iter().all(|case| arrival(function, block, case.target).0 == join))
            .then_some(())?;
        let (numbers, tested) = (case_numbers(cx, switch)?, function.type_of(cx, switch.value));
        let (least, greatest) = (*numbers.iter().min()?, *numbers.iter().max()?);
        let len = usize::try_from(greatest.abs_diff(least)).ok()?.checked_add(1)?;
        let is_dense = len <= switch.cases.len() * 100 / MIN_DENSITY;
        ((is_dense || len <= BITMAP_BITS) && tested.bits() <= 64).then_some(())?;
        let has_default = !is_dead_end(function, switch.default);
        let filler = match arrival(function, block, switch.default) {
            (target, source) if target == join => Some(source),
            _ if !has_default || len == switch.cases.len() => None,
            _ => return None,
        };
        let sources = sources_by_index(function, block, switch, &numbers, least, len);
        let lookup_for = |phi: Inst| {
            let mut entries: Vec<_> = function.incoming(phi).map(|(value, source)| (source, value)).collect();
            entries.sort_unstable_by_key(|entry| entry.0);
            let value_from =
                |source| Some(entries[entries.binary_search_by_key(&source, |entry| entry.0).ok()?].1);
            let column: Vec<_> =
                sources.iter().map(|source| source.or(filler).and_then(value_from)).collect();
            Some((function.ty(phi), Lookup::choose(cx, function.ty(phi), &column)?))
        };
        let lookups: Vec<_> = function.phis(join).map(lookup_for).collect::<Option<_>>()?;
        let may_have_arrays = || {
            module.attrs_of(function.id(), AttrPlace::Function).string(cx, "no-jump-tables") != Some(b"true")
                && !module.global(function.id()).name().is_empty()
        };
        let is_allowed = |(_, lookup): &(Type, Lookup)| match lookup {
            Lookup::Same(_) | Lookup::Linear { .. } => true,
            Lookup::Bitmap(_) => self.options.makes_tables,
            Lookup::Array(entries) => {
                self.options.makes_tables
                    && is_dense
                    && may_have_arrays()
                    && entries.iter().all(|&entry| self.cx.target.is_table_entry(module, entry))
            }
        };
        lookups.iter().all(is_allowed).then_some(())?;

        let end = function.terminator(block);
        let mut builder = Builder::before(module, self.function, end);
        let index = match least {
            0 => switch.value,
            _ => builder.binary(BinaryOp::Add, switch.value, cx.int(tested, least.wrapping_neg())),
        };
        let needs_check = has_default && (len as u128) < 1 << tested.bits();
        let check = needs_check.then(|| {
            let is_inside = builder.icmp(IntPredicate::Ult, index, cx.int(tested, len as i64));
            let inside = builder.function.insert_block_after(block);
            builder.position = quillon_ir::Position::End(inside);
            (is_inside, inside)
        });
        let values: Operands =
            lookups.iter().map(|(ty, lookup)| lookup.build(&mut builder, *ty, index)).collect();
        match check {
            None => self.jump_with_values(block, join, &values),
            Some((is_inside, inside)) => {
                builder.jump(join);
                self.before_cutting(block);
                self.skip_cases(block, join);
                copy_phi_entries(self.function, switch.default, block, block);
                for successor in self.function.successors(block).collect::<Vec<_>>() {
                    remove_phi_entries(self.function, block, successor);
                }
                add_entries(self.function, join, &values, inside);
                self.function.redefine(
                    end,
                    Op::Branch,
                    Type::VOID,
                    &[is_inside, inside.into(), switch.default.into()],
                );
                if let Some(default) = switch.default_weight {
                    set_weights(
                        cx,
                        self.function,
                        end,
                        &[switch.cases.iter().map(|case| case.weight).sum(), default],
                    );
                }
            }
        }
        self.cx.count("switches made lookups", 1);
        Some(())
    }
}
