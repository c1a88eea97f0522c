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
