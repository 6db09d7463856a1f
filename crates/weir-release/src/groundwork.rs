//! What must exist before a chart is rendered and its record is stored: its CRDs, and its namespace.

use std::time::Duration;

use serde_json::{Value, json};
use weir_apply::{Cluster, HealthRules, ObjectRef, OwnerKind, Verb, Wait};

use crate::{Error, Waiter};

const ESTABLISHED_WITHIN: Duration = Duration::from_secs(60);

/// Creates the CRDs that are absent, and with `replaces` overwrites the others. Returns those that
/// are left though they differ.
pub async fn install_crds(
    cluster: &Cluster,
    crds: &[Value],
    replaces: bool,
    waiter: &mut dyn Waiter,
) -> Result<Vec<ObjectRef>, Error> {
    let (writer, rules) = (
        cluster.writer(OwnerKind::HelmRelease),
        HealthRules::default(),
    );
    let (mut stale, mut written) = (Vec::new(), Vec::new());
    for crd in crds {
        let mut at = ObjectRef::of(crd);
        at.namespace.clear();
        match cluster.get(&at).await.map_err(Error::about(&at))? {
            Some(live) if !replaces => {
                let mut relabelled = crd.clone();
                relabelled["metadata"] = json!({"name": at.name, "labels": live["metadata"]["labels"], "annotations": live["metadata"]["annotations"]});
                // An account that may not write it cannot ask.
                if writer
                    .would_change(&live, &relabelled)
                    .await
                    .unwrap_or(false)
                {
                    stale.push(at.clone());
                }
                if rules.pass(&live) {
                    continue;
                }
            }
            live => {
                if live.is_some() {
                    writer
                        .inherit_fields(&at, "helm")
                        .await
                        .map_err(Error::about(&at))?;
                }
                let applied = writer.write_briefly(Verb::Apply, &at, crd).await;
                applied.map_err(Error::about(&at))?;
            }
        }
        written.push((at, crd));
    }
    let awaited = written.iter().map(|(at, _)| at.clone()).collect();
    let wait = Wait::new(cluster, &rules, awaited, ESTABLISHED_WITHIN);
    waiter.wait(wait).await.map_err(Error::Unfinished)?;
    for (_, crd) in written {
        cluster.until_discoverable(crd).await;
    }
    Ok(stale)
}

/// Creates a namespace as Helm does, unless it exists.
pub async fn create_namespace(cluster: &Cluster, name: &str) -> Result<(), Error> {
    let at = ObjectRef::new("v1", "Namespace", "", name);
    if let Ok(Some(_)) = cluster.get(&at).await {
        return Ok(());
    }
    let metadata = json!({"name": name, "labels": {"name": name}});
    let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    match cluster
        .writer(OwnerKind::HelmRelease)
        .write(Verb::Create, &at, &body)
        .await
    {
        Err(error) if error.code() != Some(409) => Err(Error::about(&at)(error)),
        _ => Ok(()),
    }
}
