//! The input's lines are two ranges and two tags.

use weir_object::semver::{Range, Version};

pub(crate) fn run(text: &str) {
    let [first, second, tag, other_tag] = crate::lines(text);
    let Some(version) = Version::from_tag(tag) else {
        return;
    };
    let holds = |range: &str| Range::parse(range).ok().map(|it| it.contains(&version));
    if let (Some(a), Some(b)) = (holds(first), holds(second))
        && let Some(either) = holds(&format!("{first} || {second}"))
    {
        assert_eq!(either, a || b);
    }
    for (operator, expected) in [("", true), ("~", true), ("^", true), (">", false)] {
        assert_ne!(holds(&format!("{operator}{tag}")), Some(!expected));
    }
    // Without a pre-release, a bound is a plain comparison.
    if let Some(other) = Version::from_tag(other_tag).filter(|_| !tag.contains('-')) {
        assert_ne!(holds(&format!(">={other_tag}")), Some(version < other));
        assert_ne!(holds(&format!("<{other_tag}")), Some(version >= other));
        assert_ne!(holds(&format!("!={other_tag}")), Some(version == other));
    }
}
