//! Choosing a space at run time.

use std::fmt;
use std::str::FromStr;

use krylith_core::backend::DynSpace;
use krylith_core::{Error, ErrorKind, Policy, Result, Space, Vector, Vendors, bail};
use krylith_host::{Serial, Threads};

/// A space by name, parsed and not yet opened: `auto`, `serial`, `threads`, `mkl`, `cblas`, `cuda`,
/// `hip` or `sycl`. A number may follow, as in `threads:4` for four threads and `cuda:1` for the
/// second device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SpaceSpec {
    /// The first GPU that has `f64` and can run a kernel, and otherwise [`Threads`]. It is never
    /// SYCL's CPU device.
    Auto,
    /// [`Serial`].
    Serial,
    /// [`Threads`], with this many threads or on the current rayon pool.
    Threads(Option<usize>),
    /// [`Threads`] with oneMKL. Opening it needs the feature `mkl`.
    Mkl(Option<usize>),
    /// [`Threads`] with the system's BLAS. Opening it needs the feature `cblas`.
    Cblas(Option<usize>),
    /// The NVIDIA GPU with this number. Opening it needs the feature `cuda`.
    Cuda(usize),
    /// The AMD GPU with this number. Opening it needs the feature `hip`.
    Hip(usize),
    /// The SYCL device with this number: an Intel GPU, or after those the CPU. Opening it needs the
    /// feature `sycl`.
    Sycl(usize),
}

/// A space whose kind is chosen at run time. Code is compiled for it once and runs as fast as on
/// the space inside. Mixing containers of different kinds is then an error, where it would not
/// compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is named after its type")]
pub enum AnySpace {
    Serial(Serial),
    Threads(Threads),
    #[cfg(feature = "cuda-native")]
    Cuda(crate::Cuda),
    #[cfg(feature = "hip-native")]
    Hip(crate::Hip),
    #[cfg(feature = "sycl-native")]
    Sycl(crate::Sycl),
}

// SAFETY: each variant's space keeps its backend, and clones keep their variant.
unsafe impl Space for AnySpace {
    #[inline]
    fn erased(&self) -> &DynSpace {
        match self {
            Self::Serial(space) => space.erased(),
            Self::Threads(space) => space.erased(),
            #[cfg(feature = "cuda-native")]
            Self::Cuda(space) => space.erased(),
            #[cfg(feature = "hip-native")]
            Self::Hip(space) => space.erased(),
            #[cfg(feature = "sycl-native")]
            Self::Sycl(space) => space.erased(),
        }
    }
}

const VARIABLE: &str = "KRYLITH_SPACE";

impl SpaceSpec {
    /// What `KRYLITH_SPACE` says, or `threads` if it is not set.
    pub fn from_environment() -> Result<Self> {
        match std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => {
                name.to_string_lossy().parse().map_err(|error: Error| error.within(VARIABLE))
            }
            None => Ok(Self::Threads(None)),
        }
    }

    /// Every kind of space, with an entry for each GPU that a driver sees, or for the first if it
    /// sees none. Opening them shows which work.
    pub fn present() -> Vec<Self> {
        let counts = [
            (
                Self::Cuda as fn(usize) -> Self,
                cfg_select! { feature = "cuda-native" => crate::Cuda::device_count().ok(), _ => None },
            ),
            (
                Self::Hip,
                cfg_select! { feature = "hip-native" => crate::Hip::device_count().ok(), _ => None },
            ),
            (
                Self::Sycl,
                cfg_select! { feature = "sycl-native" => crate::Sycl::device_count().ok(), _ => None },
            ),
        ];
        let gpus =
            counts.into_iter().flat_map(|(gpu, count)| (0..count.unwrap_or(0).max(1)).map(gpu));
        [Self::Serial, Self::Threads(None), Self::Mkl(None), Self::Cblas(None)]
            .into_iter()
            .chain(gpus)
            .collect()
    }

    /// Opens the space, which uses vendors' libraries as `KRYLITH_VENDOR` says.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the program lacks the space's feature. For a GPU, `MissingDriver`,
    /// `NoDevice` or `WrongDeviceNumber`; and `MissingLibrary` for a vendor's library that is
    /// required and absent.
    pub fn open(self) -> Result<AnySpace> {
        self.open_with(&Vendors::from_environment()?)
    }

    /// Opens the space under a given policy.
    pub fn open_with(self, vendors: &Vendors) -> Result<AnySpace> {
        let threads = |count: Option<usize>| {
            count.into_iter().fold(Threads::builder(), |builder, count| builder.threads(count))
        };
        match self {
            Self::Auto => Self::best(vendors),
            Self::Serial | Self::Threads(_) if vendors.general() == Policy::Require => {
                bail!(
                    Unsupported,
                    "a vendor's library is required, and {self} has none; use mkl, cblas, cuda, hip or sycl"
                )
            }
            Self::Serial => Serial::new().map(AnySpace::Serial),
            Self::Threads(count) => threads(count).build().map(AnySpace::Threads),
            #[cfg(feature = "mkl")]
            Self::Mkl(count) => crate::mkl(threads(count), vendors).map(AnySpace::Threads),
            #[cfg(feature = "cblas")]
            Self::Cblas(count) => crate::cblas(threads(count), vendors).map(AnySpace::Threads),
            #[cfg(feature = "cuda-native")]
            Self::Cuda(number) => crate::Cuda::with_vendors(number, vendors).map(AnySpace::Cuda),
            #[cfg(feature = "hip-native")]
            Self::Hip(number) => crate::Hip::with_vendors(number, vendors).map(AnySpace::Hip),
            #[cfg(feature = "sycl-native")]
            Self::Sycl(number) => crate::Sycl::with_vendors(number, vendors).map(AnySpace::Sycl),
            #[allow(unreachable_patterns, reason = "it depends on the features")]
            _ => bail!(
                Unsupported,
                "{self} needs krylith's feature `{}`, which this program lacks",
                self.parts().0
            ),
        }
    }

    /// Whether `auto` is to try it.
    pub(crate) fn may_be_a_full_gpu(self) -> bool {
        match self {
            Self::Cuda(_) | Self::Hip(_) => true,
            // Opening it again gives any error its due.
            #[cfg(feature = "sycl-native")]
            Self::Sycl(number) => crate::Sycl::with_vendors(number, &Vendors::all(Policy::Off))
                .map_or(true, |space| space.device().has_f64 && !space.device().is_cpu),
            _ => false,
        }
    }

    fn best(vendors: &Vendors) -> Result<AnySpace> {
        for gpu in Self::present().into_iter().filter(|spec| spec.may_be_a_full_gpu()) {
            let error =
                match gpu.open_with(vendors).and_then(|space| space.run_a_kernel().map(|()| space))
                {
                    Ok(space) => return Ok(space),
                    Err(error) => error,
                };
            match error.kind() {
                ErrorKind::MissingDriver | ErrorKind::NoDevice | ErrorKind::Unsupported => {}
                // What the user required is not to be got round by going elsewhere.
                ErrorKind::MissingLibrary | ErrorKind::Vendor => return Err(error),
                _ => tracing::warn!(target: "krylith", "auto passes over {gpu}: {error}"),
            }
        }
        // Native solves are faster than oneMKL's, so that is only taken where a library is a must.
        let needs_library = vendors.policy(crate::Vendor::Onemkl) == Policy::Require;
        if needs_library { Self::Mkl(None) } else { Self::Threads(None) }.open_with(vendors)
    }

    pub(crate) fn parts(self) -> (&'static str, Option<usize>) {
        match self {
            Self::Auto => ("auto", None),
            Self::Serial => ("serial", None),
            Self::Threads(count) => ("threads", count),
            Self::Mkl(count) => ("mkl", count),
            Self::Cblas(count) => ("cblas", count),
            Self::Cuda(number) => ("cuda", Some(number)),
            Self::Hip(number) => ("hip", Some(number)),
            Self::Sycl(number) => ("sycl", Some(number)),
        }
    }
}

impl FromStr for SpaceSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let (name, number) = lower
            .split_once(':')
            .map_or((&*lower, None), |(name, number)| (name, Some(number.parse())));
        match (name, number.transpose()) {
            ("auto", Ok(None)) => Ok(Self::Auto),
            ("serial", Ok(None)) => Ok(Self::Serial),
            ("threads", Ok(count @ (None | Some(1..)))) => Ok(Self::Threads(count)),
            ("mkl", Ok(count @ (None | Some(1..)))) => Ok(Self::Mkl(count)),
            ("cblas", Ok(count @ (None | Some(1..)))) => Ok(Self::Cblas(count)),
            ("cuda", Ok(number)) => Ok(Self::Cuda(number.unwrap_or(0))),
            ("hip", Ok(number)) => Ok(Self::Hip(number.unwrap_or(0))),
            ("sycl", Ok(number)) => Ok(Self::Sycl(number.unwrap_or(0))),
            _ => bail!(
                InvalidArgument,
                "{text:?} is not a space; use auto, serial, threads, mkl, cblas, cuda, hip or sycl, with threads:N \
                 or mkl:N for N threads, and cuda:N, hip:N or sycl:N for device N"
            ),
        }
    }
}

impl fmt::Display for SpaceSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            (name, Some(number)) => write!(f, "{name}:{number}"),
            (name, None) => f.write_str(name),
        }
    }
}

/// Opens the space with a given name and evaluates an expression with it, as an [`AnySpace`].
///
/// The name is a string or a [`SpaceSpec`]. The expression is the body of a closure, and must give
/// a `Result` whose error can be made from [`Error`]. It compiles the same with any set of
/// features.
///
/// ```
/// use krylith::prelude::*;
///
/// let sum: f64 = with_space!("threads:2", |space| blas1::norm1(&Vector::filled(&space, 5, 2.0)?))?;
/// assert_eq!(sum, 10.0);
/// # Ok::<(), krylith::Error>(())
/// ```
#[macro_export]
macro_rules! with_space {
    ($name:expr, |$space:ident| $body:expr) => {
        $crate::AnySpace::run(&$name, |$space| $body)
    };
}

impl AnySpace {
    /// The default space: the one that `KRYLITH_SPACE` names, or `threads`.
    pub fn new() -> Result<Self> {
        SpaceSpec::from_environment()?.open()
    }

    /// Shows that the space can run one of krylith's own kernels, which on a GPU takes a compiler
    /// or a cache.
    pub(crate) fn run_a_kernel(&self) -> Result<()> {
        let filled = Vector::filled(self, 3, 7u32)?.into_vec()?;
        if filled != [7; 3] {
            bail!(Device, "{} filled a vector with {filled:?}, not sevens", self.name());
        }
        Ok(())
    }

    #[doc(hidden)]
    pub fn run<R, E: From<Error>>(
        name: &(impl fmt::Display + ?Sized),
        body: impl FnOnce(Self) -> Result<R, E>,
    ) -> Result<R, E> {
        body(name.to_string().parse::<SpaceSpec>()?.open()?)
    }
}
