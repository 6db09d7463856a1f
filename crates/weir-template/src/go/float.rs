//! The fewest digits that give a number back, as Go chooses them.

/// Without an exponent.
pub fn decimal(number: f64) -> String {
    even(number, number.to_string(), |places| {
        format!("{number:.places$}")
    })
}

/// In the form of Rust's `{:e}`.
pub(crate) fn exponential(number: f64) -> String {
    even(number, format!("{number:e}"), |places| {
        format!("{number:.places$e}")
    })
}

/// The digits, with one before the point, and the exponent.
pub fn scientific(number: f64) -> (String, i32) {
    let text = exponential(number);
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

/// Of two last digits that are equally near, Go takes the even one. Rust does so only when it is
/// told how many places to print.
fn even(number: f64, shortest: String, to_places: impl Fn(usize) -> String) -> String {
    let fraction = shortest.split_once('.');
    let places = fraction.map(|(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
    let rounded = places.map(to_places);
    rounded
        .filter(|text| text.parse() == Ok(number))
        .unwrap_or(shortest)
}
