//! The two host spaces. They share their kernels, and give the same bits.

use std::fmt;
use std::sync::Arc;

use krylith_core::backend::{Backend, DynSpace, Opener, ThreadTeam};
use krylith_core::{ErrorKind, HostSpace, Policy, Result, Space, Vendor, Vendors};
use rayon::ThreadPool;

use crate::Isa;
use crate::team::{Alone, RayonTeam};

/// The calling thread, with SIMD.
#[derive(Clone)]
pub struct Serial {
    erased: DynSpace,
    isa: Isa,
}

/// The calling thread and those of a rayon pool, with SIMD.
///
/// Results are deterministic: bitwise reproducible for any thread count. Small problems stay on the
/// calling thread. A space may be shared between threads, and used from inside any rayon pool.
///
/// ```
/// use krylith::Threads;
///
/// let all_cores = Threads::new()?;
/// let three = Threads::builder().threads(3).build()?;
/// assert_eq!(three.threads(), 3);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone)]
pub struct Threads {
    erased: DynSpace,
    isa: Isa,
}

/// The options of a [`Threads`] space.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ThreadsBuilder {
    source: Source,
    isa: Option<Isa>,
}

#[derive(Clone, Debug, Default)]
enum Source {
    #[default]
    CurrentPool,
    Count(usize),
    Pool(Arc<ThreadPool>),
}

fn backend(name: &str, isa: Isa, team: impl ThreadTeam + 'static) -> Result<Backend> {
    let team: Arc<dyn ThreadTeam> = Arc::new(team);
    Ok(Backend::host(name, Arc::clone(&team), isa.providers(team)?)
        .allowing_avx2(isa != Isa::Portable))
}

impl Serial {
    /// The space with the default [`Isa`].
    pub fn new() -> Result<Self> {
        Self::with_isa(Isa::by_default()?)
    }

    /// The space with the kernels for `isa`, which the processor must have.
    pub fn with_isa(isa: Isa) -> Result<Self> {
        Ok(Self { erased: DynSpace::new(backend("serial", isa, Alone)?), isa })
    }
}

impl Threads {
    /// The space on whichever rayon pool is current at each call: the user's own inside
    /// [`ThreadPool::install`], and otherwise the global one, which respects `RAYON_NUM_THREADS`
    /// and the affinity mask.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Starts choosing the threads or the instruction set.
    pub fn builder() -> ThreadsBuilder {
        ThreadsBuilder::default()
    }

    /// The most threads that one call uses, the calling thread included.
    pub fn threads(&self) -> usize {
        self.backend().team().width()
    }
}

impl ThreadsBuilder {
    /// Uses `count` threads: the calling thread and a private pool for the rest.
    pub fn threads(self, count: usize) -> Self {
        Self { source: Source::Count(count), ..self }
    }

    /// Uses as many threads as `pool` has: the calling thread, and the rest from `pool`.
    pub fn pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { source: Source::Pool(pool), ..self }
    }

    /// Uses the kernels for `isa`, which the processor must have.
    pub fn isa(self, isa: Isa) -> Self {
        Self { isa: Some(isa), ..self }
    }

    /// Makes the space.
    pub fn build(self) -> Result<Threads> {
        self.build_as("threads", Ok)
    }

    /// Makes the space under another name, with one library that is loaded at once. To name such a
    /// space is to ask for its library, so under `auto` it is an error if that is unusable.
    ///
    /// # Safety
    ///
    /// The library's providers must work on host memory.
    #[doc(hidden)]
    pub unsafe fn build_with(
        self,
        name: &str,
        vendors: &Vendors,
        vendor: Vendor,
        open: impl FnOnce(Arc<dyn ThreadTeam>) -> Opener,
    ) -> Result<Threads> {
        self.build_as(name, |backend| {
            let library = (vendor, open(backend.shared_team()));
            // SAFETY: the caller's promise.
            let backend = unsafe { backend.with_libraries(vendors, vec![library])? };
            match backend.ensure_usable(vendor) {
                Err(error)
                    if vendors.policy(vendor) == Policy::Auto
                        && error.kind() == ErrorKind::MissingLibrary =>
                {
                    Err(error)
                }
                _ => Ok(backend),
            }
        })
    }

    fn build_as(
        self,
        name: &str,
        finish: impl FnOnce(Backend) -> Result<Backend>,
    ) -> Result<Threads> {
        let isa = self.isa.map_or_else(Isa::by_default, Ok)?;
        let team = match self.source {
            Source::CurrentPool => RayonTeam::on_current_pool()?,
            Source::Count(count) => RayonTeam::with_threads(count)?,
            Source::Pool(pool) => RayonTeam::on_pool(pool),
        };
        Ok(Threads { erased: DynSpace::new(finish(backend(name, isa, team)?)?), isa })
    }
}

macro_rules! host_space {
    ($($space:ident),*) => {$(
        impl $space {
            /// The instruction set of the space's kernels.
            pub fn isa(&self) -> Isa {
                self.isa
            }
        }

        // SAFETY: the backend is never replaced, and clones share it.
        unsafe impl Space for $space {
            #[inline]
            fn erased(&self) -> &DynSpace {
                &self.erased
            }
        }

        // SAFETY: `backend` above makes it with `Backend::host`.
        unsafe impl HostSpace for $space {
            fn by_default() -> Result<Self> {
                Self::new()
            }
        }

        impl fmt::Debug for $space {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($space))
                    .field("threads", &self.backend().team().width())
                    .field("isa", &self.isa)
                    .finish()
            }
        }
    )*};
}

host_space!(Serial, Threads);

/// The kernels at AVX-512's register width, on pulp's plain-Rust registers, so that every machine
/// tests the layouts and remainders of that width. It does not run AVX-512's instructions.
#[cfg(test)]
mod emulated_512_bits {
    use super::*;

    fn space() -> Result<Vec<Serial>> {
        let providers = crate::kernels::providers(pulp::Scalar512b, Arc::new(Alone));
        let erased = DynSpace::new(Backend::host("serial", Arc::new(Alone), providers));
        Ok(vec![Serial { erased, isa: Isa::Portable }])
    }

    krylith_conformance::suite!(space: core);
}
