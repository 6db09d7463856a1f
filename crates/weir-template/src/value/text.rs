//! Go's strings: any bytes, cheap to clone.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;

use crate::meter;

const MOST_INLINE: usize = 22;

/// A string of bytes, which need not be UTF-8.
#[derive(Clone)]
pub struct Text(Repr);

#[derive(Clone)]
enum Repr {
    Inline(u8, [u8; MOST_INLINE]),
    Counted(Counted),
    /// A chart's file, which the limits on charts have counted.
    File(Arc<Bytes>),
}

#[derive(Clone)]
struct Counted(Arc<[u8]>);

impl Drop for Counted {
    fn drop(&mut self) {
        if Arc::strong_count(&self.0) == 1 {
            meter::release(self.0.len());
        }
    }
}

impl Text {
    pub(crate) const MOST_INLINE: usize = MOST_INLINE;

    /// A copy of `bytes`.
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let mut inline = [0; MOST_INLINE];
        if let Some(start) = inline.get_mut(..bytes.len()) {
            start.copy_from_slice(bytes);
            return Self(Repr::Inline(bytes.len() as u8, inline));
        }
        meter::hold(bytes.len());
        Self(Repr::Counted(Counted(bytes.into())))
    }

    /// The same bytes, with no copy made.
    pub fn shared(bytes: Bytes) -> Self {
        Self(Repr::File(Arc::new(bytes)))
    }

    /// The text, with U+FFFD for what is not UTF-8.
    pub fn to_str(&self) -> Cow<'_, str> {
        // This check is many times faster than the lossy one.
        str::from_utf8(self).map_or_else(|_| String::from_utf8_lossy(self), Cow::Borrowed)
    }

    /// `part`, which is a slice of this text. The whole is not copied.
    pub(crate) fn part(&self, part: &[u8]) -> Self {
        if part.len() == self.len() {
            self.clone()
        } else {
            Self::new(part)
        }
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline(length, bytes) => &bytes[..usize::from(*length)],
            Repr::Counted(bytes) => &bytes.0,
            Repr::File(bytes) => bytes,
        }
    }
}

impl Borrow<[u8]> for Text {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::new(b"")
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::new(text.as_bytes())
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // Short strings are filled up with zeros, so most keys differ within one number.
        let start = |bytes: &[u8; MOST_INLINE]| {
            u128::from_be_bytes(bytes.first_chunk().copied().unwrap_or_default())
        };
        match (&self.0, &other.0) {
            (Repr::Inline(_, own), Repr::Inline(_, others)) if start(own) != start(others) => {
                start(own).cmp(&start(others))
            }
            _ => (**self).cmp(other),
        }
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_str().fmt(f)
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        Self::new(bytes)
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<&Text> for Text {
    #[inline]
    fn from(text: &Text) -> Self {
        text.clone()
    }
}
