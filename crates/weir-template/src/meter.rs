//! Counts the steps and the memory of the run on this thread.
//!
//! Values count themselves in and out, so the figure is of memory that is held, not of all that
//! was ever used. Outside a run nothing is limited.

use std::cell::Cell;
use std::time::{Duration, Instant};

const MIB: usize = 1 << 20;
/// The clock is read once in this many steps.
const STEPS_A_LAP: u64 = 1 << 16;
/// Levels of lists and maps in a value that is walked. It also stops at a map that holds itself.
pub(crate) const DEEPEST_VALUE: usize = 256;

/// What one run may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Actions, turns of a loop, and calls, which count more for large arguments.
    pub steps: u64,
    /// Bytes that values and parsed templates hold at one time.
    pub memory: usize,
    /// Bytes of output.
    pub output: usize,
    /// Levels of `template`, `include` and `tpl`.
    pub depth: usize,
    /// A last resort, for work that steps underrate.
    pub time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 50_000_000,
            memory: 256 * MIB,
            output: 64 * MIB,
            depth: 2000,
            time: Duration::from_secs(120),
        }
    }
}

/// The limit that a run met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// See [`Limits::steps`].
    #[error("rendering takes more than the limit of {0} steps")]
    Steps(u64),
    /// See [`Limits::memory`].
    #[error("rendering needs more than the limit of {0} bytes of memory")]
    Memory(usize),
    /// See [`Limits::output`].
    #[error("the output is larger than the limit of {0} bytes")]
    Output(usize),
    /// See [`Limits::depth`].
    #[error("templates include each other deeper than the limit of {0} levels")]
    Depth(usize),
    /// See [`Limits::time`].
    #[error("rendering takes longer than the limit of {0:?}")]
    Time(Duration),
    /// A value is too deep to be walked.
    #[error("a value holds itself, or nests deeper than the limit of {DEEPEST_VALUE} levels")]
    Nesting,
}

struct Meter {
    /// It has meaning only as a difference, since a value may be dropped on another thread.
    held: Cell<isize>,
    ceiling: Cell<isize>,
    steps: Cell<u64>,
    next_lap: Cell<u64>,
    run: Cell<Option<(Limits, Instant)>>,
}

thread_local! {
    static METER: Meter = const {
        Meter {
            held: Cell::new(0),
            ceiling: Cell::new(isize::MAX),
            steps: Cell::new(0),
            next_lap: Cell::new(u64::MAX),
            run: Cell::new(None),
        }
    };
}

/// Enforces limits while it lives.
pub(crate) struct Metering {
    outer: (isize, u64, u64, Option<(Limits, Instant)>),
}

impl Metering {
    pub(crate) fn unless_running(limits: Limits) -> Option<Self> {
        METER
            .with(|meter| meter.run.get().is_none())
            .then(|| Self::start(limits))
    }

    pub(crate) fn start(limits: Limits) -> Self {
        METER.with(|meter| {
            let ceiling = meter.held.get().saturating_add_unsigned(limits.memory);
            let outer = (
                meter.ceiling.replace(ceiling),
                meter.steps.replace(0),
                meter.next_lap.replace(0),
                meter.run.replace(Some((limits, Instant::now()))),
            );
            Self { outer }
        })
    }
}

impl Drop for Metering {
    fn drop(&mut self) {
        METER.with(|meter| {
            meter.ceiling.set(self.outer.0);
            meter.steps.set(self.outer.1);
            meter.next_lap.set(self.outer.2);
            meter.run.set(self.outer.3);
        });
    }
}

/// Counts new memory, and the work of filling it.
#[inline]
pub(crate) fn hold(bytes: usize) {
    METER.with(|meter| {
        meter.held.update(|held| held.wrapping_add_unsigned(bytes));
        meter
            .steps
            .update(|steps| steps.saturating_add(bytes as u64 / 128));
    });
}

#[inline]
pub(crate) fn release(bytes: usize) {
    METER.with(|meter| {
        meter
            .held
            .set(meter.held.get().wrapping_sub_unsigned(bytes))
    });
}

/// Memory that is counted until this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Held(usize);

impl Held {
    pub(crate) fn add(&mut self, bytes: usize) -> Result<(), Limit> {
        room_for(bytes)?;
        hold(bytes);
        self.0 += bytes;
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        release(self.0);
    }
}

/// Whether `bytes` more would fit. To be asked before anything that may outgrow its input.
#[inline]
pub(crate) fn room_for(bytes: usize) -> Result<(), Limit> {
    METER.with(|meter| {
        if meter.held.get().saturating_add_unsigned(bytes) <= meter.ceiling.get() {
            return Ok(());
        }
        Err(Limit::Memory(
            meter.run.get().map_or(0, |(limits, _)| limits.memory),
        ))
    })
}

#[inline]
pub(crate) fn spend(steps: usize) -> Result<(), Limit> {
    let is_lap = METER.with(|meter| {
        meter
            .steps
            .set(meter.steps.get().saturating_add(steps as u64));
        meter.steps.get() > meter.next_lap.get()
    });
    if is_lap { lap() } else { Ok(()) }
}

/// Whether the [`Run`](crate::Run) on this thread is within its limits, for work between templates.
pub fn check_limits() -> Result<(), Limit> {
    room_for(0).and_then(|()| lap())
}

/// Checks the steps and the clock now.
#[cold]
pub(crate) fn lap() -> Result<(), Limit> {
    METER.with(|meter| match meter.run.get() {
        Some((limits, _)) if meter.steps.get() > limits.steps => Err(Limit::Steps(limits.steps)),
        Some((limits, start)) if start.elapsed() > limits.time => Err(Limit::Time(limits.time)),
        Some((limits, _)) => {
            meter
                .next_lap
                .set(limits.steps.min(meter.steps.get() + STEPS_A_LAP));
            Ok(())
        }
        None => Ok(()),
    })
}

/// Counts a visit to a value at `depth`, by a walk that has made `written` bytes so far.
#[inline]
pub(crate) fn visit(depth: usize, written: usize) -> Result<(), Limit> {
    if depth > DEEPEST_VALUE {
        return Err(Limit::Nesting);
    }
    room_for(written.saturating_mul(2))?;
    spend(1)
}

/// Runs `work` with enough stack for any walk of a value, and for any one action.
#[inline]
pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    let needed = if cfg!(debug_assertions) { MIB } else { MIB / 2 };
    stacker::maybe_grow(needed, 4 * MIB, work)
}
