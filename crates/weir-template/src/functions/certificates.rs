//! X.509 certificates, with the fields that Sprig gives them.

use std::net::IpAddr;

use jiff::{SignedDuration, Zoned};
use ring::digest;

use super::Param::{AnyList, Certificate, Int, Str};
use super::keys::{self, Key, OCTETS, OID, SEQUENCE, bits, children, element, integer};
use super::{Call, Function, crypto, dates, encodings, fixed};
use crate::error::{Result, invalid};
use crate::go::{fmt, time};
use crate::meter;
use crate::value::{CERTIFICATE, Record, Shape, Text, Value};

const KEY_SIZE: usize = 2048;
const TRUE: &[u8] = b"\x01\x01\xff";
const COMMON_NAME: &[u8] = b"\x06\x03\x55\x04\x03";
const SERVER_AND_CLIENT: &[u8] =
    b"\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x02";

/// The last number of each extension's identifier.
const SUBJECT_KEY_ID: u8 = 14;
const KEY_USAGE: u8 = 15;
const OTHER_NAMES: u8 = 17;
const BASIC_CONSTRAINTS: u8 = 19;
const AUTHORITY_KEY_ID: u8 = 35;
const EXTENDED_KEY_USAGE: u8 = 37;

pub(super) const TABLE: &[Function] = &[
    fixed("genPrivateKey", &[Str], |it| {
        let key = match &*it.str(0) {
            "" | "rsa" => Key::generate_rsa(it, 2 * KEY_SIZE)?,
            "ecdsa" => Key::generate_p256(it)?,
            "ed25519" => Key::Ed25519(crypto::random(it)?),
            "dsa" => return Ok(keys::generate_dsa(it)?.into()),
            other => return Ok(format!("Unknown type {other}").into()),
        };
        Ok(key.to_pem().unwrap_or_default().into())
    }),
    fixed("genCA", &[Str, Int], |it| issue(it, Role::Authority, None)),
    fixed("genCAWithKey", &[Str, Int, Str], |it| {
        issue(it, Role::Authority, Some(2))
    }),
    fixed("genSelfSignedCert", &[Str, AnyList, AnyList, Int], |it| {
        issue(it, Role::SelfSigned, None)
    }),
    fixed(
        "genSelfSignedCertWithKey",
        &[Str, AnyList, AnyList, Int, Str],
        |it| issue(it, Role::SelfSigned, Some(4)),
    ),
    fixed(
        "genSignedCert",
        &[Str, AnyList, AnyList, Int, Certificate],
        |it| issue(it, Role::Signed, None),
    ),
    fixed(
        "genSignedCertWithKey",
        &[Str, AnyList, AnyList, Int, Certificate, Str],
        |it| issue(it, Role::Signed, Some(5)),
    ),
    fixed("buildCustomCert", &[Str, Str], |it| {
        let decode = |index| {
            encodings::decode_base64(it.text(index)).map_err(|_| invalid("the text is not base64"))
        };
        let (certificate, key) = (decode(0)?, decode(1)?);
        Issuer::parse(&certificate, &key)?;
        Ok(pair(certificate.into(), key.into()))
    }),
];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Authority,
    SelfSigned,
    Signed,
}

fn pair(certificate: Value, key: Value) -> Value {
    Record::value(
        CERTIFICATE,
        [("Cert", "Cert", certificate), ("Key", "Key", key)],
    )
}

struct Issuer {
    key: Key,
    name: Vec<u8>,
    public_key: Vec<u8>,
    key_id: Option<Vec<u8>>,
}

impl Issuer {
    fn of(value: &Value) -> Result<Self> {
        let Some(Shape::Record(record)) = value.shape() else {
            return Err(value.is_not("a certificate"));
        };
        Self::parse(
            &fmt::to_text(&record.fields[0].value)?,
            &fmt::to_text(&record.fields[1].value)?,
        )
    }

    fn parse(certificate: &[u8], key: &[u8]) -> Result<Self> {
        let key = Key::parse(key)?;
        let read = || {
            let block = pem::parse(certificate).ok()?;
            let fields = children(children(block.contents())?.first()?)?;
            // The version comes first, unless it is 1.
            let [_, _, _, _, name, key_info, optional @ ..] =
                &fields[usize::from(fields.first()?[0] == 0xa0)..]
            else {
                return None;
            };
            let extensions = optional
                .iter()
                .find(|field| field[0] == 0xa3)
                .and_then(|it| children(children(it)?.first()?));
            let key_id = extensions
                .into_iter()
                .flatten()
                .filter_map(children)
                .find_map(|parts| {
                    let value = parts
                        .last()
                        .filter(|_| parts[0] == extension_id(SUBJECT_KEY_ID))?;
                    Some(children(value)?.first()?.get(2..)?.to_vec())
                });
            Some(Self {
                key,
                name: name.to_vec(),
                public_key: children(key_info)?.get(1)?.to_vec(),
                key_id,
            })
        };
        read().ok_or_else(|| invalid("the text is not a certificate in PEM"))
    }
}

fn extension_id(number: u8) -> Vec<u8> {
    element(OID, &[&[0x55, 0x1d, number]])
}

fn extension(number: u8, is_critical: bool, value: &[u8]) -> Vec<u8> {
    element(
        SEQUENCE,
        &[
            &extension_id(number),
            if is_critical { TRUE } else { b"" },
            &element(OCTETS, &[value]),
        ],
    )
}

fn distinguished_name(common_name: &[u8]) -> Vec<u8> {
    let is_printable = common_name
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || b" '()+,-./:=?".contains(byte));
    let text = element(if is_printable { 0x13 } else { 0x0c }, &[common_name]);
    let set = element(0x31, &[&element(SEQUENCE, &[COMMON_NAME, &text])]);
    element(SEQUENCE, &[if common_name.is_empty() { b"" } else { &set }])
}

fn instant(moment: &Zoned) -> Vec<u8> {
    let (tag, layout) = if (1950..2050).contains(&moment.year()) {
        (0x17, "060102150405")
    } else {
        (0x18, "20060102150405")
    };
    element(tag, &[time::format(moment, layout).as_bytes(), b"Z"])
}

fn other_names(call: Call<'_>) -> Result<Vec<u8>> {
    let texts = |index| -> Result<Vec<Text>> {
        let text = |item: &Value| {
            if let Value::Text(text) = item {
                Ok(text.clone())
            } else {
                Err(item.is_not("a string"))
            }
        };
        call.items(index)?.iter().map(text).collect()
    };
    let mut names = Vec::new();
    for name in texts(2)? {
        meter::visit(0, 8 * (names.len() + name.len()))?;
        names.extend(element(
            0x82,
            &[Some(&*name)
                .filter(|it| it.is_ascii())
                .ok_or_else(|| invalid("a DNS name is not ASCII"))?],
        ));
    }
    for address in texts(1)? {
        let address: IpAddr = address
            .to_str()
            .parse()
            .map_err(|_| invalid("an IP address is malformed"))?;
        names.extend(match address.to_canonical() {
            IpAddr::V4(address) => element(0x87, &[&address.octets()]),
            IpAddr::V6(address) => element(0x87, &[&address.octets()]),
        });
    }
    Ok(names)
}

/// `key_index` is that of the argument with the subject's key, if one is given.
fn issue(call: Call<'_>, role: Role, key_index: Option<usize>) -> Result<Value> {
    let is_authority = role == Role::Authority;
    let (names, days) = if is_authority {
        (Vec::new(), call.int(1))
    } else {
        (other_names(call)?, call.int(3))
    };
    let issuer = (role == Role::Signed)
        .then(|| Issuer::of(call.any(4)))
        .transpose()?;
    let key = key_index.map_or_else(
        || Key::generate_rsa(call, KEY_SIZE),
        |index| Key::parse(call.text(index)),
    )?;
    let unusable = || invalid("the key cannot sign; an RSA key needs 2,048 to 4,096 bits");
    let (subject, public_key) = (
        distinguished_name(call.text(0)),
        key.public_key().ok_or_else(unusable)?,
    );
    let (signer, issuer_name) = issuer
        .as_ref()
        .map_or((&key, &subject), |issuer| (&issuer.key, &issuer.name));
    if issuer.as_ref().is_some_and(|it| {
        it.key
            .public_key()
            .is_none_or(|own| bits(&own) != it.public_key)
    }) {
        return Err(invalid(
            "the authority's key does not belong to its certificate",
        ));
    }

    // Signing and encipherment, and for an authority the signing of certificates.
    let mut extensions = extension(
        KEY_USAGE,
        true,
        if is_authority {
            b"\x03\x02\x02\xa4"
        } else {
            b"\x03\x02\x05\xa0"
        },
    );
    extensions.extend(extension(
        EXTENDED_KEY_USAGE,
        false,
        &element(SEQUENCE, &[SERVER_AND_CLIENT]),
    ));
    extensions.extend(extension(
        BASIC_CONSTRAINTS,
        true,
        &element(SEQUENCE, &[if is_authority { TRUE } else { b"" }]),
    ));
    if is_authority {
        let id = digest::digest(&digest::SHA256, &public_key);
        extensions.extend(extension(
            SUBJECT_KEY_ID,
            false,
            &element(OCTETS, &[&id.as_ref()[..20]]),
        ));
    }
    if let Some(id) = issuer
        .as_ref()
        .filter(|it| it.name != subject)
        .and_then(|it| it.key_id.as_ref())
    {
        extensions.extend(extension(
            AUTHORITY_KEY_ID,
            false,
            &element(SEQUENCE, &[&element(0x80, &[id])]),
        ));
    }
    if !names.is_empty() {
        extensions.extend(extension(
            OTHER_NAMES,
            call.text(0).is_empty(),
            &element(SEQUENCE, &[&names]),
        ));
    }

    let start = dates::now(call)?;
    let end = start.saturating_add(SignedDuration::from_nanos(
        days.wrapping_mul(86_400 * time::SECOND),
    ));
    let algorithm = signer.algorithms().1;
    let fields: [&[u8]; _] = [
        &element(0xa0, &[&integer(&[2])]),
        &integer(&crypto::random::<16>(call)?),
        &algorithm,
        issuer_name,
        &element(SEQUENCE, &[&instant(&start), &instant(&end)]),
        &subject,
        &element(SEQUENCE, &[&key.algorithms().0, &bits(&public_key)]),
        &element(0xa3, &[&element(SEQUENCE, &[&extensions])]),
    ];
    let signed = element(SEQUENCE, &fields);
    let signature = bits(&signer.sign(&signed).ok_or_else(unusable)?);
    let certificate = keys::to_pem(
        "CERTIFICATE",
        element(SEQUENCE, &[&signed, &algorithm, &signature]),
    );
    Ok(pair(
        certificate.into(),
        key.to_pem().ok_or_else(unusable)?.into(),
    ))
}
