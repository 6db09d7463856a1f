//! Finds what each HelmRelease wants. Only one that has yet to act on a change is rendered, and
//! that once for each change.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::{StreamExt, stream};
use weir_api::{HelmRelease, kinds};
use weir_apply::{Container, ObjectRef, Owner, OwnerKind, Packed};

use super::Claims;
use super::declared::prunes;
use super::fleet::PATIENCE;
use super::release_claims::{
    AsRelease, ChartState, Intent, ReleaseClaimant, ReleaseClaims, ReleaseView,
};
use super::rights::right_at_home;
use super::scan::ClaimScan;
use super::upcoming::{is_edited_by, is_met_by};
use crate::object_keys::hash;
use crate::release::history;
use crate::{Access, ReleaseRef, lock, owner_object};

const CONCURRENT_RENDERS: usize = 8;

/// A spec that is to stay, with the Kustomization that has yet to apply it.
type Staying = (Arc<dyn AsRelease>, Option<Owner>);

impl Claims {
    /// `scan` has the builds of all Kustomizations.
    pub(super) async fn scan_releases(&self, scan: &ClaimScan) -> ReleaseClaims {
        let mut claims = ReleaseClaims::default();
        let Some(view) = &self.releases else {
            return claims;
        };
        claims.view = Some(view.clone());
        let mut staying = BTreeMap::<_, Staying>::new();
        for member in view.members() {
            let Some(release) = member.release() else {
                continue;
            };
            if !release.is_deleted() && !is_being_pruned(scan, release) {
                staying.insert(release.owner(), (member.clone(), None));
            }
            claims.live.insert(release.owner(), member.clone());
        }
        self.add_declared_releases(scan, &mut staying).await;
        lock(&self.intents).retain(|name, _| staying.contains_key(name));

        let all = staying.into_iter();
        let claimants =
            all.map(|(name, staying)| self.release_claimant(&**view, scan, name, staying));
        let mut claimants = stream::iter(Vec::from_iter(claimants)).buffered(CONCURRENT_RENDERS);
        while let Some(claimant) = claimants.next().await {
            claims.add(claimant);
        }
        claims
    }

    async fn add_declared_releases(
        &self,
        scan: &ClaimScan,
        staying: &mut BTreeMap<Owner, Staying>,
    ) {
        let kind = &kinds::HELM_RELEASE;
        let all = Container::Definition(kind.group().to_owned(), kind.name.to_owned());
        for (place, maker) in Vec::from_iter(scan.claimants_in(&all)) {
            for object in Vec::from_iter(maker.objects_in(&all)) {
                let Some(manifest) = maker.to_be_applied(&object) else {
                    continue;
                };
                let name = OwnerKind::HelmRelease.named(&object.namespace, &object.name);
                let live = staying.get(&name).and_then(|(member, _)| member.release());
                // A tenant must not borrow the rights of a HelmRelease that it could never create.
                if let Some(declared) = is_edited_by(live, manifest)
                    && right_at_home(&self.engine.access, scan, place, &object)
                        .await
                        .is_possible()
                {
                    let declared: Arc<HelmRelease> = declared.into();
                    staying.insert(name, (declared, Some(maker.name.clone())));
                }
            }
        }
    }

    async fn release_claimant(
        &self,
        view: &dyn ReleaseView,
        scan: &ClaimScan,
        name: Owner,
        (member, declarer): Staying,
    ) -> ReleaseClaimant {
        let (mut intent, mut news) = (Intent::Recorded, None);
        if let Some(release) = member
            .release()
            .filter(|it| !it.spec.suspend && it.mode().is_none())
        {
            let find = async {
                let (chart, chart_news) = view.chart(release).await;
                news = Some(chart_news);
                Box::pin(self.intent(view, scan, release, chart)).await
            };
            let found = tokio::time::timeout(PATIENCE, find).await;
            intent = found.unwrap_or(Intent::Unknown { is_pending: true });
        }
        ReleaseClaimant {
            name,
            member,
            declarer,
            intent,
            news,
        }
    }

    async fn intent(
        &self,
        view: &dyn ReleaseView,
        scan: &ClaimScan,
        release: ReleaseRef<'_>,
        chart: ChartState,
    ) -> Intent {
        let source = release.source();
        let new_source = declaration(&self.engine.access, scan, &source);
        let package = match chart {
            ChartState::At(package) => package,
            ChartState::Pending => return Intent::Unknown { is_pending: true },
            // A source that has gone since the last action changes nothing that the release wants.
            ChartState::Absent if release.is_settled() => return Intent::Recorded,
            ChartState::Absent => return Intent::Unknown { is_pending: false },
        };
        let values = release.values_objects();
        let values = Vec::from_iter(
            values.filter_map(|object| Some(declaration(&self.engine.access, scan, &object)?.1)),
        );
        let declared = values
            .iter()
            .copied()
            .chain(new_source.map(|(_, manifest)| manifest));
        let spec = match &release.metadata.uid {
            Some(uid) => hash((uid, release.metadata.generation)),
            None => hash(serde_json::json!(release.spec)),
        };
        // Its status tells when live values have changed, and when it has acted.
        let latest = history::latest(&release.status.history).map(|it| &it.digest);
        let progress = (&release.status.last_attempted_config_digest, latest);
        let key = hash((
            spec,
            progress,
            &package,
            Vec::from_iter(declared.map(Packed::json)),
        ));
        let name = release.owner();
        if let Some((_, intent)) = lock(&self.intents).get(&name).filter(|memo| memo.0 == key) {
            return intent.clone();
        }
        if let Some((_, manifest)) = new_source.filter(|(maker, _)| self.has_work(maker)) {
            let live = self.engine.access.local.get(&source).await;
            if !live.is_ok_and(|live| live.is_some_and(|live| is_met_by(manifest, &live))) {
                return Intent::Unknown { is_pending: true };
            }
        }
        let values = values
            .iter()
            .map(|manifest| (manifest.object().clone(), manifest.unpack().body().clone()));
        let Some(intent) = self.render_intent(view, release, &values.collect()).await else {
            return Intent::Unknown { is_pending: false };
        };
        lock(&self.intents).insert(name, (key, intent.clone()));
        intent
    }

    async fn render_intent(
        &self,
        view: &dyn ReleaseView,
        release: ReleaseRef<'_>,
        declared: &HashMap<ObjectRef, serde_json::Value>,
    ) -> Option<Intent> {
        let chart = view.load(release).await?;
        let wanted = self
            .engine
            .wanted(release, chart.info().clone(), declared)
            .await
            .ok()?;
        if release.has_released(&wanted) {
            return Some(Intent::Recorded);
        }
        let objects = self.engine.foresee(release, &chart, &wanted).await?;
        Some(Intent::Rendered(objects.into()))
    }
}

/// The manifest that a build has for an object of weir's own cluster, and whose build that is. A
/// tenant cannot speak for an object in another's namespace that it has never applied.
fn declaration<'s>(
    access: &Access,
    scan: &'s ClaimScan,
    object: &ObjectRef,
) -> Option<(&'s super::Claimant, &'s Packed)> {
    scan.claimants_of(object).find_map(|(_, maker)| {
        let spec = maker.spec()?;
        let may_write = spec.namespace() == object.namespace
            || access.is_weir(spec.identity())
            || spec.has_recorded(&object.inventory_id());
        Some((maker, maker.to_be_applied(object).filter(|_| may_write)?))
    })
}

/// Whether its parent is about to delete it.
fn is_being_pruned(scan: &ClaimScan, release: ReleaseRef<'_>) -> bool {
    let object = owner_object(&release.owner());
    let Some(name) = release.parent() else {
        return false;
    };
    let is_declared = scan.claimants_of(&object).any(|(_, one)| !one.is_outdated);
    let parent = scan.live(&name).filter(|_| !is_declared);
    parent.is_some_and(|parent| {
        let is_pruning = match scan.named(&name) {
            Some((_, staying)) if !parent.is_deleted() => prunes(staying),
            _ => parent.deletes_its_objects(),
        };
        is_pruning && parent.has_recorded(&object.inventory_id())
    })
}
