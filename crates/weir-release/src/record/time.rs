use std::fmt;

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The start of the year 1, by which Go means no time at all.
const GO_ZERO: Timestamp = Timestamp::constant(-62_135_596_800, 0);

/// An instant, with the offset of whoever wrote it, since that is part of a record's digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    timestamp: Timestamp,
    offset: Offset,
}

impl Time {
    /// The instant.
    pub fn timestamp(self) -> Timestamp {
        self.timestamp
    }

    /// Reads RFC 3339.
    pub(super) fn parse(text: &str) -> Option<Self> {
        Some(Self {
            timestamp: text.parse().ok()?,
            offset: Pieces::parse(text).ok()?.to_numeric_offset()?,
        })
    }

    /// Helm 3 writes `""` for no time.
    pub(super) fn or_none<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Self>, D::Error> {
        match Option::<String>::deserialize(json)?.filter(|text| !text.is_empty()) {
            None => Ok(None),
            Some(text) => {
                let time = Self::parse(&text).ok_or_else(|| de::Error::custom("not a time"))?;
                Ok((time.timestamp != GO_ZERO).then_some(time))
            }
        }
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self {
            timestamp,
            offset: Offset::UTC,
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            Offset::UTC => write!(f, "{}", self.timestamp),
            offset => write!(f, "{}", self.timestamp.display_with_offset(offset)),
        }
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
