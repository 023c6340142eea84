//! What must be known of clang's flags. All others go to it unread.

/// The flags whose value is the next word, which must not be taken for an input or another flag.
const WITH_VALUE: &str = "-A -B -D -F -G -I -L -MF -MJ -MQ -MT -T -Tbss -Tdata -Ttext -U -Xanalyzer -Xassembler -Xclang \
    -Xlinker -Xpreprocessor -arch -ccc-gcc-name -cxx-isystem -dependency-dot -dependency-file -dumpbase -dumpdir -e \
    -fdebug-compilation-dir -gen-cdb-fragment-path -idirafter -iframework -imacros -imultilib -include -include-pch \
    -iprefix -iquote -isysroot -isystem -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore -iwithsysroot -l \
    -mllvm -mthread-model -o -resource-dir -rpath -serialize-diagnostics -stdlib++-isystem -target -u \
    -working-directory -x -z --config --define-macro --for-linker --force-link --imacros --include \
    --include-directory --language --library-directory --output --param --prefix --rtlib --serialize-diagnostics \
    --std --stdlib --sysroot --undefine-macro";

/// The flags after which clang generates no code.
const FRONT_END_ONLY: &str = "-E -M -MM -fsyntax-only -emit-ast -extract-api -### -dumpmachine -dumpversion -print-* \
    --print-* --analyze --dependencies --precompile --preprocess --user-dependencies";

/// What Quillon lacks, and the flags that need it. Those marked `!` ask for nothing.
const REFUSED: &[(&str, &str)] = &[
    ("sanitisers", "-fsanitize=* -fsanitize-coverage=* -fmemory-profile -fmemory-profile=*"),
    ("coverage", "--coverage -coverage -fprofile-arcs -ftest-coverage -fcoverage-mapping"),
    (
        "profile-guided optimisation",
        "-fprofile-generate* -fprofile-instr-generate* -fcs-profile-generate* -fprofile-use* -fprofile-instr-use* \
         -fprofile-sample-use* -fauto-profile* -fmemory-profile-use=* -fpseudo-probe-for-profiling",
    ),
    ("instrumentation", "-p -pg -finstrument-function* -fxray-instrument"),
    ("control-flow protection", "!-fcf-protection=none -fcf-protection*"),
    ("code models other than the small one", "!-mcmodel=small -mcmodel=*"),
    ("split debug information", "!-gsplit-dwarf=single -gsplit-dwarf*"),
    ("reports of stack use", "-fstack-usage -fstack-size-section"),
    ("optimisation records", "-fsave-optimization-record* -foptimization-record-*"),
    ("embedded bitcode", "!-fembed-bitcode=off -fembed-bitcode*"),
    ("emulated thread-local storage", "-femulated-tls"),
    ("this placement of data", "-fno-use-init-array -fno-zero-initialized-in-bss"),
    ("sections for basic blocks", "!-fbasic-block-sections=none -fbasic-block-* -fsplit-machine-functions"),
    ("LLVM's own options and plug-ins", "-mllvm -mllvm=* -fpass-plugin=*"),
];

fn matches(pattern: &str, flag: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == flag, |start| flag.starts_with(start))
}

fn is_in(list: &str, flag: &str) -> bool {
    list.split(' ').any(|pattern| matches(pattern, flag))
}

pub fn takes_value(flag: &str) -> bool {
    is_in(WITH_VALUE, flag)
}

pub fn stops_in_front_end(flag: &str) -> bool {
    is_in(FRONT_END_ONLY, flag)
}

/// The refused flags of a command that no later flag has taken back.
#[derive(Default)]
pub struct Refusals(Vec<(String, &'static str)>);

impl Refusals {
    /// Takes note of the next flag.
    pub fn add(&mut self, flag: &str) {
        let (name, values) = flag.split_once('=').unwrap_or((flag, ""));
        if values.contains(',') && name.ends_with("sanitize") {
            return values.split(',').for_each(|value| self.add(&format!("{name}={value}")));
        }
        if let Some((kind @ ("-f" | "-g"), rest)) = flag.split_once("no-") {
            let undone = format!("{kind}{}", rest.strip_suffix("=all").unwrap_or(rest));
            self.0.retain(|(earlier, _)| *earlier != undone && earlier.split('=').next() != Some(&undone));
        }
        for &(lack, list) in REFUSED {
            if list.split(' ').any(|pattern| pattern.strip_prefix('!') == Some(flag)) {
                self.0.retain(|&(_, earlier)| earlier != lack);
            } else if is_in(list, flag) {
                self.0.push((flag.into(), lack));
            }
        }
    }

    /// The first such flag, and what it needs.
    pub fn first(&self) -> Option<&(String, &'static str)> {
        self.0.first()
    }
}

#[test]
fn a_later_flag_can_take_a_refused_one_back() {
    let refused = |flags: &str| {
        let mut refusals = Refusals::default();
        flags.split(' ').for_each(|flag| refusals.add(flag));
        refusals.first().map(|refusal| refusal.0.clone())
    };
    assert_eq!(
        refused("-fsanitize=address,undefined -fno-sanitize=address").unwrap(),
        "-fsanitize=undefined"
    );
    assert_eq!(refused("-fcf-protection=none -fcf-protection").unwrap(), "-fcf-protection");
    assert_eq!(refused("-fsanitize=address,undefined -fno-sanitize=all -pipe -pthread"), None);
    assert_eq!(refused("-fcf-protection=full -fcf-protection=none -gsplit-dwarf -gno-split-dwarf"), None);
}
