//! Tells when an unknown field was meant to be one that the live object would now lose.

use serde_json::Value;

use crate::fields::{self, FieldSet};
use crate::reference::items;

/// The known field that the one at `unknown` nearly spells, if `live` has a value for it that
/// `body` lacks and `after` has lost.
pub(crate) fn lost_field(
    unknown: &str,
    body: &Value,
    live: &Value,
    after: &Value,
) -> Option<String> {
    let (parent, written) = unknown.rsplit_once('/')?;
    let keys = FieldSet::of(items(live, "/metadata/managedFields"));
    let declared = body.pointer(parent)?;
    let before = counterpart(parent, body, live, &keys)?.as_object()?;
    let after = counterpart(parent, body, after, &keys)?;
    let mut lost = before
        .iter()
        .filter(|(name, value)| match declared.get(name) {
            None => after[name] != **value,
            // The build adds labels of its own, so `labels` is there even when the user's are misspelt.
            Some(_) => {
                let mut keys = value.as_object().into_iter().flat_map(|map| map.keys());
                keys.any(|key| after[name].get(key).is_none())
            }
        });
    let (meant, _) = lost.find(|(name, _)| is_near(written, name))?;
    Some(meant.clone())
}

/// One slip in a short name and two in a long one, whatever the letter case.
fn is_near(written: &str, name: &str) -> bool {
    let slips = strsim::osa_distance(&written.to_lowercase(), &name.to_lowercase());
    slips <= (name.len() / 3).clamp(1, 2)
}

/// The part of `object` that is at `pointer` in `body`. Their lists may be in another order.
fn counterpart<'a>(
    pointer: &str,
    mut body: &Value,
    mut object: &'a Value,
    keys: &FieldSet,
) -> Option<&'a Value> {
    let mut path = Vec::new();
    for step in pointer.split('/').skip(1) {
        let same_place = format!("/{step}");
        body = body.pointer(&same_place)?;
        let keyed = object.as_array().zip(keys.step_like(&path, body));
        if let Some((list, key)) = keyed {
            object = list.iter().find(|item| fields::may_select(&key, item))?;
            path.push(keys.item_step(&path, object).cloned().unwrap_or(key));
        } else {
            object = object.pointer(&same_place)?;
            path.push(format!("f:{step}"));
        }
    }
    Some(object)
}
