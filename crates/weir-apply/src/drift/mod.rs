//! Drift: telling it from a dry-run, noticing it through watches, and undoing it.

mod compare;
mod ledger;
mod lookout;
mod probe;
mod repair;
mod stored;
mod strikes;
mod watch;

pub(crate) use compare::{differs, gains_fields, raced};
pub use ledger::Ledger;
pub(crate) use ledger::Verified;
pub use repair::{Fight, Repairs};
pub use stored::Drift;
pub(crate) use watch::Watches;
