//! Asks a pinned program about a tree of files, once for each question.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::{Context, Result};

use crate::tools;

/// What a program prints, or its complaint.
pub type Answer = Result<String, String>;

/// Runs the program in a folder of these files, with no settings of the user's and no cluster.
pub fn ask(program: &str, files: &BTreeMap<String, Vec<u8>>, arguments: &[&str]) -> Result<Answer> {
    let folder = tempfile::tempdir()?;
    for (path, content) in files {
        crate::write_file(&folder.path().join(path), content)?;
    }
    let mut command = tools::isolated(program, folder.path())?;
    let output = command
        .env("TZ", "UTC")
        .current_dir(&folder)
        .args(arguments)
        .output()?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ok(
        match output.status.code().context("a signal has ended it")? {
            0 => Ok(text(&output.stdout)),
            _ => Err(text(&output.stderr)),
        },
    )
}

/// Like [`ask`], for an answer that no clock or chance has a part in. It is kept beside the
/// programs, until their versions change.
pub fn recall(
    program: &str,
    files: &BTreeMap<String, Vec<u8>>,
    arguments: &[&str],
) -> Result<Answer> {
    let question = (
        include_str!("../tools/packages.txt"),
        program,
        files,
        arguments,
    );
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(question);
    let file = tools::project_root().join(format!(".tools/answers/{hash:016x}.json"));
    // One that is half written does not parse.
    if let Ok(answer) = serde_json::from_slice(&std::fs::read(&file).unwrap_or_default()) {
        return Ok(answer);
    }
    let answer = ask(program, files, arguments)?;
    crate::write_file(&file, serde_json::to_vec(&answer)?)?;
    Ok(answer)
}
