//! `make peer`: compares weir with Flux's own controllers.

mod charts;
mod difference;
mod failures;
mod fleet;
mod release;
mod site;
mod sources;
mod switch;
mod twins;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;

type Part = fn(&Path) -> Result<()>;

const PARTS: [(&str, Part); 4] = [
    ("sources", |peer| fleet::run(peer, sources::hand_over)),
    ("kustomizations", |peer| fleet::run(peer, fleet::hand_over)),
    ("releases", switch::run),
    ("failures", failures::run),
];

#[derive(Parser)]
struct Arguments {
    /// The folder of kustomize-controller, source-controller and helm-controller.
    peer: PathBuf,
    /// Install the cases of this folder's cases.tsv, and do nothing else.
    #[arg(long)]
    charts: Option<PathBuf>,
    /// Take at most this many cases of each chart.
    #[arg(long, requires = "charts")]
    each: Option<usize>,
    /// Run only the parts, or the cases, that have one of these texts in their names.
    #[arg(long, value_delimiter = ',', default_value = "")]
    only: Vec<String>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let peer = fs::canonicalize(&arguments.peer)?;
    let is_chosen = |name: &str| arguments.only.iter().any(|text| name.contains(text));
    if let Some(folder) = &arguments.charts {
        return charts::run(&peer, &fs::canonicalize(folder)?, arguments.each, is_chosen);
    }
    let parts = Vec::from_iter(PARTS.iter().filter(|(name, _)| is_chosen(name)));
    ensure!(
        !parts.is_empty(),
        "the parts are {:?}",
        PARTS.map(|it| it.0)
    );
    parts.iter().try_for_each(|(_, part)| part(&peer))
}
