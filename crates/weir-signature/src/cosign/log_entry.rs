//! The entry of an old signature in Rekor. It is only read here, and verified with its signature.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use sigstore_verify::types::{
    CanonicalizedBody, InclusionPromise, KindVersion, LogId, LogIndex, SignedTimestamp,
    TransparencyLogEntry,
};

use super::tagged::TaggedSignature;
use crate::pki::{Certificate, Hash};
use crate::{Refusal, Unavailable, Web, WebRequest};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    body: CanonicalizedBody,
    integrated_time: i64,
    log_index: u64,
    #[serde(rename = "logID")]
    log_id: String,
    /// Only in the log's own answers.
    verification: Option<Verification>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Verification {
    signed_entry_timestamp: SignedTimestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Annotation {
    signed_entry_timestamp: SignedTimestamp,
    payload: Entry,
}

impl Entry {
    fn with(self, promise: SignedTimestamp) -> Result<TransparencyLogEntry, Refusal> {
        let index = LogIndex::new(self.log_index).map_err(Refusal::invalid)?;
        let log = LogId::new(hex::decode(self.log_id).map_err(Refusal::invalid)?.into());
        let time = jiff::Timestamp::from_second(self.integrated_time).map_err(Refusal::invalid)?;
        let entry = TransparencyLogEntry::new(index, log, KindVersion::HashedRekordV001, self.body);
        let promise = InclusionPromise::new(promise);
        Ok(entry
            .with_integrated_time(time)
            .with_inclusion_promise(promise))
    }
}

pub(super) fn from_annotation(json: &str) -> Result<TransparencyLogEntry, Refusal> {
    let annotation: Annotation = serde_json::from_str(json).map_err(Refusal::invalid)?;
    annotation.payload.with(annotation.signed_entry_timestamp)
}

/// Asks the first of `logs`, the oldest, since Rekor's second version cannot be searched.
pub(super) fn look_up(
    logs: &[String],
    old: &TaggedSignature<'_>,
    leaf: &Certificate,
    web: &Web,
) -> Result<TransparencyLogEntry, Refusal> {
    let absent = || Refusal::Untrusted("it is not in the transparency log".into());
    let log = logs.iter().find(|url| !url.is_empty()).ok_or_else(absent)?;
    let lines = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let certificate = pem::encode_config(&pem::Pem::new("CERTIFICATE", &*leaf.der), lines);
    let hash = hex::encode(Hash::Sha256.of(old.payload));
    let query = json!({"entries": [{"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": {
        "data": {"hash": {"algorithm": "sha256", "value": hash}},
        "signature": {
            "content": BASE64_STANDARD.encode(&old.signature),
            "publicKey": {"content": BASE64_STANDARD.encode(certificate)},
        },
    }}]})
    .to_string();
    let request = WebRequest {
        url: &format!("{}/api/v1/log/entries/retrieve", log.trim_end_matches('/')),
        post: Some(("application/json", query.as_bytes())),
        limit: 1 << 20,
        timeout: Duration::from_secs(30),
    };
    let found: Vec<BTreeMap<String, Entry>> = serde_json::from_slice(&request.send(web)?)
        .map_err(|error| Unavailable(format!("the answer of {log:?} is malformed: {error}")))?;
    let entries = found.into_iter().flat_map(BTreeMap::into_values);
    let mut entry = (entries.min_by_key(|entry| entry.integrated_time)).ok_or_else(absent)?;
    let verification = entry.verification.take().ok_or_else(absent)?;
    entry.with(verification.signed_entry_timestamp)
}
