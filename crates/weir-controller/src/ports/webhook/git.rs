//! What a push to Git is about, and which GitRepository objects follow that.

use serde::Deserialize;
use weir_api::{GitReference, GitRepositorySpec};

use crate::runtime::undecoded::Undecoded;

/// The few fields that matter. GitLab has a `project`, and the others a `repository`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Push {
    #[serde(rename = "ref")]
    reference: Option<String>,
    repository: Option<Repository>,
    project: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    #[serde(alias = "path_with_namespace")]
    full_name: Option<String>,
}

impl Push {
    /// By the path alone, since a host often has another name inside the cluster. A needless
    /// fetch does no harm.
    pub(super) fn moves(&self, followed: &Followed) -> bool {
        let repository = self.project.as_ref().or(self.repository.as_ref());
        let name = repository.and_then(|repository| repository.full_name.as_ref());
        name.zip(self.reference.as_ref())
            .is_some_and(|(name, reference)| {
                followed.url.ends_with(&format!("/{}", name.to_lowercase()))
                    && match &followed.reference {
                        Some(name) => name == reference,
                        None => reference.starts_with("refs/tags/"),
                    }
            })
    }
}

#[derive(PartialEq)]
pub(super) struct Followed {
    /// In lower case, without `.git`.
    url: String,
    /// With none, every tag.
    reference: Option<String>,
}

impl Followed {
    /// Nothing, if no push can change the source.
    pub(super) fn of(source: Undecoded) -> Option<Self> {
        let spec = GitRepositorySpec::deserialize(&source.spec).ok()?;
        let GitReference {
            commit,
            name,
            tag,
            semver,
            branch,
        } = spec.reference.unwrap_or_default();
        let set = |field: Option<String>| field.filter(|text| !text.is_empty());
        if spec.suspend || set(commit).is_some() {
            return None;
        }
        let branch = format!("refs/heads/{}", set(branch).as_deref().unwrap_or("master"));
        let url = spec.url.to_lowercase();
        Some(Self {
            url: url
                .trim_end_matches('/')
                .trim_end_matches(".git")
                .to_owned(),
            reference: set(name)
                .or(set(tag).map(|tag| format!("refs/tags/{tag}")))
                .or(set(semver).is_none().then_some(branch)),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Followed, Push};

    fn moves(url: &str, reference: Value, pushed: &str) -> bool {
        let source =
            json!({"metadata": {}, "spec": {"interval": "1m", "url": url, "ref": reference}});
        let push = json!({"ref": pushed, "repository": {"full_name": "Team/fleet"}});
        let push = serde_json::from_value::<Push>(push).unwrap();
        Followed::of(serde_json::from_value(source).unwrap())
            .is_some_and(|followed| push.moves(&followed))
    }

    #[test]
    fn a_repository_is_known_under_any_of_its_urls() {
        for (url, expected) in [
            ("https://example.com/team/Fleet", true),
            ("ssh://git@example.com:2222/Team/fleet.git", true),
            ("http://gitea.git.svc:3000/sub/team/fleet.git/", true),
            ("https://example.com/other-team/fleet", false),
            ("https://example.com/team/fleet-2", false),
        ] {
            assert_eq!(
                moves(url, Value::Null, "refs/heads/master"),
                expected,
                "{url}"
            );
        }
    }

    #[test]
    fn only_the_reference_that_is_fetched_counts() {
        for (reference, pushed, expected) in [
            (json!({"branch": "main"}), "refs/heads/main", true),
            (json!({"branch": "main"}), "refs/heads/topic", false),
            (json!({"branch": "main"}), "refs/tags/main", false),
            (
                json!({"branch": "main", "tag": "v1"}),
                "refs/heads/main",
                false,
            ),
            (json!({"tag": "v1", "semver": "*"}), "refs/tags/v2", false),
            (json!({"tag": "v1"}), "refs/tags/v1", true),
            (json!({"tag": "", "semver": "1.x"}), "refs/tags/1.2.0", true),
            (
                json!({"name": "refs/heads/a", "tag": "v1"}),
                "refs/heads/a",
                true,
            ),
            (
                json!({"branch": "main", "commit": "abc"}),
                "refs/heads/main",
                false,
            ),
        ] {
            let found = moves("https://example.com/team/fleet", reference.clone(), pushed);
            assert_eq!(found, expected, "{reference} {pushed}");
        }
    }
}
