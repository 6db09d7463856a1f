//! Amazon S3, and the services that speak its API.

mod address;
mod keys;

use std::sync::Mutex;

use reqwest::Response;
use url::Url;
use weir_auth::http::{self, Client};
use weir_auth::{ErrorKind, Lease};
use weir_cloud::aws::{Keys, Unsigned};

use self::address::Address;
use super::parse;
use super::source::Source;
use super::wire::{self, Opened};
use crate::error::fault;
use crate::net::Deadline;
use crate::{Result, lock};

const DEFAULT_REGION: &str = "us-east-1";

/// What spares a source's later fetches a request. A failure ends it.
#[derive(Default)]
pub(super) struct Session {
    region: Mutex<Option<String>>,
    lease: Mutex<Option<Lease<Keys>>>,
}

impl Session {
    pub(super) fn end(&self) {
        *lock(&self.region) = None;
        *lock(&self.lease) = None;
    }

    /// Returns whether it had keys that can be renewed.
    pub(super) fn discard_keys(&self) -> bool {
        lock(&self.lease).take().inspect(Lease::discard).is_some()
    }
}

pub(super) struct S3 {
    client: Client,
    keys: Option<Keys>,
    region: String,
    /// Objects are below it.
    bucket: Url,
}

impl S3 {
    pub(super) async fn connect(
        source: &Source,
        session: &Session,
        deadline: Deadline,
    ) -> Result<Self> {
        let address = Address::new(source)?;
        let cert_secret = source.cert_secret.as_ref().filter(|_| !source.insecure);
        let mut transport = source.transport(cert_secret)?;
        let keys = keys::of(source, &address, &mut transport, &session.lease, deadline).await?;
        let mut s3 = Self {
            client: transport.client()?,
            keys,
            region: DEFAULT_REGION.into(),
            bucket: address.by_path(),
        };
        let known = lock(&session.region).clone();
        if let Some(region) = address.region.clone().or(known) {
            s3.region = region;
        } else if s3.keys.is_some() || address.is_amazon() {
            let region = s3.look_up_region(deadline).await;
            s3.region = region.map_err(|error| error.context("failed to find the region"))?;
            *lock(&session.region) = Some(s3.region.clone());
        }
        s3.bucket = address.in_region(&s3.region)?;
        Ok(s3)
    }

    async fn look_up_region(&self, deadline: Deadline) -> Result<String> {
        let answer = self.get("", &[("location", "")], deadline).await?;
        let region = match wire::judge(answer).await {
            Ok(response) => {
                let body = http::read_to_vec(response, wire::SHORT_ANSWER).await;
                // A server that has no regions may answer with a listing.
                let [region] = match body {
                    Err(error) if error.kind != ErrorKind::TooLarge => return Err(error.into()),
                    body => parse::texts(&body.unwrap_or_default(), "LocationConstraint", [""])
                        .unwrap_or_default(),
                };
                region
            }
            // Few credentials may ask this, but a refusal often tells as much.
            Err(failure) if matches!(failure.status, 301 | 400 | 403 | 501) => failure.region,
            Err(failure) => return Err(failure.into()),
        };
        match region.as_str() {
            "" => Ok(DEFAULT_REGION.into()),
            "EU" => Ok("eu-west-1".into()),
            name if wire::is_word(name) => Ok(region),
            _ => Err(fault!(InvalidData, "the server's answer is no region")),
        }
    }

    pub(super) async fn list(
        &self,
        prefix: &str,
        token: Option<&str>,
        deadline: Deadline,
    ) -> Result<Response> {
        let mut pairs = vec![
            ("list-type", "2"),
            ("encoding-type", "url"),
            ("prefix", prefix),
        ];
        pairs.extend(token.map(|token| ("continuation-token", token)));
        Ok(wire::judge(self.get("", &pairs, deadline).await?).await?)
    }

    pub(super) async fn open(&self, key: &str, deadline: Deadline) -> Result<Option<Opened>> {
        let response = match wire::judge(self.get(key, &[], deadline).await?).await {
            Err(failure) if failure.code == "NoSuchKey" => return Ok(None),
            judged => judged?,
        };
        Ok(Some(Opened {
            etag: parse::unquoted(wire::etag(&response)?).into(),
            response,
            unzips: false,
        }))
    }

    async fn get(&self, key: &str, pairs: &[(&str, &str)], deadline: Deadline) -> Result<Response> {
        let url = wire::url(&self.bucket, &wire::encode_path(key), pairs.iter().copied());
        let sign = |keys: &Keys| {
            keys.sign(
                &Unsigned::get(&url, "s3", &self.region),
                jiff::Timestamp::now(),
            )
        };
        let headers = self.keys.as_ref().map(sign).unwrap_or_default();
        Ok(wire::get(&self.client, url, &headers, deadline)?
            .answer()
            .await?)
    }
}
