//! `postBuild`: each object is printed, has its variables expanded as text, and is read again.

use std::collections::BTreeSet;

use foldhash::HashMap;
use weir_object::spelling::nearest;
use weir_yaml::{Dialect, KeyOrder, Kind, Location, Node, Quoting};

use super::expand::Expander;
use super::overlay::{PostBuild, Strategy};
use super::placing::placed_like;
use crate::error::Class;
use crate::fault::{Cause, Result, SubstitutionError};
use crate::files::Files;
use crate::resource::Resource;
use crate::warning::WarningKind;

const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// More would not fit into a message.
const MOST_NAMED: usize = 12;

pub(super) struct Variables<'a> {
    values: HashMap<&'a str, String>,
    invalid_name: Option<&'a str>,
    allow_unset: bool,
    keep_unset: bool,
    hidden: &'a BTreeSet<String>,
    secret: &'a BTreeSet<String>,
    /// Those that must be set and are not, in their order, as a message may name them.
    unset: Vec<String>,
    /// Where the first of those is.
    first_unset: Option<(Location, Class)>,
}

impl<'a> Variables<'a> {
    /// `None` if nothing is to be substituted.
    pub(super) fn new(post_build: &'a PostBuild) -> Option<Self> {
        let given = post_build
            .substitute_from
            .iter()
            .chain(&post_build.substitute);
        let is_valid = |name: &str| {
            !name.is_empty()
                && !name.starts_with(|c: char| c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let invalid_name = given
            .clone()
            .map(|(name, _)| name.as_str())
            .find(|name| !is_valid(name));
        let values: HashMap<_, _> = given
            .map(|(name, value)| (name.as_str(), value.replace('\n', "")))
            .collect();
        let is_wanted = !values.is_empty() || post_build.substitute_strategy == Strategy::Always;
        is_wanted.then_some(Self {
            values,
            invalid_name,
            allow_unset: post_build.allow_unset,
            keep_unset: post_build.keep_unset,
            hidden: &post_build.hidden,
            secret: &post_build.secret,
            unset: Vec::new(),
            first_unset: None,
        })
    }

    /// Once all objects are through, names every variable that they lack.
    pub(super) fn require_all_set(self) -> Result<()> {
        let Some((at, class)) = self.first_unset else {
            return Ok(());
        };
        let mut names =
            Vec::from_iter(self.unset.iter().take(MOST_NAMED).map(|name| {
                match nearest(name, self.values.keys().copied()) {
                    Some(meant) => format!("\"{name}\" (did you mean `{meant}`?)"),
                    None => format!("\"{name}\""),
                }
            }));
        names.extend((self.unset.len() > MOST_NAMED).then(|| "and more".to_owned()));
        let cause = Cause::Substitution(SubstitutionError::Unset(names.join(", ")));
        Err(cause.at(at).classed(class))
    }

    /// `text` with its variables expanded, if all of them can be.
    pub(super) fn expand_text(&self, files: &Files<'_>, text: &str) -> Option<String> {
        let room = files.meter.borrow(text.len(), Location::default()).ok()?;
        let mut expander = Expander::new(&self.values, files.options.limits.file_bytes, room);
        let expanded = expander.expand(text).ok()?;
        expander.unset.is_empty().then_some(expanded)
    }

    pub(super) fn substitute(
        &mut self,
        files: &Files<'_>,
        resource: &mut Resource,
        decrypted: bool,
    ) -> Result<()> {
        if ["labels", "annotations"]
            .iter()
            .any(|section| resource.metadata(section, OPT_OUT) == Some("disabled"))
        {
            return Ok(());
        }
        let class = || {
            Class::PostBuild(
                if decrypted {
                    resource.id().kind
                } else {
                    resource.id().name
                }
                .to_owned(),
            )
        };
        if let Some(name) = self.invalid_name {
            return Err(
                Cause::Substitution(SubstitutionError::InvalidName(name.to_owned()))
                    .at(Location::default())
                    .classed(class()),
            );
        }
        if find_text(&resource.node, "$").is_some() {
            let mut unset = Vec::new();
            let expanded = self.expanded(files, resource, decrypted, &mut unset);
            if let Some((_, at)) = unset.first() {
                self.first_unset.get_or_insert_with(|| (*at, class()));
                for (name, _) in unset {
                    if self.unset.len() <= MOST_NAMED && !self.unset.contains(&name) {
                        self.unset.push(name);
                    }
                }
                return Ok(());
            }
            let expanded = expanded.map_err(|fault| fault.classed(class()))?;
            let options = files.options;
            if options.trace_substitution && !options.trace {
                resource.note(files, "Build", resource.at);
            }
            resource.node = placed_like(expanded, &resource.node);
            if options.trace || options.trace_substitution {
                resource.note(files, "PostBuild", resource.at);
            }
        }
        Ok(())
    }

    /// `unset` gets the variables that must be set and are not.
    fn expanded(
        &self,
        files: &Files<'_>,
        resource: &Resource,
        decrypted: bool,
        unset: &mut Vec<(String, Location)>,
    ) -> Result<Node> {
        let text = weir_yaml::print(&resource.node, KeyOrder::Sorted);
        // The line in the user's file of the expression at `offset` in the printed text.
        let locate = |offset: usize| {
            let word = text[offset..]
                .split(|c: char| c.is_whitespace() || "'\"\\".contains(c))
                .next()
                .unwrap_or_default();
            find_text(
                &resource.node,
                word.split_inclusive('}').next().unwrap_or_default(),
            )
            .unwrap_or(resource.at)
        };
        // What looks like a variable in a decrypted value may be part of a password.
        let shown = |name: &str, at: Location| {
            if decrypted || files.is_decrypted(at.file) {
                "(in decrypted text)".to_owned()
            } else {
                name.to_owned()
            }
        };

        let room = files.meter.borrow(text.len(), resource.at)?;
        let mut expander = Expander::new(&self.values, files.options.limits.file_bytes, room);
        (expander.keep_unset, expander.hidden) = (self.keep_unset, Some(self.hidden));
        expander.secret = Some(self.secret);
        let outcome = expander.expand(&text);
        files.note_secrets(expander.reshaped.iter().map(Into::into));
        for (name, offset) in &expander.unset {
            let at = locate(*offset);
            if !self.allow_unset {
                unset.push((shown(name, at), at));
                if unset.len() > MOST_NAMED {
                    break;
                }
                continue;
            }
            files.warn(
                at,
                WarningKind::UnsetVariable(shown(name, at)),
                format!(
                    "the variable \"{}\" is not set{}",
                    shown(name, at),
                    if self.keep_unset {
                        ""
                    } else {
                        ", and becomes empty text"
                    }
                ),
            );
        }
        let expanded =
            outcome.map_err(|(error, offset)| Cause::Substitution(error).at(locate(offset)))?;
        let mut room = files.room_to_parse(&expanded, resource.at)?;
        let read = weir_yaml::parse_first(
            &expanded,
            &files.parse_options(Location::default(), Dialect::Kubectl),
        );
        match read.and_then(|root| root.normalize(Quoting::Kept)) {
            Ok(root) if root.kind() == Kind::Map => room
                .add(files.meter.weigh(&root), resource.at)
                .map(|()| root),
            Ok(_) => Err(Cause::Substitution(SubstitutionError::NotYaml).at(resource.at)),
            Err(error) => {
                // Values have no line breaks, so the lines of the two texts correspond.
                let through_line: usize = text
                    .split_inclusive('\n')
                    .take(error.at.line as usize)
                    .map(str::len)
                    .sum();
                let at = text[..through_line].rfind("${").map_or(resource.at, locate);
                Err(Cause::Substitution(SubstitutionError::NotYaml).at(at))
            }
        }
    }
}

/// Where the first key or value that contains `needle` is.
fn find_text(node: &Node, needle: &str) -> Option<Location> {
    if node.text().contains(needle) {
        return Some(node.at);
    }
    let fields = node
        .entries()
        .iter()
        .flat_map(|entry| [&entry.key, &entry.value]);
    node.items()
        .iter()
        .chain(fields)
        .find_map(|child| find_text(child, needle))
}
