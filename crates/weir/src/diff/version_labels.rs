//! Folds the labels that only carry a chart's version into one line.

use serde_json::Value;

use super::change::{Change, Verb};
use crate::style::counted;

const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

/// Counts the objects of one release whose version labels change.
#[derive(Default)]
pub(super) struct Relabelled {
    objects: usize,
    /// Those whose pods restart for it.
    restarting: usize,
}

impl Relabelled {
    /// Takes that change out of `after`.
    pub(super) fn fold(&mut self, before: Option<&Value>, after: &mut Value) {
        let Some(before) = before else { return };
        // What is immutable must show.
        let is_fixed =
            after["kind"] == "Job" || before["spec"]["selector"] != after["spec"]["selector"];
        let mut fold = |at: &str| fold_labels(before.pointer(at), after.pointer_mut(at));
        let restarts = !is_fixed && fold("/spec/template/metadata/labels");
        let others =
            fold("/metadata/labels") | fold("/spec/jobTemplate/spec/template/metadata/labels");
        self.objects += usize::from(restarts || others);
        self.restarting += usize::from(restarts);
    }

    /// Tells of them all, with the chart's versions.
    pub(super) fn change(&self, from: &str, to: &str) -> Option<Change> {
        let object = format!("the version labels of {}", counted(self.objects, "object"));
        let mut remark = format!("chart {from} to {to}");
        if self.restarting > 0 {
            remark += &format!(", which restarts the pods of {}", self.restarting);
        }
        (self.objects > 0)
            .then(|| Change::new(Verb::Changed, object, None, None).because(Some(remark)))
    }
}

/// Gives `labels` the versions of `earlier`, and says whether that changed any.
fn fold_labels(earlier: Option<&Value>, labels: Option<&mut Value>) -> bool {
    let Some((earlier, labels)) = earlier.zip(labels) else {
        return false;
    };
    let mut is_changed = false;
    for name in VERSION_LABELS {
        if let Some((old, new)) = earlier.get(name).zip(labels.get_mut(name)) {
            is_changed |= std::mem::replace(new, old.clone()) != *old;
        }
    }
    is_changed
}
