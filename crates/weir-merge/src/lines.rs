//! The merge of files that are not YAML: text by line, and anything else whole.

use similar::{MergeResolution, TextMerge};
use weir_yaml::FileId;

use crate::options::Prefer;
use crate::report::{Conflict, Report};
use crate::text::{LineEnd, encode_like};

pub(crate) fn merge(
    file: &str,
    versions: [Option<&[u8]>; 3],
    prefer: Option<Prefer>,
    report: &mut Report,
) -> Option<Vec<u8>> {
    let [original, updated, local] = versions;
    if original == updated || updated == local {
        return local.map(Vec::from);
    }
    let texts = versions.map(|bytes| {
        let text = weir_yaml::decode(bytes.unwrap_or_default(), FileId::default()).ok();
        text.filter(|text| !text.contains('\0'))
    });
    let plain = texts
        .each_ref()
        .map(|text| text.as_deref().map(|text| LineEnd::Lf.apply(text)));
    let unedited = original == local
        || (original.is_some() && local.is_some() && plain[0].is_some() && plain[0] == plain[2]);
    match (updated, local, &plain, &texts[2]) {
        _ if original == local => updated.map(Vec::from),
        (None, ..) if unedited => None,
        (None, ..) => {
            report.kept(file, "the file");
            local.map(Vec::from)
        }
        (_, None, ..) => {
            report.left_out(file, "the file", "");
            None
        }
        (_, Some(local), [Some(before), Some(theirs), Some(ours)], Some(written)) => {
            let merged = merge_text(file, [before, theirs, ours], written, prefer, report);
            Some(encode_like(local, &merged))
        }
        _ => {
            let values = versions.map(|bytes| Some(format!("({} bytes)", bytes?.len())));
            report.conflicts.push(conflict(file, 0, values));
            if prefer == Some(Prefer::Upstream) {
                updated
            } else {
                local
            }
            .map(Vec::from)
        }
    }
}

/// The three texts end their lines alike; `written` is the local one as it was saved.
fn merge_text(
    file: &str,
    texts: [&str; 3],
    written: &str,
    prefer: Option<Prefer>,
    report: &mut Report,
) -> String {
    let [before, theirs, ours] = texts;
    let lines =
        [before, theirs, written].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    // Such files hold a secret generator's values as often as not.
    let hidden = file.ends_with(".env") || ours.contains("kind: Secret");
    let line_end = LineEnd::of(written);
    let mut merged = String::new();
    for region in TextMerge::from_lines(before, ours, theirs).regions() {
        let ranges = [
            region.base_range(),
            region.theirs_range(),
            region.ours_range(),
        ];
        let parts = [0, 1, 2].map(|side| {
            lines[side]
                .get(ranges[side].clone())
                .unwrap_or_default()
                .concat()
        });
        if region.is_conflict() {
            let show = |part: &String| {
                Some(if hidden {
                    "(a secret value)".into()
                } else {
                    format!("{part:?}")
                })
            };
            report
                .conflicts
                .push(conflict(file, ranges[2].start, parts.each_ref().map(show)));
        }
        let upstream = region.resolution() == MergeResolution::Theirs
            || (region.is_conflict() && prefer == Some(Prefer::Upstream));
        merged += &if upstream {
            line_end.apply(&parts[1])
        } else {
            parts[2].clone()
        };
    }
    merged
}

fn conflict(file: &str, lines_before: usize, values: [Option<String>; 3]) -> Conflict {
    Conflict {
        file: file.into(),
        line: lines_before as u32 + 1,
        resource: String::new(),
        path: String::new(),
        values,
    }
}
