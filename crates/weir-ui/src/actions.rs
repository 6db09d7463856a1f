//! Reconcile, suspend, resume and approve, each followed to its outcome.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::watch;
use weir_api::RECONCILE_REQUEST;
use weir_apply::{ApiError, with_deadline};
use weir_engine::Approval;
use weir_status::{Id, Resource, Standing, State, Tone, short_revision};

use crate::app::App;
use crate::fleet::{Fleet, kind_of};
use crate::route::Query;

const MANAGER: &str = "weir-ui";
/// The reasons for which Ready stays Unknown after a reconciliation has ended.
const AT_REST: [&str; 2] = ["ChangeHeld", "ChangesObserved"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Reconcile,
    ReconcileWithSource,
    Suspend,
    Resume,
    Approve,
    /// Forgets the outcome of the last one.
    Dismiss,
}

impl Action {
    const ALL: [Self; 6] = [
        Self::Reconcile,
        Self::ReconcileWithSource,
        Self::Suspend,
        Self::Resume,
        Self::Approve,
        Self::Dismiss,
    ];

    /// As a form has it.
    pub(crate) fn name(self) -> String {
        format!("{self:?}")
    }
}

/// What the user asked for, of the object and the hold that the page showed.
pub(crate) struct Request {
    action: Action,
    uid: String,
    digest: Option<String>,
}

impl Request {
    pub(crate) fn parse(form: &Query) -> Option<Self> {
        let name = form.get("action")?;
        Some(Self {
            action: Action::ALL.into_iter().find(|it| it.name() == name)?,
            uid: form.get("uid")?.to_owned(),
            digest: form.get("digest").map(str::to_owned),
        })
    }
}

/// How an action stands.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    /// There is none while it goes on.
    pub(crate) tone: Option<Tone>,
    pub(crate) words: String,
    pub(crate) time: Timestamp,
    serial: u64,
}

/// That of the last action on each resource.
pub(crate) type Outcomes = watch::Sender<HashMap<Id, Outcome>>;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0} is gone, or is no longer the one that the page showed")]
    Gone(Id),
    #[error("{0} is suspended")]
    Suspended(Id),
    #[error("what you saw is no longer held, so nothing is approved")]
    Replaced,
    #[error("{0} is not ready: {1}")]
    Source(Id, String),
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// One action under way.
struct Deed {
    app: Arc<App>,
    id: Id,
    serial: u64,
}

/// It goes on until its outcome is known, or another action on the resource begins.
pub(crate) fn start(app: &Arc<App>, id: Id, request: Request) {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    if request.action == Action::Dismiss {
        return app.outcomes.send_modify(|all| drop(all.remove(&id)));
    }
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    let outcome = Outcome {
        tone: None,
        words: "Asking the API server…".to_owned(),
        time: Timestamp::now(),
        serial,
    };
    app.outcomes
        .send_modify(|all| drop(all.insert(id.clone(), outcome)));
    let app = app.clone();
    tokio::spawn(async move {
        let deed = Deed { app, id, serial };
        match deed.carry_out(request).await {
            Ok(Some((tone, words))) => deed.tell(Some(tone), words),
            Ok(None) => {}
            Err(error) => deed.tell(Some(Tone::Bad), format!("That failed: {error}")),
        }
    });
}

/// What `Reconcile with source` reconciles first, in order.
pub(crate) fn sources_to_fetch<'a>(fleet: &'a Fleet, id: &'a Id) -> Vec<&'a Id> {
    let answers = |it: &&Id| {
        kind_of(it).is_some_and(|it| it.is_served()) && !fleet.graph.resources[*it].is_static
    };
    let sources = fleet.line_of_sources(id).skip(1);
    let mut sources = Vec::from_iter(sources.filter(answers));
    sources.reverse();
    sources
}

impl Deed {
    fn fleet(&self) -> Arc<Fleet> {
        self.app.fleet.borrow().clone()
    }

    fn tell(&self, tone: Option<Tone>, words: String) {
        self.app.outcomes.send_modify(|all| {
            if let Some(own) = all.get_mut(&self.id).filter(|it| it.serial == self.serial) {
                (own.tone, own.words, own.time) = (tone, words, Timestamp::now());
            }
        });
    }

    /// There is no outcome once nobody would be told of it.
    async fn carry_out(&self, request: Request) -> Result<Option<(Tone, String)>, Error> {
        let (id, fleet) = (&self.id, self.fleet());
        let object = fleet
            .object(id)
            .filter(|it| it.metadata.uid.as_ref() == Some(&request.uid));
        let object = object.ok_or_else(|| Error::Gone(id.clone()))?;
        let (done, patch) = match request.action {
            Action::Suspend => {
                self.patch(id, object, json!({"spec": {"suspend": true}}))
                    .await?;
                let words = "Suspended. Nothing is reconciled until it is resumed.";
                return Ok(Some((Tone::Good, words.to_owned())));
            }
            Action::Resume => ("Resumed", json!({"spec": {"suspend": null}})),
            Action::Approve => {
                let approval = Approval::asked_by(object);
                let approval = approval.filter(|it| Some(&it.digest) == request.digest.as_ref());
                (
                    "Approved",
                    approval.ok_or(Error::Replaced)?.patch(&object.metadata),
                )
            }
            _ => ("Reconciled", json!({})),
        };
        if request.action == Action::ReconcileWithSource {
            for source in sources_to_fetch(&fleet, id) {
                let Some(fetched) = self.run(source, json!({})).await? else {
                    return Ok(None);
                };
                if fetched.state != State::Ready {
                    return Err(Error::Source(source.clone(), fetched.message));
                }
            }
        }
        let resource = self.run(id, patch).await?;
        Ok(resource.map(|it| verdict(done, &it)))
    }

    /// Sends `patch` with a request to reconcile, and waits until a controller has answered that.
    async fn run(&self, id: &Id, mut patch: Value) -> Result<Option<Resource>, Error> {
        let before = self.fleet().object(id).cloned();
        let before = before.ok_or_else(|| Error::Gone(id.clone()))?;
        patch["metadata"]["annotations"][RECONCILE_REQUEST] = Timestamp::now().to_string().into();
        self.patch(id, &before, patch).await?;
        self.tell(
            None,
            format!("Waiting for the controller to reconcile {id}…"),
        );

        let request = |it: &DynamicObject| {
            it.metadata
                .annotations
                .as_ref()?
                .get(RECONCILE_REQUEST)
                .cloned()
        };
        let (mut fleets, mut outcomes) = (self.app.fleet.clone(), self.app.outcomes.subscribe());
        loop {
            let fleet = fleets.borrow_and_update().clone();
            let object = fleet
                .object(id)
                .filter(|it| it.metadata.uid == before.metadata.uid);
            let object = object.ok_or_else(|| Error::Gone(id.clone()))?;
            // The answer to someone else's later request is as good.
            if let Some(latest) = request(object).filter(|it| Some(it) != request(&before).as_ref())
            {
                let resource = &fleet.graph.resources[id];
                let is_handled = object.data["status"]["lastHandledReconcileAt"] == *latest;
                let is_busy =
                    resource.state == State::Progressing && !AT_REST.contains(&&*resource.reason);
                if resource.is_static || (is_handled && !is_busy) {
                    return Ok(Some(resource.clone()));
                }
                if resource.is_suspended {
                    return Err(Error::Suspended(id.clone()));
                }
            }
            if (outcomes.borrow_and_update().get(&self.id))
                .is_none_or(|it| it.serial != self.serial)
            {
                return Ok(None);
            }
            tokio::select! {
                Ok(()) = fleets.changed() => {}
                Ok(()) = outcomes.changed() => {}
                else => return Ok(None),
            }
        }
    }

    async fn patch(&self, id: &Id, object: &DynamicObject, mut patch: Value) -> Result<(), Error> {
        let kind = kind_of(id).ok_or_else(|| Error::Gone(id.clone()))?;
        let client = self.app.link.client.clone();
        let api = Api::<DynamicObject>::namespaced_with(client, &id.namespace, &kind.resource());
        patch["metadata"]["uid"] = json!(object.metadata.uid);
        with_deadline(api.patch(&id.name, &PatchParams::apply(MANAGER), &Patch::Merge(patch)))
            .await?;
        Ok(())
    }
}

fn verdict(done: &str, resource: &Resource) -> (Tone, String) {
    let cause = resource.message.lines().next().unwrap_or_default();
    let (tone, state) = match (resource.standing(), short_revision(&resource.revision)) {
        (Standing::Ready, "") => (Tone::Good, "It is ready.".to_owned()),
        (Standing::Ready, revision) => (Tone::Good, format!("It is ready at {revision}.")),
        (Standing::Held, _) if resource.change_held.is_some() => {
            (Tone::Unsure, "A change is held.".to_owned())
        }
        (Standing::Held, _) => (Tone::Unsure, "Deletions are held.".to_owned()),
        (Standing::Failed, _) => (Tone::Bad, format!("It has failed: {cause}")),
        _ => (Tone::Unsure, format!("It is not ready: {cause}")),
    };
    (tone, format!("{done}. {state}"))
}
