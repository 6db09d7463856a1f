//! YAML as kustomize reads and prints it.
//!
//! [`decode`] turns bytes into text, [`parse`] turns text into [`Node`]s that know their file and
//! line, and [`print`] turns them back. Cloning a node shares its subtree; an edit copies only the
//! path to the change. [`documents`] and [`Document::events`] give byte spans to tools that edit
//! text in place.
//!
//! ```
//! let nodes = weir_yaml::parse("b: 0x10\na: 'yes'\n", &Default::default())?;
//! assert_eq!(nodes[0].to_json(), serde_json::json!({"a": "yes", "b": 16}));
//! assert_eq!(weir_yaml::print(&nodes[0], weir_yaml::KeyOrder::Kept), "b: 0x10\na: \"yes\"\n");
//! # Ok::<(), weir_yaml::Error>(())
//! ```

mod block;
mod comments;
mod compose;
mod document;
mod error;
mod event;
mod guard;
mod json;
mod node;
mod print;
mod quote;
mod reprint;
mod resolve;
mod trace;

pub use compose::{Dialect, Limits, ParseOptions};
pub use document::{Document, Parsed, decode, documents, parse, parse_first};
pub use error::{Error, Problem};
pub use event::{Event, EventKind};
pub use json::Quoting;
pub use node::{Entry, FileId, Kind, Location, Node, Size, Str, Style, Tag};
pub use print::{KeyOrder, print, print_for_digest, print_indented};
pub use reprint::{parse_as_written, reprint};
pub use trace::Trace;
