//! X.509 certificates.

use std::time::SystemTime;

use jiff::Timestamp;
use x509_cert::TbsCertificate;
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{Decode, DecodeOwned, Encode};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};

use super::Key;
use crate::{Refusal, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Certificate {
    pub(crate) der: Vec<u8>,
    pub(crate) fields: TbsCertificate,
}

/// The last day of the year 9999, which stands for "never", is past what a [`Timestamp`] holds.
pub(crate) fn instant(time: SystemTime) -> Timestamp {
    Timestamp::try_from(time).unwrap_or(Timestamp::MAX)
}

impl Certificate {
    pub(crate) fn parse(der: Vec<u8>) -> Result<Self, String> {
        let parsed = x509_cert::Certificate::from_der(&der);
        let parsed = parsed.map_err(|error| format!("a certificate is malformed: {error}"))?;
        let fields = parsed.tbs_certificate;
        Ok(Self { der, fields })
    }

    /// Every certificate of a PEM file, or the one of a DER file.
    pub(crate) fn parse_file(bytes: &[u8]) -> Result<Vec<Self>, String> {
        if let Ok(certificate) = Self::parse(bytes.to_vec()) {
            return Ok(vec![certificate]);
        }
        let blocks = text::pem_blocks(bytes, "CERTIFICATE")?.into_iter();
        blocks.map(|it| Self::parse(it.into_contents())).collect()
    }

    pub(crate) fn subject(&self) -> String {
        self.fields.subject.to_string()
    }

    pub(crate) fn key(&self) -> Result<Key, Refusal> {
        let der = self.fields.subject_public_key_info.to_der();
        Key::parse(&der.map_err(Refusal::invalid)?).map_err(|cause| self.fault(&cause))
    }

    /// A refusal that names this certificate.
    pub(crate) fn fault(&self, cause: &str) -> Refusal {
        Refusal::Invalid(format!("the certificate of {:?}: {cause}", self.subject()))
    }

    /// The extension, if there is one, and whether it is critical.
    pub(crate) fn extension<T: DecodeOwned + AssociatedOid>(
        &self,
    ) -> Result<Option<(bool, T)>, Refusal> {
        let malformed = |_| self.fault(&format!("its extension {} is malformed", T::OID));
        self.fields.get().map_err(malformed)
    }

    /// Its extended key usages.
    pub(crate) fn purposes(&self) -> Result<Vec<ObjectIdentifier>, Refusal> {
        let usage = self.extension::<ExtendedKeyUsage>()?;
        Ok(usage.map(|(_, usage)| usage.0).unwrap_or_default())
    }

    pub(crate) fn signed(&self, der: &[u8]) -> bool {
        self.key().is_ok_and(|key| key.signed(der))
    }

    pub(crate) fn issued(&self, other: &Self) -> bool {
        self.fields.subject == other.fields.issuer && self.signed(&other.der)
    }

    /// Fails unless it may issue a certificate with `authorities_below` between it and a leaf.
    pub(crate) fn check_authority(&self, authorities_below: usize) -> Result<(), Refusal> {
        let constraints = self.extension::<BasicConstraints>()?.map(|(_, it)| it);
        let Some(constraints) = constraints.filter(|it| it.ca) else {
            return Err(self.fault("it is not an authority's"));
        };
        let longest = constraints.path_len_constraint;
        if longest.is_some_and(|longest| usize::from(longest) < authorities_below) {
            return Err(self.fault("the chain is longer than it allows"));
        }
        match self.extension::<KeyUsage>()? {
            Some((_, usage)) if usage.key_cert_sign() => Ok(()),
            _ => Err(self.fault("its key usage lacks keyCertSign")),
        }
    }

    pub(crate) fn not_after(&self) -> Timestamp {
        instant(self.fields.validity.not_after.to_system_time())
    }

    pub(crate) fn check_valid_at(&self, time: Timestamp) -> Result<(), Refusal> {
        let start = instant(self.fields.validity.not_before.to_system_time());
        let (subject, end) = (self.subject(), self.not_after());
        let state = match (time < start, time > end) {
            (true, _) => format!("is valid only from {start}"),
            (_, true) => format!("expired at {end}"),
            _ => return Ok(()),
        };
        let message = format!("the certificate of {subject:?} {state}");
        Err(Refusal::Expired(message))
    }
}
