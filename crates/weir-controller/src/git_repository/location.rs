//! Where an artifact is served. The port has no authentication, so the path is the credential, and
//! only the status of the artifact's own source may show it.

use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use weir_api::Artifact;

use crate::watch_map::Key;

const SECRET_BYTES: usize = 16;
const EXTENSION: &str = ".tar.gz";

/// A path that nobody can guess.
pub(super) fn new_path(key: &Key, commit: &str) -> std::io::Result<String> {
    let secret = ring::rand::generate::<[u8; SECRET_BYTES]>(&SystemRandom::new());
    let secret = secret.map_err(|_| std::io::Error::other("the system gives no random bytes"))?;
    let secret = hex::encode(secret.expose());
    Ok(format!("gitrepository/{key}/{commit}-{secret}{EXTENSION}"))
}

/// Whether [`new_path`] made it for this source. source-controller's paths end with the commit.
pub(super) fn is_secret_path(key: &Key, path: &str) -> bool {
    path.starts_with(&format!("gitrepository/{key}/")) && without_secret(path).is_some()
}

/// The time that it takes does not tell how much of a guess is right.
pub(super) fn is_same_path(path: &str, guess: &str) -> bool {
    let hash = |path: &str| digest(&SHA256, path.as_bytes());
    hash(path).as_ref() == hash(guess).as_ref()
}

/// For the status of another source, whose readers may have no right to this one's files.
pub(super) fn redacted(artifact: Artifact) -> Artifact {
    Artifact {
        path: without_secret(&artifact.path).unwrap_or(artifact.path),
        url: without_secret(&artifact.url).unwrap_or(artifact.url),
        ..artifact
    }
}

fn without_secret(path: &str) -> Option<String> {
    let (public, secret) = path.strip_suffix(EXTENSION)?.rsplit_once('-')?;
    let is_secret = hex::decode(secret).is_ok_and(|secret| secret.len() == SECRET_BYTES);
    is_secret.then(|| format!("{public}{EXTENSION}"))
}
