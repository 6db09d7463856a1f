//! An envelope in JWS's flattened JSON form.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::envelope::{AUTHENTIC_TIME, EXPIRY, Envelope, SIGNING_SCHEME, SIGNING_TIME, TIMESTAMP};
use crate::Refusal;

#[derive(Deserialize)]
struct Jws {
    payload: String,
    protected: String,
    header: Headers,
    signature: String,
}

#[derive(Deserialize)]
struct Headers(Map<String, Value>);

impl Headers {
    fn text(&self, name: &str) -> Result<Option<&str>, Refusal> {
        let value = self.0.get(name).filter(|value| !value.is_null());
        value
            .map(|it| it.as_str().ok_or_else(|| malformed(name)))
            .transpose()
    }

    fn required(&self, name: &str) -> Result<String, Refusal> {
        Ok(self.text(name)?.ok_or_else(|| malformed(name))?.to_owned())
    }

    fn list(&self, name: &str) -> Result<Vec<String>, Refusal> {
        Vec::deserialize(self.0.get(name).unwrap_or(&Value::Null)).map_err(|_| malformed(name))
    }

    fn time(&self, name: &str) -> Result<Option<Timestamp>, Refusal> {
        let time = self.text(name)?.map(str::parse);
        time.transpose().map_err(|_| malformed(name))
    }
}

fn malformed(header: &str) -> Refusal {
    Refusal::Invalid(format!("its header {header} is missing or malformed"))
}

pub(super) fn parse(json: &[u8]) -> Result<Envelope, Refusal> {
    let part = |text: &str| {
        BASE64_URL_SAFE_NO_PAD
            .decode(text)
            .map_err(Refusal::invalid)
    };
    let der = |text: &str| BASE64_STANDARD.decode(text).map_err(Refusal::invalid);
    let jws: Jws = serde_json::from_slice(json).map_err(Refusal::invalid)?;
    let protected: Headers =
        serde_json::from_slice(&part(&jws.protected)?).map_err(Refusal::invalid)?;
    let certificates = jws.header.list("x5c")?;
    Ok(Envelope {
        algorithm: protected.required("alg")?,
        content_type: protected.required("cty")?,
        critical: protected.list("crit")?,
        scheme: protected.required(SIGNING_SCHEME)?,
        signing_time: protected.time(SIGNING_TIME)?,
        authentic_time: protected.time(AUTHENTIC_TIME)?,
        expiry: protected.time(EXPIRY)?,
        payload: part(&jws.payload)?,
        message: format!("{}.{}", jws.protected, jws.payload).into_bytes(),
        signature: part(&jws.signature)?,
        certificates: (certificates.iter().map(|it| der(it))).collect::<Result<_, _>>()?,
        timestamp: jws.header.text(TIMESTAMP)?.map(der).transpose()?,
    })
}
