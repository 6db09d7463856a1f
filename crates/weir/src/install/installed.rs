//! What an install keeps of the one before, and takes on from Flux.
//!
//! It is told from the objects themselves, so nothing has to be recorded, and what was added by
//! hand counts too.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use clap::ValueEnum;
use kube::Client;
use serde_json::Value;
use weir_build::Object;

use super::flags::{Flag, LOCKDOWN};
use super::manifests::{self, Choice, Component, DEPLOYMENTS, PLACEHOLDER};
use super::objects::{CRD, Target, deployment, is_own};

const KUSTOMIZE_CONTROLLER: &str = "kustomize-controller";
/// They show a lockdown where kustomize-controller has been removed.
const OTHER_CONTROLLERS: [&str; 4] = [
    "helm-controller",
    "notification-controller",
    "image-automation-controller",
    "image-reflector-controller",
];
/// What else keeps kustomize-controller from acting as itself, or on every object.
const ACCOUNTS: [&str; 2] = [
    "default-decryption-service-account",
    "default-kubeconfig-service-account",
];
const SELECTOR: &str = "watch-label-selector";
const SCOPE: [&str; 2] = ["watch-all-namespaces", SELECTOR];

/// weir's objects and Flux's Deployments, by kind and name.
#[derive(Default)]
pub(super) struct Installed(BTreeMap<(String, String), Value>);

impl FromIterator<Value> for Installed {
    fn from_iter<T: IntoIterator<Item = Value>>(objects: T) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let entry = |it: Value| ((text(&it["kind"]), text(&it["metadata"]["name"])), it);
        Self(objects.into_iter().map(entry).collect())
    }
}

impl Installed {
    pub(super) async fn read(client: &Client) -> Result<Self> {
        let mut objects = Vec::new();
        for target in super::removable(client)? {
            objects.extend(target.live().await?.filter(is_own));
        }
        for name in [KUSTOMIZE_CONTROLLER].iter().chain(&OTHER_CONTROLLERS) {
            objects.extend(Target::new(client, deployment(name)).live().await?);
        }
        let objects = objects.into_iter().map(serde_json::to_value);
        Ok(objects.collect::<Result<_, _>>()?)
    }

    fn by(components: impl IntoIterator<Item = Component>) -> Result<Self> {
        let build = manifests::controller(&Choice::of(components))?;
        Ok(build.objects.iter().map(Object::to_json).collect())
    }

    pub(super) fn everything() -> Result<Self> {
        let all = Component::value_variants().iter().copied();
        Self::by(all.filter(|component| *component != Component::BesideFlux))
    }

    /// The first object that `other` lacks.
    pub(super) fn beyond(&self, other: &Self) -> Option<String> {
        let (kind, name) = self.0.keys().find(|id| !other.0.contains_key(id))?;
        Some(format!("{kind}/{name}"))
    }

    fn deployment(&self, name: &str) -> Option<&Value> {
        self.0.get(&("Deployment".to_owned(), name.to_owned()))
    }

    pub(super) fn has_crd(&self, name: &str) -> bool {
        self.0.contains_key(&(CRD.to_owned(), name.to_owned()))
    }

    fn own_deployment(&self) -> Option<&Value> {
        DEPLOYMENTS.iter().find_map(|name| self.deployment(name))
    }

    pub(super) fn has_no_controller(&self) -> bool {
        self.own_deployment().is_none()
    }

    fn flags(&self, name: &str) -> Vec<Flag> {
        self.deployment(name).map(Flag::all_of).unwrap_or_default()
    }

    /// All that is installed, and `with`, but for `without`.
    pub(super) fn choose(&self, with: &[Component], without: &[Component]) -> Result<Choice> {
        let base = Self::by([])?;
        let base_flags = base.flags(DEPLOYMENTS[0]);
        let present = self.own_deployment().map(Flag::all_of).unwrap_or_default();
        let mut choice = Choice::default();
        let mut dropped = BTreeSet::from_iter(base_flags.iter().map(|flag| flag.name.clone()));
        for &component in Component::value_variants() {
            let added = Self::by([component])?;
            let mut flags = added.flags(DEPLOYMENTS[0]);
            flags.retain(|flag| !base_flags.contains(flag));
            let mut objects = added.0.keys().filter(|id| !base.0.contains_key(id));
            // A selector alone may be for shards of the user's own, or of Flux's.
            let has_flags = component != Component::Shards
                && !flags.is_empty()
                && flags.iter().all(|flag| present.contains(flag));
            let is_installed = has_flags || objects.any(|id| self.0.contains_key(id));
            if without.contains(&component) {
                dropped.extend(flags.into_iter().map(|flag| flag.name));
            } else if is_installed || with.contains(&component) {
                choice.components.insert(component);
            }
        }
        if without.contains(&Component::MultiTenant) {
            dropped.extend(ACCOUNTS.map(str::to_owned));
        }

        let built = Self::by(choice.components.iter().copied())?;
        // The selector that it had would take in the new shard's objects.
        if with.contains(&Component::Shards) && self.deployment(DEPLOYMENTS[1]).is_none() {
            dropped.insert(SELECTOR.to_owned());
        }
        for name in DEPLOYMENTS {
            if built.deployment(name).is_some() {
                let mut kept = self.flags_to_keep(name, &present);
                kept.retain(|flag| !dropped.contains(&flag.name));
                choice
                    .arguments
                    .insert(name, Flag::merge(built.flags(name), kept));
            }
        }
        choice.image = self.image();
        Ok(choice)
    }

    /// Those of a Deployment, and of Flux's. A new one is like that which has the flags `present`.
    fn flags_to_keep(&self, name: &str, present: &[Flag]) -> Vec<Flag> {
        let is_common = |flag: &&Flag| flag.name != SELECTOR && !flag.name.starts_with("webhook-");
        let mut kept = match self.deployment(name) {
            Some(live) => Flag::all_of(live),
            None => present.iter().filter(is_common).cloned().collect(),
        };
        // A lockdown that was turned off by hand gives way to a component's, or to Flux's.
        for setting in LOCKDOWN {
            if Flag::in_effect(&kept, setting).is_none() {
                kept.retain(|flag| flag.name != setting);
            }
        }
        for flag in self.confinement() {
            let is_shards_own = flag.name == SELECTOR && name != DEPLOYMENTS[0];
            if !is_shards_own && kept.iter().all(|kept| kept.name != flag.name) {
                kept.push(flag);
            }
        }
        kept
    }

    /// The flags that confine Flux.
    fn confinement(&self) -> Vec<Flag> {
        let (controllers, settings) = match self.deployment(KUSTOMIZE_CONTROLLER) {
            Some(_) => (
                &[KUSTOMIZE_CONTROLLER][..],
                [&LOCKDOWN[..], &ACCOUNTS, &SCOPE].concat(),
            ),
            None => (&OTHER_CONTROLLERS[..], LOCKDOWN.to_vec()),
        };
        let all: Vec<_> = controllers.iter().map(|name| self.flags(name)).collect();
        let find = |name| all.iter().find_map(|flags| Flag::in_effect(flags, name));
        settings.into_iter().filter_map(find).cloned().collect()
    }

    fn image(&self) -> Option<String> {
        let containers =
            self.own_deployment()?["spec"]["template"]["spec"]["containers"].as_array();
        let image = containers?.iter().find(|it| it["name"] == "weir")?["image"].as_str()?;
        (!image.starts_with(PLACEHOLDER)).then(|| image.to_owned())
    }
}
