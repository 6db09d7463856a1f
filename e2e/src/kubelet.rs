//! Stands in for a kubelet and a provisioner, by writing the status of pods and claims. It runs nothing.

use std::collections::HashSet;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use crate::api_client::ApiClient;

const PAUSE: Duration = Duration::from_millis(100);

/// A pod's fate is in the image of its first container. One that starts with `missing` cannot be
/// pulled until it is [provided](Self::provide), one that starts with `fails` exits with 1, and one that
/// starts with `crashes` does so again and again. Any other becomes ready, or succeeds if it is not to be restarted always.
pub struct Kubelet {
    state: Arc<Mutex<State>>,
    stop: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct State {
    provided: HashSet<String>,
    finished: Vec<String>,
}

impl Kubelet {
    /// Serves one namespace, or all.
    pub fn start(api: ApiClient, namespace: Option<&str>) -> Self {
        let scope = namespace.map_or("/api/v1".to_owned(), |it| {
            format!("/api/v1/namespaces/{it}")
        });
        let (state, (stop, stopped)) = (Arc::<Mutex<State>>::default(), mpsc::channel());
        let shared = state.clone();
        let thread = std::thread::spawn(move || {
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                // An object may go at any moment, and the next round sees the rest again.
                let _ = serve(&api, &scope, &shared);
            }
        });
        Self {
            state,
            stop: Some(stop),
            thread: Some(thread),
        }
    }

    /// Lets a `missing` image be pulled.
    pub fn provide(&self, image: &str) {
        lock(&self.state).provided.insert(image.to_owned());
    }

    /// The first container's name of each pod that has run to its end, in order.
    pub fn finished(&self) -> Vec<String> {
        lock(&self.state).finished.clone()
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.stop = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn serve(api: &ApiClient, scope: &str, state: &Mutex<State>) -> Result<()> {
    let write = |plural: &str, object: &Value, status: Value| {
        let [namespace, name] = ["namespace", "name"].map(|field| text(&object["metadata"][field]));
        let patch = json!({"metadata": {"uid": object["metadata"]["uid"]}, "status": status});
        api.merge(
            &format!("/api/v1/namespaces/{namespace}/{plural}/{name}/status"),
            &patch,
        )
    };
    let claims = api.get(&format!("{scope}/persistentvolumeclaims"))?;
    for claim in items(&claims).filter(|it| it["status"]["phase"] == "Pending") {
        write("persistentvolumeclaims", claim, json!({"phase": "Bound"}))?;
    }
    for pod in items(&api.get(&format!("{scope}/pods?fieldSelector=status.phase=Pending"))?) {
        let container = &pod["spec"]["containers"][0];
        let (image, mut state) = (text(&container["image"]), lock(state));
        let (phase, condition) = match pod["spec"]["restartPolicy"] == "Always" {
            _ if image.starts_with("missing") && !state.provided.contains(image) => {
                let message = format!("Back-off pulling image {image:?}");
                (
                    "Pending",
                    json!({"waiting": {"reason": "ImagePullBackOff", "message": message}}),
                )
            }
            _ if image.starts_with("crashes") => (
                "Running",
                json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s restarting failed container"}}),
            ),
            _ if image.starts_with("fails") => (
                "Failed",
                json!({"terminated": {"exitCode": 1, "reason": "Error"}}),
            ),
            true => ("Running", json!({"running": {}})),
            false => (
                "Succeeded",
                json!({"terminated": {"exitCode": 0, "reason": "Completed"}}),
            ),
        };
        if pod["status"]["containerStatuses"][0]["state"] == condition {
            continue;
        }
        let (is_ready, has_crashed) = (
            condition.get("running").is_some(),
            image.starts_with("crashes"),
        );
        let status = json!({
            "phase": phase,
            "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}],
            "containerStatuses": [{
                "name": container["name"], "image": image, "imageID": "", "restartCount": if has_crashed { 3 } else { 0 },
                "ready": is_ready, "state": condition,
                "lastState": {"terminated": has_crashed.then(|| json!({"exitCode": 1, "reason": "Error"}))},
            }],
        });
        write("pods", pod, status)?;
        if matches!(phase, "Succeeded" | "Failed") {
            state.finished.push(text(&container["name"]).to_owned());
        }
    }
    Ok(())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list["items"].as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
