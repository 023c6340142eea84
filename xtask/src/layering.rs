//! Tests that each crate depends only on crates below it.

use std::path::Path;

use crate::cache;

/// The folders under `crates/`, lowest first.
const LAYERS: &[&str] = &[
    "ir/arith",
    "ir/ir",
    "ir/target",
    "ir/text",
    "ir/bitcode",
    "ir/interp",
    "rules/rules",
    "analysis/cfg",
    "analysis/loops",
    "analysis/frequency",
    "analysis/values",
    "analysis/alias",
    "analysis/scev",
    "transforms/editing",
    "transforms/constfold",
    "transforms/instcombine",
    "transforms/scalar",
    "transforms/scev-expander",
    "transforms/loop-opt",
    "transforms/coroutines",
    "transforms/ipo",
    "transforms/vectorize",
    "codegen/selectiondag",
    "codegen/legalize-types",
    "codegen/dagcombine",
    "codegen/machine",
    "codegen/regalloc",
    "codegen/debuginfo",
    "codegen/object",
    "codegen/x86-asm",
    "codegen/x86",
    "driver/frontend",
    "driver/jit",
    "driver/quillon",
    "driver/cli",
];

/// Crates that must not use a lower one, although the order allows it.
const FORBIDDEN: &[(&str, &str)] =
    &[("quillon-x86-asm", "quillon-ir"), ("quillon-x86", "quillon-text"), ("quillon-x86", "quillon-bitcode")];

fn package_name(folder: &str) -> String {
    match folder.rsplit('/').next().unwrap() {
        "quillon" => "quillon".into(),
        name => format!("quillon-{name}"),
    }
}

/// What is wrong with one crate, given its direct dependencies.
fn violations(folder: &str, package: &str, dependencies: &[&str]) -> Vec<String> {
    let Some(layer) = LAYERS.iter().position(|&known| known == folder) else {
        return vec![format!("crates/{folder} has no place in the order")];
    };
    if package != package_name(folder) {
        return vec![format!("the crate in crates/{folder} must be called {}", package_name(folder))];
    }
    let above: Vec<_> = LAYERS[layer..].iter().map(|folder| package_name(folder)).collect();
    let wrong = |dependency: &str| {
        above.iter().any(|name| name == dependency) || FORBIDDEN.contains(&(package, dependency))
    };
    dependencies
        .iter()
        .filter(|name| wrong(name))
        .map(|name| format!("{package} must not depend on {name}"))
        .collect()
}

/// A crate's name, then those of its direct dependencies. Tests may use any crate, so theirs are left out.
fn names(folder: &Path) -> Vec<String> {
    let tree = ["tree", "--depth=1", "--prefix=none", "--edges=normal,build", "--all-features"];
    let listing = crate::cargo().args(tree).dir(folder).read().unwrap();
    listing.lines().filter_map(|line| Some(line.split_once(' ')?.0.into())).collect()
}

#[test]
fn crates_depend_only_on_lower_crates() {
    let crates = crate::root().join("crates");
    let groups = cache::list(&crates).unwrap().into_iter().filter(|group| group.is_dir());
    let folders: Vec<_> =
        groups.flat_map(|group| cache::list(&group).unwrap()).filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    let mut found = Vec::new();
    for folder in &folders {
        let names = names(folder);
        let dependencies: Vec<_> = names[1..].iter().map(String::as_str).collect();
        found.extend(violations(
            folder.strip_prefix(&crates).unwrap().to_str().unwrap(),
            &names[0],
            &dependencies,
        ));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn each_kind_of_violation_is_caught() {
    let upward = violations("ir/ir", "quillon-ir", &["quillon-arith", "smallvec", "quillon-text", "quillon"]);
    assert_eq!(
        upward,
        ["quillon-ir must not depend on quillon-text", "quillon-ir must not depend on quillon"]
    );
    assert_eq!(violations("codegen/x86-asm", "quillon-x86-asm", &["quillon-ir"]).len(), 1);
    assert_eq!(violations("ir/new", "quillon-new", &[]), ["crates/ir/new has no place in the order"]);
    assert_eq!(
        violations("ir/text", "text", &[]),
        ["the crate in crates/ir/text must be called quillon-text"]
    );
}
