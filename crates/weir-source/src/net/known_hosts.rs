//! OpenSSH's `known_hosts` format.

use base64::prelude::{BASE64_STANDARD, Engine};
use globset::Glob;
use ring::hmac;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, PublicKey};

use crate::Result;
use crate::error::fault;

/// The keys that a file accepts for one host and port.
pub(super) struct HostKeys {
    /// The host as the file would name it.
    name: String,
    /// The host as a certificate would name it.
    host: String,
    accepted: Vec<PublicKey>,
    authorities: Vec<PublicKey>,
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
            host: host.clone(),
            accepted: Vec::new(),
            authorities: Vec::new(),
            revoked: Vec::new(),
        };
        let parse = |kind, key| PublicKey::from_openssh(&format!("{kind} {key}")).ok();
        let name = keys.name.clone();
        let names_it = |hosts| matches_hash(hosts, &name) || matches_patterns(hosts, &host, port);
        for line in known_hosts.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["@revoked", _, kind, key, ..] => keys.revoked.extend(parse(kind, key)),
                ["@cert-authority", hosts, kind, key, ..] if names_it(hosts) => {
                    keys.authorities.extend(parse(kind, key));
                }
                [first, ..] if first.starts_with(['#', '@']) => {}
                [hosts, kind, key, ..] if names_it(hosts) => keys.accepted.extend(parse(kind, key)),
                _ => {}
            }
        }
        if keys.accepted.is_empty() && keys.authorities.is_empty() {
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

    pub(super) fn takes_certificates(&self) -> bool {
        !self.authorities.is_empty()
    }

    /// As in OpenSSH, a certificate of no use is no fault if the file lists its key.
    pub(super) fn check_certificate(&self, offered: &Certificate) -> Result<()> {
        let (name, key, authority) = (&self.name, offered.public_key(), offered.signature_key());
        let fingerprint = authority.fingerprint(Default::default());
        let now = u64::try_from(jiff::Timestamp::now().as_second()).unwrap_or_default();
        let mut principals = offered.valid_principals().iter();
        let fault = if lists(&self.revoked, key) || lists(&self.accepted, key) {
            return self.check(key);
        } else if lists(&self.revoked, authority) {
            format!("is signed by {fingerprint}, which known_hosts revokes")
        } else if !lists(&self.authorities, authority) {
            format!("is signed by {fingerprint}, which is no @cert-authority for it in known_hosts")
        } else if !(offered.valid_after()..offered.valid_before()).contains(&now) {
            "has expired, or is not valid yet".into()
        } else if offered.validate_at(now, [&fingerprint]).is_err() {
            "has a signature that is not valid".into()
        } else if !offered.cert_type().is_host() {
            "is a user's, and not a host's".into()
        } else if !offered.critical_options().is_empty() {
            "has a critical option".into()
        } else if !principals.any(|it| wildcard(&it.to_lowercase(), &self.host)) {
            format!("does not name '{}'", self.host)
        } else {
            return Ok(());
        };
        Err(fault!(Refused, "the certificate of {name} {fault}"))
    }

    pub(super) fn check(&self, offered: &KeyData) -> Result<()> {
        let (name, fingerprint) = (&self.name, offered.fingerprint(Default::default()));
        if lists(&self.revoked, offered) {
            Err(fault!(
                Refused,
                "known_hosts revokes the key of {name} ({fingerprint})"
            ))
        } else if lists(&self.accepted, offered) {
            Ok(())
        } else {
            Err(fault!(
                Refused,
                "host key mismatch: {name} offered {fingerprint}, which is not in known_hosts"
            ))
        }
    }
}

fn lists(keys: &[PublicKey], offered: &KeyData) -> bool {
    keys.iter().any(|key| key.key_data() == offered)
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
