//! An envelope as a COSE_Sign1 message (RFC 9052).

use std::fmt::Debug;

use cbor4ii::core::Value;
use cbor4ii::core::dec::Decode;
use cbor4ii::core::enc::Encode;
use cbor4ii::core::utils::{BufWriter, SliceReader};
use jiff::Timestamp;

use super::envelope::{AUTHENTIC_TIME, EXPIRY, Envelope, SIGNING_SCHEME, SIGNING_TIME, TIMESTAMP};
use crate::Refusal;

const SIGN1_TAG: u64 = 18;
const EPOCH_TIME_TAG: u64 = 1;
const ALGORITHM: Value = Value::Integer(1);
const CRITICAL: Value = Value::Integer(2);
const CONTENT_TYPE: Value = Value::Integer(3);
const CERTIFICATES: Value = Value::Integer(33);

struct Headers<'a>(&'a [(Value, Value)]);

impl Headers<'_> {
    /// The header as `read` understands it. One that is there twice is malformed.
    fn get<T>(&self, label: &Value, read: fn(&Value) -> Option<T>) -> Result<Option<T>, Refusal> {
        let mut values = self.0.iter().filter(|(name, _)| name == label);
        match (values.next(), values.next()) {
            (None, _) => Ok(None),
            (Some((_, value)), None) => read(value).map(Some).ok_or_else(|| malformed(label)),
            _ => Err(malformed(label)),
        }
    }

    fn required<T>(&self, label: &Value, read: fn(&Value) -> Option<T>) -> Result<T, Refusal> {
        self.get(label, read)?.ok_or_else(|| malformed(label))
    }
}

fn malformed(label: &impl Debug) -> Refusal {
    Refusal::Invalid(format!("its header {label:?} is missing or malformed"))
}

pub(super) fn parse(cbor: &[u8]) -> Result<Envelope, Refusal> {
    let not_cose = || Refusal::invalid("it is not a COSE_Sign1 message");
    let decode = |cbor: &[u8]| Value::decode(&mut SliceReader::new(cbor)).map_err(|_| not_cose());
    let Value::Tag(SIGN1_TAG, message) = decode(cbor)? else {
        return Err(not_cose());
    };
    let Value::Array(parts) = *message else {
        return Err(not_cose());
    };
    let [
        Value::Bytes(encoded),
        Value::Map(unprotected),
        Value::Bytes(payload),
        Value::Bytes(signature),
    ] = &parts[..]
    else {
        return Err(not_cose());
    };
    let Value::Map(protected) = &decode(encoded)? else {
        return Err(not_cose());
    };
    let (protected, unprotected) = (Headers(protected), Headers(unprotected));
    let named = |name: &str| Value::Text(name.into());
    let mut message = BufWriter::new(Vec::new());
    let signed = [encoded.clone(), Vec::new(), payload.clone()].map(Value::Bytes);
    let signed = Value::Array([named("Signature1")].into_iter().chain(signed).collect());
    signed.encode(&mut message).map_err(|_| not_cose())?;
    Ok(Envelope {
        algorithm: protected.required(&ALGORITHM, algorithm)?.into(),
        content_type: protected.required(&CONTENT_TYPE, text)?,
        critical: protected.required(&CRITICAL, |value| list(value, text))?,
        scheme: protected.required(&named(SIGNING_SCHEME), text)?,
        signing_time: protected.get(&named(SIGNING_TIME), time)?,
        authentic_time: protected.get(&named(AUTHENTIC_TIME), time)?,
        expiry: protected.get(&named(EXPIRY), time)?,
        payload: payload.clone(),
        message: message.into_inner(),
        signature: signature.clone(),
        certificates: unprotected.required(&CERTIFICATES, |value| list(value, bytes))?,
        timestamp: unprotected.get(&named(TIMESTAMP), bytes)?,
    })
}

fn algorithm(value: &Value) -> Option<&'static str> {
    Some(match value {
        Value::Integer(-7) => "ES256",
        Value::Integer(-35) => "ES384",
        Value::Integer(-36) => "ES512",
        Value::Integer(-37) => "PS256",
        Value::Integer(-38) => "PS384",
        Value::Integer(-39) => "PS512",
        _ => return None,
    })
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Text(text) => Some(text.clone()),
        _ => None,
    }
}

fn bytes(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::Bytes(bytes) => Some(bytes.clone()),
        _ => None,
    }
}

fn list<T>(value: &Value, read: fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    match value {
        Value::Array(items) => items.iter().map(read).collect(),
        _ => None,
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    let Value::Tag(EPOCH_TIME_TAG, seconds) = value else {
        return None;
    };
    let Value::Integer(seconds) = **seconds else {
        return None;
    };
    Timestamp::from_second(seconds.try_into().ok()?).ok()
}
