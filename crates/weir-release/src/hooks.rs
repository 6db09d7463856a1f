//! Runs hooks, one at a time. Each is noted before it is made, and is not deleted before its end
//! is noted, so whoever takes up the action runs none a second time.

use std::time::Duration;

use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::Value;
use weir_apply::{ApiError, HealthRules, JobOutcomes, Verb, Wait, may_hold_data};

use crate::delivery::remove;
use crate::note::{HookProgress, HookState};
use crate::{
    ApplyMethod, DeletePolicy, Error, Hook, HookPhase, HookRun, Object, Status, Storage, Unserved,
    parse_manifest,
};

/// Sees a wait through, and may tell others what it waits for.
pub trait Waiter: Send {
    /// It fails with the cause, which has no secret in it.
    fn wait<'a>(&'a mut self, wait: Wait<'a>) -> BoxFuture<'a, Result<(), String>>;

    /// Takes the secrets out of a message.
    fn mask(&self, message: &str) -> String;
}

/// Which hooks of a stage run, and how.
pub struct HookOptions<'a> {
    /// The limit for each.
    pub timeout: Duration,
    /// How they are created.
    pub method: ApplyMethod,
    /// Chooses among them.
    pub selects: &'a (dyn Fn(&Hook) -> bool + Sync),
    /// Whether only the one that is running is seen to its end.
    pub starts_none: bool,
}

impl Storage {
    /// Runs what is left of the hooks of the latest revision's stage, and says whether it has any.
    /// Unless one must be deleted, the end of the last is only stored by the next [`save`](Self::save).
    pub async fn run_hooks(
        &mut self,
        options: &HookOptions<'_>,
        waiter: &mut dyn Waiter,
    ) -> Result<bool, Error> {
        let Some((latest, (event, event_name))) =
            (self.latest()).and_then(|latest| Some((latest, latest.note.as_ref()?.event()?)))
        else {
            return Ok(false);
        };
        let mut hooks = Vec::from_iter(latest.record.hooks.iter().cloned().enumerate());
        hooks.retain(|(_, hook)| hook.events.contains(&event) && (options.selects)(hook));
        hooks.sort_by(|(_, a), (_, b)| (a.weight, &a.name).cmp(&(b.weight, &b.name)));

        let mut progress = self.progress();
        while let Some((place, hook)) = hooks.get(progress.finished)
            && !matches!(progress.next, Some(HookState::Failed(_)))
            && (progress.next.is_some() || !options.starts_none)
        {
            let phase = match self.run_hook(*place, hook, options, waiter).await {
                Ok(()) => {
                    (progress.finished, progress.next) = (progress.finished + 1, None);
                    HookPhase::Succeeded
                }
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    let cause = waiter.mask(&error.to_string());
                    let message = format!("{event_name} hook {} failed: {cause}", hook.path);
                    progress.next = Some(HookState::Failed(message));
                    HookPhase::Failed
                }
            };
            self.note_hook(*place, progress.clone(), |run| {
                (run.completed_at, run.phase) = (Some(Timestamp::now().into()), phase);
            });
        }

        let (finished, rest) = hooks.split_at(progress.finished.min(hooks.len()));
        let has_failed = matches!(progress.next, Some(HookState::Failed(_)));
        let doomed = |(_, hook): &&(usize, Hook), policy| hook.delete_policies.contains(&policy);
        let failed = rest
            .first()
            .filter(|it| has_failed && doomed(it, DeletePolicy::HookFailed));
        let succeeded = finished
            .iter()
            .rev()
            .filter(|it| doomed(it, DeletePolicy::HookSucceeded));
        let doomed = Vec::from_iter(failed.into_iter().chain(succeeded));
        if !doomed.is_empty() {
            self.save().await?;
        }
        for (place, hook) in doomed {
            self.delete_hook(*place, hook, options.timeout, |_| false)
                .await?;
        }
        match progress.next {
            Some(HookState::Failed(message)) => Err(Error::Unfinished(message)),
            _ => Ok(!hooks.is_empty()),
        }
    }

    async fn run_hook(
        &mut self,
        place: usize,
        hook: &Hook,
        options: &HookOptions<'_>,
        waiter: &mut dyn Waiter,
    ) -> Result<(), Error> {
        let mut objects = match self.objects_of(hook, Unserved::Refuse).await {
            // An old revision outlives API versions, and must still be removable.
            Err(Error::Object(_, ApiError::NoMatch { .. })) if self.is_uninstalling() => {
                return Ok(());
            }
            objects => objects?,
        };
        let is_resumed = self.progress().next.is_some();
        if !is_resumed {
            self.start_hook(place, hook, &objects, options.timeout)
                .await?;
        }
        self.name_generated(place, &mut objects);
        let (since, jobs) = (self.progress().since, JobOutcomes::default());
        let mut awaited = Vec::new();
        for object @ Object { at, body } in &objects {
            if matches!(at.group_kind(), ("batch", "Job") | ("", "Pod")) {
                awaited.push(at.clone());
            }
            if let Some(since) = since
                .as_deref()
                .filter(|_| is_resumed && object.deletes_itself())
                && (self.cluster().may_have_existed(at, since).await).map_err(Error::about(at))?
            {
                jobs.follow_from(at, since);
                continue;
            }
            let verb = match options.method {
                ApplyMethod::ServerSide => Verb::Apply,
                ApplyMethod::ClientSide => Verb::Create,
            };
            // A create whose reply was lost is sent again, and then meets its own object.
            let was_free = clears_first(hook) || object.name_prefix().is_some();
            let may_exist = is_resumed || was_free || may_hold_data(body);
            match self.writer().write_briefly(verb, at, body).await {
                Ok(live) => jobs.follow_from(
                    at,
                    live["metadata"]["resourceVersion"]
                        .as_str()
                        .unwrap_or_default(),
                ),
                Err(error) if error.code() == Some(409) && may_exist => {}
                Err(error) => return Err(Error::about(at)(error)),
            }
        }
        let rules = HealthRules {
            pods_finish: true,
            ..HealthRules::default()
        };
        let wait = Wait::new(self.cluster(), &rules, awaited, options.timeout);
        waiter
            .wait(wait.with_jobs(Some(&jobs)))
            .await
            .map_err(Error::Unfinished)
    }

    /// Clears away its earlier run, and stores that it is about to be made.
    async fn start_hook(
        &mut self,
        place: usize,
        hook: &Hook,
        objects: &[Object],
        timeout: Duration,
    ) -> Result<(), Error> {
        if clears_first(hook) {
            // A claim or a Namespace that a hook has made may be in use by now.
            self.delete_hook(place, hook, timeout, may_hold_data)
                .await?;
        }
        let mut progress = self.progress();
        (progress.next, progress.since) = (Some(HookState::Started), None);
        if let Some(Object { at, .. }) = objects.iter().find(|it| it.deletes_itself()) {
            progress.since = Some(
                self.cluster()
                    .version_now(at)
                    .await
                    .map_err(Error::about(at))?,
            );
        }
        self.note_hook(place, progress, |run| {
            *run = HookRun {
                started_at: Some(Timestamp::now().into()),
                completed_at: None,
                phase: HookPhase::Running,
            };
        });
        self.save().await
    }

    /// Does the server's work for `generateName`, from the start of the hook's last run, so that
    /// whoever takes up the action finds the same names.
    fn name_generated(&self, place: usize, objects: &mut [Object]) {
        let hook = self
            .latest()
            .and_then(|latest| latest.record.hooks.get(place));
        if let Some(start) = hook.and_then(|hook| hook.last_run.started_at) {
            let seeds = start.timestamp().as_microsecond().unsigned_abs()..;
            objects
                .iter_mut()
                .zip(seeds)
                .for_each(|(object, seed)| object.generate_name(seed));
        }
    }

    async fn delete_hook(
        &self,
        place: usize,
        hook: &Hook,
        timeout: Duration,
        spares: fn(&Value) -> bool,
    ) -> Result<(), Error> {
        let mut objects = self.objects_of(hook, Unserved::Guess).await?;
        self.name_generated(place, &mut objects);
        for Object { at, .. } in objects {
            // A CRD would take its objects along.
            if !at.is_crd()
                && !at.name.is_empty()
                && let Some(live) = self.cluster().get(&at).await.map_err(Error::about(&at))?
                && !spares(&live)
            {
                remove(
                    self.cluster(),
                    &at,
                    live["metadata"]["uid"].as_str(),
                    timeout,
                )
                .await?;
            }
        }
        Ok(())
    }

    async fn objects_of(&self, hook: &Hook, unserved: Unserved) -> Result<Vec<Object>, Error> {
        let namespace = self.latest().map_or("", |latest| &latest.record.namespace);
        let documents = parse_manifest(&hook.manifest)?;
        Object::all_of(self.cluster(), documents, namespace, unserved).await
    }

    fn is_uninstalling(&self) -> bool {
        self.latest()
            .is_some_and(|it| it.record.info.status == Status::Uninstalling)
    }

    fn progress(&self) -> HookProgress {
        let note = self.latest().and_then(|latest| latest.note.as_ref());
        note.map(|note| note.hooks.clone()).unwrap_or_default()
    }

    fn note_hook(&mut self, place: usize, progress: HookProgress, edit: impl FnOnce(&mut HookRun)) {
        if let Some(latest) = self.latest_mut()
            && let (Some(hook), Some(note)) = (latest.record.hooks.get_mut(place), &mut latest.note)
        {
            edit(&mut hook.last_run);
            note.hooks = progress;
        }
    }
}

fn clears_first(hook: &Hook) -> bool {
    let policies = &hook.delete_policies;
    policies.is_empty() || policies.contains(&DeletePolicy::BeforeHookCreation)
}
