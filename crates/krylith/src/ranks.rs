//! Giving each MPI rank its part of a machine.

use krylith_core::Result;
use krylith_mpi::Ranks;

use crate::{AnySpace, SpaceSpec};

impl SpaceSpec {
    /// This rank's part of what is named. The ranks of a machine take its devices in turn, from the
    /// one that is named, and share out its processors, unless the threads are given here or by
    /// `RAYON_NUM_THREADS`. `auto` is a kind of GPU that opens, or else threads.
    #[must_use]
    pub fn for_rank(self, ranks: &Ranks) -> Self {
        let threads = |count: Option<usize>| {
            count.or(std::env::var_os("RAYON_NUM_THREADS").is_none().then(|| ranks.threads()))
        };
        let device = |kind: fn(usize) -> Self, first: usize| {
            let count = Self::present()
                .into_iter()
                .filter(|spec| spec.parts().0 == kind(0).parts().0)
                .count();
            // A device that is not there stays an error.
            kind(if first < count { (first + ranks.local_rank()) % count } else { first })
        };
        match self {
            Self::Serial => self,
            Self::Threads(count) => Self::Threads(threads(count)),
            Self::Mkl(count) => Self::Mkl(threads(count)),
            Self::Cblas(count) => Self::Cblas(threads(count)),
            Self::Cuda(first) => device(Self::Cuda, first),
            Self::Hip(first) => device(Self::Hip, first),
            Self::Sycl(first) => device(Self::Sycl, first),
            Self::Auto => {
                let gpus =
                    [Self::Cuda(0), Self::Hip(0), Self::Sycl(0)].map(|gpu| gpu.for_rank(ranks));
                let opens = |gpu: &Self| {
                    gpu.may_be_a_full_gpu()
                        && gpu.open().and_then(|space| space.run_a_kernel()).is_ok()
                };
                gpus.into_iter().find(opens).unwrap_or(Self::Threads(threads(None)))
            }
        }
    }

    /// Opens [this rank's part](Self::for_rank) on every rank, and fails on all if it does on one.
    ///
    /// ```
    /// use krylith::{SpaceSpec, mpi::Ranks};
    ///
    /// let ranks = Ranks::world()?;
    /// let space = SpaceSpec::from_environment()?.open_on(&ranks)?;
    /// # Ok::<(), krylith::Error>(())
    /// ```
    pub fn open_on(self, ranks: &Ranks) -> Result<AnySpace> {
        ranks.together(|| self.for_rank(ranks).open())
    }
}
