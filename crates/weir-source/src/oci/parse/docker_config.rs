//! The logins of a pull Secret, and which of them is for a repository.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;

use super::name::Name;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// One entry of `auths`.
pub(crate) struct Auth {
    host: String,
    /// With no `/` before it.
    path: String,
    fields: Value,
}

/// The entries of a `.dockerconfigjson`, or of a `.dockercfg`, which lacks the level `auths`.
/// An error quotes nothing of the file.
pub(crate) fn parse(text: &str) -> Result<Vec<Auth>, String> {
    let file: Value = serde_json::from_str(text).map_err(|error| {
        format!(
            "it is not valid JSON, at line {} column {}",
            error.line(),
            error.column()
        )
    })?;
    let auths = field(&file, "auths").unwrap_or(&file).as_object();
    let auths = auths
        .into_iter()
        .flatten()
        .filter(|(_, its)| its.is_object());
    Ok(auths
        .map(|(key, fields)| Auth::new(key, fields.clone()))
        .collect())
}

/// The one with the longest path, then with a host that is spelt out, then the first.
pub(crate) fn best_for<'a>(auths: &'a [Auth], name: &Name) -> Option<&'a Auth> {
    let fits = |auth: &&Auth| auth.has_host_of(name) && name.path.starts_with(&auth.path);
    let fitting = auths.iter().rev().filter(fits);
    fitting.max_by_key(|auth| (auth.path.len(), !auth.host.contains('*')))
}

impl Auth {
    fn new(key: &str, fields: Value) -> Self {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest);
        let (host, path) = key.split_once('/').unwrap_or((key, ""));
        let api = path.strip_prefix("v1/").or(path.strip_prefix("v2/"));
        Self {
            host: host.to_ascii_lowercase(),
            path: api.unwrap_or(path).into(),
            fields,
        }
    }

    /// A `*` stands for any part of one label. Ports must be equal.
    pub(crate) fn has_host_of(&self, name: &Name) -> bool {
        let ((globs, port), (labels, own_port)) = (labels(&self.host), labels(&name.host));
        port == own_port
            && globs.len() == labels.len()
            && globs
                .iter()
                .zip(labels)
                .all(|(glob, label)| matches(glob, label))
    }

    /// A field that is not empty.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        let text = field(&self.fields, name)?.as_str()?;
        (!text.is_empty()).then_some(text)
    }

    /// `username:password`, from `auth` or else from the two fields.
    pub(crate) fn pair(&self) -> Result<Option<[Vec<u8>; 2]>, &'static str> {
        let Some(auth) = self.text("auth") else {
            let pair = self.text("username").zip(self.text("password"));
            return Ok(pair.map(|(username, password)| [username.into(), password.into()]));
        };
        const INVALID: &str = "'auth' must be the base64 of 'username:password'";
        // `base64` breaks long lines.
        let pair = BASE64.decode(String::from_iter(auth.split_whitespace()));
        let pair = pair.map_err(|_| INVALID)?;
        let colon = pair.iter().position(|&byte| byte == b':').ok_or(INVALID)?;
        Ok(Some([pair[..colon].into(), pair[colon + 1..].into()]))
    }
}

/// Go reads the names of fields in any case.
fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let mut fields = object.as_object()?.iter();
    Some(fields.find(|(key, _)| key.eq_ignore_ascii_case(name))?.1)
}

fn labels(host: &str) -> (Vec<&str>, &str) {
    let host = match host {
        "docker.io" | "registry-1.docker.io" => "index.docker.io",
        host => host,
    };
    let split = host.rsplit_once(':').filter(|_| !host.ends_with(']'));
    let (host, port) = split.unwrap_or((host, ""));
    (host.split('.').collect(), port)
}

fn matches(glob: &str, label: &str) -> bool {
    let mut parts = glob.split('*');
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back());
    let Some(last) = last else {
        return glob == label;
    };
    let middle = label
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_entry_is_chosen() {
        let keys = [
            "a.example",
            "*.example",
            "https://a.example/v2/team/",
            "eu-*-1.b.example:5000",
            "https://index.docker.io/v1/",
        ];
        let auths = keys.map(|key| (key.to_owned(), serde_json::json!({"Username": key})));
        let auths = parse(&Value::from_iter(auths).to_string()).unwrap();
        for (repository, expected) in [
            ("a.example/app", Some(0)),
            ("a.example/teams/app", Some(0)),
            ("b.example/team/app", Some(1)),
            ("a.example/team/app", Some(2)),
            ("eu-west-1.b.example:5000/app", Some(3)),
            ("registry-1.docker.io/team/app", Some(4)),
            ("eu-1.b.example:5000/app", None),
            ("eu-west-1.b.example/app", None),
            ("a.example.org/app", None),
            ("x.a.example/app", None),
        ] {
            let name = Name::of_artifact(&format!("oci://{repository}")).unwrap();
            let found = best_for(&auths, &name).and_then(|auth| auth.text("username"));
            assert_eq!(found, expected.map(|index| keys[index]), "{repository}");
        }
    }
}
