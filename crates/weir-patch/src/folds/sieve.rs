//! Rules out nearly all the items that a search by a field would not find, without reading them.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use weir_yaml::Node;

/// A Bloom filter of each three bytes in a row, of some fields' texts. The default lets all through.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Sieve(u128);

impl Sieve {
    /// For the items whose fields match all of these globs. The field `""` is the item itself.
    pub(crate) fn new<'t>(globs: impl IntoIterator<Item = (&'t str, &'t str)>) -> Self {
        let mut bits = 0;
        for (field, glob) in globs {
            // Most searches are by name, so a long text in another field must not fill its half.
            let half = if field == "name" { 64 } else { 0 };
            let bounded = [b"\0", glob.as_bytes(), b"\0"].concat();
            let pieces = bounded.split(|byte| matches!(byte, b'*' | b'?'));
            for bytes in pieces.flat_map(|piece| piece.windows(3)) {
                bits |= 1 << (half + FixedState::default().hash_one((field, bytes)) % 64);
            }
        }
        Self(bits)
    }

    /// What `item` has to offer.
    pub(super) fn of(item: &Node) -> Self {
        let entries = item.entries().iter();
        let fields = entries.map(|entry| (&**entry.key.text(), &**entry.value.text()));
        Self::new(fields.chain([("", &**item.text())]))
    }

    pub(super) fn passes(self, item: Self) -> bool {
        self.0 & item.0 == self.0
    }
}
