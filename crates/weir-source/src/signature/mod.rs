//! Checking who signed a commit or a tag.

mod openpgp;

use russh::keys::ssh_key::{AuthorizedKeys, HashAlg, SshSig};

use crate::error::fault;
use crate::git::{Commit, Signed};
use crate::{Result, SecretData};

const SSH_KEY_SUFFIX: &str = ".sshpub";
const SSH_HEADER: &str = "-----BEGIN SSH SIGNATURE-----";
const OPENPGP_HEADER: &str = "-----BEGIN PGP SIGNATURE-----";

/// Which objects must be signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VerifyMode {
    /// The commit.
    Head,
    /// The tag that the reference names.
    Tag,
    /// Both.
    TagAndHead,
}

/// Why a signature is not accepted.
#[derive(Debug, thiserror::Error)]
enum Rejection {
    #[error("it is not signed")]
    Unsigned,
    #[error("the signature is not a readable OpenPGP or SSH signature")]
    Unreadable,
    #[error("it has an {0} signature, and the Secret holds no readable {0} public key")]
    NoKeys(&'static str),
    #[error("none of the given keys made the signature")]
    UnknownSigner,
    #[error("the signing key {0} is revoked")]
    Revoked(String),
    #[error("the signature, or its key {0}, has expired")]
    Expired(String),
}

pub(crate) fn verify(commit: &Commit, mode: VerifyMode, keys: &SecretData) -> Result<String> {
    let mut message = "verified signature of".to_owned();
    if mode != VerifyMode::Head {
        let (tag, signed) = signed_tag(commit)?;
        let key = signer(&signed, keys).map_err(|cause| {
            fault!(
                TagSignature,
                "signature verification of tag '{tag}' failed: {cause}"
            )
        })?;
        message += &format!("\n\t- tag '{tag}' with key '{key}'");
    }
    if mode != VerifyMode::Tag {
        let (id, signed) = (commit.id, commit.signed.as_ref().ok_or(Rejection::Unsigned));
        let key = signed
            .and_then(|signed| signer(signed, keys))
            .map_err(|cause| {
                fault!(
                    CommitSignature,
                    "signature verification of commit '{id}' failed: {cause}"
                )
            })?;
        message += &format!("\n\t- commit '{id}' with key '{key}'");
    }
    Ok(message)
}

/// The tag's name as Flux prints it, and its signature, which is the end of its message.
fn signed_tag(commit: &Commit) -> Result<(String, Signed)> {
    let name = commit.name.as_deref().unwrap_or_default();
    let name = name.strip_prefix("refs/tags/").ok_or_else(|| {
        fault!(
            InvalidVerificationMode,
            "cannot verify tag object's signature if a tag reference is not specified"
        )
    })?;
    let unsigned = |tag: &str| {
        fault!(
            UnsignedTag,
            "cannot verify signature of tag '{tag}' since it is not signed"
        )
    };
    let (id, text) = commit.tag.as_ref().ok_or_else(|| unsigned(name))?;
    let tag = format!("{name}@{id}");
    let starts_signature = |&at: &usize| {
        let headers = [OPENPGP_HEADER, SSH_HEADER];
        text[at - 1] == b'\n'
            && headers
                .iter()
                .any(|header| text[at..].starts_with(header.as_bytes()))
    };
    let start = (1..text.len()).rfind(starts_signature);
    let (payload, signature) = text.split_at(start.ok_or_else(|| unsigned(&tag))?);
    let signed = Signed {
        signature: signature.to_vec(),
        payload: payload.to_vec(),
    };
    Ok((tag, signed))
}

/// The id of the key that made the signature.
fn signer(signed: &Signed, keys: &SecretData) -> std::result::Result<String, Rejection> {
    let is_ssh = signed.signature.starts_with(SSH_HEADER.as_bytes());
    let files = keys
        .iter()
        .filter(|(name, _)| name.ends_with(SSH_KEY_SUFFIX) == is_ssh);
    let files: Vec<_> = files
        .map(|(_, file)| crate::text(file).into_owned())
        .collect();
    if is_ssh {
        ssh_signer(signed, &files)
    } else {
        openpgp::signer(signed, &files)
    }
}

fn ssh_signer(signed: &Signed, files: &[String]) -> std::result::Result<String, Rejection> {
    let signature =
        SshSig::from_pem(signed.signature.trim_ascii()).map_err(|_| Rejection::Unreadable)?;
    let lines = files.iter().flat_map(|file| file.lines());
    let entries: Vec<_> = lines
        .flat_map(|line| AuthorizedKeys::new(line.trim()))
        .flatten()
        .collect();
    if entries.is_empty() {
        return Err(Rejection::NoKeys("SSH"));
    }
    let mut keys = entries.iter().map(|entry| entry.public_key());
    let key = keys.find(|key| key.verify("git", &signed.payload, &signature).is_ok());
    let key = key.ok_or(Rejection::UnknownSigner)?;
    Ok(key.fingerprint(HashAlg::Sha256).to_string())
}
