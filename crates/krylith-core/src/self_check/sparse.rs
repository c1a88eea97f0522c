//! The checks of the sparse routines.

use super::dense::{adjoint, elements, matrix, operand};
use super::{Square, expect, number, samples, times};
use crate::backend::DynSpace;
use crate::backend::{
    Form, Made, Spadd, SparseFactorisation, Spgemm, Spmm, Transpose, TriangleOf, Trisolve,
};
use crate::{
    AsCrs, AsMatrix, AsVectorMut, CrsMatrix, Diagonal, Op, Result, Scalar, Space, SpmvPlan,
    Triangle, Vector, ensure,
};

/// An upper triangle, as a sparse matrix and as a dense one.
pub(super) fn upper<T: Scalar>(space: &DynSpace) -> Result<(CrsMatrix<DynSpace, T>, Square<T>)> {
    let [p, _, q, r] = samples::<T>()[0];
    let a = CrsMatrix::from_parts(space, (2, 2), vec![0, 2, 3], vec![0, 1, 1], vec![p, q, r])?;
    Ok((a, [p, T::ZERO, q, r]))
}

pub(super) fn spmv<T: Scalar>(space: &DynSpace) -> Result<()> {
    // [p q; 0 r], with a row of nothing below.
    let [[p, _, q, r], [u, v, ..]] = samples::<T>();
    let alpha = number::<T>(2.0, 1.0);
    let a = CrsMatrix::<_, T, i32>::from_parts(
        space,
        (3, 2),
        vec![0, 2, 3, 3],
        vec![0, 1, 1],
        vec![p, q, r],
    )?;
    let x = Vector::from_slice(space, &[u, v])?;
    let mut y = Vector::from_slice(space, &[T::from_f64(f64::NAN); 3])?;
    let product = [alpha * (p * u + q * v), alpha * r * v, T::ZERO];
    crate::spmv(alpha, Op::Plain, &a, &x, T::ZERO, &mut y)?;
    expect("spmv", &y.to_vec()?, &product)?;
    let mut z = Vector::from_slice(space, &[T::from_f64(f64::NAN); 2])?;
    SpmvPlan::new(Op::Adjoint, &a)?.apply(T::ONE, &a, &y, T::ZERO, &mut z)?;
    let expected = [p.conj() * product[0], q.conj() * product[0] + r.conj() * product[1]];
    expect("the adjoint spmv", &z.into_vec()?, &expected)?;
    crate::spmv(alpha, Op::Plain, &a, &x, T::ONE, &mut y)?;
    expect("spmv with β = 1", &y.into_vec()?, &product.map(|once| once + once))
}

pub(super) fn spmm<T: Scalar>(space: &DynSpace) -> Result<()> {
    let (a, dense) = upper::<T>(space)?;
    let x = samples()[1];
    let alpha = number::<T>(2.0, 1.0);
    [(Op::Plain, dense), (Op::Adjoint, adjoint(dense))].into_iter().try_for_each(|(op, form)| {
        let given = matrix(space, x)?;
        let mut y = matrix(space, [T::from_f64(f64::NAN); 4])?;
        let a = (op, a.as_crs().args);
        let given = given.view().operand(Op::Plain);
        let ran =
            space.ask::<dyn Spmm<T>, _>(|p| p.spmm(alpha, a, given, T::ZERO, operand(&mut y)))?;
        ran.map_or(Ok(()), |()| expect("spmm", &elements(y)?, &times(form, x.map(|x| alpha * x))))
    })
}

pub(super) fn sddmm<T: Scalar>(space: &DynSpace) -> Result<()> {
    let (mut c, before) = upper::<T>(space)?;
    let [a, b] = samples::<T>();
    let (left, right) = (matrix(space, a)?, matrix(space, b)?);
    let beta = number::<T>(2.0, 1.0);
    let factors = [&left, &right].map(|factor| factor.view().operand(Op::Plain));
    space.ask::<dyn Spmm<T>, _>(|p| p.sddmm(T::ONE, factors, beta, c.args_mut()))?;
    expect("sddmm", &c.values().to_vec()?, &[0, 2, 3].map(|k| times(a, b)[k] + beta * before[k]))
}

pub(super) fn expect_matrix<
    T: Scalar,
    const OFFSETS: usize,
    const COLUMNS: usize,
    const VALUES: usize,
>(
    space: &DynSpace,
    what: &str,
    made: Option<Made<i32, T>>,
    expected: ([i32; OFFSETS], [i32; COLUMNS], [T; VALUES]),
) -> Result<()> {
    let Some((graph, values)) = made else { return Ok(()) };
    let [offsets, columns] = graph.arrays.map(|array| array.into_vec(space.backend()));
    let (offsets, columns) = (offsets?, columns?);
    ensure!(
        offsets == expected.0 && columns == expected.1,
        Vendor,
        "{what} gave the offsets {offsets:?} and the columns {columns:?}"
    );
    expect(what, &values.into_vec(space.backend())?, &expected.2)
}

pub(super) fn as_upper<T: Scalar>([p, _, q, r]: Square<T>) -> ([i32; 3], [i32; 3], [T; 3]) {
    ([0, 2, 3], [0, 1, 1], [p, q, r])
}

pub(super) fn spgemm<T: Scalar>(space: &DynSpace) -> Result<()> {
    let (a, dense) = upper::<T>(space)?;
    let factors = [a.view().args(); 2];
    let square = as_upper(times(dense, dense));
    let made = space.ask::<dyn Spgemm<T, i32>, _>(|p| p.spgemm(factors))?;
    expect_matrix(space, "spgemm", made, square)?;
    let planned = space.ask::<dyn Spgemm<T, i32>, _>(|p| {
        let (graph, plan) = p.plan(factors.map(|factor| factor.graph))?;
        let mut values =
            Vector::from_vec(space, vec![T::from_f64(f64::NAN); graph.args().columns.len()])?;
        plan.apply(factors, (graph.args(), values.view_mut().span))?;
        Ok((graph, values.into_buffer()))
    })?;
    expect_matrix(space, "the planned spgemm", planned, square)
}

pub(super) fn spadd<T: Scalar>(space: &DynSpace) -> Result<()> {
    let (a, dense) = upper::<T>(space)?;
    let alpha = number::<T>(2.0, 1.0);
    let terms = [alpha, T::ONE].map(|coefficient| (coefficient, a.view().args()));
    let made = space.ask::<dyn Spadd<T, i32>, _>(|p| p.spadd(terms))?;
    let sum = as_upper(dense.map(|a| alpha * a + a));
    expect_matrix(space, "spadd", made, sum)?;
    let planned = space.ask::<dyn Spadd<T, i32>, _>(|p| {
        let (graph, plan) = p.plan(terms.map(|term| term.1.graph))?;
        let mut values =
            Vector::from_vec(space, vec![T::from_f64(f64::NAN); graph.args().columns.len()])?;
        plan.apply(terms, values.view_mut().span)?;
        Ok((graph, values.into_buffer()))
    })?;
    expect_matrix(space, "the planned spadd", planned, sum)
}

pub(super) fn transpose<T: Scalar>(space: &DynSpace) -> Result<()> {
    let (a, [p, _, q, r]) = upper::<T>(space)?;
    let made = space.ask::<dyn Transpose<T, i32>, _>(|p| p.transpose(a.view().args()))?;
    expect_matrix(space, "transpose", made, ([0, 1, 3], [0, 0, 1], [p, q, r]))
}

pub(super) fn trisolve<T: Scalar>(space: &DynSpace) -> Result<()> {
    let (a, dense @ [_, zero, q, _]) = upper::<T>(space)?;
    let solution = samples::<T>()[1];
    let forms = [(Diagonal::Stored, dense), (Diagonal::Unit, [T::ONE, zero, q, T::ONE])];
    // Libraries have one routine for a vector and another for several.
    forms.into_iter().zip([1, 2]).try_for_each(|((diagonal, dense), width)| {
        let form = TriangleOf { op: Op::Plain, triangle: Triangle::Upper, diagonal };
        let mut x = matrix(space, times(dense, solution))?;
        space.ask::<dyn Trisolve<T>, _>(|p| {
            p.trisolve(form, a.as_crs().args, x.submatrix_mut(.., ..width)?.into_operand().1)
        })?;
        expect("trisolve", &elements(x)?[..2 * width], &solution[..2 * width])
    })
}

pub(super) fn factorisation<T: Scalar>(space: &DynSpace) -> Result<()> {
    let [general @ [p, below, above, r], solution] = samples::<T>();
    let definite = [number(4.0, 0.0), below, below.conj(), number(5.0, 0.0)];
    let cases = [
        (Form::General, false, general, general),
        (Form::General, true, general, [p, above, below, r]),
        (Form::Definite, false, definite, definite),
    ];
    cases.into_iter().try_for_each(|(form, transposes, [p, below, above, r], applied)| {
        let values = vec![p, above, below, r];
        let a: CrsMatrix<_, T> =
            CrsMatrix::from_parts(space, (2, 2), vec![0, 2, 4], vec![0, 1, 0, 1], values)?;
        let mut x = Vector::from_slice(space, &times(applied, solution))?;
        space.ask::<dyn SparseFactorisation<T>, _>(|p| {
            let mut factors = p.analyse(form, a.as_crs().args)?;
            let pivots = factors.factorise(a.as_crs().args)?;
            Ok(pivots.map_or(Ok(()), |_| factors.solve(transposes, x.view_mut().span))?)
        })?;
        expect("a sparse factorisation", &x.into_vec()?, &solution)
    })
}
