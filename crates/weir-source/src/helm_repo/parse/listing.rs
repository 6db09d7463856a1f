//! The versions that Helm accepts: kept for look-ups, and written as JSON.

use std::collections::HashMap;
use std::io::{self, Write};

use jiff::Timestamp;
use weir_object::semver::Version;

use super::schema::{self, HEADER, VERSION};
use super::value::Value;
use super::{ParseError, Result};

/// Of charts and versions together. The largest public indexes have a tenth of it.
const MOST_ENTRIES: usize = 500_000;

pub(crate) type Charts = HashMap<Box<str>, Chart>;

#[derive(Default)]
pub(crate) struct Chart {
    /// In the order of the index.
    pub(crate) versions: Vec<Listed>,
    /// How many more there are that Helm drops.
    pub(crate) invalid: usize,
}

/// What a look-up needs of one version.
pub(crate) struct Listed {
    /// Only if it is not the name that the version is listed under.
    pub(crate) name: Option<Box<str>>,
    pub(crate) version: Box<str>,
    /// The first one, or nothing.
    pub(crate) url: Box<str>,
    /// Only if it is a SHA-256.
    pub(crate) digest: Option<[u8; 32]>,
    pub(crate) created: Option<Timestamp>,
}

pub(super) struct Listing<W> {
    output: W,
    charts: Charts,
    /// The one that is being read.
    chart: Chart,
    entries: usize,
}

impl<W: Write> Listing<W> {
    pub(super) fn new(mut output: W) -> Result<Self> {
        output.write_all(br#"{"entries":{"#)?;
        Ok(Self {
            output,
            charts: Charts::new(),
            chart: Chart::default(),
            entries: 0,
        })
    }

    /// One that Helm would drop is dropped.
    pub(super) fn version(&mut self, chart: &str, value: &Value) -> Result<()> {
        if !is_valid(value) {
            self.chart.invalid += 1;
            return Ok(());
        }
        match self.chart.versions.is_empty() {
            true => self.start_chart(chart)?,
            false => self.output.write_all(b",")?,
        }
        self.count()?;
        self.write(&VERSION.of(value))?;
        let (name, digest) = (value.get("name").text(), value.get("digest").text());
        let url = value.get("urls").items().first();
        self.chart.versions.push(Listed {
            name: (name != chart).then(|| name.into()),
            version: value.get("version").text().into(),
            url: url.map_or("", Value::text).into(),
            digest: hex::FromHex::from_hex(digest.strip_prefix("sha256:").unwrap_or(digest)).ok(),
            created: schema::time(value.get("created")),
        });
        Ok(())
    }

    /// Ends a chart with its `last` versions. It replaces an earlier one of that name.
    pub(super) fn end_chart(&mut self, chart: &str, last: &[Value]) -> Result<()> {
        last.iter()
            .try_for_each(|value| self.version(chart, value))?;
        if self.chart.versions.is_empty() {
            self.start_chart(chart)?;
        }
        self.output.write_all(b"]")?;
        self.chart.versions.shrink_to_fit();
        self.charts
            .insert(chart.into(), std::mem::take(&mut self.chart));
        Ok(())
    }

    pub(super) fn finish(mut self, root: &Value) -> Result<(Charts, W)> {
        if root.get("apiVersion").text().is_empty() {
            return Err(ParseError::Invalid("no API version specified".into()));
        }
        let header = serde_json::to_vec(&HEADER.of(root)).map_err(io::Error::from)?;
        // The header's fields continue the object that the entries began.
        self.output.write_all(b"},")?;
        self.output.write_all(&header[1..])?;
        Ok((self.charts, self.output))
    }

    fn start_chart(&mut self, chart: &str) -> Result<()> {
        self.count()?;
        if !self.charts.is_empty() {
            self.output.write_all(b",")?;
        }
        self.write(&chart)?;
        Ok(self.output.write_all(b":[")?)
    }

    fn write(&mut self, value: &impl serde::Serialize) -> io::Result<()> {
        Ok(serde_json::to_writer(&mut self.output, value)?)
    }

    fn count(&mut self) -> Result<()> {
        self.entries += 1;
        match self.entries > MOST_ENTRIES {
            true => Err(ParseError::TooLarge(format!(
                "it has more entries than the limit of {MOST_ENTRIES}"
            ))),
            false => Ok(()),
        }
    }
}

fn is_valid(version: &Value) -> bool {
    let (name, kind) = (version.get("name").text(), version.get("type").text());
    let (maintainers, dependencies) = (
        version.get("maintainers").items(),
        version.get("dependencies").items(),
    );
    let in_alias = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    !matches!(name, "" | "." | "..")
        && !name.contains(|c: char| c == '/' || c.is_control())
        && Version::parse(version.get("version").text()).is_ok()
        && matches!(kind, "" | "application" | "library")
        && !maintainers
            .iter()
            .chain(dependencies)
            .any(|item| matches!(item, Value::Null))
        && dependencies
            .iter()
            .all(|its| its.get("alias").text().chars().all(in_alias))
}
