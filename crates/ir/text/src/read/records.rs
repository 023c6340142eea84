//! Debug records, and the calls of `llvm.dbg.*` that older IR has in their place.

use quillon_ir::upgrade::DebugIntrinsic;
use quillon_ir::{Block, DebugRecord, Function, Loc, MdRef, Position, RecordKind, Value};
use smallvec::SmallVec;

use super::Parsed;
use super::attributes::AttrSite;
use super::body::TextBodyReader;
use super::metadata::AttachmentList;

/// How the operands of a record are written.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Record,
    /// Each follows the word `metadata`.
    Call,
}

impl TextBodyReader<'_> {
    /// `#dbg_...(...)`
    pub(super) fn record(&mut self, body: &mut Function, block: Block) -> Parsed<()> {
        let at = self.p.at;
        self.p.at += 1;
        let kind = self.p.keyword(|word| match word {
            b"dbg_value" => Some(Some(RecordKind::Value)),
            b"dbg_declare" => Some(Some(RecordKind::Declare)),
            b"dbg_declare_value" => Some(Some(RecordKind::DeclareValue)),
            b"dbg_label" => Some(Some(RecordKind::Label)),
            b"dbg_assign" => Some(None),
            _ => None,
        });
        let kind = kind.ok_or_else(|| self.p.token_error(at, "is not a debug record"))?;
        if !self.p.options.debug_info {
            return self.p.skip_brackets(b'(', b')').map(drop);
        }
        let mut record = self.record_operands(body, kind, Style::Record)?;
        self.p.expect(b',')?;
        record.loc = body.add_location(self.p.location()?);
        self.p.expect(b')')?;
        body.add_record(Position::End(block), record);
        Ok(())
    }

    /// What follows the callee.
    pub(super) fn debug_call(
        &mut self,
        body: &mut Function,
        block: Block,
        intrinsic: DebugIntrinsic,
    ) -> Parsed<()> {
        let kind = match intrinsic {
            DebugIntrinsic::Value => Some(RecordKind::Value),
            DebugIntrinsic::Declare => Some(RecordKind::Declare),
            DebugIntrinsic::Label => Some(RecordKind::Label),
            DebugIntrinsic::Assign => None,
        };
        let record = if self.p.options.debug_info {
            let record = self.record_operands(body, kind, Style::Call)?;
            self.p.expect(b')').map(|()| Some(record))?
        } else {
            self.p.skip_brackets(b'(', b')').map(|_| None)?
        };
        self.p.skip_attrs(AttrSite::Whole)?;
        let loc = self.attachments(body, &mut AttachmentList::new())?;
        if let Some(record) = record {
            body.add_record(Position::End(block), DebugRecord { loc, ..record });
        }
        Ok(())
    }

    /// From the opening parenthesis to just before the location. No `kind` means an assignment.
    fn record_operands(
        &mut self,
        body: &mut Function,
        kind: Option<RecordKind>,
        style: Style,
    ) -> Parsed<DebugRecord> {
        let (mut values, mut is_list, mut expression) = (SmallVec::new(), false, None);
        self.record_separator(b'(', style)?;
        let variable = if kind == Some(RecordKind::Label) {
            self.p.md_node()?
        } else {
            is_list = self.p.eat_word("!DIArgList");
            if is_list {
                self.list(b'(', b')', |reader| reader.record_value(body).map(|value| values.extend(value)))?;
            } else {
                values.extend(self.record_value(body)?);
            }
            let variable = self.record_node(style)?;
            expression = Some(self.record_node(style)?);
            variable
        };
        let kind = match kind {
            Some(kind) => kind,
            None => {
                let id = self.record_node(style)?;
                self.record_separator(b',', style)?;
                let address = self.record_value(body)?;
                RecordKind::Assign { id, address, address_expression: self.record_node(style)? }
            }
        };
        Ok(DebugRecord { kind, values, is_list, variable, expression, loc: Loc::NONE })
    }

    fn record_separator(&mut self, separator: u8, style: Style) -> Parsed<()> {
        self.p.expect(separator)?;
        if style == Style::Call { self.p.expect_word("metadata") } else { Ok(()) }
    }

    fn record_node(&mut self, style: Style) -> Parsed<MdRef> {
        self.record_separator(b',', style)?;
        self.p.md_node()
    }

    /// A typed value; `None` for a node, which stands for no value.
    fn record_value(&mut self, body: &mut Function) -> Parsed<Option<Value>> {
        if self.p.peek() == b'!' {
            return self.p.skip_md_node().map(|()| None);
        }
        let ty = self.p.value_type()?;
        self.value(body, ty).map(Some)
    }
}
