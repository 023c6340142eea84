//! Finding all that is done with an object, and at which offsets.

use quillon_editing::is_dead;
use quillon_ir::{CastOp, Const, Function, Inst, Intrinsic, Module, Op, Type, Use};

use super::prepare::{Obstacle, has_few_leaves};

/// The longest copy within one object that is taken apart.
const MAX_INNER_COPY: u64 = 64;

/// What an instruction does with some bytes of the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Load(Type),
    Store(Type),
    Fill,
    CopyIn,
    CopyOut,
}

/// One access.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slice {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) inst: Inst,
    pub(super) role: Role,
}

#[derive(Default)]
pub(super) struct Accesses {
    pub(super) slices: Vec<Slice>,
    /// What must be simplified before the slices tell the whole story.
    pub(super) obstacles: Vec<Obstacle>,
    /// The starts and ends of its lifetime.
    pub(super) markers: Vec<Inst>,
    /// The object and the addresses in it, each after its base and with its offset.
    pub(super) addresses: Vec<(Inst, i64)>,
    /// Users that have no effect, or are undefined whenever they run.
    pub(super) void: Vec<Inst>,
    size: u64,
}

impl Accesses {
    /// Lists the users of an object. Gives `None` if it escapes, or is accessed at an unknown offset.
    pub(super) fn collect(&mut self, module: &Module, function: &Function, object: Inst) -> Option<()> {
        self.slices.clear();
        self.obstacles.clear();
        self.markers.clear();
        self.addresses.clear();
        self.void.clear();
        self.size = function.alloca_size(&module.cx, object)?;
        self.addresses.push((object, 0));
        let mut next = 0;
        while let Some(&(address, offset)) = self.addresses.get(next) {
            next += 1;
            for operand in function.uses(address) {
                self.visit(module, function, operand, offset)?;
            }
        }
        self.slices.sort_unstable_by_key(|slice| slice.inst);
        for pair in self.slices.windows(2).filter(|pair| pair[0].inst == pair[1].inst) {
            let bytes = pair[0].end - pair[0].start;
            (bytes <= MAX_INNER_COPY).then_some(())?;
            self.obstacles.push(Obstacle::InnerCopy(pair[0].inst, bytes));
        }
        Some(())
    }

    fn visit(&mut self, module: &Module, function: &Function, operand: Use, offset: i64) -> Option<()> {
        use Intrinsic::*;
        let (cx, Use { user, index }) = (&module.cx, operand);
        let operands = function.operands(user);
        let (role, bytes) = match function.op(user) {
            Op::Load(access) if !access.volatile => (Role::Load(function.ty(user)), 0),
            Op::Store(access) if !access.volatile && index == 1 => {
                (Role::Store(function.type_of(cx, operands[0])), 0)
            }
            Op::Intrinsic(kind @ (Memcpy | MemcpyInline | Memmove | Memset | MemsetInline), _)
                if index < 2 && !function.is_volatile(user) =>
            {
                let role = match (kind, index) {
                    (Memset | MemsetInline, _) => Role::Fill,
                    (_, 0) => Role::CopyIn,
                    _ => Role::CopyOut,
                };
                (role, cx.as_u64(operands[2].as_const()?)?)
            }
            op => {
                match op {
                    Op::Gep(source) if function.ty(user) == Type::PTR => {
                        let step = cx.gep_offset(source, operands[1..].iter().copied())?;
                        self.addresses.push((user, offset.wrapping_add(step)));
                    }
                    Op::Cast(CastOp::Bitcast) if function.ty(user) == Type::PTR => {
                        self.addresses.push((user, offset))
                    }
                    Op::Intrinsic(LifetimeStart | LifetimeEnd, _) => self.markers.push(user),
                    Op::Intrinsic(Assume, _) if operands[0] == Const::TRUE.into() => self.void.push(user),
                    _ if is_dead(module, function, user) => self.void.push(user),
                    Op::Select | Op::Phi => self.obstacles.push(Obstacle::Choice(user)),
                    _ => return None,
                }
                return Some(());
            }
        };
        let bytes = match role {
            Role::Load(ty) | Role::Store(ty) if ty.is_aggregate() => {
                has_few_leaves(cx, ty).then(|| self.obstacles.push(Obstacle::Aggregate(user)))?;
                return Some(());
            }
            Role::Load(ty) | Role::Store(ty) => cx.extent(ty).map(|_| cx.store_size_of(ty))?,
            _ => bytes,
        };
        let start = offset as u64;
        if bytes == 0 || start >= self.size {
            self.void.push(user);
        } else {
            let end = start.checked_add(bytes).filter(|&end| end <= self.size)?;
            self.slices.push(Slice { start, end, inst: user, role });
        }
        Some(())
    }
}
