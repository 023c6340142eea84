//! Tests of the builder that need no code generator.

mod layout;
mod misuse;
mod variables;
