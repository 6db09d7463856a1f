//! Running the program that a kubeconfig's `exec` names. kube can too, but does not hand out the
//! certificate that it prints, and cannot be told that a token was refused.

use std::io::IsTerminal;
use std::process::{Command, Stdio};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use super::{ClientError, PluginFault};

/// The status of an ExecCredential.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Issued {
    pub(super) token: String,
    pub(super) client_certificate_data: String,
    pub(super) client_key_data: String,
    pub(super) expiration_timestamp: Option<Time>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Issued,
}

/// Blocks until the program ends.
pub(super) fn run(exec: &ExecConfig) -> Result<Issued, ClientError> {
    let program = exec.command.as_deref().unwrap_or_default();
    let fault = |fault| ClientError::Plugin(program.to_owned(), fault);
    let interactive =
        exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let mut question = json!({
        "apiVersion": exec.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": interactive},
    });
    if let Some(cluster) = &exec.cluster {
        question["spec"]["cluster"] = json!(cluster);
    }
    let variables = exec.env.iter().flatten();
    let output = Command::new(program)
        .args(exec.args.iter().flatten())
        .envs(variables.filter_map(|variable| variable.get("name").zip(variable.get("value"))))
        .env("KUBERNETES_EXEC_INFO", question.to_string())
        .stdin(if interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| fault(PluginFault::Start(error)))?;
    if !output.status.success() {
        return Err(fault(PluginFault::Failed(output.status)));
    }
    // kubectl takes YAML as well as JSON.
    let answer = serde_yaml::from_slice::<ExecCredential>(&output.stdout).ok();
    (answer.map(|answer| answer.status))
        .filter(|issued| !issued.token.is_empty() || !issued.client_key_data.is_empty())
        .ok_or_else(|| fault(PluginFault::Output))
}
