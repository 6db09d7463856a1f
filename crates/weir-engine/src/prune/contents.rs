//! Finds what a Namespace or a CRD would take along that somebody needs.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use weir_apply::{
    Action, Cluster, Container, Content, ListError, Need, ObjectRef, Owner, Sighting,
};

use super::evidence::is_owner;
use super::gather::Gatherer;
use super::leads::Lead;
use super::pruner::Kind;
use crate::claims::{Right, read};
use crate::owner_object;

/// Whether there is any reason to look into it.
fn may_be_needed(seen: &Sighting) -> bool {
    let is_owned = seen.owner.is_some() || seen.release.is_some() || seen.helm_release.is_some();
    // An owner that is being deleted still needs its account, and a place for its status.
    is_owner(&seen.object)
        || (!seen.is_terminating && (seen.mark.is_some() || (is_owned && !seen.is_derived)))
}

/// What is learnt of the owners of one container's objects.
#[derive(Default)]
struct Owners {
    inventories: HashMap<Owner, HashSet<String>>,
    /// Whether each HelmRelease is leaving, if it exists.
    releases: HashMap<Owner, Option<bool>>,
}

impl Gatherer<'_> {
    pub(super) async fn contents(
        &mut self,
        container: &Container,
        live: &Value,
        lead: &mut Lead,
    ) -> Result<Vec<Content>, String> {
        let mut contents = self.declared_in(container, lead).await;
        contents.extend(self.rendered_in(container, lead).await);
        match self.live_in(live, lead).await {
            Ok(found) => contents.extend(found),
            Err(error) if contents.iter().all(|content| content.need == Need::Leaving) => {
                return Err((self.pruner.mask)(&error.to_string()));
            }
            Err(_) => {}
        }
        Ok(contents)
    }

    /// What the pruner keeps, and one object for each other Kustomization that declares any.
    async fn declared_in(&mut self, container: &Container, lead: &mut Lead) -> Vec<Content> {
        let content = |object: &ObjectRef, need| Content {
            object: object.clone(),
            need,
        };
        let kept = self
            .pruner
            .kept
            .iter()
            .filter(|change| change.action != Action::Awaited);
        let kept =
            kept.map(|change| content(&change.object, Need::Declared(self.pruner.owner.clone())));
        // One that could not be read may have moved.
        let unread = self
            .plan
            .errors()
            .iter()
            .map(|error| content(error.object(), Need::Held));
        let mut contents =
            Vec::from_iter(kept.chain(unread).filter(|it| container.holds(&it.object)));

        let (scan, target) = (self.scan, lead.itself.clone());
        for (place, claimant) in self.without_own_inventory(scan.claimants_in(container)) {
            let mut asked = HashSet::new();
            for object in Vec::from_iter(claimant.objects_in(container)) {
                if !asked.insert(Container::around(&object)) {
                    continue;
                }
                // kustomize gives a namespace to any kind that it does not know.
                let resource = self.pruner.cluster.resource(&object).await;
                let is_outside = matches!(
                    (container, resource),
                    (Container::Namespace(_), Ok((_, false)))
                );
                if is_outside {
                    continue;
                }
                match self.right(place, claimant, &target, &object).await {
                    Right::Lacks => continue,
                    // If it has any object here, the list will show that.
                    Right::Unknown | Right::Distant => break,
                    Right::Has | Right::Coming => {}
                }
                let need = match claimant.is_outdated {
                    true => Need::Leaving,
                    false => Need::Declared(claimant.name.clone()),
                };
                contents.push(content(&object, need));
                lead.claimants.push(place);
                break;
            }
        }
        contents
    }

    async fn live_in(&self, container: &Value, lead: &mut Lead) -> Result<Vec<Content>, ListError> {
        let mut cluster = self.pruner.cluster.clone();
        let mut found = cluster.contents(container, may_be_needed).await;
        // An account may have the right to delete a Namespace, and not to read all that is in it.
        if matches!(&found, Err(ListError::Api(error)) if error.code() == Some(403))
            && let Ok(unconfined) = self
                .claims
                .engine
                .access
                .unconfined(self.pruner.identity)
                .await
        {
            found = unconfined.contents(container, may_be_needed).await;
            cluster = unconfined;
        }
        let mut found = found?;
        // A record is judged by the objects of its release.
        found.sort_by_key(|seen| (seen.is_derived, seen.helm_release.is_none()));

        let going = HashSet::from_iter(
            self.plan
                .at_stake()
                .filter_map(|(change, _)| change.uid.as_deref()),
        );
        let (mut owners, mut contents) = (Owners::default(), Vec::new());
        for seen in found {
            let Some(need) = self.need(&seen, &going, &cluster, &mut owners).await? else {
                continue;
            };
            let is_leaving = |content: &Content| content.need == Need::Leaving;
            if contents.is_empty() || (need != Need::Leaving && contents.iter().all(is_leaving)) {
                lead.content = Some((cluster.clone(), seen.clone()));
            }
            contents.push(Content {
                object: seen.object.clone(),
                need,
            });
            lead.owners
                .extend(seen.owner.clone().filter(|owner| !self.pruner.is(owner)));
        }
        Ok(contents)
    }

    /// `going` has the UIDs that the prune itself is about.
    async fn need(
        &self,
        seen: &Sighting,
        going: &HashSet<&str>,
        cluster: &Cluster,
        owners: &mut Owners,
    ) -> Result<Option<Need>, ListError> {
        let is_going = going.contains(&*seen.uid);
        if self.pruner.metadata.uid.as_ref() == Some(&seen.uid) {
            return Ok((!self.pruner.kept.is_empty()).then_some(Need::Owns));
        }
        if is_owner(&seen.object) && (is_going || seen.is_terminating) {
            return Ok(Some(Need::Leaving));
        }
        if let Some(mark) = seen.mark {
            return Ok(Some(Need::Marked(mark)));
        }
        if let Kind::Release { name, .. } = self.pruner.kind
            && (seen.helm_release.as_ref())
                .map_or(seen.release.as_ref() == Some(&name.name), |it| {
                    self.pruner.is(it)
                })
            && (is_going || seen.owner.is_none())
        {
            // Its records and its hooks have their use for as long as it has any object.
            let is_needed =
                !is_going && seen.helm_release.is_none() && !self.pruner.kept.is_empty();
            return Ok(is_needed.then(|| Need::Release(name.name.clone())));
        }
        // One that a release has adopted may stay.
        if is_going && seen.helm_release.is_none() {
            return Ok(None);
        }
        if let Some(owner) = seen
            .owner
            .as_ref()
            .filter(|owner| **owner != self.pruner.label)
            && self
                .has_recorded(owner, &seen.object, cluster, owners)
                .await?
        {
            let declares = match self.scan.named(owner) {
                Some((_, it)) => it.build.is_none() || it.manifest(&seen.object).is_some(),
                None => self.scan.live(owner).is_none(),
            };
            return Ok(Some(if declares {
                Need::Declared(owner.clone())
            } else {
                Need::Leaving
            }));
        }
        if is_owner(&seen.object) {
            return Ok(Some(Need::Owns));
        }
        let is_leaving = match &seen.helm_release {
            Some(release) => self.is_leaving(release, going, cluster, owners).await?,
            None => {
                let mut known = owners.releases.values();
                known
                    .any(|is_leaving| *is_leaving == Some(true))
                    .then_some(true)
            }
        };
        Ok(match (is_leaving, &seen.release, &seen.helm_release) {
            (_, None, None) | (None, None, _) => None,
            (Some(true), ..) => Some(Need::Leaving),
            (_, Some(name), _) => Some(Need::Release(name.clone())),
            (_, None, Some(release)) => Some(Need::Release(release.name.clone())),
        })
    }

    async fn has_recorded(
        &self,
        owner: &Owner,
        object: &ObjectRef,
        cluster: &Cluster,
        owners: &mut Owners,
    ) -> Result<bool, ListError> {
        if !owners.inventories.contains_key(owner) {
            let mut members = Vec::from_iter(self.claims.find(owner).await?);
            // Another cluster may have a controller of its own.
            if self.pruner.is_remote() {
                members.extend(read(cluster, owner).await?);
            }
            let specs = members.iter().filter_map(|member| member.kustomization());
            let ids = specs
                .flat_map(|spec| spec.recorded())
                .map(|object| object.inventory_id());
            owners.inventories.insert(owner.clone(), ids.collect());
        }
        Ok(owners.inventories[owner].contains(&object.inventory_id()))
    }

    /// `None` if there is no such HelmRelease.
    async fn is_leaving(
        &self,
        release: &Owner,
        going: &HashSet<&str>,
        cluster: &Cluster,
        owners: &mut Owners,
    ) -> Result<Option<bool>, ListError> {
        if let Some(known) = owners.releases.get(release) {
            return Ok(*known);
        }
        let object = owner_object(release);
        let is_leaving = match cluster.get(&object).await {
            Ok(live) => live.map(|live| {
                let seen = Sighting::new(object, &live);
                seen.is_terminating || going.contains(&*seen.uid)
            }),
            Err(error) if error.code() == Some(403) => Some(false),
            // A label may hold any text.
            Err(weir_apply::ApiError::InvalidName(_) | weir_apply::ApiError::NoNamespace) => None,
            Err(error) => return Err(error.into()),
        };
        owners.releases.insert(release.clone(), is_leaving);
        Ok(is_leaving)
    }
}
