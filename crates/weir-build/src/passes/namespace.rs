use weir_yaml::{Kind, Location, Node};

use super::pass::Pass;
use crate::fault::{Result, require_kind};
use crate::fields::{self, FieldSpec, set_string};
use crate::meter::Meter;
use crate::resources::check_all_unique;
use crate::types::{NO_NAMESPACE, Types};

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Rules {
    /// Whether a namespace that is already set stays.
    pub(crate) unset_only: bool,
    pub(crate) subjects: Subjects,
}

/// Which subjects of a role binding move.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum Subjects {
    #[default]
    NamedDefault,
    ServiceAccounts,
    None,
}

pub(crate) fn run(
    pass: &mut Pass<'_>,
    namespace: &str,
    fields: &[FieldSpec],
    rules: Rules,
) -> Result<()> {
    let meter = &pass.files.meter;
    let setter = Setter::new(namespace, fields, rules, pass.at, meter);
    let edited = [fields, &[FieldSpec::everywhere("subjects")]].concat();
    for resource in pass.resources.iter_mut() {
        if resource.is_patch_only() {
            resource.default_namespace(namespace, pass.types, pass.at, meter)?;
        } else if resource.metadata("annotations", super::helm::GENERATED) != Some("true") {
            resource.remember_name(pass.types, meter)?;
            resource.folding.show(&mut resource.node, &edited, None);
            setter.apply(&mut resource.node, pass.types)?;
        }
    }
    check_all_unique(pass.resources.iter(), pass.types)
}

fn is_binding(kind: &str) -> bool {
    matches!(kind, "RoleBinding" | "ClusterRoleBinding")
}

pub(super) struct Setter<'a> {
    namespace: &'a str,
    own_namespace: FieldSpec,
    /// Only objects of the core group may have their name set, which is meant for a Namespace.
    names: Vec<FieldSpec>,
    others: Vec<FieldSpec>,
    rules: Rules,
    at: Location,
    meter: &'a Meter,
}

impl<'a> Setter<'a> {
    pub(super) fn new(
        namespace: &'a str,
        fields: &[FieldSpec],
        rules: Rules,
        at: Location,
        meter: &'a Meter,
    ) -> Self {
        let is_built_in = |field: &FieldSpec| {
            field.path == "metadata/namespace"
                || field.path == "subjects/namespace" && is_binding(&field.kinds.kind)
        };
        let (names, others) = fields
            .iter()
            .filter(|field| !is_built_in(field))
            .cloned()
            .partition(|field| field.path == "metadata/name");
        Self {
            namespace,
            own_namespace: FieldSpec::everywhere("metadata/namespace"),
            names,
            others,
            rules,
            at,
            meter,
        }
    }

    pub(super) fn apply(&self, object: &mut Node, types: &Types) -> Result<()> {
        let id = types.effective(weir_object::Identity::of(object));
        let (is_namespaced, has_subjects, is_core) = (
            id.namespace != NO_NAMESPACE,
            is_binding(id.kind),
            (id.group, id.version) == ("", "v1"),
        );
        let leaf = Some((Kind::Scalar, self.at));
        if is_namespaced {
            self.own_namespace
                .edit_in_any_kind(object, leaf, self.meter, &mut |field| self.set(field))?;
        }
        if has_subjects {
            self.move_subjects(object)?;
        }
        if is_core {
            fields::edit_all(&self.names, object, leaf, self.meter, &mut |field| {
                self.set(field)
            })?;
        }
        fields::edit_all(&self.others, object, leaf, self.meter, &mut |field| {
            self.set(field)
        })
    }

    fn move_subjects(&self, binding: &mut Node) -> Result<()> {
        let (key, wanted) = match self.rules.subjects {
            Subjects::NamedDefault => ("name", "default"),
            Subjects::ServiceAccounts => ("kind", "ServiceAccount"),
            Subjects::None => return Ok(()),
        };
        let Some(subjects) = binding.get_mut("subjects") else {
            return Ok(());
        };
        require_kind(subjects, Kind::List)?;
        for subject in subjects.items_mut().into_iter().flatten() {
            require_kind(subject, Kind::Map)?;
            if subject.get(key).is_some_and(|value| value.text() == wanted) {
                subject
                    .get_or_insert("namespace", Node::null)
                    .map_or(Ok(()), |field| {
                        self.meter.edit(field, |field| self.set(field))
                    })?;
            }
        }
        Ok(())
    }

    fn set(&self, field: &mut Node) -> Result<()> {
        let is_set = !field.is_null() && !field.text().is_empty();
        if self.rules.unset_only && is_set {
            Ok(())
        } else {
            set_string(field, self.namespace, self.at)
        }
    }
}
