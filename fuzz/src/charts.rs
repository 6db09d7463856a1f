//! Charts: templates, `--set`, values files and packages.

use std::time::{Duration, SystemTime};

use weir_chart::{Chart, Limits, SetKind, Values};
use weir_template::{Cause, Host, ReadOptions, Run, Template, Value, read_yaml, read_yaml_slowly};

/// Gives each run the same time, and no randomness.
struct Still;

impl Host for Still {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }

    fn fill_random(&self, _: &mut [u8]) -> Result<(), String> {
        Err("no randomness".to_owned())
    }
}

/// A template prints the same whether or not it is traced, and each line has an origin in it.
pub(crate) fn template(input: &[u8]) {
    let lines = |text: &[u8]| 1..=text.split(|byte| *byte == b'\n').count();
    let template = match Template::parse(input.to_vec().into(), "t") {
        Ok(template) => template,
        Err(error) => return assert!(lines(input).contains(&error.place.line)),
    };
    let limits = weir_template::Limits {
        steps: 100_000,
        memory: 4 << 20,
        output: 64 << 10,
        depth: 50,
        time: Duration::MAX,
    };
    let [plain, traced] = [false, true].map(|is_traced| {
        let mut run = Run::new(&Still, limits);
        let data = Value::from_json(
            &serde_json::json!({"a": {"b": [1, "c", null]}, "n": 1.5, "s": "x\ny"}),
        );
        run.add("t", &template).map_err(Cause::Limit)?;
        if is_traced {
            run.trace(".Values", &data);
        }
        run.execute("t", data).map_err(|error| error.cause.clone())
    });
    match (plain, traced) {
        (Err(Cause::Limit(_)), _) | (_, Err(Cause::Limit(_))) => {}
        (Ok(plain), Ok(traced)) => {
            assert_eq!(plain.text, traced.text);
            assert!(traced.text.is_empty() || traced.origins.len() == *lines(&traced.text).end());
            assert!(
                traced
                    .origins
                    .iter()
                    .all(|origin| lines(input).contains(&origin.place.line))
            );
        }
        (plain, traced) => assert_eq!(plain.err(), traced.err()),
    }
}

/// A refusal changes nothing, and any text can be set by escaping it.
pub(crate) fn set(text: &str) {
    for kind in [
        SetKind::Typed,
        SetKind::Text,
        SetKind::Json,
        SetKind::Literal,
    ] {
        let mut values = Values::default();
        assert!(values.set(text, kind).is_ok() || values == Values::default());
    }
    let escaped: String = text.chars().flat_map(|c| ['\\', c]).collect();
    let mut values = Values::default();
    values
        .set(&format!("k{escaped}={escaped}"), SetKind::Text)
        .expect("escaped text");
    assert_eq!(values.as_json()[&format!("k{text}")], text);
}

/// The quick reader agrees with the parser.
pub(crate) fn values(text: &str) {
    let data = |value: Value| value.to_json();
    let expected = read_yaml_slowly(text, ReadOptions::default()).map(data);
    assert_eq!(read_yaml(text, ReadOptions::default()).map(data), expected);
    assert_eq!(
        read_yaml(
            text,
            ReadOptions {
                depth: 0,
                ..ReadOptions::default()
            }
        )
        .is_ok(),
        expected.is_ok()
    );
}

/// The input is a tar. A chart that loads and packs loads again.
pub(crate) fn package(input: &[u8]) {
    let limits = Limits {
        package: 1 << 20,
        file: 1 << 16,
        unpacked: 1 << 20,
    };
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut zipped, input).expect("memory");
    let chart = Chart::from_package(&zipped.finish().expect("memory"), limits);
    if let Ok(Ok(packed)) = chart.map(|chart| chart.pack()) {
        Chart::from_package(&packed, limits).expect("a packed chart");
    }
}
