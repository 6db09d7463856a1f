//! What the CEL library leaves to its user: finding variables, and a way to stop a loop.

use std::collections::BTreeSet;

use cel::common::ast::operators::CONDITIONAL;
use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, MapExpr, StructExpr};

/// The function that is called before each loop. No text can name it.
pub(super) const CHECKPOINT: &str = "@checkpoint";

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

/// Puts a checkpoint before every loop, and returns the variables that the expression reads.
pub(super) fn prepare(node: &mut IdedExpr) -> BTreeSet<String> {
    let children: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Ident(name) if !PREDEFINED.contains(&name.as_str()) => return [name.clone()].into(),
        Expr::Comprehension(each) => {
            let body = [&mut each.loop_cond, &mut each.loop_step, &mut each.result];
            let mut variables: BTreeSet<_> = body.into_iter().flat_map(prepare).collect();
            variables.retain(|name| ![&each.iter_var, &each.accu_var].contains(&name));
            variables.extend(
                [&mut each.iter_range, &mut each.accu_init]
                    .into_iter()
                    .flat_map(prepare),
            );
            let range = std::mem::take(&mut each.iter_range);
            each.iter_range = call(
                CONDITIONAL,
                vec![
                    call(CHECKPOINT, Vec::new()),
                    range,
                    call(CHECKPOINT, Vec::new()),
                ],
            );
            return variables;
        }
        Expr::Call(call) => call
            .target
            .as_deref_mut()
            .into_iter()
            .chain(&mut call.args)
            .collect(),
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Map(MapExpr { entries }) | Expr::Struct(StructExpr { entries, .. }) => entries
            .iter_mut()
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(pair) => vec![&mut pair.key, &mut pair.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    };
    children.into_iter().flat_map(prepare).collect()
}

fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    let expr = Expr::Call(CallExpr {
        func_name: function.to_owned(),
        target: None,
        args,
    });
    IdedExpr { id: 0, expr }
}
