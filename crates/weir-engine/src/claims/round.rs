//! One pass over Kustomizations: builds each from what its source and its variables hold now.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use weir_apply::{ObjectRef, Owner};
use weir_build::Mentions;
use weir_source::Snapshot;

use super::fleet::{AsKustomization, Files, FleetView};
use super::inputs::Reads;
use super::latest::{BuildState, Inputs, Latest};
use super::scan::{ClaimScan, Claimant, Sight};
use crate::build::inputs::SnapshotFiles;
use crate::{Engine, KustomizationRef, blocking};

const CONCURRENT_BUILDS: usize = 8;

/// Names a build that is not of a spec as the cluster has it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub(super) name: Owner,
    pub(super) declarer: Owner,
    /// How many of that name came before it.
    pub(super) rank: usize,
}

/// A member to build, with the place of the claimant that declares it.
pub(super) type Addition = (Arc<Latest>, Arc<dyn AsKustomization>, Option<usize>);

/// A scan that is being taken.
pub(super) struct Round<'a> {
    pub(super) engine: &'a Arc<Engine>,
    fleet: &'a dyn FleetView,
    pub(super) scan: ClaimScan,
    pub(super) reads: Reads,
    /// The folders that the cluster's Kustomizations build.
    pub(super) paths: Arc<HashSet<String>>,
    pub(super) earlier: HashMap<Variant, Arc<Latest>>,
    pub(super) declared: HashMap<Variant, Arc<Latest>>,
}

impl<'a> Round<'a> {
    pub(super) fn new(engine: &'a Arc<Engine>, fleet: &'a dyn FleetView) -> Self {
        Self {
            engine,
            fleet,
            scan: ClaimScan::default(),
            reads: Reads::default(),
            paths: Arc::default(),
            earlier: HashMap::new(),
            declared: HashMap::new(),
        }
    }

    /// One member as it is now, or as it last was if it cannot be built soon.
    pub(super) async fn only(
        mut self,
        latest: Arc<Latest>,
        member: Arc<dyn AsKustomization>,
    ) -> Claimant {
        self.read_inputs(std::slice::from_ref(&member)).await;
        self.claimant(latest, member, false).await
    }

    async fn read_inputs(&mut self, members: &[Arc<dyn AsKustomization>]) {
        let configs = &self.engine.access.configs;
        self.reads.add(self.fleet, configs, members).await;
    }

    pub(super) async fn add(&mut self, members: Vec<Addition>) {
        let specs = Vec::from_iter(members.iter().map(|(_, member, _)| member.clone()));
        self.read_inputs(&specs).await;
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
            .filter(|spec| self.fleet.admits(*spec))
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
                match latest.outcome(self.engine, &member, snapshot, inputs).await {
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
