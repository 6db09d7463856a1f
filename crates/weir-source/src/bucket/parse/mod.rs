//! What storage services answer. This knows nothing of the rest of the crate.

mod xml;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

/// Why an answer is not valid.
pub(crate) type Invalid = &'static str;

/// An entry of a listing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Object {
    /// As Flux has it in a revision.
    pub(crate) etag: String,
    pub(crate) size: u64,
    /// For Google: the version that has this `etag`.
    pub(crate) generation: u64,
}

/// A part of a listing.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Page {
    pub(crate) objects: Vec<(String, Object)>,
    /// What asks for the next page, if there is one.
    pub(crate) next: Option<String>,
}

/// An entry whose fields are still being read.
#[derive(Default)]
struct Fields {
    key: Option<String>,
    etag: String,
    size: Option<u64>,
}

impl Fields {
    fn finish(&mut self) -> Result<(String, Object), Invalid> {
        let Self { key, etag, size } = std::mem::take(self);
        let object = Object {
            etag,
            size: size.ok_or("an object has no size")?,
            generation: 0,
        };
        Ok((key.ok_or("an object has no name")?, object))
    }
}

pub(crate) fn unquoted(etag: &str) -> &str {
    let etag = etag.strip_prefix('"').unwrap_or(etag);
    etag.strip_suffix('"').unwrap_or(etag)
}

fn url_decoded(text: &str) -> Result<String, Invalid> {
    let spaced = text.replace('+', " ");
    let decoded = percent_decode_str(&spaced).decode_utf8();
    decoded.map(Into::into).map_err(|_| "a name is not UTF-8")
}

/// ListObjectsV2.
pub(crate) fn s3_page(body: &[u8]) -> Result<Page, Invalid> {
    let (mut page, mut fields) = (Page::default(), Fields::default());
    let (mut is_truncated, mut is_encoded) = (false, false);
    xml::read(body, "ListBucketResult", |element| {
        let text = element.text;
        match element.path {
            "/Contents/Key" => fields.key = Some(text.into()),
            "/Contents/ETag" => fields.etag = unquoted(text).into(),
            "/Contents/Size" => fields.size = text.trim().parse().ok(),
            "/Contents" => page.objects.push(fields.finish()?),
            "/IsTruncated" => is_truncated = text.trim().eq_ignore_ascii_case("true"),
            "/NextContinuationToken" if !text.is_empty() => page.next = Some(text.into()),
            "/EncodingType" => is_encoded = text == "url",
            _ => {}
        }
        Ok(())
    })?;
    for (key, _) in page.objects.iter_mut().filter(|_| is_encoded) {
        *key = url_decoded(key)?;
    }
    page.next = match is_truncated {
        true => Some(page.next.ok_or("it is cut short, with no way to go on")?),
        false => None,
    };
    Ok(page)
}

/// List Blobs.
pub(crate) fn azure_page(body: &[u8]) -> Result<Page, Invalid> {
    let (mut page, mut fields) = (Page::default(), Fields::default());
    xml::read(body, "EnumerationResults", |element| {
        let text = element.text;
        match element.path {
            "/Blobs/Blob/Name" if element.is_encoded => fields.key = Some(url_decoded(text)?),
            "/Blobs/Blob/Name" => fields.key = Some(text.into()),
            // Flux's revision has it as a download gives it.
            "/Blobs/Blob/Properties/Etag" => fields.etag = format!("\"{}\"", unquoted(text)),
            "/Blobs/Blob/Properties/Content-Length" => fields.size = text.trim().parse().ok(),
            "/Blobs/Blob" => page.objects.push(fields.finish()?),
            "/NextMarker" if !text.is_empty() => page.next = Some(text.into()),
            _ => {}
        }
        Ok(())
    })?;
    Ok(page)
}

/// The JSON API's `objects.list`.
pub(crate) fn gcs_page(body: &[u8]) -> Result<Page, Invalid> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct List {
        kind: String,
        #[serde(default)]
        items: Vec<Item>,
        next_page_token: Option<String>,
    }
    #[derive(Deserialize)]
    struct Item {
        name: String,
        etag: String,
        size: String,
        generation: String,
    }
    let list = serde_json::from_slice::<List>(body).ok();
    let list = list.filter(|list| list.kind == "storage#objects");
    let list = list.ok_or("it is not the expected JSON")?;
    let object = |item: Item| {
        let object = Object {
            etag: item.etag,
            size: item.size.parse().map_err(|_| "an object has no size")?,
            generation: (item.generation.parse()).map_err(|_| "an object has no generation")?,
        };
        Ok((item.name, object))
    };
    Ok(Page {
        objects: (list.items.into_iter().map(object)).collect::<Result<_, Invalid>>()?,
        next: list.next_page_token.filter(|token| !token.is_empty()),
    })
}

/// The texts at `paths` below the element `root`, each empty if it is absent.
pub(crate) fn texts<const N: usize>(
    body: &[u8],
    root: &str,
    paths: [&str; N],
) -> Result<[String; N], Invalid> {
    let mut texts = paths.map(|_| String::new());
    xml::read(body, root, |element| {
        if let Some(index) = paths.iter().position(|path| *path == element.path) {
            texts[index] = element.text.trim().into();
        }
        Ok(())
    })?;
    Ok(texts)
}
