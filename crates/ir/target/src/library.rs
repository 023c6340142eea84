//! Recognising, declaring and describing library functions.

use quillon_ir::{
    AttrKind, AttrList, AttrPlace, AttrValue, Attrs, CallConv, Context, Function, Global, GlobalId, Inst,
    MemoryEffects, MemoryKind, ModRef, Module, Type,
};

use crate::LibFunc;
use crate::library_table::{Behaviour, ROWS};

/// The bits of the `allockind` attribute.
pub mod alloc_kind {
    /// `alloc`
    pub const ALLOC: u64 = 1;
    /// `realloc`
    pub const REALLOC: u64 = 2;
    /// `free`
    pub const FREE: u64 = 4;
    /// `uninitialized`
    pub const UNINITIALIZED: u64 = 8;
    /// `zeroed`
    pub const ZEROED: u64 = 16;
}

fn letter_type(cx: &Context, letter: u8) -> Type {
    match letter {
        b'v' => Type::VOID,
        b'i' => Type::I32,
        b'l' => Type::I64,
        b'z' => Type::int(cx.layout.index_bits(0)),
        b'f' => Type::F32,
        b'd' => Type::F64,
        _ => Type::PTR,
    }
}

impl LibFunc {
    /// Its symbol.
    pub fn name(self) -> &'static str {
        ROWS[self as usize].name
    }

    /// The letters of the result and of the parameters, and whether more arguments may follow.
    fn prototype(self) -> (u8, &'static [u8], bool) {
        let letters = ROWS[self as usize].prototype.as_bytes();
        let fixed = letters[2..].strip_suffix(b".");
        (letters[0], fixed.unwrap_or(&letters[2..]), fixed.is_some())
    }

    /// Its function type.
    pub fn signature(self, cx: &Context) -> Type {
        let (result, params, variadic) = self.prototype();
        let params: Vec<_> = params.iter().map(|&letter| letter_type(cx, letter)).collect();
        cx.function_type(letter_type(cx, result), &params, variadic)
    }

    /// The library function that a global is, by its name, linkage, convention and type.
    pub fn of(module: &Module, id: GlobalId) -> Option<Self> {
        let (cx, global) = (&module.cx, module.global(id));
        global.as_function().filter(|header| header.conv == CallConv::C && !global.linkage.is_local())?;
        let function = Self::from_name(global.name())?;
        let (signature, (result, params, variadic)) = (cx.signature(global.value_type), function.prototype());
        let fits = (signature.result, signature.variadic) == (letter_type(cx, result), variadic)
            && signature.params.iter().copied().eq(params.iter().map(|&letter| letter_type(cx, letter)));
        fits.then_some(function)
    }

    /// The library function that a call may be taken to run. This honours `nobuiltin` and `-fno-builtin`.
    pub fn called_by(module: &Module, caller: &Function, call: Inst) -> Option<Self> {
        let function = Self::of(module, caller.direct_callee(module, call)?)?;
        let attrs = caller.call_attrs(module, call, AttrPlace::Function);
        let is_replaceable = ROWS[function as usize].behaviour == Behaviour::Replaceable;
        let is_builtin =
            attrs.site.has(AttrKind::Builtin) || !is_replaceable && !attrs.has(AttrKind::NoBuiltin);
        (is_builtin
            && caller.op(call).call_info()?.conv == CallConv::C
            && function.is_available(module, caller.id()))
        .then_some(function)
    }

    /// Whether the code of `caller` may assume the standard meaning of this function.
    pub fn is_available(self, module: &Module, caller: GlobalId) -> bool {
        !module.attrs_of(caller, AttrPlace::Function).strings().iter().any(|&(key, _)| {
            let key = module.cx.str(key);
            key == b"no-builtins" || key.strip_prefix(b"no-builtin-") == Some(self.name().as_bytes())
        })
    }

    /// The global through which new code in `caller` can call this, declared if need be. `None` if the
    /// function is not available, if the name means something else, or if `caller` is that very function.
    pub fn declare(self, module: &Module, caller: GlobalId) -> Option<GlobalId> {
        self.is_available(module, caller).then_some(())?;
        let id = module.find_global(self.name().as_bytes()).unwrap_or_else(|| {
            let mut global = Global::function(self.name().as_bytes(), self.signature(&module.cx));
            if let Some(header) = global.as_function_mut() {
                header.attrs = self.add_attributes(&module.cx, AttrList::EMPTY);
            }
            module.add_late_global(global)
        });
        (id != caller && Self::of(module, id) == Some(self)).then_some(id)
    }

    /// The attributes of a declaration, together with those that the standard implies.
    pub fn add_attributes(self, cx: &Context, mut list: AttrList) -> AttrList {
        use AttrKind::*;
        list = cx.edit_attrs(list, AttrPlace::Function, |attrs| self.describe_function(cx, attrs));
        let behaviour = ROWS[self as usize].behaviour;
        if matches!(behaviour, Behaviour::Allocates | Behaviour::Duplicates | Behaviour::Reallocates) {
            list = cx.edit_attrs(list, AttrPlace::Result, |attrs| {
                [NoAlias, NoUndef].into_iter().for_each(|k| attrs.add(k))
            });
        }
        for (index, &letter) in self.prototype().1.iter().enumerate() {
            list = cx.edit_attrs(list, AttrPlace::Param(index), |attrs| {
                if matches!(letter, b'n' | b'r' | b'w') {
                    attrs.set_captures(quillon_ir::Captures::empty(), quillon_ir::Captures::empty());
                }
                let states_access = [ReadNone, ReadOnly, WriteOnly].into_iter().any(|kind| attrs.has(kind));
                match (letter, behaviour) {
                    (b'r' | b's', _) if !states_access => attrs.add(ReadOnly),
                    (b'w', _) if !states_access => attrs.add(WriteOnly),
                    (b'o', _) => attrs.add(Returned),
                    (b'n', Behaviour::Reallocates | Behaviour::Frees) => attrs.add(AllocPtr),
                    _ if (self, index) == (Self::AlignedAlloc, 0) => attrs.add(AllocAlign),
                    _ => {}
                }
            });
        }
        list
    }

    fn describe_function(self, cx: &Context, attrs: &mut Attrs) {
        use AttrKind::*;
        use alloc_kind::*;
        const CONTAINED: &[AttrKind] = &[NoUnwind, WillReturn, MustProgress, NoFree, NoCallback, NoSync];
        const RETURNS: &[AttrKind] = &[NoUnwind, WillReturn, MustProgress];
        let heap = MemoryEffects::inaccessible(ModRef::all()).with(MemoryKind::Errno, ModRef::WRITE);
        let (kinds, memory): (&[AttrKind], _) = match ROWS[self as usize].behaviour {
            Behaviour::Pure => (CONTAINED, MemoryEffects::NONE),
            Behaviour::Math => (CONTAINED, MemoryEffects::NONE.with(MemoryKind::Errno, ModRef::WRITE)),
            Behaviour::Reads => (CONTAINED, MemoryEffects::arguments(ModRef::READ)),
            Behaviour::ReadsLocale => (&CONTAINED[..5], MemoryEffects::everywhere(ModRef::READ)),
            Behaviour::Writes => (CONTAINED, MemoryEffects::arguments(ModRef::all())),
            Behaviour::Allocates => (&CONTAINED[..4], heap),
            Behaviour::Duplicates => (&CONTAINED[..4], heap | MemoryEffects::arguments(ModRef::READ)),
            Behaviour::Reallocates => (RETURNS, heap | MemoryEffects::arguments(ModRef::all())),
            Behaviour::Frees => (
                RETURNS,
                MemoryEffects::inaccessible(ModRef::all()) | MemoryEffects::arguments(ModRef::all()),
            ),
            Behaviour::Replaceable => (&[], MemoryEffects::ANY),
            Behaviour::Io => (&[NoUnwind, NoFree], MemoryEffects::ANY),
            Behaviour::Aborts => (&[NoUnwind, NoReturn, Cold], MemoryEffects::ANY),
            Behaviour::Exits => (&[NoReturn], MemoryEffects::ANY),
        };
        kinds.iter().for_each(|&kind| attrs.add(kind));
        if memory != MemoryEffects::ANY {
            attrs.set(Memory, AttrValue::Int((attrs.memory() & memory).bits()));
        }
        // `allocsize` packs the parameter of the size above that of the count, which may be absent.
        let size = |size: u64, count: Option<u32>| Some(size << 32 | u64::from(count.unwrap_or(u32::MAX)));
        let (kind, size) = match self {
            Self::Malloc => (ALLOC | UNINITIALIZED, size(0, None)),
            Self::Calloc => (ALLOC | ZEROED, size(0, Some(1))),
            Self::AlignedAlloc => (ALLOC | UNINITIALIZED, size(1, None)),
            Self::Realloc => (REALLOC, size(1, None)),
            Self::Free => (FREE, None),
            _ => return,
        };
        attrs.set(AllocKind, AttrValue::Int(kind));
        size.into_iter().for_each(|size| attrs.set(AllocSize, AttrValue::Int(size)));
        attrs.set_string(cx, b"alloc-family", b"malloc");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module_with_caller() -> (Module, GlobalId) {
        let mut module = Module::new();
        let signature = module.cx.function_type(Type::VOID, &[], false);
        let caller = module.add_global(Global::function(b"caller", signature)).unwrap();
        (module, caller)
    }

    #[test]
    fn every_declaration_verifies_and_is_recognised() {
        let (mut module, caller) = module_with_caller();
        for &function in LibFunc::ALL {
            assert!(function.declare(&module, caller).is_some(), "{function:?}");
        }
        module.merge_late_changes();
        quillon_ir::verify::verify_module(&module).unwrap();
    }

    #[test]
    fn a_name_that_means_something_else_is_left_alone() {
        let (mut module, caller) = module_with_caller();
        let signature = module.cx.function_type(Type::I32, &[Type::PTR], false);
        let id = module.add_global(Global::function(b"strlen", signature)).unwrap();
        assert_eq!((LibFunc::of(&module, id), LibFunc::Strlen.declare(&module, caller)), (None, None));
        let cx = &module.cx;
        let attrs = cx
            .edit_attrs(AttrList::EMPTY, AttrPlace::Function, |a| a.set_string(cx, b"no-builtin-puts", b""));
        module.global_mut(caller).as_function_mut().unwrap().attrs = attrs;
        assert_eq!(LibFunc::Puts.declare(&module, caller), None);
    }
}
