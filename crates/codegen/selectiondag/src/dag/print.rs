//! The DAG as text, for people and for snapshots.

use std::fmt;

use cranelift_entity::EntityRef;
use quillon_ir::{ConstData, Ordering};

use super::{Block, Callee, Dag, Node, Value};
use crate::{Memory, Opcode};

fn commas<T: fmt::Display>(items: impl Iterator<Item = T>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn describe_memory(Memory { access, space }: Memory) -> String {
    let mut text = format!("align {}", access.align.bytes());
    if access.volatile {
        text += " volatile";
    }
    if access.ordering != Ordering::NotAtomic {
        text = format!("{text} {}", access.ordering.name());
    }
    if space == 0 { text } else { format!("{text} addrspace {space}") }
}

/// Text.
impl Dag<'_> {
    /// A value as it appears among operands.
    pub fn describe_value(&self, value: Value) -> String {
        let value = self.resolve(value);
        let Some(constant) = value.as_const() else {
            return match self.opcode_of(value) {
                Some(Opcode::Frame(slot)) => slot.to_string(),
                _ => format!("{value:?}"),
            };
        };
        let global = |id| format!("@{}", self.module.global(id).display_name());
        match &*self.cx().const_data(constant) {
            ConstData::Int(value) => {
                value.to_i64().map_or_else(|| value.display_unsigned().to_string(), |v| v.to_string())
            }
            ConstData::Float(_, bits) => format!("{bits:#x}"),
            ConstData::Zero(_) => "zero".to_owned(),
            ConstData::Undef(_) => "undef".to_owned(),
            ConstData::Poison(_) => "poison".to_owned(),
            &ConstData::Splat(_, lane) => format!("splat {}", self.describe_value(lane.into())),
            ConstData::Aggregate(_, lanes) => {
                format!("<{}>", commas(lanes.iter().map(|&lane| self.describe_value(lane.into()))))
            }
            &ConstData::Global(_, id) => global(id),
            &ConstData::BlockAddress(id, label) => format!("{}.{}", global(id), label.0),
            _ => format!("{constant:?}"),
        }
    }

    /// A node's operation, without its operands.
    pub fn describe_opcode(&self, node: Node) -> String {
        match self.opcode(node) {
            Opcode::Binary(op) => op.name().to_owned(),
            Opcode::Cast(op) => op.name().to_owned(),
            Opcode::ICmp(predicate) => format!("icmp {}", predicate.name()),
            Opcode::FCmp(predicate) => format!("fcmp {}", predicate.name()),
            Opcode::Intrinsic(intrinsic) | Opcode::Masked(intrinsic, _) => intrinsic.name().to_owned(),
            Opcode::Load(memory) => format!("load({})", describe_memory(memory)),
            Opcode::Store(memory) => format!("store({})", describe_memory(memory)),
            Opcode::AtomicRmw(op, memory) => format!("atomicrmw {}({})", op.name(), describe_memory(memory)),
            Opcode::CmpXchg(memory) => format!("cmpxchg({})", describe_memory(memory)),
            Opcode::CmpXchgPair(memory) => format!("cmpxchg.pair({})", describe_memory(memory)),
            Opcode::NarrowLoad(bytes, memory) => format!("load.i{}({})", 8 * bytes, describe_memory(memory)),
            Opcode::NarrowStore(bytes, memory) => {
                format!("store.i{}({})", 8 * bytes, describe_memory(memory))
            }
            Opcode::CastLow(op) => format!("{}.low", op.name()),
            Opcode::Shuffle(_) => {
                let lane = |lane: &Option<u16>| lane.map_or("_".to_owned(), |lane| lane.to_string());
                format!("shuffle<{}>", commas(self.mask(node).iter().map(lane)))
            }
            Opcode::Foreign(id) | Opcode::ThreadLocal(id) => {
                format!("@{}", self.module.global(id).display_name())
            }
            Opcode::Entry(_) => "entry".to_owned(),
            Opcode::Call(id) | Opcode::Invoke(id) | Opcode::TailCall(id) => match self.call(id).callee {
                Callee::Library(name) => format!("call {name}"),
                _ if matches!(self.opcode(node), Opcode::TailCall(_)) => "tailcall".to_owned(),
                _ => "call".to_owned(),
            },
            Opcode::JumpTable(table) => format!("jumptable{:?}", self.table(table)),
            opcode => format!("{opcode:?}").to_lowercase(),
        }
    }

    fn describe_values(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&value| self.describe_value(value)))
    }

    fn describe_defs(&self, nodes: impl Iterator<Item = Node>) -> String {
        commas(nodes.map(|node| format!("{node}: {:?}", self.ty(node))))
    }

    /// A node's whole line.
    pub fn describe_node(&self, node: Node) -> String {
        let results = self.describe_defs(self.results(node));
        let equals = if results.is_empty() { "" } else { " = " };
        let line = format!(
            "{results}{equals}{} {}",
            self.describe_opcode(node),
            self.describe_values(self.operands(node))
        );
        line.trim_end().to_owned()
    }
}

impl Dag<'_> {
    /// A Graphviz graph: a cluster for each block, solid arrows to operands and dashed ones along the chain.
    pub fn to_dot(&self, title: &str) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
        };
        let (mut nodes, mut arrows) = (String::new(), String::new());
        for &block in self.order() {
            nodes += &format!("  subgraph cluster_{block} {{\n    label={block};\n");
            nodes += &format!(
                "    {block} [shape=ellipse, label={}];\n",
                quoted(&format!("{block}({})", self.describe_defs(self.params(block).iter().copied())))
            );
            let mut chain = block.to_string();
            for node in self.nodes_of(block) {
                nodes += &format!("    {node} [label={}];\n", quoted(&self.describe_node(node)));
                for operand in
                    self.operands(node).iter().filter_map(|&operand| self.resolve(operand).as_node())
                {
                    let (source, _) = self.producer(operand);
                    match self.block_of(source) {
                        Some(home) if self.opcode(source) == Opcode::Param => {
                            arrows += &format!("  {home} -> {node};\n")
                        }
                        Some(_) => arrows += &format!("  {source} -> {node};\n"),
                        None => {}
                    }
                }
                if self.has_effect(node) {
                    arrows += &format!(
                        "  {} -> {node} [style=dashed];\n",
                        std::mem::replace(&mut chain, node.to_string())
                    );
                }
            }
            nodes += "  }\n";
            for edge in self.edges(block) {
                arrows += &format!(
                    "  {chain} -> {} [style=bold, label={}];\n",
                    self.target(edge),
                    quoted(&self.describe_values(self.edge_args(edge)))
                );
            }
        }
        format!("digraph {{\n  label={};\n  node [shape=box];\n{nodes}{arrows}}}\n", quoted(title))
    }
}

impl fmt::Display for Dag<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for block in
            (0..self.block_capacity()).map(Block::new).filter(|&block| self.first_node(block).is_some())
        {
            writeln!(f, "{block}({}):", self.describe_defs(self.params(block).iter().copied()))?;
            for node in self.nodes_of(block) {
                writeln!(f, "  {}", self.describe_node(node))?;
            }
            for edge in self.edges(block) {
                writeln!(f, "    -> {}({})", self.target(edge), self.describe_values(self.edge_args(edge)))?;
            }
        }
        Ok(())
    }
}
