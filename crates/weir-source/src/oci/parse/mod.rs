//! What users and registries write, as values. Nothing here does I/O, and an error is its message.

pub(super) mod docker_config;
pub(super) mod headers;
pub(super) mod manifest;
pub(super) mod name;
