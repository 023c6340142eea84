use fastrand::Rng;
use quillon_arith::*;

use crate::{SIGNS, all_ints, flagged_operations, random_int};

/// What Rust's own integers say about `a op b`.
macro_rules! native {
    ($name:ident, $u:ty, $s:ty) => {
        fn $name(op: IntBinary, a: u128, b: u128, flags: IntFlags) -> Result<u128, Fault> {
            use IntBinary::*;
            let (a, b, x, y) = (a as $u, b as $u, a as $s, b as $s);
            let n = (b % <$u>::BITS as $u) as u32;
            let (unsigned_wrap, signed_wrap) = match op {
                Add => (a.checked_add(b).is_none(), x.checked_add(y).is_none()),
                Sub => (a.checked_sub(b).is_none(), x.checked_sub(y).is_none()),
                Mul => (a.checked_mul(b).is_none(), x.checked_mul(y).is_none()),
                _ => (a << n >> n != a, x << n >> n != x),
            };
            let high = |a: $u, b: $u| a.carrying_mul(b, 0).1;
            let undefined = Fault::Undefined;
            let result = match op {
                Add => a.wrapping_add(b),
                Sub => a.wrapping_sub(b),
                Mul => a.wrapping_mul(b),
                UDiv => a.checked_div(b).ok_or(undefined)?,
                SDiv => x.checked_div(y).ok_or(undefined)? as $u,
                URem => a.checked_rem(b).ok_or(undefined)?,
                SRem => x.checked_rem(y).ok_or(undefined)? as $u,
                UShlSat if unsigned_wrap => <$u>::MAX,
                SShlSat if signed_wrap => x.saturating_mul(<$s>::MAX).saturating_mul(2) as $u,
                Shl | UShlSat | SShlSat => a << n,
                LShr => a >> n,
                AShr => (x >> n) as $u,
                And => a & b,
                Or => a | b,
                Xor => a ^ b,
                UMin => a.min(b),
                UMax => a.max(b),
                SMin => x.min(y) as $u,
                SMax => x.max(y) as $u,
                UAddSat => a.saturating_add(b),
                SAddSat => x.saturating_add(y) as $u,
                USubSat => a.saturating_sub(b),
                SSubSat => x.saturating_sub(y) as $u,
                UMulHigh => high(a, b),
                SMulHigh => high(a, b).wrapping_sub(b * (x < 0) as $u).wrapping_sub(a * (y < 0) as $u),
                UAbsDiff => a.abs_diff(b),
                SAbsDiff => x.abs_diff(y),
                RotateLeft => a.rotate_left(n),
                RotateRight => a.rotate_right(n),
                CarrylessMul => (0..<$u>::BITS).fold(0, |sum, i| sum ^ a.wrapping_mul(b & 1 << i)),
            };
            let inexact = if op.is_shift() { result << n != a } else { result.wrapping_mul(b) != a };
            let poison = op.is_shift() && b != n as $u
                || flags.contains(IntFlags::NUW) && unsigned_wrap
                || flags.contains(IntFlags::NSW) && signed_wrap
                || flags.contains(IntFlags::EXACT) && inexact
                || flags.contains(IntFlags::DISJOINT) && a & b != 0;
            if poison { Err(Fault::Poison) } else { Ok(result as u128) }
        }
    };
}
native!(native8, u8, i8);
native!(native64, u64, i64);
native!(native128, u128, i128);

#[test]
fn binary_operations_match_the_hardware() {
    let mut rng = Rng::with_seed(1);
    for (width, native) in [(8, native8 as fn(_, _, _, _) -> _), (64, native64), (128, native128)] {
        for _ in 0..1000 {
            let (a, b) = (random_int(&mut rng, width), random_int(&mut rng, width));
            for (op, flags) in flagged_operations() {
                let expected = native(op, a.to_u128().unwrap(), b.to_u128().unwrap(), flags);
                assert_eq!(
                    op.eval(&a, &b, flags),
                    expected.map(|r| ApInt::new(width, r)),
                    "{op:?} {flags:?} {a:?} {b:?}"
                );
            }
        }
    }
}

#[test]
fn wide_integers_agree_with_inline_ones() {
    use IntBinary::*;
    let (mut rng, none) = (Rng::with_seed(2), IntFlags::empty());
    for _ in 0..300 {
        let (a, b) = (random_int(&mut rng, 100), random_int(&mut rng, 100));
        for op in [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor, UMin, SMax] {
            let wide = op.eval(&a.extend(200, op.signedness()), &b.extend(200, op.signedness()), none);
            if let Ok(narrow) = op.eval(&a, &b, none) {
                assert_eq!(wide.map(|wide| wide.trunc(100)), Ok(narrow), "{op:?} {a:?} {b:?}");
            }
        }
        assert_eq!(a.concat(&b).reverse_bits(), b.reverse_bits().concat(&a.reverse_bits()));
        assert_eq!(a.sext(200).sign_bits(), a.sign_bits() + 100);
    }
}

#[test]
fn text_and_bytes_round_trip() {
    let mut rng = Rng::with_seed(3);
    for width in (1..260).chain(1..260) {
        let a = random_int(&mut rng, width);
        assert_eq!(ApInt::parse_decimal(width, &a.to_string()).as_ref(), Some(&a));
        assert_eq!(ApInt::parse_decimal(width, &a.display_unsigned().to_string()).as_ref(), Some(&a));
        assert_eq!(ApInt::parse_radix(width, &format!("{a:X}"), 16).as_ref(), Some(&a));
        assert_eq!(ApInt::from_le_bytes(width, &a.to_le_bytes()), a);
        let odd = &a | ApInt::one(width);
        assert!((odd.multiplicative_inverse().unwrap() * odd).is_one());
    }
    for bad in ["", "-", "1_0", "+1", "--1", "1a"] {
        assert_eq!((ApInt::parse_decimal(8, bad), ApInt::parse_decimal(200, bad)), (None, None));
    }
    assert_eq!(ApInt::new(48, 0x0102_0304_0506).swap_bytes(), ApInt::new(48, 0x0605_0403_0201));
    assert_eq!(size_of::<ApInt>(), 32);
}

#[test]
fn algebraic_properties_hold() {
    let (ints, none) = (all_ints(3), IntFlags::empty());
    for (op, a) in IntBinary::ALL.into_iter().flat_map(|op| ints.clone().map(move |a| (op, a))) {
        let eval = |a: &ApInt, b: &ApInt| op.eval(a, b, none).unwrap();
        assert!(op.identity(3).is_none_or(|identity| eval(&a, &identity) == a), "{op:?}");
        assert!(op.absorbing(3).is_none_or(|absorbing| eval(&a, &absorbing) == absorbing), "{op:?}");
        for b in ints.clone() {
            assert!(!op.is_commutative() || eval(&a, &b) == eval(&b, &a), "{op:?}");
            let regroups = |c| eval(&eval(&a, &b), &c) == eval(&a, &eval(&b, &c));
            assert!(!op.is_associative() || ints.clone().all(regroups), "{op:?}");
        }
    }
}

#[test]
fn predicates_relate_as_they_claim() {
    for (a, b) in all_ints(2).flat_map(|a| all_ints(2).map(move |b| (a.clone(), b))) {
        for p in IntPredicate::ALL {
            let holds = a.compare(p, &b);
            assert_eq!((!holds, holds), (a.compare(p.inverse(), &b), b.compare(p.swapped(), &a)));
            let agrees = |q| p.implies(q).is_none_or(|result| result == a.compare(q, &b));
            assert!(!holds || IntPredicate::ALL.into_iter().all(agrees));
        }
    }
}

#[test]
fn fixed_point_rounds_down_and_clamps() {
    let eval = |divide, saturating, a, b| {
        let op = FixedPoint { divide, signedness: Signedness::Signed, saturating };
        op.eval(&ApInt::from_i64(4, a), &ApInt::from_i64(4, b), 1).map(|r| r.to_i64().unwrap())
    };
    assert_eq!(eval(false, false, 3, -3), Ok(-5));
    assert_eq!(eval(false, false, 7, 7), Err(Fault::Undefined));
    assert_eq!(eval(false, true, 7, -7), Ok(-8));
    assert_eq!(eval(true, false, -3, 4), Ok(-2));
    assert_eq!(eval(true, true, -8, -1), Ok(7));
    assert_eq!(eval(true, true, 1, 0), Err(Fault::Undefined));
}

fn check_magic(divisor: &ApInt, dividends: impl Iterator<Item = ApInt>) {
    let width = divisor.width();
    let unsigned = [0, 1, 3].map(|zeros| (zeros, UnsignedMagic::new(divisor, zeros)));
    let signed = SignedMagic::new(divisor);
    assert_eq!(unsigned[0].1.is_some(), divisor.active_bits() > 1);
    assert_eq!(signed.is_some(), divisor.abs().active_bits() > 1);
    let high = |a: &ApInt, b: &ApInt, sign| a.widening_mul(b, sign).extract_bits(width, width);
    for n in dividends {
        for magic in unsigned.iter().filter(|m| n.leading_zeros() >= m.0).filter_map(|m| m.1.as_ref()) {
            let q = high(&n.lshr(magic.pre_shift), &magic.multiplier, SIGNS[0]);
            let q = if magic.add { (&n - &q).lshr(1) + q } else { q };
            assert_eq!(Some(q.lshr(magic.post_shift)), n.udiv(divisor), "{n:?} / {divisor:?}");
        }
        if let Some(magic) = &signed {
            let q = high(&n, &magic.multiplier, SIGNS[1]);
            let q = if magic.add { q + &n } else { q }.ashr(magic.shift) + n.lshr(width - 1);
            assert_eq!(Some(if magic.negate { -q } else { q }), n.sdiv(divisor), "{n:?} / {divisor:?}");
        }
    }
}

#[test]
fn magic_numbers_divide() {
    for width in 1..=8 {
        all_ints(width).for_each(|divisor| check_magic(&divisor, all_ints(width)));
    }
    let mut rng = Rng::with_seed(4);
    for width in [32, 64, 128].repeat(40) {
        check_magic(&random_int(&mut rng, width), (0..30).map(|_| random_int(&mut rng, width)));
    }
    let by_ten = UnsignedMagic::new(&ApInt::new(32, 10), 0).unwrap();
    assert_eq!((by_ten.multiplier.to_u64(), by_ten.post_shift, by_ten.add), (Some(0xcccc_cccd), 3, false));
}
