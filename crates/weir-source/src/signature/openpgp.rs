//! OpenPGP signatures. The library checks the mathematics; whether a key may sign is decided here.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, Tag, Timestamp};

use super::Rejection;
use crate::git::Signed;

const KEY_HEADER: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// The id of the primary key that made the signature, itself or through a subkey.
pub(super) fn signer(signed: &Signed, files: &[String]) -> Result<String, Rejection> {
    let (detached, _) = DetachedSignature::from_armor_single(&signed.signature[..])
        .map_err(|_| Rejection::Unreadable)?;
    let signature = detached.signature;
    let over_data = matches!(
        signature.typ(),
        Some(SignatureType::Binary | SignatureType::Text)
    );
    if !over_data || signature.hash_alg() == Some(HashAlgorithm::Md5) {
        return Err(Rejection::Unreadable);
    }
    let keys: Vec<_> = files.iter().flat_map(|file| public_keys(file)).collect();
    if keys.is_empty() {
        return Err(Rejection::NoKeys("OpenPGP"));
    }
    let payload = &signed.payload[..];
    let mut outcome = Err(Rejection::UnknownSigner);
    for key in &keys {
        let mut subkeys = key.public_subkeys.iter();
        let subkey = subkeys.find(|subkey| signature.verify(&subkey.key, payload).is_ok());
        if subkey.is_some() || signature.verify(&key.primary_key, payload).is_ok() {
            // A Secret may hold a key both before and after its expiry was extended.
            outcome = match check(key, subkey, &signature) {
                revoked @ Err(Rejection::Revoked(_)) => return revoked,
                checked => outcome.or(checked),
            };
        }
    }
    outcome
}

/// A file may be several exports, one after another.
fn public_keys(file: &str) -> impl Iterator<Item = SignedPublicKey> {
    file.match_indices(KEY_HEADER)
        .flat_map(|(start, _)| SignedPublicKey::from_string_many(&file[start..]))
        .flat_map(|(keys, _)| keys.map_while(Result::ok))
}

fn check(
    key: &SignedPublicKey,
    subkey: Option<&SignedPublicSubKey>,
    signature: &Signature,
) -> Result<String, Rejection> {
    let primary = &key.primary_key;
    let id = primary.legacy_key_id().to_string().to_uppercase();
    let mut revocations = key.details.revocation_signatures.iter();
    if revocations.any(|revocation| revocation.verify_key(primary).is_ok()) {
        return Err(Rejection::Revoked(id));
    }
    let own = self_signature(key).ok_or(Rejection::UnknownSigner)?;
    let mut expired = has_passed(Some(primary.created_at()), own.key_expiration_time())
        || has_passed(signature.created(), signature.signature_expiration_time());
    if let Some(subkey) = subkey {
        let bindings = subkey.signatures.iter();
        let bindings =
            bindings.filter(|binding| binding.verify_subkey_binding(primary, &subkey.key).is_ok());
        let (bindings, revocations): (Vec<_>, Vec<_>) =
            bindings.partition(|binding| binding.typ() == Some(SignatureType::SubkeyBinding));
        if !revocations.is_empty() {
            return Err(Rejection::Revoked(id));
        }
        let binding = bindings.into_iter().max_by_key(|binding| binding.created());
        // Without the subkey's own consent, anyone could claim another's signatures.
        let consents = |back: &Signature| {
            back.verify_primary_key_binding(&subkey.key, primary)
                .is_ok()
        };
        let binding = binding
            .filter(|binding| {
                binding.key_flags().sign() && binding.embedded_signature().is_some_and(consents)
            })
            .ok_or(Rejection::UnknownSigner)?;
        expired |= has_passed(Some(subkey.key.created_at()), binding.key_expiration_time());
    } else if !own.key_flags().sign() {
        return Err(Rejection::UnknownSigner);
    }
    if expired {
        Err(Rejection::Expired(id))
    } else {
        Ok(id)
    }
}

/// The newest statement that the primary key makes about itself.
fn self_signature(key: &SignedPublicKey) -> Option<&Signature> {
    let primary = &key.primary_key;
    let certifications = key.details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|signature| {
            signature.typ() != Some(SignatureType::CertRevocation)
                && signature
                    .verify_certification(primary, Tag::UserId, &user.id)
                    .is_ok()
        })
    });
    let direct = key.details.direct_signatures.iter();
    let direct = direct.filter(|signature| signature.verify_key(primary).is_ok());
    // A direct signature on an old key may only name a revoker, and state no usage.
    let states_usage = |signature: &Signature| signature.key_flags().certify();
    (certifications.chain(direct))
        .max_by_key(|signature| (states_usage(signature), signature.created()))
}

fn has_passed(start: Option<Timestamp>, life: Option<ExpirationDuration>) -> bool {
    let times = start.zip(life.and_then(ExpirationDuration::as_secs));
    times.is_some_and(|(start, life)| {
        start.as_secs().saturating_add(life) < Timestamp::now().as_secs()
    })
}
