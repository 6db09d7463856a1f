//! The subschemas that some value can meet, and a bound on the work of checking them.
//!
//! Every branch is followed, whether or not the validator would take it. A subschema that asks only
//! for types and members, and gets them from every value, is not worth compiling either.

use std::rc::Rc;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value as Json};
use url::Url;
use weir_template::regex_size;

use super::{ADDRESS, SchemaError};

const MOST_STEPS: usize = 2_000_000;
const MOST_SUBSCHEMAS: usize = 20_000;
const DEEPEST: usize = 400;

/// Keywords that hold no subschema and can make a check fail, or that name a schema.
const PLAIN: [&str; 28] = [
    "type",
    "enum",
    "const",
    "multipleOf",
    "maximum",
    "exclusiveMaximum",
    "minimum",
    "exclusiveMinimum",
    "maxLength",
    "minLength",
    "pattern",
    "format",
    "maxItems",
    "minItems",
    "uniqueItems",
    "maxContains",
    "minContains",
    "maxProperties",
    "minProperties",
    "required",
    "dependentRequired",
    "$ref",
    "$dynamicRef",
    "$recursiveRef",
    "$anchor",
    "$dynamicAnchor",
    "$recursiveAnchor",
    "$vocabulary",
];
const IDS: [&str; 3] = ["$id", "id", "$schema"];

type Result<T> = std::result::Result<T, SchemaError>;

/// A subschema, and the address against which its references are resolved.
type Located<'a> = (&'a Json, Rc<Url>);

pub(super) struct Reach<'a> {
    root: &'a Json,
    /// The subschemas that the validator must see.
    reached: HashSet<usize>,
    /// Those that a value has plainly passed. An empty one stands for each, unless it is reached too.
    passed: HashSet<usize>,
    /// Whole documents by their address, and anchors by that with their name. Made when needed.
    named: Option<HashMap<String, Vec<Located<'a>>>>,
    targets: HashMap<usize, Rc<[Located<'a>]>>,
    /// The references that are being followed, each with its value.
    open: Vec<(usize, usize)>,
    steps: usize,
}

fn identity(node: &Json) -> usize {
    std::ptr::from_ref(node).addr()
}

pub(super) fn find<'a>(root: &'a Json, values: &Json) -> Result<Reach<'a>> {
    let mut reach = Reach {
        root,
        reached: HashSet::new(),
        passed: HashSet::new(),
        named: None,
        targets: HashMap::new(),
        open: Vec::new(),
        steps: 0,
    };
    reach.check(root, &start()?, values, 0)?;
    Ok(reach)
}

fn start() -> Result<Rc<Url>> {
    Url::parse(ADDRESS)
        .map(Rc::new)
        .map_err(|error| SchemaError::Invalid(error.to_string()))
}

/// The address inside a schema, if its `$id` gives it one. It may have an anchor.
fn own_address(fields: &Map<String, Json>, base: &Url) -> Option<Url> {
    base.join(fields.get("$id").or(fields.get("id"))?.as_str()?)
        .ok()
}

fn without_fragment(mut url: Url) -> Rc<Url> {
    url.set_fragment(None);
    Rc::new(url)
}

/// Each node is filed with the address that holds outside it.
fn name_all<'a>(node: &'a Json, outer: &Rc<Url>, named: &mut HashMap<String, Vec<Located<'a>>>) {
    let Json::Object(fields) = node else {
        return node
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|item| name_all(item, outer, named));
    };
    let own = own_address(fields, outer);
    let inner = own.clone().map_or_else(|| outer.clone(), without_fragment);
    let anchor = |keyword| fields.get(keyword).and_then(Json::as_str);
    let names = [
        own.map(|url| url.as_str().trim_end_matches('#').to_owned()),
        anchor("$anchor")
            .or(anchor("$dynamicAnchor"))
            .map(|name| format!("{inner}#{name}")),
        // Which of these a dynamic reference means is known only as the check runs.
        (fields.contains_key("$dynamicAnchor") || fields.contains_key("$recursiveAnchor"))
            .then(String::new),
    ];
    for name in names.into_iter().flatten() {
        named.entry(name).or_default().push((node, outer.clone()));
    }
    fields
        .values()
        .for_each(|value| name_all(value, &inner, named));
}

/// Like [`Iterator::all`], but it goes on after a false one.
fn all<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> Result<bool>,
) -> Result<bool> {
    items
        .into_iter()
        .try_fold(true, |so_far, item| Ok(test(item)? && so_far))
}

/// For a keyword that has no subschema. False means only that it is not plain.
fn plainly_holds(keyword: &str, argument: &Json, value: &Json) -> bool {
    let has_type = |name: &Json| match value {
        Json::Null => name == "null",
        Json::Bool(_) => name == "boolean",
        Json::Number(number) => {
            name == "number"
                || name == "integer" && number.as_f64().is_some_and(|it| it.fract() == 0.0)
        }
        Json::String(_) => name == "string",
        Json::Array(_) => name == "array",
        Json::Object(_) => name == "object",
    };
    let is_beyond = |low: &Json, high: &Json| {
        !value.is_number()
            || low
                .as_f64()
                .zip(high.as_f64())
                .is_some_and(|(low, high)| low < high)
    };
    match (keyword, argument) {
        ("type", Json::Array(names)) => names.iter().any(has_type),
        ("type", name) => has_type(name),
        ("enum", Json::Array(members)) => members.contains(value),
        ("required", Json::Array(names)) => value.as_object().is_none_or(|fields| {
            names
                .iter()
                .all(|name| name.as_str().is_some_and(|name| fields.contains_key(name)))
        }),
        ("minimum", bound) => is_beyond(bound, value),
        ("maximum", bound) => is_beyond(value, bound),
        ("const", wanted) => wanted == value,
        ("pattern" | "format", _) => !value.is_string(),
        // Only the validator knows the address of each draft.
        ("$schema", _) => argument.as_str().and_then(boon::Draft::from_url).is_some(),
        _ => !PLAIN.contains(&keyword),
    }
}

impl<'a> Reach<'a> {
    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MOST_STEPS {
            Err(SchemaError::Limit("2,000,000 steps"))
        } else {
            Ok(())
        }
    }

    /// Whether the values pass with no need of the validator.
    pub(super) fn is_passed(&self) -> bool {
        !self.reached.contains(&identity(self.root))
    }

    /// For a subschema that is the only one to see its value, so that only its verdict counts.
    fn check(
        &mut self,
        schema: &'a Json,
        base: &Rc<Url>,
        value: &Json,
        depth: usize,
    ) -> Result<bool> {
        let passes = self.walk(schema, base, value, depth)?;
        if passes {
            &mut self.passed
        } else {
            &mut self.reached
        }
        .insert(identity(schema));
        Ok(passes)
    }

    /// For any other, which is kept even if it passes.
    fn apply(
        &mut self,
        schema: &'a Json,
        base: &Rc<Url>,
        value: &Json,
        depth: usize,
    ) -> Result<bool> {
        self.reached.insert(identity(schema));
        self.walk(schema, base, value, depth)
    }

    /// Whether `value` plainly passes. If not, the validator decides.
    fn walk(
        &mut self,
        schema: &'a Json,
        base: &Rc<Url>,
        value: &Json,
        depth: usize,
    ) -> Result<bool> {
        self.spend(1 + depth / 8)?;
        if depth > DEEPEST {
            return Err(SchemaError::Limit("400 levels of subschemas"));
        }
        let Json::Object(keywords) = schema else {
            return Ok(schema == true);
        };
        let base = &own_address(keywords, base).map_or_else(|| base.clone(), without_fragment);
        let (fields, items) = (
            value.as_object().into_iter().flatten(),
            value.as_array().into_iter().flatten(),
        );
        let length = value.as_str().map_or(0, str::len);
        let size = value.as_object().map_or(0, Map::len) + value.as_array().map_or(0, Vec::len);
        self.spend((keywords.len() + size + length / 16) / 16)?;
        let is_listed = |name: &String| {
            keywords
                .get("properties")
                .is_some_and(|it| it.get(name).is_some())
        };
        let (mut passes, next) = (true, depth + 1);
        for (keyword, argument) in keywords {
            let mut apply = |schema, value: &Json| self.apply(schema, base, value, next);
            passes &= match (keyword.as_str(), argument) {
                ("properties", Json::Object(schemas)) => all(fields.clone(), |(name, value)| {
                    schemas
                        .get(name)
                        .map_or(Ok(true), |it| self.check(it, base, value, next))
                })?,
                ("additionalProperties", _) => all(
                    fields.clone().filter(|(name, _)| !is_listed(name)),
                    |(_, value)| self.check(argument, base, value, next),
                )?,
                ("patternProperties", Json::Object(schemas)) => {
                    all(fields.clone(), |(_, value)| {
                        all(schemas.values(), |it| apply(it, value))
                    })?
                }
                ("unevaluatedProperties", _) => all(
                    fields.clone().filter(|(name, _)| !is_listed(name)),
                    |(_, value)| apply(argument, value),
                )?,
                ("propertyNames", _) => all(fields.clone(), |(name, _)| {
                    apply(argument, &name.as_str().into())
                })?,
                ("items" | "prefixItems", Json::Array(schemas)) => {
                    all(schemas.iter().zip(items.clone()), |(it, item)| {
                        apply(it, item)
                    })?
                }
                ("items", _) => all(items.clone(), |item| self.check(argument, base, item, next))?,
                ("additionalItems" | "unevaluatedItems", _) => {
                    all(items.clone(), |item| apply(argument, item))?
                }
                // It matters for an empty list too.
                ("contains", _) => all(items.clone().chain([&Json::Null]), |item| {
                    apply(argument, item)
                })
                .map(|_| false)?,
                ("allOf", Json::Array(schemas)) => all(schemas, |it| apply(it, value))?,
                ("anyOf", Json::Array(schemas)) => {
                    !all(schemas, |it| apply(it, value).map(|passes| !passes))?
                }
                ("oneOf", Json::Array(schemas)) => {
                    all(schemas, |it| apply(it, value)).map(|_| false)?
                }
                ("not" | "if" | "then" | "else", _) => apply(argument, value).map(|_| false)?,
                ("dependencies" | "dependentSchemas", Json::Object(schemas)) => {
                    all(schemas.values(), |it| apply(it, value))?
                }
                ("$ref" | "$dynamicRef" | "$recursiveRef", _) => self
                    .follow(keyword, argument, base, value, depth)
                    .map(|()| false)?,
                _ => {
                    self.spend(match (keyword.as_str(), argument) {
                        ("pattern", Json::String(pattern)) => {
                            regex_size(pattern).saturating_mul(length) / 4096
                        }
                        (_, Json::Array(members)) => members.len() / 16,
                        _ => 0,
                    })?;
                    plainly_holds(keyword, argument, value)
                }
            };
        }
        Ok(passes)
    }

    fn follow(
        &mut self,
        keyword: &str,
        reference: &'a Json,
        base: &Url,
        value: &Json,
        depth: usize,
    ) -> Result<()> {
        let visit = (identity(reference), identity(value));
        // The validator stops at a circle too.
        if self.open.contains(&visit) {
            return Ok(());
        }
        let targets = match self.targets.get(&visit.0) {
            Some(targets) => targets.clone(),
            None => self
                .resolve(
                    reference.as_str().unwrap_or_default(),
                    base,
                    keyword != "$ref",
                )?
                .into(),
        };
        self.targets.insert(visit.0, targets.clone());
        self.open.push(visit);
        targets
            .iter()
            .try_for_each(|(target, base)| self.apply(target, base, value, depth + 1).map(drop))?;
        self.open.pop();
        Ok(())
    }

    /// What is not found is left for the validator to report.
    fn resolve(
        &mut self,
        reference: &str,
        base: &Url,
        is_dynamic: bool,
    ) -> Result<Vec<Located<'a>>> {
        let (root, start) = (self.root, start()?);
        let named = self.named.get_or_insert_with(|| {
            let mut named = HashMap::from_iter([(ADDRESS.to_owned(), vec![(root, start.clone())])]);
            name_all(root, &start, &mut named);
            named
        });
        let Ok(url) = base.join(reference) else {
            return Ok(Vec::new());
        };
        let fragment = percent_decode_str(url.fragment().unwrap_or_default())
            .decode_utf8_lossy()
            .into_owned();
        let document = without_fragment(url);
        let known = |name: &str| named.get(name).into_iter().flatten().cloned();
        let mut targets: Vec<_> = match &*fragment {
            "" => known(document.as_str()).collect(),
            pointer if pointer.starts_with('/') => known(document.as_str())
                .filter_map(|it| descend(it, pointer))
                .collect(),
            anchor => known(&format!("{document}#{anchor}")).collect(),
        };
        targets.extend(known("").filter(|_| is_dynamic));
        let mut seen = HashSet::new();
        targets.retain(|(target, _)| seen.insert(identity(target)));
        self.spend(targets.len()).map(|()| targets)
    }

    /// The schema, less what no value reaches and less its descriptions.
    pub(super) fn copy(&self) -> Result<Json> {
        fn count(node: &Json) -> usize {
            let children = node
                .as_object()
                .into_iter()
                .flat_map(Map::values)
                .chain(node.as_array().into_iter().flatten());
            usize::from(node.is_object() || node.is_boolean()) + children.map(count).sum::<usize>()
        }
        let copy = self
            .copy_of(self.root)
            .filter(|copy| count(copy) <= MOST_SUBSCHEMAS);
        copy.ok_or(SchemaError::Limit("20,000 subschemas"))
    }

    /// `None` if nothing in `node` is reached.
    fn copy_of(&self, node: &Json) -> Option<Json> {
        let is_reached = self.reached.contains(&identity(node));
        match node {
            Json::Object(fields) => {
                let mut kept = Map::new();
                // Only a reference can need what is inside a subschema that was passed.
                let is_met = is_reached || self.passed.contains(&identity(node));
                for (key, value) in fields
                    .iter()
                    .filter(|_| is_reached || !is_met || self.named.is_some())
                {
                    let is_plain = is_reached && PLAIN.contains(&&**key);
                    kept.extend(
                        if is_plain {
                            Some(value.clone())
                        } else {
                            self.copy_of(value)
                        }
                        .map(|it| (key.clone(), it)),
                    );
                }
                if kept.is_empty() && !is_met {
                    return None;
                }
                let ids = IDS
                    .into_iter()
                    .filter_map(|key| fields.get_key_value(key))
                    .filter(|(_, id)| id.is_string());
                kept.extend(ids.map(|(key, id)| (key.clone(), id.clone())));
                Some(kept.into())
            }
            _ if is_reached || self.passed.contains(&identity(node)) => Some(node.clone()),
            Json::Array(items) => {
                let kept: Vec<_> = items.iter().map(|item| self.copy_of(item)).collect();
                let has_any = kept.iter().any(Option::is_some);
                has_any.then(|| {
                    kept.into_iter()
                        .map(|item| item.unwrap_or_else(|| Map::new().into()))
                        .collect()
                })
            }
            _ => None,
        }
    }
}

/// Follows a JSON pointer, and each `$id` on the way.
fn descend<'a>(start: Located<'a>, pointer: &str) -> Option<Located<'a>> {
    pointer
        .split('/')
        .skip(1)
        .try_fold(start, |(node, base), token| {
            let inner = node
                .as_object()
                .and_then(|fields| own_address(fields, &base));
            Some((
                node.pointer(&format!("/{token}"))?,
                inner.map_or(base, without_fragment),
            ))
        })
}
