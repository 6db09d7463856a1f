//! `weir status NAME`.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::api::{ApiResource, ListParams};
use weir_api::kinds::Kind;
use weir_apply::with_deadline;
use weir_status::{Details, Graph, Id};

use super::{Format, View, print};
use crate::{listing, report};

pub(super) async fn show(
    client: &Client,
    view: &View,
    name: &str,
    format: Format,
) -> Result<ExitCode> {
    let (kind, id) = find(view, name)?;
    let api = |resource: &ApiResource| listing::api(client, resource, Some(&id.namespace));
    let object = with_deadline(api(&kind.resource()).get(&id.name)).await?;
    let uid = object.metadata.uid.as_deref().unwrap_or_default();
    let selection = ListParams::default().fields(&format!("type=Warning,involvedObject.uid={uid}"));
    let events = match with_deadline(api(&ApiResource::erase::<Event>(&())).list(&selection)).await
    {
        Err(error) if error.code() == Some(403) => Vec::new(),
        listed => listed?.items,
    };
    let details = Details::new(kind, &object, &events);
    let graph = Graph::around(&view.resources, vec![id.clone()], &|id| view.can_see(id));
    Ok(report::styled_output(&match format {
        Format::Text => print::one(&graph, id, &details, Timestamp::now()),
        Format::Mermaid => weir_status::mermaid(&graph),
        Format::Json => {
            let mut json = weir_status::json(&graph);
            json["details"] = weir_status::details_json(&details);
            format!("{json:#}\n")
        }
    }))
}

/// With no kind, a Kustomization or a release goes before a source of the same name.
fn find<'v>(view: &'v View, argument: &str) -> Result<(&'static Kind, &'v Id)> {
    let (kind, name) = argument.split_once('/').unwrap_or(("", argument));
    let is_meant = |it: &Kind| listing::is_called(it, kind);
    let kinds = Vec::from_iter(
        view.served
            .iter()
            .filter(|it| kind.is_empty() || is_meant(it)),
    );
    let kind_of = |id: &Id| kinds.iter().find(|it| it.name == id.kind).map(|it| **it);
    let named = view
        .resources
        .keys()
        .filter(|id| id.name == name && view.focus.as_ref().is_none_or(|it| *it == id.namespace));
    let mut found = Vec::from_iter(named.filter_map(|id| Some((kind_of(id)?, id))));
    if found.iter().any(|(_, id)| id.is_owner()) {
        found.retain(|(_, id)| id.is_owner());
    }
    if found.len() > 1 {
        let all = Vec::from_iter(found.iter().map(|(_, id)| id.to_string()));
        bail!(
            "`{argument}` may be {}; give KIND/NAME, or --namespace",
            all.join(" or ")
        );
    }
    let place = view
        .focus
        .as_ref()
        .map(|it| format!(" in the namespace {it}"));
    found
        .pop()
        .with_context(|| format!("there is no `{argument}`{}", place.unwrap_or_default()))
}
