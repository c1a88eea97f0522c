//! A preconditioner of your own: the diagonal `M` that makes `‖I − M·A‖` least, SPAI(0). It is
//! timed beside built-in ones, alone and as multigrid's smoother.
//!
//! `cargo run --release -p krylith-examples --example own_preconditioner -- --space threads`

use krylith::kernel::Crs;
use krylith::prelude::*;
use krylith::{AmgOptions, Comparison, ComparisonRow, Method, Preconditioner};

#[kernel]
fn best_weight(i: usize, weight: &mut f64, a: &Crs<f64, i32>) {
    let (columns, values, mut diagonal, mut squares) = (a.columns(i), a.values(i), 0.0, 0.0);
    for k in 0..columns.len() {
        diagonal = if columns[k] as usize == i { values[k] } else { diagonal };
        squares += values[k] * values[k];
    }
    *weight = diagonal / squares;
}

#[derive(Debug)]
struct Spai<S: Space>(Vector<S, f64>);

impl<S: Space> Spai<S> {
    fn new(a: CrsRef<'_, S, f64>) -> Result<Self> {
        let mut made = Self(Vector::zeros(a.space(), a.rows())?);
        made.refresh(a).map(|()| made)
    }
}

/// This is all that a solver needs.
impl<S: Space> Operator<S, f64> for Spai<S> {
    fn shape(&self) -> (usize, usize) {
        (self.0.len(), self.0.len())
    }

    fn apply(&self, x: VectorRef<'_, S, f64>, mut y: VectorMut<'_, S, f64>) -> Result<()> {
        blas1::multiply(&self.0, &x, &mut y)
    }
}

/// With this it can be a part of a hierarchy or of a field split, and be compared.
impl<S: Space> Preconditioner<S, f64> for Spai<S> {
    fn refresh(&mut self, a: CrsRef<'_, S, f64>) -> Result<()> {
        parallel_for(a.space(), a.rows(), best_weight(&mut self.0, a))
    }
}

fn compare<S: Space>(space: &S, matrix: &str) -> Result<Vec<ComparisonRow>> {
    Comparison::new()
        .named_case(Method::Cg, "jacobi".parse()?)
        .case(Method::Cg, "spai", Spai::new)
        .named_case(Method::Cg, "amg".parse()?)
        .case(Method::Cg, "amg with spai", |a| AmgOptions::new().smoother(Spai::new).build(a))
        .run(&krylith::io::generate(space, matrix)?)
}

fn main() -> Result<()> {
    for row in compare(&krylith_examples::space_from_arguments()?, "poisson3d:60")? {
        let outcome = row.report.as_ref().map(Report::to_string).or(row.failure.clone());
        println!(
            "{:14} {:8.1?}  {}",
            row.preconditioner,
            row.time().unwrap_or_default(),
            outcome.unwrap_or_default()
        );
    }
    Ok(())
}

#[test]
fn it_preconditions_and_smooths() -> Result<()> {
    let rows = compare(&krylith::AnySpace::new()?, "poisson2d:24")?;
    let iterations = |case: usize| rows[case].report.as_ref().unwrap().iterations;
    assert!(
        rows.iter().all(|row| row.failure.is_none()) && 3 * iterations(3) < iterations(1),
        "{rows:?}"
    );
    Ok(())
}
