//! `vars`, and the `$(NAME)` that refers to one.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use weir_object::split_api_version;
use weir_yaml::{Kind, Node, Quoting, Str, Style, Tag};

use super::field_path;
use super::pass::Pass;
use crate::config::Var;
use crate::fault::{Cause, Result, require};
use crate::fields::{self, FieldSpec};
use crate::meter::Meter;
use crate::settings::Located;
use crate::warning::WarningKind;

pub(crate) type Vars = BTreeMap<Str, Located<Var>>;

pub(crate) fn define(vars: &mut Vars, var: Located<Var>) -> Result<()> {
    let at = var.at;
    match vars.insert(var.name.as_str().into(), var) {
        Some(first) => Err(Cause::RepeatedVar(first.name.clone())
            .at(at)
            .see("the other is at", first.at)),
        None => Ok(()),
    }
}

/// Marks the object that `var` names now. Its field is read only once the whole build is done.
pub(crate) fn bind(pass: &mut Pass<'_>, var: &Located<Var>) -> Result<()> {
    let wanted = &var.objref;
    let (group, version) = match split_api_version(&wanted.api_version) {
        ("", "") => (wanted.group.as_str(), wanted.version.as_str()),
        ("", version) => (wanted.group.as_str(), version),
        both => both,
    };
    let found = pass
        .resources
        .filter(Some(&wanted.name), pass.types, |resource| {
            resource.all_ids(pass.types).any(|id| {
                (id.group, id.version, id.kind, id.name)
                    == (group, version, &wanted.kind, &wanted.name)
                    && (wanted.namespace.is_empty() || wanted.namespace == id.namespace)
            })
        });
    match pass
        .resources
        .at_most_one(&found, "the var")
        .map_err(|cause| cause.at(var.at))?
    {
        Some(slot) => pass
            .resources
            .edit(slot, pass.types, &pass.files.meter, |resource| {
                resource.vars.push(var.name.as_str().into());
                Ok(())
            }),
        None => Ok(()),
    }
}

pub(crate) fn expand(pass: &mut Pass<'_>, vars: &Vars, fields: &[FieldSpec]) -> Result<()> {
    if vars.is_empty() {
        return Ok(());
    }
    let meter = &pass.files.meter;
    let mut expander = Expander {
        meter,
        values: values(pass, vars)?,
        used: HashSet::default(),
        limit: pass.files.options.limits.file_bytes,
    };
    for resource in pass.resources.iter_mut() {
        fields::edit_all(fields, &mut resource.node, None, meter, &mut |field| {
            expander.field(field)
        })?;
        resource.twins.spread(&mut resource.node);
        resource.account(meter)?;
    }
    for (name, var) in vars
        .iter()
        .filter(|(name, _)| !expander.used.contains(*name))
    {
        pass.files.warn(
            var.at,
            WarningKind::UnusedVar,
            format!("the var `{name}` is never used"),
        );
    }
    Ok(())
}

/// The value of each var that names a scalar. Others are left unexpanded.
fn values(pass: &Pass<'_>, vars: &Vars) -> Result<HashMap<Str, Node>> {
    let sources: HashMap<_, _> = pass
        .resources
        .iter()
        .flat_map(|resource| resource.vars.iter().map(move |name| (name, resource)))
        .collect();
    let mut values = HashMap::default();
    for (name, var) in vars {
        let wanted = || format!("{}/{}", var.objref.kind, var.objref.name);
        let source = sources.get(name).ok_or_else(|| {
            Cause::NoMatch {
                what: "the var",
                wanted: wanted(),
            }
            .at(var.at)
        })?;
        let path = &var.fieldref.field_path;
        let value = field_path::lookup(
            &source.node,
            &field_path::parse(path)
                .into_iter()
                .flat_map(split_index)
                .collect::<Vec<_>>(),
        );
        let mut value = value
            .ok_or_else(|| {
                Cause::NoField {
                    object: source.id().to_string(),
                    path: path.clone(),
                }
                .at(var.at)
            })?
            .clone();
        pass.files.note_copy(&source.id(), path, &value);
        if value.kind() == Kind::Scalar {
            value.style = Style::Plain;
            let is_typed = matches!(value.tag, Tag::Int | Tag::Float | Tag::Bool);
            let value = if is_typed {
                value.normalize(Quoting::Kept)?
            } else {
                Node::string(value.text().clone())
            };
            values.insert(name.clone(), value.located(var.at));
        }
    }
    Ok(values)
}

/// A var may write an index as `ports[0]`.
fn split_index(step: field_path::Step) -> Vec<field_path::Step> {
    use field_path::Step::{Field, Index};
    if let Field(text) = &step
        && let Some((name, index)) = text
            .strip_suffix(']')
            .and_then(|text| text.rsplit_once('['))
        && let Ok(index) = index.parse()
    {
        return vec![Field(name.to_owned()), Index(index)];
    }
    vec![step]
}

struct Expander<'a> {
    meter: &'a Meter,
    values: HashMap<Str, Node>,
    used: HashSet<Str>,
    limit: usize,
}

fn is_text(node: &Node) -> bool {
    node.kind() == Kind::Scalar && matches!(node.tag, Tag::Str | Tag::Untyped)
}

impl Expander<'_> {
    fn field(&mut self, field: &mut Node) -> Result<()> {
        for item in field.items_mut().into_iter().flatten() {
            require(
                is_text(item),
                item.at,
                "in a build with `vars`, each item of this list must be a string",
            )?;
            self.scalar(item)?;
        }
        for entry in field.entries_mut().into_iter().flatten() {
            self.scalar(&mut entry.value)?;
        }
        self.scalar(field)
    }

    fn scalar(&mut self, node: &mut Node) -> Result<()> {
        if !is_text(node) {
            return Ok(());
        }
        let text = node.text().clone();
        // A reference that is the whole value keeps its type.
        if let Some(value) = text
            .strip_prefix("$(")
            .and_then(|rest| self.value(rest.strip_suffix(')')?))
        {
            *node = Self::in_place_of(node, value);
            return Ok(());
        }
        let (mut expanded, mut rest) = (String::new(), text.as_str());
        let last_close = text.len() - text.rfind(')').unwrap_or(0);
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push_str(before);
            let reference = after
                .strip_prefix('(')
                .filter(|_| after.len() > last_close)
                .and_then(|inner| inner.split_once(')'));
            match reference.map(|(name, _)| (name, self.value(name))) {
                Some((_, Some(value))) => {
                    self.meter.spend(value.text().len(), node.at)?;
                    expanded.push_str(value.text());
                }
                Some((name, None)) => expanded.extend(["$(", name, ")"]),
                None => expanded.push('$'),
            }
            rest = reference.map_or(after.strip_prefix('$').unwrap_or(after), |(_, rest)| rest);
            if expanded.len() > self.limit {
                return Err(Cause::TooLarge("the expanded value".into(), self.limit).at(node.at));
            }
        }
        *node = Self::in_place_of(node, Node::string(expanded + rest).located(node.at));
        Ok(())
    }

    fn in_place_of(old: &Node, mut new: Node) -> Node {
        new.twin = old.twin;
        new
    }

    fn value(&mut self, name: &str) -> Option<Node> {
        let (name, value) = self.values.get_key_value(name)?;
        self.used.insert(name.clone());
        Some(value.clone())
    }
}
