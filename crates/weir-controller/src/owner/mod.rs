//! What any kind that manages objects needs, a Kustomization or another: `dependsOn`, the order of
//! deletion, watches on Secrets and ConfigMaps, and the wait for health.

pub(crate) mod change_held;
pub(crate) mod configs;
pub(crate) mod dependencies;
pub(crate) mod health;
pub(crate) mod held;
pub(crate) mod observed;
pub(crate) mod refusal;
pub(crate) mod side_condition;
pub(crate) mod teardown;
pub(crate) mod verdict;
pub(crate) mod wait_for;
