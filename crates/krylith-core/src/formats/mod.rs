//! The sparse formats beside compressed rows. Their conversions run on the space.

mod block_products;
mod bsr;
mod ccs;
mod coo;

pub use self::bsr::BsrMatrix;
pub use self::ccs::CcsMatrix;
pub use self::coo::CooMatrix;
use crate::backend::{Conversions, Operation, Outcome};
use crate::{Index, Result, Scalar, Space};

/// Offers a conversion to the space's providers, unless there is nothing to convert.
pub(crate) fn offer_conversion<T: Scalar, I: Index, R>(
    space: &impl Space,
    operation: Operation,
    elements: usize,
    call: impl FnMut(&(dyn Conversions<T, I> + 'static)) -> Outcome<R>,
) -> Result<Option<R>> {
    if elements == 0 { Ok(None) } else { space.backend().try_dispatch(operation, call) }
}
