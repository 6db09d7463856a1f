//! Choosing a tag by a range of versions.

use regex::{Regex, RegexBuilder};
use reqwest::Method;
use weir_auth::Limit;
use weir_object::semver::{Range, Version};

use super::parse::name::is_tag;
use super::session::{Call, next_page};
use crate::Result;
use crate::error::fault;

const PAGE_TAGS: usize = 1000;
const MOST_PAGES: usize = 2000;
/// Some registries give all their tags at once.
const PAGE: Limit = Limit("tag list", 16 << 20);
const COMPILED_FILTER_BYTES: usize = 1 << 20;

#[derive(serde::Deserialize)]
struct Page {
    tags: Option<Vec<Box<str>>>,
}

pub(super) fn filter(pattern: &str) -> Result<Regex> {
    let invalid =
        |cause: &dyn std::fmt::Display| fault!(InvalidReference, "invalid semverFilter: {cause}");
    let source = weir_object::translate_go_pattern(pattern).map_err(|error| invalid(&error))?;
    let regex = RegexBuilder::new(&source)
        .size_limit(COMPILED_FILTER_BYTES)
        .build();
    regex.map_err(|error| invalid(&error))
}

/// The first of the tags whose `version` is the highest in `range`.
pub(super) async fn highest(
    call: Call<'_>,
    range: &Range,
    version: impl Fn(&str) -> Option<Version>,
) -> Result<Option<String>> {
    let start = call.path("tags", &format!("list?n={PAGE_TAGS}"));
    let mut path = start.clone();
    let mut best: Option<(Version, String)> = None;
    for _ in 0..MOST_PAGES {
        let response = call.send(Method::GET, &path, "application/json").await?;
        let link = next_page(&response);
        let body = call.load(response, PAGE).await?;
        let page: Page = serde_json::from_slice(&body.bytes)
            .map_err(|error| fault!(InvalidData, "the list of tags is not valid: {error}"))?;
        let tags = page.tags.unwrap_or_default();
        for tag in tags.iter().filter(|tag| is_tag(tag)) {
            if let Some(version) = version(tag).filter(|version| range.contains(version))
                && best.as_ref().is_none_or(|(highest, _)| version > *highest)
            {
                best = Some((version, tag.to_string()));
            }
        }
        // Some registries cut the list at `n` and give no link.
        let last = tags
            .last()
            .filter(|last| tags.len() == PAGE_TAGS && is_tag(last));
        match link.or_else(|| Some(format!("{start}&last={}", last?))) {
            Some(next) if next != path => path = next,
            _ => return Ok(best.map(|(_, tag)| tag)),
        }
    }
    Err(fault!(
        TooLarge,
        "the list of tags has more pages than the limit of {MOST_PAGES}"
    ))
}
