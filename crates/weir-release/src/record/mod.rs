//! One revision of a release, in the form in which Helm stores it.

mod chart;
mod codec;
mod error;
mod gzip;
mod hook;
mod info;
mod time;

use serde::{Deserialize, Serialize};
use weir_chart::Values;

pub use self::chart::StoredChart;
pub use self::error::RecordError;
pub use self::hook::{DeletePolicy, Hook, HookPhase, HookRun, OutputLogPolicy};
pub use self::info::{Info, Status, UnknownStatus};
pub use self::time::Time;

/// One revision of a release. Its values, manifests and notes may hold secrets.
#[derive(Clone)]
pub struct Record {
    /// The release's name.
    pub name: String,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// The revision, from 1.
    pub version: i64,
    /// How it fared.
    pub info: Info,
    /// The chart, without its subcharts.
    pub chart: StoredChart,
    /// The user's values, without the chart's defaults.
    pub config: Values,
    /// The objects, hooks aside, as YAML documents in the order of an install.
    pub manifest: String,
    /// The hooks, tests included.
    pub hooks: Vec<Hook>,
    /// How the objects were written. Helm 3 does not say, and always patched them.
    pub apply_method: Option<ApplyMethod>,
}

/// How a revision's objects were written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ApplyMethod {
    /// By server-side apply.
    #[serde(rename = "ssa")]
    ServerSide,
    /// By patches that the client computed.
    #[serde(rename = "csa")]
    ClientSide,
}

impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            namespace,
            name,
            version,
            ..
        } = self;
        write!(f, "{namespace}/{name}.v{version} ({})", self.info.status)
    }
}

/// Go's `omitempty`.
fn is_empty<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}
