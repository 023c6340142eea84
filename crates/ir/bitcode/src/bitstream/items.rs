//! A file's blocks and records without their meaning, for tools that dump or rewrite bitcode.

use quillon_ir::ReadError;

use super::{Entry, Record, Stream};
use crate::codes::block;

/// One thing in a bitstream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// The start of a block of this kind.
    Enter(u64),
    /// A record's code, its fields and any blob that ends it.
    Record(u64, Vec<u64>, Vec<u8>),
    /// The end of the innermost block.
    End,
}

/// The contents of an unwrapped bitcode file in order, with abbreviations applied and their definitions left out.
pub fn items(bytes: &[u8]) -> Result<Vec<Item>, ReadError> {
    let (mut stream, mut record, mut items) = (Stream::new(bytes), Record::default(), Vec::new());
    for extent in stream.top_level() {
        let (mut open, mut entry) = (Vec::new(), Entry::Child(extent?));
        loop {
            match entry {
                Entry::Child(child) if child.id == block::INFO => {
                    stream.read_block_info(child, &mut record)?
                }
                Entry::Child(child) => {
                    items.push(Item::Enter(child.id));
                    open.push(stream.enter(child).into_owned());
                }
                Entry::Record(layout) => {
                    record.blob = 0..0;
                    let code = open.last_mut().expect("a record is in a block").read(layout, &mut record)?;
                    items.push(Item::Record(
                        code,
                        record.fields().0.to_vec(),
                        bytes[record.blob.clone()].to_vec(),
                    ));
                }
                Entry::End => items.extend(open.pop().map(|_| Item::End)),
            }
            let Some(block) = open.last_mut() else { break };
            entry = block.advance()?;
        }
    }
    Ok(items)
}
