//! Watching providers at work: `tracing` spans, a profiler's ranges, and krylith's own profile.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tracing::level_filters::LevelFilter;
use tracing::span::EnteredSpan;

use super::{Backend, Outcome, Queue, Refusal};
use crate::{Profile, Result};

/// Named ranges on the calling thread, which a vendor's profiler shows.
pub trait Ranges: Send + Sync {
    /// Opens a range.
    fn push(&self, name: &std::ffi::CStr);
    /// Closes the last one opened.
    fn pop(&self);
}

#[derive(Default)]
pub(super) struct Watchers {
    pub(super) ranges: Option<Arc<dyn Ranges>>,
    /// One for each call of `profile` that is under way, with its number.
    profiles: Mutex<Vec<(usize, Profile)>>,
    profiling: AtomicUsize,
}

impl Watchers {
    fn profiles(&self) -> MutexGuard<'_, Vec<(usize, Profile)>> {
        self.profiles.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One provider's attempt at one call.
struct Attempt<'a> {
    backend: &'a Backend,
    names: (&'static str, &'static str),
    span: EnteredSpan,
    started: Option<Instant>,
}

impl<'a> Attempt<'a> {
    #[cold]
    fn begin(
        backend: &'a Backend,
        operation: &'static str,
        provider: &'static str,
    ) -> Result<Self> {
        let is_timed = backend.watchers.profiling.load(Relaxed) > 0;
        let started = is_timed.then(|| backend.fence().map(|()| Instant::now())).transpose()?;
        let space = backend.name();
        let declined = tracing::field::Empty;
        let span =
            tracing::debug_span!(target: "krylith", "kernel", space, operation, provider, declined)
                .entered();
        if let Some(ranges) = &backend.watchers.ranges {
            ranges.push(
                &std::ffi::CString::new(format!("krylith {operation} ({provider})"))
                    .unwrap_or_default(),
            );
        }
        Ok(Self { backend, names: (operation, provider), span, started })
    }

    #[cold]
    fn end(self, refusal: Option<&Refusal>) -> Result<()> {
        match (refusal, self.started) {
            (Some(Refusal::Absent(reason) | Refusal::Declined(reason)), _) => {
                _ = self.span.record("declined", reason)
            }
            (None, Some(started)) => {
                self.backend.fence()?;
                let (operation, provider) = self.names;
                let time = started.elapsed();
                self.backend
                    .watchers
                    .profiles()
                    .iter_mut()
                    .for_each(|(_, profile)| profile.add(operation, provider, time));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.backend.watchers.ranges.iter().for_each(|ranges| ranges.pop());
    }
}

/// A profile that is being taken. It ends when this is dropped, by a panic too.
struct Recording<'a>(&'a Watchers, usize);

impl Recording<'_> {
    fn take(&self) -> Option<Profile> {
        self.0
            .profiles()
            .extract_if(.., |(number, _)| *number == self.1)
            .next()
            .map(|(_, profile)| profile)
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.take();
        self.0.profiling.fetch_sub(1, Relaxed);
    }
}

impl Backend {
    /// Marks each call with a range.
    #[must_use]
    pub fn with_ranges(mut self, ranges: Option<Arc<dyn Ranges>>) -> Self {
        self.watchers.ranges = ranges;
        self
    }

    pub(crate) fn fence(&self) -> Result<()> {
        self.queue().map_or(Ok(()), Queue::fence)
    }

    /// Makes a provider's call where traces and profiles see it. With nobody watching, that costs
    /// three loads.
    #[inline]
    pub fn observe<R>(
        &self,
        operation: &'static str,
        provider: &'static str,
        call: impl FnOnce() -> Outcome<R>,
    ) -> Outcome<R> {
        let is_watched = LevelFilter::current() >= LevelFilter::DEBUG
            || self.watchers.profiling.load(Relaxed) > 0
            || self.watchers.ranges.is_some();
        let attempt = is_watched.then(|| Attempt::begin(self, operation, provider)).transpose()?;
        let outcome = call();
        attempt.map(|attempt| attempt.end(outcome.as_ref().err())).transpose()?;
        outcome
    }

    /// [`Self::observe`] for a call that cannot be declined.
    #[inline]
    pub(crate) fn observe_call(
        &self,
        operation: &'static str,
        provider: &'static str,
        call: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let outcome = self.observe(operation, provider, || Ok(call()?));
        outcome.or_else(|refusal| refusal.or_try(|| Ok(())))
    }

    pub(crate) fn profile<R>(&self, work: impl FnOnce() -> R) -> (R, Profile) {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let recording = Recording(&self.watchers, NEXT.fetch_add(1, Relaxed));
        self.watchers.profiling.fetch_add(1, Relaxed);
        self.watchers.profiles().push((recording.1, Profile::default()));
        (work(), recording.take().unwrap_or_default().sorted())
    }
}
