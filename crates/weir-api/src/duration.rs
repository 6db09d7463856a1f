use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A length of time that is read and printed as Go does, such as `9m30s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub std::time::Duration);

/// Go counts nanoseconds in an `i64`.
const LONGEST: std::time::Duration = std::time::Duration::from_nanos(i64::MAX as u64);

/// Text that is not a duration.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a duration between 0s and 292 years, such as 30s or 1h30m")]
pub struct InvalidDuration(String);

impl FromStr for Duration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.parse::<kube::core::Duration>().ok();
        parsed
            .filter(|duration| !text.is_empty() && !duration.is_negative())
            .map(|duration| Self(duration.into()))
            .filter(|duration| duration.0 <= LONGEST)
            .ok_or_else(|| InvalidDuration(text.to_owned()))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        if self.0.is_zero() {
            return f.write_str("0s");
        }
        if seconds >= 3600 {
            write!(f, "{}h", seconds / 3600)?;
        }
        if seconds >= 60 {
            write!(f, "{}m", seconds / 60 % 60)?;
        }
        // Below a minute the standard library's form is Go's. Above, the rest is always in seconds.
        match std::time::Duration::new(seconds % 60, self.0.subsec_nanos()) {
            rest if seconds >= 60 => write!(f, "{}s", rest.as_nanos() as f64 / 1e9),
            rest => write!(f, "{rest:?}"),
        }
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Duration {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"})
    }
}

#[cfg(test)]
mod tests {
    use super::Duration;

    #[test]
    fn prints_as_go_does() {
        for (text, printed) in [
            ("0s", "0s"),
            ("570s", "9m30s"),
            ("5m", "5m0s"),
            ("1.5h", "1h30m0s"),
            ("1m500ms", "1m0.5s"),
            ("1500ms", "1.5s"),
            ("0.25ms", "250µs"),
            ("12.345678ms", "12.345678ms"),
        ] {
            assert_eq!(text.parse::<Duration>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        let huge = format!("{}h", "9".repeat(400));
        for text in ["", "5", "m", "1d", "-1s", "1..s", "2562048h", &huge] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
