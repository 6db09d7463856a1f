//! Digests, passwords, encryption and random text.

use aes::cipher::block_padding::{NoPadding, Pkcs7};
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::{digest, hmac};

use super::Param::{Int, Str};
use super::{Call, Function, casing, encodings, fixed};
use crate::error::{Result, invalid};
use crate::meter;
use crate::value::Value;

/// A hash that is slow on purpose, in steps.
const SLOW_HASH_STEPS: usize = 200_000;
const BCRYPT_COST: u32 = 10;
const BLOCK: usize = 16;

pub(super) const TABLE: &[Function] = &[
    fixed("sha1sum", &[Str], |it| {
        hex_digest(it, &digest::SHA1_FOR_LEGACY_USE_ONLY)
    }),
    fixed("sha256sum", &[Str], |it| hex_digest(it, &digest::SHA256)),
    fixed("sha512sum", &[Str], |it| hex_digest(it, &digest::SHA512)),
    fixed("adler32sum", &[Str], |it| {
        let add = |(low, high): (u32, u32), byte: &u8| {
            (
                (low + u32::from(*byte)) % 65521,
                (high + low + u32::from(*byte)) % 65521,
            )
        };
        let (low, high) = it.text(0).iter().fold((1, 0), add);
        Ok((high << 16 | low).to_string().into())
    }),
    fixed("bcrypt", &[Str], |it| Ok(bcrypt(it, 0)?.into())),
    fixed("htpasswd", &[Str, Str], |it| match it.str(0) {
        user if user.contains(':') => Ok(format!("invalid username: {user}").into()),
        user => Ok(format!("{user}:{}", bcrypt(it, 1)?).into()),
    }),
    fixed(
        "derivePassword",
        &[Int, Str, Str, Str, Str],
        derive_password,
    ),
    fixed("encryptAES", &[Str, Str], encrypt),
    fixed("decryptAES", &[Str, Str], decrypt),
    fixed("randAlphaNum", &[Int], |it| {
        random_text(it, u8::is_ascii_alphanumeric)
    }),
    fixed("randAlpha", &[Int], |it| {
        random_text(it, u8::is_ascii_alphabetic)
    }),
    fixed("randNumeric", &[Int], |it| {
        random_text(it, u8::is_ascii_digit)
    }),
    fixed("randAscii", &[Int], |it| {
        random_text(it, |byte| matches!(byte, b' '..=b'~'))
    }),
    fixed("randBytes", &[Int], |it| {
        let count = usize::try_from(it.int(0)).map_err(|_| invalid("the count is negative"))?;
        Ok(BASE64_STANDARD.encode(random_bytes(it, count)?).into())
    }),
    fixed("randInt", &[Int, Int], |it| {
        match it.int(1).checked_sub(it.int(0)) {
            Some(count @ 1..) => Ok(Value::int(
                it.int(0) + random_below(it, count as u64)? as i64,
            )),
            _ => Err(invalid("the upper bound must be above the lower one")),
        }
    }),
    fixed("shuffle", &[Str], |it| {
        let mut chars = casing::chars(it)?;
        for index in 1..chars.len() {
            chars.swap(index, random_below(it, index as u64 + 1)? as usize);
        }
        Ok(String::from_iter(chars).into())
    }),
    fixed("uuidv4", &[], |it| {
        let mut bytes: [u8; 16] = random(it)?;
        (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
        Ok([0..4, 4..6, 6..8, 8..10, 10..16]
            .map(|part| hex::encode(&bytes[part]))
            .join("-")
            .into())
    }),
];

fn hex_digest(call: Call<'_>, algorithm: &'static digest::Algorithm) -> Result<Value> {
    Ok(hex::encode(digest::digest(algorithm, call.text(0))).into())
}

fn random_bytes(call: Call<'_>, count: usize) -> Result<Vec<u8>> {
    meter::room_for(count.saturating_mul(4))?;
    meter::spend(16 + count / 8)?;
    let mut bytes = vec![0; count];
    call.context.host.fill_random(&mut bytes).map_err(invalid)?;
    Ok(bytes)
}

pub(super) fn random<const N: usize>(call: Call<'_>) -> Result<[u8; N]> {
    Ok(random_bytes(call, N)?.try_into().unwrap_or([0; N]))
}

/// With twice the bits that it needs, the remainder has no bias that could be seen.
fn random_below(call: Call<'_>, bound: u64) -> Result<u64> {
    Ok((u128::from_le_bytes(random(call)?) % u128::from(bound)) as u64)
}

fn random_text(call: Call<'_>, is_allowed: fn(&u8) -> bool) -> Result<Value> {
    let count = usize::try_from(call.int(0)).unwrap_or(0);
    meter::room_for(count.saturating_mul(2))?;
    let mut text = Vec::with_capacity(count);
    while text.len() < count {
        let drawn = random_bytes(call, 256)?.into_iter().map(|byte| byte & 0x7f);
        text.extend(drawn.filter(is_allowed).take(count - text.len()));
    }
    Ok(text.into())
}

fn spend_on_slow_hash() -> Result<()> {
    meter::spend(SLOW_HASH_STEPS)?;
    Ok(meter::lap()?)
}

fn bcrypt(call: Call<'_>, index: usize) -> Result<String> {
    if call.text(index).len() > 72 {
        return Ok(
            "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes"
                .to_owned(),
        );
    }
    spend_on_slow_hash()?;
    let hash = bcrypt::hash_with_salt(call.text(index), BCRYPT_COST, random(call)?);
    Ok(hash
        .map_err(|error| invalid(error.to_string()))?
        .format_for_version(bcrypt::Version::TwoA))
}

/// The Master Password algorithm, whose templates and classes of characters these are.
fn derive_password(call: Call<'_>) -> Result<Value> {
    let templates: Vec<_> = match &*call.str(1) {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno \
             CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno \
             CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno \
             CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        other => return Ok(format!("cannot find password template {other}").into()),
    }
    .split(' ')
    .collect();
    let scoped = |name: &[u8]| {
        [
            b"com.lyndir.masterpassword",
            &(name.len() as u32).to_be_bytes()[..],
            name,
        ]
        .concat()
    };
    spend_on_slow_hash()?;
    let mut key = [0; 64];
    let params = scrypt::Params::new(15, 8, 2).map_err(|error| invalid(error.to_string()))?;
    scrypt::scrypt(call.text(2), &scoped(call.text(3)), &params, &mut key)
        .map_err(|error| invalid(error.to_string()))?;
    let message = [
        &scoped(call.text(4))[..],
        &(call.int(0) as u32).to_be_bytes(),
    ]
    .concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &message);
    let pick = |(class, byte): (u8, &u8)| {
        let members: &[u8] = match class {
            b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
            b'v' => b"aeiou",
            b'c' => b"bcdfghjklmnpqrstvwxyz",
            b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
            b'n' => b"0123456789",
            b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
            _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
        };
        members[usize::from(*byte) % members.len()]
    };
    let template = templates[usize::from(seed.as_ref()[0]) % templates.len()];
    Ok(template
        .bytes()
        .zip(&seed.as_ref()[1..])
        .map(pick)
        .collect::<Vec<_>>()
        .into())
}

/// The password itself, cut or filled with zeros.
fn aes_key(call: Call<'_>) -> [u8; 32] {
    std::array::from_fn(|index| call.text(0).get(index).copied().unwrap_or(0))
}

fn encrypt(call: Call<'_>) -> Result<Value> {
    let (plain, start): (_, [u8; BLOCK]) = (call.text(1), random(call)?);
    if plain.is_empty() {
        return Ok("".into());
    }
    meter::room_for(plain.len().saturating_mul(4))?;
    let mut buffer = [plain, &[0; BLOCK][..]].concat();
    let cipher = cbc::Encryptor::<aes::Aes256>::new(&aes_key(call).into(), &start.into());
    let sealed = cipher
        .encrypt_padded::<Pkcs7>(&mut buffer, plain.len())
        .map_err(|_| invalid("cannot encrypt the text"))?;
    Ok(BASE64_STANDARD.encode([&start, sealed].concat()).into())
}

fn decrypt(call: Call<'_>) -> Result<Value> {
    let open = || {
        let mut sealed = encodings::decode_base64(call.text(1)).ok()?;
        let (start, blocks) = sealed.split_first_chunk_mut::<BLOCK>()?;
        let cipher = cbc::Decryptor::<aes::Aes256>::new(&aes_key(call).into(), &(*start).into());
        let padded = cipher.decrypt_padded::<NoPadding>(blocks).ok()?;
        Some(padded[..padded.len().checked_sub((*padded.last()?).into())?].into())
    };
    if call.text(1).is_empty() {
        Ok("".into())
    } else {
        open().ok_or_else(|| invalid("cannot decrypt the text"))
    }
}
