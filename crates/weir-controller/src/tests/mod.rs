//! Timing, on a paused clock: the real runtime, with a scripted reconciler.

mod api;
mod bed;
mod dependencies;
mod scheduling;
