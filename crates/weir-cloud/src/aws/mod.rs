//! Amazon Web Services.

mod address;
mod chain;
pub(crate) mod codecommit;
pub(crate) mod ecr;
pub(crate) mod eks;
pub(crate) mod kms;
mod profile;
mod signature;
mod sts;

use jiff::Timestamp;
use reqwest::Method;
use serde_json::Value;
use url::Url;
use weir_auth::http::Request;
use weir_auth::{Lease, fault};

pub use self::signature::{Keys, Unsigned, encode, query};
use crate::identity::Who;
use crate::logins::{foreign, origin};
use crate::{Identity, Provider, Result, call};

const ROLE: &str = "eks.amazonaws.com/role-arn";

pub(crate) fn alias(identity: &Identity) -> Option<String> {
    let alias = match identity.who() {
        Who::Account(account) => account.annotation(ROLE),
        Who::Own => identity.environment().get("AWS_ROLE_ARN"),
        _ => None,
    };
    alias.map(Into::into)
}

/// Its keys from the STS of `region`, or those of a `role` that it assumes there.
async fn keys(identity: &Identity, region: &str, role: Option<&str>) -> Result<Lease<Keys>> {
    let Some(role) = role else {
        return own_keys(identity, region).await;
    };
    let assume = Box::pin(sts::assume(identity, region, role, &[], || {
        own_keys(identity, region)
    }));
    let key = identity.key_for((region, Some(role)));
    identity.clouds.aws_keys.get(&key, assume).await
}

async fn own_keys(identity: &Identity, region: &str) -> Result<Lease<Keys>> {
    let issue = Box::pin(async {
        match identity.who() {
            Who::Own => chain::keys(identity, region).await,
            Who::Profile(name) => profile::required(identity, region, name).await,
            Who::AwsKeys(keys) => Ok(keys.clone().lasting()),
            Who::Account(account) => {
                let role = account.required(ROLE)?;
                let token = (identity.account_token(&["sts.amazonaws.com".into()])).await?;
                // Trust policies that were written for Flux may ask for this name.
                let session = format!("{}.{}.{region}.fluxcd.io", account.name, account.namespace);
                sts::web_identity(identity, region, role, &session, token.secret()).await
            }
            _ => Err(Provider::Aws.is_unknown()),
        }
    });
    let key = identity.key_for((region, None::<&str>));
    identity.clouds.aws_keys.get(&key, issue).await
}

fn signed(identity: &Identity, keys: &Keys, request: &Unsigned<'_>) -> Result<Request> {
    let client = identity.client_for(request.url)?;
    let mut signed = client.request(request.method.clone(), request.url.clone());
    for (name, value) in keys.sign(request, Timestamp::now()) {
        signed = signed.secret_header(name, &value)?;
    }
    Ok(match request.body {
        [] => signed,
        body => signed.body(body.into()),
    })
}

/// An operation of a service that speaks Amazon's JSON protocol.
struct Operation<'a> {
    service: &'a str,
    region: &'a str,
    target: &'a str,
    role: Option<&'a str>,
}

impl Operation<'_> {
    async fn call(&self, identity: &Identity, input: &Value) -> Result<call::Answer> {
        let (url, body) = (
            address::endpoint(identity, self.service, self.region)?,
            input.to_string(),
        );
        let request = Unsigned {
            method: Method::POST,
            headers: &[
                ("content-type", "application/x-amz-json-1.1"),
                ("x-amz-target", self.target),
            ],
            body: body.as_bytes(),
            ..Unsigned::get(&url, self.service, self.region)
        };
        let keys = || keys(identity, self.region, self.role);
        call::ask_with(keys, |keys| signed(identity, keys, &request)).await
    }
}

impl Identity {
    /// This identity, with its keys from the STS at `endpoint`, which must be Amazon's.
    pub fn with_sts(mut self, endpoint: &str) -> Result<Self> {
        let url = Url::parse(endpoint).ok().filter(address::is_sts);
        self.holder.sts_endpoint = Some(url.ok_or_else(|| {
            fault!(
                InvalidData,
                "'sts.endpoint' must be like https://sts.<region>.amazonaws.com"
            )
        })?);
        Ok(self)
    }

    /// Keys for the S3 service at `url`. A signature serves no other host, so lasting keys sign for
    /// any. A session's token goes only to Amazon, or to an endpoint that the environment names.
    pub async fn s3_keys(&self, url: &Url, region: Option<&str>) -> Result<Lease<Keys>> {
        let environment = self.environment();
        let regions = [region, environment.get("AWS_REGION")]
            .into_iter()
            .flatten();
        let region = regions.into_iter().find(|it| address::is_region(it));
        let keys = own_keys(self, region.unwrap_or("us-east-1")).await;
        let keys = keys.map_err(self.blame(Provider::Aws))?;
        let is_named = |variable| {
            let named = environment.url(&[variable], "https").ok().flatten();
            named.is_some_and(|named| named.origin() == url.origin())
        };
        let variables = [
            "AWS_ENDPOINT_URL",
            "AWS_ENDPOINT_URL_S3",
            "AWS_ENDPOINT_URL_STS",
        ];
        match keys.value().session_token.is_none()
            || address::is_s3(url)
            || variables.into_iter().any(is_named)
        {
            true => Ok(keys),
            false => Err(foreign(
                &origin(url),
                "Amazon S3 over HTTPS, nor in AWS_ENDPOINT_URL_S3",
            )),
        }
    }
}
