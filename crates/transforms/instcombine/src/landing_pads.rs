//! Removes the clauses of a landing pad that can never decide anything.
//!
//! A catch matches its type. A filter matches every type that it does not list, so an empty one matches all.

use quillon_ir::{Const, Inst, Op, Value};
use smallvec::SmallVec;

use crate::code::Code;
use crate::combiner::Combiner;

/// The most clauses, and types in a filter, that are compared with each other.
const MAX_CLAUSES: usize = 64;

/// The personalities for which a null type catches every exception.
const NULL_CATCHES_ALL: [&[u8]; 4] =
    [b"__gxx_personality_v0", b"__gxx_personality_sj0", b"__gxx_personality_seh0", b"__objc_personality_v0"];

type Types = SmallVec<[Const; 4]>;

enum Clause {
    Catch(Const),
    Filter(Types),
}

impl Combiner<'_> {
    fn null_catches_all(&self) -> bool {
        let personality = self.module.personality(self.function.id());
        personality
            .and_then(Const::as_global)
            .is_some_and(|id| NULL_CATCHES_ALL.contains(&self.module.global(id).name()))
    }

    /// A clause, with the repeats in a filter dropped.
    fn clause(&self, operand: Value) -> Option<Clause> {
        let (cx, constant) = (self.cx(), operand.as_const()?);
        let Some((_, len)) = cx.array_parts(cx.const_type(constant)) else {
            return Some(Clause::Catch(constant));
        };
        let mut types = Types::new();
        for index in 0..Some(len).filter(|&len| len <= MAX_CLAUSES as u64)? {
            types.extend(Some(cx.element(constant, index)?).filter(|ty| !types.contains(ty)));
        }
        Some(Clause::Filter(types))
    }

    pub(crate) fn simplify_clauses(&mut self, pad: Inst) -> Option<Value> {
        let (Op::LandingPad { mut cleanup }, cx) = (self.op(pad), self.cx()) else { return None };
        let old = Some(self.function.operands(pad)).filter(|old| (1..=MAX_CLAUSES).contains(&old.len()))?;
        let is_catch_all = |ty: &Const| cx.is_zero(*ty) && self.null_catches_all();
        let mut clauses = SmallVec::<[Clause; 4]>::new();
        for &operand in old {
            let clause = self.clause(operand)?;
            let is_useless = match &clause {
                Clause::Catch(ty) => {
                    clauses.iter().any(|earlier| matches!(earlier, Clause::Catch(caught) if caught == ty))
                }
                Clause::Filter(types) => types.iter().any(is_catch_all),
            };
            let matches_all = match &clause {
                Clause::Catch(ty) => is_catch_all(ty),
                Clause::Filter(types) => types.is_empty(),
            };
            clauses.extend((!is_useless).then_some(clause));
            if matches_all {
                cleanup = false;
                break;
            }
        }
        // Among adjacent filters the shortest matches most, so it goes first.
        for run in clauses.chunk_by_mut(|a, b| matches!((a, b), (Clause::Filter(_), Clause::Filter(_)))) {
            run.sort_by_key(|clause| if let Clause::Filter(types) = clause { types.len() } else { 0 });
        }
        let mut new = SmallVec::<[Value; 4]>::new();
        for (index, clause) in clauses.iter().enumerate() {
            match clause {
                Clause::Catch(ty) => new.push((*ty).into()),
                // Whatever gets past an earlier filter is in it, and so in any filter that includes it.
                Clause::Filter(types)
                    if clauses[..index].iter().any(
                        |c| matches!(c, Clause::Filter(few) if few.iter().all(|ty| types.contains(ty))),
                    ) => {}
                Clause::Filter(types) => {
                    let element = types.first().map_or(quillon_ir::Type::PTR, |&ty| cx.const_type(ty));
                    new.push(cx.aggregate(cx.array_type(element, types.len() as u64), types).into());
                }
            }
        }
        let op = Op::LandingPad { cleanup: cleanup || new.is_empty() };
        (op != self.op(pad) || new[..] != *old).then(|| self.redefine(pad, op, self.flags(pad), &new))?
    }
}
