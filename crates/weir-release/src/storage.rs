//! A release's revisions, each in a Secret as Helm keeps it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde_json::{Value, json};
use weir_apply::{Cluster, ObjectRef, OwnerKind, Verb, Writer};

use crate::{Address, Error, Note, Record, Status};

const NOTE: &str = "weir.gitops/action";
/// Helm sets these anew for each revision, and passes all others on.
const OWN_LABELS: [&str; 6] = [
    "name",
    "owner",
    "status",
    "version",
    "createdAt",
    "modifiedAt",
];

/// One revision.
#[derive(Clone)]
pub struct Revision {
    /// What Helm knows of it.
    pub record: Record,
    /// What weir knows besides, if it wrote it last.
    pub note: Option<Note>,
    /// The Secret's.
    metadata: Value,
}

impl Revision {
    /// One that is not stored yet.
    pub fn new(record: Record, note: Option<Note>) -> Self {
        let metadata = Value::Null;
        Self {
            record,
            note,
            metadata,
        }
    }

    /// When it was last written, by its writer's clock.
    pub fn written(&self) -> Option<Timestamp> {
        let labels = &self.metadata["labels"];
        let seconds = labels["modifiedAt"]
            .as_str()
            .or(labels["createdAt"].as_str());
        let labelled = seconds.and_then(|text| Timestamp::from_second(text.parse().ok()?).ok());
        labelled.or_else(|| Some(self.record.info.last_deployed?.timestamp()))
    }

    /// The UID of its Secret.
    pub fn uid(&self) -> &str {
        self.metadata["uid"].as_str().unwrap_or_default()
    }
}

/// The revisions of one release. Only the latest is read unless another is asked for.
pub struct Storage {
    cluster: Cluster,
    address: Address,
    /// As their labels tell.
    statuses: BTreeMap<i64, Status>,
    /// `statuses` lacks the revisions below this one, if it is set.
    unlisted_below: Option<i64>,
    loaded: BTreeMap<i64, Revision>,
}

impl Storage {
    /// Reads the latest revision. That takes one request and not two if it is `expected` or later.
    pub async fn open(
        cluster: &Cluster,
        address: Address,
        expected: Option<i64>,
    ) -> Result<Self, Error> {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        if !address.name.chars().all(is_allowed) {
            return Err(Error::Name(address.name));
        }
        let mut storage = Self {
            cluster: cluster.clone(),
            address,
            statuses: BTreeMap::new(),
            unlisted_below: Some(i64::MAX),
            loaded: BTreeMap::new(),
        };
        if let Some(expected) = expected.filter(|it| *it > 0) {
            storage.read_from(expected).await?;
        }
        if storage.loaded.is_empty() {
            storage.list_older().await?;
            for version in Vec::from_iter(storage.statuses.keys().rev().copied()) {
                if storage.load(version).await?.is_some() {
                    break;
                }
            }
        }
        Ok(storage)
    }

    /// Finds the revisions from `first` on, and reads the latest of them.
    async fn read_from(&mut self, first: i64) -> Result<(), Error> {
        let selector = format!("{},version>{}", self.selector(), first - 1);
        let listed = self.cluster.list(&self.secret(0), &selector).await;
        let mut list = listed.map_err(|error| Error::Storage("list", error))?;
        let mut found = BTreeMap::new();
        for live in list["items"].as_array_mut().into_iter().flatten() {
            if let Some((version, status)) = self.labelled(&live["metadata"]) {
                self.statuses.insert(version, status);
                found.insert(version, live);
            }
        }
        if let Some((version, live)) = found.pop_last()
            && let Some(latest) = decode(live.take())
        {
            self.loaded.insert(version, latest);
            self.unlisted_below = (first > 1).then_some(first);
        }
        Ok(())
    }

    /// Makes `statuses` complete. A revision that another has added since is left out, so that a
    /// write conflicts with it.
    async fn list_older(&mut self) -> Result<(), Error> {
        let Some(bound) = self.unlisted_below else {
            return Ok(());
        };
        let (like, selector) = (self.secret(0), self.selector());
        let listed = self.cluster.list_metadata(&like, &selector).await;
        for metadata in listed.map_err(|error| Error::Storage("list", error))? {
            let older = self
                .labelled(&metadata)
                .filter(|(version, _)| *version < bound);
            self.statuses.extend(older);
        }
        self.unlisted_below = None;
        Ok(())
    }

    fn selector(&self) -> String {
        format!("owner=helm,name={}", self.address.name)
    }

    /// The number and status of a Secret's revision. A copy that someone keeps under another name is none.
    fn labelled(&self, metadata: &Value) -> Option<(i64, Status)> {
        let label = |key: &str| metadata["labels"][key].as_str().unwrap_or_default();
        let version = label("version").parse().ok()?;
        let status = label("status").parse().unwrap_or(Status::Unknown);
        (metadata["name"] == self.secret(version).name).then_some((version, status))
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The cluster, as the release's identity.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The Secret of a revision.
    pub fn secret(&self, version: i64) -> ObjectRef {
        let Address { namespace, name } = &self.address;
        let name = format!("sh.helm.release.v1.{name}.v{version}");
        ObjectRef::new("v1", "Secret", namespace, &name)
    }

    /// The highest revision.
    pub fn latest(&self) -> Option<&Revision> {
        self.loaded.values().next_back()
    }

    /// The number of a new revision.
    pub fn next_version(&self) -> i64 {
        self.statuses
            .keys()
            .next_back()
            .map_or(1, |last| last.saturating_add(1))
    }

    /// [`latest`](Self::latest), to be edited and then [saved](Self::save).
    pub fn latest_mut(&mut self) -> Option<&mut Revision> {
        self.loaded.values_mut().next_back()
    }

    /// Reads a revision, unless it has been read. Like Helm, it passes over one that is damaged.
    pub async fn load(&mut self, version: i64) -> Result<Option<&Revision>, Error> {
        if self.unlisted_below.is_some_and(|bound| version < bound) {
            self.list_older().await?;
        }
        if self.statuses.contains_key(&version) && !self.loaded.contains_key(&version) {
            let secret = self.secret(version);
            let found = self.cluster.get(&secret).await;
            match found
                .map_err(|error| Error::Storage("read", error))?
                .map(decode)
            {
                Some(Some(revision)) => drop(self.loaded.insert(version, revision)),
                Some(None) => drop(self.statuses.insert(version, Status::Unknown)),
                None => drop(self.statuses.remove(&version)),
            }
        }
        Ok(self.loaded.get(&version))
    }

    /// The revisions whose objects may exist, oldest first: the last one that was deployed, and all after it.
    pub async fn lineage(&mut self) -> Result<Vec<&Revision>, Error> {
        self.list_older().await?;
        let mut versions = Vec::new();
        for (version, status) in self.statuses.clone().into_iter().rev() {
            let note = self.load(version).await?.and_then(|it| it.note.as_ref());
            match status {
                Status::Uninstalled if note.is_some_and(|it| it.leaves_predecessor) => continue,
                Status::Uninstalled => break,
                _ => versions.push(version),
            }
            if matches!(status, Status::Deployed | Status::Superseded) {
                break;
            }
        }
        let oldest_first = versions.iter().rev();
        Ok(oldest_first.filter_map(|it| self.loaded.get(it)).collect())
    }

    /// Stores a new latest revision, which fails if another has been quicker. Before that, the
    /// oldest are deleted to leave `most` in all, but for the deployed one.
    pub async fn push(&mut self, mut revision: Revision, most: Option<usize>) -> Result<(), Error> {
        self.list_older().await?;
        let surplus = most.map_or(0, |most| (self.statuses.len() + 1).saturating_sub(most));
        let deployed = self.versions(Status::Deployed).pop();
        let oldest = self.statuses.keys().copied();
        let doomed = Vec::from_iter(oldest.filter(|it| Some(*it) != deployed).take(surplus));
        let inherited = self
            .latest()
            .map(|latest| latest.metadata["labels"].clone());
        revision.metadata = json!({"labels": inherited.unwrap_or_else(|| json!({}))});
        self.write(Verb::Create, revision).await?;
        // Only now, so that the highest number is never free.
        self.delete(doomed).await
    }

    /// Stores the edits to the latest revision, unless another has written it meanwhile.
    pub async fn save(&mut self) -> Result<(), Error> {
        match self.latest().cloned() {
            Some(latest) => self.write(Verb::Replace, latest).await,
            None => Ok(()),
        }
    }

    /// Marks as superseded each deployed revision below the latest.
    pub async fn supersede(&mut self) -> Result<(), Error> {
        self.list_older().await?;
        let latest = self.loaded.keys().next_back().copied();
        for version in self.versions(Status::Deployed) {
            if Some(version) != latest
                && let Some(mut older) = self.load(version).await?.cloned()
            {
                older.record.info.status = Status::Superseded;
                self.write(Verb::Replace, older).await?;
            }
        }
        Ok(())
    }

    /// Deletes every revision, the latest last.
    pub async fn purge(&mut self) -> Result<(), Error> {
        self.list_older().await?;
        self.delete(self.statuses.keys().copied().collect()).await
    }

    /// Takes over the revisions of `other` that it lacks, and deletes them there.
    pub async fn take_from(&mut self, mut other: Self) -> Result<(), Error> {
        self.list_older().await?;
        other.list_older().await?;
        for version in Vec::from_iter(other.statuses.keys().copied()) {
            if !self.statuses.contains_key(&version)
                && let Some(mut moved) = other.load(version).await?.cloned()
            {
                moved.metadata = json!({"labels": moved.metadata["labels"]});
                self.write(Verb::Create, moved).await?;
            }
        }
        other.purge().await
    }

    /// Returns once someone has written or deleted the latest revision.
    pub fn until_rewritten(&self) -> impl Future<Output = ()> + use<> {
        let watched = self.latest().map(|latest| {
            let version = latest.metadata["resourceVersion"]
                .as_str()
                .unwrap_or_default();
            (self.secret(latest.record.version), version.to_owned())
        });
        let cluster = self.cluster.clone();
        async move {
            if let Some((secret, version)) = watched
                && cluster.until_changed(&secret, &version).await.is_ok()
            {
                return;
            }
            // An account may lack the right to watch.
            tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        }
    }

    fn versions(&self, wanted: Status) -> Vec<i64> {
        let all = self
            .statuses
            .iter()
            .filter(|(_, status)| **status == wanted);
        all.map(|(version, _)| *version).collect()
    }

    pub(crate) fn writer(&self) -> Writer<'_> {
        self.cluster.writer(OwnerKind::HelmRelease)
    }

    async fn delete(&mut self, versions: Vec<i64>) -> Result<(), Error> {
        for version in versions {
            let deleted = self.writer().delete(&self.secret(version), None).await;
            deleted.map_err(|error| Error::Storage("delete", error))?;
            self.statuses.remove(&version);
            self.loaded.remove(&version);
        }
        Ok(())
    }

    async fn write(&mut self, verb: Verb, mut revision: Revision) -> Result<(), Error> {
        let (version, status) = (revision.record.version, revision.record.info.status);
        let secret = self.secret(version);
        let body = encode(&secret, &revision, verb)?;
        let written = self.writer().write_briefly(verb, &secret, &body).await;
        let mut written = written.map_err(|error| Error::Storage("write", error))?;
        revision.metadata = written["metadata"].take();
        self.statuses.insert(version, status);
        self.loaded.insert(version, revision);
        Ok(())
    }
}

fn decode(mut live: Value) -> Option<Revision> {
    // The server wrote this base64.
    let data = BASE64_STANDARD.decode(live["data"]["release"].as_str().unwrap_or_default());
    let record = Record::decode(&data.unwrap_or_default());
    let note = live["metadata"]["annotations"][NOTE].as_str();
    Some(Revision {
        record: record.ok()?,
        note: note.and_then(|text| serde_json::from_str(text).ok()),
        metadata: live["metadata"].take(),
    })
}

fn encode(secret: &ObjectRef, revision: &Revision, verb: Verb) -> Result<Value, Error> {
    let record = &revision.record;
    let data = record.encode();
    let data = data.map_err(|error| Error::Record(secret.clone().into(), error))?;
    let mut labels = revision.metadata["labels"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    labels.retain(|key, _| !OWN_LABELS.contains(&key.as_str()));
    let time = if verb == Verb::Create {
        "createdAt"
    } else {
        "modifiedAt"
    };
    let own = [
        ("name", record.name.clone()),
        ("owner", "helm".to_owned()),
        ("status", record.info.status.to_string()),
        ("version", record.version.to_string()),
        (time, Timestamp::now().as_second().to_string()),
    ];
    labels.extend(own.map(|(key, value)| (key.to_owned(), value.into())));
    let mut body = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "helm.sh/release.v1",
        "metadata": {"name": secret.name, "namespace": secret.namespace, "labels": labels},
    });
    body["data"]["release"] = BASE64_STANDARD.encode(data).into();
    for field in ["resourceVersion", "uid"] {
        if let Some(value) = revision.metadata.get(field) {
            body["metadata"][field] = value.clone();
        }
    }
    if let Some(note) = &revision.note {
        body["metadata"]["annotations"][NOTE] = json!(note).to_string().into();
    }
    Ok(body)
}
