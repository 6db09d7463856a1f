//! The test bed: real servers on loopback, and the real clients that talk to them.

#[cfg(feature = "tls")]
pub mod api_client;
pub mod browser;
#[cfg(feature = "tls")]
pub mod bucket;
#[cfg(feature = "tls")]
pub mod cloud;
#[cfg(feature = "tls")]
pub mod control_plane;
#[cfg(feature = "tls")]
pub mod fault_proxy;
pub mod flux;
pub mod git;
pub mod gnupg;
pub mod helm_repo;
pub mod kubectl;
#[cfg(feature = "tls")]
pub mod kubelet;
pub mod net;
pub mod offline;
pub mod oracle;
#[cfg(feature = "tls")]
pub mod pod_logs;
pub mod process;
pub mod registry;
#[cfg(feature = "tls")]
pub mod showcase;
#[cfg(feature = "signing")]
pub mod signing;
pub mod tools;
pub mod ui;
pub mod weir;

/// Writes a file, with the folders above it.
fn write_file(path: &std::path::Path, content: impl AsRef<[u8]>) -> std::io::Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    std::fs::write(path, content)
}
