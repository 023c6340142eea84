//! A function body: its blocks, its local names, and what surrounds each instruction.

use std::borrow::Cow;
use std::ops::Range;

use quillon_ir::{
    Block, BodyReader, Flags, Function, Inst, Loc, MdKind, Module, Op, Position, ReadError, Type, Value,
    upgrade,
};

use super::metadata::AttachmentList;
use super::symbols::{Name, NameMap, Symbol};
use super::{Parsed, Parser, TextBodies};

/// The arguments, instructions and blocks of one function, by name.
pub(super) struct Locals<'a> {
    symbols: NameMap<'a, Symbol<Value>>,
    /// The least number that is still free.
    next_number: u64,
    undefined: usize,
}

impl<'a> Locals<'a> {
    /// The name for what is defined at an offset, which is the next number if none is stated.
    #[inline(always)]
    fn claim(&mut self, p: &Parser<'a, '_>, at: usize, name: Option<Name<'a>>) -> Parsed<Name<'a>> {
        let number = match name {
            Some(Name::Number(number)) => number,
            Some(name) => return Ok(name),
            None => self.next_number as u32,
        };
        if u64::from(number) < self.next_number {
            return Err(self.out_of_order(p, at));
        }
        self.next_number = u64::from(number) + 1;
        Ok(Name::Number(number))
    }

    #[cold]
    fn out_of_order(&self, p: &Parser<'a, '_>, at: usize) -> Box<ReadError> {
        p.error(at, format_args!("numbers must rise: the next free one is {}", self.next_number))
    }

    /// The stand-in for a name that is about to be defined with the type `ty`, if it was used already.
    #[inline(always)]
    fn awaited(
        &mut self,
        p: &Parser<'a, '_>,
        body: &Function,
        at: usize,
        name: &Name<'a>,
        ty: Type,
    ) -> Parsed<Option<Value>> {
        let Some(Symbol { value, awaited }) = self.symbols.get(name) else { return Ok(None) };
        let mention = awaited.ok_or_else(|| p.redefined(at))?;
        self.undefined -= 1;
        match body.type_of(p.cx, value) {
            used if used == ty => Ok(Some(value)),
            used => Err(p.wrong_type(mention.get() as usize, ty, used)),
        }
    }

    #[inline(always)]
    fn bind(&mut self, p: &Parser<'a, '_>, body: &mut Function, name: Name<'a>, value: Value) {
        if let (true, Name::Text(text)) = (p.options.names, &name) {
            body.set_name(value, text);
        }
        self.symbols.insert(name, Symbol::defined(value));
    }
}

/// What the text of an instruction says, besides its operands.
#[derive(Clone, Copy)]
pub(super) struct Head {
    pub(super) op: Op,
    pub(super) flags: Flags,
    pub(super) ty: Type,
}

impl Head {
    #[inline]
    pub(super) fn new(op: Op, ty: Type) -> Self {
        Self { op, flags: Flags::empty(), ty }
    }
}

/// Parses one body after another, keeping its buffers.
pub(super) struct TextBodyReader<'a> {
    pub(super) p: Parser<'a, 'a>,
    pub(super) module: &'a Module,
    source: &'a TextBodies<'a>,
    locals: Locals<'a>,
    /// Those of the instruction that is being read.
    pub(super) operands: Vec<Value>,
    /// An instruction to look out for, and where it starts once it has been seen.
    sought: Option<(Inst, Option<usize>)>,
}

impl BodyReader for TextBodyReader<'_> {
    fn read(&mut self, body: &mut Function) -> Result<(), ReadError> {
        self.body(body).map_err(|error| *error)
    }
}

impl<'a> TextBodyReader<'a> {
    pub(super) fn new(source: &'a TextBodies<'a>, module: &'a Module) -> Self {
        let locals = Locals { symbols: NameMap::for_text_of(0), next_number: 0, undefined: 0 };
        Self { p: source.parser(module), module, source, locals, operands: Vec::new(), sought: None }
    }

    /// Reads a body to find an instruction, from its start to the end of that line.
    pub(super) fn find(mut self, body: &mut Function, inst: Inst) -> Option<Range<usize>> {
        self.sought = Some((inst, None));
        self.body(body).ok()?;
        let start = self.sought?.1?;
        let line = self.p.bytes[start..].split(|&byte| byte == b'\n').next()?;
        Some(start..start + line.trim_ascii_end().len())
    }

    fn body(&mut self, body: &mut Function) -> Parsed<()> {
        let Some(place) = self.source.place(body.id()).filter(|place| !place.body.is_empty()) else {
            let message =
                format!("`@{}` has no body in this file", self.module.global(body.id()).display_name());
            return Err(Box::new(ReadError { message, span: None }));
        };
        let Self { p, locals, .. } = self;
        locals.symbols.reset(place.body.len());
        (locals.next_number, locals.undefined, p.met_old_expression) = (0, 0, false);
        p.at = place.params;
        let mut args = body.args();
        p.parameters(|p, (ty, _), at, name| {
            let name = locals.claim(p, at, name)?;
            locals.awaited(p, body, at, &name, ty)?;
            let arg = args.next().ok_or_else(|| p.error(at, "the function has lost this parameter"))?;
            locals.bind(p, body, name, arg.into());
            Ok(())
        })?;
        p.seek(place.body.start + 1);
        loop {
            self.block(body)?;
            while self.p.eat_word("uselistorder") {
                let ty = self.p.any_type()?;
                self.value(body, ty)?;
                self.p.skip_use_order()?;
            }
            if self.p.peek() == b'}' {
                return self.finish(body);
            }
        }
    }

    fn finish(&mut self, body: &mut Function) -> Parsed<()> {
        if let Some(at) =
            (self.locals.undefined != 0).then(|| self.locals.symbols.first_undefined()).flatten()
        {
            return Err(self.p.undefined(at));
        }
        if let Some(blocks) = self.source.symbols.addressed_blocks.get(&body.id()) {
            let mut blocks: Vec<_> = blocks.iter().collect();
            blocks.sort_by_key(|entry| entry.1.0);
            for (name, &(label, at)) in blocks {
                let block = self.locals.symbols.get(name).and_then(|symbol| symbol.value.as_block());
                body.set_label(
                    label,
                    block.ok_or_else(|| self.p.token_error(at, "is not a block of that function"))?,
                );
            }
        }
        if self.p.met_old_expression {
            upgrade::expand_old_expressions(self.p.cx, body);
        }
        Ok(())
    }

    /// The `name:` of a block, if it has one.
    fn label(&mut self) -> Parsed<Option<Name<'a>>> {
        let p = &mut self.p;
        if let Some((number, end)) = p.digits(p.at).filter(|&(_, end)| p.byte(end) == b':') {
            let number = u32::try_from(number).map_err(|_| p.error(p.at, "the number is out of range"))?;
            p.seek(end + 1);
            Ok(Some(Name::Number(number)))
        } else if p.peek() == b'"' {
            let name = p.string()?;
            p.expect(b':')?;
            Ok((!name.is_empty()).then_some(Name::Text(name)))
        } else if p.peek() == b':' {
            Err(p.expected("a label"))
        } else {
            Ok(p.field_name().map(|name| Name::Text(Cow::Borrowed(name))))
        }
    }

    fn block(&mut self, body: &mut Function) -> Parsed<()> {
        let (at, name) = (self.p.at, self.label()?);
        let name = self.locals.claim(&self.p, at, name)?;
        let awaited = self.locals.awaited(&self.p, body, at, &name, Type::LABEL)?;
        let block = awaited.and_then(Value::as_block).unwrap_or_else(|| body.create_block());
        body.move_block_to_end(block);
        self.locals.bind(&self.p, body, name, block.into());
        loop {
            if self.p.peek() == b'#' {
                self.record(body, block)?;
            } else if self.statement(body, block)? {
                return Ok(());
            }
        }
    }

    /// An instruction with its name and attachments. Returns whether it ends the block.
    #[inline]
    fn statement(&mut self, body: &mut Function, block: Block) -> Parsed<bool> {
        let (at, mut name) = (self.p.at, None);
        if self.p.peek() == b'%' {
            name = Some(self.p.name(b'%')?);
            self.p.expect(b'=')?;
        }
        self.operands.clear();
        let Head { op, flags, ty } = self.instruction(body, block)?;
        let inst = if ty == Type::VOID {
            if name.is_some() {
                return Err(self.p.error(at, "an instruction without a result cannot have a name"));
            } else if matches!(op, Op::Vacant) {
                // It was the call of a debug intrinsic.
                return Ok(false);
            }
            body.append(block, op, ty, &self.operands)
        } else {
            let name = self.locals.claim(&self.p, at, name)?;
            let inst = match self.locals.awaited(&self.p, body, at, &name, ty)?.and_then(Value::as_inst) {
                Some(inst) => {
                    body.redefine(inst, op, ty, &self.operands);
                    body.place(inst, Position::End(block));
                    inst
                }
                None => body.append(block, op, ty, &self.operands),
            };
            self.locals.bind(&self.p, body, name, inst.into());
            inst
        };
        body.set_flags(inst, flags);
        if self.p.peek() == b',' {
            let mut list = AttachmentList::new();
            let loc = self.attachments(body, &mut list)?;
            body.set_loc(inst, loc);
            body.set_attachments(inst, self.p.cx.intern_attachments(&list));
        }
        if let Some((sought, found)) = &mut self.sought
            && *sought == inst
        {
            *found = Some(at);
        }
        Ok(op.is_terminator())
    }

    /// Adds an instruction's attachments to `list`, except its location, which is returned.
    pub(super) fn attachments(&mut self, body: &mut Function, list: &mut AttachmentList) -> Parsed<Loc> {
        let (p, mut loc) = (&mut self.p, Loc::NONE);
        while p.eat(b',') {
            match p.md_kind()? {
                MdKind::DBG => loc = body.add_location(p.location()?),
                kind if p.options.attachments => p.attach(kind, list)?,
                _ => p.skip_md_node()?,
            }
        }
        Ok(loc)
    }

    /// An operand whose type is known.
    #[inline]
    pub(super) fn value(&mut self, body: &mut Function, ty: Type) -> Parsed<Value> {
        if self.p.peek() == b'%' { self.local(body, ty) } else { self.p.constant(ty).map(Value::from) }
    }

    /// `%name`, which is a block if `ty` is `label`.
    #[inline]
    pub(super) fn local(&mut self, body: &mut Function, ty: Type) -> Parsed<Value> {
        let (at, name) = (self.p.at, self.p.name(b'%')?);
        let Some(Symbol { value, .. }) = self.locals.symbols.get(&name) else {
            return Ok(self.forward_reference(body, at, name, ty));
        };
        match value.as_inst().map_or(Type::LABEL, |inst| body.ty(inst)) {
            actual if actual == ty => Ok(value),
            actual => Err(self.p.wrong_type(at, actual, ty)),
        }
    }

    fn forward_reference(&mut self, body: &mut Function, at: usize, name: Name<'a>, ty: Type) -> Value {
        let value = if ty == Type::LABEL { body.create_block().into() } else { body.reserve(ty).into() };
        self.locals.symbols.insert(name, Symbol::mentioned(value, at));
        self.locals.undefined += 1;
        value
    }

    /// Adds an operand whose type is known.
    #[inline]
    pub(super) fn operand(&mut self, body: &mut Function, ty: Type) -> Parsed<()> {
        let value = self.value(body, ty)?;
        self.operands.push(value);
        Ok(())
    }

    /// Adds an operand that is written with its type, which is returned.
    #[inline(never)]
    pub(super) fn typed_operand(&mut self, body: &mut Function) -> Parsed<Type> {
        let ty = self.p.value_type()?;
        self.operand(body, ty)?;
        Ok(ty)
    }

    /// Adds `label %name` as an operand.
    pub(super) fn target(&mut self, body: &mut Function) -> Parsed<()> {
        self.p.expect_word("label")?;
        let block = self.local(body, Type::LABEL)?;
        self.operands.push(block);
        Ok(())
    }

    /// Calls `item` for each item of a list with commas between two brackets.
    #[inline]
    pub(super) fn list(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        self.p.expect(open)?;
        let mut first = true;
        while self.p.next_item(&mut first, close)? {
            item(self)?;
        }
        Ok(())
    }
}
