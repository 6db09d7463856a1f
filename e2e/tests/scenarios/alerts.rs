//! What notification-controller is told, which takes most `info` events for a success.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;
use weir_e2e::net::{Listener, Response, http_handler};

use crate::world::*;

/// Stands in for it.
pub(crate) struct Inbox {
    received: Arc<Mutex<Vec<Value>>>,
    receiver: Listener,
}

impl Inbox {
    pub(crate) fn start() -> Result<Self> {
        let received = Arc::new(Mutex::new(Vec::new()));
        let inbox = received.clone();
        let receiver = Listener::start(http_handler(move |request| {
            let event = serde_json::from_slice(&request.body)?;
            inbox.lock().unwrap().push(event);
            Ok(Response::new(202, ""))
        }))?;
        Ok(Self { received, receiver })
    }

    pub(crate) fn flag(&self) -> String {
        format!("--events-addr=http://{}/", self.receiver.address())
    }

    pub(crate) fn events(&self, matches: impl FnMut(&Value) -> bool) -> Vec<Value> {
        let mut events = self.received.lock().unwrap().clone();
        events.retain(matches);
        events
    }
}

#[test]
fn only_what_flux_would_post_can_resolve_an_incident() -> Result<()> {
    let inbox = Inbox::start()?;
    let posted = |part: &str| {
        let events = inbox.events(|event| text(&event["message"]).contains(part));
        Vec::from_iter(events.iter().map(|event| text(&event["reason"]).to_owned()))
    };
    let world = World::with_flags(&[&inbox.flag()])?;
    world.deploy(&(config_map("a", "1") + "novelty: true\n"), "")?;

    // Git's own files are in no artifact, so only the revision is new.
    world.write(".gitignore", "*.tmp")?;
    let commit = world.repo.commit("Same files")?;
    world.request("gitrepo/repo")?;
    world.applied("app", &commit)?;

    world.push(&[("app/broken.yaml", "{")])?;
    world.fails("ks/app", "BuildFailed", "broken.yaml")?;
    world.patch("cm/a", "data: {key: edited}")?;
    assert_eq!(world.event("/a configured")?["reason"], "DriftRepaired");
    until("the repair posted", || !posted("/a configured").is_empty())?;
    assert_eq!(posted("/a configured"), ["Progressing"]);
    assert_eq!(posted("unknown field")[0], "Progressing");
    assert_eq!(posted("Same files"), [""; 0]);
    assert_eq!(posted("commit 'Change'"), ["NewArtifact"; 2]);
    Ok(())
}
