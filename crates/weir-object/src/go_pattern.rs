//! Go's regular expressions, in which users write their patterns, spelt for the regex crate.
//!
//! The two look alike, but Go's `\d`, `\s`, `\w` and `\b` know only ASCII, its classes neither nest
//! nor intersect, it has `\Q…\E` and octal escapes, and it takes `{`, `\<` and `[\w-.]` as text.

const MOST_REPEATS: u32 = 1000;

/// Why Go would not compile a pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct GoPatternError(&'static str);

type Result<T> = std::result::Result<T, GoPatternError>;

const BAD_ESCAPE: GoPatternError = GoPatternError("unrecognized escape sequence");

/// The pattern that means to the regex crate what `pattern` means to Go. What both refuse, such as
/// an unclosed group, is left for the crate to find.
pub fn translate_go_pattern(pattern: &str) -> Result<String> {
    let (mut reader, mut spelt) = (Reader(pattern), String::new());
    let mut was_repeat = false;
    while !reader.0.is_empty() {
        let repeat = reader.repeat()?;
        match repeat {
            Some(_) if was_repeat => return Err(GoPatternError("a repetition is repeated")),
            Some(repeat) => spelt += repeat,
            None => spelt += &reader.token()?,
        }
        was_repeat = repeat.is_some();
    }
    Ok(spelt)
}

fn literal(c: char) -> String {
    regex::escape(c.encode_utf8(&mut [0; 4]))
}

/// The text that is still to be read.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn eat(&mut self, start: &str) -> bool {
        let rest = self.0.strip_prefix(start);
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> Option<&'a str> {
        let (taken, rest) = self.0.split_at_checked(bytes)?;
        self.0 = rest;
        Some(taken)
    }

    fn take_char(&mut self) -> Option<char> {
        let c = self.0.chars().next()?;
        self.take(c.len_utf8()).map(|_| c)
    }

    /// The text before `end`, which is read too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.0.split_once(end)?;
        self.0 = rest;
        Some(taken)
    }

    /// `*`, `+`, `?` or a count, with the `?` that makes it lazy.
    fn repeat(&mut self) -> Result<Option<&'a str>> {
        let length = match self.0.starts_with(['*', '+', '?']) {
            true => Some(1),
            false => self.count_length()?,
        };
        Ok(length.and_then(|n| self.take(n + usize::from(self.0[n..].starts_with('?')))))
    }

    fn count_length(&self) -> Result<Option<usize>> {
        let braced = self.0.strip_prefix('{');
        let Some((count, _)) = braced.and_then(|rest| rest.split_once('}')) else {
            return Ok(None);
        };
        let bounds = match count.split_once(',') {
            Some((least, "")) => [least; 2],
            Some((least, most)) => [least, most],
            None => [count; 2],
        };
        let is_number = |text: &&str| {
            let is_padded = text.len() > 1 && text.starts_with('0');
            !text.is_empty() && !is_padded && text.bytes().all(|byte| byte.is_ascii_digit())
        };
        let fits = |text: &&str| text.parse().is_ok_and(|n: u32| n <= MOST_REPEATS);
        match (bounds.iter().all(is_number), bounds.iter().all(fits)) {
            (true, false) => Err(GoPatternError("a count is above 1000")),
            (is_count, _) => Ok(is_count.then_some(count.len() + 2)),
        }
    }

    fn token(&mut self) -> Result<String> {
        for (written, spelt) in [
            (r"\A", r"\A"),
            (r"\z", r"\z"),
            (r"\b", r"(?-u:\b)"),
            (r"\B", r"(?-u:\B)"),
        ] {
            if self.eat(written) {
                return Ok(spelt.to_owned());
            }
        }
        if self.eat(r"\Q") {
            let quoted = self.until(r"\E");
            Ok(regex::escape(
                quoted.unwrap_or_else(|| std::mem::take(&mut self.0)),
            ))
        } else if self.eat("(?") {
            self.group()
        } else if self.eat("[") {
            self.class()
        } else if let Some(class) = self.escaped_class()? {
            Ok(class)
        } else if self.0.starts_with(['(', ')', '|', '^', '$', '.']) {
            Ok(self.take_char().into_iter().collect())
        } else {
            self.character().map(literal)
        }
    }

    /// What follows `(?`. Names are dropped, since Go's may repeat or start with a digit.
    fn group(&mut self) -> Result<String> {
        let unknown = GoPatternError("unrecognized flag or kind of group");
        if self.eat("P<") || self.eat("<") {
            let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let name = self.until(">");
            let name = name.filter(|name| !name.is_empty() && name.chars().all(is_word));
            return name.map(|_| "(".to_owned()).ok_or(unknown);
        }
        let flags = self.0.find([':', ')']).and_then(|end| self.take(end));
        let flags = flags.filter(|flags| !flags.ends_with('-')).ok_or(unknown)?;
        let (on, off) = flags.split_once('-').unwrap_or((flags, ""));
        if !on.chars().chain(off.chars()).all(|c| "imsU".contains(c)) {
            return Err(unknown);
        }
        // The crate refuses a flag that is given twice.
        let flags = "imsU".chars();
        let set = flags
            .clone()
            .filter(|c| on.contains(*c) && !off.contains(*c));
        let cleared: String = flags.filter(|c| off.contains(*c)).collect();
        let minus = if cleared.is_empty() { "" } else { "-" };
        // Its `u` is on anyway, and keeps the list from being empty.
        let (set, end) = (String::from_iter(set), self.take(1).unwrap_or_default());
        Ok(format!("(?u{set}{minus}{cleared}{end}"))
    }

    /// What follows `[`.
    fn class(&mut self) -> Result<String> {
        let negation = if self.eat("^") { "^" } else { "" };
        let mut members = String::new();
        while members.is_empty() || !self.eat("]") {
            if let Some(class) = self.named_class()? {
                members += class;
            } else if let Some(class) = self.escaped_class()? {
                members += &class;
            } else {
                members += &literal(self.character()?);
                if !self.0.starts_with("-]") && self.eat("-") {
                    members += &format!("-{}", literal(self.character()?));
                }
            }
        }
        Ok(format!("[{negation}{members}]"))
    }

    /// Such as `[:alpha:]`.
    fn named_class(&mut self) -> Result<Option<&'a str>> {
        const NAMES: &str =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        let opened = self.0.strip_prefix("[:");
        let Some((name, _)) = opened.and_then(|rest| rest.split_once(":]")) else {
            return Ok(None);
        };
        let bare = name.strip_prefix('^').unwrap_or(name);
        match NAMES.split(' ').any(|known| known == bare) {
            true => Ok(self.take(name.len() + 4)),
            false => Err(GoPatternError("unknown name of a character class")),
        }
    }

    /// Such as `\d` or `\p{Greek}`.
    fn escaped_class(&mut self) -> Result<Option<String>> {
        let letter = self.0.strip_prefix('\\').and_then(|it| it.chars().next());
        let Some(letter) = letter.filter(|letter| "dDsSwWpP".contains(*letter)) else {
            return Ok(None);
        };
        self.take(2);
        let mut is_negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ if self.eat("{") => {
                is_negated ^= self.eat("^");
                format!(r"\p{{{}}}", self.until("}").ok_or(BAD_ESCAPE)?)
            }
            _ => format!(r"\p{{{}}}", self.take_char().ok_or(BAD_ESCAPE)?),
        };
        let negation = if is_negated { "^" } else { "" };
        Ok(Some(format!("[{negation}{members}]")))
    }

    /// One character, which may be escaped.
    fn character(&mut self) -> Result<char> {
        if self.eat("\\") {
            return self.escaped().ok_or(BAD_ESCAPE);
        }
        self.take_char()
            .ok_or(GoPatternError("unclosed character class"))
    }

    fn escaped(&mut self) -> Option<char> {
        let number = |digits: &str, radix| {
            let code = u32::from_str_radix(digits, radix).ok();
            char::from_u32(code.filter(|_| !digits.starts_with('+'))?)
        };
        let digits = self.0.bytes().take(3);
        let octal = digits
            .take_while(|byte| matches!(byte, b'0'..=b'7'))
            .count();
        // A lone digit would be a backreference.
        if octal > 1 || self.0.starts_with('0') {
            return number(self.take(octal)?, 8);
        }
        match self.take_char()? {
            'x' if self.eat("{") => number(self.until("}")?, 16),
            'x' => number(self.take(2)?, 16),
            'a' => Some('\x07'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            c => (c.is_ascii() && !c.is_ascii_alphanumeric()).then_some(c),
        }
    }
}

#[cfg(test)]
mod tests {
    fn compile(pattern: &str) -> Option<regex::Regex> {
        regex::Regex::new(&super::translate_go_pattern(pattern).ok()?).ok()
    }

    #[test]
    fn a_pattern_matches_what_it_does_in_go() {
        for (pattern, matched, unmatched) in [
            (r"^(data|[\w-.]+_key)$", "a-b.c_key", "a/b_key"),
            (r"^\d\s\w$", "1 a", "\u{663}\u{a0}é"),
            (r"^[^\W\d]\D\S$", "aé\u{a0}", "1éx"),
            (r"\bcaf\b", "café", "cafe"),
            (r"^\Qa.b\E+\Q(", "a.bb(", "axb("),
            (r"^\<a\>\_$", "<a>_", "a_"),
            (r"^\101\0\x42\x{43}$", "A\0BC", "101"),
            (r"^${a}|x{,2}|y{01}|z{1,2}?}", "x{,2}", "xxy"),
            (r"^[[a]$", "[", "]"),
            (r"^[]a&&b~~]$", "&", "c"),
            (r"^[+--]$", ",", "."),
            (r"^[[:^alpha:]\p{Greek}]\p{^L}$", "α1", "a1"),
            (r"(?P<1>a)(?<1>b)(?ii)c(?i-i:d)(?)", "abCd", "abCD"),
        ] {
            let found = compile(pattern).map(|it| (it.is_match(matched), it.is_match(unmatched)));
            assert_eq!(found, Some((true, false)), "{pattern}");
        }
    }

    #[test]
    fn what_go_refuses_is_refused() {
        let patterns = r"( [ [] \ \1 \C \u0041 \x4 \p a** a{1001} (?x)a (?=a) (?<!a) (?i-) [a-\d] [b-a] [[:nope:]]";
        for pattern in patterns.split(' ') {
            assert!(compile(pattern).is_none(), "{pattern}");
        }
    }
}
