//! From a [`Chart`] to a `.tgz`. Equal charts give equal bytes.

use std::collections::HashSet;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::chart::{CHART_FILE, Chart, SCHEMA_FILE};

impl Chart {
    /// The package, with no time or owner in it, and with subcharts unpacked under `charts/`.
    pub fn pack(&self) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        append_chart(&mut archive, self, &self.metadata.name)?;
        archive.into_inner()?.finish()
    }
}

fn append_chart(
    archive: &mut tar::Builder<impl Write>,
    chart: &Chart,
    folder: &str,
) -> io::Result<()> {
    let mut append = |path: &str, data: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(0o644);
        header.set_size(data.len() as u64);
        archive.append_data(&mut header, format!("{folder}/{path}"), data)
    };
    let mut metadata = chart.metadata.clone();
    if metadata.api_version == "v1" {
        // These belong to requirements.yaml.
        metadata.dependencies.clear();
    }
    append(CHART_FILE, metadata.to_yaml().as_bytes())?;
    for file in &chart.files {
        if file.path == SCHEMA_FILE
            && let Err(error) = serde_json::from_slice::<serde::de::IgnoredAny>(&file.data)
        {
            let message = format!("{folder}/{SCHEMA_FILE} is not JSON: {error}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        append(&file.path, &file.data)?;
    }
    let mut taken = HashSet::new();
    for (index, subchart) in chart.subcharts.iter().enumerate() {
        // Two versions of one chart need two folders, and some names mean more to Helm.
        let mut name = subchart.metadata.name.clone();
        while name.starts_with(['_', '.']) || name.ends_with(".tgz") || !taken.insert(name.clone())
        {
            name = format!("{index}-{name}-{index}");
        }
        append_chart(archive, subchart, &format!("{folder}/charts/{name}"))?;
    }
    Ok(())
}
