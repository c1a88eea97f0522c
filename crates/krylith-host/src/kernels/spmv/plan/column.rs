//! The two widths of a stored column.

/// A stored column: `u16` or `u32`.
pub(super) trait Column: Copy + Default + Send + Sync {
    fn new(offset: usize) -> Self;
    fn get(self) -> usize;

    /// Column `lane` of the `lanes` at `columns`. Loads are what limits a gather, so four narrow
    /// columns are loaded together and shifted apart.
    ///
    /// # Safety
    ///
    /// `columns` must be valid for reading `lanes` columns, and `lane` must be one of them.
    #[inline(always)]
    unsafe fn read(columns: *const Self, lane: usize, lanes: usize) -> usize {
        let (bits, per_word) = (8 * size_of::<Self>(), size_of::<u64>() / size_of::<Self>());
        // SAFETY: the caller's promise; a word is read only if `lanes` is a multiple of its
        // columns.
        unsafe {
            if cfg!(target_endian = "big") || !lanes.is_multiple_of(per_word) || per_word < 4 {
                return (*columns.add(lane)).get();
            }
            let word = columns.cast::<u64>().add(lane / per_word).read_unaligned();
            (word >> (lane % per_word * bits) & ((1 << bits) - 1)) as usize
        }
    }
}

macro_rules! columns {
    ($($type:ty),*) => {$(
        impl Column for $type {
            #[inline(always)]
            fn new(offset: usize) -> Self {
                offset as Self
            }

            #[inline(always)]
            fn get(self) -> usize {
                self as usize
            }
        }
    )*};
}

columns!(u16, u32);
