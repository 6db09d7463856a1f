//! The ValueAddTransformer, which sets a field or inserts a part into the path that it holds.

use weir_object::Target;
use weir_yaml::{Kind, Location, Node, Tag};

use super::field_path::{self, Step};
use super::namespace;
use super::pass::{Pass, selector};
use crate::fault::{Cause, Result, require, require_kind};
use crate::fields::split_escaped;
use crate::paths;
use crate::settings::{self, Located, Mode, Text, settings};

settings! {
    struct Settings {
        value: String,
        targets: Vec<Located<Field>>,
        target_file_path: Text,
    }

    struct Field {
        selector: Target,
        field_path: String,
        file_path_position: i64,
    }
}

pub(crate) fn run(pass: &mut Pass<'_>, mut settings: Settings) -> Result<()> {
    if !settings.target_file_path.is_empty() {
        let more: Settings = settings::read(
            &pass
                .files
                .settings(pass.directory, &settings.target_file_path)?,
            Mode::LENIENT,
        )?;
        settings.targets.extend(more.targets);
    }
    require(
        !settings.targets.is_empty(),
        pass.at,
        "the transformer needs `targets`",
    )?;
    let value = Some(settings.value.trim())
        .filter(|value| !value.is_empty())
        .unwrap_or(paths::file_name(&pass.directory.path));
    let meter = &pass.files.meter;
    for field in &settings.targets {
        meter.check()?;
        let steps: Vec<Step> = split_escaped(&field.field_path, '/')
            .iter()
            .map(|part| Step::new(part))
            .collect();
        require(
            !field.field_path.is_empty() && steps.len() <= pass.files.options.limits.yaml.depth,
            field.at,
            "the target needs a usable `fieldPath`",
        )?;
        let position = usize::try_from(field.file_path_position)
            .map_err(|_| Cause::Invalid("`filePathPosition` cannot be negative").at(field.at))?;
        let namespaces =
            namespace::Setter::new(value, &[], namespace::Rules::default(), field.at, meter);
        for slot in pass
            .resources
            .select(&selector(&field.selector, field.at)?, pass.types)
        {
            pass.resources.edit(slot, pass.types, meter, |resource| {
                if field.field_path == "metadata/namespace" {
                    return namespaces.apply(&mut resource.node, pass.types);
                }
                let Some(scalar) = reach(&mut resource.node, &steps, field.at) else {
                    return Ok(());
                };
                require_kind(scalar, Kind::Scalar)?;
                let text = position.checked_sub(1).map_or(value.to_owned(), |index| {
                    with_part(scalar.text(), index, value)
                });
                *scalar = Node::scalar(text, Tag::Str)
                    .written_like(scalar)
                    .located(field.at);
                Ok(())
            })?;
        }
    }
    Ok(())
}

fn reach<'a>(node: &'a mut Node, steps: &[Step], at: Location) -> Option<&'a mut Node> {
    let Some((step, rest)) = steps.split_first() else {
        return Some(node);
    };
    let exists = step.get(node).is_some() || matches!(step, Step::Index(_));
    let child = if exists {
        step.get_mut(node)
    } else {
        step.create_in(node, field_path::fresh(rest, Kind::Scalar, at))
    };
    reach(child?, rest, at)
}

fn with_part(path: &str, index: usize, part: &str) -> String {
    let mut parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    parts.insert(index.min(parts.len()), part);
    paths::join(
        if path.starts_with('/') { "/" } else { "" },
        &parts.join("/"),
    )
}
