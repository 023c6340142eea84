use super::*;
use crate::{BinaryOp, Builder, Global, Metadata};

fn body(module: &mut Module) -> (Function, Block) {
    let signature = module.cx.function_type(Type::I32, &[Type::I32], false);
    let id = module.add_global(Global::function(b"f", signature)).unwrap();
    let mut function = Function::new(module, id);
    let entry = function.append_block();
    (function, entry)
}

#[test]
fn instructions_stay_small() {
    assert_eq!((size_of::<Op>(), size_of::<InstData>(), size_of::<Value>()), (12, 64, 4));
}

#[test]
fn users_follow_a_phi_that_outgrows_its_slots() {
    let mut module = Module::new();
    let (mut f, entry) = body(&mut module);
    f.index_users();
    let x = f.arg(0);
    let phi = f.append(entry, Op::Phi, Type::I32, &[]);
    for _ in 0..100 {
        f.add_incoming(phi, x, entry);
    }
    f.swap_remove_operand_pair(phi, 4);
    assert_eq!(
        (f.uses(x).count(), f.use_count(x.as_inst().unwrap()), f.predecessors(entry).count()),
        (99, 99, 0)
    );
    assert!(f.uses(x).all(|found| f.operand(found.user, found.index) == x));
    f.replace_all_uses(x, phi);
    assert_eq!((f.uses(x).count(), f.use_count(phi)), (0, 99));
}

#[test]
fn order_survives_insertions_at_one_place() {
    let mut module = Module::new();
    let (mut f, entry) = body(&mut module);
    let mut next = f.append(entry, Op::Unreachable, Type::VOID, &[]);
    for round in 0..3000 {
        let inst = f.create(Op::Freeze, Type::I32, &[f.arg(0)]);
        f.place(inst, Position::Before(next));
        if round % 3 == 0 {
            next = inst;
        }
    }
    assert!(f.insts(entry).zip(f.insts(entry).skip(1)).all(|(a, b)| f.comes_before(a, b)));
}

#[test]
fn records_follow_replacement_and_outlive_their_neighbour() {
    let mut module = Module::new();
    let (mut f, entry) = body(&mut module);
    let x = f.arg(0);
    let mut builder = Builder::at_end(&module, &mut f, entry);
    let sum = builder.binary(BinaryOp::Add, x, module.cx.int(Type::I32, 0));
    let ret = builder.ret(Some(sum));
    let variable = module.cx.add_metadata(Metadata::String([].into()));
    let values = [sum].into_iter().collect();
    let record = DebugRecord {
        kind: RecordKind::Value,
        values,
        is_list: false,
        variable,
        expression: None,
        loc: Loc::NONE,
    };
    f.add_record(Position::Before(ret), record);

    f.index_users();
    f.replace_and_erase(sum.as_inst().unwrap(), x);
    f.erase(ret);
    f.append(entry, Op::Ret, Type::VOID, &[x]);
    f = f.compacted(&module.cx, &mut Copies::default());
    let records: Vec<_> =
        f.records_before(f.terminator(f.entry())).map(|(_, record)| record.values[0]).collect();
    assert_eq!((records, f.inst_capacity(), f.use_count(x.as_inst().unwrap())), (vec![x], 2, 1));
}
