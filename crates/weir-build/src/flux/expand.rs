//! Flux's `${variable}` expressions, a subset of the shell's.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::glob;
use crate::fault::SubstitutionError;
use crate::mask::SHORTEST_FRAGMENT;
use crate::meter::Loan;

const DEEPEST_NESTING: usize = 64;
/// The most names to report as unset in one object.
const MOST_UNSET: usize = 100;

type Result<T> = std::result::Result<T, SubstitutionError>;

pub(super) struct Expander<'a> {
    values: &'a HashMap<&'a str, String>,
    limit: usize,
    /// The bytes that expressions have produced or searched so far.
    spent: usize,
    room: Loan<'a>,
    rest: &'a str,
    length: usize,
    /// The variables that had neither a value nor a default, and the offset of their first use.
    pub(super) unset: Vec<(&'a str, usize)>,
    reported: HashSet<&'a str>,
    /// Whether an expression of such a variable gives `${name}`.
    pub(super) keep_unset: bool,
    /// The variables whose expressions stay as they are written.
    pub(super) hidden: Option<&'a BTreeSet<String>>,
    /// The variables whose values are secret.
    pub(super) secret: Option<&'a BTreeSet<String>>,
    /// Whether the present expression has changed such a value.
    reshapes_secret: bool,
    /// What those expressions gave, which no search for the values themselves would find.
    pub(super) reshaped: Vec<String>,
}

impl<'a> Expander<'a> {
    pub(super) fn new(values: &'a HashMap<&'a str, String>, limit: usize, room: Loan<'a>) -> Self {
        Self {
            values,
            limit,
            spent: 0,
            room,
            rest: "",
            length: 0,
            unset: Vec::new(),
            reported: HashSet::default(),
            keep_unset: false,
            hidden: None,
            secret: None,
            reshapes_secret: false,
            reshaped: Vec::new(),
        }
    }

    /// The expanded text, or an error and the offset of the expression that has it.
    pub(super) fn expand(
        &mut self,
        text: &'a str,
    ) -> std::result::Result<String, (SubstitutionError, usize)> {
        (self.rest, self.length) = (text, text.len());
        let mut output = String::with_capacity(text.len());
        let mut spans = Vec::new();
        while let Some(dollar) = self.rest.find('$') {
            output.push_str(&self.rest[..dollar]);
            self.rest = &self.rest[dollar..];
            let offset = self.offset();
            if self.rest.starts_with("${") {
                let start = output.len();
                output.push_str(&self.expression(0).map_err(|error| (error, offset))?);
                if std::mem::take(&mut self.reshapes_secret) && output.len() > start {
                    spans.push(start..output.len());
                }
            } else {
                self.eat(&["$$", "$"]);
                output.push('$');
            }
        }
        output.push_str(self.rest);
        let forms = spans.into_iter().map(|span| findable(&output, span));
        self.reshaped.extend(forms.map(str::to_owned));
        Ok(output)
    }

    fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    /// Passes the first of `choices` that comes next, and gives it; or gives `""`.
    fn eat(&mut self, choices: &[&'static str]) -> &'static str {
        let found = choices
            .iter()
            .copied()
            .find(|choice| self.rest.starts_with(choice))
            .unwrap_or_default();
        self.rest = &self.rest[found.len()..];
        found
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        // The build reports the meter's refusal in place of this error.
        if self.spent > self.limit || self.room.add(bytes, Default::default()).is_err() {
            Err(SubstitutionError::TooLarge(self.limit))
        } else {
            Ok(())
        }
    }

    fn expression(&mut self, depth: usize) -> Result<String> {
        if depth > DEEPEST_NESTING {
            return Err(SubstitutionError::Syntax(
                "expressions are nested too deeply",
            ));
        }
        let (offset, written) = (self.offset(), self.rest);
        let measures = self.eat(&["${#", "${"]) == "${#";
        let name_end = self
            .rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(self.rest.len());
        let name;
        (name, self.rest) = self.rest.split_at(name_end);
        if name.is_empty() {
            return Err(SubstitutionError::Syntax("a variable's name is missing"));
        }
        const OPERATORS: &[&str] = &[
            ":=", ":-", ":?", ":+", "=", ":", "^^", ",,", "^,", ",^", "^", ",", "##", "#", "%%",
            "%", "//", "/#", "/%", "/",
        ];
        let operator = if measures { "" } else { self.eat(OPERATORS) };
        let known = self.values.get(name);
        let value = known.map_or("", String::as_str);
        let has_default = matches!(operator, ":=" | ":-" | ":?" | ":+" | "=");
        let mut result = match operator {
            _ if measures => value.len().to_string(),
            _ if has_default => self.or_default(value, depth)?,
            ":" => self.slice(value, depth)?,
            "^^" => value.to_uppercase(),
            ",," => value.to_lowercase(),
            "^" | "," => with_first_letter(value, operator == "^"),
            "#" | "##" | "%" | "%%" => self.trim(value, operator, depth)?,
            "/" | "//" | "/#" | "/%" => self.replace(value, operator, depth)?,
            _ => value.to_owned(),
        };
        if self.eat(&["}"]).is_empty() {
            return Err(SubstitutionError::Syntax("missing closing brace"));
        }
        if known.is_none()
            && !has_default
            && self.unset.len() < MOST_UNSET
            && self.reported.insert(name)
        {
            self.unset.push((name, offset));
        }
        self.reshapes_secret |= !measures
            && !value.is_empty()
            && result != value
            && self.secret.is_some_and(|secret| secret.contains(name));
        if self.hidden.is_some_and(|hidden| hidden.contains(name)) {
            result = written[..self.offset() - offset].to_owned();
        } else if known.is_none() && !has_default && self.keep_unset {
            result = format!("${{{name}}}");
        }
        self.spend(result.len())?;
        Ok(result)
    }

    /// One expression, or some text up to an expression or one of `stops`.
    fn argument(&mut self, stops: &[char], has_escapes: bool, depth: usize) -> Result<String> {
        if self.rest.starts_with("${") {
            return self.expression(depth + 1);
        }
        let mut text = String::new();
        while let Some(next) = self
            .rest
            .chars()
            .next()
            .filter(|next| !stops.contains(next) && !self.rest.starts_with("${"))
        {
            match if has_escapes {
                self.eat(&["\\/", "\\\\", "$$"])
            } else {
                ""
            } {
                "" => {
                    text.push(next);
                    self.rest = &self.rest[next.len_utf8()..];
                }
                escape => text.push_str(&escape[1..]),
            }
        }
        if text.is_empty() {
            Err(SubstitutionError::Syntax(
                "an argument is missing or never ends",
            ))
        } else {
            Ok(text)
        }
    }

    fn or_default(&mut self, value: &str, depth: usize) -> Result<String> {
        let mut default = String::new();
        while !self.rest.starts_with('}') {
            default.push_str(&self.argument(&['}'], false, depth)?);
        }
        Ok(if value.is_empty() {
            default
        } else {
            value.to_owned()
        })
    }

    fn slice(&mut self, value: &str, depth: usize) -> Result<String> {
        let position = self.argument(&[':', '}'], false, depth)?;
        let has_length = self.rest.starts_with(':');
        self.rest = self.rest.trim_start_matches(':');
        let length = if has_length {
            self.argument(&['}'], false, depth)?.parse()
        } else {
            Ok(isize::MAX)
        };
        let (Ok(position), Ok(length)) = (position.parse::<isize>(), length) else {
            return Ok(value.to_owned());
        };
        let length = usize::try_from(length).map_err(|_| SubstitutionError::NegativeLength)?;
        let start = usize::try_from(position)
            .unwrap_or(value.len().saturating_sub(position.unsigned_abs()))
            .min(value.len());
        Ok(String::from_utf8_lossy(
            &value.as_bytes()[start..start.saturating_add(length).min(value.len())],
        )
        .into_owned())
    }

    fn trim(&mut self, value: &str, operator: &str, depth: usize) -> Result<String> {
        let pattern = self.argument(&['}'], false, depth)?;
        self.spend(value.len().saturating_mul(pattern.len()))?;
        // A suffix is trimmed as a prefix of the reversed text, pattern and all.
        let oriented = |text: &str| -> Vec<char> {
            if operator.starts_with('%') {
                text.chars().rev().collect()
            } else {
                text.chars().collect()
            }
        };
        let text = oriented(value);
        let lengths = glob::matching_prefixes(&oriented(&pattern), &text);
        let cut = if operator.len() == 2 {
            lengths.last()
        } else {
            lengths.first()
        };
        let kept: String = text[cut.copied().unwrap_or(0)..].iter().collect();
        Ok(oriented(&kept).into_iter().collect())
    }

    fn replace(&mut self, value: &str, operator: &str, depth: usize) -> Result<String> {
        let old = self.argument(&['/'], true, depth)?;
        if !self.rest.starts_with('/') {
            return Err(SubstitutionError::Syntax(
                "a replacement needs a second `/`",
            ));
        }
        self.rest = self.rest.trim_start_matches('/');
        let given = (!self.rest.starts_with('}'))
            .then(|| self.argument(&['}'], true, depth))
            .transpose()?;
        let new = given.as_deref().unwrap_or_default();
        self.spend(
            value
                .len()
                .saturating_add(value.matches(&old).count().saturating_mul(new.len())),
        )?;
        let replaced = match operator {
            "/" => Some(value.replacen(&old, new, 1)),
            "//" => Some(value.replace(&old, new)),
            // Flux leaves the value alone if these two have no replacement.
            _ if given.is_none() => None,
            "/#" => value.strip_prefix(&old).map(|rest| format!("{new}{rest}")),
            _ => value.strip_suffix(&old).map(|rest| format!("{rest}{new}")),
        };
        Ok(replaced.unwrap_or_else(|| value.to_owned()))
    }
}

/// The `span` of `text`, with as much of the word around it as a mask needs to find it.
fn findable(text: &str, Range { start, end }: Range<usize>) -> &str {
    let wanted = SHORTEST_FRAGMENT.saturating_sub(end - start);
    let length = |side: &mut dyn Iterator<Item = char>| {
        let word = side.take(wanted).take_while(|c| c.is_alphanumeric());
        word.map(char::len_utf8).sum::<usize>()
    };
    &text[start - length(&mut text[..start].chars().rev())..end + length(&mut text[end..].chars())]
}

fn with_first_letter(value: &str, upper: bool) -> String {
    let (first, rest) = value.split_at(value.ceil_char_boundary(1));
    (if upper {
        first.to_uppercase()
    } else {
        first.to_lowercase()
    }) + rest
}
