//! The versions of the chart, in a registry.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use weir_e2e::process;
use weir_e2e::registry::Registry;

use super::Form;
use super::edition::{Edition, RELEASE};

/// The template that the last version lacks.
const DROPPED: &str = "templates/service.yaml";
const LABELS: &str =
    "{app: {{ .Release.Name }}, version: {{ .Chart.Version | replace \"+\" \"_\" }} }";
const GENERATED: [(&str, &str); 4] = [
    ("Chart.yaml", "apiVersion: v2\nname: web\nversion: 0.0.0\n"),
    ("values.yaml", "image: registry.example/web:1\nport: 8080\n"),
    (
        DROPPED,
        "apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}, labels: $LABELS }
spec:
  selector: {app: {{ .Release.Name }} }
  ports: [{port: {{ .Values.port }} }]
",
    ),
    (
        "templates/deployment.yaml",
        "apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}, labels: $LABELS }
spec:
  selector: {matchLabels: {app: {{ .Release.Name }} } }
  template:
    metadata: {labels: $LABELS }
    spec:
      containers: [{name: web, image: {{ quote .Values.image }} }]
",
    ),
];

/// By their paths in the chart.
pub(super) type Files = BTreeMap<PathBuf, Vec<u8>>;

pub(super) struct Catalog {
    pub(super) registry: Registry,
    /// The chart's.
    pub(super) name: String,
    pub(super) first: Edition,
    /// The same templates, under the next version.
    pub(super) second: Edition,
    /// Without its Service, if it has a template for one.
    pub(super) third: Option<Edition>,
}

impl Catalog {
    /// The registry's folder for the chart.
    pub(super) const FOLDER: &str = "charts";

    pub(super) fn publish(chart: Option<&Path>, form: Form) -> Result<Self> {
        let mut files = Files::new();
        match chart {
            Some(dir) => read(dir, Path::new(""), &mut files)
                .with_context(|| format!("cannot read the chart in {}", dir.display()))?,
            None => files.extend(
                GENERATED.map(|(path, text)| (path.into(), text.replace("$LABELS", LABELS).into())),
            ),
        }
        let metadata = files.get(Path::new("Chart.yaml"));
        let metadata: serde_yaml::Value =
            serde_yaml::from_slice(metadata.context("the chart has no Chart.yaml")?)?;
        let name = metadata["name"].as_str().context("the chart has no name")?;
        let registry = Registry::start()?;
        let app_version = metadata["appVersion"].as_str().filter(|it| !it.is_empty());
        let push = |files: &Files, tag| {
            push(
                &registry,
                name,
                &with_image(files, app_version, tag),
                tag,
                form,
            )
        };
        let (first, second) = (push(&files, "1.0.0")?, push(&files, "1.1.0")?);
        let third = files
            .remove(Path::new(DROPPED))
            .map(|_| push(&files, "1.2.0"));
        Ok(Self {
            name: name.to_owned(),
            first,
            second,
            third: third.transpose()?,
            registry,
        })
    }
}

fn read(root: &Path, folder: &Path, files: &mut Files) -> Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let path = folder.join(entry?.file_name());
        match root.join(&path) {
            inner if inner.is_dir() => read(root, &path, files)?,
            file => drop(files.insert(path, fs::read(file)?)),
        }
    }
    Ok(())
}

/// A chart's new version most often brings a new image, whose tag its values repeat.
fn with_image(files: &Files, app_version: Option<&str>, tag: &str) -> Files {
    let mut files = files.clone();
    if let Some((values, old)) = files.get_mut(Path::new("values.yaml")).zip(app_version) {
        let text = String::from_utf8_lossy(values);
        *values = text
            .replace(&format!("tag: {old}"), &format!("tag: {tag}"))
            .into();
    }
    files
}

/// Pushes the files as the version `tag`, and has Helm say what a release of that holds.
fn push(registry: &Registry, name: &str, files: &Files, tag: &str, form: Form) -> Result<Edition> {
    let dir = tempfile::tempdir()?;
    for (path, content) in files {
        let path = dir.path().join("chart").join(path);
        fs::create_dir_all(path.parent().context("a file has no folder")?)?;
        fs::write(path, content)?;
    }
    let helm = |arguments: &[&str]| {
        process::run(registry.client("helm")?.current_dir(&dir).args(arguments))
    };
    let package = |version: &str| {
        helm(&["package", "chart", "--version", version]).map(|_| format!("{name}-{version}.tgz"))
    };
    registry.push_chart(Catalog::FOLDER, &dir.path().join(package(tag)?))?;
    let mut version = tag.to_owned();
    if form == Form::Ref {
        let reference = format!("{}/{}/{name}:{tag}", registry.address(), Catalog::FOLDER);
        let digest =
            process::run(
                registry
                    .client("crane")?
                    .args(["digest", "--insecure", &reference]),
            )?;
        let digits = digest.strip_prefix("sha256:").and_then(|hex| hex.get(..12));
        version = format!("{tag}+{}", digits.context("crane gives no digest")?);
    }
    let package = package(&version)?;
    let template = |flags: &[&str]| {
        helm(
            &[
                &["template", RELEASE.0, &package, "--namespace", RELEASE.1],
                flags,
            ]
            .concat(),
        )
    };
    Edition::new(
        tag,
        version,
        files,
        &template(&["--no-hooks"])?,
        &template(&[])?,
    )
}
