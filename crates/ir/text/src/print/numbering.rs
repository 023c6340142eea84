//! The walk that finds and numbers what functions share: types, attribute groups, metadata and intrinsics.

use std::hash::Hash;
use std::sync::OnceLock;

use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use quillon_ir::{
    Attachments, AttrList, AttrSet, AttrValue, BlockLabel, Const, ConstData, Context, DiField, DiValue,
    Function, Global, GlobalId, GlobalKind, Inst, Intrinsic, Location, MdRef, Metadata, Module, Op,
    RecordKind, Type, TypeKind, Value,
};
use smallvec::SmallVec;

use super::locals::{LocalNames, suffixed};
use super::writer::{Writer, write_name, write_number};

pub(super) type Types = SmallVec<[Type; 8]>;

/// The types that a type is directly made of.
pub(crate) fn type_members(cx: &Context, ty: Type) -> Types {
    match ty.kind() {
        TypeKind::Array => cx.array_parts(ty).map(|parts| parts.0).into_iter().collect(),
        TypeKind::Struct => cx.struct_body(ty).map(|body| body.fields[..].into()).unwrap_or_default(),
        TypeKind::Function => {
            let signature = cx.signature(ty);
            std::iter::once(signature.result).chain(signature.params.iter().copied()).collect()
        }
        TypeKind::TargetExt => cx.target_ext(ty).map(|ext| ext.types[..].into()).unwrap_or_default(),
        _ => Types::new(),
    }
}

/// A map that remembers the order of its keys.
pub(super) struct Ordered<K, V> {
    pub(super) keys: Vec<K>,
    pub(super) map: HashMap<K, V>,
}

impl<K, V> Default for Ordered<K, V> {
    fn default() -> Self {
        Self { keys: Vec::new(), map: HashMap::new() }
    }
}

impl<K: Clone + Eq + Hash, V> Ordered<K, V> {
    /// Adds a key if it is new, with the value that `make` gives for its position.
    fn add(&mut self, key: K, make: impl FnOnce(usize) -> V) {
        if !self.map.contains_key(&key) {
            self.map.insert(key.clone(), make(self.keys.len()));
            self.keys.push(key);
        }
    }
}

/// What has a line of its own among the metadata.
#[derive(Clone, Copy)]
pub(super) enum MdLine {
    Node(MdRef),
    Location(Location),
}

/// An intrinsic with the types of its result and arguments.
pub(super) type IntrinsicUse = (Intrinsic, Types);

pub(super) struct Numbering<'m> {
    pub(super) cx: &'m Context,
    pub(super) module: Option<&'m Module>,
    /// The functions to print.
    pub(super) functions: Vec<GlobalId>,
    /// Identified structures, with their text.
    pub(super) structs: Ordered<Type, Vec<u8>>,
    pub(super) groups: Ordered<AttrSet, u32>,
    /// The text of the attributes of parameters and results.
    pub(super) attr_text: HashMap<AttrSet, Vec<u8>>,
    pub(super) md_lines: Vec<MdLine>,
    pub(super) md_numbers: SecondaryMap<MdRef, Option<u32>>,
    /// Locations that are not distinct are merged, as LLVM would merge them.
    pub(super) location_numbers: HashMap<Location, u32>,
    /// With their function names.
    pub(super) intrinsics: Ordered<IntrinsicUse, String>,
    /// Without `%`.
    pub(super) block_names: HashMap<(GlobalId, BlockLabel), Vec<u8>>,
    unnamed_globals: OnceLock<HashMap<GlobalId, u32>>,
}

impl<'m> Numbering<'m> {
    pub(super) fn of_module(module: &'m Module) -> Self {
        let mut walk = Walk::new(&module.cx, Some(module));
        let ordered = print_order(module);
        let is_function = |id: &GlobalId| module.global(*id).as_function().is_some();
        let (others, functions) = ordered.split_at(ordered.partition_point(|id| !is_function(id)));
        others.iter().for_each(|&id| walk.global(module, id));
        module.named_metadata.iter().flat_map(|named| &named.operands).for_each(|&node| walk.metadata(node));
        let stale: HashSet<_> =
            functions.iter().filter(|&&id| is_stale(&module.cx, module.global(id))).collect();
        let current = || functions.iter().copied().filter(|id| !stale.contains(id));
        // As in LLVM, the groups of all functions come before those of any call.
        current().for_each(|id| walk.group(module.cx.attr_list(module.function_attrs(id)).function));
        for id in current() {
            walk.global(module, id);
            module.body(id).into_iter().for_each(|body| walk.body(body));
        }
        for &id in functions {
            if !stale.contains(&id) {
                walk.numbering.functions.push(id);
            } else if walk.mentioned_intrinsics.contains(&id) {
                walk.global(module, id);
                walk.numbering.functions.push(id);
            }
        }
        walk.finish()
    }

    pub(super) fn of_function(module: &'m Module, body: &Function) -> Self {
        let mut walk = Walk::new(&module.cx, Some(module));
        walk.global(module, body.id());
        walk.attachments(module.function_attachments(body));
        walk.body(body);
        walk.finish()
    }

    pub(super) fn of_constant(module: &'m Module, constant: Const) -> Self {
        let mut walk = Walk::new(&module.cx, Some(module));
        walk.constant(constant);
        walk.finish()
    }

    pub(super) fn of_type(cx: &'m Context, ty: Type) -> Self {
        let mut walk = Walk::new(cx, None);
        walk.ty(ty);
        walk.finish()
    }

    /// The number of a global that has no name.
    pub(super) fn global_number(&self, module: &Module, id: GlobalId) -> Option<u32> {
        let unnamed = || print_order(module).into_iter().filter(|&id| module.global(id).name().is_empty());
        self.unnamed_globals.get_or_init(|| unnamed().zip(0..).collect()).get(&id).copied()
    }
}

/// The globals in the order of the text: variables, aliases, ifuncs, then functions.
pub(super) fn print_order(module: &Module) -> Vec<GlobalId> {
    let mut order = module.globals().to_vec();
    order.sort_by_key(|&id| match module.global(id).kind {
        GlobalKind::Variable(_) => 0,
        GlobalKind::Alias(_) => 1,
        GlobalKind::IFunc(_) => 2,
        GlobalKind::Function(_) => 3,
    });
    order
}

/// Whether a global declares a known intrinsic by an old name or signature, which no call is printed with.
pub(super) fn is_stale(cx: &Context, global: &Global) -> bool {
    let header = global.as_function().filter(|header| !header.is_definition);
    let Some(intrinsic) = header.and_then(|header| header.intrinsic) else { return false };
    intrinsic_symbol(cx, &(intrinsic, type_members(cx, global.value_type)))
        .is_none_or(|symbol| symbol.as_bytes() != global.name())
}

fn intrinsic_symbol(cx: &Context, (intrinsic, types): &IntrinsicUse) -> Option<String> {
    let (&result, args) = types.split_first()?;
    Some(intrinsic.symbol(cx, &intrinsic.overloads(cx, result, args)?))
}

/// The type of a value, even of one that is not of this function.
#[inline]
pub(super) fn type_of(cx: &Context, body: &Function, value: Value) -> Type {
    let is_foreign = value.as_inst().is_some_and(|inst| inst.as_u32() as usize >= body.inst_capacity());
    if is_foreign { Type::VOID } else { body.type_of(cx, value) }
}

pub(super) fn intrinsic_use(cx: &Context, body: &Function, inst: Inst, intrinsic: Intrinsic) -> IntrinsicUse {
    let args = body.call_args(cx, inst).iter().map(|&arg| type_of(cx, body, arg));
    (intrinsic, std::iter::once(body.ty(inst)).chain(args).collect())
}

struct Walk<'m> {
    numbering: Numbering<'m>,
    cx: &'m Context,
    seen_types: HashSet<Type>,
    seen_constants: HashSet<Const>,
    seen_lists: HashSet<AttrList>,
    value_sets: HashSet<AttrSet>,
    mentioned_intrinsics: HashSet<GlobalId>,
    labelled: HashSet<GlobalId>,
    pending_metadata: Vec<MdRef>,
}

impl<'m> Walk<'m> {
    fn new(cx: &'m Context, module: Option<&'m Module>) -> Self {
        let numbering = Numbering {
            cx,
            module,
            functions: Vec::new(),
            structs: Ordered::default(),
            groups: Ordered::default(),
            attr_text: HashMap::new(),
            md_lines: Vec::new(),
            md_numbers: SecondaryMap::new(),
            location_numbers: HashMap::new(),
            intrinsics: Ordered::default(),
            block_names: HashMap::new(),
            unnamed_globals: OnceLock::new(),
        };
        Self {
            numbering,
            cx,
            seen_types: HashSet::new(),
            seen_constants: HashSet::new(),
            seen_lists: HashSet::new(),
            value_sets: HashSet::new(),
            mentioned_intrinsics: HashSet::new(),
            labelled: HashSet::new(),
            pending_metadata: Vec::new(),
        }
    }

    fn finish(mut self) -> Numbering<'m> {
        self.name_structs();
        let text = |&set: &AttrSet| {
            let mut out = Vec::new();
            Writer::new(&self.numbering, &mut out).attributes(set, false);
            (set, out)
        };
        self.numbering.attr_text = self.value_sets.iter().map(text).collect();
        self.numbering
    }

    /// Numbered structures come first; one whose name is taken gets a suffix.
    fn name_structs(&mut self) {
        let Ordered { keys, map } = &mut self.numbering.structs;
        let name = |ty: Type| self.cx.struct_name(ty).unwrap_or_default();
        keys.sort_by_key(|&ty| !name(ty).is_empty());
        let stated: HashSet<_> = keys.iter().map(|&ty| name(ty)).collect();
        let (mut used, mut suffixes) = (HashSet::new(), 1..);
        for (number, &ty) in (0..).zip(&*keys) {
            let mut text = b"%".to_vec();
            match name(ty) {
                [] => write_number(&mut text, number),
                name if used.insert(name) => write_name(&mut text, name),
                name => {
                    let free = suffixes
                        .by_ref()
                        .map(|suffix| suffixed(name, suffix))
                        .find(|new| !stated.contains(&**new));
                    write_name(&mut text, &free.unwrap_or_default());
                }
            }
            map.insert(ty, text);
        }
    }

    #[inline]
    fn ty(&mut self, ty: Type) {
        if !ty.is_scalar() && ty != Type::VOID && !self.seen_types.contains(&ty) {
            self.new_type(ty);
        }
    }

    fn new_type(&mut self, ty: Type) {
        let mut pending = Types::from_elem(ty, 1);
        while let Some(ty) = pending.pop() {
            if !ty.is_scalar() && self.seen_types.insert(ty) {
                if self.cx.struct_name(ty).is_some() {
                    self.numbering.structs.add(ty, |_| Vec::new());
                }
                pending.extend(type_members(self.cx, ty).into_iter().rev());
            }
        }
    }

    fn constant(&mut self, constant: Const) {
        let mut pending = SmallVec::<[Const; 8]>::from_elem(constant, 1);
        while let Some(constant) = pending.pop() {
            if let Some((module, id)) = self.numbering.module.zip(constant.as_global())
                && module.global(id).as_function().is_some_and(|header| header.intrinsic.is_some())
            {
                self.mentioned_intrinsics.insert(id);
            }
            let Some(data) = self.cx.pooled_data(constant) else { continue };
            if constant != Const::NULL && self.seen_constants.insert(constant) {
                self.ty(self.cx.const_type(constant));
                match *data {
                    ConstData::Expr(ref expr) => self.op(expr.op),
                    ConstData::BlockAddress(id, _) => {
                        let body = self.numbering.module.and_then(|module| module.body(id));
                        body.into_iter().for_each(|body| self.labels(body));
                    }
                    _ => {}
                }
                pending.extend(self.cx.const_operands(constant).iter().rev().copied());
            }
        }
    }

    #[inline]
    fn value(&mut self, value: Value) {
        let Some(constant) = value.as_const() else { return };
        match self.cx.pooled_data(constant) {
            Some(&ConstData::Metadata(node)) => self.metadata(node),
            None if constant.as_global().is_none() => {}
            _ => self.constant(constant),
        }
    }

    fn attr_types(&mut self, set: AttrSet) {
        let attrs = self.cx.attrs(set);
        for kind in attrs.kinds() {
            if let Some(&AttrValue::Type(ty)) = attrs.value(kind) {
                self.ty(ty);
            }
        }
    }

    fn group(&mut self, set: AttrSet) {
        if set != AttrSet::EMPTY && !self.numbering.groups.map.contains_key(&set) {
            self.attr_types(set);
            self.numbering.groups.add(set, |position| position as u32);
        }
    }

    fn attr_list(&mut self, list: AttrList) {
        if list == AttrList::EMPTY || !self.seen_lists.insert(list) {
            return;
        }
        let list = self.cx.attr_list(list);
        self.group(list.function);
        for &set in std::iter::once(&list.result).chain(&list.params) {
            if self.value_sets.insert(set) {
                self.attr_types(set);
            }
        }
    }

    #[inline]
    fn op(&mut self, op: Op) {
        match op {
            Op::Gep(ty) | Op::Alloca { allocated: ty, .. } => self.ty(ty),
            Op::Call(info) | Op::Invoke(info) | Op::CallBr(info) => {
                self.ty(info.signature);
                self.attr_list(info.attrs);
            }
            Op::Intrinsic(_, call) => self.attr_list(call.attrs),
            _ => {}
        }
    }

    fn global(&mut self, module: &Module, id: GlobalId) {
        let global = module.global(id);
        self.ty(global.value_type);
        global.constants().for_each(|constant| self.constant(constant));
        self.attr_list(module.function_attrs(id));
        self.group(global.as_variable().map(|variable| variable.attrs).unwrap_or_default());
        self.attachments(global.attachments);
    }

    #[inline]
    fn attachments(&mut self, list: Attachments) {
        self.cx.attachments(list).iter().for_each(|&(_, node)| self.metadata(node));
    }

    fn labels(&mut self, body: &Function) {
        if body.labels().is_empty() || !self.labelled.insert(body.id()) {
            return;
        }
        let names = LocalNames::new(body);
        for &(label, block) in body.labels().iter().filter(|entry| body.is_placed(entry.1)) {
            let mut text = Vec::new();
            names.write(&mut text, block.into());
            self.numbering.block_names.insert((body.id(), label), text);
        }
    }

    fn body(&mut self, body: &Function) {
        self.labels(body);
        for inst in body.all_insts() {
            if body.has_records() {
                self.records(body, inst);
            }
            self.ty(body.ty(inst));
            self.op(body.op(inst));
            body.operands(inst).iter().for_each(|&operand| self.value(operand));
            if let Op::Intrinsic(intrinsic, _) = body.op(inst) {
                let key = intrinsic_use(self.cx, body, inst, intrinsic);
                let unmangled = || format!("llvm.{}", intrinsic.name());
                self.numbering
                    .intrinsics
                    .add(key.clone(), |_| intrinsic_symbol(self.cx, &key).unwrap_or_else(unmangled));
            }
            self.location(body.location(body.loc(inst)));
            self.attachments(body.attachments(inst));
        }
    }

    fn records(&mut self, body: &Function, inst: Inst) {
        for (_, record) in body.records_before(inst) {
            for &value in &record.values {
                self.ty(type_of(self.cx, body, value));
                self.value(value);
            }
            self.metadata(record.variable);
            record.expression.into_iter().for_each(|node| self.metadata(node));
            if let RecordKind::Assign { id, address, address_expression } = record.kind {
                self.metadata(id);
                self.metadata(address_expression);
                address.into_iter().for_each(|address| self.value(address));
            }
            self.location(body.location(record.loc));
        }
    }

    #[inline]
    fn location(&mut self, location: Option<&Location>) {
        let Some(location) = location.filter(|location| location.scope.is_some()) else { return };
        match location.distinct.expand() {
            Some(node) => self.pending_metadata.push(node),
            None => _ = self.number_location(*location),
        }
        self.drain_metadata();
    }

    fn number_location(&mut self, location: Location) -> u32 {
        let lines = &mut self.numbering.md_lines;
        *self.numbering.location_numbers.entry(location).or_insert_with(|| {
            lines.push(MdLine::Location(location));
            self.pending_metadata
                .extend([location.inlined_at, location.scope].iter().filter_map(|node| node.expand()));
            lines.len() as u32 - 1
        })
    }

    #[inline]
    fn metadata(&mut self, node: MdRef) {
        self.pending_metadata.push(node);
        self.drain_metadata();
    }

    /// Numbers the pending nodes and all that they lead to, each before its operands.
    fn drain_metadata(&mut self) {
        while let Some(handle) = self.pending_metadata.pop() {
            if self.numbering.md_numbers[handle].is_some() {
                continue;
            }
            match self.cx.metadata(handle) {
                Some(Metadata::Tuple { operands, .. }) => {
                    self.pending_metadata.extend(operands.iter().rev().flatten())
                }
                Some(Metadata::Node(node)) => {
                    if let Some(location) = Location::from_node(node).filter(|_| !node.is_distinct()) {
                        self.numbering.md_numbers[handle] = Some(self.number_location(location));
                        continue;
                    }
                    for (field, value) in node.fields().rev() {
                        match value {
                            DiValue::Ref(tuple) if field == DiField::Operands => {
                                self.pending_metadata
                                    .extend(self.cx.md_operands(tuple).iter().rev().flatten());
                            }
                            DiValue::Ref(operand) => self.pending_metadata.push(operand),
                            DiValue::Int(_) => {}
                        }
                    }
                }
                Some(&Metadata::Const(constant)) => {
                    self.constant(constant);
                    continue;
                }
                Some(Metadata::String(_) | Metadata::Expression(_)) | None => continue,
            }
            self.numbering.md_numbers[handle] = Some(self.numbering.md_lines.len() as u32);
            self.numbering.md_lines.push(MdLine::Node(handle));
        }
    }
}
