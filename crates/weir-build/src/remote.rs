//! The forms in which a kustomization names a directory of a Git repository.

use std::time::Duration;

use crate::paths;

/// The Git repository of a remote base.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Repository {
    /// An `https`, `http`, `ssh` or `file` URL, or `user@host:path`.
    pub url: String,
    /// A branch, a tag, a full ref or a commit; `None` for the remote's `HEAD`.
    pub reference: Option<String>,
    /// Whether its submodules are wanted.
    pub submodules: bool,
    /// How long the fetch may take, if the URL says.
    pub timeout: Option<Duration>,
}

/// A directory of a repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RemoteBase {
    pub(crate) repository: Repository,
    pub(crate) path: String,
    /// Whether the text shows where the repository's name ends, as no plain file's URL does.
    pub(crate) explicit: bool,
}

fn strip_prefix_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        .map(|(_, rest)| rest)
}

pub(crate) fn is_http(text: &str) -> bool {
    ["http://", "https://"]
        .iter()
        .any(|scheme| strip_prefix_any_case(text, scheme).is_some())
}

/// `url` without its password and its query, either of which may be a credential.
pub(crate) fn redacted(url: &str) -> String {
    let url = url.split('?').next().unwrap_or_default();
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    format!(
        "{scheme}://{}",
        &rest[authority.rfind('@').map_or(0, |at| at + 1)..]
    )
}

impl RemoteBase {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let (host, rest) = split_host(strip_prefix_any_case(address, "git::").unwrap_or(address))?;
        let marked = marked_end(rest);
        let end = match marked {
            Some(end) => end,
            None if host == "file://" => rest.len(),
            // Otherwise the name is an owner and a project.
            None => rest.find('/').map(|owner| segment_end(rest, owner + 1))?,
        };
        let (name, path) = (
            &rest[..end],
            paths::join("", rest[end..].trim_start_matches('/')),
        );
        if name.is_empty() || path.split('/').next() == Some("..") {
            return None;
        }
        let parameter = |name: &str| {
            let found = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name);
            found
                .map(|(_, value)| value.into_owned())
                .filter(|value| !value.is_empty())
        };
        let repository = Repository {
            url: host + name,
            timeout: parameter("timeout").and_then(|text| duration(&text)),
            reference: parameter("ref").or_else(|| parameter("version")),
            submodules: !matches!(
                parameter("submodules").as_deref(),
                Some("0" | "f" | "F" | "false" | "False" | "FALSE")
            ),
        };
        let explicit = marked.is_some() && segment_end(rest, end) == end;
        Some(Self {
            repository,
            path,
            explicit,
        })
    }
}

/// A positive number of seconds, or a time such as `1m30s`.
fn duration(text: &str) -> Option<Duration> {
    let text = text.replace("ms", "e-3s");
    let seconds = text.split_inclusive(['h', 'm', 's']).map(|part| {
        let unit = [('h', 3600.0), ('m', 60.0)]
            .into_iter()
            .find(|(unit, _)| part.ends_with(*unit));
        let count: f64 = part.trim_end_matches(['h', 'm', 's']).parse().ok()?;
        Some(count * unit.map_or(1.0, |(_, seconds)| seconds))
    });
    Duration::try_from_secs_f64(seconds.sum::<Option<f64>>()?)
        .ok()
        .filter(|time| !time.is_zero())
}

fn segment_end(text: &str, from: usize) -> usize {
    text[from..]
        .find('/')
        .map_or(text.len(), |slash| from + slash)
}

/// Where `_git/NAME`, `//` or `.git` ends the repository's name.
fn marked_end(path: &str) -> Option<usize> {
    let azure = path
        .find("_git/")
        .map(|marker| segment_end(path, marker + "_git/".len()));
    azure
        .or_else(|| path.find("//"))
        .or_else(|| Some(path.find(".git")? + ".git".len()))
}

/// All that comes before the repository's name, in the form to clone from, and the rest.
fn split_host(address: &str) -> Option<(String, &str)> {
    let mut schemes = ["ssh://", "https://", "http://", "file://"].into_iter();
    let found = schemes.find_map(|scheme| Some((scheme, strip_prefix_any_case(address, scheme)?)));
    let (scheme, rest) = found.unwrap_or(("", address));
    if scheme == "file://" {
        return Some((scheme.to_owned(), rest));
    }
    let is_user = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let (user, rest) = rest.split_at(
        rest.find('@')
            .filter(|at| is_user(&rest[..*at]))
            .map_or(0, |at| at + 1),
    );
    let on_github = strip_prefix_any_case(rest, "github.com")
        .is_some_and(|after| after.starts_with(['/', ':']));
    if scheme.is_empty() && user.is_empty() && !on_github {
        return None;
    }
    let separator = rest.find(|c| c == '/' || c == ':' && scheme.is_empty())?;
    let (host, path) = rest.split_at(separator + 1);
    let start = match on_github {
        true if scheme == "ssh://" || !user.is_empty() => format!("{user}github.com:"),
        true => "https://github.com/".to_owned(),
        false => format!("{scheme}{user}{host}"),
    };
    Some((start, path))
}

/// Whether kustomize takes `text` for a directory of a Git repository, and not for a local path.
pub fn is_remote_base(text: &str) -> bool {
    RemoteBase::parse(text).is_some()
}
