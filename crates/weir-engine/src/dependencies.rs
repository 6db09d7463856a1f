//! `dependsOn`: when a dependency is ready.

use serde_json::{Value, json};
use weir_api::{Dependency, FluxResource, FluxStatus};
use weir_apply::{Expression, ExpressionError};

use crate::resource::{ResourceRef, set};

const NOT_READY: &str = "is not ready";

/// One entry of `dependsOn`.
pub struct Requirement {
    /// The dependency's namespace.
    pub namespace: String,
    /// The dependency's name.
    pub name: String,
    expression: Option<Expression>,
    built_in_check: bool,
}

impl Requirement {
    pub(crate) fn new(
        own_namespace: &str,
        written: &Dependency,
        additive: bool,
    ) -> Result<Self, ExpressionError> {
        let expression = set(&written.ready_expr)
            .map(|text| Expression::over(text, &["self", "dep"]))
            .transpose()?;
        Ok(Self {
            namespace: set(&written.namespace).unwrap_or(own_namespace).to_owned(),
            name: written.name.clone(),
            built_in_check: additive || expression.is_none(),
            expression,
        })
    }

    /// Whether the dependency must be Ready, and not only satisfy a `readyExpr`.
    pub fn has_built_in_check(&self) -> bool {
        self.built_in_check
    }

    /// What keeps `dependent` from running, worded to follow the dependency's name.
    /// A dependency that cannot be decoded is `None`. One that is Ready may still be behind.
    pub fn obstacle<K: FluxResource>(
        &self,
        dependent: ResourceRef<'_, K>,
        dependency: Option<ResourceRef<'_, K>>,
        is_behind: bool,
    ) -> Option<String> {
        let Some(dependency) = dependency else {
            return Some(NOT_READY.to_owned());
        };
        if let Some(expression) = &self.expression {
            match expression.holds(&json!({"self": whole(dependent), "dep": whole(dependency)})) {
                Ok(true) => {}
                Ok(false) => return Some(format!("{NOT_READY} according to readyExpr eval")),
                Err(error) => return Some(format!("{NOT_READY}: {error}")),
            }
        }
        if !self.built_in_check {
            return None;
        }
        let status = dependency.status;
        let is_ready = status.ready().is_some_and(|ready| ready.status == "True");
        if !is_ready || status.observed_generation() != dependency.metadata.generation {
            return Some(NOT_READY.to_owned());
        }
        is_behind.then(|| "revision is not up to date".to_owned())
    }
}

fn whole<K: FluxResource>(resource: ResourceRef<'_, K>) -> Value {
    let mut object = json!(resource);
    object["apiVersion"] = K::KIND.api_version().into();
    object["kind"] = K::KIND.name.into();
    object
}
