//! A client for the cluster that a ConfigMap describes, which signs in by a workload identity.

use std::collections::BTreeMap;

use kube::Client;
use weir_apply::{Bearer, Cluster, TokenSource};
use weir_auth::fault;
use weir_cloud::{Error, Identity, RemoteCluster, Server};

use super::{Access, ConnectError, Need, workload};
use crate::digest::Digester;
use crate::lock;

impl Access {
    pub(super) async fn by_workload(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Cluster, ConnectError> {
        let id = || format!("{namespace}/{name}");
        let entries = self.configs.data("ConfigMap", namespace, name).await;
        let entries = entries.map_err(|error| ConnectError::ConfigMap(id(), error))?;
        let cluster = self.described(namespace, &entries).await;
        cluster.map_err(|error| ConnectError::Workload(id(), error))
    }

    /// The account that an owner signs in to its cluster with, if its ConfigMap has one.
    pub(crate) async fn cluster_account(&self, owner: super::Identity<'_>) -> Option<String> {
        let name = &owner.kube_config?.config_map_ref.as_ref()?.name;
        let entries = self
            .configs
            .data("ConfigMap", owner.namespace, name)
            .await
            .ok()?;
        let (_, named, need) = parse(&entries).ok()?;
        let account = workload::choose(&self.settings, owner.namespace, named, need);
        account.ok()?.map(Into::into)
    }

    async fn described(
        &self,
        namespace: &str,
        entries: &[(String, String)],
    ) -> Result<Cluster, Error> {
        let (cluster, named, need) = parse(entries)?;
        let identity = self.workload(namespace, named, need).await?;
        let server = identity.locate(&cluster).await?;
        // A fault shows here with its cause, and not as that of some later request.
        identity.cluster_token(&cluster).await?;

        let mut digest = Digester::default();
        digest
            .add(format!("{entries:?}"))
            .add(server.address.as_str());
        digest.add(server.authority.as_deref().unwrap_or_default());
        let digest = digest.add_identity(&identity).finish();
        if let Some(known) = lock(&self.remotes).get(&digest) {
            return Ok(known.clone());
        }
        Ok(self.keep(digest, client(&server, tokens(identity, cluster))?))
    }
}

/// The cluster, the account that is named for it, and what that is needed for.
fn parse(entries: &[(String, String)]) -> Result<(RemoteCluster, Option<&str>, Need), Error> {
    let entries = BTreeMap::from_iter(entries.iter().map(|(key, value)| (&**key, &**value)));
    let cluster = RemoteCluster::new(&entries)?;
    let need = match cluster.is_generic() {
        true => Need::GenericCluster,
        false => Need::Cluster,
    };
    let named = entries.get("serviceAccountName").map(|name| name.trim());
    Ok((cluster, named.filter(|name| !name.is_empty()), need))
}

fn tokens(identity: Identity, cluster: RemoteCluster) -> TokenSource {
    let known = std::sync::Arc::new((identity, cluster));
    Box::new(move || {
        let known = known.clone();
        Box::pin(async move {
            let token = known.0.cluster_token(&known.1).await?;
            Ok(Bearer {
                token: token.secret().into(),
                discard: Box::new(move || token.discard()),
            })
        })
    })
}

fn client(server: &Server, tokens: TokenSource) -> Result<Client, Error> {
    let unusable = |cause: &dyn std::fmt::Display| fault!(InvalidData, "{cause}");
    let mut config = kube::Config::new(
        server
            .address
            .as_str()
            .parse()
            .map_err(|it| unusable(&it))?,
    );
    let proxy = weir_net::Proxy::from_env(&server.address).map(|it| it.url().as_str().parse());
    config.proxy_url = proxy.transpose().map_err(|it| unusable(&it))?;
    config.root_cert = server.authority.as_deref().map(|pem| {
        let certificates = weir_net::certificates(pem);
        certificates.iter().map(|der| der.to_vec()).collect()
    });
    weir_apply::client_with_tokens(config, tokens).map_err(|it| unusable(&it))
}
