//! The calls, for any scalar.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::factor as plu;

use faer::linalg::{evd, svd as singular, triangular_inverse};
use faer::traits::ComplexField;
use faer::traits::math_utils::{real, zero};
use faer::{Mat, MatMut, Par, Spec};

use crate::{OutOfMemory, Packed, Result};

impl<'a, T> Packed<'a, T> {
    fn into_faer(self) -> MatMut<'a, T> {
        MatMut::from_column_major_slice_mut(self.elements, self.rows, self.cols)
    }
}

pub(crate) fn parallelism(threads: usize) -> Par {
    if threads > 1 { Par::rayon(threads) } else { Par::Seq }
}

pub(crate) fn workspace(needs: StackReq) -> Result<MemBuffer> {
    MemBuffer::try_new(needs).map_err(|_| OutOfMemory)
}

pub(crate) fn zeros<T: ComplexField>(rows: usize, cols: usize) -> Result<Mat<T>> {
    let mut matrix = Mat::new();
    matrix.try_reserve(rows, cols).map_err(|_| OutOfMemory)?;
    matrix.resize_with(rows, cols, |_, _| zero());
    Ok(matrix)
}

pub(crate) fn lu<T: ComplexField>(
    a: Packed<'_, T>,
    rows: &mut [i64],
    threads: usize,
) -> Result<()> {
    let n = a.rows;
    let par = parallelism(threads);
    let (mut forward, mut backward) = (vec![0usize; n], vec![0usize; n]);
    let mut memory =
        workspace(plu::lu_in_place_scratch::<usize, T>(n, n, par, Default::default()))?;
    plu::lu_in_place(
        a.into_faer(),
        &mut forward,
        &mut backward,
        par,
        MemStack::new(&mut memory),
        Default::default(),
    );
    rows.iter_mut().zip(forward).for_each(|(row, from)| *row = from as i64);
    Ok(())
}

pub(crate) fn cholesky<T: ComplexField>(a: Packed<'_, T>, threads: usize) -> Result<Option<usize>> {
    let n = a.rows;
    let par = parallelism(threads);
    let mut a = a.into_faer();
    let mut memory = workspace(llt::cholesky_in_place_scratch::<T>(n, par, Default::default()))?;
    let outcome = llt::cholesky_in_place(
        a.as_mut(),
        Default::default(),
        par,
        MemStack::new(&mut memory),
        Default::default(),
    );
    Ok(outcome.err().map(|llt::LltError::NonPositivePivot { index }| index))
}

pub(crate) fn qr<T: ComplexField>(
    a: Packed<'_, T>,
    q: Packed<'_, T>,
    threads: usize,
) -> Result<()> {
    crate::qr::factorise(a.into_faer(), q.into_faer(), parallelism(threads))
}

pub(crate) fn invert<T: ComplexField>(
    a: Packed<'_, T>,
    [is_lower, is_unit]: [bool; 2],
    threads: usize,
) -> Result<()> {
    let mut copy = zeros(a.rows, a.cols)?;
    let a = a.into_faer();
    let a = if is_lower { a } else { a.transpose_mut() };
    copy.copy_from(&a);
    let invert = if is_unit {
        triangular_inverse::invert_unit_lower_triangular
    } else {
        triangular_inverse::invert_lower_triangular
    };
    invert(a, copy.as_ref(), parallelism(threads));
    Ok(())
}

fn deliver<T: ComplexField>(found: &Diag<T>, values: &mut [T::Real]) {
    values
        .iter_mut()
        .zip(found.column_vector().iter())
        .for_each(|(value, found)| *value = real(found));
}

pub(crate) fn svd<T: ComplexField>(
    a: Packed<'_, T>,
    values: &mut [T::Real],
    vectors: Option<[Packed<'_, T>; 2]>,
    threads: usize,
) -> Result<bool> {
    let (m, n) = (a.rows, a.cols);
    let par = parallelism(threads);
    let wanted = if vectors.is_some() {
        singular::ComputeSvdVectors::Thin
    } else {
        singular::ComputeSvdVectors::No
    };
    // A tall matrix would otherwise go through faer's own QR: see `crate::qr`.
    let mut options = Spec::<singular::SvdParams, T>::default();
    options.qr_ratio_threshold = f64::INFINITY;
    let mut memory = workspace(singular::svd_scratch::<T>(m, n, wanted, wanted, par, options))?;
    let (u, vh) = vectors.map(|[u, vh]| (u.into_faer(), vh.into_faer())).unzip();
    let mut found = Diag::zeros(n);
    let mut v = vh.as_ref().map(|_| zeros::<T>(n, n)).transpose()?;
    let stack = MemStack::new(&mut memory);
    let outcome = singular::svd(
        a.into_faer().as_ref(),
        found.as_mut(),
        u,
        v.as_mut().map(Mat::as_mut),
        par,
        stack,
        options,
    );
    vh.zip(v).into_iter().for_each(|(mut vh, v)| vh.copy_from(v.adjoint()));
    deliver(&found, values);
    Ok(outcome.is_ok())
}

pub(crate) fn eigen<T: ComplexField>(
    a: Packed<'_, T>,
    values: &mut [T::Real],
    wants_vectors: bool,
    threads: usize,
) -> Result<bool> {
    let n = a.rows;
    let par = parallelism(threads);
    let wanted =
        if wants_vectors { evd::ComputeEigenvectors::Yes } else { evd::ComputeEigenvectors::No };
    let mut memory =
        workspace(evd::self_adjoint_evd_scratch::<T>(n, wanted, par, Default::default()))?;
    let mut a = a.into_faer();
    let mut found = Diag::zeros(n);
    let mut vectors = wants_vectors.then(|| zeros::<T>(n, n)).transpose()?;
    let stack = MemStack::new(&mut memory);
    let outcome = evd::self_adjoint_evd(
        a.as_ref(),
        found.as_mut(),
        vectors.as_mut().map(Mat::as_mut),
        par,
        stack,
        Default::default(),
    );
    vectors.into_iter().for_each(|vectors| a.copy_from(&vectors));
    deliver(&found, values);
    Ok(outcome.is_ok())
}
