use fastrand::Rng;
use quillon_arith::*;

use crate::{SIGNS, all_ints, flagged_operations, random_int};

fn all_ranges(width: u32) -> Vec<(IntRange, Vec<ApInt>)> {
    let from = |first: ApInt| all_ints(width).map(move |last| IntRange::inclusive(first.clone(), last));
    let partial = all_ints(width).flat_map(from).filter(|range| !range.is_full());
    let ranges = partial.chain([IntRange::full(width), IntRange::empty(width)]);
    ranges.map(|range| (range.clone(), all_ints(width).filter(|x| range.contains(x)).collect())).collect()
}

fn pairs<'a, T>(left: &'a [T], right: &'a [T]) -> impl Iterator<Item = (&'a T, &'a T)> + Clone {
    left.iter().flat_map(move |a| right.iter().map(move |b| (a, b)))
}

#[test]
fn set_operations_are_exact_or_smallest() {
    let ranges = all_ranges(3);
    for ((a, xs), (b, ys)) in pairs(&ranges, &ranges) {
        let both: Vec<_> = all_ints(3).filter(|x| xs.contains(x) && ys.contains(x)).collect();
        let either: Vec<_> = all_ints(3).filter(|x| xs.contains(x) || ys.contains(x)).collect();
        assert_eq!((a.contains_range(b), a.overlaps(b)), (both == *ys, !both.is_empty()));
        for (set, cover, exact) in
            [(both, a.intersect(b), a.exact_intersect(b)), (either, a.union(b), a.exact_union(b))]
        {
            let covers = ranges.iter().filter(|(_, members)| set.iter().all(|x| members.contains(x)));
            let smallest = covers.clone().map(|(_, members)| members.len()).min().unwrap();
            assert!(covers.clone().any(|(range, members)| *range == cover && members.len() == smallest));
            assert_eq!(exact, (smallest == set.len()).then_some(cover), "{a:?} {b:?}");
        }
    }
}

#[test]
fn regions_are_exact() {
    for (range, members) in [1, 2, 4].into_iter().flat_map(all_ranges) {
        let (predicate, bound, offset) = range.to_comparison();
        for x in all_ints(range.width()) {
            assert_eq!((&x + &offset).compare(predicate, &bound), members.contains(&x));
            for p in IntPredicate::ALL {
                assert_eq!(
                    IntRange::allowed_by(p, &range).contains(&x),
                    members.iter().any(|y| x.compare(p, y))
                );
            }
            for op in OverflowOp::ALL {
                let safe = members.iter().all(|y| !op.eval(&x, y).1);
                assert_eq!(IntRange::no_wrap_region(op, &range).contains(&x), safe, "{op:?} {x:?} {range:?}");
            }
        }
    }
}

/// Facts, and some values of which they hold.
struct Sample {
    range: IntRange,
    known: KnownBits,
    values: Vec<ApInt>,
}

fn check_binary(a: &Sample, b: &Sample) {
    let values = pairs(&a.values, &b.values);
    for (op, flags) in flagged_operations() {
        let (range, known) = (a.range.binary(op, &b.range, flags), a.known.binary(op, b.known, flags));
        for (x, y) in values.clone() {
            let Ok(result) = op.eval(x, y, flags) else { continue };
            assert!(range.contains(&result), "{op:?} {flags:?} {:?} {:?}: {range:?}", a.range, b.range);
            assert!(known.admits(&result), "{op:?} {flags:?} {:?} {:?}: {known:?}", a.known, b.known);
            let sign_bits = op.sign_bits(x.width(), x.sign_bits(), y.sign_bits(), Some(y));
            assert!(sign_bits <= result.sign_bits(), "{op:?} {x:?} {y:?}");
        }
    }
    for p in IntPredicate::ALL {
        for claim in [a.range.compare(p, &b.range), a.known.compare(p, b.known)].into_iter().flatten() {
            assert!(values.clone().all(|(x, y)| x.compare(p, y) == claim));
        }
    }
    for op in OverflowOp::ALL {
        let claim = a.range.overflow(op, &b.range);
        assert!(
            claim == Overflow::Maybe
                || values.clone().all(|(x, y)| op.eval(x, y).1 != (claim == Overflow::Never))
        );
    }
}

fn check_unary(Sample { range, known, values }: &Sample) {
    let width = range.width();
    for (x, flags) in
        values.iter().flat_map(|x| [IntFlags::empty(), IntFlags::NSW, IntFlags::all()].map(|f| (x, f)))
    {
        let check =
            |result: Result<ApInt, Fault>, ranged: IntRange, bits: KnownBits, op: &dyn std::fmt::Debug| {
                assert!(
                    result.iter().all(|r| ranged.contains(r) && bits.admits(r)),
                    "{op:?} {range:?} {known:?}"
                );
            };
        for op in IntUnary::ALL.into_iter().filter(|&op| op != IntUnary::SwapBytes || width % 8 == 0) {
            check(op.eval(x, flags), range.unary(op, flags), known.unary(op, flags), &op);
        }
        for (op, to) in
            [(IntCast::Trunc, width.div_ceil(2)), (IntCast::ZExt, width + 2), (IntCast::SExt, width * 2)]
        {
            check(op.eval(x, to, flags), range.cast(op, to, flags), known.cast(op, to, flags), &op);
        }
        for sign in SIGNS {
            check(Ok(x.clone()), IntRange::from_known_bits(*known, sign), range.to_known_bits(), &sign);
        }
    }
}

#[test]
fn facts_hold_for_all_small_values() {
    for width in 1..=3 {
        let ranges = all_ranges(width).into_iter();
        let by_range: Vec<_> = ranges
            .map(|(range, values)| Sample { range, known: KnownBits::unknown(width), values })
            .collect();
        let masks = (0..1 << width).flat_map(|zeros| (0..1 << width).map(move |ones| (zeros, ones)));
        let by_bits: Vec<_> = masks
            .filter(|(zeros, ones)| zeros & ones == 0)
            .map(|(zeros, ones)| KnownBits::new(width, zeros, ones))
            .map(|known| Sample {
                range: IntRange::full(width),
                known,
                values: all_ints(width).filter(|x| known.admits(x)).collect(),
            })
            .collect();
        for samples in [by_range, by_bits] {
            samples.iter().for_each(check_unary);
            pairs(&samples, &samples).for_each(|(a, b)| check_binary(a, b));
        }
    }
}

#[test]
fn facts_hold_for_random_wide_values() {
    let mut rng = Rng::with_seed(7);
    for width in [vec![5; 600], vec![8; 400], [33, 64, 128, 130].repeat(50)].concat() {
        let [a, b] = [(); 2].map(|()| {
            let values = vec![random_int(&mut rng, width), random_int(&mut rng, width)];
            let known = KnownBits::constant(&values[0]).either(KnownBits::constant(&values[1]));
            Sample { range: IntRange::inclusive(values[0].clone(), values[1].clone()), known, values }
        });
        check_unary(&a);
        check_binary(&a, &b);
    }
}

#[test]
fn common_facts_are_precise() {
    let (byte, none) = (KnownBits::unknown(8), IntFlags::empty());
    let constant = |value| KnownBits::from_u128(8, value);
    let show = |known: KnownBits| format!("{known:?}");
    assert_eq!(show(byte.shift_left(3).binary(IntBinary::Add, constant(5), none)), "?????101");
    assert_eq!(show(byte.lshr(5).binary(IntBinary::Mul, constant(12), none)), "0?????00");
    assert_eq!(show(constant(1).binary(IntBinary::Shl, byte.lshr(6), none)), "0000????");
    assert_eq!(show(byte.unary(IntUnary::CountOnes, none)), "0000????");
    let range = |first, last| IntRange::inclusive(ApInt::from_i64(8, first), ApInt::from_i64(8, last));
    assert_eq!(range(-3, 4).binary(IntBinary::Mul, &range(2, 5), none), range(-15, 20));
    assert_eq!(range(0, 127).binary(IntBinary::Add, &range(1, 1), IntFlags::NSW), range(1, 127));
    assert_eq!(IntRange::full(8).binary(IntBinary::SRem, &range(10, 10), none), range(-9, 9));
}
