//! Upper and lower case, and the ways of joining words.

use super::Param::Str;
use super::{Call, Function, fixed};
use crate::error::Result;
use crate::go::strings::{self, lower, upper};
use crate::meter;
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    fixed("upper", &[Str], |it| map(it, |_, c| upper(c))),
    fixed("lower", &[Str], |it| map(it, |_, c| lower(c))),
    fixed("title", &[Str], |it| {
        let parts_words = |c: char| {
            if c.is_ascii() {
                !c.is_ascii_alphanumeric() && c != '_'
            } else {
                c.is_whitespace()
            }
        };
        map(
            it,
            |before, c| if parts_words(before) { upper(c) } else { c },
        )
    }),
    fixed("untitle", &[Str], |it| {
        map(
            it,
            |before, c| if before.is_whitespace() { lower(c) } else { c },
        )
    }),
    fixed("swapcase", &[Str], |it| {
        map(
            it,
            |_, c| if c.is_uppercase() { lower(c) } else { upper(c) },
        )
    }),
    // These two read each byte as a character of its own.
    fixed("nospace", &[Str], |it| {
        let kept: Vec<_> = latin(it)?.filter(|c| !c.is_whitespace()).collect();
        Ok(if kept.len() == it.text(0).len() {
            it.any(0).clone()
        } else {
            String::from_iter(kept).into()
        })
    }),
    fixed("initials", &[Str], |it| {
        let pairs = [' '].into_iter().chain(latin(it)?).zip(latin(it)?);
        Ok(String::from_iter(
            pairs
                .filter(|(before, c)| before.is_whitespace() && !c.is_whitespace())
                .map(|(_, c)| c),
        )
        .into())
    }),
    fixed(
        "camelcase",
        &[Str],
        |it| Ok(pascal_case(&chars(it)?).into()),
    ),
    fixed("snakecase", &[Str], |it| {
        Ok(lower_case_words(&chars(it)?, '_').into())
    }),
    fixed("kebabcase", &[Str], |it| {
        Ok(lower_case_words(&chars(it)?, '-').into())
    }),
];

fn charge(call: Call<'_>, bytes_each: usize) -> Result<()> {
    meter::spend(call.text(0).len() / 4)?;
    Ok(meter::room_for(
        call.text(0).len().saturating_mul(bytes_each),
    )?)
}

fn latin(call: Call<'_>) -> Result<impl Iterator<Item = char>> {
    charge(call, 8).map(|()| call.text(0).iter().map(|byte| char::from(*byte)))
}

pub(super) fn chars(call: Call<'_>) -> Result<Vec<char>> {
    charge(call, 64).map(|()| strings::chars(call.text(0)).collect())
}

/// Changes each character, given the one before it.
fn map(call: Call<'_>, change: impl Fn(char, char) -> char) -> Result<Value> {
    charge(call, 3)?;
    let mut before = ' ';
    Ok(String::from_iter(
        strings::chars(call.text(0)).map(|c| change(std::mem::replace(&mut before, c), c)),
    )
    .into())
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Each word loses the last connector before it, and a run of capitals at its start is lowered.
fn pascal_case(text: &[char]) -> String {
    let mut out = String::new();
    if text.iter().all(|c| is_connector(*c)) {
        // Sprig repeats the last of them.
        return text.iter().chain(text.last()).collect();
    }
    let mut has_word = false;
    for run in text.chunk_by(|a, b| is_connector(*a) == is_connector(*b)) {
        if is_connector(run[0]) {
            out.extend(run);
            continue;
        } else if std::mem::replace(&mut has_word, true) {
            out.pop();
        }
        let capitals = run.iter().take_while(|c| c.is_uppercase()).count().max(1);
        out.push(upper(run[0]));
        out.extend(run[1..capitals].iter().map(|c| lower(*c)));
        out.extend(&run[capitals..]);
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Connectors,
    Punctuation,
    Capitalised,
    Letters,
    Digits,
    Other,
}

fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c)
        || matches!(c, '¡' | '§' | '«' | '¶' | '·' | '»' | '¿' | '\u{2010}'..='\u{2027}' | '\u{3001}'..='\u{3003}')
}

fn word_of(c: char) -> Word {
    match c {
        _ if is_connector(c) => Word::Connectors,
        _ if is_punctuation(c) => Word::Punctuation,
        _ if c.is_uppercase() => Word::Capitalised,
        '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}' => {
            Word::Other
        }
        _ if c.is_numeric() => Word::Digits,
        _ if c.is_alphabetic() => Word::Letters,
        _ => Word::Other,
    }
}

fn words(mut text: &[char]) -> impl Iterator<Item = (Word, &[char])> {
    std::iter::from_fn(move || {
        let kind = word_of(*text.first()?);
        let run = |from: usize, kind| {
            from + text[from..]
                .iter()
                .take_while(|c| word_of(**c) == kind)
                .count()
        };
        let length = match (kind, run(0, kind)) {
            (Word::Punctuation, _) => text.iter().take_while(|c| is_punctuation(**c)).count(),
            (Word::Capitalised, 1) => run(1, Word::Letters),
            // The last capital of `HTTPServer` starts the next word.
            (Word::Capitalised, length)
                if text
                    .get(length)
                    .is_some_and(|c| word_of(*c) == Word::Letters) =>
            {
                length - 1
            }
            (_, length) => length,
        };
        let word;
        (word, text) = text.split_at(length);
        Some((kind, word))
    })
}

/// Digits join the word before them, as in `http2`, unless letters follow, as in `http_2xx`.
fn lower_case_words(text: &[char], connector: char) -> String {
    let words: Vec<_> = words(text).collect();
    let (mut out, mut is_in_number) = (String::new(), false);
    let is_break = |kind| matches!(kind, Word::Connectors | Word::Punctuation);
    for (index, (kind, word)) in words.iter().enumerate() {
        let is_parted = match (index.checked_sub(1).map(|before| words[before].0), *kind) {
            (None, _) => false,
            (Some(before), _) if is_break(before) || is_break(*kind) => false,
            (_, Word::Letters | Word::Digits) if is_in_number => false,
            (_, Word::Digits) => words
                .get(index + 1)
                .is_some_and(|(next, _)| *next == Word::Letters),
            _ => true,
        };
        is_in_number = *kind == Word::Digits || is_in_number && *kind == Word::Letters;
        out.extend(is_parted.then_some(connector));
        out.extend(word.iter().map(|c| {
            if *kind == Word::Connectors {
                connector
            } else {
                lower(*c)
            }
        }));
    }
    out
}
