//! What the CEL library leaves to its user: finding variables, and places at which to count its cost.

use std::collections::BTreeSet;

use cel::common::ast::operators::{
    CONDITIONAL, INDEX, LOGICAL_AND, LOGICAL_OR, NOT_STRICTLY_FALSE, OPT_INDEX, OPT_SELECT,
};
use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, MapExpr, StructExpr};

use super::budget::{COPIED, FACTOR, PATTERN, PRODUCT, SPLIT};
use super::pattern::TRANSLATED;

/// Identifiers that are types, or prefixes of functions.
const PREDEFINED: [&str; 16] = [
    "base64",
    "bool",
    "bytes",
    "double",
    "google",
    "int",
    "list",
    "map",
    "null_type",
    "optional",
    "optional_type",
    "sets",
    "string",
    "strings",
    "type",
    "uint",
];

/// Makes the expression spend its [budget](super::budget), and returns the variables that it reads.
pub(super) fn prepare(node: &mut IdedExpr) -> BTreeSet<String> {
    let children: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Ident(name) if !PREDEFINED.contains(&name.as_str()) => return [name.clone()].into(),
        Expr::Comprehension(each) => {
            let body = [&mut each.loop_cond, &mut each.loop_step, &mut each.result];
            let mut variables: BTreeSet<_> = body.into_iter().flat_map(prepare).collect();
            variables.retain(|name| ![&each.iter_var, &each.accu_var].contains(&name));
            for start in [&mut each.iter_range, &mut each.accu_init] {
                variables.extend(prepare(start));
                // The library knows `all` and `exists` by their first values.
                if !matches!(start.expr, Expr::Literal(_)) {
                    wrap(start, COPIED, None);
                }
            }
            return variables;
        }
        Expr::Call(call) => {
            let operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
            let variables = operands.flat_map(prepare).collect();
            count_operands(call, node.id as i64);
            return variables;
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Select(select) => return prepare(&mut select.operand),
        Expr::Map(MapExpr { entries }) | Expr::Struct(StructExpr { entries, .. }) => entries
            .iter_mut()
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(pair) => vec![&mut pair.key, &mut pair.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    };
    let counted = |child: &mut IdedExpr| {
        let variables = prepare(child);
        wrap(child, COPIED, None);
        variables
    };
    children.into_iter().flat_map(counted).collect()
}

fn count_operands(call: &mut CallExpr, site: i64) {
    let name = call.func_name.as_str();
    // A loop may give its variable such a name, so the function must belong to the namespace too.
    let is_namespace = |node: &IdedExpr| match &node.expr {
        Expr::Ident(prefix) => matches!(
            (prefix.as_str(), name),
            ("base64", "encode" | "decode")
                | ("optional", "of" | "ofNonZeroValue" | "none" | "unwrap")
                | ("sets", "contains" | "equivalent" | "intersects")
                | ("strings", "quote")
        ),
        _ => false,
    };
    // A loop's own step keeps its shape, by which the library knows to append in place.
    let is_step = matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
    if is_step
        || [
            CONDITIONAL,
            LOGICAL_AND,
            LOGICAL_OR,
            NOT_STRICTLY_FALSE,
            OPT_SELECT,
        ]
        .contains(&name)
    {
        return;
    }
    // They are in the order of evaluation.
    let mut operands: Vec<_> = call.args.iter_mut().collect();
    let arguments = operands.len();
    operands.extend(
        call.target
            .as_deref_mut()
            .filter(|target| !is_namespace(target)),
    );
    let is_method = operands.len() > arguments;
    match (name, &mut operands[..]) {
        (INDEX | OPT_INDEX, [_, key]) => wrap(key, COPIED, None),
        ("split", [.., text]) => wrap(text, SPLIT, None),
        _ => operands
            .iter_mut()
            .for_each(|operand| wrap(operand, COPIED, None)),
    }
    if let ("matches", [first, second]) = (name, &mut operands[..]) {
        wrap(if is_method { first } else { second }, PATTERN, None);
    }
    // What these make, or the time that they take, is the product of two operands.
    let (first, last) = match (name, &mut operands[..]) {
        ("replace", [_, first, .., last])
        | ("join" | "indexOf" | "lastIndexOf" | "matches", [first, .., last]) => (first, last),
        ("contains" | "equivalent" | "intersects", [first, last]) if !is_method => (first, last),
        _ => return,
    };
    wrap(first, FACTOR, Some(site));
    wrap(last, PRODUCT, Some(site));
    if name == "matches" {
        wrap(if is_method { first } else { last }, TRANSLATED, None);
    }
}

fn wrap(node: &mut IdedExpr, function: &str, site: Option<i64>) {
    let site = site.map(|site| IdedExpr {
        id: 0,
        expr: Expr::Literal(LiteralValue::Int(site.into())),
    });
    node.expr = Expr::Call(CallExpr {
        func_name: function.to_owned(),
        target: None,
        args: [std::mem::take(node)].into_iter().chain(site).collect(),
    });
}
