//! Private keys, and the data keys that they unwrap.

use std::collections::BTreeMap;
use std::io::Read;

use pgp::composed::{DecryptionOptions, Deserializable, Message, SignedSecretKey, TheRing};
use pgp::types::Password;
use weir_yaml::FileId;

use crate::{DataKey, Error, KeyError, KeyService, Problem, Wrapped};

const AGE_SUFFIX: &str = ".agekey";
const OPENPGP_SUFFIX: &str = ".asc";
const OPENPGP_PRIVATE_HEADER: &str = "-----BEGIN PGP PRIVATE KEY BLOCK-----";
const OPENPGP_PUBLIC_HEADER: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
/// A data key or a share of one is shorter, whatever a compressed message would unfold to.
const MOST_KEY_BYTES: u64 = 64;

/// The private keys of one Kustomization. The default has none.
#[derive(Default)]
pub struct Keys {
    /// In the order in which they are tried.
    pub(crate) services: Vec<Box<dyn KeyService>>,
}

struct Age(Vec<Box<dyn age::Identity + Send + Sync>>);

struct OpenPgp(Vec<SignedSecretKey>);

impl Keys {
    /// Reads the `*.agekey` and `*.asc` entries of a `decryption.secretRef` Secret.
    ///
    /// Credentials for Vault or a cloud KMS are left to a service that is added [`with`](Self::with).
    pub fn from_secret(secret: &BTreeMap<String, Vec<u8>>) -> Result<Self, Error> {
        let keys = Self::age_from_secret(secret)?;
        Ok(keys.with(OpenPgp(read_entries(secret, OPENPGP_SUFFIX, openpgp_keys)?)))
    }

    /// Reads the `*.agekey` entries alone, as Flux does for `--sops-age-secret`.
    pub fn age_from_secret(secret: &BTreeMap<String, Vec<u8>>) -> Result<Self, Error> {
        Ok(Self::default().with(Age(read_entries(secret, AGE_SUFFIX, age_identities)?)))
    }

    /// Adds a service, which is tried after those that are there.
    #[must_use]
    pub fn with(mut self, service: impl KeyService + 'static) -> Self {
        self.services.push(Box::new(service));
        self
    }
}

impl KeyService for Age {
    fn unwrap(&self, key: &Wrapped) -> Result<Option<DataKey>, KeyError> {
        let open = || self.open(&armor(key)).ok_or(KeyError::WrongKey(None));
        (key.service == "age").then(open).transpose()
    }
}

impl Age {
    fn open(&self, armored: &str) -> Option<DataKey> {
        let reader = age::armor::ArmoredReader::new(armored.as_bytes());
        let identities = self
            .0
            .iter()
            .map(|identity| &**identity as &dyn age::Identity);
        read_key(age::Decryptor::new(reader).ok()?.decrypt(identities).ok()?)
    }
}

impl KeyService for OpenPgp {
    fn unwrap(&self, key: &Wrapped) -> Result<Option<DataKey>, KeyError> {
        let remedy = || {
            self.has_locked_key()
                .then(|| "an OpenPGP key must have no passphrase".into())
        };
        let open = || {
            self.open(&armor(key))
                .ok_or_else(|| KeyError::WrongKey(remedy()))
        };
        (key.service == "pgp").then(open).transpose()
    }
}

impl OpenPgp {
    fn open(&self, armored: &str) -> Option<DataKey> {
        let (message, _) = Message::from_string(armored).ok()?;
        let no_password = Password::empty();
        let ring = TheRing {
            secret_keys: self.0.iter().collect(),
            key_passwords: vec![&no_password],
            // GnuPG uses a mode of its own for the keys that it has made since version 2.3.
            decrypt_options: DecryptionOptions::new().enable_gnupg_aead(),
            ..TheRing::default()
        };
        let (message, _) = message.decrypt_the_ring(ring, true).ok()?;
        read_key(message.decompress().ok()?)
    }

    /// Whether an OpenPGP key is there that only a passphrase would unlock.
    fn has_locked_key(&self) -> bool {
        let mut subkeys = self.0.iter().flat_map(|key| &key.secret_subkeys);
        subkeys.any(|subkey| subkey.key.secret_params().is_encrypted())
    }
}

impl std::fmt::Debug for Keys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Keys").finish_non_exhaustive()
    }
}

/// Formats that have one line for a value escape the armor's line breaks.
fn armor(key: &Wrapped) -> String {
    key.key.replace("\\n", "\n")
}

fn read_key(reader: impl Read) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    reader.take(MOST_KEY_BYTES).read_to_end(&mut key).ok()?;
    Some(key)
}

fn read_entries<T>(
    secret: &BTreeMap<String, Vec<u8>>,
    suffix: &str,
    parse: fn(&str) -> Result<Vec<T>, &'static str>,
) -> Result<Vec<T>, Problem> {
    let mut keys = Vec::new();
    for (name, content) in secret.iter().filter(|(name, _)| name.ends_with(suffix)) {
        let text = weir_yaml::decode(content, FileId::default()).map_err(|_| "it is not text");
        let parsed = text.and_then(|text| parse(&text));
        keys.extend(parsed.map_err(|cause| Problem::InvalidKey {
            entry: name.clone(),
            cause,
        })?);
    }
    Ok(keys)
}

fn age_identities(text: &str) -> Result<Vec<Box<dyn age::Identity + Send + Sync>>, &'static str> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let file = age::IdentityFile::from_buffer(lines.join("\n").as_bytes()).ok();
    file.and_then(|file| file.into_identities().ok())
        .ok_or("each line must be a comment or a private key that starts with AGE-SECRET-KEY-")
}

/// An entry may be several exports, one after another. Public keys are allowed, and of no use.
fn openpgp_keys(text: &str) -> Result<Vec<SignedSecretKey>, &'static str> {
    const INVALID: &str = "it is not an armored OpenPGP key";
    let mut keys = Vec::new();
    for (start, _) in text.match_indices(OPENPGP_PRIVATE_HEADER) {
        let (block, _) = SignedSecretKey::from_string_many(&text[start..]).map_err(|_| INVALID)?;
        keys.extend(block.collect::<Result<Vec<_>, _>>().map_err(|_| INVALID)?);
    }
    if keys.is_empty() && !text.contains(OPENPGP_PUBLIC_HEADER) {
        return Err(INVALID);
    }
    Ok(keys)
}
