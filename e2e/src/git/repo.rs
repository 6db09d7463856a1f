//! A work folder whose commits are pushed to a test server.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;

/// A clone of a repository on a [`GitServer`](super::GitServer), which must outlive it.
///
/// Its `origin` is the bare repository's folder, so a push needs no credential and is not counted.
#[derive(Clone, Debug)]
pub struct Repo {
    root: PathBuf,
    bare: PathBuf,
    work: PathBuf,
    url: String,
}

impl Repo {
    pub(super) fn create(root: &Path, name: &str, url: String) -> Result<Self> {
        let bare = root.join(format!("{name}.git"));
        let work = root.join("work").join(name);
        let init = ["init", "--bare", "--template="];
        process::run(super::git(root)?.args(init).arg(&bare))?;
        let clone = ["clone", "--template="];
        process::run(super::git(root)?.args(clone).arg(&bare).arg(&work))?;
        // With one store for both, a push only moves a ref, and takes one program in place of six.
        std::fs::remove_dir_all(work.join(".git/objects"))?;
        std::os::unix::fs::symlink(bare.join("objects"), work.join(".git/objects"))?;
        Ok(Self {
            root: root.to_owned(),
            bare,
            work,
            url,
        })
    }

    /// Where the server offers it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The work folder.
    pub fn path(&self) -> &Path {
        &self.work
    }

    /// The bare repository that is served.
    pub fn bare_path(&self) -> &Path {
        &self.bare
    }

    /// Writes a file in the work folder, with the folders above it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<&Self> {
        crate::write_file(&self.work.join(path), content)?;
        Ok(self)
    }

    /// Copies a folder's files, at any depth, to `path` in the work folder.
    pub fn copy(&self, folder: &Path, path: &str) -> Result<&Self> {
        for entry in std::fs::read_dir(folder)? {
            let entry = entry?;
            let target = format!("{path}/{}", entry.file_name().display());
            if entry.file_type()?.is_dir() {
                self.copy(&entry.path(), &target)?;
            } else {
                self.write(&target, std::fs::read(entry.path())?)?;
            }
        }
        Ok(self)
    }

    /// Removes a file, or a folder with all that it holds.
    pub fn remove(&self, path: &str) -> Result<&Self> {
        let path = self.work.join(path);
        if path.symlink_metadata()?.is_dir() {
            std::fs::remove_dir_all(path)?;
        } else {
            std::fs::remove_file(path)?;
        }
        Ok(self)
    }

    /// Commits every change, pushes the branch and returns the commit's hash.
    pub fn commit(&self, message: &str) -> Result<String> {
        self.git(&["add", "--all", "--force"])?;
        self.git(&["commit", "--allow-empty", "--message", message])?;
        self.force_push()
    }

    /// Like [`commit`](Self::commit), but replaces the last commit.
    pub fn amend(&self, message: &str) -> Result<String> {
        self.git(&["add", "--all", "--force"])?;
        self.git(&["commit", "--amend", "--allow-empty", "--message", message])?;
        self.force_push()
    }

    /// Makes the server's branch equal to the current one, and returns its hash.
    pub fn force_push(&self) -> Result<String> {
        self.publish("HEAD")
    }

    /// Gives the server this branch or tag as it is here, and returns its hash.
    fn publish(&self, name: &str) -> Result<String> {
        let found = self.git(&["rev-parse", name, "--symbolic-full-name", name])?;
        let (hash, reference) = found.split_once('\n').context("it is no ref")?;
        process::run(self.command()?.current_dir(&self.bare).args([
            "update-ref",
            reference,
            hash,
        ]))?;
        Ok(hash.to_owned())
    }

    /// Switches to a branch, which is made from the current commit if it is new.
    pub fn branch(&self, name: &str) -> Result<&Self> {
        self.git(&["switch", name])
            .or_else(|_| self.git(&["switch", "--create", name]))?;
        Ok(self)
    }

    /// Sets a lightweight tag on the current commit, and pushes it.
    pub fn tag(&self, name: &str) -> Result<()> {
        self.tag_with(name, &[])
    }

    /// Like [`tag`](Self::tag), with options for `git tag` such as `--message` or `--sign`.
    pub fn tag_with(&self, name: &str, options: &[&str]) -> Result<()> {
        self.git(&[&["tag", "--force", name], options].concat())?;
        self.publish(&format!("refs/tags/{name}")).map(drop)
    }

    /// Runs `git` in the work folder, and returns its trimmed output.
    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        let output = process::run(self.command()?.args(arguments))?;
        Ok(output.trim().to_owned())
    }

    /// `git` in the work folder, with none of the user's configuration.
    pub fn command(&self) -> Result<Command> {
        let mut git = super::git(&self.root)?;
        git.current_dir(&self.work);
        Ok(git)
    }
}
