//! The layouts that `cargo xtask interop` does not generate. The figures are those of GCC and clang.

use quillon_frontend::ir::Align;
use quillon_frontend::{CField, CRecord, CType};

fn measure(ty: Result<CType, quillon_frontend::Error>, field: usize) -> (u64, u64, u64) {
    let ty = ty.unwrap();
    (ty.size(), ty.align().bytes(), ty.offset_of(field).unwrap())
}

#[test]
fn bit_fields_without_names_pad_but_do_not_align() {
    let around = |field| vec![CType::CHAR.into(), field, CType::CHAR.into()];
    let zero = CField::bit_field(CType::INT, 0);
    assert_eq!(measure(CType::structure(around(zero.clone())), 2), (5, 1, 4));
    let packed = CRecord { fields: around(zero), is_packed: true, ..CRecord::default() };
    assert_eq!(measure(CType::record(packed), 2), (5, 1, 4));
    let unnamed = CField { is_named: false, ..CField::bit_field(CType::INT, 9) };
    assert_eq!(measure(CType::structure(around(unnamed)), 2), (4, 1, 3));
}

#[test]
fn a_field_may_be_over_aligned() {
    let aligned = CField { align: Align::covering(16), ..CType::INT.into() };
    assert_eq!(measure(CType::structure([CType::CHAR.into(), aligned]), 1), (32, 16, 16));
}

#[test]
fn impossible_types_are_errors() {
    assert!(CType::structure([CField::bit_field(CType::CHAR, 9)]).is_err());
    assert!(CType::array(&CType::LONG, u64::MAX).is_err());
    assert!(CType::vector(&CType::POINTER, 2).is_err());
    let nested = (0..300).try_fold(CType::INT, |inner, _| CType::union([inner.clone(), inner]));
    assert!(nested.unwrap_err().message.contains("nest at most 256 deep"));
}
