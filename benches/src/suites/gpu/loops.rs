//! `#[kernel]` loops, with every check, against the same loops in C++ with none.

use anyhow::{Result, ensure};
use krylith::prelude::*;
use krylith_core::algorithm::{Capabilities, span, span_mut};
use krylith_core::backend::{BLOCK, Span, SpanMut};
use krylith_core::device_module;

use super::{Bench, OnDevice, ROUNDS, queued};
use crate::suites::kernel::{RATE, heat, triad};
use crate::suites::random_vector;
use crate::timing::{Comparison, Contender, compare_in};

device_module! {
    struct ByHand;
    family = "by_hand";
    files = ["loops.hpp"];
    constants = [];
    fn triad(a: SpanMut<'_, f64>, b: Span<'_, f64>, c: Span<'_, f64>, scale: f64);
    fn heat(next: SpanMut<'_, f64>, field: Span<'_, f64>, n: u32, rate: f64);
}

type Loop<'a> = &'a dyn Fn(&mut OnDevice) -> krylith::Result<()>;

impl Bench<'_> {
    /// Checks that both write the same `len` elements, and times them.
    fn beside_cpp(
        &mut self,
        case: &str,
        len: usize,
        [ours, theirs]: [Loop<'_>; 2],
    ) -> Result<Option<Comparison>> {
        let space = &self.space;
        let (mut x, mut y) = (Vector::zeros(space, len)?, Vector::zeros(space, len)?);
        ours(&mut x).and(theirs(&mut y))?;
        ensure!(x.to_vec()? == y.to_vec()?, "{case} differs from the loop in C++");
        if !self.is_timed {
            println!("{case:<30} checked, and not timed on the emulator");
            return Ok(None);
        }
        let ours = Contender::self_timed("krylith", || queued(space, || ours(&mut x)));
        let theirs = Contender::self_timed("C++", || queued(space, || theirs(&mut y)));
        let comparison = compare_in(ROUNDS, ours, vec![theirs])?;
        self.results.case_with_target(case, comparison.clone(), None);
        Ok(Some(comparison))
    }

    pub(super) fn loops(&mut self, len: usize, n: usize) -> Result<()> {
        let space = &self.space.clone();
        let (b, c) = (random_vector(space, len)?, Vector::filled(space, len, 0.5)?);
        let in_rust = |a: &mut OnDevice| parallel_for(space, len, triad(a, &b, &c, 3.0));
        let in_cpp = |a: &mut OnDevice| {
            let (blocks, b, c) = (len.div_ceil(BLOCK), span(b.view()), span(c.view()));
            // SAFETY: the vectors have one length, which fits 32 bits.
            space.with_launcher("triad", |launcher| unsafe {
                ByHand::triad(launcher, blocks, span_mut(a.view_mut()), b, c, 3.0)
            })
        };
        let mut all = Vec::from_iter(self.beside_cpp("kernel triad", len, [&in_rust, &in_cpp])?);

        let cube = ([n; 3], Layout::RowMajor);
        let field = Tensor::from_vector(random_vector(space, n.pow(3))?, cube.0, cube.1)?;
        let in_rust = |next: &mut OnDevice| {
            let next = TensorMut::from_vector(next.view_mut(), cube.0, cube.1)?;
            parallel_for(space, [1..n - 1, 1..n - 1, 1..n - 1], heat(next, &field))
        };
        let in_cpp = |next: &mut OnDevice| {
            let (blocks, u) = ((n - 2).pow(3).div_ceil(BLOCK), span(field.as_vector()));
            // SAFETY: both cubes have the side `n`, and their sizes fit 32 bits.
            space.with_launcher("heat", |launcher| unsafe {
                ByHand::heat(launcher, blocks, span_mut(next.view_mut()), u, n as u32, RATE)
            })
        };
        all.extend(self.beside_cpp("kernel heat3d", n.pow(3), [&in_rust, &in_cpp])?);
        self.mean("kernel", &all, 2);
        Ok(())
    }
}
