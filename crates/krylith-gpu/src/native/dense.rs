//! Dense products.

use krylith_core::backend::{BLOCK, Blas2, Blas3, Dense, DenseMut, Outcome, Span, SpanMut};
use krylith_core::{Layout, Result, Scalar, device_module, device_struct};

use super::{Native, alias};

device_struct! {
    /// A dense matrix. Kernels write only those that came from a [`DenseMut`], and never the gaps
    /// between lines.
    pub(super) struct Grid<'a, T: Scalar> {
        elements: SpanMut<'a, T>,
        rows: usize,
        cols: usize,
        row_stride: usize,
        col_stride: usize,
        conjugates: bool,
    }
}

impl<'a, T: Scalar> Grid<'a, T> {
    /// A row-major matrix with no gaps.
    pub(super) fn by_rows(elements: SpanMut<'a, T>, (rows, cols): (usize, usize)) -> Self {
        Self { elements, rows, cols, row_stride: cols, col_stride: 1, conjugates: false }
    }

    pub(super) fn of(matrix: Dense<'a, T>) -> Self {
        let (rows, cols) = matrix.shape();
        let strides = matrix.strides();
        let conjugates = matrix.conjugates();
        // SAFETY: see the type.
        let elements = unsafe { alias(matrix.extent()) };
        Self { elements, rows, cols, row_stride: strides.row, col_stride: strides.col, conjugates }
    }
}

device_struct! {
    struct DenseProduct<'a, T: Scalar> {
        a: Grid<'a, T>,
        bt: Grid<'a, T>,
        c: Grid<'a, T>,
        /// `α` and `β`.
        factors: [T; 2],
        /// The terms in a slice.
        depth: usize,
        /// A column-major `C` for each slice, or empty if there is only one.
        partials: SpanMut<'a, T>,
    }
}

device_module! {
    pub(super) struct DenseKernels<T: Scalar>;
    family = "dense";
    files = ["sums.hpp", "grid.hpp", "dense.hpp"];
    constants = [];
    fn multiply_column(product: DenseProduct<'_, T>, ways: i32);
    fn multiply_square(product: DenseProduct<'_, T>);
    fn multiply_tall(product: DenseProduct<'_, T>);
    fn multiply_deep(product: DenseProduct<'_, T>);
    fn add_slices(product: DenseProduct<'_, T>);
}

/// How a block covers `C`, which is not wide.
#[derive(Clone, Copy)]
enum Tile {
    /// With this many threads for each row.
    Column(usize),
    Square,
    Tall,
    Deep,
}

impl Tile {
    fn choose<T: Scalar>(a: Dense<'_, T>, cols: usize) -> Self {
        match (a.shape(), cols) {
            ((_, terms), 1) if a.layout() == Layout::RowMajor => {
                Self::Column(terms.div_ceil(8).next_power_of_two().min(BLOCK))
            }
            ((rows, _), 1) => Self::Column(BLOCK / rows.next_power_of_two().min(BLOCK)),
            ((..=32, 256..), _) => Self::Deep,
            ((65.., _), ..=32) => Self::Tall,
            _ => Self::Square,
        }
    }

    /// The tile's rows and columns, and the slices that one block makes.
    fn extents(self) -> [usize; 3] {
        match self {
            Self::Column(ways) => [BLOCK / ways, 1, 1],
            Self::Square => [64, 64, 1],
            Self::Tall => [256, 16, 1],
            Self::Deep => [16, 16, 16],
        }
    }
}

impl Native {
    fn multiply_dense<T: Scalar>(
        &self,
        factors: [T; 2],
        [a, b]: [Dense<'_, T>; 2],
        c: DenseMut<'_, T>,
    ) -> Result<()> {
        const LEAST_DEPTH: usize = 512;
        let c = c.shared();
        let (a, bt, c) = if c.shape().0 >= c.shape().1 {
            (a, b.transposed(), c)
        } else {
            (b.transposed(), a, c.transposed())
        };
        let ((m, n), terms) = (c.shape(), a.shape().1);
        let tile = Tile::choose(a, c.shape().1);
        let [height, width, layers] = tile.extents();
        let tiles = m.div_ceil(height) * n.div_ceil(width);
        let depth = terms
            .div_ceil((4 * self.geometry.multiprocessors / tiles).max(1))
            .next_multiple_of(LEAST_DEPTH);
        let launcher = self.launcher();
        let slices = terms.div_ceil(depth);
        // SAFETY: the operands chain, and the first kernel stores each partial result that the
        // second reads.
        unsafe {
            let partials = (slices * layers > 1)
                .then(|| self.uninit::<T>(slices * layers * m * n))
                .transpose()?;
            let product = || {
                let partials =
                    partials.as_ref().map_or(SpanMut::empty(), |array| alias(array.span()));
                DenseProduct {
                    a: Grid::of(a),
                    bt: Grid::of(bt),
                    c: Grid::of(c),
                    factors,
                    depth,
                    partials,
                }
            };
            let blocks = self.blocks(tiles * slices * BLOCK);
            match tile {
                Tile::Column(ways) => {
                    DenseKernels::multiply_column(launcher, blocks, product(), ways as i32)
                }
                Tile::Square => DenseKernels::multiply_square(launcher, blocks, product()),
                Tile::Tall => DenseKernels::multiply_tall(launcher, blocks, product()),
                Tile::Deep => DenseKernels::multiply_deep(launcher, blocks, product()),
            }?;
            let warps = if partials.is_some() { m * n } else { 0 };
            DenseKernels::add_slices(launcher, self.blocks(warps * self.geometry.warp), product())
        }
    }
}

impl<T: Scalar> Blas2<T> for Native {
    fn gemv(
        &self,
        alpha: T,
        a: Dense<'_, T>,
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Ok(self.multiply_dense([alpha, beta], [a, Dense::column(x)], DenseMut::column(y))?)
    }
}

impl<T: Scalar> Blas3<T> for Native {
    fn gemm(
        &self,
        alpha: T,
        factors: [Dense<'_, T>; 2],
        beta: T,
        c: DenseMut<'_, T>,
    ) -> Outcome<()> {
        Ok(self.multiply_dense([alpha, beta], factors, c)?)
    }
}
