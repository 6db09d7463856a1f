//! The `weir` command line.

mod approve;
mod build;
mod check;
mod checkout;
mod cluster;
mod completions;
mod crds;
mod diff;
mod explain;
mod flux_file;
mod ignored;
mod install;
mod limits;
mod listing;
mod mask;
mod merge;
mod policy;
mod render;
mod report;
mod run;
mod secrets;
mod status;
mod style;
mod template;
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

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
    Install(install::Args),
    Uninstall(install::uninstall::Args),
    Build(build::Args),
    Template(Box<template::Args>),
    Check(check::Args),
    Diff(diff::Args),
    Explain(explain::Args),
    Render(render::Args),
    Status(status::Args),
    Ui(ui::Args),
    Approve(approve::Args),
    Policy(policy::Args),
    Merge(merge::Args),
    Completions(completions::Args),
}

/// The arguments with the command first, since kubectl lets these flags come before it.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let mut next = 1;
    while let Some(word) = arguments.get(next).and_then(|word| word.to_str()) {
        let (flag, value) = word.split_once('=').unzip();
        match flag.unwrap_or(word) {
            "--context" | "--kubeconfig" | "--namespace" | "-n" => {
                next += if value.is_some() { 1 } else { 2 }
            }
            "--all-namespaces" | "-A" => next += 1,
            _ => {
                arguments[1..=next].rotate_right(1);
                break;
            }
        }
    }
    arguments
}

fn main() -> ExitCode {
    match Cli::parse_from(arguments()).command {
        Command::Run(flags) => run::run(&flags),
        Command::Install(args) => install::run(&args),
        Command::Uninstall(args) => install::uninstall::run(&args),
        Command::Build(args) => build::run(&args),
        Command::Template(args) => template::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Render(args) => render::run(&args),
        Command::Status(args) => status::run(&args),
        Command::Ui(args) => ui::run(args),
        Command::Approve(args) => approve::run(&args),
        Command::Policy(args) => policy::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
    }
}
