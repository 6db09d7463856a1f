//! JSON as Go prints it: indented with tabs, and with HTML's special characters escaped.

use crate::Problem;
use crate::tree::{Item, Value};

pub(super) fn write(items: &[Item]) -> Result<String, Problem> {
    let mut output = String::new();
    collection(items, true, 0, &mut output)?;
    Ok(output + "\n")
}

fn collection(
    items: &[Item],
    keyed: bool,
    depth: usize,
    output: &mut String,
) -> Result<(), Problem> {
    let new_line = |depth| format!("\n{}", "\t".repeat(depth));
    output.push(if keyed { '{' } else { '[' });
    let mut separator = "";
    for entry in items.iter().filter_map(Item::entry) {
        *output += separator;
        *output += &new_line(depth + 1);
        separator = ",";
        if keyed {
            *output += &(string(&entry.key) + ": ");
        }
        match &entry.value {
            Value::Map(items) => collection(items, true, depth + 1, output)?,
            Value::List(items) => collection(items, false, depth + 1, output)?,
            Value::Null => *output += "null",
            Value::Bool(flag) => *output += &flag.to_string(),
            Value::Int(number) => *output += &number.to_string(),
            Value::Float(number) => *output += &float(*number)?,
            text => *output += &string(&String::from_utf8_lossy(&text.to_text())),
        }
    }
    if !separator.is_empty() {
        *output += &new_line(depth);
    }
    output.push(if keyed { '}' } else { ']' });
    Ok(())
}

fn string(text: &str) -> String {
    let escaped = ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter();
    escaped.fold(serde_json::Value::from(text).to_string(), |json, c| {
        json.replace(c, &format!("\\u{:04x}", u32::from(c)))
    })
}

pub(crate) fn float(number: f64) -> Result<String, Problem> {
    match number.abs() {
        size if !size.is_finite() => Err(Problem::Unrepresentable("JSON")),
        1e21.. => Ok(format!("{number:e}").replace('e', "e+")),
        0.0 | 1e-6.. => Ok(number.to_string()),
        _ => Ok(format!("{number:e}")),
    }
}
