//! Credentials, TLS and proxies over HTTP(S).

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use weir_e2e::git::{Auth, GitServer};
use weir_e2e::net::{
    Certificates, ClientCertificate, Listener, Proxy, Request, Response, http_handler,
};
use weir_e2e::{process, tools};
use weir_source::Provider;

use crate::{Bed, assert_fails, data};

fn bed(server: Result<GitServer>) -> Result<Bed> {
    let bed = Bed::on(server?)?;
    bed.repo.commit("First")?;
    Ok(bed)
}

#[test]
fn basic_credentials_come_from_the_secret_and_then_the_url() -> Result<()> {
    let bed = bed(GitServer::http(Auth::Basic("robot", "hunter2:@é")))?;
    bed.fetch()?;
    let in_url = |userinfo: &str, keep_secret: bool| {
        bed.fetch_with(|source| {
            source.url = source.url.replace("//", &format!("//{userinfo}@"));
            source.secret.take_if(|_| !keep_secret);
        })
    };
    in_url("robot:hunter2%3A%40%C3%A9", false)?;
    in_url("robot:wrong", true)?;
    bed.fetch_as(&[("username", "robot\n"), ("password", "hunter2:@é\r\n")])?;
    for userinfo in ["robot:hunter3", "hunter3"] {
        let error = assert_fails!(
            in_url(userinfo, false),
            Refused,
            "authorization failed (401"
        );
        assert!(!error.to_string().contains("hunter3"), "{error}");
    }
    assert_fails!(
        bed.fetch_as(&[("username", "")]),
        InvalidCredentials,
        "'password' requires 'username'"
    );
    Ok(())
}

#[test]
fn nothing_cached_is_served_without_the_credential() -> Result<()> {
    let bed = bed(GitServer::http(Auth::Bearer("token")))?;
    let mut source = bed.source();
    source.reference.commit = Some(bed.fetch()?.commit());
    bed.cache.fetch("default/app", &source)?;
    source.secret = None;
    for key in ["other/app", "default/app"] {
        assert_fails!(
            bed.cache.fetch(key, &source),
            Refused,
            "authentication required"
        );
    }

    bed.cache.fetch("default/app", &bed.source())?;
    let public = bed.server.repo("public")?;
    public.commit("Unrelated")?;
    (source.url, source.secret) = (public.url().into(), bed.source().secret);
    assert_fails!(
        bed.cache.fetch("default/app", &source),
        NotFound,
        "unable to resolve commit object"
    );
    Ok(())
}

#[test]
fn a_bearer_token_wins_and_stays_one_header() -> Result<()> {
    let bed = bed(GitServer::http(Auth::Bearer("token")))?;
    bed.fetch_as(&[
        ("bearerToken", "token\n"),
        ("username", "robot"),
        ("password", "unused"),
    ])?;
    assert_fails!(
        bed.fetch_as(&[("bearerToken", "token\r\nX-Other: 1")]),
        InvalidCredentials,
        "line break"
    );
    Ok(())
}

#[test]
fn a_private_authority_and_a_client_certificate() -> Result<()> {
    let bed = bed(GitServer::https(
        Auth::Basic("robot", "password"),
        ClientCertificate::Required,
    ))?;
    let authority = &bed.server.secret()["ca.crt"];
    let other = Certificates::generate()?;
    bed.fetch()?;
    bed.fetch_as(&[
        ("ca.crt", ""),
        ("caFile", &format!("\u{feff}{}{authority}", other.authority)),
    ])?;
    assert_fails!(
        bed.fetch_as(&[("ca.crt", "")]),
        Unreachable,
        "UnknownIssuer"
    );
    assert_fails!(
        bed.fetch_as(&[("ca.crt", &other.authority), ("caFile", authority)]),
        Unreachable,
        "certificate"
    );
    assert_fails!(
        bed.fetch_as(&[("ca.crt", "text")]),
        InvalidCredentials,
        "no PEM certificate"
    );
    assert_fails!(
        bed.fetch_as(&[("tls.key", "")]),
        InvalidCredentials,
        "needed together"
    );
    assert_fails!(
        bed.fetch_as(&[("tls.key", &other.key)]),
        InvalidCredentials,
        "cannot be used"
    );
    assert_fails!(
        bed.fetch_as(&[("tls.key", ""), ("tls.crt", "")]),
        Unreachable,
        "unable to clone"
    );
    Ok(())
}

#[test]
fn either_proxy_carries_either_scheme() -> Result<()> {
    for server in [
        GitServer::http(Auth::None),
        GitServer::https(Auth::None, ClientCertificate::Ignored),
    ] {
        let bed = bed(server)?;
        let through = |secret| bed.fetch_with(|source| source.proxy_secret = Some(data(secret)));
        for proxy in [Proxy::http()?, Proxy::socks5()?] {
            let mut secret = proxy.secret();
            secret.insert("password".into(), "hunter2".into());
            assert!(!through(secret).unwrap_err().to_string().contains("hunter2"));
            assert_eq!(proxy.connections(), 0);
            through(proxy.secret())?;
            assert!(proxy.connections() > 0);
        }
        assert_fails!(
            through([].into()),
            InvalidCredentials,
            "proxy options: 'address' is required"
        );
    }
    Ok(())
}

#[test]
fn a_moved_repository_is_followed_without_the_credential() -> Result<()> {
    for (auth, followed) in [(Auth::None, true), (Auth::Bearer("token"), false)] {
        let bed = bed(GitServer::http(auth))?;
        let refs = format!("{}/info/refs?service=git-upload-pack", bed.repo.url());
        let old = Listener::start(http_handler(move |request| {
            Ok(match &*request.target {
                "/old/info/refs?service=git-upload-pack" => {
                    Response::new(301, "").with_header("location", &refs)
                }
                _ => Response::new(200, "<html>Sign in</html>"),
            })
        }))?;
        let at =
            |path| bed.fetch_with(|source| source.url = format!("http://{}/{path}", old.address()));
        assert_eq!(at("old/").is_ok(), followed);
        assert_fails!(at("page"), Unreachable, "not from a Git server");
    }
    Ok(())
}

/// Answers as GitHub's API does for app 7, which the user `octo` has installed as number 42.
fn github(request: &Request, public_key: &[u8]) -> Result<Response> {
    let jwt = request
        .header("authorization")
        .trim_start_matches("Bearer ");
    let parts: Vec<_> = jwt
        .split('.')
        .map(|part| BASE64_URL_SAFE_NO_PAD.decode(part))
        .collect::<Result<_, _>>()?;
    let key = ring::signature::UnparsedPublicKey::new(
        &ring::signature::RSA_PKCS1_2048_8192_SHA256,
        public_key,
    );
    let signed = jwt.rsplit_once('.').unwrap_or_default().0;
    ensure!(key.verify(signed.as_bytes(), &parts[2]).is_ok());
    let claims: serde_json::Value = serde_json::from_slice(&parts[1])?;
    let now = Some(std::time::UNIX_EPOCH.elapsed()?.as_secs());
    ensure!(claims["iat"].as_u64() < now && now < claims["exp"].as_u64());
    Ok(match (&*request.method, &*request.target) {
        _ if claims["iss"] != "7" => Response::new(401, "{}"),
        ("GET", "/api/v3/users/octo/installation") => Response::new(200, r#"{"id": 42}"#),
        ("POST", "/api/v3/app/installations/42/access_tokens") => {
            Response::new(201, r#"{"token": "issued"}"#)
        }
        _ => Response::new(404, "{}"),
    })
}

#[test]
fn a_github_app_trades_its_key_for_a_token() -> Result<()> {
    let bed = bed(GitServer::http(Auth::Basic("x-access-token", "issued")))?;
    let pem = process::run(tools::command("openssl")?.args(["genrsa", "-traditional", "2048"]))?;
    let export = ["rsa", "-RSAPublicKey_out", "-outform", "DER"];
    let public_key =
        process::output(tools::command("openssl")?.args(export), pem.as_bytes())?.stdout;
    let calls = Arc::new(Mutex::new(0));
    let count = calls.clone();
    let api = Listener::start(http_handler(move |request| {
        *count.lock().unwrap() += 1;
        github(&request, &public_key)
    }))?;
    let base = format!("http://{}/api/v3", api.address());
    let fetch = |provider, entries: &[(&str, &str)]| {
        let app = [
            ("githubAppID", "7\n"),
            ("githubAppPrivateKey", &*pem),
            ("githubAppBaseURL", &*base),
        ];
        bed.fetch_with(|source| {
            source.provider = provider;
            source.secret = Some(data(app.iter().chain(entries).copied()));
        })
    };
    let (by_id, by_owner) = (
        ("githubAppInstallationID", "42"),
        ("githubAppInstallationOwner", "octo"),
    );
    fetch(Provider::GitHub, &[by_id])?;
    fetch(Provider::GitHub, &[by_id])?;
    assert_eq!(*calls.lock().unwrap(), 1);
    fetch(Provider::GitHub, &[by_owner])?;

    assert_fails!(
        fetch(Provider::GitHub, &[by_id, by_owner]),
        InvalidCredentials,
        "exactly one of"
    );
    assert_fails!(
        fetch(Provider::GitHub, &[by_id, ("githubAppID", "8")]),
        InvalidCredentials,
        "401"
    );
    assert_fails!(
        fetch(Provider::GitHub, &[(by_owner.0, "other")]),
        InvalidCredentials,
        "for 'other'"
    );
    assert_fails!(
        fetch(Provider::Generic, &[by_id]),
        InvalidProvider,
        "provider is not set to github"
    );
    let unnamed =
        bed.fetch_with(|source| (source.provider, source.secret) = (Provider::GitHub, None));
    assert_fails!(unnamed, MissingProviderSecret, "secretRef");
    Ok(())
}
