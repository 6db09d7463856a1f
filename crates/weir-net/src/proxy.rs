//! Proxies, and the one that the environment gives an address.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::no_proxy;

/// An HTTP, HTTPS or SOCKS5 proxy. It has no `Debug`, since its URL may hold a password.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Proxy {
    url: Url,
}

impl Proxy {
    /// Reads an `http://`, `https://` or `socks5://` URL.
    pub fn parse(text: &str) -> Option<Self> {
        let mut url = Url::parse(text).ok().filter(Url::has_host)?;
        match url.scheme() {
            "http" | "https" => {}
            // Go leaves names to a SOCKS proxy under either spelling.
            "socks5" | "socks5h" => url.set_scheme("socks5h").ok()?,
            _ => return None,
        }
        Some(Self { url })
    }

    /// That of `HTTPS_PROXY`, `HTTP_PROXY` or, for SSH, `ALL_PROXY`, unless `NO_PROXY` names the host.
    pub fn from_env(target: &Url) -> Option<Self> {
        Self::choose(target, |name| std::env::var(name).ok())
    }

    fn choose(target: &Url, environment: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let set = |name: &str| environment(name).filter(|value| !value.is_empty());
        let variable = |name: &str| set(name).or_else(|| set(&name.to_lowercase()));
        let host = host(target).to_lowercase();
        let is_loopback = host == "localhost"
            || no_proxy::address(&host).is_some_and(|address| address.is_loopback());
        let proxy = match target.scheme() {
            "ssh" => Self::parse(&variable("ALL_PROXY")?).filter(Self::is_socks)?,
            _ if is_loopback => return None,
            "https" => Self::parse_loosely(&variable("HTTPS_PROXY")?)?,
            _ => Self::parse_loosely(&variable("HTTP_PROXY")?)?,
        };
        let port = target.port_or_known_default().unwrap_or(22);
        let exempt = variable("NO_PROXY").unwrap_or_default();
        (!no_proxy::names(&exempt, &host, port)).then_some(proxy)
    }

    fn parse_loosely(text: &str) -> Option<Self> {
        match text.contains("://") {
            true => Self::parse(text),
            false => Self::parse(&format!("http://{text}")),
        }
    }

    /// Replaces the credentials of its URL.
    pub fn sign_in(&mut self, username: &[u8], password: Option<&[u8]>) {
        use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
        let encode = |bytes| percent_encode(bytes, NON_ALPHANUMERIC).to_string();
        // These fail only for a URL with no host.
        let _ = self.url.set_username(&encode(username));
        let _ = self.url.set_password(password.map(encode).as_deref());
    }

    /// Its URL, credentials included.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Whether it speaks SOCKS5.
    pub fn is_socks(&self) -> bool {
        self.url.scheme() == "socks5h"
    }

    /// Where it listens. An IPv6 address has no brackets.
    pub fn host_and_port(&self) -> (&str, u16) {
        let port = self.url.port_or_known_default().unwrap_or(1080);
        (host(&self.url), port)
    }

    /// The username and the password, if it has either.
    pub fn credentials(&self) -> Option<(String, String)> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (username, password) = (self.url.username(), self.url.password());
        (!username.is_empty() || password.is_some())
            .then(|| (decode(username), decode(password.unwrap_or_default())))
    }
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

/// The start of a client that goes through `proxy`, or else as the environment says.
pub fn http_client(tls: rustls::ClientConfig, proxy: Option<Proxy>) -> reqwest::ClientBuilder {
    let choose = move |target: &Url| {
        let proxy = proxy.clone().or_else(|| Proxy::from_env(target));
        proxy.map(|proxy| proxy.url)
    };
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .proxy(reqwest::Proxy::custom(choose))
}

#[cfg(test)]
mod tests {
    use super::Proxy;

    #[test]
    fn each_scheme_has_its_variable() {
        for (environment, target, expected) in [
            ("ALL_PROXY=socks5://p", "https://a", ""),
            ("ALL_PROXY=http://p", "http://a", ""),
            ("all_proxy=socks5://p", "ssh://a", "socks5h://p"),
            ("ALL_PROXY=http://p", "ssh://a", ""),
            ("HTTPS_PROXY=socks5://p", "ssh://a", ""),
            ("ALL_PROXY=socks5://p NO_PROXY=a:22", "ssh://A", ""),
            ("HTTP_PROXY=p:3128", "http://a", "http://p:3128/"),
            ("HTTP_PROXY=p", "https://a", ""),
            ("HTTPS_PROXY=p https_proxy=q", "https://a", "http://p/"),
            ("HTTPS_PROXY= https_proxy=q", "https://a", "http://q/"),
            ("HTTPS_PROXY=p no_proxy=a:443,", "https://a", ""),
            ("HTTPS_PROXY=p", "https://localhost:6443", ""),
            ("HTTPS_PROXY=p", "https://127.0.0.2", ""),
            ("HTTPS_PROXY=p", "https://[::1]", ""),
        ] {
            let variable = |name: &str| {
                let mut pairs = environment.split(' ').flat_map(|pair| pair.split_once('='));
                Some(pairs.find(|(key, _)| *key == name)?.1.to_owned())
            };
            let proxy = Proxy::choose(&target.parse().unwrap(), variable);
            let found = proxy.as_ref().map_or("", |proxy| proxy.url.as_str());
            assert_eq!(found, expected, "{environment} {target}");
        }
    }
}
