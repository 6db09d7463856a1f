//! MinIO, which checks signatures as Amazon S3 does.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anyhow::Result;
use ring::digest::{SHA256, digest};
use serde_json::json;
use tempfile::TempDir;

use super::{escape, fields, hmac, secret, successful};
use crate::net::{Certificates, ClientCertificate, Listener, Request, Response, reserve_port};
use crate::process::Server;
use crate::tools;

const ACCESS_KEY: &str = "administrator";
const SECRET_KEY: &str = "secret/key+of=minio";

/// A server over plain HTTP, in [`Minio::REGION`]. A [`Front`](crate::net::Front) adds TLS, faults
/// and a record of requests.
pub struct Minio {
    _server: Server,
    address: SocketAddr,
    _home: TempDir,
}

impl Minio {
    /// It refuses signatures for any other region.
    pub const REGION: &str = "eu-north-7";

    /// Starts with no buckets.
    pub fn start() -> Result<Self> {
        let home = tempfile::tempdir()?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, reserve_port()?));
        let mut command = tools::isolated("minio", home.path())?;
        command.args(["server", "--quiet", "--address", &address.to_string()]);
        command.arg(home.path().join("data"));
        // It then takes a folder on the system's own disk, and little memory.
        command.env("MINIO_CI_CD", "on");
        command
            .envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|it| (it, "off")));
        command.envs([
            ("MINIO_ROOT_USER", ACCESS_KEY),
            ("MINIO_ROOT_PASSWORD", SECRET_KEY),
            ("MINIO_SITE_REGION", Self::REGION),
        ]);
        let mut server = Server::start(&command, &home.path().join("minio.log"))?;
        server.wait_until(|| call(address, "s3", Request::new("GET", "/", "")).map(drop))?;
        Ok(Self {
            _server: server,
            address,
            _home: home,
        })
    }

    /// Where it listens, which is a Bucket's `endpoint`.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The entries of a Secret that may read everything.
    pub fn secret(&self) -> BTreeMap<String, String> {
        secret([("accesskey", ACCESS_KEY), ("secretkey", SECRET_KEY)])
    }

    /// Makes a private bucket.
    pub fn create(&self, bucket: &str) -> Result<()> {
        call(
            self.address,
            "s3",
            Request::new("PUT", &format!("/{bucket}"), ""),
        )
        .map(drop)
    }

    /// Lets anyone list and read a bucket.
    pub fn publish(&self, bucket: &str) -> Result<()> {
        let policy = json!({"Version": "2012-10-17", "Statement": [{
            "Effect": "Allow",
            "Principal": {"AWS": ["*"]},
            "Action": ["s3:ListBucket", "s3:GetObject"],
            "Resource": [format!("arn:aws:s3:::{bucket}"), format!("arn:aws:s3:::{bucket}/*")],
        }]});
        let request = Request::new("PUT", &format!("/{bucket}?policy="), policy.to_string());
        call(self.address, "s3", request).map(drop)
    }

    /// Writes an object, and gives its ETag without quotes.
    pub fn put(&self, bucket: &str, key: &str, content: impl Into<Vec<u8>>) -> Result<String> {
        let request = Request::new("PUT", &format!("/{bucket}/{}", escape(key, "/")), content);
        let response = call(self.address, "s3", request)?;
        Ok(response.header("etag").replace('"', ""))
    }

    /// Deletes an object.
    pub fn delete(&self, bucket: &str, key: &str) -> Result<()> {
        let request = Request::new("DELETE", &format!("/{bucket}/{}", escape(key, "/")), "");
        call(self.address, "s3", request).map(drop)
    }
}

/// Sends a request as the administrator.
fn call(server: SocketAddr, service: &str, mut request: Request) -> Result<Response> {
    let hash = |bytes: &[u8]| hex::encode(digest(&SHA256, bytes));
    let time = jiff::Timestamp::now()
        .strftime("%Y%m%dT%H%M%SZ")
        .to_string();
    let (method, content) = (&request.method, hash(&request.body));
    let (path, query) = (request.target.split_once('?')).unwrap_or((&request.target, ""));
    let signed = format!("host:{server}\nx-amz-date:{time}\n\nhost;x-amz-date");
    let canonical = hash(format!("{method}\n{path}\n{query}\n{signed}\n{content}").as_bytes());
    let scope = format!("{}/{}/{service}/aws4_request", &time[..8], Minio::REGION);
    let root = format!("AWS4{SECRET_KEY}").into_bytes();
    let key = scope.split('/').fold(root, |key, part| hmac(&key, part));
    let signature = hex::encode(hmac(
        &key,
        &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{canonical}"),
    ));
    let authorization = format!(
        "AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, SignedHeaders=host;x-amz-date, Signature={signature}"
    );
    request.headers.extend([
        ("host".into(), server.to_string()),
        ("x-amz-date".into(), time),
        ("x-amz-content-sha256".into(), content),
        ("authorization".into(), authorization),
    ]);
    successful(request.send(server)?)
}

/// MinIO's AssumeRoleWithLDAPIdentity over HTTPS, with one user and no directory behind it. The
/// keys that it gives are real: MinIO issues them, and checks their session token.
pub struct LdapSts {
    listener: Listener,
    logins: Arc<AtomicUsize>,
}

impl LdapSts {
    const USERNAME: &str = "robot";
    const PASSWORD: &str = "pass word&=é";

    /// Serves keys for `minio`.
    pub fn start(minio: &Minio, certificates: &Certificates) -> Result<Self> {
        let (server, logins) = (minio.address, Arc::<AtomicUsize>::default());
        let count = logins.clone();
        let handler = certificates.https_handler(ClientCertificate::Ignored, move |request| {
            let expected = secret([
                ("Action", "AssumeRoleWithLDAPIdentity"),
                ("Version", "2011-06-15"),
                ("LDAPUsername", Self::USERNAME),
                ("LDAPPassword", Self::PASSWORD),
            ]);
            if request.method != "POST" || fields(&request.body) != expected {
                let error = "<Error><Code>InvalidParameterValue</Code></Error>";
                return Ok(Response::new(
                    400,
                    format!("<ErrorResponse>{error}</ErrorResponse>"),
                ));
            }
            count.fetch_add(1, SeqCst);
            let mut assume = Request::new("POST", "/", "Action=AssumeRole&Version=2011-06-15");
            let form = request.header("content-type").into();
            assume.headers.insert("content-type".into(), form);
            let issued = String::from_utf8(call(server, "sts", assume)?.body)?;
            Ok(Response::new(
                200,
                issued.replace("AssumeRoleRes", "AssumeRoleWithLDAPIdentityRes"),
            ))
        })?;
        let listener = Listener::start(handler)?;
        Ok(Self { listener, logins })
    }

    /// A Bucket's `sts.endpoint`.
    pub fn url(&self) -> String {
        format!("https://{}", self.listener.address())
    }

    /// The entries of `sts.secretRef`.
    pub fn secret(&self) -> BTreeMap<String, String> {
        secret([("username", Self::USERNAME), ("password", Self::PASSWORD)])
    }

    /// How often it has given keys.
    pub fn logins(&self) -> usize {
        self.logins.load(SeqCst)
    }
}
