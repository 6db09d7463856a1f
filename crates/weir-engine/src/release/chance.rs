//! Takes what a chart makes at random, or of the time, out of a comparison.

use serde_json::Value;

/// What stands for a value that a chart makes anew at each render.
pub const RANDOM: &str = "(random)";

/// Gives `own` the `stored` value wherever a second render, `other`, differs. With none stored, the
/// text goes to `unknown`.
pub(super) fn settle(own: &mut Value, other: &Value, stored: &Value, unknown: &mut Vec<String>) {
    match own {
        _ if own == other => {}
        Value::Object(fields) => {
            for (key, field) in fields {
                settle(field, &other[key], &stored[key], unknown);
            }
        }
        Value::Array(items) => {
            for (place, item) in items.iter_mut().enumerate() {
                settle(item, &other[place], &stored[place], unknown);
            }
        }
        Value::String(text) => {
            let [other, stored] = [other, stored].map(Value::as_str);
            *text = settle_words(text, other.unwrap_or_default(), stored, unknown);
        }
        _ if stored.is_null() => {}
        _ => *own = stored.clone(),
    }
}

/// Word by word, so that a change beside a random one shows.
fn settle_words(own: &str, other: &str, stored: Option<&str>, unknown: &mut Vec<String>) -> String {
    let words = |text| Vec::from_iter(str::split_inclusive(text, char::is_whitespace));
    let (mine, others) = (words(own), words(other));
    match stored.map(words) {
        Some(stored) if mine.len() != others.len() => stored.concat(),
        Some(stored) if mine.len() == stored.len() => {
            let all = mine.into_iter().zip(others).zip(stored);
            (all.map(|((own, other), stored)| if own == other { own } else { stored })).collect()
        }
        _ => {
            let differing = mine
                .iter()
                .enumerate()
                .filter(|(at, it)| others.get(*at) != Some(it));
            unknown.extend(differing.map(|(_, word)| word.trim().to_owned()));
            own.to_owned()
        }
    }
}

/// Writes [`RANDOM`] for each of those words.
pub(super) fn mark(value: &mut Value, unknown: &[String]) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|it| mark(it, unknown)),
        Value::Array(items) => items.iter_mut().for_each(|it| mark(it, unknown)),
        Value::String(text) => {
            let mark = |word: &str| match unknown.iter().any(|it| it == word.trim()) {
                true => word.replace(word.trim(), RANDOM),
                false => word.to_owned(),
            };
            *text = text
                .split_inclusive(char::is_whitespace)
                .map(mark)
                .collect();
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_what_two_renders_agree_on_is_a_change() {
        let render = |key| json!({"a": format!("key: {key}\nsize: 2"), "b": key, "new": key});
        let (mut own, mut unknown) = (render("x"), Vec::new());
        let stored = json!({"a": "key: old\nsize: 1", "b": "old"});
        super::settle(&mut own, &render("y"), &stored, &mut unknown);
        super::mark(&mut own, &unknown);
        assert_eq!(
            own,
            json!({"a": "key: old\nsize: 2", "b": "old", "new": "(random)"})
        );
    }
}
