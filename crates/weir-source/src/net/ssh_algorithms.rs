//! What is offered to an SSH server, strongest first.
//!
//! russh's defaults leave out some that Go's have, and that older and FIPS-bound servers need. The
//! host key signs the offers of both sides, so nobody between them can force a weaker choice.

use russh::client::{Config, GexParams};
use russh::{Preferred, cipher, kex, mac};

use super::known_hosts::HostKeys;
use crate::Result;

const KEY_EXCHANGES: &[kex::Name] = &[
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G16_SHA512,
    kex::DH_G18_SHA512,
    kex::DH_G17_SHA512,
    kex::DH_G15_SHA512,
    kex::DH_GEX_SHA256,
    kex::DH_G14_SHA256,
    kex::DH_G14_SHA1,
    kex::EXTENSION_SUPPORT_AS_CLIENT,
    kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
];

/// Host keys are asked for only in the types that can be checked.
pub(super) fn config(host_keys: &HostKeys) -> Result<Config> {
    let usual = Preferred::DEFAULT;
    let keys = usual.key.iter().filter(|key| host_keys.allows(key));
    Ok(Config {
        preferred: Preferred {
            kex: KEY_EXCHANGES.into(),
            key: keys.cloned().collect(),
            host_key_certificates: match host_keys.takes_certificates() {
                true => usual.key.clone(),
                false => Default::default(),
            },
            cipher: [&*usual.cipher, &[cipher::AES_128_GCM]].concat().into(),
            mac: [&*usual.mac, &[mac::HMAC_SHA1_ETM, mac::HMAC_SHA1]]
                .concat()
                .into(),
            ..Preferred::DEFAULT
        },
        gex: GexParams::new(2048, 3072, 8192)?,
        ..Config::default()
    })
}
