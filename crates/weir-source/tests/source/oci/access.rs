//! Logins, TLS and proxies.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use weir_e2e::net::{Certificates, ClientCertificate, Front, Gate, Proxy, Response};
use weir_source::SecretData;
use weir_source::oci::{Credentials, Source};

use super::{Bed, FLUX_LAYER};
use crate::{assert_fails, data};

fn bed(gate: Gate) -> Result<Bed> {
    let bed = Bed::new(gate)?;
    bed.put("latest", &[(FLUX_LAYER, b"private")])?;
    Ok(bed)
}

fn config(key: impl ToString, auth: &Value) -> SecretData {
    let config = json!({"auths": {key.to_string(): auth}});
    data([(".dockerconfigjson", config.to_string())])
}

fn password() -> Value {
    json!({"username": Front::USERNAME, "password": Front::PASSWORD})
}

fn with(bed: &Bed, secrets: &[SecretData]) -> Source {
    Source {
        credentials: Credentials::PullSecrets(secrets.to_vec()),
        ..bed.source()
    }
}

#[test]
fn every_form_of_a_pull_secret_answers_either_challenge() -> Result<()> {
    for gate in [Gate::Basic, Gate::Bearer] {
        let bed = bed(gate)?;
        let host = bed.front.address().to_string();
        let pair = BASE64_STANDARD.encode(format!("{}:{}", Front::USERNAME, Front::PASSWORD));
        let old = json!({format!("https://{host}/v1/"): {"auth": format!("{pair}\n"), "password": "unused"}});
        let echoed = BASE64_STANDARD.encode(format!("{}:{}\n", Front::USERNAME, Front::PASSWORD));
        let wrong = json!({"username": Front::USERNAME, "password": "hunter3"});
        for secrets in [
            vec![config(&host, &password())],
            vec![config(&host, &json!({"auth": echoed}))],
            vec![data([(".dockercfg", format!("\u{feff}{old}\r\n"))])],
            vec![config(host.replacen("127", "*", 1), &password())],
            vec![
                config(&host, &wrong),
                config(format!("{host}/team"), &password()),
            ],
            vec![config(&host, &password()), config(&host, &wrong)],
        ] {
            bed.pull("app", &with(&bed, &secrets))?;
        }
        let pull = |secret| bed.pull("app", &with(&bed, &[secret]));
        assert_fails!(
            pull(config(format!("{host}/other"), &password())),
            Refused,
            "authentication required"
        );
        let error = assert_fails!(pull(config(&host, &wrong)), Refused, "authorization failed");
        assert!(!error.to_string().contains("hunter"), "{error}");
        assert_fails!(
            pull(data([(".dockerconfigjson", "{hunter2")])),
            InvalidCredentials,
            "not valid JSON"
        );
        assert_fails!(
            pull(config(&host, &json!({"auth": "!"}))),
            InvalidCredentials,
            "base64"
        );

        let helm = |secret| {
            bed.pull(
                "app",
                &Source {
                    credentials: Credentials::Helm(secret),
                    ..bed.source()
                },
            )
        };
        helm(data([
            ("username", Front::USERNAME),
            ("password", Front::PASSWORD),
        ]))?;
        helm(config(format!("{host}/other"), &password()))?;
        assert_fails!(
            helm(config("other.example", &password())),
            InvalidCredentials,
            "no auth config"
        );
        assert_fails!(
            helm(data([("username", "robot")])),
            InvalidCredentials,
            "needed together"
        );
    }
    Ok(())
}

#[test]
fn a_token_is_kept_and_renewed_once_it_is_refused() -> Result<()> {
    let refresh = json!({"identitytoken": Front::REFRESH_TOKEN});
    for (auth, exchange) in [(password(), "GET /token 200"), (refresh, "POST /token 200")] {
        let bed = bed(Gate::Bearer)?;
        let source = with(&bed, &[config(bed.front.address(), &auth)]);
        let head = "HEAD manifests/latest 200";
        bed.pull("app", &source)?;
        assert_eq!(bed.requests()[..3], ["GET /v2/ 401", exchange, head]);
        bed.pull("app", &source)?;
        assert_eq!(bed.requests(), [head]);
        bed.front.revoke_tokens();
        bed.pull("app", &source)?;
        assert_eq!(
            bed.requests(),
            ["HEAD manifests/latest 401", exchange, head]
        );
    }
    Ok(())
}

#[test]
fn nothing_stored_is_served_without_the_credential() -> Result<()> {
    let bed = bed(Gate::Bearer)?;
    let digest = bed.put("latest", &[(FLUX_LAYER, b"private")])?;
    let host = bed.front.address();
    bed.pull("owner", &with(&bed, &[config(host, &password())]))?;
    let guess = config(
        host,
        &json!({"username": Front::USERNAME, "password": "guess"}),
    );
    for key in ["other", "owner"] {
        for source in [bed.source(), with(&bed, std::slice::from_ref(&guess))] {
            assert_fails!(
                bed.cache.registry(key, &source)?.pull(&digest, None),
                Refused,
                "401"
            );
        }
    }
    Ok(())
}

#[test]
fn the_server_of_a_blob_gets_no_login_even_if_it_asks() -> Result<()> {
    let bed = bed(Gate::Bearer)?;
    let source = with(&bed, &[config(bed.front.address(), &password())]);
    for (gate, is_served) in [(Gate::Bearer, false), (Gate::Open, true)] {
        let storage = Front::http(bed.registry.address(), gate)?;
        storage.intercept(|request| {
            request
                .headers
                .contains_key("authorization")
                .then(|| Response::new(400, ""))
        });
        let address = storage.address();
        bed.front.intercept(move |request| {
            let location = format!("http://{address}{}", request.target);
            (request.target.contains("blobs"))
                .then(|| Response::new(307, "").with_header("location", &location))
        });
        assert_eq!(bed.pull("app", &source).is_ok(), is_served);
        assert_eq!(storage.take_requests().len(), 1);
    }
    Ok(())
}

#[test]
fn a_token_service_may_not_be_private_or_lack_tls() -> Result<()> {
    let (bed, certificates) = (bed(Gate::Open)?, Certificates::generate()?);
    let front = Front::https(
        bed.registry.address(),
        Gate::Open,
        &certificates,
        ClientCertificate::Ignored,
    )?;
    let port = bed.front.address().port();
    for (realm, expected) in [
        ("http://localhost", "HTTPS"),
        ("https://127.0.0.1", "private address"),
    ] {
        let challenge = format!(r#"Negotiate, Bearer realm="{realm}:{port}/token""#);
        front.intercept(move |_| {
            Some(Response::new(401, "").with_header("www-authenticate", &challenge))
        });
        let source = Source {
            cert_secret: Some(data([("ca.crt", &certificates.authority)])),
            ..Source::new(format!(
                "oci://localhost:{}/team/app",
                front.address().port()
            ))
        };
        assert_fails!(bed.pull("app", &source), InvalidData, expected);
        bed.cache.forget("app");
    }
    assert!(bed.requests().is_empty());
    Ok(())
}

#[test]
fn an_authority_a_client_certificate_and_a_proxy() -> Result<()> {
    let (bed, certificates) = (bed(Gate::Open)?, Certificates::generate()?);
    let front = Front::https(
        bed.registry.address(),
        Gate::Open,
        &certificates,
        ClientCertificate::Required,
    )?;
    let files = [
        ("ca.crt", &certificates.authority),
        ("tls.crt", &certificates.certificate),
        ("tls.key", &certificates.key),
    ];
    let source = Source {
        cert_secret: Some(data(files)),
        ..Source::new(format!("oci://{}/team/app", front.address()))
    };
    let pull = |edit: &dyn Fn(&mut Source)| {
        let mut source = source.clone();
        edit(&mut source);
        bed.pull("app", &source)
    };
    pull(&|_| ())?;
    pull(&|source| source.insecure = true)?;
    for proxy in [Proxy::http()?, Proxy::socks5()?] {
        pull(&|source| source.proxy_secret = Some(data(proxy.secret())))?;
        assert!(proxy.connections() > 0);
    }
    for insecure in [false, true] {
        let distrustful = pull(&|source| (source.cert_secret, source.insecure) = (None, insecure));
        assert_fails!(distrustful, Unreachable, "UnknownIssuer");
    }
    assert!(pull(&|source| source.cert_secret = Some(data(files.into_iter().take(1)))).is_err());
    assert_fails!(
        pull(&|source| source.cert_secret = Some(data([("ca.pem", "x")]))),
        InvalidCredentials,
        "none of"
    );
    assert_fails!(
        pull(&|source| source.url = bed.registry.url("team/app")),
        Unreachable,
        "'insecure' allows"
    );
    Ok(())
}

/// From now on `front` redirects the requests that `moves` picks to `origin`.
fn redirect(front: &Front, origin: String, moves: fn(&str) -> bool) {
    front.intercept(move |request| {
        let location = format!("{origin}{}", request.target);
        moves(&request.target).then(|| Response::new(307, "").with_header("location", &location))
    });
}

#[test]
fn only_the_registry_itself_says_where_the_login_goes() -> Result<()> {
    let (bed, certificates) = (bed(Gate::Open)?, Certificates::generate()?);
    let (upstream, client) = (bed.registry.address(), ClientCertificate::Ignored);
    let others = [
        ("http", Front::http(upstream, Gate::Bearer)?),
        (
            "https",
            Front::https(upstream, Gate::Bearer, &certificates, client)?,
        ),
    ];
    let refresh = json!({"identitytoken": Front::REFRESH_TOKEN});
    for (scheme, other) in &others {
        for auth in [&password(), &refresh] {
            let source = Source {
                cert_secret: Some(data([("ca.crt", &certificates.authority)])),
                ..with(&bed, &[config(bed.front.address(), auth)])
            };
            let origin = format!("{scheme}://{}", other.address());
            redirect(&bed.front, origin.clone(), |_| true);
            let outcome = bed.pull("app", &source);
            assert_eq!(
                other.take_requests(),
                ["GET /v2/ 401", "HEAD /v2/team/app/manifests/latest 401"]
            );
            let error = assert_fails!(outcome, Refused, "redirects to");
            assert!(error.to_string().contains(&origin), "{error}");
            bed.cache.forget("app");

            redirect(&bed.front, origin, |target| target == "/v2/");
            bed.pull("app", &source)?;
            assert_eq!(other.take_requests(), ["GET /v2/ 401"]);
            bed.cache.forget("app");
        }
    }
    Ok(())
}

#[test]
fn a_server_that_has_not_answered_as_a_registry_gets_no_login_unasked() -> Result<()> {
    let bed = bed(Gate::Open)?;
    let source = with(&bed, &[config(bed.front.address(), &password())]);
    bed.front.intercept(|_| Some(Response::new(404, "")));
    assert_fails!(bed.pull("app", &source), NotFound, "404");
    assert_eq!(bed.requests(), ["GET /v2/ 404"]);

    let other = Front::http(bed.registry.address(), Gate::Bearer)?;
    let elsewhere = format!("http://{}/v2/", other.address());
    bed.front.intercept(move |request| {
        let has_login = request.has_basic("authorization", Front::USERNAME, Front::PASSWORD);
        match &*request.target {
            "/v2/" => Some(Response::new(307, "").with_header("location", &elsewhere)),
            _ if has_login => None,
            _ => Some(Response::new(401, "").with_header("www-authenticate", "Basic realm=x")),
        }
    });
    bed.pull("app", &source)?;
    assert_eq!(
        bed.requests()[..3],
        [
            "GET /v2/ 307",
            "HEAD manifests/latest 401",
            "HEAD manifests/latest 200"
        ]
    );
    Ok(())
}
