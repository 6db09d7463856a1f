//! Follows HelmReleases into their charts, with the controller's own values, render and post-render.

mod chance;
mod chart;
mod derived;
mod objects;
mod render;
mod unread;
mod values;

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use rayon::prelude::*;
use serde_json::{Value, json};
use weir_api::HelmRelease;
use weir_api::kinds::HELM_RELEASE;
use weir_engine::{ReleaseRef, drop_nulls};
use weir_object::Schemas;

use self::chart::ChartAt;
use self::render::Cluster;
use self::values::Given;
use crate::built::Declared;
use crate::fetch::Miss;
use crate::key::Key;
use crate::kustomization::{SpecFault, decode_spec};
use crate::options::Options;
use crate::schema::served_apis;
use crate::values::{items, text};
use crate::walk::{Fleet, Member};

const CONCURRENT_DOWNLOADS: usize = 8;

/// A HelmRelease that a build declares, with its inputs. Nothing is fetched for it yet.
pub struct Release {
    /// Who it is.
    pub key: Key,
    /// The Kustomization that declares it.
    pub parent: Option<Key>,
    /// The object.
    pub declaration: Declared,
    /// Whether it is rendered for an upgrade, where the chart allows that with no cluster.
    pub is_upgrade: bool,
    inputs: Result<Inputs, SpecFault>,
}

struct Inputs {
    resource: HelmRelease,
    chart: Result<ChartAt, Miss>,
    given: Given,
}

impl Release {
    /// Whether both render alike, so that neither need be.
    pub fn has_inputs_of(&self, other: &Self) -> bool {
        let (Ok(own), Ok(others)) = (&self.inputs, &other.inputs) else {
            return false;
        };
        self.has_values_of(other)
            && match (&own.chart, &others.chart) {
                (Ok(own), Ok(others)) => own.is_same_as(others),
                (Err(_), Err(_)) => self.chart_reference() == other.chart_reference(),
                _ => false,
            }
    }

    /// Whether all but their charts is alike.
    pub fn has_values_of(&self, other: &Self) -> bool {
        let digest = |release: &Self| {
            let Inputs {
                resource, given, ..
            } = release.inputs.as_ref().ok()?;
            let (spec, name) = (&resource.spec, ReleaseRef::from(resource).name_in_helm());
            let values = given.composed.as_ref().map(|it| it.values.as_json()).ok();
            Some(json!([
                name.name,
                name.namespace,
                values,
                given.hidden,
                spec.post_renderers,
                spec.post_render_strategy,
                spec.common_metadata
            ]))
        };
        digest(self).is_some_and(|own| Some(own) == digest(other))
    }

    /// Whether each commit gives its chart another version.
    pub fn follows_commits(&self) -> bool {
        text(
            self.declaration.node(),
            &["spec", "chart", "spec", "reconcileStrategy"],
        ) == "Revision"
    }

    fn chart_reference(&self) -> [Option<Value>; 2] {
        ["chart", "chartRef"].map(|field| {
            self.declaration
                .node()
                .lookup(&["spec", field])
                .map(|it| it.to_json())
        })
    }
}

fn decode(key: &Key, object: &Declared) -> Result<HelmRelease, SpecFault> {
    let mut object = object.node().to_json();
    // The server keeps a null among the values, since those have no schema.
    let values = object.pointer_mut("/spec/values").map(Value::take);
    drop_nulls(&mut object);
    let mut resource = HelmRelease::new(&key.name, decode_spec(&object)?);
    resource.spec.values = values.filter(|values| !values.is_null());
    resource.metadata = ObjectMeta {
        namespace: Some(key.namespace.clone()),
        ..resource.metadata
    };
    Ok(resource)
}

impl Fleet<'_> {
    /// Those that its builds declare.
    pub fn releases(&self) -> Vec<Release> {
        let (mut releases, mut seen) = (Vec::new(), HashSet::new());
        for member in &self.members {
            let cluster = member.target();
            for declaration in member.objects().filter(|it| !it.is_patch_only()) {
                let id = declaration.object().identity();
                if (id.group, id.kind) != (HELM_RELEASE.group(), HELM_RELEASE.name) {
                    continue;
                }
                let key = Key::of(&cluster, declaration.node());
                let inputs = decode(&key, &declaration).map(|resource| Inputs {
                    chart: (self.repository).locate_chart(
                        &key,
                        (&resource).into(),
                        &self.catalog,
                        true,
                    ),
                    given: Given::gather(&key, &resource, &declaration, &self.catalog),
                    resource,
                });
                if seen.insert(key.clone()) {
                    let parent = member.key.clone();
                    releases.push(Release {
                        key,
                        parent,
                        declaration,
                        is_upgrade: false,
                        inputs,
                    });
                }
            }
        }
        releases
    }

    /// Fetches their charts, and renders each. `progress` is told how many are done.
    pub fn render(
        &self,
        releases: &[Release],
        options: &Options,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Vec<Member> {
        if releases.is_empty() {
            return Vec::new();
        }
        let charts = releases
            .iter()
            .filter_map(|it| it.inputs.as_ref().ok()?.chart.as_ref().ok());
        let (charts, next) = (Vec::from_iter(charts), AtomicUsize::new(0));
        // Downloads wait on servers, so they get more threads than there are cores.
        std::thread::scope(|threads| {
            for _ in 0..CONCURRENT_DOWNLOADS.min(charts.len()) {
                threads.spawn(|| {
                    while let Some(chart) = charts.get(next.fetch_add(1, Relaxed)) {
                        drop(chart.load(&self.repository.fetcher));
                    }
                });
            }
        });
        let (cluster, done) = (self.cluster(), AtomicUsize::new(0));
        let render = |release: &Release| {
            let member = release.render(&self.repository.fetcher, &cluster, options);
            progress(done.fetch_add(1, Relaxed) + 1);
            member
        };
        releases.par_iter().map(render).collect()
    }

    /// It serves Kubernetes' own kinds, and each that the builds define or use.
    fn cluster(&self) -> Cluster {
        let (mut apis, mut unscoped) = (BTreeSet::from_iter(served_apis()), HashSet::new());
        let mut serve = |version: &str, kind: &str| {
            apis.extend([version.to_owned(), format!("{version}/{kind}")])
        };
        for object in self.members.iter().flat_map(Member::objects) {
            let node = object.node();
            serve(text(node, &["apiVersion"]), text(node, &["kind"]));
            if let Some((group, kind)) = Schemas::defined_by(node) {
                for version in items(node, &["spec", "versions"]) {
                    serve(&format!("{group}/{}", text(version, &["name"])), kind);
                }
                unscoped
                    .extend((text(node, &["spec", "scope"]) == "Cluster").then(|| kind.to_owned()));
            }
        }
        Cluster {
            apis: apis.into_iter().collect(),
            unscoped,
        }
    }
}
