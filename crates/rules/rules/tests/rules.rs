//! The language's errors, and the matcher on a small graph of its own.

use quillon_arith::{ApFloat, ApInt, KnownBits};
use quillon_rules::{Flags, Graph, Op, Root, SHARED, Source, Stage, Tables, parse};

fn source(text: &str) -> [Source<'_>; 1] {
    [Source { name: "test", text }]
}

#[test]
fn mistakes_are_located() {
    let mistakes = [
        "add %x, 0",
        "add %x, 0 => %y",
        "\n# comment\nplus %x, 0 => %x",
        "add %x, C => %x if C < 1",
        "add %x, C => %x\n  if !nonzero(%x)",
        "and nsw %x, 0 => 0",
        "add %x, $ => %x",
        "add %x, {C => %x",
        "add %x, C => {%x}",
        "add %x, C => %x if shiny(%x)",
        "add %t = (neg %t), 1 => %t",
        "add %x, %y => zext (trunc %x)",
        "fadd %x, 0 => %x",
        "icmp eq i8 %x, i16 %y => true",
        "icmp less %x, %y => true",
        "for A, B in (1, 2) (3):\n  add %x, A => %x",
        "for A in:",
        "stages ir late",
    ];
    let messages = mistakes.map(|text| parse(&source(text)).unwrap_err().to_string());
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn damaged_rules_are_refused_without_a_panic() {
    let mut refused = 0;
    for line in SHARED.iter().flat_map(|source| source.text.lines()).step_by(5) {
        for (at, _) in line.char_indices().step_by(2) {
            for damaged in [line[..at].to_owned(), format!("{}{}", &line[..at], &line[at + 1..])] {
                refused += usize::from(parse(&source(&damaged)).is_err());
            }
        }
    }
    assert!(refused > 1000);
    assert!(parse(&source(&format!("add %x, C => %x if {}C", "(".repeat(100_000)))).is_err());
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let clean = "for OP in add or:\n    OP %x, C => %x\n        if C == 0\n";
    let tables = |text: &str| format!("{:?}", Tables::compile(&source(text), Stage::Ir).unwrap());
    assert_eq!(tables(clean), tables(format!("\u{feff}{}", clean.replace('\n', "\r\n")).trim_end()));
}

#[test]
fn the_shared_rules_compile_and_have_obligations() {
    for stage in [Stage::Ir, Stage::Dag, Stage::Legal] {
        assert!(Tables::compile(SHARED, stage).unwrap().matcher().rule_names().count() > 300);
    }
    for rule in parse(SHARED).unwrap() {
        assert!(!rule.instances(&[1, 8, 16, 64]).is_empty(), "{}", rule.location);
    }
}

/// A graph whose types are widths.
#[derive(Default)]
struct Nodes {
    nodes: Vec<Node>,
    illegal: Option<Op>,
}

struct Node {
    op: Op,
    flags: Flags,
    width: u32,
    operands: Vec<usize>,
    constant: Option<ApInt>,
}

impl Nodes {
    fn input(&mut self, width: u32) -> usize {
        self.build(Op::Opaque, Flags::NONE, width, &[])
    }

    fn number(&mut self, width: u32, value: i64) -> usize {
        self.int_constant(width, ApInt::from_i64(width, value))
    }

    fn show(&self, value: usize) -> String {
        let node = &self.nodes[value];
        let flags: String = node.flags.iter().map(|(_, name)| format!(" {name}")).collect();
        let operands: Vec<_> = node.operands.iter().map(|&operand| self.show(operand)).collect();
        match &node.constant {
            Some(constant) => constant.to_string(),
            None if node.op == Op::Opaque => format!("%{value}"),
            None => format!("({}{flags} {})", node.op.name(), operands.join(", ")),
        }
    }

    fn rewrite(&mut self, rules: &str, stage: Stage, value: usize) -> Option<String> {
        let Node { op, flags, width, ref operands, .. } = self.nodes[value];
        let root =
            Root { op, flags, ty: width, operands: std::array::from_fn(|i| operands[i % operands.len()]) };
        let rewrite = Tables::compile(&source(rules), stage).unwrap().matcher().rewrite(self, &root)?;
        Some(self.show(rewrite.value))
    }
}

impl Graph for Nodes {
    type Value = usize;
    type Type = u32;

    fn op(&self, value: usize) -> Op {
        self.nodes[value].op
    }
    fn operand(&self, value: usize, index: usize) -> usize {
        self.nodes[value].operands[index]
    }
    fn flags(&self, value: usize) -> Flags {
        self.nodes[value].flags
    }
    fn ty(&self, value: usize) -> u32 {
        self.nodes[value].width
    }
    fn int(&self, value: usize) -> Option<ApInt> {
        self.nodes[value].constant.clone()
    }
    fn float(&self, _: usize) -> Option<ApFloat> {
        None
    }
    fn has_one_use(&self, value: usize) -> bool {
        self.nodes.iter().flat_map(|node| &node.operands).filter(|&&operand| operand == value).count() == 1
    }
    fn width(&self, ty: u32) -> u32 {
        ty
    }
    fn is_integer(&self, _: u32) -> bool {
        true
    }
    fn with_width(&self, _: u32, bits: u32) -> u32 {
        bits
    }
    fn known_bits(&mut self, value: usize) -> KnownBits {
        KnownBits::unknown(self.ty(value))
    }
    fn is_defined(&mut self, _: usize) -> bool {
        false
    }
    fn is_legal(&self, op: Op, _: u32, _: u32) -> bool {
        self.illegal != Some(op)
    }
    fn int_constant(&mut self, width: u32, value: ApInt) -> usize {
        let node = self.build(Op::Const, Flags::NONE, width, &[]);
        self.nodes[node].constant = Some(value);
        node
    }
    fn float_constant(&mut self, width: u32, _: f64) -> usize {
        self.input(width)
    }
    fn poison(&mut self, width: u32) -> usize {
        self.input(width)
    }
    fn build(&mut self, op: Op, flags: Flags, width: u32, operands: &[usize]) -> usize {
        self.nodes.push(Node { op, flags, width, operands: operands.to_vec(), constant: None });
        self.nodes.len() - 1
    }
}

#[test]
fn operands_and_predicates_commute() {
    let mut graph = Nodes::default();
    let (x, y) = (graph.input(8), graph.input(8));
    let masked = graph.build(Op::And, Flags::NONE, 8, &[y, x]);
    let rules = "icmp ugt (and %x, %y), %x => false";
    let [less, greater] = [Op::Ult, Op::Ugt].map(|op| graph.build(op, Flags::NONE, 1, &[x, masked]));
    assert!(graph.rewrite(rules, Stage::Ir, less).is_some());
    assert_eq!(graph.rewrite(rules, Stage::Ir, greater), None);
}

#[test]
fn a_flag_survives_only_as_the_rule_says_at_any_width() {
    let rules = "add flags? (add flags? %x, C1), C2 => add nuw? nsw?[!saddo(C1, C2)] %x, {C1 + C2}";
    let sum = |width, inner: Flags, constant| {
        let mut graph = Nodes::default();
        let (x, constant) = (graph.input(width), graph.number(width, constant));
        let inner = graph.build(Op::Add, inner, width, &[x, constant]);
        let outer = graph.build(Op::Add, Flags::WRAP, width, &[inner, constant]);
        graph.rewrite(rules, Stage::Ir, outer).unwrap()
    };
    assert_eq!(sum(300, Flags::WRAP, 100), "(add nuw nsw %0, 200)");
    assert_eq!(sum(8, Flags::WRAP, 100), "(add nuw %0, -56)");
    assert_eq!(sum(8, Flags::NSW, 1), "(add nsw %0, 2)");
}

#[test]
fn types_that_the_result_equates_are_checked() {
    let compare = |other_width| {
        let mut graph = Nodes::default();
        let wide = [8, other_width]
            .map(|width| graph.input(width))
            .map(|x| graph.build(Op::ZExt, Flags::NONE, 32, &[x]));
        let root = graph.build(Op::Eq, Flags::NONE, 1, &wide);
        graph.rewrite("icmp eq (zext %x), (zext %y) => icmp eq %x, %y", Stage::Ir, root)
    };
    assert_eq!((compare(8).as_deref(), compare(16)), (Some("(icmp eq %0, %1)"), None));
}

#[test]
fn stages_and_legality_choose_the_rule_and_a_loser_builds_nothing() {
    let rules =
        "stages ir\nmul %x, 3 => %x\nstages dag legal\nmul %x, 3 => add (shl %x, 1), %x\nmul %x, 3 => neg %x";
    let mut graph = Nodes::default();
    let operands = [graph.input(8), graph.number(8, 3)];
    let root = graph.build(Op::Mul, Flags::NONE, 8, &operands);
    assert_eq!(graph.rewrite(rules, Stage::Ir, root).unwrap(), "%0");
    assert_eq!(graph.rewrite(rules, Stage::Dag, root).unwrap(), "(add (shl %0, 1), %0)");
    let before = graph.nodes.len();
    graph.illegal = Some(Op::Add);
    assert_eq!(graph.rewrite(rules, Stage::Legal, root).unwrap(), "(sub 0, %0)");
    assert_eq!(graph.nodes.len(), before + 2);
}
