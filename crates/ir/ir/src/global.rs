//! Functions, variables, aliases and ifuncs, as a module declares them.

use cranelift_entity::entity_impl;

use crate::{Align, Attachments, AttrList, AttrSet, CallConv, Const, Intrinsic, Str, Type, keyword_enum};

keyword_enum! {
    /// How a symbol takes part in linking.
    #[derive(Default)]
    pub enum Linkage {
        #[default] External = "external", Private = "private", Internal = "internal",
        AvailableExternally = "available_externally", LinkOnce = "linkonce", LinkOnceOdr = "linkonce_odr",
        Weak = "weak", WeakOdr = "weak_odr", Common = "common", Appending = "appending", ExternWeak = "extern_weak",
    }
}

impl Linkage {
    /// Whether other modules cannot see the symbol.
    pub const fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }

    /// Whether the definition may be dropped when nothing refers to it.
    pub const fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Self::AvailableExternally | Self::LinkOnce | Self::LinkOnceOdr)
    }

    /// Whether the linker may choose a definition that means something else.
    pub const fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnce | Self::Weak | Self::Common | Self::ExternWeak)
    }

    /// Whether this very definition is the one that runs, and not a copy that was optimised differently.
    pub const fn is_exact(self) -> bool {
        self.is_local() || matches!(self, Self::External | Self::Appending)
    }
}

keyword_enum! {
    /// Who sees a symbol outside its shared object.
    #[derive(Default)]
    pub enum Visibility {
        #[default] Default = "default", Hidden = "hidden", Protected = "protected",
    }
}

keyword_enum! {
    /// A Windows import or export marker.
    pub enum DllStorage {
        Import = "dllimport", Export = "dllexport",
    }
}

keyword_enum! {
    /// Where the address of a global has no significance.
    pub enum UnnamedAddr {
        Local = "local_unnamed_addr", Global = "unnamed_addr",
    }
}

keyword_enum! {
    /// How a thread-local variable is reached, from the most general to the cheapest.
    pub enum TlsModel {
        GeneralDynamic = "generaldynamic", LocalDynamic = "localdynamic", InitialExec = "initialexec",
        LocalExec = "localexec",
    }
}

keyword_enum! {
    /// How the linker chooses among comdats of one name.
    #[derive(Default)]
    pub enum ComdatSelection {
        #[default] Any = "any", ExactMatch = "exactmatch", Largest = "largest", NoDeduplicate = "nodeduplicate",
        SameSize = "samesize",
    }
}

keyword_enum! {
    /// A variable's `code_model`.
    pub enum CodeModel {
        Tiny = "tiny", Small = "small", Kernel = "kernel", Medium = "medium", Large = "large",
    }
}

bitflags::bitflags! {
    /// What sanitisers are told about a variable.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct SanitizerFlags: u8 {
        /// `no_sanitize_address`
        const NO_ADDRESS = 1;
        /// `no_sanitize_hwaddress`
        const NO_HWADDRESS = 2;
        /// `sanitize_memtag`
        const MEMTAG = 4;
        /// `sanitize_address_dyninit`
        const DYNAMIC_INIT = 8;
    }
}

/// A comdat of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ComdatId(u32);
entity_impl!(ComdatId, "comdat");

/// A group of globals that the linker keeps or drops together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comdat {
    /// The group's name.
    pub name: Box<[u8]>,
    /// How duplicates are resolved.
    pub selection: ComdatSelection,
}

/// What only a function has. Its body is kept apart: see [`Module::body`](crate::Module::body).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionHeader {
    /// Whether it has a body, read yet or not.
    pub is_definition: bool,
    /// Its calling convention.
    pub conv: CallConv,
    /// The attributes that it was declared with; [`Module::function_attrs`](crate::Module::function_attrs)
    /// adds those inferred since the last barrier.
    pub attrs: AttrList,
    /// The known intrinsic that its name stands for.
    pub intrinsic: Option<Intrinsic>,
    /// The `personality` that it was declared with; see [`Module::personality`](crate::Module::personality).
    pub personality: Option<Const>,
    /// `prefix`
    pub prefix: Option<Const>,
    /// `prologue`
    pub prologue: Option<Const>,
    /// `gc`
    pub gc: Option<Str>,
}

/// What only a variable has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// Its first value; `None` for a declaration.
    pub initializer: Option<Const>,
    /// `constant`, as opposed to `global`.
    pub is_constant: bool,
    /// `externally_initialized`
    pub externally_initialized: bool,
    /// Its attributes.
    pub attrs: AttrSet,
    /// `code_model`
    pub code_model: Option<CodeModel>,
    /// Its sanitiser markers.
    pub sanitizer: SanitizerFlags,
}

/// The four kinds of global.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GlobalKind {
    /// A function.
    Function(FunctionHeader),
    /// A variable.
    Variable(Variable),
    /// Another name for this address.
    Alias(Const),
    /// A function that this resolver chooses at load time.
    IFunc(Const),
}

/// A function, variable, alias or ifunc.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    pub(crate) name: Box<[u8]>,
    is_reserved: bool,
    /// What it is.
    pub kind: GlobalKind,
    /// The type of what it holds: a function type for functions.
    pub value_type: Type,
    /// Its address space.
    pub address_space: u32,
    /// Its linkage.
    pub linkage: Linkage,
    /// Its visibility.
    pub visibility: Visibility,
    /// Whether it is marked `dso_local`. See [`Global::is_dso_local`].
    pub dso_local: bool,
    /// Its DLL storage class.
    pub dll_storage: Option<DllStorage>,
    /// Whether its address is insignificant.
    pub unnamed_addr: Option<UnnamedAddr>,
    /// Its model, if it is thread-local.
    pub thread_local: Option<TlsModel>,
    /// Its stated alignment.
    pub align: Option<Align>,
    /// Its stated section.
    pub section: Option<Str>,
    /// Its partition.
    pub partition: Option<Str>,
    /// Its comdat.
    pub comdat: Option<ComdatId>,
    /// Its metadata, `!dbg` included.
    pub attachments: Attachments,
}

impl Global {
    /// A global with external linkage and nothing else stated. An empty name makes it numbered.
    pub fn new(name: &[u8], value_type: Type, mut kind: GlobalKind) -> Self {
        if let GlobalKind::Function(header) = &mut kind {
            header.intrinsic = Intrinsic::from_symbol(name);
        }
        Self {
            name: name.into(),
            is_reserved: name.starts_with(b"llvm."),
            kind,
            value_type,
            address_space: 0,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            dll_storage: None,
            unnamed_addr: None,
            thread_local: None,
            align: None,
            section: None,
            partition: None,
            comdat: None,
            attachments: Attachments::EMPTY,
        }
    }

    /// The declaration of a C function.
    pub fn function(name: &[u8], signature: Type) -> Self {
        Self::new(name, signature, GlobalKind::Function(FunctionHeader::default()))
    }

    /// A mutable variable; without an initialiser, its declaration.
    pub fn variable(name: &[u8], ty: Type, initializer: Option<Const>) -> Self {
        Self::new(name, ty, GlobalKind::Variable(Variable { initializer, ..Variable::default() }))
    }

    /// Its name, without `@`; empty for a numbered global.
    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// Its name, for messages.
    pub fn display_name(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.name)
    }

    /// Whether its name starts with `llvm.`, which gives it a meaning of its own.
    #[inline]
    pub fn is_reserved(&self) -> bool {
        self.is_reserved
    }

    /// The function's part, if it is one.
    #[inline]
    pub fn as_function(&self) -> Option<&FunctionHeader> {
        match &self.kind {
            GlobalKind::Function(header) => Some(header),
            _ => None,
        }
    }

    /// The function's part, if it is one.
    pub fn as_function_mut(&mut self) -> Option<&mut FunctionHeader> {
        match &mut self.kind {
            GlobalKind::Function(header) => Some(header),
            _ => None,
        }
    }

    /// The variable's part, if it is one.
    #[inline]
    pub fn as_variable(&self) -> Option<&Variable> {
        match &self.kind {
            GlobalKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    /// The variable's part, if it is one.
    pub fn as_variable_mut(&mut self) -> Option<&mut Variable> {
        match &mut self.kind {
            GlobalKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    /// Whether this module has no body or initialiser for it.
    #[inline]
    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Function(header) => !header.is_definition,
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => false,
        }
    }

    /// Whether it resolves within the same linked object, as stated or as its linkage implies.
    #[inline]
    pub fn is_dso_local(&self) -> bool {
        self.dso_local
            || self.linkage.is_local()
            || self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak
    }

    /// The constants that the global itself holds, a function's body aside.
    pub fn constants(&self) -> impl Iterator<Item = Const> + use<> {
        match &self.kind {
            GlobalKind::Function(header) => [header.personality, header.prefix, header.prologue],
            GlobalKind::Variable(variable) => [variable.initializer, None, None],
            &GlobalKind::Alias(target) | &GlobalKind::IFunc(target) => [Some(target), None, None],
        }
        .into_iter()
        .flatten()
    }
}
