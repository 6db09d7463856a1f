//! Two states of one declared object.

use serde_json::Value;
use weir_fleet::Declared;

use super::change::{Change, Verb};
use super::immutable;

/// A cluster, a group, and `Kind/namespace/name`.
pub(super) type Id = (String, String, String);

pub(super) struct Object {
    pub(super) body: Value,
    pub(super) is_patch_only: bool,
    pub(super) declared: Declared,
}

impl Object {
    pub(super) fn new(cluster: &str, body: Value, declared: Declared) -> (Id, Self) {
        let identity = declared.object().identity();
        let id = (
            cluster.to_owned(),
            identity.group.to_owned(),
            identity.to_string(),
        );
        let is_patch_only = declared.is_patch_only();
        (
            id,
            Self {
                body,
                is_patch_only,
                declared,
            },
        )
    }

    /// `Kind/namespace/name` of a ConfigMap or Secret, less the hash that a generator has put after it.
    pub(super) fn without_hash(id: &Id) -> Option<&str> {
        /// kustomize keeps vowels and digits like them out of a hash.
        const LETTERS: &str = "2456789bcdfghkmt";
        let (stem, hash) = id.2.rsplit_once('-')?;
        let is_data = id.1.is_empty()
            && ["ConfigMap/", "Secret/"]
                .iter()
                .any(|it| stem.starts_with(it));
        (is_data && hash.len() == 10 && hash.chars().all(|c| LETTERS.contains(c))).then_some(stem)
    }
}

/// With no secret in it.
pub(super) fn changed(earlier: Option<&Object>, object: &Object) -> Change {
    let is_copy = |text: &str| {
        let mut states = earlier.into_iter().chain([object]);
        states.any(|state| state.declared.built().has_copied_secret(text))
    };
    let (mut before, mut after) = (earlier.map(|it| it.body.clone()), object.body.clone());
    crate::secrets::hide(before.as_mut(), &mut after, &is_copy);
    let is_new = earlier.is_none() && !object.is_patch_only;
    let verb = if is_new { Verb::Created } else { Verb::Changed };
    let mut change = Change::new(verb, object.declared.name(), before, Some(after));
    if let Some(earlier) =
        earlier.filter(|it| it.body["metadata"]["name"] == object.body["metadata"]["name"])
    {
        immutable::mark(&mut change, &earlier.body, &object.body);
    }
    change
}
