//! The table of benchmark programs.

use anyhow::{Result, bail};

/// A library and the workload in `tests/bench/` that drives it.
pub struct Program {
    pub name: &'static str,
    /// `standard`, `extra` or `fresh`. The last two show whether a gain is general.
    pub group: &'static str,
    /// How many rounds of the workload take about half a second at -O2.
    pub timed_rounds: u32,
    pub source: Source,
}

pub enum Source {
    Clang(ClangSource),
    /// A binary of the package in `tests/bench/rust`.
    Rust,
}

/// C or C++ sources. Paths are relative to the folder of downloaded crates.
#[derive(Hash)]
pub struct ClangSource {
    /// `c` or `cpp`, for the library and the workload alike.
    pub extension: &'static str,
    /// Every source file in these folders is compiled, but for those in `skip`.
    pub folders: &'static [&'static str],
    pub skip: &'static [&'static str],
    pub includes: &'static [&'static str],
    pub flags: &'static [&'static str],
}

const C: ClangSource = ClangSource { extension: "c", folders: &[], skip: &[], includes: &[], flags: &[] };
const CPP: ClangSource = ClangSource { extension: "cpp", ..C };

const fn standard(name: &'static str, timed_rounds: u32, source: Source) -> Program {
    Program { name, group: "standard", timed_rounds, source }
}

const fn extra(name: &'static str, timed_rounds: u32, source: Source) -> Program {
    Program { name, group: "extra", timed_rounds, source }
}

const fn fresh(name: &'static str, timed_rounds: u32, source: Source) -> Program {
    Program { name, group: "fresh", timed_rounds, source }
}

const SQLITE: ClangSource =
    ClangSource { folders: &["libsqlite3-sys/sqlite3"], skip: &["wasm32-wasi-vfs.c"], ..C };

// A fixed hash seed keeps the run time the same from run to run.
const LUA: ClangSource =
    ClangSource { folders: &["lua-src/lua-5.4.9"], flags: &["-DLUA_USE_POSIX", "-Dluai_makeseed(L)=0"], ..C };

const ZLIB: ClangSource = ClangSource { folders: &["libz-sys/src/zlib"], flags: &["-DHAVE_UNISTD_H"], ..C };

const BZIP2: ClangSource = ClangSource {
    folders: &["bzip2-sys/bzip2-1.0.8"],
    skip: &["bzip2.c", "bzip2recover.c", "dlltest.c", "mk251.c", "spewG.c", "unzcrash.c"],
    ..C
};

const ZSTD: ClangSource = ClangSource {
    folders: &["zstd-sys/zstd/lib/common", "zstd-sys/zstd/lib/compress", "zstd-sys/zstd/lib/decompress"],
    includes: &["zstd-sys/zstd/lib"],
    flags: &["-DZSTD_DISABLE_ASM"],
    ..C
};

const MESHOPT: ClangSource = ClangSource { folders: &["meshopt/vendor/src"], ..CPP };

const PCRE2: ClangSource = ClangSource {
    folders: &["pcre2-sys/upstream/src"],
    skip: &["pcre2_jit_match.c", "pcre2_jit_misc.c", "pcre2_ucptables.c"],
    includes: &["pcre2-sys/upstream/include"],
    flags: &[
        "-DPCRE2_CODE_UNIT_WIDTH=8",
        "-DHAVE_CONFIG_H",
        "-DHAVE_MEMMOVE",
        "-DSUPPORT_PCRE2_8",
        "-DSUPPORT_UNICODE",
    ],
    ..C
};

const BOX2D: ClangSource = ClangSource {
    folders: &[
        "wrapped2d/Box2D/Box2D/Box2D/Collision",
        "wrapped2d/Box2D/Box2D/Box2D/Collision/Shapes",
        "wrapped2d/Box2D/Box2D/Box2D/Common",
        "wrapped2d/Box2D/Box2D/Box2D/Dynamics",
        "wrapped2d/Box2D/Box2D/Box2D/Dynamics/Contacts",
        "wrapped2d/Box2D/Box2D/Box2D/Dynamics/Joints",
    ],
    includes: &["wrapped2d/Box2D/Box2D"],
    ..CPP
};

const QUICKJS: ClangSource = ClangSource {
    folders: &["rquickjs-sys/quickjs"],
    skip: &[
        "api-test.c",
        "ctest.c",
        "fuzz.c",
        "lre-test.c",
        "qjs-wasi-reactor.c",
        "qjs.c",
        "qjsc.c",
        "quickjs-libc.c",
        "run-test262.c",
        "unicode_gen.c",
    ],
    flags: &["-D_GNU_SOURCE"],
    ..C
};

const WEBP: ClangSource = ClangSource {
    folders: &[
        "libwebp-sys/vendor/sharpyuv",
        "libwebp-sys/vendor/src/dec",
        "libwebp-sys/vendor/src/dsp",
        "libwebp-sys/vendor/src/enc",
        "libwebp-sys/vendor/src/utils",
    ],
    includes: &["libwebp-sys/vendor"],
    ..C
};

const CADICAL: ClangSource = ClangSource {
    folders: &["cadical/cadical/src"],
    skip: &["cadical.cpp", "ccadical.cpp", "ipasir.cpp", "mobical.cpp"],
    flags: &["-DNBUILD", "-DNTRACING", "-DQUIET"],
    ..CPP
};

const CLIPPER: ClangSource = ClangSource {
    folders: &["clipper2c-sys/clipper2c/vendor/Clipper2/CPP/Clipper2Lib/src"],
    includes: &["clipper2c-sys/clipper2c/vendor/Clipper2/CPP/Clipper2Lib/include"],
    ..CPP
};

static PROGRAMS: &[Program] = &[
    standard("lua", 15, Source::Clang(LUA)),
    standard("zlib", 7, Source::Clang(ZLIB)),
    standard("bzip2", 12, Source::Clang(BZIP2)),
    standard("sqlite", 17, Source::Clang(SQLITE)),
    standard("zstd", 8, Source::Clang(ZSTD)),
    standard("meshopt", 10, Source::Clang(MESHOPT)),
    standard("json", 21, Source::Clang(CPP)),
    standard("rs-regex", 11, Source::Rust),
    standard("rs-json", 17, Source::Rust),
    extra("pcre2", 20, Source::Clang(PCRE2)),
    extra("box2d", 10, Source::Clang(BOX2D)),
    extra("rs-markdown", 9, Source::Rust),
    extra("kernels", 25, Source::Clang(C)),
    fresh("qjs", 20, Source::Clang(QUICKJS)),
    fresh("webp", 6, Source::Clang(WEBP)),
    fresh("cadical", 10, Source::Clang(CADICAL)),
    fresh("clipper", 28, Source::Clang(CLIPPER)),
    fresh("rs-syn", 10, Source::Rust),
    fresh("rs-skia", 21, Source::Rust),
];

pub fn in_group(group: &str) -> impl Iterator<Item = &'static Program> {
    PROGRAMS.iter().filter(move |program| program.group == group)
}

/// Which programs a verb works on.
#[derive(clap::Args)]
pub struct Selection {
    /// Program names, or `standard`, `extra`, `fresh` or `all`
    #[arg(value_name = "PROGRAM", default_value = "standard")]
    names: Vec<String>,
}

impl Selection {
    /// Whether a program is chosen by its own name, and not just as one of a group.
    pub fn singles_out(&self, program: &Program) -> bool {
        self.names.iter().any(|name| name == program.name)
    }

    pub fn programs(&self) -> Result<Vec<&'static Program>> {
        let covers =
            |name: &String, program: &Program| [program.name, "all", program.group].contains(&name.as_str());
        if let Some(unknown) =
            self.names.iter().find(|name| !PROGRAMS.iter().any(|program| covers(name, program)))
        {
            let known: Vec<_> = PROGRAMS.iter().map(|program| program.name).collect();
            bail!("there is no program `{unknown}`; choose from {}", known.join(", "));
        }
        Ok(PROGRAMS.iter().filter(|program| self.names.iter().any(|name| covers(name, program))).collect())
    }
}
