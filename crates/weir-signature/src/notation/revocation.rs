//! Whether a certificate is revoked, by OCSP or else by its revocation lists.

use std::time::Duration;

use jiff::Timestamp;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use x509_cert::crl::{CertificateList, TbsCertList};
use x509_cert::der::asn1::{Null, OctetString};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc5280, rfc5912};
use x509_cert::der::{self, Decode, Encode};
use x509_cert::ext::pkix::crl::dp::DistributionPoint;
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralName};
use x509_cert::ext::pkix::{AuthorityInfoAccessSyntax, CrlDistributionPoints, FreshestCrl};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_ocsp::{
    BasicOcspResponse, CertId, CertStatus, OcspRequest, OcspResponse, Request, TbsRequest,
};

use crate::pki::{Certificate, instant};
use crate::{Refusal, Web, WebRequest};

const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_RESPONSE: u64 = 64 << 10;
const LARGEST_LIST: u64 = 8 << 20;

/// Whether the certificate is revoked, or why that is unknown.
type Answer = Result<bool, Box<dyn std::error::Error>>;

/// Checks each certificate of `chain` but the last. One that names no server cannot be revoked.
pub(super) fn check(chain: &[Certificate], now: Timestamp, web: &Web) -> Result<(), Refusal> {
    // From the top, so that the URLs of a revoked authority's certificates are not visited.
    for [certificate, issuer] in chain.array_windows().rev() {
        let question = Question {
            certificate,
            issuer,
            now,
            web,
        };
        let subject = certificate.subject();
        match question.answer() {
            Ok(false) => {}
            Ok(true) => return Err(Refusal::Revoked(subject)),
            Err(cause) => {
                let cause = cause.to_string();
                return Err(Refusal::RevocationUnknown { subject, cause });
            }
        }
    }
    Ok(())
}

struct Question<'a> {
    certificate: &'a Certificate,
    issuer: &'a Certificate,
    now: Timestamp,
    web: &'a Web,
}

impl Question<'_> {
    fn answer(&self) -> Answer {
        let mut answer = Ok(false);
        let access = self.certificate.extension::<AuthorityInfoAccessSyntax>()?;
        let access = access.into_iter().flat_map(|(_, access)| access.0);
        for responder in access.filter(|it| it.access_method == rfc5280::ID_AD_OCSP) {
            let url = http_url(responder.access_location);
            answer = url.map_or(Err(NOT_HTTP.into()), |url| self.ask_responder(&url));
            if answer.is_ok() {
                return answer;
            }
        }
        match self.certificate.extension::<CrlDistributionPoints>()? {
            Some((_, points)) => self.read_lists(points.0, false),
            None => answer,
        }
    }

    fn ask_responder(&self, url: &str) -> Answer {
        let id = self.id()?;
        let request = OcspRequest {
            tbs_request: TbsRequest {
                request_list: vec![Request {
                    req_cert: id.clone(),
                    single_request_extensions: None,
                }],
                ..Default::default()
            },
            optional_signature: None,
        };
        let request = WebRequest {
            url,
            post: Some(("application/ocsp-request", &request.to_der()?)),
            limit: LARGEST_RESPONSE,
            timeout: TIMEOUT,
        };
        let malformed = |error| format!("the answer of {url:?} is malformed: {error}");
        let response = OcspResponse::from_der(&request.send(self.web)?).map_err(malformed)?;
        let refused = format!("{url:?} answered {:?}", response.response_status);
        let signed = response.response_bytes.ok_or(refused)?.response;
        let basic = BasicOcspResponse::from_der(signed.as_bytes()).map_err(malformed)?;
        let delegates = basic.certs.into_iter().flatten();
        let delegates = delegates.filter_map(|it| Certificate::parse(it.to_der().ok()?).ok());
        let delegates = delegates.filter(|it| self.may_answer(it));
        let mut signers = [self.issuer.clone()].into_iter().chain(delegates);
        if !signers.any(|signer| signer.signed(signed.as_bytes())) {
            return Err(format!("its issuer did not sign the answer of {url:?}").into());
        }
        let single = basic.tbs_response_data.responses.into_iter().find(|it| {
            it.cert_id.serial_number == id.serial_number
                && it.cert_id.issuer_key_hash == id.issuer_key_hash
        });
        let single = single.ok_or(format!("{url:?} answered for another certificate"))?;
        let next_update = single.next_update.map(|it| instant(it.0.to_system_time()));
        match single.cert_status {
            CertStatus::Revoked(_) => Ok(true),
            CertStatus::Good(_) if next_update >= Some(self.now) => Ok(false),
            CertStatus::Good(_) => Err(format!("the answer of {url:?} is out of date").into()),
            CertStatus::Unknown(_) => Err(format!("{url:?} does not know it").into()),
        }
    }

    /// Without the purpose, a revoked signer could vouch for itself.
    fn may_answer(&self, delegate: &Certificate) -> bool {
        let purposes = delegate.purposes().unwrap_or_default();
        purposes.contains(&rfc5280::ID_KP_OCSP_SIGNING)
            && delegate.check_valid_at(self.now).is_ok()
            && self.issuer.issued(delegate)
    }

    /// SHA-1 only names the issuer here, and is all that many responders know.
    fn id(&self) -> der::Result<CertId> {
        let sha1 =
            |bytes: &[u8]| OctetString::new(digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes).as_ref());
        let key = &self
            .issuer
            .fields
            .subject_public_key_info
            .subject_public_key;
        Ok(CertId {
            hash_algorithm: AlgorithmIdentifierOwned {
                oid: rfc5912::ID_SHA_1,
                parameters: Some(Null.into()),
            },
            issuer_name_hash: sha1(&self.issuer.fields.subject.to_der()?)?,
            issuer_key_hash: sha1(key.raw_bytes())?,
            serial_number: self.certificate.fields.serial_number.clone(),
        })
    }

    /// Reads every list, and the delta lists that they point to.
    fn read_lists(&self, points: Vec<DistributionPoint>, are_deltas: bool) -> Answer {
        let names = points
            .into_iter()
            .flat_map(|it| match it.distribution_point {
                Some(DistributionPointName::FullName(names)) => names,
                _ => Vec::new(),
            });
        let urls: Vec<_> = names.filter_map(http_url).collect();
        if urls.is_empty() {
            return Err(NOT_HTTP.into());
        }
        for url in urls {
            let list = self.list(&url, are_deltas)?;
            let mut revoked = list.revoked_certificates.iter().flatten();
            if revoked.any(|it| it.serial_number == self.certificate.fields.serial_number) {
                return Ok(true);
            }
            let mut extensions = list.crl_extensions.iter().flatten();
            if let Some(deltas) = extensions.find(|it| it.extn_id == FreshestCrl::OID)
                && !are_deltas
                && self.read_lists(FreshestCrl::from_der(deltas.extn_value.as_bytes())?.0, true)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn list(&self, url: &str, is_delta: bool) -> Result<TbsCertList, String> {
        let request = WebRequest {
            url,
            post: None,
            limit: LARGEST_LIST,
            timeout: TIMEOUT,
        };
        let der = request.send(self.web).map_err(|error| error.0)?;
        let fault = |cause: &str| format!("the list at {url:?} {cause}");
        if !self.issuer.signed(&der) {
            return Err(fault("is not signed by its issuer"));
        }
        let list = CertificateList::from_der(&der).map_err(|_| fault("is malformed"))?;
        let list = list.tbs_cert_list;
        if list.next_update.map(|it| instant(it.to_system_time())) < Some(self.now) {
            return Err(fault("is out of date"));
        }
        // A delta in the place of a whole list would hide the earlier revocations.
        let is_understood = |id| {
            id == rfc5280::ID_CE_ISSUING_DISTRIBUTION_POINT
                || (is_delta && id == rfc5280::ID_CE_DELTA_CRL_INDICATOR)
        };
        let mut extensions = list.crl_extensions.iter().flatten();
        match extensions.any(|it| it.critical && !is_understood(it.extn_id)) {
            true => Err(fault("has a critical extension that is not supported")),
            false => Ok(list),
        }
    }
}

const NOT_HTTP: &str = "it names no server that speaks HTTP";

fn http_url(name: GeneralName) -> Option<String> {
    let GeneralName::UniformResourceIdentifier(url) = name else {
        return None;
    };
    let (scheme, _) = url.as_str().split_once("://")?;
    matches!(&*scheme.to_ascii_lowercase(), "http" | "https").then(|| url.to_string())
}
