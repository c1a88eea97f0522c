//! The steps of a solve on one level.

use krylith_core::kernel::{Segment, Sum, Team, Unsynced, Value};
use krylith_core::{Scalar, kernel};

pub(super) const PANEL_WORDS: usize = 5;

/// A panel, with where its unknowns, its values and its slots start.
#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Placed {
    first: usize,
    width: usize,
    height: usize,
    values: usize,
    slots: usize,
}

#[kernel::function]
fn panel_at(panels: &[u64], number: usize) -> Placed {
    let start = PANEL_WORDS * number;
    Placed {
        first: panels[start] as usize,
        width: panels[start + 1] as usize,
        height: panels[start + 2] as usize,
        values: panels[start + 3] as usize,
        slots: panels[start + 4] as usize,
    }
}

/// An element of the scaled right-hand side, less the products of all earlier panels.
#[kernel]
pub(super) fn gather_row<T: Scalar>(
    team: &mut Team,
    given: &mut T,
    old: &u32,
    b: &[T],
    scales: &[T::Real],
    offsets: &[u32],
    slots: &[u32],
    products: &[T],
) {
    let (i, old) = (team.index(), *old as usize);
    let (start, end) = (offsets[i] as usize, offsets[i + 1] as usize);
    let sum = team.reduce(start..end, Sum, |k| products[slots[k] as usize]);
    *given = b[old].scale(scales[old]) - sum;
}

/// Solves with the unit lower triangle of a panel's diagonal block, or else with its transpose.
/// `exchanged` is empty if the factor has no exchanges.
#[kernel]
pub(super) fn solve_block<T: Scalar>(
    team: &mut Team,
    block: &mut Segment<T>,
    found: &[Unsynced<T>],
    given: &[T],
    panels: &[u64],
    factor: &[T],
    exchanged: &[u32],
    (is_forward, conjugates): (bool, bool),
) {
    let panel = panel_at(panels, team.index());
    let (first, width, exchanges) = (panel.first, panel.width, !exchanged.is_empty());
    team.update(0..width, block, |k, own| {
        *own =
            given[first + if is_forward && exchanges { exchanged[first + k] as usize } else { k }];
    });
    for step in 1..width {
        let j = if is_forward { step - 1 } else { width - step };
        let known = block[j];
        let (start, end) = if is_forward { (j + 1, width) } else { (0, j) };
        team.update(start..end, block, |i, own| {
            let entry = factor[panel.values + i.min(j) * panel.height + i.max(j)];
            *own -= (if conjugates { entry.conj() } else { entry }) * known;
        });
    }
    team.for_each(0..width, |k| {
        let place = if !is_forward && exchanges { exchanged[first + k] as usize } else { k };
        // SAFETY: only this team has the panel, and the exchanges are a permutation of it.
        unsafe { found[first + place].write(block[k]) };
    });
}

/// One row below a diagonal block, times the panel's unknowns.
#[kernel]
pub(super) fn multiply_below<T: Scalar>(
    slot: usize,
    product: &mut T,
    number: &u32,
    panels: &[u64],
    factor: &[T],
    found: &[T],
) {
    let panel = panel_at(panels, *number as usize);
    let start = panel.values + panel.width + (slot - panel.slots);
    let mut sum = T::ZERO;
    for j in 0..panel.width {
        sum += factor[start + j * panel.height] * found[panel.first + j];
    }
    *product = sum;
}

/// An unknown of the forward solve times `D⁻¹`, less its column times the final unknowns below the
/// diagonal block.
#[kernel]
pub(super) fn subtract_below<T: Scalar>(
    team: &mut Team,
    given: &mut T,
    number: &u32,
    partner: &u32,
    inverses: &[T],
    panels: &[u64],
    factor: &[T],
    slot_rows: &[u32],
    found: &[T],
    conjugates: bool,
) {
    let (j, panel) = (team.index(), panel_at(panels, *number as usize));
    let (start, slots) =
        (panel.values + (j - panel.first) * panel.height + panel.width, panel.slots);
    let sum = team.reduce(0..panel.height - panel.width, Sum, |k| {
        let entry = factor[start + k];
        (if conjugates { entry.conj() } else { entry }) * found[slot_rows[slots + k] as usize]
    });
    *given = inverses[2 * j] * found[j] + inverses[2 * j + 1] * found[*partner as usize] - sum;
}

#[kernel]
pub(super) fn scatter_solution<T: Scalar>(
    _: usize,
    found: &T,
    old: &u32,
    x: &[Unsynced<T>],
    scales: &[T::Real],
) {
    // SAFETY: the old numbers are a permutation.
    unsafe { x[*old as usize].write(found.scale(scales[*old as usize])) };
}
