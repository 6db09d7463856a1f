//! The HelmReleases that a plan for a cluster touches, followed into their charts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use serde_json::Value;
use weir_api::HelmRelease;
use weir_api::kinds::{HELM_CHART, HELM_RELEASE, HELM_REPOSITORY, OCI_REPOSITORY};
use weir_apply::{Action, Forecast, ObjectRef, Owner, OwnerKind};
use weir_engine::release::{Mask, Premises, ReleasePreview, read_manifest};
use weir_engine::{CHANGE_HELD, Claims, Preview, Purpose, ReleaseRef};
use weir_fleet::{Catalog, Key, Repository, Unavailable};
use weir_yaml::Node;

use super::change::{Change, Gap, Section, Verb, verb};
use super::past::Past;
use super::version_labels::Relabelled;
use super::world::World;
use super::{immutable, off_the_runtime};

const CONCURRENT: usize = 4;

/// What the Kustomizations would do.
pub(super) struct Plan<'a> {
    pub(super) world: &'a World,
    /// Of those that would be applied to the cluster itself.
    pub(super) previews: BTreeMap<&'a Key, &'a Preview>,
    pub(super) claims: Arc<Claims>,
}

/// A HelmRelease as it will be.
pub(super) struct Subject {
    pub(super) key: Key,
    release: HelmRelease,
    /// The Kustomizations that declare it, its source or its values.
    pub(super) makers: BTreeSet<Key>,
    had_secrets: bool,
    /// Its values in the cluster, without those that may be secrets.
    former_values: Value,
    /// Whether its inputs may change.
    is_touched: bool,
    outcome: Option<Result<ReleasePreview, Unavailable>>,
}

/// Each object of the builds, by its inventory id.
type Declarations<'a> = HashMap<String, (&'a Key, &'a Forecast)>;

impl Plan<'_> {
    /// All releases, of which the touched ones are previewed.
    pub(super) async fn releases(
        &self,
        client: &Client,
        repository: &Repository,
        past: &mut Past<'_>,
    ) -> Result<Vec<Subject>> {
        let mut declarations = Declarations::new();
        for (key, preview) in &self.previews {
            for forecast in &preview.forecasts {
                let id = forecast.change.object.inventory_id();
                // One that moves is both left and declared.
                if forecast.after.is_some() || !declarations.contains_key(&id) {
                    declarations.insert(id, (*key, forecast));
                }
            }
        }
        let mut subjects = self.subjects(client, &declarations, past).await?;
        if subjects.is_empty() {
            return Ok(subjects);
        }
        let catalog = self.catalog(client, &declarations).await?;
        for subject in &mut subjects {
            let release = ReleaseRef::from(&subject.release);
            subject.is_touched |= repository.has_chart(&subject.key, release, &catalog);
            for input in inputs(release) {
                if let Some((maker, forecast)) = declarations.get(&input.inventory_id()) {
                    subject.makers.insert((*maker).clone());
                    subject.is_touched |= forecast.after.is_some();
                }
            }
            subject.is_touched &= !subject.makers.is_empty() && release.uninstalls_on_deletion();
        }
        let touched = Vec::from_iter(subjects.iter().filter(|it| it.is_touched));
        let charts =
            off_the_runtime(|| {
                let staying = touched
                    .iter()
                    .map(|it| Some(it).filter(|it| !it.is_deleted()));
                Vec::from_iter(staying.map(|it| {
                    it.map(|it| repository.chart(&it.key, (&it.release).into(), &catalog))
                }))
            });
        let previews =
            stream::iter(touched.iter().zip(charts)).map(async |(subject, chart)| match chart {
                Some(chart) => Ok(self
                    .claims
                    .preview_release((&subject.release).into(), chart?, self.premises(subject))
                    .await),
                None => Ok(self.uninstall(subject, &touched).await),
            });
        let outcomes: Vec<_> = previews.buffered(CONCURRENT).collect().await;
        for (subject, outcome) in subjects.iter_mut().filter(|it| it.is_touched).zip(outcomes) {
            subject.outcome = Some(outcome);
        }
        Ok(subjects)
    }

    async fn subjects(
        &self,
        client: &Client,
        declarations: &Declarations<'_>,
        past: &mut Past<'_>,
    ) -> Result<Vec<Subject>> {
        let mut states = BTreeMap::<_, (Option<Value>, Option<&(&Key, &Forecast)>)>::new();
        for live in self.world.list(client, &HELM_RELEASE.resource()).await? {
            let id = ObjectRef::of(&live).inventory_id();
            states.entry(id).or_default().0 = Some(live);
        }
        for (id, declared) in declarations {
            if declared.1.change.object.group_kind() == (HELM_RELEASE.group(), HELM_RELEASE.name) {
                states.entry(id.clone()).or_default().1 = Some(declared);
            }
        }
        let mut subjects = Vec::new();
        for (live, declared) in states.into_values() {
            let after = declared.and_then(|(_, forecast)| forecast.after.clone());
            let Some(Ok(mut release)) = after.or(live.clone()).map(read_manifest) else {
                continue;
            };
            let before = live.and_then(|it| read_manifest(it).ok());
            let own = ReleaseRef::from(&release);
            let mut subject = Subject {
                key: Key::default().beside(Some(own.namespace()), own.name()),
                makers: declared.iter().map(|(key, _)| (*key).clone()).collect(),
                had_secrets: before
                    .as_ref()
                    .is_some_and(|it| ReleaseRef::from(it).reads_secrets()),
                former_values: Value::Null,
                is_touched: false,
                outcome: None,
                release: {
                    // A change sets the counts of failures back.
                    let mut status = before
                        .as_ref()
                        .and_then(|it| it.status.clone())
                        .unwrap_or_default();
                    (status.install_failures, status.upgrade_failures) = (0, 0);
                    release.status = Some(status);
                    release
                },
            };
            if let Some((key, forecast)) = declared {
                if forecast.change.action == Action::Deleted {
                    subject.release.metadata.deletion_timestamp = Some(Time(Timestamp::now()));
                }
                subject.is_touched =
                    forecast.after.is_some() || subject.is_deleted() || subject.is_held();
                if let Some(live) = &forecast.before {
                    let former = past.former(key, &forecast.change.object, live).await;
                    let (shown, _) = self.previews[key].states(forecast, &former);
                    subject.former_values = shown.unwrap_or_default()["spec"]["values"].clone();
                    subject.had_secrets |= subject.former_values != live["spec"]["values"];
                }
            }
            let is_new = |name: &mut String| {
                self.world
                    .accounts
                    .contains(&subject.key.beside(None, name))
            };
            subject.release.spec.service_account_name.take_if(is_new);
            subjects.push(subject);
        }
        Ok(subjects)
    }

    /// The sources as they will be.
    async fn catalog(&self, client: &Client, declarations: &Declarations<'_>) -> Result<Catalog> {
        let mut catalog = self.world.catalog();
        for kind in [&HELM_CHART, &HELM_REPOSITORY, &OCI_REPOSITORY] {
            let written = declarations
                .values()
                .map(|(_, it)| it)
                .filter(|it| it.change.object.kind == kind.name);
            let live = self.world.list(client, &kind.resource()).await?;
            for source in written.filter_map(|it| it.after.as_ref()).chain(&live) {
                catalog.add_source("", &Node::from_json(source));
            }
        }
        Ok(catalog)
    }

    fn premises(&self, subject: &Subject) -> Premises<'_> {
        let (mut mask, release) = (Mask::default(), &subject.release);
        let mut has_secrets = subject.had_secrets || ReleaseRef::from(release).reads_secrets();
        for maker in &subject.makers {
            mask.add_build(self.previews[maker]);
            has_secrets |= self.world.kustomizations[maker].as_ref().has_secrets();
        }
        let target = subject.key.target(release.spec.kube_config.as_ref());
        let chart = ReleaseRef::from(release).helm_chart().unwrap_or_default();
        Premises {
            written: &self.world.written,
            expected: self
                .world
                .expected
                .get(&target)
                .cloned()
                .unwrap_or_default(),
            mask,
            former_values: has_secrets.then(|| subject.former_values.clone()),
            is_forced: chart["spec"]["reconcileStrategy"] == "Revision",
            is_unpackaged: true,
        }
    }

    async fn uninstall(&self, subject: &Subject, touched: &[&Subject]) -> ReleasePreview {
        let own = ReleaseRef::from(&subject.release);
        let staying = touched.iter().filter(|it| !it.is_deleted());
        let mut others = staying.map(|it| ReleaseRef::from(&it.release));
        if let Some(heir) = others.clone().find(|it| it.shares_release_with(own)) {
            let notes = vec![format!("the release is left to {}", heir.owner().titled())];
            return ReleasePreview {
                notes,
                ..ReleasePreview::default()
            };
        }
        let is_renamed = others.any(|it| {
            it.status.history.is_empty()
                && (it.namespace(), it.chart_name()) == (own.namespace(), own.chart_name())
        });
        let purpose = if is_renamed {
            Purpose::Rename
        } else {
            Purpose::Deletion
        };
        self.claims.preview_uninstall(own, purpose).await
    }
}

/// Its source and the holders of its values.
fn inputs(release: ReleaseRef<'_>) -> impl Iterator<Item = ObjectRef> {
    let mut source = release.source();
    if let Some(chart) = release.helm_chart() {
        let [kind, name] =
            ["kind", "name"].map(|it| chart["spec"]["sourceRef"][it].as_str().unwrap_or_default());
        (source.kind, source.name) = (kind.to_owned(), name.to_owned());
    }
    release.values_objects().chain([source])
}

/// The release that would have each object, by its inventory id.
pub(super) fn heirs(subjects: &[Subject]) -> HashMap<String, Owner> {
    let mut heirs = HashMap::new();
    for subject in subjects
        .iter()
        .filter(|it| it.release.spec.kube_config.is_none())
    {
        let previews = subject.outcome.iter().flatten();
        for forecast in previews
            .flat_map(|it| &it.forecasts)
            .filter(|it| it.after.is_some())
        {
            let owner = OwnerKind::HelmRelease.named(&subject.key.namespace, &subject.key.name);
            heirs.insert(forecast.change.object.inventory_id(), owner);
        }
    }
    heirs
}

impl Subject {
    fn is_deleted(&self) -> bool {
        self.release.metadata.deletion_timestamp.is_some()
    }

    fn is_held(&self) -> bool {
        let mut conditions = self.release.status.iter().flat_map(|it| &it.conditions);
        conditions.any(|it| it.type_ == CHANGE_HELD)
    }

    pub(super) fn section(&self, plan: &Plan<'_>, heirs: &HashMap<String, Owner>) -> Section {
        let title = format!("HelmRelease {}", self.key);
        let mut section = Section {
            name: Some(self.key.name.clone()),
            title: (self.makers.iter())
                .fold(title, |title, maker| plan.previews[maker].name(title)),
            is_release: true,
            ..Section::default()
        };
        match &self.outcome {
            None => {}
            Some(Err(Unavailable::Elsewhere(why))) => section.not_compared(Gap::Skipped, why),
            Some(Err(Unavailable::Broken(why))) => section.errors.push(why.clone()),
            Some(Ok(preview)) => describe(preview, heirs, &mut section),
        }
        if !self.is_deleted() {
            section.note_timing(ReleaseRef::from(&self.release).timing());
        }
        section
    }
}

fn describe(preview: &ReleasePreview, heirs: &HashMap<String, Owner>, section: &mut Section) {
    let mut relabelled = Relabelled::default();
    for forecast in &preview.forecasts {
        let Some((verb, remark)) = verb(forecast, heirs) else {
            continue;
        };
        let (before, mut after) = (forecast.before.clone(), forecast.after.clone());
        if let Some(after) = after.as_mut().filter(|_| verb == Verb::Changed) {
            relabelled.fold(before.as_ref(), after);
            if before.as_ref() == Some(after)
                && *after != forecast.after.clone().unwrap_or_default()
            {
                continue;
            }
        }
        let name = preview.mask.hide(&forecast.change.object.to_string());
        let mut change = Change::new(verb, name, before.clone(), after.clone())
            .because(remark.map(|it| preview.mask.hide(&it)));
        if let Some((before, after)) = before
            .as_ref()
            .zip(after.as_ref())
            .filter(|_| verb == Verb::Changed)
        {
            immutable::mark(&mut change, before, after);
        }
        if verb == Verb::Pruned && preview.data_at_stake.contains(&forecast.change.object) {
            change.and("it may hold data");
        }
        section.changes.push(change);
    }
    let [from, to] = &preview.versions;
    section.changes.extend(relabelled.change(from, to));
    if !preview.hooks.is_empty() && !section.changes.is_empty() {
        section
            .notes
            .push(format!("these hooks run: {}", preview.hooks.join(", ")));
    }
    section.notes.extend_from_slice(&preview.notes);
    section.errors.extend_from_slice(&preview.errors);
}
