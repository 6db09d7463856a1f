//! The condition `PruneHeld`.

use weir_api::FluxResource;
use weir_apply::{Change, Doubt, Guard};
use weir_engine::{PRUNE_HELD, Unapproved};

use super::side_condition;
use crate::runtime::context::Context;
use crate::runtime::run::Run;

/// Lists what is held, or removes the condition. `mask` takes the secrets out of a line.
pub(crate) async fn report<K: FluxResource>(
    context: &Context,
    run: &mut Run<'_, K>,
    held: &[Change],
    unapproved: Option<&Unapproved>,
    mask: impl Fn(&str) -> String,
) {
    context.metrics.owners.set_held::<K>(&run.key, held.len());
    let causes = held.iter().flat_map(|change| &change.guard).map(Cause::of);
    let cause = causes.min().unwrap_or(Cause::Move);
    // The gravest first, since a condition has room for only a few.
    let mut held = Vec::from_iter(held);
    held.sort_by_key(|change| change.guard.as_ref().map(Cause::of));
    let lines = unapproved.map(Unapproved::to_string).into_iter();
    let lines = lines.chain(held.into_iter().map(Change::to_string));
    let lines = Vec::from_iter(lines.map(|line| mask(&line)));
    side_condition::report(run, PRUNE_HELD, cause.reason(), &lines, cause <= Cause::Use).await;
}

/// Why objects are held, the gravest first. Those after `Use` end by themselves.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Approval,
    Doubt,
    Use,
    Wait,
    Order,
    Move,
}

impl Cause {
    fn of(guard: &Guard) -> Self {
        match guard {
            Guard::Unapproved => Self::Approval,
            Guard::MaybeClaimed(_, Doubt::Building) | Guard::Restrained(_) => Self::Wait,
            Guard::MaybeClaimed(..) => Self::Doubt,
            Guard::Contains(_) | Guard::Unlisted(_) | Guard::Remediation => Self::Use,
            Guard::GoesAfter(_) => Self::Order,
            Guard::Claimed(_) | Guard::Replaced => Self::Move,
            // These hold nothing: the object leaves the inventory.
            Guard::StillWanted
            | Guard::Unmanaged
            | Guard::NoPrune(_)
            | Guard::Adopted
            | Guard::Foreign(_)
            | Guard::Protected
            | Guard::PruneOff
            | Guard::LeftTo(_) => Self::Move,
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::Approval => "ApprovalRequired",
            Self::Doubt | Self::Wait => "ClaimsUnknown",
            Self::Use | Self::Order => "InUse",
            Self::Move => "Moving",
        }
    }
}
