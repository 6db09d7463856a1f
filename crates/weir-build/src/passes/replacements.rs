use weir_object::{Identity, Selector, Target};
use weir_yaml::{Dialect, Kind, Location, Node, Quoting, Str, Tag};

use super::field_path::{self, Step, TargetPath, Visit};
use super::hash::go_json;
use super::pass::{Pass, selector};
use crate::config::{FieldOptions, Replacement, ReplacementSource, ReplacementTarget};
use crate::fault::{Cause, Fault, Result, require};
use crate::fields::Kinds;
use crate::files::Files;
use crate::meter::NODE_BYTES;
use crate::resource::Resource;
use crate::resources::Slot;
use crate::settings::{self, Located, Mode};
use crate::twins;
use crate::types::or_default;

pub(crate) fn run(pass: &mut Pass<'_>, entries: &[Located<Replacement>]) -> Result<()> {
    for entry in entries {
        if entry.path.is_empty() {
            pass.files.tolerate(replace(pass, entry))?;
            continue;
        }
        let is_inline = entry.source.is_some()
            || entry
                .targets
                .as_ref()
                .is_some_and(|targets| !targets.is_empty());
        require(
            !is_inline,
            entry.at,
            "a replacement takes a `path`, or a `source` and `targets`, not both",
        )?;
        let root = pass.files.settings(pass.directory, &entry.path)?;
        let listed = if root.kind() == Kind::List {
            root.items()
        } else {
            std::slice::from_ref(&root)
        };
        for node in listed {
            replace(pass, &settings::read(node, Mode::LENIENT)?)?;
        }
    }
    Ok(())
}

/// The identities by which a replacement may name an object. Only former namespaces are effective.
fn ids(resource: &Resource) -> impl Iterator<Item = Identity<'_>> {
    resource.former_ids().chain([resource.id()])
}

/// The value to copy.
struct Value {
    node: Node,
    /// Where it is read again before each write, since kustomize sees its own edits of the source.
    live: Option<(Slot, Vec<Step>)>,
}

fn replace(pass: &mut Pass<'_>, replacement: &Located<Replacement>) -> Result<()> {
    let at = replacement.at;
    pass.files.meter.check()?;
    let mut value = match (&replacement.source, &replacement.source_value) {
        (Some(source), None) => read_source(pass, source)?,
        (None, Some(text)) => Value {
            node: Node::scalar(text, Tag::Untyped).located(at),
            live: None,
        },
        _ => {
            return Err(
                Cause::Invalid("a replacement needs one of `source` and `sourceValue`").at(at),
            );
        }
    };
    let targets = replacement
        .targets
        .as_ref()
        .ok_or_else(|| Cause::Invalid("a replacement needs `targets`").at(at))?;
    targets
        .iter()
        .try_for_each(|target| write_target(pass, target, &mut value))
}

fn read_source(pass: &mut Pass<'_>, source: &Located<ReplacementSource>) -> Result<Value> {
    let kinds = Kinds::new(&source.group, &source.version, &source.kind);
    let name = Some(source.name.as_str()).filter(|name| !name.is_empty());
    let found = pass.resources.filter(name, pass.types, |resource| {
        ids(resource).any(|id| {
            kinds.include(&id)
                && name.is_none_or(|name| name == id.name)
                && (source.namespace.is_empty() || source.namespace == or_default(id.namespace))
        })
    });
    let what = "the replacement's source";
    let found = pass
        .resources
        .at_most_one(&found, what)
        .map_err(|cause| cause.at(source.at))?;
    let Some((slot, resource)) = found.and_then(|slot| Some((slot, pass.resources.get(slot)?)))
    else {
        let wanted = Identity {
            name: &source.name,
            namespace: &source.namespace,
            ..kinds.as_identity()
        };
        return Err(Cause::NoMatch {
            what,
            wanted: wanted.to_string(),
        }
        .at(source.at));
    };
    let steps = field_path::parse(&source.field_path);
    let node = field_path::lookup(&resource.node, &steps).filter(|node| !node.is_void());
    let mut node = node
        .ok_or_else(|| no_field(resource, &source.field_path, source.at))?
        .clone();
    let FieldOptions {
        delimiter, index, ..
    } = &source.options;
    if delimiter.is_empty() {
        pass.files
            .note_copy(&resource.id(), &source.field_path, &node);
        return Ok(Value {
            node,
            live: Some((slot, steps)),
        });
    }
    require(
        node.kind() == Kind::Scalar,
        source.at,
        "`delimiter` works only on a single value",
    )?;
    let part = usize::try_from(*index)
        .ok()
        .and_then(|index| node.text().split(delimiter).nth(index))
        .map(str::to_owned);
    node.set_text(
        part.ok_or_else(|| Cause::Invalid("the source has no part at this `index`").at(source.at))?,
    );
    pass.files
        .note_copy(&resource.id(), &source.field_path, &node);
    Ok(Value { node, live: None })
}

fn no_field(resource: &Resource, path: &str, at: Location) -> Box<Fault> {
    Cause::NoField {
        object: resource.id().to_string(),
        path: path.to_owned(),
    }
    .at(at)
    .see("it is declared at", resource.at)
}

fn selected(pass: &mut Pass<'_>, target: &Located<ReplacementTarget>) -> Result<Vec<Slot>> {
    let select = target
        .select
        .as_ref()
        .ok_or_else(|| Cause::Invalid("a replacement's target needs `select`").at(target.at))?;
    let select = selector(select, target.at)?;
    let compile = |reject: &Target| {
        let by_identity = [
            &reject.group,
            &reject.version,
            &reject.kind,
            &reject.name,
            &reject.namespace,
        ]
        .iter()
        .any(|part| !part.is_empty());
        Ok((selector(reject, target.at)?, by_identity))
    };
    let patterns = target
        .reject
        .iter()
        .flat_map(|it| [&*it.group, &it.version, &it.kind, &it.name, &it.namespace]);
    let _room = pass.files.meter.borrow_for_patterns(patterns, target.at)?;
    let rejects: Vec<(Selector, bool)> =
        target.reject.iter().map(compile).collect::<Result<_>>()?;
    Ok(pass
        .resources
        .filter(select.name.literal(), pass.types, |resource| {
            let is_named_by =
                |selector: &Selector| ids(resource).any(|id| selector.matches_identity(&id));
            // Either half of a `reject` entry is enough.
            let is_rejected_by = |(reject, by_identity): &(Selector, bool)| {
                let by_marks = !reject.labels.is_empty() || !reject.annotations.is_empty();
                *by_identity && is_named_by(reject) || by_marks && resource.is_marked_as(reject)
            };
            is_named_by(&select)
                && resource.is_marked_as(&select)
                && !rejects.iter().any(is_rejected_by)
        }))
}

fn write_target(
    pass: &mut Pass<'_>,
    target: &Located<ReplacementTarget>,
    value: &mut Value,
) -> Result<()> {
    let default = [Located::new("metadata.name".to_owned(), target.at)];
    let written = if target.field_paths.is_empty() {
        &default[..]
    } else {
        &target.field_paths
    };
    let limits = pass.files.options.limits.yaml;
    let meter = &pass.files.meter;
    let conditions = written.iter().flat_map(|path| path.split('=').skip(1));
    let _room = meter.borrow_for_patterns(
        conditions.map(|rest| rest.rsplit_once(']').map_or(rest, |(value, _)| value)),
        target.at,
    )?;
    let paths: Vec<_> = written
        .iter()
        .map(|path| TargetPath::new(path, path.at, limits.depth))
        .collect::<Result<_>>()?;
    for slot in selected(pass, target)? {
        for (path, text) in paths.iter().zip(written) {
            let live = value.live.as_ref().and_then(|(slot, steps)| {
                field_path::lookup(&pass.resources.get(*slot)?.node, steps)
            });
            value.node = live.unwrap_or(&value.node).clone();
            twins::unmark(&mut value.node);
            let writer = Writer {
                files: pass.files,
                path,
                value: &value.node,
                options: &target.options,
                at: text.at,
            };
            pass.resources.edit(slot, pass.types, meter, |resource| {
                resource.ensure_annotations();
                if writer.write(&mut resource.node)? {
                    Ok(())
                } else {
                    Err(no_field(resource, text, text.at))
                }
            })?;
        }
    }
    Ok(())
}

struct Writer<'a> {
    files: &'a Files<'a>,
    path: &'a TargetPath,
    value: &'a Node,
    options: &'a FieldOptions,
    at: Location,
}

impl Writer<'_> {
    /// Gives false if `object` has no such field.
    fn write(&self, object: &mut Node) -> Result<bool> {
        let steps = &self.path.steps;
        let is_scalar = |depth: &usize| {
            field_path::lookup(object, &steps[..*depth])
                .is_some_and(|node| node.kind() == Kind::Scalar)
        };
        if let Some(depth) = (1..steps.len()).find(is_scalar) {
            let holder = steps[..depth]
                .iter()
                .try_fold(object, |node, step| step.get_mut(node));
            return holder.map_or(Ok(false), |holder| self.write_in_text(holder, depth));
        }
        self.visit(object, 0, &mut |field| self.set(field))
    }

    fn visit(
        &self,
        node: &mut Node,
        depth: usize,
        edit: &mut dyn FnMut(&mut Node) -> Result<()>,
    ) -> Result<bool> {
        let mut visit = Visit {
            create: self.options.create.then(|| self.value.kind()),
            edit,
            meter: &self.files.meter,
            found: 0,
        };
        let followed = self.path.visit(node, depth, &mut visit)?;
        let (size, limits) = (self.value.size(), self.files.options.limits.yaml);
        if self.path.steps.len() + size.depth > limits.depth {
            return Err(Cause::Limit("levels of nesting", limits.depth).at(self.at));
        } else if size.nodes.saturating_mul(visit.found) > limits.alias_nodes {
            return Err(
                Cause::Limit("nodes copied by one replacement", limits.alias_nodes).at(self.at),
            );
        }
        Ok(followed && visit.found > 0)
    }

    fn set(&self, field: &mut Node) -> Result<()> {
        if field.kind() != Kind::Scalar {
            *field = self.value.clone();
            return require(
                self.options.delimiter.is_empty(),
                self.at,
                "`delimiter` works only on a single value",
            );
        }
        field.set_text(self.text_for(field)?);
        field.at = self.at;
        Ok(())
    }

    /// The value, or the text of the scalar `field` with the value as one of its parts.
    fn text_for(&self, field: &Node) -> Result<Str> {
        let FieldOptions {
            delimiter, index, ..
        } = self.options;
        let text = self.value.text();
        if delimiter.is_empty() {
            return Ok(text.clone());
        }
        let _parts = (self.files.meter).borrow(
            field.text().matches(delimiter).count() * NODE_BYTES,
            self.at,
        )?;
        let mut parts: Vec<&str> = field.text().split(delimiter).collect();
        match usize::try_from(*index) {
            Err(_) => parts.insert(0, text),
            Ok(index) if index < parts.len() => parts[index] = text,
            Ok(_) => parts.push(text),
        }
        Ok(parts.join(delimiter).into())
    }

    /// Follows the path from `depth` on into the YAML or JSON that the string `holder` contains.
    fn write_in_text(&self, holder: &mut Node, depth: usize) -> Result<bool> {
        let text = holder.text().clone();
        let options = self
            .files
            .parse_options(Location::default(), Dialect::Manifest);
        // The text is held as a tree, as events, and as JSON data or printed anew.
        let mut room = self.files.room_to_parse(&text, self.at)?;
        room.add(3 * room.bytes(), self.at)?;
        let is_json = text.trim_start().starts_with(['{', '[']);
        let parsed = weir_yaml::parse_first(&text, &options).and_then(|root| match is_json {
            true => Ok(root),
            false => weir_yaml::parse_as_written(&text, &options),
        });
        let Ok(mut root) = parsed else {
            return Ok(false);
        };
        if root.is_null() {
            return Ok(self.options.create && !text.trim().is_empty());
        }
        let set = &mut |field: &mut Node| {
            if field.kind() != Kind::Scalar {
                *field = self.value.clone();
                return Ok(());
            }
            let text = self.text_for(field)?;
            if text != *self.value.text() {
                let message = "Flux ignores `delimiter` and `index` for a field inside a string, and replaces all of it";
                self.files.unportable(self.at, message);
            }
            field.set_text(text);
            Ok(())
        };
        if !self.visit(&mut root, depth, set)? {
            return Ok(false);
        }
        room.add(self.files.meter.weigh(&root), self.at)?;
        let edited = if is_json {
            root.normalize(Quoting::Kept)
                .map(|root| go_json(root.to_json(), text.contains('\n') && text.contains("  ")))
        } else {
            weir_yaml::reprint(&root, &text, &options)
        };
        // kustomize loses the edit, and carries on, if the value does not fit the field's type.
        if let Ok(edited) = edited {
            holder.set_text(edited.trim());
            holder.at = self.at;
        }
        Ok(true)
    }
}
