//! Blocks and instructions. Operands are taken as they come, so that a wrong number of them still prints.

use quillon_ir::{
    Access, AllocaKind, AttrPlace, Block, CallConv, Function, Inst, Op, Ordering, SyncScope, Tail, Type,
    TypeKind, Value,
};

use super::numbering::intrinsic_use;
use super::writer::{BAD_REFERENCE, Writer};

/// Where the comment after a label starts.
const COMMENT_COLUMN: usize = 50;
/// Starts another line of the same instruction.
const CONTINUATION: &str = "\n          ";

impl Writer<'_, '_> {
    pub(super) fn blocks(&mut self, body: &Function) {
        let mut edges: Vec<(Block, Block)> = Vec::new();
        for (block, last) in body.blocks().filter_map(|block| Some((block, body.last_inst(block)?))) {
            let targets = body.operands(last).iter().filter_map(|operand| operand.as_block());
            edges.extend(targets.filter(|_| body.op(last).is_terminator()).map(|target| (target, block)));
        }
        edges.sort_by_key(|edge| edge.0);
        for (index, block) in body.blocks().enumerate() {
            let incoming = &edges[edges.partition_point(|edge| edge.0 < block)..];
            let incoming = &incoming[..incoming.iter().take_while(|edge| edge.0 == block).count()];
            if index != 0 || !body.name(block.into()).is_empty() {
                self.put_if(index != 0, "\n").label(block, (index != 0).then_some(incoming));
            }
            for inst in body.insts(block) {
                if body.has_records() {
                    for (_, record) in body.records_before(inst) {
                        self.put("    ").record(body, record);
                        self.put("\n");
                    }
                }
                self.put("  ").instruction(body, inst);
                self.put("\n");
            }
        }
    }

    /// The entry has no comment about its edges.
    fn label(&mut self, block: Block, incoming: Option<&[(Block, Block)]>) {
        let start = self.out.len();
        self.locals.iter().for_each(|locals| locals.write(self.out, block.into()));
        self.put(":");
        if let Some(incoming) = incoming {
            self.out.resize((start + COMMENT_COLUMN).max(self.out.len() + 1), b' ');
            self.put(if incoming.is_empty() { "; No predecessors!" } else { "; preds = " });
            self.commas(incoming.iter().rev(), |w, edge| w.value(edge.1.into()));
        }
        self.put("\n");
    }

    pub(super) fn instruction(&mut self, body: &Function, inst: Inst) {
        let op = body.op(inst);
        if body.ty(inst) != Type::VOID {
            self.value(inst.into());
            self.put(" = ");
        }
        match op {
            Op::Call(_) | Op::Invoke(_) | Op::CallBr(_) | Op::Intrinsic(..) => self.call(body, inst),
            _ => self.opcode(op, body.flags(inst)).operands(op, body.ty(inst), body.operands(inst)),
        }
        if let Some(location) = body.location(body.loc(inst)).filter(|location| location.scope.is_some()) {
            self.put(", !dbg ").location_reference(Some(location));
        }
        self.attachments(", ", body.attachments(inst));
    }

    #[inline]
    fn typed_values(&mut self, values: &[Value]) -> &mut Self {
        self.commas(values.iter().copied(), Self::typed_value)
    }

    /// ` T a, U b, ...`
    #[inline]
    fn typed_operands(&mut self, values: &[Value]) -> &mut Self {
        self.put_if(!values.is_empty(), " ").typed_values(values)
    }

    /// ` T, U a, ...`
    #[inline]
    fn type_and_operands(&mut self, ty: Type, values: &[Value]) -> &mut Self {
        self.put(" ").ty(ty);
        self.put_if(!values.is_empty(), ",").typed_operands(values)
    }

    fn operands(&mut self, op: Op, ty: Type, operands: &[Value]) {
        match (op, operands) {
            (Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_), &[a, b]) if self.type_of(a) == self.type_of(b) => {
                self.typed_operands(&[a]).put(", ").value(b);
            }
            (Op::Cast(_), _) => self.typed_operands(operands).put(" to ").ty(ty),
            (Op::VaArg, _) => self.typed_operands(operands).put(", ").ty(ty),
            (Op::Gep(source), _) => _ = self.type_and_operands(source, operands),
            (Op::Load(access), _) => {
                self.access_words(access).type_and_operands(ty, operands).access(access, None)
            }
            (Op::Store(access), _) => self.access_words(access).typed_operands(operands).access(access, None),
            (Op::CmpXchg { access, failure, weak }, _) => {
                self.put_if(weak, " weak").put_if(access.volatile, " volatile");
                self.typed_operands(operands).access(access, Some(failure));
            }
            (Op::AtomicRmw(op, access), _) => {
                self.put_if(access.volatile, " volatile").put(" ").put(op.name());
                self.typed_operands(operands).access(access, None);
            }
            (Op::Fence(ordering, scope), _) => self.ordering(scope, ordering),
            (Op::Alloca { align, kind, allocated }, _) => {
                self.put_if(kind == AllocaKind::InAlloca, " inalloca")
                    .put_if(kind == AllocaKind::SwiftError, " swifterror");
                let is_single = operands == [self.cx.int(Type::I32, 1).into()];
                self.type_and_operands(allocated, if is_single { &[] } else { operands });
                let space = ty.address_space().unwrap_or(0);
                self.put(", align ").number(align.bytes()).put_if(space != 0, ",").address_space(space);
            }
            (Op::Phi, _) => {
                self.put(" ").ty(ty);
                self.put_if(!operands.is_empty(), " ").commas(operands.chunks(2), |w, entry| {
                    w.put("[ ").commas(entry.iter().copied(), Self::value).put(" ]");
                });
            }
            (Op::ExtractValue | Op::InsertValue, _) => {
                let (values, indices) =
                    operands.split_at(operands.len().min(1 + usize::from(op == Op::InsertValue)));
                self.typed_operands(values);
                indices.iter().for_each(|&index| self.put(", ").value(index));
            }
            (Op::Ret, []) => _ = self.put(" void"),
            (Op::Switch, &[value, default, ref cases @ ..]) => {
                self.typed_operands(&[value, default]).put(" [");
                cases.chunks(2).for_each(|case| _ = self.put("\n    ").typed_values(case));
                self.put("\n  ]");
            }
            (Op::IndirectBr, &[address, ref targets @ ..]) => {
                self.typed_operands(&[address]).put(", [").typed_values(targets).put("]");
            }
            (Op::LandingPad { cleanup }, _) => {
                self.put(" ").ty(ty);
                self.put_if(cleanup, CONTINUATION).put_if(cleanup, "cleanup");
                for &clause in operands {
                    let is_filter = self.type_of(clause).kind() == TypeKind::Array;
                    self.put(CONTINUATION)
                        .put(if is_filter { "filter " } else { "catch " })
                        .typed_value(clause);
                }
            }
            (
                Op::CatchPad | Op::CleanupPad | Op::CatchSwitch { .. } | Op::CatchRet | Op::CleanupRet,
                &[pad, ref rest @ ..],
            ) => {
                self.funclet(op, pad, rest);
            }
            _ => _ = self.typed_operands(operands),
        }
    }

    fn funclet(&mut self, op: Op, pad: Value, rest: &[Value]) {
        self.put(if op.is_pad() { " within " } else { " from " }).value(pad);
        let unwind = match op {
            Op::CatchRet => {
                self.put(" to").typed_operands(rest);
                return;
            }
            Op::CleanupRet => rest,
            Op::CatchSwitch { has_unwind } => {
                let (handlers, unwind) = rest.split_at(rest.len().saturating_sub(has_unwind.into()));
                self.put(" [").typed_values(handlers).put("]");
                unwind
            }
            _ => {
                self.put(" [").typed_values(rest).put("]");
                return;
            }
        };
        self.put(" unwind").put_if(unwind.is_empty(), " to caller").typed_operands(unwind);
    }

    #[inline]
    fn access_words(&mut self, access: Access) -> &mut Self {
        self.put_if(access.ordering != Ordering::NotAtomic, " atomic").put_if(access.volatile, " volatile")
    }

    fn ordering(&mut self, scope: SyncScope, ordering: Ordering) {
        if scope != SyncScope::SYSTEM {
            let name = self.cx.sync_scope_name(scope);
            self.put(" syncscope(").string(name).put(")");
        }
        self.put(" ").put(ordering.name());
    }

    #[inline]
    fn access(&mut self, access: Access, failure: Option<Ordering>) {
        if access.ordering != Ordering::NotAtomic {
            self.ordering(access.scope, access.ordering);
        }
        if let Some(failure) = failure {
            self.put(" ").put(failure.name());
        }
        self.put(", align ").number(access.align.bytes());
    }

    fn call(&mut self, body: &Function, inst: Inst) {
        let (cx, op) = (self.cx, body.op(inst));
        let (info, callee) = (op.call_info(), body.callee(inst));
        let attrs = cx.attr_list(op.call_attrs().unwrap_or_default());
        let tail = if let Op::Intrinsic(_, call) = op {
            call.tail
        } else {
            info.map_or(Tail::None, |info| info.tail)
        };
        self.put(tail.name()).put_if(tail != Tail::None, " ").opcode(op, body.flags(inst));
        self.call_conv(info.map_or(CallConv::C, |info| info.conv));
        let space = callee.and_then(|callee| self.type_of(callee).address_space()).unwrap_or(0);
        let is_variadic = |ty: &Type| ty.kind() == TypeKind::Function && cx.signature(*ty).variadic;
        let variadic = info.map(|info| info.signature).filter(is_variadic);
        self.value_attrs(attrs.result).address_space(space).put(" ").ty(variadic.unwrap_or(body.ty(inst)));
        match (op.as_intrinsic(), callee) {
            (Some(intrinsic), _) => {
                let symbol = self.numbering.intrinsics.map.get(&intrinsic_use(cx, body, inst, intrinsic));
                self.name(" @", symbol.map_or(intrinsic.name(), String::as_str).as_bytes());
            }
            (None, Some(callee)) => self.put(" ").value(callee),
            (None, None) => _ = self.put(" ").put(BAD_REFERENCE),
        }
        let (args, mut bundled) = body.call_operands(cx, inst);
        self.put("(").commas(args.iter().enumerate(), |w, (index, &arg)| {
            w.ty(w.type_of(arg));
            w.value_attrs(attrs.get(AttrPlace::Param(index))).put(" ").value(arg);
        });
        let caller = || self.numbering.module.map(|module| module.global(body.id()).value_type);
        let forwards = tail == Tail::MustTail && caller().is_some_and(|ty| is_variadic(&ty));
        self.ellipsis(forwards, args.len()).put(")").group_reference(attrs.function);
        if !attrs.bundles.is_empty() {
            self.put(" [ ").commas(&attrs.bundles, |w, bundle| {
                let operands =
                    bundled.split_off(..bundled.len().min(bundle.len as usize)).unwrap_or_default();
                w.string(cx.str(bundle.tag)).put("(").typed_values(operands).put(")");
            });
            self.put(" ]");
        }
        if op.is_terminator() {
            let targets = &body.operands(inst)[body.callee_index(inst).map_or(0, |index| index + 1)..];
            let (normal, others) = targets.split_at(targets.len().min(1));
            self.put(CONTINUATION).put("to").typed_operands(normal);
            match op {
                Op::Invoke(_) => self.put(" unwind").typed_operands(others),
                _ => self.put(" [").typed_values(others).put("]"),
            };
        }
    }
}
