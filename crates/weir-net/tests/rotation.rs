//! A pod's authority is replaced under it.

use anyhow::Result;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::UnixTime;
use weir_e2e::net::Pki;
use weir_net::{Authorities, Trust, certificates};

#[test]
fn the_file_of_authorities_is_followed_while_it_holds_any() -> Result<()> {
    let pki = Pki::new()?;
    for name in ["old", "new"] {
        pki.issue(name, "P-256", "-addext subjectAltName=DNS:localhost")?;
    }
    let read = |file| pki.read(file).map(|pem| certificates(pem.as_bytes()));
    let (old, new) = (read("old.crt")?, read("new.crt")?);
    let trust = Trust::File(pki.path("ca.crt"), Authorities::new(old.clone()));
    let name = "localhost".try_into()?;
    let trusted = || {
        [&old[0], &new[0]].map(|server| {
            let verdict = trust.verify_server_cert(server, &[], &name, &[], UnixTime::now());
            verdict.is_ok()
        })
    };
    assert_eq!(trusted(), [true, false]);
    std::fs::copy(pki.path("new.crt"), pki.path("ca.crt"))?;
    assert_eq!(trusted(), [false, true]);
    Ok(())
}
