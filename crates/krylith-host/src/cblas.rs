//! The C interface to BLAS, which oneMKL and the system's BLAS share but for the width of an
//! integer.

use std::ffi::{c_int, c_void};

use krylith_core::backend::vendor::{
    Codes, Factor, Level1, Level2And3, Target, TriangularFactor, VendorBlas,
};
use krylith_core::backend::{Outcome, Providers, Refusal};
use krylith_core::{Complex32, Complex64, Result, Scalar, Vendor};

const COLUMN_MAJOR: c_int = 102;

/// A library with that interface.
///
/// # Safety
///
/// `find` must give the address of the routine that it is asked for.
pub unsafe trait CblasLibrary: Clone + Send + Sync + 'static {
    /// Whose it is.
    const VENDOR: Vendor;
    /// [`Level1::SCALES_NORMS`].
    const SCALES_NORMS: bool;
    /// The type of its sizes and strides.
    type Integer: From<c_int> + Copy;

    /// The address of a routine such as `dznrm2`.
    fn find(&self, routine: &str) -> Result<*const c_void>;

    /// Makes one call.
    fn call<R>(&self, call: impl FnOnce() -> R) -> R {
        call()
    }
}

/// Adds `library`'s three levels for every scalar type.
pub fn register<L: CblasLibrary>(library: &L, providers: &mut Providers) -> Result<()> {
    fn of<T: Coefficient, L: CblasLibrary>(library: &L, providers: &mut Providers) -> Result<()> {
        let routines = Cblas::<T, L> { library: library.clone(), table: Table::new(library)? };
        VendorBlas::new(L::VENDOR, routines).register::<T>(providers);
        Ok(())
    }
    of::<f64, L>(library, providers)?;
    of::<f32, L>(library, providers)?;
    of::<Complex64, L>(library, providers)?;
    of::<Complex32, L>(library, providers)
}

/// A real goes by value, and a complex number by address.
trait Coefficient: Scalar {
    type Passed;
    const LETTER: &str;

    fn passed(&self) -> Self::Passed;
}

macro_rules! coefficients {
    ($($type:ty: $letter:literal, |$value:ident| -> $passed:ty $body:block)*) => {$(
        impl Coefficient for $type {
            type Passed = $passed;
            const LETTER: &str = $letter;

            fn passed(&self) -> $passed {
                let $value = self;
                $body
            }
        }
    )*};
}

coefficients! {
    f32: "s", |value| -> Self { *value }
    f64: "d", |value| -> Self { *value }
    Complex32: "c", |value| -> *const Self { value }
    Complex64: "z", |value| -> *const Self { value }
}

/// The options that come first: the layout, and the [`Codes`].
type Code = c_int;

type Rank1<T, N, C> = unsafe extern "C" fn(Code, N, N, C, *const T, N, *const T, N, *mut T, N);
type Sided<T, N, C> =
    unsafe extern "C" fn(Code, Code, Code, Code, Code, N, N, C, *const T, N, *mut T, N);

enum Dots<T, N> {
    Real(unsafe extern "C" fn(N, *const T, N, *const T, N) -> T),
    /// Without conjugation and with it. They return through an argument, as all libraries agree to.
    Complex([unsafe extern "C" fn(N, *const T, N, *const T, N, *mut T); 2]),
}

/// One type's routines, where `N` is an integer and `C` a coefficient.
struct Table<T: Scalar, N, C> {
    dots: Dots<T, N>,
    asum: unsafe extern "C" fn(N, *const T, N) -> T::Real,
    nrm2: unsafe extern "C" fn(N, *const T, N) -> T::Real,
    /// Some libraries return a `size_t`, of which this is the lower half.
    iamax: unsafe extern "C" fn(N, *const T, N) -> c_int,
    scal: unsafe extern "C" fn(N, C, *mut T, N),
    axpy: unsafe extern "C" fn(N, C, *const T, N, *mut T, N),
    axpby: Option<unsafe extern "C" fn(N, C, *const T, N, C, *mut T, N)>,
    swap: unsafe extern "C" fn(N, *mut T, N, *mut T, N),
    rot: Option<unsafe extern "C" fn(N, *mut T, N, *mut T, N, T::Real, C)>,
    rotm: Option<unsafe extern "C" fn(N, *mut T, N, *mut T, N, *const T)>,
    gemv: unsafe extern "C" fn(Code, Code, N, N, C, *const T, N, *const T, N, C, *mut T, N),
    /// Without conjugation, and with it.
    gers: [Rank1<T, N, C>; 2],
    /// For a real type, these two are `syr` and `syr2`.
    her: unsafe extern "C" fn(Code, Code, N, T::Real, *const T, N, *mut T, N),
    her2: unsafe extern "C" fn(Code, Code, N, C, *const T, N, *const T, N, *mut T, N),
    trsv: unsafe extern "C" fn(Code, Code, Code, Code, N, *const T, N, *mut T, N),
    gemm:
        unsafe extern "C" fn(Code, Code, Code, N, N, N, C, *const T, N, *const T, N, C, *mut T, N),
    trmm: Sided<T, N, C>,
    trsm: Sided<T, N, C>,
}

/// # Safety
///
/// `F` must be a pointer to a function of the routine's signature.
unsafe fn function<F>(library: &impl CblasLibrary, routine: String) -> Result<F> {
    const { assert!(size_of::<F>() == size_of::<*const c_void>()) };
    // SAFETY: the caller's promise, and the library's.
    library.find(&routine).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

impl<T: Coefficient, N> Table<T, N, T::Passed> {
    fn new(library: &impl CblasLibrary<Integer = N>) -> Result<Self> {
        let name = |routine: &str| format!("{}{routine}", T::LETTER);
        let either = |real, complex| name(if T::IS_COMPLEX { complex } else { real });
        let norm = |routine: &str| match (T::IS_COMPLEX, size_of::<T::Real>()) {
            (false, _) => name(routine),
            (true, 4) => format!("s{}", name(routine)),
            (true, _) => format!("d{}", name(routine)),
        };
        // SAFETY: the fields have the signatures of cblas.h.
        unsafe {
            Ok(Self {
                dots: match T::IS_COMPLEX {
                    false => Dots::Real(function(library, name("dot"))?),
                    true => Dots::Complex([
                        function(library, name("dotu_sub"))?,
                        function(library, name("dotc_sub"))?,
                    ]),
                },
                asum: function(library, norm("asum"))?,
                nrm2: function(library, norm("nrm2"))?,
                iamax: function(library, format!("i{}", name("amax")))?,
                scal: function(library, name("scal"))?,
                axpy: function(library, name("axpy"))?,
                axpby: function(library, name("axpby")).ok(),
                swap: function(library, name("swap"))?,
                rot: function(library, name("rot")).ok(),
                rotm: function(library, name("rotm")).ok(),
                gemv: function(library, name("gemv"))?,
                gers: [
                    function(library, either("ger", "geru"))?,
                    function(library, either("ger", "gerc"))?,
                ],
                her: function(library, either("syr", "her"))?,
                her2: function(library, either("syr2", "her2"))?,
                trsv: function(library, name("trsv"))?,
                gemm: function(library, name("gemm"))?,
                trmm: function(library, name("trmm"))?,
                trsm: function(library, name("trsm"))?,
            })
        }
    }
}

struct Cblas<T: Coefficient, L: CblasLibrary> {
    library: L,
    table: Table<T, L::Integer, T::Passed>,
}

impl<T: Coefficient, L: CblasLibrary> Cblas<T, L> {
    /// Makes a call, to which it gives the stride of a contiguous vector.
    fn call<R, E>(&self, call: impl FnOnce(L::Integer) -> R) -> Result<R, E> {
        Ok(self.library.call(|| call(1.into())))
    }

    /// # Safety
    ///
    /// As for [`Level2And3::trsm`].
    unsafe fn sided(
        &self,
        routine: Sided<T, L::Integer, T::Passed>,
        (side, alpha): (c_int, T),
        TriangularFactor { matrix: a, triangle, diagonal }: TriangularFactor<T>,
        b: Target<T>,
    ) -> Result<()> {
        let [m, n, lda, ldb] = [b.shape[0], b.shape[1], a.stride, b.stride].map(L::Integer::from);
        // SAFETY: the caller's promise.
        self.call(|_| unsafe {
            routine(
                COLUMN_MAJOR,
                side,
                triangle,
                a.form,
                diagonal,
                m,
                n,
                alpha.passed(),
                a.start,
                lda,
                b.start,
                ldb,
            )
        })
    }
}

const ABSENT: Refusal = Refusal::Absent("it has no such routine for this type");

// SAFETY: each is the routine of its name, with a stride of 1.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl<T: Coefficient, L: CblasLibrary> Level1<T> for Cblas<T, L> {
    const SCALES_NORMS: bool = L::SCALES_NORMS;

    unsafe fn dot(&self, n: c_int, x: *const T, y: *const T, conjugates: bool) -> Result<T> {
        self.call(|one| match self.table.dots {
            Dots::Real(dot) => unsafe { dot(n.into(), x, one, y, one) },
            Dots::Complex(dots) => {
                let mut result = T::ZERO;
                unsafe { dots[usize::from(conjugates)](n.into(), x, one, y, one, &mut result) };
                result
            }
        })
    }

    unsafe fn asum(&self, n: c_int, x: *const T) -> Result<T::Real> {
        self.call(|one| unsafe { (self.table.asum)(n.into(), x, one) })
    }

    unsafe fn nrm2(&self, n: c_int, x: *const T) -> Result<T::Real> {
        self.call(|one| unsafe { (self.table.nrm2)(n.into(), x, one) })
    }

    unsafe fn scal(&self, n: c_int, alpha: T, x: *mut T) -> Result<()> {
        self.call(|one| unsafe { (self.table.scal)(n.into(), alpha.passed(), x, one) })
    }

    unsafe fn axpy(&self, n: c_int, alpha: T, x: *const T, y: *mut T) -> Result<()> {
        self.call(|one| unsafe { (self.table.axpy)(n.into(), alpha.passed(), x, one, y, one) })
    }

    unsafe fn iamax(&self, n: c_int, x: *const T) -> Result<usize> {
        self.call(|one| unsafe { (self.table.iamax)(n.into(), x, one) } as usize)
    }

    unsafe fn swap(&self, n: c_int, x: *mut T, y: *mut T) -> Result<()> {
        self.call(|one| unsafe { (self.table.swap)(n.into(), x, one, y, one) })
    }

    unsafe fn rot(&self, n: c_int, x: *mut T, y: *mut T, c: T::Real, s: T) -> Outcome<()> {
        let rot = self.table.rot.ok_or(ABSENT)?;
        self.call(|one| unsafe { rot(n.into(), x, one, y, one, c, s.passed()) })
    }

    unsafe fn rotm(&self, n: c_int, x: *mut T, y: *mut T, parameters: [T; 5]) -> Outcome<()> {
        let rotm = self.table.rotm.ok_or(ABSENT)?;
        self.call(|one| unsafe { rotm(n.into(), x, one, y, one, parameters.as_ptr()) })
    }

    unsafe fn axpby(&self, n: c_int, alpha: T, x: *const T, beta: T, y: *mut T) -> Outcome<()> {
        let axpby = self.table.axpby.ok_or(ABSENT)?;
        self.call(|one| unsafe { axpby(n.into(), alpha.passed(), x, one, beta.passed(), y, one) })
    }
}

// SAFETY: each is the routine of its name, in the column-major layout.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl<T: Coefficient, L: CblasLibrary> Level2And3<T> for Cblas<T, L> {
    const CODES: Codes = Codes::CBLAS;

    unsafe fn gemv(
        &self,
        [m, n]: [c_int; 2],
        [alpha, beta]: [T; 2],
        a: Factor<T>,
        x: *const T,
        y: *mut T,
    ) -> Result<()> {
        let [m, n, lda] = [m, n, a.stride].map(L::Integer::from);
        let (alpha, beta) = (alpha.passed(), beta.passed());
        self.call(|one| unsafe {
            (self.table.gemv)(COLUMN_MAJOR, a.form, m, n, alpha, a.start, lda, x, one, beta, y, one)
        })
    }

    unsafe fn ger(
        &self,
        alpha: T,
        [x, y]: [*const T; 2],
        conjugates: bool,
        a: Target<T>,
    ) -> Result<()> {
        let [m, n, lda] = [a.shape[0], a.shape[1], a.stride].map(L::Integer::from);
        let ger = self.table.gers[usize::from(conjugates)];
        self.call(|one| unsafe {
            ger(COLUMN_MAJOR, m, n, alpha.passed(), x, one, y, one, a.start, lda)
        })
    }

    unsafe fn syr(
        &self,
        triangle: c_int,
        alpha: T,
        x: *const T,
        conjugates: bool,
        a: Target<T>,
    ) -> Outcome<()> {
        let her = (conjugates == T::IS_COMPLEX).then_some(self.table.her).ok_or(ABSENT)?;
        let [n, lda] = [a.shape[0], a.stride].map(L::Integer::from);
        self.call(|one| unsafe { her(COLUMN_MAJOR, triangle, n, alpha.re(), x, one, a.start, lda) })
    }

    unsafe fn syr2(
        &self,
        triangle: c_int,
        alpha: T,
        [x, y]: [*const T; 2],
        conjugates: bool,
        a: Target<T>,
    ) -> Outcome<()> {
        let her2 = (conjugates == T::IS_COMPLEX).then_some(self.table.her2).ok_or(ABSENT)?;
        let [n, lda] = [a.shape[0], a.stride].map(L::Integer::from);
        self.call(|one| unsafe {
            her2(COLUMN_MAJOR, triangle, n, alpha.passed(), x, one, y, one, a.start, lda)
        })
    }

    unsafe fn trsv(&self, n: c_int, a: TriangularFactor<T>, x: *mut T) -> Result<()> {
        let TriangularFactor { matrix: Factor { form, start, stride }, triangle, diagonal } = a;
        self.call(|one| unsafe {
            (self.table.trsv)(
                COLUMN_MAJOR,
                triangle,
                form,
                diagonal,
                n.into(),
                start,
                stride.into(),
                x,
                one,
            )
        })
    }

    unsafe fn gemm(
        &self,
        inner: c_int,
        [alpha, beta]: [T; 2],
        [a, b]: [Factor<T>; 2],
        c: Target<T>,
    ) -> Result<()> {
        let [m, n, k, lda, ldb, ldc] =
            [c.shape[0], c.shape[1], inner, a.stride, b.stride, c.stride].map(L::Integer::from);
        let gemm = self.table.gemm;
        let (alpha, beta) = (alpha.passed(), beta.passed());
        self.call(|_| unsafe {
            gemm(
                COLUMN_MAJOR,
                a.form,
                b.form,
                m,
                n,
                k,
                alpha,
                a.start,
                lda,
                b.start,
                ldb,
                beta,
                c.start,
                ldc,
            )
        })
    }

    unsafe fn trmm(
        &self,
        side: c_int,
        alpha: T,
        a: TriangularFactor<T>,
        b: Target<T>,
    ) -> Outcome<()> {
        Ok(unsafe { self.sided(self.table.trmm, (side, alpha), a, b) }?)
    }

    unsafe fn trsm(
        &self,
        side: c_int,
        alpha: T,
        a: TriangularFactor<T>,
        b: Target<T>,
    ) -> Result<()> {
        unsafe { self.sided(self.table.trsm, (side, alpha), a, b) }
    }
}
