//! `make bench-ui`: the web page in Chromium, over a fleet that no controller touches.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use weir_e2e::browser::Browser;
use weir_e2e::ui::Ui;

use crate::audit::{self, Audit};
use crate::fleet::{KUSTOMIZATIONS, SOURCES};
use crate::stage::Stage;
use crate::{api, usage};

const RELEASES: &str = "/apis/helm.toolkit.fluxcd.io/v2/namespaces/flux-system/helmreleases";
const CHARTS: &str = "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/helmcharts";
const ROUNDS: usize = 9;
const IDLE: Duration = Duration::from_secs(30);
const IS_LIVE: &str = "document.documentElement.dataset.state == 'live'";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Another build of weir
    #[arg(long, value_name = "FILE")]
    weir: Option<PathBuf>,
    /// The number of Kustomizations, and of releases
    #[arg(long, default_value = "1000")]
    size: NonZeroUsize,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (dir, size) = (tempfile::tempdir()?, options.size.get());
    let mut audit = Audit::prepare(dir.path())?;
    let stage = Stage::new(dir, &audit::FLAGS)?.with_releases()?;
    stage.runtime.block_on(declare(&stage, size))?;
    let weir = options
        .weir
        .clone()
        .map_or_else(weir_e2e::weir::binary, Ok)?
        .canonicalize()?;
    let (browser, folder) = (Browser::start()?, stage.in_memory.path());
    println!(
        "## {size} Kustomizations, {size} releases and their charts\n\n| Until | Median | Slowest |\n|---|---|---|"
    );

    let start = || {
        Ui::start_binary(&weir, &stage.contender_kubeconfig()?, folder, |command| {
            command.current_dir(folder).args(["--no-open", "--addr=:0"]);
        })
    };
    let open = |ui: &Ui| {
        browser.open(&ui.url())?;
        browser.until(&format!(
            "{IS_LIVE} && document.querySelector('#all tbody tr') != null"
        ))
    };
    measure(
        "the start page is usable, from the start of `weir ui`",
        |_| open(&start()?),
    )?;
    audit.take()?;
    let ui = start()?;
    open(&ui)?;
    let (first_cpu, first_requests) = (usage::cpu(ui.id())?, audit.take()?.values().sum::<u64>());
    measure("the start page is usable, from opening its URL", |_| {
        open(&ui)
    })?;
    measure(
        "a failure shows, from the request that writes it",
        |round| {
            let message = format!("round {round} broke it");
            let status = json!({"status": status(false, &message)});
            stage.runtime.block_on(stage.api.merge(
                &format!("{KUSTOMIZATIONS}/app-{}/status", round % size),
                &status,
            ))?;
            browser.until(&format!("document.title.includes(' root cause') && document.querySelector('#all tbody').textContent.includes('{}')", reason(&message)))
        },
    )?;
    measure("the graph shows, from opening its URL", |_| {
        browser.open(&ui.at(&format!("/graph?token={}", ui.token)))?;
        browser.until(&format!(
            "{IS_LIVE} && document.querySelector('.node') != null"
        ))
    })?;
    println!(
        "\nThe graph has {} boxes.",
        browser.evaluate("document.querySelectorAll('.node').length")?
    );
    println!("To start, it used {first_cpu:?} of CPU and {first_requests} requests.");

    open(&ui)?;
    audit.take()?;
    let before = usage::cpu(ui.id())?;
    std::thread::sleep(IDLE);
    let (requests, cpu) = (audit.take()?, usage::cpu(ui.id())? - before);
    println!("While idle for {IDLE:?} it used {cpu:?} of CPU, and sent {requests:?}.");
    ensure!(
        requests.keys().all(|it| it.starts_with("watch ")),
        "an idle page sent more than watches"
    );
    Ok(())
}

fn measure(what: &str, mut work: impl FnMut(usize) -> Result<()>) -> Result<()> {
    let mut times = Vec::new();
    for round in 0..ROUNDS {
        crate::interrupt::check()?;
        let start = Instant::now();
        work(round)?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    println!(
        "| {what} | {:.2} s | {:.2} s |",
        times[ROUNDS / 2],
        times[ROUNDS - 1]
    );
    Ok(())
}

fn reason(message: &str) -> String {
    message.replace(' ', "_")
}

fn status(is_ready: bool, message: &str) -> Value {
    json!({"observedGeneration": 1, "conditions": [{
        "type": "Ready", "status": if is_ready { "True" } else { "False" }, "reason": reason(message), "message": message,
        "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
    }]})
}

/// Each owner has an inventory of ten objects, and nine of ten Kustomizations depend on another.
async fn declare(stage: &Stage, size: usize) -> Result<()> {
    let make = async |collection: &str, kind: &str, name: String, spec: Value| {
        let version = Vec::from_iter(collection.split('/').skip(2).take(2)).join("/");
        let mut object =
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        object["spec"]["interval"] = "1h".into();
        stage.api.create(collection, &object).await?;
        let mut status = status(true, "Succeeded");
        if collection == KUSTOMIZATIONS || collection == RELEASES {
            let entry =
                |number| json!({"id": format!("apps_{name}-{number}_apps_Deployment"), "v": "v1"});
            status["inventory"] = json!({"entries": Vec::from_iter((0..10).map(entry))});
        }
        stage
            .api
            .merge(
                &format!("{collection}/{name}/status"),
                &json!({"status": status}),
            )
            .await
    };
    make(
        SOURCES,
        "GitRepository",
        "fleet".into(),
        json!({"url": "https://git.example.com/fleet"}),
    )
    .await?;
    let source = json!({"kind": "GitRepository", "name": "fleet"});
    let chart = json!({"chart": "chart", "sourceRef": source});
    api::for_each(0..size, 16, async |number| {
        let lead = (number % 10 > 0).then(|| json!({"name": format!("app-{}", number / 10 * 10)}));
        let spec = json!({"prune": true, "sourceRef": source, "dependsOn": Vec::from_iter(lead)});
        make(
            KUSTOMIZATIONS,
            "Kustomization",
            format!("app-{number}"),
            spec,
        )
        .await?;
        make(
            CHARTS,
            "HelmChart",
            format!("flux-system-release-{number}"),
            chart.clone(),
        )
        .await?;
        make(
            RELEASES,
            "HelmRelease",
            format!("release-{number}"),
            json!({"chart": {"spec": chart}}),
        )
        .await
    })
    .await
}
