//! All that a cluster has of one HelmRelease, in forms that can be compared.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::difference::{self, Difference};
use crate::site::{RELEASES, Site, address, items, path, text};

/// Keys whose values are times, or are chosen by the API server or its own controllers.
const ASSIGNED: [&str; 15] = [
    "clusterIP",
    "completed_at",
    "controller-uid",
    "deleted",
    "firstDeployed",
    "first_deployed",
    "healthCheckNodePort",
    "lastAttemptedReleaseActionDuration",
    "lastCompleted",
    "lastDeployed",
    "lastHandledReconcileAt",
    "lastStarted",
    "last_deployed",
    "nodePort",
    "started_at",
];

pub(crate) struct Release {
    pub(crate) resource: Value,
    /// The Secrets of its revisions.
    secrets: Vec<Value>,
    records: Vec<Value>,
    /// What its inventory and its revisions name, hooks too, by path. One that is gone is null.
    pub(crate) objects: BTreeMap<String, Value>,
}

impl Release {
    pub(crate) fn read(site: &Site, at: (&str, &str)) -> Result<Self> {
        let resource = site.api.get(&path(RELEASES, "helmreleases", at))?;
        let (namespace, name) = at;
        let secrets = path("/api/v1", "secrets", (namespace, ""));
        let secrets = site.api.get(&format!(
            "{secrets}?labelSelector=owner%3Dhelm,name%3D{name}"
        ))?;
        let secrets = Vec::from_iter(items(&secrets["items"]).cloned());
        let records = secrets.iter().map(decode).collect::<Result<Vec<_>>>()?;
        let mut named =
            Vec::from_iter(items(&resource["status"]["inventory"]["entries"]).filter_map(stub));
        for record in &records {
            let hooks = items(&record["hooks"]).map(|hook| &hook["manifest"]);
            for manifest in hooks.chain([&record["manifest"]]) {
                named.extend(items(manifest).cloned());
            }
        }
        let (mut objects, mut served) = (BTreeMap::new(), HashMap::new());
        for object in &named {
            if let Some(path) = locate(site, object, namespace, &mut served)?
                && !objects.contains_key(&path)
            {
                let live = site.api.get(&path)?;
                objects.insert(path, live);
            }
        }
        Ok(Self {
            resource,
            secrets,
            records,
            objects,
        })
    }

    /// What no switch of controllers may change. Any write shows in it.
    pub(crate) fn exact(&self) -> Value {
        let written = |it: &Value| it["metadata"]["resourceVersion"].clone();
        let mut status = self.resource["status"].clone();
        status["lastHandledReconcileAt"].take();
        status["conditions"] = conditions(&status, |message| message);
        json!({
            "status": status,
            "finalizers": self.resource["metadata"]["finalizers"],
            "records": Vec::from_iter(self.secrets.iter().map(written)),
            "objects": Map::from_iter(self.objects.iter().map(|(path, it)| (path.clone(), written(it)))),
        })
    }

    /// What must be alike in two clusters, once [`unassigned`] has had its say.
    pub(crate) fn portable(&self) -> Value {
        let mut status = self.resource["status"].clone();
        status["conditions"] = conditions(&status, without_cause);
        if let Some(history) = status.get_mut("history").and_then(Value::as_array_mut) {
            // In a rollback, helm-controller enters the revision that `maxHistory` has just deleted.
            let is_stored =
                |version: &Value| self.records.iter().any(|it| it["version"] == *version);
            let latest = history.first().map(|it| it["version"].clone());
            if history.get(1).is_some_and(|it| !is_stored(&it["version"]))
                && latest.as_ref().is_some_and(is_stored)
            {
                history.remove(1);
            }
        }
        for snapshot in status["history"].as_array_mut().into_iter().flatten() {
            // It covers the record's times.
            snapshot["digest"].take();
            // helm-controller forgets it once there is a later revision.
            if snapshot["version"] != self.resource["status"]["history"][0]["version"] {
                snapshot["action"] = Value::Null;
            }
        }
        let records = self
            .records
            .iter()
            .zip(&self.secrets)
            .map(|(record, secret)| {
                let mut record = record.clone();
                record["info"]["description"] =
                    without_cause(text(&record["info"]["description"])).into();
                if text(&record["info"]["description"]).starts_with("Rollback to") {
                    // Helm copies the runs of the revision's other hooks too, and weir does not.
                    let hooks = record["hooks"].as_array_mut().into_iter().flatten();
                    for hook in hooks.filter(|it| !it["events"].to_string().contains("rollback")) {
                        hook["last_run"].take();
                    }
                }
                record["labels"] = json!(
                    ["name", "status", "version"].map(|key| &secret["metadata"]["labels"][key])
                );
                (record["version"].to_string(), record)
            });
        // A hook that has not run may have a random name.
        let existing = self.objects.iter().filter(|(_, it)| !it.is_null());
        json!({
            "status": status,
            "records": Map::from_iter(records),
            "objects": Map::from_iter(existing.map(|(path, it)| (path.clone(), content(it)))),
        })
    }
}

/// The differences between two clusters that neither time nor the API server has made.
pub(crate) fn unassigned([left, right]: &[Value; 2]) -> Vec<Difference> {
    let mut all = difference::between(left, right);
    all.retain(|it| {
        let is_token = |side: &Value| text(side).starts_with("kube-api-access-");
        let is_assigned = ASSIGNED.contains(&it.key())
            || it.path.contains("/spec/clusterIPs/")
            || it.sides.iter().flatten().all(is_token);
        !is_assigned || it.sides.contains(&None)
    });
    all
}

/// Each controller words the cause of a failure in its own way.
pub(crate) fn without_cause(message: &str) -> &str {
    let start = message.find("failed").unwrap_or(message.len());
    message[start..]
        .find(": ")
        .map_or(message, |end| &message[..start + end])
}

/// The documents of a manifest.
pub(crate) fn documents(manifest: &str) -> Result<Value> {
    let all = serde_yaml::Deserializer::from_str(manifest).map(Value::deserialize);
    let mut all = all.collect::<Result<Vec<_>, _>>()?;
    all.retain(|it| !it.is_null());
    Ok(all.into())
}

fn conditions(status: &Value, words: fn(&str) -> &str) -> Value {
    let all = items(&status["conditions"]).map(|it| {
        let [kind, truth, reason, message] =
            ["type", "status", "reason", "message"].map(|key| text(&it[key]));
        let line = format!(
            "{truth} {reason} at {}: {}",
            it["observedGeneration"],
            words(message)
        );
        (kind.to_owned(), line.into())
    });
    Map::from_iter(all).into()
}

/// A record with its manifests parsed, and of its chart only the metadata.
fn decode(secret: &Value) -> Result<Value> {
    let packed =
        BASE64_STANDARD.decode(BASE64_STANDARD.decode(text(&secret["data"]["release"]))?)?;
    let mut record: Value =
        serde_json::from_str(&std::io::read_to_string(GzDecoder::new(&*packed))?)?;
    record["chart"] = record["chart"]["metadata"].take();
    for dependency in record["chart"]["dependencies"]
        .as_array_mut()
        .into_iter()
        .flatten()
    {
        // helm-controller loses these if the chart has CRDs, and nothing reads them again.
        dependency["import-values"].take();
    }
    record["manifest"] = documents(text(&record["manifest"]))?;
    for hook in record["hooks"].as_array_mut().into_iter().flatten() {
        hook["manifest"] = documents(text(&hook["manifest"]))?;
        // Helm spells the default out once the hook has run.
        if hook["delete_policies"].is_null() {
            hook["delete_policies"] = json!(["before-hook-creation"]);
        }
    }
    Ok(record)
}

/// The object that an entry of an inventory names.
fn stub(entry: &Value) -> Option<Value> {
    let (namespace, rest) = text(&entry["id"]).split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    let version = format!("{group}/{}", text(&entry["v"]));
    let metadata = json!({"namespace": namespace, "name": name.replace("__", ":")});
    Some(json!({"apiVersion": version.trim_start_matches('/'), "kind": kind, "metadata": metadata}))
}

/// The path of an object, if it has a name and its kind is served. `served` keeps discovery.
fn locate(
    site: &Site,
    object: &Value,
    home: &str,
    served: &mut HashMap<String, Value>,
) -> Result<Option<String>> {
    let api = match text(&object["apiVersion"]) {
        "v1" => "/api/v1".to_owned(),
        version => format!("/apis/{version}"),
    };
    if !served.contains_key(&api) {
        served.insert(api.clone(), site.api.get(&api).context("discovery")?);
    }
    let is_own = |it: &&Value| it["kind"] == object["kind"] && !text(&it["name"]).contains('/');
    let Some(resource) = items(&served[&api]["resources"]).find(is_own) else {
        return Ok(None);
    };
    let at = match address(object) {
        (_, "") => return Ok(None),
        (_, name) if resource["namespaced"] == false => ("", name),
        ("", name) => (home, name),
        at => at,
    };
    Ok(Some(path(&api, text(&resource["name"]), at)))
}

/// What was written to an object, and which fields the release's manager owns.
fn content(live: &Value) -> Value {
    let mut object = live.clone();
    let metadata = &live["metadata"];
    let managed =
        items(&metadata["managedFields"]).filter(|it| text(&it["manager"]).starts_with("helm"));
    let managed = managed.map(|it| {
        (
            format!("{} {}", text(&it["manager"]), text(&it["operation"])),
            it["fieldsV1"].clone(),
        )
    });
    let mut annotations = metadata["annotations"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    annotations.remove("deployment.kubernetes.io/revision");
    object["metadata"] = json!({
        "annotations": annotations,
        "labels": metadata["labels"],
        "finalizers": metadata["finalizers"],
        "managedFields": Map::from_iter(managed),
    });
    object["status"].take();
    object
}
