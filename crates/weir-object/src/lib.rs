//! What weir knows of Kubernetes objects without a cluster: who they are, which of them a target
//! selects, and how their lists merge. Also the version ranges and patterns that their specs hold.

mod cycle;
mod go_pattern;
mod identity;
mod labels;
mod path;
mod schema;
mod selector;
pub mod semver;
pub mod spelling;

pub use cycle::find_cycle;
pub use go_pattern::{GoPatternError, translate_go_pattern};
pub use identity::{Identity, split_api_version};
pub use labels::{LabelSelector, Test as LabelTest};
pub use path::clamped;
pub use schema::{Schema, Schemas, Scope};
pub use selector::{Pattern, Selector, SelectorError, Target};
