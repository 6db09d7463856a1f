//! The approval that an owner's conditions ask for.

use kube::api::{DynamicObject, ObjectMeta};
use serde_json::{Value, json};

use crate::{APPROVE, APPROVE_PRUNE, CHANGE_HELD, PRUNE_HELD};

/// What would release one held change or prune, and no other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    /// The annotation to set.
    pub annotation: &'static str,
    /// Its value.
    pub digest: String,
    /// The message of the condition.
    pub message: String,
}

impl Approval {
    /// A change comes first, since nothing is pruned while it waits.
    pub fn asked_by(owner: &DynamicObject) -> Option<Self> {
        let conditions = owner.data["status"]["conditions"].as_array()?;
        let asked = |(condition, annotation): (&str, &'static str)| {
            let found = conditions
                .iter()
                .find(|it| it["type"] == condition && it["status"] == "True")?;
            let message = found["message"].as_str()?;
            let (_, digest) = message
                .lines()
                .next()?
                .rsplit_once(&format!("{annotation}="))?;
            Some(Self {
                annotation,
                digest: digest.to_owned(),
                message: message.to_owned(),
            })
        };
        let holds = [(CHANGE_HELD, APPROVE), (PRUNE_HELD, APPROVE_PRUNE)];
        holds.into_iter().find_map(asked)
    }

    /// Whether it is for a change, and not for a prune.
    pub fn is_for_change(&self) -> bool {
        self.annotation == APPROVE
    }

    /// The merge patch that gives it to this owner, and to no successor of the same name.
    pub fn patch(&self, owner: &ObjectMeta) -> Value {
        json!({"metadata": {"uid": owner.uid, "annotations": {self.annotation: self.digest}}})
    }

    /// A line of a hold's message, without the advice on how to approve.
    pub fn without_advice(line: &str) -> &str {
        line.split(": to release it").next().unwrap_or(line)
    }
}
