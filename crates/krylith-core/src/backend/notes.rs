//! What is known about a graph beyond its arrays.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Result;

/// Whatever providers have worked out about a graph and want to keep as long as it lives, by type.
#[derive(Debug, Default)]
pub(crate) struct Notes(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Notes {
    fn list(&self) -> MutexGuard<'_, Vec<Arc<dyn Any + Send + Sync>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get<N: Any + Send + Sync>(&self) -> Option<Arc<N>> {
        self.list().iter().find_map(|note| Arc::clone(note).downcast().ok())
    }

    /// `make` runs unlocked, so it may consult other notes. Of two that race, the first is kept.
    pub(crate) fn get_or_make<N: Any + Send + Sync>(
        &self,
        make: impl FnOnce() -> Result<N>,
    ) -> Result<Arc<N>> {
        if let Some(note) = self.get() {
            return Ok(note);
        }
        let note = Arc::new(make()?);
        let mut list = self.list();
        if !list.iter().any(|kept| kept.is::<N>()) {
            list.push(note.clone());
        }
        Ok(note)
    }
}
