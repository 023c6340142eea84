//! Turns the text in `table/` into `Opcode` constants and one static record per row and form.

mod operand;
mod row;
mod variant;

use std::fmt::Write;
use std::{env, fs, path::Path};

use row::{FORMS, Row};

const FILES: [&str; 5] =
    ["table/integer.txt", "table/x87.txt", "table/float.txt", "table/packed.txt", "table/avx512.txt"];

/// All names in one string, so that the tables hold no pointers for the loader to relocate.
#[derive(Default)]
struct Names(String);

impl Names {
    /// The source text of a `Name` for `text`.
    fn intern(&mut self, text: &str) -> String {
        let start = self.0.find(text).unwrap_or_else(|| {
            self.0.push_str(text);
            self.0.len() - text.len()
        });
        format!("Name({start}, {})", text.len())
    }
}

fn main() {
    let mut rows = Vec::new();
    for file in FILES {
        println!("cargo::rerun-if-changed={file}");
        rows.extend(row::parse(&fs::read_to_string(file).expect("the table is readable")));
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let source = generate(&rows).expect("writing to a string succeeds");
    fs::write(Path::new(&out).join("table.rs"), source).expect("OUT_DIR is writable");
}

fn generate(rows: &[Row]) -> Result<String, std::fmt::Error> {
    let mut names = Names::default();
    let mut shapes: Vec<String> = Vec::new();
    let (mut facts, mut encodings, mut by_form, mut row_names) = (vec![], vec![], vec![], vec![]);
    let mut out = String::from("impl Opcode {\n");
    for (index, row) in rows.iter().enumerate() {
        let constant = row.name.to_uppercase();
        let operands = row.operands.join(", ");
        writeln!(out, "/// `{} {operands}` in the forms `{}`.", row.mnemonic(), row.forms)?;
        writeln!(out, "pub const {constant}: Opcode = Opcode({index});")?;
        row_names.push(names.intern(&constant));
        let mut slots = [u16::MAX; FORMS.len()];
        for (slot, &form) in FORMS.iter().enumerate().filter(|(_, form)| row.forms.contains(form.letter)) {
            slots[slot] = facts.len() as u16;
            let operands = operand::resolve(row, form);
            let shape = operand::shape_source(&operands);
            let shape_index = shapes.iter().position(|known| *known == shape).unwrap_or_else(|| {
                shapes.push(shape);
                shapes.len() - 1
            });
            facts.push(variant::facts_source(row, index, form, &operands, shape_index, &mut names));
            encodings.push(variant::encoding_source(row, form, &operands));
        }
        by_form.push(format!("{slots:?}"));
    }
    writeln!(out, "/// How many rows the table has.\npub const COUNT: usize = {};\n}}", rows.len())?;
    writeln!(out, "static NAMES: &str = {:?};", names.0)?;
    let slots_type = format!("[u16; {}]", FORMS.len());
    for (name, element, items) in [
        ("ROW_NAMES", "Name", &row_names),
        ("BY_FORM", &slots_type, &by_form),
        ("SHAPES", "[Operand; 4]", &shapes),
        ("FACTS", "Facts", &facts),
        ("ENCODINGS", "Encoding", &encodings),
    ] {
        writeln!(out, "static {name}: [{element}; {}] = [\n{}\n];", items.len(), items.join(",\n"))?;
    }
    Ok(out)
}
