//! The keys and values of an object, each with its place, in a form that survives the reordering
//! of lists and the API server's rewriting.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::redact::text_of;

const ITEM: &str = "\0*";

/// A place in an object.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Spot {
    /// The items of a list are told apart by their `name`.
    named: String,
    /// They are all alike.
    shape: String,
}

impl Spot {
    fn field(&self, key: &str) -> Self {
        Self {
            named: format!("{}\0.{key}", self.named),
            shape: format!("{}\0.{key}", self.shape),
        }
    }

    fn item(&self, name: &str) -> Self {
        Self {
            named: format!("{}{ITEM}{}", self.named, canonical(name)),
            shape: format!("{}{ITEM}", self.shape),
        }
    }

    pub(crate) fn names_an_item(&self) -> bool {
        (self.shape.strip_suffix("\0.name")).is_some_and(|above| above.ends_with(ITEM))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    Key(&'a str),
    /// A scalar.
    Value(&'a Value),
}

impl Part<'_> {
    pub(crate) fn text(self) -> String {
        match self {
            Self::Key(key) => key.to_owned(),
            Self::Value(value) => text_of(value),
        }
    }
}

type Visitor<'a> = dyn FnMut(&Spot, Part<'_>) -> Option<String> + 'a;

/// Replaces each part for which `visitor` gives a text. Places are those of the original.
pub(crate) fn visit(object: &mut Value, visitor: &mut Visitor<'_>) {
    visit_at(object, &Spot::default(), visitor);
}

fn visit_at(value: &mut Value, spot: &Spot, visitor: &mut Visitor<'_>) {
    match value {
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                let spot = spot.field(&key);
                let key = visitor(&spot, Part::Key(&key)).unwrap_or(key);
                visit_at(&mut field, &spot, visitor);
                fields.insert(key, field);
            }
        }
        Value::Array(items) => {
            for item in items {
                let spot = spot.item(item["name"].as_str().unwrap_or_default());
                visit_at(item, &spot, visitor);
            }
        }
        scalar => {
            if let Some(text) = visitor(spot, Part::Value(scalar)) {
                *scalar = text.into();
            }
        }
    }
}

/// All that any of some objects has.
#[derive(Default)]
pub(crate) struct Outline {
    shapes: HashSet<String>,
    values: HashMap<String, HashSet<String>>,
    /// The shapes that stand for all that is below them.
    wholes: HashSet<String>,
}

impl Outline {
    pub(crate) fn of<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut outline = Self::default();
        for object in objects {
            visit(&mut object.clone(), &mut |spot, part| {
                outline.shapes.insert(spot.shape.clone());
                if let Part::Value(value) = part {
                    let values = outline.values.entry(spot.named.clone()).or_default();
                    values.insert(canonical(&text_of(value)));
                }
                None
            });
        }
        outline
    }

    /// The fields that someone set, if the object can tell. Another version names them otherwise.
    pub(crate) fn of_managed_fields(live: &Value) -> Option<Self> {
        let entries = live["metadata"]["managedFields"].as_array()?;
        let mut outline = Self::default();
        for entry in entries {
            if entry["apiVersion"] != live["apiVersion"] {
                return None;
            }
            outline.add_fields(&entry["fieldsV1"], &Spot::default());
        }
        Some(outline).filter(|outline| !outline.shapes.is_empty())
    }

    fn add_fields(&mut self, tree: &Value, spot: &Spot) {
        let steps = tree.as_object().into_iter().flatten();
        for (step, below) in steps.filter(|(step, _)| *step != ".") {
            let field = step.strip_prefix("f:");
            let spot = field.map_or_else(|| spot.item(""), |key| spot.field(key));
            self.shapes.insert(spot.shape.clone());
            if below.as_object().is_none_or(|below| below.is_empty()) {
                self.wholes.insert(spot.shape.clone());
            }
            self.add_fields(below, &spot);
        }
    }

    pub(crate) fn has(&self, spot: &Spot, part: Part<'_>) -> bool {
        match part {
            Part::Key(_) => self.shapes.contains(&spot.shape),
            Part::Value(value) => (self.values.get(&spot.named))
                .is_some_and(|values| values.contains(&canonical(&text_of(value)))),
        }
    }

    pub(crate) fn has_value_at(&self, spot: &Spot) -> bool {
        self.values.contains_key(&spot.named)
    }

    pub(crate) fn covers(&self, spot: &Spot) -> bool {
        let mut above = (spot.shape.match_indices('\0')).map(|(end, _)| &spot.shape[..end]);
        self.shapes.contains(&spot.shape) || above.any(|shape| self.wholes.contains(shape))
    }
}

/// One text for all the forms of a quantity, and for a generated name whatever its hash, which
/// differs between ciphertext and plain text.
pub(crate) fn canonical(text: &str) -> String {
    let is_hash =
        |end: &str| end.len() == 10 && end.chars().all(|c| "2456789bcdfghkmt".contains(c));
    match (text.rsplit_once('-'), quantity(text)) {
        (Some((name, end)), _) if is_hash(end) => format!("{name}-\0"),
        (_, Some(nanos)) => format!("\0{nanos}"),
        _ => text.to_owned(),
    }
}

/// In billionths, which is as fine as Kubernetes goes.
fn quantity(text: &str) -> Option<u128> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = text.split_at(end.unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let power = |units: &[&str]| (0..).zip(units).find(|(_, it)| **it == unit).map(|it| it.0);
    let unit = match power(&["n", "u", "m", "", "k", "M", "G", "T", "P"]) {
        Some(power) => 1000u128.pow(power),
        None => 1_000_000_000 * 1024u128.pow(power(&["", "Ki", "Mi", "Gi", "Ti", "Pi"])?),
    };
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let scaled = digits.checked_mul(unit)?;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    scaled.is_multiple_of(divisor).then(|| scaled / divisor)
}
