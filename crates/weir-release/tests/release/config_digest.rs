use weir_chart::{SetKind, Values};
use weir_release::{config_digest, verify_config_digest};

fn values(json: &str) -> Values {
    Values::from_json(serde_json::from_str(json).unwrap())
}

fn sha256(text: &str) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    format!("sha256:{}", hex::encode(hash))
}

#[test]
fn hashes_what_go_prints() {
    for (json, printed) in [
        ("{}", ""),
        (
            r#"{"a2": [1000000, 0.5], "a10": "yes", "B": null, "e": {}, "l": [[], [[1]]]}"#,
            "B: null\na10: \"yes\"\na2:\n- 1000000\n- 0.5\ne: {}\nl:\n- []\n- - - 1\n",
        ),
        (
            r#"{"k": [1e+19, 1e+20, -1e+19, 9.223372036854776e+18, -0.0, 0.0001, 1e-05, 999999.5, 1000000.5, 96138783600288.62]}"#,
            "k:\n- 10000000000000000000\n- 1e+20\n- -1e+19\n- 9223372036854775808\n- 0\n- 0.0001\n- 1e-05\n- 999999.5\n- 1.0000005e+06\n- 9.613878360028862e+13\n",
        ),
        (
            r#"{"k": ["", "~", "off", "0o7", "1_000", "1:30", "2024-1-2", "2024-1-2T3:4:5+24:00", "._9", ".5", "1e3", "0x"]}"#,
            "k:\n- \"\"\n- \"~\"\n- \"off\"\n- \"0o7\"\n- \"1_000\"\n- \"1:30\"\n- \"2024-1-2\"\n- \"2024-1-2T3:4:5+24:00\"\n- ._9\n- \".5\"\n- \"1e3\"\n- 0x\n",
        ),
        (
            r#"{"k": ["a: b", "a #b", "- a", " a", "@a", "it's", "a:b", "a\tb", "\u0085", "\u00e9", "\ud83d\ude00"]}"#,
            "k:\n- 'a: b'\n- 'a #b'\n- '- a'\n- ' a'\n- '@a'\n- it's\n- a:b\n- \"a\\tb\"\n- \"\\N\"\n- \u{e9}\n- \"\\U0001F600\"\n",
        ),
        (
            r#"{"k": ["a\nb", "a\n", "a\n\n", " a\nb", "a \nb", "a\r\nb"]}"#,
            "k:\n- |-\n  a\n  b\n- |\n  a\n- |+\n  a\n\n- |2-\n   a\n  b\n- \"a \\nb\"\n- \"a\\r\\nb\"\n",
        ),
        (
            r#"{"k": "one two three four five six seven eight nine ten one two three four five six seven eight nine ten end", "q": "@one two three four five six seven eight nine ten one two three four five six seven eight nine ten ", "t": "\tone two three four five six seven eight nine ten one two three four five six seven eight nine ten "}"#,
            "k: one two three four five six seven eight nine ten one two three four five six seven\n  eight nine ten end\nq: '@one two three four five six seven eight nine ten one two three four five six\n  seven eight nine ten '\nt: \"\\tone two three four five six seven eight nine ten one two three four five six\n  seven eight nine ten \"\n",
        ),
        (
            r#"{"<<": 1, "on": 2, "a\nb": 3, "kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk": 4}"#,
            "<<: 1\n? |-\n  a\n  b\n: 3\n? kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk\n: 4\n\"on\": 2\n",
        ),
        (
            r#"{"k": "a\u2028b", "m": "\ufeffa b"}"#,
            "k: 'a\u{2028}  b'\nm: \"\\uFEFF\\x61\\x20\\x62\"\n",
        ),
    ] {
        assert_eq!(config_digest(&values(json)), sha256(printed), "{json}");
    }
}

#[test]
fn an_integer_keeps_its_digits_until_it_is_stored() {
    let mut values = Values::default();
    values.set("k=9007199254740993", SetKind::Typed).unwrap();
    assert_eq!(config_digest(&values), sha256("k: 9007199254740993\n"));
    assert_eq!(
        config_digest(&values.as_stored()),
        sha256("k: 9007199254740992\n")
    );
}

#[test]
fn verifies_by_the_stored_algorithm() {
    let own =
        values(r#"{"a2": [1000000, 0.5], "a10": "yes", "B": null, "e": {}, "l": [[], [[1]]]}"#);
    for stored in [
        "sha1:6abd696f5557f10b2b4f844f1752763d7014bd78",
        "sha256:3331de66921a6f01d61c316a0c9ea258c4dc68dcc5428fa88660d81a425e52a2",
        "sha384:f002adbf13fbde9e64c2ef6f46f7b7c7ba216902852c0a42130282eca5e16f7ce495afff5fe616bacf54b56dcdce1286",
        "sha512:f2ddbd08b2fe2808d8b947343c8963232649532a613c79e4a836de8f8fffc3ba69ce11bc30352d3e008493826e93cd8200cbb567ab530c2495b38c1abc8fe439",
        "blake3:bdc484cda8094ae1b58af0457dbbcce970e4edabffbbd45a0c7d9162c8569fb7",
    ] {
        assert!(verify_config_digest(&own, stored), "{stored}");
        assert!(!verify_config_digest(&values("{}"), stored), "{stored}");
    }
    for stored in ["", "sha256:", "md5:00"] {
        assert!(!verify_config_digest(&own, stored));
    }
}
