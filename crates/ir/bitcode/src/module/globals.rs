//! The records of variables, functions, aliases, ifuncs and comdats.

use cranelift_entity::EntityRef;
use quillon_ir::upgrade::DebugIntrinsic;
use quillon_ir::{
    AttrList, CodeModel, Comdat, ComdatId, ComdatSelection, Const, DllStorage, FunctionHeader, Global,
    GlobalId, GlobalKind, Linkage, Module, SanitizerFlags, Str, TlsModel, Type, TypeKind, UnnamedAddr,
    Variable, Visibility,
};

use super::types::pointer;
use crate::bitstream::{Fields, alignment};
use crate::codes::module as code;
use crate::error::{Error, Result, ensure, lookup, lookup_optional, no_such};
use crate::operators::calling_convention;
use crate::source::Source;
use crate::values::{Role, Slot, Values};

/// A place in a global for a constant, which the file defines later.
#[derive(Clone, Copy)]
enum Hole {
    /// An initialiser, an aliasee or a resolver.
    Main,
    Prologue,
    Prefix,
    Personality,
}

pub(super) struct GlobalReader<'a> {
    strings: &'a [u8],
    pub(super) sections: Vec<Str>,
    pub(super) collectors: Vec<Str>,
    /// With the number of the value that fills each.
    holes: Vec<(GlobalId, Hole, u64)>,
}

/// The fields that several kinds of global have, each at a position of its own. Zero is each one's default.
#[derive(Default)]
struct Common {
    address_space: u64,
    linkage: u64,
    visibility: u64,
    dso_local: u64,
    dll_storage: u64,
    unnamed_addr: u64,
    thread_local: u64,
    align: u64,
    section: u64,
    comdat: u64,
    partition: [u64; 2],
}

/// The next fields of a record that may end early.
fn padded<const N: usize>(fields: &mut Fields) -> [u64; N] {
    let mut padded = [0; N];
    for field in &mut padded {
        *field = fields.or_zero();
    }
    padded
}

impl<'a> GlobalReader<'a> {
    pub(super) fn new(strings: &'a [u8]) -> Self {
        Self { strings, sections: Vec::new(), collectors: Vec::new(), holes: Vec::new() }
    }

    fn string(&self, [offset, len]: [u64; 2]) -> Result<&'a [u8]> {
        let find = || self.strings.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(len).ok()?);
        find().ok_or_else(|| Error::malformed("a name lies outside the string table"))
    }

    pub(super) fn comdat(&self, module: &mut Module, mut fields: Fields) -> Result<()> {
        let name = self.string(fields.array()?)?.into();
        let selection = lookup_optional(ComdatSelection::ALL, fields.next()?, "comdat selection")?;
        module.comdats.push(Comdat { name, selection: selection.unwrap_or_default() });
        Ok(())
    }

    pub(super) fn global(
        &mut self,
        module: &mut Module,
        source: &Source,
        code: u64,
        mut fields: Fields,
    ) -> Result<(GlobalId, Slot)> {
        let name = self.string(fields.array()?)?;
        let global = self
            .decode(module, source, name, code, &mut fields)
            .map_err(|error| error.within(format_args!("`@{}`", String::from_utf8_lossy(name))))?;
        let role = match global.as_function() {
            Some(FunctionHeader { intrinsic: Some(intrinsic), .. }) => Role::Intrinsic(*intrinsic),
            Some(_) => DebugIntrinsic::from_symbol(name).map_or(Role::Plain, Role::DebugIntrinsic),
            None => Role::Plain,
        };
        let ty = Type::ptr(global.address_space);
        let id = module.add_global(global).map_err(Error::malformed)?;
        Ok((id, Slot { role, ..Slot::new(module.address_of(id), ty) }))
    }

    fn decode(
        &mut self,
        module: &Module,
        source: &Source,
        name: &[u8],
        code: u64,
        fields: &mut Fields,
    ) -> Result<Global> {
        let ty = source.ty(fields.next()?)?;
        let id = GlobalId::new(module.global_capacity());
        let mut hole =
            |hole, value: u64| self.holes.extend(value.checked_sub(1).map(|value| (id, hole, value)));
        let attributes = |list| lookup_optional(&source.attribute_lists, list, "attribute list");
        let mut c = Common::default();
        let kind = match code {
            code::GLOBALVAR => {
                let (flags, initializer, external, attrs, sanitizer, code_model);
                [flags, initializer, c.linkage, c.align, c.section] = fields.array()?;
                [c.visibility, c.thread_local, c.unnamed_addr, external, c.dll_storage] = padded(fields);
                [c.comdat, attrs, c.dso_local, c.partition[0], c.partition[1]] = padded(fields);
                [sanitizer, code_model] = padded(fields);
                ensure(flags & 2 != 0, "a variable does not state the type of its value")?;
                ensure(ty.is_first_class(), "a variable's type has no values")?;
                c.address_space = flags >> 2;
                hole(Hole::Main, initializer);
                GlobalKind::Variable(Variable {
                    initializer: None,
                    is_constant: flags & 1 != 0,
                    externally_initialized: external != 0,
                    attrs: module.cx.attr_list(attributes(attrs)?.unwrap_or(AttrList::EMPTY)).function,
                    code_model: lookup_optional(CodeModel::ALL, code_model, "code model")?,
                    sanitizer: SanitizerFlags::from_bits_truncate(sanitizer as u8),
                })
            }
            code::FUNCTION => {
                let (conv, is_declaration, attrs, collector, prologue, prefix, personality);
                [conv, is_declaration, c.linkage, attrs, c.align, c.section, c.visibility] =
                    fields.array()?;
                [collector, c.unnamed_addr, prologue, c.dll_storage, c.comdat, prefix] = padded(fields);
                [personality, c.dso_local, c.address_space, c.partition[0], c.partition[1]] = padded(fields);
                ensure(ty.kind() == TypeKind::Function, "a function does not have a function type")?;
                hole(Hole::Prologue, prologue);
                hole(Hole::Prefix, prefix);
                hole(Hole::Personality, personality);
                GlobalKind::Function(FunctionHeader {
                    is_definition: is_declaration == 0,
                    conv: calling_convention(conv)?,
                    attrs: attributes(attrs)?.unwrap_or_default(),
                    gc: lookup_optional(&self.collectors, collector, "garbage collector")?,
                    ..FunctionHeader::default()
                })
            }
            _ => {
                let target;
                [c.address_space, target, c.linkage, c.visibility] = fields.array()?;
                self.holes.push((id, Hole::Main, target));
                if code == code::ALIAS {
                    [c.dll_storage, c.thread_local, c.unnamed_addr] = padded(fields);
                }
                [c.dso_local, c.partition[0], c.partition[1]] = padded(fields);
                if code == code::ALIAS {
                    GlobalKind::Alias(Const::NULL)
                } else {
                    GlobalKind::IFunc(Const::NULL)
                }
            }
        };
        let mut global = Global::new(name, ty, kind);
        self.apply(module, &c, &mut global)?;
        Ok(global)
    }

    fn apply(&self, module: &Module, common: &Common, global: &mut Global) -> Result<()> {
        global.address_space = pointer(common.address_space)?.address_space().unwrap_or(0);
        global.linkage = linkage(common.linkage)?;
        global.visibility = *lookup(Visibility::ALL, common.visibility, "visibility")?;
        // The file also marks those for which it is implied, unlike text.
        global.dso_local = common.dso_local != 0 && !global.is_dso_local();
        global.dll_storage = lookup_optional(DllStorage::ALL, common.dll_storage, "DLL storage class")?;
        let unnamed_addrs = [UnnamedAddr::Global, UnnamedAddr::Local];
        global.unnamed_addr = lookup_optional(&unnamed_addrs, common.unnamed_addr, "kind of `unnamed_addr`")?;
        global.thread_local = lookup_optional(TlsModel::ALL, common.thread_local, "thread-local model")?;
        global.align = alignment(common.align)?;
        global.section = lookup_optional(&self.sections, common.section, "section")?;
        if let Some(index) = common.comdat.checked_sub(1) {
            ensure(index < module.comdats.len() as u64, "its comdat does not exist")?;
            global.comdat = Some(ComdatId::new(index as usize));
        }
        if common.partition[1] != 0 {
            global.partition = Some(module.cx.intern_str(self.string(common.partition)?));
        }
        Ok(())
    }

    /// Gives the globals their constants, now that all are known.
    pub(super) fn set_constants(&self, module: &mut Module, values: &Values) -> Result<()> {
        self.holes.iter().try_for_each(|&(id, hole, value)| {
            let global = module.global_mut(id);
            let filled = values.get(value).and_then(|value| fill(global, hole, value));
            filled.map_err(|error| error.within(format_args!("`@{}`", global.display_name())))
        })
    }
}

fn fill(global: &mut Global, hole: Hole, value: Slot) -> Result<()> {
    let constant = value.static_constant()?;
    match (&mut global.kind, hole) {
        (GlobalKind::Variable(variable), _) => {
            ensure(value.ty == global.value_type, "the initialiser does not have the variable's type")?;
            variable.initializer = Some(constant);
        }
        (GlobalKind::Alias(target) | GlobalKind::IFunc(target), _) => {
            ensure(value.ty.is_ptr(), "the target is not an address")?;
            *target = constant;
        }
        (GlobalKind::Function(header), Hole::Prologue) => header.prologue = Some(constant),
        (GlobalKind::Function(header), Hole::Prefix) => header.prefix = Some(constant),
        (GlobalKind::Function(header), _) => header.personality = Some(constant),
    }
    Ok(())
}

fn linkage(code: u64) -> Result<Linkage> {
    Ok(match code {
        0 => Linkage::External,
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        16 => Linkage::Weak,
        17 => Linkage::WeakOdr,
        18 => Linkage::LinkOnce,
        19 => Linkage::LinkOnceOdr,
        _ => return Err(no_such("linkage", code)),
    })
}
