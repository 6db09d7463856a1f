//! Takes secrets out of messages. A message can name an object, and a name can be made of a secret.

use aho_corasick::AhoCorasick;

/// A shorter secret is part of too much other text, and is masked only where it is a whole word.
pub(crate) const SHORTEST_FRAGMENT: usize = 4;
const STARS: &str = "***";

/// Replaces some texts with `***`.
pub struct Mask(Option<AhoCorasick>);

impl Mask {
    /// For each of `secrets` that is not empty.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let secrets = secrets.into_iter().map(str::trim);
        Self(AhoCorasick::new(secrets.filter(|secret| !secret.is_empty())).ok())
    }

    /// `message` without the secrets. If they are too many to search for, all of it is masked.
    pub fn apply(&self, message: &str) -> String {
        let Some(secrets) = &self.0 else {
            return STARS.to_owned();
        };
        // Marked first and replaced after, because two secrets may overlap.
        let mut hidden = vec![false; message.len()];
        for found in secrets.find_overlapping_iter(message) {
            let is_word = !message[..found.start()].ends_with(char::is_alphanumeric)
                && !message[found.end()..].starts_with(char::is_alphanumeric);
            if is_word || found.len() >= SHORTEST_FRAGMENT {
                hidden[found.range()].fill(true);
            }
        }
        let mut masked = String::with_capacity(message.len());
        for (index, character) in message.char_indices() {
            if !hidden[index] {
                masked.push(character);
            } else if index == 0 || !hidden[index - 1] {
                masked.push_str(STARS);
            }
        }
        masked
    }
}
