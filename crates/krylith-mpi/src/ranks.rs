//! The processes that share a problem.

use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use krylith_core::algorithm::sharing_failure;
use krylith_core::{Communicator, Element, Result, Space, VectorRef, ensure};
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;

use crate::link::{Link, Traffic};

/// A group of MPI ranks. Cloning it is cheap, and gives the same group.
///
/// It talks on a duplicate of its communicator, so its messages never meet yours. When the last
/// clone is gone, with all vectors and matrices that were made from it, the rank *leaves*, and any
/// other that still needs it gets an error. Leaving its last group, it waits for the others.
///
/// ```
/// use krylith::mpi::{Ranks, rsmpi};
/// use rsmpi::traits::Communicator;
///
/// let universe = rsmpi::initialize().expect("MPI starts once");
/// let colour = rsmpi::topology::Color::with_value(universe.world().rank() % 2);
/// let half = universe.world().split_by_color(colour).expect("every rank has a colour");
/// let ranks = Ranks::new(&half)?;
/// assert_eq!(ranks.size(), half.size() as usize);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone)]
pub struct Ranks {
    pub(crate) link: Arc<Link>,
}

/// MPI, if it was started here.
static UNIVERSE: Mutex<Weak<Universe>> = Mutex::new(Weak::new());

impl Ranks {
    /// All ranks of the program, which are one group however often this is called. If MPI is not
    /// running, this starts it for this thread, and it ends for good when the rank has left every
    /// group.
    pub fn world() -> Result<Self> {
        static WORLD: Mutex<Weak<Link>> = Mutex::new(Weak::new());
        let mut world = WORLD.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(link) = world.upgrade() {
            return Ok(Self { link });
        }
        let mut kept = UNIVERSE.lock().unwrap_or_else(PoisonError::into_inner);
        let start = || Some(Arc::new(mpi::initialize_with_threading(mpi::Threading::Funneled)?.0));
        let universe = kept.upgrade().or_else(start);
        *kept = universe.as_ref().map_or_else(Weak::new, Arc::downgrade);
        let link = Arc::new(Link::new(&SimpleCommunicator::world(), universe)?);
        *world = Arc::downgrade(&link);
        Ok(Self { link })
    }

    /// The ranks of your own communicator. All must have left before you end MPI.
    pub fn new(communicator: &impl mpi::traits::Communicator) -> Result<Self> {
        let universe = UNIVERSE.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
        Ok(Self { link: Arc::new(Link::new(communicator, universe)?) })
    }

    /// This rank's number, from zero.
    pub fn rank(&self) -> usize {
        self.link.rank()
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.link.size()
    }

    /// This rank's number among those of its machine, by which it can choose a device.
    pub fn local_rank(&self) -> usize {
        self.link.on_machine[0]
    }

    /// The number of ranks on this machine.
    pub fn local_size(&self) -> usize {
        self.link.on_machine[1]
    }

    /// This rank's share of the processors that it may run on, and at least 1.
    pub fn threads(&self) -> usize {
        self.link.threads
    }

    /// What [`Vector::distributed`](krylith_core::Vector::distributed) takes.
    pub fn communicator(&self) -> Arc<dyn Communicator> {
        self.link.clone()
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.link.traffic()
    }

    /// Gives MPI the addresses of halos on a GPU, in place of copies on the host.
    ///
    /// # Safety
    ///
    /// The MPI library must be able to read and write the memory of every GPU space that is used
    /// with these ranks.
    pub unsafe fn assume_gpu_aware(&self) {
        self.link.is_gpu_aware.store(true, Ordering::Relaxed);
    }

    /// Runs `work`, which may be local, collective or both, and gives an error on every rank if it
    /// does on any.
    ///
    /// If all ranks fail by themselves with one kind of error, each keeps its own error. Otherwise
    /// all get that of the lowest rank that failed, with its number in front.
    ///
    /// ```
    /// use krylith::mpi::{self, Ranks};
    /// use krylith::prelude::*;
    ///
    /// let (ranks, space) = (Ranks::world()?, Serial::new()?);
    /// let a = mpi::generate::<_, f64>(&space, &ranks, "poisson2d:8")?;
    /// let jacobi = ranks.together(|| Jacobi::new(a.diagonal_block()))?;
    /// # Ok::<(), krylith::Error>(())
    /// ```
    pub fn together<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        sharing_failure(Some(&*self.link), || work().and_then(|made| self.sum(0).map(|_| made)))
    }

    pub(crate) fn sum(&self, count: usize) -> Result<usize> {
        let mut sum = [count];
        self.link.reduce(&mut sum, usize::saturating_add).map(|()| sum[0])
    }

    pub(crate) fn all(&self, holds: bool) -> Result<bool> {
        Ok(self.sum(usize::from(!holds))? == 0)
    }

    /// The largest of numbers that are not negative, or NaN if any is.
    pub(crate) fn max(&self, size: f64) -> Result<f64> {
        let mut largest = [size.abs().to_bits()];
        self.link.reduce(&mut largest, u64::max).map(|()| f64::from_bits(largest[0]))
    }

    /// Each rank's number.
    pub(crate) fn all_gather(&self, number: usize) -> Result<Vec<usize>> {
        self.link.all_to_all(&vec![number; self.size()], |_| false)
    }

    /// Refuses numbers that are not the same on all ranks.
    pub(crate) fn ensure_same<const N: usize>(
        &self,
        what: &str,
        numbers: [usize; N],
    ) -> Result<()> {
        let mut ends = numbers.map(|number| [number; 2]);
        self.link.reduce(&mut ends, |a, b| [a[0].min(b[0]), a[1].max(b[1])])?;
        ensure!(
            ends.iter().all(|[least, most]| least == most),
            InvalidArgument,
            "the ranks disagree on {what}"
        );
        Ok(())
    }

    pub(crate) fn ensure_is(&self, other: &Self) -> Result<()> {
        ensure!(
            Arc::ptr_eq(&self.link, &other.link),
            Placement,
            "the operands are distributed over different `Ranks`"
        );
        Ok(())
    }

    /// Whether a vector is spread over these ranks.
    pub(crate) fn hold<S: Space, T: Element>(&self, x: VectorRef<'_, S, T>) -> bool {
        x.communicator()
            .is_some_and(|theirs| std::ptr::addr_eq(Arc::as_ptr(theirs), Arc::as_ptr(&self.link)))
    }
}

impl fmt::Debug for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ranks").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}
