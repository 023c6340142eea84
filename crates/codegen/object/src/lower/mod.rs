//! Turns a module and its compiled functions into an [`Image`].

mod assembled;
mod constants;
mod data;
mod dwarf;
mod exceptions;
mod frames;
mod sections;
mod symbols;

use std::borrow::Cow;

use cranelift_entity::SecondaryMap;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use object::elf;
use quillon_ir::{Align, BlockLabel, ComdatId, Const, GlobalId, GlobalKind, Linkage, Module, Str, Variable};
use quillon_machine::{Assembled, CompiledFunction, PoolConstant, Symbol as CodeSymbol, SymbolKind};

use self::data::OpenData;
pub(crate) use self::frames::{POINTER_INDIRECT, POINTER_RELATIVE};
use self::sections::Class;
use crate::image::{
    Base, Code, Content, Definition, Fixup, GroupId, Image, Piece, PieceId, SectionId, SectionKey, Size,
    SymbolId,
};
use crate::{Error, Options};

/// What the compiled functions hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CodeForm {
    Machine,
    Listing,
}

struct Lowering<'a> {
    module: &'a Module,
    options: Options,
    form: CodeForm,
    image: Image<'a>,
    data: OpenData,
    global_symbols: SecondaryMap<GlobalId, Option<SymbolId>>,
    /// The symbols that the module cannot find by name.
    other_symbols: HashMap<Vec<u8>, SymbolId>,
    library_symbols: HashMap<Str, SymbolId>,
    unnamed_count: u32,
    labels: HashMap<(GlobalId, BlockLabel), SymbolId>,
    /// With the hashes of their keys, whose names are too long to copy or to hash again.
    section_ids: HashTable<(SectionId, u64)>,
    hasher: DefaultHashBuilder,
    group_ids: HashMap<Cow<'a, [u8]>, GroupId>,
    /// The group of each comdat, once it has one.
    comdat_groups: SecondaryMap<ComdatId, Option<GroupId>>,
    /// A global that has its group's name, which saves looking for it.
    namesakes: SecondaryMap<GroupId, Option<GlobalId>>,
    retained: SecondaryMap<GlobalId, bool>,
    code: SecondaryMap<GlobalId, Option<PieceId>>,
    pool: HashMap<&'a PoolConstant, SymbolId>,
    /// The word that holds each symbol's address, for the unwinder.
    pointers: HashMap<SymbolId, SymbolId>,
    versions: Vec<(SymbolId, &'a quillon_machine::AsmVersion)>,
}

pub(crate) fn lower<'a>(
    module: &'a Module,
    functions: &'a [(GlobalId, CompiledFunction)],
    module_assembly: Option<&'a Assembled>,
    options: Options,
    form: CodeForm,
) -> Result<Image<'a>, Error> {
    let comdats = module.comdats.len();
    let mut lowering = Lowering {
        module,
        options,
        form,
        image: Image { source_name: &module.source_filename, ..Image::default() },
        data: OpenData::default(),
        global_symbols: SecondaryMap::with_capacity(module.global_capacity()),
        other_symbols: HashMap::new(),
        library_symbols: HashMap::new(),
        unnamed_count: 0,
        labels: HashMap::new(),
        section_ids: HashTable::with_capacity(comdats),
        hasher: DefaultHashBuilder::default(),
        group_ids: HashMap::with_capacity(comdats),
        comdat_groups: SecondaryMap::with_capacity(comdats),
        namesakes: SecondaryMap::with_capacity(comdats),
        retained: SecondaryMap::new(),
        code: SecondaryMap::with_capacity(module.global_capacity()),
        pool: HashMap::new(),
        pointers: HashMap::new(),
        versions: Vec::new(),
    };
    lowering.image.symbols.reserve(module.globals().len() + 2 * functions.len());
    lowering.image.pieces.reserve(module.globals().len() + functions.len() / 2);
    lowering.image.runs.reserve(module.globals().len() + 2 * functions.len());
    lowering.image.groups.reserve(comdats + 1);
    lowering.image.sections.reserve(comdats + comdats / 2 + 16);
    lowering.image.targets.reserve(functions.iter().map(|(_, function)| function.relocs.len()).sum());
    lowering.run(functions, module_assembly)?;
    Ok(lowering.image)
}

/// The symbols that only one function's relocations can name.
#[derive(Default)]
struct FunctionScope {
    constants: Vec<SymbolId>,
    jump_tables: Vec<SymbolId>,
    assembled: Vec<Vec<SymbolId>>,
}

impl<'a> Lowering<'a> {
    fn run(
        &mut self,
        functions: &'a [(GlobalId, CompiledFunction)],
        module_assembly: Option<&'a Assembled>,
    ) -> Result<(), Error> {
        let module = self.module;
        for &entry in self.reserved_list(b"llvm.used") {
            module.cx.for_each_global_in(entry, |id| self.retained[id] = true);
        }
        if let Some(assembled) = module_assembly {
            self.add_assembled(assembled, None)?;
        }
        let emitted =
            functions.iter().filter(|(id, _)| module.global(*id).linkage != Linkage::AvailableExternally);
        let mut scope = FunctionScope::default();
        for (id, function) in emitted {
            self.add_function(*id, function, &mut scope)?;
        }
        for &id in module.globals() {
            let global = module.global(id);
            match &global.kind {
                _ if global.linkage == Linkage::AvailableExternally => {}
                GlobalKind::Variable(variable) => self.add_variable(id, variable)?,
                &GlobalKind::Alias(target) | &GlobalKind::IFunc(target) => self.add_alias(id, target)?,
                GlobalKind::Function(_) => {}
            }
        }
        self.add_linker_notes();
        if self.form == CodeForm::Machine {
            self.add_frames();
        }
        self.add_debug_information(functions)?;
        self.finish_symbols()
    }

    fn fail(&self, id: GlobalId, problem: impl Into<String>) -> Error {
        Error::new(&[b"@", self.module.global(id).name()].concat(), problem)
    }

    /// The elements of an array such as `llvm.used`.
    fn reserved_list(&self, name: &[u8]) -> &'a [Const] {
        let list =
            self.module.find_global(name).and_then(|id| self.module.global(id).as_variable()?.initializer);
        list.map_or(&[], |list| self.module.cx.const_operands(list))
    }

    fn add_piece(&mut self, section: SectionId, align: Align, content: Content<'a>) -> PieceId {
        let piece = self.image.pieces.push(Piece { section, align, content });
        self.image.sections[section].pieces.push(piece);
        piece
    }

    fn add_function(
        &mut self,
        id: GlobalId,
        function: &'a CompiledFunction,
        scope: &mut FunctionScope,
    ) -> Result<(), Error> {
        let global = self.module.global(id);
        let header = global.as_function().ok_or_else(|| self.fail(id, "has code but is not a function"))?;
        let section = self.section_of(id, Class::Text)?;
        let align = function.align.max(global.align.unwrap_or_default());
        let mut entry = None;
        if header.prefix.is_some() || header.prologue.is_some() {
            for (constant, align) in [(header.prefix, align), (header.prologue, Align::ONE)] {
                constant.map_or(Ok(()), |constant| self.push_constant(id, constant))?;
                entry = Some(self.close_data(section, align));
            }
        }
        let code = |targets, handler| Content::Code(Code { function, targets, handler });
        let piece =
            self.add_piece(section, if entry.is_some() { function.align } else { align }, code(0, None));
        self.code[id] = Some(piece);
        self.define_global(
            id,
            Definition::At(entry.unwrap_or(piece), 0),
            SymbolKind::Function,
            Size::Through(piece),
        )?;
        for &(label, offset) in &function.labels {
            let symbol = self.label_symbol(id, label);
            self.image.symbols[symbol].definition = Definition::At(piece, offset.into());
        }

        scope.constants.clear();
        scope.constants.extend(function.constants.iter().map(|constant| self.pool_symbol(constant)));
        scope.jump_tables.clear();
        scope
            .jump_tables
            .extend(function.jump_tables.iter().map(|table| self.add_jump_table(id, piece, table)));
        scope.assembled.clear();
        for assembled in &function.assembled {
            let symbols = self.add_assembled(assembled, Some((piece, scope)))?;
            scope.assembled.push(symbols);
        }
        let handler = match (&function.exceptions, self.module.personality(id)) {
            (Some(table), Some(personality)) => {
                Some(self.add_exception_table(id, piece, function, table, personality)?)
            }
            (Some(_), None) => return Err(self.fail(id, "has landing pads but no personality")),
            (None, _) => None,
        };
        self.image.pieces[piece].content = code(self.image.targets.len(), handler);
        for reloc in &function.relocs {
            let symbol = self.code_symbol(reloc.symbol, piece, scope);
            self.image.targets.push(symbol);
        }
        Ok(())
    }

    #[inline]
    fn code_symbol(&mut self, symbol: CodeSymbol, piece: PieceId, scope: &FunctionScope) -> SymbolId {
        match symbol {
            CodeSymbol::Global(id) => self.global_symbol(id),
            CodeSymbol::Named(name) => self.library_symbol(name),
            CodeSymbol::Label(id, label) => self.label_symbol(id, label),
            CodeSymbol::Constant(index) => scope.constants[index as usize],
            CodeSymbol::JumpTable(index) => scope.jump_tables[index as usize],
            CodeSymbol::Code(offset) => self.anonymous(piece, offset.into()),
            CodeSymbol::Assembled(unit, symbol) => scope.assembled[unit as usize][symbol.as_u32() as usize],
        }
    }

    fn pool_symbol(&mut self, constant: &'a PoolConstant) -> SymbolId {
        if let Some(&symbol) = self.pool.get(constant) {
            return symbol;
        }
        let size = constant.bytes.len() as u64;
        let align = Align::covering(size);
        let section = self.section(Class::constant(size, align).key());
        self.push_bytes(&constant.bytes);
        let piece = self.close_data(section, align);
        let symbol = self.anonymous(piece, 0);
        self.pool.insert(constant, symbol);
        symbol
    }

    fn add_jump_table(&mut self, id: GlobalId, code: PieceId, offsets: &[u32]) -> SymbolId {
        let section = self.companion_section(id, code, b".rodata");
        let table = self.anonymous(self.image.pieces.next_key(), 0);
        for &offset in offsets {
            let target = self.anonymous(code, offset.into());
            self.push_fixup(Fixup::relative(target, Base::Symbol(table)));
        }
        self.close_data(section, Align::covering(4));
        table
    }

    fn add_variable(&mut self, id: GlobalId, variable: &'a Variable) -> Result<(), Error> {
        let (cx, global) = (&self.module.cx, self.module.global(id));
        let Some(initializer) = variable.initializer else { return Ok(()) };
        match global.name() {
            b"llvm.global_ctors" => return self.add_structors(id, ".init_array", elf::SHT_INIT_ARRAY),
            b"llvm.global_dtors" => return self.add_structors(id, ".fini_array", elf::SHT_FINI_ARRAY),
            b"llvm.used" | b"llvm.compiler.used" => return Ok(()),
            _ if global.section.is_some_and(|section| cx.str(section) == b"llvm.metadata") => return Ok(()),
            _ if global.linkage == Linkage::Appending => {
                return Err(self.fail(id, "an object file cannot express appending linkage"));
            }
            _ => {}
        }
        let extent = cx.extent(global.value_type).ok_or_else(|| self.fail(id, "its type has no size"))?;
        let align = match global.align {
            Some(stated) if global.section.is_some() => stated,
            Some(stated) => stated.max(extent.align),
            None if extent.size > 16 => extent.align.max(Align::covering(16)),
            None => extent.align,
        };
        let kind = if global.thread_local.is_some() { SymbolKind::Tls } else { SymbolKind::Object };
        if global.linkage == Linkage::Common && global.thread_local.is_none() && global.section.is_none() {
            return self.define_global(id, Definition::Common(align), kind, Size::Bytes(extent.size.max(1)));
        }
        self.push_constant(id, initializer)?;
        let class = self.classify(global, variable, initializer, align);
        let section = self.section_of(id, class)?;
        if self.image.sections[section].key.is_zeroed() {
            if !self.open_data_is_zero() {
                return Err(self.fail(id, "its section can hold only zeros"));
            }
            // Distinct variables have distinct addresses.
            self.push_zeros(u64::from(extent.size == 0));
        }
        let piece = self.close_data(section, align);
        self.define_global(id, Definition::At(piece, 0), kind, Size::Bytes(extent.size))
    }

    fn add_alias(&mut self, id: GlobalId, target: Const) -> Result<(), Error> {
        let global = self.module.global(id);
        let (base, distance) = self.address(id, target)?;
        let size =
            self.module.cx.extent(global.value_type).map_or(Size::Unknown, |extent| Size::Bytes(extent.size));
        let kind = match global.kind {
            GlobalKind::IFunc(_) => SymbolKind::Indirect,
            _ if global.value_type.kind() == quillon_ir::TypeKind::Function => SymbolKind::Function,
            _ => SymbolKind::None,
        };
        self.define_global(id, Definition::Alias(base, distance), kind, size)
    }

    /// Constructors or destructors.
    fn add_structors(&mut self, id: GlobalId, name: &str, kind: elf::SectionType) -> Result<(), Error> {
        const DEFAULT_PRIORITY: u64 = 65535;
        let module = self.module;
        for &entry in self.reserved_list(module.global(id).name()) {
            let field = |index| module.cx.element(entry, index).filter(|&field| !module.cx.is_zero(field));
            let Some(function) = field(1) else { break };
            let priority = field(0).and_then(|priority| module.cx.as_u64(priority)).unwrap_or(0);
            let name = if priority < DEFAULT_PRIORITY { format!("{name}.{priority}") } else { name.into() };
            let mut key = SectionKey::new(name.into_bytes(), kind, elf::SHF_ALLOC | elf::SHF_WRITE);
            if let Some(owner) = field(2).and_then(|owner| module.cx.named_global(owner)) {
                let global = module.global(owner);
                let left_out = global.as_function().is_some() && self.code[owner].is_none();
                if global.is_declaration() || global.linkage == Linkage::AvailableExternally || left_out {
                    continue;
                }
                key.group = self.group_of(owner)?;
            }
            let section = self.section(key);
            self.push_constant(id, function)?;
            self.close_data(section, Align::covering(8));
        }
        Ok(())
    }

    /// The sections that only instruct the linker.
    fn add_linker_notes(&mut self) {
        const SHT_LLVM_LINKER_OPTIONS: elf::SectionType = elf::SectionType(0x6fff_4c01);
        let module = self.module;
        for named in module.named_metadata.iter().filter(|named| !named.operands.is_empty()) {
            let key = match &*named.name {
                b"llvm.dependent-libraries" => {
                    let flags = elf::SHF_MERGE | elf::SHF_STRINGS;
                    SectionKey {
                        entry_size: 1,
                        ..SectionKey::new(b".deplibs", elf::SHT_LLVM_DEPENDENT_LIBRARIES, flags)
                    }
                }
                b"llvm.linker.options" => {
                    SectionKey::new(b".linker-options", SHT_LLVM_LINKER_OPTIONS, elf::SHF_EXCLUDE)
                }
                _ => continue,
            };
            let words = named.operands.iter().flat_map(|&node| module.cx.md_operands(node));
            for word in words.filter_map(|&word| module.cx.md_string(word?)) {
                self.push_bytes(word);
                self.push_zeros(1);
            }
            let section = self.section(key);
            self.close_data(section, Align::ONE);
        }
        let executable = module.int_flag("executable-stack").is_some_and(|flag| flag != 0);
        let flags = if executable { elf::SHF_EXECINSTR } else { elf::SectionFlags(0) };
        self.section(SectionKey::new(b".note.GNU-stack", elf::SHT_PROGBITS, flags));
    }
}
