//! The documents of a manifest, as objects of one cluster.

use std::collections::HashSet;

use serde_json::Value;
use weir_apply::{ApiError, Cluster, ObjectRef, ReleaseName};

use crate::{Error, Record, parse_manifest};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// A document, and where its object is.
#[derive(Clone)]
pub struct Object {
    /// With the release's namespace if it names none, and with none if its kind has none.
    pub at: ObjectRef,
    /// The document, with that namespace.
    pub body: Value,
}

/// What becomes of a document whose kind the cluster does not serve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unserved {
    /// It is an error.
    Refuse,
    /// It is taken to have a namespace. An old manifest outlives API versions.
    Guess,
}

impl Object {
    /// Places each document. Of two for one object the last counts, as when both are applied.
    pub async fn all_of(
        cluster: &Cluster,
        documents: Vec<Value>,
        namespace: &str,
        unserved: Unserved,
    ) -> Result<Vec<Self>, Error> {
        let (mut objects, mut seen) = (Vec::new(), HashSet::new());
        for mut body in documents.into_iter().rev() {
            let mut at = ObjectRef::of(&body);
            let is_namespaced = match cluster.resource(&at).await {
                Err(ApiError::NoMatch { .. }) if unserved == Unserved::Guess => true,
                found => found.map_err(Error::about(&at))?.1,
            };
            match is_namespaced {
                true if at.namespace.is_empty() => namespace.clone_into(&mut at.namespace),
                true => {}
                false => at.namespace.clear(),
            }
            if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
                match is_namespaced {
                    true => metadata.insert("namespace".to_owned(), at.namespace.as_str().into()),
                    false => metadata.remove("namespace"),
                };
            }
            if at.name.is_empty() || seen.insert(at.inventory_id()) {
                objects.push(Self { at, body });
            }
        }
        objects.reverse();
        Ok(objects)
    }

    /// Those of a record's manifest.
    pub async fn stored_in(
        cluster: &Cluster,
        record: &Record,
        unserved: Unserved,
    ) -> Result<Vec<Self>, Error> {
        let documents = parse_manifest(&record.manifest)?;
        Self::all_of(cluster, documents, &record.namespace, unserved).await
    }

    /// The document as it is sent, with the marks of its release.
    pub fn marked(&self, release: &ReleaseName) -> Value {
        let mut body = self.body.clone();
        let annotations = release
            .annotations()
            .map(|(key, value)| ("annotations", key, value));
        for (carrier, key, value) in [("labels", MANAGED_BY, "Helm")]
            .into_iter()
            .chain(annotations)
        {
            // What is no map is the server's to refuse.
            let metadata = body.get_mut("metadata").and_then(Value::as_object_mut);
            if let Some(entries @ (Value::Object(_) | Value::Null)) =
                metadata.map(|fields| fields.entry(carrier).or_insert(Value::Null))
            {
                entries[key] = value.into();
            }
        }
        body
    }

    /// Whether `live` has all those marks.
    pub(crate) fn is_marked(live: &Value, release: &ReleaseName) -> bool {
        release.is_on(live) && live["metadata"]["labels"][MANAGED_BY] == "Helm"
    }

    /// Whether an uninstall leaves it. Helm asks only for the annotation, and not for its value.
    pub fn is_kept(&self) -> bool {
        let annotations = &self.body["metadata"]["annotations"];
        annotations.get("helm.sh/resource-policy").is_some()
    }

    /// Its `generateName`.
    pub(crate) fn name_prefix(&self) -> Option<&str> {
        self.body["metadata"]["generateName"]
            .as_str()
            .filter(|it| !it.is_empty())
    }

    /// If it has only a `generateName`, gives it a name of the server's form.
    pub(crate) fn generate_name(&mut self, seed: u64) {
        const LETTERS: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
        if let Some(prefix) = self.name_prefix().filter(|_| self.at.name.is_empty()) {
            let letter = |place| char::from(LETTERS[(seed / 27_u64.pow(place) % 27) as usize]);
            self.at.name = prefix.chars().take(58).chain((0..5).map(letter)).collect();
            self.body["metadata"]["name"] = self.at.name.as_str().into();
        }
    }

    /// Whether it is a Job that is removed when it has finished.
    pub fn deletes_itself(&self) -> bool {
        self.at.group_kind() == ("batch", "Job")
            && !self.body["spec"]["ttlSecondsAfterFinished"].is_null()
    }
}
