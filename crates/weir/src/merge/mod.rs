//! `weir merge`

mod conceal;
mod folder;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use weir_merge::{Conflict, Error, Merged, Options, Side, Tree, Warning};

use crate::crds::{self, read_file};
use crate::limits::FileLimitArgs;
use crate::report;
use folder::Change;

/// Past this, a diff is still right but may not be the shortest.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

/// Take an upstream release into a locally edited copy
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The release that the local copy was made from: a file or a folder
    original: PathBuf,
    /// The new release
    updated: PathBuf,
    /// The edited copy, which receives the result
    local: PathBuf,
    /// Settle every conflict in favour of one side
    #[arg(long, value_name = "SIDE")]
    prefer: Option<Prefer>,
    /// Keep `null`, an empty value and an absent field apart
    #[arg(long)]
    preserve_nulls: bool,
    /// A file or folder of CustomResourceDefinitions, by which lists merge; may be repeated
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// Print the changes as a diff, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    file: FileLimitArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Prefer {
    Upstream,
    Local,
}

impl Args {
    fn roots(&self) -> [&Path; 3] {
        [&self.original, &self.updated, &self.local]
    }

    /// What is wrong with the call, if its paths are not three files or three folders.
    fn misuse(&self) -> Option<String> {
        if let Some(absent) = self.roots().iter().find(|root| !root.exists()) {
            return Some(format!("{} does not exist", absent.display()));
        }
        let mixed = self
            .roots()
            .iter()
            .any(|root| root.is_dir() != self.local.is_dir());
        mixed.then(|| "ORIGINAL, UPDATED and LOCAL must be three files or three folders".into())
    }

    fn path(&self, side: Side, file: &str) -> PathBuf {
        let root = self.roots()[side as usize];
        if file.is_empty() {
            root.into()
        } else {
            root.join(file)
        }
    }

    fn shown(&self, side: Side, file: &str) -> String {
        self.path(side, file).display().to_string()
    }

    fn describe(&self, conflict: Conflict) -> String {
        Conflict {
            file: self.shown(Side::Local, &conflict.file),
            ..conflict
        }
        .to_string()
    }

    fn explain(&self, error: Error) -> anyhow::Error {
        match error {
            Error::Input {
                side,
                file,
                line,
                flaw,
            } => anyhow!("{}:{line}: {flaw}", self.shown(side, &file)),
            Error::Conflicts(conflicts) => {
                let count = conflicts.len();
                conflicts
                    .into_iter()
                    .for_each(|conflict| report::tell(self.describe(conflict)));
                let plural = if count == 1 { "" } else { "s" };
                anyhow!(
                    "{count} conflict{plural}, so nothing was written; make the local value the original or the upstream one, \
                     or pass --prefer upstream or --prefer local"
                )
            }
        }
    }
}

pub(crate) fn run(args: &Args) -> ExitCode {
    if let Some(misuse) = args.misuse() {
        report::failure(misuse);
        return ExitCode::from(2);
    }
    merge(args).unwrap_or_else(|error| report::failure(format_args!("{error:#}")))
}

fn merge(args: &Args) -> Result<ExitCode> {
    let limits = args.file.limits();
    let options = Options {
        prefer: args.prefer.map(|side| match side {
            Prefer::Upstream => weir_merge::Prefer::Upstream,
            Prefer::Local => weir_merge::Prefer::Local,
        }),
        preserve_nulls: args.preserve_nulls,
        crds: crds::read(&args.crds, limits)?,
        limits: limits.yaml,
    };
    let merge = if args.local.is_dir() {
        merge_folders
    } else {
        merge_files
    };
    let (local, merged) = merge(args, &options, limits.file_bytes)?;
    for conflict in merged.settled {
        report::warning(format_args!("--prefer settled {}", args.describe(conflict)));
    }
    for Warning { file, message } in merged.warnings {
        report::warning(format_args!(
            "{}: {message}",
            args.shown(Side::Local, &file)
        ));
    }
    let files: BTreeSet<_> = local.keys().chain(merged.result.keys()).collect();
    let change = |file: &String| Change {
        path: args.path(Side::Local, file),
        before: local.get(file).map(Vec::as_slice),
        after: merged.result.get(file).map(Vec::as_slice),
        model: args.path(Side::Updated, file),
    };
    let changes: Vec<_> = files
        .into_iter()
        .map(change)
        .filter(|change| change.before != change.after)
        .collect();
    for new in changes.iter().filter(|change| change.before.is_none()) {
        folder::check_room(&args.local, &new.path)?;
    }
    if !args.dry_run {
        return folder::commit(&args.local, &changes).map(|()| ExitCode::SUCCESS);
    }
    Ok(report::output(|out| {
        changes
            .iter()
            .try_for_each(|change| out.write_all(diff(change).as_bytes()))
    }))
}

/// The local file as a tree of one, and what it becomes.
fn merge_files(args: &Args, options: &Options, largest: usize) -> Result<(Tree, Merged<Tree>)> {
    let [original, updated, local] = args.roots().map(|path| read_file(path, largest));
    let (original, updated, local) = (original?, updated?, local?);
    let merged = weir_merge::merge_bytes(&original, &updated, &local, options);
    let Merged {
        result,
        settled,
        warnings,
    } = merged.map_err(|error| args.explain(error))?;
    let alone = |bytes| Tree::from([(String::new(), bytes)]);
    Ok((
        alone(local),
        Merged {
            result: alone(result),
            settled,
            warnings,
        },
    ))
}

fn merge_folders(args: &Args, options: &Options, largest: usize) -> Result<(Tree, Merged<Tree>)> {
    let [original, updated, local] = args.roots().map(|path| folder::read(path, largest));
    let (original, updated, local) = (original?, updated?, local?);
    let merged = weir_merge::merge_trees(&original.files, &updated.files, &local.files, options);
    let mut merged = merged.map_err(|error| args.explain(error))?;
    for link in original
        .links
        .keys()
        .chain(updated.links.keys())
        .collect::<BTreeSet<_>>()
    {
        let [before, theirs, ours] =
            [&original, &updated, &local].map(|folder| folder.links.get(link));
        if theirs != before && theirs != ours {
            let message =
                "a symbolic link changed upstream, and links are not merged; change it by hand"
                    .into();
            merged.warnings.push(Warning {
                file: link.clone(),
                message,
            });
        }
    }
    Ok((local.files, merged))
}

fn diff(change: &Change<'_>) -> String {
    let path = change.path.display().to_string();
    let sides = [change.before, change.after];
    let text = |bytes: Option<&[u8]>| {
        let text = weir_yaml::decode(bytes.unwrap_or_default(), Default::default()).ok();
        text.filter(|text| !text.contains('\0')).map(String::from)
    };
    let [Some(before), Some(after)] = sides.map(text) else {
        return format!("Binary file {path} changes\n");
    };
    let [from, to] = sides.map(|side| {
        if side.is_some() {
            path.as_str()
        } else {
            "/dev/null"
        }
    });
    let lines = similar::TextDiff::configure()
        .timeout(DIFF_PATIENCE)
        .diff_lines(&before, &after);
    let [before, after] = [&before, &after].map(|text| conceal::lines(&path, text));
    let mut patch = format!("--- {from}\n+++ {to}\n");
    for hunk in lines.unified_diff().iter_hunks() {
        patch += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            let old = change.old_index().and_then(|index| before.get(index));
            let new = change.new_index().and_then(|index| after.get(index));
            // Only one side may be known to be a Secret.
            let line = old
                .into_iter()
                .chain(new)
                .find(|line| *line != change.value());
            patch += &format!(
                "{}{}",
                change.tag(),
                line.map_or(change.value(), String::as_str)
            );
            if change.missing_newline() {
                patch += "\n\\ No newline at end of file\n";
            }
        }
    }
    patch
}
