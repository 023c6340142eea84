//! C source for a batch of random signatures: one file of callers and one of callees.
//!
//! Each side writes constants into what it sends and compares what it receives, scalar by scalar, so
//! padding plays no part. A mismatch calls `wrong` in `tests/abi/driver.c`.

use super::types::{Dialect, Part, Random, Type, Types};

const NESTING: usize = 2;
const PRELUDE: &str = "#include <stdarg.h>\nvoid wrong(const char *place);\n";

#[derive(Default)]
pub struct Batch {
    pub callers: String,
    pub callees: String,
    pub prototypes: Vec<String>,
    pub signatures: Vec<Signature>,
}

/// One function, with the values that are sent to it and back.
pub struct Signature {
    pub arguments: Vec<Value>,
    /// How many of the arguments are named, if there is a `...`.
    pub named: Option<usize>,
    pub result: Option<Value>,
}

/// An argument or a result.
pub struct Value {
    variable: String,
    pub ty: Type,
    pub parts: Vec<Part>,
}

impl Value {
    fn new(variable: String, variadic: bool, types: &mut Types) -> Self {
        let ty = std::iter::repeat_with(|| types.any(NESTING)).find(|ty| !(variadic && ty.is_promoted()));
        let ty = ty.expect("the supply of types is endless");
        Self { parts: ty.value(&variable, &mut types.random), variable, ty }
    }

    fn declaration(&self) -> String {
        format!("{} {}", self.ty.name, self.variable)
    }

    fn fill(&self) -> String {
        let stores: String =
            self.parts.iter().map(|part| format!("  {} = {};\n", part.place, part.literal)).collect();
        let variable = &self.variable;
        format!("  {};\n  __builtin_memset(&{variable}, 0, sizeof {variable});\n{stores}", self.declaration())
    }

    fn check(&self) -> String {
        let check =
            |Part { place, literal, .. }: &Part| format!("  if ({place} != {literal}) wrong(\"{place}\");\n");
        self.parts.iter().map(check).collect()
    }
}

/// Checks that small integers arrived extended to 32 bits. LLVM relies on that only in the block that
/// receives them, so all are stored before the first branch.
fn check_extension(values: &[Value]) -> String {
    let (mut stores, mut checks) = (String::new(), String::new());
    for Value { variable, parts, .. } in values.iter().filter(|value| value.ty.is_extended()) {
        stores += &format!("  volatile int wide_{variable} = {variable};\n");
        checks += &format!(
            "  if (wide_{variable} != {}) wrong(\"the extension of {variable}\");\n",
            parts[0].literal
        );
    }
    stores + &checks
}

/// Generates `count` signatures; the same seed gives the same source.
pub fn batch(seed: u64, count: usize, dialect: Dialect) -> Batch {
    let mut types = Types { random: Random(seed), dialect, definitions: Vec::new() };
    let mut batch = Batch::default();
    for index in 0..count {
        add_signature(&mut batch, index, &mut types);
    }
    let header = format!("{PRELUDE}{}\n{};\n", types.definitions.join("\n"), batch.prototypes.join(";\n"));
    let table: String = (0..count).map(|index| format!("call{index}, ")).collect();
    batch.callers = format!("{header}{}\nvoid (*const callers[])(void) = {{{table}0}};\n", batch.callers);
    batch.callees = header + &batch.callees;
    batch
}

fn add_signature(batch: &mut Batch, index: usize, types: &mut Types) {
    // Long lists run out of both kinds of register.
    let most = if types.random.one_in(3) { 24 } else { 8 };
    let count = types.random.below(most);
    let variadic = count > 0 && types.random.one_in(4);
    let fixed = if variadic { 1 + types.random.below(count) } else { count };
    // `va_start` also needs the last fixed parameter to be of a type that is not promoted.
    let arguments: Vec<_> =
        (0..count).map(|at| Value::new(format!("a{at}"), variadic && at + 1 >= fixed, types)).collect();
    let result = (!types.random.one_in(8)).then(|| Value::new("result".into(), false, types));

    let mut parameters: Vec<_> = arguments[..fixed].iter().map(Value::declaration).collect();
    parameters.extend(variadic.then(|| "...".into()));
    let prototype = format!(
        "{} f{index}({})",
        result.as_ref().map_or("void", |value| &value.ty.name),
        parameters.join(", ")
    );

    let mut callee = check_extension(&arguments[..fixed]);
    if variadic {
        callee += &format!("  va_list rest;\n  va_start(rest, {});\n", arguments[fixed - 1].variable);
        for value in &arguments[fixed..] {
            callee += &format!("  {} = va_arg(rest, {});\n", value.declaration(), value.ty.name);
        }
        callee += "  va_end(rest);\n";
    }
    callee.extend(arguments.iter().map(Value::check));

    let mut caller: String = arguments.iter().map(Value::fill).collect();
    let variables: Vec<_> = arguments.iter().map(|value| value.variable.as_str()).collect();
    let call = format!("f{index}({});\n", variables.join(", "));
    if let Some(result) = &result {
        let extension = check_extension(std::slice::from_ref(result));
        caller += &format!("  {} = {call}{extension}{}", result.declaration(), result.check());
        callee += &format!("{}  return result;\n", result.fill());
    } else {
        caller += &format!("  {call}");
    }

    batch.callers += &format!("\nstatic void call{index}(void) {{\n{caller}}}\n");
    batch.callees += &format!("\n{prototype} {{\n{callee}}}\n");
    batch.prototypes.push(prototype);
    batch.signatures.push(Signature { arguments, named: variadic.then_some(fixed), result });
}

#[cfg(test)]
mod tests {
    fn batch(seed: u64, count: usize) -> super::Batch {
        super::batch(seed, count, super::Dialect::Clang)
    }

    #[test]
    fn a_seed_decides_the_source() {
        assert_eq!(batch(1, 10).callees, batch(1, 10).callees);
        assert_ne!(batch(1, 10).callees, batch(2, 10).callees);
    }

    #[test]
    fn every_kind_of_type_turns_up() {
        let source = batch(1, 100).callees;
        let kinds = [
            "__int128",
            "long double",
            "_Float16",
            "__float128",
            "_Complex",
            "vector_size",
            "_BitInt",
            "union",
        ];
        for kind in kinds.into_iter().chain(["packed", "aligned", "va_arg", " : ", "[2];"]) {
            assert!(source.contains(kind), "no {kind}");
        }
    }
}
