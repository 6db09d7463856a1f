//! Buckets, on the real MinIO and Azurite and on mocks of Google, Entra and LDAP.

mod azure;
mod faults;
mod google;
mod s3;

use std::collections::BTreeMap;

use anyhow::Result;
use tempfile::TempDir;
use weir_e2e::net::{Certificates, Front};
use weir_source::bucket::{Content, Source};
use weir_source::{Cache, Error, Limits, SecretData};

use crate::data;

/// Keys that need escaping in a URL, a signature or XML.
const ODD_KEYS: [&str; 4] = [
    "a b+c.yaml",
    "deep/é&<>'\"/100%25.yaml",
    "q?#=;,@$*(~).yaml",
    "z.yaml",
];

struct Bed {
    cache: Cache,
    _root: TempDir,
}

impl Bed {
    fn new() -> Result<Self> {
        Self::within(Limits::default())
    }

    fn within(limits: Limits) -> Result<Self> {
        let root = tempfile::tempdir()?;
        Ok(Self {
            cache: Cache::open(root.path(), limits)?,
            _root: root,
        })
    }

    fn fetch_as(&self, key: &str, source: &Source) -> Result<Content, Error> {
        self.cache.bucket(key, source)
    }

    fn fetch(&self, source: &Source) -> Result<Content, Error> {
        self.fetch_as("Bucket/default/app", source)
    }

    fn is_at(&self, source: &Source, revision: &str) -> Result<bool, Error> {
        Ok(self.fetch(source)?.revision == revision)
    }
}

/// Flux's revision of objects with these keys and ETags.
fn revision(etags: &BTreeMap<&str, String>) -> String {
    let lines: String = etags
        .iter()
        .map(|(key, etag)| format!("{key} {etag}\n"))
        .collect();
    let digest = ring::digest::digest(&ring::digest::SHA256, lines.as_bytes());
    format!("sha256:{}", hex::encode(digest))
}

/// The last names of the objects that were served since the last call.
fn downloads(front: &Front) -> Vec<String> {
    let name = |line: String| {
        let path = line
            .strip_suffix(" 200")?
            .split('?')
            .next()?
            .replace("%2F", "/");
        Some(path.rsplit('/').next()?.to_owned()).filter(|name| name.ends_with(".yaml"))
    };
    let mut names: Vec<_> = front.take_requests().into_iter().filter_map(name).collect();
    names.sort();
    names
}

fn trusting(certificates: &Certificates) -> Option<SecretData> {
    Some(data([("ca.crt", &certificates.authority)]))
}

/// The source with these entries of its Secret replaced.
fn with_entries(source: &Source, entries: &[(&str, &[u8])]) -> Source {
    let mut source = source.clone();
    let entries = entries
        .iter()
        .map(|(key, value)| (key.to_string(), value.to_vec()));
    source.secret.get_or_insert_default().extend(entries);
    source
}

/// What holds for every provider. `put` gives the ETag that Flux has in its revision.
fn follows_changes(
    source: &Source,
    front: &Front,
    put: impl Fn(&str, &str) -> Result<String>,
    delete: impl Fn(&str) -> Result<()>,
) -> Result<()> {
    let (bed, mut etags) = (Bed::new()?, BTreeMap::new());
    let empty = bed.fetch(source)?;
    assert_eq!((empty.revision, empty.files), (revision(&etags), 0));

    for key in ODD_KEYS {
        etags.insert(key, put(key, key)?);
    }
    let first = bed.fetch(source)?;
    let expected = BTreeMap::from(ODD_KEYS.map(|key| (key.to_owned(), key.to_owned())));
    assert_eq!((&first.revision, first.files), (&revision(&etags), 4));
    assert_eq!(crate::files(&first.snapshot)?, expected);
    assert_eq!(downloads(front).len(), 4);

    assert!(bed.is_at(source, &first.revision)?);
    assert!(downloads(front).is_empty());

    etags.insert("z.yaml", put("z.yaml", "changed")?);
    etags.insert("deep/new.yaml", put("deep/new.yaml", "")?);
    delete(ODD_KEYS[0])?;
    etags.remove(ODD_KEYS[0]);
    assert!(!bed.is_at(source, &first.revision)?);
    let second = bed.fetch(source)?;
    assert_eq!(downloads(front), ["new.yaml", "z.yaml"]);
    assert_eq!(second.revision, revision(&etags));
    assert_eq!(
        crate::paths(&second.snapshot)?,
        Vec::from_iter(etags.keys().copied()).join(" ")
    );
    assert_eq!(second.snapshot.read("z.yaml")?, b"changed");
    assert_eq!(second.snapshot.read(ODD_KEYS[1])?, ODD_KEYS[1].as_bytes());
    assert_eq!(crate::files(&first.snapshot)?, expected);

    put(".sourceignore", "new.yaml\n")?;
    let mut below = source.clone();
    below.prefix = "dee".into();
    let third = bed.fetch(&below)?;
    etags.retain(|key, _| *key == ODD_KEYS[1]);
    assert_eq!((third.revision, third.files), (revision(&etags), 1));
    assert_eq!(
        crate::paths(&third.snapshot)?,
        format!(".sourceignore {}", ODD_KEYS[1])
    );

    below.bucket = "absent".into();
    crate::assert_fails!(bed.fetch(&below), NotFound, "the bucket does not exist");
    Ok(())
}
