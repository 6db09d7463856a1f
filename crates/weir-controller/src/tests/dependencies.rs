//! `dependsOn`, and the order of deletion that follows from it.

use serde_json::json;

use super::bed::Act::{Fail, Take};
use super::bed::{AHEAD, Bed};

#[tokio::test(start_paused = true)]
async fn a_dependent_runs_as_soon_as_its_dependency_is_ready_and_does_not_poll() {
    let bed = Bed::start();
    bed.create("app", &["db"], &[]);
    bed.at(500).await;
    assert!(
        bed.ready("app")
            .starts_with("Blocked: dependency 'test/db' not found")
    );
    bed.create("db", &[], &[Fail, Fail]);
    bed.at(502).await;
    assert_eq!(
        bed.ready("app"),
        "Blocked: dependency 'test/db' is not ready"
    );
    bed.at(510).await;
    assert_eq!(bed.runs("app"), [503]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_a_dependency_that_is_only_behind_is_told_after_half_a_minute() {
    let bed = Bed::start();
    bed.create("db", &[], &[]);
    bed.create("app", &["db"], &[]);
    bed.at(10).await;
    bed.annotate("app", AHEAD, "1");
    bed.at(39).await;
    assert_eq!(bed.ready("app"), "Succeeded: at 0");
    bed.at(41).await;
    assert_eq!(
        bed.ready("app"),
        "Blocked: dependency 'test/db' revision is not up to date"
    );
    bed.annotate("db", AHEAD, "1");
    bed.at(50).await;
    assert_eq!(bed.runs("app"), [0, 41]);
}

#[tokio::test(start_paused = true)]
async fn a_cycle_is_named() {
    let bed = Bed::start();
    bed.create("a", &["b"], &[]);
    bed.create("b", &["a"], &[]);
    bed.at(5).await;
    assert!(
        bed.ready("a")
            .ends_with("a cycle: test/a -> test/b -> test/a")
    );
}

#[tokio::test(start_paused = true)]
async fn a_dependency_that_is_deleted_with_its_dependent_goes_after_it() {
    let bed = Bed::start();
    bed.create("db", &[], &[]);
    bed.create("app", &["db"], &[Take(0), Take(20)]);
    bed.at(10).await;
    bed.delete("db");
    bed.at(11).await;
    bed.delete("app");
    bed.at(20).await;
    assert_eq!(
        bed.ready("db"),
        "Finalizing: waiting for the deletion of dependent 'test/app'"
    );
    bed.at(50).await;
    assert_eq!(
        (bed.runs("app"), bed.runs("db")),
        (vec![0, 11], vec![0, 31])
    );
    assert_eq!(bed.api.get("db"), json!(null));
}

#[tokio::test(start_paused = true)]
async fn a_dependent_that_stays_holds_up_a_deletion_for_two_seconds() {
    let bed = Bed::start();
    bed.create("db", &[], &[]);
    bed.create("app", &["db"], &[]);
    bed.at(10).await;
    bed.delete("db");
    bed.at(50).await;
    assert_eq!(bed.runs("db"), [0, 12]);
}
