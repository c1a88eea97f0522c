//! Choosing a space at run time.

use std::fmt;
use std::str::FromStr;

use krylith_core::{Error, Result, bail};
use krylith_host::{Serial, Threads};

/// A space by name, parsed and not yet opened: `serial`, `threads`, or `threads:N` for `N` threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpaceSpec {
    /// [`Serial`].
    Serial,
    /// [`Threads`], with this many threads or on the current rayon pool.
    Threads(Option<usize>),
}

/// An open space of any type. [`with_space!`](crate::with_space) saves matching on it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum AnySpace {
    #[expect(missing_docs, reason = "named after its type")]
    Serial(Serial),
    #[expect(missing_docs, reason = "named after its type")]
    Threads(Threads),
}

impl SpaceSpec {
    /// Opens the space.
    pub fn open(self) -> Result<AnySpace> {
        match self {
            Self::Serial => Serial::new().map(AnySpace::Serial),
            Self::Threads(None) => Threads::new().map(AnySpace::Threads),
            Self::Threads(Some(count)) => {
                Threads::builder().threads(count).build().map(AnySpace::Threads)
            }
        }
    }
}

impl FromStr for SpaceSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        match lower
            .split_once(':')
            .map_or((&*lower, None), |(name, count)| (name, Some(count.parse())))
        {
            ("serial", None) => Ok(Self::Serial),
            ("threads", None) => Ok(Self::Threads(None)),
            ("threads", Some(Ok(count @ 1..))) => Ok(Self::Threads(Some(count))),
            _ => bail!(
                InvalidArgument,
                "{text:?} is not a space; use serial, threads, or threads:N for N threads"
            ),
        }
    }
}

impl fmt::Display for SpaceSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Serial => f.write_str("serial"),
            Self::Threads(None) => f.write_str("threads"),
            Self::Threads(Some(count)) => write!(f, "threads:{count}"),
        }
    }
}

/// Opens the space with a given name and evaluates an expression with it.
///
/// The name is a string or a [`SpaceSpec`]. The expression is compiled once for each type of space, as
/// the body of a closure, and must give a `Result` whose error can be made from [`Error`].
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
        match ::std::string::ToString::to_string(&$name).parse().and_then($crate::SpaceSpec::open) {
            Ok($crate::AnySpace::Serial(space)) => $crate::AnySpace::run(space, |$space| $body),
            Ok($crate::AnySpace::Threads(space)) => $crate::AnySpace::run(space, |$space| $body),
            // Other crates must allow for more variants, though this macro lists them all.
            #[allow(unreachable_patterns)]
            Ok(other) => Err(::core::convert::From::from(other.unlisted())),
            Err(error) => Err(::core::convert::From::from(error)),
        }
    };
}

impl AnySpace {
    /// Gives the macro's closure the type of its argument.
    #[doc(hidden)]
    pub fn run<S, R, E: From<Error>>(
        space: S,
        body: impl FnOnce(S) -> Result<R, E>,
    ) -> Result<R, E> {
        body(space)
    }

    #[doc(hidden)]
    pub fn unlisted(self) -> Error {
        Error::new(
            krylith_core::ErrorKind::Unsupported,
            format!("with_space! does not know {self:?}"),
        )
    }
}
