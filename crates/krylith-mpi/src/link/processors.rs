//! Sharing a machine's processors among its ranks.

use krylith_core::Result;

use super::wire::Wire;

/// A 1 for each processor that this process may run on.
#[cfg(target_os = "linux")]
fn allowed(available: usize) -> Vec<u32> {
    // SAFETY: zeros are an empty set, and the size is its own.
    unsafe {
        let mut set = std::mem::zeroed();
        let is_known = libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0;
        (0..libc::CPU_SETSIZE as usize)
            .map(|k| u32::from(if is_known { libc::CPU_ISSET(k, &set) } else { k < available }))
            .collect()
    }
}

#[cfg(not(target_os = "linux"))]
fn allowed(available: usize) -> Vec<u32> {
    (0..1024).map(|k| u32::from(k < available)).collect()
}

/// How many threads this rank should run. Each processor is divided among the ranks that may use
/// it.
pub(super) fn share(machine: &Wire) -> Result<usize> {
    let available = std::thread::available_parallelism().map_or(1, usize::from);
    let ours = allowed(available);
    let users = machine.sums(&ours)?;
    let shares = ours
        .iter()
        .zip(users)
        .filter(|(ours, _)| **ours > 0)
        .map(|(_, users)| f64::from(users).recip());
    // A quota may allow less than the processors' whole time.
    let quota = available as f64 / f64::from(ours.iter().sum::<u32>().max(1));
    Ok(((shares.sum::<f64>() * quota.min(1.0) + 1e-6) as usize).max(1))
}
