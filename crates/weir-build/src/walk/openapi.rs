//! The `openapi` field.

use super::scope::Scope;
use crate::config::Kustomization;
use crate::fault::{Result, require};
use crate::files::Files;
use crate::types::Types;

pub(super) fn settle_schema(
    types: &mut Types,
    files: &Files<'_>,
    scope: &Scope,
    kustomization: &Kustomization,
) -> Result<()> {
    let openapi = &kustomization.openapi;
    let document = openapi
        .get("path")
        .map(|path| files.settings(&scope.directory, path))
        .transpose()?;
    match (document, openapi.get("version")) {
        _ if types.is_settled() => {}
        (Some(document), version) => {
            require(
                version.is_none(),
                openapi.at,
                "`openapi` takes a `path` or a `version`, not both",
            )?;
            require(
                document.kind() == weir_yaml::Kind::Map,
                document.at,
                "expected an OpenAPI document",
            )?;
            types.settle(Some(&document));
        }
        (None, Some(version)) if !version.is_empty() => {
            require(
                **version == "v1.21.2",
                version.at,
                "the only built-in OpenAPI version is v1.21.2",
            )?;
            types.settle(None);
        }
        (None, _) => {}
    }
    Ok(())
}
