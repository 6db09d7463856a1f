//! The calls that a source makes on a Helm repository.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::HeaderValue;
use url::Url;
use weir_auth::http::{self, Client};
use weir_auth::{Limit, Login, Transport};

use super::download::{self, Condition};
use super::{Entry, Index};
use crate::artifact::Digest;
use crate::error::fault;
use crate::net::{Address, Deadline, secrets};
use crate::shared::{Hold, Shared, Turns, turn};
use crate::store::Store;
use crate::{Blob, Result, SecretData, oci};

const SCHEMES: [&str; 2] = ["http", "https"];

/// What a HelmRepository asks for, with the entries of the Secrets that it names. A proxy comes
/// only from the environment.
#[derive(Clone)]
pub struct Source {
    /// The `http` or `https` URL of the folder that has `index.yaml`. It may have a query.
    pub url: String,
    /// The entries of `secretRef`: `username` and `password`, and TLS files if there is no
    /// `cert_secret`.
    pub secret: Option<SecretData>,
    /// The entries of `certSecretRef`.
    pub cert_secret: Option<SecretData>,
    /// Whether the password goes to a chart that the index places at another scheme, host or port.
    /// It never follows a redirect there.
    pub pass_credentials: bool,
    /// The limit on each call.
    pub timeout: Duration,
}

impl Source {
    /// An anonymous source with Flux's defaults.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            secret: None,
            cert_secret: None,
            pass_credentials: false,
            timeout: Duration::from_secs(60),
        }
    }
}

/// The whole of a GET.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Get {
    url: Url,
    authorization: Option<HeaderValue>,
    transport: Transport,
}

/// What the sources of one cache share.
#[derive(Default)]
pub(crate) struct Repositories {
    indexes: Shared<Get, Turns<KnownIndex>>,
    /// By the digest that the index gives, too.
    charts: Shared<(Get, Option<String>), Turns<KnownChart>>,
}

/// With the time at which it was asked for.
type KnownChart = (Blob, Instant);

struct KnownIndex {
    /// An index that cannot be read is not read again until it changes.
    outcome: Result<Index>,
    revision: String,
    condition: Option<Condition>,
    /// When the last request began that it is the answer to.
    asked: Instant,
}

/// A Helm repository, as one source may read it.
#[derive(Clone)]
pub struct Repository {
    address: Address,
    /// From the Secret, and not from the URL.
    password: Option<HeaderValue>,
    pass_credentials: bool,
    transport: Transport,
    client: Client,
    timeout: Duration,
    shared: Arc<Repositories>,
    /// For a chart that the index places in a registry.
    registries: Arc<oci::Registries>,
    registry: oci::Source,
    store: Store,
    hold: Hold,
}

impl Repositories {
    pub(crate) fn open(
        self: &Arc<Self>,
        source: &Source,
        registries: &Arc<oci::Registries>,
        store: &Store,
        hold: Hold,
    ) -> Result<Repository> {
        let address = Address::parse(&source.url, &SCHEMES)?;
        let login = source.secret.as_ref().map_or(Ok(None), secrets::password)?;
        let transport = Transport {
            tls: secrets::tls(source.cert_secret.as_ref(), source.secret.as_ref())?,
            proxy: None,
        };
        let password = login.as_ref().map_or(Ok(None), Login::header)?;
        let has_tls = transport.tls != Default::default();
        let registry = oci::Source {
            credentials: login.map(oci::Credentials::Login).unwrap_or_default(),
            cert_secret: (source.cert_secret.clone()).or(source.secret.clone().filter(|_| has_tls)),
            // Whoever can change such a connection can change the index too.
            insecure: address.url().scheme() == "http",
            timeout: source.timeout,
            ..oci::Source::new("")
        };
        Ok(Repository {
            address,
            password,
            registries: registries.clone(),
            registry,
            pass_credentials: source.pass_credentials,
            client: transport.client()?,
            transport,
            timeout: source.timeout,
            shared: self.clone(),
            store: store.clone(),
            hold,
        })
    }
}

impl Repository {
    /// The index as it is now. The source's key keeps it.
    ///
    /// While any source with this URL and equal credentials keeps it, the request is conditional,
    /// and equal bytes are not parsed again. Callers that wait together share one request.
    pub fn index(&self) -> Result<Index> {
        let deadline = Deadline::after(self.timeout);
        let mut get = self.get(&self.address)?;
        get.url = http::below(&get.url, "index.yaml");
        let turns = self.shared.indexes.get(get.clone());
        self.hold.keep("index", &turns);
        let outcome =
            turn(&turns, deadline).and_then(|mut known| self.refresh(&mut known, &get, deadline));
        outcome.map_err(|error| error.context(format_args!("the index of '{}'", self.address)))
    }

    fn refresh(
        &self,
        known: &mut Option<KnownIndex>,
        get: &Get,
        deadline: Deadline,
    ) -> Result<Index> {
        if let Some(known) = known.as_ref().filter(|known| known.asked > deadline.start) {
            return known.outcome.clone();
        }
        let (asked, request) = (Instant::now(), self.request(get, deadline));
        let condition = known.as_ref().and_then(|known| known.condition.as_ref());
        let is_authorized = get.authorization.is_some();
        let changed =
            download::if_changed(request, is_authorized, condition, &self.store, deadline)?;
        let known = match (known, changed) {
            (Some(known), None) => known,
            (Some(known), Some((file, condition))) if known.revision == file.digest() => {
                known.condition = condition;
                known
            }
            (known, Some((file, condition))) => {
                let outcome = match Index::parse(&file, &self.store, deadline) {
                    Err(error) if error.kind() != crate::ErrorKind::InvalidIndex => {
                        return Err(error);
                    }
                    outcome => outcome,
                };
                known.insert(KnownIndex {
                    outcome,
                    revision: file.digest().into(),
                    condition,
                    asked,
                })
            }
            (None, None) => return Err(fault!(InvalidData, "the server sent no index")),
        };
        known.asked = asked;
        known.outcome.clone()
    }

    /// The package of an entry of this repository's index, checked against the entry's digest.
    ///
    /// The source's key keeps it until its next chart. While any source with equal credentials
    /// keeps it, an entry that has a digest costs no request.
    pub fn chart(&self, entry: &Entry) -> Result<Blob> {
        if let Some(reference) = entry.url.strip_prefix("oci://") {
            let package = self.pull(entry, reference);
            return package.map_err(|error| error.context(format_args!("chart '{}'", entry.name)));
        }
        let deadline = Deadline::after(self.timeout);
        let address = self.locate(entry)?;
        let get = self.get(&address)?;
        let turns = self.shared.charts.get((get.clone(), entry.digest.clone()));
        let download = || {
            let mut known = turn(&turns, deadline)?;
            if let Some((package, asked)) = &*known
                && (entry.digest.is_some() || *asked > deadline.start)
            {
                return Ok(package.clone());
            }
            let (asked, limit) = (
                Instant::now(),
                Limit("chart", self.store.limits.chart_bytes),
            );
            let response = deadline.run(self.request(&get, deadline).send())?;
            let mut package = deadline.run(self.store.save(response, limit))?;
            if let Some(digest) = &entry.digest {
                let checked = package.checked(&Digest::parse(digest)?);
                package =
                    checked.map_err(|error| error.context("it is not what the index lists"))?;
            }
            Ok(known.insert((package, asked)).0.clone())
        };
        let package: Result<Blob> = download();
        let package = package
            .map_err(|error| error.context(format_args!("unable to download '{address}'")))?;
        self.hold.keep("chart", &turns);
        Ok(package)
    }

    /// A relative URL starts in the repository's folder, and gets the repository's query.
    fn locate(&self, entry: &Entry) -> Result<Address> {
        let name = &entry.name;
        let invalid =
            |cause: &dyn std::fmt::Display| fault!(InvalidData, "chart '{name}': {cause}");
        if entry.url.is_empty() {
            return Err(fault!(
                InvalidData,
                "chart '{name}' has no downloadable URLs"
            ));
        }
        let url = Url::parse(&entry.url).or_else(|_| {
            let mut url = http::below(self.address.url(), "").join(&entry.url)?;
            url.set_query(self.address.url().query());
            Ok::<_, url::ParseError>(url)
        });
        let url = url.map_err(|error| invalid(&error))?;
        Address::parse(url.as_str(), &SCHEMES).map_err(|error| invalid(&error))
    }

    /// `reference` is `<host>/<path>`, with a tag or a digest if it is not the entry's version.
    fn pull(&self, entry: &Entry, reference: &str) -> Result<Blob> {
        let (folder, last) = reference.rsplit_once('/').unwrap_or_default();
        let (tagged, digest) = last
            .split_once('@')
            .map_or((last, None), |(a, b)| (a, Some(b)));
        let (name, tag) = tagged.split_once(':').unwrap_or((tagged, &entry.version));
        let mut source = oci::Source {
            url: format!("oci://{folder}"),
            ..self.registry.clone()
        };
        let host = folder.split('/').next().unwrap_or_default();
        let own = self.address.url();
        let there = Url::parse(&format!("{}://{host}", own.scheme()));
        if !self.pass_credentials && !there.is_ok_and(|it| it.origin() == own.origin()) {
            source.credentials = oci::Credentials::Anonymous;
        }
        let registry =
            (self.registries).open(&source, Some(name), &self.store, self.hold.clone())?;
        let target = match digest {
            Some(digest) => oci::Target::Digest(digest.into()),
            None => oci::Target::Tag(tag.replace('+', "_")),
        };
        let manifest = registry.resolve(&target)?.digest;
        let package = registry.pull_chart(&manifest)?;
        // An index may list the digest of the package, or that of its manifest.
        match entry.digest.as_ref().filter(|listed| **listed != manifest) {
            Some(listed) => (package.checked(&Digest::parse(listed)?))
                .map_err(|error| error.context("it is not what the index lists")),
            None => Ok(package),
        }
    }

    fn get(&self, address: &Address) -> Result<Get> {
        let is_own = address.url().origin() == self.address.url().origin();
        let password = self
            .password
            .clone()
            .filter(|_| is_own || self.pass_credentials);
        Ok(Get {
            url: address.without_credentials(),
            authorization: password.or(address.basic()?),
            transport: self.transport.clone(),
        })
    }

    fn request(&self, get: &Get, deadline: Deadline) -> http::Request {
        let request = self.client.get(get.url.clone()).retrying(deadline);
        request.authorization(get.authorization.as_ref())
    }
}

impl std::fmt::Debug for Repository {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Repository({})", self.address)
    }
}
