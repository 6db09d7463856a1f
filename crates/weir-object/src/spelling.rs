//! Suggestions for a name that is nearly right.

/// The candidate that `written` is most likely a slip for.
pub fn nearest<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let (written, tolerance) = (written.to_lowercase(), (written.len() / 4).clamp(1, 2));
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(written.len()) <= tolerance)
        .map(|candidate| {
            (
                strsim::osa_distance(&written, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The end of a message, which is empty with no `candidate`.
pub fn suggestion(candidate: Option<&str>) -> String {
    candidate.map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}
