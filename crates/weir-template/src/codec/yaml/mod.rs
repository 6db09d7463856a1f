//! YAML, which Helm reads and writes by way of JSON.

mod compose;
mod quick;
mod scalar;
mod write;

pub(crate) use self::write::{write, write_pretty};
use crate::meter::{self, Limits, Metering};
use crate::value::Value;

/// How much to make of a document.
#[derive(Clone, Copy, Debug)]
pub struct ReadOptions {
    /// Whether whole numbers stay `int64`, where templates get floats.
    pub keeps_integers: bool,
    /// What is nested deeper than this many collections is checked, but may be left out.
    pub depth: usize,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            keeps_integers: false,
            depth: usize::MAX,
        }
    }
}

/// The first document of `text`: `yes` is true, a date is a string, and so is every key.
pub fn read_yaml(text: &str, options: ReadOptions) -> Result<Value, weir_yaml::Error> {
    // Brackets take a hundred times their text, so even a file of values needs a bound.
    let _outside_a_run = Metering::unless_running(Limits::default());
    match meter::with_stack(|| quick::read(text, options)) {
        Some(value) => Ok(value),
        None => read_yaml_slowly(text, options),
    }
}

/// What a field that must be text makes of a scalar, so that `1.10` is `1.1`. Null is empty.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::Nil => Some(String::new()),
        _ => Some(scalar::as_key(value)?.to_str().into_owned()),
    }
}

/// [`read_yaml`] by the full parser alone, for tests that hold the quick one against it.
#[doc(hidden)]
pub fn read_yaml_slowly(text: &str, options: ReadOptions) -> Result<Value, weir_yaml::Error> {
    meter::with_stack(|| compose::read(text, options))
}

/// The limit of the run that `error` stands for, if it stands for one.
pub(crate) fn limit_behind(error: &weir_yaml::Error) -> Option<meter::Limit> {
    let exceeded = || meter::lap().and(meter::room_for(usize::MAX)).err();
    (error.problem == compose::TOO_LARGE)
        .then(exceeded)
        .flatten()
}
