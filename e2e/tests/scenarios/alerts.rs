//! What notification-controller is told, which takes most `info` events for a success.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;
use weir_e2e::net::{Listener, Response, http_handler};

use crate::world::*;

#[test]
fn only_what_flux_would_post_can_resolve_an_incident() -> Result<()> {
    let received = Arc::new(Mutex::new(Vec::<Value>::new()));
    let inbox = received.clone();
    let receiver = Listener::start(http_handler(move |request| {
        let event = serde_json::from_slice(&request.body)?;
        inbox.lock().unwrap().push(event);
        Ok(Response::new(202, ""))
    }))?;
    let posted = |part: &str| {
        let events = received.lock().unwrap();
        let matching = events
            .iter()
            .filter(|it| text(&it["message"]).contains(part));
        Vec::from_iter(matching.map(|event| text(&event["reason"]).to_owned()))
    };
    let world = World::with_flags(&[&format!("--events-addr=http://{}/", receiver.address())])?;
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
