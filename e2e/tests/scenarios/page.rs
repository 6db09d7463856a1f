//! Runs the `sh` blocks of a page of the manual, with the test's servers in place of its examples.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use weir_e2e::{offline, process, tools, weir};

use crate::world::World;

/// A user's terminal: the tools and `weir` in its path, and a home of its own.
pub(crate) struct Terminal {
    pub(crate) variables: Vec<(&'static str, std::ffi::OsString)>,
    pub(crate) examples: Vec<(&'static str, String)>,
    pub(crate) folder: std::path::PathBuf,
}

impl Terminal {
    pub(crate) fn new(home: &Path, folder: &Path) -> Result<Self> {
        let path = format!(
            "{}:{}:{}",
            weir::binary()?.parent().unwrap().display(),
            tools::project_root().join(".tools/bin").display(),
            std::env::var("PATH")?
        );
        std::fs::write(
            home.join(".gitconfig"),
            "[user]\nname = weir\nemail = weir@example.com\n",
        )?;
        let mut variables = vec![("PATH", path.into()), ("HOME", home.into())];
        variables.extend(offline::no_metadata()?.map(|(name, value)| (name, value.into())));
        Ok(Self {
            variables,
            examples: Vec::new(),
            folder: folder.to_owned(),
        })
    }

    /// In the world's repository and on its cluster, whose namespace stands in for `shop`.
    pub(crate) fn of(world: &World) -> Result<Self> {
        let mut terminal = Self::new(world.dir.path(), world.repo.path())?;
        terminal
            .variables
            .push(("KUBECONFIG", world.cluster().kubeconfig().into()));
        terminal.examples.push(("shop", world.ns.clone()));
        Ok(terminal)
    }

    /// Stops at the first command that fails.
    pub(crate) fn run(&self, script: &str) -> Result<String> {
        let fill = |script: String, (example, real): &(&str, String)| script.replace(example, real);
        let script = self.examples.iter().fold(script.to_owned(), fill);
        ensure!(
            !script.contains("example.com"),
            "an example has no stand-in:\n{script}"
        );
        // The harness shows this only if the test fails.
        eprintln!("$ {script}");
        let mut shell = Command::new("sh");
        shell.env_clear().envs(self.variables.iter().cloned());
        process::run(shell.current_dir(&self.folder).args(["-euc", &script]))
    }
}

/// The scripts by their heading, each with whether it has run.
pub(crate) struct Page(BTreeMap<String, (String, bool)>);

impl Page {
    pub(crate) fn open(name: &str) -> Result<Self> {
        let text = std::fs::read_to_string(tools::project_root().join("docs").join(name))?;
        let (mut scripts, mut heading) = (BTreeMap::<_, (String, bool)>::new(), "");
        let mut parts = text.split("\n```");
        while let Some(prose) = parts.next() {
            heading = prose
                .lines()
                .rfind(|line| line.starts_with('#'))
                .unwrap_or(heading);
            if let Some(script) = parts.next().and_then(|block| block.strip_prefix("sh\n")) {
                let title = heading.trim_start_matches(['#', ' ']).to_owned();
                scripts.entry(title).or_default().0 += &format!("{script}\n");
            }
        }
        Ok(Self(scripts))
    }

    pub(crate) fn run(&mut self, heading: &str, terminal: &Terminal) -> Result<String> {
        let (script, has_run) = self
            .0
            .get_mut(heading)
            .with_context(|| format!("no commands under {heading:?}"))?;
        *has_run = true;
        terminal.run(script)
    }

    /// Fails if the page shows a command that was not run.
    pub(crate) fn finish(self) {
        for (heading, (_, has_run)) in self.0 {
            assert!(has_run, "the commands under {heading:?} were not run");
        }
    }
}
