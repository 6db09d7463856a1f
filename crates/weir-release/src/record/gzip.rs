//! One gzip member whose start is compressed once, and shared by many records.
//!
//! Deflate's blocks can follow one another from any flush, so any reader sees an ordinary stream.
//! An extra field in the header says where the shared [`Prefix`] ends. With that, weir neither
//! unpacks it to read a record, nor packs it again to change one.

use std::cell::RefCell;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use flate2::write::DeflateEncoder;
use zlib_rs::crc32::crc32;

use super::error::{MOST_UNPACKED_BYTES, RecordError};

const MAGIC: &[u8] = b"\x1f\x8b\x08";
/// A header with no time and one extra field, `WR`, up to the field's 16 bytes.
const HEADER: &[u8] = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x14\0WR\x10\0";
const FRAME_BYTES: usize = HEADER.len() + 16 + 8;
/// A last block with nothing in it.
const END_OF_BLOCKS: &[u8] = b"\x03\0";

/// The start of a text, as blocks that end on a byte and are not the last.
pub(super) struct Prefix {
    blocks: Vec<u8>,
    text_crc: u32,
    text_len: u32,
}

/// The rest of a text, as blocks that refer to nothing before them.
pub(super) struct Suffix<'a> {
    text: &'a [u8],
    blocks: Vec<u8>,
}

/// What a stored record holds.
pub(super) struct Unpacked {
    /// The part that was left packed, if weir wrote it.
    pub(super) prefix: Option<Prefix>,
    /// All that follows.
    pub(super) text: Vec<u8>,
}

fn encoder(text: &[u8], level: Compression) -> DeflateEncoder<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::with_capacity(text.len() / 4), level);
    // Writing to a Vec cannot fail.
    let _ = encoder.write_all(text);
    encoder
}

impl<'a> Suffix<'a> {
    /// A record is written several times in one action, and as a rule has room to spare.
    pub(super) fn quick(text: &'a [u8]) -> Self {
        thread_local! {
            // Fresh memory for its tables would cost more than packing a record does.
            static QUICK: RefCell<DeflateEncoder<Vec<u8>>> = encoder(b"", Compression::new(2)).into();
        }
        let blocks = QUICK.with_borrow_mut(|encoder| {
            encoder.write_all(text)?;
            encoder.reset(Vec::new())
        });
        let blocks = blocks.unwrap_or_default();
        Self { text, blocks }
    }

    pub(super) fn tight(text: &'a [u8]) -> Self {
        let blocks = encoder(text, Compression::best())
            .finish()
            .unwrap_or_default();
        Self { text, blocks }
    }
}

impl Prefix {
    pub(super) fn new(text: &[u8]) -> Self {
        let mut encoder = encoder(text, Compression::default());
        let _ = encoder.flush();
        Self {
            blocks: encoder.get_ref().clone(),
            text_crc: crc32(0, text),
            text_len: text.len() as u32,
        }
    }

    pub(super) fn packed_len(&self) -> usize {
        self.blocks.len()
    }

    pub(super) fn text(&self) -> Result<Vec<u8>, RecordError> {
        read_within_limit(DeflateDecoder::new(self.blocks.chain(END_OF_BLOCKS)))
    }

    /// The length of what [`join`](Self::join) gives, and of the text in it.
    pub(super) fn joined_lens(&self, suffix: &Suffix<'_>) -> (usize, usize) {
        (
            FRAME_BYTES + self.blocks.len() + suffix.blocks.len(),
            self.text_len as usize + suffix.text.len(),
        )
    }

    pub(super) fn join(&self, suffix: &Suffix<'_>) -> Vec<u8> {
        let extra = [
            self.blocks.len() as u32,
            crc32(0, &self.blocks),
            self.text_len,
            self.text_crc,
        ];
        let (extra, trailer) = (extra.map(u32::to_le_bytes), self.trailer(suffix.text));
        [
            HEADER,
            extra.as_flattened(),
            &self.blocks,
            &suffix.blocks,
            trailer.as_flattened(),
        ]
        .concat()
    }

    fn trailer(&self, suffix: &[u8]) -> [[u8; 4]; 2] {
        let len = self.text_len.wrapping_add(suffix.len() as u32);
        [crc32(self.text_crc, suffix), len].map(u32::to_le_bytes)
    }
}

/// The oldest records are not compressed.
pub(super) fn unpack(bytes: Vec<u8>) -> Result<Unpacked, RecordError> {
    let text = if let Some(framed) = bytes.strip_prefix(HEADER) {
        return unpack_suffix(framed);
    } else if bytes.starts_with(MAGIC) {
        read_within_limit(MultiGzDecoder::new(&bytes[..]))?
    } else {
        bytes
    };
    Ok(Unpacked { prefix: None, text })
}

fn unpack_suffix(framed: &[u8]) -> Result<Unpacked, RecordError> {
    let parts = || {
        let (extra, rest) = framed.split_first_chunk::<16>()?;
        let [blocks_len, blocks_crc, text_len, text_crc] =
            std::array::from_fn(|index| u32::from_le_bytes(extra.as_chunks().0[index]));
        let (blocks, rest) = rest.split_at_checked(blocks_len as usize)?;
        let prefix = Prefix {
            blocks: blocks.to_vec(),
            text_crc,
            text_len,
        };
        (crc32(0, blocks) == blocks_crc).then_some((prefix, rest.split_last_chunk::<8>()?))
    };
    let (prefix, (suffix, trailer)) = parts().ok_or(RecordError::Damaged)?;
    let text = read_within_limit(DeflateDecoder::new(suffix))?;
    if prefix.trailer(&text).as_flattened() != trailer {
        return Err(RecordError::Damaged);
    }
    Ok(Unpacked {
        prefix: Some(prefix),
        text,
    })
}

fn read_within_limit(decoder: impl Read) -> Result<Vec<u8>, RecordError> {
    let mut text = Vec::with_capacity(16 << 10);
    match decoder
        .take(MOST_UNPACKED_BYTES as u64 + 1)
        .read_to_end(&mut text)
    {
        Ok(..=MOST_UNPACKED_BYTES) => Ok(text),
        Ok(_) => Err(RecordError::TooLargeUnpacked),
        Err(_) => Err(RecordError::Damaged),
    }
}
