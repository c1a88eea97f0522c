//! The threads that work on one pack.
//!
//! All run the whole algorithm with equal variables, and share out some loops by
//! `(start + crew.rank..end).step_by(crew.size)`. They are consecutive items of an ordinary kernel,
//! which a launch puts into one warp. None may fault, since the others would wait for it.

use krylith_core::algorithm::Capabilities;
use krylith_core::kernel::{Body, Kernel, Value, parallel_for};
use krylith_core::{Element, Real, Result, Scalar, Space, kernel};

use super::PACK;
use super::pack::{greater, lane, lanes, plus, set_lane, times};

#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(crate) struct Crew {
    pub(crate) rank: usize,
    pub(crate) size: usize,
}

pub(crate) const ALONE: Crew = Crew { rank: 0, size: 1 };

/// The size of a launch's crews.
#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(crate) struct Crews {
    size: usize,
}

impl Crews {
    /// On a GPU, a warp for a problem that is `large`, and else a thread.
    pub(crate) fn new(space: &impl Space, is_large: bool) -> Self {
        Self { size: if is_large { space.warp_size() } else { 1 } }
    }

    /// Runs a kernel for `count` problems.
    pub(crate) fn launch<S: Space, B: Body<1, Output = ()>>(
        self,
        space: &S,
        count: usize,
        kernel: Kernel<'_, S, B, 1>,
    ) -> Result<()> {
        let is_host = !space.is_massively_parallel();
        parallel_for(
            space,
            if is_host { count.div_ceil(PACK) } else { count.saturating_mul(self.size) },
            kernel,
        )
    }
}

/// The host's compiler must know that this is 1.
#[kernel::function(unsafe(device = "return size;"))]
fn on_this_space(size: usize) -> usize {
    debug_assert_eq!(size, 1);
    1
}

/// An item's first problem, and its crew.
#[kernel::function]
pub(crate) fn crew_of(item: usize, crews: Crews) -> (usize, Crew) {
    let size = on_this_space(crews.size);
    ((item >> size.trailing_zeros()) * lanes::<PACK>(), Crew { rank: item & (size - 1), size })
}

#[kernel::function(unsafe(device = "warp_barrier();"))]
fn meet() {}

/// Waits for the whole crew, and sees what it has written.
#[kernel::function]
pub(crate) fn sync(crew: Crew) {
    if crew.size > 1 {
        meet();
    }
}

/// The value of the thread whose rank differs by the bit `distance`.
#[kernel::function(unsafe(device = "return {{exchange(pack[0], lane() ^ (int)distance)}};"))]
fn across<T: Element, const W: usize>(pack: [T; W], distance: usize) -> [T; W] {
    let _ = distance;
    pack
}

/// The sum of the crew's parts. All get the same bits.
#[kernel::function]
pub(crate) fn total<T: Scalar, const W: usize>(crew: Crew, part: [T; W]) -> [T; W] {
    let mut sum = part;
    let mut distance = 1;
    while distance < crew.size {
        (sum, distance) = (plus(sum, across(sum, distance)), 2 * distance);
    }
    sum
}

/// The greatest of the crew's parts, of which none may be NaN.
#[kernel::function]
pub(crate) fn greatest<R: Real, const W: usize>(crew: Crew, part: [R; W]) -> [R; W] {
    let mut most = part;
    let mut distance = 1;
    while distance < crew.size {
        (most, distance) = (greater(most, across(most, distance)), 2 * distance);
    }
    most
}

/// The product of the crew's parts. All get the same bits.
#[kernel::function]
pub(crate) fn product<R: Real, const W: usize>(crew: Crew, part: [R; W]) -> [R; W] {
    let mut whole = part;
    let mut distance = 1;
    while distance < crew.size {
        (whole, distance) = (times(whole, across(whole, distance)), 2 * distance);
    }
    whole
}

/// The least of the crew's codes that is not zero, if there is one.
#[kernel::function]
pub(crate) fn least_code<const W: usize>(crew: Crew, own: [u32; W]) -> [u32; W] {
    let mut codes = own;
    let mut distance = 1;
    while distance < crew.size {
        // A crew of several threads has one problem.
        let other = lane(&across(codes, distance), 0);
        let least = (lane(&codes, 0) - 1).min(other - 1) + 1;
        set_lane(&mut codes, 0, least);
        distance *= 2;
    }
    codes
}
