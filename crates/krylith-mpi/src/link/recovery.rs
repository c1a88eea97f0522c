//! How one rank's failure, or its leaving, reaches all others.
//!
//! The rank [flushes](Channels::flush) its channels. A rank that gets its notice in place of a message does the same. Every rank's next reduction depends on all others, so none can
//! pass it; and none waits for a send, since its receiver either takes it or throws it away. At the end no message is under way, and all ranks agree on one error.
//!
//! They may have come to different calls by then, since an exchange involves only neighbours. But all are still inside the same *scopes,* which are the calls that
//! end in a reduction, up to the least depth of any. So they stay silent until the error has taken them out of that scope, where they are in step again.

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

/// What each rank tells all others.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Testimony {
    standing: u8,
    kind: u8,
    depth: u16,
    lone_calls: u32,
}

const FAILED: u8 = 0;
const LEAVING: u8 = 1;
const NOTIFIED: u8 = 2;

/// Why this rank must not talk.
struct Silence {
    /// It ends with the scope of this depth. So for 0 it never does.
    depth: u16,
    kind: ErrorKind,
    message: String,
}

/// How far this rank has come in the program that all ranks run.
#[derive(Default)]
pub(super) struct Progress {
    /// The scopes that it is in.
    depth: u16,
    /// The calls without a reduction that it has begun since the last failure.
    lone_calls: u32,
    silence: Option<Silence>,
    /// Whether some rank has left.
    is_over: bool,
}

impl Progress {
    pub(super) fn enter_scope(&mut self) {
        self.depth = self.depth.wrapping_add(1);
    }

    pub(super) fn leave_scope(&mut self) {
        self.silence.take_if(|silence| silence.depth == self.depth);
        self.depth = self.depth.wrapping_sub(1);
    }

    pub(super) fn begin_lone_call(&mut self) {
        self.lone_calls = self.lone_calls.wrapping_add(self.silence.is_none().into());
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
        let ours = Testimony {
            standing,
            kind: kind as u8,
            depth: self.depth,
            lone_calls: std::mem::take(&mut self.lone_calls),
        };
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
        } else if all
            .iter()
            .any(|theirs| (theirs.depth, theirs.lone_calls) != (ours.depth, ours.lone_calls))
        {
            let message = format!(
                "the ranks are out of step, since only some were in the call that failed; to go on after such an error, put the calls in `together`: {error}"
            );
            self.silence = Some(Silence {
                depth: all.iter().map(|theirs| theirs.depth).min().unwrap_or(0),
                kind: error.kind(),
                message,
            });
        }
        Ok(error)
    }
}
