//! Element assembly and constraints.

use std::collections::BTreeMap;

use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{ErrorKind, VectorAssembly};

use crate::reference::{Entries, assert_refused, random, reals, scalar};

fn elements<S: Space, T: Scalar, I: Index>(
    space: &S,
    unknowns: usize,
    size: usize,
    count: usize,
) -> Result<()> {
    // Some unknowns are in no element, and some elements repeat one or leave one out.
    let connectivity: Vec<_> =
        (0..(count * size) as u64).map(|k| Stream::new(5).below(k, unknowns) as i64 - 2).collect();
    let (matrices, vectors) = (random::<T>(1, count * size * size), random::<T>(2, count * size));
    let (mut entries, mut sums) = (BTreeMap::<_, T>::new(), vec![T::ZERO; unknowns]);
    for (k, &row) in connectivity.iter().enumerate().filter(|(_, row)| **row >= 0) {
        sums[row as usize] += vectors[k];
        for (&col, &value) in connectivity[k / size * size..][..size]
            .iter()
            .zip(&matrices[k * size..])
            .filter(|(col, _)| **col >= 0)
        {
            *entries.entry((row as usize, col as usize)).or_default() += value;
        }
    }

    let assembly = ElementAssembly::<S, I>::from_flat(space, unknowns, size, &connectivity)?;
    let (mut a, mut b) = (
        CrsMatrix::zeros(assembly.graph().clone())?,
        Vector::filled(space, unknowns, T::from_f64(f64::NAN))?,
    );
    for _ in 0..2 {
        assembly.assemble_matrix(
            &Matrix::from_vec(space, (count, size * size), Layout::RowMajor, matrices.clone())?,
            &mut a,
        )?;
        assembly.assemble_vector(
            &Matrix::from_vec(space, (count, size), Layout::RowMajor, vectors.clone())?,
            &mut b,
        )?;
        assert!(
            Entries::of(&a)?
                .list
                .into_iter()
                .eq(entries.iter().map(|(&(i, j), &value)| (i, j, value)))
        );
        assert!(b.to_vec()? == sums && assembly.elements() == count);
    }
    Ok(())
}

/// The sums have exactly the bits of a loop over the elements.
pub fn elements_are_summed_in_order<S: Space>(space: &S) -> Result<()> {
    for (unknowns, size, count) in
        [(0, 3, 0), (4, 2, 0), (2, 2, 3), (9, 1, 20), (7, 3, 5), (3000, 4, 2500)]
    {
        elements::<S, f64, i32>(space, unknowns, size, count)?;
        elements::<S, Complex32, i64>(space, unknowns, size, count)?;
    }
    Ok(())
}

/// A plan from triplets ignores the values of those with a negative index, NaN or not.
pub fn negative_indices_are_left_out<S: Space>(space: &S) -> Result<()> {
    let assembly =
        Assembly::<S>::from_triplets(space, (2, 2), &[1, -1, 0, 1, i32::MIN], &[0, 0, -7, 1, -1])?;
    let a =
        assembly.matrix(&Vector::from_slice(space, &[1.0, f64::NAN, f64::NAN, 2.0, f64::NAN])?)?;
    assert_eq!(Entries::of(&a)?.list, [(1, 0, 1.0), (1, 1, 2.0)]);
    assert_refused(
        assembly.matrix(&Vector::filled(space, 2, 1.0)?),
        ErrorKind::Shape,
        &["2 values", "5 positions"],
    );
    let beyond = Assembly::<S>::from_triplets(space, (2, 2), &[-1, -1, 0], &[0, 2, 0]);
    assert_refused(beyond, ErrorKind::Structure, &["triplet 1 is at (-1, 2)"]);
    assert_refused(
        Assembly::<S>::from_triplets(space, (2, 2), &[usize::MAX], &[0]),
        ErrorKind::Structure,
        &["triplet 0"],
    );
    Ok(())
}

fn constraints<S: Space, T: Scalar, I: Index>(space: &S) -> Result<()> {
    let rows = [
        [4.0, -1.0, 0.0, 0.0],
        [-2.0, 5.0, -3.0, 0.0],
        [0.0, -6.0, 7.0, -8.0],
        [0.0, 0.0, -9.0, 10.0],
    ];
    let original: CrsMatrix<S, T, I> = Entries::dense(&rows).on(space)?;
    let (constraint, g) =
        (Dirichlet::new(original.graph(), &[1, -1, 0, 1])?, scalar::<T>(2.0, 1.0));
    let (unread, two, one) = (T::from_f64(f64::NAN), T::from_f64(2.0), T::ONE);
    let values = Vector::from_slice(space, &[one, g, unread, unread])?;
    let ones = || Vector::filled(space, 4, one);

    let (mut a, mut b) = (original.try_clone()?, ones()?);
    constraint.constrain_rows(&mut a, two, &values, &mut b)?;
    assert_eq!(
        a.values().to_vec()?,
        reals::<T>(&[2.0, 0.0, 0.0, 2.0, 0.0, -6.0, 7.0, -8.0, -9.0, 10.0])
    );
    assert_eq!(b.to_vec()?, [two, two * g, one, one]);

    let (mut a, mut b, mut again) = (original.try_clone()?, ones()?, ones()?);
    constraint.constrain_symmetric(&mut a, two, &values, &mut b)?;
    constraint.lift(&original, two, &values, &mut again)?;
    assert_eq!(
        a.values().to_vec()?,
        reals::<T>(&[2.0, 0.0, 0.0, 2.0, 0.0, 0.0, 7.0, -8.0, -9.0, 10.0])
    );
    assert_eq!(b.to_vec()?, [two, two * g, one + T::from_f64(6.0) * g, one]);
    assert_eq!(again.to_vec()?, b.to_vec()?);
    Ok(())
}

/// Both forms change just what they should, and read only the fixed values.
pub fn constraints_fix_their_unknowns<S: Space>(space: &S) -> Result<()> {
    constraints::<S, f64, i32>(space)?;
    constraints::<S, Complex32, i64>(space)
}

/// Each mistake has its own error, and leaves the outputs alone.
pub fn bad_plans_are_refused<S: Space>(space: &S) -> Result<()> {
    let plan = |unknowns, size, connectivity: &[i32]| {
        ElementAssembly::<S>::from_flat(space, unknowns, size, connectivity)
    };
    assert_refused(plan(3, 0, &[]), ErrorKind::InvalidArgument, &["at least one"]);
    assert_refused(plan(3, 2, &[0, 1, 2]), ErrorKind::Shape, &["3 indices", "of 2"]);
    assert_refused(plan(3, 2, &[0, 1, 2, 3]), ErrorKind::Structure, &["element 1 has unknown 3"]);
    assert_refused(plan(1 << 40, 1, &[0]), ErrorKind::IndexOverflow, &["i64"]);
    assert_refused(
        VectorAssembly::<S>::new(space, 2, &[0, 2]),
        ErrorKind::Structure,
        &["index 1 is 2"],
    );

    let (assembly, mut b) = (plan(4, 2, &[0, 1, 1, 2])?, Vector::filled(space, 4, 3.0)?);
    let (mut a, ones) = (CrsMatrix::zeros(assembly.graph().clone())?, |cols, layout| {
        Matrix::from_fn(space, (2, cols), layout, |_, _| 1.0)
    });
    assert_refused(
        assembly.assemble_matrix(&ones(2, Layout::RowMajor)?, &mut a),
        ErrorKind::Shape,
        &["2×4", "not 2×2"],
    );
    assert_refused(
        assembly.assemble_matrix(&ones(4, Layout::ColMajor)?, &mut a),
        ErrorKind::Shape,
        &["row-major"],
    );
    assert_refused(
        assembly.assemble_vector(&ones(2, Layout::RowMajor)?, &mut b.slice_mut(1..)?),
        ErrorKind::Shape,
        &["4 elements, not 3"],
    );

    assert_refused(Dirichlet::new(a.graph(), &[4]), ErrorKind::Structure, &["unknown 4 of 4"]);
    assert_refused(
        Dirichlet::new(a.graph(), &[3]),
        ErrorKind::Singular,
        &["unknown 3", "diagonal"],
    );
    let oblong = CrsGraph::<S>::from_parts(space, (1, 2), vec![0, 1], vec![0])?;
    assert_refused(Dirichlet::new(&oblong, &[0]), ErrorKind::Shape, &["square"]);
    let (constraint, values) = (Dirichlet::new(a.graph(), &[0])?, b.try_clone()?);
    assert_refused(
        constraint.constrain_rows(&mut a, 0.0, &values, &mut b),
        ErrorKind::Singular,
        &["diagonal entry", "cannot be 0"],
    );
    assert_refused(
        constraint.constrain_symmetric(&mut a, 1.0, &values.slice(1..)?, &mut b),
        ErrorKind::Shape,
        &["3", "4"],
    );
    assert_refused(
        constraint.constrain_rows(&mut a.to_space(space)?, 2.0, &values, &mut b),
        ErrorKind::StalePlan,
        &["different sparsity pattern"],
    );
    assert_eq!((a.values().to_vec()?, b.to_vec()?), (vec![0.0; 7], vec![3.0; 4]));
    Ok(())
}
