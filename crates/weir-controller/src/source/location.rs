//! Where an artifact is served: `<kind>/<namespace>/<name>/<secret>/<file>`. The port has no
//! authentication, so the path is the credential, and only the status of the artifact's own source
//! may show it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use weir_api::Artifact;
use weir_api::kinds::Kind;

use crate::runtime::watch_map::Key;

const SECRET_BYTES: usize = 16;
/// A chart's author chooses the name of its file.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'+')
    .remove(b':');

/// The step of a path that nobody can guess.
#[derive(Clone)]
pub(super) struct Secret(String);

impl Secret {
    pub(super) fn new() -> std::io::Result<Self> {
        let secret = ring::rand::generate::<[u8; SECRET_BYTES]>(&SystemRandom::new());
        let secret =
            secret.map_err(|_| std::io::Error::other("the system gives no random bytes"))?;
        Ok(Self(hex::encode(secret.expose())))
    }

    /// That of an artifact's path. source-controller's paths have none.
    pub(super) fn of(artifact: &Artifact) -> Option<Self> {
        let step = artifact.path.split('/').nth(3)?;
        let is_secret = hex::decode(step).is_ok_and(|secret| secret.len() == SECRET_BYTES);
        is_secret.then(|| Self(step.to_owned()))
    }

    /// The time that it takes does not tell how much of a guess is right.
    pub(super) fn is(&self, guess: &str) -> bool {
        let hash = |text: &str| digest(&SHA256, text.as_bytes());
        hash(&self.0).as_ref() == hash(guess).as_ref()
    }

    pub(super) fn path(&self, kind: &Kind, key: &Key, file: &str) -> String {
        let (kind, file) = (kind.name.to_lowercase(), utf8_percent_encode(file, ESCAPED));
        format!("{kind}/{key}/{}/{file}", self.0)
    }
}

/// The artifact's URL, with another name for its file. Any name leads to it.
pub(super) fn alias(artifact: &Artifact, name: &str) -> Option<String> {
    let (folder, _) = artifact.url.rsplit_once('/')?;
    Some(format!("{folder}/{name}"))
}

/// For the status of another source, whose readers may have no right to this one's files.
pub(super) fn redacted(artifact: Artifact) -> Artifact {
    let Some(Secret(secret)) = Secret::of(&artifact) else {
        return artifact;
    };
    let step = format!("/{secret}/");
    Artifact {
        path: artifact.path.replace(&step, "/"),
        url: artifact.url.replace(&step, "/"),
        ..artifact
    }
}
