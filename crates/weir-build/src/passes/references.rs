//! Points the fields that name other objects at their final names.

use foldhash::{HashMap, HashSet};
use weir_yaml::{Kind, Node};

use super::pass::Pass;
use super::referents::{Question, Referents, Referrer};
use crate::fault::{Cause, Result, require};
use crate::fields::{FieldSpec, Kinds, set_field, set_string};
use crate::meter::Meter;
use crate::resource::Resource;
use crate::tables::References;

pub(crate) fn run(pass: &mut Pass<'_>, table: &[References]) -> Result<()> {
    let meter = &pass.files.meter;
    let resources: Vec<&Resource> = pass.resources.iter().collect();
    let referred: Vec<Kinds> = table.iter().map(References::referred).collect();
    let referents = Referents::new(
        &resources,
        &referred.iter().map(|kinds| kinds.kind.as_str()).collect(),
        pass.types,
    );
    let mut fields_by_type: HashMap<_, Vec<(&Kinds, &FieldSpec)>> = HashMap::default();
    let mut edited = Vec::with_capacity(resources.len());
    for resource in &resources {
        let id = resource.original_id(pass.types);
        let fields = fields_by_type
            .entry((id.group, id.version, id.kind))
            .or_insert_with(|| {
                let all = referred.iter().zip(table).flat_map(|(kinds, row)| {
                    row.field_specs.iter().map(move |field| (kinds, field))
                });
                all.filter(|(_, field)| field.kinds.include(&id)).collect()
            });
        let mut object = resource.node.clone();
        if !fields.is_empty() {
            let referrer = Referrer {
                past: &resource.past,
                namespace: pass.types.effective(resource.id()).namespace,
                guests: guests(resource)?,
            };
            for (kinds, field) in fields.iter() {
                let role = resource
                    .node
                    .get("roleRef")
                    .filter(|_| field.path.ends_with("roleRef/name"))
                    .and_then(role_kinds);
                let resolver = Resolver {
                    referents: &referents,
                    referrer: &referrer,
                    kinds,
                    role: role.as_ref(),
                    meter,
                };
                field.edit_in_any_kind(&mut object, None, meter, &mut |value| {
                    resolver.field(value)
                })?;
            }
        }
        edited.push(object);
    }
    for (resource, object) in pass.resources.iter_mut().zip(edited) {
        resource.node = object;
    }
    Ok(())
}

fn role_kinds(role: &Node) -> Option<Kinds> {
    Some(Kinds::new(
        role.get("apiGroup")?.text(),
        "",
        role.get("kind")?.text(),
    ))
}

fn guests(resource: &Resource) -> Result<HashSet<&str>> {
    let subjects = resource
        .node
        .get("subjects")
        .filter(|_| resource.id().kind == "RoleBinding");
    let accounts = subjects
        .map_or(&[][..], Node::items)
        .iter()
        .filter(|subject| {
            subject
                .get("kind")
                .is_some_and(|kind| kind.text() == "ServiceAccount")
        });
    let namespaces = accounts.filter_map(|account| account.get("namespace"));
    namespaces
        .map(|namespace| {
            namespace.as_str().ok_or_else(|| {
                Cause::Invalid("a subject's `namespace` must be a string; remove it or fill it in")
                    .at(namespace.at)
            })
        })
        .collect()
}

struct Resolver<'a, 'r> {
    referents: &'a Referents<'r>,
    referrer: &'a Referrer<'a>,
    kinds: &'a Kinds,
    role: Option<&'a Kinds>,
    meter: &'a Meter,
}

impl Resolver<'_, '_> {
    fn field(&self, value: &mut Node) -> Result<()> {
        match value.items_mut() {
            Some(items) => items
                .iter_mut()
                .try_for_each(|item| self.meter.edit(item, |item| self.reference(item))),
            None => self.reference(value),
        }
    }

    /// A reference is a name, or a mapping with a name and perhaps a namespace.
    fn reference(&self, value: &mut Node) -> Result<()> {
        if value.is_null() {
            return Ok(());
        }
        let is_map = value.kind() == Kind::Map;
        let name = if value.kind() == Kind::Scalar {
            Some(&*value)
        } else {
            value.get("name")
        };
        require(
            name.is_some(),
            value.at,
            "expected a name, or a mapping with a `name`",
        )?;
        let question = Question {
            name: name.map_or("", |name| name.text()),
            namespace: value
                .get("namespace")
                .map(|namespace| namespace.text().as_str()),
            sets_namespace: is_map,
            kinds: self.kinds,
            role: self.role,
        };
        let at = value.at;
        let Some(found) = self
            .referents
            .find(self.referrer, &question)
            .map_err(|cause| cause.at(at))?
        else {
            return Ok(());
        };
        let id = found.id();
        if !is_map {
            return if value.text() == id.name {
                Ok(())
            } else {
                set_string(value, id.name, at)
            };
        }
        set_field(value, "name", id.name, at);
        if !id.namespace.is_empty() {
            set_field(value, "namespace", id.namespace, at);
        }
        Ok(())
    }
}
