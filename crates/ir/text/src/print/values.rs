//! Types, constants and operands.

use quillon_ir::{
    Const, ConstData, ConstExpr, Flags, FloatFormat, GlobalId, InlineAsm, Op, StructBody, Type, TypeKind,
    Value,
};

use super::numbering::type_of;
use super::writer::{BAD_REFERENCE, Writer};
use crate::spelling::{EXTRA_DOUBLE_BITS, FLAGS, HEX_FLOATS, word_for};

impl Writer<'_, '_> {
    #[inline]
    pub(super) fn ty(&mut self, ty: Type) {
        match ty {
            Type::PTR => _ = self.put("ptr"),
            Type::I32 => _ = self.put("i32"),
            Type::I64 => _ = self.put("i64"),
            _ => self.rarer_type(ty),
        }
    }

    fn rarer_type(&mut self, ty: Type) {
        let cx = self.cx;
        if ty.is_int() {
            self.put("i").number(ty.bits());
        } else if ty == Type::VOID {
            self.put("void");
        } else if let Some((element, len)) = cx.array_parts(ty) {
            self.put("[").number(len).put(" x ").ty(element);
            self.put("]");
        } else if let Some(name) = cx.struct_name(ty) {
            match self.numbering.structs.map.get(&ty) {
                Some(text) => self.out.extend_from_slice(text),
                None => _ = self.name("%", name),
            }
        } else if let Some(body) = cx.struct_body(ty) {
            self.struct_body(body);
        } else if ty.kind() == TypeKind::Function {
            let signature = cx.signature(ty);
            self.ty(signature.result);
            self.put(" (").commas(&signature.params, |w, &param| w.ty(param));
            self.ellipsis(signature.variadic, signature.params.len()).put(")");
        } else if let Some(ext) = cx.target_ext(ty) {
            self.put("target(").string(&ext.name);
            ext.types.iter().for_each(|&param| self.put(", ").ty(param));
            ext.ints.iter().for_each(|&param| _ = self.put(", ").number(param));
            self.put(")");
        } else {
            self.display(format_args!("{ty:?}"));
        }
    }

    pub(super) fn ellipsis(&mut self, variadic: bool, fixed: usize) -> &mut Self {
        self.put_if(variadic && fixed != 0, ", ").put_if(variadic, "...")
    }

    pub(super) fn struct_body(&mut self, body: &StructBody) {
        self.braced(body.packed, &body.fields, |w, &field| w.ty(field));
    }

    fn braced<T>(&mut self, packed: bool, items: &[T], write: impl FnMut(&mut Self, &T)) {
        let spaced = !items.is_empty();
        self.put_if(packed, "<").put("{").put_if(spaced, " ").commas(items, write);
        self.put_if(spaced, " ").put("}").put_if(packed, ">");
    }

    /// ` addrspace(N)`, unless it is zero.
    pub(super) fn address_space(&mut self, space: u32) -> &mut Self {
        if space == 0 { self } else { self.put(" addrspace(").number(space).put(")") }
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.locals.as_ref().map_or(Type::VOID, |locals| type_of(self.cx, locals.body, value))
    }

    #[inline]
    pub(super) fn value(&mut self, value: Value) {
        match (value.as_const(), &self.locals) {
            (Some(constant), _) => self.constant(constant),
            (None, Some(locals)) => {
                self.out.push(b'%');
                locals.write(self.out, value);
            }
            (None, None) => _ = self.put(BAD_REFERENCE),
        }
    }

    pub(super) fn typed_value(&mut self, value: Value) {
        match self.type_of(value) {
            Type::LABEL => _ = self.put("label"),
            ty => self.ty(ty),
        }
        self.put(" ").value(value);
    }

    pub(super) fn global_name(&mut self, id: GlobalId) {
        let module = self.numbering.module.filter(|module| (id.as_u32() as usize) < module.global_capacity());
        match module.map(|module| (module, module.global(id).name())) {
            Some((module, _)) if module.is_removed(id) => self.put("poison"),
            Some((module, [])) => match self.numbering.global_number(module, id) {
                Some(number) => self.put("@").number(number),
                None => self.put(BAD_REFERENCE),
            },
            Some((_, name)) => self.name("@", name),
            None => self.put(BAD_REFERENCE),
        };
    }

    pub(super) fn typed_constant(&mut self, constant: Const) {
        self.ty(self.cx.const_type(constant));
        self.put(" ").constant(constant);
    }

    fn typed_constants(&mut self, open: &str, constants: impl IntoIterator<Item = Const>, close: &str) {
        self.put(open).commas(constants, Self::typed_constant).put(close);
    }

    pub(super) fn constant(&mut self, constant: Const) {
        match (constant, self.cx.pooled_data(constant), constant.as_global()) {
            (Const::TRUE, ..) => _ = self.put("true"),
            (Const::FALSE, ..) => _ = self.put("false"),
            (_, Some(data), _) => self.pooled(constant, data),
            (_, _, Some(id)) => self.global_name(id),
            _ => _ = self.signed(self.cx.as_i64(constant).unwrap_or_default()),
        }
    }

    fn pooled(&mut self, constant: Const, data: &ConstData) {
        let cx = self.cx;
        let elements = |ty| (0..cx.element_count(ty)).map_while(move |index| cx.element(constant, index));
        match *data {
            ConstData::Int(ref value) => _ = self.display(value),
            ConstData::Float(ty, bits) => self.float(ty.float_format().unwrap_or(FloatFormat::Double), bits),
            ConstData::Zero(ty) if ty.is_ptr() => _ = self.put("null"),
            ConstData::Zero(Type::TOKEN) => _ = self.put("none"),
            ConstData::Zero(_) => _ = self.put("zeroinitializer"),
            ConstData::Undef(_) => _ = self.put("undef"),
            ConstData::Poison(_) => _ = self.put("poison"),
            ConstData::Splat(ty, lane) => {
                let is_number = cx.as_int(lane).is_some() || cx.as_float_bits(lane).is_some();
                match is_number || ty.kind() == TypeKind::ScalableVector {
                    true => self.typed_constants("splat (", [lane], ")"),
                    false => self.typed_constants("<", elements(ty), ">"),
                }
            }
            ConstData::Data(ty, ref bytes) if cx.element_type(ty, 0) == Some(Type::I8) => {
                _ = self.put("c").string(bytes)
            }
            ConstData::Data(ty, _) => self.typed_constants("[", elements(ty), "]"),
            ConstData::Aggregate(ty, ref members) => match cx.struct_body(ty) {
                Some(body) => self.braced(body.packed, members, |w, &member| w.typed_constant(member)),
                None if ty.is_vector() => self.typed_constants("<", members.iter().copied(), ">"),
                None => self.typed_constants("[", members.iter().copied(), "]"),
            },
            ConstData::Global(_, id) => self.global_name(id),
            ConstData::BlockAddress(function, label) => {
                match self.numbering.block_names.get(&(function, label)) {
                    Some(block) => {
                        self.put("blockaddress(").global_name(function);
                        self.put(", %").out.extend_from_slice(block);
                        self.put(")");
                    }
                    // LLVM's address for a block that is gone.
                    None => _ = self.put("inttoptr (i32 1 to ptr)"),
                }
            }
            ConstData::DsoLocalEquivalent(id) => self.put("dso_local_equivalent ").global_name(id),
            ConstData::NoCfi(id) => self.put("no_cfi ").global_name(id),
            ConstData::PtrAuth(ref operands) => {
                self.typed_constants("ptrauth (", operands.iter().copied(), ")")
            }
            ConstData::Expr(ref expr) => self.expression(expr),
            ConstData::InlineAsm(ref asm) => self.inline_asm(asm),
            ConstData::Metadata(node) => self.metadata(Some(node)),
        }
    }

    fn float(&mut self, format: FloatFormat, bits: u128) {
        if let Some(letter) = word_for(HEX_FLOATS, format) {
            let bits = if format.bits() == 128 { bits.rotate_left(64) } else { bits };
            self.display(format_args!("0x{letter}{bits:0width$X}", width = format.bits() as usize / 4));
            return;
        }
        let double = match (format, f32::from_bits(bits as u32), bits as u64) {
            // Arithmetic would make a signalling NaN quiet.
            (FloatFormat::Single, single, bits) if single.is_nan() => {
                f64::from_bits(bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << EXTRA_DOUBLE_BITS)
            }
            (FloatFormat::Single, single, _) => single.into(),
            (_, _, bits) => f64::from_bits(bits),
        };
        // LLVM writes six significant digits and a zero, if they are exact.
        let short = format!("{double:.5e}");
        match short.split_once('e').filter(|_| short.parse() == Ok(double)) {
            Some((digits, exponent)) => {
                self.display(format_args!("{digits}0e{:+03}", exponent.parse::<i32>().unwrap_or_default()))
            }
            None => self.display(format_args!("0x{:X}", double.to_bits())),
        };
    }

    /// An operation's keyword, flags and predicate.
    #[inline]
    pub(super) fn opcode(&mut self, op: Op, mut flags: Flags) -> &mut Self {
        self.put(op.name());
        let mut words = FLAGS.iter();
        while !flags.is_empty()
            && let Some(&(word, flag)) = words.find(|entry| flags.contains(entry.1))
        {
            self.put(" ").put(word);
            flags -= flag;
        }
        match op {
            Op::ICmp(predicate) => self.put(" ").put(predicate.name()),
            Op::FCmp(predicate) => self.put(" ").put(predicate.name()),
            _ => self,
        }
    }

    fn expression(&mut self, expr: &ConstExpr) {
        self.opcode(expr.op, expr.flags);
        if let Some((low, high)) = expr.in_range {
            self.put(" inrange(").signed(low).put(", ").signed(high).put(")");
        }
        self.put(" (");
        if let Op::Gep(source) = expr.op {
            self.ty(source);
            self.put(", ");
        }
        self.commas(expr.operands.iter().copied(), Self::typed_constant);
        if let Op::Cast(_) = expr.op {
            self.put(" to ").ty(expr.ty);
        }
        self.put(")");
    }

    fn inline_asm(&mut self, asm: &InlineAsm) {
        self.put("asm ").put_if(asm.side_effects, "sideeffect ").put_if(asm.align_stack, "alignstack ");
        self.put_if(asm.intel_dialect, "inteldialect ").put_if(asm.can_unwind, "unwind ");
        self.string(&asm.template).put(", ").string(&asm.constraints);
    }
}
