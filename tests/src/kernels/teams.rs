//! Teams, as warps and as blocks.

use krylith::ErrorKind;
use krylith::kernel::{Atomic, Fold, Max, MinAt, Prefix, Scratch, Segment, Segments, Sum, Team};
use krylith::prelude::*;

use super::rows_of;
use crate::reference::assert_refused;

const SIZES: [usize; 3] = [1, 8, 256];

#[kernel::function]
fn either(a: u64, b: u64) -> u64 {
    a | b
}

/// Rotates a segment, by way of `spare`.
#[kernel::function]
fn rotate(team: &mut Team, own: &mut Segment<i64>, spare: &mut Segment<i64>, by: usize) {
    let n = own.len();
    team.update(0..n, spare, |k, slot| *slot += own[(k + by) % n]);
    team.update(0..n, own, |k, slot| *slot = spare[k]);
}

/// Loops see what earlier loops wrote, on any member, and every member gets a reduction's result.
pub fn teams_share_loops_and_scratch<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn survey(
        team: &mut Team,
        facts: &mut [i64; 5],
        own: &mut Segment<i64>,
        spare: &mut Segment<i64>,
    ) -> i64 {
        let (n, number) = (own.len(), team.index());
        if n == 0 {
            return -1;
        }
        rotate(team, own, spare, number + 1);
        let (sum, (least, place)) = team.reduce(0..n, (Sum, MinAt), |k| (own[k], own[k]));
        let bits = team.reduce(1..n, Fold::new(0, either), |k| {
            if k % 2 == 0 {
                return 0;
            }
            1 << (own[k] % 60)
        });
        team.barrier();
        let total = team.scan(own, Sum);
        *facts = [sum + facts[0], least, place as i64, bits as i64, own[n / 2]];
        total
    }

    let lengths = [3, 0, 1, 31, 32, 33, 64, 65, 255, 700, 2];
    let offsets: Vec<i32> =
        (0..=lengths.len()).map(|k| lengths[..k].iter().sum::<usize>() as i32).collect();
    let before: Vec<i64> = (0..offsets[lengths.len()].into()).map(|k: i64| k * k % 101).collect();
    let (mut after, mut facts, mut totals) = (before.clone(), Vec::new(), Vec::new());
    for (number, ends) in offsets.windows(2).enumerate() {
        let own = &mut after[ends[0] as usize..ends[1] as usize];
        own.rotate_left((number + 1) % own.len().max(1));
        let (least, sum) = (own.iter().copied().zip(0..).min(), own.iter().sum::<i64>());
        let bits = own.iter().skip(1).step_by(2).fold(0, |bits, value| bits | 1 << (value % 60));
        own.iter_mut().fold(0, |before, value| before + std::mem::replace(value, before));
        facts
            .push(least.map_or([7; 5], |(least, place)| {
                [sum + 7, least, place, bits, own[own.len() / 2]]
            }));
        totals.push(least.map_or(-1, |_| sum));
    }

    let (offsets, teams) = (Vector::from_vec(space, offsets)?, lengths.len());
    // A block has room in shared memory for one of the smaller scratch, and for none of the larger.
    for (size, scratch) in SIZES.into_iter().flat_map(|size| [(size, 700), (size, 5000)]) {
        let (mut x, mut found) = (
            Vector::from_slice(space, &before)?,
            Matrix::from_fn(space, (teams, 5), Layout::RowMajor, |_, _| 7)?,
        );
        let kernel = survey(&mut found, Segments::new(&offsets, &mut x)?, Scratch::new(scratch))
            .team_size(size);
        assert_eq!(parallel_reduce(space, teams, Sum, kernel)?, totals.iter().sum::<i64>());
        assert_eq!(rows_of(&found)?, facts, "{size}");
        assert!(x.to_vec()? == after, "{size}");

        let (mut x, mut peaks) =
            (Vector::from_slice(space, &before)?, Vector::zeros(space, teams)?);
        let kernel = survey(&mut found, Segments::new(&offsets, &mut x)?, Scratch::new(scratch))
            .team_size(size);
        parallel_scan(space, teams, Max, Prefix::Inclusive, kernel, &mut peaks)?;
        assert!(
            peaks
                .to_vec()?
                .into_iter()
                .eq((1..=teams).filter_map(|end| totals[..end].iter().copied().max()))
        );
    }
    Ok(())
}

/// Outside its loops a team acts as one thread, and scratch memory is fresh for each item.
pub fn a_teams_effects_happen_once<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn tally(
        team: &mut Team,
        ticket: &mut u32,
        row: &mut Segment<u32>,
        bins: &mut Segment<u32>,
        counter: &[Atomic<u32>],
    ) -> u32 {
        *ticket += counter[0].fetch_add(1);
        let (mine, shared) = (*ticket, bins.atomics());
        team.for_each(0..100, |k| shared[k % 3].add(1));
        shared[0].add(1000);
        bins.set(1, bins[1] + bins[2]);
        let cells = row.cells();
        // SAFETY: each `k` has its own cell.
        team.for_each(0..3, |k| unsafe { cells[2 - k].write(bins[k]) });
        team.reduce(0..300, Sum, |_| mine)
    }

    // More teams than a reduction has blocks, so that each block takes several in turn.
    let teams = 300;
    for size in [Some(1), Some(8), Some(256), None] {
        let (mut tickets, mut counter) =
            (Vector::filled(space, teams, 5)?, Vector::zeros(space, 1)?);
        let mut rows = Matrix::zeros(space, (teams, 3), Layout::RowMajor)?;
        let kernel = tally(&mut tickets, &mut rows, Scratch::new(3), &mut counter);
        let kernel = if let Some(size) = size { kernel.team_size(size) } else { kernel };
        assert_eq!(parallel_reduce(space, teams, Sum, kernel)?, 300 * (5..305).sum::<u32>());
        krylith::array::sort(&mut tickets)?;
        assert!(tickets.to_vec()?.into_iter().eq(5..305) && counter.to_vec()? == [300]);
        assert!(rows_of(&rows)?.iter().all(|row| row == &[33, 66, 1034]), "{size:?}");
    }
    Ok(())
}

/// One member's fault ends its whole team, which would otherwise wait for it or loop for ever.
pub fn team_faults_stop_every_member<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn stumble(team: &mut Team, own: &mut Segment<u64>, how: u8) {
        if team.index() != 2 {
            return;
        }
        while own[0] == 0 {
            match how {
                0 => team.for_each(0..50, |k| assert!(k != 37)),
                1 => team.update(0..4, own, |_, slot| *slot = 1),
                2 => own.set(3, 1),
                _ => _ = team.reduce(0..500, Sum, |k| 1 / (k as i32 - 300)),
            }
        }
    }

    let causes = [
        "k != 37",
        "0..4 is not a range within length 3",
        "index 3 is out of range",
        "divided by zero",
    ];
    for (size, (how, cause)) in
        SIZES.into_iter().flat_map(|size| (0..).zip(causes).map(move |case| (size, case)))
    {
        let outcome = parallel_for(space, 9, stumble(Scratch::new(3), how).team_size(size))
            .and_then(|()| space.fence());
        assert_refused(outcome, ErrorKind::Fault, &["kernel `stumble` stopped at 2", cause]);
    }
    Ok(())
}
