//! A release's values, without those that may have come from Secrets.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::DynamicObject;
use maud::{Markup, html};
use serde_json::Value;
use weir_api::{HelmReleaseSpec, ValuesKind, ValuesReference};
use weir_apply::{Cluster, ObjectRef};
use weir_engine::release::values::{ConfigData, compose};
use weir_release::Record;
use weir_status::{Id, Run, Tone};
use weir_yaml::{KeyOrder, Node};

use super::resource::Subject;
use super::{Scene, parts};
use crate::objects::is_remote;
use crate::route::{Route, Tab};
use crate::secrecy::{MASK, may_hold_secrets, may_patch_in_secrets, only_plain};
use crate::watch::Selection;
use crate::{items, text};

const REVISION: &str = "revision";

/// What a revision's record has.
struct Stored {
    values: Value,
    defaults: Value,
}

pub(super) fn of(subject: &Subject<'_>, revision: i64) -> Route {
    subject.tab(Tab::Values).with(REVISION, revision)
}

pub(super) fn view(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let numbers = Vec::from_iter(
        Run::all_of(subject.object)
            .into_iter()
            .filter_map(|it| it.number),
    );
    let asked = scene.parameter(REVISION).and_then(|it| it.parse().ok());
    let number = asked.or(numbers.first().copied());
    let sources = items(&subject.object.data["spec"]["valuesFrom"]);
    html! {
        section #values {
            h2 { "Values" }
            @if !numbers.is_empty() {
                nav .chips aria-label="Revisions" {
                    @for it in &numbers {
                        a href=(of(subject, *it)) aria-current=[(Some(*it) == number).then_some("true")] { "Revision " (it) }
                    }
                }
            }
            @match (stored(scene, subject, number), plain(scene, subject)) {
                (Some(stored), Some(plain)) => (values(scene, subject, stored, &plain)),
                _ => (parts::loading("Reading the values")),
            }
            @if !sources.is_empty() {
                p .more.faint {
                    "Its spec takes values from "
                    (Vec::from_iter(sources.iter().map(|it| format!("the {} {}", text(&it["kind"]), text(&it["name"])))).join(", ")) "."
                }
            }
        }
    }
}

/// Whether the latest revision may have secrets, among its values or in its patches.
pub(super) enum Secrecy {
    None,
    /// All but these.
    Beyond(Value),
}

pub(super) fn secrecy(scene: &Scene<'_>, subject: &Subject<'_>) -> Option<Secrecy> {
    let runs = Run::all_of(subject.object);
    let latest = runs.first().and_then(|it| it.number);
    // Otherwise its objects may still have the values of an earlier revision.
    let is_deployed = runs.first().is_some_and(|it| it.outcome == "deployed");
    let is_patched = may_patch_in_secrets(scene.fleet, subject.id, subject.object);
    let (stored, plain) = stored(scene, subject, latest).zip(plain(scene, subject))?;
    Some(
        match stored.map(|it| only_plain(&it.values, &plain, &it.defaults).to_string()) {
            Ok(shown) if is_deployed && !is_patched && !shown.contains(MASK) => Secrecy::None,
            _ => Secrecy::Beyond(plain),
        },
    )
}

fn values(
    scene: &Scene<'_>,
    subject: &Subject<'_>,
    stored: Result<Arc<Stored>, String>,
    plain: &Value,
) -> Markup {
    let shown = stored.as_ref().map_or_else(
        |_| plain.clone(),
        |it| only_plain(&it.values, plain, &it.defaults),
    );
    let yaml = weir_yaml::print(&Node::from_json(&shown), KeyOrder::Sorted);
    let needs_git = scene.app.planner.checkout().is_none()
        && may_hold_secrets(scene.fleet, subject.id, &subject.object.metadata);
    html! {
        @if let Err(cause) = &stored {
            (parts::banner(Tone::Neutral, html! { "These are the values of its spec, and not of a revision." span .message { (cause) } }))
        }
        @if shown.as_object().is_none_or(|it| it.is_empty()) { (parts::empty("It has only the chart's defaults.")) }
        @else { pre .panel role="region" aria-label="Values as YAML" tabindex="0" { (yaml) } }
        @if yaml.contains(MASK) {
            p .more.faint {
                code { (MASK) } " stands for what may have come from a Secret: all that the present spec does not give in plain text."
                @if needs_git {
                    " What declares this release may add secrets to it. Start weir ui in a checkout to see the values that Git has."
                }
            }
        }
    }
}

fn stored(
    scene: &Scene<'_>,
    subject: &Subject<'_>,
    number: Option<i64>,
) -> Option<Result<Arc<Stored>, String>> {
    let status = &subject.object.data["status"];
    let Some(number) = number else {
        return Some(Err("it has no revision yet".to_owned()));
    };
    if is_remote(subject.object) {
        return Some(Err("its revisions are in another cluster".to_owned()));
    }
    let latest = &status["history"][0];
    let name = format!("sh.helm.release.v1.{}.v{number}", text(&latest["name"]));
    let at = ObjectRef::new("v1", "Secret", text(&status["storageNamespace"]), &name);
    let cluster = scene.app.link.cluster.clone();
    scene.once(&format!("{at} {}", latest["digest"]), || {
        read_record(cluster, at)
    })
}

async fn read_record(cluster: Cluster, at: ObjectRef) -> Result<Arc<Stored>, String> {
    let secret = cluster.get(&at).await.map_err(|error| error.to_string())?;
    let secret = secret.ok_or("Helm no longer has that revision")?;
    let entry = BASE64_STANDARD
        .decode(text(&secret["data"]["release"]))
        .unwrap_or_default();
    // The cause may quote the record.
    let record = Record::decode(&entry).map_err(|_| format!("{at} is damaged"))?;
    Ok(Arc::new(Stored {
        values: record.config.as_json().clone().into(),
        defaults: record
            .chart
            .defaults()
            .unwrap_or_default()
            .as_json()
            .clone()
            .into(),
    }))
}

/// The values that the spec gives in plain text, with a mask at each `targetPath` that it does not.
fn plain(scene: &Scene<'_>, subject: &Subject<'_>) -> Option<Value> {
    let Ok(mut spec) =
        serde_json::from_value::<HelmReleaseSpec>(subject.object.data["spec"].clone())
    else {
        return Some(Value::Null);
    };
    let inline = spec.values.take().unwrap_or_default();
    let inline = proven(
        scene,
        subject,
        (subject.id, subject.object),
        "/spec/values",
        inline,
    );
    let maps = spec
        .values_from
        .iter()
        .filter(|it| it.kind == ValuesKind::ConfigMap);
    // All are asked for before the first that is outstanding ends this.
    let maps = Vec::from_iter(
        maps.map(|it| Some((it.name.clone(), config_map(scene, subject, &it.name)?))),
    );
    let maps: HashMap<_, _> = maps.into_iter().collect::<Option<_>>()?;
    spec.values = Some(inline?);
    let read = |reference: &ValuesReference| {
        let map = maps
            .get(&reference.name)
            .filter(|_| reference.kind == ValuesKind::ConfigMap);
        let content = map
            .and_then(|it| it[reference.key()].as_str())
            .filter(|it| *it != MASK);
        let stand_in = reference
            .target_path
            .as_ref()
            .filter(|it| !it.is_empty())
            .map_or("{}", |_| MASK);
        Some(ConfigData::from([(
            reference.key().to_owned(),
            content.unwrap_or(stand_in).into(),
        )]))
    };
    let composed =
        compose(&spec, &subject.id.namespace, read).map(|it| it.values.as_json().clone().into());
    Some(composed.unwrap_or_else(|_| spec.values.clone().unwrap_or_default()))
}

/// Its `data`, as far as that can be read and is plain.
fn config_map(scene: &Scene<'_>, subject: &Subject<'_>, name: &str) -> Option<Value> {
    let at = ObjectRef::new("v1", "ConfigMap", &subject.id.namespace, name);
    let listing = scene.watch(Selection::like(at.clone()))?;
    let version = listing
        .get(&at.namespace, name)
        .map(|it| &it.metadata.resource_version);
    let (key, cluster) = (format!("{at} {version:?}"), scene.app.link.cluster.clone());
    let map = scene.once(&key, || async move {
        serde_json::from_value::<DynamicObject>(cluster.get(&at).await.ok()??).ok()
    })?;
    let Some(map) = map else {
        return Some(Value::Null);
    };
    let id = Id {
        kind: "ConfigMap".to_owned(),
        name: name.to_owned(),
        ..subject.id.clone()
    };
    proven(
        scene,
        subject,
        (&id, &map),
        "/data",
        map.data["data"].clone(),
    )
}

/// `live`, which `object` has at `pointer`. If its writer has secrets, only what Git has there too is left.
fn proven(
    scene: &Scene<'_>,
    subject: &Subject<'_>,
    (id, object): (&Id, &DynamicObject),
    pointer: &str,
    live: Value,
) -> Option<Value> {
    if !may_hold_secrets(scene.fleet, id, &object.metadata) {
        return Some(live);
    }
    let (part, id) = (subject.part(scene), id.clone());
    let key = format!("declared {id} {part:?} {live}");
    let declared = scene
        .plan(&key, move |planner| planner.declared(&part, &id))?
        .unwrap_or_default();
    let parts = declared
        .iter()
        .filter_map(|it| it.pointer(pointer))
        .chain([&Value::Null]);
    let masked = parts.map(|plain| only_plain(&live, plain, &Value::Null));
    masked.min_by_key(|it| it.to_string().matches(MASK).count())
}
