//! Parses generated Rust source and prints it again, formatted.

mod workload;

use workload::Workload;

/// Each `@` stands for a name, and each `%` for an expression.
const ITEMS: [&str; 6] = [
    "/// Docs.\n#[derive(Clone)] pub(crate) struct @<'a, T: ?Sized + 'a, const N: usize = 3> { @: &'a mut [T; N], pub @: Box<dyn Fn(u8) -> T> }",
    "enum @ { @ = %, @(i32, (u8,)), @ { @: *const str } }",
    "impl<T> @ for @<T> where T: Iterator<Item = u8> { type @ = impl Send; async fn @(&self, (@, _): (u8, u8)) -> u8 { % } }",
    "fn @() { let Some(@) = (%) else { return }; 'outer: for @ in 0..=(%) { while !(%) { break 'outer; } } }",
    "use @::{self, @::*, @ as _}; static mut @: [f64; 2] = [1.5e3, %];",
    "macro_rules! @ { ($($x:expr),*) => { @!($($x)+*) }; } const @: &str = r#\"raw \"text\"\"#;",
];

const EXPRESSIONS: [&str; 8] = [
    "% + % * %",
    "@.@::<u8>(%, %)?.await",
    "match (%) { @ | 1..=9 if (%) => (%), [@, ..] => { % } _ => () }",
    "(move |@| %)",
    "(if (%) { % } else { % })",
    "(@ { @: %, ..@ })",
    "&mut @[%].0",
    "(-(%) as i64)",
];

fn expand(work: &mut Workload, template: &str, depth: usize, out: &mut String) {
    for character in template.chars() {
        match character {
            '@' => *out += &format!("name_{}", work.below(500)),
            '%' if work.below(4) < depth => {
                let template = EXPRESSIONS[work.below(EXPRESSIONS.len())];
                out.push('(');
                expand(work, template, depth - 1, out);
                out.push(')');
            }
            '%' => *out += ["0x1f_u32", "'é'", "\"a\\n\"", "self", "a::b"][work.below(5)],
            _ => out.push(character),
        }
    }
}

fn main() {
    Workload::run(|work| {
        let mut source = String::new();
        for _ in 0..1000 {
            let template = ITEMS[work.below(ITEMS.len())];
            expand(work, template, 4, &mut source);
        }
        let printed = prettyplease::unparse(&syn::parse_file(&source).unwrap());
        work.mix_text(&printed);
        work.end_phase("print");
        for line in printed.lines().take(3000) {
            match syn::parse_str::<syn::Expr>(line.trim_end_matches([',', ';'])) {
                Ok(_) => work.mix(line.len()),
                Err(error) => work.mix_text(&error.to_string()),
            }
        }
        work.end_phase("errors");
    });
}
