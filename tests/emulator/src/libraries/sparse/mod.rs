//! The descriptors of cuSPARSE and rocSPARSE.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each array is checked before it is touched")]

mod blocks;
mod conversions;
mod direct;
mod graphs;
mod spmv_v2;
mod staged;

use std::ffi::c_int;
use std::ptr::with_exposed_provenance_mut;

use num_complex::Complex64;

pub(super) use self::spmv_v2::SpmvInputs;
use super::call::Call;
use super::matrices::{Placed, Values};
use super::numbers::Kind;
use super::{Maker, Object, add, destroy, kind, require, with_object};
use crate::machine::Handle;
use crate::{Outcome, deliver, export};

/// A routine, with the operations and the algorithm that all of its stages must share.
type Choice = (&'static str, [c_int; 3]);

const GRAPH: [bool; 3] = [true, true, false];
const OFFSETS: [bool; 3] = [true, false, false];
const ENTRIES: [bool; 3] = [false, true, true];
const VALUES: [bool; 3] = [false, false, true];
const ALL: [bool; 3] = [true; 3];

/// The stages that a matrix has been through, and the last buffer that they had.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Progress {
    choice: Choice,
    stages: u8,
    buffer: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Matrix {
    /// The rows, the columns and the entries.
    sizes: [usize; 3],
    /// The offsets, the columns and the values.
    arrays: [usize; 3],
    index_size: usize,
    kind: Kind,
    /// If each entry is a row-major block, its order. The sizes then count blocks.
    blocks: Option<usize>,
    /// The fill mode and the diagonal's type, once they are set.
    attributes: [Option<bool>; 2],
    progress: Option<Progress>,
}

/// A matrix as the column and the value of each entry of each row.
type Rows = Vec<Vec<(usize, Complex64)>>;

impl Matrix {
    fn new(sizes: [i64; 3], arrays: [usize; 3], index_size: usize, kind: Kind) -> Outcome<Self> {
        require(
            sizes[0] > 0
                && sizes[1] > 0
                && (sizes[2] > 0 || (sizes[2] == 0 && arrays[1..] == [0; 2])),
        )?;
        Ok(Self {
            sizes: sizes.map(|size| size as usize),
            arrays,
            index_size,
            kind,
            blocks: None,
            attributes: [None; 2],
            progress: None,
        })
    }

    fn of(handle: Handle) -> Outcome<Self> {
        with_object!(Matrix, handle, |a| *a)
    }

    fn order(self) -> usize {
        self.blocks.unwrap_or(1)
    }

    fn in_blocks(self, order: c_int) -> Outcome<Self> {
        require(order > 0).map(|()| Self { blocks: Some(order as usize), ..self })
    }

    /// Its arrays must be on the call's device.
    fn checked(self, call: Call) -> Outcome<Self> {
        let [rows, _, entries] = self.sizes;
        let lengths = [
            (rows + 1) * self.index_size,
            entries * self.index_size,
            entries * self.order().pow(2) * self.kind.size(),
        ];
        require(self.kind == call.kind)?;
        self.arrays
            .into_iter()
            .zip(lengths)
            .try_for_each(|(start, bytes)| call.on_device(start, bytes))
            .map(|()| self)
    }

    unsafe fn index(self, array: usize, i: usize) -> usize {
        match self.index_size {
            4 => unsafe { *with_exposed_provenance_mut::<i32>(self.arrays[array]).add(i) as usize },
            _ => unsafe { *with_exposed_provenance_mut::<i64>(self.arrays[array]).add(i) as usize },
        }
    }

    unsafe fn set_index(self, array: usize, i: usize, value: usize) {
        match self.index_size {
            4 => unsafe {
                *with_exposed_provenance_mut::<i32>(self.arrays[array]).add(i) = value as i32
            },
            _ => unsafe {
                *with_exposed_provenance_mut::<i64>(self.arrays[array]).add(i) = value as i64
            },
        }
    }

    /// The rows of scalars of `A`, `Aᵀ` or `Aᴴ`.
    unsafe fn rows(self, form: usize) -> Rows {
        let order = self.order();
        let mut rows = vec![Vec::new(); self.sizes[usize::from(form > 0)] * order];
        for row in 0..self.sizes[0] * order {
            let stored = unsafe { self.index(0, row / order)..self.index(0, row / order + 1) };
            for (k, within) in stored.flat_map(|k| (0..order).map(move |within| (k, within))) {
                let place = (k * order + row % order) * order + within;
                let (column, value) = unsafe {
                    (self.index(1, k) * order + within, self.kind.read(self.arrays[2], place))
                };
                let (i, j) = if form == 0 { (row, column) } else { (column, row) };
                rows[i].push((j, if form == 2 { value.conj() } else { value }));
            }
        }
        rows
    }

    /// The entries, or the blocks, in which these rows of scalars would be stored.
    fn pattern(self, rows: &Rows) -> Vec<Vec<usize>> {
        let reached = |rows: &[Vec<(usize, _)>]| {
            let mut columns: Vec<_> =
                rows.iter().flatten().map(|entry| entry.0 / self.order()).collect();
            if self.blocks.is_some() {
                columns.sort_unstable();
                columns.dedup();
            }
            columns
        };
        rows.chunks(self.order()).map(reached).collect()
    }

    fn count(self, rows: &Rows) -> usize {
        self.pattern(rows).iter().map(Vec::len).sum()
    }

    /// Writes those of the three arrays that are wanted.
    unsafe fn store(self, rows: &Rows, wanted: [bool; 3], error: f64) {
        let (order, mut first) = (self.order(), 0);
        let set = |array: usize, i, value| {
            if wanted[array] {
                unsafe { self.set_index(array, i, value) }
            }
        };
        set(0, 0, 0);
        for (i, (columns, rows)) in self.pattern(rows).iter().zip(rows.chunks(order)).enumerate() {
            set(0, i + 1, first + columns.len());
            (first..).zip(columns).for_each(|(k, &column)| set(1, k, column));
            for (within, row) in rows.iter().enumerate().filter(|_| wanted[2]) {
                for (k, &(j, value)) in row.iter().enumerate() {
                    let k = self
                        .blocks
                        .map_or(k, |_| columns.partition_point(|&block| block < j / order));
                    let place = ((first + k) * order + within) * order + j % order;
                    unsafe { self.kind.write(self.arrays[2], place, value + error) };
                }
            }
            first += columns.len();
        }
    }
}

/// A matrix with 32-bit indices, from its offsets, columns and values.
fn narrow(kind: Kind, sizes: [c_int; 3], arrays: [usize; 3]) -> Outcome<Matrix> {
    Matrix::new(sizes.map(i64::from), arrays, size_of::<c_int>(), kind)
}

fn product(kind: Kind, rows: &Rows, x: &Values) -> Values {
    Values::new(kind, [rows.len(), x.shape[1]], |i, j| {
        rows[i].iter().map(|&(k, value)| kind.times(value, x[[k, j]])).sum()
    })
}

/// Moves a matrix on to stage number `stage`, from 1, which must follow the one before. The last of
/// a routine may be repeated. Returns the buffer that it had.
fn advance(
    matrix: Handle,
    choice: Choice,
    (stage, is_last): (u8, bool),
    buffer: Option<usize>,
) -> Outcome<usize> {
    let before = Matrix::of(matrix)?.progress.filter(|before| before.choice == choice);
    let (done, kept) = before.map_or((0, 0), |before| (before.stages, before.buffer));
    require(stage == 1 || done + 1 == stage || (is_last && done == stage))?;
    with_object!(Matrix, matrix, |a| a.progress =
        Some(Progress { choice, stages: stage, buffer: buffer.unwrap_or(kept) }))?;
    Ok(kept)
}

/// A dense operand, and whether it was described as a vector.
pub(super) type Dense = (Placed, bool);

fn ensure_opaque(handle: Handle, wanted: &str) -> Outcome {
    with_object!(Opaque, handle, |name| *name == wanted).and_then(require)
}

macro_rules! descriptors {
    ($(
        $maker:ident: $create:ident $set:ident $set_arrays:ident $set_attribute:ident $size:ident $destroy:ident
        $create_vector:ident $set_vector:ident $destroy_vector:ident $create_dense:ident $set_dense:ident $destroy_dense:ident;
    )*) => {
        export! {$(
            fn $create(
                matrix: *mut Handle, rows: i64, cols: i64, entries: i64, offsets: usize, columns: usize, values: usize,
                offset_type: c_int, column_type: c_int, base: c_int, scalar: c_int,
            ) {
                require(matches!(offset_type, 2 | 3) && column_type == offset_type && base == 0)?;
                let described = Matrix::new([rows, cols, entries], [offsets, columns, values], 1 << offset_type, kind(Maker::$maker, scalar)?)?;
                deliver(matrix, add(Object::Matrix(described)))
            }
            fn $set(matrix: Handle, values: usize) { with_object!(Matrix, matrix, |a| a.arrays[2] = values) }
            fn $set_arrays(matrix: Handle, offsets: usize, columns: usize, values: usize) {
                set_arrays(matrix, false, [offsets, columns, values])
            }
            fn $set_attribute(matrix: Handle, attribute: c_int, value: *const c_int, bytes: usize) {
                require(matches!(attribute, 0 | 1) && bytes == size_of::<c_int>() && matches!(*value, 0 | 1))?;
                with_object!(Matrix, matrix, |a| a.attributes[attribute as usize] = Some(*value == 1))
            }
            fn $size(matrix: Handle, rows: *mut i64, cols: *mut i64, entries: *mut i64) {
                [rows, cols, entries].into_iter().zip(Matrix::of(matrix)?.sizes).try_for_each(|(place, size)| deliver(place, size as i64))
            }
            #[spared] fn $destroy(matrix: Handle) { destroy!(Matrix, matrix) }

            fn $create_vector(vector: *mut Handle, len: i64, values: usize, scalar: c_int) {
                deliver(vector, add(Object::Dense((Placed::column(kind(Maker::$maker, scalar)?, values, len as usize), true))))
            }
            fn $set_vector(vector: Handle, values: usize) { set_dense(vector, true, values) }
            #[spared] fn $destroy_vector(vector: Handle) { set_dense(vector, true, 0).and_then(|()| destroy!(Dense, vector)) }

            fn $create_dense(matrix: *mut Handle, rows: i64, cols: i64, stride: i64, values: usize, scalar: c_int, order: c_int) {
                let is_by_columns = order == 1;
                require((is_by_columns || order == Maker::$maker.pick(2, 0)) && stride >= if is_by_columns { rows } else { cols })?;
                let (shape, strides) = ([rows as usize, cols as usize], if is_by_columns { [1, stride as usize] } else { [stride as usize, 1] });
                deliver(matrix, add(Object::Dense((Placed { kind: kind(Maker::$maker, scalar)?, start: values, shape, strides }, false))))
            }
            fn $set_dense(matrix: Handle, values: usize) { set_dense(matrix, false, values) }
            #[spared] fn $destroy_dense(matrix: Handle) { set_dense(matrix, false, 0).and_then(|()| destroy!(Dense, matrix)) }
        )*}
    };
}

fn set_arrays(handle: Handle, has_blocks: bool, arrays: [usize; 3]) -> Outcome {
    with_object!(Matrix, handle, |a| require(a.blocks.is_some() == has_blocks)
        .map(|()| a.arrays = arrays))?
}

fn set_dense(handle: Handle, is_vector: bool, values: usize) -> Outcome {
    with_object!(Dense, handle, |dense| require(dense.1 == is_vector)
        .map(|()| dense.0.start = values))?
}

descriptors! {
    Nvidia: cusparseCreateCsr cusparseSpMatSetValues cusparseCsrSetPointers cusparseSpMatSetAttribute cusparseSpMatGetSize cusparseDestroySpMat
        cusparseCreateDnVec cusparseDnVecSetValues cusparseDestroyDnVec cusparseCreateDnMat cusparseDnMatSetValues cusparseDestroyDnMat;
    Amd: rocsparse_create_csr_descr rocsparse_spmat_set_values rocsparse_csr_set_pointers rocsparse_spmat_set_attribute
        rocsparse_spmat_get_size rocsparse_destroy_spmat_descr rocsparse_create_dnvec_descr rocsparse_dnvec_set_values
        rocsparse_destroy_dnvec_descr rocsparse_create_dnmat_descr rocsparse_dnmat_set_values rocsparse_destroy_dnmat_descr;
}

macro_rules! opaque {
    ($($name:literal: $create:ident $destroy:ident;)*) => {
        export! {$(
            fn $create(new: *mut Handle) { deliver(new, add(Object::Opaque($name))) }
            #[spared] fn $destroy(handle: Handle) { ensure_opaque(handle, $name).and_then(|()| destroy!(Opaque, handle)) }
        )*}
    };
}

opaque! {
    "spsv": cusparseSpSV_createDescr cusparseSpSV_destroyDescr;
    "spsm": cusparseSpSM_createDescr cusparseSpSM_destroyDescr;
    "spgemm": cusparseSpGEMM_createDescr cusparseSpGEMM_destroyDescr;
    "description": cusparseCreateMatDescr cusparseDestroyMatDescr;
    "description": rocsparse_create_mat_descr rocsparse_destroy_mat_descr;
    "info": rocsparse_create_mat_info rocsparse_destroy_mat_info;
}
