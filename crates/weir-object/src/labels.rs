use std::str::FromStr;

use crate::SelectorError;

/// A Kubernetes label selector, such as `tier in (web, api), !canary`. An empty one matches all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LabelSelector(Vec<(String, Test)>);

/// What a selector asks of one key.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(
    missing_docs,
    reason = "these are the operators of Kubernetes' selectors"
)]
pub enum Test {
    Present,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    /// Whether it has no requirement.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each key, with what is asked of it.
    pub fn requirements(&self) -> &[(String, Test)] {
        &self.0
    }

    /// Whether it matches the labels that `label` looks up by key.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = label(key);
            let among =
                |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Present => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

impl FromStr for LabelSelector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_list = false;
        let parts = text.split(|c| {
            in_list = c == '(' || in_list && c != ')';
            c == ',' && !in_list
        });
        let invalid = |reason| SelectorError::Labels {
            selector: text.to_owned(),
            reason,
        };
        parts
            .map(|part| requirement(part.trim()).map_err(invalid))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn requirement(text: &str) -> Result<(String, Test), &'static str> {
    if let Some(absent) = text.strip_prefix('!') {
        return Ok((key(absent.trim())?, Test::Absent));
    }
    let key_end = text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c));
    let (name, rest) = text.split_at(key_end.unwrap_or(text.len()));
    let after = |operator| rest.trim_start().strip_prefix(operator).map(str::trim);
    let bound = |text| {
        value(text)?
            .parse()
            .map_err(|_| "`<` and `>` need an integer")
    };
    let test = if rest.is_empty() {
        Test::Present
    } else if let Some(text) = after("==").or(after("=")) {
        Test::In(vec![value(text)?])
    } else if let Some(text) = after("!=") {
        Test::NotIn(vec![value(text)?])
    } else if let Some(text) = after("in") {
        Test::In(values(text)?)
    } else if let Some(text) = after("notin") {
        Test::NotIn(values(text)?)
    } else if let Some(text) = after(">") {
        Test::Above(bound(text)?)
    } else if let Some(text) = after("<") {
        Test::Below(bound(text)?)
    } else {
        return Err("expected `=`, `!=`, `in` or `notin` after the key");
    };
    Ok((key(name)?, test))
}

fn values(text: &str) -> Result<Vec<String>, &'static str> {
    let inner = text
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    inner
        .ok_or("`in` and `notin` need a list in parentheses")?
        .split(',')
        .map(|item| value(item.trim()))
        .collect()
}

fn value(text: &str) -> Result<String, &'static str> {
    let valid = text.is_empty() || is_name(text);
    valid
        .then(|| text.to_owned())
        .ok_or("a value is at most 63 letters, digits, `-`, `_` and `.`")
}

fn key(text: &str) -> Result<String, &'static str> {
    let is_domain = |domain: &str| {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        domain.len() <= 253 && domain.split('.').all(|part| is_word(part, allowed))
    };
    let valid = text
        .split_once('/')
        .map_or(is_name(text), |(domain, name)| {
            is_domain(domain) && is_name(name)
        });
    valid
        .then(|| text.to_owned())
        .ok_or("a key is a name, or a domain, `/` and a name")
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_word(text: &str, allowed: impl Fn(char) -> bool) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric) && text.ends_with(alphanumeric) && text.chars().all(allowed)
}
