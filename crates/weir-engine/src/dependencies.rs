//! `dependsOn`: when a dependency is ready, and whether the graph has a cycle.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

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

/// The shortest way from `start` back to itself, with `start` at both ends.
pub fn find_cycle<K: Clone + Eq + Hash>(
    start: &K,
    dependencies_of: impl Fn(&K) -> Vec<K>,
) -> Option<Vec<K>> {
    let mut reached_from = HashMap::<K, K>::new();
    let mut queue = VecDeque::from([start.clone()]);
    while let Some(dependent) = queue.pop_front() {
        for dependency in dependencies_of(&dependent) {
            if dependency == *start {
                let backwards =
                    std::iter::successors(Some(&dependent), |key| reached_from.get(key));
                let mut cycle: Vec<K> = std::iter::once(start).chain(backwards).cloned().collect();
                cycle.reverse();
                return Some(cycle);
            }
            reached_from
                .entry(dependency)
                .or_insert_with_key(|dependency| {
                    queue.push_back(dependency.clone());
                    dependent.clone()
                });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_member_of_a_cycle_finds_it() {
        let edges = [(0, 1), (1, 2), (2, 3), (3, 1), (2, 4), (5, 5)];
        let cycle = |start| {
            super::find_cycle(&start, |from| {
                edges
                    .iter()
                    .filter(|edge| edge.0 == *from)
                    .map(|edge| edge.1)
                    .collect()
            })
        };
        assert_eq!(
            [0, 2, 4, 5].map(cycle),
            [None, Some(vec![2, 3, 1, 2]), None, Some(vec![5, 5])]
        );
    }
}
