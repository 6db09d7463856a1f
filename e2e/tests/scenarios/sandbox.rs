//! Runs a pod's container under bubblewrap, as its spec and its image ask.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use weir_e2e::kubectl::Kubectl;
use weir_e2e::net::reserve_port;
use weir_e2e::process;
use weir_e2e::tools;
use weir_e2e::weir::http_get;

use crate::image::{Image, PORTS};
use crate::world::*;

/// It ends with the thread that started it, at the latest.
pub(crate) struct Sandbox {
    bubblewrap: Child,
    container: Value,
    /// The loopback address that stands for each of the container's ports.
    addresses: BTreeMap<u16, String>,
    dir: PathBuf,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Sandbox {
    /// Keeps its volumes and its `log` in `dir`.
    pub(crate) fn start(kubectl: &Kubectl, pod: &Value, image: &Image, dir: &Path) -> Result<Self> {
        let container = &pod["spec"]["containers"][0];
        let user = [
            &container["securityContext"],
            &pod["spec"]["securityContext"],
        ]
        .into_iter()
        .find_map(|context| context["runAsUser"].as_u64())
        .map_or_else(
            || {
                text(&image.config["User"])
                    .split(':')
                    .next()
                    .unwrap()
                    .parse()
            },
            Ok,
        )?;
        ensure!(user != 0 && container["securityContext"]["readOnlyRootFilesystem"] == true);
        ensure!(
            container["command"].is_null(),
            "only an image's own entrypoint is run"
        );

        // A shell opens the file in which bubblewrap names the process.
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", r#"exec "$@" 3>process"#, "sh"])
            .arg(tools::path("bwrap")?);
        let isolation = "--info-fd 3 --die-with-parent --unshare-user --unshare-pid --as-pid-1 --cap-drop ALL --clearenv";
        command.args(isolation.split(' '));
        command.args(["--uid", &user.to_string(), "--gid", &user.to_string()]);
        command
            .arg("--ro-bind")
            .arg(&image.root)
            .args(["/", "--chdir", "/", "--proc", "/proc", "--dev", "/dev"]);
        for folder in ["proc", "dev", "etc"] {
            fs::create_dir_all(image.root.join(folder))?;
        }
        fs::File::options()
            .append(true)
            .create(true)
            .open(image.root.join("etc/hosts"))?;
        fs::write(dir.join("hosts"), "127.0.0.1 localhost\n")?;
        command.args(["--ro-bind", "hosts", "/etc/hosts"]);
        for mount in items(&container["volumeMounts"]) {
            let (name, path) = (text(&mount["name"]), text(&mount["mountPath"]));
            fs::create_dir_all(image.root.join(&path[1..]))?;
            fs::create_dir_all(dir.join(name))?;
            for (file, content) in volume(kubectl, pod, name)? {
                fs::write(dir.join(name).join(file), content)?;
            }
            command.args([
                if mount["readOnly"] == true {
                    "--ro-bind"
                } else {
                    "--bind"
                },
                name,
                path,
            ]);
        }
        // Every pod has the host's network.
        let (mut addresses, mut port_flags) = (BTreeMap::new(), Vec::new());
        for (port, flag) in PORTS.into_iter().chain([(9292, "--webhook-addr")]) {
            if image.config["ExposedPorts"][format!("{port}/tcp")].is_object()
                || items(&container["ports"]).any(|declared| declared["containerPort"] == port)
            {
                addresses.insert(port, format!("127.0.0.1:{}", reserve_port()?));
                port_flags.push(format!("{flag}={}", addresses[&port]));
            }
        }
        // The names under which a pod may advertise its artifacts.
        let own_names = [
            "127.0.0.1:9090",
            "source-controller.flux-system.svc.cluster.local.",
        ];
        let relocate = |text: String| match addresses.get(&9090) {
            Some(own) => own_names
                .iter()
                .fold(text, |it, name| it.replace(name, own)),
            None => text,
        };
        for (name, value) in weir_e2e::offline::no_metadata()? {
            command.args(["--setenv", name, &value]);
        }
        let variables = variables(kubectl, pod, image)?;
        for (name, value) in &variables {
            command.args(["--setenv", name, &relocate(value.clone())]);
        }

        command.args(items(&image.config["Entrypoint"]).map(text));
        command.args(items(&container["args"]).map(|it| relocate(expand(text(it), &variables))));
        // The last of a repeated flag wins.
        command.args(port_flags);
        let log = fs::File::create(dir.join("log"))?;
        command
            .current_dir(dir)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        Ok(Self {
            bubblewrap: command.spawn()?,
            container: container.clone(),
            addresses,
            dir: dir.to_owned(),
        })
    }

    pub(crate) fn pass_probes(&self) -> Result<()> {
        for probe in ["livenessProbe", "readinessProbe"] {
            let request = &self.container[probe]["httpGet"];
            let port = items(&self.container["ports"]).find(|port| port["name"] == request["port"]);
            let port = port.unwrap()["containerPort"]
                .as_u64()
                .unwrap()
                .try_into()?;
            http_get(&self.addresses[&port], text(&request["path"]))?;
        }
        Ok(())
    }

    /// bubblewrap passes no signal on, so SIGTERM goes to the process inside.
    pub(crate) fn terminate(mut self) -> Result<ExitStatus> {
        if self.bubblewrap.try_wait()?.is_none() {
            let id = yaml(&fs::read_to_string(self.dir.join("process"))?)["child-pid"].to_string();
            process::run(Command::new("sh").args(["-c", r#"kill -s TERM "$0""#, &id]))?;
        }
        Ok(self.bubblewrap.wait()?)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.bubblewrap.kill();
        let _ = self.bubblewrap.wait();
    }
}

fn cluster(kubectl: &Kubectl) -> Result<Value> {
    Ok(yaml(&kubectl.run("config view --raw")?)["clusters"][0]["cluster"].take())
}

fn volume(kubectl: &Kubectl, pod: &Value, name: &str) -> Result<Vec<(String, Vec<u8>)>> {
    let volume = items(&pod["spec"]["volumes"])
        .find(|volume| volume["name"] == name)
        .unwrap();
    let decode = |base64: &Value| BASE64_STANDARD.decode(text(base64)).unwrap();
    if let Some(secret) = volume["secret"]["secretName"].as_str() {
        let secret = kubectl.get(&format!("secret/{secret}"))?;
        let entries = secret["data"].as_object().unwrap().iter();
        return Ok(entries
            .map(|(key, value)| (key.clone(), decode(value)))
            .collect());
    }
    if volume["emptyDir"].is_object() {
        return Ok(Vec::new());
    }
    ensure!(
        name.starts_with("kube-api-access-"),
        "the volume {name} cannot be made"
    );
    let token = kubectl.run(&format!(
        "create token {} --bound-object-kind=Pod --bound-object-name={}",
        text(&pod["spec"]["serviceAccountName"]),
        text(&pod["metadata"]["name"])
    ))?;
    Ok(vec![
        ("token".into(), token.trim().into()),
        (
            "namespace".into(),
            text(&pod["metadata"]["namespace"]).into(),
        ),
        (
            "ca.crt".into(),
            decode(&cluster(kubectl)?["certificate-authority-data"]),
        ),
    ])
}

fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let fill =
        |text: String, (name, value): (_, &String)| text.replace(&format!("$({name})"), value);
    variables.iter().fold(text.to_owned(), fill)
}

fn variables(kubectl: &Kubectl, pod: &Value, image: &Image) -> Result<BTreeMap<String, String>> {
    let cluster = cluster(kubectl)?;
    let port = text(&cluster["server"]).rsplit(':').next().unwrap();
    let mut all = vec![
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
        ("KUBERNETES_SERVICE_PORT", port),
    ];
    all.extend(items(&image.config["Env"]).filter_map(|pair| text(pair).split_once('=')));
    for variable in items(&pod["spec"]["containers"][0]["env"]) {
        let from = &variable["valueFrom"];
        let value = match (
            text(&from["fieldRef"]["fieldPath"]),
            text(&from["resourceFieldRef"]["resource"]),
        ) {
            ("metadata.namespace", _) => text(&pod["metadata"]["namespace"]),
            ("status.podIP", _) => "127.0.0.1",
            (_, "limits.memory") => "1073741824",
            _ if from.is_null() => text(&variable["value"]),
            _ => bail!("the variable {variable} cannot be set"),
        };
        all.push((text(&variable["name"]), value));
    }
    // A value sees only the variables before it.
    let mut known = BTreeMap::new();
    for (name, value) in all {
        known.insert(name.to_owned(), expand(value, &known));
    }
    Ok(known)
}
