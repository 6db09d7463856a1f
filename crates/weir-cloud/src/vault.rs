//! The transit engine of Vault and OpenBao, and the ways to sign in there.

use std::time::Duration;

use serde_json::{Value, json};
use url::Url;
use weir_auth::http::Request;
use weir_auth::{Tls, Token, Transport, fault};

use crate::call::{self, Answer};
use crate::identity::{Purpose, Who};
use crate::keys::plaintext;
use crate::text::{below, document, field, life_of};
use crate::{Environment, ErrorKind, Identity, Result, environment};

pub(crate) const ALLOWLIST: &str = "SOPS_HC_VAULT_ALLOWLIST";
const LOGIN_PATH: &str = "transit-engine.auth.fluxcd.io/login-path";
const ROLE: &str = "transit-engine.auth.fluxcd.io/role";
/// A tenant may choose the server, and its token is kept.
const LONGEST_TOKEN: usize = 8 << 10;

/// The servers that an administrator lets accounts sign in to, each with the path to do so at.
#[derive(Clone, Default)]
pub struct VaultLogins(Option<Vec<(Url, String)>>);

impl VaultLogins {
    /// Reads the `config.yaml` of `--sops-vault-configmap`.
    pub fn parse(config: &str) -> Result<Self> {
        let config = document(config.as_bytes())?;
        let invalid = || {
            fault!(
                InvalidCredentials,
                "it must list 'instances', each with an 'address' and a 'loginPath'"
            )
        };
        let instance = |it: &Value| {
            let path = it["loginPath"]
                .as_str()
                .filter(|path| !path.trim().is_empty())?;
            Some((address(it["address"].as_str()?)?, path.trim().into()))
        };
        let instances = config["instances"].as_array().ok_or_else(invalid)?;
        instances
            .iter()
            .map(instance)
            .collect::<Option<_>>()
            .map(|listed| Self(Some(listed)))
            .ok_or_else(invalid)
    }

    /// Once an administrator has made a list, an account may not add a server to it.
    fn allows(&self, server: &Url) -> bool {
        self.0.is_none() || self.path_at(server).is_some()
    }

    fn path_at(&self, server: &Url) -> Option<&str> {
        let (_, path) = self
            .0
            .iter()
            .flatten()
            .find(|(address, _)| address == server)?;
        Some(path)
    }
}

/// With a slash at its end, so that equal servers are equal.
fn address(text: &str) -> Option<Url> {
    let url = Url::parse(text.trim()).ok()?;
    let is_plain =
        url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@');
    (is_plain && matches!(url.scheme(), "http" | "https")).then(|| weir_auth::http::below(&url, ""))
}

/// Whether `server` is at or below one of these addresses.
fn is_listed(list: &str, server: &Url) -> bool {
    let mut listed = list.split([',', '\n']).filter_map(address);
    listed.any(|it| server.as_str().starts_with(it.as_str()))
}

/// Where the token of a decryption Secret may go.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum TokenServers {
    /// To this list, which the Secret has.
    Named(String),
    /// To this list, which the first build that used it made.
    FirstUsed(String),
    /// Anywhere in a controller's first build. In a person's command, only to `VAULT_ADDR`.
    Untied,
}

impl TokenServers {
    fn admit(&self, server: &Url, environment: &Environment) -> Result<()> {
        match self {
            Self::Named(list) | Self::FirstUsed(list) if is_listed(list, server) => Ok(()),
            Self::Named(_) => Err(fault!(
                InvalidCredentials,
                "that server is not in the Secret's 'sops.vault-address'"
            )),
            Self::FirstUsed(list) => Err(fault!(
                InvalidCredentials,
                "it goes only where it was first used, to {list:.200}; name other servers in the Secret's \
                 'sops.vault-address'"
            )),
            Self::Untied if environment.is_user => ensure_own(environment, server),
            Self::Untied => Ok(()),
        }
    }
}

/// One key of a transit engine.
pub(crate) struct Transit<'a> {
    /// As the document has it, which is the audience of a login.
    pub(crate) address: &'a str,
    pub(crate) engine: &'a str,
    pub(crate) key: &'a str,
    pub(crate) logins: &'a Result<VaultLogins>,
}

impl Transit<'_> {
    pub(crate) async fn decrypt(&self, identity: &Identity, ciphertext: &str) -> Result<Vec<u8>> {
        let environment = identity.environment();
        let server = address(self.address)
            .ok_or_else(|| fault!(InvalidData, "'vault_address' is not a plain http(s):// URL"))?;
        if environment
            .get(ALLOWLIST)
            .is_some_and(|it| it != "all" && !is_listed(it, &server))
        {
            return Err(fault!(
                InvalidCredentials,
                "that server is not in {ALLOWLIST}"
            ));
        }
        let path = format!("{}/decrypt/{}", self.engine.trim_matches('/'), self.key);
        let (url, input) = (api(&server, &path)?, json!({"ciphertext": ciphertext}));
        let mut may_renew = true;
        loop {
            let (token, is_issued) = self.token(identity, &server).await?;
            let request = post(environment, url.clone(), &input)?;
            let answer = call::ask(request.secret_header("x-vault-token", token.secret())?).await?;
            // A token that has ended gets the same answer as one that lacks the right.
            if matches!(answer.status, 401 | 403) && is_issued && std::mem::take(&mut may_renew) {
                token.discard();
                continue;
            }
            let answer = read(answer, token.secret());
            let answer = answer.map_err(call::needs(format!(
                "a live token with 'update' on '{path:.120}'"
            )))?;
            return plaintext(&answer, "/data/plaintext");
        }
    }

    /// With whether a login gave it, so that there can be another.
    async fn token(&self, identity: &Identity, server: &Url) -> Result<(Token, bool)> {
        let fixed = |token| Ok((Token::new(token, Duration::MAX), false));
        let environment = identity.environment();
        if let Who::VaultToken { token, servers } = identity.who() {
            servers.admit(server, environment)?;
            return fixed(token.clone());
        }
        let listed = self.logins.as_ref().map_err(Clone::clone)?;
        let annotation = |key| identity.account()?.annotation(key);

        let path = annotation(LOGIN_PATH)
            .filter(|_| listed.allows(server))
            .or(listed.path_at(server));
        match (path, identity.who()) {
            (Some(path), _) if !environment.is_user => {
                let token = self
                    .sign_in(identity, api(server, path)?, annotation(ROLE))
                    .await?;
                Ok((token, true))
            }
            (_, Who::Own) => fixed(own_token(environment, server)?),
            _ => Err(fault!(
                InvalidCredentials,
                "it has no login for that server; list the server in --sops-vault-configmap, or give the \
                 decryption Secret a 'sops.vault-token'"
            )),
        }
    }

    async fn sign_in(&self, identity: &Identity, login: Url, role: Option<&str>) -> Result<Token> {
        let issue = async {
            let (namespace, name) = identity.account_name().await?;
            let role = role.map_or_else(|| format!("{namespace}_{name}"), Into::into);
            let proof = identity.account_token(&[self.address.into()]).await?;
            let input = json!({"role": role, "jwt": proof.secret()});
            let answer = call::ask(post(identity.environment(), login.clone(), &input)?).await?;
            let answer = read(answer, proof.secret()).map_err(|mut error| {
                if !error.is_outage() {
                    error.kind = ErrorKind::InvalidCredentials;
                }
                error.context(format_args!("login to the role '{role:.120}'"))
            })?;
            // A token that never ends has no duration.
            let life = Some(life_of(&answer["auth"]["lease_duration"])).filter(|it| !it.is_zero());
            match field(&answer, "/auth/client_token")? {
                token if token.len() > LONGEST_TOKEN => {
                    Err(fault!(TooLarge, "the token is too long"))
                }
                token => Ok(Token::new(token, life.unwrap_or(Duration::MAX))),
            }
        };
        let purpose = Purpose::Vault {
            login: login.clone(),
            role: role.map(Into::into),
        };
        identity.cached(purpose, issue).await
    }
}

fn own_token(environment: &Environment, server: &Url) -> Result<String> {
    let in_file = || std::fs::read(environment.in_home(".vault-token")?).ok();
    let token = environment.get("VAULT_TOKEN").map(str::to_owned);
    let token = token.or_else(|| in_file().as_deref().map(environment::token));
    let token = token.ok_or_else(|| {
        fault!(
            InvalidCredentials,
            "it has no token for Vault; set VAULT_TOKEN, or --sops-vault-configmap for a controller"
        )
    })?;
    ensure_own(environment, server).map(|()| token)
}

/// Whoever writes a document chooses its address, so a token goes only where the environment says.
fn ensure_own(environment: &Environment, server: &Url) -> Result<()> {
    let is_own = environment.get("VAULT_ADDR").and_then(address).as_ref() == Some(server);
    match is_own || environment.get(ALLOWLIST).is_some() {
        true => Ok(()),
        false => Err(fault!(
            InvalidCredentials,
            "its token goes only to VAULT_ADDR, or to a server in {ALLOWLIST}"
        )),
    }
}

fn api(server: &Url, path: &str) -> Result<Url> {
    below(
        server,
        ["v1"]
            .into_iter()
            .chain(path.split('/').filter(|it| !it.is_empty())),
    )
}

fn authorities(environment: &Environment) -> Result<Option<Vec<u8>>> {
    let file = environment.file("VAULT_CACERT")?;
    let Some(folder) = environment.get("VAULT_CAPATH").filter(|_| file.is_none()) else {
        return Ok(file);
    };
    let unread = |error| fault!(InvalidCredentials, "cannot read VAULT_CAPATH: {error}");
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).map_err(unread)? {
        let path = entry.map_err(unread)?.path();
        if path.is_file() {
            files.push(std::fs::read(path).map_err(unread)?);
        }
    }
    Ok(Some(files.join(&b'\n')))
}

fn post(environment: &Environment, url: Url, input: &Value) -> Result<Request> {
    let tls = Tls {
        authority: authorities(environment)?,
        certificate: environment.file("VAULT_CLIENT_CERT")?,
        key: environment.file("VAULT_CLIENT_KEY")?,
    };
    let client = Transport { tls, proxy: None }.client()?;
    let request = call::post(&client, url, input)
        .allowing_handover()
        .secret_header("x-vault-request", "true")?;
    match environment.get("VAULT_NAMESPACE") {
        Some(namespace) => request.secret_header("x-vault-namespace", namespace),
        None => Ok(request),
    }
}

/// Vault has no codes, so its words are shown, unless one might be a token.
fn read(answer: Answer, sent: &str) -> Result<Value> {
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let said = body["errors"][0].as_str().unwrap_or_default();
    let last = said.lines().map(str::trim).rfind(|line| !line.is_empty());
    let is_plain =
        |line: &&str| !line.contains(sent) && line.split(' ').all(|word| word.len() < 24);
    answer.json().map_err(|error| match last.filter(is_plain) {
        Some(line) => error.context(format_args!("{:.100}", line.trim_start_matches("* "))),
        None => error,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_of_authorities_serves_unless_there_is_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = ["a", "b"].map(|name| folder.path().join(name));
        std::fs::create_dir(folder.path().join("..data")).unwrap();
        std::fs::write(&first, "pem").unwrap();
        std::fs::write(second, "pem").unwrap();
        let read = |variables: &[_]| authorities(&Environment::with(variables)).unwrap().unwrap();
        let in_folder = ("VAULT_CAPATH", folder.path().to_str().unwrap());
        assert_eq!(read(&[in_folder]), b"pem\npem");
        assert_eq!(
            read(&[in_folder, ("VAULT_CACERT", first.to_str().unwrap())]),
            b"pem"
        );
    }

    #[test]
    fn an_empty_list_allows_no_server() {
        let server = address("https://vault.example").unwrap();
        assert!(VaultLogins::default().allows(&server));
        assert!(!VaultLogins::parse("instances: []").unwrap().allows(&server));
    }

    #[test]
    fn an_address_is_listed_only_with_its_own_host_and_port() {
        let list = "https://vault.example, https://other.example:8200/team/";
        for (server, expected) in [
            ("https://VAULT.example:443", true),
            ("https://other.example:8200/team", true),
            ("https://vault.example.other.example", false),
            ("https://vault.example:8200", false),
            ("http://vault.example", false),
            ("https://other.example:8200/team/../x", false),
        ] {
            assert_eq!(
                is_listed(list, &address(server).unwrap()),
                expected,
                "{server}"
            );
        }
        assert_eq!(address("https://vault.example@other.example"), None);
    }
}
