//! What the apply or the API server would refuse in an object.

use std::collections::BTreeSet;

use weir_build::Ciphertext;

use super::finding::{Finding, Severity};
use super::pods;
use crate::built::Declared;
use crate::kustomization::Kustomization;
use crate::rule::Rule;
use crate::schema::{Schema, Type, Types};
use crate::walk::Member;

/// Without these a workload cannot be created.
const WORKLOAD_FIELDS: [&str; 5] = [
    "selector",
    "template",
    "containers",
    "jobTemplate",
    "schedule",
];
/// Required fields of built-in kinds that have no default, and that may not be empty.
const OTHER_FIELDS: [&str; 11] = [
    "backend",
    "containerPort",
    "maxReplicas",
    "mountPath",
    "pathType",
    "port",
    "provisioner",
    "roleRef",
    "scaleTargetRef",
    "topologyKey",
    "verbs",
];

pub(super) fn findings(member: &Member, types: &Types, portable: bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    for object in member.objects() {
        let id = object.object().identity();
        let unbuilt = types.unbuilt_crd(&id);
        let found = match types.of(&id) {
            Type::Known(schema) => against_schema(member, &object, schema, unbuilt, portable),
            Type::Unserved(why) => {
                let place = object.field(&["apiVersion"]);
                let (severity, message) = doubted(Severity::Error, format!("{id}: {why}"), unbuilt);
                vec![member.finding(severity, Rule::UnknownKind, place, message)]
            }
            Type::Unknown => against_schema(member, &object, &Schema::open(), None, portable),
        };
        // Both refuse a Secret's value that is no string, and the schema knows its line.
        let is_told =
            id.kind == "Secret" && found.iter().any(|finding| finding.rule == Rule::WrongType);
        findings.extend(found);
        findings.extend(pods::findings(member, &object));
        if let Some(error) = member.manifest(&object).err().filter(|_| !is_told) {
            findings.push(member.finding(Severity::Error, Rule::Refused, object.place(), error));
        }
        let stays = |found: &Ciphertext| !(found.is_in_secret && member.may_decrypt());
        if let Some(found) = Ciphertext::find(object.node()).filter(stays) {
            let place = object.place_of(found.at);
            findings.push(member.finding(Severity::Error, Rule::Refused, place, found.message()));
        }
    }
    findings
}

/// `unbuilt_crd` is the file that `schema` comes from, if no build has it.
fn against_schema(
    member: &Member,
    object: &Declared,
    schema: &Schema,
    unbuilt_crd: Option<&str>,
    portable: bool,
) -> Vec<Finding> {
    let id = object.object().identity();
    let mut findings = Vec::new();
    for complaint in schema.validate(object.node(), !object.built().variables.is_empty()) {
        let message = format!("{id}: `{}` {}", complaint.path, complaint.fault);
        let field = complaint.path.rsplit('.').next();
        let names_one_of = |fields: &[&str]| field.is_some_and(|field| fields.contains(&field));
        let (severity, rule, message) = match complaint.rule {
            // Reading the spec has told of the one, and the other is told as a whole.
            Rule::MissingField
                if Kustomization::identify("", object.node()).is_some()
                    || object.is_patch_only() =>
            {
                continue;
            }
            Rule::MissingField
                if schema.is_built_in && portable && names_one_of(&WORKLOAD_FIELDS) =>
            {
                (
                    Severity::Error,
                    Rule::Portable,
                    format!("{message}, and Flux cannot apply a partial manifest"),
                )
            }
            // The object may exist and have the field, and the server fills in some without saying so.
            Rule::MissingField
                if schema.is_built_in
                    && !names_one_of(&WORKLOAD_FIELDS)
                    && !names_one_of(&OTHER_FIELDS) =>
            {
                continue;
            }
            Rule::MissingField => (Severity::Warning, complaint.rule, message),
            rule => (Severity::Error, rule, message),
        };
        let doubt = unbuilt_crd.filter(|_| !complaint.path.starts_with("metadata"));
        let (severity, message) = doubted(severity, message, doubt);
        findings.push(member.finding(severity, rule, object.place_of(complaint.at), message));
    }
    // The folder alone may be meant for `kubectl apply -n`.
    if schema.is_namespaced && id.namespace.is_empty() && member.key.is_some() {
        let message = format!(
            "{id} has no namespace; set `metadata.namespace`, or `targetNamespace` on the Kustomization"
        );
        let (severity, message) = doubted(Severity::Error, message, unbuilt_crd);
        findings.push(member.finding(severity, Rule::Refused, object.place(), message));
    }
    findings
}

/// The cluster may have another version of a CRD that nothing builds.
fn doubted(severity: Severity, message: String, unbuilt_crd: Option<&str>) -> (Severity, String) {
    match unbuilt_crd {
        Some(file) => (
            Severity::Warning,
            format!("{message} (by the CRD in {file}, which nothing here builds)"),
        ),
        None => (severity, message),
    }
}

/// One note for all the kinds that have no schema here.
pub(super) fn unchecked(members: &[Member], types: &Types) -> Option<Finding> {
    let builds = members.iter().filter_map(|member| member.outcome.built());
    let ids = builds
        .flat_map(|built| &built.build.objects)
        .map(|object| object.identity());
    let kinds: BTreeSet<_> = ids
        .filter(|id| matches!(types.of(id), Type::Unknown))
        .map(|id| id.kind)
        .collect();
    let kinds = Vec::from_iter(kinds)
        .join(", ")
        .replace(char::is_control, " ");
    (!kinds.is_empty()).then(|| Finding {
        severity: Severity::Note,
        rule: Rule::Unchecked,
        place: None,
        message: format!(
            "the repository has no CRD for {kinds}, so their fields are not checked; see --crds"
        ),
        kustomization: None,
    })
}
