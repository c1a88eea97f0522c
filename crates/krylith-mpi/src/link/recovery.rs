//! How one rank's failure, or its leaving, reaches all others.
//!
//! The rank sends a *notice* to each acquaintance, behind whatever it has sent before, and throws away what arrives until it has a notice from each of them.
//! A rank that gets a notice in place of a message does the same. Every rank's next reduction depends on all others, so none can pass it; and none waits for
//! a send, since its receiver either takes it or throws it away. At the end no message is under way, all ranks agree on one error, and they may go on.

use std::ffi::c_int;

use krylith_core::{Error, ErrorKind, Result};

use super::wire::Request;
use super::{State, Tag};

/// Why a rank takes part.
pub(super) enum Standing {
    Failed(Error),
    Leaving,
    Notified,
}

const FAILED: usize = 0;
const LEAVING: usize = 1;
const NOTIFIED: usize = 2;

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

pub(super) fn departure(rank: usize) -> Error {
    Error::new(
        ErrorKind::Communication,
        format!(
            "rank {rank} has left: it has dropped its `Ranks`, perhaps after an error or a panic"
        ),
    )
}

/// The kind, and as much of the text as fits.
fn encode(error: &Error) -> [u8; MESSAGE_BYTES] {
    let (mut bytes, text) = ([0; MESSAGE_BYTES], error.to_string());
    let (len, kind) =
        (text.len().min(MESSAGE_BYTES - 1), KINDS.iter().position(|&kind| kind == error.kind()));
    bytes[0] = kind.unwrap_or(0) as u8;
    bytes[1..=len].copy_from_slice(&text.as_bytes()[..len]);
    bytes
}

fn decode(bytes: &[u8; MESSAGE_BYTES]) -> Error {
    Error::new(
        KINDS[usize::from(bytes[0])],
        String::from_utf8_lossy(&bytes[1..]).trim_end_matches('\0'),
    )
}

impl State {
    /// Recovers from an error of this rank's own, or from a round that a notice has ended.
    pub(super) fn fail(&mut self, error: Error) -> Error {
        let is_echo = !self.notified_by.is_empty() && error.kind() == ErrorKind::Communication;
        self.recover(if is_echo { Standing::Notified } else { Standing::Failed(error) })
            .unwrap_or_else(|broken| broken)
    }

    /// Returns the error that this rank is to give.
    pub(super) fn recover(&mut self, standing: Standing) -> Result<Error> {
        self.flush()?;
        let code = match standing {
            Standing::Failed(_) => FAILED,
            Standing::Leaving => LEAVING,
            Standing::Notified => NOTIFIED,
        };
        let codes = self.wire.all_to_all(&vec![code; self.wire.size])?;
        let first = |wanted| codes.iter().position(|&code| code == wanted);
        self.departed = first(LEAVING);
        let Some(culprit) = first(FAILED) else { return Ok(departure(self.departed.unwrap_or(0))) };
        let mut message = match standing {
            Standing::Failed(error) if codes.iter().all(|&code| code == FAILED) => {
                return Ok(error);
            }
            Standing::Failed(ref error) => encode(error),
            _ => [0; MESSAGE_BYTES],
        };
        self.wire.broadcast(culprit, &mut message)?;
        let error = decode(&message).within(format_args!("rank {culprit}"));
        Ok(match standing {
            Standing::Failed(own) => error.with_source(own),
            _ => error,
        })
    }

    fn flush(&mut self) -> Result<()> {
        let notify = |&peer: &usize| {
            // SAFETY: a notice has no content.
            unsafe { self.wire.send(peer, Tag::Notice as c_int, std::ptr::null(), 0) }
        };
        let notices: Vec<_> = self.acquaintances.iter().map(notify).collect::<Result<_>>()?;
        let mut notified_by = std::mem::take(&mut self.notified_by);
        while notified_by.len() < self.acquaintances.len() {
            let found = self.wire.peek()?;
            self.wire.discard(&found)?;
            notified_by.extend((found.tag == Tag::Notice as c_int).then_some(found.source));
        }
        notices.into_iter().try_for_each(Request::sent)
    }
}
