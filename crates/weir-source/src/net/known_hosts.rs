//! OpenSSH's `known_hosts` format.

use base64::prelude::{BASE64_STANDARD, Engine};
use globset::Glob;
use ring::hmac;
use russh::keys::{Algorithm, PublicKey};

use crate::Result;
use crate::error::fault;

/// The keys that a file accepts for one host and port.
pub(super) struct HostKeys {
    /// The host as the file would name it.
    name: String,
    accepted: Vec<PublicKey>,
    revoked: Vec<PublicKey>,
}

impl HostKeys {
    /// Lines that cannot be read are passed over, as OpenSSH does.
    pub(super) fn find(known_hosts: &str, host: &str, port: u16) -> Result<Self> {
        let host = host.to_lowercase();
        let mut keys = Self {
            name: if port == 22 {
                host.clone()
            } else {
                format!("[{host}]:{port}")
            },
            accepted: Vec::new(),
            revoked: Vec::new(),
        };
        let parse = |kind, key| PublicKey::from_openssh(&format!("{kind} {key}")).ok();
        for line in known_hosts.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["@revoked", _, kind, key, ..] => keys.revoked.extend(parse(kind, key)),
                [first, ..] if first.starts_with(['#', '@']) => {}
                [hosts, kind, key, ..]
                    if matches_hash(hosts, &keys.name) || matches_patterns(hosts, &host, port) =>
                {
                    keys.accepted.extend(parse(kind, key));
                }
                _ => {}
            }
        }
        if keys.accepted.is_empty() {
            return Err(fault!(Refused, "known_hosts has no key for {}", keys.name));
        }
        Ok(keys)
    }

    /// Whether the server could prove itself with this algorithm. It has keys of several types,
    /// and must be asked for one that the file lists.
    pub(super) fn allows(&self, algorithm: &Algorithm) -> bool {
        let fits =
            |own: Algorithm| own == *algorithm || (own.is_rsa() && algorithm.clone().is_rsa());
        self.accepted.iter().map(PublicKey::algorithm).any(fits)
    }

    pub(super) fn check(&self, offered: &PublicKey) -> Result<()> {
        let lists =
            |keys: &[PublicKey]| keys.iter().any(|key| key.key_data() == offered.key_data());
        let (name, fingerprint) = (&self.name, offered.fingerprint(Default::default()));
        if lists(&self.revoked) {
            Err(fault!(
                Refused,
                "known_hosts revokes the key of {name} ({fingerprint})"
            ))
        } else if lists(&self.accepted) {
            Ok(())
        } else {
            Err(fault!(
                Refused,
                "host key mismatch: {name} offered {fingerprint}, which is not in known_hosts"
            ))
        }
    }
}

/// `|1|salt|hash`, as `ssh-keygen -H` writes it.
fn matches_hash(hosts: &str, name: &str) -> bool {
    let parts = hosts
        .strip_prefix("|1|")
        .and_then(|rest| rest.split_once('|'));
    let decode = |text| BASE64_STANDARD.decode(text).unwrap_or_default();
    parts.is_some_and(|(salt, hash)| {
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &decode(salt));
        hmac::verify(&key, name.as_bytes(), &decode(hash)).is_ok()
    })
}

fn matches_patterns(patterns: &str, host: &str, port: u16) -> bool {
    let matches = |pattern: &str| {
        let bracketed = pattern
            .strip_prefix('[')
            .and_then(|rest| rest.split_once("]:"));
        let plain = pattern
            .split_once(':')
            .filter(|(_, port)| !port.contains(':'));
        let (hosts, ports) = bracketed.or(plain).unwrap_or((pattern, "22"));
        pattern == "*"
            || (wildcard(&hosts.to_lowercase(), host) && wildcard(ports, &port.to_string()))
    };
    let mut excluded = patterns
        .split(',')
        .filter_map(|pattern| pattern.strip_prefix('!'));
    patterns.split(',').any(matches) && !excluded.any(matches)
}

fn wildcard(pattern: &str, text: &str) -> bool {
    let glob = || Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text));
    pattern == text || (pattern.contains(['*', '?']) && glob())
}
