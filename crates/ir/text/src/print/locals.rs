//! The names and numbers of the arguments, instructions and blocks of one function.

use cranelift_entity::EntityRef;
use hashbrown::HashSet;
use quillon_ir::{Function, Type, Value, ValueKind};

use super::writer::{BAD_REFERENCE, write_name, write_number};

#[derive(Clone, Copy)]
enum Label {
    /// It is not in the function.
    Missing,
    Number(u32),
    Name,
    /// Its name is taken, so this follows it after a dot.
    Suffix(u32),
}

pub(super) struct LocalNames<'f> {
    pub(super) body: &'f Function,
    /// The instructions', then the blocks'.
    labels: Vec<Label>,
}

impl<'f> LocalNames<'f> {
    pub(super) fn new(body: &'f Function) -> Self {
        let mut names =
            Self { body, labels: vec![Label::Missing; body.inst_capacity() + body.block_capacity()] };
        let (mut taken, mut duplicates, mut next) = (HashSet::new(), Vec::new(), 0);
        let mut add = |value: Value| {
            let label = match body.name(value) {
                [] => {
                    next += 1;
                    Label::Number(next - 1)
                }
                name => {
                    if !taken.insert(name) {
                        duplicates.push(value);
                    }
                    Label::Name
                }
            };
            names.set(value, label);
        };
        body.args().for_each(|arg| add(arg.into()));
        for block in body.blocks() {
            add(block.into());
            body.insts(block).filter(|&inst| body.ty(inst) != Type::VOID).for_each(|inst| add(inst.into()));
        }
        // No suffix is used twice, so the new names differ from each other.
        let mut suffixes = 1..;
        for value in duplicates {
            let free = suffixes.find(|&suffix| !taken.contains(&*suffixed(body.name(value), suffix)));
            names.set(value, free.map_or(Label::Missing, Label::Suffix));
        }
        names
    }

    #[inline]
    fn index(&self, value: Value) -> Option<usize> {
        match value.kind() {
            ValueKind::Inst(inst) => Some(inst.index()).filter(|&index| index < self.body.inst_capacity()),
            ValueKind::Block(block) => Some(self.body.inst_capacity() + block.index()),
            ValueKind::Const(_) => None,
        }
    }

    fn set(&mut self, value: Value, label: Label) {
        if let Some(index) = self.index(value) {
            self.labels[index] = label;
        }
    }

    #[inline]
    fn label(&self, value: Value) -> Label {
        self.index(value).and_then(|index| self.labels.get(index).copied()).unwrap_or(Label::Missing)
    }

    pub(super) fn contains(&self, value: Value) -> bool {
        !matches!(self.label(value), Label::Missing)
    }

    /// Appends a value's name or number, without `%`.
    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>, value: Value) {
        match self.label(value) {
            Label::Number(number) => write_number(out, number.into()),
            Label::Name => write_name(out, self.body.name(value)),
            Label::Suffix(suffix) => write_name(out, &suffixed(self.body.name(value), suffix)),
            Label::Missing => out.extend_from_slice(BAD_REFERENCE.as_bytes()),
        }
    }
}

pub(super) fn suffixed(name: &[u8], suffix: u32) -> Vec<u8> {
    let mut text = [name, b"."].concat();
    write_number(&mut text, suffix.into());
    text
}
