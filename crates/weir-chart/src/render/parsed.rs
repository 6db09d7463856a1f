//! What is kept of a chart between renders. Each part is parsed when a render first needs it.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use weir_template::{Error, Template};

use crate::chart::{Chart, File, SCHEMA_FILE};
use crate::schema::{Schema, SchemaError};

pub(super) struct Parsed {
    /// One for each file of the chart.
    templates: Vec<OnceLock<Template>>,
    pub(super) schema: Option<Arc<LazySchema>>,
    pub(super) subcharts: Vec<Parsed>,
}

pub(super) struct LazySchema {
    bytes: Bytes,
    parsed: OnceLock<Result<Schema, SchemaError>>,
}

impl Parsed {
    /// A chart that wraps a library often has the same schema, which is then parsed once.
    pub(super) fn new(chart: &Chart, parent: Option<&Arc<LazySchema>>) -> Self {
        let schema =
            chart
                .file(SCHEMA_FILE)
                .map(|bytes| match parent.filter(|it| it.bytes == bytes) {
                    Some(same) => same.clone(),
                    None => Arc::new(LazySchema {
                        bytes: bytes.clone(),
                        parsed: OnceLock::new(),
                    }),
                });
        Self {
            templates: chart.files.iter().map(|_| OnceLock::new()).collect(),
            subcharts: chart
                .subcharts
                .iter()
                .map(|subchart| Self::new(subchart, schema.as_ref()))
                .collect(),
            schema,
        }
    }

    /// The chart's file at `index`, which an error calls `name`.
    pub(super) fn template(
        &self,
        index: usize,
        file: &File,
        name: &str,
    ) -> Result<&Template, Error> {
        match self.templates[index].get() {
            Some(template) => Ok(template),
            None => Template::parse(file.data.clone(), name)
                .map(|it| self.templates[index].get_or_init(|| it)),
        }
    }
}

impl LazySchema {
    /// At least the memory that it takes once it is parsed.
    pub(super) fn bytes(&self) -> usize {
        640 * memchr::memchr_iter(b'{', &self.bytes).count() + 16 * self.bytes.len()
    }

    pub(super) fn get(&self) -> Result<&Schema, SchemaError> {
        self.parsed
            .get_or_init(|| Schema::parse(&self.bytes))
            .as_ref()
            .map_err(Clone::clone)
    }
}
