//! The module level.

use hashbrown::HashSet;
use quillon_ir::{
    AttrPlace, Function, Global, GlobalId, GlobalKind, Linkage, Module, TlsModel, TypeKind, Variable,
    Visibility,
};

use super::numbering::{is_stale, print_order};
use super::writer::{BAD_REFERENCE, Writer};
use crate::spelling::SANITIZERS;

impl<'n> Writer<'n, '_> {
    pub(super) fn header(&mut self, module: &Module) {
        for (key, text) in [
            ("source_filename", &module.source_filename[..]),
            ("target datalayout", module.cx.layout.text().as_bytes()),
            ("target triple", module.triple.as_bytes()),
        ] {
            if !text.is_empty() {
                self.put(key).put(" = ").string(text).put("\n");
            }
        }
        self.paragraph(module.asm.split_inclusive(|&byte| byte == b'\n'), |w, line| {
            w.put("module asm ").string(line.strip_suffix(b"\n").unwrap_or(line));
        });
        self.paragraph(&self.numbering.structs.keys, |w, &ty| {
            w.ty(ty);
            match w.cx.struct_body(ty) {
                Some(body) => w.put(" = type ").struct_body(body),
                None => _ = w.put(" = type opaque"),
            }
        });
        let (order, mut seen) = (print_order(module), HashSet::new());
        let comdats = order.iter().filter_map(|&id| module.global(id).comdat).filter(|&id| seen.insert(id));
        for comdat in comdats.filter_map(|id| module.comdats.get(id)) {
            self.put("\n").name("$", &comdat.name).put(" = comdat ").put(comdat.selection.name()).put("\n");
        }
        let kind = |id: &GlobalId| std::mem::discriminant(&module.global(*id).kind);
        for run in order.chunk_by(|a, b| kind(a) == kind(b)) {
            if module.global(run[0]).as_function().is_none() {
                self.paragraph(run, |w, &id| w.variable_or_alias(module, id));
            }
        }
    }

    pub(super) fn footer(&mut self, module: &Module) {
        let numbering = self.numbering;
        let mut declared = HashSet::new();
        for key in &numbering.intrinsics.keys {
            let name = numbering.intrinsics.map[key].as_bytes();
            let is_declared =
                module.find_global(name).is_some_and(|id| !is_stale(self.cx, module.global(id)));
            if !is_declared && declared.insert(name) {
                self.put("\ndeclare ").ty(key.1[0]);
                self.name(" @", name).put("(").commas(&key.1[1..], |w, &ty| w.ty(ty)).put(")\n");
            }
        }
        self.paragraph((0u32..).zip(&numbering.groups.keys), |w, (number, &set)| {
            w.put("attributes #").number(number).put(" = {").attributes(set, true);
            w.put(" }");
        });
        self.paragraph(&module.named_metadata, |w, named| {
            w.md_name(&named.name)
                .put(" = !{")
                .commas(&named.operands, |w, &node| w.metadata(Some(node)))
                .put("}");
        });
        self.paragraph((0u32..).zip(&numbering.md_lines), |w, (number, line)| {
            w.put("!").number(number).put(" = ").md_line(line);
        });
    }

    /// A line for each item, after an empty line if there are any.
    fn paragraph<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            write(self.put_if(index == 0, "\n"), item);
            self.put("\n");
        }
    }

    fn optional_word(&mut self, word: Option<&str>) {
        if let Some(word) = word {
            self.put(" ").put(word);
        }
    }

    /// The words that every kind of global starts with, each after a space.
    fn binding(&mut self, global: &Global) {
        let is_hidden = global.visibility != Visibility::Default;
        let is_implied = global.linkage.is_local() || is_hidden && global.linkage != Linkage::ExternWeak;
        let says_external = global.as_variable().is_some() && global.is_declaration();
        self.optional_word(
            (global.linkage != Linkage::External || says_external).then(|| global.linkage.name()),
        );
        self.put_if(global.dso_local && !is_implied, " dso_local");
        self.optional_word(is_hidden.then(|| global.visibility.name()));
        self.optional_word(global.dll_storage.map(|storage| storage.name()));
    }

    fn variable_or_alias(&mut self, module: &Module, id: GlobalId) {
        let global = module.global(id);
        self.global_name(id);
        self.put(" =").binding(global);
        match global.thread_local {
            None => &mut *self,
            Some(TlsModel::GeneralDynamic) => self.put(" thread_local"),
            Some(model) => self.put(" thread_local(").put(model.name()).put(")"),
        };
        self.optional_word(global.unnamed_addr.map(|unnamed| unnamed.name()));
        match global.kind {
            GlobalKind::Variable(ref variable) => self.variable(global, variable),
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => {
                let is_alias = matches!(global.kind, GlobalKind::Alias(_));
                self.put(if is_alias { " alias " } else { " ifunc " }).ty(global.value_type);
                match self.cx.as_expr(target) {
                    Some(_) => self.put(", ").constant(target),
                    None => self.put(", ").typed_constant(target),
                }
            }
            GlobalKind::Function(_) => {}
        }
        self.placement(module, global, ", ");
        self.attachments(", ", global.attachments);
        self.group_reference(global.as_variable().map(|variable| variable.attrs).unwrap_or_default());
    }

    fn variable(&mut self, global: &Global, variable: &Variable) {
        self.address_space(global.address_space)
            .put_if(variable.externally_initialized, " externally_initialized");
        self.put(if variable.is_constant { " constant " } else { " global " }).ty(global.value_type);
        if let Some(initializer) = variable.initializer {
            self.put(" ").constant(initializer);
        }
    }

    /// The section, comdat, alignment and so on, each after `separator`.
    fn placement(&mut self, module: &Module, global: &Global, separator: &str) {
        for (key, text) in [("section ", global.section), ("partition ", global.partition)] {
            if let Some(text) = text {
                self.put(separator).put(key).string(module.cx.str(text));
            }
        }
        if let Some(variable) = global.as_variable() {
            if let Some(model) = variable.code_model {
                self.put(", code_model ").string(model.name().as_bytes());
            }
            for &(word, _) in SANITIZERS.iter().filter(|entry| variable.sanitizer.contains(entry.1)) {
                self.put(", ").put(word);
            }
        }
        if let Some(comdat) = global.comdat.and_then(|id| module.comdats.get(id)) {
            self.put(separator).put("comdat");
            if *comdat.name != *global.name() {
                self.name("($", &comdat.name).put(")");
            }
        }
        if let Some(align) = global.align {
            self.put(separator).put("align ").number(align.bytes());
        }
    }

    pub(super) fn function(&mut self, module: &Module, id: GlobalId, body: Option<&'n Function>) {
        let (cx, global) = (self.cx, module.global(id));
        let Some(header) = global.as_function().filter(|_| global.value_type.kind() == TypeKind::Function)
        else {
            self.put(BAD_REFERENCE).put("\n");
            return;
        };
        let (signature, attrs) = (cx.signature(global.value_type), cx.attr_list(module.function_attrs(id)));
        if cx.attrs(attrs.function).kinds().next().is_some() {
            self.put("; Function Attrs:").known_attributes(cx.attrs(attrs.function), false);
            self.put("\n");
        }
        match body {
            Some(body) => self.put("define").enter(body),
            None => self.put("declare").attachments(" ", global.attachments),
        }
        self.binding(global);
        self.call_conv(header.conv);
        self.value_attrs(attrs.result).put(" ").ty(signature.result);
        self.put(" ").global_name(id);
        let mut args = body.into_iter().flat_map(Function::args);
        self.put("(").commas(signature.params.iter().enumerate(), |w, (index, &ty)| {
            w.ty(ty);
            w.value_attrs(attrs.get(AttrPlace::Param(index)));
            if let Some(arg) = args.next() {
                w.put(" ").value(arg.into());
            }
        });
        self.ellipsis(signature.variadic, signature.params.len()).put(")");
        self.optional_word(global.unnamed_addr.map(|unnamed| unnamed.name()));
        self.address_space(global.address_space).group_reference(attrs.function);
        self.placement(module, global, " ");
        if let Some(gc) = header.gc {
            self.put(" gc ").string(cx.str(gc));
        }
        for (key, constant) in [
            (" prefix ", header.prefix),
            (" prologue ", header.prologue),
            (" personality ", header.personality),
        ] {
            constant.into_iter().for_each(|constant| self.put(key).typed_constant(constant));
        }
        if let Some(body) = body {
            self.attachments(" ", module.function_attachments(body));
            self.put(" {\n").blocks(body);
            self.put("}");
        }
        self.put("\n");
    }
}
