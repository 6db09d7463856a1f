//! Stands between weir and the real API server, records every request, and breaks some on purpose.
//!
//! weir reaches it in plain HTTP through an ordinary kubeconfig. Headers pass unchanged, so the API
//! server still authenticates and impersonates. A test's own clients go around it.

mod call;
mod relay;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use serde_json::{Value, json};

pub use call::Call;

use self::relay::{Relay, status};
use crate::control_plane::{ControlPlane, kubeconfig_with_cluster};
use crate::net::Listener;

/// What can happen to a request.
#[derive(Clone)]
pub enum Fault {
    /// It gets this status, and never reaches the server. weir's client retries 503 and 504.
    Reject(u16),
    /// It gets 429 with `Retry-After: 1`, and never reaches the server.
    Throttle,
    /// It is never passed on or answered, and its connection stays open until the client gives up.
    Hang,
    /// The server carries it out, and the connection closes with no reply.
    LoseReply,
    /// Like `LoseReply`, and the proxy is [cut off](FaultProxy::cut_off) from then on. To the
    /// cluster, weir has died right after this request, however late a test kills it.
    Crash,
    /// The server carries it out, and the reply waits for this call to return.
    Then(Arc<dyn Fn() + Send + Sync>),
}

/// A proxy that passes everything on until it is told otherwise.
pub struct FaultProxy {
    listener: Listener,
    relay: Arc<Relay>,
}

impl FaultProxy {
    /// Listens on a free loopback port.
    pub fn start(cluster: &ControlPlane) -> Result<Self> {
        let relay = Arc::new(Relay::new(cluster.api()?));
        let serving = relay.clone();
        let listener = Listener::start(Arc::new(move |client| serving.serve(client)))?;
        Ok(Self { listener, relay })
    }

    /// The text of the administrator's kubeconfig, by way of this proxy.
    pub fn kubeconfig(&self) -> String {
        let cluster = json!({"server": format!("http://{}", self.listener.address())});
        kubeconfig_with_cluster(cluster, self.relay.server.token())
    }

    /// The requests since the last [`take_calls`](Self::take_calls), in their order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.relay.state().calls.values().cloned().collect()
    }

    /// Like [`calls`](Self::calls), and clears the log.
    pub fn take_calls(&self) -> Vec<Call> {
        let calls = std::mem::take(&mut self.relay.state().calls);
        calls.into_values().collect()
    }

    /// Asks `rule` about each request before it is passed on, in place of any earlier rule. It may
    /// take its time, say to change the cluster just ahead of a request.
    pub fn inject(&self, rule: impl Fn(&Call) -> Option<Fault> + Send + Sync + 'static) {
        self.relay.state().rule = Some(Arc::new(rule));
    }

    /// Breaks every request that matches.
    pub fn always(&self, matches: impl Fn(&Call) -> bool + Send + Sync + 'static, fault: Fault) {
        self.inject(move |call| matches(call).then(|| fault.clone()));
    }

    /// Breaks only the `n`th request from now that matches, counting from 1, as in
    /// `nth(3, Call::is_write, Fault::Crash)`.
    pub fn nth(
        &self,
        n: usize,
        matches: impl Fn(&Call) -> bool + Send + Sync + 'static,
        fault: Fault,
    ) {
        let seen = AtomicUsize::new(0);
        let is_due =
            move |call: &Call| matches(call) && seen.fetch_add(1, Ordering::SeqCst) + 1 == n;
        self.always(is_due, fault);
    }

    /// Withholds the watch events that match. An event has a `type` and an `object`.
    pub fn swallow(&self, matches: impl Fn(&Value) -> bool + Send + Sync + 'static) {
        self.relay.state().swallow = Some(Arc::new(matches));
    }

    /// The requests that met a [`Fault`], since the proxy started.
    pub fn faulted(&self) -> Vec<Call> {
        self.relay.state().faulted.clone()
    }

    /// The watch events that were withheld, since the proxy started.
    pub fn swallowed(&self) -> Vec<Value> {
        self.relay.state().swallowed.clone()
    }

    /// The watches that are open now.
    pub fn watches(&self) -> Vec<Call> {
        let state = self.relay.state();
        state.watches.values().map(|w| w.call.clone()).collect()
    }

    /// Breaks the connection of every open watch.
    pub fn drop_watches(&self) {
        self.relay.state().drop_watches();
    }

    /// Ends every open watch with 410, as the server does once it has forgotten a version.
    pub fn expire_watches(&self) {
        let object = status(410, "Expired", "too old resource version");
        let event = json!({"type": "ERROR", "object": object}).to_string();
        let watches = std::mem::take(&mut self.relay.state().watches);
        for watch in watches.values() {
            let _ = watch.send(&event).and_then(|()| watch.end());
        }
    }

    /// Drops every watch, and closes each new connection unanswered.
    pub fn cut_off(&self) {
        self.relay.state().cut_off();
    }

    /// Passes everything on again. What hangs, hangs on.
    pub fn heal(&self) {
        let mut state = self.relay.state();
        (state.rule, state.swallow, state.is_cut_off) = (None, None, false);
    }
}

impl Drop for FaultProxy {
    fn drop(&mut self) {
        self.cut_off();
    }
}
