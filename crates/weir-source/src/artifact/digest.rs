//! Digests in the form `<algorithm>:<hex>`.

use std::fmt;
use std::io::{self, Write};

use ring::digest::{Context, SHA256, SHA384, SHA512};

use crate::Result;
use crate::error::fault;

/// What `status.artifact` says of a tarball.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tarball {
    /// `sha256:<hex>`.
    pub digest: String,
    /// The size in bytes.
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Algorithm {
    Sha256,
    Sha384,
    Sha512,
    Blake3,
}

#[derive(PartialEq)]
pub(crate) struct Digest {
    algorithm: Algorithm,
    value: Vec<u8>,
}

pub(crate) struct Hasher {
    algorithm: Algorithm,
    state: State,
}

enum State {
    Sha2(Box<Context>),
    Blake3(Box<blake3::Hasher>),
}

impl Algorithm {
    const ALL: [Self; 4] = [Self::Sha256, Self::Sha384, Self::Sha512, Self::Blake3];

    fn name(self) -> &'static str {
        match self {
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
            Self::Blake3 => "blake3",
        }
    }

    fn digest(self, bytes: &[u8]) -> Digest {
        let mut hasher = self.hasher();
        hasher.update(bytes);
        hasher.finish()
    }

    fn hasher(self) -> Hasher {
        let sha2 = |algorithm| State::Sha2(Box::new(Context::new(algorithm)));
        let state = match self {
            Self::Sha256 => sha2(&SHA256),
            Self::Sha384 => sha2(&SHA384),
            Self::Sha512 => sha2(&SHA512),
            Self::Blake3 => State::Blake3(Box::default()),
        };
        Hasher {
            algorithm: self,
            state,
        }
    }
}

impl Digest {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        // Flux takes a bare value as SHA-256.
        let (name, value) = text.split_once(':').unwrap_or(("sha256", text));
        let algorithm = Algorithm::ALL
            .into_iter()
            .find(|known| known.name() == name);
        match (algorithm, hex::decode(value)) {
            (Some(algorithm), Ok(value)) if !value.is_empty() => Ok(Self { algorithm, value }),
            _ => Err(fault!(
                InvalidData,
                "'{text}' is not a sha256, sha384, sha512 or blake3 digest"
            )),
        }
    }

    pub(crate) fn sha256(bytes: &[u8]) -> Self {
        Algorithm::Sha256.digest(bytes)
    }

    pub(crate) fn is_sha256(&self) -> bool {
        self.algorithm == Algorithm::Sha256
    }

    pub(crate) fn is_of(&self, bytes: &[u8]) -> bool {
        self.algorithm.digest(bytes) == *self
    }

    /// A hasher for this digest's algorithm.
    pub(crate) fn hasher(&self) -> Hasher {
        self.algorithm.hasher()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.algorithm.name(), hex::encode(&self.value))
    }
}

impl Hasher {
    pub(crate) fn update(&mut self, bytes: &[u8]) {
        match &mut self.state {
            State::Sha2(context) => context.update(bytes),
            State::Blake3(hasher) => drop(hasher.update(bytes)),
        }
    }

    pub(crate) fn finish(self) -> Digest {
        let value = match self.state {
            State::Sha2(context) => context.finish().as_ref().to_vec(),
            State::Blake3(hasher) => hasher.finalize().as_bytes().to_vec(),
        };
        Digest {
            algorithm: self.algorithm,
            value,
        }
    }
}

/// A writer that hashes and counts what passes through it.
pub(super) struct Measured<W> {
    output: W,
    hasher: Hasher,
    pub(super) size: u64,
}

impl<W> Measured<W> {
    pub(super) fn new(output: W, hasher: Hasher) -> Self {
        Self {
            output,
            hasher,
            size: 0,
        }
    }

    pub(super) fn sha256(output: W) -> Self {
        Self::new(output, Algorithm::Sha256.hasher())
    }

    pub(super) fn finish(self) -> (W, Tarball) {
        let (digest, size) = (self.hasher.finish().to_string(), self.size);
        (self.output, Tarball { digest, size })
    }
}

impl<W: Write> Write for Measured<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.output.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        self.size += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
