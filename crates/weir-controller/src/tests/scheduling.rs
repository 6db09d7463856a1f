//! Intervals, retries and what cuts them short.

use std::time::Duration;

use serde_json::json;
use weir_api::RECONCILE_REQUEST;

use super::bed::Act::{Fail, Panic, Take};
use super::bed::Bed;
use crate::runtime::schedule::jittered;

#[tokio::test(start_paused = true)]
async fn an_interval_counts_from_the_end_of_a_run_and_its_own_writes_start_none() {
    let bed = Bed::start();
    bed.create("app", &[], &[Take(7)]);
    bed.at(410).await;
    assert_eq!(bed.runs("app"), [0, 107, 207, 307, 407]);
}

#[tokio::test(start_paused = true)]
async fn retries_slow_down_to_a_limit_and_a_success_starts_them_afresh() {
    let bed = Bed::start();
    bed.create(
        "app",
        &[],
        &[Fail, Fail, Fail, Fail, Fail, Take(0), Fail, Fail],
    );
    bed.at(200).await;
    assert_eq!(bed.runs("app"), [0, 1, 3, 7, 15, 23, 123, 124, 126]);
}

#[tokio::test(start_paused = true)]
async fn no_retry_waits_longer_than_the_resource_allows() {
    let bed = Bed::start();
    bed.create("app", &[], &[Fail; 4]);
    bed.set_spec("app", "retryInterval", json!("2s"));
    bed.at(50).await;
    assert_eq!(bed.runs("app"), [0, 1, 3, 5, 7]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_a_request_or_a_switch_starts_a_run_and_another_annotation_does_not() {
    let bed = Bed::start();
    bed.create("app", &[], &[]);
    bed.at(10).await;
    bed.set_spec("app", "path", json!("./other"));
    bed.at(20).await;
    bed.annotate("app", RECONCILE_REQUEST, "now");
    bed.at(30).await;
    bed.annotate("app", "weir.gitops/drift", "interval");
    bed.at(40).await;
    bed.annotate("app", "note", "hello");
    bed.at(140).await;
    assert_eq!(bed.runs("app"), [0, 10, 20, 30, 130]);
    assert_eq!(
        bed.api.get("app")["status"]["lastHandledReconcileAt"],
        "now"
    );
}

#[tokio::test(start_paused = true)]
async fn changes_during_a_run_make_one_more() {
    let bed = Bed::start();
    bed.create("app", &[], &[Take(10)]);
    for second in 1..5 {
        bed.at(second).await;
        bed.annotate("app", RECONCILE_REQUEST, &second.to_string());
    }
    bed.at(50).await;
    assert_eq!(bed.runs("app"), [0, 10]);
}

#[tokio::test(start_paused = true)]
async fn nothing_runs_while_suspended_or_with_no_interval() {
    let bed = Bed::start();
    bed.create("app", &[], &[]);
    bed.at(10).await;
    bed.set_spec("app", "suspend", json!(true));
    bed.at(1000).await;
    bed.set_spec("app", "interval", json!("0s"));
    bed.set_spec("app", "suspend", json!(false));
    bed.at(5000).await;
    assert_eq!(bed.runs("app"), [0, 1000]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_reported_and_tried_again() {
    let bed = Bed::start();
    bed.create("app", &[], &[Panic, Panic]);
    bed.at(2).await;
    assert!(bed.ready("app").starts_with("InternalError"));
    bed.at(50).await;
    assert_eq!(bed.runs("app"), [0, 1, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_change_gets_the_worker_before_an_interval_that_was_due_earlier() {
    let bed = Bed::start();
    bed.create("routine", &[], &[]);
    bed.at(90).await;
    bed.create("slow", &[], &[Take(20)]);
    bed.at(105).await;
    bed.create("new", &[], &[Take(5)]);
    bed.at(150).await;
    assert_eq!(
        (bed.runs("new"), bed.runs("routine")),
        (vec![110], vec![0, 115])
    );
}

#[test]
fn jitter_goes_both_ways_within_its_percentage() {
    fastrand::seed(1);
    let seconds = || jittered(Duration::from_secs(1000), 5).as_secs();
    let spread = Vec::from_iter((0..1000).map(|_| seconds()));
    assert_eq!(
        (spread.iter().min(), spread.iter().max()),
        (Some(&950), Some(&1049))
    );
}

/// A task that still ran could publish its artifact again, which would then be served for good.
#[tokio::test(start_paused = true)]
async fn a_resource_is_forgotten_only_once_its_task_has_ended() {
    let bed = Bed::start();
    bed.create("app", &[], &[Take(7)]);
    bed.at(1).await;
    bed.api
        .edit("app", |object| object["metadata"]["uid"] = "other".into());
    bed.at(2).await;
    assert_eq!(bed.alive_when_forgotten("app"), [0]);
    assert_eq!(bed.runs("app"), [0, 1]);
}
