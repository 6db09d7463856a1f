//! The `weir` command line.

mod build;
mod crds;
mod flux_file;
mod limits;
mod mask;
mod merge;
mod report;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

// A build is mostly small allocations, on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Keeps a Kubernetes cluster equal to a Git repository.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Flags>),
    Build(build::Args),
    Merge(merge::Args),
}

fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Run(flags) => run::run(&flags),
        Command::Build(args) => build::run(&args),
        Command::Merge(args) => merge::run(&args),
    }
}
