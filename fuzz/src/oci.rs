//! The input's first line is a URL, the second a header, and the rest a manifest or a pull Secret.

#[expect(dead_code, reason = "only the session reads a challenge's fields")]
#[path = "../../crates/weir-source/src/oci/parse/mod.rs"]
mod parse;

use parse::manifest::{self, Choice};
use parse::name::{Name, is_digest, is_tag};
use parse::{docker_config, headers};

pub(crate) fn run(text: &str) {
    let [url, header] = crate::lines(text);
    let body = text.splitn(3, '\n').last().unwrap_or_default();
    headers::Challenge::parse(header);
    assert!(headers::next_page(header).is_none_or(|link| !link.contains(['<', '>'])));
    if is_tag(header) {
        assert_stays_in_path(header);
    }
    for media_types in [&[][..], &[header]] {
        let digest = match manifest::choose(body.as_bytes(), media_types) {
            Ok(Choice::Manifest(digest)) => digest,
            Ok(Choice::Layer(layer, _)) => layer.digest,
            Err(_) => continue,
        };
        assert!(is_digest(&digest));
        assert_stays_in_path(&digest);
    }
    let auths = docker_config::parse(body).unwrap_or_default();
    for name in [Name::of_artifact(url), Name::of_chart(url, header)]
        .iter()
        .flatten()
    {
        assert_stays_in_path(&name.path);
        if let Some(auth) = docker_config::best_for(&auths, name) {
            assert!(auth.has_host_of(name));
            let _ = auth.pair();
        }
    }
}

fn assert_stays_in_path(text: &str) {
    let url = url::Url::parse(&format!("https://registry.example/v2/{text}/end"));
    assert_eq!(
        url.expect("it fits a URL").path(),
        format!("/v2/{text}/end")
    );
}
