//! What a contender is given to do.

use anyhow::Result;
use serde_json::{Value, json};

use crate::api;
use crate::stage::Stage;

/// Long enough that no periodic run falls into a measurement.
const INTERVAL: &str = "24h";

/// Sources of one kind, and the revision that each must reach.
pub(super) struct Batch {
    kind: &'static str,
    pub(super) collection: String,
    specs: Vec<Value>,
    /// With the name of each.
    pub(super) revisions: Vec<(String, String)>,
}

pub(super) struct Load {
    pub(super) title: String,
    /// Declared before the controller starts.
    pub(super) first: Batch,
    /// Declared once the first are Ready, or Flux would fail each of them and wait to try again.
    pub(super) dependents: Option<Batch>,
}

impl Batch {
    pub(super) fn new(kind: &'static str, plural: &str) -> Self {
        Self {
            kind,
            collection: format!(
                "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/{plural}"
            ),
            specs: Vec::new(),
            revisions: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, name: &str, mut spec: Value, revision: String) {
        spec["interval"] = json!(INTERVAL);
        self.specs.push(spec);
        self.revisions.push((name.to_owned(), revision));
    }

    pub(super) fn declare(&self, stage: &Stage) -> Result<()> {
        let declare = async |(spec, (name, _)): (&Value, &(String, String))| {
            let object = json!({
                "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": self.kind,
                "metadata": {"name": name}, "spec": spec,
            });
            stage.api.create(&self.collection, &object).await
        };
        let all = self.specs.iter().zip(&self.revisions);
        stage.runtime.block_on(api::for_each(all, 16, declare))
    }
}
