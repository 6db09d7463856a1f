//! Keeps the values of Secrets out of a printed diff.

use similar::DiffableStr;

const MASK: &str = "***";

/// Each line as it may be shown. A document that holds secret values keeps only its keys.
pub(super) fn lines(path: &str, text: &str) -> Vec<String> {
    let lines: Vec<_> = text.tokenize_lines();
    let is_env = path.ends_with(".env");
    let documents = lines.chunk_by(|_, next| !next.starts_with("---"));
    let shown = documents.flat_map(|document| {
        let is_secret = is_env || holds_secret(document);
        document.iter().map(move |line| match is_secret {
            true => without_value(line, if is_env { "=" } else { ":" }),
            false => (*line).to_owned(),
        })
    });
    shown.collect()
}

/// By its text, so that JSON and templates count too.
fn holds_secret(document: &[&str]) -> bool {
    let mut text = document.concat();
    text.retain(|c| !matches!(c, '"' | '\'' | ' '));
    let mut kinds = text.split("kind:Secret").skip(1);
    let is_secret = kinds.any(|rest| !rest.starts_with(char::is_alphanumeric));
    let mut fields = text.split(['\n', '{', ',']);
    text.contains("secretGenerator:")
        || (is_secret && fields.any(|it| it.starts_with("data:") || it.starts_with("stringData:")))
}

fn without_value(line: &str, separator: &str) -> String {
    let content = line.trim();
    let indent = &line[..line.len() - line.trim_start_matches([' ', '-']).len()];
    let end = &line[line.trim_end().len()..];
    let is_key = |key: &str| {
        key.chars()
            .all(|c| c.is_alphanumeric() || "\"._/-".contains(c))
    };
    let field = line[indent.len()..].trim_end().split_once(separator);
    // In a block of text, `user:password` is no field.
    let field = field.filter(|(key, value)| {
        is_key(key) && (separator == "=" || value.is_empty() || value.starts_with(' '))
    });
    match field {
        _ if content.is_empty() || content == "---" => line.to_owned(),
        Some((_, "")) if separator == ":" => line.to_owned(),
        Some(("apiVersion" | "kind", value)) if !value.contains(',') => line.to_owned(),
        Some((key, _)) if separator == "=" => format!("{indent}{key}={MASK}{end}"),
        Some((key, _)) => format!("{indent}{key}: {MASK}{end}"),
        None => format!("{indent}{MASK}{end}"),
    }
}
