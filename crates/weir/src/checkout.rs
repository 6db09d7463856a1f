//! The user's repository, for the commands that follow a fleet through it.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use weir_fleet::{Fetcher, Fleet, Member, Options, Release, Repository};
use weir_source::WorkTree;

use crate::limits::LimitArgs;
use crate::style::inert;
use crate::template::logins;
use crate::{crds, report};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Repository", about = None, long_about = None)]
pub(crate) struct CheckoutArgs {
    /// Where a Kustomization's path starts [default: Git's top level, else the current directory]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// A GitRepository that is this repository, though its URL is no remote's; may be repeated
    #[arg(long, value_name = "NAME")]
    pub(crate) source: Vec<String>,
    /// Read a source that is pinned to a tag or a commit from that, as diff always does
    #[arg(long)]
    pins: bool,
    /// A file or folder of CRDs that the cluster has and the repository lacks; may be repeated
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// Fetch nothing, and skip what needs a chart, source or remote base that is not cached
    #[arg(long, visible_alias = "no-remote-bases")]
    offline: bool,
    /// Where fetched charts and sources are kept [default: $XDG_CACHE_HOME/weir, else ~/.cache/weir]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Render `helmCharts`, as a controller with this flag does
    #[arg(long)]
    enable_helm: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

pub(crate) struct Checkout {
    pub(crate) work_tree: WorkTree,
    /// Whether neither Git nor the user has said where the root is.
    pub(crate) is_root_assumed: bool,
    /// Whether the root was raised to take in a base, which tells nothing of where Flux's paths start.
    is_widened: bool,
    pub(crate) repository: Repository,
    /// The folder that the user named, from the root.
    pub(crate) folder: String,
    pub(crate) options: Options,
    pub(crate) limits: weir_source::Limits,
}

impl CheckoutArgs {
    /// With no `dir`, the folder is `--root`, or else the current one.
    pub(crate) fn open(&self, dir: Option<&Path>) -> Result<Checkout> {
        let named = dir.or(self.root.as_deref()).unwrap_or(Path::new("."));
        let dir = named
            .canonicalize()
            .with_context(|| format!("`{}`", named.display()))?;
        ensure!(
            dir.is_dir(),
            "`{}` is a file; name a cluster's folder",
            named.display()
        );
        let told = self.told(&dir)?;
        let is_root_assumed = told.is_none();
        let work_tree = match (told, std::env::current_dir()?) {
            (Some(work_tree), _) => work_tree,
            (None, here) if dir.starts_with(&here) && here.parent().is_some() => {
                WorkTree::at(&here)?
            }
            (None, _) => WorkTree::at(&dir)?,
        };
        self.open_in(work_tree, &dir, is_root_assumed)
    }

    /// The root of the checkout that has `dir`, if Git or the user says where that is.
    pub(crate) fn root_around(&self, dir: &Path) -> Result<Option<PathBuf>> {
        Ok(self.told(dir)?.map(|it| it.root().to_owned()))
    }

    fn told(&self, dir: &Path) -> Result<Option<WorkTree>> {
        Ok(match &self.root {
            Some(root) => Some(WorkTree::at(root)?),
            None => WorkTree::around(dir)?,
        })
    }

    /// The same folder, below a root that is one level higher, if the root was only assumed.
    pub(crate) fn widen(&self, checkout: &Checkout) -> Result<Option<Checkout>> {
        let root = checkout.work_tree.root();
        let above = root
            .parent()
            .filter(|above| checkout.is_root_assumed && above.parent().is_some());
        let open = |above| self.open_in(WorkTree::at(above)?, &root.join(&checkout.folder), true);
        let wider = above.map(open).transpose()?;
        Ok(wider.map(|wider| Checkout {
            is_widened: true,
            ..wider
        }))
    }

    fn fetcher(&self, limits: weir_source::Limits) -> Fetcher {
        let shared = std::env::var_os("XDG_CACHE_HOME")
            .filter(|it| !it.is_empty())
            .map(PathBuf::from);
        let shared = shared.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let mut fetcher = Fetcher::new(limits);
        fetcher.cache = self.cache_dir.clone().or(shared.map(|it| it.join("weir")));
        fetcher.is_offline = self.offline;
        fetcher.logins = |url| logins::any(url).map_err(|error| format!("{error:#}").into());
        if std::io::stderr().is_terminal() {
            fetcher.progress =
                Box::new(|name| report::tell(inert(format_args!("Fetching {name}"))));
        }
        fetcher
    }

    fn open_in(&self, work_tree: WorkTree, dir: &Path, is_root_assumed: bool) -> Result<Checkout> {
        let folder = dir.strip_prefix(work_tree.root());
        let folder = folder.map_err(|_| anyhow!("`{}` lies outside --root", dir.display()))?;
        let (limits, build_limits) = (self.limits.for_sources(), self.limits.for_builds());
        let options = Options {
            build: weir_build::Options {
                limits: build_limits,
                ..Default::default()
            },
            remotes: (!self.offline).then(|| logins::remotes(limits)),
            allows_helm: self.enable_helm,
            crds: crds::read(&self.crds, build_limits)?,
            ..Options::default()
        };
        let mut repository =
            Repository::new(&work_tree, work_tree.files(limits)?, &self.source, limits);
        repository.reads_pins = self.pins;
        repository.fetcher = self.fetcher(limits).into();
        Ok(Checkout {
            repository,
            folder: folder.to_string_lossy().into_owned(),
            work_tree,
            is_root_assumed,
            is_widened: false,
            options,
            limits,
        })
    }
}

impl Checkout {
    /// The repository as a revision has it.
    pub(crate) fn at_revision(&self, name: &str) -> Result<Repository> {
        let files = self.work_tree.revision(name, self.limits)?;
        Ok(self.repository.with_files(files))
    }

    /// One for each cluster that the folder stands for in `repository`.
    pub(crate) fn fleets_in<'a>(&self, repository: &'a Repository) -> Vec<Fleet<'a>> {
        let clusters = repository.clusters(&self.folder);
        match &clusters.guesses[..] {
            _ if !std::ptr::eq(repository, &self.repository) => {}
            [] => {}
            [only] => report::tell(inert(format_args!(
                "note: `{only}` is taken to be the cluster's folder"
            ))),
            several => report::warning(inert(format_args!(
                "the root is taken to be one cluster; if it is not, name a cluster's folder. Flux Kustomizations start in {}",
                several.join(", ")
            ))),
        }
        self.walk(repository, &clusters.folders)
    }

    /// Those that the folder may be a part of. `None` if it is a cluster's, or holds some.
    pub(crate) fn fleets_around<'a>(&self, repository: &'a Repository) -> Option<Vec<Fleet<'a>>> {
        let folders = repository
            .clusters_around(&self.folder)
            .filter(|_| !self.is_widened)?;
        Some(self.walk(repository, &folders))
    }

    fn walk<'a>(&self, repository: &'a Repository, folders: &[String]) -> Vec<Fleet<'a>> {
        let walk = |folder: &String| {
            let bar = report::progress("Building");
            Fleet::walk(repository, folder, &self.options, &|done, known| {
                bar.set_length(known as u64);
                bar.set_position(done as u64);
            })
        };
        folders.iter().map(walk).collect()
    }

    /// Follows releases of `fleet` into their charts.
    pub(crate) fn render(&self, fleet: &Fleet<'_>, releases: &[Release]) -> Vec<Member> {
        let bar = report::progress("Rendering");
        bar.set_length(releases.len() as u64);
        fleet.render(releases, &self.options, &|done| {
            bar.set_position(done as u64)
        })
    }

    /// Those of the working tree, which must have the folder.
    pub(crate) fn fleets(&self) -> Result<Vec<Fleet<'_>>> {
        let fleets = self.fleets_in(&self.repository);
        ensure!(
            !fleets.is_empty(),
            "`{}` has no file that Git would commit",
            self.folder
        );
        Ok(fleets)
    }
}
