//! The working tree against a cluster, by the controller's own plan.
//!
//! One Kustomization can write the spec, the variables, the Namespace or the CRDs of another. So
//! all are previewed in rounds, each on the world that the one before predicts, until that is settled.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use weir_apply::{Action, ApiError, Forecast, ObjectRef, Owner};
use weir_engine::{AsKustomization, Build, Claims, Engine, Former, Preview};
use weir_fleet::{Key, Kustomization, Source, Unavailable};
use weir_source::Cache;

use super::Args;
use super::change::{Change, Gap, Section, verb};
use super::live_releases::{Plan, heirs};
use super::past::Past;
use super::scope::Scope;
use super::world::{Members, World};
use crate::checkout::Checkout;
use crate::report;

const MOST_ROUNDS: usize = 16;
const CONCURRENT: usize = 4;

/// What came of one Kustomization in one round.
#[derive(Default)]
struct Outlook {
    preview: Option<Preview>,
    /// The build, if the cluster would not take it.
    refused: Option<Build>,
    /// Whether the controller would go on to do it.
    is_applied: bool,
    /// Why the working tree tells nothing of it.
    skipped: Option<(Gap, String)>,
    notes: Vec<String>,
    errors: Vec<String>,
}

struct Round<'a> {
    args: &'a Args,
    engine: &'a Arc<Engine>,
    claims: Arc<Claims>,
    world: &'a World,
}

pub(super) async fn compare(
    args: &Args,
    client: kube::Client,
    mut checkout: Checkout,
    settings: weir_engine::Settings,
) -> Result<Vec<Section>> {
    // The cluster has sources that the working tree has no part in.
    checkout.repository.reads_others = false;
    let mut live = World::read(&client, args.namespace.as_deref()).await?;
    if let Some(name) = checkout.repository.recognize(&live.sources) {
        report::warning(format_args!(
            "no GitRepository has the URL of a remote, so {name} is taken to be this repository; see --source"
        ));
    }
    let found = live.clone();
    let Scope {
        planned: roots,
        shown,
    } = Scope::new(&checkout, &mut live)?;
    let cache = Cache::open(&std::env::temp_dir(), checkout.limits)?;
    let engine = Arc::new(Engine::new(client.clone(), cache.into(), settings));

    let (mut world, mut scope) = (live.clone(), roots.clone());
    for _ in 0..MOST_ROUNDS {
        let (outlooks, claims) = preview_all(args, &engine, &checkout, &world, &scope).await;
        let (mut next, mut reached) = (live.clone(), roots.clone());
        let mut children = BTreeMap::<_, Vec<_>>::new();
        for (key, outlook) in outlooks.iter().filter(|(_, outlook)| outlook.is_applied) {
            for forecast in outlook
                .preview
                .iter()
                .flat_map(|preview| &preview.forecasts)
            {
                next.apply(&world.kustomizations[key], forecast);
                let object = &forecast.change.object;
                let child = key.beside(Some(&object.namespace), &object.name);
                if object.kind == "Kustomization" && next.kustomizations.contains_key(&child) {
                    reached.insert(child.clone());
                    children.entry(key).or_default().push(child);
                }
            }
        }
        let may_recover = (&next.expected, &next.accounts) != (&world.expected, &world.accounts)
            && outlooks.values().any(|outlook| !outlook.errors.is_empty());
        if next.is_alike(&world) && reached == scope && !may_recover {
            let mut past = Past::new(&checkout, client.clone(), &found);
            let mut shown = with_descendants(shown, children);
            shown.extend(failed_ancestors(&shown, &world, &outlooks));
            let shows = |key: &Key| shown.contains(key) && args.shows(Some(key));
            let is_local = |key: &Key| world.kustomizations[key].target().is_empty();
            let applied = outlooks
                .iter()
                .filter(|(key, it)| it.is_applied && is_local(key));
            let plan = Plan {
                previews: applied
                    .filter_map(|(key, it)| Some((key, it.preview.as_ref()?)))
                    .collect(),
                world: &next,
                claims,
            };
            let releases = plan
                .releases(&client, &checkout.repository, &mut past)
                .await?;
            let heirs = heirs(&releases);
            let mut sections = sections(&shows, &engine, past, &world, &outlooks, &heirs).await;
            for release in &releases {
                let mut makers = release.makers.iter().filter(|it| shown.contains(it));
                if makers.any(|it| args.shows(Some(it)) || args.shows(Some(&release.key))) {
                    sections.push(release.section(&plan, &heirs));
                }
            }
            return Ok(sections);
        }
        (world, scope) = (next, reached);
    }
    bail!("the Kustomizations keep changing one another's specs or variables")
}

fn with_descendants(
    mut keys: BTreeSet<Key>,
    mut children: BTreeMap<&Key, Vec<Key>>,
) -> BTreeSet<Key> {
    let mut pending = Vec::from_iter(keys.clone());
    while let Some(key) = pending.pop() {
        pending.extend(children.remove(&key).unwrap_or_default());
        keys.insert(key);
    }
    keys
}

/// What those would have written into `keys` is not in the plan.
fn failed_ancestors(
    keys: &BTreeSet<Key>,
    world: &World,
    outlooks: &BTreeMap<Key, Outlook>,
) -> Vec<Key> {
    let parent = |key: &Key| {
        let labels = world.kustomizations.get(key)?.metadata.labels.as_ref()?;
        let label = |name| labels.get(&format!("kustomize.toolkit.fluxcd.io/{name}"));
        Some(key.beside(Some(label("namespace")?), label("name")?))
    };
    let mut seen = BTreeSet::new();
    for key in keys {
        let mut next = parent(key);
        while let Some(key) = next.filter(|key| seen.insert(key.clone())) {
            next = parent(&key);
        }
    }
    let has_failed = |key: &Key| outlooks.get(key).is_some_and(|it| !it.errors.is_empty());
    seen.into_iter().filter(has_failed).collect()
}

async fn sections(
    shows: &dyn Fn(&Key) -> bool,
    engine: &Engine,
    mut past: Past<'_>,
    world: &World,
    outlooks: &BTreeMap<Key, Outlook>,
    heirs: &HashMap<String, Owner>,
) -> Vec<Section> {
    let (mut sections, mut children) = (Vec::new(), Vec::new());
    for (key, outlook) in outlooks {
        let own = &world.kustomizations[key];
        let mut aliases = Vec::new();
        for object in outlook.preview.iter().flat_map(Preview::leaving) {
            if let Some(alias) = past.alias(key, object).await {
                aliases.push((object.to_string(), alias.to_string()));
                if object.kind == "Kustomization" {
                    let title =
                        |it: &ObjectRef| format!("Kustomization {}/{}", it.namespace, it.name);
                    children.push((title(object), title(&alias)));
                }
            }
        }
        if !shows(key) {
            continue;
        }
        let mut section = outlook.section(own, &mut past, heirs).await;
        if let Some(build) = &outlook.refused {
            mask_quotes(&mut section.errors, engine, own, build, &mut past).await;
        }
        if !section.changes.is_empty() {
            section.notes.extend(past.hint(key).await);
        }
        for (name, alias) in &aliases {
            section.rename(name, alias);
        }
        sections.push(section);
    }
    for (title, alias) in &children {
        (sections.iter_mut()).for_each(|section| section.rename(title, alias));
    }
    sections
}

/// The server may quote a live object when it refuses a change to it.
async fn mask_quotes(
    errors: &mut [String],
    engine: &Engine,
    own: &Kustomization,
    build: &Build,
    past: &mut Past<'_>,
) {
    let applier = engine.applier(own.as_ref()).await;
    for line in errors {
        let Some(object) = build.subject_of(line) else {
            continue;
        };
        let live = match &applier {
            Ok(applier) => match applier.cluster().get(object).await {
                Err(ApiError::NoMatch { .. } | ApiError::NoNamespace) => Ok(None),
                found => found.map_err(|error| error.to_string()),
            },
            Err(error) => Err(error.to_string()),
        };
        match live {
            Ok(Some(live)) => {
                let former = past.former(&own.key, object, &live).await;
                *line = build.mask_quotes(line, object, live, &former);
            }
            Ok(None) => {}
            Err(cause) => *line = build.mask_names(&format!("{object} cannot be read: {cause}")),
        }
    }
}

async fn preview_all(
    args: &Args,
    engine: &Arc<Engine>,
    checkout: &Checkout,
    world: &World,
    scope: &BTreeSet<Key>,
) -> (BTreeMap<Key, Outlook>, Arc<Claims>) {
    let files = world.files(&checkout.repository);
    let member = |own: &Kustomization| {
        (
            own.key.clone(),
            Arc::new(own.clone()) as Arc<dyn AsKustomization>,
        )
    };
    let members = Members {
        kustomizations: world.kustomizations.values().map(member).collect(),
        files: files.clone(),
    };
    engine.access().configs.assume(world.written.clone());
    for own in world.confidants() {
        if let Ok(source) = &files[&own.key]
            && let Ok(build) = engine.build(own.as_ref(), source.files.clone()).await
        {
            engine.assume_secret(&build);
        }
    }
    let round = Round {
        args,
        engine,
        claims: Arc::new(Claims::new(engine.clone(), Box::new(members))),
        world,
    };
    let bar = report::progress("Comparing");
    bar.set_length(scope.len() as u64);
    // A Kustomization claims what it has built, so all are built before any prune is planned.
    let builds = stream::iter(scope).map(async |key| {
        (
            key,
            round.build(&world.kustomizations[key], &files[key]).await,
        )
    });
    let builds: Vec<_> = builds.buffer_unordered(CONCURRENT).collect().await;
    let outlooks = stream::iter(builds).map(async |(key, (build, outlook))| {
        let outlook = match build {
            Some(build) => {
                round
                    .preview(&world.kustomizations[key], build, outlook)
                    .await
            }
            None => outlook,
        };
        bar.inc(1);
        (key.clone(), outlook)
    });
    let outlooks = outlooks.buffer_unordered(CONCURRENT).collect().await;
    (outlooks, round.claims)
}

impl Round<'_> {
    async fn build(
        &self,
        own: &Kustomization,
        source: &Result<Arc<Source>, Unavailable>,
    ) -> (Option<Build>, Outlook) {
        let is_observed = own.as_ref().mode().is_some();
        let mut outlook = Outlook {
            is_applied: !own.spec.suspend && !is_observed,
            ..Outlook::default()
        };
        if own.metadata.deletion_timestamp.is_some() {
            return (
                own.as_ref().deletes_its_objects().then(Build::default),
                outlook,
            );
        }
        if !outlook.is_applied {
            let state = if is_observed {
                "only observed"
            } else {
                "suspended"
            };
            outlook.notes.push(format!(
                "it is {state}, so nothing is applied until that ends"
            ));
            if !self.args.name.contains(&own.key.name) {
                return (None, outlook);
            }
        }
        let source = match source.as_ref().map(|source| {
            (
                source,
                source.unread_pin().or_else(|| source.lacks(&own.path())),
            )
        }) {
            Ok((source, None)) => source,
            Ok((_, Some(why))) => return (None, outlook.skipping(Gap::OtherRef, &why)),
            Err(Unavailable::Elsewhere(why)) => {
                return (None, outlook.skipping(Gap::Skipped, why));
            }
            Err(Unavailable::Broken(why)) => return (None, outlook.failing(why)),
        };
        if let Err(error) = self.engine.checks(own.as_ref()) {
            return (None, outlook.failing(error));
        }
        match self.claims.build(own.as_ref(), source.files.clone()).await {
            Ok(build) => (Some(build), outlook),
            Err(error) => (None, outlook.failing(error)),
        }
    }

    async fn preview(&self, own: &Kustomization, build: Build, mut outlook: Outlook) -> Outlook {
        let mut own = own.clone();
        let is_new = |name: &mut String| self.world.accounts.contains(&own.key.beside(None, name));
        if let Some(account) = own.spec.service_account_name.take_if(is_new) {
            outlook.notes.push(format!(
                "its account {account} does not exist yet, so its rights are not checked"
            ));
        }
        let expected = self
            .world
            .expected
            .get(&own.target())
            .cloned()
            .unwrap_or_default();
        match self
            .claims
            .preview(own.as_ref(), build.clone(), &expected, None)
            .await
        {
            Ok(preview) => outlook.preview = Some(preview),
            Err(error) => {
                outlook.errors.extend_from_slice(error.lines());
                outlook.refused = Some(build);
            }
        }
        outlook
    }
}

impl Outlook {
    fn skipping(mut self, gap: Gap, why: &str) -> Self {
        self.skipped = Some((gap, why.to_owned()));
        self
    }

    fn failing(mut self, error: impl ToString) -> Self {
        self.errors.push(error.to_string());
        self
    }

    async fn section(
        &self,
        own: &Kustomization,
        past: &mut Past<'_>,
        heirs: &HashMap<String, Owner>,
    ) -> Section {
        let mut section = Section {
            name: Some(own.key.name.clone()),
            title: format!("Kustomization {}", own.key),
            notes: self.notes.clone(),
            errors: self.errors.clone(),
            ..Section::default()
        };
        if let Some((gap, why)) = &self.skipped {
            section.not_compared(*gap, why);
        }
        if let Some(preview) = &self.preview {
            section.notes.extend(
                preview
                    .unapproved
                    .iter()
                    .map(|unapproved| preview.name(unapproved)),
            );
            section.notes.extend(preview.warnings.iter().cloned());
            let is_stuck = |forecast: &&Forecast| {
                matches!(forecast.change.action, Action::Shared | Action::Awaited)
            };
            section.notes.extend(
                preview
                    .forecasts
                    .iter()
                    .filter(is_stuck)
                    .map(|forecast| preview.name(&forecast.change)),
            );
            section.title = preview.name(&section.title);
            for forecast in &preview.forecasts {
                let Some((verb, remark)) = verb(forecast, heirs) else {
                    continue;
                };
                let object = &forecast.change.object;
                let former = match forecast
                    .before
                    .as_ref()
                    .filter(|_| forecast.after.is_some())
                {
                    Some(live) => past.former(&own.key, object, live).await,
                    None => Former::Declared(Vec::new()),
                };
                let (before, after) = preview.states(forecast, &former);
                let mut change = Change::new(verb, preview.name(object), before, after);
                change.is_immutable =
                    forecast.change.action == Action::Created && forecast.before.is_some();
                (section.changes).push(change.because(remark.map(|remark| preview.name(remark))));
            }
        }
        if own.metadata.deletion_timestamp.is_none() {
            section.note_timing(own.as_ref().timing());
        }
        section
    }
}
