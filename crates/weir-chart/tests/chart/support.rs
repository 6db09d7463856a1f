//! Trees of files in memory, and `helm`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use tempfile::TempDir;
use weir_chart::{FileKind, Files};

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
        helm(folder.path(), &["package", path, "-d", "out"]).unwrap();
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

/// What `helm` prints, or its complaint. It gets no settings of the user's, and no cluster.
pub(crate) fn helm(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = weir_e2e::tools::command("helm").unwrap();
    command.env_clear().env("HOME", folder).env("TZ", "UTC");
    let output = command
        .current_dir(folder)
        .args(arguments)
        .output()
        .unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

/// Runs `helm` with the package as its last argument.
pub(crate) fn helm_on(package: &[u8], arguments: &[&str]) -> String {
    let folder = Tree::default().with("chart.tgz", package).on_disk();
    helm(folder.path(), &[arguments, &["chart.tgz"]].concat()).unwrap()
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
