//! Which of a cluster's Kustomizations a folder stands for.
//!
//! One outside the folder may write the spec or the variables of one inside. So all are planned, and
//! the folder only picks those that are shown.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use weir_fleet::{Fleet, Key, Kustomization, Outcome, Unavailable};

use super::off_the_runtime;
use super::world::World;
use crate::checkout::Checkout;

pub(super) struct Scope {
    /// Where the plan starts.
    pub(super) planned: BTreeSet<Key>,
    /// Those to show, with their children. Some may not be in the cluster yet.
    pub(super) shown: BTreeSet<Key>,
}

fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty() || format!("{path}/").starts_with(&format!("{folder}/"))
}

impl Scope {
    /// If no Kustomization applies the folder, what it declares joins `live` and is planned alone.
    pub(super) fn new(checkout: &Checkout, live: &mut World) -> Result<Self> {
        let (folder, files) = (&checkout.folder, live.files(&checkout.repository));
        let ours = live
            .kustomizations
            .values()
            .filter(|own| !matches!(files[&own.key], Err(Unavailable::Elsewhere(_))));
        let ours: Vec<_> = ours.map(|own| (own.key.clone(), own.path())).collect();
        let keys = |test: &dyn Fn(&str) -> bool| -> BTreeSet<_> {
            let chosen = ours.iter().filter(|(_, path)| test(path));
            chosen.map(|(key, _)| key.clone()).collect()
        };
        let (planned, mut shown) = (keys(&|_| true), keys(&|path| is_within(path, folder)));
        if !folder.is_empty() && ours.iter().all(|(_, path)| path != folder) {
            let users = users(checkout, &ours);
            if users.is_empty() {
                let declared = declared(checkout, live, shown.is_empty())?;
                if !declared.is_empty() {
                    shown.extend(declared);
                    let planned = shown.clone();
                    return Ok(Self { planned, shown });
                }
            }
            shown.extend(users);
        }
        if shown.is_empty() {
            shown = keys(&|path| is_within(folder, path));
        }
        ensure!(
            !shown.is_empty(),
            "no Kustomization of this cluster builds `{}`; name a cluster's folder, or the GitRepository with --source",
            if folder.is_empty() { "." } else { folder }
        );
        Ok(Self { planned, shown })
    }
}

/// Those that the folder bears on, in the repository's clusters that one of `running` builds.
fn users(checkout: &Checkout, running: &[(Key, String)]) -> BTreeSet<Key> {
    let (repository, folder, options) = (&checkout.repository, &checkout.folder, &checkout.options);
    let mut users = BTreeSet::new();
    for cluster in repository.clusters_around(folder).unwrap_or_default() {
        if running.iter().any(|(_, path)| *path == cluster) {
            let fleet = off_the_runtime(|| Fleet::walk(repository, &cluster, options, &|_, _| {}));
            // A member with no key is the cluster's folder itself.
            let builders = running.iter().filter(|(_, path)| *path == cluster);
            for member in fleet.members_for(folder) {
                match &member.key {
                    Some(key) => users.extend([key.clone()]),
                    None => users.extend(builders.clone().map(|(key, _)| key.clone())),
                }
            }
        }
    }
    users
}

fn declared(checkout: &Checkout, live: &mut World, must_build: bool) -> Result<Vec<Key>> {
    let (repository, folder, options) = (&checkout.repository, &checkout.folder, &checkout.options);
    let fleet = off_the_runtime(|| Fleet::walk(repository, folder, options, &|_, _| {}));
    let mut keys = Vec::new();
    for top in fleet.members.iter().take(1) {
        if let (Outcome::Failed(errors, _), true) = (&top.outcome, must_build) {
            bail!(
                "{}",
                Vec::from_iter(errors.iter().map(ToString::to_string)).join("\nerror: ")
            );
        }
        for object in top.objects() {
            let key = Kustomization::identify("", object.node());
            // The one that builds the folder declares the others itself.
            if top.key.is_none() || key.is_none() || key == top.key {
                live.put(object.node());
                keys.extend(key.filter(|key| live.kustomizations.contains_key(key)));
            }
        }
    }
    Ok(keys)
}
