//! What every GPU space of krylith shares: the kernels, their launch logic, the kernel cache, the
//! memory pool and the [`Gpu`] type. A vendor's crate adds a [`Platform`] and its [`Driver`].

mod cache;
mod compiler;
mod device;
mod driver;
mod faults;
mod mailbox;
mod native;
mod pinned;
mod pool;
mod rtc;
mod space;
mod staging;
mod stream;
pub mod vendor;

pub use cache::Cache;
pub use compiler::{Compiled, Compiler, Dialect, Resources, Target, compile};
pub use driver::{DeviceInfo, Direction, Driver, Handle, Platform};
pub use native::modules;
pub use pinned::PinnedVec;
pub use rtc::Rtc;
pub use space::{Gpu, MemoryUse};
