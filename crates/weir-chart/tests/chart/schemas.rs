//! `values.schema.json`

use serde_json::{Value as Json, json};
use weir_chart::{RenderError, RenderOptions, SchemaError};

use crate::support::{Tree, app, chart_file, with_values};

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

fn with_schema(schema: &Json) -> Tree {
    app(&[("values.schema.json", &schema.to_string())])
}

fn refusal(schema: &Json, values: &str) -> SchemaError {
    match with_schema(schema).render(&with_values(values)) {
        Err(RenderError::Schema(_, error)) => error,
        other => panic!("{other:?}"),
    }
}

#[test]
fn values_pass_where_they_pass_for_helm_in_a_small_schema_and_a_large_one() {
    let of = |rule: Json| json!({"properties": {"a": rule, "unused": {"type": "string"}}});
    let with = |mut schema: Json, more: Json| {
        schema
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        schema
    };
    let definitions = json!({"definitions": {"s": {"type": "string"}, "t": {"properties": {"u": {"$anchor": "u", "const": 1}}}}});
    let with_sibling = with(
        of(json!({"$ref": "#/definitions/s", "minLength": 9, "format": "ipv4"})),
        definitions.clone(),
    );
    let bundled = json!({"$defs": {"b": {"$id": "https://example.com/b", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "null"}}}}});
    for (schema, passing, failing) in [
        (of(json!({"type": "integer"})), "a: 1.0", "a: 1.5"),
        (of(json!({"multipleOf": 0.1})), "a: 0.3", "a: 0.35"),
        (
            of(json!({"anyOf": [{"type": "string"}, {"multipleOf": 0.01}]})),
            "a: 19.99",
            "a: 19.999",
        ),
        (
            of(json!({"pattern": r"^[\w-.]+\d{$"})),
            "a: b-1{",
            "a: b-٣{",
        ),
        (
            of(json!({"patternProperties": {r"^\<": false}})),
            "a: {b: 1}",
            "a: {<b: 1}",
        ),
        (
            with(of(json!({"format": "ipv4"})), json!({"$schema": DRAFT_7})),
            "a: 1.2.3.4",
            "a: x",
        ),
        (
            with(
                with_sibling.clone(),
                json!({"$schema": "http://json-schema.org/schema#"}),
            ),
            "a: long enough",
            "a: x",
        ),
        (
            with(with_sibling, json!({"$schema": DRAFT_7})),
            "a: x",
            "a: 1",
        ),
        (with(of(json!({"$ref": "#u"})), definitions), "a: 1", "a: 2"),
        (
            with(of(json!({"$ref": "https://example.com/b"})), bundled),
            "a: [null]",
            "a: [1]",
        ),
        (
            with(
                of(json!({"$ref": "#"})),
                json!({"additionalProperties": false}),
            ),
            "a: {a: {}}",
            "a: {a: {b: 1}}",
        ),
        (
            of(json!({"prefixItems": [{"const": 1}], "items": false, "contains": {}})),
            "a: [1]",
            "a: []",
        ),
        (
            of(
                json!({"if": {"required": ["b"]}, "then": {"properties": {"b": true}}, "unevaluatedProperties": false}),
            ),
            "a: {b: 1}",
            "a: {c: 1}",
        ),
        (
            with(
                of(json!({"dependencies": {"b": ["c"]}})),
                json!({"$schema": DRAFT_7}),
            ),
            "a: {b: 1, c: 1}",
            "a: {b: 1}",
        ),
        (
            with(
                of(json!({"$ref": "urn:any:thing"})),
                json!({"required": ["a"]}),
            ),
            "a: 1",
            "b: 1",
        ),
    ] {
        assert!(with_schema(&schema).agrees_with_helm(passing), "{schema}");
        assert!(!with_schema(&schema).agrees_with_helm(failing), "{schema}");
        let large = with_schema(&with(
            schema.clone(),
            json!({"description": " ".repeat(40_000)}),
        ));
        assert!(large.render(&with_values(passing)).is_ok(), "{schema}");
        assert_eq!(
            large.render(&with_values(failing)),
            with_schema(&schema).render(&with_values(failing)),
            "{schema}"
        );
    }
    assert!(!with_schema(&of(json!({"type": "int"}))).agrees_with_helm(""));
}

#[test]
fn a_violation_names_the_path_and_not_the_value() {
    let schema = json!({"properties": {"global": {"required": ["g"]}, "list": {"items": {"pattern": r"^\d$", "maximum": 3}}}});
    let tree = app(&[
        ("charts/db/values.schema.json", &schema.to_string()),
        ("charts/db/Chart.yaml", &chart_file("db", "1.0.0")),
    ]);
    let options = with_values("db: {list: [hunter2, 4]}");
    assert_eq!(
        tree.render(&options).unwrap_err().to_string(),
        "app/charts/db/values.schema.json: the values do not meet the schema:
  db.global: missing properties 'g'
  db.list[0]: must match ^\\d$
  db.list[1]: must be at most 3"
    );
    assert!(
        tree.render(&RenderOptions {
            skip_schema_validation: true,
            ..options
        })
        .is_ok()
    );
}

#[test]
fn a_reference_reads_no_file_and_no_address() {
    let folder = Tree::of(&[("other.json", "true")]).on_disk();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let file = folder.path().join("other.json").display().to_string();
    for address in [
        format!("file://{file}"),
        file,
        format!("http://{}/a.json", server.local_addr().unwrap()),
    ] {
        assert!(
            matches!(
                refusal(&json!({"$ref": address}), ""),
                SchemaError::Outside(_)
            ),
            "{address}"
        );
        refusal(&json!({"$schema": address}), "");
    }
    assert!(server.accept().is_err());
}

#[test]
fn a_reference_outside_is_a_fault_only_if_the_values_reach_it() {
    let rules = json!({"a": {"$ref": "https://example.com/a.json"}, "b": {"minLength": 2}});
    let schema = json!({ "properties": rules });
    with_schema(&schema).render(&with_values("b: xy")).unwrap();
    assert!(matches!(
        refusal(&schema, "b: x"),
        SchemaError::Violations(_)
    ));
    assert!(matches!(refusal(&schema, "a: 1"), SchemaError::Outside(_)));
}

#[test]
fn a_schema_cannot_make_the_check_endless() {
    let chain = |count: usize, link: fn(Json) -> Json| {
        let step = |index| {
            (
                format!("d{index}"),
                link(json!({"$ref": format!("#/$defs/d{}", index + 1)})),
            )
        };
        let steps: serde_json::Map<_, _> = (0..count)
            .map(step)
            .chain([(format!("d{count}"), json!(true))])
            .collect();
        json!({"$ref": "#/$defs/d0", "$defs": steps})
    };
    let patterns: Vec<_> = (0..500).map(|_| json!({"pattern": r"\pL{900}"})).collect();
    for schema in [
        chain(60, |next| json!({"allOf": [next, next]})),
        chain(5000, |next| next),
        json!({"allOf": patterns}),
        json!({"pattern": r"^\p{L}{1,1000}$"}),
        json!({"allOf": vec![json!({"pattern": ".{1000}".repeat(8)}); 100]}),
        json!({"$id": format!("https://example.com/{}", "a".repeat(100_000))}),
    ] {
        assert!(matches!(refusal(&schema, ""), SchemaError::Limit(_)));
    }
    refusal(&json!({"$ref": "#"}), "");
}

/// A small schema goes to the validator whole, so it is the judge of what is left out of a large one.
#[test]
fn leaving_parts_of_a_large_schema_out_changes_no_verdict() {
    fn schema(dice: &mut fastrand::Rng, depth: usize) -> Json {
        let mut keywords = serde_json::Map::new();
        for _ in 0..dice.usize(..4) {
            let (choice, flag) = (dice.u8(..if depth == 0 { 7 } else { 20 }), dice.bool());
            let mut inner = || schema(dice, depth - 1);
            let (keyword, argument) = match choice {
                0 | 1 => (
                    "type",
                    if flag {
                        json!(["object", "array", "integer"])
                    } else {
                        json!("object")
                    },
                ),
                2 => ("required", json!(["a"])),
                3 => ("enum", json!([1.0, "a", {}])),
                4 => (if flag { "minimum" } else { "maximum" }, json!(1)),
                5 => (
                    "$ref",
                    json!(if flag {
                        "#/properties/a"
                    } else {
                        "#/properties/b/properties/a"
                    }),
                ),
                6 => (
                    if flag {
                        "additionalProperties"
                    } else {
                        "unevaluatedProperties"
                    },
                    json!(false),
                ),
                7..=10 => ("properties", json!({"a": inner(), "b": inner()})),
                11 => (
                    if flag {
                        "additionalProperties"
                    } else {
                        "unevaluatedProperties"
                    },
                    inner(),
                ),
                12 | 13 => (if flag { "items" } else { "unevaluatedItems" }, inner()),
                14 => (if flag { "prefixItems" } else { "allOf" }, json!([inner()])),
                15 | 16 => (
                    if flag { "anyOf" } else { "oneOf" },
                    json!([inner(), inner()]),
                ),
                17 => (if flag { "not" } else { "contains" }, inner()),
                18 => (if flag { "if" } else { "then" }, inner()),
                _ => ("patternProperties", json!({"^[ac]": inner()})),
            };
            keywords.insert(keyword.to_owned(), argument);
        }
        keywords.into()
    }
    fn value(dice: &mut fastrand::Rng, depth: usize) -> Json {
        match dice.u8(..if depth == 0 { 3 } else { 8 }) {
            0 => json!("a"),
            1 | 2 => json!(dice.u8(..3)),
            3 => (0..dice.u8(..3)).map(|_| value(dice, depth - 1)).collect(),
            _ => ["a", "b", "c"]
                .into_iter()
                .filter_map(|key| Some((key, dice.bool().then(|| value(dice, depth - 1))?)))
                .collect(),
        }
    }
    let (dice, mut passed) = (&mut fastrand::Rng::with_seed(1), 0);
    let cases = std::env::var("WEIR_CASES").map_or(500, |text| text.parse().unwrap());
    for _ in 0..cases {
        let mut whole = json!({"properties": {"a": schema(dice, 2), "b": {"properties": {"a": schema(dice, 1)}, "items": schema(dice, 2)}}});
        let options = with_values(&json!({"a": value(dice, 3), "b": value(dice, 3)}).to_string());
        let (small, shown) = (with_schema(&whole).render(&options), whole.to_string());
        whole["description"] = " ".repeat(33_000).into();
        let large = with_schema(&whole).render(&options);
        assert_eq!(
            large.is_ok(),
            small.is_ok(),
            "{shown}\n{:?}\n{large:?}\n{small:?}",
            options.values
        );
        passed += usize::from(small.is_ok());
    }
    assert!((cases / 10..cases * 9 / 10).contains(&passed), "{passed}");
}
