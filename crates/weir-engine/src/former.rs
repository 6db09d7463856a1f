//! The secrets in a live object. An earlier build put them there, with keys and variables that may
//! be gone, so nothing lists them. A value is therefore hidden unless it is known to be plain.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use weir_apply::ObjectRef;

use crate::outline::{Outline, Part, Spot, canonical, visit};
use crate::redact::{LAST_APPLIED, MASK, Secrets, is_mask, text_of};

/// What Git declared, as far as anyone can build it who has no key and may read no Secret.
#[derive(Default)]
pub struct Plain {
    manifests: HashMap<String, Vec<Arc<Value>>>,
    namespaces: HashSet<String>,
}

impl Plain {
    /// An object may be added once for each revision.
    pub fn add(&mut self, object: &ObjectRef, manifest: Value) {
        let manifest = Arc::new(manifest);
        // kustomize gives a namespace to any kind that it does not know.
        for namespace in HashSet::from([object.namespace.as_str(), ""]) {
            let known = self.manifests.entry(id(object, namespace)).or_default();
            known.push(manifest.clone());
        }
        self.namespaces.insert(object.namespace.clone());
    }

    /// In the order in which they were added.
    pub fn manifests(&self, object: &ObjectRef) -> &[Arc<Value>] {
        let found = self.manifests.get(&id(object, &object.namespace));
        found.map_or(&[], Vec::as_slice)
    }

    /// Whether it has an object in this namespace.
    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.contains(namespace)
    }
}

fn id(object: &ObjectRef, namespace: &str) -> String {
    let name = canonical(&object.name);
    format!("{}/{}/{namespace}/{name}", object.group, object.kind)
}

/// What is known of the builds that wrote a live object.
pub enum Former {
    /// None of them had a secret.
    Clean,
    /// What they declared in [plain](Plain) text, if anything.
    Declared(Vec<Arc<Value>>),
}

impl Former {
    /// Hides each key and value of `old` that may be a secret, and returns them. Those that `new`
    /// keeps are hidden there too. `manifest` is the new one, and `secrets` are those of its build.
    pub(crate) fn hide(
        &self,
        [old, new]: [&mut Value; 2],
        owned: Option<&Outline>,
        manifest: Option<&Value>,
        secrets: &Secrets,
    ) -> Secrets {
        let (before, after) = (Outline::of([&*old]), Outline::of([&*new]));
        let plain = match self {
            Self::Clean => None,
            Self::Declared(declared) => {
                Some(Outline::of(declared.iter().map(|it| &**it).chain(manifest)))
            }
        };
        let is_unproven = |spot: &Spot, part: Part<'_>| {
            let is_telling = match part {
                Part::Key(key) => key != LAST_APPLIED && !spot.names_an_item(),
                Part::Value(value) => !value.is_boolean() && !value.is_null() && !is_mask(value),
            };
            is_telling && plain.as_ref().is_some_and(|plain| !plain.has(spot, part))
        };
        // What nobody set is the server's default, which may be a copy of another field.
        let is_default = |spot: &Spot| owned.is_some_and(|owned| !owned.covers(spot));
        let mut suspects = HashSet::new();
        visit(&mut old.clone(), &mut |spot, part| {
            if is_unproven(spot, part) && !is_default(spot) {
                suspects.insert(part.text());
            }
            None
        });
        let mut secret_places = HashSet::new();
        visit(&mut new.clone(), &mut |spot, part| {
            if matches!(part, Part::Value(value) if secrets.are_in(value)) {
                secret_places.insert(spot.clone());
            }
            None
        });

        let (mut hidden, mut aliases) = (Secrets::default(), HashMap::new());
        let mut replace = |spot: &Spot, part: Part<'_>| {
            let (is_old, is_kept) = (before.has(spot, part), after.has(spot, part));
            let gives_way_to_secret = !is_kept
                && secret_places.contains(spot)
                && matches!(part, Part::Value(value) if !is_mask(value));
            let is_suspect = is_old && is_unproven(spot, part) && suspects.contains(&part.text());
            if !is_suspect && !gives_way_to_secret {
                return None;
            }
            Some(match part {
                Part::Key(key) => {
                    hidden.add(key);
                    let count = aliases.len() + 1;
                    let number = aliases.entry(key.to_owned()).or_insert(count);
                    format!("{MASK} (key {number})")
                }
                Part::Value(value) => {
                    hidden.add(&text_of(value));
                    match !is_kept && after.has_value_at(spot) {
                        true => format!("{MASK} (before)"),
                        false => MASK.to_owned(),
                    }
                }
            })
        };
        visit(old, &mut replace);
        visit(new, &mut replace);
        hidden
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The two states as they are shown, where Git had `declared` and now has `manifest`.
    fn shown(declared: Value, manifest: Value, mut old: Value, mut new: Value) -> [Value; 2] {
        let owned = Outline::of_managed_fields(&old);
        old.as_object_mut().unwrap().remove("metadata");
        let (former, none) = (Former::Declared(vec![declared.into()]), Secrets::default());
        former.hide([&mut old, &mut new], owned.as_ref(), Some(&manifest), &none);
        [old, new]
    }

    #[test]
    fn a_value_is_plain_only_at_the_place_where_git_had_it() {
        let env = |user, password| json!({"env": [{"name": "USER", "value": user}, {"name": "PW", "value": password}]});
        let new = env("x", "y");
        let [old, _] = shown(env("root", "${pw}"), new.clone(), env("root", "root"), new);
        assert_eq!(old, env("root", "*** (before)"));
    }

    #[test]
    fn keys_names_numbers_and_items_that_git_lacked_are_hidden() {
        let declared = json!({"k-${a}": "x", "pin": "${b}", "args": ["run", "${c}"], "env": [{"name": "${d}"}]});
        let old =
            json!({"k-one": "x", "pin": 739, "args": ["run", "two"], "env": [{"name": "three"}]});
        assert_eq!(
            shown(declared, json!({}), old, json!({}))[0],
            json!({"*** (key 1)": "***", "pin": "***", "args": ["run", "***"], "env": [{"name": "***"}]})
        );
    }

    #[test]
    fn a_secret_that_stays_is_hidden_on_both_sides_and_a_default_is_not() {
        let new = json!({"ip": "10.0.0.7", "ips": ["10.0.0.7"], "type": "ClusterIP"});
        let mut old = new.clone();
        old["metadata"] = json!({"managedFields": [{"fieldsV1": {"f:ip": {}}}]});
        let expected = json!({"ip": "***", "ips": ["***"], "type": "ClusterIP"});
        assert_eq!(
            shown(json!({"ip": "${ip}"}), json!({}), old, new),
            [expected.clone(), expected]
        );
    }

    #[test]
    fn the_servers_form_of_a_quantity_and_another_hash_are_still_plain() {
        let declared = json!({"cpu": 0.5, "memory": "1024Mi", "from": "login-2bc4d5f6g7"});
        let old = json!({"cpu": "500m", "memory": "1Gi", "from": "login-h8k9m2t4b5"});
        assert_eq!(shown(declared, json!({}), old.clone(), json!({}))[0], old);
    }
}
