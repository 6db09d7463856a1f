use weir_object::semver::{Range, Version};

#[test]
fn each_reader_takes_its_own_spellings() {
    // The text, what it means, and whether it is a tag and strict.
    for (text, meaning, is_tag, is_strict) in [
        ("1.2.3-rc.1+a-b.07", Some("1.2.3-rc.1+a-b.07"), true, true),
        ("1.2.3-0a--", Some("1.2.3-0a--"), true, true),
        ("v1.2.3", Some("1.2.3"), true, false),
        ("2024.01.5", Some("2024.1.5"), true, false),
        ("v1.2-rc", Some("1.2.0-rc"), false, false),
        ("1", Some("1.0.0"), false, false),
        ("", None, false, false),
        ("1.2.x", None, false, false),
        ("1..3", None, false, false),
        ("1.2.3.4", None, false, false),
        ("1.2.3-01", None, false, false),
        ("1.2.3-", None, false, false),
        ("1.2.3+a_b", None, false, false),
        ("V1.2.3", None, false, false),
        ("1.2.3\n", None, false, false),
        ("1.2.99999999999999999999", None, false, false),
    ] {
        let read = Version::parse(text).ok().map(|it| it.to_string());
        assert_eq!(read.as_deref(), meaning, "{text}");
        assert_eq!(Version::from_tag(text).is_some(), is_tag, "{text}");
        assert_eq!(Version::parse_strict(text).is_ok(), is_strict, "{text}");
    }
}

#[test]
fn versions_are_ordered_by_precedence() {
    let rising = "0.9 1.0.0-2 1.0.0-10 1.0.0-a 1.0.0-a.1 1.0.0-a.b 1.0.0-b 1 1.0.9 1.0.10";
    let versions: Vec<_> = rising.split(' ').flat_map(Version::parse).collect();
    assert_eq!(versions.len(), 10);
    assert!(versions.is_sorted_by(|a, b| a < b));
    assert_eq!(Version::parse("1.2.0+a"), Version::parse("v1.2+b"));
}

#[test]
fn metadata_can_be_replaced() {
    let with = |metadata| Version::parse("v1.2-rc+old")?.with_metadata(metadata);
    assert_eq!(with("0a1b.2").unwrap().to_string(), "1.2.0-rc+0a1b.2");
    assert_eq!(with("").unwrap().to_string(), "1.2.0-rc");
    assert!(with("a/b").is_err());
}

#[test]
fn a_range_holds_what_helm_says() {
    for (range, inside, outside) in [
        ("*", "0.0.0", "1.0.0-rc"),
        (">=1.19-0", "v1.30.2-eks-1552ad0", "1.18.9"),
        (">= 1.2, < 2", "1.9", "2"),
        ("1.2.x", "1.2.9", "1.3.0"),
        ("~1.2.3", "1.2.9", "1.3.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        ("1.1 - 1.2", "1.2.9", "1.3.0"),
        ("!=1.2", "1.3.0", "1.2.9"),
        ("1 || >=2.0.0-0", "2.1.0-rc", "1.1.0-rc"),
    ] {
        let holds = |text| {
            Range::parse(range)
                .unwrap()
                .contains(&Version::parse(text).unwrap())
        };
        assert!(holds(inside) && !holds(outside), "{range}");
    }
    for text in ["", "latest", ">=", "1 ||", "1.x.y", "1.2.3.4"] {
        assert!(Range::parse(text).is_err(), "{text}");
    }
}
