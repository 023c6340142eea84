//! The functions of the C and C++ libraries whose meaning passes may rely on.
//!
//! A prototype is the result, a colon and the parameters. `v` is void, `i` int, `l` a 64-bit integer,
//! `z` size_t, `f` float and `d` double, and a final `.` admits more arguments. The rest are pointers:
//!
//! | Letter | The function |
//! |---|---|
//! | `p` | may do anything with it |
//! | `n` | does not keep it |
//! | `r` | only reads through it, and does not keep it |
//! | `w` | only writes through it, and does not keep it |
//! | `s` | only reads through it, and may hand back a pointer into it |
//! | `o` | returns it |

/// What a function does besides giving its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Behaviour {
    Pure,
    /// May set `errno`.
    Math,
    /// Reads through its arguments.
    Reads,
    /// Also reads the locale or the environment.
    ReadsLocale,
    /// Reads and writes through its arguments.
    Writes,
    Allocates,
    Duplicates,
    Reallocates,
    Frees,
    /// A program may define its own, so only a call marked `builtin` has the standard meaning.
    Replaceable,
    /// Anything but unwinding and freeing the program's memory.
    Io,
    Aborts,
    Exits,
}

pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) prototype: &'static str,
    pub(crate) behaviour: Behaviour,
}

macro_rules! library {
    ($($variant:ident = $name:literal, $prototype:literal, $behaviour:ident;)*) => {
        /// A function of the C or C++ library.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum LibFunc {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        pub(crate) static ROWS: &[Row] =
            &[$(Row { name: $name, prototype: $prototype, behaviour: Behaviour::$behaviour },)*];

        impl LibFunc {
            /// Every function.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The function with this symbol.
            pub fn from_name(name: &[u8]) -> Option<Self> {
                match str::from_utf8(name).ok()? {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

library! {
    Strlen = "strlen", "z:r", Reads;
    Strnlen = "strnlen", "z:rz", Reads;
    Wcslen = "wcslen", "z:r", Reads;
    Strcmp = "strcmp", "i:rr", Reads;
    Strncmp = "strncmp", "i:rrz", Reads;
    Strchr = "strchr", "p:si", Reads;
    Strrchr = "strrchr", "p:si", Reads;
    Strstr = "strstr", "p:sr", Reads;
    Strpbrk = "strpbrk", "p:sr", Reads;
    Strspn = "strspn", "z:rr", Reads;
    Strcspn = "strcspn", "z:rr", Reads;
    Memcmp = "memcmp", "i:rrz", Reads;
    Bcmp = "bcmp", "i:rrz", Reads;
    Memchr = "memchr", "p:siz", Reads;
    Memrchr = "memrchr", "p:siz", Reads;
    Strcasecmp = "strcasecmp", "i:rr", ReadsLocale;
    Strncasecmp = "strncasecmp", "i:rrz", ReadsLocale;
    Strcoll = "strcoll", "i:rr", Io;
    Atoi = "atoi", "i:r", ReadsLocale;
    Atol = "atol", "l:r", ReadsLocale;
    Atoll = "atoll", "l:r", ReadsLocale;
    Atof = "atof", "d:r", ReadsLocale;
    Strtol = "strtol", "l:sni", Io;
    Strtoul = "strtoul", "l:sni", Io;
    Strtoll = "strtoll", "l:sni", Io;
    Strtoull = "strtoull", "l:sni", Io;
    Strtod = "strtod", "d:sn", Io;
    Strtof = "strtof", "f:sn", Io;
    Memcpy = "memcpy", "p:orz", Writes;
    Memmove = "memmove", "p:orz", Writes;
    Memset = "memset", "p:oiz", Writes;
    Mempcpy = "mempcpy", "p:prz", Writes;
    Bzero = "bzero", "v:wz", Writes;
    Strcpy = "strcpy", "p:or", Writes;
    Stpcpy = "stpcpy", "p:pr", Writes;
    Strncpy = "strncpy", "p:orz", Writes;
    Strcat = "strcat", "p:or", Writes;
    Strncat = "strncat", "p:orz", Writes;
    MemcpyChk = "__memcpy_chk", "p:orzz", Io;
    MemmoveChk = "__memmove_chk", "p:orzz", Io;
    MemsetChk = "__memset_chk", "p:oizz", Io;
    StrcpyChk = "__strcpy_chk", "p:orz", Io;
    StpcpyChk = "__stpcpy_chk", "p:prz", Io;
    StrncpyChk = "__strncpy_chk", "p:orzz", Io;
    Malloc = "malloc", "p:z", Allocates;
    Calloc = "calloc", "p:zz", Allocates;
    AlignedAlloc = "aligned_alloc", "p:zz", Allocates;
    Realloc = "realloc", "p:nz", Reallocates;
    Strdup = "strdup", "p:r", Duplicates;
    Strndup = "strndup", "p:rz", Duplicates;
    Free = "free", "v:n", Frees;
    New = "_Znwm", "p:z", Replaceable;
    NewArray = "_Znam", "p:z", Replaceable;
    Delete = "_ZdlPv", "v:p", Replaceable;
    DeleteArray = "_ZdaPv", "v:p", Replaceable;
    DeleteSized = "_ZdlPvm", "v:pz", Replaceable;
    DeleteArraySized = "_ZdaPvm", "v:pz", Replaceable;
    Printf = "printf", "i:r.", Io;
    Fprintf = "fprintf", "i:nr.", Io;
    Sprintf = "sprintf", "i:wr.", Io;
    Snprintf = "snprintf", "i:wzr.", Io;
    Vprintf = "vprintf", "i:rp", Io;
    Vfprintf = "vfprintf", "i:nrp", Io;
    Vsprintf = "vsprintf", "i:wrp", Io;
    Vsnprintf = "vsnprintf", "i:wzrp", Io;
    Sscanf = "sscanf", "i:rr.", Io;
    Puts = "puts", "i:r", Io;
    Putchar = "putchar", "i:i", Io;
    Fputs = "fputs", "i:rn", Io;
    Fputc = "fputc", "i:in", Io;
    Putc = "putc", "i:in", Io;
    Fwrite = "fwrite", "z:rzzn", Io;
    Fread = "fread", "z:nzzn", Io;
    Fflush = "fflush", "i:n", Io;
    Fgetc = "fgetc", "i:n", Io;
    Getc = "getc", "i:n", Io;
    Getchar = "getchar", "i:", Io;
    Getenv = "getenv", "p:r", ReadsLocale;
    Abort = "abort", "v:", Aborts;
    AssertFail = "__assert_fail", "v:rrir", Aborts;
    StackChkFail = "__stack_chk_fail", "v:", Aborts;
    Exit = "exit", "v:i", Exits;
    Abs = "abs", "i:i", Pure;
    Labs = "labs", "l:l", Pure;
    Llabs = "llabs", "l:l", Pure;
    Ffs = "ffs", "i:i", Pure;
    Isdigit = "isdigit", "i:i", Pure;
    Isascii = "isascii", "i:i", Pure;
    Toascii = "toascii", "i:i", Pure;
    Fabs = "fabs", "d:d", Pure;
    Fabsf = "fabsf", "f:f", Pure;
    Floor = "floor", "d:d", Pure;
    Floorf = "floorf", "f:f", Pure;
    Ceil = "ceil", "d:d", Pure;
    Ceilf = "ceilf", "f:f", Pure;
    Trunc = "trunc", "d:d", Pure;
    Truncf = "truncf", "f:f", Pure;
    Round = "round", "d:d", Pure;
    Roundf = "roundf", "f:f", Pure;
    Roundeven = "roundeven", "d:d", Pure;
    Roundevenf = "roundevenf", "f:f", Pure;
    Rint = "rint", "d:d", Pure;
    Rintf = "rintf", "f:f", Pure;
    Nearbyint = "nearbyint", "d:d", Pure;
    Nearbyintf = "nearbyintf", "f:f", Pure;
    Cbrt = "cbrt", "d:d", Pure;
    Cbrtf = "cbrtf", "f:f", Pure;
    Fmin = "fmin", "d:dd", Pure;
    Fminf = "fminf", "f:ff", Pure;
    Fmax = "fmax", "d:dd", Pure;
    Fmaxf = "fmaxf", "f:ff", Pure;
    Copysign = "copysign", "d:dd", Pure;
    Copysignf = "copysignf", "f:ff", Pure;
    Sqrt = "sqrt", "d:d", Math;
    Sqrtf = "sqrtf", "f:f", Math;
    Sin = "sin", "d:d", Math;
    Sinf = "sinf", "f:f", Math;
    Cos = "cos", "d:d", Math;
    Cosf = "cosf", "f:f", Math;
    Tan = "tan", "d:d", Math;
    Tanf = "tanf", "f:f", Math;
    Asin = "asin", "d:d", Math;
    Asinf = "asinf", "f:f", Math;
    Acos = "acos", "d:d", Math;
    Acosf = "acosf", "f:f", Math;
    Atan = "atan", "d:d", Math;
    Atanf = "atanf", "f:f", Math;
    Sinh = "sinh", "d:d", Math;
    Sinhf = "sinhf", "f:f", Math;
    Cosh = "cosh", "d:d", Math;
    Coshf = "coshf", "f:f", Math;
    Tanh = "tanh", "d:d", Math;
    Tanhf = "tanhf", "f:f", Math;
    Exp = "exp", "d:d", Math;
    Expf = "expf", "f:f", Math;
    Exp2 = "exp2", "d:d", Math;
    Exp2f = "exp2f", "f:f", Math;
    Exp10 = "exp10", "d:d", Math;
    Exp10f = "exp10f", "f:f", Math;
    Expm1 = "expm1", "d:d", Math;
    Expm1f = "expm1f", "f:f", Math;
    Log = "log", "d:d", Math;
    Logf = "logf", "f:f", Math;
    Log2 = "log2", "d:d", Math;
    Log2f = "log2f", "f:f", Math;
    Log10 = "log10", "d:d", Math;
    Log10f = "log10f", "f:f", Math;
    Log1p = "log1p", "d:d", Math;
    Log1pf = "log1pf", "f:f", Math;
    Pow = "pow", "d:dd", Math;
    Powf = "powf", "f:ff", Math;
    Atan2 = "atan2", "d:dd", Math;
    Atan2f = "atan2f", "f:ff", Math;
    Fmod = "fmod", "d:dd", Math;
    Fmodf = "fmodf", "f:ff", Math;
    Hypot = "hypot", "d:dd", Math;
    Hypotf = "hypotf", "f:ff", Math;
    Ldexp = "ldexp", "d:di", Math;
    Ldexpf = "ldexpf", "f:fi", Math;
    Frexp = "frexp", "d:dw", Writes;
    Frexpf = "frexpf", "f:fw", Writes;
    Modf = "modf", "d:dw", Writes;
    Modff = "modff", "f:fw", Writes;
}
