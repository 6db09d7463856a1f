//! The input is a pack. It is also tried as a delta, which a checksum shields inside a pack.

#[path = "../../crates/weir-source/src/git/pack/delta.rs"]
mod delta;
#[expect(dead_code, reason = "no object is looked up by its id")]
#[path = "../../crates/weir-source/src/git/pack/file.rs"]
mod file;

use std::collections::HashMap;
use std::io::{self, Read, Write};

use file::{Entry, FIRST_ENTRY, Form};

/// In place of the limit on an object's size, which the reader's caller applies.
const LARGEST: u64 = 1 << 20;

pub(crate) fn run(input: &[u8]) {
    if let Ok(sizes) = delta::Sizes::read(&mut &*input) {
        let base = Vec::from_iter((0..sizes.base.min(LARGEST)).map(|offset| offset as u8));
        let _ = apply(&base, input);
    }
    let mut pack = tempfile::tempfile().expect("a temporary file can be made");
    pack.write_all(input).expect("it can be written");
    let _ = walk(&pack, input.len() as u64);
}

fn walk(pack: &std::fs::File, length: u64) -> io::Result<()> {
    let (mut offset, mut objects) = (FIRST_ENTRY, HashMap::<u64, Vec<u8>>::new());
    for _ in 0..file::count(pack)? {
        let entry = Entry::at(pack, offset)?;
        let (mut data, mut content) = (entry.inflate(), Vec::new());
        data.read_to_end(&mut content)?;
        let end = data.finish()?;
        assert!(content.len() as u64 == entry.size && offset < end && end <= length);
        if let Form::DeltaOfEntry(base) = entry.form {
            assert!(base < offset);
            content = apply(objects.get(&base).map_or(&[], Vec::as_slice), &content)?;
        }
        objects.insert(offset, content);
        offset = end;
    }
    Ok(())
}

fn apply(base: &[u8], mut delta: &[u8]) -> io::Result<Vec<u8>> {
    let size = delta::Sizes::read(&mut { delta })?.result.min(LARGEST);
    let result = delta::apply(base, &mut delta, size)?;
    assert!(result.len() as u64 == size && delta.is_empty());
    Ok(result)
}
