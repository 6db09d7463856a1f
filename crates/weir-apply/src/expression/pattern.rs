//! `matches` takes Go's regular expressions, and the CEL library those of the regex crate.

use std::sync::Arc;

use cel::{Context, ExecutionError};

/// `(pattern)` gives the library's spelling of it. No text can name this function.
pub(super) const TRANSLATED: &str = "@translated";

pub(super) fn add_to(context: &mut Context<'_, '_>) {
    let translate = |pattern: Arc<String>| {
        weir_object::translate_go_pattern(&pattern)
            .map(Arc::new)
            .map_err(|error| ExecutionError::function_error("matches", error))
    };
    let _ = context.add_function(TRANSLATED, translate);
}
