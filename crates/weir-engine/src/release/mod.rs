//! From a HelmRelease and its chart to a release.
//!
//! What is [`Wanted`] and the latest revision make a [`Situation`], which gives the next [`Step`].
//! [`Helm`] has the parts of each action, and its caller puts them in order.

mod chance;
mod charts;
pub mod digests;
mod draft;
mod drifted;
mod error;
mod findings;
mod helm;
pub mod history;
mod mask;
mod operation;
mod policy;
pub mod post_render;
mod preview;
mod proof;
mod render;
mod resource;
mod secrecy;
mod state;
mod succession;
pub mod values;
mod wanted;

pub use self::chance::RANDOM;
pub(crate) use self::charts::Charts;
pub use self::charts::{ChartError, ChartInfo, LoadedChart, Package};
pub use self::draft::Draft;
pub use self::error::ActionError;
pub(crate) use self::findings::ServedApis;
pub use self::helm::Helm;
pub use self::mask::Mask;
pub use self::operation::{Operation, Surplus};
pub use self::policy::{Policy, Remedy};
pub use self::preview::{Premises, ReleasePreview};
pub use self::resource::{ReleaseRef, read_manifest};
pub use self::secrecy::alter;
pub use self::state::{Situation, Stall, Step};
pub use self::wanted::{Wanted, WantedError};
