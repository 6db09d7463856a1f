//! The input is a storage service's answer, and then an object's name.

#[path = "../../crates/weir-source/src/bucket/parse/mod.rs"]
mod parse;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) fn run(input: &[u8]) {
    for read in [parse::s3_page, parse::azure_page, parse::gcs_page] {
        let Ok(whole) = read(input) else { continue };
        // An answer that breaks off is never a shorter listing.
        for end in (0..input.len()).step_by(input.len() / 16 + 1) {
            assert!(read(&input[..end]).ok().is_none_or(|part| part == whole));
        }
    }
    let _ = parse::texts(input, "Error", ["", "/Code"]);

    let name = String::from_utf8_lossy(input);
    let encoded = utf8_percent_encode(&name, NON_ALPHANUMERIC);
    let s3 = format!(
        "<ListBucketResult><Contents><Key>{encoded}</Key><Size>0</Size></Contents>\
         <EncodingType>url</EncodingType></ListBucketResult>"
    );
    let escaped = name
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('\r', "&#13;");
    let azure = format!(
        "<EnumerationResults><Blobs><Blob><Name>{escaped}</Name><Properties>\
         <Content-Length>0</Content-Length></Properties></Blob></Blobs></EnumerationResults>"
    );
    for page in [
        parse::s3_page(s3.as_bytes()),
        parse::azure_page(azure.as_bytes()),
    ] {
        assert_eq!(page.expect("it is well formed").objects[0].0, name);
    }
}
