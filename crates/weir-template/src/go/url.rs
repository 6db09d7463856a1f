//! URLs as `net/url` reads and writes them, which normalises far less than a browser does.

use std::fmt::Write;

const IN_PATH: &[u8] = b"$&+,/:;=@";
const IN_USER: &[u8] = b"$&+,;=";
const IN_HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const IN_FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";

#[derive(Default)]
pub(crate) struct Url {
    pub(crate) scheme: String,
    pub(crate) opaque: String,
    /// As it is written, with its escapes.
    pub(crate) userinfo: String,
    pub(crate) host: Vec<u8>,
    pub(crate) path: Vec<u8>,
    pub(crate) query: String,
    pub(crate) fragment: Vec<u8>,
}

fn escape(text: &[u8], kept: &[u8]) -> String {
    let mut out = String::new();
    for &byte in text {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || kept.contains(&byte) {
            out.push(byte.into());
        } else {
            let _ = write!(out, "%{byte:02X}");
        }
    }
    out
}

pub(crate) fn escape_query(text: &[u8]) -> String {
    escape(text, b" ").replace(' ', "+")
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.split('%');
    let mut out = parts.next()?.as_bytes().to_vec();
    for part in parts {
        out.extend(hex::decode(part.get(..2)?).ok()?);
        out.extend_from_slice(&part.as_bytes()[2..]);
    }
    Some(out)
}

/// A user, and perhaps a password, with just the escapes that they need.
pub(crate) fn userinfo(text: &str) -> Option<String> {
    let is_allowed =
        |byte: u8| byte.is_ascii_alphanumeric() || b"-._:~!$&'()*+,;=%@".contains(&byte);
    let parts = text
        .splitn(2, ':')
        .map(|part| Some(escape(&unescape(part)?, IN_USER)));
    let parts: Option<Vec<_>> = parts.collect();
    Some(parts?.join(":")).filter(|_| text.bytes().all(is_allowed))
}

fn host(text: &str) -> Option<Vec<u8>> {
    let after_name = match text.strip_prefix('[') {
        Some(inner) => {
            let (address, after) = inner.rsplit_once(']')?;
            address
                .split("%25")
                .next()?
                .parse::<std::net::Ipv6Addr>()
                .ok()?;
            after
        }
        None if text.contains('[') => return None,
        None => text.rfind(':').map_or("", |colon| &text[colon..]),
    };
    let port = if after_name.is_empty() {
        ""
    } else {
        after_name.strip_prefix(':')?
    };
    let is_allowed =
        |byte: u8| !byte.is_ascii() || byte == b'%' || escape(&[byte], IN_HOST).len() == 1;
    let hides_ascii = text
        .split('%')
        .skip(1)
        .any(|code| code < "8" && !code.starts_with("25"));
    let is_sound = port.bytes().all(|byte| byte.is_ascii_digit())
        && text.bytes().all(is_allowed)
        && !hides_ascii;
    unescape(text).filter(|_| is_sound)
}

impl Url {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        if text.contains(|c: char| c.is_ascii_control()) || text.starts_with(':') {
            return None;
        }
        let is_scheme = |(scheme, _): &(&str, &str)| {
            scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                && scheme
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) = text.split_once(':').filter(is_scheme).unwrap_or(("", text));
        let (mut rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self {
            scheme: scheme.to_ascii_lowercase(),
            query: query.to_owned(),
            fragment: unescape(fragment)?,
            ..Self::default()
        };
        if !rest.starts_with('/') && !scheme.is_empty() {
            rest.clone_into(&mut url.opaque);
            return Some(url);
        } else if rest.split('/').next()?.contains(':') {
            return None;
        }
        if let Some(after) = rest
            .strip_prefix("//")
            .filter(|after| !scheme.is_empty() || !after.starts_with('/'))
        {
            let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            let (user, name) = authority.rsplit_once('@').unwrap_or(("", authority));
            (url.userinfo, url.host, rest) = (userinfo(user)?, host(name)?, path);
        }
        url.path = unescape(rest)?;
        Some(url)
    }

    /// The host, without its port or its brackets.
    pub(crate) fn hostname(&self) -> &[u8] {
        let digits = self
            .host
            .iter()
            .rev()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let name = self.host[..self.host.len() - digits]
            .strip_suffix(b":")
            .unwrap_or(&self.host);
        name.strip_prefix(b"[")
            .and_then(|inner| inner.strip_suffix(b"]"))
            .unwrap_or(name)
    }

    pub(crate) fn join(&self) -> String {
        let part = |before: &str, text: &str, after: &str| match text {
            "" => String::new(),
            _ => [before, text, after].concat(),
        };
        let mut out = part("", &self.scheme, ":");
        if self.opaque.is_empty() {
            let authority = part("", &self.userinfo, "@") + &escape(&self.host, IN_HOST);
            let path = if self.path == b"*" {
                "*".to_owned()
            } else {
                escape(&self.path, IN_PATH)
            };
            if !authority.is_empty() || !out.is_empty() && !path.is_empty() {
                out = out + "//" + &authority;
            }
            if !self.host.is_empty() && !path.is_empty() && !path.starts_with('/') {
                out.push('/');
            } else if out.is_empty()
                && path
                    .split('/')
                    .next()
                    .is_some_and(|first| first.contains(':'))
            {
                out.push_str("./");
            }
            out.push_str(&path);
        }
        out + &self.opaque
            + &part("?", &self.query, "")
            + &part("#", &escape(&self.fragment, IN_FRAGMENT), "")
    }
}
