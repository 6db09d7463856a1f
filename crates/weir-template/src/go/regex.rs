//! Go's regular expressions, and the globs of `.Files.Glob`, in the syntax of the `regex` crate.

use std::fmt::Write;

const MOST_REPEATS: usize = 1000;

/// The pattern that means to Rust what `pattern` means to Go, or `None` if Go refuses it.
///
/// In Go, `\d`, `\w`, `\s` and `\b` know only ASCII, and much that Rust reserves is literal.
pub fn translate_regex(pattern: &str) -> Option<String> {
    let mut it = Translator {
        rest: pattern,
        out: String::new(),
    };
    let (mut can_repeat, mut was_repeat) = (false, false);
    while let Some(c) = it.next() {
        let counts = if c == '{' { it.counts() } else { None };
        let is_repeat = matches!(c, '*' | '+' | '?') || counts.is_some();
        if is_repeat {
            (can_repeat && !was_repeat).then_some(())?;
            it.out.push(c);
            if let Some(counts) = counts {
                let mut numbers = counts.split([',', '}']).filter(|part| !part.is_empty());
                numbers
                    .all(|it| it.parse().is_ok_and(|count: usize| count <= MOST_REPEATS))
                    .then_some(())?;
                it.out.push_str(counts);
            }
            if it.take("?") {
                it.out.push('?');
            }
        } else {
            match c {
                '\\' => it.escape()?,
                '[' => it.class()?,
                '(' => it.group()?,
                ')' | '|' | '.' | '^' | '$' => it.out.push(c),
                _ => literal(&mut it.out, c),
            }
        }
        (can_repeat, was_repeat) = (!matches!(c, '(' | '|'), is_repeat);
    }
    Some(it.out)
}

/// Roughly how many parts `pattern` has once its counted repeats are written out.
pub fn regex_size(pattern: &str) -> usize {
    let most = |rest: &str| {
        rest.split_once('}')?
            .0
            .rsplit(',')
            .find_map(|count| count.parse::<usize>().ok())
    };
    let repeats = pattern.split('{').skip(1).filter_map(most);
    pattern.len()
        + repeats
            .fold(1, |product: usize, count| {
                product.saturating_mul(count.max(1))
            })
            .min(MOST_REPEATS)
}

fn literal(out: &mut String, c: char) {
    if c.is_ascii_punctuation() && c != '<' && c != '>' {
        out.push('\\');
    }
    out.push(c);
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let c = chars.next()?;
        self.rest = chars.as_str();
        Some(c)
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    /// `n}`, `n,}` or `n,m}`. After any other text, `{` is literal.
    fn counts(&mut self) -> Option<&'a str> {
        let end = self.rest.find(|c: char| !c.is_ascii_digit() && c != ',')?;
        let is_number = |text: &str| {
            !text.is_empty() && !text.contains(',') && (text == "0" || !text.starts_with('0'))
        };
        let (least, most) = self.rest[..end]
            .split_once(',')
            .unwrap_or((&self.rest[..end], ""));
        if !self.rest[end..].starts_with('}')
            || !is_number(least)
            || !(most.is_empty() || is_number(most))
        {
            return None;
        }
        let (counts, rest) = self.rest.split_at(end + 1);
        self.rest = rest;
        Some(counts)
    }

    fn group(&mut self) -> Option<()> {
        if self.take("?P<") || self.take("?<") {
            let is_name = |name: &&str| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            };
            let name = self.until(">").filter(is_name)?;
            // Go lets a name start with a digit.
            write!(self.out, "(?<_{name}>").ok()
        } else if self.take("?") {
            let (flags, rest) = self
                .rest
                .split_at(self.rest.find(|c| !"imsU-".contains(c))?);
            self.rest = rest;
            let end = self.next().filter(|c| matches!(c, ':' | ')'))?;
            write!(
                self.out,
                "(?{flags}{}{end}",
                if flags.is_empty() && end == ')' {
                    ":"
                } else {
                    ""
                }
            )
            .ok()
        } else {
            self.out.push('(');
            Some(())
        }
    }

    fn escape(&mut self) -> Option<()> {
        if self.take("Q") {
            let quoted = self
                .until("\\E")
                .unwrap_or_else(|| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|c| literal(&mut self.out, c));
        } else if let Some(letter) = ["A", "z", "b", "B"].into_iter().find(|it| self.take(it)) {
            write!(self.out, "(?-u:\\{letter})").ok()?;
        } else if !self.named_class()? {
            let c = self.escaped_char()?;
            literal(&mut self.out, c);
        }
        Some(())
    }

    /// Translates what follows a backslash, if it names a class.
    fn named_class(&mut self) -> Option<bool> {
        let letter = self.rest.chars().next()?;
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            's' => "\\t\\n\\f\\r ".to_owned(),
            'p' => String::new(),
            _ => return Some(false),
        };
        self.next();
        let members = match members.is_empty() {
            true if self.take("{^") => format!("\\P{{{}}}", self.until("}")?),
            true if self.take("{") => format!("\\p{{{}}}", self.until("}")?),
            true => format!("\\p{}", self.next()?),
            false => members,
        };
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        write!(self.out, "[{negation}{members}]").ok()?;
        Some(true)
    }

    fn escaped_char(&mut self) -> Option<char> {
        let octal = self
            .rest
            .bytes()
            .take(3)
            .take_while(|byte| matches!(byte, b'0'..=b'7'))
            .count();
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            (self.rest.split_at(octal), 8)
        } else if self.take("x{") {
            (self.rest.split_once('}')?, 16)
        } else if self.take("x") {
            (self.rest.split_at_checked(2)?, 16)
        } else {
            return match self.next()? {
                c if c.is_ascii() && !c.is_ascii_alphanumeric() => Some(c),
                c => "a tnvfr"
                    .find(c)
                    .filter(|_| c != ' ')
                    .map(|index| char::from(7 + index as u8)),
            };
        };
        self.rest = digits.1;
        char::from_u32(u32::from_str_radix(digits.0, radix).ok()?)
    }

    fn class(&mut self) -> Option<()> {
        let opening = if self.take("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        let mut is_first = true;
        while std::mem::take(&mut is_first) || !self.take("]") {
            if self.rest.starts_with("[:") && self.rest[2..].contains(":]") {
                const NAMES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
                self.take("[:");
                let name = self.until(":]")?;
                NAMES
                    .split(' ')
                    .find(|known| *known == name.strip_prefix('^').unwrap_or(name))?;
                write!(self.out, "[:{name}:]").ok()?;
                continue;
            }
            let first = match self.next()? {
                '\\' if self.named_class()? => continue,
                '\\' => self.escaped_char()?,
                c => c,
            };
            literal(&mut self.out, first);
            if !self.rest.starts_with("-]") && self.take("-") {
                let last = if self.take("\\") {
                    self.escaped_char()?
                } else {
                    self.next()?
                };
                self.out.push('-');
                literal(&mut self.out, last);
            }
        }
        self.out.push(']');
        Some(())
    }
}

/// A pattern for the whole path. `*` and `?` stop at `/`; `**`, `[a-z]` and `{a,b}` work too.
pub(crate) fn translate_glob(glob: &str) -> Option<String> {
    let mut it = Translator {
        rest: glob,
        out: "(?s)^(?:".to_owned(),
    };
    let mut depth = 0;
    while let Some(c) = it.next() {
        let c = match c {
            '*' if it.take("*") => Err(".*"),
            '*' => Err("[^/]*"),
            '?' => Err("[^/]"),
            '{' => Err("(?:").inspect_err(|_| depth += 1),
            '}' if depth > 0 => Err(")").inspect_err(|_| depth -= 1),
            ',' if depth > 0 => Err("|"),
            '[' => {
                let opening = if it.take("!") { "[^" } else { "[" };
                it.out.push_str(opening);
                let members: Vec<_> = it.until("]")?.chars().collect();
                for (index, member) in members.iter().enumerate() {
                    match member {
                        '-' if index == 1 && members.len() == 3 => it.out.push('-'),
                        '-' if index == 1 => return None,
                        _ => literal(&mut it.out, *member),
                    }
                }
                Err("]")
            }
            '\\' => it.next().ok_or(""),
            _ => Ok(c),
        };
        match c {
            Ok(c) => literal(&mut it.out, c),
            Err(syntax) => it.out.push_str(syntax),
        }
    }
    Some(it.out + &")".repeat(depth) + ")$")
}
