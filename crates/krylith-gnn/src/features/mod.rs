//! Fetching rows of features for a batch: from memory or a file, through caches, and ahead of time.

mod device_cache;
mod disk;
mod eviction;
mod host_cache;
mod prefetch;
#[cfg(target_os = "linux")]
mod ring;
mod store;

pub use self::device_cache::DeviceCache;
pub use self::disk::{DiskAccess, DiskElement, DiskStore};
pub use self::eviction::Eviction;
pub use self::host_cache::HostCache;
pub use self::prefetch::prefetch;
pub use self::store::{CacheStatistics, FeatureStore, FeatureStoreMut};
