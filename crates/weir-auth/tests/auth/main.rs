//! Requests, against servers on loopback.

#![cfg(test)]

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use reqwest::Method;
use reqwest::header::HeaderName;
use url::Url;
use weir_auth::http::{self, Client};
use weir_auth::{Deadline, Error, ErrorKind, Limit, Transport};
use weir_e2e::net::{Listener, Request, Response, http_handler};

/// Gives its answers in turn, and the last one from then on.
struct Server {
    listener: Listener,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    fn start(answers: &[Response]) -> Result<Self> {
        let seen = Arc::<Mutex<Vec<_>>>::default();
        let (log, answers) = (seen.clone(), answers.to_vec());
        let listener = Listener::start(http_handler(move |request| {
            let mut log = log.lock().unwrap();
            log.push(request);
            Ok(answers[log.len().min(answers.len()) - 1].clone())
        }))?;
        Ok(Self { listener, seen })
    }

    fn url(&self, host: &str) -> Url {
        let port = self.listener.address().port();
        format!("http://{host}:{port}/").parse().unwrap()
    }

    fn headers(&self, name: &str) -> Vec<String> {
        let seen = self.seen.lock().unwrap();
        seen.iter().map(|its| its.header(name).into()).collect()
    }

    fn requests(&self) -> usize {
        self.seen.lock().unwrap().len()
    }
}

const HOST: &str = "127.0.0.1";

fn client() -> Client {
    Transport::default().client().unwrap()
}

fn minute() -> Deadline {
    Deadline::after(Duration::from_mins(1))
}

fn read(request: http::Request) -> Result<String, Error> {
    let body = async { http::read_to_vec(request.send().await?, Limit("test", 8)).await };
    Ok(String::from_utf8(minute().run(body)?).unwrap())
}

fn redirect(to: impl AsRef<str>) -> Response {
    Response::new(307, "").with_header("location", to.as_ref())
}

#[test]
fn credentials_follow_a_redirect_only_within_their_origin() -> Result<()> {
    let other = Server::start(&[redirect("/again"), Response::new(200, "there")])?;
    let own = Server::start(&[redirect("/moved"), redirect(other.url(HOST))])?;
    let token = http::bearer("secret")?;
    let request = (client().get(own.url(HOST)).authorization(Some(&token)))
        .header(HeaderName::from_static("x-token"), token);
    assert_eq!(read(request)?, "there");
    for name in ["authorization", "x-token"] {
        assert_eq!(own.headers(name), ["Bearer secret"; 2]);
        assert_eq!(other.headers(name), [""; 2]);
    }

    let post = client().request(Method::POST, own.url(HOST));
    let error = read(post.body("secret".into())).unwrap_err();
    assert!(error.to_string().contains("another server"), "{error}");
    assert_eq!(other.requests(), 2);
    Ok(())
}

#[test]
fn redirects_end_and_can_be_kept_from_private_addresses() -> Result<()> {
    let circle = Server::start(&[redirect("/")])?;
    let error = read(client().get(circle.url(HOST))).unwrap_err();
    assert_eq!(error.to_string(), "too many redirects");

    let inner = Server::start(&[Response::new(200, "inner")])?;
    let outer = Server::start(&[redirect(inner.url(HOST))])?;
    let error = read(client().get(outer.url("localhost")).staying_outside()).unwrap_err();
    assert!(error.to_string().contains("private address"), "{error}");
    assert_eq!(inner.requests(), 0);
    assert_eq!(
        read(client().get(outer.url(HOST)).staying_outside())?,
        "inner"
    );
    assert_eq!(read(client().get(outer.url("localhost")))?, "inner");
    Ok(())
}

#[test]
fn a_busy_server_gets_three_tries_unless_it_asks_for_more_time_than_is_left() -> Result<()> {
    let busy = |after: &str| Response::new(429, "").with_header("retry-after", after);
    let ask = |answers: &[Response]| -> Result<_> {
        let server = Server::start(answers)?;
        let outcome = read(client().get(server.url(HOST)).retrying(minute()));
        Ok((outcome, server.requests()))
    };
    let done = Response::new(200, "done");
    assert_eq!(
        ask(&[busy("0"), Response::new(503, ""), done])?,
        (Ok("done".into()), 3)
    );
    assert_eq!(ask(&[busy("0")])?.1, 3);
    assert_eq!(ask(&[Response::new(404, "")])?.1, 1);

    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
    for after in ["600", &date] {
        let (outcome, requests) = ask(&[busy(after)])?;
        let pause = outcome.unwrap_err().retry_after.unwrap().as_secs();
        assert!(requests == 1 && (500..=600).contains(&pause), "{pause}");
    }
    Ok(())
}

#[test]
fn a_body_is_refused_at_its_limit_whether_or_not_it_states_a_length() -> Result<()> {
    let stated = Server::start(&[Response::new(200, "123456789")])?;
    let endless = Listener::start(Arc::new(|mut stream| {
        let _request = stream.read(&mut [0; 1024])?;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        loop {
            stream.write_all(b"more")?;
        }
    }))?;
    for url in [
        stated.url(HOST),
        format!("http://{}", endless.address()).parse()?,
    ] {
        let error = read(client().get(url)).unwrap_err();
        assert_eq!(error.kind, ErrorKind::TooLarge, "{error}");
    }
    Ok(())
}

#[test]
fn only_a_move_to_https_keeps_credentials_across_origins() -> Result<()> {
    for (from, to, expected) in [
        ("http://a.example", "https://a.example:443/b", true),
        ("https://a.example", "http://a.example", false),
        ("http://a.example", "https://a.example:8443", false),
        ("http://a.example:8080", "https://a.example", false),
        ("http://a.example", "https://b.a.example", false),
    ] {
        assert_eq!(
            http::keeps_credentials(&from.parse()?, &to.parse()?),
            expected,
            "{from} {to}"
        );
    }
    Ok(())
}

#[test]
fn a_password_loses_only_what_saving_it_added() {
    for (saved, meant) in [
        (&b"a b\n"[..], &b"a b"[..]),
        (b"\xef\xbb\xbfa b\r\n \r\n", b"a b"),
        (b"\xff\xfea\0\xe9\0\r\0\n\0", "aé".as_bytes()),
        (b" a \n", b" a "),
        (b"a\nb\xe9 ", b"a\nb\xe9 "),
        (b"\n", b""),
    ] {
        assert_eq!(weir_auth::secret::one_line(saved), meant);
    }
}
