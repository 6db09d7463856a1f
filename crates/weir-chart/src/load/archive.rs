//! The files of a `.tgz`, checked as they are unpacked.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;

use super::folder::{join, without_byte_order_mark};
use super::limits::{Budget, LoadError};
use crate::chart::{CHART_FILE, File};

const LONGEST_PATH: usize = 4096;

/// Which files to hold in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    All,
    ChartFile,
    /// Also stops there.
    FirstChartFile,
}

pub(super) fn read(package: &[u8], budget: &Budget, keep: Keep) -> Result<Vec<File>, LoadError> {
    // An error of the budget passes through tar's reader as an error of input.
    let unsound = |error| budget.spend(0).err().unwrap_or(LoadError::Archive(error));
    let mut archive = tar::Archive::new(Metered(MultiGzDecoder::new(package), budget));
    let mut files = Vec::new();
    for entry in archive.entries().map_err(unsound)? {
        let mut entry = entry.map_err(unsound)?;
        let (kind, name) = (entry.header().entry_type(), entry.path_bytes());
        if kind.is_dir() || kind.is_pax_global_extensions() || name.ends_with(b"/") {
            continue;
        }
        let (path, size) = (path_in_chart(&name)?, entry.size());
        budget.admit_file(&path, size)?;
        if kind.is_gnu_sparse() {
            budget.spend(size)?;
        }
        if keep == Keep::All || path == CHART_FILE {
            let mut data = vec![0; size as usize];
            entry.read_exact(&mut data).map_err(unsound)?;
            let data = without_byte_order_mark(Bytes::from(data));
            files.push(File { path, data });
            if keep == Keep::FirstChartFile {
                break;
            }
        }
    }
    Ok(files)
}

/// Drops the folder that holds the chart. Packages made on Windows may use `\`.
fn path_in_chart(name: &[u8]) -> Result<String, LoadError> {
    let written = String::from_utf8_lossy(&name[..name.len().min(LONGEST_PATH)]);
    let slashed = written.replace('\\', "/");
    let is_safe = |path: &String| {
        let has_drive = matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..]);
        !path.is_empty() && !path.starts_with("..") && !has_drive && name.len() <= LONGEST_PATH
    };
    let inner = slashed.split_once('/').map(|(_, inner)| inner);
    let relative = inner.filter(|inner| !inner.starts_with('/'));
    let path = relative
        .and_then(|inner| join("", inner).ok())
        .filter(is_safe);
    path.ok_or_else(|| LoadError::UnsafePath(written.chars().take(200).collect()))
}

/// Counts headers and skipped entries too, which a limit on files alone would miss.
struct Metered<'a, R>(R, &'a Budget);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.spend(count as u64).map_err(io::Error::other)?;
        Ok(count)
    }
}
