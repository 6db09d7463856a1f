//! Whether a revision has the objects that its HelmRelease would give now.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use weir_apply::ObjectRef;
use weir_release::{Action, parse_manifest};

use super::post_render::{ORIGIN_NAME, ORIGIN_NAMESPACE};
use super::render::{Order, SKEW};
use super::{ActionError, Helm, LoadedChart, Wanted};

impl Helm<'_> {
    /// Renders twice. What differs between the two is the chart's own chance, and is not compared.
    pub async fn proves_equal(
        &self,
        chart: &Arc<LoadedChart>,
        wanted: &Wanted,
    ) -> Result<bool, ActionError> {
        let Some(record) = self.storage.latest().map(|latest| &latest.record) else {
            return Ok(false);
        };
        let stored = parse_manifest(&record.manifest).map_err(weir_release::Error::from)?;
        let is_labelled = record.manifest.contains(ORIGIN_NAME);
        let chart = match record.chart.metadata().version == chart.info().version {
            true => chart.clone(),
            false => Arc::new(chart.with_own_version()),
        };
        let render = async |skew| {
            let order = Order {
                release: self.release,
                cluster: self.cluster(),
                chart: chart.clone(),
                wanted,
                values: wanted.values_after(self.release, &record.config),
                revision: record.version,
                is_upgrade: self
                    .note()
                    .map_or(record.version > 1, |it| it.action != Action::Install),
                checks_values: false,
                skew,
                hidden: self.note().map(|it| it.unborn.clone()).unwrap_or_default(),
            };
            let objects = self.engine.render(order).await?.prepared.objects;
            Ok::<_, ActionError>(comparable(objects, is_labelled))
        };
        let [first, second] = [render(Duration::ZERO).await?, render(SKEW).await?];
        Ok(agrees(&comparable(stored, is_labelled), &first, &second))
    }
}

/// In one order, and without the labels that `helm` does not give.
fn comparable(mut objects: Vec<Value>, keeps_origin: bool) -> Value {
    objects.sort_by_cached_key(|it| ObjectRef::of(it).inventory_id());
    for object in objects.iter_mut().filter(|_| !keeps_origin) {
        if let Some(Value::Object(labels)) = object.pointer_mut("/metadata/labels") {
            labels.retain(|key, _| key != ORIGIN_NAME && key != ORIGIN_NAMESPACE);
        }
    }
    objects.into()
}

/// Whether `stored` is as two renders are, wherever those are alike.
fn agrees(stored: &Value, first: &Value, second: &Value) -> bool {
    let is_blank =
        |it: &Value| it.is_null() || it.as_object().is_some_and(|fields| fields.is_empty());
    match (stored, first) {
        _ if is_blank(stored) && is_blank(first) => true,
        (Value::Object(old), Value::Object(new)) => {
            let mut keys = old
                .keys()
                .chain(new.keys().filter(|key| !old.contains_key(*key)));
            keys.all(|key| agrees(&stored[key], &first[key], &second[key]))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len()
                && (0..old.len()).all(|at| agrees(&stored[at], &first[at], &second[at]))
        }
        (Value::Object(_) | Value::Array(_) | Value::Null, _)
        | (_, Value::Object(_) | Value::Array(_)) => false,
        _ => stored == first || first != second,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::agrees;

    #[test]
    fn only_what_the_chart_makes_at_random_may_differ() {
        let render = |key: &str| json!([{"data": {"key": key, "size": 1}, "labels": {}}]);
        let is_equal = |stored| agrees(&stored, &render("b"), &render("c"));
        assert!(is_equal(json!([{"data": {"key": "a", "size": 1}}])));
        assert!(!is_equal(json!([{"data": {"key": "a", "size": 2}}])));
        assert!(!is_equal(json!([{"data": {"size": 1}}])));
        assert!(!is_equal(
            json!([{"data": {"key": "a", "size": 1}, "labels": {"a": "b"}}])
        ));
        assert!(!is_equal(json!([])));
    }
}
