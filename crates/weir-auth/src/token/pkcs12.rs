//! PKCS #12 files (`.pfx`), as Windows, Azure and OpenSSL export them.
//!
//! The file's MAC is not checked, since its password comes from the same Secret.

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, InnerIvInit, KeyInit};
use cms::content_info::ContentInfo;
use cms::encrypted_data::EncryptedData;
use der::asn1::{AnyRef, OctetString};
use der::oid::db::rfc5911::ID_ENCRYPTED_DATA;
use der::{Decode, Encode};
use pkcs12::cert_type::CertBag;
use pkcs12::kdf::{Pkcs12KeyType, derive_key_utf8};
use pkcs12::pbe_params::{EncryptedPrivateKeyInfo, Pkcs12PbeParams};
use pkcs12::pfx::Pfx;
use pkcs12::safe_bag::SafeBag;
use spki::AlgorithmIdentifierOwned;

/// Of all key derivations together. Exports use a few thousand, and Java's ten thousand each.
const MOST_ITERATIONS: u32 = 2_000_000;

#[derive(Default)]
pub(crate) struct Archive {
    /// In PKCS #8, or empty.
    pub(crate) key: Vec<u8>,
    pub(crate) certificates: Vec<Vec<u8>>,
}

/// `None` for a malformed file or a wrong password, which look alike.
pub(crate) fn open(file: &[u8], password: &str) -> Option<Archive> {
    let mut lock = Lock {
        password,
        iterations_left: MOST_ITERATIONS,
    };
    let mut archive = Archive::default();
    let safes = Pfx::from_der(file).ok()?.auth_safe.content;
    for safe in Vec::<ContentInfo>::from_der(safes.value()).ok()? {
        let bags = match safe.content_type == ID_ENCRYPTED_DATA {
            true => {
                let info = safe
                    .content
                    .decode_as::<EncryptedData>()
                    .ok()?
                    .enc_content_info;
                lock.decrypt(&info.content_enc_alg, info.encrypted_content?)?
            }
            false => safe.content.value().to_vec(),
        };
        for bag in Vec::<SafeBag>::from_der(&bags).ok()? {
            let value = AnyRef::from_der(&bag.bag_value).ok()?.value();
            match bag.bag_id {
                pkcs12::PKCS_12_KEY_BAG_OID => archive.key = value.to_vec(),
                pkcs12::PKCS_12_PKCS8_KEY_BAG_OID => {
                    let key = EncryptedPrivateKeyInfo::from_der(value).ok()?;
                    archive.key = lock.decrypt(&key.encryption_algorithm, key.encrypted_data)?;
                }
                pkcs12::PKCS_12_CERT_BAG_OID => {
                    let certificate = CertBag::from_der(value).ok()?.cert_value;
                    archive.certificates.push(certificate.into_bytes());
                }
                _ => {}
            }
        }
    }
    Some(archive)
}

struct Lock<'a> {
    password: &'a str,
    iterations_left: u32,
}

impl Lock<'_> {
    fn spend(&mut self, iterations: u32) -> Option<()> {
        self.iterations_left = self.iterations_left.checked_sub(iterations)?;
        Some(())
    }

    fn decrypt(&mut self, scheme: &AlgorithmIdentifierOwned, data: OctetString) -> Option<Vec<u8>> {
        let key_bytes = match scheme.oid {
            pkcs12::PKCS_12_PBE_WITH_SHAAND3_KEY_TRIPLE_DES_CBC => 24,
            pkcs12::PKCS_12_PBEWITH_SHAAND40_BIT_RC2_CBC => 5,
            _ => {
                let scheme = pkcs5::EncryptionScheme::try_from(&*scheme.to_der().ok()?).ok()?;
                self.spend(scheme.pbes2()?.kdf.pbkdf2()?.iteration_count)?;
                return scheme.decrypt(self.password, data.as_bytes()).ok();
            }
        };
        let Pkcs12PbeParams { salt, iterations } = scheme.parameters.as_ref()?.decode_as().ok()?;
        self.spend(iterations.try_into().ok()?)?;
        let derive = |purpose, length| {
            derive_key_utf8::<sha1::Sha1>(
                self.password,
                salt.as_bytes(),
                purpose,
                iterations,
                length,
            )
            .ok()
        };
        let key = derive(Pkcs12KeyType::EncryptionKey, key_bytes)?;
        let iv = derive(Pkcs12KeyType::Iv, 8)?;
        match key_bytes {
            24 => cbc_decrypt(des::TdesEde3::new_from_slice(&key).ok()?, &iv, data),
            _ => cbc_decrypt(rc2::Rc2::new_with_eff_key_len(&key, 40), &iv, data),
        }
    }
}

fn cbc_decrypt(cipher: impl BlockCipherDecrypt, iv: &[u8], data: OctetString) -> Option<Vec<u8>> {
    let decryptor = cbc::Decryptor::inner_iv_slice_init(cipher, iv).ok()?;
    let mut data = data.into_bytes();
    decryptor
        .decrypt_padded::<Pkcs7>(&mut data)
        .ok()
        .map(Vec::from)
}
