//! Gives a manifest the meaning that it has in Flux, which passes built-in kinds through their
//! Go types. Unlike those types, this adds no empty field, so a partial manifest stays partial.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

use crate::ObjectRef;
use crate::empty::{drop_unset, type_of};
use crate::error::Cause;
use crate::reference::items;

/// Flux has no patch-only manifests, and there a `false` or a `0` is written to take effect.
pub(crate) fn normalize(
    object: &ObjectRef,
    body: &mut Value,
    patch_only: bool,
) -> Result<(), Cause> {
    if object.is_crd() {
        drop_placeholder_ca(body);
    } else if let Some(fields) = body.as_object_mut() {
        fields.remove("status");
    }
    // A null or an empty list means something in a custom resource, and in a CRD's defaults.
    if object.is_built_in() && !object.is_crd() && !object.is_role() {
        drop_unset(body, type_of(object).filter(|_| !patch_only));
    } else if let Some(metadata) = body.get_mut("metadata") {
        drop_unset(metadata, None);
    }
    match (object.group_kind(), body) {
        (("", "Secret"), Value::Object(secret)) => return fold_string_data(secret),
        (("", "Service"), body) => default_protocols(body.pointer_mut("/spec/ports")),
        (_, body) if object.is_role() => drop_aggregated_rules(body),
        (_, body) if object.is_built_in() => default_container_protocols(body),
        _ => {}
    }
    Ok(())
}

/// Flux sends a role as it is written, so `rules: []` takes away the rules of others. Those of an
/// aggregated role are its controller's.
fn drop_aggregated_rules(role: &mut Value) {
    let is_aggregated = !role["aggregationRule"].is_null() && items(role, "/rules").is_empty();
    if let Some(fields) = role.as_object_mut().filter(|_| is_aggregated) {
        fields.remove("rules");
    }
}

/// The server stores only `data`, so a key applied as `stringData` could never be removed.
fn fold_string_data(secret: &mut Map<String, Value>) -> Result<(), Cause> {
    // Checked here, because the server's complaint would quote the value.
    for field in ["data", "stringData"] {
        let not_text = match secret.get(field) {
            Some(Value::Object(entries)) => entries.iter().find(|(_, value)| !value.is_string()),
            Some(_) => return Err(Cause::NotMap(field)),
            None => None,
        };
        if let Some((key, _)) = not_text {
            return Err(Cause::NotText(key.clone()));
        }
    }
    if let Some(Value::Object(plain)) = secret.remove("stringData") {
        for (key, text) in plain {
            let encoded = BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
            secret.entry("data").or_insert(Value::Null)[key] = encoded.into();
        }
    }
    Ok(())
}

fn default_container_protocols(body: &mut Value) {
    for pod in [
        "/spec",
        "/spec/template/spec",
        "/spec/jobTemplate/spec/template/spec",
    ] {
        for list in ["containers", "initContainers"] {
            let containers = body
                .pointer_mut(&format!("{pod}/{list}"))
                .and_then(Value::as_array_mut);
            for container in containers.into_iter().flatten() {
                default_protocols(container.get_mut("ports"));
            }
        }
    }
}

/// The protocol is half of a port's key.
fn default_protocols(ports: Option<&mut Value>) {
    let ports = ports.and_then(Value::as_array_mut).into_iter().flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        port.entry("protocol").or_insert_with(|| "TCP".into());
    }
}

/// Generators write a dummy bundle for an injector to replace, which the server refuses.
fn drop_placeholder_ca(crd: &mut Value) {
    let Some(Value::Object(client)) = crd.pointer_mut("/spec/conversion/webhook/clientConfig")
    else {
        return;
    };
    let encoded = client
        .get("caBundle")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let bundle = BASE64_STANDARD
        .decode(encoded.replace(['\r', '\n'], ""))
        .unwrap_or_default();
    if !String::from_utf8_lossy(&bundle).contains("-----BEGIN CERTIFICATE-----") {
        client.remove("caBundle");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::ObjectRef;

    fn normalized(mut body: Value) -> Result<Value, String> {
        let result = super::normalize(&ObjectRef::of(&body), &mut body, false);
        result.map(|()| body).map_err(|cause| cause.to_string())
    }

    #[test]
    fn a_partial_deployment_gains_nothing() {
        let partial =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}});
        assert_eq!(normalized(partial.clone()), Ok(partial));
    }

    #[test]
    fn unset_fields_of_built_in_kinds_are_not_sent() {
        let written = json!({
            "apiVersion": "v1", "kind": "Service", "status": {},
            "metadata": {"creationTimestamp": null, "labels": {"a": null}},
            "spec": {"clusterIP": "", "externalIPs": [], "ports": [{"port": 80, "nodePort": null, "protocol": ""}]},
        });
        let sent = json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"labels": {"a": ""}},
            "spec": {"ports": [{"port": 80, "protocol": "TCP"}]},
        });
        assert_eq!(normalized(written), Ok(sent));
    }

    #[test]
    fn a_zero_is_sent_only_where_it_differs_from_no_value() {
        let deployment =
            |spec| json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec});
        let written = json!({"replicas": 0, "paused": false, "minReadySeconds": 0, "template": {"spec": {
            "hostNetwork": false, "automountServiceAccountToken": false, "nodeSelector": {},
            "containers": [{"name": "a", "image": "", "args": [""], "env": [{"name": "A", "value": ""}]}],
            "volumes": [{"name": "v", "emptyDir": {"medium": ""}}],
        }}});
        let sent = json!({"replicas": 0, "template": {"spec": {
            "automountServiceAccountToken": false,
            "containers": [{"name": "a", "args": [""], "env": [{"name": "A"}]}],
            "volumes": [{"name": "v", "emptyDir": {}}],
        }}});
        assert_eq!(normalized(deployment(written)), Ok(deployment(sent)));

        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": {"storageClassName": ""}});
        assert_eq!(normalized(claim.clone()), Ok(claim));
    }

    #[test]
    fn a_custom_resource_keeps_its_nulls() {
        let custom = json!({"apiVersion": "a.io/v1", "kind": "A", "spec": {"a": null, "b": []}});
        assert_eq!(normalized(custom.clone()), Ok(custom));
    }

    #[test]
    fn string_data_wins_over_data() {
        let secret = |fields: Value| {
            let mut secret = fields;
            (secret["apiVersion"], secret["kind"]) = ("v1".into(), "Secret".into());
            secret
        };
        assert_eq!(
            normalized(secret(
                json!({"data": {"a": "eA==", "b": "eA=="}, "stringData": {"a": "hi"}})
            )),
            Ok(secret(json!({"data": {"a": "aGk=", "b": "eA=="}})))
        );
        assert_eq!(
            normalized(secret(json!({"stringData": {"pin": 1234}}))).unwrap_err(),
            "has a value for \"pin\" that is not a string: quote it"
        );
    }
}
