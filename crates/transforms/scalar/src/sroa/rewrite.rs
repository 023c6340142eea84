//! Making the pieces of an object, and moving its accesses over to them.

use quillon_constfold::fold_load;
use quillon_ir::{
    Align, Attachments, AttrKind, AttrList, AttrPlace, AttrValue, BinaryOp, Builder, Context, Flags,
    Function, Inst, Intrinsic, MdKind, Module, Op, Type, Value,
};

use super::Queue;
use super::accesses::{Accesses, Role, Slice};
use super::convert::{blank, extract, insert, integer_of, positioned, reinterpret, repeated};
use super::pieces::{Home, Piece, Pieces};
use super::records::Declarations;
use crate::folding::Folding;

/// Replaces an object by its planned pieces. Those for registers are left ready to be promoted.
pub(super) fn rewrite(
    module: &Module,
    function: &mut Function,
    object: Inst,
    accesses: &Accesses,
    pieces: &mut Pieces,
    queue: &mut Queue,
) {
    let cx = &module.cx;
    let Op::Alloca { align, .. } = function.op(object) else { unreachable!("an object is an alloca") };
    let declarations = Declarations::take(cx, function, object);
    for piece in &mut pieces.list {
        if let Home::Register(ty) | Home::Memory(ty) = piece.home {
            let new = Builder::before(module, function, object).alloca(ty, align.at_offset(piece.start));
            declarations.declare(cx, function, new, piece.start, piece.bytes());
            piece.object = Some(new);
        }
    }
    for &marker in &accesses.markers {
        let (op, mut builder) = (function.op(marker), Builder::before(module, function, marker));
        // Promotion has no use for the end of a lifetime.
        let is_start = op.as_intrinsic() == Some(Intrinsic::LifetimeStart);
        let marked = pieces.list.iter().filter(|piece| is_start || matches!(piece.home, Home::Memory(_)));
        for piece in marked.filter_map(|piece| piece.object) {
            builder.inst(op, Flags::empty(), Type::VOID, &[piece.into()]);
        }
        function.erase(marker);
    }
    for slice in &accesses.slices {
        let builder = Builder::before(module, function, slice.inst);
        let result =
            Rewriter { builder, slice, align }.rewrite(&pieces.list[pieces.touched_by(slice)], queue);
        if let Some(result) = result {
            function.replace_all_uses(slice.inst, result);
        }
        function.erase(slice.inst);
    }
    for &inst in accesses.void.iter().chain(accesses.addresses.iter().rev().map(|(address, _)| address)) {
        if function.use_count(inst) > 0 {
            function.replace_all_uses(inst, cx.poison(function.ty(inst)));
        }
        function.erase(inst);
    }
}

/// The bytes that one access and one piece have in common.
#[derive(Clone, Copy)]
struct Overlap {
    piece: Value,
    home: Home,
    in_piece: u64,
    in_slice: u64,
    bytes: u64,
    is_whole_piece: bool,
    align: Align,
}

impl Overlap {
    /// The type in which these bytes are best moved.
    fn natural_type(self) -> Type {
        match self.home {
            Home::Register(ty) if self.is_whole_piece => ty,
            _ => integer_of(self.bytes),
        }
    }
}

struct Rewriter<'a> {
    builder: Builder<'a>,
    slice: &'a Slice,
    /// The alignment of the whole object.
    align: Align,
}

impl Rewriter<'_> {
    /// Builds what the access does to each piece. Returns what a load gives.
    fn rewrite(&mut self, pieces: &[Piece], queue: &mut Queue) -> Option<Value> {
        let (cx, slice, align) = (&self.builder.module.cx, self.slice, self.align);
        let overlaps = pieces.iter().filter_map(|piece| {
            let (start, end) = (piece.start.max(slice.start), piece.end.min(slice.end));
            Some(Overlap {
                piece: piece.object?.into(),
                home: piece.home,
                in_piece: start - piece.start,
                in_slice: start - slice.start,
                bytes: end - start,
                is_whole_piece: end - start == piece.bytes(),
                align: align.at_offset(piece.start).at_offset(start - piece.start),
            })
        });
        let operand = |index| self.builder.function.operand(slice.inst, index);
        match slice.role {
            Role::Load(ty) if pieces.len() == 1 => overlaps.map(|overlap| self.read(overlap, ty)).next(),
            Role::Load(ty) => {
                let (integer, mut sum) = (integer_of(slice.end - slice.start), None);
                for overlap in overlaps {
                    let part = self.read(overlap, integer_of(overlap.bytes));
                    let part = positioned(&mut self.builder, part, overlap.in_slice, integer);
                    sum = Some(sum.map_or(part, |sum| {
                        self.builder.binary_with(BinaryOp::Or, Flags::DISJOINT, part, sum)
                    }));
                }
                sum.map(|sum| reinterpret(&mut self.builder, sum, ty))
            }
            Role::Store(ty) => {
                let value = operand(0);
                for overlap in overlaps {
                    let part_type = if pieces.len() == 1 { ty } else { integer_of(overlap.bytes) };
                    let part = extract(&mut self.builder, value, overlap.in_slice, part_type);
                    self.write(overlap, part);
                }
                None
            }
            Role::Fill => {
                let byte = operand(1);
                for overlap in overlaps {
                    if let Home::Memory(_) = overlap.home {
                        let to = self.address(overlap);
                        self.transfer(
                            Intrinsic::Memset,
                            [(to, overlap.align), (byte, Align::ONE)],
                            overlap.bytes,
                        );
                    } else {
                        let value = repeated(&mut self.builder, byte, overlap.natural_type());
                        self.write(overlap, value);
                    }
                }
                None
            }
            Role::CopyIn | Role::CopyOut => {
                let side = usize::from(slice.role == Role::CopyIn);
                let other = operand(side);
                let attrs = self.builder.function.op(slice.inst).call_attrs().unwrap_or_default();
                let align = cx.attrs_at(attrs, AttrPlace::Param(side)).align().unwrap_or(Align::ONE);
                overlaps.for_each(|overlap| self.copy(overlap, other, align.at_offset(overlap.in_slice)));
                if slice.role == Role::CopyOut {
                    for run in
                        pieces.chunk_by(|a, b| a.object == b.object).filter(|run| run[0].object.is_none())
                    {
                        let (start, end) =
                            (run[0].start.max(slice.start), run[run.len() - 1].end.min(slice.end));
                        blank(&mut self.builder, other, start - slice.start..end - slice.start);
                    }
                }
                queue.push_bases(self.builder.function, other);
                None
            }
        }
    }

    fn address(&mut self, overlap: Overlap) -> Value {
        self.builder.advanced(overlap.piece, overlap.in_piece)
    }

    fn read(&mut self, overlap: Overlap, ty: Type) -> Value {
        let Home::Register(held) = overlap.home else {
            let address = self.address(overlap);
            return self.builder.load(ty, address, overlap.align).into();
        };
        let whole = self.builder.load(held, overlap.piece, Align::ONE);
        if self.slice.role == Role::Load(held) && held == ty {
            self.builder.function.set_attachments(whole, self.builder.function.attachments(self.slice.inst));
        }
        extract(&mut self.builder, whole.into(), overlap.in_piece, ty)
    }

    fn write(&mut self, overlap: Overlap, value: Value) {
        let (value, address) = match overlap.home {
            Home::Register(held) if overlap.is_whole_piece => {
                (reinterpret(&mut self.builder, value, held), overlap.piece)
            }
            Home::Register(held) => {
                let old = self.builder.load(held, overlap.piece, Align::ONE);
                (insert(&mut self.builder, old.into(), overlap.in_piece, value), overlap.piece)
            }
            _ => (value, self.address(overlap)),
        };
        self.builder.store(value, address, overlap.align);
    }

    /// Copies between a piece and the memory at the copy's other end, which cannot overlap it.
    fn copy(&mut self, overlap: Overlap, other: Value, align: Align) {
        let (module, is_in) = (self.builder.module, self.slice.role == Role::CopyIn);
        let other = self.builder.advanced(other, overlap.in_slice);
        if let Home::Memory(_) = overlap.home {
            let (ours, theirs) = ((self.address(overlap), overlap.align), (other, align));
            return self.transfer(
                Intrinsic::Memcpy,
                if is_in { [ours, theirs] } else { [theirs, ours] },
                overlap.bytes,
            );
        }
        let ty = overlap.natural_type();
        let access = if !is_in {
            let value = self.read(overlap, ty);
            self.builder.store(value, other, align)
        } else if let Some(constant) = other.as_const().and_then(|address| fold_load(module, ty, address)) {
            return self.write(overlap, constant.into());
        } else {
            let load = self.builder.load(ty, other, align);
            self.write(overlap, load.into());
            load
        };
        let attachments =
            aliasing_of_part(&module.cx, self.builder.function.attachments(self.slice.inst), overlap);
        self.builder.function.set_attachments(access, attachments);
    }

    fn transfer(&mut self, intrinsic: Intrinsic, operands: [(Value, Align); 2], bytes: u64) {
        let cx = &self.builder.module.cx;
        let mut attrs = AttrList::EMPTY;
        for (index, &(_, align)) in operands.iter().enumerate().filter(|(_, operand)| operand.1 != Align::ONE)
        {
            attrs = cx.edit_attrs(attrs, AttrPlace::Param(index), |attrs| {
                attrs.set(AttrKind::Align, AttrValue::Int(align.bytes()));
            });
        }
        let (length, volatile) = (cx.int(Type::I64, bytes as i64).into(), quillon_ir::Const::FALSE.into());
        // The `inline` forms must not become calls.
        let intrinsic = match self.builder.function.op(self.slice.inst).as_intrinsic() {
            Some(inline @ (Intrinsic::MemcpyInline | Intrinsic::MemsetInline)) => inline,
            _ => intrinsic,
        };
        let op = Op::intrinsic(intrinsic).with_call_attrs(attrs);
        let call = self.builder.inst(
            op,
            Flags::empty(),
            Type::VOID,
            &[operands[0].0, operands[1].0, length, volatile],
        );
        let scopes = scopes_only(cx, self.builder.function.attachments(self.slice.inst));
        self.builder.function.set_attachments(call, scopes);
    }
}

fn scopes_only(cx: &Context, attachments: Attachments) -> Attachments {
    cx.filter_attachments(attachments, |kind, _| matches!(kind, MdKind::ALIAS_SCOPE | MdKind::NOALIAS))
}

/// What the attachments of a copy say about the aliasing of one part of it.
fn aliasing_of_part(cx: &Context, attachments: Attachments, overlap: Overlap) -> Attachments {
    let number = |node: Option<_>| cx.as_u64(cx.md_const(node?)?);
    let tag = cx.attachment(attachments, MdKind::TBAA_STRUCT).and_then(|fields| {
        let mut fields = cx.md_operands(fields).as_chunks().0.iter();
        fields.find(|&&[start, bytes, _]| {
            (number(start), number(bytes)) == (Some(overlap.in_slice), Some(overlap.bytes))
        })?[2]
    });
    let scopes = scopes_only(cx, attachments);
    tag.map_or(scopes, |tag| cx.with_attachment(scopes, MdKind::TBAA, Some(tag)))
}
