//! Reports the objects that two Kustomizations declare, on both.

use std::collections::BTreeSet;

use weir_api::Kustomization;
use weir_apply::{Action, Guard, ObjectRef, OwnerKind};
use weir_engine::{Asker, KustomizationRef, Rollout};

use super::memory::Sharing;
use super::reconciler::KustomizationReconciler;
use super::resource::{KsRun, SHARED};
use crate::owner::side_condition;
use crate::runtime::decoded::Decoded;
use crate::runtime::watch_map::Key;

fn is_at_work(writer: &Decoded<Kustomization>) -> bool {
    !writer.is_deleted() && writer.spec.as_ref().is_ok_and(|spec| !spec.suspend)
}

impl KustomizationReconciler {
    pub(super) async fn report_sharing(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        rollout: &Rollout,
        rivals: &Asker,
        sharing: &mut Sharing,
    ) {
        let (mut yielded, mut keepers) = (Vec::new(), BTreeSet::new());
        for change in rollout.changes() {
            match (&change.guard, change.action) {
                (Some(Guard::Foreign(Some(writer))), Action::Shared) => {
                    yielded.push((change.object.clone(), Key::from(writer)));
                }
                // One that is never updated is no cause for a warning, but may have to be taken over.
                (Some(Guard::Foreign(Some(keeper))), _) => drop(keepers.insert(Key::from(keeper))),
                _ => {}
            }
        }
        if yielded != sharing.yielded {
            let writers: BTreeSet<_> = yielded
                .iter()
                .chain(&sharing.yielded)
                .map(|(_, writer)| writer)
                .collect();
            writers
                .into_iter()
                .for_each(|writer| self.neighbours.notify(writer));
        }
        // Looking costs a pass over the fleet, so only one that has a reason does.
        let notice = self.neighbours.last_notice(run);
        let is_notified = std::mem::replace(&mut sharing.answered, notice) != notice;
        let written = match is_notified || run.conditions().get(SHARED).is_some() {
            true => self.claims.sharers(kustomization, rollout).await,
            false => Vec::new(),
        };

        let mut lines = Vec::new();
        let mut others = BTreeSet::new();
        for (object, writer) in &yielded {
            lines.push(format!(
                "{object} is also declared by Kustomization '{writer}', which alone writes it"
            ));
            if others.insert(writer.clone()) {
                self.wake_for_writer(run, writer, object);
            }
        }
        for (object, other) in &written {
            lines.push(format!(
                "{object} is also declared by Kustomization '{other}', which does not write it"
            ));
            others.insert(other.into());
        }
        others
            .union(&keepers)
            .for_each(|other| self.neighbours.wake_for_neighbour(run, other));
        // Another shard's status may tell of a revision before its source does here.
        for other in others
            .union(&keepers)
            .filter(|it| self.fleet.get(it).is_none())
        {
            let owner = OwnerKind::Kustomization.named(&other.namespace, &other.name);
            for news in rivals.news_of(&owner).await {
                run.triggers.add(format!("Kustomization/{other}"), news);
            }
        }
        sharing.yielded = yielded;
        let lines: Vec<_> = lines.iter().map(|line| rollout.mask_names(line)).collect();
        side_condition::report(run, SHARED, "DeclaredTwice", &lines, true).await;
    }

    /// Arranges for a run when `writer` stops writing, which it may have since the plan was made.
    fn wake_for_writer(&self, run: &mut KsRun<'_>, writer: &Key, object: &ObjectRef) {
        let mut news = self.neighbours.everyone.subscribe(writer);
        if news.current().is_none() {
            return self.wake_for_outsider(run, writer, object);
        }
        run.triggers
            .add(format!("Kustomization/{writer}"), async move {
                while news.current().is_some_and(|now| is_at_work(&now)) {
                    news.changed().await;
                }
            });
    }

    /// One in another namespace may not be watched.
    fn wake_for_outsider(&self, run: &mut KsRun<'_>, writer: &Key, object: &ObjectRef) {
        let (context, writer, id) = (self.context.clone(), writer.clone(), object.inventory_id());
        run.triggers
            .add(format!("Kustomization/{writer}"), async move {
                loop {
                    tokio::time::sleep(context.config.requeue_dependency).await;
                    let has_let_go = match context.read::<Kustomization>(&writer).await {
                        Ok(now) => {
                            !is_at_work(&now)
                                || !now.parts().is_some_and(|now| now.has_recorded(&id))
                        }
                        Err(error) => error.code() == Some(404),
                    };
                    if has_let_go {
                        return;
                    }
                }
            });
    }
}
