//! Typed handles to linked functions.

use std::marker::PhantomData;

use quillon_ir::Type;

use crate::Code;

mod sealed {
    pub trait Sealed {}
}
use sealed::Sealed;

/// A Rust type that a function can return: a [`Scalar`], or `()`.
pub trait Returned: Sealed {
    /// The IR's type for it.
    const TYPE: Type;
    /// The register that it comes back in, of which the bits above a narrow integer mean nothing.
    #[doc(hidden)]
    type Register;
    #[doc(hidden)]
    fn from_register(register: Self::Register) -> Self;
}

/// A Rust type that is one value of the IR: `bool`, an integer, a float or a raw pointer.
pub trait Scalar: Returned {}

macro_rules! scalars {
    ($($rust:ty: $ir:ident in $register:ty,)*) => {$(
        impl Sealed for $rust {}
        impl Scalar for $rust {}
        impl Returned for $rust {
            const TYPE: Type = Type::$ir;
            type Register = $register;
            fn from_register(register: $register) -> Self {
                register as Self
            }
        }
    )*};
}

scalars! {
    i8: I8 in u32, u8: I8 in u32, i16: I16 in u32, u16: I16 in u32, i32: I32 in u32, u32: I32 in u32,
    i64: I64 in u64, u64: I64 in u64, isize: I64 in u64, usize: I64 in u64,
    i128: I128 in u128, u128: I128 in u128, f32: F32 in f32, f64: F64 in f64,
}

macro_rules! pointers {
    ($($rust:ty),*) => {$(
        impl<T> Sealed for $rust {}
        impl<T> Scalar for $rust {}
        impl<T> Returned for $rust {
            const TYPE: Type = Type::PTR;
            type Register = Self;
            fn from_register(register: Self) -> Self {
                register
            }
        }
    )*};
}

pointers!(*const T, *mut T);

impl Sealed for bool {}
impl Scalar for bool {}
impl Returned for bool {
    const TYPE: Type = Type::I1;
    type Register = u32;
    fn from_register(register: u32) -> Self {
        register & 1 != 0
    }
}

impl Sealed for () {}
impl Returned for () {
    const TYPE: Type = Type::VOID;
    type Register = ();
    fn from_register((): ()) {}
}

/// A type such as `fn(i64, *const u8) -> f64`, with up to twelve [`Scalar`] parameters.
pub trait Signature: Sealed {
    /// The IR's types for the result, then the parameters.
    const TYPES: &'static [Type];
}

/// A function of a linked module, which stays loaded while this handle exists.
pub struct Function<S> {
    address: usize,
    code: Code,
    signature: PhantomData<S>,
}

impl<S> Function<S> {
    pub(crate) fn new(code: Code, address: usize) -> Self {
        Self { address, code, signature: PhantomData }
    }

    /// Its module.
    pub fn code(&self) -> &Code {
        &self.code
    }
}

impl<S> Clone for Function<S> {
    fn clone(&self) -> Self {
        Self::new(self.code.clone(), self.address)
    }
}

impl<S> std::fmt::Debug for Function<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {:#x}", std::any::type_name::<S>(), self.address)
    }
}

macro_rules! signatures {
    () => { signatures!(@one); };
    ($first:ident $First:ident $($name:ident $Type:ident)*) => {
        signatures!($($name $Type)*);
        signatures!(@one $first $First $($name $Type)*);
    };
    (@one $($name:ident $Type:ident)*) => {
        impl<R: Returned, $($Type: Scalar),*> Sealed for fn($($Type),*) -> R {}
        impl<R: Returned, $($Type: Scalar),*> Signature for fn($($Type),*) -> R {
            const TYPES: &'static [Type] = &[R::TYPE, $($Type::TYPE),*];
        }
        impl<R: Returned, $($Type: Scalar),*> Function<fn($($Type),*) -> R> {
            /// Calls the function. A panic in an `extern "C-unwind"` function that it calls comes out here.
            ///
            /// # Safety
            ///
            /// The IR must have no undefined behaviour with these arguments.
            #[inline]
            #[allow(clippy::too_many_arguments)]
            pub unsafe fn call(&self, $($name: $Type),*) -> R {
                // SAFETY: the types were checked, and `self.code` keeps the function loaded.
                let function: unsafe extern "C-unwind" fn($($Type),*) -> R::Register =
                    unsafe { std::mem::transmute(self.address) };
                R::from_register(unsafe { function($($name),*) })
            }
        }
    };
}

signatures!(a A b B c C d D e E f F g G h H i I j J k K l L);
