//! A document's `sops` section: who can open it, and which of its fields are encrypted.

use std::collections::BTreeMap;

use regex::{Regex, RegexBuilder};
use weir_object::translate_go_pattern;

use crate::cipher::Cipher;
use crate::tree::{Item, Value};
use crate::{DataKey, KeyError, Keys, Problem, Wrapped, shamir};

/// Each may cost an RSA decryption. Shamir's scheme has no more shares than this either.
const MOST_RECIPIENTS: usize = 255;
/// In the order in which sops asks them.
const SERVICES: [&str; 4] = ["kms", "gcp_kms", "azure_kv", "hc_vault"];
const MOST_NAMED: usize = 3;
/// Each is long, and a condition has room for two.
const MOST_REFUSALS: usize = 2;
/// No field that sops writes has a longer name, and each field holds the names of all above it.
const LONGEST_NAME: usize = 200;
const LONGEST_PATTERN: usize = 8 << 10;
const COMPILED_PATTERN_BYTES: usize = 1 << 20;

/// The section in the flat form that dotenv files give it, such as `age__list_0__map_enc`.
#[derive(Default)]
pub(crate) struct Metadata {
    fields: BTreeMap<String, String>,
}

/// What the services said of the keys that they did not unwrap.
#[derive(Default)]
struct Failures {
    remedy: Option<String>,
    refusals: Vec<String>,
    outage: Option<String>,
}

impl Metadata {
    pub(crate) fn new(section: &Value) -> Self {
        let mut metadata = Self::default();
        metadata.flatten(section, String::new());
        metadata
    }

    fn flatten(&mut self, value: &Value, path: String) {
        match value {
            _ if path.len() > LONGEST_NAME => {}
            Value::Map(items) => {
                let prefix = if path.is_empty() {
                    path
                } else {
                    path + "__map_"
                };
                for entry in items.iter().filter_map(Item::entry) {
                    self.flatten(&entry.value, format!("{prefix}{}", entry.key));
                }
            }
            Value::List(items) => {
                for (index, entry) in items.iter().filter_map(Item::entry).enumerate() {
                    self.flatten(&entry.value, format!("{path}__list_{index}"));
                }
            }
            Value::Null => {}
            scalar => {
                let text = String::from_utf8_lossy(&scalar.to_text()).into_owned();
                self.fields.insert(path, text);
            }
        }
    }

    fn field(&self, name: &str) -> Option<&str> {
        let value = self.fields.get(name)?;
        (!value.is_empty()).then_some(value)
    }

    /// The wrapped keys by their group. A document without `key_groups` has one group.
    fn groups(&self) -> BTreeMap<&str, Vec<Wrapped<'_>>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (name, key) in &self.fields {
            if let Some(owner) = name.strip_suffix("__map_enc")
                && let Some((list, index)) = owner.rsplit_once("__list_")
                // An encryption context may have an entry of this name too.
                && index.bytes().all(|c| c.is_ascii_digit())
            {
                let (group, service) = list.split_once("__map_").unwrap_or(("", list));
                let sibling = |name| self.field(&format!("{owner}__map_{name}"));
                let names = [
                    "recipient",
                    "fp",
                    "arn",
                    "resource_id",
                    "vault_url",
                    "vault_address",
                    "key_id",
                ];
                let recipient = names.into_iter().find_map(sibling);
                groups.entry(group).or_default().push(Wrapped {
                    service,
                    recipient: recipient.unwrap_or_default(),
                    key,
                    section: &self.fields,
                    item: owner,
                });
            }
        }
        let rank = |key: &Wrapped| SERVICES.iter().position(|it| *it == key.service);
        groups
            .values_mut()
            .for_each(|group| group.sort_by_key(rank));
        groups
    }

    /// Recovers the data key.
    pub(crate) fn open(&self, keys: &Keys) -> Result<Cipher, Problem> {
        let groups = self.groups();
        if !(1..=MOST_RECIPIENTS).contains(&groups.values().map(Vec::len).sum()) {
            return Err(Problem::Metadata);
        }
        let threshold = self
            .field("shamir_threshold")
            .and_then(|text| text.parse().ok());
        let needed = match groups.len() {
            1 => 1,
            all => threshold.filter(|&threshold| threshold > 1).unwrap_or(all),
        };
        let (mut shares, mut closed) = (Vec::new(), Vec::new());
        let mut failures = Failures::default();
        for group in groups.values() {
            match open_group(group, keys, &mut failures) {
                Some(share) => shares.push(share),
                None => closed.push(group),
            }
            if shares.len() == needed {
                let key = if needed == 1 {
                    shares.pop()
                } else {
                    shamir::combine(&shares)
                };
                let scope = self.scope()?;
                return key
                    .and_then(|key| Cipher::new(&key, scope))
                    .ok_or(Problem::Metadata);
            }
        }
        Err(match failures.outage {
            Some(cause) => Problem::Unavailable(cause),
            None => explain(&closed, shares.len(), needed, failures),
        })
    }

    fn scope(&self) -> Result<Scope, Problem> {
        let pattern = |name| self.field(name).map(|text| compile(name, text)).transpose();
        let suffix = |name| self.field(name).map(str::to_owned);
        let by_comments = ["encrypted_comment_regex", "unencrypted_comment_regex"];
        Ok(
            if by_comments.iter().any(|name| self.field(name).is_some()) {
                Scope::AsWritten
            } else if let Some(pattern) = pattern("encrypted_regex")? {
                pattern.map_or(Scope::AsWritten, Scope::Only)
            } else if let Some(pattern) = pattern("unencrypted_regex")? {
                pattern.map_or(Scope::AsWritten, Scope::Except)
            } else if let Some(suffix) = suffix("encrypted_suffix") {
                Scope::Only(Selector::Suffix(suffix))
            } else {
                let suffix = suffix("unencrypted_suffix").unwrap_or_else(|| "_unencrypted".into());
                Scope::Except(Selector::Suffix(suffix))
            },
        )
    }
}

/// `None` if it is no regular expression, which sops lets pass.
fn compile(name: &str, pattern: &str) -> Result<Option<Selector>, Problem> {
    let too_large = || Problem::Syntax(format!("`{name}` passes the limit on a pattern's size"));
    if pattern.len() > LONGEST_PATTERN {
        return Err(too_large());
    }
    let Ok(source) = translate_go_pattern(pattern) else {
        return Ok(None);
    };
    match RegexBuilder::new(&source)
        .size_limit(COMPILED_PATTERN_BYTES)
        .build()
    {
        Err(regex::Error::CompiledTooBig(_)) => Err(too_large()),
        compiled => Ok(compiled.ok().map(Selector::Pattern)),
    }
}

/// Each service tries all of a group before the next one is asked, which may cost a request.
fn open_group(group: &[Wrapped], keys: &Keys, failures: &mut Failures) -> Option<DataKey> {
    for service in &keys.services {
        for wrapped in group {
            match service.unwrap(wrapped) {
                Ok(Some(key)) => return Some(key),
                Ok(None) | Err(KeyError::WrongKey(None)) => {}
                Err(KeyError::WrongKey(remedy)) => failures.remedy = remedy,
                Err(KeyError::Refused(cause)) => failures.refusals.push(cause),
                Err(KeyError::Unavailable(cause)) => failures.outage = Some(cause),
            }
        }
    }
    None
}

fn explain(closed: &[&Vec<Wrapped>], opened: usize, needed: usize, failures: Failures) -> Problem {
    let Failures {
        remedy, refusals, ..
    } = failures;
    let closed = closed.iter().copied().flatten();
    if !refusals.is_empty() {
        let mut causes = first_of(&refusals, MOST_REFUSALS, "; ");
        if opened > 0 {
            causes = format!("{needed} key groups are needed, and {opened} opened: {causes}");
        }
        if closed.count() > refusals.len() {
            causes += "; no key in the decryption Secret opens it either";
        }
        return Problem::Refused(causes);
    }
    if opened > 0 {
        return Problem::TooFewGroups { needed, opened };
    }
    let name = |wrapped: &Wrapped| format!("{:.8} {:.64}", wrapped.service, wrapped.recipient);
    let mut named = first_of(&Vec::from_iter(closed.map(name)), MOST_NAMED, ", ");
    if let Some(remedy) = remedy {
        named += &format!("; {remedy}");
    }
    Problem::NoMatchingKey(named)
}

fn first_of(all: &[String], most: usize, separator: &str) -> String {
    let named = all[..all.len().min(most)].join(separator);
    match all.len().saturating_sub(most) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// Which fields of a document are encrypted.
pub(crate) enum Scope {
    Only(Selector),
    Except(Selector),
    /// Whatever looks encrypted is. Comments chose them, and a build drops comments; or a pattern
    /// that cannot be compiled did, and to pass over its fields would leave ciphertext.
    AsWritten,
}

/// Picks a key, and with it all that is under that key.
pub(crate) enum Selector {
    Suffix(String),
    Pattern(Regex),
}

impl Scope {
    pub(crate) fn covers(&self, path: &[String], looks_encrypted: bool) -> bool {
        match self {
            Self::Only(selector) => selector.picks(path),
            Self::Except(selector) => !selector.picks(path),
            Self::AsWritten => looks_encrypted,
        }
    }
}

impl Selector {
    fn picks(&self, path: &[String]) -> bool {
        path.iter().any(|key| match self {
            Self::Suffix(suffix) => key.ends_with(suffix),
            Self::Pattern(pattern) => pattern.is_match(key),
        })
    }
}
