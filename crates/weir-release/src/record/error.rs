/// The most that the entries of a Secret may hold.
pub(super) const MOST_STORED_BYTES: usize = 1 << 20;
/// The most that a record may unpack to.
pub(super) const MOST_UNPACKED_BYTES: usize = 128 << 20;
/// The deepest values that are stored. Deeper ones might not be read back.
pub(super) const DEEPEST_VALUES: usize = 120;

/// Why a record cannot be read or stored. It quotes nothing of the record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    /// The outer layer is wrong.
    #[error("the release's record is not base64")]
    Base64,
    /// The gzip stream is cut short, or fails its checksum.
    #[error("the release's record is damaged: it does not unpack")]
    Damaged,
    /// It unpacks to more than 128 MiB.
    #[error("the release's record is over {} MiB unpacked", MOST_UNPACKED_BYTES >> 20)]
    TooLargeUnpacked,
    /// It is not JSON, or not that of a release.
    #[error("the release's record is not in Helm's format, from column {0} of its JSON")]
    Format(usize),
    /// It does not fit into a Secret, even without the chart's files.
    #[error(
        "the release's manifests and values take {0} bytes compressed, and a Secret holds {MOST_STORED_BYTES}; split the release, or move large CRDs to the chart's crds/"
    )]
    TooLarge(usize),
    /// Its values are nested too deeply.
    #[error("the release's values are nested more than {DEEPEST_VALUES} levels deep")]
    TooDeep,
}

impl From<serde_json::Error> for RecordError {
    fn from(error: serde_json::Error) -> Self {
        Self::Format(error.column())
    }
}
