//! The tentative prolongator. On each aggregate the near-null-space vectors are factorised as
//! `Q·R`: `Q` is that aggregate's columns, and `R` its part of the next level's vectors.

use krylith_core::algorithm::graphs::{Rows, count_keys};
use krylith_core::algorithm::{DynSpace, Retype, reduce_later};
use krylith_core::kernel::{Graph, Sum, Team, Unsynced, parallel_for};
use krylith_core::{
    AsVectorMut, CrsMatrix, Index, Layout, MatrixMut, MatrixRef, Real, Result, Scalar, Side, Space,
    Vector, VectorRef, array, blas1, ensure, kernel,
};
use krylith_graph::Partition;

use super::{NAME, options::Settings};

const LABEL: &str = "amg prolongator";

#[kernel]
fn constant_modes<T: Scalar>(k: usize, element: &mut T, size: usize) {
    *element = if k / size % size == k % size { T::ONE } else { T::ZERO };
}

/// A level's near-null-space vectors.
#[expect(missing_debug_implementations, missing_docs, reason = "users never see it")]
pub struct Modes<S, T> {
    /// Row-major, with a column for each vector.
    pub elements: Vector<S, T>,
    pub count: usize,
    /// How many of the first span a declared null space.
    pub exact: usize,
    pub unknowns_per_node: usize,
    /// Whether they are one real vector that is positive.
    pub is_positive: bool,
}

impl<S: Space, T: Scalar> Modes<S, T> {
    /// A constant for each unknown of a node.
    pub(super) fn constants(space: &S, rows: usize, size: usize) -> Result<Self> {
        let mut elements = Vector::zeros(space, rows.saturating_mul(size))?;
        parallel_for(space, elements.len(), constant_modes(&mut elements, size).label(LABEL))?;
        Ok(Self {
            elements,
            count: size,
            exact: 0,
            unknowns_per_node: size,
            is_positive: size == 1 && !T::IS_COMPLEX,
        })
    }

    /// The near-null-space vectors that the options give for a matrix with this many rows.
    pub fn given(space: &S, rows: usize, options: &Settings<'_, T>) -> Result<Self> {
        options.validate(rows)?;
        let null_vectors = options.null_space.iter().flat_map(|given| given.basis(Side::Right));
        let mut parts: Vec<_> =
            null_vectors.map(|vector| MatrixRef::from_column(vector.local())).collect();
        let exact = parts.len();
        parts.extend(options.near_null_space);
        let count = parts.iter().map(|part| part.cols()).sum::<usize>();
        let unknowns_per_node = options.unknowns_per_node;
        if count == 0 {
            return Self::constants(space, rows, unknowns_per_node);
        }
        let mut elements = Vector::zeros(space, rows.saturating_mul(count))?;
        let mut first = 0;
        for part in parts {
            let mut all = MatrixMut::from_vector(
                elements.view_mut().erased(),
                (rows, count),
                Layout::RowMajor,
                count,
            )?;
            all.submatrix_mut(.., first..first + part.cols())?.copy_from(&part)?;
            first += part.cols();
        }
        let sizes = blas1::norm1(&elements)?;
        ensure!(
            sizes.is_finite(),
            InvalidArgument,
            "{NAME}: the near null space has an element that is not finite"
        );
        let is_positive = count == 1
            && unknowns_per_node == 1
            && !T::IS_COMPLEX
            && blas1::sum(&elements)?.abs().to_f64() >= 0.999 * sizes.to_f64();
        Ok(Self { elements, count, exact, unknowns_per_node, is_positive })
    }

    /// Whether there is one vector, and one unknown at each node.
    pub fn is_single(&self) -> bool {
        self.count == 1 && self.unknowns_per_node == 1
    }

    /// The vector, if there is one alone. Otherwise this is empty.
    pub(super) fn only(&self) -> Result<VectorRef<'_, S, T>> {
        self.elements.slice(..if self.is_single() { self.elements.len() } else { 0 })
    }

    /// The same vectors, with the type of their space erased.
    pub(super) fn erased(self) -> Modes<DynSpace, T> {
        let Self { elements, count, exact, unknowns_per_node, is_positive } = self;
        let space = elements.space().erased().clone();
        Modes { elements: elements.retyped(&space), count, exact, unknowns_per_node, is_positive }
    }

    /// The declared null vectors, on the host.
    pub(super) fn null_vectors(&self) -> Result<Vec<Vec<T>>> {
        let all = if self.exact == 0 { Vec::new() } else { self.elements.to_vec()? };
        Ok((0..self.exact)
            .map(|j| all.iter().skip(j).step_by(self.count).copied().collect())
            .collect())
    }
}

/// Replaces an aggregate's count of nodes by 1 if there are several, and otherwise by 0. Returns
/// that, and the nodes of such an aggregate.
#[kernel]
fn mark_kept<I: Index>(_: usize, count: &mut I) -> [usize; 2] {
    let nodes = count.to_usize();
    *count = if nodes > 1 { I::ONE } else { I::ZERO };
    if nodes > 1 { [1, nodes] } else { [0, 0] }
}

/// Modified Gram-Schmidt. A vector that depends on those before it leaves a column of zeros.
#[kernel]
fn factorise<T: Scalar, I: Index>(
    team: &mut Team,
    number: &I,
    members: &Graph<I>,
    q: &[Unsynced<T>],
    coarse: &[Unsynced<T>],
    [size, count]: [usize; 2],
    negligible: T::Real,
) {
    let nodes = members.columns(team.index());
    let first = number.to_usize() * count;
    // SAFETY: the rows of an aggregate, fine and coarse, are no other's, and each of the team's
    // threads has its own nodes.
    unsafe {
        for r in 0..if nodes.len() > 1 { count } else { 0 } {
            let mut removed = T::ZERO.re();
            for p in 0..=r {
                let mut part = team.reduce(0..nodes.len(), Sum, |k| {
                    let mut sum = T::ZERO;
                    for i in nodes[k].to_usize() * size..(nodes[k].to_usize() + 1) * size {
                        sum += q[i * count + p].read().conj() * q[i * count + r].read();
                    }
                    sum
                });
                let mut keep = T::ONE;
                let mut take = part;
                if p == r {
                    let is_independent = part.re() > negligible * removed;
                    part = if is_independent { T::from_real(part.re().sqrt()) } else { T::ZERO };
                    (keep, take) =
                        (if is_independent { T::ONE.quotient(part) } else { T::ZERO }, T::ZERO);
                }
                removed += part.abs_squared();
                coarse[(first + p) * count + r].write(part);
                team.for_each(0..nodes.len(), |k| {
                    for i in nodes[k].to_usize() * size..(nodes[k].to_usize() + 1) * size {
                        q[i * count + r]
                            .write(keep * q[i * count + r].read() - take * q[i * count + p].read());
                    }
                });
            }
        }
    }
}

#[kernel]
fn measure_row<I: Index>(
    i: usize,
    length: &mut I,
    labels: &[I],
    members: &Graph<I>,
    [size, count]: [usize; 2],
) {
    *length = I::from_usize(if members.columns(labels[i / size].to_usize()).len() > 1 {
        count
    } else {
        0
    });
}

#[kernel]
fn list_row<T: Scalar, I: Index>(
    i: usize,
    columns: &mut [I],
    values: &mut [T],
    labels: &[I],
    numbers: &[I],
    q: &[T],
    [size, count]: [usize; 2],
) {
    for k in 0..columns.len() {
        columns[k] = I::from_usize(numbers[labels[i / size].to_usize()].to_usize() * count + k);
        values[k] = q[i * count + k];
    }
}

/// Returns the prolongator, and leaves the next level's vectors in `modes`. A node that is alone
/// has no strong connection, and is left to the smoother.
pub(super) fn tentative<S: Space, T: Scalar, I: Index>(
    aggregates: &Partition<S, I>,
    modes: &mut Modes<S, T>,
) -> Result<CrsMatrix<S, T, I>> {
    let labels = aggregates.labels();
    let sizes @ [size, count] = [modes.unknowns_per_node, modes.count];
    let space = labels.space();
    let n = labels.len() * size;
    // These are counted first, so that the wait for the members brings in their totals too.
    let mut numbers = count_keys(labels, aggregates.count())?;
    let totals = reduce_later(space, numbers.len(), Sum, mark_kept(&mut numbers).label(LABEL))?;
    array::exclusive_scan(&mut numbers)?;
    let members = aggregates.members()?;
    let [kept, kept_nodes] = totals.wait()?;

    let q = &mut modes.elements;
    let mut coarse = Vector::zeros(space, kept * count * count)?;
    let each = factorise(&numbers, &members, &mut *q, &mut coarse, sizes, T::Real::EPSILON);
    parallel_for(space, members.rows(), each.teams_for(members.view()).label(LABEL))?;
    let mut lengths = Vector::zeros(space, n + 1)?;
    parallel_for(space, n, measure_row(&mut lengths, labels, &members, sizes).label(LABEL))?;
    // SAFETY: a row is empty, or has the neighbouring columns of its aggregate.
    let prolongator = unsafe {
        let totals = ((kept_nodes * size * count) as u64, count * kept.min(1));
        let rows = Rows::of_lengths((n, kept * count), lengths, totals)?;
        let (mut columns, mut values) = (rows.zeros()?, rows.zeros()?);
        let list = list_row(
            rows.cut(0, &mut columns)?,
            rows.cut(0, &mut values)?,
            labels,
            &numbers,
            &*q,
            sizes,
        );
        parallel_for(space, n, list.label(LABEL))?;
        rows.into_matrix(columns, values)?
    };
    (modes.elements, modes.unknowns_per_node) = (coarse, count);
    Ok(prolongator)
}
