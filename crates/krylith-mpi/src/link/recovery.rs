//! How one rank's failure, or its leaving, reaches all others.
//!
//! The rank [flushes](Channels::flush) its channels. A rank that gets its notice in place of a message does the same. Every rank's next reduction depends on all others, so none can
//! pass it; and none waits for a send, since its receiver either takes it or throws it away. At the end no message is under way, and all ranks agree on one error.
//!
//! The ranks then stay silent until the error has taken them out of a call that all of them are in. An exchange involves only neighbours, so some may have gone on to
//! later calls. But none can have left a call that ends in a reduction.

use krylith_core::{Error, ErrorKind, Result};

use super::rounds::{Channels, Surprise};

/// The kinds that travel. Any other, and a failed solve whose report stays behind, arrives as the first.
const KINDS: [ErrorKind; 23] = {
    use ErrorKind::*;
    [
        External,
        Shape,
        Structure,
        IndexOverflow,
        OutOfMemory,
        Placement,
        StalePlan,
        Singular,
        InvalidArgument,
        Unsupported,
        MissingDriver,
        NoDevice,
        WrongDeviceNumber,
        MissingCompiler,
        UnsupportedArchitecture,
        MissingLibrary,
        Vendor,
        Device,
        Fault,
        Format,
        Limit,
        Io,
        Communication,
    ]
};
const MESSAGE_BYTES: usize = 2048;

fn departure(rank: usize) -> Error {
    Error::new(
        ErrorKind::Communication,
        format!(
            "rank {rank} has left: it has dropped its `Ranks`, perhaps after an error or a panic"
        ),
    )
}

fn number_of(kind: ErrorKind) -> usize {
    KINDS.iter().position(|&known| known == kind).unwrap_or(0)
}

/// Why a rank takes part.
enum Standing {
    Failed(Error),
    Leaving,
    Notified,
}

/// Where a rank is in the program that all ranks run.
#[derive(Clone, Copy, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed)]
pub(super) struct Place {
    /// The calls that it is in.
    depth: u8,
    /// That of the innermost one that ends in a reduction.
    reducing_depth: u8,
    /// The starts and ends of the other calls since the last failure.
    lone_steps: u32,
}

/// What each rank tells all others.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Testimony {
    standing: u8,
    kind: u8,
    place: Place,
}

const FAILED: u8 = 0;
const LEAVING: u8 = 1;
const NOTIFIED: u8 = 2;

/// Why this rank must not talk.
struct Silence {
    /// It ends with the call of this depth. So for 0 it never does.
    depth: u8,
    kind: ErrorKind,
    message: String,
}

/// How far this rank has come, and whether it may go on.
#[derive(Default)]
pub(super) struct Progress {
    place: Place,
    silence: Option<Silence>,
    /// Whether some rank has left.
    is_over: bool,
}

impl Progress {
    /// Returns the place before, for [`Self::end_call`].
    pub(super) fn begin_call(&mut self, reduces: bool) -> Place {
        let before = self.place;
        self.place.depth = before.depth.wrapping_add(1);
        if reduces {
            self.place.reducing_depth = self.place.depth;
        }
        self.note_lone_step();
        before
    }

    pub(super) fn end_call(&mut self, before: Place) {
        self.note_lone_step();
        self.silence.take_if(|silence| silence.depth == self.place.depth);
        self.place = Place { lone_steps: self.place.lone_steps, ..before };
    }

    fn note_lone_step(&mut self) {
        let counts = self.silence.is_none() && self.place.reducing_depth != self.place.depth;
        self.place.lone_steps = self.place.lone_steps.wrapping_add(counts.into());
    }

    pub(super) fn ensure_may_talk(&self) -> Result<()> {
        self.silence
            .as_ref()
            .map_or(Ok(()), |silence| Err(Error::new(silence.kind, &silence.message)))
    }

    /// Recovers from an error of this rank's own, or from a round that a notice has ended, and returns the error to pass on.
    pub(super) fn fail(&mut self, channels: &mut Channels, error: Error) -> Error {
        if self.silence.is_some() {
            return error;
        }
        let is_echo =
            channels.surprise == Some(Surprise::Notice) && error.kind() == ErrorKind::Communication;
        self.recover(channels, if is_echo { Standing::Notified } else { Standing::Failed(error) })
            .unwrap_or_else(|broken| broken)
    }

    pub(super) fn leave(&mut self, channels: &mut Channels) {
        if !self.is_over {
            // There is nobody left to tell of an error.
            let _ = self.recover(channels, Standing::Leaving);
        }
    }

    fn recover(&mut self, channels: &mut Channels, standing: Standing) -> Result<Error> {
        if channels.surprise.take().is_none() {
            channels.flush()?;
        }
        let (standing, own) = match standing {
            Standing::Failed(error) => (FAILED, Some(error)),
            Standing::Leaving => (LEAVING, None),
            Standing::Notified => (NOTIFIED, None),
        };
        let kind = own.as_ref().map_or(0, |error| {
            number_of(error.kind()) + KINDS.len() * usize::from(error.report().is_some())
        });
        let ours = Testimony { standing, kind: kind as u8, place: self.place };
        self.place.lone_steps = 0;
        let all = channels.wire.all_to_all(&vec![bytemuck::must_cast(ours); channels.wire.size])?;
        let all: Vec<Testimony> = all.into_iter().map(bytemuck::must_cast).collect();
        let first = |wanted| all.iter().position(|theirs| theirs.standing == wanted);

        let error = match (first(FAILED), own) {
            (_, Some(own))
                if all
                    .iter()
                    .all(|theirs| (theirs.standing, theirs.kind) == (FAILED, ours.kind)) =>
            {
                own
            }
            (None, _) => departure(first(LEAVING).unwrap_or(0)),
            (Some(culprit), own) => {
                let mut text =
                    own.as_ref().map_or_else(Vec::new, |error| error.to_string().into_bytes());
                text.resize(MESSAGE_BYTES, 0);
                channels.wire.broadcast(culprit, &mut text)?;
                let kind = KINDS[usize::from(all[culprit].kind) % KINDS.len()];
                let error = Error::new(
                    kind,
                    format!(
                        "rank {culprit}: {}",
                        String::from_utf8_lossy(&text).trim_end_matches('\0')
                    ),
                );
                own.into_iter().fold(error, Error::with_source)
            }
        };
        if let Some(rank) = first(LEAVING) {
            (self.is_over, self.silence) = (
                true,
                Some(Silence {
                    depth: 0,
                    kind: ErrorKind::Communication,
                    message: departure(rank).to_string(),
                }),
            );
        } else {
            let is_in_step = all.iter().all(|theirs| theirs.place == ours.place);
            let depth = if is_in_step {
                ours.place.depth
            } else {
                all.iter().map(|theirs| theirs.place.reducing_depth).min().unwrap_or(0)
            };
            let message = format!(
                "the ranks are out of step after an earlier error, until the end of a `together` that holds it: {error}"
            );
            self.silence = Some(Silence { depth, kind: error.kind(), message });
        }
        Ok(error)
    }
}
