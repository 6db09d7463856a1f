//! Takes scans: builds every Kustomization from what its source and its variables hold now.
//!
//! A scan costs what the fleet does, so all who wait share one, and the pause before the next
//! grows with the fleet. A commit that prunes everywhere then takes a few scans at any size.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};
use weir_apply::{ObjectRef, Owner};
use weir_build::Mentions;
use weir_source::Snapshot;

use super::declared::{Variant, mark_removed};
use super::inputs::Reads;
use super::latest::{BuildState, Inputs, Latest};
use super::scan::{ClaimScan, Claimant, Sight};
use super::{AsKustomization, Claims, Files};
use crate::inputs::SnapshotFiles;
use crate::{KustomizationRef, blocking, lock};

const CONCURRENT_BUILDS: usize = 8;
/// Some twenty times what a Kustomization costs a scan, if it is built already.
const PAUSE_PER_MEMBER: Duration = Duration::from_micros(250);
const PAUSE_PER_REQUEST: Duration = Duration::from_millis(3);

#[derive(Default)]
pub(super) struct Rounds {
    /// Held while a scan is taken.
    last: tokio::sync::Mutex<Option<Taken>>,
    /// The builds of the specs and variables that the cluster does not have yet.
    declared: Mutex<HashMap<Variant, Arc<Latest>>>,
}

struct Taken {
    began: Instant,
    next: Instant,
    /// It keeps every build, so it goes with the last of those who asked for it.
    scan: std::sync::Weak<ClaimScan>,
}

/// A member to build, with the place of the claimant that declares it.
pub(super) type Addition = (Arc<Latest>, Arc<dyn AsKustomization>, Option<usize>);

/// A scan that is being taken.
pub(super) struct Round<'a> {
    pub(super) claims: &'a Claims,
    pub(super) scan: ClaimScan,
    pub(super) reads: Reads,
    /// The folders that the cluster's Kustomizations build.
    paths: Arc<HashSet<String>>,
    earlier: HashMap<Variant, Arc<Latest>>,
    pub(super) declared: HashMap<Variant, Arc<Latest>>,
}

impl Claims {
    /// A scan that begins after this call does.
    pub async fn scan(&self) -> Arc<ClaimScan> {
        let asked = Instant::now();
        let mut last = self.rounds.last.lock().await;
        if let Some(taken) = &*last {
            match taken.scan.upgrade().filter(|_| taken.began > asked) {
                Some(scan) => return scan,
                None => sleep_until(taken.next).await,
            }
        }
        let began = Instant::now();
        // Boxed, so that those who only wait take little room.
        let (scan, pause) = Box::pin(self.take_scan()).await;
        let scan = Arc::new(scan);
        *last = Some(Taken {
            began,
            next: Instant::now() + pause,
            scan: Arc::downgrade(&scan),
        });
        scan
    }

    async fn take_scan(&self) -> (ClaimScan, Duration) {
        let mut live = HashMap::new();
        let (mut staying, mut paths) = (Vec::new(), HashSet::new());
        for member in self.fleet.members() {
            let Some(kustomization) = member.kustomization() else {
                continue;
            };
            if !kustomization.is_deleted() && kustomization.stands_in_for().is_none() {
                paths.insert(kustomization.folder());
                staying.push((kustomization.owner(), member.clone()));
            }
            live.insert(kustomization.owner(), member);
        }
        lock(&self.live)
            .retain(|name, _| live.contains_key(name) || self.fleet.member(name).is_some());
        staying.sort_by(|a, b| a.0.cmp(&b.0));

        let mut round = Round {
            claims: self,
            scan: ClaimScan::default(),
            reads: Reads::default(),
            paths: Arc::new(paths),
            earlier: lock(&self.rounds.declared).clone(),
            declared: HashMap::new(),
        };
        round.scan.live = live;
        let with_latest = |(name, member)| (self.latest(name), member, None);
        round
            .add(staying.into_iter().map(with_latest).collect())
            .await;
        round.add_declared().await;
        mark_removed(&mut round.scan);
        round.scan.note_leavers(&self.engine);

        let Round {
            scan,
            reads,
            declared,
            ..
        } = round;
        *lock(&self.rounds.declared) = declared;
        let builds = scan.claimants.iter().map(|claimant| &claimant.build);
        let repeated =
            builds.filter(|build| build.as_ref().is_none_or(|build| build.reaches_outside()));
        let requests = reads.requests() + repeated.count();
        let pause = PAUSE_PER_MEMBER * scan.live.len().max(scan.claimants.len()) as u32
            + PAUSE_PER_REQUEST * requests as u32;
        (scan, pause)
    }

    /// One member as it is now, or as it last was if it cannot be built soon.
    pub(super) async fn catch_up(&self, name: Owner, member: Arc<dyn AsKustomization>) -> Claimant {
        let mut round = Round {
            claims: self,
            scan: ClaimScan::default(),
            reads: Reads::default(),
            paths: Arc::default(),
            earlier: HashMap::new(),
            declared: HashMap::new(),
        };
        round.reads.add(self, std::slice::from_ref(&member)).await;
        round.claimant(self.latest(name), member, false).await
    }
}

impl Round<'_> {
    pub(super) async fn add(&mut self, members: Vec<Addition>) {
        let specs = Vec::from_iter(members.iter().map(|(_, member, _)| member.clone()));
        self.reads.add(self.claims, &specs).await;
        let this = &*self;
        let claimants =
            members
                .into_iter()
                .enumerate()
                .map(|(order, (latest, member, declarer))| async move {
                    (
                        order,
                        Claimant {
                            declarer,
                            ..this.claimant(latest, member, true).await
                        },
                    )
                });
        let claimants = stream::iter(Vec::from_iter(claimants)).buffer_unordered(CONCURRENT_BUILDS);
        let mut claimants: Vec<_> = claimants.collect().await;
        claimants.sort_by_key(|(order, _)| *order);
        claimants
            .into_iter()
            .for_each(|(_, claimant)| self.scan.add(claimant));
    }

    /// The build of a spec or of variables that only a build has so far.
    pub(super) fn latest_of(&mut self, variant: Variant) -> Arc<Latest> {
        let latest = self.earlier.get(&variant).cloned().unwrap_or_default();
        self.declared.insert(variant, latest.clone());
        latest
    }

    async fn claimant(
        &self,
        latest: Arc<Latest>,
        member: Arc<dyn AsKustomization>,
        needs_mentions: bool,
    ) -> Claimant {
        let spec = member.kustomization();
        let name = spec.map(KustomizationRef::owner).unwrap_or_default();
        let offered = spec
            .filter(|spec| self.claims.fleet.admits(*spec))
            .and_then(|spec| self.reads.files(spec));
        let (Some(spec), Some((files, news))) = (spec, offered) else {
            return Claimant::new(name, member, None);
        };
        let mut news = Vec::from_iter(news.clone());
        let is_applied = |revision: &Option<String>| {
            revision.is_some()
                && spec.status.last_applied_revision == *revision
                && spec.status.observed_generation == spec.metadata.generation
        };
        let (build, sight) = match files {
            Files::Missing if !self.is_source_coming(spec) => {
                (latest.last_build(), Sight::Sourceless)
            }
            Files::Absent => (latest.last_build(), Sight::Sourceless),
            Files::Unavailable(revision) if is_applied(revision) => (None, Sight::Clear),
            Files::Unavailable(_) => (None, Sight::Unreachable),
            Files::Missing | Files::Pending => {
                let mentions = Arc::new(Mentions::unknown());
                (
                    None,
                    Sight::Building {
                        mentions,
                        checked: None,
                    },
                )
            }
            Files::At(snapshot) => {
                let inputs = Inputs::new(spec, snapshot, Some(self.reads.stamp(spec)));
                let mentions = async || match needs_mentions {
                    true => {
                        latest
                            .mentions(inputs, self.find_mentions(spec, snapshot))
                            .await
                    }
                    false => Arc::new(Mentions::unknown()),
                };
                match latest
                    .outcome(&self.claims.engine, &member, snapshot, inputs)
                    .await
                {
                    BuildState::Built(build) => (Some(build), Sight::Clear),
                    // Nobody knows what a misspelt field was meant to do.
                    BuildState::Misspelt(build, onset) => (
                        Some(build),
                        Sight::Broken {
                            mentions: Box::pin(mentions()).await,
                            has_gaps: true,
                            onset,
                        },
                    ),
                    BuildState::Broken(onset) => {
                        let mentions = Box::pin(mentions()).await;
                        (
                            None,
                            Sight::Broken {
                                has_gaps: mentions.has_gaps(),
                                mentions,
                                onset,
                            },
                        )
                    }
                    BuildState::Building(last, end) => {
                        news.push(end);
                        let (build, checked) = last.unzip();
                        (
                            build,
                            Sight::Building {
                                mentions: Box::pin(mentions()).await,
                                checked,
                            },
                        )
                    }
                }
            }
        };
        let edition = latest.edition();
        Claimant {
            sight,
            news,
            latest: Some((latest, edition)),
            ..Claimant::new(name, member.clone(), build)
        }
    }

    /// Whether its source is in the build of a Kustomization that is about to make it.
    fn is_source_coming(&self, user: KustomizationRef<'_>) -> bool {
        let (kind, namespace, name) = user.source();
        let kind = kind.kind();
        let source = ObjectRef::new(&kind.api_version(), kind.name, namespace, name);
        let is_about_to = |maker: KustomizationRef<'_>| {
            let mut conditions = maker.status.conditions.iter();
            !conditions.any(|it| it.type_ == "Ready" && it.status == "False")
                && !maker.spec.suspend
                && maker.mode().is_none()
        };
        let mut makers = self
            .scan
            .claimants_of(&source)
            .filter(|(_, maker)| maker.declarer.is_none());
        kind.is_served() && makers.any(|(_, maker)| maker.spec().is_some_and(is_about_to))
    }

    async fn find_mentions(&self, spec: KustomizationRef<'_>, snapshot: &Snapshot) -> Mentions {
        let Ok(mut overlay) = spec.overlay() else {
            return Mentions::unknown();
        };
        if let Some(post_build) = &mut overlay.post_build {
            post_build.substitute_from = self.reads.variables(spec, &HashMap::new());
        }
        let (files, folder, paths) = (
            SnapshotFiles(snapshot.clone()),
            spec.folder(),
            self.paths.clone(),
        );
        blocking(move || Mentions::of(&files, &folder, &overlay, &|path| paths.contains(path)))
            .await
    }
}
