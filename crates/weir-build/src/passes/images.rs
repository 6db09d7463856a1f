use std::collections::BTreeSet;

use weir_object::Pattern;
use weir_object::spelling::{nearest, suggestion};
use weir_patch::CONTAINER_LISTS;
use weir_yaml::{Kind, Node, Str};

use super::pass::Pass;
use crate::config::Image;
use crate::fault::{Cause, Result, require_kind};
use crate::fields::{self, FieldSpec, set_string};
use crate::meter::Meter;
use crate::settings::Located;
use crate::warning::WarningKind;

pub(crate) fn run(
    pass: &mut Pass<'_>,
    images: &[&Located<Image>],
    fields: &[FieldSpec],
) -> Result<()> {
    let meter = &pass.files.meter;
    let _room = meter.borrow_for_patterns(images.iter().map(|image| &*image.name), pass.at)?;
    let rules: Vec<Rule<'_>> = images
        .iter()
        .map(|image| Rule::new(image))
        .collect::<Result<_>>()?;
    let mut unmatched = BTreeSet::from_iter(0..rules.len());
    let mut others = BTreeSet::new();
    for resource in pass.resources.iter_mut_keeping_names() {
        if resource.id().kind == "CustomResourceDefinition" {
            continue;
        }
        resource.folding.show_images(&mut resource.node);
        resource.folding.show(&mut resource.node, fields, None);
        let mut present = images_in(&mut resource.node, fields, meter)?;
        for (place, rule) in rules.iter().enumerate() {
            meter.check()?;
            if present.iter().any(|image| rule.matches(image)) {
                unmatched.remove(&place);
                edit_images(&mut resource.node, fields, meter, &mut |image| {
                    rule.apply(image)
                })?;
                present = images_in(&mut resource.node, fields, meter)?;
            }
        }
        if pass.files.options.warns_of_images {
            others.extend(present);
        }
    }
    for place in unmatched
        .into_iter()
        .filter(|_| pass.files.options.warns_of_images)
    {
        let (image, names) = (images[place], others.iter().map(|it| split(it).0));
        let is_longer = |name: &&str| {
            name.rsplit_once('/')
                .is_some_and(|it| image.name.rsplit('/').next() == Some(it.1))
        };
        let meant = nearest(&image.name, names.clone()).or_else(|| names.clone().find(is_longer));
        let message = format!(
            "no container has the image `{}`{}",
            image.name,
            suggestion(meant)
        );
        pass.files
            .warn(image.at, WarningKind::UnmatchedImage, message);
    }
    Ok(())
}

fn images_in(object: &mut Node, fields: &[FieldSpec], meter: &Meter) -> Result<Vec<Str>> {
    let mut found = Vec::new();
    edit_images(object, fields, meter, &mut |image| {
        found.push(image.text().clone());
        require_kind(image, Kind::Scalar)
    })?;
    Ok(found)
}

/// Edits the image of every container, at any depth, and then `fields`. As in kustomize, an image
/// that both reach is edited twice.
fn edit_images(
    object: &mut Node,
    fields: &[FieldSpec],
    meter: &Meter,
    edit: &mut dyn FnMut(&mut Node) -> Result<()>,
) -> Result<()> {
    if let Some(edited) =
        with_containers_edited(object, &mut |image| meter.edit(image, &mut *edit))?
    {
        *object = edited;
    }
    fields::edit_all(fields, object, None, meter, edit)
}

fn with_containers_edited(
    node: &Node,
    edit: &mut dyn FnMut(&mut Node) -> Result<()>,
) -> Result<Option<Node>> {
    let mut edited = node.map_children(|child| {
        if child.kind() == Kind::Scalar {
            Ok(None)
        } else {
            with_containers_edited(child, edit)
        }
    })?;
    for key in CONTAINER_LISTS {
        if node.get(key).is_none_or(|list| list.kind() != Kind::List) {
            continue;
        }
        let list = edited.get_or_insert_with(|| node.clone()).get_mut(key);
        for container in list.and_then(Node::items_mut).into_iter().flatten() {
            require_kind(container, Kind::Map)?;
            container.get_mut("image").map_or(Ok(()), &mut *edit)?;
        }
    }
    Ok(edited)
}

struct Rule<'a> {
    image: &'a Located<Image>,
    /// kustomize reads the name as a regular expression. Most have nothing special in them but dots.
    pattern: Option<Pattern>,
}

impl<'a> Rule<'a> {
    fn new(image: &'a Located<Image>) -> Result<Self> {
        let is_plain = image
            .name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"./:@_-".contains(&byte));
        let compile = || {
            Pattern::anywhere(&format!(
                "^{}(:[a-zA-Z0-9_.{{}}-]*)?(@sha256:[a-zA-Z0-9_.{{}}-]*)?$",
                image.name
            ))
        };
        let pattern = (!is_plain)
            .then(compile)
            .transpose()
            .map_err(|error| Cause::Selector(error).at(image.at))?;
        Ok(Self { image, pattern })
    }

    fn matches(&self, reference: &str) -> bool {
        if let Some(pattern) = &self.pattern {
            return pattern.matches(reference);
        }
        let Some((name, rest)) = reference.split_at_checked(self.image.name.len()) else {
            return false;
        };
        if !matches!(rest.as_bytes(), [] | [b':' | b'@', ..]) {
            return false;
        }
        let is_word = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.{}-".contains(&byte))
        };
        self.image
            .name
            .bytes()
            .zip(name.bytes())
            .all(|(wanted, found)| wanted == found || wanted == b'.')
            && {
                let (tag, digest) = rest.split_once("@sha256:").unwrap_or((rest, ""));
                is_word(tag.strip_prefix(':').unwrap_or(tag)) && is_word(digest)
            }
    }

    fn apply(&self, node: &mut Node) -> Result<()> {
        if !self.matches(node.text()) {
            return Ok(());
        }
        let Image {
            new_name,
            new_tag,
            tag_suffix,
            digest: new_digest,
            ..
        } = &self.image.value;
        let (name, tag, digest) = split(node.text());
        let (tag, digest) = if !new_tag.is_empty() || !new_digest.is_empty() {
            (new_tag.clone(), new_digest.as_str())
        } else {
            (
                format!("{tag}{tag_suffix}"),
                if tag_suffix.is_empty() { digest } else { "" },
            )
        };
        let mut reference = if new_name.is_empty() {
            name.to_owned()
        } else {
            new_name.clone()
        };
        for (separator, part) in [(":", tag.as_str()), ("@", digest)] {
            if !part.is_empty() {
                reference = reference + separator + part;
            }
        }
        set_string(node, reference, self.image.at)
    }
}

/// The name, tag and digest of an image. A colon before the first slash starts a port.
fn split(reference: &str) -> (&str, &str, &str) {
    let host = reference.find('/').unwrap_or(0);
    let cut = |text: &'_ str, separator| {
        text[host..]
            .find(separator)
            .map_or(text.len(), |found| host + found)
    };
    let (tagged, digest) = reference.split_at(cut(reference, '@'));
    let (name, tag) = tagged.split_at(cut(tagged, ':'));
    (
        name,
        tag.get(1..).unwrap_or_default(),
        digest.get(1..).unwrap_or_default(),
    )
}
