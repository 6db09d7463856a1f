//! The decision, as a table and by its properties. No cluster is needed.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;
use weir_apply::{Container, Content, Doubt, Guard, Need, ObjectRef, Owner, OwnerKind};
use weir_source::ContentId;

use super::decide::{Decision, decide};
use super::evidence::{Basis, Breakage, Candidate, Claim, Evidence, Occasion, Remainder, Stake};
use super::hold::PruneHold;
use crate::claims::{Moment, Onset};

/// Commit `number`, as it is seen `seconds` after the start.
fn at(number: u8, seconds: u64) -> Moment {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    Moment {
        snapshot: ContentId([number; 32]),
        time: *START + Duration::from_secs(seconds),
    }
}

fn other() -> Owner {
    OwnerKind::Kustomization.named("fleet", "other")
}

fn map(name: &str, bases: &[Basis]) -> Candidate {
    let claim = |&basis| Claim {
        owner: other(),
        basis,
    };
    Candidate {
        object: ObjectRef::new("v1", "ConfigMap", "shop", name),
        uid: format!("uid of {name}"),
        stake: Stake::Itself,
        is_left_over: false,
        claims: bases.iter().map(claim).collect(),
    }
}

fn shop(needs: Result<&[Need], &str>) -> Candidate {
    let content = |need: &Need| Content {
        object: ObjectRef::new("v1", "Secret", "shop", &format!("{need:?}")),
        need: need.clone(),
    };
    let contents = needs.map(|needs| needs.iter().map(content).collect());
    Candidate {
        object: ObjectRef::new("v1", "Namespace", "", "shop"),
        stake: Stake::Container(
            Container::Namespace("shop".into()),
            contents.map_err(String::from),
        ),
        ..map("shop", &[])
    }
}

fn broken(since: Moment, has_gaps: bool) -> Basis {
    Basis::Broken(Breakage {
        onset: Onset {
            moment: since,
            is_witnessed: true,
        },
        has_gaps,
        was_in_step: false,
    })
}

fn dropped(moment: Moment, candidates: Vec<Candidate>) -> Evidence {
    Evidence {
        occasion: Occasion::Dropped {
            moment: Some(moment),
            build: Remainder::Something,
            is_guarded: false,
        },
        candidates,
        is_complete: true,
        approval: None,
        asked: moment.time,
    }
}

fn leaving(build: Remainder, is_guarded: bool, candidates: Vec<Candidate>) -> Evidence {
    let moment = Some(at(2, 20));
    Evidence {
        occasion: Occasion::Dropped {
            moment,
            build,
            is_guarded,
        },
        ..dropped(at(2, 20), candidates)
    }
}

fn deleted(has_parent: bool, candidates: Vec<Candidate>) -> Evidence {
    Evidence {
        occasion: Occasion::Deleted { has_parent },
        ..dropped(at(2, 20), candidates)
    }
}

/// The memory after a run of the first commit.
fn settled() -> PruneHold {
    decide(&dropped(at(1, 10), Vec::new()), &PruneHold::default()).hold
}

fn fates(evidence: &Evidence, decision: &Decision) -> String {
    let fate = |one: &Candidate| match decision.guards.get(&one.object) {
        None => "goes".to_owned(),
        Some(Guard::MaybeClaimed(_, doubt)) => format!("{doubt:?}"),
        Some(guard) => format!("{guard:?}").split('(').next().unwrap().to_owned(),
    };
    let offer = decision
        .unapproved
        .iter()
        .map(|_| "unless approved".to_owned());
    Vec::from_iter(evidence.candidates.iter().map(fate).chain(offer)).join(", ")
}

fn approved(evidence: &Evidence, decision: &Decision) -> Evidence {
    Evidence {
        approval: decision.unapproved.as_ref().map(|it| it.digest.clone()),
        ..evidence.clone()
    }
}

#[test]
fn each_kind_of_evidence_has_its_verdict() {
    use Basis::{AwaitsRights, Building, Declares, Inherits, Names, Unreachable};
    use Remainder::{Nothing, NothingByAccident, Something};
    let now = at(2, 20);
    let one = |bases: &[Basis]| dropped(now, vec![map("a", bases), map("b", &[])]);
    let with = |stake| Candidate {
        stake,
        ..map("c", &[])
    };
    let unwitnessed = |was_in_step| {
        let onset = Onset {
            moment: now,
            is_witnessed: false,
        };
        Basis::Broken(Breakage {
            onset,
            has_gaps: true,
            was_in_step,
        })
    };
    let table = [
        (one(&[]), "goes, goes"),
        (one(&[Declares]), "Claimed, goes"),
        (one(&[AwaitsRights]), "Claimed, goes"),
        (one(&[Inherits]), "LeftTo, goes"),
        (one(&[Inherits, Names, Declares]), "Claimed, goes"),
        (one(&[Names]), "Named, goes, unless approved"),
        (one(&[Unreachable]), "Unreachable, goes, unless approved"),
        (
            one(&[Basis::Restrains]),
            "Restrained, goes, unless approved",
        ),
        (
            dropped(now, vec![shop(Ok(&[])), map("a", &[Basis::Uses])]),
            "GoesAfter, GoesAfter, unless approved",
        ),
        (one(&[Building(None)]), "Building, goes"),
        (one(&[broken(now, true)]), "Hidden, goes, unless approved"),
        (one(&[broken(now, false)]), "goes, goes"),
        // It broke at the commit that the pruner has already run, whichever saw that first.
        (one(&[broken(at(1, 5), true)]), "goes, goes"),
        (one(&[broken(at(1, 15), true)]), "goes, goes"),
        (one(&[broken(at(0, 5), true)]), "goes, goes"),
        (one(&[unwitnessed(false)]), "goes, goes"),
        (one(&[unwitnessed(true)]), "Hidden, goes, unless approved"),
        (
            deleted(true, vec![map("a", &[broken(at(1, 5), true)])]),
            "Hidden, unless approved",
        ),
        (
            deleted(true, vec![map("a", &[broken(at(0, 5), true)])]),
            "goes",
        ),
        (deleted(false, vec![map("a", &[broken(now, true)])]), "goes"),
        (
            deleted(false, vec![map("a", &[Names])]),
            "Named, unless approved",
        ),
        (
            dropped(now, vec![shop(Ok(&[])), map("a", &[])]),
            "goes, goes",
        ),
        (
            dropped(now, vec![shop(Ok(&[])), map("a", &[Declares])]),
            "Contains, Claimed, unless approved",
        ),
        (
            dropped(now, vec![shop(Ok(&[Need::Leaving]))]),
            "GoesAfter, unless approved",
        ),
        (
            dropped(now, vec![shop(Ok(&[Need::Leaving, Need::Owns]))]),
            "Contains, unless approved",
        ),
        (
            deleted(false, vec![shop(Ok(&[Need::Marked("keep")]))]),
            "Contains, unless approved",
        ),
        (
            dropped(now, vec![shop(Err("no answer"))]),
            "Unlisted, unless approved",
        ),
        (leaving(Nothing, false, vec![map("a", &[])]), "goes"),
        (
            leaving(
                NothingByAccident,
                false,
                vec![map("a", &[]), with(Stake::Fields)],
            ),
            "Unapproved, Unapproved, unless approved",
        ),
        (
            leaving(NothingByAccident, false, vec![map("a", &[Declares])]),
            "Claimed",
        ),
        (
            leaving(Nothing, true, vec![map("a", &[]), with(Stake::Fields)]),
            "Unapproved, goes, unless approved",
        ),
        (leaving(Something, true, vec![map("a", &[])]), "goes"),
        (
            leaving(Something, true, vec![map("a", &[]), with(Stake::More)]),
            "Unapproved, Unapproved, unless approved",
        ),
    ];
    for (evidence, expected) in table {
        assert_eq!(
            fates(&evidence, &decide(&evidence, &settled())),
            expected,
            "{evidence:#?}"
        );
    }
}

#[test]
fn a_hold_outlasts_any_time_and_does_not_spread_to_later_commits() {
    let fault = [broken(at(2, 21), true)];
    let mut hold = decide(&dropped(at(2, 20), vec![map("a", &fault)]), &settled()).hold;
    for years in 1..4 {
        let evidence = dropped(
            at(2 + years, u64::from(years) << 25),
            vec![map("a", &fault), map("b", &fault)],
        );
        let decision = decide(&evidence, &hold);
        assert_eq!(fates(&evidence, &decision), "Hidden, goes, unless approved");
        hold = decision.hold;
    }
}

#[test]
fn a_prune_that_could_not_read_or_had_to_wait_leaves_its_commit_unjudged() {
    let late = dropped(at(3, 30), vec![map("a", &[broken(at(2, 21), true)])]);
    let unread = Evidence {
        is_complete: false,
        ..dropped(at(2, 20), Vec::new())
    };
    for first in [
        unread,
        dropped(at(2, 20), vec![map("a", &[Basis::Building(None)])]),
    ] {
        let hold = decide(&first, &settled()).hold;
        assert_eq!(
            fates(&late, &decide(&late, &hold)),
            "Hidden, unless approved"
        );
    }
}

#[test]
fn a_slow_build_counts_once_it_has_run_since_the_wait_began() {
    let building = |checked: u64, now| {
        dropped(
            at(2, now),
            vec![map("a", &[Basis::Building(Some(at(2, checked).time))])],
        )
    };
    let mut hold = settled();
    for (evidence, expected) in [
        (building(15, 20), "Building"),
        (building(15, 30), "Building"),
        (building(21, 40), "goes"),
    ] {
        let decision = decide(&evidence, &hold);
        assert_eq!(fates(&evidence, &decision), expected);
        hold = decision.hold;
    }
}

#[test]
fn the_condition_carries_a_hold_over_a_restart() {
    let reported =
        Some("ConfigMap/shop/a held: Kustomization 'fleet/other' may declare it".to_owned());
    let fault = [broken(at(1, 0), false)];
    let evidence = dropped(at(2, 20), vec![map("a", &fault), map("b", &fault)]);
    let first = decide(
        &evidence,
        &PruneHold {
            reported,
            ..PruneHold::default()
        },
    );
    for decision in [&first, &decide(&evidence, &first.hold)] {
        assert_eq!(fates(&evidence, decision), "Hidden, goes, unless approved");
    }
}

#[test]
fn the_prune_is_approved_first_and_the_doubtful_rest_on_its_own() {
    let evidence = leaving(
        Remainder::NothingByAccident,
        false,
        vec![map("a", &[]), map("b", &[]), map("c", &[Basis::Names])],
    );
    let mut evidence = approved(&evidence, &decide(&evidence, &settled()));
    let first = decide(&evidence, &settled());
    assert_eq!(
        fates(&evidence, &first),
        "goes, goes, Named, unless approved"
    );

    // The delete of `b` failed.
    evidence.candidates.remove(0);
    let second = decide(&evidence, &first.hold);
    assert_eq!(fates(&evidence, &second), "goes, Named, unless approved");

    evidence.candidates.remove(0);
    let evidence = approved(&evidence, &second);
    assert_eq!(fates(&evidence, &decide(&evidence, &second.hold)), "goes");
}

#[test]
fn what_can_heal_unseen_is_asked_about_ever_more_seldom() {
    let (evidence, mut hold) = (dropped(at(2, 20), vec![shop(Err("no answer"))]), settled());
    let pauses = [(); 40].map(|()| {
        let decision = decide(&evidence, &hold);
        hold = decision.hold;
        decision.retry.unwrap().as_secs()
    });
    assert_eq!((&pauses[..3], pauses[39]), (&[2, 4, 8][..], 600));
    assert_eq!(
        decide(
            &dropped(at(2, 20), vec![map("a", &[Basis::Declares])]),
            &hold
        )
        .retry,
        None
    );
}

fn any_basis(random: &mut Rng) -> Basis {
    let moment = at(random.u8(..4), random.u64(..40));
    match random.u8(..8) {
        0 => Basis::Inherits,
        1 => Basis::Declares,
        2 => Basis::AwaitsRights,
        3 => Basis::Names,
        4 => Basis::Unreachable,
        5 => Basis::Building(random.bool().then_some(moment.time)),
        _ => Basis::Broken(Breakage {
            onset: Onset {
                moment,
                is_witnessed: random.bool(),
            },
            has_gaps: random.bool(),
            was_in_step: random.bool(),
        }),
    }
}

fn any_evidence(random: &mut Rng) -> Evidence {
    let mut candidates = Vec::new();
    for name in &["a", "b", "c", "d"][..random.usize(..5)] {
        let bases = Vec::from_iter((0..random.u8(..5) / 2).map(|_| any_basis(random)));
        let stake = if random.u8(..5) == 0 {
            Stake::More
        } else {
            Stake::Itself
        };
        candidates.push(Candidate {
            stake,
            ..map(name, &bases)
        });
    }
    let contents = [
        Ok(&[][..]),
        Ok(&[Need::Leaving]),
        Ok(&[Need::Owns]),
        Err("no answer"),
    ];
    candidates.extend(contents.get(random.usize(..6)).map(|needs| shop(*needs)));
    let build = [
        Remainder::Something,
        Remainder::Nothing,
        Remainder::NothingByAccident,
    ][random.usize(..3)];
    match random.u8(..4) {
        0 => deleted(random.bool(), candidates),
        _ => leaving(build, random.bool(), candidates),
    }
}

#[test]
fn whatever_the_evidence_nothing_needed_goes_unapproved() {
    for seed in 0..5_000 {
        let random = &mut Rng::with_seed(seed);
        let hold = decide(&any_evidence(random), &settled()).hold;
        let evidence = any_evidence(random);
        let decision = decide(&evidence, &hold);
        let going = |decision: &Decision| {
            let all = evidence.candidates.iter().map(|one| one.object.clone());
            HashSet::<_>::from_iter(all.filter(|object| !decision.guards.contains_key(object)))
        };
        let gone = going(&decision);

        for one in evidence
            .candidates
            .iter()
            .filter(|one| gone.contains(&one.object))
        {
            let is_weak =
                |claim: &Claim| matches!(claim.basis, Basis::Broken(_) | Basis::Building(Some(_)));
            assert!(one.claims.iter().all(is_weak), "seed {seed}");
            if let Stake::Container(_, contents) = &one.stake {
                let is_held = |guard: &Guard| !matches!(guard, Guard::LeftTo(_));
                assert!(contents.as_ref().is_ok_and(Vec::is_empty), "seed {seed}");
                assert!(!decision.guards.values().any(is_held), "seed {seed}");
            }
            let is_accident = matches!(
                evidence.occasion,
                Occasion::Dropped {
                    build: Remainder::NothingByAccident,
                    ..
                }
            );
            assert!(!is_accident, "seed {seed}");
        }

        // Order and a wrong approval change nothing, and asking again deletes no more.
        let mut shuffled = Evidence {
            approval: Some("0123456789abcdef".into()),
            ..evidence.clone()
        };
        random.shuffle(&mut shuffled.candidates);
        assert_eq!(going(&decide(&shuffled, &hold)), gone, "seed {seed}");
        let is_waiting = |guard: &Guard| matches!(guard, Guard::MaybeClaimed(_, Doubt::Building));
        let again = going(&decide(&evidence, &decision.hold));
        assert!(
            again.is_subset(&gone) || decision.hold.waits_since.is_some(),
            "seed {seed}"
        );

        // Every hold has an end: an approval, a build, or the move itself.
        let released = going(&decide(&approved(&evidence, &decision), &hold));
        assert!(
            released.is_superset(&gone) && (released != gone) == decision.unapproved.is_some(),
            "seed {seed}"
        );
        for (object, guard) in &decision.guards {
            let ends_by_itself =
                is_waiting(guard) || matches!(guard, Guard::Claimed(_) | Guard::LeftTo(_));
            assert!(
                !(ends_by_itself && released.contains(object)),
                "seed {seed}"
            );
            assert!(
                ends_by_itself || decision.unapproved.is_some(),
                "seed {seed}"
            );
        }
    }
}
