//! One document of one input, and the merge of its three versions.

use std::borrow::Cow;

use weir_object::{Identity, Schemas};
use weir_yaml::{Kind, Node, ParseOptions};

use crate::comments;
use crate::data::Equality;
use crate::fields::{self, is_sealed};
use crate::guide::{Guide, is_kustomization};
use crate::options::{Options, Side};
use crate::report::{Conflict, Error, Flaw, Report};
use crate::rewrite::{Documents, rewrite};
use crate::stream::Piece;
use crate::syntax::Syntax;
use crate::text::LineEnd;

const IDENTITY_COMMENT: &str = "kpt-merge:";
/// kpt writes this, and the comment above, into every copy that it fetches.
const KPT_ANNOTATION: &str = "internal.kpt.dev/upstream-identifier";

pub(crate) struct Resource<'a> {
    pub(crate) file: &'a str,
    pub(crate) piece: &'a Piece<'a>,
    pub(crate) syntax: &'a Syntax<'a>,
    /// Its names without the version, if it is a Kubernetes object.
    pub(crate) declared: Option<Identity<'a>>,
    /// The same, with the namespace and name from its `# kpt-merge:` comment if it has one.
    pub(crate) tracked: Option<Identity<'a>>,
}

fn identity_comment(comment: &str) -> Option<(&str, &str)> {
    let names = comment
        .trim()
        .strip_prefix('#')?
        .trim_start()
        .strip_prefix(IDENTITY_COMMENT)?;
    names.split_whitespace().next()?.split_once('/')
}

/// Whether it is a `kustomization.yaml` or a `Kptfile`, whose name is optional or the owner's choice.
fn describes_its_folder(id: &Identity<'_>) -> bool {
    is_kustomization(id) || (id.group, id.kind) == ("kpt.dev", "Kptfile")
}

impl<'a> Resource<'a> {
    pub(crate) fn new(file: &'a str, piece: &'a Piece<'a>, syntax: &'a Syntax<'a>) -> Self {
        let declared = syntax
            .data()
            .map(Identity::of)
            .filter(|id| !id.kind.is_empty() && !id.name.is_empty() && !describes_its_folder(id));
        let declared = declared.map(|id| Identity { version: "", ..id });
        let renamed = || {
            let (namespace, name) = identity_comment(syntax.metadata_note)?;
            Some(Identity {
                namespace,
                name,
                ..declared?
            })
        };
        Self {
            file,
            piece,
            syntax,
            declared,
            tracked: renamed().or(declared),
        }
    }

    pub(crate) fn has_identity_comment(&self) -> bool {
        identity_comment(self.syntax.metadata_note).is_some()
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.syntax.text.trim().is_empty()
    }

    /// Whether it is one scalar, which is what YAML makes of text that is not YAML.
    pub(crate) fn is_prose(&self) -> bool {
        self.syntax
            .data()
            .is_some_and(|data| data.kind() == Kind::Scalar && !data.is_null())
    }

    pub(crate) fn describe(&self) -> String {
        self.declared.map_or_else(
            || format!("the document at line {}", self.piece.line),
            |id| id.to_string(),
        )
    }

    pub(crate) fn error(&self, side: Side, flaw: Flaw) -> Error {
        Error::Input {
            side,
            file: self.file.into(),
            line: self.piece.line,
            flaw,
        }
    }

    /// Whether its data or comments differ from those of `original`, but for kpt's bookkeeping.
    pub(crate) fn is_edit_of(&self, original: &Self, equality: Equality) -> bool {
        let comments = |resource: &Self| {
            resource
                .syntax
                .all_comments()
                .filter(|comment| identity_comment(comment).is_none())
        };
        let [ours, theirs] =
            [self, original].map(|resource| resource.syntax.data().map(without_bookkeeping));
        !equality.same_or_both_absent(ours.as_ref(), theirs.as_ref())
            || !comments(self).eq(comments(original))
            || (self.piece.separator.contains('#')
                && self.piece.separator.trim() != original.piece.separator.trim())
    }
}

fn without_bookkeeping(object: &Node) -> Node {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata")
        && let Some(annotations) = metadata.get_mut("annotations")
        && annotations.remove(KPT_ANNOTATION).is_some()
        && annotations.is_void()
    {
        metadata.remove("annotations");
    }
    object
}

/// What every document's merge shares.
pub(crate) struct Context<'a> {
    pub(crate) options: &'a Options,
    pub(crate) parsing: ParseOptions,
    pub(crate) schemas: Schemas,
    /// Stands in for an original that is absent.
    pub(crate) nothing: &'a Syntax<'a>,
}

impl<'a> Context<'a> {
    /// The text that a document becomes, if it is to be in the result.
    pub(crate) fn merge(
        &self,
        versions: [Option<&Resource<'a>>; 3],
        report: &mut Report,
    ) -> Result<Option<Cow<'a, str>>, Error> {
        let equality = Equality::new(self.options);
        let text = |resource: &Resource<'a>| Some(resource.syntax.text.into());
        Ok(match versions {
            [original, Some(updated), Some(local)] => {
                Some(self.merge_texts(original, updated, local, report)?)
            }
            [None, None, Some(only)] | [None, Some(only), None] => text(only),
            [Some(original), None, Some(local)] if local.is_edit_of(original, equality) => {
                if local.syntax.root.is_some() {
                    report.kept(local.file, &local.describe());
                }
                text(local)
            }
            [Some(original), Some(updated), None] => {
                if !equality.same_or_both_absent(original.syntax.data(), updated.syntax.data()) {
                    let hint = |id: Identity<'_>| {
                        format!(
                            "; if it was renamed, put `# kpt-merge: {}/{}` after its `metadata:`",
                            id.namespace, id.name
                        )
                    };
                    report.left_out(
                        updated.file,
                        &updated.describe(),
                        &original.tracked.map(hint).unwrap_or_default(),
                    );
                }
                None
            }
            _ => None,
        })
    }

    fn merge_texts(
        &self,
        original: Option<&Resource<'a>>,
        updated: &Resource<'a>,
        local: &Resource<'a>,
        report: &mut Report,
    ) -> Result<Cow<'a, str>, Error> {
        let equality = Equality::new(self.options);
        let syntaxes = [
            original.map_or(self.nothing, |original| original.syntax),
            updated.syntax,
            local.syntax,
        ];
        let [before, theirs, ours] = syntaxes.map(|syntax| syntax.text);
        if before == theirs || theirs == ours {
            return Ok(ours.into());
        }
        let adopt = |text: &str| LineEnd::of(ours).apply(text);
        let (Some(their_data), Some(our_data)) = (updated.syntax.data(), local.syntax.data())
        else {
            let line_end = LineEnd::of(ours);
            return Ok(comments::merge_lines(before, theirs, ours, |line| {
                line_end.apply(line)
            }));
        };
        let guide = match local.file.rsplit('/').next() {
            Some("kustomization.yaml" | "kustomization.yml" | "Kustomization")
                if local.declared.is_none() =>
            {
                Guide::Kustomization
            }
            _ => Guide::of(their_data, &self.schemas),
        };
        let (merged, conflicts) = fields::merge(
            syntaxes[0].data(),
            their_data,
            our_data,
            guide,
            self.options,
        );
        report
            .conflicts
            .extend(conflicts.into_iter().map(|conflict| Conflict {
                file: local.file.into(),
                line: local.piece.line + conflict.line.saturating_sub(1),
                resource: local.declared.map(|id| id.to_string()).unwrap_or_default(),
                ..conflict
            }));
        if is_sealed(&merged) {
            return Ok(if equality.same(&merged, our_data) {
                ours.into()
            } else {
                adopt(theirs).into()
            });
        }
        let reread = syntaxes.map(|syntax| {
            syntax
                .is_bare
                .then(|| Syntax::parse(syntax.text, &self.parsing).ok())
                .flatten()
        });
        let full = |side: usize| reread[side].as_ref().unwrap_or(syntaxes[side]);
        let documents = Documents {
            original: full(0),
            updated: full(1),
            local: full(2),
        };
        let text = rewrite(documents, &merged, guide, equality, &self.parsing);
        Ok(text
            .ok_or_else(|| local.error(Side::Local, Flaw::Layout))?
            .into())
    }
}
