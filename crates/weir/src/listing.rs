//! Flux's objects in a cluster, read without their types so that one odd object hides no other.

use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client};
use weir_api::kinds::{KUSTOMIZATION, Kind};
use weir_apply::{ApiError, with_deadline};

const PAGE: u32 = 500;

/// Whether kubectl takes `name` for this kind.
pub(crate) fn is_called(kind: &Kind, name: &str) -> bool {
    let short_names = kind
        .crd()
        .and_then(|crd| crd.spec.names.short_names)
        .unwrap_or_default();
    let mut names = [kind.name, kind.plural]
        .into_iter()
        .chain(short_names.iter().map(String::as_str));
    names.any(|it| it.eq_ignore_ascii_case(name))
}

/// With no `namespace`, all of them.
pub(crate) fn api(
    client: &Client,
    resource: &ApiResource,
    namespace: Option<&str>,
) -> Api<DynamicObject> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}

/// `None` if the cluster does not have the kind.
pub(crate) async fn list(api: &Api<DynamicObject>) -> Result<Option<Vec<DynamicObject>>, ApiError> {
    let (mut objects, mut params) = (Vec::new(), ListParams::default().limit(PAGE));
    loop {
        let page = match with_deadline(api.list(&params)).await {
            Err(error) if error.code() == Some(404) => return Ok(None),
            page => page?,
        };
        objects.extend(page.items);
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => params = params.continue_token(&token),
            None => return Ok(Some(objects)),
        }
    }
}

/// The Kustomizations of the whole cluster, or else of `fallback` for a user who may see no more.
/// Also gives the namespace that it was confined to.
pub(crate) async fn kustomizations<'a>(
    client: &Client,
    fallback: Option<&'a str>,
) -> anyhow::Result<(Vec<DynamicObject>, Option<&'a str>)> {
    let kind = KUSTOMIZATION.resource();
    let (found, scope) = match list(&api(client, &kind, None)).await {
        Err(error) if error.code() == Some(403) && fallback.is_some() => {
            (list(&api(client, &kind, fallback)).await?, fallback)
        }
        found => (found?, None),
    };
    let found = found.ok_or_else(|| {
        anyhow::anyhow!("the cluster has no Kustomization CRD; `weir install` adds it")
    })?;
    Ok((found, scope))
}
