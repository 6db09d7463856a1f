//! The names of repositories, tags and digests. One that passes is safe in a URL's path.

use std::fmt;

const DOCKER_HUB: &str = "index.docker.io";

/// A repository.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    /// In lower case, with the port if one is written.
    pub(crate) host: String,
    pub(crate) path: String,
}

impl Name {
    /// An OCIRepository's URL. As for Docker, a first part with no dot or port is not a host.
    pub(crate) fn of_artifact(url: &str) -> Result<Self, String> {
        let text = without_scheme(url)?;
        match text.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => {
                Self::new(host, path)
            }
            _ => Self::new(DOCKER_HUB, text),
        }
    }

    /// A chart under a HelmRepository's URL, which always starts with its host.
    pub(crate) fn of_chart(url: &str, chart: &str) -> Result<Self, String> {
        let text = without_scheme(url)?;
        let (host, folder) = text.split_once('/').unwrap_or((text, ""));
        Self::new(host, &format!("{folder}/{chart}"))
    }

    fn new(host: &str, path: &str) -> Result<Self, String> {
        let in_host = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
        if !host.chars().all(in_host) || url::Url::parse(&format!("https://{host}")).is_err() {
            return Err("URL has no valid host".into());
        }
        if let Some((_, tag)) = path.split_once(':') {
            return Err(format!("URL must not contain a tag; remove ':{tag}'"));
        }
        let parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
        let mut parts: Vec<_> = parts.collect();
        let in_path = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-' | '.');
        let is_valid = |part: &&str| *part != ".." && part.chars().all(in_path);
        if parts.is_empty() || path.len() > 255 || !parts.iter().all(is_valid) {
            return Err(
                "a repository's name has up to 255 lower-case letters, digits and '_-./'".into(),
            );
        }
        let host = match host.to_ascii_lowercase() {
            host if host == "docker.io" => DOCKER_HUB.into(),
            host => host,
        };
        if host == DOCKER_HUB && parts.len() == 1 {
            parts.insert(0, "library");
        }
        Ok(Self {
            host,
            path: parts.join("/"),
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

fn without_scheme(url: &str) -> Result<&str, &'static str> {
    match url.strip_prefix("oci://") {
        None => Err("URL must be in format 'oci://<domain>/<org>/<repo>'"),
        Some(text) if text.contains('@') => Err("URL must not contain a digest or credentials"),
        Some(text) => Ok(text),
    }
}

pub(crate) fn is_tag(text: &str) -> bool {
    let in_tag = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    (1..=128).contains(&text.len()) && !text.starts_with(['.', '-']) && text.chars().all(in_tag)
}

pub(crate) fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128))
            && hex.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
    })
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn urls_name_the_repositories_that_flux_takes_them_for() {
        for (url, expected) in [
            (
                "oci://Registry.example:5000/a/b/",
                "registry.example:5000/a/b",
            ),
            ("oci://[::1]:5000/app", "[::1]:5000/app"),
            ("oci://localhost/app", "localhost/app"),
            ("oci://docker.io/app", "index.docker.io/library/app"),
            ("oci://team/app", "index.docker.io/team/app"),
            (
                "oci://a.example/app:1.0",
                "URL must not contain a tag; remove ':1.0'",
            ),
            (
                "oci://me:secret@a.example/app",
                "URL must not contain a digest",
            ),
            ("oci://a.example:port/app", "URL has no valid host"),
            ("oci://a.example/a/../b", "a repository's name"),
            ("oci://a.example/App?x", "a repository's name"),
            ("https://a.example/app", "URL must be in format"),
        ] {
            let found = Name::of_artifact(url).map_or_else(|error| error, |name| name.to_string());
            assert!(found.starts_with(expected), "{url}: {found}");
        }
        let chart = Name::of_chart("oci://registry", "app").unwrap();
        assert_eq!(chart.to_string(), "registry/app");
    }
}
