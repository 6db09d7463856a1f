//! The memory of fetches, downloads and indexes, as parts of the budget that builds draw on too.
//!
//! Memory is counted before it is allocated, by an estimate from the data. A loan is either *kept*
//! for as long as an index lives, or *passing*. What is kept has a lower limit, since it does not
//! come back by waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::error::fault;
use crate::net::Deadline;
use crate::{Error, Limits, Result};

/// A source is small while it needs this share of the limit, as a build is.
const SMALL_SHARE: usize = 128;
/// Builds give memory back without telling anyone.
const POLL: Duration = Duration::from_millis(20);

/// What all sources of one cache may hold.
pub(crate) struct Budget {
    limit: usize,
    /// All loans, and whatever else counts against the limit.
    pub(crate) held: Arc<AtomicUsize>,
    kept: AtomicUsize,
}

/// One source's part of a [`Budget`].
#[derive(Clone)]
pub(crate) struct Account(Arc<Balance>);

struct Balance {
    budget: Arc<Budget>,
    passing: AtomicUsize,
    kept: AtomicUsize,
}

/// Memory that counts until this is dropped.
#[must_use]
pub(crate) struct Loan {
    account: Account,
    is_kept: bool,
    bytes: usize,
}

/// Memory that a caller counts against [`Limits::memory_bytes`](crate::Limits), until it drops this.
pub struct Room(Loan);

impl Room {
    pub(crate) fn new(account: Account) -> Self {
        Self(account.loan())
    }

    /// Counts more, unless the budget lacks it.
    pub fn grow(&mut self, bytes: u64) -> Result<()> {
        self.0.grow(bytes)
    }
}

/// Bytes that count for as long as they are held here.
pub(crate) struct Loaded {
    pub(crate) bytes: Vec<u8>,
    pub(crate) _room: Loan,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit,
            held: Arc::default(),
            kept: 0.into(),
        })
    }

    pub(crate) fn account(self: &Arc<Self>) -> Account {
        Account(Arc::new(Balance {
            budget: self.clone(),
            passing: 0.into(),
            kept: 0.into(),
        }))
    }
}

impl Account {
    /// With a budget of its own, for files that no cache has fetched.
    pub(crate) fn alone(limits: Limits) -> Self {
        Budget::new(limits.memory_bytes).account()
    }

    /// A passing loan of nothing yet.
    pub(crate) fn loan(&self) -> Loan {
        Loan {
            account: self.clone(),
            is_kept: false,
            bytes: 0,
        }
    }

    pub(crate) fn borrow(&self, bytes: u64) -> Result<Loan> {
        let mut loan = self.loan();
        loan.grow(bytes).map(|()| loan)
    }

    /// Like [`borrow`](Self::borrow), but waits for others to give memory back.
    pub(crate) fn borrow_by(&self, bytes: u64, deadline: Deadline) -> Result<Loan> {
        let limit = self.0.budget.limit;
        if bytes > limit.saturating_sub(self.0.kept.load(Relaxed)) as u64 {
            return Err(too_large(limit));
        }
        loop {
            if let Ok(loan) = self.borrow(bytes) {
                return Ok(loan);
            }
            deadline.check().map_err(|_| crowded(limit))?;
            std::thread::sleep(POLL);
        }
    }

    pub(crate) fn keep(&self, bytes: u64) -> Result<Loan> {
        let mut loan = self.loan();
        loan.is_kept = true;
        loan.grow(bytes).map(|()| loan)
    }
}

impl Loan {
    pub(crate) fn account(&self) -> &Account {
        &self.account
    }

    pub(crate) fn grow(&mut self, bytes: u64) -> Result<()> {
        let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
        let Budget { limit, held, kept } = &*self.account.0.budget;
        let own = self.balance().load(Relaxed).saturating_add(bytes);
        // Large sources leave small ones a reserve, and cannot hold up their work.
        let (most_held, most_kept) = match own <= limit / SMALL_SHARE {
            true => (usize::MAX, limit / 4 * 3),
            false => (*limit, limit / 2),
        };
        let refusal = || {
            let fits_alone = match self.is_kept {
                true => own <= most_kept,
                false => own.saturating_add(self.account.0.kept.load(Relaxed)) <= *limit,
            };
            if fits_alone {
                crowded(*limit)
            } else {
                too_large(*limit)
            }
        };
        if !add_within(held, bytes, most_held) {
            return Err(refusal());
        }
        if self.is_kept && !add_within(kept, bytes, most_kept) {
            held.fetch_sub(bytes, Relaxed);
            return Err(refusal());
        }
        self.balance().fetch_add(bytes, Relaxed);
        self.bytes += bytes;
        Ok(())
    }

    fn balance(&self) -> &AtomicUsize {
        match self.is_kept {
            true => &self.account.0.kept,
            false => &self.account.0.passing,
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let budget = &self.account.0.budget;
        self.balance().fetch_sub(self.bytes, Relaxed);
        budget.held.fetch_sub(self.bytes, Relaxed);
        if self.is_kept {
            budget.kept.fetch_sub(self.bytes, Relaxed);
        }
    }
}

fn add_within(count: &AtomicUsize, bytes: usize, most: usize) -> bool {
    let admit = |all: usize| all.checked_add(bytes).filter(|all| *all <= most);
    count.fetch_update(Relaxed, Relaxed, admit).is_ok()
}

fn too_large(limit: usize) -> Error {
    fault!(
        TooLarge,
        "the source needs more memory than the limit of {limit} bytes allows"
    )
}

fn crowded(limit: usize) -> Error {
    fault!(
        Crowded,
        "this source and other work together need more memory than the limit of {limit} bytes allows"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    const SMALL: u64 = 100;
    const LIMIT: u64 = SMALL * SMALL_SHARE as u64;

    fn refusal(outcome: Result<Loan>) -> Option<ErrorKind> {
        outcome.err().map(|error| error.kind())
    }

    #[test]
    fn large_sources_keep_half_and_small_ones_a_quarter_more() {
        let budget = Budget::new(LIMIT as usize);
        let large = budget.account();
        let index = large.keep(LIMIT / 2).unwrap();
        assert_eq!(refusal(large.keep(1)), Some(ErrorKind::TooLarge));
        let another = || refusal(budget.account().keep(SMALL + 1));
        assert_eq!(another(), Some(ErrorKind::Crowded));

        let small = Vec::from_iter(std::iter::from_fn(|| budget.account().keep(SMALL).ok()));
        assert_eq!(small.len(), SMALL_SHARE / 4);
        drop(index);
        assert_eq!(another(), None);
        drop(small);
        assert_eq!(budget.held.load(Relaxed), 0);
    }

    #[test]
    fn a_large_loan_waits_for_builds_and_a_small_one_does_not() {
        let budget = Budget::new(LIMIT as usize);
        let account = budget.account();
        budget.held.store(LIMIT as usize, Relaxed);
        assert_eq!(refusal(account.borrow(SMALL)), None);
        let by = |bytes, time| refusal(account.borrow_by(bytes, Deadline::after(time)));
        assert_eq!(by(SMALL + 1, Duration::ZERO), Some(ErrorKind::Crowded));
        assert_eq!(by(LIMIT + 1, Duration::MAX), Some(ErrorKind::TooLarge));

        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| by(LIMIT, Duration::MAX));
            budget.held.fetch_sub(LIMIT as usize, Relaxed);
            assert_eq!(waiting.join().unwrap(), None);
        });
    }
}
