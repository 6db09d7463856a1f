//! Links to commits and lines, at the web site of a Git repository.

use std::ops::Range;

use url::Url;
use weir_api::kinds::{GIT_REPOSITORY, HELM_CHART};
use weir_status::Id;

use crate::fleet::Fleet;
use crate::text;

/// A repository's page. It has nothing of the login in the repository's URL.
#[derive(Clone, Debug)]
pub(crate) struct GitHost(Url);

/// A commit of a repository.
pub(crate) struct Files {
    host: GitHost,
    commit: String,
    /// That of a chart, for which its name stands in a message.
    folder: Option<String>,
}

enum Style {
    Azure,
    Bitbucket,
    Gitea,
    GitLab,
    /// Which most others take too.
    GitHub,
}

/// The hash in a revision such as `main@sha1:4f2a…`.
pub(crate) fn commit_of(revision: &str) -> Option<&str> {
    let hash = revision.rsplit([':', '/']).next()?;
    (hash.len() >= 40 && hash.bytes().all(|it| it.is_ascii_hexdigit())).then_some(hash)
}

/// An address without its login and its query, either of which may be a secret.
pub(crate) fn without_login(address: &str) -> String {
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + 3));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let whole = format!("{scheme}{host}{path}");
    whole
        .split(['?', '#'])
        .next()
        .unwrap_or_default()
        .to_owned()
}

impl GitHost {
    pub(crate) fn new(repository: &str) -> Option<Self> {
        let url = Url::parse(&without_login(repository)).ok()?;
        let (host, path) = (url.host_str()?, url.path().trim_matches('/'));
        let path = path.strip_suffix(".git").unwrap_or(path);
        let page = match (url.scheme(), Vec::from_iter(path.split('/')).as_slice()) {
            ("ssh", ["v3", organisation, project, name]) if host == "ssh.dev.azure.com" => {
                format!("https://dev.azure.com/{organisation}/{project}/_git/{name}")
            }
            ("ssh", _) => format!("https://{host}/{path}"),
            ("http" | "https", _) => format!("{}/{path}", url.origin().ascii_serialization()),
            _ => return None,
        };
        Url::parse(&page).ok().map(Self)
    }

    /// That of the GitRepository which `id` is, or is made from.
    pub(crate) fn of(fleet: &Fleet, id: &Id) -> Option<Self> {
        let source = fleet
            .line_of_sources(id)
            .find(|it| it.kind == GIT_REPOSITORY.name)?;
        Self::new(text(&fleet.object(source)?.data["spec"]["url"]))
    }

    fn style(&self) -> Style {
        match self.0.host_str().unwrap_or_default() {
            _ if self.0.path().contains("/_git/") => Style::Azure,
            "bitbucket.org" => Style::Bitbucket,
            host if host.contains("gitlab") => Style::GitLab,
            host if ["codeberg", "forgejo", "gitea"]
                .iter()
                .any(|it| host.contains(it)) =>
            {
                Style::Gitea
            }
            _ => Style::GitHub,
        }
    }

    fn below<'a>(&self, steps: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend(steps);
        }
        url
    }

    pub(crate) fn commit(&self, revision: &str) -> Option<Url> {
        let lead: &[_] = match self.style() {
            Style::Bitbucket => &["commits"],
            Style::GitLab => &["-", "commit"],
            _ => &["commit"],
        };
        Some(self.below(lead.iter().copied().chain([commit_of(revision)?])))
    }
}

impl Files {
    /// Those that the latest messages of `id` speak of.
    pub(crate) fn of(fleet: &Fleet, id: &Id) -> Option<Self> {
        let line = Vec::from_iter(fleet.line_of_sources(id));
        let status = |id| fleet.object(id).map(|it| &it.data["status"]);
        let chart = line.iter().find(|it| it.kind == HELM_CHART.name);
        let chart = chart.and_then(|it| fleet.object(it));
        let revisions = [
            chart.map(|it| &it.data["status"]["observedSourceArtifactRevision"]),
            status(id).map(|it| &it["lastAttemptedRevision"]),
            status(line.last()?).map(|it| &it["artifact"]["revision"]),
        ];
        let mut revisions = revisions.into_iter().flatten();
        Some(Self {
            host: GitHost::of(fleet, id)?,
            commit: revisions.find_map(|it| commit_of(text(it)))?.to_owned(),
            folder: chart.map(|it| text(&it.data["spec"]["chart"]).to_owned()),
        })
    }

    /// Those of another revision, if that is a commit.
    pub(crate) fn at(self, revision: &str) -> Self {
        Self {
            commit: commit_of(revision).map_or(self.commit, str::to_owned),
            ..self
        }
    }

    pub(crate) fn line(&self, file: &str, line: u32) -> Url {
        let file = match (&self.folder, file.split_once('/')) {
            (Some(folder), _)
                if file.starts_with(&format!("{}/", folder.trim_matches(['.', '/']))) =>
            {
                file.to_owned()
            }
            (Some(folder), Some((first, rest))) if first != "templates" => {
                format!("{folder}/{rest}")
            }
            (Some(folder), _) => format!("{folder}/{file}"),
            (None, _) => file.to_owned(),
        };
        let steps = file.split('/').filter(|it| !["", "."].contains(it));
        let (lead, mark): (&[_], _) = match self.host.style() {
            Style::Azure => {
                let mut url = self.host.0.clone();
                url.query_pairs_mut()
                    .append_pair("path", &format!("/{}", Vec::from_iter(steps).join("/")))
                    .append_pair("version", &format!("GC{}", self.commit))
                    .append_pair("line", &line.to_string())
                    .append_pair("lineEnd", &line.saturating_add(1).to_string())
                    .extend_pairs([("lineStartColumn", "1"), ("lineEndColumn", "1")]);
                return url;
            }
            Style::Bitbucket => (&["src"], "lines-"),
            Style::Gitea => (&["src", "commit"], "L"),
            Style::GitLab => (&["-", "blob"], "L"),
            Style::GitHub => (&["blob"], "L"),
        };
        let mut url = (self.host).below(lead.iter().copied().chain([&*self.commit]).chain(steps));
        url.set_fragment(Some(&format!("{mark}{line}")));
        url
    }
}

/// Each `file:line` of a message: where it stands, and its two parts.
pub(crate) fn places(message: &str) -> impl Iterator<Item = (Range<usize>, &str, u32)> {
    const ENDINGS: [&str; 7] = [
        ".yaml",
        ".yml",
        ".json",
        ".tpl",
        ".txt",
        ".env",
        "Kustomization",
    ];
    message.match_indices(':').filter_map(|(colon, _)| {
        let is_in_path = |c: char| c.is_alphanumeric() || "/._-+@~".contains(c);
        let start = message[..colon].trim_end_matches(is_in_path).len();
        let (file, rest) = (&message[start..colon], &message[colon + 1..]);
        let digits = rest.len() - rest.trim_start_matches(|c: char| c.is_ascii_digit()).len();
        let is_file = ENDINGS.iter().any(|it| file.ends_with(it)) && !file.starts_with(['/', '.']);
        let line = rest[..digits].parse().ok().filter(|_| is_file)?;
        Some((start..colon + 1 + digits, file, line))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(repository: &str, folder: Option<&str>) -> Option<String> {
        let files = Files {
            host: GitHost::new(repository)?,
            commit: "c0".into(),
            folder: folder.map(Into::into),
        };
        Some(files.line("web/a b.yaml", 7).into())
    }

    #[test]
    fn each_host_has_its_form_and_none_gets_the_login() {
        for (repository, expected) in [
            (
                "https://me:pw@github.com/o/r.git",
                "https://github.com/o/r/blob/c0/web/a%20b.yaml#L7",
            ),
            (
                "ssh://git@gitlab.com:2222/o/g/r",
                "https://gitlab.com/o/g/r/-/blob/c0/web/a%20b.yaml#L7",
            ),
            (
                "ssh://git@bitbucket.org/o/r",
                "https://bitbucket.org/o/r/src/c0/web/a%20b.yaml#lines-7",
            ),
            (
                "https://codeberg.org/o/r/?key=pw",
                "https://codeberg.org/o/r/src/commit/c0/web/a%20b.yaml#L7",
            ),
            (
                "ssh://git@ssh.dev.azure.com/v3/o/p/r",
                "https://dev.azure.com/o/p/_git/r?path=%2Fweb%2Fa+b.yaml&version=GCc0&line=7&lineEnd=8&lineStartColumn=1&lineEndColumn=1",
            ),
        ] {
            assert_eq!(link(repository, None).as_deref(), Some(expected));
        }
        assert_eq!(link("javascript://a/%0Aalert(1)", None), None);
        assert_eq!(
            link("http://git:8080/r", Some("./charts/shop")).unwrap(),
            "http://git:8080/r/blob/c0/charts/shop/a%20b.yaml#L7"
        );
    }

    #[test]
    fn only_files_of_a_repository_are_places() {
        let message =
            "é(apps/web.yaml:7) image web:1, example.com:443, /tmp/x.yaml:3, t.tpl:12:5: a.yaml:";
        let found =
            Vec::from_iter(places(message).map(|(at, file, line)| (&message[at], file, line)));
        assert_eq!(
            found,
            [
                ("apps/web.yaml:7", "apps/web.yaml", 7),
                ("t.tpl:12", "t.tpl", 12)
            ]
        );
    }
}
