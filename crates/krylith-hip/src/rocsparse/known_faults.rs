//! The calls that some version of rocSPARSE gets wrong, and that the native kernels therefore take.

use krylith_discovery::Version;
use krylith_gpu::vendor::{CsrArrays, Task};

use super::Rocsparse;
use crate::api::Runtime;

/// The threads in the smallest and in the largest block of its kernels.
const SMALLEST_BLOCK: usize = 128;
const LARGEST_BLOCK: usize = 1024;

/// The threads that one launch may have. A grid's threads are counted in 32 bits, and the device
/// limits its blocks.
pub(super) fn most_threads() -> usize {
    let properties = Runtime::load().and_then(|(runtime, _)| runtime.properties(0));
    let blocks = properties.map_or(usize::MAX, |properties| properties.most_blocks[0] as usize);
    blocks.saturating_mul(SMALLEST_BLOCK).min(u32::MAX as usize)
}

/// The most threads that a sparse product gives a row. It chooses by the row's multiplications when
/// it counts, and by its entries when it fills.
fn threads_for_a_row_of_a_product(multiplications: usize, entries: usize) -> usize {
    let counting = match multiplications {
        ..=64 => 8,
        65..=1024 => 128,
        1025..=2048 => 256,
        2049..=4096 => 512,
        _ => 1024,
    };
    let filling = match entries {
        ..=16 => 8,
        17..=32 => 16,
        33..=256 => 128,
        257..=512 => 256,
        513..=1024 => 512,
        _ => 1024,
    };
    usize::max(counting, filling)
}

impl Rocsparse {
    /// [`SparseLibrary::distrusts`](krylith_gpu::vendor::SparseLibrary::distrusts).
    pub(super) fn known_fault(&self, task: Task, a: CsrArrays) -> Option<&'static str> {
        let [rows, cols, entries] = a.sizes.map(|size| size as usize);
        let entry_bytes = a.scalar.size() + if a.is_wide { 8 } else { 4 };
        let threads_for_a_row = match task {
            Task::Solve { conjugates: true, .. } => return Some("it cannot solve with an adjoint"),
            // Its symbolic stage leaves such rows to a kernel that its numeric stage skips for
            // these types.
            Task::Product { is_planned: true, row_bound: 2049.., .. } if entry_bytes >= 16 => {
                return Some("its plans are known to leave out rows of over 2,048 entries");
            }
            Task::Product { row_bound, multiplication_bound, .. } => {
                threads_for_a_row_of_a_product(multiplication_bound, row_bound)
            }
            Task::Solve { columns, .. } => columns.next_power_of_two().max(64),
            // Those kernels multiply `y` by a `β` of zero, and before ROCm 7.12 read out of bounds.
            Task::BlockSpmv | Task::BlockSpmm { columns: 1 }
                if matches!(a.block_order, Some(5 | 8)) =>
            {
                return Some("its kernels for blocks of 5 and 8 rows keep a NaN in y");
            }
            Task::BlockProduct if self.rocm < Version(6, 3) => {
                return Some("its product of blocks has a race before ROCm 6.3");
            }
            Task::BlockProduct if a.block_order > Some(32) => {
                return Some("it multiplies blocks of at most 32 rows");
            }
            Task::Conversion if a.block_order > Some(256) => {
                return Some("it expands blocks of at most 256 rows");
            }
            Task::Conversion if a.block_order.is_some() => 1024,
            // If no two triplets share a row, or a column, it writes one index past an array that
            // is padded to 256 bytes.
            Task::TripletSort if entries.is_multiple_of(64) && entries <= rows.max(cols) => {
                return Some("its sort may write out of bounds on a multiple of 64 triplets");
            }
            // It zeroes the dense matrix with a thread for each element, which it numbers in the
            // index type.
            Task::DenseConversion
                if a.sizes[0].saturating_mul(a.sizes[1])
                    > (1 << if a.is_wide { 32 } else { 31 }) - 1024 =>
            {
                return Some("so many elements would overflow its grid");
            }
            Task::BlockSpmv | Task::BlockSpmm { .. } | Task::BlockProduct => 1024,
            Task::Spmm { .. }
            | Task::Sddmm
            | Task::Sum { .. }
            | Task::Conversion
            | Task::DenseConversion => 64,
            Task::Spmv => (entries / rows.max(1)).clamp(2, 64),
            // These take a thread for each entry, and only 32-bit indices.
            Task::Transpose | Task::TripletSort => return None,
        };
        // A grid is rounded up to whole blocks.
        let threads = rows.saturating_mul(threads_for_a_row).saturating_add(LARGEST_BLOCK);
        (threads > self.most_threads).then_some("so many rows would overflow its grid")
    }
}
