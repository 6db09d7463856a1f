//! What the engine computes without a cluster.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod post_render;
mod release_digests;
mod values;

use serde_json::Value;
use weir_api::HelmReleaseSpec;

fn yaml(text: &str) -> Value {
    weir_yaml::parse_first(text, &Default::default())
        .unwrap()
        .to_json()
}

/// A HelmRelease's spec with these fields, as YAML.
fn spec(fields: &str) -> HelmReleaseSpec {
    let mut fields = yaml(fields);
    fields["interval"] = "1m".into();
    serde_json::from_value(fields).unwrap()
}
