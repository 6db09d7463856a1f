//! A client that knows every object and record in advance, and sends only the requests that a
//! controller with Flux's API and Helm's storage must send. It fetches nothing and renders nothing.

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::control_plane::ControlPlane;

use super::edition::{Edition, Object};
use super::estate::{Release, Target};
use crate::api::{self, Api};
use crate::floor::{PARSE_ONCE, TIME, condition};
use crate::measure::Work;
use crate::sources::archive::sha256;

const MANAGER: &str = "fieldManager=helm-controller";

pub(super) struct Floor {
    api: Api,
    connections: usize,
}

impl Floor {
    pub(super) fn new(cluster: &ControlPlane, connections: usize) -> Result<Self> {
        let api = Api::new(cluster, &cluster.second_token())?;
        Ok(Self { api, connections })
    }

    pub(super) async fn deliver(
        &self,
        releases: &[Release],
        work: Work,
        target: Target<'_>,
    ) -> Result<()> {
        let reconcile = async |release| self.reconcile(release, work, target).await;
        api::for_each(releases, self.connections, reconcile).await?;
        // After every status, as weir sends them.
        let close = async |release| self.event(release, target).await;
        api::for_each(
            releases.iter().filter(|_| work != Work::Idle),
            self.connections,
            close,
        )
        .await
    }

    async fn reconcile(&self, release: &Release, work: Work, target: Target<'_>) -> Result<()> {
        let (
            api,
            secrets,
            Target {
                edition,
                number,
                request,
            },
        ) = (&self.api, release.secrets(), target);
        let report = async |status: Value| {
            let path = format!("{}/status?{MANAGER}&{PARSE_ONCE}", release.path());
            api.merge(&path, &json!({"status": status})).await
        };
        let store = async |number, status| {
            let path = format!("{secrets}/{}?{MANAGER}", release.record(number));
            api.replace(&path, &record(release, edition, number, status))
                .await
        };
        if work == Work::Install {
            let finalizer = json!({"metadata": {"finalizers": ["finalizers.fluxcd.io"]}});
            api.merge(
                &format!("{}?{MANAGER}&{PARSE_ONCE}", release.path()),
                &finalizer,
            )
            .await?;
        }
        // Anyone may have run `helm` since.
        api.get(&format!(
            "{secrets}?labelSelector=owner%3Dhelm,name%3D{}",
            release.name
        ))
        .await?;
        if work == Work::Idle {
            return report(json!({"lastHandledReconcileAt": request})).await;
        }
        let objects = edition.objects(&release.name, &release.namespace)?;
        for object in objects.iter().filter(|_| work == Work::Install) {
            api.get(&object.path).await?;
        }
        report(progressing(edition, &objects)).await?;
        let pending = record(release, edition, number, "pending-upgrade");
        api.create(&format!("{secrets}?{MANAGER}"), &pending)
            .await?;
        for Object { path, mut body, .. } in objects {
            let Release { name, namespace } = release;
            let metadata = &mut body["metadata"];
            metadata["labels"]["helm.toolkit.fluxcd.io/name"] = json!(name);
            metadata["labels"]["helm.toolkit.fluxcd.io/namespace"] = json!(namespace);
            metadata["annotations"]["meta.helm.sh/release-name"] = json!(name);
            metadata["annotations"]["meta.helm.sh/release-namespace"] = json!(namespace);
            api.apply(&format!("{path}?{MANAGER}&force=true&{PARSE_ONCE}"), &body)
                .await?;
        }
        store(number, "deployed").await?;
        if number > 1 {
            store(number - 1, "superseded").await?;
        }
        report(ready(release, target)).await
    }

    async fn event(&self, release: &Release, target: Target<'_>) -> Result<()> {
        let (Release { name, namespace }, edition) = (release, target.edition);
        let event = json!({
            "metadata": {"name": format!("{name}.{}", target.number), "annotations": {
                "helm.toolkit.fluxcd.io/revision": edition.version,
                "helm.toolkit.fluxcd.io/token": digest(""),
                "helm.toolkit.fluxcd.io/oci-digest": digest(&edition.tag),
            }},
            "involvedObject": {
                "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "namespace": namespace, "name": name,
            },
            "reason": "UpgradeSucceeded", "message": success(release, target), "source": {"component": "helm-controller"},
            "type": "Normal", "count": 1, "firstTimestamp": TIME, "lastTimestamp": TIME,
        });
        self.api
            .create(&format!("/api/v1/namespaces/{namespace}/events"), &event)
            .await
    }
}

fn record(release: &Release, edition: &Edition, number: u64, status: &str) -> Value {
    let labels = json!({"name": release.name, "owner": "helm", "status": status, "version": number.to_string()});
    json!({
        "metadata": {"name": release.record(number), "labels": labels},
        "type": "helm.sh/release.v1", "data": {"release": edition.record},
    })
}

fn progressing(edition: &Edition, objects: &[Object]) -> Value {
    let running = |kind, status| {
        condition(
            kind,
            status,
            "Progressing",
            "Running 'upgrade' action with timeout of 1h0m0s",
        )
    };
    json!({
        "conditions": [running("Reconciling", "True"), running("Ready", "Unknown")],
        "inventory": {"entries": Vec::from_iter(objects.iter().map(|it| json!({"id": it.id, "v": "v1"})))},
        "lastAttemptedConfigDigest": digest(""), "lastAttemptedGeneration": 1, "lastAttemptedReleaseAction": "upgrade",
        "lastAttemptedRevision": edition.version, "lastAttemptedRevisionDigest": digest(&edition.tag),
    })
}

fn ready(release: &Release, target: Target<'_>) -> Value {
    let snapshot = |number: u64| {
        json!({
            "apiVersion": "v2", "name": release.name, "namespace": release.namespace, "version": number,
            "status": if number == target.number { "deployed" } else { "superseded" }, "action": "upgrade",
            "chartName": "chart", "chartVersion": target.edition.version, "firstDeployed": TIME, "lastDeployed": TIME,
            "digest": digest(&release.name), "configDigest": digest(""), "ociDigest": digest(&target.edition.tag),
        })
    };
    let message = success(release, target);
    json!({
        "conditions": (["Ready", "Released"].map(|kind| condition(kind, "True", "UpgradeSucceeded", &message))),
        "history": Vec::from_iter((1..=target.number).rev().map(snapshot)),
        "lastAttemptedReleaseActionDuration": "10ms", "observedGeneration": 1, "storageNamespace": release.namespace,
    })
}

fn success(Release { name, namespace }: &Release, target: Target<'_>) -> String {
    let (number, version) = (target.number, &target.edition.version);
    format!(
        "Helm upgrade succeeded for release {namespace}/{name}.v{number} with chart chart@{version}"
    )
}

fn digest(text: &str) -> String {
    format!("sha256:{}", sha256(text))
}
