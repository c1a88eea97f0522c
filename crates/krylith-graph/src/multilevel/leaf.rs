//! The order within a part that is too small to dissect: exact minimum degree, on sets of bits.
//!
//! Degrees count the part's *halo*, its neighbours in the separators around it, since those fill in
//! too (Pellegrini, Roman and Amestoy, 2000).

use krylith_core::Result;
use krylith_core::algorithm::alloc;
use rustc_hash::FxHashMap;

use super::weighted::Weighted;

/// Writes `vertices`, which are those of the `whole` graph, into `order`.
pub(super) fn order_leaf(whole: &Weighted, vertices: &[u32], order: &mut [u32]) -> Result<()> {
    let n = vertices.len();
    let edges: usize = vertices.iter().map(|&vertex| whole.neighbours(vertex).len()).sum();
    let mut numbers = FxHashMap::with_capacity_and_hasher(4 * n, Default::default());
    numbers.extend(vertices.iter().copied().zip(0u32..));
    let mut ends = alloc::with_capacity(edges)?;
    for &other in vertices.iter().flat_map(|&vertex| whole.neighbours(vertex)) {
        let next = numbers.len() as u32;
        ends.push(*numbers.entry(other).or_insert(next) as usize);
    }

    // Each row is a vertex with its neighbours.
    let words = numbers.len().div_ceil(64);
    let mut rows = alloc::repeated(0u64, n * words)?;
    let mut ends = ends.into_iter();
    // The degree, and below it the vertex.
    let mut keys = alloc::with_capacity(n)?;
    let key = |degree: u32, k: usize| degree.min(0xfffe) << 16 | k as u32;
    for (k, &vertex) in vertices.iter().enumerate() {
        let degree = whole.neighbours(vertex).len();
        for other in ends.by_ref().take(degree).chain([k]) {
            rows[k * words + other / 64] |= 1 << (other % 64);
        }
        keys.push(key(degree as u32 + 1, k));
    }

    let mut clique = alloc::repeated(0, words)?;
    for place in order {
        let pivot = (keys.iter().fold(u32::MAX, |least, &key| least.min(key)) & 0xffff) as usize;
        *place = vertices[pivot];
        keys[pivot] = u32::MAX;
        let (word, bit) = (pivot / 64, 1 << (pivot % 64));
        clique.copy_from_slice(&rows[pivot * words..][..words]);
        clique[word] &= !bit;
        for k in ones(&clique).take_while(|&k| k < n) {
            let row = &mut rows[k * words..][..words];
            row[word] &= !bit;
            let mut degree = 0;
            for (own, gained) in row.iter_mut().zip(&clique) {
                *own |= gained;
                degree += own.count_ones();
            }
            keys[k] = key(degree, k);
        }
    }
    Ok(())
}

/// The places of the bits that are set, in rising order.
fn ones(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(k, &word)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| 64 * k + rest.trailing_zeros() as usize)
    })
}
