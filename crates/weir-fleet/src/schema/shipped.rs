//! Kubernetes' own kinds, whose schemas come with the client's types.

use std::any::TypeId;
use std::sync::LazyLock;

use k8s_openapi::api::{
    admissionregistration, apps, autoscaling, batch, certificates, coordination, core, discovery,
    flowcontrol, networking, node, policy, rbac, scheduling, storage,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration;
use k8s_openapi::schemars::{JsonSchema, SchemaGenerator};
use k8s_openapi::{NamespaceResourceScope, Resource};
use weir_object::Identity;
use weir_yaml::Node;

use super::definition::{Schema, Type};
use crate::spelling::nearest;

pub(super) static METADATA: LazyLock<Schema> = LazyLock::new(|| generate::<ObjectMeta>(false));

struct Kind {
    api_version: &'static str,
    group: &'static str,
    version: &'static str,
    name: &'static str,
    schema: fn() -> Schema,
}

const fn kind<T: Resource<Scope: 'static> + JsonSchema>() -> Kind {
    Kind {
        api_version: T::API_VERSION,
        group: T::GROUP,
        version: T::VERSION,
        name: T::KIND,
        schema: || {
            generate::<T>(TypeId::of::<T::Scope>() == TypeId::of::<NamespaceResourceScope>())
        },
    }
}

const KINDS: &[Kind] = &[
    kind::<admissionregistration::v1::MutatingWebhookConfiguration>(),
    kind::<admissionregistration::v1::ValidatingAdmissionPolicy>(),
    kind::<admissionregistration::v1::ValidatingAdmissionPolicyBinding>(),
    kind::<admissionregistration::v1::ValidatingWebhookConfiguration>(),
    kind::<apiextensions::v1::CustomResourceDefinition>(),
    kind::<apiregistration::v1::APIService>(),
    kind::<apps::v1::DaemonSet>(),
    kind::<apps::v1::Deployment>(),
    kind::<apps::v1::ReplicaSet>(),
    kind::<apps::v1::StatefulSet>(),
    kind::<autoscaling::v2::HorizontalPodAutoscaler>(),
    kind::<autoscaling::v1::HorizontalPodAutoscaler>(),
    kind::<batch::v1::CronJob>(),
    kind::<batch::v1::Job>(),
    kind::<certificates::v1::CertificateSigningRequest>(),
    kind::<coordination::v1::Lease>(),
    kind::<core::v1::ConfigMap>(),
    kind::<core::v1::Endpoints>(),
    kind::<core::v1::LimitRange>(),
    kind::<core::v1::Namespace>(),
    kind::<core::v1::Node>(),
    kind::<core::v1::PersistentVolume>(),
    kind::<core::v1::PersistentVolumeClaim>(),
    kind::<core::v1::Pod>(),
    kind::<core::v1::PodTemplate>(),
    kind::<core::v1::ReplicationController>(),
    kind::<core::v1::ResourceQuota>(),
    kind::<core::v1::Secret>(),
    kind::<core::v1::Service>(),
    kind::<core::v1::ServiceAccount>(),
    kind::<discovery::v1::EndpointSlice>(),
    kind::<flowcontrol::v1::FlowSchema>(),
    kind::<flowcontrol::v1::PriorityLevelConfiguration>(),
    kind::<networking::v1::Ingress>(),
    kind::<networking::v1::IngressClass>(),
    kind::<networking::v1::NetworkPolicy>(),
    kind::<networking::v1::ServiceCIDR>(),
    kind::<node::v1::RuntimeClass>(),
    kind::<policy::v1::PodDisruptionBudget>(),
    kind::<rbac::v1::ClusterRole>(),
    kind::<rbac::v1::ClusterRoleBinding>(),
    kind::<rbac::v1::Role>(),
    kind::<rbac::v1::RoleBinding>(),
    kind::<scheduling::v1::PriorityClass>(),
    kind::<storage::v1::CSIDriver>(),
    kind::<storage::v1::StorageClass>(),
];

fn generate<T: JsonSchema>(is_namespaced: bool) -> Schema {
    let mut generator = SchemaGenerator::default();
    let root = Node::from_json(T::json_schema(&mut generator).as_value());
    let definitions = generator.definitions().iter();
    Schema {
        root,
        definitions: definitions
            // These take several shapes, and their schemas admit only one.
            .filter(|(name, _)| !name.contains(".JSON"))
            .map(|(name, schema)| (name.into(), Node::from_json(schema)))
            .collect(),
        is_namespaced,
        is_built_in: true,
    }
}

/// Each as a chart asks for it: `group/version`, and `group/version/Kind`.
pub(crate) fn served_apis() -> impl Iterator<Item = String> {
    KINDS.iter().flat_map(|kind| {
        [
            kind.api_version.to_owned(),
            format!("{}/{}", kind.api_version, kind.name),
        ]
    })
}

/// Each group and kind.
pub(super) fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    KINDS.iter().map(|kind| (kind.group, kind.name))
}

/// `None` if the type may be a custom one.
pub(super) fn find(id: &Identity<'_>) -> Option<Type> {
    let exact =
        |kind: &&Kind| (kind.group, kind.version, kind.name) == (id.group, id.version, id.kind);
    if let Some(kind) = KINDS.iter().find(exact) {
        return Some(Type::Known((kind.schema)()));
    }
    if id.group.contains('.') && KINDS.iter().all(|kind| kind.group != id.group) {
        return None;
    }
    let meant = nearest(id.kind, KINDS.iter().map(|kind| kind.name));
    Some(match KINDS.iter().find(|kind| Some(kind.name) == meant) {
        Some(kind) if kind.name == id.kind => Type::Unserved(format!(
            "Kubernetes serves {} as `{}`",
            kind.name, kind.api_version
        )),
        Some(kind) => Type::Unserved(format!(
            "Kubernetes has no kind `{}`; did you mean `{}`?",
            id.kind, kind.name
        )),
        None => Type::Unknown,
    })
}
