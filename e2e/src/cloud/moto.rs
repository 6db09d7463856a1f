//! moto, which stands in for AWS.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::aws::REGION;
use crate::bucket::successful;
use crate::net::{Request, reserve_port};
use crate::process::Server;
use crate::tools;

/// A server with the KMS key `alias/sops`, the cluster `prod`, and `a.yaml` in the bucket `files`.
pub struct Moto {
    _server: Server,
    address: SocketAddr,
    _home: TempDir,
}

impl Moto {
    /// Starts it, and makes those.
    pub fn start() -> Result<Self> {
        let home = tempfile::tempdir()?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, reserve_port()?));
        let mut command = tools::isolated("moto_server", home.path())?;
        command.args(["--host", "127.0.0.1", "--port", &address.port().to_string()]);
        // It makes an SDK client, which would look for a login.
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        let mut server = Server::start(&command, &home.path().join("moto.log"))?;
        server.wait_until(|| Ok(std::net::TcpStream::connect(address).map(drop)?))?;
        let call = |service: &str, method, target: &str, operation: &str, body: String| {
            let mut request = Request::new(method, target, body);
            let scope = format!(
                "AWS4-HMAC-SHA256 Credential=setup/20000101/{REGION}/{service}/aws4_request"
            );
            let media_type = match service {
                "kms" | "ecr" => "application/x-amz-json-1.1",
                "sts" => "application/x-www-form-urlencoded",
                _ => "application/json",
            };
            let headers = [
                ("host", format!("{service}.{REGION}.amazonaws.com")),
                ("authorization", scope),
                ("content-type", media_type.into()),
                ("x-amz-target", operation.into()),
            ];
            let headers = headers.into_iter().filter(|(_, value)| !value.is_empty());
            request
                .headers
                .extend(headers.map(|(name, value)| (name.into(), value)));
            successful(request.send(address)?).with_context(|| server.log())
        };
        let key = call("kms", "POST", "/", "TrentService.CreateKey", "{}".into())?;
        let key: Value = serde_json::from_slice(&key.body)?;
        let id = key["KeyMetadata"]["KeyId"].as_str().context("no key")?;
        let alias = json!({"AliasName": "alias/sops", "TargetKeyId": id});
        call(
            "kms",
            "POST",
            "/",
            "TrentService.CreateAlias",
            alias.to_string(),
        )?;
        let cluster = json!({"name": "prod", "roleArn": "arn:aws:iam::123456789012:role/eks", "resourcesVpcConfig": {}});
        call("eks", "POST", "/clusters", "", cluster.to_string())?;
        // It loads each service at its first request, which under load takes seconds.
        let login = "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken";
        call("ecr", "POST", "/", login, "{}".into())?;
        call("sts", "POST", "/", "", "Action=GetCallerIdentity".into())?;
        let place = format!(
            "<CreateBucketConfiguration><LocationConstraint>{REGION}</LocationConstraint></CreateBucketConfiguration>"
        );
        call("s3", "PUT", "/files", "", place)?;
        call("s3", "PUT", "/files/a.yaml", "", "{}".into())?;
        Ok(Self {
            _server: server,
            address,
            _home: home,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
