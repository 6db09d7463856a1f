//! Git's deltas: instructions that make an object from parts of another and from new bytes.

use std::io::{self, Read};

use super::file::{byte, invalid, number};

/// What a delta begins with.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sizes {
    pub(super) base: u64,
    pub(super) result: u64,
}

impl Sizes {
    pub(super) fn read(delta: &mut impl Read) -> io::Result<Self> {
        Ok(Self {
            base: number(delta)?,
            result: number(delta)?,
        })
    }
}

/// `size` is what the caller has made room for. The delta itself is never all in memory.
pub(super) fn apply(base: &[u8], delta: &mut impl Read, size: u64) -> io::Result<Vec<u8>> {
    let misfit = || invalid("a delta does not fit its base or its result");
    let sizes = Sizes::read(delta)?;
    if (sizes.base, sizes.result) != (base.len() as u64, size) {
        return Err(misfit());
    }
    let size = usize::try_from(size).map_err(io::Error::other)?;
    let (mut result, mut new) = (Vec::with_capacity(size), [0; 0x7f]);
    while result.len() < size {
        let part = match byte(delta)? {
            0 => return Err(invalid("a delta has an unknown instruction")),
            length @ 1..0x80 => {
                let new = &mut new[..length.into()];
                delta.read_exact(new)?;
                &*new
            }
            copy => {
                let start = sparse(delta, copy & 0xf)?;
                let length = match sparse(delta, copy >> 4 & 7)? {
                    0 => 0x1_0000,
                    length => length,
                };
                let part = base.get(start..).and_then(|rest| rest.get(..length));
                part.ok_or_else(misfit)?
            }
        };
        if part.len() > size - result.len() {
            return Err(misfit());
        }
        result.extend_from_slice(part);
    }
    match delta.read(&mut [0])? {
        0 => Ok(result),
        _ => Err(misfit()),
    }
}

/// A number of which only the bytes that `present` has a bit for are written, the low ones first.
fn sparse(delta: &mut impl Read, present: u8) -> io::Result<usize> {
    let mut value = 0;
    for place in (0..4).filter(|place| present >> place & 1 == 1) {
        value |= usize::from(byte(delta)?) << (8 * place);
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_delta_gives_exactly_what_it_announces_or_fails() {
        let apply = |mut delta: &[u8]| super::apply(b"abcdef", &mut delta, 4).ok();
        assert_eq!(apply(b"\x06\x04\x91\x03\x02\x02xy").unwrap(), b"dexy");
        for (what, delta) in [
            ("another base", &b"\x05\x04\x04wxyz"[..]),
            ("another result", b"\x06\x05\x05vwxyz"),
            ("a copy past the base", b"\x06\x04\x91\x03\x04"),
            ("a copy from far away", b"\x06\x04\x9f\xff\xff\xff\xff\x04"),
            ("too much", b"\x06\x04\x90\x05"),
            ("too little", b"\x06\x04\x90\x03"),
            ("more after the end", b"\x06\x04\x90\x04\x01x"),
            ("instruction zero", b"\x06\x04\x00\x90\x04"),
            ("an endless size", &[0xff; 20]),
        ] {
            assert_eq!(apply(delta), None, "{what}");
        }
    }
}
