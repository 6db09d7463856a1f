//! A cluster whose sources and releases are either Flux's or weir's.

use std::any::Any;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_e2e::api_client::ApiClient;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::flux::Flux;
use weir_e2e::kubelet::Kubelet;
use weir_e2e::process::poll;
use weir_e2e::weir::Weir;

pub(crate) const PATIENCE: Duration = Duration::from_secs(300);
pub(crate) const RELEASES: &str = "/apis/helm.toolkit.fluxcd.io/v2";
pub(crate) const SOURCES: &str = "/apis/source.toolkit.fluxcd.io/v1";

const API_SERVER_FLAGS: [&str; 3] = [
    "--allow-privileged",
    // Charts bring webhooks and API services, behind which nothing runs. With these two the API
    // server never calls a Service's address.
    "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
    "--enable-aggregator-routing",
];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Controller {
    Flux,
    Weir,
}

pub(crate) struct Site {
    running: Mutex<Option<Box<dyn Any + Send>>>,
    _kubelet: Kubelet,
    pub(crate) api: ApiClient,
    flux: Flux,
    cluster: ControlPlane,
    dir: TempDir,
}

impl Site {
    pub(crate) fn start(peer: &Path, controller: Controller) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let cluster = ControlPlane::with_crds_and_flags(dir.path(), &API_SERVER_FLAGS)?;
        let site = Self {
            running: Mutex::default(),
            _kubelet: Kubelet::start(cluster.api()?, None),
            api: cluster.api()?,
            flux: Flux::new(peer, &cluster.kubeconfig(), dir.path()),
            cluster,
            dir,
        };
        site.hand_to(controller)?;
        Ok(site)
    }

    /// Stops what runs, and starts `controller`.
    pub(crate) fn hand_to(&self, controller: Controller) -> Result<()> {
        let mut running = self.running.lock().map_err(|_| anyhow!("a panic"))?;
        *running = None;
        *running = Some(match controller {
            Controller::Weir => Box::new(self.weir(&["--sources=builtin", "--releases=builtin"])?),
            Controller::Flux => {
                let sources = self.flux.source_controller(&[])?;
                // Or helm-controller would retry the URLs of weir's artifacts for minutes.
                self.fetch()?;
                Box::new((sources, self.flux.helm_controller()?))
            }
        });
        Ok(())
    }

    pub(crate) fn weir(&self, flags: &[&str]) -> Result<Weir> {
        Weir::start(&self.cluster.kubeconfig(), self.dir.path(), |command| {
            command.args(flags);
        })
    }

    /// Applies an object whose plural is its kind and an `s`, or `ies` for a `y`.
    pub(crate) fn apply(
        &self,
        api: &str,
        kind: &str,
        at: (&str, &str),
        mut object: Value,
    ) -> Result<()> {
        let plural = format!("{}s", kind.to_lowercase()).replace("ys", "ies");
        object["apiVersion"] = api.splitn(3, '/').last().into();
        object["kind"] = kind.into();
        object["metadata"]["name"] = at.1.into();
        let path = path(api, &plural, at);
        self.api.apply(&path, &escaped(&object)).map(drop)
    }

    /// Has every source fetched anew.
    pub(crate) fn fetch(&self) -> Result<()> {
        for plural in ["helmrepositories", "ocirepositories", "helmcharts"] {
            self.reconcile_all(SOURCES, plural)?;
        }
        Ok(())
    }

    /// Asks for a run of each object that is not suspended, and waits for the answers.
    pub(crate) fn reconcile_all(&self, api: &str, plural: &str) -> Result<()> {
        let token = SystemTime::now()
            .duration_since(UNIX_EPOCH)?
            .as_nanos()
            .to_string();
        let request =
            json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}});
        let list = self.api.get(&format!("{api}/{plural}"))?;
        let active = items(&list["items"]).filter(|it| it["spec"]["suspend"] != true);
        let paths = Vec::from_iter(active.map(|it| path(api, plural, address(it))));
        for path in &paths {
            self.api.merge(path, &request)?;
        }
        paths.iter().try_for_each(|path| {
            let has_answered = |it: &Value| it["status"]["lastHandledReconcileAt"] == *token;
            self.until(path, has_answered).map(drop)
        })
    }

    pub(crate) fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        poll(PATIENCE, || {
            let live = self.api.get(path)?;
            ensure!(holds(&live), "{path} never got there: {:#}", live["status"]);
            Ok(live)
        })
    }
}

/// `at` is a namespace, which may be empty, and a name.
pub(crate) fn path(api: &str, plural: &str, at: (&str, &str)) -> String {
    match at {
        ("", name) => format!("{api}/{plural}/{name}"),
        (namespace, name) => format!("{api}/namespaces/{namespace}/{plural}/{name}"),
    }
}

pub(crate) fn address(object: &Value) -> (&str, &str) {
    let metadata = &object["metadata"];
    (text(&metadata["namespace"]), text(&metadata["name"]))
}

/// The condition of this type, if it is of the object's generation.
pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let is_current = |it: &&Value| it["observedGeneration"] == object["metadata"]["generation"];
    let mut current = items(&object["status"]["conditions"]).filter(is_current);
    current
        .find(|it| it["type"] == kind)
        .unwrap_or(&Value::Null)
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// JSON that can be read as YAML, which takes some characters only as escapes.
pub(crate) fn escaped(value: &Value) -> String {
    let escape = |sign| match sign {
        '\x7f'..='\u{ffff}' => format!("\\u{:04x}", u32::from(sign)),
        _ => String::from(sign),
    };
    value.to_string().chars().map(escape).collect()
}
