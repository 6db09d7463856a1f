use std::time::Duration;

use serde_json::{Value, json};
use weir_api::{CrdsPolicy, HelmReleaseSpec, RemediationStrategy};

fn spec(mut fields: Value) -> HelmReleaseSpec {
    fields["interval"] = "1m0s".into();
    serde_json::from_value(fields).unwrap()
}

#[test]
fn names_a_release_as_flux_does() {
    let long = json!({"targetNamespace": "a-namespace-with-a-long-name"});
    for (fields, name, expected) in [
        (json!({}), "app", "app"),
        (json!({"targetNamespace": "web"}), "app", "web-app"),
        (
            json!({"targetNamespace": "web", "releaseName": "own"}),
            "app",
            "own",
        ),
        (
            long.clone(),
            "of-just-the-longest-size",
            "a-namespace-with-a-long-name-of-just-the-longest-size",
        ),
        (
            long,
            "a-release-with-a-long-name",
            "a-namespace-with-a-long-name-a-release-w-45c07b72bfd8",
        ),
    ] {
        assert_eq!(spec(fields).release_name(name), expected);
    }
}

#[test]
fn absent_settings_read_as_their_defaults_and_stay_absent() {
    let spec = spec(json!({}));
    assert_eq!(spec.install.crds, CrdsPolicy::Create);
    assert_eq!(
        spec.upgrade.remediation.strategy,
        RemediationStrategy::Rollback
    );
    assert_eq!(spec.effective_timeout(None), Duration::from_secs(300));
    assert_eq!(spec.effective_max_history(), Some(5));
    assert_eq!(json!(spec), json!({"interval": "1m0s"}));
}
