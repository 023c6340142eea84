//! The module block: everything but the function bodies, whose places are only noted.

mod attributes;
mod globals;
mod types;

use cranelift_entity::EntityRef;
use quillon_ir::{DataLayout, GlobalId, Module, ReadOptions};

pub(crate) use types::pointer;

use crate::bitstream::{Entry, Extent, Fields, Record, Stream};
use crate::codes::{block, module as code};
use crate::constants::ConstantReader;
use crate::container::Container;
use crate::error::{Error, Result, ensure};
use crate::metadata;
use crate::source::Source;
use crate::values::Values;

/// LLVM has about fifty kinds of attachment, and numbers a program's own ones on from there.
const MAX_METADATA_KINDS: u64 = 1 << 16;

struct ModuleReader<'a> {
    module: Module,
    source: Source<'a>,
    values: Values<'static>,
    constants: ConstantReader,
    attribute_groups: attributes::Groups,
    globals: globals::GlobalReader<'a>,
    /// The definitions, and how many of them have met their bodies, which come in the same order.
    definitions: Vec<GlobalId>,
    bodies_found: usize,
}

pub(crate) fn read<'a>(container: &Container<'a>, options: ReadOptions) -> Result<(Module, Source<'a>)> {
    let source = Source::new(Stream::new(container.bytes), container.producer.clone(), options);
    let mut block = source.stream.enter(container.module).into_owned();
    let mut reader = ModuleReader {
        module: Module::new(),
        source,
        values: Values::default(),
        constants: ConstantReader::default(),
        attribute_groups: attributes::Groups::default(),
        globals: globals::GlobalReader::new(container.strings),
        definitions: Vec::new(),
        bodies_found: 0,
    };
    let record = &mut Record::default();
    loop {
        match block.advance()? {
            Entry::Record(layout) => reader.record(block.read(layout, record)?, record.fields())?,
            Entry::Child(child) => reader.child(child, record)?,
            Entry::End => return reader.finish(),
        }
    }
}

impl<'a> ModuleReader<'a> {
    fn record(&mut self, code: u64, mut fields: Fields) -> Result<()> {
        let text =
            || String::from_utf8(fields.bytes()).map_err(|_| Error::malformed("the target is not text"));
        match code {
            code::VERSION => match fields.next()? {
                2 => {}
                version => {
                    return Err(Error::unsupported(format_args!("version {version} of the module block")));
                }
            },
            code::TRIPLE => self.module.triple = text()?,
            code::DATALAYOUT => {
                let text = text()?;
                self.module.cx.layout = DataLayout::parse(&text).map_err(Error::malformed)?;
                let stack_space = text.split('-').find_map(|part| part.strip_prefix('A')?.parse().ok());
                self.source.stack_space = stack_space.unwrap_or(0);
            }
            code::SOURCE_FILENAME => self.module.source_filename = fields.bytes(),
            code::ASM => {
                self.module.asm = fields.bytes();
                if self.module.asm.last().is_some_and(|&last| last != b'\n') {
                    self.module.asm.push(b'\n');
                }
            }
            code::SECTIONNAME => {
                self.globals.sections.push(self.module.cx.intern_str(&fields.bytes::<Vec<_>>()))
            }
            code::GCNAME => {
                self.globals.collectors.push(self.module.cx.intern_str(&fields.bytes::<Vec<_>>()))
            }
            code::COMDAT => self.globals.comdat(&mut self.module, fields)?,
            code::GLOBALVAR | code::FUNCTION | code::ALIAS | code::IFUNC => {
                let (id, slot) = self.globals.global(&mut self.module, &self.source, code, fields)?;
                self.values.own.push(slot);
                if code == code::FUNCTION && !self.module.global(id).is_declaration() {
                    self.definitions.push(id);
                }
            }
            code::VSTOFFSET | code::HASH => {}
            _ => return Err(Error::unsupported(format_args!("a module record with code {code}"))),
        }
        Ok(())
    }

    fn child(&mut self, child: Extent, record: &mut Record) -> Result<()> {
        let (cx, source) = (&self.module.cx, &mut self.source);
        let stream = &source.stream;
        match child.id {
            block::INFO => source.stream.read_block_info(child, record),
            block::TYPES => {
                let mut table = types::TypeTable::default();
                ensure(source.types.is_empty(), "there are two type tables")?;
                stream.for_each_record(child, record, |code, fields| table.add(cx, code, fields))?;
                source.types = table.types;
                Ok(())
            }
            block::ATTRIBUTE_GROUPS => stream.for_each_record(child, record, |_, fields| {
                self.attribute_groups.add(cx, &source.types, fields)
            }),
            block::ATTRIBUTE_LISTS => stream.for_each_record(child, record, |code, fields| {
                source.attribute_lists.push(self.attribute_groups.list(cx, code, fields)?);
                Ok(())
            }),
            block::CONSTANTS => self.constants.read(
                &self.module,
                &source.types,
                stream.enter(child),
                record,
                &mut self.values,
            ),
            block::METADATA => source.metadata.scan(stream.enter(child).into_owned(), record),
            block::METADATA_KINDS => stream.for_each_record(child, record, |_, mut fields| {
                let (id, kinds) = (fields.next()?, &mut source.metadata_kinds);
                ensure(id < MAX_METADATA_KINDS, "a metadata kind has too high a number")?;
                kinds.resize(kinds.len().max(id as usize + 1), None);
                kinds[id as usize] = Some(cx.md_kind(&fields.bytes::<Vec<_>>()));
                Ok(())
            }),
            block::BUNDLE_TAGS => stream.for_each_record(child, record, |_, fields| {
                source.bundle_tags.push(cx.intern_str(&fields.bytes::<Vec<_>>()));
                Ok(())
            }),
            block::SYNC_SCOPES => stream.for_each_record(child, record, |_, fields| {
                let scope = cx.sync_scope(&fields.bytes::<Vec<_>>());
                source
                    .sync_scopes
                    .push(scope.ok_or_else(|| Error::unsupported("more than 256 sync scopes"))?);
                Ok(())
            }),
            block::FUNCTION => {
                let id = self.definitions.get(self.bodies_found);
                let id =
                    id.ok_or_else(|| Error::malformed("there are more bodies than function definitions"))?;
                self.bodies_found += 1;
                source.bodies.resize(self.module.global_capacity(), None);
                source.bodies[id.index()] = Some(child);
                Ok(())
            }
            // Symbol tables, summaries for link-time optimisation and the order of uses change no meaning.
            _ => Ok(()),
        }
    }

    fn finish(self) -> Result<(Module, Source<'a>)> {
        let Self { mut module, mut source, values, mut constants, globals, .. } = self;
        if let Some(&id) = self.definitions.get(self.bodies_found) {
            return Err(Error::malformed(format_args!(
                "`@{}` has no body",
                module.global(id).display_name()
            )));
        }
        globals.set_constants(&mut module, &values)?;
        constants.labels.sort_unstable();
        source.labels = constants.labels;
        source.has_old_expressions = constants.has_old_expressions;
        source.values = values.own;
        metadata::read_roots(&mut module, &source)?;
        Ok((module, source))
    }
}
