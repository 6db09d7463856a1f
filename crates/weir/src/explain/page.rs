//! What `weir ui` learns of a checkout.

use anyhow::{Result, anyhow};
use serde_json::Value;
use weir_status::Id;

use super::story::Story;
use super::{Args, Format, explain, wanted};
use crate::checkout::{Checkout, CheckoutArgs};
use crate::secrets;

/// What `weir explain` says of an object. If others build one of that name too, only `owner`'s counts.
pub(crate) fn origins(
    (flags, checkout): (&CheckoutArgs, Checkout),
    owner: &Id,
    object: &str,
    field: Option<&str>,
) -> Result<Vec<weir_ui::Origin>> {
    let args = Args {
        object: wanted(object).map_err(|advice| anyhow!(advice))?,
        field: field.map(str::to_owned),
        dir: None,
        namespace: None,
        all_namespaces: false,
        output: Format::Text,
        checkout: flags.clone(),
    };
    let mut stories = explain(&args, checkout)?;
    let builder = Some(format!("{} {}/{}", owner.kind, owner.namespace, owner.name));
    if stories.iter().any(|it| it.builder == builder) {
        stories.retain(|it| it.builder == builder);
    }
    Ok(stories.iter().map(Story::to_page).collect())
}

/// An object as each cluster's Kustomizations build it with no secret.
pub(crate) fn declared(mut checkout: Checkout, id: &Id) -> Result<Vec<Value>> {
    checkout.options.hide_secrets = true;
    let mut fleets = checkout
        .fleets_around(&checkout.repository)
        .unwrap_or_default();
    fleets.retain(|fleet| fleet.members_for(&checkout.folder).next().is_some());
    if fleets.is_empty() {
        fleets = checkout.fleets()?;
    }
    let members = fleets.iter().flat_map(|fleet| &fleet.members);
    let found = members.flat_map(|it| it.objects()).filter_map(|object| {
        let own = object.object().identity();
        let is_meant = (own.kind, own.name) == (&id.kind, &id.name)
            && ["", &id.namespace].contains(&own.namespace);
        let mut manifest = is_meant.then(|| object.node().to_json())?;
        secrets::hide(None, &mut manifest, &|text| {
            object.built().has_copied_secret(text)
        });
        Some(manifest)
    });
    Ok(found.collect())
}
