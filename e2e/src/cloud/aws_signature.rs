//! Checks signatures of version 4, which moto does not.

use ring::digest::{SHA256, digest};

use super::iam::{AwsKeys, Iam};
use super::{Call, aws};
use crate::bucket::{escape, fields, hmac};

/// What a signature is of.
pub(super) struct Claim<'a> {
    /// The key's id, and the scope.
    pub(super) credential: &'a str,
    pub(super) session: &'a str,
    pub(super) time: &'a str,
    pub(super) canonical: String,
    pub(super) signature: &'a str,
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

pub(super) fn canonical_query(query: &str) -> String {
    let fields = fields(query.as_bytes()).into_iter();
    let signed = fields.filter(|(name, _)| name != "X-Amz-Signature");
    Vec::from_iter(
        signed.map(|(name, value)| format!("{}={}", escape(&name, ""), escape(&value, ""))),
    )
    .join("&")
}

impl Claim<'_> {
    /// Whose keys made it for `service`. The error is Amazon's code.
    pub(super) fn signer(&self, iam: &Iam, service: &str) -> Result<String, &'static str> {
        let (id, scope) = self
            .credential
            .split_once('/')
            .ok_or("IncompleteSignature")?;
        let keys = iam.state().aws_keys.get(id).cloned();
        let AwsKeys { who, secret, .. } = keys
            .filter(|it| it.session == self.session)
            .ok_or("ExpiredToken")?;
        let date = self.time.get(..8).unwrap_or_default();
        let parts = [date, aws::REGION, service, "aws4_request"];
        let key = parts
            .iter()
            .fold(format!("AWS4{secret}").into_bytes(), |key, part| {
                hmac(&key, part)
            });
        let text = [
            "AWS4-HMAC-SHA256",
            self.time,
            scope,
            &sha256(self.canonical.as_bytes()),
        ]
        .join("\n");
        let is_right = scope == parts.join("/") && hex::encode(hmac(&key, &text)) == self.signature;
        is_right.then_some(who).ok_or("SignatureDoesNotMatch")
    }
}

/// Whose keys made the request's `Authorization`.
pub(super) fn signer(call: &Call, service: &str) -> Result<String, &'static str> {
    let request = &call.request;
    let part = |name: &str| {
        let mut parts = request.header("authorization").split([' ', ',']);
        parts
            .find_map(|it| it.strip_prefix(name))
            .ok_or("MissingAuthenticationToken")
    };
    let names = part("SignedHeaders=")?;
    let mut amazons = request
        .headers
        .keys()
        .filter(|it| it.starts_with("x-amz-") || *it == "host");
    if !amazons.all(|name| names.split(';').any(|signed| signed == name)) {
        return Err("IncompleteSignature");
    }
    let lines = String::from_iter(
        names
            .split(';')
            .map(|it| format!("{it}:{}\n", request.header(it))),
    );
    let query = canonical_query(request.target.split_once('?').unwrap_or_default().1);
    let claim = Claim {
        credential: part("Credential=")?,
        session: request.header("x-amz-security-token"),
        time: request.header("x-amz-date"),
        canonical: [
            &request.method,
            &call.path,
            &query,
            &lines,
            names,
            &sha256(&request.body),
        ]
        .join("\n"),
        signature: part("Signature=")?,
    };
    claim.signer(call.iam, service)
}
