//! Searches over the bits and bytes of integers, which no rule can express but every graph needs.

use quillon_arith::KnownBits;

use crate::{Graph, Op};

/// How many operations deep the bytes of a value are followed.
const MAX_BYTE_DEPTH: u32 = 12;

/// A mask of the lowest `count` bits.
#[inline]
pub fn low_bits(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// The bits that carries can bring into `demanded`.
fn and_below(demanded: u128) -> u128 {
    low_bits(128 - demanded.leading_zeros())
}

fn number<G: Graph>(graph: &G, value: G::Value) -> Option<u128> {
    graph.int(value)?.to_u128()
}

fn width<G: Graph>(graph: &G, value: G::Value) -> u32 {
    graph.width(graph.ty(value))
}

/// The bits of one operand that the `demanded` bits of `value` depend on, if its flags are dropped.
#[inline]
pub fn demanded_of_operand<G: Graph>(
    graph: &G,
    value: G::Value,
    index: usize,
    demanded: u128,
) -> Option<u128> {
    let op = Some(graph.op(value)).filter(|op| index < op.arity())?;
    let width = Some(width(graph, graph.operand(value, 0))).filter(|&width| width <= KnownBits::MAX_WIDTH)?;
    let all = low_bits(width);
    let constant = || number(graph, graph.operand(value, 1)).filter(|_| index == 0);
    let amount = || constant().filter(|&amount| amount < width.into());
    let sign_if = |needed: bool| u128::from(needed) << (width - 1);
    Some(match op {
        Op::Trunc | Op::ZExt => demanded & all,
        Op::SExt => demanded & all | sign_if(demanded > all),
        Op::And => demanded & constant().unwrap_or(all),
        Op::Or => demanded & !constant().unwrap_or(0),
        Op::Xor => demanded,
        Op::Add | Op::Sub | Op::Mul => and_below(demanded),
        Op::Shl => demanded >> amount()?,
        Op::LShr => demanded << amount()? & all,
        Op::AShr => demanded << amount()? & all | sign_if(demanded > all >> amount()?),
        _ => return None,
    })
}

/// A value that `value` is made from, and that equals it in the `demanded` bits.
#[inline]
pub fn equivalent_in_bits<G: Graph>(graph: &mut G, value: G::Value, demanded: u128) -> Option<G::Value> {
    let op = Some(graph.op(value)).filter(|op| op.arity() == 2)?;
    let [a, b] = [0, 1].map(|index| graph.operand(value, index));
    let is_clear = |graph: &mut G, value, mask: u128| mask & !graph.known_bits(value).zeros() == 0;
    let mask = match op {
        Op::And => return number(graph, b).filter(|mask| demanded & !mask == 0).map(|_| a),
        Op::Sub => return is_clear(graph, b, and_below(demanded)).then_some(a),
        Op::AShr | Op::LShr if graph.op(a) == Op::Shl && graph.operand(a, 1) == b => {
            let kept = width(graph, value) - graph.int(b)?.clamp_to_u32(width(graph, value));
            return (demanded <= low_bits(kept)).then(|| graph.operand(a, 0));
        }
        Op::Or | Op::Xor => demanded,
        Op::Add => and_below(demanded),
        _ => return None,
    };
    if is_clear(graph, b, mask) {
        Some(a)
    } else {
        (graph.op(b) != Op::Const && is_clear(graph, a, mask)).then_some(b)
    }
}

/// An operation that is cheaper than that of `value`, and gives the same `demanded` bits from its operands.
#[inline]
pub fn weaker_operation<G: Graph>(graph: &G, value: G::Value, demanded: u128) -> Option<Op> {
    match graph.op(value) {
        Op::SExt => (demanded <= low_bits(width(graph, graph.operand(value, 0)))).then_some(Op::ZExt),
        Op::AShr => {
            let amount = number(graph, graph.operand(value, 1)).filter(|&amount| amount < 128)?;
            (demanded <= low_bits(width(graph, value)) >> amount).then_some(Op::LShr)
        }
        _ => None,
    }
}

/// One byte of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Byte<Value> {
    /// The value.
    pub source: Value,
    /// Which of its bytes, counting from the least significant.
    pub index: u8,
}

/// Where each byte of an integer comes from, least significant first. `None` is zero.
pub type Bytes<Value> = [Option<Byte<Value>>; 8];

/// The bytes of an operation that only moves or clears whole bytes, in each lane of up to 64 bits.
///
/// They are followed back through the like operations that have no other use.
pub fn moved_bytes<G: Graph>(graph: &G, value: G::Value) -> Option<Bytes<G::Value>> {
    moved(graph, value, byte_count(graph, value)?, MAX_BYTE_DEPTH)
}

fn byte_count<G: Graph>(graph: &G, value: G::Value) -> Option<usize> {
    Some(width(graph, value) as usize).filter(|&bits| bits <= 64 && bits % 8 == 0).map(|bits| bits / 8)
}

fn pick<V>(len: usize, byte_at: impl Fn(usize) -> Option<Byte<V>>) -> Bytes<V> {
    std::array::from_fn(|at| if at < len { byte_at(at) } else { None })
}

fn moved<G: Graph>(graph: &G, value: G::Value, len: usize, depth: u32) -> Option<Bytes<G::Value>> {
    let operand = |index| {
        let source = graph.operand(value, index);
        let len = byte_count(graph, source).filter(|_| graph.op(source) != Op::Const)?;
        let inner = (depth > 0 && graph.has_one_use(source)).then(|| moved(graph, source, len, depth - 1));
        Some(inner.flatten().unwrap_or_else(|| pick(len, |at| Some(Byte { source, index: at as u8 }))))
    };
    let constant = |index| number(graph, graph.operand(value, index));
    let distance = |index| {
        constant(index).filter(|&bits| bits % 8 == 0 && bits < 8 * len as u128).map(|bits| bits as usize / 8)
    };
    Some(match graph.op(value) {
        Op::ZExt | Op::Trunc => operand(0).map(|a| pick(len, |at| a[at]))?,
        Op::BSwap => operand(0).map(|a| pick(len, |at| a[len - 1 - at]))?,
        Op::FShl => {
            let (by, high, low) = (distance(2)?, operand(0)?, operand(1)?);
            pick(len, |at| if at < by { low[len - by + at] } else { high[at - by] })
        }
        Op::Shl => {
            let (by, a) = (distance(1)?, operand(0)?);
            pick(len, |at| a[at.checked_sub(by)?])
        }
        Op::LShr => {
            let (by, a) = (distance(1)?, operand(0)?);
            pick(len, |at| *a.get(at + by)?)
        }
        Op::And => {
            let mask = Some(constant(1)?.to_le_bytes());
            let (mask, a) =
                (mask.filter(|mask| mask.iter().all(|&part| matches!(part, 0 | 0xff)))?, operand(0)?);
            pick(len, |at| a[at].filter(|_| mask[at] != 0))
        }
        Op::Or => {
            let (a, b) = (operand(0)?, operand(1)?);
            (0..len).all(|at| a[at].is_none() || b[at].is_none()).then(|| pick(len, |at| a[at].or(b[at])))?
        }
        _ => return None,
    })
}

/// The least significant of some bytes, if they are neighbours in one value and in reverse order.
pub fn reversed_run<Value: Copy + Eq>(run: &[Option<Byte<Value>>]) -> Option<Byte<Value>> {
    let lowest = (*run.last()?)?;
    let expected = (lowest.index..).map(|index| Some(Byte { index, ..lowest }));
    run.iter().rev().zip(expected).all(|(&byte, expected)| byte == expected).then_some(lowest)
}
