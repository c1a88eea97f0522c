//! Exporting one body under a name for each library and scalar type.

/// [`export!`](crate::export) for each name, whose value the body gets as its first pattern.
macro_rules! export_each {
    ([$(($name:expr, $value:expr),)*] $function:tt) => {
        $($crate::libraries::names::export_each!(@one $name, $value, $function);)*
    };
    (@one $name:expr, $value:expr, { |$context:pat_param| ($($argument:ident: $type:ty),* $(,)?) $body:block }) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn exported($($argument: $type),*) -> std::ffi::c_int {
                let $context = $value;
                #[allow(unused_unsafe, reason = "some bodies need none")]
                // SAFETY: the caller keeps to the vendor's contract for this function.
                let body = || -> $crate::Outcome { unsafe { $body } };
                $crate::control::unless_failed($name, false, body).map_or_else(|failure| failure as std::ffi::c_int, |()| 0)
            }
        };
    };
}

/// Exports a routine of one library for the real types, the complex ones or both. The body gets its
/// maker and its kind.
macro_rules! typed {
    (cublas $($rest:tt)*) => { typed!(Nvidia "cublas" ["S" "D" "C" "Z"] "_v2" $($rest)*); };
    (cusparse $($rest:tt)*) => { typed!(Nvidia "cusparse" ["S" "D" "C" "Z"] "" $($rest)*); };
    (cusolver $($rest:tt)*) => { typed!(Nvidia "cusolverDn" ["S" "D" "C" "Z"] "" $($rest)*); };
    (rocblas $($rest:tt)*) => { typed!(Amd "rocblas_" ["s" "d" "c" "z"] "" $($rest)*); };
    (rocsparse $($rest:tt)*) => { typed!(Amd "rocsparse_" ["s" "d" "c" "z"] "" $($rest)*); };
    (rocsolver $($rest:tt)*) => { typed!(Amd "rocsolver_" ["s" "d" "c" "z"] "" $($rest)*); };
    (blas $($rest:tt)*) => { typed!(cublas $($rest)*); typed!(rocblas $($rest)*); };
    ($maker:ident $prefix:literal $letters:tt $suffix:literal all $name:literal => $function:tt) => {
        typed!($maker $prefix $letters $suffix real $name complex $name => $function);
    };
    (
        $maker:ident $prefix:literal [$s:literal $d:literal $c:literal $z:literal] $suffix:literal
        $(real $real:literal)? $(complex $complex:literal)? => $function:tt
    ) => {
        $crate::libraries::names::export_each!([
            $(
                (concat!($prefix, $s, $real, $suffix), ($crate::libraries::Maker::$maker, $crate::libraries::numbers::S)),
                (concat!($prefix, $d, $real, $suffix), ($crate::libraries::Maker::$maker, $crate::libraries::numbers::D)),
            )?
            $(
                (concat!($prefix, $c, $complex, $suffix), ($crate::libraries::Maker::$maker, $crate::libraries::numbers::C)),
                (concat!($prefix, $z, $complex, $suffix), ($crate::libraries::Maker::$maker, $crate::libraries::numbers::Z)),
            )?
        ] $function);
    };
}

pub(super) use {export_each, typed};
