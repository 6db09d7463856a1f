//! Shamir's secret sharing over the field that AES uses.

/// The secret behind these shares. Each is a y for every byte of the secret, and then its x.
pub(crate) fn combine(shares: &[Vec<u8>]) -> Option<Vec<u8>> {
    let points: Vec<_> = shares
        .iter()
        .map(|share| share.split_last())
        .collect::<Option<_>>()?;
    let mut secret = vec![0; points.first()?.1.len()];
    for (index, &(&x, ys)) in points.iter().enumerate() {
        // Lagrange's basis polynomial for this point, at zero.
        let others = points
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != index);
        let weight = others.fold(1, |weight, (_, &(&other_x, _))| {
            multiply(weight, multiply(other_x, invert(x ^ other_x)))
        });
        for (byte, &y) in secret.iter_mut().zip(ys) {
            *byte ^= multiply(weight, y);
        }
    }
    Some(secret)
}

/// Takes the same steps for any operands, since one of them is secret.
fn multiply(a: u8, b: u8) -> u8 {
    (0..8).rev().fold(0, |product, bit| {
        (product << 1) ^ ((product >> 7) * 0x1b) ^ (((b >> bit) & 1) * a)
    })
}

/// Every element but zero has `a^255 = 1`.
fn invert(a: u8) -> u8 {
    (0..254).fold(1, |power, _| multiply(power, a))
}
