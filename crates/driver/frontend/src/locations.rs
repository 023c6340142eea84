//! Source locations, and the debug metadata that turns them into line tables.

use hashbrown::HashMap;
use quillon_ir::{
    Context, DiBuilder, DiField, DiKind, Loc, Location, MdKind, MdRef, Metadata, Module, NamedMetadata, Type,
};

use crate::{FunctionBuilder, ModuleBuilder};

const DW_LANG_C: u64 = 2;
const LINE_TABLES_ONLY: u64 = 2;
const IS_DEFINITION: u64 = 8;

/// A file of the program that is being compiled. See [`ModuleBuilder::source_file`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile(u32);

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    /// The file.
    pub file: SourceFile,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1; 0 if unknown.
    pub column: u32,
}

#[derive(Default)]
pub(crate) struct Sources {
    files: Vec<MdRef>,
    /// The compile unit, and the type that all functions are given.
    unit: Option<(MdRef, MdRef)>,
}

/// The scopes of one function.
pub(crate) struct Scopes {
    subprogram: MdRef,
    by_file: HashMap<SourceFile, MdRef>,
}

fn text(cx: &Context, text: &[u8]) -> Option<MdRef> {
    Some(cx.add_metadata(Metadata::String(text.into())))
}

fn node(cx: &Context, builder: &DiBuilder) -> MdRef {
    cx.add_metadata(Metadata::Node(builder.finish()))
}

fn tuple(cx: &Context, operands: &[Option<MdRef>]) -> MdRef {
    cx.add_metadata(Metadata::Tuple { distinct: false, operands: operands.into() })
}

impl Sources {
    fn subprogram(&mut self, cx: &Context, name: &[u8], file: MdRef, line: u32) -> MdRef {
        let (unit, ty) = *self.unit.get_or_insert_with(|| {
            let mut unit = DiBuilder::new(DiKind::CompileUnit, true);
            unit.int(DiField::Language, DW_LANG_C).int(DiField::EmissionKind, LINE_TABLES_ONLY);
            unit.node(DiField::File, Some(file)).node(DiField::Producer, text(cx, b"quillon"));
            let mut ty = DiBuilder::new(DiKind::SubroutineType, false);
            (node(cx, &unit), node(cx, ty.node(DiField::Types, Some(tuple(cx, &[])))))
        });
        let mut subprogram = DiBuilder::new(DiKind::Subprogram, true);
        subprogram.node(DiField::Name, text(cx, name)).node(DiField::Type, Some(ty));
        subprogram.node(DiField::Scope, Some(file)).node(DiField::File, Some(file));
        subprogram.int(DiField::Line, line.into()).int(DiField::ScopeLine, line.into());
        node(cx, subprogram.int(DiField::SpFlags, IS_DEFINITION).node(DiField::Unit, Some(unit)))
    }

    /// Lists the compile unit, if any location was set.
    pub(crate) fn finish(&self, module: &mut Module) {
        let Some((unit, _)) = self.unit else { return };
        let cx = &module.cx;
        let number = |value| Some(cx.add_metadata(Metadata::Const(cx.int(Type::I32, value))));
        let flag = |merging, name, value| tuple(cx, &[number(merging), text(cx, name), number(value)]);
        let flags = vec![flag(7, b"Dwarf Version", 5), flag(2, b"Debug Info Version", 3)];
        module.named_metadata.extend([
            NamedMetadata { name: (*b"llvm.dbg.cu").into(), operands: vec![unit] },
            NamedMetadata { name: (*b"llvm.module.flags").into(), operands: flags },
        ]);
    }
}

impl ModuleBuilder {
    /// Names a source file. A debugger looks for a relative path in its own directory.
    pub fn source_file(&mut self, path: impl AsRef<std::path::Path>) -> SourceFile {
        let (cx, path) = (&self.module.cx, path.as_ref().as_os_str().as_encoded_bytes());
        let file = node(cx, DiBuilder::new(DiKind::File, false).node(DiField::Filename, text(cx, path)));
        self.sources.files.push(file);
        if self.module.source_filename.is_empty() {
            self.module.source_filename = path.into();
        }
        SourceFile(self.sources.files.len() as u32 - 1)
    }
}

impl FunctionBuilder<'_> {
    /// Gives the instructions from here on this location. The first one is also the function's own.
    #[track_caller]
    pub fn set_location(&mut self, at: SourceLocation) {
        let ModuleBuilder { module, sources, .. } = &mut *self.parent;
        let Some(&file) = sources.files.get(at.file.0 as usize) else {
            return self.fail("set_location", "the file belongs to another module");
        };
        let (cx, is_first) = (&module.cx, self.scopes.is_none());
        let scopes = self.scopes.get_or_insert_with(|| {
            let subprogram = sources.subprogram(cx, module.global(self.body.id()).name(), file, at.line);
            self.body.set_header_attachments(cx.intern_attachments(&[(MdKind::DBG, subprogram)]));
            Scopes { subprogram, by_file: [(at.file, subprogram)].into_iter().collect() }
        });
        let scope = *scopes.by_file.entry(at.file).or_insert_with(|| {
            let mut block = DiBuilder::new(DiKind::LexicalBlockFile, false);
            node(cx, block.node(DiField::Scope, Some(scopes.subprogram)).node(DiField::File, Some(file)))
        });
        let nowhere = Location { scope: scope.into(), ..Location::default() };
        if is_first {
            // A call without a location could not be inlined into a function that has them.
            let calls = self.body.all_insts().filter(|&inst| self.body.callee(inst).is_some());
            for call in calls.collect::<Vec<_>>() {
                let loc = self.body.add_location(nowhere);
                self.body.set_loc(call, loc);
            }
        }
        let column = at.column.try_into().unwrap_or(0);
        self.loc = self.body.add_location(Location { line: at.line, column, ..nowhere });
    }

    /// `file:line:column`
    pub(crate) fn describe_location(&self, loc: Loc) -> Option<String> {
        let (cx, location) = (self.cx(), self.body.location(loc).filter(|location| location.line != 0)?);
        let file = cx.di_node(cx.di_node(location.scope.expand()?)?.node(DiField::File)?)?;
        let path = String::from_utf8_lossy(file.text(cx, DiField::Filename));
        Some(format!("{path}:{}:{}", location.line, location.column))
    }
}
