//! Instructions other than calls. Each method starts after the keyword and leaves the operands in the buffer.

use quillon_ir::{
    Access, Align, AllocaKind, Block, Flags, Function, Op, Ordering, RmwOp, SyncScope, Tail, Type,
};

use super::body::{Head, TextBodyReader};
use super::calls::CallForm;
use super::constants::{allowed_flags, plain_op};
use super::types::TypeList;
use super::{Parsed, Parser};

impl Parser<'_, '_> {
    /// Takes a comma, unless it starts the attachments.
    #[inline]
    fn eat_operand_comma(&mut self) -> bool {
        let start = self.at;
        if self.eat(b',') && self.peek() != b'!' {
            return true;
        }
        self.at = start;
        false
    }

    /// An optional `, align N`.
    #[inline]
    fn stated_alignment(&mut self) -> Parsed<Option<Align>> {
        if !self.eat_text(", align ") {
            if !self.eat_operand_comma() {
                return Ok(None);
            }
            self.expect_word("align")?;
        }
        self.alignment().map(Some)
    }

    fn sync_scope(&mut self) -> Parsed<SyncScope> {
        let at = self.at;
        if !self.eat_word("syncscope") {
            return Ok(SyncScope::SYSTEM);
        }
        let name = self.in_parens(Self::string)?;
        self.cx
            .sync_scope(&name)
            .ok_or_else(|| self.error(at, "a module has at most 256 synchronisation scopes"))
    }

    fn ordering(&mut self) -> Parsed<Ordering> {
        self.expect_keyword("an ordering", |word| {
            Ordering::from_bytes(word).filter(|&o| o != Ordering::NotAtomic)
        })
    }

    /// The optional words that start a load or a store: whether it is atomic, and whether volatile.
    #[inline]
    fn access_words(&mut self) -> (bool, bool) {
        (self.eat_word("atomic"), self.eat_word("volatile"))
    }

    /// What ends a load or a store of `ty`.
    #[inline]
    fn access(&mut self, (atomic, volatile): (bool, bool), ty: Type) -> Parsed<Access> {
        let (scope, ordering) =
            if atomic { (self.sync_scope()?, self.ordering()?) } else { Default::default() };
        let align = self.stated_alignment()?.unwrap_or_else(|| self.cx.align_of(ty));
        Ok(Access { align, volatile, ordering, scope })
    }

    /// The alignment of a `cmpxchg` or an `atomicrmw`, which defaults to the size.
    fn atomic_alignment(&mut self, ty: Type) -> Parsed<Align> {
        Ok(self.stated_alignment()?.unwrap_or_else(|| Align::covering(self.cx.store_size_of(ty))))
    }
}

impl TextBodyReader<'_> {
    #[inline]
    pub(super) fn instruction(&mut self, body: &mut Function, block: Block) -> Parsed<Head> {
        if self.p.eat_text("load ") {
            return self.load(body);
        }
        let (at, word) = (self.p.at, self.p.word());
        self.p.advance(word.len());
        match word {
            b"load" => self.load(body),
            b"store" => self.store(body),
            b"br" => self.branch(body),
            b"getelementptr" => self.gep(body, at),
            b"alloca" => self.alloca(body),
            b"icmp" | b"fcmp" => {
                let (op, flags) = self.p.comparison(word[0] == b'f')?;
                Ok(Head { op, flags, ty: self.operand_pair(body)?.with_scalar(Type::I1) })
            }
            b"phi" => self.phi(body),
            b"call" => self.call(body, block, CallForm::Call(Tail::None)),
            b"tail" | b"musttail" | b"notail" => {
                self.p.expect_word("call")?;
                self.call(body, block, CallForm::Call(Tail::from_bytes(word).unwrap_or_default()))
            }
            b"invoke" => self.call(body, block, CallForm::Invoke),
            b"callbr" => self.call(body, block, CallForm::CallBr),
            b"ret" => {
                if !self.p.eat_word("void") {
                    self.typed_operand(body)?;
                }
                Ok(Head::new(Op::Ret, Type::VOID))
            }
            _ => match plain_op(word) {
                Some(op) => self.plain(body, at, op),
                None => self.rarer_instruction(body, at, word),
            },
        }
    }

    fn rarer_instruction(&mut self, body: &mut Function, at: usize, word: &[u8]) -> Parsed<Head> {
        let op = match word {
            b"extractvalue" => return self.member_access(body, at, Op::ExtractValue),
            b"insertvalue" => return self.member_access(body, at, Op::InsertValue),
            b"landingpad" => return self.landing_pad(body),
            b"cmpxchg" => return self.compare_exchange(body),
            b"atomicrmw" => return self.read_modify_write(body),
            b"catchswitch" => return self.catch_switch(body),
            b"catchpad" => return self.funclet_pad(body, Op::CatchPad),
            b"cleanuppad" => return self.funclet_pad(body, Op::CleanupPad),
            b"va_arg" => {
                self.typed_operand(body)?;
                self.p.expect(b',')?;
                return Ok(Head::new(Op::VaArg, self.p.value_type()?));
            }
            b"switch" => self.switch(body)?,
            b"unreachable" => Op::Unreachable,
            b"resume" => self.typed_operand(body).map(|_| Op::Resume)?,
            b"fence" => {
                let scope = self.p.sync_scope()?;
                Op::Fence(self.p.ordering()?, scope)
            }
            b"indirectbr" => {
                self.typed_operand(body)?;
                self.p.expect(b',')?;
                self.targets(body).map(|()| Op::IndirectBr)?
            }
            b"catchret" => {
                self.token_after(body, "from")?;
                self.p.expect_word("to")?;
                self.target(body).map(|()| Op::CatchRet)?
            }
            b"cleanupret" => {
                self.token_after(body, "from")?;
                self.unwind_target(body).map(|_| Op::CleanupRet)?
            }
            _ => {
                self.p.at = at;
                let ends_block = self.p.peek() == b'}' || self.p.byte(self.p.token_at(at).end) == b':';
                return Err(self.p.expected(if ends_block {
                    "a terminator to end the block"
                } else {
                    "an instruction"
                }));
            }
        };
        Ok(Head::new(op, Type::VOID))
    }

    /// `T a, b`
    #[inline]
    fn operand_pair(&mut self, body: &mut Function) -> Parsed<Type> {
        let ty = self.typed_operand(body)?;
        self.p.expect(b',')?;
        self.operand(body, ty)?;
        Ok(ty)
    }

    /// `, T a`
    #[inline]
    fn next_operand(&mut self, body: &mut Function) -> Parsed<Type> {
        self.p.expect(b',')?;
        self.typed_operand(body)
    }

    /// `T a, U b, ...`, with the result that those types give.
    fn typed_operands(&mut self, body: &mut Function, at: usize, op: Op) -> Parsed<Type> {
        let mut types = TypeList::new();
        while types.is_empty() || self.p.eat_operand_comma() {
            types.push(self.typed_operand(body)?);
        }
        self.p.result_type(at, op, &types)
    }

    fn plain(&mut self, body: &mut Function, at: usize, op: Op) -> Parsed<Head> {
        let flags = self.p.flags(allowed_flags(op));
        let ty = match op {
            Op::Binary(_) => self.operand_pair(body)?,
            Op::Cast(_) => {
                self.typed_operand(body)?;
                self.p.expect_word("to")?;
                self.p.value_type()?
            }
            _ => self.typed_operands(body, at, op)?,
        };
        if matches!(op, Op::ShuffleVector) && self.operands[2].as_const().is_none() {
            return Err(self.p.error(at, "the mask of a `shufflevector` must be a constant"));
        }
        Ok(Head { op, flags, ty })
    }

    fn gep(&mut self, body: &mut Function, at: usize) -> Parsed<Head> {
        let mut flags = if self.p.eat_word("inbounds") { Flags::INBOUNDS } else { Flags::empty() };
        flags |= if self.p.eat_word("nuw") { Flags::NUW } else { Flags::empty() };
        flags |= self.p.flags(allowed_flags(Op::Gep(Type::VOID)));
        let op = Op::Gep(self.p.value_type()?);
        self.p.expect(b',')?;
        Ok(Head { op, flags, ty: self.typed_operands(body, at, op)? })
    }

    fn load(&mut self, body: &mut Function) -> Parsed<Head> {
        let (words, ty) = (self.p.access_words(), self.p.value_type()?);
        self.next_operand(body)?;
        Ok(Head::new(Op::Load(self.p.access(words, ty)?), ty))
    }

    fn store(&mut self, body: &mut Function) -> Parsed<Head> {
        let (words, ty) = (self.p.access_words(), self.typed_operand(body)?);
        self.next_operand(body)?;
        Ok(Head::new(Op::Store(self.p.access(words, ty)?), Type::VOID))
    }

    fn alloca(&mut self, body: &mut Function) -> Parsed<Head> {
        let kind = match () {
            () if self.p.eat_word("inalloca") => AllocaKind::InAlloca,
            () if self.p.eat_word("swifterror") => AllocaKind::SwiftError,
            () => AllocaKind::Plain,
        };
        let allocated = self.p.value_type()?;
        let (mut align, mut space) = (None, 0);
        while self.p.eat_operand_comma() {
            if self.p.eat_word("align") {
                align = Some(self.p.alignment()?);
            } else if self.p.at_word("addrspace") {
                space = self.p.address_space()?;
            } else if self.operands.is_empty() {
                self.typed_operand(body)?;
            } else {
                return Err(self.p.expected("`align` or `addrspace`"));
            }
        }
        if self.operands.is_empty() {
            self.operands.push(self.p.cx.int(Type::I32, 1).into());
        }
        let align = align.unwrap_or_else(|| self.p.cx.align_of(allocated));
        Ok(Head::new(Op::Alloca { align, kind, allocated }, Type::ptr(space)))
    }

    fn compare_exchange(&mut self, body: &mut Function) -> Parsed<Head> {
        let (weak, volatile) = (self.p.eat_word("weak"), self.p.eat_word("volatile"));
        self.typed_operand(body)?;
        let ty = self.next_operand(body)?;
        self.next_operand(body)?;
        let (scope, ordering, failure) = (self.p.sync_scope()?, self.p.ordering()?, self.p.ordering()?);
        let access = Access { align: self.p.atomic_alignment(ty)?, volatile, ordering, scope };
        Ok(Head::new(Op::CmpXchg { access, failure, weak }, self.p.cx.struct_type(&[ty, Type::I1], false)))
    }

    fn read_modify_write(&mut self, body: &mut Function) -> Parsed<Head> {
        let volatile = self.p.eat_word("volatile");
        let op = self.p.expect_keyword("an atomic operation", RmwOp::from_bytes)?;
        self.typed_operand(body)?;
        let ty = self.next_operand(body)?;
        let (scope, ordering) = (self.p.sync_scope()?, self.p.ordering()?);
        let access = Access { align: self.p.atomic_alignment(ty)?, volatile, ordering, scope };
        Ok(Head::new(Op::AtomicRmw(op, access), ty))
    }

    fn phi(&mut self, body: &mut Function) -> Parsed<Head> {
        let (flags, ty) = (self.p.flags(Flags::FAST), self.p.value_type()?);
        let mut more = self.p.peek() == b'[';
        while more {
            self.p.expect(b'[')?;
            self.operand(body, ty)?;
            self.p.expect(b',')?;
            let block = self.local(body, Type::LABEL)?;
            self.operands.push(block);
            self.p.expect(b']')?;
            more = self.p.eat_operand_comma();
        }
        Ok(Head { op: Op::Phi, flags, ty })
    }

    fn member_access(&mut self, body: &mut Function, at: usize, op: Op) -> Parsed<Head> {
        let aggregate = self.typed_operand(body)?;
        if matches!(op, Op::InsertValue) {
            self.next_operand(body)?;
        }
        let first = self.operands.len();
        self.p.expect(b',')?;
        while self.operands.len() == first || self.p.eat_operand_comma() {
            self.operands.push(self.p.cx.int(Type::I32, self.p.number::<u32>()?.into()).into());
        }
        let member = self.p.cx.member_type(aggregate, &self.operands[first..]);
        let member =
            member.ok_or_else(|| self.p.error(at, "the indices do not name a member of the aggregate"))?;
        Ok(Head::new(op, if matches!(op, Op::InsertValue) { aggregate } else { member }))
    }

    fn branch(&mut self, body: &mut Function) -> Parsed<Head> {
        if self.p.peek() == b'l' {
            self.target(body)?;
            return Ok(Head::new(Op::Jump, Type::VOID));
        }
        self.typed_operand(body)?;
        for _ in 0..2 {
            self.p.expect(b',')?;
            self.target(body)?;
        }
        Ok(Head::new(Op::Branch, Type::VOID))
    }

    fn switch(&mut self, body: &mut Function) -> Parsed<Op> {
        self.typed_operand(body)?;
        self.p.expect(b',')?;
        self.target(body)?;
        self.p.expect(b'[')?;
        while !self.p.eat(b']') {
            self.operands.push(self.p.typed_constant()?.into());
            self.p.expect(b',')?;
            self.target(body)?;
        }
        Ok(Op::Switch)
    }

    /// `[label %a, label %b, ...]`
    pub(super) fn targets(&mut self, body: &mut Function) -> Parsed<()> {
        self.list(b'[', b']', |reader| reader.target(body))
    }

    fn landing_pad(&mut self, body: &mut Function) -> Parsed<Head> {
        let (ty, cleanup) = (self.p.value_type()?, self.p.eat_word("cleanup"));
        loop {
            let (at, is_filter) = (self.p.at, self.p.eat_word("filter"));
            if !is_filter && !self.p.eat_word("catch") {
                return Ok(Head::new(Op::LandingPad { cleanup }, ty));
            }
            let clause = self.typed_operand(body)?;
            if self.p.cx.array_parts(clause).is_some() != is_filter {
                return Err(self.p.error(at, "a `filter` takes an array, and a `catch` does not"));
            }
        }
    }

    fn token_after(&mut self, body: &mut Function, word: &str) -> Parsed<()> {
        self.p.expect_word(word)?;
        self.operand(body, Type::TOKEN)
    }

    /// `unwind to caller` or `unwind label %a`. Returns whether there is a target.
    fn unwind_target(&mut self, body: &mut Function) -> Parsed<bool> {
        self.p.expect_word("unwind")?;
        if self.p.eat_word("to") {
            self.p.expect_word("caller").map(|()| false)
        } else {
            self.target(body).map(|()| true)
        }
    }

    fn catch_switch(&mut self, body: &mut Function) -> Parsed<Head> {
        self.token_after(body, "within")?;
        self.targets(body)?;
        Ok(Head::new(Op::CatchSwitch { has_unwind: self.unwind_target(body)? }, Type::TOKEN))
    }

    fn funclet_pad(&mut self, body: &mut Function, op: Op) -> Parsed<Head> {
        self.token_after(body, "within")?;
        self.list(b'[', b']', |reader| reader.typed_operand(body).map(drop))?;
        Ok(Head::new(op, Type::TOKEN))
    }
}
