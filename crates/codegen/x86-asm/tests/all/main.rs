//! The table against iced-x86's decoder, and the printer and the assembler against GNU `as`.

mod assembler;
mod decoder;
mod gnu;
mod samples;
mod text;
