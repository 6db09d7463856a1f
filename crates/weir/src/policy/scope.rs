//! Which objects a policy is for.

use anyhow::{Result, bail};
use serde_json::{Value, json};
use weir_object::{Identity, LabelSelector, LabelTest, Pattern, Schemas, Scope};
use weir_patch::cel_string;

#[derive(clap::Args)]
#[command(next_help_heading = "Objects", about = None, long_about = None)]
pub(super) struct ScopeArgs {
    /// Only those in this namespace; may be repeated [default: all but kube-system and weir's own]
    #[arg(short, long, value_name = "NAME")]
    namespace: Vec<String>,
    /// Only those with these labels
    #[arg(
        short = 'l',
        long,
        visible_alias = "label-selector",
        value_name = "SELECTOR"
    )]
    selector: Option<LabelSelector>,
    /// Only those with these annotations
    #[arg(long, value_name = "SELECTOR")]
    annotation_selector: Option<LabelSelector>,
    /// Only those in a namespace with these labels
    #[arg(long, value_name = "SELECTOR")]
    namespace_selector: Option<LabelSelector>,
    /// Only those whose whole name matches this regular expression
    #[arg(long, value_name = "PATTERN")]
    target_name: Option<String>,
    /// The namespace that weir runs in
    #[arg(long, value_name = "NAME", default_value = "flux-system")]
    weir_namespace: String,
}

impl ScopeArgs {
    /// A policy's `matchConstraints` and `matchConditions`, for objects of the type of `id`.
    pub(super) fn of(&self, id: &Identity<'_>, schemas: &Schemas) -> Result<(Value, Vec<Value>)> {
        let scope = schemas.scope(id);
        let mut conditions = Vec::new();
        // Only its CRD knows the plural of a custom kind.
        let resource = scope.map_or_else(|| "*".to_owned(), |_| plural(id.kind));
        if scope.is_none() {
            conditions.push(("kind", format!("object.kind == {}", cel_string(id.kind))));
        }
        if let Some(pattern) = &self.target_name {
            Pattern::whole(pattern)?;
            // A Pod gets its name after admission.
            let name =
                r#"object.metadata.?name.orValue(object.metadata.?generateName.orValue(""))"#;
            conditions.push((
                "name",
                format!(
                    "{name}.matches({})",
                    cel_string(&format!("^(?:{pattern})$"))
                ),
            ));
        }
        let annotations = requirements(self.annotation_selector.as_ref())?;
        if !annotations.is_empty() {
            conditions.push((
                "annotations",
                Vec::from_iter(annotations.iter().map(annotation_test)).join(" && "),
            ));
        }
        let (operator, names) = match self.namespace.is_empty() {
            true => ("NotIn", json!(["kube-system", self.weir_namespace])),
            false => ("In", json!(self.namespace)),
        };
        let mut namespaces = requirements(self.namespace_selector.as_ref())?;
        if scope != Some(Scope::Cluster) || id.kind == "Namespace" {
            namespaces.push(json!({"key": "kubernetes.io/metadata.name", "operator": operator, "values": names}));
        }
        let mut constraints = json!({"resourceRules": [{
            "apiGroups": [id.group], "apiVersions": [id.version], "resources": [resource], "operations": ["CREATE", "UPDATE"],
        }]});
        for (field, all) in [
            ("namespaceSelector", namespaces),
            ("objectSelector", requirements(self.selector.as_ref())?),
        ] {
            if !all.is_empty() {
                constraints[field] = json!({"matchExpressions": all});
            }
        }
        let conditions = conditions
            .into_iter()
            .map(|(name, expression)| json!({"name": name, "expression": expression}));
        Ok((constraints, conditions.collect()))
    }
}

/// That of a built-in kind.
fn plural(kind: &str) -> String {
    match kind.to_lowercase() {
        name if name == "endpoints" => name,
        name if name.ends_with('s') => name + "es",
        name => name
            .strip_suffix('y')
            .map_or_else(|| format!("{name}s"), |stem| format!("{stem}ies")),
    }
}

/// As `matchExpressions` has them.
fn requirements(selector: Option<&LabelSelector>) -> Result<Vec<Value>> {
    let requirement = |(key, test): &(String, LabelTest)| {
        Ok(match test {
            LabelTest::Present => json!({"key": key, "operator": "Exists"}),
            LabelTest::Absent => json!({"key": key, "operator": "DoesNotExist"}),
            LabelTest::In(values) => json!({"key": key, "operator": "In", "values": values}),
            LabelTest::NotIn(values) => json!({"key": key, "operator": "NotIn", "values": values}),
            LabelTest::Above(_) | LabelTest::Below(_) => {
                bail!("a policy's selector cannot compare `{key}` with < or >")
            }
        })
    };
    selector
        .into_iter()
        .flat_map(LabelSelector::requirements)
        .map(requirement)
        .collect()
}

/// One of those [`requirements`], in CEL.
fn annotation_test(requirement: &Value) -> String {
    let text = |value: &Value| cel_string(value.as_str().unwrap_or_default());
    let found = format!(
        "object.metadata.?annotations[?{}]",
        text(&requirement["key"])
    );
    let values = requirement["values"]
        .as_array()
        .map(|all| Vec::from_iter(all.iter().map(text)).join(", "));
    let among = values.map(|values| format!(" && {found}.value() in [{values}]"));
    let is_negated =
        requirement["operator"] == "NotIn" || requirement["operator"] == "DoesNotExist";
    format!(
        "{}({found}.hasValue(){})",
        if is_negated { "!" } else { "" },
        among.unwrap_or_default()
    )
}
