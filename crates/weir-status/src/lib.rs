//! Sources, Kustomizations and releases, what each waits on, and what the waiting comes down to.
//!
//! The caller lists the objects of each of [`kinds`], reads each as a [`Resource`], and joins them
//! in a [`Graph`]. Only specs and conditions are read, so it works under Flux's controllers too.
//! There is no client and no terminal in here.

mod awaited;
mod details;
mod export;
mod filter;
mod fold;
mod graph;
mod id;
mod layout;
mod overview;
mod past;
mod plain;
mod resource;
mod standing;

pub use details::Details;
pub use export::{details_json, json, mermaid};
pub use filter::Filter;
pub use fold::{Edge, Folded, Link};
pub use graph::{Cause, Graph};
pub use id::Id;
pub use layout::kinds;
pub use overview::Overview;
pub use past::{Event, Run};
pub use plain::{Statement, Tone};
pub use resource::{Notice, Resource, State, short_revision};
pub use standing::Standing;
