//! The outermost layer of a file: the optional wrapper, and the blocks that stand beside the module.

use crate::bitstream::{Extent, Record, Stream};
use crate::codes::{block, identification};
use crate::error::{Error, Result, ensure};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// Whether these are the first bytes of a bitcode file, wrapped or not.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// The program that wrote a file, if the file says.
#[derive(Clone, Default)]
pub(crate) struct Producer(String);

impl Producer {
    /// Names the producer in an error, since its version is often the cause.
    pub(crate) fn blame(&self, error: Error) -> Error {
        if self.0.is_empty() { error } else { error.noting(format_args!("written by {}", self.0)) }
    }

    fn read(stream: &Stream, extent: Extent, record: &mut Record) -> Result<Self> {
        let mut producer = Self::default();
        stream.for_each_record(extent, record, |code, mut fields| match code {
            identification::STRING => {
                producer.0 = fields.bytes::<Vec<u8>>().escape_ascii().take(80).map(char::from).collect();
                Ok(())
            }
            identification::EPOCH => match fields.next()? {
                0 => Ok(()),
                epoch => Err(producer.blame(Error::unsupported(format_args!("epoch {epoch} of the format")))),
            },
            _ => Ok(()),
        })?;
        Ok(producer)
    }
}

pub(crate) struct Container<'a> {
    /// The stream, without any wrapper.
    pub(crate) bytes: &'a [u8],
    pub(crate) producer: Producer,
    pub(crate) module: Extent,
    /// The names of globals and comdats.
    pub(crate) strings: &'a [u8],
}

impl<'a> Container<'a> {
    pub(crate) fn open(bytes: &'a [u8]) -> Result<Self> {
        let bytes =
            unwrap(bytes).ok_or_else(|| Error::malformed("the file is shorter than its wrapper says"))?;
        ensure(bytes.starts_with(MAGIC), "the file does not start with the magic number")?;
        let (stream, record) = (Stream::new(bytes), &mut Record::default());
        let (mut producer, mut module, mut strings) = (Producer::default(), None, None);
        for extent in stream.top_level() {
            // Archivers and linkers leave padding after the last block.
            if extent.is_err() && strings.is_some() {
                break;
            }
            let extent = extent?;
            match (extent.id, module) {
                (block::IDENTIFICATION, None) => producer = Producer::read(&stream, extent, record)?,
                (block::MODULE, None) => module = Some(extent),
                (block::MODULE, Some(_)) => return Err(Error::unsupported("several modules in one file")),
                (block::STRING_TABLE, Some(_)) if strings.is_none() => {
                    let mut table = stream.enter(extent);
                    strings =
                        table.next_layout()?.map(|layout| table.read_blob(layout, record)).transpose()?;
                }
                _ => {}
            }
        }
        let missing = |what| Error::malformed(format_args!("the file is truncated, or has no {what}"));
        let module = module.ok_or_else(|| missing("module"))?;
        let strings = strings.ok_or_else(|| producer.blame(missing("string table")))?;
        Ok(Self { bytes, producer, module, strings })
    }
}

/// A wrapper is five words: its magic number, a version, the stream's offset and size, and a CPU type.
fn unwrap(bytes: &[u8]) -> Option<&[u8]> {
    if !bytes.starts_with(WRAPPER_MAGIC) {
        return Some(bytes);
    }
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?) as usize);
    bytes.get(word(2)?..)?.get(..word(3)?)
}
