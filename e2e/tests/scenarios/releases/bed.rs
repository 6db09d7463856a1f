//! A world with the chart `web` in its repository, and pods that get a status.

use std::ops::{Deref, DerefMut};

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::kubelet::Kubelet;
use weir_e2e::{process, tools};

pub(crate) use crate::world::*;

/// Always the ConfigMap of the release's name, with `key`. `image` adds a Deployment, and `claim` a
/// volume claim. `hooks` maps events to images, and `objects` is a list of further manifests.
pub(crate) const TEMPLATE: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.name | default .Release.Name }} }
data: {key: {{ .Values.key | default "1" | quote }} }
{{- with .Values.image }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $.Release.Name }} }
spec:
  selector: {matchLabels: {app: {{ $.Release.Name }} } }
  template:
    metadata: {labels: {app: {{ $.Release.Name }} } }
    spec:
      containers:
      - {name: app, image: {{ quote . }}, env: {{ toJson ($.Values.env | default list) }} }
{{- end }}
{{- with .Values.claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ tpl . $ }} }
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
{{- range $event, $image := .Values.hooks }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-{{ $event }}
  annotations: {helm.sh/hook: {{ $event }} }
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: {{ $event }}, image: {{ quote $image }} }]
{{- end }}
{{- range .Values.objects }}
---
{{ tpl (toYaml .) $ }}
{{- end }}
"#;

pub(crate) struct Bed {
    pub(crate) kubelet: Kubelet,
    world: World,
}

impl Deref for Bed {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Bed {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl Bed {
    pub(crate) fn new() -> Result<Self> {
        Self::on(World::new()?)
    }

    pub(crate) fn on(world: World) -> Result<Self> {
        let kubelet = Kubelet::start(world.cluster().api()?, Some(&world.ns));
        let bed = Self { kubelet, world };
        bed.publish("web", "1.0.0", &[])?;
        Ok(bed)
    }

    /// Writes a chart with [`TEMPLATE`] and these further files to `charts/<name>`.
    pub(crate) fn write_chart(
        &self,
        name: &str,
        version: &str,
        files: &[(&str, &str)],
    ) -> Result<()> {
        let metadata =
            format!("apiVersion: v2\nname: {name}\nversion: {version}\nappVersion: v7\n");
        let usual = [("Chart.yaml", &*metadata), ("templates/all.yaml", TEMPLATE)];
        let mut all = usual.iter().chain(files);
        all.try_for_each(|(path, text)| self.write(&format!("charts/{name}/{path}"), text))
    }

    pub(crate) fn publish(&self, name: &str, version: &str, files: &[(&str, &str)]) -> Result<()> {
        self.write_chart(name, version, files)?;
        self.fetched("repo", &self.push(&[])?).map(drop)
    }

    /// Creates or updates the HelmRelease `app`.
    pub(crate) fn release(&self, spec: &str) -> Result<()> {
        self.kubectl
            .run_on(
                "apply --validate=false",
                &self.fill(&helm_release("app", spec)),
            )
            .map(drop)
    }

    /// The same, and waits until it is Ready at this revision.
    pub(crate) fn roll_out(&self, spec: &str, revision: i64) -> Result<Value> {
        self.release(spec)?;
        self.ready("app", revision)
    }

    pub(crate) fn ready(&self, name: &str, revision: i64) -> Result<Value> {
        self.until(&format!("hr/{name}"), |live| {
            condition(live, "Ready")["status"] == "True"
                && live["status"]["observedGeneration"] == live["metadata"]["generation"]
                && live["status"]["history"][0]["version"] == revision
        })
    }

    /// Waits until `app` has stalled, and returns it.
    pub(crate) fn stalled(&self) -> Result<Value> {
        self.until("hr/app", |live| {
            condition(live, "Stalled")["observedGeneration"] == live["metadata"]["generation"]
        })
    }

    /// Runs the real `helm` in the repository, on the test's namespace.
    pub(crate) fn helm(&self, arguments: &str) -> Result<String> {
        self.run_helm("helm", arguments)
    }

    /// `program` is `helm` or `helm3`.
    pub(crate) fn run_helm(&self, program: &str, arguments: &str) -> Result<String> {
        let mut helm = tools::isolated(program, self.dir.path())?;
        helm.env("KUBECONFIG", self.cluster().kubeconfig())
            .env("HELM_NAMESPACE", &self.ns);
        process::run(
            helm.current_dir(self.repo.path())
                .args(self.fill(arguments).split(' ')),
        )
    }

    /// Each record as `<name>.v<revision>=<status>`.
    pub(crate) fn records(&self) -> Result<String> {
        let list = self
            .api
            .get(&self.fill("/api/v1/namespaces/$NS/secrets?labelSelector=owner=helm"))?;
        let all = list["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|secret| {
                let [name, version, status] = ["name", "version", "status"]
                    .map(|key| text(&secret["metadata"]["labels"][key]));
                format!("{name}.v{version}={status}")
            });
        Ok(Vec::from_iter(all).join(" "))
    }

    pub(crate) fn uid(&self, object: &str) -> Result<String> {
        Ok(text(&self.get(object)?["metadata"]["uid"]).to_owned())
    }

    pub(crate) fn gone(&self, object: &str) -> Result<()> {
        self.until(object, Value::is_null).map(drop)
    }

    /// Gives the approval that `PruneHeld` asks for.
    pub(crate) fn approve(&self, name: &str) -> Result<()> {
        let live = self.until(&format!("hr/{name}"), |it| {
            condition(it, "PruneHeld")["reason"] == "ApprovalRequired"
        })?;
        let message = text(&condition(&live, "PruneHeld")["message"]);
        let word = message
            .split_whitespace()
            .find(|word| word.contains("approve-prune="))
            .unwrap();
        self.run(&format!(
            "annotate --overwrite hr/{name} {}",
            word.trim_matches(['`', '\'', '.', ','])
        ))
        .map(drop)
    }
}

/// `spec` is the fields of a mapping in flow style, which add to or replace the usual ones.
pub(crate) fn helm_release(name: &str, spec: &str) -> String {
    let defaults = json!({"interval": "1h", "chart": chart_in_git("web")});
    let mut spec = with_defaults(defaults, yaml(&format!("{{{spec}}}")));
    if let Some(fields) = spec
        .as_object_mut()
        .filter(|it| it.contains_key("chartRef"))
    {
        fields.remove("chart");
    }
    let object = json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": name, "namespace": "$NS"},
        "spec": spec,
    });
    format!("---\n{}", serde_yaml::to_string(&object).unwrap())
}

pub(crate) fn chart_in_git(name: &str) -> Value {
    json!({"spec": {"chart": format!("charts/{name}"), "sourceRef": {"kind": "GitRepository", "name": "repo"}}})
}

/// A ConfigMap for `objects`.
pub(crate) fn map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{key: x}}}}")
}

/// A Pod for `objects`, which runs to its end.
pub(crate) fn pod(name: &str, image: &str, annotations: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, annotations: {{{annotations}}}}}, \
         spec: {{restartPolicy: Never, containers: [{{name: {name}, image: {image}}}]}}}}"
    )
}

/// A Job for `objects` with this metadata, which is removed as soon as it has finished.
pub(crate) fn brief_job(metadata: &str, image: &str) -> String {
    format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{{metadata}}}, spec: {{backoffLimit: 0, ttlSecondsAfterFinished: 0, \
         template: {{spec: {{restartPolicy: Never, containers: [{{name: brief, image: {image}}}]}}}}}}}}"
    )
}

/// Each snapshot as `<revision>=<status>`.
pub(crate) fn history(release: &Value) -> String {
    let all = release["status"]["history"]
        .as_array()
        .into_iter()
        .flatten();
    Vec::from_iter(all.map(|it| format!("{}={}", it["version"], text(&it["status"])))).join(" ")
}

/// Whether a request changes anything but a Flux resource's status, an Event or a lease.
pub(crate) fn is_effect(call: &weir_e2e::fault_proxy::Call) -> bool {
    call.is_write()
        && !call.is_event()
        && !["toolkit.fluxcd.io", "/leases", "accessreviews"]
            .iter()
            .any(|it| call.path.contains(it))
}
