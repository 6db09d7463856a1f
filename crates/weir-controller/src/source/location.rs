//! Where an artifact is served. The port has no authentication, so the path is the credential, and
//! only the status of the artifact's own source may show it.

use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use weir_api::Artifact;
use weir_api::kinds::Kind;

use crate::runtime::watch_map::Key;

const SECRET_BYTES: usize = 16;
const EXTENSION: &str = ".tar.gz";

/// The folder of a source's artifacts, with a closing slash.
pub(super) fn folder(kind: &Kind, key: &Key) -> String {
    format!("{}/{key}/", kind.name.to_lowercase())
}

/// A path that nobody can guess.
pub(super) fn new_path(folder: &str, stem: &str) -> std::io::Result<String> {
    let secret = ring::rand::generate::<[u8; SECRET_BYTES]>(&SystemRandom::new());
    let secret = secret.map_err(|_| std::io::Error::other("the system gives no random bytes"))?;
    let secret = hex::encode(secret.expose());
    Ok(format!("{folder}{stem}-{secret}{EXTENSION}"))
}

/// Whether [`new_path`] made it in this folder. source-controller's paths have no secret.
pub(super) fn is_secret_path(folder: &str, path: &str) -> bool {
    path.starts_with(folder) && without_secret(path).is_some()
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
