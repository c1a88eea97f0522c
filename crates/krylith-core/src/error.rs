//! The one error type.

use std::fmt;

use strum::FromRepr;

use crate::Report;

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`], for programs that react to some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Lengths or dimensions do not fit together.
    Shape,
    /// Offsets or indices do not describe a sparse matrix of the stated shape.
    Structure,
    /// A dimension or a count does not fit the index type.
    IndexOverflow,
    /// Memory could not be allocated, on the host or on a device. The space still works.
    OutOfMemory,
    /// Operands live on different devices or streams, or are distributed differently.
    Placement,
    /// A plan was given a graph or values other than those it was made from.
    StalePlan,
    /// A diagonal entry that must be inverted is absent, zero or not finite.
    Singular,
    /// An option or a name is not valid.
    InvalidArgument,
    /// No provider, space or instruction set on this machine can do what was asked.
    Unsupported,
    /// The GPU's driver or runtime library is not installed, is too old, or cannot start.
    MissingDriver,
    /// The driver is there, and sees no GPU.
    NoDevice,
    /// There are GPUs, but none with the number given.
    WrongDeviceNumber,
    /// A kernel is not in the cache, and the JIT compiler is not installed.
    MissingCompiler,
    /// The JIT compiler cannot generate code for the GPU.
    UnsupportedArchitecture,
    /// A vendor's library that is required is not installed, or is of a version that cannot be
    /// used.
    MissingLibrary,
    /// A vendor's library failed, or failed its self-check.
    Vendor,
    /// The GPU, its driver or its compiler failed. After a crash in a kernel the device stays
    /// unusable.
    Device,
    /// A `#[kernel]` stopped at a [`Fault`](crate::kernel::Fault), such as an index out of range.
    /// The space still works.
    Fault,
    /// A file's content is malformed, or cannot be represented as asked.
    Format,
    /// A file declares a size beyond the reader's limit.
    Limit,
    /// The operating system refused a read, a write or a thread.
    Io,
    /// A solve ended without success; [`Error::report`] says why.
    NotConverged,
    /// MPI failed, a rank has left, or the ranks did not make the same calls.
    Communication,
    /// The user's own operator or communicator failed.
    External,
}

/// What was wrong, where, and what to do about it.
///
/// ```
/// use krylith::prelude::*;
/// use krylith::ErrorKind;
///
/// let space = Serial::new()?;
/// let (x, y) = (Vector::<_, f64>::zeros(&space, 2)?, Vector::zeros(&space, 3)?);
/// let error = blas1::dot(&x, &y).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// assert_eq!(error.to_string(), "dot: the vectors have lengths 2 and 3");
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
    report: Option<Report>,
}

impl Error {
    /// An error of `kind` that displays as `message`.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), source: None, report: None }))
    }

    /// Wraps a failure of the user's own code, so that an operator can return it.
    pub fn external(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let source = source.into();
        Self::new(ErrorKind::External, source.to_string()).with_source(source)
    }

    /// Attaches the underlying cause, which [`std::error::Error::source`] then returns.
    #[must_use]
    pub fn with_source(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// Puts `context`, such as a file name, in front of the message.
    #[must_use]
    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The report of a solve that did not converge.
    pub fn report(&self) -> Option<&Report> {
        self.0.report.as_ref()
    }

    /// The report of a solve that did not converge, or else this error again.
    pub fn into_report(mut self) -> Result<Report> {
        self.0.report.take().ok_or(self)
    }

    pub(crate) fn not_converged(report: Report) -> Self {
        let mut error = Self::new(ErrorKind::NotConverged, report.to_string());
        error.0.report = Some(report);
        error
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string()).with_source(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// Reads as a sentence, because this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Returns an [`Error`] of the named [`ErrorKind`] with a formatted message.
#[doc(hidden)]
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)+)).into())
    };
}

/// Calls [`bail!`] unless the condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($kind, $($message)+);
        }
    };
}

/// Refuses, in the name of `operation`, a shape that is not square.
pub fn ensure_square(operation: &str, (m, n): (usize, usize)) -> Result<()> {
    ensure!(m == n, Shape, "{operation}: the matrix is {m}×{n}, not square");
    Ok(())
}
