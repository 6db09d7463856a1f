//! The entries of one pack file. It is read and never mapped, so no damage to it can raise a signal.

use std::fs::File;
use std::io::{self, BufReader, Read, Take};
use std::os::unix::fs::FileExt;

use flate2::bufread::ZlibDecoder;
use git2::{ObjectType, Oid};

pub(super) const FIRST_ENTRY: u64 = 12;
/// A header of one byte, and an empty zlib stream.
const SHORTEST_ENTRY: u64 = 9;

/// How an entry holds its object.
#[derive(Clone, Copy)]
pub(super) enum Form {
    Whole(ObjectType),
    /// As changes to the entry at this offset of the same pack.
    DeltaOfEntry(u64),
    /// As changes to this object, which an earlier pack may have.
    DeltaOfObject(Oid),
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) form: Form,
    /// Of the object or the delta, once it is inflated.
    pub(super) size: u64,
    data: At<'a>,
}

/// An entry's data, up to the size that its header gives.
pub(super) struct Inflater<'a> {
    start: u64,
    output: BufReader<Take<ZlibDecoder<BufReader<At<'a>>>>>,
}

/// Reads by offset, since all threads share the one open file.
#[derive(Clone, Copy)]
struct At<'a> {
    file: &'a File,
    offset: u64,
}

pub(super) fn invalid(what: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

pub(super) fn byte(input: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).map(|()| byte[0])
}

/// A number with seven bits to a byte, the low ones first. One of over 56 bits is refused.
pub(super) fn number(input: &mut impl Read) -> io::Result<u64> {
    let mut value = 0;
    for shift in (0..56).step_by(7) {
        let byte = byte(input)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(invalid("a size is too long"))
}

/// How far back a delta's base is. The high bits come first, and each further byte adds one.
fn distance(input: &mut impl Read) -> io::Result<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = byte(input)?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Ok(value);
        }
        value += 1;
    }
    Err(invalid("an offset is too long"))
}

/// The number of entries that the pack's header announces.
pub(super) fn count(file: &File) -> io::Result<u64> {
    let mut header = [0; FIRST_ENTRY as usize];
    file.read_exact_at(&mut header, 0)?;
    let [b'P', b'A', b'C', b'K', 0, 0, 0, 2 | 3, count @ ..] = header else {
        return Err(invalid("it has no header"));
    };
    let count = u64::from(u32::from_be_bytes(count));
    if count * SHORTEST_ENTRY > file.metadata()?.len() {
        return Err(invalid("it is too short for its objects"));
    }
    Ok(count)
}

impl<'a> Entry<'a> {
    pub(super) fn at(file: &'a File, offset: u64) -> io::Result<Self> {
        let mut input = BufReader::with_capacity(32, At { file, offset });
        let first = byte(&mut input)?;
        let high = if first < 0x80 { 0 } else { number(&mut input)? };
        let form = match first >> 4 & 7 {
            1 => Form::Whole(ObjectType::Commit),
            2 => Form::Whole(ObjectType::Tree),
            3 => Form::Whole(ObjectType::Blob),
            4 => Form::Whole(ObjectType::Tag),
            6 => {
                let base = offset.checked_sub(distance(&mut input)?);
                let base = base.filter(|base| (FIRST_ENTRY..offset).contains(base));
                Form::DeltaOfEntry(base.ok_or_else(|| invalid("a delta's base is not before it"))?)
            }
            7 => {
                let mut id = [0; 20];
                input.read_exact(&mut id)?;
                Form::DeltaOfObject(Oid::from_bytes(&id).map_err(io::Error::other)?)
            }
            _ => return Err(invalid("an object has an unknown type")),
        };
        let offset = input.get_ref().offset - input.buffer().len() as u64;
        Ok(Self {
            form,
            size: high << 4 | u64::from(first & 0xf),
            data: At { file, offset },
        })
    }

    pub(super) fn inflate(&self) -> Inflater<'a> {
        // Most entries are small, and one read then gets all of it and little else.
        let input = BufReader::with_capacity(self.size.min(32 << 10) as usize + 64, self.data);
        Inflater {
            start: self.data.offset,
            output: BufReader::with_capacity(512, ZlibDecoder::new(input).take(self.size)),
        }
    }
}

impl Inflater<'_> {
    /// Passes over what is left, checks the size, and returns the offset of the next entry.
    pub(super) fn finish(mut self) -> io::Result<u64> {
        io::copy(&mut self.output, &mut io::sink())?;
        let output = self.output.get_mut();
        if output.limit() > 0 || output.get_mut().read(&mut [0])? > 0 {
            return Err(invalid("an object does not have its size"));
        }
        Ok(self.start + output.get_ref().total_in())
    }
}

impl Read for Inflater<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.output.read(buffer)
    }
}

impl Read for At<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
