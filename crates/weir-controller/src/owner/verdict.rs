//! What `--observe` makes of the whole fleet, once it has looked at every resource of a kind.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use weir_api::{FluxResource, kinds};

use super::observed::{CHANGES, NO_CHANGES, OBSERVED};
use crate::lock;
use crate::runtime::conditions::{READY, UNSUPPORTED};
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::run::Run;
use crate::runtime::watch_map::{Key, WatchMap};

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Unchanged,
    Changed,
    Failed,
    Unsupported,
    Suspended,
}

impl Finding {
    fn label(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Changed => "changed",
            Self::Failed => "failed",
            Self::Unsupported => "unsupported",
            Self::Suspended => "suspended",
        }
    }
}

pub(crate) struct Verdict<K: FluxResource> {
    context: Arc<Context>,
    fleet: WatchMap<Decoded<K>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each with its plan or its cause.
    findings: HashMap<Key, (Finding, String)>,
    is_given: bool,
}

impl<K: FluxResource> Verdict<K> {
    pub(crate) fn new(context: &Arc<Context>, fleet: &WatchMap<Decoded<K>>) -> Self {
        Self {
            context: context.clone(),
            fleet: fleet.clone(),
            state: Mutex::default(),
        }
    }

    /// Takes note of a run that has ended.
    pub(crate) fn note(&self, run: &mut Run<'_, K>) {
        if !self.context.config.observe {
            return;
        }
        let is_suspended = run.object.spec.as_ref().is_ok_and(K::is_suspended);
        let conditions = run.conditions();
        let has_plan = conditions
            .get(READY)
            .is_some_and(|ready| ready.status != "False");
        let ready = conditions
            .get(if has_plan { OBSERVED } else { READY })
            .cloned();
        let (reason, message) = ready
            .map(|ready| (ready.reason, ready.message))
            .unwrap_or_default();
        let finding = match reason.as_str() {
            _ if is_suspended => Finding::Suspended,
            NO_CHANGES => Finding::Unchanged,
            CHANGES => Finding::Changed,
            UNSUPPORTED => Finding::Unsupported,
            _ => Finding::Failed,
        };
        self.revise(&run.key, Some((finding, message)));
        self.give_when_due();
    }

    pub(crate) fn forget(&self, key: &Key) {
        self.revise(key, None);
    }

    fn revise(&self, key: &Key, new: Option<(Finding, String)>) {
        let counts = &self.context.metrics.owners;
        let mut state = lock(&self.state);
        if let Some((old, _)) = state.findings.remove(key) {
            counts.findings::<K>(old.label()).dec();
        }
        if let Some(new) = new {
            counts.findings::<K>(new.0.label()).inc();
            state.findings.insert(key.clone(), new);
        }
    }

    /// Only to be called once the fleet has been listed.
    pub(crate) fn give_when_due(&self) {
        let config = &self.context.config;
        let mut state = lock(&self.state);
        if !config.observe || state.is_given {
            return;
        }
        let fleet = self.fleet.values();
        let mut staying = fleet.iter().filter(|object| !object.is_deleted());
        if !staying.all(|object| state.findings.contains_key(&Key::of(&object.metadata))) {
            return;
        }
        // Any fleet has Kustomizations, and their verdict speaks of the flags too.
        let is_main = *K::KIND == kinds::KUSTOMIZATION;
        if fleet.is_empty() && !is_main {
            return;
        }
        state.is_given = true;

        let count = |wanted| {
            state
                .findings
                .values()
                .filter(|(finding, _)| *finding == wanted)
                .count()
        };
        // Outside the span of the run that happened to end last.
        tracing::info!(
            parent: None,
            "Verdict: {} of {} {}s would change nothing, {} would change something, {} would fail, {} not supported, {} suspended",
            count(Finding::Unchanged),
            state.findings.len(),
            K::KIND.name,
            count(Finding::Changed),
            count(Finding::Failed),
            count(Finding::Unsupported),
            count(Finding::Suspended),
        );
        let kind = if is_main {
            String::new()
        } else {
            format!("{} ", K::KIND.name)
        };
        let mut findings: Vec<_> = state.findings.iter().collect();
        findings.sort_by_key(|(key, _)| (&key.namespace, &key.name));
        for (key, (finding, message)) in findings {
            let outcome = match finding {
                Finding::Unchanged | Finding::Suspended => continue,
                Finding::Changed => "would change something",
                Finding::Failed => "would fail",
                Finding::Unsupported => "is not supported",
            };
            tracing::warn!(parent: None, "Verdict on {kind}{key}: it {outcome}: {message}");
        }
        for setting in config.settings_without_effect.iter().filter(|_| is_main) {
            tracing::warn!(parent: None, "Verdict on {setting}: it is not supported, and has no effect");
        }
    }
}
