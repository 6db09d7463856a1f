//! An index, read in one pass into what a look-up needs and into JSON for Flux.
//!
//! Only one version of one chart is ever held as a tree. Nothing here knows the cache.

mod json;
mod listing;
mod schema;
mod tree;
mod value;

use std::io::{self, Write};

use listing::Listing;
pub(crate) use listing::{Charts, Listed};
use tree::Builder;
use value::Value;
use weir_yaml::{Document, Event, EventKind, ParseOptions, Style};

/// Why an index cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ParseError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    #[error(transparent)]
    Output(#[from] io::Error),
}

type Result<T> = std::result::Result<T, ParseError>;

/// The most memory that reading so many bytes takes, these included.
pub(crate) fn memory_for(bytes: usize) -> usize {
    // The text, the parser's copies of a long value, and the charts.
    4 * bytes + tree::room_for(bytes)
}

/// Reads YAML or JSON. Each attempt at it writes to a new output.
pub(crate) fn parse<W: Write>(
    bytes: &[u8],
    output: impl Fn() -> io::Result<W>,
) -> Result<(Charts, W)> {
    let invalid = |error: weir_yaml::Error| ParseError::Invalid(error.to_string());
    let text = weir_yaml::decode(bytes, Default::default()).map_err(invalid)?;
    let start = || Ok(Builder::new(Listing::new(output()?)?, bytes.len()));
    match text.trim_start().chars().next() {
        None => return Err(ParseError::Invalid("empty index.yaml file".into())),
        Some('<') => {
            return Err(ParseError::Invalid(
                "it is a web page, and not an index".into(),
            ));
        }
        // YAML is not quite a superset of JSON: it refuses the escapes of an emoji.
        Some('{') if json::is_valid(&text) => return json::feed(&text, start()?)?.finish(),
        Some(_) => {}
    }
    let step = |state: &mut Result<Builder<W>>, event| {
        if let Ok(builder) = state
            && let Err(error) = accept(builder, event)
        {
            *state = Err(error);
        }
    };
    let builder = Document::whole(&text).fold(&ParseOptions::default(), start, step);
    builder.map_err(invalid)??.finish()
}

fn accept(builder: &mut Builder<impl Write>, event: Event) -> Result<()> {
    let is_plain = event.style == Style::Plain && event.tag.is_none();
    match event.kind {
        EventKind::Scalar(text)
            if is_plain && matches!(&*text, "" | "~" | "null" | "Null" | "NULL") =>
        {
            builder.scalar(Value::Null, event.anchor)
        }
        EventKind::Scalar(text) => builder.scalar(Value::Text(text), event.anchor),
        EventKind::Alias(name) => builder.alias(&name),
        EventKind::ListStart => builder.open(Value::List(Vec::new()), event.anchor),
        EventKind::MapStart => builder.open(Value::Map(Vec::new()), event.anchor),
        EventKind::End => builder.close(),
    }
}
