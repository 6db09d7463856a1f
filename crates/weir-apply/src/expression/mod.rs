//! CEL expressions that answer yes or no.

mod budget;
mod optional;
mod pattern;
mod tree;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use cel::common::ast::IdedExpr;
use cel::{Context, Env, ExecutionError, extensions};
use serde_json::Value;

use budget::Budget;

const LONGEST_TEXT: usize = 16 << 10;
/// The library recurses with large frames. It refuses to nest deeper than this much allows.
const STACK: usize = 64 << 20;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // Only a clash of names can fail here or in `context`, and the tests call each function.
    let _ = env.add_extension(extensions::strings);
    let _ = env.add_extension(extensions::encoders);
    Arc::new(env)
});

/// Why an expression gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ExpressionError {
    /// It is not CEL, or uses a variable that it is not given.
    #[error("failed to parse the CEL expression '{text}': {cause}")]
    Invalid {
        /// The expression.
        text: String,
        /// What is wrong with it.
        cause: String,
    },
    /// It does not fit the values that it was given.
    #[error("failed to evaluate the CEL expression '{text}': {cause}")]
    Failed {
        /// The expression.
        text: String,
        /// What went wrong, without the values, which may be secret.
        cause: String,
    },
}

/// A compiled expression.
#[derive(Debug)]
pub struct Expression {
    text: String,
    tree: IdedExpr,
    variables: BTreeSet<String>,
}

impl Expression {
    /// Compiles `text`, which may read any variable.
    pub fn new(text: &str) -> Result<Self, ExpressionError> {
        let invalid = |cause| ExpressionError::Invalid {
            text: text.to_owned(),
            cause,
        };
        if text.len() > LONGEST_TEXT {
            return Err(invalid(format!("it is longer than {LONGEST_TEXT} bytes")));
        }
        stacker::grow(STACK, || {
            let program = ENV.compile(text).map_err(|errors| {
                invalid(
                    errors
                        .errors
                        .into_iter()
                        .map(|error| error.msg)
                        .take(1)
                        .collect(),
                )
            })?;
            let mut tree = program.expression().clone();
            let variables = tree::prepare(&mut tree);
            Ok(Self {
                text: text.to_owned(),
                tree,
                variables,
            })
        })
    }

    /// Compiles `text`, which may read only these variables.
    pub fn over(text: &str, known: &[&str]) -> Result<Self, ExpressionError> {
        let expression = Self::new(text)?;
        match expression
            .variables
            .iter()
            .find(|name| !known.contains(&name.as_str()))
        {
            Some(name) => Err(ExpressionError::Invalid {
                text: text.to_owned(),
                cause: format!(
                    "undeclared reference to '{name}': the variables are {}",
                    known.join(" and ")
                ),
            }),
            None => Ok(expression),
        }
    }

    /// Evaluates it with the fields of `values` as its variables.
    pub fn holds(&self, values: &Value) -> Result<bool, ExpressionError> {
        let mut context = context();
        for name in &self.variables {
            if let Some(value) = values.get(name) {
                context.add_variable_from_value(name, to_cel(value));
            }
        }
        let budget = Budget::start(&mut context);
        let outcome = stacker::grow(STACK, || context.resolve(&self.tree));
        let cause = match outcome {
            _ if let Some(excess) = budget.excess() => excess,
            Ok(cel::Value::Bool(answer)) => return Ok(answer),
            Ok(_) => "its result is not true or false".to_owned(),
            Err(ExecutionError::NoSuchKey(key)) => format!("no such key: {key:.200}"),
            Err(ExecutionError::UndeclaredReference(name)) => {
                format!("undeclared reference to '{name}'")
            }
            Err(_) => "an operator or function does not fit its operands".to_owned(),
        };
        Err(ExpressionError::Failed {
            text: self.text.clone(),
            cause,
        })
    }
}

fn context() -> Context<'static, 'static> {
    type List = Arc<Vec<cel::Value>>;
    let contains = |whole: List, part: List| part.iter().all(|item| whole.contains(item));
    let mut context = Context::with_env(ENV.clone());
    pattern::add_to(&mut context);
    optional::add_to(&mut context);
    let _ = context.add_function("sets.contains", contains);
    let _ = context.add_function("sets.equivalent", move |a: List, b: List| {
        contains(a.clone(), b.clone()) && contains(b, a)
    });
    let _ = context.add_function("sets.intersects", |a: List, b: List| {
        a.iter().any(|item| b.contains(item))
    });
    context
}

/// The library's own conversion makes positive integers unsigned, which fails `generation + 1`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => cel::Value::Bool(*value),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => cel::Value::Int(integer),
            None => cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, field)| (name.clone(), to_cel(field)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Expression;

    fn evaluate(text: &str) -> Result<bool, String> {
        let object = json!({
            "metadata": {"generation": 2, "name": "Web"},
            "data": {"token": "hunter2"},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        let answer = Expression::new(text).and_then(|expression| expression.holds(&object));
        answer.map_err(|error| error.to_string())
    }

    #[test]
    fn evaluates_what_health_checks_use() {
        for text in [
            "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
            "metadata.generation + 1 == 3 && metadata.generation < 2.5",
            "status.?phase.orValue('none') == 'none' && !has(status.phase)",
            "metadata.name.lowerAscii().matches('^web$')",
            "sets.contains([1, 2], [1]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])",
            "{'a': [1]}.exists(key, key == 'a') && [1, 2].map(n, n * 2) == [2, 4]",
            "status.conditions.first().value().type == 'Ready' && [1, 2].last().value() == 2",
            "![].first().hasValue() && [].last().orValue(3) == 3",
            "optional.unwrap([status.?phase, metadata.?name]) == ['Web']",
            "[optional.of(1), optional.none()].unwrapOpt() == [1]",
            "base64.encode(b'hi') == 'aGk='",
            "'a,b'.split(',').join('-').replace('-', '+').indexOf('+') == 1",
            "[0, 1].exists(n, 1 / n == 1) && [1, 2].exists_one(n, n == 1)",
            "optional.of(1).optMap(n, n + 1).value() == 2 && strings.quote('a') == '\"a\"'",
            "timestamp('2020-01-01T00:00:00Z') + duration('1h') > timestamp('2020-01-01T00:00:00Z')",
        ] {
            assert_eq!(evaluate(text), Ok(true), "{text}");
        }
    }

    #[test]
    fn patterns_are_gos() {
        for text in [
            r"'a-b.c'.matches(r'^[\w-.]+$') && matches('a{b}', r'^\Qa\E{b}$')",
            r"!'é'.matches(r'\w') && !'Wob'.matches(r'\Q' + metadata.name)",
        ] {
            assert_eq!(evaluate(text), Ok(true), "{text}");
        }
    }

    #[test]
    fn runaway_expressions_are_stopped() {
        let loops = format!(
            "{}true{}",
            "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ".repeat(15),
            ")".repeat(15)
        );
        // Which limit comes first depends on the machine.
        let error = evaluate(&loops).unwrap_err();
        assert!(
            error.ends_with("it ran for longer than 250ms") || error.ends_with("32 MiB of data")
        );
        assert_eq!(evaluate(&format!("{}1 > 0", "1 + ".repeat(90))), Ok(true));
        for piece in [
            "1 + ",
            "(",
            "[",
            "-",
            "!",
            "a.",
            "true ? 1 : ",
            "a[0].",
            "f(",
        ] {
            assert!(
                evaluate(&format!("{}1", piece.repeat(1400))).is_err(),
                "{piece}"
            );
        }
    }

    #[test]
    fn an_expression_cannot_fill_the_memory() {
        let object = json!({"text": "a".repeat(1 << 20), "items": vec![0; 10_000]});
        let doubled = |start, step: &str| format!("[{start}]{}.size() > 0", step.repeat(40));
        let cause = |text: &str| {
            Expression::new(text)
                .unwrap()
                .holds(&object)
                .expect_err(text)
                .to_string()
        };
        for text in [
            &doubled("text", ".map(x, x + x)"),
            &doubled("text", ".map(x, [x, x])"),
            &doubled("text", ".map(x, {1: x, 2: x})"),
            &doubled("bytes(text)", ".map(x, optional.of([x, x]))"),
            "items.map(n, text).size() > 0 || true",
            "text.replace('a', text) != ''",
            "[text].all(strings, strings.replace('a', text) != '')",
            "text.substring(0, 1000).split('').join(text) != ''",
            "text.split('').size() > 0",
            "text.indexOf(text.substring(500000) + 'b') > 0",
            "sets.contains(items, items)",
        ] {
            // A slow machine runs out of time first.
            let cause = cause(text);
            assert!(
                cause.ends_with("it handled more than 32 MiB of data") || cause.ends_with("250ms"),
                "{cause}"
            );
        }
        for text in ["'a'.matches(text)", "matches('a', text)"] {
            assert!(cause(text).ends_with("a pattern is longer than 8192 bytes"));
        }
    }

    #[test]
    fn only_known_variables_may_be_read() {
        let over = |text| Expression::over(text, &["dep"]).is_ok();
        assert!(over(
            "dep.items.all(item, type(item) == string && sets.contains([item], []))"
        ));
        assert!(!over("deps.x == 1") && !over("[item].all(item, true)"));
    }

    #[test]
    fn errors_name_the_cause_and_no_value() {
        assert!(
            evaluate("status.")
                .unwrap_err()
                .starts_with("failed to parse")
        );
        assert!(
            evaluate("status.phase == 'Up'")
                .unwrap_err()
                .ends_with("no such key: phase")
        );
        for text in ["data.token", "data.token + 1 == 2", "int(data.token) == 1"] {
            assert!(!evaluate(text).unwrap_err().contains("hunter2"), "{text}");
        }
    }
}
