//! Finding out which kernels a program launches, so that they can be compiled ahead of time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::{EntryPoint, Module};

/// Kernels with their types and patterns, from
/// [`Space::record_kernels`](crate::Space::record_kernels).
#[derive(Clone, Debug, Default)]
pub struct KernelSet(Vec<EntryPoint>);

impl KernelSet {
    /// The number of kernels. One function counts once for each choice of types and of reducer.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the kernels of another set.
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&kernel| self.insert(kernel));
    }

    /// The C++ made from each kernel, without the prelude. It is for reading, and may change in any
    /// release.
    pub fn sources(&self) -> Vec<String> {
        self.modules().iter().map(|module| module.definitions().into()).collect()
    }

    #[doc(hidden)]
    pub fn modules(&self) -> Vec<Module> {
        self.0.iter().map(|kernel| (kernel.module)()).collect()
    }

    fn insert(&mut self, kernel: EntryPoint) {
        if self.0.iter().all(|known| known.key != kernel.key) {
            self.0.push(kernel);
        }
    }
}

/// The recordings that are under way on a space.
#[derive(Default)]
pub(crate) struct Recorders {
    may_have_any: AtomicBool,
    sets: Mutex<Vec<Weak<Mutex<KernelSet>>>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Recorders {
    #[inline]
    pub(crate) fn note(&self, kernel: EntryPoint) {
        if self.may_have_any.load(Relaxed) {
            self.note_in_all(kernel);
        }
    }

    pub(crate) fn are_any(&self) -> bool {
        self.may_have_any.load(Relaxed)
            && locked(&self.sets).iter().any(|set| set.strong_count() > 0)
    }

    #[cold]
    fn note_in_all(&self, kernel: EntryPoint) {
        let mut sets = locked(&self.sets);
        sets.retain(|set| set.upgrade().inspect(|set| locked(set).insert(kernel)).is_some());
        self.may_have_any.store(!sets.is_empty(), Relaxed);
    }

    pub(crate) fn record<R>(&self, work: impl FnOnce() -> R) -> (R, KernelSet) {
        let set = Arc::default();
        {
            let mut sets = locked(&self.sets);
            sets.push(Arc::downgrade(&set));
            self.may_have_any.store(true, Relaxed);
        }
        (work(), std::mem::take(&mut locked(&set)))
    }
}
