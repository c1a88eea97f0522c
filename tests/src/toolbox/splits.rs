//! Field splits.

use krylith::graph::Partition;
use krylith::prelude::*;
use krylith::{BlockJacobi, ErrorKind, FieldSplitOptions, SchurForm};

use super::{applied, assert_close, assert_follows, assert_hermitian_definite, solved, times};
use crate::reference::{Entries, assert_refused, random, scalar};
use crate::{Subject, zoo};

/// With exact parts a split solves with its own blocks, and on a saddle point GMRES takes the
/// iterations of the theory.
pub(crate) fn splits_with_exact_parts_are_exact<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let exactly = |_, block: CrsRef<'_, Subject, T, I>| BlockJacobi::new(block, block.rows());
    let (entries, b) = (zoo::gallery::<T>("stencil27:3")?, random::<T>(1, 27));
    let (a, thirds) = (
        entries.on::<_, I>(space)?,
        Partition::new(Vector::from_fn(space, 27, |i| I::from_usize(i % 3))?, 3)?,
    );
    for (options, is_triangular) in
        [(FieldSplitOptions::additive(), false), (FieldSplitOptions::multiplicative(), true)]
    {
        let (mut split, mut kept) = (options.build(&a, &thirds, exactly)?, entries.clone());
        kept.list.retain(|&(i, j, _)| i % 3 == j % 3 || is_triangular && j % 3 < i % 3);
        assert_close("a split", &times(&kept, Op::Plain, &applied(space, &split, &b)?), &b);
        assert_follows("a split", &mut split, &a)?;
    }
    assert_refused(
        FieldSplitOptions::schur(SchurForm::Full).build(&a, &thirds, exactly),
        ErrorKind::InvalidArgument,
        &["two fields"],
    );

    // Every third unknown constrains those around it. The others' block is diagonal, so the default
    // complement is exact.
    let mut list = Vec::new();
    for i in 0..18 {
        if i % 3 == 1 {
            for (j, value) in
                [(i - 1, scalar::<T>(2.0, 0.5)), (i + 1, T::ONE), ((i + 2) % 18, -T::ONE)]
            {
                list.extend([(i, j, value), (j, i, value.conj())]);
            }
        } else {
            list.push((i, i, T::from_f64(1.0 + i as f64)));
        }
    }
    let (saddle, fields) = (
        Entries { shape: (18, 18), list }.on::<_, I>(space)?,
        Partition::new(Vector::from_fn(space, 18, |i| I::from_usize(usize::from(i % 3 == 1)))?, 2)?,
    );
    for (form, iterations) in [
        (SchurForm::Diagonal, 3),
        (SchurForm::Lower, 2),
        (SchurForm::Upper, 2),
        (SchurForm::Full, 1),
    ] {
        let mut split = FieldSplitOptions::schur(form).build(&saddle, &fields, exactly)?;
        assert_eq!(
            solved(Solver::gmres().preconditioner(&split), &saddle)?.iterations,
            iterations,
            "{form:?}"
        );
        if form == SchurForm::Diagonal {
            assert_hermitian_definite("the diagonal form", space, &split)?;
        }
        assert_follows("a Schur split", &mut split, &saddle)?;
    }
    assert_refused(
        FieldSplitOptions::additive().build(&saddle, &fields, exactly),
        ErrorKind::Singular,
        &["field 1"],
    );
    Ok(())
}
