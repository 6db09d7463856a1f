use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
};

use crate::kinds;

/// The definitions of the kinds that weir serves.
pub fn crds() -> impl Iterator<Item = CustomResourceDefinition> {
    kinds::ALL.iter().filter_map(|kind| kind.crd())
}

impl kinds::Kind {
    /// Its definition, if weir serves it.
    pub fn crd(&self) -> Option<CustomResourceDefinition> {
        let mut crd = self.definition?();
        let versions = crd.spec.versions.iter_mut();
        versions
            .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
            .for_each(prune_nulls);
        Some(crd)
    }
}

/// kube makes every `Option` nullable. Under Flux's CRDs the server drops a null instead.
fn prune_nulls(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    if let Some(choices) = &mut schema.enum_ {
        choices.retain(|choice| !choice.0.is_null());
    }
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        prune_nulls(item);
    }
    let properties = schema
        .properties
        .iter_mut()
        .flat_map(|properties| properties.values_mut());
    properties.for_each(prune_nulls);
}
