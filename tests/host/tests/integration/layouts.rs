//! The host's plans: that the conformance suite reaches every layout, and what plans may keep.

use krylith::prelude::*;
use krylith_conformance::reference::Entries;
use krylith_conformance::zoo;

fn plan_of<T: Scalar>(entries: &Entries<T>, op: Op) -> Result<SpmvPlan<Serial, T>> {
    SpmvPlan::new(op, &entries.on::<_, i32>(&Serial::new()?)?)
}

#[test]
fn each_structure_gets_its_layout() -> Result<()> {
    let mut matrices = zoo::all::<f64>()?;
    matrices.extend([("popular", zoo::popular_columns()), ("scattered", zoo::scattered_columns())]);
    for (name, layout) in [
        ("constant stencil", "constant stencil"),
        ("varying stencil", "stencil"),
        ("band with strays", "stencil"),
        ("shuffled", "sliced ELL with 16-bit columns"),
        ("2×2 blocks", "2×2 blocks"),
        ("3×3 blocks", "3×3 blocks"),
        ("4×4 blocks", "4×4 blocks"),
        ("wide", "sliced ELL 100%"),
        ("scattered", "sliced ELL 100%"),
    ] {
        let (_, entries) = matrices.iter().find(|(known, _)| *known == name).unwrap();
        let plan = plan_of(entries, Op::Plain)?;
        assert!(
            plan.layout().starts_with(layout) && plan.provider() == "native",
            "{name}: {plan:?}"
        );
    }
    assert!(
        plan_of(&zoo::popular_columns::<f64>(), Op::Plain)?
            .layout()
            .ends_with("columns by popularity")
    );
    assert!(
        plan_of(&zoo::popular_columns::<f32>(), Op::Plain)?
            .layout()
            .ends_with("columns by popularity")
    );
    Ok(())
}

#[test]
fn a_plan_keeps_at_most_a_quarter_more_than_its_matrix() -> Result<()> {
    let mut matrices = zoo::all::<f64>()?;
    matrices.push(("popular", zoo::popular_columns()));
    matrices.push(("one entry a row", zoo::by_rows((200_000, 200_000), |i| [i * 7919 % 200_000])));
    matrices.push(("few long rows", zoo::by_rows((3, 300_000), |i| (i..300_000).step_by(3))));
    for (name, entries) in matrices {
        let matrix_bytes = 4 * (entries.shape.0 + 1) + 12 * entries.list.len();
        for op in [Op::Plain, Op::Transpose] {
            let plan = plan_of(&entries, op)?;
            assert!(plan.bytes() <= (matrix_bytes * 5 / 4).max(64 << 10), "{name}: {plan:?}");
        }
    }
    Ok(())
}

/// `X` is so wide that the grid is taken in strips, and `Y` so large that it goes past the caches.
#[test]
fn wide_products_on_a_grid_miss_no_row() -> Result<()> {
    let (space, width) = (Threads::builder().threads(3).build()?, 131);
    let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson3d:37")?;
    let element = |i: usize, j: usize| ((i * i + 7 * j) % 101) as f64;
    let x = Matrix::from_fn(&space, (a.rows(), width), Layout::RowMajor, element)?;
    let mut y = Matrix::from_fn(&space, x.shape(), Layout::RowMajor, |_, _| f64::NAN)?;
    spmm(1.0, Op::Plain, &a, &x, 0.0, &mut y)?;
    spmm(2.0, Op::Plain, &a, &x, 1.0, &mut y)?;
    for (k, found) in y.into_vector().into_vec()?.into_iter().enumerate() {
        let terms =
            a.row(k / width).unwrap().iter().map(|(i, value)| value * element(i, k % width));
        assert_eq!(found, 3.0 * terms.sum::<f64>(), "element {k}");
    }
    Ok(())
}
