//! The rows of the table as written; `table/README.md` gives the syntax.

/// One of the sizes or vector encodings that a row can take.
#[derive(Clone, Copy)]
pub struct Form {
    pub letter: char,
    pub variant: &'static str,
    pub bytes: u16,
    pub suffix: &'static str,
}

const fn form(letter: char, variant: &'static str, bytes: u16, suffix: &'static str) -> Form {
    Form { letter, variant, bytes, suffix }
}

/// In the order of the library's `Form`.
pub const FORMS: [Form; 11] = [
    form('-', "Plain", 0, ""),
    form('b', "B8", 1, "b"),
    form('w', "B16", 2, "w"),
    form('d', "B32", 4, "l"),
    form('q', "B64", 8, "q"),
    form('s', "Sse", 16, ""),
    form('x', "Vex128", 16, ""),
    form('y', "Vex256", 32, ""),
    form('X', "Evex128", 16, ""),
    form('Y', "Evex256", 32, ""),
    form('Z', "Evex512", 64, ""),
];

impl Form {
    pub fn is_vex(self) -> bool {
        matches!(self.letter, 'x' | 'y')
    }

    pub fn is_evex(self) -> bool {
        self.letter.is_ascii_uppercase()
    }
}

const ATTRIBUTES: &str = "w1 vexw1 d64 vex cc vexop imm8 acc one reg swap movimm xchg fr fw uses defs comm \
                          lock aligned unaligned indirect needs wide intel att suffix e0 e8 e16 e32 e64 evex \
                          evexw as bcst er sae blends packs latevex";

pub struct Row {
    pub name: String,
    pub forms: String,
    pub operands: Vec<String>,
    pub encoding: String,
    /// The row's own attributes, then its shape's, so that the first match wins.
    attributes: Vec<(String, String)>,
}

impl Row {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// The bits of the result that one bit of a mask governs, if the row has EVEX forms; 0 if it takes no mask.
    pub fn lane_bits(&self) -> Option<u8> {
        self.attributes.iter().find_map(|(name, _)| name.strip_prefix('e')?.parse().ok())
    }

    pub fn mnemonic(&self) -> &str {
        self.get("intel").unwrap_or(self.name.split_once('_').map_or(&self.name, |(stem, _)| stem))
    }
}

fn attribute(text: &str) -> (String, String) {
    let (key, value) = text.split_once('=').unwrap_or((text, ""));
    assert!(ATTRIBUTES.split(' ').any(|known| known == key), "unknown attribute `{key}`");
    (key.into(), value.into())
}

pub fn parse(text: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut shape = [""; 3];
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(header) = line.strip_prefix(':') {
            let parts: Vec<_> = header.split('|').map(str::trim).collect();
            shape = parts.try_into().unwrap_or_else(|_| panic!("`{line}` needs three parts"));
            continue;
        }
        for row in line.split(';') {
            let mut words = row.split_whitespace();
            let mut word = || words.next().unwrap_or_else(|| panic!("`{row}` is incomplete")).to_owned();
            let mut row = Row {
                name: word(),
                encoding: word(),
                forms: shape[0].into(),
                operands: shape[1].split_whitespace().map(Into::into).collect(),
                attributes: words.chain(shape[2].split_whitespace()).map(attribute).collect(),
            };
            if row.lane_bits().is_some() {
                row.forms = row.forms.replace('x', "xX").replace('y', "yYZ");
            }
            rows.push(row);
        }
    }
    rows
}
