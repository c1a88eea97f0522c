//! Who sends how much to whom.

use bytemuck::Pod;
use krylith_core::Result;
use krylith_core::algorithm::alloc::{self, collected};

use crate::Ranks;
use crate::link::{Message, Round, total};

pub(crate) fn zeroed<P: Pod>(len: usize) -> Result<Vec<P>> {
    let mut all = alloc::with_capacity(len)?;
    all.resize(len, P::zeroed());
    Ok(all)
}

/// The messages of one pattern of sending, by rising rank on both sides. A rank may send to itself.
#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) ranks: Ranks,
    sends: Vec<Message>,
    receives: Vec<Message>,
}

impl Route {
    /// The route of items that are in order of these destinations.
    pub(crate) fn new(ranks: &Ranks, destinations: impl Iterator<Item = usize>) -> Result<Self> {
        let mut counts = vec![0; ranks.size()];
        destinations.for_each(|peer| counts[peer] += 1);
        let messages = |counts: &[usize]| {
            counts
                .iter()
                .enumerate()
                .filter(|(_, len)| **len > 0)
                .map(|(peer, &len)| Message { peer, len })
                .collect()
        };
        let expected = ranks.link.all_to_all(&counts, |count| count > 0)?;
        Ok(Self { ranks: ranks.clone(), sends: messages(&counts), receives: messages(&expected) })
    }

    /// The route of items in any order, and the stable order in which they must be sent.
    pub(crate) fn sorting(
        ranks: &Ranks,
        mut items: Vec<usize>,
        destination: impl Fn(usize) -> usize,
    ) -> Result<(Self, Vec<usize>)> {
        items.sort_by_key(|&item| destination(item));
        Ok((Self::new(ranks, items.iter().map(|&item| destination(item)))?, items))
    }

    /// The way back.
    #[must_use]
    pub(crate) fn reversed(self) -> Self {
        Self { ranks: self.ranks, sends: self.receives, receives: self.sends }
    }

    /// The route of the items' contents, given their lengths at either end.
    pub(crate) fn of_contents(&self, sent: &[usize], received: &[usize]) -> Self {
        let widened = |messages: &[Message], mut lengths: &[usize]| {
            let widen = |&Message { peer, len }: &Message| Message {
                peer,
                len: lengths.split_off(..len).into_iter().flatten().sum(),
            };
            messages.iter().map(widen).collect()
        };
        Self {
            ranks: self.ranks.clone(),
            sends: widened(&self.sends, sent),
            receives: widened(&self.receives, received),
        }
    }

    pub(crate) fn forward(&self) -> Round<'_> {
        Round { sends: &self.sends, receives: &self.receives }
    }

    pub(crate) fn backward(&self) -> Round<'_> {
        Round { sends: &self.receives, receives: &self.sends }
    }

    fn carry<P: Pod>(
        &self,
        round: Round<'_>,
        items: impl IntoIterator<Item = P>,
    ) -> Result<Vec<P>> {
        let mut received = zeroed(total(round.receives))?;
        self.ranks.link.exchange(round, &collected(items)?, &mut received).map(|()| received)
    }

    /// Sends the items, and returns those that arrive.
    pub(crate) fn send<P: Pod>(&self, items: impl IntoIterator<Item = P>) -> Result<Vec<P>> {
        self.carry(self.forward(), items)
    }

    /// Answers each item that has arrived, and returns the answers to those that were sent.
    pub(crate) fn reply<P: Pod>(&self, answers: impl IntoIterator<Item = P>) -> Result<Vec<P>> {
        self.carry(self.backward(), answers)
    }
}
