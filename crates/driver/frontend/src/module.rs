//! Declaring the functions and data of a module.

use std::sync::Arc;

use hashbrown::HashMap;
use quillon_ir::verify::PausedVerifier;
use quillon_ir::{Const, Global, GlobalId, Linkage, Module, Type, UnnamedAddr};

use crate::c::Lowering;
use crate::locations::Sources;
use crate::variables::Variables;
use crate::{Error, FunctionBuilder};

/// A module under construction.
#[derive(Default)]
pub struct ModuleBuilder {
    pub(crate) module: Module,
    pub(crate) sources: Sources,
    pub(crate) c_functions: HashMap<GlobalId, Arc<Lowering>>,
    /// The functions whose definitions were begun and have not succeeded.
    pub(crate) unfinished: Vec<GlobalId>,
    /// How many definitions were begun.
    pub(crate) definitions: u32,
    pub(crate) spare_variables: Variables,
    pub(crate) verifier: Option<PausedVerifier>,
    strings: HashMap<Const, GlobalId>,
}

impl ModuleBuilder {
    /// An empty module.
    pub fn new() -> Self {
        Self::default()
    }

    /// The module so far. Its `cx` makes aggregate types and constants.
    pub fn ir(&self) -> &Module {
        &self.module
    }

    /// A global, to change its linkage, visibility, section or attributes.
    pub fn global_mut(&mut self, id: GlobalId) -> &mut Global {
        self.module.global_mut(id)
    }

    /// Adds any global.
    #[track_caller]
    pub fn add_global(&mut self, global: Global) -> Result<GlobalId, Error> {
        match self.module.add_global(global) {
            Ok(id) => Ok(id),
            Err(duplicate) => Err(Error::new(duplicate)),
        }
    }

    /// Declares a function, which other modules can see. Unless it is then defined, it comes from one of them.
    ///
    /// Such a function is compatible with C if it has only pointers, floats and integers of 32 or 64 bits.
    /// For any other, use [`ModuleBuilder::declare_c`].
    #[track_caller]
    pub fn declare(&mut self, name: &str, result: Type, params: &[Type]) -> Result<GlobalId, Error> {
        let cx = &self.module.cx;
        let mut types = params.iter().chain((result != Type::VOID).then_some(&result));
        if let Some(ty) = types.find(|&&ty| cx.extent(ty).is_none()) {
            return Err(Error::new(format_args!("`@{name}` cannot take or return {ty:?}")));
        }
        self.add_global(Global::function(name.as_bytes(), cx.function_type(result, params, false)))
    }

    /// Defines a mutable global variable with this first value.
    #[track_caller]
    pub fn variable(&mut self, name: &str, initializer: Const) -> Result<GlobalId, Error> {
        let ty = self.module.cx.const_type(initializer);
        self.add_global(Global::variable(name.as_bytes(), ty, Some(initializer)))
    }

    /// Read-only bytes, followed by a zero. Equal strings share a global.
    pub fn string(&mut self, text: impl AsRef<[u8]>) -> GlobalId {
        let bytes = self.module.cx.bytes(&[text.as_ref(), &[0]].concat());
        *self.strings.entry(bytes).or_insert_with(|| {
            let mut global = Global::variable(b"", self.module.cx.const_type(bytes), Some(bytes));
            (global.linkage, global.unnamed_addr) = (Linkage::Private, Some(UnnamedAddr::Global));
            global.as_variable_mut().expect("a variable").is_constant = true;
            self.module.add_global(global).expect("a global without a name has no rival")
        })
    }

    /// Starts the body of a declared function, in its entry block.
    #[track_caller]
    pub fn define(&mut self, id: GlobalId) -> Result<FunctionBuilder<'_>, Error> {
        let Some(global) = self.find(id) else {
            return Err(Error::new("the function belongs to another module"));
        };
        match global.as_function() {
            None => Err(Error::new(format_args!("`@{}` is not a function", global.display_name()))),
            Some(header) if header.is_definition => {
                Err(Error::new(format_args!("`@{}` is defined twice", global.display_name())))
            }
            Some(_) => Ok(FunctionBuilder::new(self, id)),
        }
    }

    pub(crate) fn find(&self, id: GlobalId) -> Option<&Global> {
        ((id.as_u32() as usize) < self.module.global_capacity()).then(|| self.module.global(id))
    }

    /// The module, verified.
    #[track_caller]
    pub fn finish(mut self) -> Result<Module, Error> {
        if let Some(&id) = self.unfinished.iter().find(|&&id| self.module.body(id).is_none()) {
            let name = self.module.global(id).display_name();
            return Err(Error::new(format_args!("the definition of `@{name}` was begun but not finished")));
        }
        self.sources.finish(&mut self.module);
        match self.verifier.unwrap_or_default().resume(&self.module).globals() {
            Ok(()) => Ok(self.module),
            Err(error) => Err(Error { place: error.place, ..Error::new(error.message) }),
        }
    }
}
