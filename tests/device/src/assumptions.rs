//! Kernels that show whether a compiler assumes what C++ allows and Rust does not.
//!
//! Each has a table that must lie in memory, and that is dead code under the assumption. So a
//! compiler's report of a thread's memory tells whether it was made, with no device to run on.

use krylith::prelude::*;

const TABLE: usize = 256;

/// Stores 1, overwrites it through a pointer of another type, and reads it again. `zero` hides that
/// both are one address.
// SAFETY: its callers pass zero, so the text writes only the word.
#[kernel::function(unsafe(
    device = "*word = 1; reinterpret_cast<f32*>(word)[zero] = 2; return *word;"
))]
fn overwritten(word: &mut u32, zero: usize) -> u32 {
    std::slice::from_mut(word)[zero] = 2f32.to_bits();
    *word
}

#[kernel]
fn type_punning(i: usize, y: &mut u32, zero: usize) {
    if overwritten(y, zero) != 1 {
        let mut table = [0u32; TABLE];
        table[i % TABLE] = 1;
        *y = table[zero % TABLE];
    }
}

#[kernel]
fn endless_loop(i: usize, mark: u32, place: usize) {
    let mut table = [0u32; TABLE];
    table[i % TABLE] = mark;
    while table[place % TABLE] != 0 {}
}

/// Whether a kernel reads what it has written through a pointer of another type.
pub fn allows_type_punning<S: Space>(space: &S) -> Result<bool> {
    let mut y = Vector::zeros(space, 1)?;
    parallel_for(space, 1, type_punning(&mut y, 0))?;
    Ok(y.to_vec()? == [1])
}

/// The kernels, for a compiler.
pub fn kernels() -> Result<kernel::KernelSet> {
    let space = Serial::new()?;
    let (outcome, kernels) = space.record_kernels(|| {
        allows_type_punning(&space)?;
        parallel_for(&space, 1, endless_loop(0, 0))
    });
    outcome.map(|()| kernels)
}
