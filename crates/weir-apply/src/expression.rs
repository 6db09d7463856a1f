//! CEL expressions that answer yes or no.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError, Program, extensions};
use serde_json::Value;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    for extension in [
        extensions::strings,
        extensions::lists,
        extensions::math,
        extensions::encoders,
    ] {
        // Only a clash of names can fail here, and the tests call each library.
        let _ = env.add_extension(extension);
    }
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
    program: Program,
}

impl Expression {
    /// Compiles `text`.
    pub fn new(text: &str) -> Result<Self, ExpressionError> {
        let program = ENV
            .compile(text)
            .map_err(|errors| ExpressionError::Invalid {
                text: text.to_owned(),
                cause: errors
                    .errors
                    .first()
                    .map(|error| error.msg.clone())
                    .unwrap_or_default(),
            })?;
        Ok(Self {
            text: text.to_owned(),
            program,
        })
    }

    /// Evaluates it with the fields of `variables` as its variables.
    pub fn holds(&self, variables: &Value) -> Result<bool, ExpressionError> {
        let mut context = Context::with_env(ENV.clone());
        for (name, value) in variables.as_object().into_iter().flatten() {
            context.add_variable_from_value(name, to_cel(value));
        }
        let cause = match self.program.execute(&context) {
            Ok(cel::Value::Bool(answer)) => return Ok(answer),
            Ok(_) => "its result is not true or false".to_owned(),
            Err(ExecutionError::NoSuchKey(key)) => format!("no such key: {key}"),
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
            "math.greatest(1, 2) == 2 && [[1], [2]].flatten() == [1, 2]",
            "base64.encode(b'hi') == 'aGk='",
            "timestamp('2020-01-01T00:00:00Z') + duration('1h') > timestamp('2020-01-01T00:00:00Z')",
        ] {
            assert_eq!(evaluate(text), Ok(true), "{text}");
        }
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
