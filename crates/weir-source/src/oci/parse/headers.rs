//! `WWW-Authenticate` and `Link`.

use http_auth::{ChallengeParser, ChallengeRef};

/// How a registry wants a client to sign in.
#[derive(Clone, PartialEq)]
pub(crate) enum Challenge {
    Basic,
    Bearer {
        realm: String,
        service: Option<String>,
        scope: Option<String>,
    },
}

impl Challenge {
    /// The first that is Basic or Bearer.
    pub(crate) fn parse(header: &str) -> Option<Self> {
        let mut challenges = ChallengeParser::new(header).map_while(Result::ok);
        challenges.find_map(|challenge| Self::read(&challenge))
    }

    fn read(challenge: &ChallengeRef) -> Option<Self> {
        let parameter = |name: &str| {
            let mut all = challenge.params.iter();
            let (_, value) = all.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            Some(value.to_unescaped())
        };
        match &*challenge.scheme.to_ascii_lowercase() {
            "basic" => Some(Self::Basic),
            "bearer" => Some(Self::Bearer {
                realm: parameter("realm")?,
                service: parameter("service"),
                scope: parameter("scope"),
            }),
            _ => None,
        }
    }
}

/// The target of the link to the next page.
pub(crate) fn next_page(header: &str) -> Option<&str> {
    let mut links = header
        .split('<')
        .skip(1)
        .filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, rest)| rest.contains("next") || !rest.contains("rel"))?;
    Some(target)
}
