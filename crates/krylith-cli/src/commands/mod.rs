//! One module for each subcommand.

mod convert;
mod info;
mod multiply;
mod solve;

pub(crate) use convert::Convert;
pub(crate) use info::Info;
pub(crate) use multiply::Multiply;
pub(crate) use solve::Solve;
