//! The merge of whole inputs: which files are YAML, and which file each document goes to.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use weir_object::Schemas;
use weir_yaml::{ParseOptions, Problem};

use crate::data::weave;
use crate::lines;
use crate::matching::{self, Versions};
use crate::merged::Merged;
use crate::options::{Options, Side, Tree};
use crate::report::{Error, Flaw, Report};
use crate::resource::{Context, Resource};
use crate::stream::{self, Piece, Stream, starts_with_marker};
use crate::syntax::{Flawed, Syntax};
use crate::text::LineEnd;

const SIDES: [Side; 3] = [Side::Original, Side::Updated, Side::Local];

type ByFile<'a, T> = [BTreeMap<&'a str, T>; 3];

fn is_yaml(file: &str) -> bool {
    let name = file.rsplit('/').next().unwrap_or(file).to_ascii_lowercase();
    matches!(name.as_str(), "" | "kptfile" | "kustomization")
        || [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| name.ends_with(ending))
}

pub(crate) fn merge(inputs: &ByFile<'_, &[u8]>, options: &Options) -> Result<Merged<Tree>, Error> {
    let parsing = ParseOptions {
        limits: options.limits,
        ..Default::default()
    };
    let versions = |file: &str| inputs.each_ref().map(|side| side.get(file).copied());
    let mut unreadable = Unreadable::default();
    let streams: ByFile<'_, Stream<'_>> = unreadable.sift(inputs, |file, bytes| {
        is_yaml(file).then(|| Stream::decode(bytes, &parsing))
    });
    let pieces = unreadable.sift(&streams, |_, stream| Some(stream.pieces(&parsing)));
    let parsed = parse_each_once(&pieces, &parsing);
    let mut resources =
        [0, 1, 2].map(|side| unreadable.resources(SIDES[side], &pieces[side], &parsed));
    let mut by_line = unreadable.tolerate(versions)?;
    by_line.extend(
        resources[0]
            .iter()
            .filter(|resource| resource.is_prose())
            .map(|resource| resource.file.to_owned()),
    );
    matching::refuse_strangers(&resources)?;
    for (side, resources) in SIDES.into_iter().zip(&mut resources) {
        resources.retain(|resource| !by_line.contains(resource.file));
        matching::refuse_duplicates(side, resources, |file| {
            versions(file)[0] != versions(file)[1]
        })?;
    }

    let nothing = Syntax::default();
    let context = Context {
        options,
        parsing,
        schemas: schemas(&resources, options),
        nothing: &nothing,
    };
    let mut report = Report::default();
    let mut layout = Layout::new(&resources);
    matching::warn_of_mishaps(&resources, &layout.rows, &mut report);
    let merged: Vec<_> = (0..layout.rows.len())
        .into_par_iter()
        .map(|row| {
            let mut report = Report::default();
            (context.merge(layout.versions(row), &mut report), report)
        })
        .collect();
    for (text, found) in merged {
        layout.texts.push(text?);
        report.conflicts.extend(found.conflicts);
        report.warnings.extend(found.warnings);
    }

    let (mut result, mut placed) = (Tree::new(), layout.by_file());
    for file in inputs
        .iter()
        .flat_map(BTreeMap::keys)
        .collect::<BTreeSet<_>>()
    {
        let bytes = if is_yaml(file) && !by_line.contains(*file) {
            let [original, updated, local] = versions(file).map(|version| version.is_some());
            let stays = if original == updated { local } else { updated };
            layout.file(
                file,
                &placed.remove(file).unwrap_or_default(),
                stays,
                &streams,
                &parsing,
            )
        } else {
            lines::merge(file, versions(file), options.prefer, &mut report)
        };
        result.extend(bytes.map(|bytes| (file.to_string(), bytes)));
    }
    // Freeing the trees on one thread would take a fifth of the run.
    parsed.into_par_iter().for_each(drop);
    report
        .conflicts
        .sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    if options.prefer.is_none() && !report.conflicts.is_empty() {
        return Err(Error::Conflicts(report.conflicts));
    }
    Ok(Merged {
        result,
        settled: report.conflicts,
        warnings: report.warnings,
    })
}

/// Most documents are the same in two inputs or all three. One that upstream left as it was will
/// hardly need an edit.
fn parse_each_once<'a>(
    pieces: &'a ByFile<'_, Vec<Piece<'_>>>,
    parsing: &ParseOptions,
) -> HashMap<&'a str, Result<Syntax<'a>, Flawed>> {
    let mut bodies: HashMap<&str, [bool; 3]> = HashMap::default();
    for (side, files) in pieces.iter().enumerate() {
        for piece in files.values().flatten() {
            bodies.entry(&piece.body).or_default()[side] = true;
        }
    }
    let parse = |(body, [original, updated, _]): (&'a str, [bool; 3])| {
        let syntax = Syntax::parse(body, parsing);
        (
            body,
            if original && updated {
                syntax.map(Syntax::bare)
            } else {
                syntax
            },
        )
    };
    bodies.into_par_iter().map(parse).collect()
}

fn schemas(resources: &[Vec<Resource<'_>>; 3], options: &Options) -> Schemas {
    let [original, updated, local] = resources;
    let objects = || {
        updated
            .iter()
            .chain(local)
            .chain(original)
            .filter_map(|resource| resource.syntax.data())
    };
    let listed = objects()
        .filter_map(|object| object.get("items"))
        .flat_map(|items| items.items());
    Schemas::builtin().or(Schemas::from_crds(
        options.crds.iter().chain(objects()).chain(listed),
    ))
}

/// The first error in each file that is named like YAML but is not.
#[derive(Default)]
struct Unreadable(BTreeMap<String, Error>);

impl Unreadable {
    fn record(&mut self, side: Side, file: &str, (line, flaw): Flawed) {
        self.0.entry(file.into()).or_insert(Error::Input {
            side,
            file: file.into(),
            line,
            flaw,
        });
    }

    /// Takes the files that `step` accepts through it.
    fn sift<'a, 'f, T, R>(
        &mut self,
        files: &'a ByFile<'f, T>,
        step: impl Fn(&str, &'a T) -> Option<Result<R, weir_yaml::Error>>,
    ) -> ByFile<'f, R> {
        let mut sifted: ByFile<'f, R> = Default::default();
        for (side, files) in files.iter().enumerate() {
            for (file, input) in files {
                match step(file, input) {
                    Some(Ok(output)) => drop(sifted[side].insert(file, output)),
                    Some(Err(error)) => {
                        self.record(SIDES[side], file, (error.at.line, error.problem.into()))
                    }
                    None => {}
                }
            }
        }
        sifted
    }

    fn resources<'a>(
        &mut self,
        side: Side,
        files: &'a BTreeMap<&'a str, Vec<Piece<'a>>>,
        parsed: &'a HashMap<&str, Result<Syntax<'a>, Flawed>>,
    ) -> Vec<Resource<'a>> {
        let mut resources = Vec::new();
        for (file, piece) in files
            .iter()
            .flat_map(|(file, pieces)| pieces.iter().map(move |piece| (*file, piece)))
        {
            match &parsed[&*piece.body] {
                Ok(syntax) => resources.push(Resource::new(file, piece, syntax)),
                Err((line, flaw)) => {
                    let (lines_before, mut flaw) = (piece.line - 1, flaw.clone());
                    if let Flaw::Yaml(
                        Problem::DuplicateKey { first: other, .. }
                        | Problem::Unfinished { line: other, .. },
                    ) = &mut flaw
                    {
                        *other += lines_before;
                    }
                    self.record(side, file, (lines_before + line, flaw));
                }
            }
        }
        resources
    }

    /// The files to merge as plain text: templates, and those of a folder that nobody changed. Any
    /// other could hide a resource, which would then seem to have been deleted.
    fn tolerate<'b>(
        self,
        versions: impl Fn(&str) -> [Option<&'b [u8]>; 3],
    ) -> Result<HashSet<String>, Error> {
        let check = |(file, error): (String, Error)| {
            let [original, updated, local] = versions(&file);
            let untouched =
                !file.is_empty() && original == updated && (local.is_none() || local == original);
            // If the original is sound, it is an edit that broke the file.
            let always_broken = original.is_none()
                || matches!(
                    error,
                    Error::Input {
                        side: Side::Original,
                        ..
                    }
                );
            let braces = original
                .or(updated)
                .or(local)
                .is_some_and(|bytes| bytes.windows(2).any(|pair| pair == b"{{"));
            if untouched || (always_broken && braces) {
                Ok(file)
            } else {
                Err(error)
            }
        };
        self.0.into_iter().map(check).collect()
    }
}

/// The merged documents, and where they go.
struct Layout<'r, 'a> {
    resources: &'r [Vec<Resource<'a>>; 3],
    rows: Vec<Versions>,
    /// For each row, its text if it is in the result.
    texts: Vec<Option<Cow<'a, str>>>,
}

impl<'r, 'a> Layout<'r, 'a> {
    fn new(resources: &'r [Vec<Resource<'a>>; 3]) -> Self {
        Self {
            resources,
            rows: matching::rows(resources),
            texts: Vec::new(),
        }
    }

    fn versions(&self, row: usize) -> [Option<&'r Resource<'a>>; 3] {
        [0, 1, 2].map(|side| self.rows[row][side].map(|at| &self.resources[side][at]))
    }

    /// The rows in each file. A document follows an upstream move, unless it moved locally too.
    fn by_file(&self) -> HashMap<&'a str, Vec<usize>> {
        let mut files: HashMap<_, Vec<_>> = HashMap::default();
        for row in (0..self.rows.len()).filter(|row| self.texts[*row].is_some()) {
            let [original, updated, local] = self
                .versions(row)
                .map(|version| version.map(|resource| resource.file));
            let file = if original == local {
                updated.or(local)
            } else {
                local.or(updated)
            };
            files.entry(file.unwrap_or_default()).or_default().push(row);
        }
        files
    }

    /// The bytes of `file`, which holds `rows`. One with no data left goes, unless it `stays`.
    fn file(
        &self,
        file: &str,
        rows: &[usize],
        stays: bool,
        streams: &ByFile<'_, Stream<'_>>,
        parsing: &ParseOptions,
    ) -> Option<Vec<u8>> {
        let standing = |row: &usize| self.versions(*row)[2].or(self.versions(*row)[1]);
        let worth_keeping = |row: &usize| {
            standing(row).is_some_and(|resource| {
                resource.syntax.root.is_some()
                    || (self.rows[*row][2].is_some() && !resource.is_blank())
            })
        };
        if !stays && !rows.iter().any(worth_keeping) {
            return None;
        }
        let in_order = |side: usize| {
            let here = |row: &usize| {
                self.versions(*row)[side].is_some_and(|resource| resource.file == file)
            };
            let mut rows: Vec<usize> = rows.iter().copied().filter(here).collect();
            rows.sort_by_key(|row| self.rows[*row][side]);
            rows
        };
        let (ours, theirs) = (in_order(2), in_order(1));
        let exists = streams[2].contains_key(file);
        // Upstream's empty documents are layout, which an existing file has of its own.
        let is_blank = |row: &usize| standing(row).is_some_and(Resource::is_blank);
        let mut order = weave(
            &ours,
            theirs
                .iter()
                .copied()
                .filter(|row| !exists || !is_blank(row)),
        );
        if let Some(last) = ours.last().filter(|row| is_blank(row)) {
            // A final `---` stays final, and an empty file gains none.
            order.retain(|row| row != last);
            order.extend(Some(*last).filter(|row| {
                order.is_empty()
                    || standing(row).is_some_and(|blank| !blank.piece.separator.is_empty())
            }));
        }

        // A file that upstream renamed is saved as its local predecessor was.
        let predecessor = || {
            order
                .iter()
                .find_map(|row| streams[2].get(self.versions(*row)[2]?.file))
        };
        let model = streams[2]
            .get(file)
            .or_else(predecessor)
            .or(streams[1].get(file))?;
        let piece = |row: &usize| {
            let (resource, body) = (standing(row)?, self.texts[*row].as_deref()?);
            let source =
                streams[if self.rows[*row][2].is_some() { 2 } else { 1 }].get(resource.file)?;
            let fit = |text| fitted(text, model.line_end, std::ptr::eq(source, model));
            Some(Piece {
                separator: fit(&resource.piece.separator),
                body: fit(body),
                line: 0,
            })
        };
        let pieces: Vec<_> = order.iter().filter_map(piece).collect();
        let marked = starts_with_marker(&model.text);
        Some(model.encode(&stream::join(&pieces, marked, model.line_end), parsing))
    }
}

fn fitted(text: &str, line_end: LineEnd, native: bool) -> Cow<'_, str> {
    if native {
        text.into()
    } else {
        line_end.apply(text).into()
    }
}
