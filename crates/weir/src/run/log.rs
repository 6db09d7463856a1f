//! Log lines on standard error, as JSON that `flux logs` can read, or as text.

use std::fmt;
use std::io::IsTerminal;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormattedFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Encoding {
    Json,
    Console,
}

pub(super) fn init(level: Level, encoding: Encoding) {
    // Libraries stay silent at every level, since they log the bodies of requests and replies.
    let only_weir = Targets::new().with_target("weir", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let colour = std::io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let lines = match encoding {
        Encoding::Json => lines
            .fmt_fields(JsonFields::new())
            .event_format(FluxJson)
            .boxed(),
        Encoding::Console => lines.with_target(false).with_ansi(colour).boxed(),
    };
    tracing_subscriber::registry()
        .with(lines.with_filter(only_weir))
        .init();
}

/// One flat object, with Flux's names for the time, the level and the message.
struct FluxJson;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for FluxJson {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut line = Line(Map::new());
        line.0.insert(
            "level".into(),
            event.metadata().level().as_str().to_lowercase().into(),
        );
        line.0
            .insert("ts".into(), format!("{:.3}", Timestamp::now()).into());
        for span in context.event_scope().into_iter().flatten() {
            if let Some(fields) = span.extensions().get::<FormattedFields<JsonFields>>() {
                line.0
                    .extend(serde_json::from_str::<Map<_, _>>(fields).unwrap_or_default());
            }
        }
        event.record(&mut line);
        writeln!(writer, "{}", Value::Object(line.0))
    }
}

struct Line(Map<String, Value>);

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        let name = if field.name() == "message" {
            "msg"
        } else {
            field.name()
        };
        self.0.insert(name.into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
