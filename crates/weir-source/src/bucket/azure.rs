//! Azure Blob Storage.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Response;
use ring::hmac;
use url::{Host, Url, form_urlencoded};
use weir_auth::http::Client;
use weir_auth::secret::word;
use weir_auth::{EntraApp, Grant, TokenRequest, Tokens, Transport};

use super::source::Source;
use super::wire::{self, Opened};
use crate::error::fault;
use crate::net::Deadline;
use crate::store::Store;
use crate::{Identity, Result};

const VERSION: &str = "2021-12-02";
const SCOPE: &str = "https://storage.azure.com/.default";
const NEEDS: &str = "'accountKey', 'sasKey', or 'tenantId' and 'clientId' with 'clientSecret' or \
    'clientCertificate'";

pub(super) struct Azure {
    client: Client,
    account_url: Url,
    container: String,
    /// What every request's query has: the endpoint's own, and a shared access signature.
    query: BTreeMap<String, String>,
    login: Login,
}

enum Login {
    Entra(Box<TokenRequest>, Arc<Tokens>),
    Workload(Identity),
    SharedKey {
        account: String,
        key: Box<hmac::Key>,
    },
    /// The query of a shared access signature.
    Sas(String),
}

impl Azure {
    pub(super) fn new(source: &Source, store: &Store) -> Result<Self> {
        let account_url = wire::endpoint("endpoint", &source.endpoint)?;
        let mut transport = source.transport(source.cert_secret.as_ref())?;
        let login = Login::new(source, &account_url, &mut transport, store)?;
        let client = transport.client()?;
        let mut query = BTreeMap::from_iter(account_url.query_pairs().into_owned());
        if let Login::Sas(sas) = &login {
            query.extend(
                form_urlencoded::parse(sas.trim_start_matches('?').as_bytes()).into_owned(),
            );
        }
        Ok(Self {
            client,
            container: wire::encode(source.checked_bucket()?),
            account_url,
            query,
            login,
        })
    }

    pub(super) async fn list(
        &self,
        prefix: &str,
        marker: Option<&str>,
        deadline: Deadline,
    ) -> Result<Response> {
        let mut pairs = vec![("restype", "container"), ("comp", "list")];
        pairs.push(("maxresults", wire::PAGE_OBJECTS));
        pairs.extend((!prefix.is_empty()).then_some(("prefix", prefix)));
        pairs.extend(marker.map(|marker| ("marker", marker)));
        Ok(wire::judge(self.get(&self.container, &pairs, deadline).await?).await?)
    }

    pub(super) async fn open(&self, key: &str, deadline: Deadline) -> Result<Option<Opened>> {
        let path = format!("{}/{}", self.container, wire::encode_path(key));
        let response = match wire::judge(self.get(&path, &[], deadline).await?).await {
            Err(failure) if failure.code == "BlobNotFound" => return Ok(None),
            judged => judged?,
        };
        Ok(Some(Opened {
            etag: wire::etag(&response)?.into(),
            response,
            unzips: true,
        }))
    }

    async fn get(
        &self,
        path: &str,
        pairs: &[(&str, &str)],
        deadline: Deadline,
    ) -> Result<Response> {
        let always = self.query.iter().map(|(name, value)| (&**name, &**value));
        let url = wire::url(&self.account_url, path, always.chain(pairs.iter().copied()));
        let now = jiff::Timestamp::now().strftime("%a, %d %b %Y %T GMT");
        let mut headers = vec![
            ("x-ms-date", now.to_string()),
            ("x-ms-version", VERSION.into()),
        ];
        if let Login::SharedKey { account, key } = &self.login {
            let signature = hmac::sign(key, string_to_sign(account, &url, &headers).as_bytes());
            let signature = BASE64_STANDARD.encode(signature);
            headers.push(("authorization", format!("SharedKey {account}:{signature}")));
        }
        let request = || wire::get(&self.client, url.clone(), &headers, deadline);
        match &self.login {
            Login::Entra(login, tokens) => wire::answer_with(request, || tokens.token(login)).await,
            Login::Workload(identity) => {
                wire::answer_with(request, || identity.azure_storage_token(&url)).await
            }
            _ => Ok(request()?.answer().await?),
        }
    }
}

impl Login {
    /// In Flux's order, in which a `clientId` alone names a managed identity.
    fn new(source: &Source, url: &Url, transport: &mut Transport, store: &Store) -> Result<Self> {
        let mut workload = || {
            let identity;
            (identity, *transport) = source.workload(transport.clone(), NEEDS)?;
            Ok::<_, crate::Error>(identity)
        };
        let Some(secret) = &source.secret else {
            return workload().map(Self::Workload);
        };
        if let Some(app) = EntraApp::from_secret(secret, SCOPE)? {
            if url.scheme() != "https" {
                return Err(fault!(
                    InvalidUrl,
                    "'endpoint' must be https:// for an Entra token"
                ));
            }
            let (grant, transport) = (Grant::Entra(app), transport.clone());
            let request = TokenRequest { grant, transport };
            Ok(Self::Entra(request.into(), store.tokens.clone()))
        } else if let Some(client) = word(secret, "clientId") {
            Ok(Self::Workload(workload()?.managed(&client)?))
        } else if let Some(key) = word(secret, "accountKey") {
            let key = BASE64_STANDARD.decode(key);
            let key = key.map_err(|_| fault!(InvalidCredentials, "'accountKey' is not base64"))?;
            Ok(Self::SharedKey {
                account: account(url)?.into(),
                key: hmac::Key::new(hmac::HMAC_SHA256, &key).into(),
            })
        } else {
            let sas = word(secret, "sasKey").map(Self::Sas);
            sas.ok_or_else(|| fault!(InvalidCredentials, "the Secret must have {NEEDS}"))
        }
    }
}

/// The host's first label. An emulator at an address has it in the path.
fn account(url: &Url) -> Result<&str> {
    let name = match url.host() {
        Some(Host::Domain(host)) if host.split('.').count() > 2 => host.split('.').next(),
        _ => url.path_segments().and_then(|mut names| names.next()),
    };
    name.filter(|name| !name.is_empty()).ok_or_else(|| {
        fault!(
            InvalidUrl,
            "'endpoint' must be like https://<account>.blob.core.windows.net"
        )
    })
}

/// For a GET with none of the eleven standard headers that a signature covers.
fn string_to_sign(account: &str, url: &Url, sorted_headers: &[(&str, String)]) -> String {
    let mut text = format!("GET{}", "\n".repeat(12));
    for (name, value) in sorted_headers {
        text += &format!("{name}:{value}\n");
    }
    text += &format!("/{account}{}", url.path());
    let pairs = url.query_pairs();
    for (name, value) in
        BTreeMap::from_iter(pairs.map(|(name, value)| (name.to_lowercase(), value)))
    {
        text += &format!("\n{name}:{value}");
    }
    text
}
