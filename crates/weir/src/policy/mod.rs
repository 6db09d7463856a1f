//! `weir policy`.

mod scope;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use weir_object::{Identity, Schemas};
use weir_yaml::{KeyOrder, Kind, Location, Node};

use self::scope::ScopeArgs;
use crate::report;

const EXAMPLES: &str = "\
Examples:
  weir policy defaults.yaml --name defaults > policy.yaml
  weir policy defaults.yaml --name defaults -n shop -l tier=web --api-version v1beta1";

/// Most of these objects cannot be changed once they exist.
const FIXED: [(&str, &str); 2] = [("", "Pod"), ("batch", "Job")];

/// Print a MutatingAdmissionPolicy and its binding, which do to incoming objects what a patch does in a build
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A strategic merge patch, with its apiVersion and kind
    file: PathBuf,
    /// That of the policy and of its binding
    #[arg(long)]
    name: String,
    /// The version of admissionregistration.k8s.io that the cluster serves
    #[arg(long, value_name = "VERSION", default_value = "v1", value_parser = ["v1", "v1beta1"])]
    api_version: String,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    match compile(args) {
        Ok(objects) => {
            let printed =
                objects.map(|it| weir_yaml::print(&Node::from_json(&it), KeyOrder::Sorted));
            report::output(|out| out.write_all(printed.join("---\n").as_bytes()))
        }
        Err(error) => report::failure(format_args!("{error:#}")),
    }
}

fn compile(args: &Args) -> Result<[Value; 2]> {
    let patch = args.read()?;
    let (id, schemas) = (Identity::of(&patch), Schemas::builtin());
    let patched = |object| {
        weir_patch::to_cel(&patch, &schemas, object).map_err(|error| args.fault(error.at, error))
    };
    let write = r#"JSONPatch{op: "add", path: "/" + jsonpatch.escapeKey(field), value: variables.fields[field][0]}"#;
    let remove = r#"JSONPatch{op: "remove", path: "/" + jsonpatch.escapeKey(field)}"#;
    let mut mutation = format!(
        "variables.fields.map(field, size(variables.fields[field]) > 0, {write}) + \
         variables.fields.map(field, size(variables.fields[field]) == 0 && field in object, {remove})"
    );
    let mut variables = vec![json!({"name": "fields", "expression": patched("object")?})];
    // An older one is left as it is. One that has the patch keeps it, or its next apply would be refused.
    if FIXED.contains(&(id.group, id.kind)) {
        variables.push(json!({"name": "oldFields", "expression": patched("oldObject")?}));
        let is_patched = "variables.oldFields.all(field, variables.oldFields[field] == (field in oldObject ? [oldObject[field]] : []))";
        mutation = format!("oldObject == null || {is_patched} ? {mutation} : []");
    }
    let (constraints, conditions) = args.scope.of(&id, &schemas)?;
    let mut policy = json!({
        "matchConstraints": constraints,
        "failurePolicy": "Fail",
        // A webhook may add containers after it.
        "reinvocationPolicy": "IfNeeded",
        "variables": variables,
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": mutation}}],
    });
    if !conditions.is_empty() {
        policy["matchConditions"] = conditions.into();
    }
    let object = |kind: &str, spec| {
        let api_version = format!("admissionregistration.k8s.io/{}", args.api_version);
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": args.name}, "spec": spec})
    };
    Ok([
        object("MutatingAdmissionPolicy", policy),
        object(
            "MutatingAdmissionPolicyBinding",
            json!({"policyName": args.name}),
        ),
    ])
}

impl Args {
    fn fault(&self, at: Location, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}:{}: {cause}", self.file.display(), at.line.max(1))
    }

    fn read(&self) -> Result<Node> {
        let bytes =
            std::fs::read(&self.file).with_context(|| format!("`{}`", self.file.display()))?;
        let unread = |error: weir_yaml::Error| self.fault(error.at, error.problem);
        let text = weir_yaml::decode(&bytes, Default::default()).map_err(unread)?;
        let mut documents = weir_yaml::parse(&text, &Default::default()).map_err(unread)?;
        documents.retain(|it| !it.is_void());
        let patch = match &documents[..] {
            [] => return Err(self.fault(Location::default(), "the file holds no patch")),
            [_, second, ..] => {
                return Err(self.fault(
                    second.at,
                    "a policy is made of one patch; put this one in a file of its own",
                ));
            }
            [patch] => patch.clone(),
        };
        let id = Identity::of(&patch);
        match patch.kind() {
            Kind::List => Err(self.fault(
                patch.at,
                "a JSON patch cannot be compiled; write a strategic merge patch",
            )),
            _ if id.kind.is_empty() || id.version.is_empty() => Err(self.fault(
                patch.at,
                "the patch needs the `apiVersion` and the `kind` of its objects",
            )),
            // A policy for a type that cannot exist would be accepted, and never match.
            _ if !id
                .version
                .chars()
                .all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
                || !id.kind.starts_with(|it: char| it.is_ascii_uppercase())
                || !id.kind.chars().all(|it| it.is_ascii_alphanumeric()) =>
            {
                Err(self.fault(
                    patch.at,
                    "the `apiVersion` or the `kind` is misspelt; write them as `v1` and `Pod`",
                ))
            }
            _ => Ok(patch),
        }
    }
}
