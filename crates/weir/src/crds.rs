//! `--crds`: CustomResourceDefinitions from files, for commands that have no cluster to ask.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use walkdir::WalkDir;
use weir_object::Schemas;
use weir_yaml::{Node, ParseOptions};

/// The definitions in each file, and in the YAML and JSON files under each folder.
pub(crate) fn read(paths: &[PathBuf], limits: weir_build::Limits) -> Result<Vec<Node>> {
    let options = ParseOptions {
        limits: limits.yaml,
        ..Default::default()
    };
    let mut crds = Vec::new();
    for path in paths {
        let before = crds.len();
        for entry in WalkDir::new(path).sort_by_file_name() {
            let entry = entry.map_err(|error| anyhow!("--crds: {error}"))?;
            let ending = entry
                .path()
                .extension()
                .unwrap_or_default()
                .to_ascii_lowercase();
            let named =
                entry.depth() == 0 || ["yaml", "yml", "json"].iter().any(|known| ending == *known);
            if named && !entry.path().is_dir() {
                // `kubectl get crds -o yaml` wraps them in a List.
                for object in objects(entry.path(), &options, limits.file_bytes)? {
                    let listed = object.get("items").map_or(&[][..], Node::items);
                    crds.extend(
                        listed
                            .iter()
                            .chain([&object])
                            .filter(|object| Schemas::defined_by(object).is_some())
                            .cloned(),
                    );
                }
            }
        }
        ensure!(
            crds.len() > before,
            "--crds: {} holds no CustomResourceDefinition",
            path.display()
        );
    }
    Ok(crds)
}

fn objects(path: &Path, options: &ParseOptions, largest: usize) -> Result<Vec<Node>> {
    let bytes = read_file(path, largest)?;
    let parsed = weir_yaml::decode(&bytes, Default::default())
        .and_then(|text| weir_yaml::parse(&text, options));
    parsed.map_err(|error| anyhow!("{}:{}: {}", path.display(), error.at.line, error.problem))
}

/// The bytes of a file or a pipe, unless there are more than `largest`.
pub(crate) fn read_file(path: &Path, largest: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| {
        file.take((largest as u64).saturating_add(1))
            .read_to_end(&mut bytes)
    });
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() <= largest,
        "{} is larger than the limit of {largest} bytes (--max-file-bytes)",
        path.display()
    );
    Ok(bytes)
}
