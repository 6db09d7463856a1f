//! `weir template`.

mod disk;
pub(crate) mod logins;
mod remote;
mod switch;

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use weir_chart::{
    Capabilities, Chart, Limits, Offline, PrintOptions, Release, RenderOptions, Rendered, Renderer,
    SetKind, Values,
};

use self::disk::Disk;
use self::switch::Switch as _;
use crate::report;

const EXAMPLES: &str = "\
Examples:
  weir template web ./charts/web -f production.yaml --set image.tag=1.2.3
  weir template podinfo oci://ghcr.io/stefanprodan/charts/podinfo --version 6.7.0
  weir template podinfo podinfo --repo https://stefanprodan.github.io/podinfo";

const VALUES: &str = "Values";
const OUTPUT: &str = "Output";

/// Print the manifests of a Helm chart, as `helm template` does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true, override_usage = "weir template [OPTIONS] [NAME] <CHART>")]
pub(crate) struct Args {
    /// The release's name [default: release-name]
    #[arg(value_name = "NAME", required = true, hide_default_value = true)]
    first: String,
    /// A folder, a .tgz, an oci:// reference, the URL of a .tgz, REPOSITORY/NAME, or a name in --repo
    #[arg(value_name = "CHART")]
    second: Option<String>,
    /// The release's namespace
    #[arg(short, long, env = "HELM_NAMESPACE", default_value = "default")]
    namespace: String,
    /// Render as an upgrade, not an install
    #[arg(long, switch())]
    is_upgrade: bool,
    /// The version of Kubernetes that the chart is told [default: v1.36.0]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// Further APIs that the chart is told of; may be repeated, or have commas
    #[arg(short, long, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,

    /// A values file, its URL, or - for standard input; may be repeated, or have commas
    #[arg(short = 'f', long, value_name = "FILE", value_delimiter = ',', help_heading = VALUES)]
    values: Vec<String>,
    /// Set values, as a.b=1,c[0]=true,d={x,y}; may be repeated
    #[arg(long, allow_hyphen_values = true, value_name = "KEY=VALUE", help_heading = VALUES)]
    set: Vec<String>,
    /// Like --set, but every value is a string
    #[arg(long, allow_hyphen_values = true, value_name = "KEY=VALUE", help_heading = VALUES)]
    set_string: Vec<String>,
    /// Like --set, but every value is JSON; also takes a whole object
    #[arg(long, allow_hyphen_values = true, value_name = "KEY=JSON", help_heading = VALUES)]
    set_json: Vec<String>,
    /// Like --set, but every value is the text of a file
    #[arg(long, allow_hyphen_values = true, value_name = "KEY=FILE", help_heading = VALUES)]
    set_file: Vec<String>,
    /// Set one string, with no escapes
    #[arg(long, allow_hyphen_values = true, value_name = "KEY=VALUE", help_heading = VALUES)]
    set_literal: Vec<String>,
    /// Do not check the values against values.schema.json
    #[arg(long, switch(), help_heading = VALUES)]
    skip_schema_validation: bool,

    /// Print the files under crds/ first
    #[arg(long, switch(), help_heading = OUTPUT)]
    include_crds: bool,
    /// Leave out hooks
    #[arg(long, switch(), help_heading = OUTPUT)]
    no_hooks: bool,
    /// Leave out tests
    #[arg(long, switch(), help_heading = OUTPUT)]
    skip_tests: bool,
    /// Print only what this template gives, such as templates/service.yaml; may be repeated, or have wildcards
    #[arg(short, long, value_name = "TEMPLATE", help_heading = OUTPUT)]
    show_only: Vec<String>,

    #[command(flatten)]
    remote: remote::Args,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    let options = PrintOptions {
        include_crds: args.include_crds,
        no_hooks: args.no_hooks,
        skip_tests: args.skip_tests,
        show_only: &args.show_only,
    };
    match render(args).and_then(|rendered| Ok(rendered.print(options)?)) {
        Ok(pieces) => {
            report::output(|out| pieces.iter().try_for_each(|piece| out.write_all(piece)))
        }
        Err(error) => report::failure(format_args!("{error:#}")),
    }
}

fn render(args: &Args) -> Result<Rendered> {
    let mut release = Release {
        is_upgrade: args.is_upgrade,
        ..Release::default()
    };
    if !args.namespace.is_empty() {
        release.namespace.clone_from(&args.namespace);
    }
    if args.second.is_some() {
        release.name.clone_from(&args.first);
    }
    let mut capabilities = Capabilities::default();
    capabilities
        .api_versions
        .extend_from_slice(&args.api_versions);
    if let Some(version) = args
        .kube_version
        .as_deref()
        .filter(|version| !version.is_empty())
    {
        capabilities.kube_version = version.parse()?;
    }
    let options = RenderOptions {
        release,
        capabilities,
        values: values(args)?,
        skip_schema_validation: args.skip_schema_validation,
        ..RenderOptions::default()
    };
    let chart = load(args.second.as_ref().unwrap_or(&args.first), &args.remote)?;
    if chart.metadata.deprecated {
        report::warning("this chart is deprecated");
    }
    // Freeing every parsed template would only hold up the end of the process.
    let renderer = Box::leak(Box::new(Renderer::new(chart)));
    renderer.check_installable()?;
    Ok(renderer.render(&options, &Offline)?)
}

fn load(reference: &str, remote: &remote::Args) -> Result<Chart> {
    // Helm limits a package only by what it unpacks to.
    let limits = Limits {
        package: Limits::default().unpacked,
        ..Limits::default()
    };
    let path = Path::new(reference);
    let chart = if remote.names_a_repository() || !path.exists() {
        Chart::from_package(&remote.pull(reference, limits)?, limits)
    } else {
        Chart::from_files(&Disk(path), "", limits)
    };
    chart.with_context(|| format!("`{}`", remote::without_password(reference)))
}

fn read(name: &str) -> Result<Vec<u8>> {
    if name.trim() == "-" {
        let mut bytes = Vec::new();
        std::io::stdin()
            .read_to_end(&mut bytes)
            .context("cannot read standard input")?;
        Ok(bytes)
    } else if remote::is_url(name) {
        remote::download(name, weir_source::Limits::default())
    } else {
        std::fs::read(name).with_context(|| format!("cannot read `{name}`"))
    }
}

/// Each kind of flag overrides the kinds before it, in whatever order they were given.
fn values(args: &Args) -> Result<Values> {
    let mut values = Values::default();
    for name in &args.values {
        match Values::parse(&read(name)?) {
            Ok(more) => values.merge(more),
            Err(weir_chart::ValuesError::Yaml(error)) => {
                bail!(
                    "{}:{}: {}",
                    remote::without_password(name),
                    error.at.line,
                    error.problem
                )
            }
            Err(error) => bail!("{}: {error}", remote::without_password(name)),
        }
    }
    let text_of = |name: &str| {
        let text = read(name).and_then(|bytes| {
            String::from_utf8(bytes).map_err(|_| anyhow!("`{name}` is not UTF-8 text"))
        });
        text.map_err(|error| format!("{error:#}"))
    };
    for (flag, texts, kind) in [
        ("--set-json", &args.set_json, SetKind::Json),
        ("--set", &args.set, SetKind::Typed),
        ("--set-string", &args.set_string, SetKind::Text),
        ("--set-file", &args.set_file, SetKind::File(&text_of)),
        ("--set-literal", &args.set_literal, SetKind::Literal),
    ] {
        texts
            .iter()
            .try_for_each(|text| values.set(text, kind))
            .context(flag)?;
    }
    Ok(values)
}
