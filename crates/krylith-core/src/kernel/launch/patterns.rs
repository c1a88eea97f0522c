//! The three parallel patterns.

use std::ops::Range;

use super::{Body, Domain, Frame, Kernel, Launch, MAX_TOTAL_BYTES, code, device, host};
use crate::backend::{Pending, Refusal};
use crate::kernel::running::RunningTotal;
use crate::kernel::{Checked, Reducer};
use crate::summation::{RUN, try_fold_runs};
use crate::{AsVectorMut, Element, Error, Result, Space, ensure};

/// Whether a scan's result for an item takes in that item's own value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefix {
    /// Each result includes the item's own value.
    Inclusive,
    /// Each result combines only the earlier items, so the first is the identity.
    Exclusive,
}

impl<'a, S: Space, B: Body<N>, const N: usize> Kernel<'a, S, B, N> {
    /// Checks everything, before anything runs.
    fn over<'s>(
        self,
        space: &'s S,
        range: impl Domain<N>,
        combines: bool,
    ) -> Result<Launch<'s, B, N>> {
        let Self { label, team_size, binding, arguments, .. } = self;
        let arguments = match arguments {
            Ok(arguments) => arguments,
            Err(error) => return Err(of_kernel(error, label)),
        };
        match binding.frame((label, team_size), space, range.ranges(), combines) {
            Ok(frame) => Ok(Launch { frame, arguments }),
            Err(error) => Err(of_kernel(error, label)),
        }
    }
}

#[cold]
fn of_kernel(error: Error, label: &str) -> Error {
    error.within(format_args!("kernel `{label}`"))
}

impl<'a, const N: usize> Frame<'a, N> {
    /// Runs on the host or on the device, where traces, profiles and recordings see it.
    fn run(
        &self,
        code: crate::backend::EntryPoint,
        work: &mut dyn FnMut(Option<&device::Device<'a>>) -> Result<()>,
    ) -> Result<()> {
        self.backend.recorders().note(code);
        let device = device::Device::of(self.backend, code, self.label)?;
        let call = || work(device.as_ref()).map_err(Refusal::Failed);
        let outcome = self.backend.observe(self.label, "kernel", call);
        outcome.or_else(|refusal| refusal.or_try(|| unreachable!("a kernel is never declined")))
    }
}

/// Runs `kernel` for each index of `range`, in parallel and in no fixed order.
///
/// A container of which each item has a part must cover the range. On a GPU the call returns before
/// the kernel has run, and a [`Fault`](crate::kernel::Fault) is the error of the next fence or
/// read-back. After a fault, some items have run and others have not.
///
/// ```
/// use krylith::prelude::*;
///
/// #[kernel]
/// fn average([i, j]: [usize; 2], next: &mut f64, u: &kernel::View<f64, 2>) {
///     *next = 0.25 * (u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]]);
/// }
///
/// let space = Threads::new()?;
/// let u = Tensor::from_fn(&space, [3, 3], Layout::RowMajor, |[i, _]| (i * i) as f64)?;
/// let mut next = u.zeros_like()?;
/// parallel_for(&space, [1..2, 1..2], average(&mut next, &u))?;
/// assert_eq!(next.get([1, 1]), Some(1.5));
///
/// let error = parallel_for(&space, [3, 3], average(&mut next, &u)).unwrap_err().to_string();
/// assert!(error.starts_with("kernel `average` stopped at [0, 0]: index -1 is out of range for length 3"));
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if a container does not cover the range, `Placement` if an argument is on another
/// device, and `Fault` if an item faults, as by an index out of range.
pub fn parallel_for<S: Space, B: Body<N, Output = ()>, const N: usize>(
    space: &S,
    range: impl Domain<N>,
    kernel: Kernel<'_, S, B, N>,
) -> Result<()> {
    let launch = kernel.over(space, range, false)?;
    launch.frame.run(code::for_each::<B, N>(), &mut |device| match device {
        Some(device) => device.for_each(&launch),
        None => host::for_each(&launch),
    })
}

/// Combines what `kernel` returns for each index of `range`, and waits for the result.
///
/// The order depends on the range, the arguments' layout and the kind of space alone, so results
/// are bitwise reproducible on any number of threads.
///
/// ```
/// use krylith::kernel::{Any, Max, Sum};
/// use krylith::prelude::*;
///
/// #[kernel]
/// fn survey(_: usize, x: &f64) -> (f64, f64, bool) {
///     (*x, x.abs(), x.is_nan())
/// }
///
/// let space = Threads::new()?;
/// let x = Vector::from_slice(&space, &[1.0, -4.0, 2.0])?;
/// assert_eq!(parallel_reduce(&space, x.len(), (Sum, Max, Any), survey(&x))?, (-1.0, 4.0, false));
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if a container does not cover the range, `Placement` if an argument is on another
/// device, and `Fault` if an item faults, as by an index out of range.
pub fn parallel_reduce<
    S: Space,
    D: Domain<N>,
    R: Reducer<B::Output>,
    B: Body<N>,
    const N: usize,
>(
    space: &S,
    range: D,
    reducer: R,
    kernel: Kernel<'_, S, B, N>,
) -> Result<R::Output<D::Index>> {
    const { assert!(size_of::<R::Total>() <= MAX_TOTAL_BYTES, "reduce at most 1 KiB at a time") };
    let launch = kernel.over(space, range, true)?;
    let mut total = reducer.identity();
    launch.frame.run(code::reduce::<B, R, N>(), &mut |device| {
        let partials = match device {
            Some(device) => device.reduce(&launch, reducer)?.wait()?,
            None => host::reduce(&launch, reducer)?,
        };
        total =
            combine_partials::<B::Output, R>(reducer, &partials).map_err(launch.frame.blamed())?;
        Ok(())
    })?;
    Ok(R::finish(total, &|position| D::index(launch.frame.grid.point_at_position(position))))
}

/// [`parallel_reduce`] over `0..len`, which does not wait for a GPU.
pub fn reduce_later<'s, S: Space, R: Reducer<B::Output>, B: Body<1>>(
    space: &'s S,
    len: usize,
    reducer: R,
    kernel: Kernel<'_, S, B, 1>,
) -> Result<Pending<'s, R::Output<usize>>> {
    const { assert!(size_of::<R::Total>() <= MAX_TOTAL_BYTES, "reduce at most 1 KiB at a time") };
    let launch = kernel.over(space, len, true)?;
    let mut partials = Pending::ready(Vec::new());
    launch.frame.run(code::reduce::<B, R, 1>(), &mut |device| {
        partials = match device {
            Some(device) => device.reduce(&launch, reducer)?,
            None => Pending::ready(host::reduce(&launch, reducer)?),
        };
        Ok(())
    })?;
    let blamed = launch.frame.blamed();
    partials.and_then(move |partials| {
        let total = combine_partials::<B::Output, R>(reducer, &partials).map_err(blamed)?;
        Ok(R::finish(total, &|position| position))
    })
}

/// The total of the parts' totals. It is compiled for each reducer, and not for each kernel.
fn combine_partials<V, R: Reducer<V>>(reducer: R, partials: &[R::Total]) -> Checked<R::Total> {
    let combine = |earlier, later| reducer.combine(earlier, later);
    let total_of = |run: Range<usize>| match partials[run].split_first() {
        Some((&first, rest)) => rest.iter().copied().try_fold(first, combine),
        None => Ok(reducer.identity()),
    };
    let all = 0..partials.len();
    if R::DRIFTS { try_fold_runs(all, RUN / 4, total_of, combine) } else { total_of(all) }
}

/// Stores running combinations of what `kernel` returns in `output`, which has an element for each
/// index of `range`, in row-major order. The kernel runs once for each. This waits, and returns the
/// combination of all.
///
/// ```
/// use krylith::kernel::{Prefix, Sum};
/// use krylith::prelude::*;
///
/// #[kernel]
/// fn is_kept(_: usize, x: &f64) -> i32 {
///     (*x > 0.0) as i32
/// }
///
/// let space = Threads::new()?;
/// let (x, mut places) = (Vector::from_slice(&space, &[1.0, -4.0, 2.0])?, Vector::zeros(&space, 3)?);
/// let kept = parallel_scan(&space, 3, Sum, Prefix::Exclusive, is_kept(&x), &mut places)?;
/// assert_eq!((kept, places.as_slice()), (2, &[0, 1, 1][..]));
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if a container does not cover the range, `Placement` if an argument is on another
/// device, and `Fault` if an item faults, as by an index out of range.
pub fn parallel_scan<S, T, R, B, const N: usize>(
    space: &S,
    range: impl Domain<N>,
    reducer: R,
    prefix: Prefix,
    kernel: Kernel<'_, S, B, N>,
    output: &mut impl AsVectorMut<S, T>,
) -> Result<T>
where
    S: Space,
    T: Element,
    R: Reducer<T, Total = T>,
    B: Body<N, Output = T>,
{
    let mut launch = kernel.over(space, range, true)?;
    let mut output = output.view_mut();
    let label = launch.frame.label;
    let items = launch.frame.grid.count;
    let len = output.len();
    ensure!(
        items == len,
        Shape,
        "kernel `{label}`: the range has {items} items, and the output {len} elements"
    );
    ensure!(
        output.communicator().is_none(),
        Placement,
        "kernel `{label}`: the output is distributed, and the scan would be this rank's alone; pass its `local()`"
    );
    launch.frame.backend.ensure_shares_memory(output.space.backend(), label)?;
    launch.frame.grid.first_is_fastest = false;
    let mut total = reducer.identity();
    launch.frame.run(code::scan::<B, R, N>(), &mut |device| {
        total = match device {
            Some(device) => device.scan(&launch, reducer, prefix, output.span.reborrow())?,
            None => host::scan(&launch, reducer, prefix, output.span.reborrow().into_slice())?,
        };
        Ok(())
    })?;
    Ok(total)
}

impl<const N: usize> Frame<'_, N> {
    /// The error for a fault of the reducer's, which belongs to no item.
    pub(super) fn blamed(&self) -> impl Fn(crate::kernel::Fault) -> Error + use<N> {
        let label = self.label;
        move |fault| crate::language::fault::stopped(label, &[], fault)
    }

    /// Replaces the totals of consecutive parts by what comes before each, and returns the whole.
    pub(super) fn carries<T: Element, R: Reducer<T, Total = T>>(
        &self,
        reducer: R,
        totals: &mut [T],
    ) -> Result<T> {
        let mut running = RunningTotal::new(reducer);
        for total in totals {
            *total = running.push(*total).map_err(self.blamed())?;
        }
        Ok(running.total())
    }
}
