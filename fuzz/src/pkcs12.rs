//! The input is a PKCS #12 file, whose password is `secret`.

#[path = "../../crates/weir-auth/src/token/pkcs12.rs"]
mod archive;

pub(crate) fn run(input: &[u8]) {
    if let Some(archive) = archive::open(input, "secret") {
        let certificates: usize = archive.certificates.iter().map(Vec::len).sum();
        assert!(archive.key.len() + certificates < input.len());
    }
}
