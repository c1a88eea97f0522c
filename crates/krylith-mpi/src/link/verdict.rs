//! What each rank says after a failure, and what all of them conclude.
//!
//! A testimony is a list of numbers such that their minima over the ranks are the verdict. So one
//! reduction settles it, and a rank that leaves need not wait for that.

use krylith_core::{Error, ErrorKind};

/// Where a rank is in the program that all ranks run.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// The calls that it is in.
    pub(super) depth: u8,
    /// The depth of the innermost call that ends in a reduction.
    pub(super) reducing_depth: u8,
    /// The starts and ends of the other calls since the last failure.
    pub(super) lone_steps: u32,
}

pub(super) struct Testimony<'a> {
    /// The rank's own error, if it was not merely told of another's.
    pub(super) failure: Option<&'a Error>,
    pub(super) is_leaving: bool,
    pub(super) place: Place,
}

const FACTS: usize = 7;
/// An error's text is cut off after 2 KiB.
pub(super) const WORDS: usize = FACTS + 512;
const NONE: i64 = i64::MAX;

impl Testimony<'_> {
    pub(super) fn words(&self, rank: usize) -> [i64; WORDS] {
        // With the rank in front, the least of these are the lowest rank's.
        let signed = |word: u32| (rank as i64) << 32 | i64::from(word);
        let kind = self.failure.map(|error| error.kind() as u32);
        let has_report = self.failure.is_some_and(|error| error.report().is_some());
        let outcome = kind.map_or(-1, |kind| 2 * i64::from(kind) + i64::from(has_report));
        let Place { depth, reducing_depth, lone_steps } = self.place;
        let place = i64::from(lone_steps) << 16 | i64::from(depth) << 8 | i64::from(reducing_depth);
        let mut words = [NONE; WORDS];
        words[..FACTS].copy_from_slice(&[
            kind.map_or(NONE, signed),
            if self.is_leaving { rank as i64 } else { NONE },
            outcome,
            -outcome,
            place,
            -place,
            reducing_depth.into(),
        ]);
        if let Some(error) = self.failure {
            let mut text = error.to_string().into_bytes();
            text.resize(4 * (WORDS - FACTS), 0);
            for (word, &bytes) in words[FACTS..].iter_mut().zip(text.as_chunks().0) {
                *word = signed(u32::from_le_bytes(bytes));
            }
        }
        words
    }
}

pub(super) struct Verdict {
    /// The error of the lowest rank that has failed, with its number in front. A failed solve's
    /// report stays behind.
    pub(super) failure: Option<Error>,
    /// The lowest rank that is leaving.
    pub(super) leaver: Option<usize>,
    /// Whether all ranks have failed by themselves in one way, or none has.
    pub(super) is_unanimous: bool,
    pub(super) is_in_step: bool,
    pub(super) least_reducing_depth: u8,
}

impl Verdict {
    pub(super) fn of(least: &[i64; WORDS]) -> Self {
        let [failed, leaver, outcome, negated_outcome, place, negated_place, depth, text @ ..] =
            *least;
        let failure = (failed != NONE).then(|| {
            let kind = ErrorKind::from_repr(failed as u32 as usize)
                .filter(|&kind| kind != ErrorKind::NotConverged);
            let text: Vec<u8> = text.iter().flat_map(|&word| (word as u32).to_le_bytes()).collect();
            let text = String::from_utf8_lossy(&text);
            let message = format!("rank {}: {}", failed >> 32, text.trim_end_matches('\0'));
            Error::new(kind.unwrap_or(ErrorKind::External), message)
        });
        Self {
            failure,
            leaver: (leaver != NONE).then_some(leaver as usize),
            is_unanimous: outcome == -negated_outcome,
            is_in_step: place == -negated_place,
            least_reducing_depth: depth as u8,
        }
    }
}
