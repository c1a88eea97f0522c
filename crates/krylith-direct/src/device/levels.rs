//! The panels in levels, of which each depends only on those before it.
//!
//! The unknowns are numbered level by level. Each row below a panel's diagonal block has a *slot*,
//! where a forward solve leaves its product for the unknown of that row to gather.

use std::ops::Range;

use krylith_core::algorithm::{DynSpace, alloc};
use krylith_core::{Result, Vector};

use super::Array;
use super::kernels::PANEL_WORDS;
use crate::Structure;
use crate::symbolic::{Panel, inverse};

pub(super) struct LevelOrder {
    /// The level of each panel.
    levels: Vec<u32>,
    /// The panels by rising level.
    pub(super) panels: Vec<u32>,
}

impl LevelOrder {
    /// `None` if the host would solve faster, as for a long and narrow band, or if the slots are too
    /// many to number.
    pub(super) fn of(structure: &Structure) -> Result<Option<Self>> {
        /// So many levels take a GPU a few milliseconds at most.
        const FEW_LEVELS: usize = 64;
        /// The launches of one level take longer than the host does for so many entries.
        const ENTRIES_A_LEVEL: usize = 1 << 15;
        let count = structure.panels.len();
        let mut levels: Vec<u32> = alloc::with_capacity(count)?;
        for number in 0..count {
            let sources = structure.updates(number).iter();
            let level = sources.map(|update| levels[update.source as usize] + 1).max();
            levels.push(level.unwrap_or(0));
        }
        let deepest = levels.iter().copied().max().unwrap_or(0) as usize;
        let slots: usize = structure.panels.iter().map(|panel| panel.height - panel.width).sum();
        if deepest > FEW_LEVELS.max(structure.stored() / ENTRIES_A_LEVEL)
            || slots > u32::MAX as usize
        {
            return Ok(None);
        }
        let mut panels = alloc::collected(0..count as u32)?;
        panels.sort_unstable_by_key(|&number| (levels[number as usize], number));
        Ok(Some(Self { levels, panels }))
    }
}

/// What one level has.
pub(super) struct Level {
    pub(super) panels: Range<usize>,
    pub(super) unknowns: Range<usize>,
    pub(super) slots: Range<usize>,
    /// The most columns of a panel, and its most slots.
    pub(super) widest: usize,
    pub(super) most_slots: usize,
    /// The most slots that one unknown gathers.
    pub(super) most_updates: usize,
}

pub(super) struct Levels {
    pub(super) ranges: Vec<Level>,
    /// The fields of each panel, as the kernels' `panel_at` reads them.
    pub(super) panels: Array<u64>,
    /// The matrix's row of each unknown, and its column.
    pub(super) old_numbers: [Array<u32>; 2],
    pub(super) unknown_panels: Array<u32>,
    pub(super) slot_panels: Array<u32>,
    /// The unknown that each slot belongs to.
    pub(super) slot_rows: Array<u32>,
    /// The slots of each unknown, in compressed rows.
    pub(super) slot_offsets: Array<u32>,
    pub(super) slots_by_row: Array<u32>,
}

impl Levels {
    /// `orders` are those of [`Supernodal::orders`](crate::numeric::Supernodal::orders).
    pub(super) fn new(
        space: &DynSpace,
        structure: &Structure,
        orders: [[&[u32]; 2]; 2],
        order: &LevelOrder,
    ) -> Result<Self> {
        let sorted =
            || (0u32..).zip(order.panels.iter().map(|&number| &structure.panels[number as usize]));
        let columns =
            alloc::collected(sorted().flat_map(|(_, panel)| panel.columns().map(|j| j as u32)))?;
        let unknowns = inverse(&columns)?;
        let below = sorted().flat_map(|(_, panel)| &structure.rows[panel.rows()][panel.width..]);
        let slot_rows = alloc::collected(below.map(|&row| unknowns[row as usize]))?;
        let [slot_offsets, slots_by_row] = grouped(&slot_rows, columns.len())?;

        let mut words = alloc::with_capacity(PANEL_WORDS * order.panels.len())?;
        let mut ranges = Vec::new();
        let (mut next_panel, mut next_unknown, mut next_slot) = (0, 0, 0);
        let is_one_level =
            |&one: &u32, &other: &u32| order.levels[one as usize] == order.levels[other as usize];
        for numbers in order.panels.chunk_by(is_one_level) {
            let (first_unknown, first_slot) = (next_unknown, next_slot);
            let (mut widest, mut most_slots) = (1, 1);
            for panel in numbers.iter().map(|&number| &structure.panels[number as usize]) {
                let fields =
                    [next_unknown, panel.width, panel.height, panel.value_start, next_slot];
                words.extend(fields.map(|field| field as u64));
                next_unknown += panel.width;
                next_slot += panel.height - panel.width;
                widest = widest.max(panel.width);
                most_slots = most_slots.max(panel.height - panel.width);
            }
            let updates = slot_offsets[first_unknown..=next_unknown].windows(2);
            alloc::reserve(&mut ranges, 1)?;
            ranges.push(Level {
                panels: next_panel..next_panel + numbers.len(),
                unknowns: first_unknown..next_unknown,
                slots: first_slot..next_slot,
                widest,
                most_slots,
                most_updates: updates.map(|pair| (pair[1] - pair[0]) as usize).fold(1, usize::max),
            });
            next_panel += numbers.len();
        }

        let upload = |elements: Result<Vec<u32>>| Vector::from_vec(space, elements?);
        let old_numbers = |[old, _]: [&[u32]; 2]| {
            upload(alloc::collected(columns.iter().map(|&j| old[j as usize])))
        };
        let panel_of_each = |count: fn(&Panel) -> usize| {
            upload(alloc::collected(
                sorted().flat_map(|(k, panel)| std::iter::repeat_n(k, count(panel))),
            ))
        };
        Ok(Self {
            ranges,
            panels: Vector::from_vec(space, words)?,
            old_numbers: [old_numbers(orders[0])?, old_numbers(orders[1])?],
            unknown_panels: panel_of_each(|panel| panel.width)?,
            slot_panels: panel_of_each(|panel| panel.height - panel.width)?,
            slot_rows: Vector::from_vec(space, slot_rows)?,
            slot_offsets: Vector::from_vec(space, slot_offsets)?,
            slots_by_row: Vector::from_vec(space, slots_by_row)?,
        })
    }
}

/// The offsets and the rising places of each of `count` keys.
fn grouped(keys: &[u32], count: usize) -> Result<[Vec<u32>; 2]> {
    let mut offsets = alloc::repeated(0, count + 1)?;
    keys.iter().for_each(|&key| offsets[key as usize] += 1);
    (0..count).for_each(|key| offsets[key + 1] += offsets[key]);
    let mut places = alloc::repeated(0, keys.len())?;
    for (place, &key) in keys.iter().enumerate().rev() {
        offsets[key as usize] -= 1;
        places[offsets[key as usize] as usize] = place as u32;
    }
    Ok([offsets, places])
}
