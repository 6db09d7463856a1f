//! `weir status`.

mod one;
mod print;

use std::collections::BTreeMap;
use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::api::DynamicObject;
use kube::runtime::{WatchStreamExt, watcher};
use weir_api::kinds::{KUSTOMIZATION, Kind};
use weir_status::{Graph, Id, Resource};

use crate::cluster::{self, ClusterArgs};
use crate::{listing, report};

const EXAMPLES: &str = "\
Examples:
  weir status -A
  weir status helmrelease/shop -n apps
  weir status -n flux-system --context production --watch
  weir status -A -o mermaid";

/// A rollout changes many objects at once, and is drawn this often at most.
const FRAME: Duration = Duration::from_millis(250);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// Show the sources, Kustomizations and releases of a cluster, root causes first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// One resource, as NAME or KIND/NAME, with its objects and warnings
    #[arg(conflicts_with = "watch")]
    name: Option<String>,
    /// This namespace, and what its objects refer to [default: the context's, or all if that has none]
    #[arg(short, long, value_name = "NAME", conflicts_with = "all_namespaces")]
    namespace: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show it again after each change
    #[arg(short, long)]
    watch: bool,
    /// A tree, one JSON object, or a Mermaid flowchart
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Mermaid,
}

/// What has been read of a cluster.
struct View {
    resources: BTreeMap<Id, Resource>,
    /// The namespace to show.
    focus: Option<String>,
    /// The only namespace that the user may list.
    scope: Option<String>,
    served: Vec<&'static Kind>,
    forbidden: Vec<&'static str>,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    let shown = cluster::block_on(show(args)).unwrap_or_else(|error| Err(error.into()));
    shown.unwrap_or_else(report::failure)
}

async fn show(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.client().await?;
    let view = View::read(&client, args).await?;
    if let Some(name) = &args.name {
        return one::show(&client, &view, name, args.output).await;
    }
    let graph = view.graph();
    if graph.resources.is_empty() && args.output == Format::Text {
        let place = view
            .focus
            .as_ref()
            .map(|namespace| format!(" in the namespace {namespace}"));
        report::tell(format_args!(
            "There is no source, Kustomization or HelmRelease{}.",
            place.unwrap_or_default()
        ));
    }
    match args.watch {
        true => view.watch(&client, args).await,
        false => Ok(report::styled_output(&render(&graph, args))),
    }
}

fn render(graph: &Graph, args: &Args) -> String {
    match args.output {
        Format::Text if graph.resources.is_empty() => String::new(),
        Format::Text => print::text(graph, Timestamp::now()),
        Format::Json if args.watch => format!("{}\n", weir_status::json(graph)),
        Format::Json => format!("{:#}\n", weir_status::json(graph)),
        Format::Mermaid => weir_status::mermaid(graph),
    }
}

fn entry(kind: &Kind, object: &DynamicObject) -> (Id, Resource) {
    (Id::of(kind, object), Resource::new(kind, object))
}

impl View {
    async fn read(client: &Client, args: &Args) -> Result<Self> {
        let home = args
            .namespace
            .as_deref()
            .unwrap_or(client.default_namespace());
        let home = Some(home).filter(|_| !args.all_namespaces);
        // A cause may lie in another namespace.
        let (kustomizations, scope) = listing::kustomizations(client, home).await?;
        let mut view = Self {
            resources: kustomizations
                .iter()
                .map(|object| entry(&KUSTOMIZATION, object))
                .collect(),
            focus: home.map(str::to_owned),
            scope: scope.map(str::to_owned),
            served: vec![&KUSTOMIZATION],
            forbidden: Vec::new(),
        };
        for kind in weir_status::kinds().filter(|kind| **kind != KUSTOMIZATION) {
            match listing::list(&listing::api(client, &kind.resource(), scope)).await {
                Err(error) if error.code() == Some(403) => view.forbidden.push(kind.name),
                listed => {
                    if let Some(objects) = listed? {
                        view.resources
                            .extend(objects.iter().map(|object| entry(kind, object)));
                        view.served.push(kind);
                    }
                }
            }
        }
        if args.namespace.is_none()
            && scope.is_none()
            && view.resources.keys().all(|id| Some(&*id.namespace) != home)
        {
            view.focus = None;
        }
        Ok(view)
    }

    fn graph(&self) -> Graph {
        Graph::new(&self.resources, self.focus.as_deref(), &|id| {
            self.can_see(id)
        })
    }

    fn can_see(&self, id: &Id) -> bool {
        !self.forbidden.contains(&&*id.kind)
            && self
                .scope
                .as_ref()
                .is_none_or(|scope| *scope == id.namespace)
    }

    /// Goes on until the reader has gone.
    async fn watch(mut self, client: &Client, args: &Args) -> Result<ExitCode> {
        let watches = self.served.iter().map(|&kind| {
            let events = watcher(
                listing::api(client, &kind.resource(), self.scope.as_deref()),
                watcher::Config::default(),
            );
            events
                .default_backoff()
                .map(move |event| (kind, event))
                .boxed()
        });
        let mut events = futures::stream::select_all(watches);
        let redraws = args.output == Format::Text && std::io::stdout().is_terminal();
        let (mut frames, mut relisted) = (
            tokio::time::interval(FRAME),
            BTreeMap::<&str, Vec<_>>::new(),
        );
        let (mut graph, mut screen, mut has_news) = (None, String::new(), true);
        loop {
            tokio::select! {
                Some((kind, event)) = events.next() => {
                    has_news = true;
                    match event {
                        Ok(watcher::Event::Init) => drop(relisted.remove(kind.name)),
                        Ok(watcher::Event::InitApply(object)) => relisted.entry(kind.name).or_default().push(entry(kind, &object)),
                        Ok(watcher::Event::InitDone) => {
                            self.resources.retain(|id, _| id.kind != kind.name);
                            self.resources.extend(relisted.remove(kind.name).unwrap_or_default());
                        }
                        Ok(watcher::Event::Apply(object)) => self.resources.extend([entry(kind, &object)]),
                        Ok(watcher::Event::Delete(object)) => drop(self.resources.remove(&Id::of(kind, &object))),
                        Err(error) => report::warning(format_args!("the watch of {} broke off, and is tried again: {error}", kind.name)),
                    }
                    continue;
                }
                _ = frames.tick() => {}
            }
            let newer = std::mem::take(&mut has_news)
                .then(|| self.graph())
                .filter(|newer| Some(newer) != graph.as_ref());
            let has_changed = newer.is_some();
            graph = newer.or(graph);
            // On a terminal the ages run on.
            let Some(text) = graph
                .as_ref()
                .filter(|_| has_changed || redraws)
                .map(|graph| render(graph, args))
            else {
                continue;
            };
            let text = match console::Term::stdout().size_checked() {
                Some((rows, columns)) if redraws => print::clip(text, rows.into(), columns.into()),
                _ => text,
            };
            if text != screen {
                match draw(
                    &text,
                    redraws,
                    !screen.is_empty() && args.output != Format::Json,
                ) {
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                        return Ok(ExitCode::SUCCESS);
                    }
                    drawn => drawn?,
                }
                screen = text;
            }
        }
    }
}

fn draw(text: &str, over_the_last: bool, after_a_gap: bool) -> std::io::Result<()> {
    let lead = match (over_the_last, after_a_gap) {
        (true, _) => CLEAR_SCREEN,
        (false, true) => "\n",
        (false, false) => "",
    };
    std::io::stdout().write_all(lead.as_bytes())?;
    let mut stdout = anstream::stdout();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}
