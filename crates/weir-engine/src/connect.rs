//! Chooses the cluster that a Kustomization writes to, and the identity that it writes as.

use serde_json::Value;
use weir_api::kinds::{self, Kind};
use weir_api::{IgnoreRule, Selector};
use weir_apply::{ApiError, Applier, Cluster, ObjectRef, Options};
use weir_object::{Identity, SelectorError, Target, split_api_version};

use crate::digest::Digester;
use crate::engine::set;
use crate::kubeconfig::{self, KubeconfigError};
use crate::{Engine, KustomizationRef, ReadError, lock};

/// Why a Kustomization cannot reach its cluster.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The kubeconfig's Secret cannot be read.
    #[error("unable to read KubeConfig secret '{0}': {1}")]
    Secret(String, ReadError),
    /// The kubeconfig is of no use.
    #[error("KubeConfig secret '{0}' {1}")]
    Kubeconfig(String, KubeconfigError),
    /// Falling back to the local cluster would write to the wrong one.
    #[error("spec.kubeConfig needs a secretRef: weir has no workload identity")]
    NoKubeconfig,
    /// Its cluster did not answer in the time that another Kustomization can wait.
    #[error("its cluster does not answer")]
    Silent,
    /// A rule's target does not compile.
    #[error("spec.ignore: {0}")]
    Ignore(#[from] SelectorError),
    /// A request failed.
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl Engine {
    /// What applies and prunes for this Kustomization.
    pub async fn connect(
        &self,
        kustomization: KustomizationRef<'_>,
    ) -> Result<Applier, ConnectError> {
        let (spec, settings) = (kustomization.spec, &self.settings);
        let cluster = self.cluster(kustomization).await?;
        // A bad rule must not hold up a deletion, which has no use for it.
        let rules = spec
            .ignore
            .iter()
            .filter(|_| kustomization.metadata.deletion_timestamp.is_none());
        let options = Options {
            force: spec.force,
            ignore: rules.map(ignore_rule).collect::<Result<_, _>>()?,
            override_managers: settings.override_managers.clone(),
            migrate_api_version: settings.migrate_api_version,
            custom_stage_kinds: settings.custom_stage_kinds.clone(),
            protected: self.protected(kustomization, &cluster).await?,
            concurrency: settings.concurrency,
            timeout: spec.effective_timeout(),
        };
        Ok(Applier::new(cluster, kustomization.label(), options))
    }

    /// What weir itself needs on `cluster`.
    async fn protected(
        &self,
        kustomization: KustomizationRef<'_>,
        cluster: &Cluster,
    ) -> Result<Vec<ObjectRef>, ApiError> {
        let namespace = ObjectRef::new("v1", "Namespace", "", &self.settings.runtime_namespace);
        let own = Vec::from_iter(kinds::served().map(crd).chain([namespace]));
        if kustomization.spec.kube_config.is_none() {
            return Ok(own);
        }
        // A kubeconfig may lead to weir's own cluster, as on a hub that manages itself.
        let uid = async |cluster: &Cluster, object| match cluster.get(object).await {
            Err(error) if error.code() == Some(403) => Ok(None),
            found => found.map(|live| live.map(|live| live["metadata"]["uid"].clone())),
        };
        let mut protected = Vec::new();
        for object in &own {
            if kustomization.has_recorded(&object.inventory_id())
                && let Some(here) = uid(&self.local, object).await?
                && uid(cluster, object).await? == Some(here)
            {
                protected.push(object.clone());
            }
        }
        Ok(protected)
    }

    /// Why a deleted Kustomization must leave its objects behind, if it must.
    pub async fn reason_to_orphan(
        &self,
        kustomization: KustomizationRef<'_>,
    ) -> Result<Option<String>, ConnectError> {
        // Deleting the CRD deletes every Kustomization, and nobody means to wipe the cluster by it.
        match self.local.get(&crd(&kinds::KUSTOMIZATION)).await {
            Ok(Some(crd)) if crd["metadata"].get("deletionTimestamp").is_some() => {
                return Ok(Some("the Kustomization CRD is being deleted".to_owned()));
            }
            // weir may be confined to a namespace.
            Err(error) if error.code() != Some(403) => return Err(error.into()),
            _ => {}
        }
        let Some(name) = self.account(kustomization) else {
            return Ok(None);
        };
        let account = ObjectRef::new("v1", "ServiceAccount", kustomization.namespace(), name);
        // A remote cluster can bind roles to an account that exists only here, or only there.
        let is_gone = self.local.get(&account).await?.is_none()
            && (kustomization.spec.kube_config.is_none()
                || match self.target(kustomization).await {
                    Err(ConnectError::Secret(_, ReadError::NotFound { .. })) => true,
                    remote => matches!(remote?.get(&account).await, Ok(None)),
                });
        Ok(is_gone.then(|| format!("{account} is gone")))
    }

    /// Its cluster, as its own identity.
    pub(crate) async fn cluster(
        &self,
        kustomization: KustomizationRef<'_>,
    ) -> Result<Cluster, ConnectError> {
        let cluster = self.target(kustomization).await?;
        Ok(match self.account(kustomization) {
            Some(account) => cluster.as_service_account(kustomization.namespace(), account)?,
            None => cluster,
        })
    }

    /// Whether it has weir's own rights, on weir's own cluster.
    pub(crate) fn acts_as_itself(&self, kustomization: KustomizationRef<'_>) -> bool {
        kustomization.spec.kube_config.is_none() && self.account(kustomization).is_none()
    }

    pub(crate) fn account<'a>(&'a self, kustomization: KustomizationRef<'a>) -> Option<&'a str> {
        set(&kustomization.spec.service_account_name)
            .or(set(&self.settings.default_service_account))
    }

    /// Its cluster, as weir or as the user of its kubeconfig.
    pub(crate) async fn target(
        &self,
        kustomization: KustomizationRef<'_>,
    ) -> Result<Cluster, ConnectError> {
        let Some(remote) = &kustomization.spec.kube_config else {
            return Ok(self.local.clone());
        };
        let reference = remote
            .secret_ref
            .as_ref()
            .ok_or(ConnectError::NoKubeconfig)?;
        let name = || format!("{}/{}", kustomization.namespace(), reference.name);
        let secret = self
            .secret(kustomization.namespace(), &reference.name)
            .await;
        let secret = secret.map_err(|error| ConnectError::Secret(name(), error))?;
        let key = set(&reference.key);
        let digest = Digester::default()
            .add(key.unwrap_or_default())
            .add_secret(&secret)
            .finish();
        if let Some(known) = lock(&self.remotes).get(&digest) {
            return Ok(known.clone());
        }
        let client = kubeconfig::client(&secret, key, &self.settings).await;
        let client = client.map_err(|error| ConnectError::Kubeconfig(name(), error))?;
        let mut remotes = lock(&self.remotes);
        remotes.retain(|_, cluster| cluster.is_in_use());
        Ok(remotes
            .entry(digest)
            .or_insert_with(|| Cluster::new(client))
            .clone())
    }
}

fn crd(kind: &Kind) -> ObjectRef {
    ObjectRef::new(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &kind.crd_name(),
    )
}

fn ignore_rule(rule: &IgnoreRule) -> Result<weir_apply::IgnoreRule, SelectorError> {
    let Selector {
        group,
        version,
        kind,
        name,
        namespace,
        label_selector,
        annotation_selector,
    } = rule.target.clone().unwrap_or_default();
    let selector = weir_object::Selector::new(&Target {
        group: group.unwrap_or_default(),
        version: version.unwrap_or_default(),
        kind: kind.unwrap_or_default(),
        name: name.unwrap_or_default(),
        namespace: namespace.unwrap_or_default(),
        label_selector: label_selector.unwrap_or_default(),
        annotation_selector: annotation_selector.unwrap_or_default(),
    })?;
    let covers = move |object: &Value| {
        let text = |pointer| {
            object
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        let (group, version) = split_api_version(text("/apiVersion"));
        let id = Identity {
            group,
            version,
            kind: text("/kind"),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name"),
        };
        let metadata = &object["metadata"];
        selector.matches(
            &id,
            |key| metadata["labels"][key].as_str(),
            |key| metadata["annotations"][key].as_str(),
        )
    };
    Ok(weir_apply::IgnoreRule {
        paths: rule.paths.clone(),
        covers: Box::new(covers),
    })
}
