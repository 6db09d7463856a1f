//! Shell patterns: `*`, `?`, `[a-z]`, `[^a-z]` and `\`.

enum Token {
    Run,
    /// One character that is, or with `negated` is not, in one of the ranges.
    One {
        ranges: Vec<(char, char)>,
        negated: bool,
    },
}

/// The lengths of the non-empty prefixes of `text` that match `pattern`, shortest first. A
/// malformed pattern matches none.
pub(super) fn matching_prefixes(pattern: &[char], text: &[char]) -> Vec<usize> {
    let Some(tokens) = tokens(pattern) else {
        return Vec::new();
    };
    // Whether the tokens so far match the prefix of each length.
    let mut matched = vec![false; text.len() + 1];
    matched[0] = true;
    for token in tokens {
        match token {
            Token::Run => {
                let shortest = matched
                    .iter()
                    .position(|matched| *matched)
                    .unwrap_or(matched.len());
                matched[shortest..].fill(true);
            }
            Token::One { ranges, negated } => {
                for (index, c) in text.iter().enumerate().rev() {
                    matched[index + 1] = matched[index]
                        && ranges.iter().any(|(low, high)| (low..=high).contains(&c)) != negated;
                }
                matched[0] = false;
            }
        }
    }
    (1..matched.len())
        .filter(|length| matched[*length])
        .collect()
}

fn tokens(mut pattern: &[char]) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        let token;
        (token, pattern) = match pattern {
            [] => return Some(tokens),
            ['\\'] => return None,
            ['*', rest @ ..] => (Token::Run, rest),
            ['?', rest @ ..] => (
                Token::One {
                    ranges: Vec::new(),
                    negated: true,
                },
                rest,
            ),
            ['[', '^', rest @ ..] => class(rest, true)?,
            ['[', rest @ ..] => class(rest, false)?,
            ['\\', c, rest @ ..] | [c, rest @ ..] => (
                Token::One {
                    ranges: vec![(*c, *c)],
                    negated: false,
                },
                rest,
            ),
        };
        tokens.push(token);
    }
}

fn class(mut pattern: &[char], negated: bool) -> Option<(Token, &[char])> {
    let mut ranges = Vec::new();
    loop {
        let (low, rest) = member(pattern)?;
        let (high, rest) = rest
            .strip_prefix(&['-'])
            .map_or(Some((low, rest)), member)?;
        ranges.push((low, high));
        match rest.strip_prefix(&[']']) {
            Some(rest) => return Some((Token::One { ranges, negated }, rest)),
            None => pattern = rest,
        }
    }
}

fn member(pattern: &[char]) -> Option<(char, &[char])> {
    match pattern {
        [] | ['-' | ']', ..] => None,
        ['\\', c, rest @ ..] | [c, rest @ ..] => Some((*c, rest)),
    }
}
