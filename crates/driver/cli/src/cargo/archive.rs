//! GNU archives, which rustc's libraries are.

use std::borrow::Cow;
use std::error::Error;

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol, archive};

const HEADER_BYTES: usize = size_of::<archive::Header>();

/// A file in an archive, or one on its own.
pub struct Member<'a> {
    pub name: Option<&'a [u8]>,
    pub bytes: Cow<'a, [u8]>,
}

pub fn read(bytes: &[u8]) -> object::Result<Vec<Member<'_>>> {
    let members = ArchiveFile::parse(bytes)?.members();
    members
        .map(|member| {
            member.and_then(|member| {
                Ok(Member { name: Some(member.name()), bytes: member.data(bytes)?.into() })
            })
        })
        .collect()
}

/// An archive with an index of its objects' symbols, and no dates or owners.
pub fn write(members: &[Member]) -> Result<Vec<u8>, Box<dyn Error>> {
    let (mut names, mut headings, mut symbols, mut owners) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut offset = 0;
    for Member { name, bytes } in members {
        headings.push(format!("/{}", names.len()));
        names.extend([name.unwrap_or_default(), b"/\n"].concat());
        if bytes.starts_with(&object::elf::ELFMAG) {
            let file = ElfFile64::<LittleEndian>::parse(&**bytes)?;
            for symbol in file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined()) {
                symbols.extend(symbol.name_bytes()?.iter().chain(&[0]));
                owners.push(offset);
            }
        }
        offset += footprint(bytes.len());
    }
    let first =
        archive::MAGIC.len() + footprint(4 + 4 * owners.len() + symbols.len()) + footprint(names.len());
    let mut index = Vec::new();
    for number in [owners.len()].into_iter().chain(owners.iter().map(|owner| first + owner)) {
        index.extend(u32::try_from(number).map_err(|_| "it is larger than 4 GiB")?.to_be_bytes());
    }
    index.append(&mut symbols);

    let mut out = Vec::with_capacity(first + offset);
    out.extend(archive::MAGIC);
    let contents = headings.iter().zip(members).map(|(heading, member)| (&**heading, &*member.bytes));
    for (heading, bytes) in [("/", &*index), ("//", &*names)].into_iter().chain(contents) {
        out.extend(format!("{heading:16}{0:<12}{0:<6}{0:<6}{1:<8}{2:<10}`\n", 0, 644, bytes.len()).bytes());
        out.extend_from_slice(bytes);
        out.resize(out.len().next_multiple_of(2), b'\n');
    }
    Ok(out)
}

fn footprint(bytes: usize) -> usize {
    HEADER_BYTES + bytes.next_multiple_of(2)
}
