//! Checks values against `values.schema.json`.
//!
//! The validator knows no limit, and compiles a whole schema in quadratic time. So the part of the
//! schema that the values can reach is first found and measured here, and only that is compiled.

mod patterns;
mod reach;

use std::fmt;

use boon::{CompileError, Compiler, ErrorKind, InstanceToken, Schemas, UrlLoader, ValidationError};
use serde_json::Value as Json;

use self::patterns::Patterns;

/// The schema's address, as Helm gives it.
const ADDRESS: &str = "file:///values.schema.json";
/// A schema up to this size is compiled whole, so that a mistake in any part of it is reported.
const WHOLE_BYTES: usize = 32 * 1024;
const LONGEST_ADDRESS: usize = 2048;
const MOST_VIOLATIONS: usize = 20;

/// Why values do not pass a schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SchemaError {
    /// The schema itself is wrong.
    #[error("the schema is invalid: {0}")]
    Invalid(String),
    /// It refers to another document.
    #[error(
        "the schema refers to {0}, and weir reads nothing outside the chart; skip the validation, or put that schema into this one"
    )]
    Outside(String),
    /// The check would cost too much.
    #[error("the check needs more than the limit of {0}")]
    Limit(&'static str),
    /// The values break these rules.
    #[error("the values do not meet the schema:{}", .0.iter().map(|it| format!("\n  {it}")).collect::<String>())]
    Violations(Vec<Violation>),
}

/// One rule that a value breaks. It does not quote the value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    /// The value's path, such as `image.pullSecrets[0]`. It is empty for the root.
    pub path: String,
    /// What is wrong.
    pub problem: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path.is_empty() {
            "at the top"
        } else {
            &self.path
        };
        write!(f, "{path}: {}", self.problem)
    }
}

pub(crate) struct Schema {
    document: Json,
    is_small: bool,
}

impl Schema {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, SchemaError> {
        let document = serde_json::from_slice(bytes)
            .map_err(|error| SchemaError::Invalid(error.to_string()))?;
        check_addresses(&document, 0)?;
        Ok(Self {
            document,
            is_small: bytes.len() <= WHOLE_BYTES,
        })
    }

    /// `prefix` is the path of `values` among all values.
    pub(crate) fn check(&self, values: &Json, prefix: &str) -> Result<(), SchemaError> {
        const STACK: usize = 16 << 20;
        stacker::maybe_grow(STACK / 4, STACK, || {
            let reached = reach::find(&self.document, values)?;
            if self.is_small {
                match validate(self.document.clone(), values, prefix) {
                    // That is a fault only if the values reach the reference.
                    Err(SchemaError::Outside(_)) => {}
                    verdict => return verdict,
                }
            }
            if reached.is_passed() {
                return Ok(());
            }
            validate(reached.copy()?, values, prefix)
        })
    }
}

fn validate(mut document: Json, values: &Json, prefix: &str) -> Result<(), SchemaError> {
    let patterns = Patterns::translate(&mut document)?;
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.use_loader(Box::new(NoOtherDocuments));
    compiler.add_resource(ADDRESS, document).map_err(unusable)?;
    let root = compiler.compile(ADDRESS, &mut schemas).map_err(unusable)?;
    match schemas.validate(values, root) {
        Err(error) if !is_only_rounding(&error) => Err(SchemaError::Violations(violations(
            &error, prefix, &patterns,
        ))),
        _ => Ok(()),
    }
}

/// The validator divides floats, and so holds that 0.3 is no multiple of 0.1. Helm's divides decimals.
fn is_only_rounding(error: &ValidationError<'_, '_>) -> bool {
    match &error.kind {
        ErrorKind::MultipleOf { got, want } => {
            got.as_f64().zip(want.as_f64()).is_some_and(|(got, want)| {
                let times = got / want;
                (times - times.round()).abs() <= 2.0 * f64::EPSILON * times.abs()
            })
        }
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => error.causes.iter().any(is_only_rounding),
        _ => !error.causes.is_empty() && error.causes.iter().all(is_only_rounding),
    }
}

/// Each anchor and reference copies the address that the `$id`s around it make up.
fn check_addresses(node: &Json, outer_length: usize) -> Result<(), SchemaError> {
    let own = node.get("$id").or(node.get("id")).and_then(Json::as_str);
    let length = outer_length + own.map_or(0, str::len);
    if length > LONGEST_ADDRESS {
        return Err(SchemaError::Limit("2 KiB for nested `$id`s"));
    }
    let fields = node.as_object().into_iter().flat_map(|it| it.values());
    fields
        .chain(node.as_array().into_iter().flatten())
        .filter(|it| it.is_object() || it.is_array())
        .try_for_each(|child| check_addresses(child, length))
}

struct NoOtherDocuments;

impl UrlLoader for NoOtherDocuments {
    fn load(&self, url: &str) -> Result<Json, Box<dyn std::error::Error>> {
        // Helm lets any value pass for a URN.
        if url.starts_with("urn:") {
            Ok(true.into())
        } else {
            Err("outside the chart".into())
        }
    }
}

fn unusable(error: CompileError) -> SchemaError {
    match error {
        CompileError::LoadUrlError { url, .. } | CompileError::UnsupportedUrlScheme { url } => {
            SchemaError::Outside(url)
        }
        CompileError::ValidationError { src, .. } => {
            let found = violations(&src, "", &Patterns::default());
            SchemaError::Invalid(found.first().map(Violation::to_string).unwrap_or_default())
        }
        other => SchemaError::Invalid(other.to_string().replace(ADDRESS, "")),
    }
}

fn violations(
    error: &ValidationError<'_, '_>,
    prefix: &str,
    patterns: &Patterns,
) -> Vec<Violation> {
    let (mut pending, mut found) = (vec![error], Vec::new());
    while let Some(error) = pending.pop().filter(|_| found.len() < MOST_VIOLATIONS) {
        if error.causes.is_empty() && is_only_rounding(error) {
            continue;
        }
        if !error.causes.is_empty() && !matches!(error.kind, ErrorKind::PropertyName { .. }) {
            // Of alternatives, those for another type say the least.
            let is_telling = |cause: &&ValidationError<'_, '_>| {
                !matches!(cause.kind, ErrorKind::Type { .. })
                    || cause.instance_location.tokens.len() > error.instance_location.tokens.len()
            };
            let is_choice = matches!(error.kind, ErrorKind::AnyOf | ErrorKind::OneOf(_))
                && error.causes.iter().any(|it| is_telling(&it));
            pending.extend(
                error
                    .causes
                    .iter()
                    .rev()
                    .filter(|cause| !is_choice || is_telling(cause)),
            );
            continue;
        }
        let mut path = prefix.to_owned();
        for token in &error.instance_location.tokens {
            path += &match token {
                InstanceToken::Prop(name) if name.contains(['.', '[', ' ']) => {
                    format!("[{name:?}]")
                }
                InstanceToken::Prop(name) if path.is_empty() => name.to_string(),
                InstanceToken::Prop(name) => format!(".{name}"),
                InstanceToken::Item(index) => format!("[{index}]"),
            };
        }
        let violation = Violation {
            path,
            problem: problem(&error.kind, patterns).chars().take(400).collect(),
        };
        if !found.contains(&violation) {
            found.push(violation);
        }
    }
    found.sort();
    found
}

/// The validator's own words quote the value in these cases, and it may be a secret.
fn problem(kind: &ErrorKind<'_, '_>, patterns: &Patterns) -> String {
    match kind {
        ErrorKind::Format { want, .. } => format!("must have the format {want}"),
        ErrorKind::Pattern { want, .. } => format!("must match {}", patterns.as_written(want)),
        ErrorKind::Minimum { want, .. } => format!("must be at least {want}"),
        ErrorKind::Maximum { want, .. } => format!("must be at most {want}"),
        ErrorKind::ExclusiveMinimum { want, .. } => format!("must be above {want}"),
        ErrorKind::ExclusiveMaximum { want, .. } => format!("must be below {want}"),
        ErrorKind::MultipleOf { want, .. } => format!("must be a multiple of {want}"),
        ErrorKind::FalseSchema | ErrorKind::Not => "is not allowed".to_owned(),
        other => other.to_string(),
    }
}
