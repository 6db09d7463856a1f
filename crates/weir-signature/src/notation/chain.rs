//! The Notary Project's rules for the certificates in an envelope.

use x509_cert::der::oid::db::rfc5280 as oid;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, KeyUsages};

use crate::Refusal;
use crate::error::require;
use crate::pki::Certificate;

pub(super) const LONGEST_CHAIN: usize = 10;

/// The leaf and the whole chain, which must run in order from a signer up to a root.
pub(super) fn parse(ders: Vec<Vec<u8>>) -> Result<(Certificate, Vec<Certificate>), Refusal> {
    require(
        ders.len() <= LONGEST_CHAIN,
        "it has more than 10 certificates",
    )?;
    let chain: Result<Vec<_>, _> = ders.into_iter().map(Certificate::parse).collect();
    let chain = chain.map_err(Refusal::Invalid)?;
    let (Some(leaf), Some(root)) = (chain.first(), chain.last()) else {
        return Err(Refusal::invalid("it has no certificate"));
    };
    check_leaf(leaf)?;
    for (below, [child, issuer]) in chain.array_windows().enumerate() {
        if !issuer.issued(child) {
            return Err(child.fault("the next one in the chain did not issue it"));
        }
        issuer.check_authority(below)?;
    }
    if !root.issued(root) {
        return Err(root.fault("it ends the chain, but is no root"));
    }
    Ok((leaf.clone(), chain))
}

/// A certificate for a web server or a mailbox, from the same authority, must not sign releases.
fn check_leaf(leaf: &Certificate) -> Result<(), Refusal> {
    if let Some((_, BasicConstraints { ca: true, .. })) = leaf.extension()? {
        return Err(leaf.fault("it is an authority's"));
    }
    let allowed = KeyUsages::DigitalSignature | KeyUsages::NonRepudiation;
    match leaf.extension::<KeyUsage>()? {
        Some((true, usage)) if usage.digital_signature() && allowed.contains(usage.0) => {}
        _ => return Err(leaf.fault("its key usage must be critical, and only digitalSignature")),
    }
    let foreign = [
        oid::ID_KP_SERVER_AUTH,
        oid::ID_KP_CLIENT_AUTH,
        oid::ID_KP_EMAIL_PROTECTION,
        oid::ID_KP_TIME_STAMPING,
        oid::ID_KP_OCSP_SIGNING,
    ];
    match leaf.purposes()?.iter().any(|it| foreign.contains(it)) {
        true => Err(leaf.fault("its extended key usage is not for signing code")),
        false => Ok(()),
    }
}
