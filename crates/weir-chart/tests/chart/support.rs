//! Trees of files in memory, and `helm`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use tempfile::TempDir;
use weir_chart::{
    Chart, FileKind, Files, Limits, Offline, PrintOptions, RenderError, RenderOptions, Rendered,
    Renderer, Values,
};
use weir_e2e::{oracle, process, tools};

#[derive(Clone, Default)]
pub(crate) struct Tree(pub(crate) BTreeMap<String, Vec<u8>>);

impl Tree {
    pub(crate) fn of(files: &[(&str, &str)]) -> Self {
        let add = |tree: Self, (path, text): &(&str, &str)| tree.with(path, text);
        files.iter().fold(Self::default(), add)
    }

    pub(crate) fn with(mut self, path: &str, data: impl AsRef<[u8]>) -> Self {
        self.0.insert(path.to_owned(), data.as_ref().to_vec());
        self
    }

    pub(crate) fn on_disk(&self) -> TempDir {
        let folder = TempDir::new().unwrap();
        for (path, data) in &self.0 {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, data).unwrap();
        }
        folder
    }

    /// What `helm package` makes of the chart at `path`.
    pub(crate) fn packaged_by_helm(&self, path: &str) -> Vec<u8> {
        let folder = self.on_disk();
        let mut helm = tools::isolated("helm", folder.path()).unwrap();
        process::run(
            helm.current_dir(&folder)
                .args(["package", path, "-d", "out"]),
        )
        .unwrap();
        let mut made = std::fs::read_dir(folder.path().join("out")).unwrap();
        std::fs::read(made.next().unwrap().unwrap().path()).unwrap()
    }
}

impl Files for Tree {
    fn kind(&self, path: &str) -> io::Result<Option<FileKind>> {
        Ok(match self.0.get(path) {
            Some(data) => Some(FileKind::File {
                size: data.len() as u64,
            }),
            None => (!self.list(path)?.is_empty()).then_some(FileKind::Folder),
        })
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let prefix = if path.is_empty() {
            String::new()
        } else {
            format!("{path}/")
        };
        let inside = self.0.keys().filter_map(|key| key.strip_prefix(&prefix));
        let names: BTreeSet<_> = inside.filter_map(|rest| rest.split('/').next()).collect();
        Ok(names.into_iter().rev().map(str::to_owned).collect())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        Ok(self.0[path].clone())
    }
}

pub(crate) fn chart_file(name: &str, version: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: {version}\n")
}

/// Runs `helm` with the package as its last argument.
pub(crate) fn helm_on(package: &[u8], arguments: &[&str]) -> String {
    let tree = Tree::default().with("chart.tgz", package);
    oracle::ask("helm", &tree.0, &[arguments, &["chart.tgz"]].concat())
        .unwrap()
        .unwrap()
}

/// A `.tgz` with these names, however wrong they are.
pub(crate) fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut builder = tar::Builder::new(zipped);
    for (name, data) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(data.len() as u64);
        header.set_cksum();
        builder.append(&header, *data).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

/// The chart `app`, with these files beside its `Chart.yaml`.
pub(crate) fn app(files: &[(&str, &str)]) -> Tree {
    let start = Tree::default().with("app/Chart.yaml", chart_file("app", "1.0.0"));
    files.iter().fold(start, |tree, (path, text)| {
        tree.with(&format!("app/{path}"), text)
    })
}

pub(crate) fn with_values(text: &str) -> RenderOptions {
    RenderOptions {
        values: Values::parse(text.as_bytes()).unwrap(),
        ..RenderOptions::default()
    }
}

impl Tree {
    pub(crate) fn renderer(&self) -> Renderer {
        Renderer::new(Chart::from_files(self, "app", Limits::default()).unwrap())
    }

    pub(crate) fn render(&self, options: &RenderOptions) -> Result<Rendered, RenderError> {
        self.renderer().render(options, &Offline)
    }

    /// What `weir template --include-crds` would print.
    pub(crate) fn printed(&self, options: &RenderOptions) -> Result<String, RenderError> {
        self.renderer().check_installable()?;
        let pieces = self.render(options)?.print(PrintOptions {
            include_crds: true,
            ..PrintOptions::default()
        })?;
        Ok(String::from_utf8_lossy(&pieces.concat()).into_owned())
    }

    pub(crate) fn printed_by_helm(&self, flags: &[&str]) -> Result<String, String> {
        let template = ["template", "release-name", "app", "--include-crds"];
        oracle::recall("helm", &self.0, &[&template, flags].concat()).unwrap()
    }

    /// For a chart that prints something else each time.
    pub(crate) fn printed_anew_by_helm(&self) -> String {
        oracle::ask("helm", &self.0, &["template", "release-name", "app"])
            .unwrap()
            .unwrap()
    }

    /// Both print the same bytes for these values, or both refuse. Tells whether they printed.
    #[track_caller]
    pub(crate) fn agrees_with_helm(&self, values: &str) -> bool {
        let theirs = self
            .clone()
            .with("given.yaml", values)
            .printed_by_helm(&["-f", "given.yaml"]);
        let ours = self.printed(&with_values(values));
        let files: Vec<_> = self
            .0
            .iter()
            .map(|(path, data)| (path, String::from_utf8_lossy(data)))
            .collect();
        assert_eq!(
            ours.as_ref().ok(),
            theirs.as_ref().ok(),
            "\n{ours:?}\n{theirs:?}\nvalues: {values}\n{files:#?}"
        );
        ours.is_ok()
    }

    /// Holds the text of each snippet against Helm's, in one run for all that weir accepts. Helm
    /// must refuse the others, and is asked about the first `most_refusals` of them.
    #[track_caller]
    pub(crate) fn snippets_agree_with_helm(&self, snippets: &[String], most_refusals: usize) {
        let add = |tree: Self, index: usize| {
            let dot = r#"(set (omit . "Values") "Values" (deepCopy .Values))"#;
            let call = format!(
                r#"n{index}: {{{{ include "app/templates/_{index}" {dot} | printf "%+q" | toJson }}}}"#
            );
            tree.with(&format!("app/templates/_{index}"), &snippets[index])
                .with(&format!("app/templates/{index}.yaml"), call)
        };
        let ours: Vec<_> = (0..snippets.len())
            .map(|index| add(self.clone(), index).printed(&RenderOptions::default()))
            .collect();
        let (mut accepted, refused): (Vec<_>, Vec<_>) =
            (0..snippets.len()).partition(|index| ours[*index].is_ok());
        let mut faults = Vec::new();
        let theirs = loop {
            match accepted
                .iter()
                .copied()
                .fold(self.clone(), add)
                .printed_by_helm(&[])
            {
                Err(complaint) if faults.len() < 20 => {
                    let names = |index: &usize| {
                        [format!("/_{index}:"), format!("/{index}.yaml")]
                            .iter()
                            .any(|it| complaint.contains(it))
                    };
                    let index = accepted.remove(accepted.iter().position(names).expect(&complaint));
                    faults.push(format!(
                        "{}\n  only helm refuses: {}",
                        snippets[index],
                        complaint.replace('\n', " ")
                    ));
                }
                theirs => break theirs.unwrap_or_default(),
            }
        };
        let line = |output: &str, index| {
            output
                .lines()
                .find(|line| line.starts_with(&format!("n{index}: ")))
                .map(str::to_owned)
        };
        for index in accepted.into_iter().filter(|_| !theirs.is_empty()) {
            let (own, other) = (
                line(ours[index].as_ref().unwrap(), index).unwrap(),
                line(&theirs, index).unwrap(),
            );
            if own != other {
                faults.push(format!(
                    "{}\n  weir: {own}\n  helm: {other}",
                    snippets[index]
                ));
            }
        }
        for index in refused.into_iter().take(most_refusals) {
            if add(self.clone(), index).printed_by_helm(&[]).is_ok() {
                faults.push(format!(
                    "{}\n  only weir refuses: {}",
                    snippets[index],
                    ours[index].as_ref().unwrap_err()
                ));
            }
        }
        assert!(
            faults.is_empty(),
            "{} of {} differ:\n{}",
            faults.len(),
            snippets.len(),
            faults.join("\n")
        );
    }
}
