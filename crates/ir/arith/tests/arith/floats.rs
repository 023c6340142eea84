use fastrand::Rng;
use quillon_arith::*;

use crate::{SIGNS, random_int};

fn random_float(rng: &mut Rng, format: FloatFormat) -> ApFloat {
    match rng.u8(..8) {
        0 => [ApFloat::zero, ApFloat::infinity, ApFloat::largest, ApFloat::smallest_normal][rng.usize(..4)](
            format,
        ),
        1 | 2 => ApFloat::from_f64(format, f64::from(rng.i8(..)) / 4.0),
        3 => ApFloat::from_f64(format, rng.f64()).ldexp(rng.i32(-10..130)),
        _ => ApFloat::from_int_bits(format, &random_int(rng, format.bits())),
    }
    .with_sign(rng.bool())
}

/// Processors differ in which NaN they produce.
#[track_caller]
fn assert_same(ours: ApFloat, hardware: impl Into<ApFloat>, operands: impl std::fmt::Debug) {
    let hardware = hardware.into();
    assert!(
        ours == hardware || ours.is_nan() && hardware.is_nan(),
        "{operands:?}: {ours:?}, not {hardware:?}"
    );
}

macro_rules! matches_hardware {
    ($name:ident, $float:ty, $format:ident) => {
        #[test]
        fn $name() {
            use {FloatBinary::*, FloatUnary::*};
            let (mut rng, format) = (Rng::with_seed(5), FloatFormat::$format);
            for _ in 0..3000 {
                let operands @ [a, b, c] = [(); 3].map(|()| random_float(&mut rng, format));
                let [x, y, z] = operands.map(|value| <$float>::from_bits(value.to_bits() as _));
                for (op, expected) in
                    [(Add, x + y), (Sub, x - y), (Mul, x * y), (Div, x / y), (CopySign, x.copysign(y))]
                {
                    assert_same(op.eval(a, b), expected, (op, a, b));
                }
                let unary =
                    [-x, x.abs(), x.sqrt(), x.floor(), x.ceil(), x.trunc(), x.round(), x.round_ties_even()];
                for (op, expected) in
                    [Neg, Abs, Sqrt, Floor, Ceil, Trunc, Round, RoundEven].into_iter().zip(unary)
                {
                    assert_same(op.eval(a), expected, (op, a));
                }
                assert_same(Rem.eval(a, b), x % y, operands);
                assert_same(a.mul_add(b, c), x.mul_add(y, z), operands);
                assert_same(a.convert(FloatFormat::Single), x as f32, a);
                assert_same(a.convert(FloatFormat::Double), x as f64, a);
                assert_eq!(a.order(b), x.partial_cmp(&y));
                assert_eq!(a.to_int_saturating(8, SIGNS[1]), ApInt::from_i128(8, (x as i8).into()), "{a:?}");
                assert_eq!(a.to_int_saturating(64, SIGNS[0]), ApInt::from_u64(64, x as u64), "{a:?}");
                assert_eq!(a.to_int_saturating(128, SIGNS[1]), ApInt::from_i128(128, x as i128), "{a:?}");
                let n = random_int(&mut rng, 128);
                assert_same(ApFloat::from_int(format, &n, SIGNS[0]), n.to_u128().unwrap() as $float, &n);
                assert_same(ApFloat::from_int(format, &n, SIGNS[1]), n.to_i128().unwrap() as $float, &n);
                let scaled = n.to_u128().unwrap() as $float * (1u64 << 60) as $float;
                assert_same(ApFloat::from_int(format, &n.zext(200).shl(60), SIGNS[0]), scaled, &n);
            }
        }
    };
}
matches_hardware!(single_matches_the_hardware, f32, Single);
matches_hardware!(double_matches_the_hardware, f64, Double);

#[test]
fn every_format_keeps_exact_results() {
    for format in FloatFormat::ALL {
        let number = |value| ApFloat::from_f64(format, value);
        assert_eq!(number(6.25).sqrt(), number(2.5), "{format:?}");
        assert_eq!(number(-2.0).powi(-3), number(-0.125));
        assert_eq!(number(12.0).frexp(), (number(0.75), 4));
        assert_eq!(number(4.0).exact_inverse(), Some(number(0.25)));
        assert_eq!(number(-128.0).to_int(8, SIGNS[1]), Some(ApInt::signed_min(8)));
        assert_eq!(number(128.0).to_int(8, SIGNS[1]), None);
        assert_eq!(number(-0.5).to_int(1, SIGNS[0]), Some(ApInt::zero(1)));
        let tenth = ApFloat::parse(format, "0.1").unwrap();
        assert_eq!(ApFloat::parse(format, &tenth.to_string()), Some(tenth));
        assert_eq!(ApFloat::parse(format, "1.2.3"), None);
    }
    assert_eq!(ApFloat::from_f64(FloatFormat::X87, 2.0).sqrt().to_bits(), 0x3fff_b504_f333_f9de_6484);
}

#[test]
fn minimum_families_differ_in_nans() {
    use FloatBinary::*;
    let (one, zero) = (ApFloat::from(1f32), ApFloat::from(0f32));
    let (quiet, signaling) = (ApFloat::nan(one.format()), ApFloat::from_bits(one.format(), 0x7f80_0001));
    let results = |nan| [MinNum, Minimum, MinimumNum].map(|op| op.eval(one, nan));
    assert_eq!(results(quiet), [one, quiet, one]);
    assert_eq!(results(signaling), [signaling.quieted(), signaling.quieted(), one]);
    assert_eq!([Minimum.eval(zero, -zero), Maximum.eval(-zero, zero)], [-zero, zero]);
}

#[test]
fn classes_cover_every_result() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..3000 {
        let [a, b] = [(); 2].map(|()| random_float(&mut rng, FloatFormat::Half));
        let [x, y] = [a, b].map(|v| v.class() | FloatClasses::from_bits_truncate(1 << rng.u8(..16)));
        for op in FloatBinary::ALL {
            assert!(x.binary(op, y).contains(op.eval(a, b).class()), "{op:?} {a:?} {b:?}");
        }
        for op in FloatUnary::ALL {
            assert!(x.unary(op).contains(op.eval(a).class()), "{op:?} {a:?}");
        }
        for p in FloatPredicate::ALL {
            assert_ne!(x.compare(p, y), Some(!a.compare(p, b)), "{p:?} {a:?} {b:?}");
            assert_eq!(a.compare(p, b), b.compare(p.swapped(), a));
        }
        for format in [FloatFormat::BFloat, FloatFormat::Double] {
            assert!(x.convert(a.format(), format).contains(a.convert(format).class()));
        }
        let (width, sign) = (rng.u32(14..19), SIGNS[rng.usize(..2)]);
        let converted = ApFloat::from_int(a.format(), &random_int(&mut rng, width), sign);
        assert!(FloatClasses::from_int(a.format(), width, sign).contains(converted.class()));
    }
    assert_eq!(FloatClasses::all().abs().compare(FloatPredicate::Olt, FloatClasses::POS_ZERO), Some(false));
}
