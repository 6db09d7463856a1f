//! `weir ui`.

mod planner;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use weir_ui::{Error, Options, Server};

use self::planner::Planner;
use crate::checkout::CheckoutArgs;
use crate::cluster::{self, ClusterArgs};
use crate::style::inert;
use crate::{diff, report};

const EXAMPLES: &str = "\
Examples:
  weir ui                              the current context's cluster, in your browser
  weir ui --context staging -n shop
  weir ui --no-open --addr 127.0.0.1:9000
  weir ui clusters/production          with diffs and origins from this checkout";

/// It is the same for all, so that a link works for anyone who runs the page.
const USUAL_PORT: u16 = 9347;

/// Serve a web page for the fleet on loopback, as your own account
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The cluster's folder in a checkout, for diffs and for where a field came from [default: ., if Git has it]
    dir: Option<PathBuf>,
    /// A loopback address to listen on [default: 127.0.0.1:9347, or else a free port]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    addr: Option<SocketAddr>,
    /// Only print the URL, and open no browser
    #[arg(long)]
    no_open: bool,
    /// Only this namespace; may be repeated [default: all, or the context's if you may not list them all]
    #[arg(short, long, value_name = "NAME", conflicts_with = "all_namespaces")]
    namespace: Vec<String>,
    /// Every namespace, which is the default
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// The controller's flags, as `weir diff` takes them
    #[arg(last = true, value_name = "CONTROLLER FLAGS")]
    controller: Vec<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    checkout: CheckoutArgs,
}

/// No name is looked up. Without a host, it is loopback.
fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text
        .strip_prefix("localhost")
        .unwrap_or(text)
        .strip_prefix(':');
    let address = port.map_or(text.to_owned(), |port| format!("127.0.0.1:{port}"));
    let address: SocketAddr = address.parse().map_err(|_| "write it as 127.0.0.1:9347")?;
    match address.ip().is_loopback() {
        true => Ok(address),
        false => Err(Error::NotLoopback(address).to_string()),
    }
}

pub(crate) fn run(args: Args) -> ExitCode {
    let outcome = cluster::block_on(serve(args)).map_err(Into::into).flatten();
    outcome.unwrap_or_else(|error| report::failure(format_args!("{error:#}")))
}

async fn serve(args: Args) -> Result<ExitCode> {
    let settings = diff::settings(&args.controller);
    let client = args.cluster.client().await?;
    let planner = Planner::new(client.clone(), settings, args.checkout, args.dir)?;
    let server = bind(args.addr).await?;
    let printed = report::output(|out| writeln!(out, "{}", server.url()));
    if printed != ExitCode::SUCCESS {
        return Ok(printed);
    }
    let cluster_name = args
        .cluster
        .context_name()
        .unwrap_or_else(|| "this cluster".to_owned());
    report::tell(inert(format_args!(
        "Whoever has this URL acts as you on {cluster_name}. Press Ctrl-C to stop."
    )));
    if !args.no_open {
        let url = server.url_for_one_visit();
        // Some openers return only when the browser ends.
        std::thread::spawn(move || {
            if open::that(url).is_err() {
                report::warning("no browser could be opened; open the URL yourself");
            }
        });
    }
    let options = Options {
        client,
        cluster_name,
        namespaces: args.namespace,
        planner: Arc::new(planner),
    };
    server.serve(options).await?;
    Ok(ExitCode::SUCCESS)
}

async fn bind(chosen: Option<SocketAddr>) -> Result<Server, Error> {
    let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    match Server::bind(chosen.unwrap_or(loopback(USUAL_PORT))).await {
        Err(Error::Listen(_, error))
            if chosen.is_none() && error.kind() == ErrorKind::AddrInUse =>
        {
            Server::bind(loopback(0)).await
        }
        bound => bound,
    }
}
