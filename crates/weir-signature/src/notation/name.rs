//! The subjects that a trust policy names, such as `C=US, ST=WA, O=Example\, Inc.`.

use std::collections::BTreeMap;

use x509_cert::der::asn1::{Any, BmpString, ObjectIdentifier};
use x509_cert::der::oid::db::rfc4519 as oid;
use x509_cert::der::{Tag, Tagged};
use x509_cert::name::Name;

/// The attributes that a subject must have. It may have others too.
pub(super) struct NamePattern(BTreeMap<ObjectIdentifier, String>);

impl NamePattern {
    /// Reads RFC 4514's form, with spaces allowed around its parts.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let (mut attributes, mut rest) = (BTreeMap::new(), text);
        while !rest.trim().is_empty() {
            let (name, after) = rest.split_once('=').ok_or("has a part without `=`")?;
            let (value, after) = read_value(after.trim_start_matches(' '))?;
            if attributes.insert(attribute(name.trim())?, value).is_some() {
                return Err("has an attribute twice");
            }
            rest = after;
        }
        let has = |id| attributes.get(id).is_some_and(|value| !value.is_empty());
        match [oid::C, oid::ST, oid::O].iter().all(has) {
            true => Ok(Self(attributes)),
            false => Err("must have C, ST and O"),
        }
    }

    /// An attribute that the subject has twice matches nothing.
    pub(super) fn matches(&self, subject: &Name) -> bool {
        self.0.iter().all(|(id, wanted)| {
            let attributes = subject.0.iter().flat_map(|part| part.0.iter());
            let values = attributes.filter(|it| it.oid == *id);
            values.map(|it| text(&it.value)).eq([Some(wanted.clone())])
        })
    }
}

fn attribute(name: &str) -> Result<ObjectIdentifier, &'static str> {
    Ok(match name {
        "C" => oid::C,
        "ST" | "S" => oid::ST,
        "L" => oid::L,
        "O" => oid::O,
        "OU" => oid::OU,
        "CN" => oid::CN,
        "STREET" => oid::STREET,
        "POSTALCODE" => oid::POSTAL_CODE,
        "SERIALNUMBER" => oid::SERIAL_NUMBER,
        "E" => ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.1"),
        number => ObjectIdentifier::new(number).map_err(|_| "has an unknown attribute")?,
    })
}

/// The value at the start of `text`, and what follows its separator.
fn read_value(text: &str) -> Result<(String, &str), &'static str> {
    if text.starts_with('#') {
        return Err("has a value in hexadecimal");
    }
    // `kept` leaves out the spaces at the end that are not escaped.
    let (mut value, mut kept, mut rest) = (Vec::new(), 0, text.as_bytes());
    loop {
        let (byte, length) = match rest {
            [] | [b',' | b';', ..] => break,
            [b'+', ..] => return Err("has a `+` that is not escaped"),
            [b'\\'] => return Err("ends in a backslash"),
            [b'\\', escaped @ ..] => match escaped.get(..2).map(hex::decode) {
                Some(Ok(byte)) => (byte[0], 3),
                _ => (escaped[0], 2),
            },
            [byte, ..] => (*byte, 1),
        };
        value.push(byte);
        if byte != b' ' || length > 1 {
            kept = value.len();
        }
        rest = &rest[length..];
    }
    value.truncate(kept);
    let value = String::from_utf8(value).map_err(|_| "has an escape that is not UTF-8")?;
    Ok((value, &text[text.len() - rest.len().saturating_sub(1)..]))
}

fn text(value: &Any) -> Option<String> {
    match value.tag() {
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String | Tag::TeletexString => {
            String::from_utf8(value.value().to_vec()).ok()
        }
        _ => value.decode_as::<BmpString>().ok().map(|it| it.to_string()),
    }
}
