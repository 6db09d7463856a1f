//! A client that knows every object in advance, and sends only the requests that a controller with
//! Flux's API must send. It fetches nothing and builds nothing.

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::control_plane::ControlPlane;

use crate::api::{self, Api};
use crate::fleet::{Change, Fleet, KUSTOMIZATIONS, Kind, app_name};

const MANAGER: &str = "kustomize-controller";
/// Any time will do, since only its length costs anything.
pub(crate) const TIME: &str = "2025-01-01T00:00:00Z";
/// As weir asks. The server would otherwise read each patch twice.
pub(crate) const PARSE_ONCE: &str = "fieldValidation=Ignore";

pub(crate) struct Floor {
    api: Api,
    connections: usize,
    /// How many times each app was applied, which is how many entries its history has.
    applies: Vec<usize>,
}

impl Floor {
    pub(crate) fn new(cluster: &ControlPlane, connections: usize) -> Result<Self> {
        Ok(Self {
            api: Api::new(cluster, &cluster.second_token())?,
            connections,
            applies: Vec::new(),
        })
    }

    pub(crate) async fn deliver(&mut self, fleet: &Fleet, change: Change) -> Result<()> {
        self.applies.resize(fleet.size(), 0);
        let (changed, unaffected): (Vec<_>, Vec<_>) =
            (0..fleet.size()).partition(|&app| !change.kinds(app).is_empty());
        for &app in &changed {
            self.applies[app] += 1;
        }
        let reconcile = async |app| self.reconcile(fleet, change, app).await;
        let apps = [changed, unaffected].concat();
        api::for_each(apps.clone(), self.connections, reconcile).await?;
        // After every status, as weir sends them.
        let (reason, message) = ("ReconciliationSucceeded", "Reconciliation finished");
        let close = async |app| self.event(app, &fleet.revision, reason, message).await;
        api::for_each(apps, self.connections, close).await
    }

    async fn reconcile(&self, fleet: &Fleet, change: Change, app: usize) -> Result<()> {
        let (api, kinds, revision) = (&self.api, change.kinds(app), &fleet.revision);
        let kustomization = format!("{KUSTOMIZATIONS}/{}", app_name(app));
        let status = format!("{kustomization}/status?fieldManager={MANAGER}&{PARSE_ONCE}");
        if matches!(change, Change::All) {
            let finalizer = json!({"metadata": {"finalizers": ["finalizers.fluxcd.io"]}});
            api.merge(
                &format!("{kustomization}?fieldManager={MANAGER}&{PARSE_ONCE}"),
                &finalizer,
            )
            .await?;
        }
        if !kinds.is_empty() {
            let apply = |kind: Kind| {
                format!(
                    "{}?fieldManager={MANAGER}&force=true&{PARSE_ONCE}",
                    kind.path(app)
                )
            };
            for &kind in kinds {
                api.get(&kind.path(app)).await?;
                api.apply(
                    &format!("{}&dryRun=All", apply(kind)),
                    &fleet.object(kind, app),
                )
                .await?;
            }
            api.merge(&status, &progressing(app, revision)).await?;
            for &kind in kinds {
                api.apply(&apply(kind), &fleet.object(kind, app)).await?;
            }
            let lines = kinds
                .iter()
                .map(|kind| format!("{kind:?}/apps/{}-web configured", app_name(app)));
            self.event(
                app,
                revision,
                "Progressing",
                &lines.collect::<Vec<_>>().join("\n"),
            )
            .await?;
        }
        api.merge(&status, &ready(revision, self.applies[app]))
            .await
    }

    async fn event(&self, app: usize, revision: &str, reason: &str, message: &str) -> Result<()> {
        let name = app_name(app);
        let event = json!({
            "metadata": {
                "name": format!("{name}.{}.{reason}", &revision[revision.len() - 12..]).to_lowercase(),
                "annotations": {"kustomize.toolkit.fluxcd.io/revision": revision},
            },
            "involvedObject": {
                "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "namespace": "flux-system", "name": name,
            },
            "type": "Normal", "reason": reason, "message": message, "source": {"component": MANAGER},
            "count": 1, "firstTimestamp": TIME, "lastTimestamp": TIME,
        });
        self.api
            .create("/api/v1/namespaces/flux-system/events", &event)
            .await
    }
}

fn progressing(app: usize, revision: &str) -> Value {
    let entry = |kind: Kind| json!({"id": format!("apps_{}-web_{}_{kind:?}", app_name(app), kind.group()), "v": "v1"});
    let progressing =
        |kind, status| condition(kind, status, "Progressing", "Reconciliation in progress");
    json!({"status": {
        "conditions": [progressing("Reconciling", "True"), progressing("Ready", "Unknown")],
        "inventory": {"entries": Kind::ALL.map(entry)},
        "lastAttemptedRevision": revision,
    }})
}

fn ready(revision: &str, applies: usize) -> Value {
    let entry = |apply| {
        json!({
            "digest": format!("sha256:{apply:064x}"), "firstReconciled": TIME, "lastReconciled": TIME,
            "lastReconciledDuration": "10ms", "lastReconciledStatus": "ReconciliationSucceeded",
            "totalReconciliations": 1, "metadata": {"revision": revision},
        })
    };
    let message = format!("Applied revision: {revision}");
    json!({"status": {
        "conditions": [condition("Ready", "True", "ReconciliationSucceeded", &message)],
        "history": (0..applies).map(entry).collect::<Vec<_>>(),
        "lastAppliedRevision": revision, "lastAttemptedRevision": revision, "observedGeneration": 1,
    }})
}

pub(crate) fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({
        "type": kind, "status": status, "reason": reason, "message": message,
        "lastTransitionTime": TIME, "observedGeneration": 1,
    })
}
