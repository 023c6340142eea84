//! The printer. One walk numbers all that is shared, after which any piece can be written on any thread.
//!
//! Every number and every order comes from that walk, never from a handle. The output is ASCII.
//! Invalid IR is printed as far as it goes, with `<badref>` for what is missing.

mod attributes;
mod globals;
mod instructions;
mod locals;
mod metadata;
mod numbering;
mod values;
mod writer;

use quillon_ir::{Const, Context, Function, GlobalId, Inst, Module, Type, Value};

use numbering::Numbering;
pub(crate) use numbering::type_members;
use writer::Writer;

/// Prints a module in pieces: the header, each function in any order or in parallel, and the footer.
pub struct Printer<'m> {
    module: &'m Module,
    numbering: Numbering<'m>,
}

impl<'m> Printer<'m> {
    /// Numbers the module's types, attributes and metadata. Its late changes must have been merged.
    pub fn new(module: &'m Module) -> Self {
        Self { module, numbering: Numbering::of_module(module) }
    }

    /// Appends all that comes before the functions.
    pub fn write_header(&self, out: &mut Vec<u8>) {
        Writer::new(&self.numbering, out).header(self.module);
    }

    /// The functions, declarations included, in the order that their text belongs in.
    pub fn functions(&self) -> &[GlobalId] {
        &self.numbering.functions
    }

    /// Appends one of [`Printer::functions`].
    pub fn write_function(&self, id: GlobalId, out: &mut Vec<u8>) {
        out.push(b'\n');
        Writer::new(&self.numbering, out).function(self.module, id, self.module.body(id));
    }

    /// Appends all that comes after the functions.
    pub fn write_footer(&self, out: &mut Vec<u8>) {
        Writer::new(&self.numbering, out).footer(self.module);
    }
}

/// The text of a module.
pub fn print(module: &Module) -> String {
    let (printer, mut out) = (Printer::new(module), Vec::new());
    printer.write_header(&mut out);
    for &id in printer.functions() {
        printer.write_function(id, &mut out);
    }
    printer.write_footer(&mut out);
    into_string(out)
}

/// The text of one function, whose body may be out of the module. Groups and metadata are numbered from zero.
pub fn function_to_string(module: &Module, body: &Function) -> String {
    render(&Numbering::of_function(module, body), |writer| writer.function(module, body.id(), Some(body)))
}

/// The text of one instruction, not indented. This takes time in proportion to the function.
pub fn inst_to_string(module: &Module, body: &Function, inst: Inst) -> String {
    render(&Numbering::of_function(module, body), |writer| {
        writer.enter(body);
        writer.instruction(body, inst);
    })
}

/// An operand with its type, such as `i32 %x`. This takes time in proportion to the function.
pub fn value_to_string(module: &Module, body: &Function, value: Value) -> String {
    if let Some(constant) = value.as_const() {
        return constant_to_string(module, constant);
    }
    render(&Numbering::of_function(module, body), |writer| {
        writer.enter(body);
        writer.typed_value(value);
    })
}

/// A constant with its type, such as `i32 1`.
pub fn constant_to_string(module: &Module, constant: Const) -> String {
    render(&Numbering::of_constant(module, constant), |writer| writer.typed_constant(constant))
}

/// The text of a type.
pub fn type_to_string(cx: &Context, ty: Type) -> String {
    render(&Numbering::of_type(cx, ty), |writer| writer.ty(ty))
}

fn render<'n>(numbering: &'n Numbering<'n>, write: impl FnOnce(&mut Writer<'n, '_>)) -> String {
    let mut out = Vec::new();
    write(&mut Writer::new(numbering, &mut out));
    into_string(out)
}

fn into_string(text: Vec<u8>) -> String {
    String::from_utf8(text).expect("every byte that is not ASCII is escaped")
}
