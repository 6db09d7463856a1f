//! Scans the whole fleet. That costs what the fleet does, so all who wait share one scan, and the
//! pause before the next grows with the fleet. A commit that prunes everywhere then takes a few
//! scans at any size.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::Claims;
use super::declared::mark_removed;
use super::round::Round;
use super::scan::ClaimScan;
use crate::lock;

/// Some twenty times what a Kustomization costs a scan, if it is built already.
const PAUSE_PER_MEMBER: Duration = Duration::from_micros(250);
const PAUSE_PER_REQUEST: Duration = Duration::from_millis(3);

impl Claims {
    /// A scan that begins after this call does.
    pub async fn scan(&self) -> Arc<ClaimScan> {
        self.scans.share(|| self.take_scan()).await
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

        let mut round = Round::new(&self.engine, &*self.fleet);
        round.paths = Arc::new(paths);
        round.earlier = lock(&self.declared).clone();
        round.scan.live = live;
        let with_latest = |(name, member)| (self.latest(name), member, None);
        round
            .add(staying.into_iter().map(with_latest).collect())
            .await;
        round.add_declared().await;
        mark_removed(&mut round.scan);
        round.scan.releases = Box::pin(self.scan_releases(&round.scan)).await;
        round.scan.note_leavers(&self.engine.access).await;

        let Round {
            scan,
            reads,
            declared,
            ..
        } = round;
        *lock(&self.declared) = declared;
        let builds = scan.claimants.iter().map(|claimant| &claimant.build);
        let repeated =
            builds.filter(|build| build.as_ref().is_none_or(|build| build.reaches_outside()));
        let requests = reads.requests() + repeated.count();
        let pause = PAUSE_PER_MEMBER
            * (scan.live.len().max(scan.claimants.len()) + scan.releases.len()) as u32
            + PAUSE_PER_REQUEST * requests as u32;
        (scan, pause)
    }
}
