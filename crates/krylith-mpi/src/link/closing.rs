//! Silencing a group's channels, and leaving a group without waiting for its other ranks.
//!
//! They may be waiting for this rank in another group. So a rank that leaves posts all that they
//! need of it, and goes on. Whenever it waits for anything afterwards, it throws away what they
//! have sent meanwhile. Only the last group that it leaves waits for all.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use krylith_core::Result;

use super::verdict::{Testimony, Verdict, WORDS};
use super::wire::{Request, Wire};

/// The tag that says "nothing more comes from here".
pub(super) const NOTICE: c_int = 0;

/// A notice to each acquaintance, behind all else, and one from each.
pub(super) struct Flush {
    wire: Arc<Wire>,
    notices: Vec<Request>,
}

impl Flush {
    pub(super) fn start(wire: &Arc<Wire>, acquaintances: &BTreeSet<usize>) -> Result<Self> {
        // SAFETY: a notice has no content.
        let notices = acquaintances.iter().flat_map(|&peer| unsafe {
            [
                wire.receive(peer, NOTICE, std::ptr::null_mut(), 0),
                wire.send(peer, NOTICE, std::ptr::null(), 0),
            ]
        });
        Ok(Self { wire: wire.clone(), notices: notices.collect::<Result<_>>()? })
    }

    /// Throws away what has arrived, and says whether nothing more will.
    pub(super) fn is_complete(&mut self) -> Result<bool> {
        let are_through = are_complete(&mut self.notices)?;
        while let Some(found) = self.wire.peek(None)? {
            self.wire.discard(&found)?;
        }
        Ok(are_through)
    }
}

pub(super) fn are_complete(requests: &mut Vec<Request>) -> Result<bool> {
    while let Some(last) = requests.last_mut() {
        if !last.is_complete()? {
            return Ok(false);
        }
        requests.pop();
    }
    Ok(true)
}

/// The one reduction in which all ranks' testimonies become a verdict.
pub(super) struct Hearing {
    request: Request,
    /// This rank's words, and the least of all.
    words: Vec<[i64; WORDS]>,
}

impl Hearing {
    pub(super) fn start(wire: &Wire, testimony: &Testimony<'_>) -> Result<Self> {
        let mut words = vec![testimony.words(wire.rank); 2];
        let (ours, least) = words.split_at_mut(1);
        // SAFETY: the words are on the heap, and are neither read nor freed until the request is
        // complete.
        let request = unsafe { wire.start_minima(&ours[0], &mut least[0]) }?;
        Ok(Self { request, words })
    }

    fn is_complete(&mut self) -> Result<bool> {
        self.request.is_complete()
    }

    pub(super) fn verdict(mut self) -> Result<Verdict> {
        poll(|| self.is_complete()).map(|()| Verdict::of(&self.words[1]))
    }
}

impl Drop for Hearing {
    fn drop(&mut self) {
        if !self.is_complete().unwrap_or(false) {
            std::mem::forget(std::mem::take(&mut self.words));
        }
    }
}

/// The groups that this rank has left, and whose other ranks may not all know yet.
static DEPARTURES: Mutex<Vec<(Flush, Hearing)>> = Mutex::new(Vec::new());
static HAS_DEPARTURES: AtomicBool = AtomicBool::new(false);

pub(super) fn depart(flush: Flush, hearing: Hearing) {
    let mut departures = DEPARTURES.lock().unwrap_or_else(PoisonError::into_inner);
    departures.push((flush, hearing));
    HAS_DEPARTURES.store(true, Ordering::Relaxed);
}

/// Moves the departures on, and says whether all are over. There is nobody to tell of an error in
/// one.
fn advance_departures() -> bool {
    if !HAS_DEPARTURES.load(Ordering::Relaxed) {
        return true;
    }
    let mut departures = DEPARTURES.lock().unwrap_or_else(PoisonError::into_inner);
    let is_over = |(flush, hearing): &mut (Flush, Hearing)| {
        flush.is_complete().unwrap_or(true) & hearing.is_complete().unwrap_or(true)
    };
    departures.retain_mut(|departure| !is_over(departure));
    HAS_DEPARTURES.store(!departures.is_empty(), Ordering::Relaxed);
    departures.is_empty()
}

pub(super) fn finish_departures() {
    while !advance_departures() {}
}

/// How every wait for another rank is made.
pub(super) fn poll(mut is_over: impl FnMut() -> Result<bool>) -> Result<()> {
    while !is_over()? {
        advance_departures();
    }
    Ok(())
}
