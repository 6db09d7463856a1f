//! Each action, to its outcome.

use anyhow::Result;

use super::Visit;
use crate::releases::bed::*;

const APP: &str = "/resources/Kustomization/$NS/app";

#[test]
fn reconcile_suspend_and_resume_show_their_outcomes() -> Result<()> {
    let world = World::new()?.with_remote()?;
    world.deploy(&(config_map("a", "1") + &config_map("b", "1")), "")?;
    let page = Visit::new(
        &world,
        &world.cluster().kubeconfig(),
        world.repo.path(),
        &["-n", &world.ns],
    )?;
    page.follow(APP)?;
    page.click("#actions", "Reconcile")?;
    page.shows("#outcome", "Reconciled. It is ready at main@sha1:")?;
    assert!(world.get("ks/app")?["status"]["lastHandledReconcileAt"].is_string());

    // Only a fetch finds this commit.
    world.write("app/broken.yaml", "kind: [")?;
    world.repo.commit("Break it")?;
    page.click("#actions", "Reconcile with source")?;
    page.shows("#outcome", "Reconciled. It has failed:")?;
    page.shows("#conditions", "Its files do not build")?;
    page.inspect("outcome")?;

    page.click("#actions", "Suspend")?;
    page.shows("#outcome", "Suspended.")?;
    assert_eq!(world.get("ks/app")?["spec"]["suspend"], true);
    page.shows("#actions .why", "It is suspended, so resume it first.")?;
    world.repo.remove("app/broken.yaml")?;
    world.fetched(
        "repo",
        &world.push(&[("app/all.yaml", &config_map("a", "2"))])?,
    )?;
    page.click("#actions", "Resume…")?;
    page.shows("#deleted", &world.fill("ConfigMap/$NS/b"))?;
    page.inspect("resume")?;
    assert_eq!(world.config_maps()?, "a=1 b=1");
    page.click("#confirm", "Resume and delete 1 object")?;
    page.shows("#outcome", "Resumed. It is ready at")?;
    assert_eq!(world.config_maps()?, "a=2");
    page.click("#outcome", "Dismiss")?;
    page.until("document.querySelector('#outcome').textContent == ''")
}

#[test]
fn an_approval_lists_what_it_deletes_and_releases_only_what_was_shown() -> Result<()> {
    let world = World::new()?;
    // More than a condition has room to list.
    let many =
        String::from_iter((0..24).map(|number| config_map(&format!("one-of-many-{number}"), "1")));
    world.deploy(&(config_map("a", "1") + &config_map("b", "1") + &many), "")?;
    world.run("annotate ks/app weir.gitops/mode=manual")?;
    world.reconcile("ks/app")?;
    world.push(&[("app/all.yaml", &(config_map("a", "2") + &many))])?;
    let page = Visit::of(&world)?;
    page.follow(APP)?;
    page.click("#actions", "Approve…")?;
    page.shows("#question ins", "key: \"2\"")?;
    assert_eq!(page.text("#deleted")?, world.fill("ConfigMap/$NS/b"));
    page.inspect("approve")?;

    let field = |name| {
        page.evaluate(&format!(
            "document.querySelector('#confirm [name={name}]').value"
        ))
    };
    let stale = format!(
        "action=Approve&uid={}&digest={}",
        text(&field("uid")?),
        text(&field("digest")?)
    );
    world.push(&[("app/all.yaml", &(config_map("a", "3") + &many))])?;
    page.shows("#content", "no longer held")?;
    page.ui.ask(
        "POST",
        &world.fill(&format!("{APP}?token={}", page.ui.token)),
        &[],
        &stale,
    )?;
    page.shows("#outcome", "nothing is approved")?;
    assert!(world.get("ks/app")?["metadata"]["annotations"]["weir.gitops/approve"].is_null());

    page.click("#tabs", "Summary")?;
    page.click("#actions", "Approve…")?;
    page.shows("#question ins", "key: \"3\"")?;
    page.click("#confirm", "Approve and delete 1 object")?;
    page.shows("#outcome", "Approved. It is ready at")?;
    assert!(world.config_maps()?.starts_with("a=3 one-of-many"));
    page.click("#outcome", "Dismiss")?;

    // Without the stored diff and the Event, only the condition's first lines are left.
    let changed = (0..24).map(|number| config_map(&format!("one-of-many-{number}"), "2"));
    world.push(&[("app/all.yaml", &String::from_iter(changed))])?;
    world.event("one-of-many-9 configured")?;
    let live = world.until("ks/app", |it| {
        text(&condition(it, "ChangeHeld")["message"]).contains("more lines")
    })?;
    let message = text(&condition(&live, "ChangeHeld")["message"]).to_owned();
    let most = 25 - message.matches(" configured").count();
    world.run(&format!(
        "delete secret/weir-held-{}",
        text(&live["metadata"]["uid"])
    ))?;
    world.run("delete events --all")?;
    page.follow(APP)?;
    page.click("#actions", "Approve…")?;
    page.shows("#deleted", "that are not listed")?;
    page.shows("#at-stake", &world.fill("ConfigMap/$NS/one-of-many-9"))?;
    page.click(
        "#confirm",
        &format!("Approve and delete up to {most} objects"),
    )?;
    page.shows("#outcome", "Approved. It is ready at")?;
    page.click("#outcome", "Dismiss")?;

    world.run("annotate ks/app weir.gitops/mode-")?;
    world.reconcile("ks/app")?;
    world.repo.remove("app/all.yaml")?;
    world.push(&[("app/README", "No manifest is left.")])?;
    page.shows("#conditions", "more lines: see the events")?;
    page.click("#actions", "Approve…")?;
    page.shows("#question", "Approve this prune?")?;
    page.shows("#deleted", &world.fill("ConfigMap/$NS/one-of-many-9"))?;
    world.event("one-of-many-9 held")?;
    world.run("delete events --all")?;
    // The inventory tells the rest.
    page.follow(APP)?;
    page.click("#actions", "Approve…")?;
    page.shows("#deleted", &world.fill("ConfigMap/$NS/one-of-many-9"))?;
    page.click("#confirm", "Approve and delete 24 objects")?;
    page.shows("#outcome", "Approved. It is ready at")?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

#[test]
fn a_release_shows_its_drift_as_it_happens_and_is_resumed() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("values: {key: declared}", 1)?;
    let page = Visit::of(&bed)?;
    page.follow("/resources/HelmRelease/$NS/app/changes")?;
    page.shows("#comparison", "No object would change.")?;
    page.evaluate(
        "new MutationObserver(() => window.hasFlickered ||= !!document.querySelector('#comparison .loading'))
            .observe(document.body, {childList: true, subtree: true, attributes: true}) ?? true",
    )?;
    for key in ["one", "two", "three", "edited"] {
        bed.patch("cm/app", &format!("data: {{key: {key}}}"))?;
    }
    page.shows("#comparison :is(del, ins)", "- key: edited + key: declared")?;
    assert_eq!(page.evaluate("!!window.hasFlickered")?, false);
    assert_eq!(bed.config_maps()?, "app=edited");

    page.click("#actions", "Suspend")?;
    page.shows("#outcome", "Suspended.")?;
    bed.write_chart("web", "1.1.0", &[])?;
    bed.repo.commit("A new chart")?;
    page.click("#actions", "Resume…")?;
    page.shows("#at-stake", &bed.fill("ConfigMap/$NS/app"))?;
    page.click("#confirm", "Resume")?;
    page.shows("#outcome", "Resumed. It is ready at 1.0.0")?;
    page.click("#actions", "Reconcile with source")?;
    page.shows("#outcome", "Reconciled. It is ready at 1.1.0")
        .map(drop)
}
