//! What it costs to reach a provider. The vectors are empty, so a whole call is its checks and its
//! dispatch.

use std::hint::black_box;

use anyhow::Result;
use krylith::prelude::*;
use krylith::{Policy, Vendors};

use crate::Options;
use crate::results::Results;
use crate::timing::{Contender, median};

const LIMIT: Option<f64> = Some(100.0);

fn nanoseconds(mut call: impl FnMut() -> krylith::Result<()>) -> Result<f64> {
    let mut contender = Contender::new("krylith", || Ok(black_box(&mut call)()?));
    Ok(1e9 * median((0..7).map(|_| contender.sample()).collect::<Result<Vec<_>>>()?))
}

pub(crate) fn run(threads: &Threads, _: &Options, results: &mut Results) -> Result<()> {
    let mkl = krylith::mkl(Threads::builder(), &Vendors::all(Policy::Require))?;
    for space in [threads, &mkl] {
        println!("{}, nanoseconds a call", space.name());
        let (x, mut y) = (Vector::<_, f64>::zeros(space, 0)?, Vector::zeros(space, 0)?);
        let (z, mut keys) =
            (Vector::<_, Complex32>::zeros(space, 0)?, Vector::<_, f32>::zeros(space, 0)?);
        let cases = [
            ("axpy", nanoseconds(|| blas1::axpy(2.0, &x, &mut y))?),
            ("dot", nanoseconds(|| blas1::dot(&x, &x).map(drop))?),
            ("multiply, which no vendor has", nanoseconds(|| blas1::multiply(&x, &x, &mut y))?),
            ("complex norm1, which a vendor declines", nanoseconds(|| blas1::norm1(&z).map(drop))?),
            ("sort", nanoseconds(|| krylith::array::sort(&mut keys))?),
        ];
        cases.into_iter().for_each(|(what, time)| results.at_most(space.name(), what, time, LIMIT));
    }
    Ok(())
}
