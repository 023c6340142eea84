//! Dispatches directives, and runs those that describe symbols.

use super::cursor::{Cursor, is_name_byte};
use super::section::type_name;
use super::symbols::Meaning;
use super::{Assembler, Binding, Result, Symbol, SymbolKind, SymbolVersion, Syntax, Visibility};

/// Directives that change neither code, data nor symbols.
const IGNORED: [&str; 9] =
    [".file", ".ident", ".loc", ".code64", ".arch", ".addrsig", ".addrsig_sym", ".cfi_sections", ".warning"];

fn symbol_type(name: &str) -> Option<(SymbolKind, Option<Binding>)> {
    Some(match name {
        "function" | "STT_FUNC" => (SymbolKind::Function, None),
        "object" | "common" | "STT_OBJECT" | "STT_COMMON" => (SymbolKind::Object, None),
        "tls_object" | "STT_TLS" => (SymbolKind::Tls, None),
        "gnu_indirect_function" | "STT_GNU_IFUNC" => (SymbolKind::Indirect, None),
        "gnu_unique_object" => (SymbolKind::Object, Some(Binding::Unique)),
        "notype" | "STT_NOTYPE" => (SymbolKind::None, None),
        _ => return None,
    })
}

impl Assembler {
    pub(super) fn directive(&mut self, directive: &str, cursor: &mut Cursor) -> Result {
        let at = cursor.statement_start();
        match directive {
            _ if IGNORED.contains(&directive) => _ = cursor.take_rest(),
            ".intel_syntax" => {
                self.syntax = Syntax::Intel;
                cursor.eat_word("noprefix");
            }
            ".att_syntax" => {
                self.syntax = Syntax::Att;
                cursor.eat_word("prefix");
            }
            ".error" | ".err" if cursor.is_empty() => {
                return Err(at.error(format!("`{directive}` was reached")));
            }
            ".error" => return Err(at.error(cursor.name()?)),
            ".text" | ".data" | ".bss" | ".rodata" => self.sections.switch_to_named(directive, at),
            ".section" => self.section(cursor)?,
            ".pushsection" => {
                self.sections.push();
                self.section(cursor)?;
            }
            ".popsection" => self.sections.pop(at)?,
            ".previous" => self.sections.switch_back(),
            _ => {
                return (self.symbol_directive(directive, cursor))
                    .or_else(|| self.data_directive(directive, cursor))
                    .or_else(|| self.macro_directive(directive, cursor))
                    .or_else(|| self.cfi_directive(directive, cursor))
                    .unwrap_or_else(|| Err(at.error(format!("unsupported directive `{directive}`"))));
            }
        }
        Ok(())
    }

    fn symbol_directive(&mut self, directive: &str, cursor: &mut Cursor) -> Option<Result> {
        Some(match directive {
            ".globl" | ".global" => self.mark(cursor, |symbol| {
                if matches!(symbol.binding, None | Some(Binding::Local)) {
                    symbol.binding = Some(Binding::Global);
                }
            }),
            ".weak" => self.mark(cursor, |symbol| symbol.binding = Some(Binding::Weak)),
            ".local" => self.mark(cursor, |symbol| symbol.binding = Some(Binding::Local)),
            ".hidden" => self.mark(cursor, |symbol| symbol.visibility = Visibility::Hidden),
            ".protected" => self.mark(cursor, |symbol| symbol.visibility = Visibility::Protected),
            ".internal" => self.mark(cursor, |symbol| symbol.visibility = Visibility::Internal),
            ".extern" => cursor.list(|cursor| cursor.name().map(drop)),
            ".set" | ".equ" => self.assignment(cursor, ","),
            ".equiv" => match { *cursor }.name() {
                Ok(name) if self.is_defined(&name) => {
                    Err(cursor.at().error(format!("`{name}` is already defined")))
                }
                _ => self.assignment(cursor, ","),
            },
            ".type" => self.set_type(cursor),
            ".size" => self.set_size(cursor),
            ".comm" => self.common(Binding::Global, cursor),
            ".lcomm" => self.common(Binding::Local, cursor),
            ".symver" => self.version(cursor),
            _ => return None,
        })
    }

    pub(super) fn is_defined(&self, name: &str) -> bool {
        self.symbols.is_defined(name) || self.prelude.constants.contains_key(name)
    }

    fn mark(&mut self, cursor: &mut Cursor, change: fn(&mut Symbol)) -> Result {
        cursor.list(|cursor| self.symbol(cursor).map(|id| change(&mut self.symbols[id].symbol)))
    }

    fn set_type(&mut self, cursor: &mut Cursor) -> Result {
        let id = self.symbol(cursor)?;
        cursor.eat(",");
        let (kind, binding) = type_name(cursor, "a symbol type", symbol_type)?;
        let symbol = &mut self.symbols[id].symbol;
        if symbol.kind != SymbolKind::Tls {
            symbol.kind = kind;
        }
        symbol.binding = binding.or(symbol.binding);
        Ok(())
    }

    fn set_size(&mut self, cursor: &mut Cursor) -> Result {
        let id = self.symbol(cursor)?;
        cursor.expect(",")?;
        self.symbols[id].size = Some(self.expr(cursor)?);
        Ok(())
    }

    fn common(&mut self, binding: Binding, cursor: &mut Cursor) -> Result {
        let at = cursor.at();
        let id = self.symbol(cursor)?;
        cursor.expect(",")?;
        let size = self.constant_count(cursor)?;
        let natural = size.min(16).next_power_of_two();
        let alignment = if cursor.eat(",") { self.alignment(false, cursor)? } else { natural };
        let symbol = &mut self.symbols[id].symbol;
        symbol.binding.get_or_insert(binding);
        symbol.kind = SymbolKind::Object;
        self.symbols.define(id, Meaning::Common { size, alignment }, at)
    }

    fn version(&mut self, cursor: &mut Cursor) -> Result {
        let symbol = self.symbol(cursor)?;
        cursor.expect(",")?;
        let start = *cursor;
        let versioned_name = cursor.name_of(|byte| is_name_byte(byte) || byte == b'@')?;
        if !versioned_name.contains('@') {
            return Err(start.expected("`name@version`"));
        }
        let remove_original = cursor.eat(",");
        if remove_original {
            cursor.expect("remove")?;
        }
        self.versions.push(SymbolVersion { symbol, versioned_name, remove_original });
        Ok(())
    }
}
