//! The real kubectl and flux, aimed at one cluster and nothing of the user's.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::{process, tools};

/// A cluster and a namespace to run clients against.
#[derive(Clone, Debug)]
pub struct Kubectl {
    kubeconfig: PathBuf,
    namespace: Option<String>,
}

impl Kubectl {
    /// Keeps the clients' caches beside the kubeconfig.
    pub fn new(kubeconfig: PathBuf) -> Self {
        Self {
            kubeconfig,
            namespace: None,
        }
    }

    /// The same cluster, with a default namespace.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.to_owned()),
            ..self.clone()
        }
    }

    /// `kubectl`, ready for arguments.
    pub fn command(&self) -> Result<Command> {
        self.client("kubectl")
    }

    /// `flux`, ready for arguments.
    pub fn flux_command(&self) -> Result<Command> {
        self.client("flux")
    }

    /// Runs kubectl with arguments that are split at spaces.
    pub fn run(&self, arguments: &str) -> Result<String> {
        process::run(self.command()?.args(arguments.split_whitespace()))
    }

    /// Runs flux with arguments that are split at spaces.
    pub fn flux(&self, arguments: &str) -> Result<String> {
        process::run(self.flux_command()?.args(arguments.split_whitespace()))
    }

    /// Runs kubectl with `-f` and these manifests.
    pub fn run_on(&self, arguments: &str, manifests: &str) -> Result<String> {
        let mut command = self.command()?;
        command.args(arguments.split_whitespace()).args(["-f", "-"]);
        process::run_with_input(&mut command, manifests.as_bytes())
    }

    /// `kubectl apply`.
    pub fn apply(&self, manifests: &str) -> Result<String> {
        // For a custom resource, kubectl would fetch every schema only to send a merge patch.
        self.run_on("apply --openapi-patch=false", manifests)
    }

    /// Merges YAML or JSON into an object, such as `deploy/web`. Flags may follow the name.
    pub fn patch(&self, object: &str, patch: &str) -> Result<String> {
        let mut command = self.command()?;
        command.arg("patch").args(object.split_whitespace());
        let patch: Value = serde_yaml::from_str(patch)?;
        process::run(command.args(["--type=merge", "--patch", &patch.to_string()]))
    }

    /// An object with its managed fields, or null if there is none.
    pub fn get(&self, object: &str) -> Result<Value> {
        let json = self.run(&format!(
            "get {object} --ignore-not-found --show-managed-fields -o json"
        ))?;
        Ok(if json.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&json)?
        })
    }

    fn client(&self, name: &str) -> Result<Command> {
        let mut command = tools::command(name)?;
        command.env("KUBECONFIG", &self.kubeconfig);
        command
            .env("HOME", self.kubeconfig.with_file_name("home"))
            .env_remove("KUBECACHEDIR");
        command.args(
            self.namespace
                .iter()
                .map(|namespace| format!("--namespace={namespace}")),
        );
        Ok(command)
    }
}
