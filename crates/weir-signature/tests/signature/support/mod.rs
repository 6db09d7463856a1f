//! What the tests sign with, and where they keep it.

pub(crate) mod notary;
pub(crate) mod sigstore;
pub(crate) mod store;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub(crate) use weir_e2e::signing::{authority, digest_of, in_hours, sha256};
use weir_signature::{
    Artifact, Error, Policy, Provider, Refusal, Registry, Unavailable, Verdict, Verifier, Web,
};

pub(crate) const REPOSITORY: &str = "registry.example/team/app";

pub(crate) type Outcome = Result<Verdict, Error>;

pub(crate) fn policy(provider: Provider, entries: &[(&str, &[u8])]) -> Policy {
    let entries = entries
        .iter()
        .map(|(name, it)| (name.to_string(), it.to_vec()));
    Policy {
        provider,
        secret: Some(entries.collect()),
        ..Policy::default()
    }
}

/// As Notepad and PowerShell may save `text`.
pub(crate) fn as_saved_on_windows(text: &str) -> [Vec<u8>; 2] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [marked.into_bytes(), utf16]
}

/// Answers by URL, with no connection. A URL with no answer is unreachable.
#[derive(Clone, Default)]
pub(crate) struct Sites {
    answers: Arc<Mutex<BTreeMap<String, Answer>>>,
    visited: Arc<Mutex<Vec<String>>>,
}

type Answer = Box<dyn Fn(&[u8]) -> Option<Vec<u8>> + Send>;

impl Sites {
    pub(crate) fn answer(
        &self,
        url: &str,
        with: impl Fn(&[u8]) -> Option<Vec<u8>> + Send + 'static,
    ) {
        self.answers
            .lock()
            .unwrap()
            .insert(url.into(), Box::new(with));
    }

    pub(crate) fn serve(&self, url: &str, body: Vec<u8>) {
        self.answer(url, move |_| Some(body.clone()));
    }

    /// The URLs that were asked for since the last call.
    pub(crate) fn visited(&self) -> Vec<String> {
        std::mem::take(&mut self.visited.lock().unwrap())
    }

    pub(crate) fn web(&self) -> Web {
        let sites = self.clone();
        Arc::new(move |request| {
            sites.visited.lock().unwrap().push(request.url.into());
            let answers = sites.answers.lock().unwrap();
            let answer = answers.get(request.url);
            let answer = answer.ok_or(Unavailable("connection refused".into()))?;
            Ok(answer(request.post.unwrap_or_default().1))
        })
    }
}

pub(crate) fn verify_with(
    policy: &Policy,
    registry: &dyn Registry,
    digest: &str,
    sites: &Sites,
) -> Outcome {
    let artifact = Artifact {
        repository: REPOSITORY,
        digest,
    };
    Verifier::default().verify(policy, artifact, registry, &sites.web())
}

/// Verifies, and checks that nothing but the registry was asked.
pub(crate) fn verify(policy: &Policy, registry: &dyn Registry, digest: &str) -> Outcome {
    let sites = Sites::default();
    let outcome = verify_with(policy, registry, digest, &sites);
    assert_eq!(sites.visited(), [""; 0]);
    outcome
}

#[track_caller]
pub(crate) fn signer(outcome: Outcome) -> String {
    match outcome {
        Ok(Verdict::Verified { signer, warnings }) if warnings.is_empty() => signer,
        other => panic!("not verified: {other:?}"),
    }
}

#[track_caller]
pub(crate) fn refusal(outcome: Outcome) -> Refusal {
    match outcome {
        Err(Error::Refused(mut refusals)) if refusals.len() == 1 => refusals.remove(0),
        other => panic!("not refused for one cause: {other:?}"),
    }
}

#[track_caller]
pub(crate) fn assert_refused(outcome: Outcome, cause: &str) {
    let message = refusal(outcome).to_string();
    assert!(message.contains(cause), "{message:?} lacks {cause:?}");
}

#[track_caller]
pub(crate) fn assert_unusable(outcome: Outcome, cause: &str) {
    match outcome {
        Err(Error::Policy(message)) if message.contains(cause) => {}
        other => panic!("expected a policy error with {cause:?}, got {other:?}"),
    }
}
