//! Initial-value problems `y′ = f(t, y, p)`, and nonlinear systems, by the million.
//!
//! The right-hand side is a [`#[kernel::function]`](krylith_core::kernel::function), written once
//! for every space. Each problem is a row of a matrix, runs on one thread with its own steps, and
//! keeps all that it needs in that thread's variables.
//!
//! ```
//! use krylith::batched::ode::{Bdf, Parameters};
//! use krylith::prelude::*;
//!
//! #[kernel::function]
//! fn decay(_: f64, [y]: [f64; 1], rate: &[f64]) -> [f64; 1] {
//!     [-rate[0] * y]
//! }
//!
//! let space = Threads::new()?;
//! let rates = Matrix::from_vec(&space, (2, 1), Layout::RowMajor, vec![1.0, 1e9])?;
//! let mut y = Matrix::from_vec(&space, (2, 1), Layout::RowMajor, vec![1.0, 1.0])?;
//! Bdf::new().integrate(decay, Parameters::each(&rates), [0.0, 1.0], &mut y)?.statuses.check()?;
//! assert!((y.get(0, 0).unwrap() - (-1f64).exp()).abs() < 1e-4);
//! # Ok::<(), krylith::Error>(())
//! ```

mod bdf;
mod constraints;
mod control;
mod jacobian;
mod newton;
mod problems;
mod runge_kutta;
mod scales;
mod tableau;

pub use self::bdf::Bdf;
pub use self::jacobian::{Jacobian, Rhs};
pub use self::newton::{Newton, Roots};
pub use self::problems::{Integration, Parameters};
pub use self::runge_kutta::RungeKutta;
pub use self::tableau::Tableau;
