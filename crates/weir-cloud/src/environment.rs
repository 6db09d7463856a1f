//! Where a process finds its own logins: variables, files and, for a person, the clouds' programs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use url::Url;
use weir_auth::fault;
use weir_auth::secret::text;

use crate::Result;

/// The variables of a process. It has no `Debug`, since they hold credentials.
#[derive(Default)]
pub struct Environment {
    variables: BTreeMap<String, String>,
    pub(crate) is_user: bool,
}

impl Environment {
    /// That of a controller, which runs no program.
    pub fn of_controller() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self {
            variables: variables.collect(),
            is_user: false,
        }
    }

    /// That of a person, whose login may be with `aws`, `az` or a `credential_process`.
    pub fn of_user() -> Self {
        Self {
            is_user: true,
            ..Self::of_controller()
        }
    }

    #[cfg(test)]
    pub(crate) fn with(variables: &[(&str, &str)]) -> Self {
        let variables = variables.iter();
        Self {
            variables: variables.map(|&(a, b)| (a.into(), b.into())).collect(),
            is_user: false,
        }
    }

    /// A variable, unless it is empty.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        Some(self.variables.get(name)?.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The first of these variables that is set. A bare host gets `scheme`.
    pub(crate) fn url(&self, names: &[&str], scheme: &str) -> Result<Option<Url>> {
        let Some((name, value)) = names.iter().find_map(|name| Some((name, self.get(name)?)))
        else {
            return Ok(None);
        };
        let url = match value.contains("://") {
            true => Url::parse(value),
            false => Url::parse(&format!("{scheme}://{value}")),
        };
        url.map(Some)
            .map_err(|_| fault!(InvalidCredentials, "{name} is not a URL"))
    }

    /// The file that a variable names, if it is set. It is read afresh, since tokens are rotated.
    pub(crate) fn file(&self, variable: &str) -> Result<Option<Vec<u8>>> {
        let path = self.get(variable);
        path.map(|path| read(path, variable)).transpose()
    }

    pub(crate) fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(Path::new(self.get("HOME")?).join(path))
    }

    /// The JSON that a program prints, or `None` if it is not installed or this is a controller.
    pub(crate) async fn run(&self, program: &str, arguments: &[&str]) -> Result<Option<Value>> {
        if !self.is_user {
            return Ok(None);
        }
        let mut command = Command::new(program);
        // It says for itself how to sign in.
        (command.args(arguments).stdin(Stdio::null())).stderr(Stdio::inherit());
        let output = tokio::task::spawn_blocking(move || command.output()).await;
        let failed = |cause: &dyn std::fmt::Display| {
            fault!(InvalidCredentials, "'{program}' gave no login: {cause}")
        };
        match output.map_err(|error| failed(&error))? {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed(&error)),
            Ok(output) if !output.status.success() => Err(failed(&output.status)),
            Ok(output) => {
                serde_json::from_slice(&output.stdout).map_err(|_| failed(&"it printed no JSON"))
            }
        }
    }
}

/// The file that `setting` names.
pub(crate) fn read(path: impl AsRef<Path>, setting: &str) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| {
        fault!(
            InvalidCredentials,
            "cannot read the file of {setting}: {error}"
        )
    })
}

/// The content of a file that holds one token.
pub(crate) fn token(content: &[u8]) -> String {
    text(content).trim().to_owned()
}
