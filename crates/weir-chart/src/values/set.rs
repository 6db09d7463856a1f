//! `--set` and its kin: `a.b[0]=1,c={x,y}`.

use serde_json::{Map, Value as Json};
use weir_template::read_json_prefix;

use super::Values;

const MOST_DOTS: usize = 30;
const MOST_STEPS: usize = 128;
const HIGHEST_INDEX: usize = 65_536;
/// The nulls with which one flag may fill its lists up.
const MOST_FILLED: usize = 1 << 20;

/// Which flag a text was given to.
#[derive(Clone, Copy)]
pub enum SetKind<'a> {
    /// `--set`: `true`, `false`, `null` and whole numbers have their types.
    Typed,
    /// `--set-string`
    Text,
    /// `--set-json`, which also takes a whole object.
    Json,
    /// `--set-literal`: one value, with no escapes.
    Literal,
    /// `--set-file`: each value is a path, and this gives the text there.
    File(&'a dyn Fn(&str) -> Result<String, String>),
}

/// Why the text of a flag cannot be used. It quotes keys, but no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetError {
    /// No `=` follows this key.
    #[error("the key {0:?} has no value; write `\\,` for a comma in a value")]
    NoValue(String),
    /// What stands in or after brackets is wrong.
    #[error(
        "an index must be a number from 0 to {HIGHEST_INDEX} in brackets, before `=`, `.` or `[`"
    )]
    Index,
    /// A key is used as a map or a list, and earlier values made it something else.
    #[error("the key {0:?} already has a value of another type")]
    Conflict(String),
    /// A list lacks its end.
    #[error("a list must end with `}}`")]
    OpenList,
    /// A value of `--set-json` is wrong.
    #[error("a value is not JSON")]
    Json,
    /// A file of `--set-file` cannot be read.
    #[error("{0}")]
    File(String),
    /// A key has too many parts, or the lists are too long.
    #[error(
        "a key has more than {MOST_DOTS} dots or {MOST_STEPS} parts, or the lists are too long"
    )]
    TooLarge,
}

type Result<T, E = SetError> = std::result::Result<T, E>;

impl Values {
    /// Sets what `text` says. After an error, the values are as they were.
    pub fn set(&mut self, text: &str, kind: SetKind<'_>) -> Result<()> {
        if matches!(kind, SetKind::Json) && text.trim_start().starts_with('{') {
            let text = text.trim();
            return match read_json_prefix(text.as_bytes())
                .map(|(value, length)| (value.to_json(), length))
            {
                Ok((Json::Object(fields), length)) if length == text.len() => {
                    self.merge(Self(fields));
                    Ok(())
                }
                _ => Err(SetError::Json),
            };
        }
        let mut parser = Parser {
            rest: text,
            kind,
            is_cut_short: false,
            filled: 0,
        };
        let mut changed = self.0.clone();
        while !parser.rest.is_empty() {
            parser.key(&mut changed, Depth::default())?;
        }
        self.0 = changed;
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Depth {
    dots: usize,
    steps: usize,
}

impl Depth {
    fn deeper(self, dots: usize) -> Result<Self> {
        let next = Self {
            dots: self.dots + dots,
            steps: self.steps + 1,
        };
        (next.dots <= MOST_DOTS && next.steps <= MOST_STEPS)
            .then_some(next)
            .ok_or(SetError::TooLarge)
    }
}

struct Parser<'a> {
    rest: &'a str,
    kind: SetKind<'a>,
    /// Whether the text ended where more was due. Helm then drops the list item that it was making.
    is_cut_short: bool,
    filled: usize,
}

impl Parser<'_> {
    /// The text up to one of `stops`, and that stop.
    fn until(&mut self, stops: &[char]) -> (String, Option<char>) {
        let (mut chars, mut text) = (self.rest.chars(), String::new());
        let is_literal = matches!(self.kind, SetKind::Literal);
        let stop = loop {
            match chars.next() {
                Some('\\') if !is_literal => text.extend(chars.next()),
                Some(c) if !stops.contains(&c) || is_literal && c == ',' => text.push(c),
                stop => break stop,
            }
        };
        self.rest = chars.as_str();
        (text, stop)
    }

    fn take(&mut self, sign: char) -> bool {
        self.rest
            .strip_prefix(sign)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn key(&mut self, map: &mut Map<String, Json>, depth: Depth) -> Result<()> {
        let (name, stop) = self.until(&['=', '[', ',', '.']);
        let value = match (stop, map.remove(&name)) {
            (None, _) if name.is_empty() => {
                self.is_cut_short = true;
                return Ok(());
            }
            (None | Some(','), _) => return Err(SetError::NoValue(name)),
            (Some('='), _) => {
                self.is_cut_short =
                    self.rest.is_empty() && !matches!(self.kind, SetKind::Json | SetKind::Literal);
                self.value()?
            }
            (Some('['), None) => self.item(Vec::new(), depth)?.into(),
            (Some('['), Some(Json::Array(items))) => self.item(items, depth)?.into(),
            (Some('.'), present @ (None | Some(Json::Object(_)))) => {
                let existed = present.is_some();
                let mut inner = if let Some(Json::Object(inner)) = present {
                    inner
                } else {
                    Map::new()
                };
                self.key(&mut inner, depth.deeper(1)?)?;
                match inner.is_empty() {
                    true if !self.is_cut_short => return Err(SetError::NoValue(name)),
                    true if !existed => return Ok(()),
                    _ => inner.into(),
                }
            }
            _ => return Err(SetError::Conflict(name)),
        };
        if !name.is_empty() {
            map.insert(name, value);
        }
        Ok(())
    }

    /// What follows a `[`.
    fn item(&mut self, mut items: Vec<Json>, depth: Depth) -> Result<Vec<Json>> {
        let (digits, stop) = self.until(&[']']);
        if stop.is_none() {
            self.is_cut_short = true;
            return Ok(items);
        }
        let index = digits
            .parse::<usize>()
            .ok()
            .filter(|index| *index <= HIGHEST_INDEX)
            .ok_or(SetError::Index)?;
        let (between, stop) = self.until(&['[', '.', '=']);
        let Some(stop) = stop.filter(|_| between.is_empty()) else {
            self.is_cut_short = true;
            return if between.is_empty() {
                Ok(items)
            } else {
                Err(SetError::Index)
            };
        };
        let item = match (stop, items.get_mut(index).map(Json::take)) {
            ('=', _) => self.value()?,
            ('[', None | Some(Json::Null)) => self.item(Vec::new(), depth.deeper(0)?)?.into(),
            ('[', Some(Json::Array(inner))) => self.item(inner, depth.deeper(0)?)?.into(),
            ('[', _) => return Err(SetError::Conflict(format!("[{index}]"))),
            (_, present) => {
                let mut inner = if let Some(Json::Object(inner)) = present {
                    inner
                } else {
                    Map::new()
                };
                self.key(&mut inner, depth.deeper(0)?)?;
                inner.into()
            }
        };
        if index >= items.len() && !self.is_cut_short {
            self.filled += index - items.len();
            if self.filled > MOST_FILLED {
                return Err(SetError::TooLarge);
            }
            items.resize(index + 1, Json::Null);
        }
        if let Some(slot) = items.get_mut(index) {
            *slot = item;
        }
        Ok(items)
    }

    /// What follows a `=`, and the comma after it.
    fn value(&mut self) -> Result<Json> {
        match self.kind {
            SetKind::Literal => return Ok(std::mem::take(&mut self.rest).into()),
            SetKind::Json => return self.json(),
            _ if self.rest.is_empty() => return Ok("".into()),
            _ => {}
        }
        if !self.take('{') {
            let (text, _) = self.until(&[',']);
            return self.scalar(text);
        }
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(&[',', '}']);
            let is_last = stop.ok_or(SetError::OpenList)? == '}';
            items.push(self.scalar(text)?);
            if is_last {
                self.take(',');
                return Ok(items.into());
            }
        }
    }

    fn json(&mut self) -> Result<Json> {
        let is_at_end = |parser: &mut Self| {
            parser.rest = parser.rest.trim_start();
            parser.rest.is_empty() || parser.take(',')
        };
        if is_at_end(self) {
            return Ok(Json::Null);
        }
        let (value, length) = read_json_prefix(self.rest.as_bytes()).map_err(|_| SetError::Json)?;
        self.rest = &self.rest[length..];
        is_at_end(self);
        Ok(value.to_json())
    }

    fn scalar(&self, text: String) -> Result<Json> {
        let is = |word| text.eq_ignore_ascii_case(word);
        Ok(match self.kind {
            SetKind::File(read) => read(&text).map_err(SetError::File)?.into(),
            SetKind::Typed if is("true") || is("false") => is("true").into(),
            SetKind::Typed if is("null") => Json::Null,
            SetKind::Typed if is("0") || !text.starts_with('0') => {
                text.parse::<i64>().map_or(text.into(), Json::from)
            }
            _ => text.into(),
        })
    }
}
