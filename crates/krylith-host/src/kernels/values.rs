//! Moving values into and out of a sparse matrix.

use krylith_core::backend::{CrsArgs, CrsValues, Indices, Outcome, Span, SpanMut};
use krylith_core::summation::sum_in_order;
use krylith_core::{Index, Scalar, SourceIndex};

use super::Native;
use super::crs::with_crs;

impl<T: Scalar> CrsValues<T> for Native<()> {
    fn diagonal(&self, a: CrsArgs<'_, T>, diagonal: SpanMut<'_, T>) -> Outcome<()> {
        with_crs!(a => self.team.for_blocks(diagonal.host()?, |start, diagonal| {
            for (entry, row) in diagonal.iter_mut().zip(start..) {
                let position = a.columns_of(row).binary_search_by_key(&row, |j| j.to_usize());
                *entry = position.map_or(T::ZERO, |k| a.values_of(row)[k]);
            }
        }));
        Ok(())
    }

    fn gather_sums(
        &self,
        sources: Indices<'_>,
        input: Span<'_, T>,
        output: SpanMut<'_, T>,
    ) -> Outcome<()> {
        let (input, output) = (input.host()?, output.host()?);
        match sources {
            Indices::I32 { offsets, ids } => {
                self.gather(offsets.host()?, ids.host()?, input, output)
            }
            Indices::I64 { offsets, ids } => {
                self.gather(offsets.host()?, ids.host()?, input, output)
            }
        }
        Ok(())
    }
}

impl Native<()> {
    fn gather<T: Scalar, I: Index>(
        &self,
        offsets: &[I],
        sources: &[I],
        input: &[T],
        output: &mut [T],
    ) {
        let value = |source: &I| input[source.to_usize()];
        self.team.for_blocks(output, |start, output| {
            if offsets.is_empty() {
                output
                    .iter_mut()
                    .zip(&sources[start..])
                    .for_each(|(slot, source)| *slot = value(source));
                return;
            }
            for (slot, list) in output.iter_mut().zip(offsets[start..].windows(2)) {
                let terms = sources[list[0].to_usize()..list[1].to_usize()].iter().map(value);
                *slot = sum_in_order(terms);
            }
        });
    }
}
