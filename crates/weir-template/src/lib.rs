//! Go's template language, with Sprig's and Helm's functions, as a tenant's program.
//!
//! A [`Template`] is parsed once and can then be shared between threads. A [`Run`] executes
//! templates on [`Value`]s, which follow Go's types, within [`Limits`]. All that it learns of the
//! world comes through a [`Host`].
//!
//! ```
//! use weir_template::{Limits, Offline, Run, Template, Value};
//!
//! let template = Template::parse("{{ .name | upper }}".into(), "greeting")?;
//! let mut run = Run::new(&Offline, Limits::default());
//! run.add("greeting", &template)?;
//! let data = Value::from_json(&serde_json::json!({"name": "world"}));
//! assert_eq!(run.execute("greeting", data)?.text, b"WORLD");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod codec;
mod error;
mod functions;
mod go;
mod host;
mod meter;
mod run;
mod syntax;
mod value;

pub use codec::json::{JsonError, read_json_prefix};
pub use codec::yaml::{ReadOptions, read_yaml, read_yaml_slowly, scalar_text};
pub use error::{Cause, Details, Error, Inclusion, Place};
pub use go::float;
pub use go::regex::{regex_size, translate_regex};
pub use host::{Host, Offline, Query};
pub use meter::{Limit, Limits, check_limits};
pub use run::{Origin, Output, Run};
pub use syntax::Template;
pub use value::{Capabilities, IntKind, List, ListKind, Map, MapKind, Object, Text, Value};
