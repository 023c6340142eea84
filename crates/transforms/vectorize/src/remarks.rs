//! Telling the user what was vectorised, and what stood in the way.

use std::fmt::{Display, Write};

use quillon_editing::PassContext;
use quillon_ir::{Context, DiField, Function, Location};

fn file_name<'a>(cx: &'a Context, location: &Location) -> Option<&'a [u8]> {
    let file = cx.di_node(location.scope.expand()?)?.node(DiField::File)?;
    Some(cx.di_node(file)?.text(cx, DiField::Filename))
}

/// Writes one line about some code: where it is in the source, if that is known, and its function.
pub(crate) fn remark(
    cx: &mut PassContext,
    function: &Function,
    location: Option<Location>,
    text: impl Display,
) {
    let module = cx.module;
    let place = location.map(|location| {
        let file = String::from_utf8_lossy(file_name(&module.cx, &location).unwrap_or(b"?"));
        format!("{file}:{}:{}: ", location.line, location.column)
    });
    let line =
        format!("{}in @{}: {text}", place.unwrap_or_default(), module.global(function.id()).display_name());
    // Names come from the input, and must not steer a terminal.
    _ = writeln!(cx.output, "{}", line.replace(char::is_control, "\u{fffd}"));
}
