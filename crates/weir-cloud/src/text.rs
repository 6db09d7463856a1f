//! Users' text in addresses and documents, and servers' text in messages.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use url::Url;
use weir_auth::fault;

use crate::Result;

/// Clocks differ, and what has just been issued is good for at least this long.
const SHORTEST_LIFE: Duration = Duration::from_secs(60);

/// A URL that weir has put together from names that it has checked.
pub(crate) fn url(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| fault!(InvalidData, "an address is not valid: {error}"))
}

/// `base` with these names below its path. Each is escaped, and stays one name.
pub(crate) fn below<'a>(base: &Url, names: impl IntoIterator<Item = &'a str>) -> Result<Url> {
    let (mut url, names) = (base.clone(), Vec::from_iter(names));
    let is_odd = |name: &&str| matches!(*name, "" | "." | "..") || name.contains(char::is_control);
    match url.path_segments_mut() {
        Ok(mut path) if !names.iter().any(is_odd) => drop(path.pop_if_empty().extend(names)),
        _ => {
            return Err(fault!(
                InvalidData,
                "a name in its path is empty or not valid"
            ));
        }
    }
    Ok(url)
}

/// The values in a path such as `projects/p/locations/l`, if it has just these keys.
pub(crate) fn values_of<'a>(path: &'a str, keys: &[&str]) -> Option<Vec<&'a str>> {
    let names = Vec::from_iter(path.split('/'));
    let pairs = names.chunks_exact(2).zip(keys);
    let values = pairs.filter(|(pair, key)| pair[0].eq_ignore_ascii_case(key));
    let values = Vec::from_iter(values.map(|(pair, _)| pair[1]));
    (names.len() == 2 * keys.len() && values.len() == keys.len()).then_some(values)
}

/// Whether `host` is a name below `domain`.
pub(crate) fn is_below(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain)
        .is_some_and(|rest| rest.len() > 1 && rest.ends_with('.'))
}

/// The host of a URL that is HTTPS on the usual port.
pub(crate) fn https_host(url: &Url) -> Option<&str> {
    (url.domain()).filter(|_| url.scheme() == "https" && url.port().is_none())
}

/// Whether it can be an error's code, and so is no prose that might repeat a request.
pub(crate) fn is_code(text: &str) -> bool {
    (1..64).contains(&text.len()) && text.bytes().all(|c| c.is_ascii_alphabetic() || c == b'_')
}

/// A document of YAML or JSON, in any encoding that editors save. An error quotes none of it.
pub(crate) fn document(bytes: &[u8]) -> Result<Value> {
    let text = weir_auth::secret::text(bytes);
    let documents = weir_yaml::parse(&text, &Default::default()).map_err(|error| {
        let line = error.at.line;
        fault!(InvalidCredentials, "it is not YAML or JSON, at line {line}")
    })?;
    let mut documents = documents.iter().map(weir_yaml::Node::to_json);
    Ok(documents.find(|it| !it.is_null()).unwrap_or_default())
}

/// The text at `pointer` in a server's answer.
pub(crate) fn field(answer: &Value, pointer: &str) -> Result<String> {
    let text = answer.pointer(pointer).and_then(Value::as_str);
    let text = text.filter(|text| !text.is_empty()).map(str::to_owned);
    text.ok_or_else(|| fault!(InvalidData, "the answer has no '{}'", &pointer[1..]))
}

/// The time until `end`, which is a date, or seconds since 1970.
pub(crate) fn life_until(end: &Value) -> Duration {
    let by_seconds = || Timestamp::from_second(number(end)? as i64).ok();
    let end = by_seconds().or_else(|| end.as_str()?.parse().ok());
    let life = end.and_then(|end| Timestamp::now().duration_until(end).try_into().ok());
    life.unwrap_or(SHORTEST_LIFE).max(SHORTEST_LIFE)
}

/// A number of seconds.
pub(crate) fn life_of(seconds: &Value) -> Duration {
    number(seconds).map_or(SHORTEST_LIFE, |it| Duration::from_secs(it as u64))
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_name_of_the_path() {
        let base = url("https://vault.example/base/").unwrap();
        let path = |name| below(&base, ["v1", name]).map(String::from).ok();
        assert_eq!(
            path("a/../b?c#d%2e\\").unwrap(),
            "https://vault.example/base/v1/a%2F..%2Fb%3Fc%23d%252e%5C"
        );
        assert_eq!(["", ".", "..", ".\t."].map(path), [None, None, None, None]);
    }
}
