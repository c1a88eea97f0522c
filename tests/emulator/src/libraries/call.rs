//! One call of a library, and the checks of its arguments.

use std::ffi::c_int;

use num_complex::Complex64;

use super::matrices::Placed;
use super::numbers::Kind;
use super::{Maker, Session, require};
use crate::config::CONFIG;
use crate::machine::Handle;
use crate::{Failure, Outcome};

/// A call whose arrays are on the device and whose scalars are on the host.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) session: Session,
    pub(super) stream: Handle,
    pub(super) kind: Kind,
    /// What a broken library adds to its results.
    pub(super) error: f64,
}

impl Call {
    /// A call of the maker's `blas`, `sparse`, `solver` or `dss`.
    pub(super) fn new(family: &str, (maker, kind): (Maker, Kind), handle: Handle) -> Outcome<Self> {
        let name = |family| format!("{}{family}", maker.pick("cu", "roc"));
        let owner = if (maker, family) == (Maker::Amd, "solver") { "blas" } else { family };
        let (session, stream) = Session::ready(handle, &name(owner))?;
        let is_broken = CONFIG.broken.as_deref() == Some(&name(family));
        Ok(Self { session, stream, kind, error: u8::from(is_broken).into() })
    }

    pub(super) fn pick<T>(self, nvidia: T, amd: T) -> T {
        self.session.maker.pick(nvidia, amd)
    }

    pub(super) fn on_device(self, start: usize, bytes: usize) -> Outcome {
        require(self.session.device.holds(start, bytes.max(1)))
    }

    pub(super) fn on_host(self, address: usize, alignment: usize) -> Outcome {
        require(
            address != 0
                && address.is_multiple_of(alignment)
                && !self.session.device.holds(address, 1),
        )
    }

    /// # Safety
    ///
    /// If the address is on the host, it must be that of a scalar.
    pub(super) unsafe fn scalar(self, kind: Kind, address: usize) -> Outcome<Complex64> {
        // SAFETY: the caller's promise.
        self.on_host(address, kind.size()).map(|()| unsafe { kind.read(address, 0) })
    }

    /// # Safety
    ///
    /// As for [`Self::scalar`].
    pub(super) unsafe fn coefficients(self, [alpha, beta]: [usize; 2]) -> Outcome<[Complex64; 2]> {
        // SAFETY: the caller's promise.
        unsafe { Ok([self.scalar(self.kind, alpha)?, self.scalar(self.kind, beta)?]) }
    }

    pub(super) fn vector(self, len: c_int, start: usize, stride: c_int) -> Outcome<Placed> {
        require(stride == 1).and(self.matrix([len, 1], start, len))
    }

    /// A column-major matrix.
    pub(super) fn matrix(self, shape: [c_int; 2], start: usize, stride: c_int) -> Outcome<Placed> {
        require(shape[0] > 0 && shape[1] > 0 && stride >= shape[0])?;
        let placed = Placed {
            kind: self.kind,
            start,
            shape: shape.map(|size| size as usize),
            strides: [1, stride as usize],
        };
        self.on_device(start, placed.bytes()).map(|()| placed)
    }

    /// 0, 1 or 2 for `A`, `Aᵀ` or `Aᴴ`.
    pub(super) fn form(self, code: c_int) -> Outcome<usize> {
        let form = usize::try_from(code - self.pick(0, 111)).map_err(|_| Failure::InvalidValue)?;
        require(form <= 1 + usize::from(self.kind.is_complex)).map(|()| form)
    }

    fn is_second(self, code: c_int, nvidia: [c_int; 2], amd: [c_int; 2]) -> Outcome<bool> {
        let codes = self.pick(nvidia, amd);
        require(codes.contains(&code)).map(|()| code == codes[1])
    }

    pub(super) fn is_upper(self, code: c_int) -> Outcome<bool> {
        self.is_second(code, [0, 1], [122, 121])
    }

    pub(super) fn is_unit(self, code: c_int) -> Outcome<bool> {
        self.is_second(code, [0, 1], [131, 132])
    }

    pub(super) fn is_right(self, code: c_int) -> Outcome<bool> {
        self.is_second(code, [0, 1], [141, 142])
    }

    pub(super) fn queue(self, work: impl FnOnce() + Send + 'static) -> Outcome {
        self.queue_checked(|| {
            work();
            Ok(())
        })
    }

    pub(super) fn queue_checked(
        self,
        work: impl FnOnce() -> Result<(), String> + Send + 'static,
    ) -> Outcome {
        self.session.device.queue(self.stream, work)
    }

    /// Whatever gives a result to the host does this first.
    pub(super) fn wait(self) -> Outcome {
        self.session.device.synchronize_stream(self.stream)
    }
}
