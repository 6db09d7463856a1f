//! `weir.gitops/wait-for`: objects of any kind that must be healthy before an owner runs.

use std::fmt;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use weir_api::kinds;
use weir_apply::{ApiError, Cluster, ObjectRef};

use crate::{Checks, Engine, Identity};

/// The annotation.
pub const WAIT_FOR: &str = "weir.gitops/wait-for";
/// No watch tells of a kind that begins to be served, or of an error that ends.
const POLL: Duration = Duration::from_secs(5);
const MOST: usize = 100;

/// One line of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Awaited {
    /// As it is written.
    pub kind: String,
    /// What follows the kind after a dot, or that of Flux's kind of this name.
    pub group: Option<String>,
    /// The owner's, unless the line names one.
    pub namespace: String,
    /// The name.
    pub name: String,
}

/// Why the annotation cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum BadWait {
    /// The line with this number has another form.
    #[error("line {0} of {WAIT_FOR} is neither Kind/name nor Kind/namespace/name")]
    Line(usize),
    /// It is too long.
    #[error("{WAIT_FOR} names more than {MOST} objects")]
    TooMany,
}

/// What keeps an owner from running.
pub struct Obstacle {
    /// For its Ready condition.
    pub message: String,
    /// Ends when that may have changed.
    pub news: BoxFuture<'static, ()>,
}

impl Awaited {
    /// Reads the annotation of an owner in `namespace`.
    pub fn all_in(text: &str, namespace: &str) -> Result<Vec<Self>, BadWait> {
        let read = |(number, line)| Self::read(line, namespace).ok_or(BadWait::Line(number));
        let all: Vec<_> = lines_of(text)
            .take(MOST + 1)
            .map(read)
            .collect::<Result<_, _>>()?;
        (all.len() <= MOST).then_some(all).ok_or(BadWait::TooMany)
    }

    fn read(line: &str, own_namespace: &str) -> Option<Self> {
        let is_word = |part: &&str| {
            !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || c == ',')
        };
        let (kind, namespace, name) = match Vec::from_iter(line.split('/'))[..] {
            ref parts if !parts.iter().all(is_word) => return None,
            [kind, name] => (kind, own_namespace, name),
            [kind, namespace, name] => (kind, namespace, name),
            _ => return None,
        };
        let (kind, group) = kind
            .split_once('.')
            .map_or((kind, None), |(kind, group)| (kind, Some(group)));
        let of_flux = || {
            kinds::ALL
                .iter()
                .find(|it| it.name.eq_ignore_ascii_case(kind))
        };
        Some(Self {
            kind: kind.to_owned(),
            group: group
                .or_else(|| Some(of_flux()?.group()))
                .map(str::to_owned),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }

    async fn find(&self, cluster: &Cluster) -> Result<Option<ObjectRef>, ApiError> {
        let Some(mut object) = cluster.find_kind(&self.kind, self.group.as_deref()).await? else {
            return Ok(None);
        };
        object.name.clone_from(&self.name);
        if cluster.resource(&object).await?.1 {
            object.namespace.clone_from(&self.namespace);
        }
        Ok(Some(object))
    }
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.kind, self.namespace, self.name)
    }
}

/// The lines of an annotation that say something, each after its number.
pub(crate) fn lines_of(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Cron has `5#2` for the second Friday.
    let lines = text
        .lines()
        .map(|it| it.split(" #").next().unwrap_or_default().trim());
    (1..)
        .zip(lines)
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

impl Engine {
    /// The first object of `annotation` that is not healthy, as the owner's account sees it.
    pub async fn first_obstacle(
        &self,
        identity: Identity<'_>,
        annotation: &str,
        checks: &Checks,
    ) -> Option<Obstacle> {
        let polled = |message| {
            let news = tokio::time::sleep(POLL).boxed();
            Some(Obstacle { message, news })
        };
        let all = match Awaited::all_in(annotation, identity.namespace) {
            Ok(all) => all,
            Err(error) => {
                let (message, news) = (error.to_string(), std::future::pending().boxed());
                return Some(Obstacle { message, news });
            }
        };
        let cluster = match self.access.connect(identity).await {
            Ok(cluster) => cluster,
            Err(error) => return polled(format!("cannot read what {WAIT_FOR} names: {error}")),
        };
        let mut objects = Vec::new();
        for awaited in all {
            match awaited.find(&cluster).await {
                Ok(Some(object)) => objects.push(object),
                Ok(None) => {
                    return polled(format!(
                        "waiting for {awaited}: the cluster has no such kind"
                    ));
                }
                Err(error) => return polled(format!("waiting for {awaited}: {error}")),
            }
        }
        let blocker = cluster.first_unhealthy(objects, &checks.health).await?;
        Some(Obstacle {
            message: format!("waiting for {blocker}"),
            news: async move { cluster.until_news_of(&blocker).await }.boxed(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Awaited;

    #[test]
    fn each_line_names_one_object() {
        let all = Awaited::all_in(
            "Job/a # first\r\n\n  Certificate.cert-manager.io/b/c\nBucket/d",
            "own",
        )
        .unwrap();
        let read = Vec::from_iter(all.iter().map(|it| (it.to_string(), it.group.as_deref())));
        let expected = [
            ("Job/own/a", None),
            ("Certificate/b/c", Some("cert-manager.io")),
            ("Bucket/own/d", Some("source.toolkit.fluxcd.io")),
        ];
        assert_eq!(read, expected.map(|(name, group)| (name.to_owned(), group)));
        for line in [
            "a",
            "Job/",
            "Job/a/b/c",
            "Job/a, Job/b",
            "Job/a Job/b",
            "- Job/a",
        ] {
            let error = Awaited::all_in(&format!("Job/a\n{line}"), "own").unwrap_err();
            assert!(error.to_string().starts_with("line 2 "), "{line}");
        }
    }
}
