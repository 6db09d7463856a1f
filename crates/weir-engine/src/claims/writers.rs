//! Which of the Kustomizations that declare an object writes it. Nothing is deleted by these
//! answers, so they build only the few Kustomizations that are concerned.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::{Mutex, OnceCell};
use weir_apply::{Action, Change, Cluster, ObjectRef, Owner, Rivals, Stance};

use super::declared::prunes;
use super::rights::{Target, reach, right};
use super::scan::Right;
use super::{Claims, News, PATIENCE};
use crate::{Build, ConnectError, KustomizationRef, Rollout, lock, owner_object};

/// Labels can make a cycle of parents.
const MOST_ANCESTORS: usize = 16;

impl Claims {
    /// Tells `asker`, which writes to `cluster`, what the others want with its objects.
    pub fn rivals(self: &Arc<Self>, asker: KustomizationRef<'_>, cluster: &Cluster) -> Arc<Asker> {
        Arc::new(Asker {
            claims: self.clone(),
            name: asker.owner(),
            cluster: cluster.clone(),
            leanings: Default::default(),
        })
    }

    /// Whether its parent, or one above, is about to prune it.
    async fn is_leaving(&self, name: &Owner) -> bool {
        let mut name = name.clone();
        for _ in 0..MOST_ANCESTORS {
            let child = self.fleet.member(&name);
            let parent = child
                .and_then(|child| child.kustomization()?.parent())
                .filter(|it| *it != name);
            let Some((parent, member)) =
                parent.and_then(|it| Some((it.clone(), self.fleet.member(&it)?)))
            else {
                return false;
            };
            let id = owner_object(&name).inventory_id();
            let Some(spec) = member.kustomization().filter(|spec| spec.has_recorded(&id)) else {
                return false;
            };
            if spec.is_deleted() {
                return spec.deletes_its_objects();
            }
            let claimant = self.catch_up(parent.clone(), member.clone()).await;
            if prunes(&claimant) && claimant.build.is_some_and(|build| !build.declares(&id)) {
                return true;
            }
            if !spec.deletes_its_objects() {
                return false;
            }
            name = parent;
        }
        false
    }

    /// Each object that `rollout` writes and another Kustomization's last build has too, with that one.
    pub async fn sharers(
        &self,
        kustomization: KustomizationRef<'_>,
        rollout: &Rollout,
    ) -> Vec<(ObjectRef, Owner)> {
        let is_written = |change: &&Change| {
            matches!(
                change.action,
                Action::Created | Action::Configured | Action::Unchanged
            ) && rollout.build().declares(&change.object.inventory_id())
        };
        let written = rollout.changes().iter().filter(is_written);
        let written = Vec::from_iter(written.map(|change| (change, change.object.inventory_id())));
        let mut shared = BTreeSet::new();
        for member in self.fleet.members() {
            let Some(other) = member.kustomization().filter(|other| !other.is_deleted()) else {
                continue;
            };
            let name = other.owner();
            let latest = lock(&self.live).get(&name).cloned();
            // The builds of another shard are only as new as the last scan.
            let build = latest
                .filter(|it| it.last_run().is_some())
                .and_then(|it| it.last_build());
            for (place, (change, id)) in written.iter().enumerate() {
                let is_held = build
                    .as_ref()
                    .map_or_else(|| other.has_recorded(id), |it| it.declares(id));
                if !is_held || kustomization.is(&name) {
                    continue;
                }
                let target = Target {
                    cluster: rollout.cluster(),
                    object: &change.object,
                    uid: change.uid.as_deref().unwrap_or_default(),
                };
                match right(
                    &self.engine.access,
                    None,
                    other.identity(),
                    target,
                    &change.object,
                )
                .await
                {
                    Right::Has if !self.is_leaving(&name).await => {
                        shared.extend([(place, name.clone())])
                    }
                    Right::Unknown | Right::Distant => break,
                    _ => {}
                }
            }
        }
        let named = |(place, name): (usize, _)| (written[place].0.object.clone(), name);
        shared.into_iter().map(named).collect()
    }
}

/// What another Kustomization declares, as one run of the asker sees it.
struct Leaning {
    build: Option<Build>,
    /// Each ends when its source has other files, or a slow download or build is done.
    news: Vec<News>,
    yields: OnceCell<bool>,
}

/// One run's questions about other Kustomizations.
pub struct Asker {
    claims: Arc<Claims>,
    name: Owner,
    cluster: Cluster,
    leanings: Mutex<HashMap<Owner, Arc<Leaning>>>,
}

impl Asker {
    /// Each ends when what `owner` was taken to declare may no longer hold.
    pub async fn news_of(&self, owner: &Owner) -> Vec<News> {
        let known = self.leanings.lock().await;
        known.get(owner).map_or(Vec::new(), |it| it.news.clone())
    }

    async fn leaning(&self, owner: &Owner) -> Arc<Leaning> {
        let (claims, mut known) = (&self.claims, self.leanings.lock().await);
        if let Some(leaning) = known.get(owner) {
            return leaning.clone();
        }
        let (build, news) = match claims.fleet.member(owner) {
            Some(member) => {
                let claimant = Box::pin(claims.catch_up(owner.clone(), member)).await;
                (claimant.build, claimant.news)
            }
            None => (None, Vec::new()),
        };
        let leaning = Arc::new(Leaning {
            build,
            news,
            yields: OnceCell::new(),
        });
        known.insert(owner.clone(), leaning.clone());
        leaning
    }

    async fn stance_of(&self, owner: &Owner, target: Target<'_>) -> Result<Stance, ConnectError> {
        let claims = &self.claims;
        let member = claims.find(owner).await?;
        let Some(live) = member.as_ref().and_then(|member| member.kustomization()) else {
            // On another cluster, the label may be that of another controller.
            let local = &claims.engine.access.local;
            let is_gone = local.shares_connections_with(target.cluster)
                && matches!(local.get(&owner_object(owner)).await, Ok(None));
            return Ok(if is_gone {
                Stance::LetsGo
            } else {
                Stance::Absent
            });
        };
        let id = target.object.inventory_id();
        let still_claims = !live.is_deleted() && {
            let Leaning { build, yields, .. } = &*self.leaning(owner).await;
            // One that is on its way out yields, but not to another such: they would take turns.
            let is_alone_in_leaving = || {
                Box::pin(async {
                    claims.is_leaving(owner).await && !claims.is_leaving(&self.name).await
                })
            };
            build
                .as_ref()
                .map_or_else(|| live.has_recorded(&id), |it| it.declares(&id))
                && !*yields.get_or_init(is_alone_in_leaving).await
        };
        if !still_claims {
            let reached = tokio::time::timeout(
                PATIENCE,
                reach(&claims.engine.access, live.identity(), target),
            )
            .await;
            let is_here = matches!(reached, Ok(Ok(Some(_))));
            return Ok(if is_here {
                Stance::LetsGo
            } else {
                Stance::Absent
            });
        }
        if live.spec.suspend {
            return Ok(Stance::Absent);
        }
        match right(
            &claims.engine.access,
            None,
            live.identity(),
            target,
            target.object,
        )
        .await
        {
            Right::Has => Ok(Stance::Writes),
            Right::Unknown => Err(ConnectError::Silent),
            Right::Coming | Right::Lacks | Right::Distant => Ok(Stance::Absent),
        }
    }
}

impl Rivals for Asker {
    fn stance<'a>(
        &'a self,
        owner: &'a Owner,
        object: &'a ObjectRef,
        uid: &'a str,
    ) -> BoxFuture<'a, Result<Stance, Box<dyn std::error::Error + Send + Sync>>> {
        let target = Target {
            cluster: &self.cluster,
            object,
            uid,
        };
        Box::pin(async move { Ok(self.stance_of(owner, target).await?) })
    }
}
