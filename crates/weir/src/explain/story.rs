//! The words for what happened to an object's fields.

use serde_json::{Value, json};
use weir_build::Place;
use weir_fleet::{Built, Declared, ValueUse};
use weir_yaml::Node;

use super::fields::{self, Event};
use crate::style::{ASIDE, FAINT, STRONG, inert, paint};

/// In characters, of a value in a line of text, unless its field was asked for.
const LONGEST_VALUE: usize = 80;

pub(super) struct Story {
    pub(super) object: String,
    place: Option<Place>,
    pub(super) builder: Option<String>,
    cluster: Option<String>,
    fields: Vec<(String, Vec<Turn>)>,
    longest_value: usize,
}

/// An [`Event`], with its places.
struct Turn {
    /// The chart's value that it is about, unless it is about the field itself.
    subject: Option<String>,
    verb: &'static str,
    value: Option<Value>,
    /// The line that holds the new value.
    place: Option<Place>,
    /// What did it, unless that is the manifest itself.
    by: Option<String>,
    /// The line that asked for that.
    asked: Option<Place>,
    variables: Vec<(String, Option<Place>)>,
    /// The values that a template's line was made from.
    values: Vec<ValueUse>,
}

impl Story {
    pub(super) fn new(
        object: &Declared,
        builder: Option<String>,
        cluster: Option<String>,
        only: Option<&str>,
    ) -> Self {
        let id = object.object().identity();
        let mut followed = fields::follow(&object.object().history);
        followed
            .retain(|field| only.is_none_or(|path| field.is_at(path)) && field.section() != "sops");
        let tell = |field: fields::Field<'_>| {
            let is_secret = id.kind == "Secret"
                && (matches!(field.section(), "data" | "stringData")
                    || field.path().ends_with("/last-applied-configuration"));
            // Later passes may change a copy, which is no less secret then.
            let copied = field.events.iter().position(|event| {
                let may_copy = matches!(
                    event.revision.pass,
                    "ReplacementTransformer" | "RefVarTransformer" | "PatchTransformer"
                );
                (may_copy || object.built().release().is_some())
                    && event
                        .after
                        .is_some_and(|value| object.built().has_copied_secret(value.text()))
            });
            let turns = field.events.iter().enumerate().map(|(index, event)| {
                let is_copy = copied.is_some_and(|first| index >= first);
                Turn::new(event, object.built(), is_secret || is_copy)
            });
            let turns = Vec::from_iter(turns);
            let is_hidden = is_secret || copied.is_some();
            let values = turns.iter().take(1).flat_map(|turn| &turn.values);
            let earlier = values.flat_map(|value| Turn::of_value(value, object.built(), is_hidden));
            let mut all = Vec::from_iter(earlier.filter(|_| only.is_some()));
            all.extend(turns);
            let hidden = field
                .keys()
                .filter(|key| object.built().has_copied_secret(key));
            (
                hidden.fold(field.path(), |path, key| path.replace(key.as_str(), "***")),
                all,
            )
        };
        Self {
            object: object.name(),
            place: object.place(),
            builder,
            cluster,
            fields: followed.into_iter().map(tell).collect(),
            longest_value: only.map_or(LONGEST_VALUE, |_| usize::MAX),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    pub(super) fn to_text(&self) -> String {
        let mut text = paint(STRONG, &self.object);
        text.extend(
            self.place
                .iter()
                .map(|place| format!(", declared at {place}")),
        );
        text.extend(
            self.builder
                .iter()
                .map(|builder| format!(", built by {}", inert(builder))),
        );
        text.extend(
            self.cluster
                .iter()
                .map(|folder| format!(", in {}", inert(folder))),
        );
        text.push('\n');
        for (path, turns) in &self.fields {
            text += &format!("{}: {}", paint(STRONG, path), self.last_value(turns));
            match &turns[..] {
                [only] => {
                    text += &format!(
                        "  {}\n",
                        paint(FAINT, format_args!("# {}{}", only.whence(), only.agent()))
                    )
                }
                _ => {
                    text.push('\n');
                    text.extend(turns.iter().map(|turn| turn.to_text(self.longest_value)));
                }
            }
        }
        text
    }

    fn last_value(&self, turns: &[Turn]) -> String {
        let value = turns.last().and_then(|turn| turn.value.as_ref());
        value.map_or("(removed)".to_owned(), |it| shown(it, self.longest_value))
    }

    pub(super) fn to_page(&self) -> weir_ui::Origin {
        let turn = |turn: &Turn| weir_ui::Turn {
            place: turn.whence(),
            words: turn.words(self.longest_value),
        };
        let field = |(path, turns): &(String, Vec<Turn>)| weir_ui::Field {
            path: path.clone(),
            value: self.last_value(turns),
            turns: turns.iter().map(turn).collect(),
        };
        weir_ui::Origin {
            declared_at: self.place.as_ref().map(Place::to_string),
            cluster: self.cluster.clone(),
            fields: self.fields.iter().map(field).collect(),
        }
    }

    pub(super) fn to_json(&self) -> Value {
        let place = |place: &Option<Place>| place.as_ref().map(Place::to_string);
        let turn = |turn: &Turn| {
            let variables = turn
                .variables
                .iter()
                .map(|(name, at)| json!({"name": name, "at": place(at)}));
            json!({
                "action": turn.verb, "ofValue": turn.subject, "value": turn.value, "at": place(&turn.place),
                "by": turn.by, "askedAt": place(&turn.asked), "variables": Vec::from_iter(variables),
                "values": Vec::from_iter(turn.values.iter().map(|it| json!({"path": it.path, "at": place(&it.place)}))),
            })
        };
        let fields = self.fields.iter().map(|(path, turns)| json!({"path": path, "history": Vec::from_iter(turns.iter().map(turn))}));
        json!({
            "object": self.object, "declaredAt": place(&self.place), "builtBy": self.builder,
            "cluster": self.cluster, "fields": Vec::from_iter(fields),
        })
    }
}

fn shown(value: &Value, longest: usize) -> String {
    let text = match value {
        Value::String(text)
            if !text.is_empty()
                && !text.contains(char::is_control)
                && text.parse::<Value>().is_err() =>
        {
            text.clone()
        }
        other => inert(other),
    };
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// The field of a kustomization or a spec that users know a pass by.
fn agent(pass: &str) -> Option<&str> {
    Some(match pass {
        "resources" => return None,
        "Generator" => "the generator",
        "PatchTransformer" | "PatchStrategicMergeTransformer" | "PatchJson6902Transformer" => {
            "the patch"
        }
        "NamespaceTransformer" => "the namespace transformer",
        "PrefixTransformer" => "the namePrefix transformer",
        "SuffixTransformer" => "the nameSuffix transformer",
        "LabelTransformer" => "the labels transformer",
        "AnnotationsTransformer" => "the commonAnnotations transformer",
        "ReplicaCountTransformer" => "the replicas transformer",
        "ImageTagTransformer" => "the images transformer",
        "ReplacementTransformer" => "the replacements transformer",
        "HashTransformer" => "the hash of its content",
        "NameReferenceTransformer" => "the renaming of what it refers to",
        "RefVarTransformer" => "vars",
        "PostBuild" => "postBuild",
        "ReleaseMetadata" => "the HelmRelease's labels or commonMetadata",
        "CommonMetadata" => "the Kustomization's labels or commonMetadata",
        other => other,
    })
}

fn variables_in(value: Option<&Node>) -> Vec<&str> {
    let expressions = value.map_or("", |value| value.text()).split("${").skip(1);
    let names = expressions.filter_map(|rest| {
        rest.trim_start_matches('#')
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
    });
    let mut names: Vec<_> = names.collect();
    names.dedup();
    names
}

impl Turn {
    fn new(event: &Event<'_>, built: &Built, is_secret: bool) -> Self {
        let pass = event.revision.pass;
        let substituted = event.before.filter(|_| pass == "PostBuild" && !is_secret);
        let defined = |name: &str| {
            built
                .variables
                .defined
                .get(name)
                .and_then(|variable| variable.place.clone())
        };
        let variables: Vec<_> = variables_in(substituted)
            .into_iter()
            .map(|name| (name.to_owned(), defined(name)))
            .collect();
        let asked = built
            .place(event.revision.at)
            .filter(|_| pass != "PostBuild");
        // A pass that edits a value in place leaves it at its old line.
        let written = event
            .after
            .filter(|after| event.before.is_none_or(|before| before.at != after.at));
        let place = match pass {
            "PostBuild" => variables.iter().find_map(|(_, place)| place.clone()),
            "CommonMetadata" => asked.clone(),
            _ => written
                .and_then(|after| built.place(after.at))
                .or(asked.clone()),
        };
        let value = |node: &Node| match is_secret || node.text().starts_with("ENC[") {
            true => "***".into(),
            false => node.to_json(),
        };
        Self {
            subject: None,
            verb: match (event.before, event.after) {
                (None, _) => "set",
                (_, None) => "removed",
                (before, after) if before == after => "set again",
                _ => "changed",
            },
            value: event.after.map(value),
            by: agent(pass).map(str::to_owned),
            // All entries of `images` are one pass, which is placed at the first.
            asked: asked.filter(|asked| {
                !matches!(pass, "resources" | "ImageTagTransformer")
                    && Some(asked) != place.as_ref()
            }),
            place: place.or_else(|| built.place(event.after?.at)),
            variables,
            values: match (pass, event.after) {
                ("resources", Some(after)) => built.values_at(after.at),
                _ => Vec::new(),
            },
        }
    }

    /// How a value in a HelmRelease came to be, if that took more than its line.
    fn of_value(value: &ValueUse, built: &Built, is_secret: bool) -> Vec<Self> {
        let Some(release) = built.release().filter(|_| value.is_inline) else {
            return Vec::new();
        };
        let path = format!("spec.values.{}", value.path);
        let fields = fields::follow(&release.object().history);
        let changed = fields
            .iter()
            .filter(|it| it.events.len() > 1 && it.is_at(&path));
        let turn = |event: &Event<'_>| {
            let is_copy = event
                .after
                .is_some_and(|it| built.has_copied_secret(it.text()));
            Self {
                subject: Some(value.path.clone()),
                ..Self::new(event, release.built(), is_secret || is_copy)
            }
        };
        changed.flat_map(|it| &it.events).map(turn).collect()
    }

    fn whence(&self) -> String {
        self.place
            .as_ref()
            .map_or("(no line)".to_owned(), Place::to_string)
    }

    fn agent(&self) -> String {
        let variable = |(name, place): &(String, Option<Place>)| match place {
            Some(place) if Some(place) == self.place.as_ref() => format!("the variable {name}"),
            Some(place) => format!("the variable {name} of {place}"),
            None => format!("the variable {name}, which the repository does not set"),
        };
        let variables: Vec<_> = self.variables.iter().map(variable).collect();
        let asked = self
            .asked
            .as_ref()
            .map(|place| format!(" at {place}"))
            .unwrap_or_default();
        match &self.by {
            None if self.values.is_empty() => String::new(),
            None => {
                let value = |it: &ValueUse| match &it.place {
                    Some(place) => format!("the value {} of {place}", it.path),
                    None => format!("the chart's default for {}", it.path),
                };
                let values = Vec::from_iter(self.values.iter().map(value));
                inert(format_args!(" from {}", values.join(" and ")))
            }
            Some(by) if variables.is_empty() => format!(" by {by}{asked}"),
            Some(by) => format!(" by {by}, with {}", variables.join(" and ")),
        }
    }

    fn to_text(&self, longest: usize) -> String {
        format!(
            "  {}  {}\n",
            paint(ASIDE, self.whence()),
            self.words(longest)
        )
    }

    fn words(&self, longest: usize) -> String {
        let value = self
            .value
            .as_ref()
            .map(|value| format!(" to {}", shown(value, longest)))
            .unwrap_or_default();
        let subject = self
            .subject
            .as_ref()
            .map(|path| inert(format_args!("the value {path} ")));
        format!(
            "{}{}{value}{}",
            subject.unwrap_or_default(),
            self.verb,
            self.agent()
        )
    }
}
