use serde_json::{Value, json};
use weir_api::HelmRelease;
use weir_chart::{Chart, Metadata, Values};
use weir_release::{Info, StoredChart};

use super::super::LoadedChart;
use super::super::values::compose;
use super::*;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// The HelmRelease `ns/app`, which wants `web@2.0.0`.
struct Case {
    release: HelmRelease,
    latest: Option<Revision>,
    is_forced: bool,
}

fn chart(name: &str, version: &str) -> Chart {
    let metadata = format!("apiVersion: v2\nname: {name}\nversion: {version}\n");
    Chart {
        metadata: Metadata::parse(metadata.as_bytes()).unwrap(),
        lock: None,
        values: Values::default(),
        files: Vec::new(),
        subcharts: Vec::new(),
    }
}

impl Case {
    fn new(mut spec: Value) -> Self {
        spec["interval"] = "1h".into();
        spec["chartRef"] = json!({"kind": "HelmChart", "name": "web"});
        let metadata = json!({"name": "app", "namespace": "ns", "generation": 1});
        let release = json!({"metadata": metadata, "spec": spec, "status": {}});
        Self {
            release: serde_json::from_value(release).unwrap(),
            latest: None,
            is_forced: false,
        }
    }

    /// Adds a revision of `<chart>@<version>` that another made a minute ago.
    fn stored(mut self, of: &str, status: Status) -> Self {
        let (name, version) = of.split_once('@').unwrap();
        let record = Record {
            name: "app".to_owned(),
            namespace: "ns".to_owned(),
            version: self.latest.map_or(0, |it| it.record.version) + 1,
            info: Info {
                status,
                last_deployed: Some((NOW - Duration::from_mins(1)).into()),
                ..Info::default()
            },
            chart: StoredChart::new(&chart(name, version)),
            config: Values::default(),
            manifest: String::new(),
            hooks: Vec::new(),
            apply_method: None,
        };
        self.latest = Some(Revision::new(record, None));
        self
    }

    /// Adds one that its history has.
    fn known(self, of: &str, status: Status) -> Self {
        let mut case = self.stored(of, status);
        let record = &case.latest.as_ref().unwrap().record;
        history::record(
            &mut case.release.status.as_mut().unwrap().history,
            record,
            None,
        );
        case
    }

    /// Has weir be the maker of the latest.
    fn noted(mut self, action: Action, stage: Stage) -> Self {
        let mut note = Note::default();
        (note.owner, note.action, note.stage) = ("ns/app".to_owned(), action, stage);
        self.latest.as_mut().unwrap().note = Some(note);
        self
    }

    fn failed(mut self, action: ReleaseAction, count: i64) -> Self {
        let status = self.release.status.as_mut().unwrap();
        status.last_attempted_release_action = Some(action);
        match action {
            ReleaseAction::Install => status.install_failures = count,
            ReleaseAction::Upgrade => status.upgrade_failures = count,
        }
        self
    }

    fn forced(self) -> Self {
        Self {
            is_forced: true,
            ..self
        }
    }

    fn next(&self) -> Step {
        let release = ReleaseRef::from(&self.release);
        let chart = LoadedChart::new(chart("web", "2.0.0"), None, false).unwrap();
        let values = compose(release.spec, "ns", |_| None).unwrap();
        let situation = Situation {
            release,
            latest: self.latest.as_ref(),
            wanted: &Wanted::new(release, chart.info().clone(), values),
            is_forced: self.is_forced,
            settings: &Settings::default(),
            now: NOW,
        };
        situation.next()
    }
}

fn plain() -> Case {
    Case::new(json!({}))
}

#[test]
fn a_deployed_release_is_upgraded_only_for_a_change_or_a_request() {
    let deployed = |spec| Case::new(spec).known("web@2.0.0", Status::Deployed);
    assert_eq!(plain().next(), Step::Install);
    assert_eq!(deployed(json!({"timeout": "1m"})).next(), Step::Rest);
    assert_eq!(
        deployed(json!({"test": {"enable": true}})).next(),
        Step::Test
    );
    assert_eq!(
        deployed(json!({"releaseName": "app", "targetNamespace": "b"})).next(),
        Step::Install
    );
    for (case, cause) in [
        (
            plain().known("web@1.0.0", Status::Deployed),
            "the chart has changed",
        ),
        (
            deployed(json!({"values": {"a": 1}})),
            "the values have changed",
        ),
        (
            deployed(json!({"commonMetadata": {}})),
            "the post-rendering has changed",
        ),
        (deployed(json!({})).forced(), "that is asked for"),
    ] {
        assert_eq!(case.next(), Step::Upgrade(cause));
    }
}

#[test]
fn another_chart_is_an_install_unless_the_spec_says_otherwise() {
    let renamed = |spec| Case::new(spec).known("old@2.0.0", Status::Deployed).next();
    assert_eq!(renamed(json!({})), Step::Install);
    let in_place = json!({"upgrade": {"chartNameChangeStrategy": "InPlaceUpdate"}});
    assert_eq!(renamed(in_place), Step::Upgrade("the chart has changed"));
}

#[test]
fn a_failed_upgrade_follows_its_remediation() {
    let after = |remediation: Value, failures| {
        let case = Case::new(json!({"upgrade": {"remediation": remediation}}));
        let case = case
            .known("web@1.0.0", Status::Deployed)
            .known("web@2.0.0", Status::Failed);
        case.failed(ReleaseAction::Upgrade, failures).next()
    };
    let exceeded = Step::Stall(Stall::RetriesExceeded);
    assert!(matches!(after(json!({}), 0), Step::Upgrade(_)));
    assert_eq!(after(json!({}), 1), exceeded);
    assert_eq!(after(json!({"retries": 1}), 1), Step::Rollback(1));
    assert_eq!(after(json!({"retries": 1}), 2), Step::Rollback(1));
    assert_eq!(
        after(json!({"retries": 1, "remediateLastFailure": false}), 2),
        exceeded
    );
    assert_eq!(
        after(json!({"retries": -1, "strategy": "uninstall"}), 99),
        Step::Uninstall
    );

    let alone = Case::new(json!({"upgrade": {"remediation": {"retries": 1}}}));
    let alone = alone
        .known("web@2.0.0", Status::Failed)
        .failed(ReleaseAction::Upgrade, 1);
    assert_eq!(alone.next(), Step::Stall(Stall::MissingRollbackTarget));
    assert!(matches!(alone.forced().next(), Step::Upgrade(_)));
    assert_eq!(plain().failed(ReleaseAction::Install, 1).next(), exceeded);
}

#[test]
fn endless_retries_keep_the_way_back_and_little_else() {
    let first = Case::new(json!({"upgrade": {"remediation": {"retries": -1}}}))
        .known("web@1.0.0", Status::Deployed);
    let case = (0..50).fold(first, |case, _| case.known("web@2.0.0", Status::Failed));
    assert_eq!(case.release.status.as_ref().unwrap().history.len(), 7);
    assert_eq!(
        case.failed(ReleaseAction::Upgrade, 50).next(),
        Step::Rollback(1)
    );
}

#[test]
fn its_own_action_is_resumed_and_another_has_its_timeout() {
    let pending = |spec, of| Case::new(spec).stored(of, Status::PendingUpgrade);
    let own = |of| {
        pending(json!({}), of)
            .noted(Action::Upgrade, Stage::Wait)
            .next()
    };
    assert_eq!(
        [own("web@2.0.0"), own("web@1.0.0")],
        [Step::Resume, Step::Abandon]
    );
    let rollback = plain()
        .stored("web@1.0.0", Status::PendingRollback)
        .noted(Action::Rollback, Stage::Wait);
    assert_eq!(
        rollback.failed(ReleaseAction::Upgrade, 1).next(),
        Step::Resume
    );

    assert_eq!(
        pending(json!({}), "web@2.0.0").next(),
        Step::Yield(Duration::from_mins(4))
    );
    let hasty = || Case::new(json!({"timeout": "1m"}));
    assert_eq!(
        hasty().stored("web@2.0.0", Status::PendingUpgrade).next(),
        Step::Unlock
    );
    assert_eq!(
        hasty().stored("web@2.0.0", Status::Uninstalling).next(),
        Step::Uninstall
    );
}

#[test]
fn a_revision_of_another_is_adopted_if_it_may_be_the_wanted_one() {
    let theirs = |spec, of| Case::new(spec).stored(of, Status::Deployed).next();
    assert_eq!(
        theirs(json!({}), "web@2.0.0"),
        Step::Adopt { needs_proof: false }
    );
    let labelled = json!({"commonMetadata": {"labels": {"a": "b"}}});
    assert_eq!(
        theirs(labelled, "web@2.0.0"),
        Step::Adopt { needs_proof: true }
    );
    assert!(matches!(theirs(json!({}), "web@1.0.0"), Step::Upgrade(_)));
    assert!(matches!(
        theirs(json!({"values": {"a": 1}}), "web@2.0.0"),
        Step::Upgrade(_)
    ));
}
