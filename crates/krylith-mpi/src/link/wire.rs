//! The calls of MPI that are used, with their statuses as errors. The `mpi` crate's own wrappers
//! drop statuses, and take no device addresses.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use krylith_core::{Result, bail};
use mpi::ffi::{self, MPI_Comm, MPI_Request, MPI_Status};

/// Messages are counted in these, so that one can have 8 GiB.
pub(crate) const WORD: usize = size_of::<u32>();

fn check(status: c_int) -> Result<()> {
    if status == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let mut text = [0u8; ffi::MPI_MAX_ERROR_STRING as usize];
    let mut len = 0;
    // SAFETY: the text has the room that MPI asks for.
    unsafe { ffi::MPI_Error_string(status, text.as_mut_ptr().cast(), &mut len) };
    bail!(Communication, "MPI failed: {}", String::from_utf8_lossy(&text[..len as usize]))
}

/// What `call` writes, if it succeeds.
///
/// # Safety
///
/// A call that succeeds must have written it.
unsafe fn output<R>(call: impl FnOnce(*mut R) -> c_int) -> Result<R> {
    let mut result = MaybeUninit::uninit();
    // SAFETY: the caller's promise.
    check(call(result.as_mut_ptr())).map(|()| unsafe { result.assume_init() })
}

/// Whether MPI is running, and lets this thread call it.
pub(super) fn may_be_called() -> bool {
    use mpi::environment::{is_finalized, is_initialized, threading_support};
    is_initialized()
        && !is_finalized()
        // SAFETY: any thread may ask this.
        && (threading_support() == mpi::Threading::Multiple || unsafe { output(|is_main| ffi::MPI_Is_thread_main(is_main)) }.is_ok_and(|is_main| is_main != 0))
}

/// A communicator that nothing else uses. Its methods, and dropping it, need [`may_be_called`].
pub(super) struct Wire {
    handle: MPI_Comm,
    pub(super) rank: usize,
    pub(super) size: usize,
}

/// A message under way.
pub(super) struct Request(MPI_Request);

// SAFETY: handles belong to the process. Which threads may use them is checked before each use.
unsafe impl Send for Wire {}
// SAFETY: likewise.
unsafe impl Sync for Wire {}
// SAFETY: likewise.
unsafe impl Send for Request {}

/// What is known of a message that has arrived.
pub(super) struct Envelope {
    pub(super) source: usize,
    pub(super) tag: c_int,
    pub(super) words: usize,
}

impl Envelope {
    fn of(status: &MPI_Status) -> Result<Self> {
        // SAFETY: the status is that of a message.
        let words =
            unsafe { output(|count| ffi::MPI_Get_count(status, ffi::RSMPI_UINT32_T, count)) }?;
        Ok(Self { source: status.MPI_SOURCE as usize, tag: status.MPI_TAG, words: words as usize })
    }
}

impl Request {
    /// Only for a message that has begun to arrive. Any other may need this rank to
    /// [move](super::closing::poll).
    pub(super) fn wait(mut self) -> Result<()> {
        // SAFETY: the request is live.
        check(unsafe { ffi::MPI_Wait(&mut self.0, ffi::RSMPI_STATUS_IGNORE) })
    }

    pub(super) fn is_complete(&mut self) -> Result<bool> {
        // SAFETY: the request is live, or null once it has been found complete.
        unsafe { output(|flag| ffi::MPI_Test(&mut self.0, flag, ffi::RSMPI_STATUS_IGNORE)) }
            .map(|flag| flag != 0)
    }

    /// Calls off a receive, and says whether its message has arrived all the same.
    pub(super) fn cancel(mut self) -> Result<bool> {
        // SAFETY: the request is live, and zeros are a status.
        unsafe {
            let mut status = std::mem::zeroed();
            check(ffi::MPI_Cancel(&mut self.0))
                .and(check(ffi::MPI_Wait(&mut self.0, &mut status)))?;
            output(|flag| ffi::MPI_Test_cancelled(&status, flag))
                .map(|is_cancelled| is_cancelled == 0)
        }
    }
}

/// The greatest tag that this library allows. Tests take that of any library, and so meet messages
/// whose length no tag can hold.
pub(super) fn greatest_tag() -> c_int {
    const LEAST_ALLOWED: c_int = 32_767;
    if cfg!(debug_assertions) {
        return LEAST_ALLOWED;
    }
    let mut value: *const c_int = std::ptr::null();
    // SAFETY: the attribute, if there is one, points to an integer.
    unsafe {
        let found = output(|found| {
            ffi::MPI_Comm_get_attr(
                ffi::RSMPI_COMM_WORLD,
                ffi::MPI_TAG_UB as c_int,
                (&raw mut value).cast(),
                found,
            )
        });
        if found.is_ok_and(|found| found != 0) { *value } else { LEAST_ALLOWED }
    }
}

impl Wire {
    /// # Safety
    ///
    /// The handle must be that of a new intracommunicator.
    unsafe fn adopt(handle: MPI_Comm) -> Result<Self> {
        // SAFETY: the caller's promise; these ask about that communicator.
        unsafe {
            check(ffi::MPI_Comm_set_errhandler(handle, ffi::RSMPI_ERRORS_RETURN))?;
            let rank = output(|rank| ffi::MPI_Comm_rank(handle, rank))? as usize;
            Ok(Self {
                handle,
                rank,
                size: output(|size| ffi::MPI_Comm_size(handle, size))? as usize,
            })
        }
    }

    pub(super) fn duplicate(original: &impl mpi::traits::Communicator) -> Result<Self> {
        // SAFETY: the original is live, and is shown to have one group. The copy stays where it is
        // until it has been made.
        unsafe {
            if output(|has_two| ffi::MPI_Comm_test_inter(original.as_raw(), has_two))? != 0 {
                bail!(
                    InvalidArgument,
                    "an intercommunicator cannot hold a vector; merge its groups"
                );
            }
            // Another rank may first need this one to take a message in a group that it has left.
            let mut copy = ffi::RSMPI_COMM_NULL;
            let start = |request| ffi::MPI_Comm_idup(original.as_raw(), &raw mut copy, request);
            let mut request = Request(output(start)?);
            super::closing::poll(|| request.is_complete())?;
            Self::adopt(copy)
        }
    }

    /// The ranks that share this one's machine.
    pub(super) fn on_this_machine(&self) -> Result<Self> {
        // SAFETY: every rank gets a communicator from this split.
        unsafe {
            Self::adopt(output(|part| {
                ffi::MPI_Comm_split_type(
                    self.handle,
                    ffi::RSMPI_COMM_TYPE_SHARED,
                    0,
                    ffi::RSMPI_INFO_NULL,
                    part,
                )
            })?)
        }
    }

    /// # Safety
    ///
    /// MPI must be able to read so many words, which a `c_int` can count, until the request has
    /// been waited for.
    pub(super) unsafe fn send(
        &self,
        peer: usize,
        tag: c_int,
        from: *const c_void,
        words: usize,
    ) -> Result<Request> {
        // SAFETY: the caller's promise.
        unsafe {
            output(|request| {
                ffi::MPI_Isend(
                    from,
                    words as c_int,
                    ffi::RSMPI_UINT32_T,
                    peer as c_int,
                    tag,
                    self.handle,
                    request,
                )
            })
        }
        .map(Request)
    }

    /// # Safety
    ///
    /// As for [`Self::send`], but for writing. The message must be no longer: Open MPI would write
    /// all of it.
    pub(super) unsafe fn receive(
        &self,
        peer: usize,
        tag: c_int,
        into: *mut c_void,
        words: usize,
    ) -> Result<Request> {
        // SAFETY: the caller's promise.
        unsafe {
            output(|request| {
                ffi::MPI_Irecv(
                    into,
                    words as c_int,
                    ffi::RSMPI_UINT32_T,
                    peer as c_int,
                    tag,
                    self.handle,
                    request,
                )
            })
        }
        .map(Request)
    }

    /// The first message from a peer, or from any, that no receive has claimed.
    pub(super) fn peek(&self, peer: Option<usize>) -> Result<Option<Envelope>> {
        // SAFETY: zeros are a status, and a probe writes nothing else.
        unsafe {
            let mut status = std::mem::zeroed();
            let peer = peer.map_or(ffi::RSMPI_ANY_SOURCE, |peer| peer as c_int);
            let found = output(|found| {
                ffi::MPI_Iprobe(peer, ffi::RSMPI_ANY_TAG, self.handle, found, &mut status)
            })?;
            (found != 0).then(|| Envelope::of(&status)).transpose()
        }
    }

    /// Throws away a message that [`Self::peek`] has found. There is no way on without the memory
    /// for that.
    pub(super) fn discard(&self, found: &Envelope) -> Result<()> {
        let mut room: Vec<u32> = Vec::with_capacity(found.words);
        // SAFETY: the room is the message's, and outlives the wait.
        unsafe { self.receive(found.source, found.tag, room.as_mut_ptr().cast(), found.words) }?
            .wait()
    }

    /// Sends element `k` to rank `k`, and returns what each rank has sent.
    pub(super) fn all_to_all(&self, numbers: &[usize]) -> Result<Vec<usize>> {
        assert_eq!(numbers.len(), self.size);
        let mut received = vec![0usize; self.size];
        // SAFETY: both have a number for each rank, and the crate asserts that `usize` has 64 bits.
        check(unsafe {
            ffi::MPI_Alltoall(
                numbers.as_ptr().cast(),
                1,
                ffi::RSMPI_UINT64_T,
                received.as_mut_ptr().cast(),
                1,
                ffi::RSMPI_UINT64_T,
                self.handle,
            )
        })?;
        Ok(received)
    }

    /// The sums of all ranks' counts.
    pub(super) fn sums(&self, counts: &[u32]) -> Result<Vec<u32>> {
        let mut sums = vec![0u32; counts.len()];
        // SAFETY: both have that length.
        check(unsafe {
            ffi::MPI_Allreduce(
                counts.as_ptr().cast(),
                sums.as_mut_ptr().cast(),
                counts.len() as c_int,
                ffi::RSMPI_UINT32_T,
                ffi::RSMPI_SUM,
                self.handle,
            )
        })?;
        Ok(sums)
    }

    /// Starts to find the least number that any rank has in each place.
    ///
    /// # Safety
    ///
    /// All ranks must have as many numbers, which must stay where they are, untouched, until the
    /// request is complete.
    pub(super) unsafe fn start_minima<const N: usize>(
        &self,
        ours: &[i64; N],
        least: &mut [i64; N],
    ) -> Result<Request> {
        // SAFETY: the caller's promise.
        unsafe {
            output(|request| {
                ffi::MPI_Iallreduce(
                    ours.as_ptr().cast(),
                    least.as_mut_ptr().cast(),
                    N as c_int,
                    ffi::RSMPI_INT64_T,
                    ffi::RSMPI_MIN,
                    self.handle,
                    request,
                )
            })
        }
        .map(Request)
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        if may_be_called() {
            // SAFETY: the communicator is ours, and is not used again.
            unsafe { ffi::MPI_Comm_free(&mut self.handle) };
        }
    }
}
