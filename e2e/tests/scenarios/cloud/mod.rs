//! Workload identity and key services. Each test has a cluster, and a network with only loopback.

mod keys;
mod own_identity;
mod providers;
mod tenants;
mod vault;

use std::ops::Deref;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use weir_e2e::bucket::Azurite;
use weir_e2e::cloud::{Clouds, Iam, Moto};
use weir_e2e::offline;
use weir_e2e::registry::Registry;

use crate::page::Terminal;
use crate::sources::{secret_with, source};
use crate::world::*;

const TENANT: &str = "11111111-2222-3333-4444-555555555555";
const HIDDEN: &str = "Not_For Eyes";
const AS_DEPLOYER: &str = "serviceAccountName: deployer";
const ALL: [&Cloud; 3] = [&AWS, &AZURE, &GOOGLE];

/// The names that the mocks of one cloud know, and the rights that weir's messages must name.
struct Cloud {
    provider: &'static str,
    heading: &'static str,
    registry: &'static str,
    bucket: &'static str,
    git: Option<&'static str>,
    cluster: &'static str,
    /// The flag of `sops`.
    key: &'static str,
    /// How a message shows `deployer`.
    alias: &'static str,
    /// For the registry, the bucket, the key, and the cluster's address.
    rights: [&'static str; 4],
}

const AWS: Cloud = Cloud {
    provider: "aws",
    heading: "AWS",
    registry: "123456789012.dkr.ecr.eu-west-1.amazonaws.com",
    bucket: "s3.eu-west-1.amazonaws.com",
    git: Some("https://git-codecommit.eu-west-1.amazonaws.com/v1/repos/repo"),
    cluster: "arn:aws:eks:eu-west-1:123456789012:cluster/prod",
    key: "--kms arn:aws:kms:eu-west-1:123456789012:alias/sops",
    alias: "arn:aws:iam::123456789012:role/deployer",
    rights: [
        "ecr:GetAuthorizationToken",
        "s3:ListBucket",
        "kms:Decrypt",
        "eks:DescribeCluster",
    ],
};

const AZURE: Cloud = Cloud {
    provider: "azure",
    heading: "Azure",
    registry: "fleet.azurecr.io",
    bucket: "https://fleet.blob.core.windows.net",
    git: Some("https://dev.azure.com/fleet/apps/_git/repo"),
    cluster: "/subscriptions/11111111-2222-3333-4444-555555555555/resourceGroups/fleet\
        /providers/Microsoft.ContainerService/managedClusters/prod",
    key: "--azure-kv https://fleet.vault.azure.net/keys/sops/1a",
    alias: "client deployer",
    rights: [
        "AcrPull",
        "Storage Blob Data Reader",
        "Key Vault Crypto User",
        "Cluster User Role",
    ],
};

const GOOGLE: Cloud = Cloud {
    provider: "gcp",
    heading: "Google Cloud",
    registry: "europe-docker.pkg.dev/fleet/apps",
    bucket: "storage.googleapis.com",
    git: None,
    cluster: "projects/fleet/locations/europe-west1/clusters/prod",
    key: "--gcp-kms projects/fleet/locations/global/keyRings/sops/cryptoKeys/sops",
    alias: "deployer@fleet.iam.gserviceaccount.com",
    rights: [
        "artifactregistry.reader",
        "storage.objectViewer",
        "cryptoKeyVersions.useToDecrypt",
        "container.clusters.get",
    ],
};

impl Cloud {
    /// `more` is further fields of the spec, as in each of these.
    fn oci(&self, name: &str, more: &str) -> String {
        let (provider, registry) = (self.provider, self.registry);
        let spec = format!("provider: {provider}, url: 'oci://{registry}/app', {more}");
        source("OCIRepository", name, &spec)
    }

    fn bucket(&self, name: &str, more: &str) -> String {
        let (provider, endpoint) = (self.provider, self.bucket);
        let spec =
            format!("provider: {provider}, endpoint: '{endpoint}', bucketName: files, {more}");
        source("Bucket", name, &spec)
    }

    /// Nothing for a cloud that has no Git service.
    fn git(&self, name: &str, more: &str) -> String {
        let provider = self.provider;
        let spec =
            |url| format!("provider: {provider}, url: '{url}', ref: {{branch: main}}, {more}");
        String::from_iter(
            self.git
                .map(|url| source("GitRepository", name, &spec(url))),
        )
    }

    fn remote(&self, name: &str, more: &str) -> String {
        let (provider, cluster) = (self.provider, self.cluster);
        remote(
            name,
            &format!("provider: {provider}, cluster: '{cluster}', {more}"),
        )
    }
}

/// A ConfigMap for a cluster, and a Kustomization of the same name for the folder `remote`.
fn remote(name: &str, data: &str) -> String {
    let spec =
        format!("{{path: remote, prune: false, kubeConfig: {{configMapRef: {{name: {name}}}}}}}");
    format!(
        "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{{data}}}}}\n"
    ) + &kustomization(name, &spec)
}

/// A Kustomization that decrypts `path`, with these further fields of `decryption`.
fn decrypting(name: &str, path: &str, more: &str) -> String {
    kustomization(
        name,
        &format!("{{path: {path}, decryption: {{provider: sops, {more}}}}}"),
    )
}

fn account(name: &str, annotations: &Value) -> String {
    let metadata = json!({"name": name, "annotations": annotations});
    format!("---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {metadata}\n")
}

fn plain_secret(name: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}, namespace: $NS}}\nstringData: {{key: {HIDDEN}}}\n"
    )
}

/// A cluster on the mocked clouds, where weir is not started yet. The person `user` has every right.
struct Bed {
    world: World,
    clouds: Clouds,
    registry: Registry,
    /// With that person's logins.
    terminal: Terminal,
    _servers: (Option<Moto>, Option<Azurite>),
}

impl Bed {
    /// With the servers that these clouds need.
    fn new(used: &[&Cloud]) -> Result<Self> {
        let (clouds, registry) = (Clouds::start()?, Registry::start()?);
        let has = |provider| used.iter().any(|it| it.provider == provider);
        let moto = has("aws").then(Moto::start).transpose()?;
        let azurite = has("azure").then(Azurite::start).transpose()?;
        let world = World::alone(|dir| clouds.start_cluster(dir))?;
        let backends = &clouds.backends;
        backends.registry.get_or_init(|| registry.address());
        (backends.git).get_or_init(|| ([127, 0, 0, 1], world.git.port()).into());
        if let Some(moto) = &moto {
            backends.moto.get_or_init(|| moto.address());
        }
        if let Some(azurite) = &azurite {
            backends.azurite.get_or_init(|| azurite.address());
            azurite.create("files")?;
            azurite.put("files", "a.yaml", "{}")?;
        }
        clouds.iam.grant(&["user"]);
        let [id, secret] = clouds.aws_keys("user");
        let gcloud = world.dir.path().join(".config/gcloud");
        let login = json!({"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": Iam::PASSWORD});
        std::fs::create_dir_all(&gcloud)?;
        std::fs::write(
            gcloud.join("application_default_credentials.json"),
            login.to_string(),
        )?;
        world.write("remote/a.yaml", &config_map("far", "1"))?;
        let mut bed = Self {
            terminal: Terminal::of(&world)?,
            world,
            clouds,
            registry,
            _servers: (moto, azurite),
        };
        bed.export(bed.clouds.variables());
        bed.export([
            ("AWS_ACCESS_KEY_ID", &*id),
            ("AWS_SECRET_ACCESS_KEY", &secret),
            ("AZURE_TENANT_ID", TENANT),
            ("AZURE_CLIENT_ID", "user"),
            ("AZURE_CLIENT_SECRET", Iam::PASSWORD),
            ("SOPS_GCP_KMS_CLIENT_TYPE", "rest"),
        ]);
        Ok(bed)
    }

    /// Sets variables in the terminal.
    fn export(
        &mut self,
        variables: impl IntoIterator<Item = (&'static str, impl Into<std::ffi::OsString>)>,
    ) {
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name, value.into()));
        self.terminal.variables.extend(variables);
    }

    /// On a node of the clouds, with these further variables.
    fn start(&mut self, flags: &[&str], variables: &[(&str, &str)]) -> Result<()> {
        self.world.weir = None;
        let weir = self.world.weir_with("weir", |command| {
            command.args(flags).envs(self.clouds.variables());
            command.envs(variables.iter().copied());
        })?;
        self.world.weir = Some(weir);
        Ok(())
    }

    /// From now on, the world is that of another namespace, with the same repository.
    fn enter(&mut self, namespace: &str) -> Result<()> {
        self.run(&format!("create namespace {namespace}"))?;
        self.world.kubectl = self.kubectl.in_namespace(namespace);
        self.world.ns = namespace.into();
        self.apply(&git_repository("repo", json!({"url": self.repo.url()})))
    }

    /// Has the real `sops` write the Secret `name` to `<name>/secret.yaml`, with these flags.
    fn encrypt(&self, name: &str, flags: &str) -> Result<()> {
        let path = format!("{name}/secret.yaml");
        self.write(&path, &plain_secret(name))?;
        let command = format!("sops -e -i --encrypted-regex '^stringData$' {flags} {path}");
        self.terminal.run(&command).map(drop)
    }

    fn file_in(&self, folder: &str) -> Result<String> {
        Ok(std::fs::read_to_string(
            self.repo.path().join(folder).join("secret.yaml"),
        )?)
    }

    /// Pushes a folder's Secret to the repository `app` of the cloud's registry.
    fn publish(&self, cloud: &Cloud, folder: &str) -> Result<String> {
        let (path, manifest) = (
            format!("{}/app:latest", cloud.registry),
            self.file_in(folder)?,
        );
        (self.registry).push(
            path.split_once('/').unwrap().1,
            &[("secret.yaml", &manifest)],
        )
    }

    fn assert_decrypted(&self, name: &str) -> Result<()> {
        let secret = self.get(&format!("secret/{name}"))?;
        assert_eq!(secret["data"]["key"], BASE64_STANDARD.encode(HIDDEN));
        Ok(())
    }

    /// Asks for one run, which must succeed.
    fn assert_works(&self, object: &str) -> Result<()> {
        let live = self.reconcile(object)?;
        assert_eq!(
            condition(&live, "Ready")["status"],
            "True",
            "{object}: {:#}",
            live["status"]
        );
        Ok(())
    }

    /// Waits until Ready is false, with all of these in its message.
    fn refuses(&self, object: &str, parts: &[&str]) -> Result<()> {
        let holds = |live: &Value| {
            let ready = condition(live, "Ready");
            let has = |part: &&str| text(&ready["message"]).contains(&self.fill(part));
            ready["status"] == "False" && parts.iter().all(has)
        };
        self.until(object, holds).map(drop)
    }

    /// How often the clouds have seen this since the last call.
    fn count(&self, line: &str) -> usize {
        self.clouds
            .iam
            .take_log()
            .iter()
            .filter(|it| *it == line)
            .count()
    }

    fn assert_nothing_leaked(&self) -> Result<()> {
        let shown = self.run("get -A ks,gitrepo,ocirepo,bucket,hc,events -o yaml")? + &self.log();
        assert_eq!(self.clouds.iam.leak_in(&shown), None);
        assert!(!shown.contains(HIDDEN));
        Ok(())
    }
}

impl Deref for Bed {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}
