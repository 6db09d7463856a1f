//! The assertions with which clients prove that they hold a key.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RSA_PSS_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::Value;

use crate::net::Pki;

/// Makes `client.key` and its self-signed `client.crt`, and gives the public key.
pub(crate) fn new_client(pki: &Pki) -> Result<Vec<u8>> {
    pki.openssl(
        "req -config /dev/null -x509 -noenc -newkey rsa:2048 -subj /CN=client \
         -keyout client.key -out client.crt",
    )?;
    pki.openssl("rsa -in client.key -RSAPublicKey_out -outform DER -out public.der")?;
    Ok(std::fs::read(pki.path("public.der"))?)
}

/// The header and the claims, if `public_key` has signed them for `audience` and for the next hour
/// at most.
pub(crate) fn verify(jwt: &str, public_key: &[u8], audience: &str) -> Result<[Value; 2]> {
    let (message, signature) = jwt.rsplit_once('.').context("no signature")?;
    let (header, claims) = message.split_once('.').context("no claims")?;
    let parse = |part| {
        anyhow::Ok(serde_json::from_slice::<Value>(
            &BASE64_URL_SAFE_NO_PAD.decode(part)?,
        )?)
    };
    let (header, claims) = (parse(header)?, parse(claims)?);
    let algorithm = match header["alg"].as_str() {
        Some("RS256") => &RSA_PKCS1_2048_8192_SHA256,
        Some("PS256") => &RSA_PSS_2048_8192_SHA256,
        other => bail!("the algorithm is {other:?}"),
    };
    let key = UnparsedPublicKey::new(algorithm, public_key);
    let checked = key.verify(
        message.as_bytes(),
        &BASE64_URL_SAFE_NO_PAD.decode(signature)?,
    );
    ensure!(checked.is_ok(), "another key has signed it");
    let life = claims["exp"].as_i64().context("no expiry")? - jiff::Timestamp::now().as_second();
    ensure!((1..=3600).contains(&life), "it is good for {life} s");
    ensure!(claims["aud"] == audience, "it is for {}", claims["aud"]);
    Ok([header, claims])
}
