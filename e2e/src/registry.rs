//! A real OCI registry, and the real clients that push to it.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::net::{Request, reserve_port};
use crate::process::{self, Server};
use crate::tools;

/// crane's registry, in memory, over plain HTTP and open to all. A [`Front`](crate::net::Front)
/// adds TLS and logins.
pub struct Registry {
    _server: Server,
    address: SocketAddr,
    home: TempDir,
}

impl Registry {
    /// Starts with no repositories.
    pub fn start() -> Result<Self> {
        let home = tempfile::tempdir()?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, reserve_port()?));
        let mut command = tools::command("crane")?;
        command.args(["registry", "serve", "--address", &address.to_string()]);
        let mut server = Server::start(&command, &home.path().join("registry.log"))?;
        server.wait_until(|| Request::new("GET", "/v2/", "").send(address).map(drop))?;
        Ok(Self {
            _server: server,
            address,
            home,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `oci://<address>/<path>`.
    pub fn url(&self, path: &str) -> String {
        format!("oci://{}/{path}", self.address)
    }

    /// A client such as `crane` or `cosign`, with a home of its own and none of the user's logins.
    pub fn client(&self, program: &str) -> Result<Command> {
        tools::isolated(program, self.home.path())
    }

    /// Pushes these files with `flux push artifact` to `<repository>:<tag>`, and gives the digest.
    pub fn push(&self, reference: &str, files: &[(&str, &str)]) -> Result<String> {
        let dir = tempfile::tempdir()?;
        for (path, content) in files {
            crate::write_file(&dir.path().join(path), content)?;
        }
        let mut flux = self.client("flux")?;
        flux.args(["push", "artifact", &self.url(reference), "--output=json"])
            .args([
                "--source=https://git.example/app",
                "--revision=main@sha1:0123abc",
            ])
            .args(["--insecure-registry", "--reproducible", "--path"])
            .arg(dir.path());
        let pushed: Value = serde_json::from_str(&process::run(&mut flux)?)?;
        Ok(pushed["digest"].as_str().context("no digest")?.into())
    }

    /// Pushes a chart's package with `helm push`, to `<folder>/<name>:<version>`.
    pub fn push_chart(&self, folder: &str, package: &Path) -> Result<()> {
        let mut helm = self.client("helm")?;
        helm.arg("push")
            .arg(package)
            .args([&self.url(folder), "--plain-http"]);
        process::run(&mut helm).map(drop)
    }

    /// The public half of the cosign key `name`, which is made at the first call.
    pub fn public_key(&self, name: &str) -> Result<String> {
        let path = self.home.path().join(format!("{name}.pub"));
        if !path.exists() {
            self.cosign(&["generate-key-pair", "--output-key-prefix", name])?;
        }
        Ok(std::fs::read_to_string(path)?)
    }

    /// Signs `<repository>@<digest>` with the cosign key `name`, as a bundle or in the old format.
    pub fn sign(&self, reference: &str, name: &str, as_bundle: bool) -> Result<()> {
        self.public_key(name)?;
        self.cosign(&[
            "sign",
            "--yes",
            &format!("--key={name}.key"),
            "--use-signing-config=false",
            "--tlog-upload=false",
            "--allow-http-registry",
            &format!("--new-bundle-format={as_bundle}"),
            &format!("{}/{reference}", self.address),
        ])
    }

    /// Runs cosign where its keys are, as `<name>.key`.
    pub fn cosign(&self, arguments: &[&str]) -> Result<()> {
        let mut cosign = self.client("cosign")?;
        cosign.current_dir(&self.home).env("COSIGN_PASSWORD", "");
        process::run(cosign.args(arguments)).map(drop)
    }

    /// Stores a blob that has `digest`, with no client to start.
    pub fn put_blob(&self, repository: &str, digest: &str, content: &[u8]) -> Result<()> {
        let target = format!("/v2/{repository}/blobs/uploads/?digest={digest}");
        self.store(&Request::new("POST", &target, content))
            .map(drop)
    }

    /// Stores a manifest or an index under a tag, with no client to start, and gives its digest.
    pub fn put_manifest(&self, repository: &str, tag: &str, manifest: &Value) -> Result<String> {
        let target = format!("/v2/{repository}/manifests/{tag}");
        let mut request = Request::new("PUT", &target, manifest.to_string());
        let media_type = manifest["mediaType"].as_str().context("no mediaType")?;
        request
            .headers
            .insert("content-type".into(), media_type.into());
        self.store(&request)
    }

    fn store(&self, request: &Request) -> Result<String> {
        let response = request.send(self.address)?;
        ensure!(
            response.status == 201,
            "{}",
            String::from_utf8_lossy(&response.body)
        );
        Ok(response.header("docker-content-digest").into())
    }
}
