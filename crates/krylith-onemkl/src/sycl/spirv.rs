//! The little that is read from SPIR-V.

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
/// The first word of an `OpCapability`: its length and its code. A module starts with all that it
/// has.
const CAPABILITY: u32 = 2 << 16 | 17;
const FLOAT_64: u32 = 10;

fn words(code: &[u8]) -> impl Iterator<Item = u32> {
    code.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}

pub(super) fn is_spirv(code: &[u8]) -> bool {
    words(code).next() == Some(MAGIC)
}

/// Whether a module of SPIR-V can only run on a device that has `f64`.
pub(super) fn needs_f64(code: &[u8]) -> bool {
    let mut rest = words(code).skip(HEADER_WORDS);
    let next_capability = || rest.next().filter(|&word| word == CAPABILITY).and(rest.next());
    std::iter::from_fn(next_capability).any(|capability| capability == FLOAT_64)
}
