//! The calling conventions: where arguments and results go, and what a call preserves.

use quillon_ir::{CallConv, Type};
use quillon_machine::{PReg, RegSet};
use quillon_selectiondag::{ArgRole, CallData, CodegenError, Result};
use smallvec::SmallVec;

use crate::regs::*;

pub(crate) const VECTOR_ARGS: u8 = 8;
const INT_RESULTS: [PReg; 3] = [RAX, RDX, RCX];
const C_ARGS: &[PReg] = &[RDI, RSI, RDX, RCX, R8, R9];
const C_SAVED: RegSet = RegSet::of(&[RBX, RBP, R12, R13, R14, R15]);

/// One calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Convention {
    pub(crate) int_args: &'static [PReg],
    /// What the callee gives back unchanged, its results aside.
    pub(crate) callee_saved: RegSet,
    /// Whether the callee removes its arguments from the stack, so that any tail call is possible.
    pub(crate) callee_pops: bool,
}

impl Convention {
    pub(crate) const C: Self = Self { int_args: C_ARGS, callee_saved: C_SAVED, callee_pops: false };

    #[inline]
    pub(crate) fn of(conv: CallConv) -> Result<Self> {
        Ok(match conv {
            CallConv::C | CallConv::FAST | CallConv::SYSV => Self::C,
            CallConv::TAIL => Self { callee_pops: true, ..Self::C },
            CallConv::COLD => Self { callee_saved: GENERAL.without(RAX) | VECTOR, ..Self::C },
            CallConv::PRESERVE_MOST => Self { callee_saved: GENERAL.without(R11), ..Self::C },
            CallConv::PRESERVE_ALL => Self { callee_saved: GENERAL.without(R11) | VECTOR, ..Self::C },
            CallConv::PRESERVE_NONE => Self {
                int_args: &[R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX],
                callee_saved: RegSet::of(&[RBP]),
                callee_pops: false,
            },
            CallConv::WIN64 => return Err(CodegenError::unsupported("the calling convention `win64cc`")),
            CallConv(number) => {
                return Err(CodegenError::unsupported(format_args!("the calling convention `cc{number}`")));
            }
        })
    }

    /// What a caller must assume lost. Only the low halves of vector registers are ever preserved,
    /// and the linker's stubs may use `r10` and `r11`.
    #[inline]
    pub(crate) fn clobbers(self) -> RegSet {
        (GENERAL - self.callee_saved) | VECTOR | UPPER_VECTOR | MASK | const { RegSet::of(&[RAX, R10, R11]) }
    }
}

/// Where one argument or result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Register(PReg),
    /// At this offset from the stack pointer before the call.
    Stack(u32),
    /// The same, for the copy of a `byval` object.
    Copy {
        offset: u32,
        size: u32,
    },
    /// On the x87 stack.
    X87,
}

/// Where all the arguments of one call are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arguments {
    pub(crate) locations: SmallVec<[Location; 8]>,
    pub(crate) ints_used: u8,
    pub(crate) vectors_used: u8,
    pub(crate) stack_bytes: u32,
    pub(crate) stack_align: u32,
}

impl Arguments {
    /// Places arguments of legal types.
    pub(crate) fn assign(
        convention: Convention,
        call: &CallData,
        types: impl Iterator<Item = Type>,
    ) -> Result<Self> {
        let mut this = Self::default();
        this.fill(convention, call, types).map(|()| this)
    }

    /// The same in place, from the default.
    #[inline(always)]
    pub(crate) fn fill(
        &mut self,
        convention: Convention,
        call: &CallData,
        types: impl Iterator<Item = Type>,
    ) -> Result<()> {
        self.stack_align = 16;
        let mut parts_on_stack = 0;
        for (index, ty) in types.enumerate() {
            let role = call.role(index);
            // An `i128` is wholly in registers or wholly on the stack.
            if role == (ArgRole::FirstPart { whole: Type::I128, count: 2 })
                && usize::from(self.ints_used) + 2 > convention.int_args.len()
            {
                self.reserve(0, 16);
                parts_on_stack = 2;
            }
            let location = match role {
                ArgRole::ByVal { size, align } => {
                    Location::Copy { offset: self.reserve(size, align.bytes().min(1 << 29) as u32), size }
                }
                ArgRole::Nest => Location::Register(R10),
                _ if parts_on_stack > 0 => {
                    parts_on_stack -= 1;
                    Location::Stack(self.reserve(8, 8))
                }
                _ => self.place(convention, call.variadic, ty),
            };
            self.locations.push(location);
        }
        if convention.callee_pops {
            self.stack_bytes = self.stack_bytes.saturating_add(23) / 16 * 16 - 8;
        }
        if self.stack_bytes >= 1 << 30 {
            return Err(CodegenError::unsupported("passing 1 GiB or more on the stack"));
        }
        Ok(())
    }

    #[inline(always)]
    fn place(&mut self, convention: Convention, variadic: bool, ty: Type) -> Location {
        if ty.is_int() {
            let Some(&register) = convention.int_args.get(usize::from(self.ints_used)) else {
                return Location::Stack(self.reserve(8, 8));
            };
            self.ints_used += 1;
            return Location::Register(register);
        }
        let bytes = ty.bits().div_ceil(8).next_power_of_two();
        if ty != Type::F80 && self.vectors_used < VECTOR_ARGS && !(variadic && bytes > 16) {
            self.vectors_used += 1;
            return Location::Register(xmm(self.vectors_used - 1));
        }
        Location::Stack(self.reserve(bytes, bytes))
    }

    fn reserve(&mut self, size: u32, align: u32) -> u32 {
        let offset = self.stack_bytes.min(1 << 30).next_multiple_of(align.max(8));
        self.stack_bytes = offset + size.next_multiple_of(8);
        self.stack_align = self.stack_align.max(align);
        offset
    }
}

/// The registers that the results so far have taken.
#[derive(Default)]
pub(crate) struct Results {
    ints: u8,
    vectors: u8,
    x87: u8,
}

impl Results {
    /// Where the next result is, which has a legal type; `None` if no register is left for it.
    #[inline(always)]
    pub(crate) fn place(&mut self, ty: Type) -> Option<Location> {
        let registers = match ty {
            _ if ty.is_int() => {
                let register = INT_RESULTS.get(usize::from(self.ints))?;
                self.ints += 1;
                return Some(Location::Register(*register));
            }
            _ if ty.is_vector() => 4,
            Type::F16 | Type::BF16 => 3,
            Type::F80 => 0,
            _ => 2,
        };
        if self.vectors < registers {
            self.vectors += 1;
            return Some(Location::Register(xmm(self.vectors - 1)));
        }
        // No standard says so, but LLVM returns a third and a fourth `float` or `double` on the x87 stack.
        (self.x87 < 2 && matches!(ty, Type::F32 | Type::F64 | Type::F80)).then(|| {
            self.x87 += 1;
            Location::X87
        })
    }
}
