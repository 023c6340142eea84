//! Objects of exact sizes, so that an access which strays or overstates its alignment is caught.

use quillon_ir::{Align, ApInt, BinaryOp, Flags, Intrinsic, Op, RmwOp, Type};

use super::values::apply;
use super::{Evaluator, Lane, Lanes, Stop, defined};
use crate::{Node, Opcode};

/// Objects are this far apart.
const SPACING: u64 = 1 << 16;

pub(super) struct Object {
    start: u64,
    bytes: Lanes,
}

impl Evaluator<'_, '_> {
    /// Makes an object of poison that has just the given alignment, and gives its address.
    pub fn allocate(&mut self, size: u64, align: Align) -> Lanes {
        assert!(size + align.bytes() < SPACING, "an object of {size} bytes");
        let start = self.objects.len() as u64 * SPACING + align.bytes();
        self.objects.push(Object { start, bytes: vec![None; size as usize] });
        vec![Some(ApInt::from_u64(self.dag.pointer_type().bits(), start))]
    }

    fn bytes(&mut self, address: &Lane, ty: Type, align: Align) -> Result<&mut [Lane], Stop> {
        let address = defined(address)?;
        if !address.is_multiple_of(align.bytes()) {
            return Err(Stop::Undefined("a misaligned access"));
        }
        let bytes = self.objects.get_mut((address / SPACING) as usize).and_then(|object| {
            let offset = address.checked_sub(object.start)? as usize;
            object.bytes.get_mut(offset..offset + ty.bits().div_ceil(8) as usize)
        });
        bytes.ok_or(Stop::Undefined("an access outside an object"))
    }

    /// Reads a value.
    pub fn load(&mut self, ty: Type, address: &Lane, align: Align) -> Result<Lanes, Stop> {
        let mut bytes = self.bytes(address, ty, align)?.to_vec();
        let (mut width, padded) = (8, 8 * bytes.len() as u32);
        if padded != ty.bits() {
            (bytes, width) = (
                vec![self.regroup(&bytes, 8, padded, 1)[0].as_ref().map(|bits| bits.trunc(ty.bits()))],
                ty.bits(),
            );
        }
        Ok(self.regroup(&bytes, width, ty.scalar_bits(), ty.lanes()))
    }

    /// Writes a value.
    pub fn store(&mut self, ty: Type, value: &[Lane], address: &Lane, align: Align) -> Result<(), Stop> {
        let size = ty.bits().div_ceil(8);
        let bytes = if 8 * size == ty.bits() {
            self.regroup(value, ty.scalar_bits(), 8, size)
        } else {
            let padded = self.regroup(value, ty.scalar_bits(), ty.bits(), 1)[0]
                .as_ref()
                .map(|bits| bits.zext(8 * size));
            self.regroup(&[padded], 8 * size, 8, size)
        };
        self.bytes(address, ty, align)?.clone_from_slice(&bytes);
        Ok(())
    }

    /// Gives the old value and whether it was replaced.
    pub(super) fn compare_exchange(
        &mut self,
        ty: Type,
        [address, expected, new]: [&Lanes; 3],
        align: Align,
    ) -> Result<Vec<Lanes>, Stop> {
        let old = self.load(ty, &address[0], align)?;
        if old[0].is_none() || expected[0].is_none() {
            return Err(Stop::Undefined("comparing poison in memory"));
        } else if old == *expected {
            self.store(ty, new, &address[0], align)?;
        }
        let success = vec![Some(ApInt::from_bool(old == *expected))];
        Ok(vec![old, success])
    }

    /// The results of a node, if it touches memory.
    pub(super) fn access(&mut self, node: Node, operands: &[Lanes]) -> Option<Result<Vec<Lanes>, Stop>> {
        let (dag, ty) = (self.dag, self.dag.ty(node));
        let resized = |lanes: &[Lane], bits| vec![lanes[0].as_ref().map(|lane| lane.zext(bits))];
        Some(match (dag.opcode(node), operands) {
            (Opcode::Fence(..) | Opcode::Intrinsic(quillon_ir::Intrinsic::LifetimeEnd), _) => Ok(Vec::new()),
            (Opcode::Load(memory), [address]) => {
                self.load(ty, &address[0], memory.access.align).map(|value| vec![value])
            }
            (Opcode::Store(memory), [value, address]) => self
                .store(dag.type_of(dag.operand(node, 0)), value, &address[0], memory.access.align)
                .map(|()| Vec::new()),
            (Opcode::NarrowLoad(bytes, memory), [address]) => {
                let narrow = self.load(Type::int(8 * u32::from(bytes)), &address[0], memory.access.align);
                narrow.map(|narrow| vec![resized(&narrow, ty.bits())])
            }
            (Opcode::NarrowStore(bytes, memory), [value, address]) => {
                let bits = 8 * u32::from(bytes);
                self.store(Type::int(bits), &resized(value, bits), &address[0], memory.access.align)
                    .map(|()| Vec::new())
            }
            (Opcode::CmpXchg(memory), [address, expected, new]) => {
                self.compare_exchange(ty, [address, expected, new], memory.access.align)
            }
            (Opcode::CmpXchgPair(memory), [address, halves @ ..]) => {
                let width = dag.ty(dag.result(node, 1)).bits();
                let [expected, new] = [0, 2].map(|low| {
                    vec![
                        halves[low][0]
                            .as_ref()
                            .zip(halves[low + 1][0].as_ref())
                            .map(|(low, high)| high.concat(low)),
                    ]
                });
                self.compare_exchange(Type::int(2 * width), [address, &expected, &new], memory.access.align)
                    .map(|results| {
                        let half =
                            |offset| vec![results[0][0].as_ref().map(|old| old.extract_bits(offset, width))];
                        vec![results[1].clone(), half(0), half(width)]
                    })
            }
            (Opcode::AtomicRmw(op, memory), [address, value]) => {
                self.load(ty, &address[0], memory.access.align).and_then(|old| {
                    let new: Result<Lanes, Stop> =
                        old.iter().zip(value).map(|(old, value)| updated(op, ty, old, value)).collect();
                    self.store(ty, &new?, &address[0], memory.access.align).map(|()| vec![old])
                })
            }
            (Opcode::Masked(op, align), [address, mask, data]) if ty != Type::VOID => {
                self.masked(op, ty, [address, mask, data], align, true)
            }
            (Opcode::Masked(op, align), [data, address, mask]) => {
                self.masked(op, dag.type_of(dag.operand(node, 0)), [address, mask, data], align, false)
            }
            _ => return None,
        })
    }

    fn masked(
        &mut self,
        op: Intrinsic,
        ty: Type,
        [address, mask, data]: [&Lanes; 3],
        align: Align,
        loads: bool,
    ) -> Result<Vec<Lanes>, Stop> {
        use Intrinsic::*;
        let (mut result, mut taken) = (data.clone(), 0);
        for (index, lane) in result.iter_mut().enumerate() {
            if defined(&mask[index])? == 0 {
                continue;
            }
            let (base, position) = match op {
                MaskedGather | MaskedScatter => (&address[index], 0),
                MaskedLoad | MaskedStore => (&address[0], index as u32),
                _ => (&address[0], taken),
            };
            let offset = position * ty.scalar_bits().div_ceil(8);
            let (place, align) =
                (base.as_ref().map(|base| base.plus(offset.into())), align.at_offset(offset.into()));
            match loads {
                true => *lane = self.load(ty.scalar(), &place, align)?.remove(0),
                false => self.store(ty.scalar(), std::slice::from_ref(lane), &place, align)?,
            }
            taken += 1;
        }
        Ok(vec![result])
    }
}

/// What an `atomicrmw` writes.
fn updated(op: RmwOp, ty: Type, old: &Lane, value: &Lane) -> Result<Lane, Stop> {
    let (Some(a), Some(b)) = (old, value) else { return Ok(value.clone().filter(|_| op == RmwOp::Xchg)) };
    let intrinsic = |name: &str| Intrinsic::from_name(name).map(Op::intrinsic);
    let same_as = match op {
        RmwOp::Xchg => return Ok(value.clone()),
        RmwOp::Nand => return Ok(Some(!(a & b))),
        RmwOp::UIncWrap => return Ok(Some(if a.ult(b) { a.plus(1) } else { ApInt::zero(a.width()) })),
        RmwOp::UDecWrap => return Ok(Some(if a.is_zero() || b.ult(a) { b.clone() } else { a.plus(-1) })),
        RmwOp::USubCond => return Ok(Some(if a.ult(b) { a.clone() } else { a - b })),
        RmwOp::USubSat => intrinsic("usub.sat"),
        RmwOp::Max | RmwOp::Min => intrinsic(&format!("s{}", op.name())),
        RmwOp::FMax | RmwOp::FMin => intrinsic(&format!("{}num", &op.name()[1..])),
        RmwOp::FMaximum | RmwOp::FMinimum => intrinsic(&op.name()[1..]),
        _ => intrinsic(op.name()).or(BinaryOp::from_name(op.name()).map(Op::Binary)),
    };
    let Some(quillon_ir::Meaning::Lanewise(op)) = same_as.and_then(|op| op.meaning(Flags::empty(), |_| 0))
    else {
        unreachable!("`{}` is arithmetic", op.name())
    };
    apply(op, &[(ty, old), (ty, value)], ty)
}
