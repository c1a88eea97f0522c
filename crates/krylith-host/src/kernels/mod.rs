//! The native providers of the host spaces.

mod blas1;
mod blocks;
mod by_columns;
mod crs;
mod dense;
mod long_columns;
mod movement;
mod new_rows;
mod norms;
mod scan;
mod sort;
mod spadd;
mod spgemm;
mod spmm;
mod spmv;
mod streaming;
mod strided;
mod strips;
mod trisolve;
mod values;

use std::sync::Arc;

use krylith_core::backend::{
    Blas1, Blas2, Blas3, BlockProducts, CrsValues, Movement, Provider, Providers, Scan, Sort,
    Spadd, Spgemm, Spmm, Spmv, ThreadTeam, Transpose, Trisolve,
};
use krylith_core::{Complex32, Complex64};
use pulp::Simd;

/// Kernels for instruction set `A`, on a team. Those that gain nothing from SIMD have `A = ()`, so
/// that they are compiled once.
#[derive(Clone)]
struct Native<A> {
    simd: A,
    team: Arc<dyn ThreadTeam>,
}

impl<A: Send + Sync + 'static> Provider for Native<A> {
    fn name(&self) -> &'static str {
        "native"
    }
}

/// Every family for every type.
pub(crate) fn providers<A: Simd>(simd: A, team: Arc<dyn ThreadTeam>) -> Providers {
    let plain = Arc::new(Native { simd: (), team: Arc::clone(&team) });
    let vector = Arc::new(Native { simd, team });
    let mut providers = Providers::default();
    macro_rules! register {
        ($native:ident: indexed $family:ident) => {
            register!($native: $family, i32 for f64, f32, Complex64, Complex32);
            register!($native: $family, i64 for f64, f32, Complex64, Complex32);
        };
        ($native:ident: $family:ident, $index:ident for $($type:ty),*) => {
            $(providers.push_back::<dyn $family<$type, $index>>($native.clone());)*
        };
        ($native:ident: $family:ident for $($type:ty),*) => {
            $(providers.push_back::<dyn $family<$type>>($native.clone());)*
        };
    }
    register!(vector: Blas1 for f64, f32, Complex64, Complex32);
    register!(vector: Spmv for f64, f32, Complex64, Complex32);
    register!(vector: Spmm for f64, f32, Complex64, Complex32);
    register!(vector: Blas2 for f64, f32, Complex64, Complex32);
    register!(vector: Blas3 for f64, f32, Complex64, Complex32);
    register!(vector: indexed Spgemm);
    register!(plain: indexed Spadd);
    register!(plain: indexed Transpose);
    register!(plain: indexed BlockProducts);
    register!(plain: Trisolve for f64, f32, Complex64, Complex32);
    #[cfg(feature = "faer")]
    {
        use krylith_core::backend::Lapack;
        let faer = Arc::new(dense::factorisations::Faer(Arc::clone(&plain.team)));
        register!(faer: Lapack for f64, f32, Complex64, Complex32);
    }
    register!(plain: Movement for f64, f32, Complex64, Complex32);
    register!(plain: CrsValues for f64, f32, Complex64, Complex32);
    register!(plain: Movement for bool, i8, u8, i16, u16, i32, u32, i64, u64);
    register!(plain: Scan for i32, u32, i64, u64, f64, f32, Complex64, Complex32);
    register!(plain: Sort for i32, u32, i64, u64, f64, f32);
    providers
}
