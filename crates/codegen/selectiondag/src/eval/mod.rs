//! Runs a DAG, legal or not, so that a rewrite of it can be checked.
//!
//! Run the original with [`Poison::Tracked`] and the rewritten one with [`Poison::Arbitrary`]: whatever
//! the first defines, the second must give too. Calls of libgcc and of the exact functions of libm are
//! computed. Any other callee returns its arguments.

mod library;
mod memory;
pub mod random;
mod values;

use cranelift_entity::SecondaryMap;
use quillon_ir::{ApInt, Type};

use crate::{Callee, Dag, FrameSlot, Node, Opcode, Value};

/// How many nodes one run may evaluate.
const MAX_STEPS: u32 = 1 << 24;

/// The bits of a scalar; `None` is poison.
pub type Lane = Option<ApInt>;
/// A value: one lane for a scalar.
pub type Lanes = Vec<Lane>;

/// Why a run has no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It did this, which is undefined behaviour.
    Undefined(&'static str),
    /// The evaluator does not know this node, or gave up there.
    Unknown(String),
}

/// What an operation gives where its result is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poison {
    /// Poison, even after a `freeze`, so that it marks all that may differ from run to run.
    Tracked,
    /// Some bits, as a machine would.
    Arbitrary,
}

/// The state of one run.
pub struct Evaluator<'a, 'm> {
    dag: &'a Dag<'m>,
    poison: Poison,
    noise: u64,
    objects: Vec<memory::Object>,
    frame: SecondaryMap<FrameSlot, Lanes>,
    /// No lanes for a node that has not run.
    values: SecondaryMap<Node, Lanes>,
}

impl<'a, 'm> Evaluator<'a, 'm> {
    /// An evaluator with no objects in memory.
    pub fn new(dag: &'a Dag<'m>, poison: Poison) -> Self {
        Self {
            dag,
            poison,
            noise: 1,
            objects: Vec::new(),
            frame: SecondaryMap::new(),
            values: SecondaryMap::new(),
        }
    }

    /// Runs the function, and gives what it returns.
    pub fn run(&mut self, args: &[Lanes]) -> Result<Vec<Lanes>, Stop> {
        let dag = self.dag;
        for (slot, object) in dag.frame.iter() {
            self.frame[slot] = self.allocate(object.size, object.align);
        }
        let mut at = dag.first_node(dag.entry());
        for _ in 0..MAX_STEPS {
            let node = at.expect("a block ends with a terminator");
            let operands = self.read(dag.operands(node))?;
            let results = match dag.opcode(node) {
                Opcode::Entry(_) => args.to_vec(),
                Opcode::Return => return Ok(operands),
                Opcode::TailCall(_) => return Ok(operands[..operands.len() - 1].to_vec()),
                Opcode::Unreachable => return Err(Stop::Undefined("reaching `unreachable`")),
                Opcode::Jump | Opcode::Branch | Opcode::JumpTable(_) => Vec::new(),
                Opcode::Call(id) | Opcode::Invoke(id) => match dag.call(id).callee {
                    Callee::Library(name) => self.call_library(node, dag.call(id), name, &operands)?,
                    _ => operands.clone(),
                },
                _ => self.access(node, &operands).unwrap_or_else(|| self.compute(node, &operands))?,
            };
            for (result, lanes) in dag.results(node).zip(results) {
                self.values[result] = self.settle(dag.ty(result), lanes);
            }
            at = if dag.opcode(node).is_terminator() {
                self.leave(node, &operands)?
            } else {
                dag.next_node(node)
            };
        }
        Err(Stop::Unknown(format!("more than {MAX_STEPS} steps")))
    }

    /// Takes an edge, and gives the first node after it.
    fn leave(&mut self, terminator: Node, operands: &[Lanes]) -> Result<Option<Node>, Stop> {
        let dag = self.dag;
        let index = match dag.opcode(terminator) {
            Opcode::Branch => 1 - defined(&operands[0][0])? as usize,
            Opcode::JumpTable(table) => dag.table(table)[defined(&operands[0][0])? as usize] as usize,
            _ => 0,
        };
        let edge = dag.edge(dag.block_of(terminator).expect("a terminator has a block"), index);
        let (params, args) = (dag.params(dag.target(edge)), dag.edge_args(edge));
        assert!(
            params.iter().map(|&param| dag.ty(param)).eq(args.iter().map(|&arg| dag.type_of(arg))),
            "{dag}"
        );
        let args = self.read(args)?;
        params.iter().zip(args).for_each(|(&param, arg)| self.values[param] = arg);
        Ok(dag.first_node(dag.target(edge)))
    }

    fn read(&mut self, values: &[Value]) -> Result<Vec<Lanes>, Stop> {
        values.iter().map(|&value| self.value(self.dag.resolve(value))).collect()
    }

    fn value(&mut self, value: Value) -> Result<Lanes, Stop> {
        let (dag, ty) = (self.dag, self.dag.type_of(value));
        let known = match (value.as_node(), value.as_const()) {
            (Some(node), _) => match dag.opcode(node) {
                Opcode::Frame(slot) => Some(self.frame[slot].clone()),
                _ => Some(self.values[node].clone()).filter(|lanes| !lanes.is_empty()),
            },
            (_, constant) => {
                constant.filter(|&constant| !dag.cx().const_type(constant).is_ptr()).map(|constant| {
                    let lane = |index: u32| dag.cx().element(constant, index.into()).unwrap_or(constant);
                    let bits = |index| dag.cx().as_number(lane(index)).map(|number| number.to_bits());
                    self.settle(ty, (0..ty.lanes()).map(bits).collect())
                })
            }
        };
        known.ok_or_else(|| Stop::Unknown(format!("the value {}", dag.describe_value(value))))
    }

    /// Checks the shape of a value, and gives its poison lanes bits if that is the mode.
    fn settle(&mut self, ty: Type, mut lanes: Lanes) -> Lanes {
        let width = ty.scalar_bits();
        let has_shape =
            lanes.len() == ty.lanes() as usize && lanes.iter().flatten().all(|lane| lane.width() == width);
        assert!(has_shape, "{lanes:?} is no {ty:?}");
        for lane in lanes.iter_mut().filter(|lane| lane.is_none() && self.poison == Poison::Arbitrary) {
            self.noise = self.noise.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            // Zero and all ones are the likeliest to trap.
            let bits = [0, u64::MAX, self.noise >> 7, !self.noise >> 3][(self.noise >> 62) as usize];
            *lane = Some(ApInt::from_u64(64, bits).splat(width));
        }
        lanes
    }

    fn unknown(&self, node: Node) -> Stop {
        Stop::Unknown(self.dag.describe_node(node))
    }
}

/// A condition or an address.
fn defined(lane: &Lane) -> Result<u64, Stop> {
    lane.as_ref().and_then(ApInt::to_u64).ok_or(Stop::Undefined("poison as a condition or an address"))
}
