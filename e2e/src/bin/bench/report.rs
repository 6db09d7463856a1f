//! The tables, in Markdown that also lines up in a terminal.

use crate::contender::Contender;
use crate::drift::{PATIENCE, Repairs};
use crate::measure::{Row, Shares, Work};

/// Titles with their widths.
pub(crate) struct Table<const N: usize>(pub(crate) [(&'static str, usize); N]);

pub(crate) const CONTENDER: (&str, usize) = ("Contender", 24);
pub(crate) const WORK: (&str, usize) = ("Work", 18);
const MEASUREMENTS: Table<10> = Table([
    CONTENDER,
    WORK,
    ("Time", 10),
    ("Fetch", 7),
    ("Changed app", 0),
    ("Requests", 0),
    ("Controller CPU", 17),
    ("Peak memory", 19),
    ("Server CPU", 0),
    ("Harness CPU", 0),
]);
const AGAINST_FLUX: Table<6> = Table([
    CONTENDER,
    WORK,
    ("Faster than Flux", 0),
    ("Fewer requests", 0),
    ("Less CPU", 15),
    ("Less memory", 15),
]);
const AGAINST_FLOOR: Table<5> = Table([
    CONTENDER,
    WORK,
    ("Time ÷ floor's", 0),
    ("Requests ÷ floor's", 0),
    ("Server CPU ÷ floor's", 0),
]);

impl<const N: usize> Table<N> {
    /// Prints nothing if there are no rows.
    pub(crate) fn print(&self, rows: impl Iterator<Item = [String; N]>) {
        for (index, row) in rows.enumerate() {
            if index == 0 {
                self.head();
            }
            self.row(row);
        }
    }

    pub(crate) fn head(&self) {
        println!();
        self.row(self.0.map(|(title, _)| title.to_owned()));
        self.row(self.widths().map(|width| "-".repeat(width)));
    }

    pub(crate) fn row(&self, cells: [String; N]) {
        let cells = cells
            .iter()
            .zip(self.widths())
            .map(|(cell, width)| format!("| {cell:width$} "));
        println!("{}|", cells.collect::<String>());
    }

    fn widths(&self) -> [usize; N] {
        self.0
            .map(|(title, width)| width.max(title.chars().count()))
    }
}

/// Heads the table of `size` objects of a kind.
pub(crate) fn title(size: usize, kind: &str) {
    println!("\n## {} {kind}s\n", count(size as f64));
    println!(
        "CPU and memory are the sum of a contender's controllers; in parentheses, without source-controller."
    );
}

pub(crate) fn heading(size: usize) {
    title(size, "Kustomization");
    MEASUREMENTS.head();
}

pub(crate) fn row(row: &Row) {
    MEASUREMENTS.row([
        row.contender.to_string(),
        row.work.name().to_owned(),
        seconds(row.time),
        row.fetch.map(seconds).unwrap_or_default(),
        row.changed_app.map(seconds).unwrap_or_default(),
        count(row.request_count()),
        shares(row.cpu, seconds),
        shares(row.memory, mebibytes),
        seconds(row.server_cpu),
        seconds(row.harness_cpu),
    ]);
}

pub(crate) fn repairs(contender: Contender, repairs: &Repairs) {
    for (work, time) in [
        ("Repair an edit", repairs.edit),
        ("Repair a deletion", repairs.deletion),
    ] {
        let time = match time {
            Some(time) => seconds(time.as_secs_f64()),
            None => format!("not in {} s", PATIENCE.as_secs()),
        };
        let mut cells = [contender.to_string(), work.to_owned(), time].into_iter();
        MEASUREMENTS.row(std::array::from_fn(|_| cells.next().unwrap_or_default()));
    }
}

pub(crate) fn breakdown(rows: &[Row]) {
    for row in rows {
        println!("\n{}, {}:", row.work.name(), row.contender);
        let mut requests: Vec<_> = row.requests.iter().collect();
        requests.sort_by_key(|&(_, number)| std::cmp::Reverse(number));
        for (request, &number) in requests {
            println!("{:>10}  {request}", count(number as f64));
        }
    }
}

pub(crate) fn ratios(rows: &[Row]) {
    AGAINST_FLUX.print(
        pairs(rows, |other| other == Contender::Flux).map(|(weir, flux)| {
            [
                weir.contender.to_string(),
                weir.work.name().to_owned(),
                ratio(flux.time, weir.time),
                ratio(flux.request_count(), weir.request_count()),
                share_ratios(flux.cpu, weir.cpu),
                share_ratios(flux.memory, weir.memory),
            ]
        }),
    );
    AGAINST_FLOOR.print(pairs(rows, Contender::is_floor).map(|(weir, floor)| {
        [
            weir.contender.to_string(),
            weir.work.name().to_owned(),
            ratio(weir.time, floor.time),
            ratio(weir.request_count(), floor.request_count()),
            ratio(weir.server_cpu, floor.server_cpu),
        ]
    }));
}

/// Each of weir's rows, with another contender's row for the same work.
fn pairs(rows: &[Row], is_other: fn(Contender) -> bool) -> impl Iterator<Item = (&Row, &Row)> {
    let other = move |work: Work| {
        rows.iter()
            .find(|row| row.work == work && is_other(row.contender))
    };
    rows.iter()
        .filter(|row| row.contender.is_weir())
        .filter_map(move |row| Some((row, other(row.work)?)))
}

pub(crate) fn shares(shares: Option<Shares>, unit: fn(f64) -> String) -> String {
    match shares {
        Some(shares) if shares.source_controller.is_some() => {
            format!("{} ({})", unit(shares.total()), unit(shares.applier))
        }
        Some(shares) => unit(shares.total()),
        None => String::new(),
    }
}

fn share_ratios(flux: Option<Shares>, weir: Option<Shares>) -> String {
    let Some((flux, weir)) = flux.zip(weir) else {
        return String::new();
    };
    let total = ratio(flux.total(), weir.total());
    match weir.source_controller {
        Some(_) => format!("{total} ({})", ratio(flux.applier, weir.applier)),
        None => total,
    }
}

/// Empty if the divisor was too small to measure.
pub(crate) fn ratio(dividend: f64, divisor: f64) -> String {
    if divisor > 0.0 {
        format!("{}×", rounded(dividend / divisor))
    } else {
        String::new()
    }
}

pub(crate) fn seconds(value: f64) -> String {
    format!("{} s", rounded(value))
}

pub(crate) fn mebibytes(value: f64) -> String {
    format!("{} MiB", rounded(value))
}

/// With a comma between thousands.
pub(crate) fn count(value: f64) -> String {
    match value.round() as u64 {
        whole @ ..1000 => whole.to_string(),
        whole => format!("{},{:03}", count((whole / 1000) as f64), whole % 1000),
    }
}

pub(crate) fn rounded(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        10.0..100.0 => format!("{value:.1}"),
        _ => count(value),
    }
}
