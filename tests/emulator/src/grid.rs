//! Running one launch, with a fiber for each lane.
//!
//! A lane runs until it reaches a barrier, an exchange within its warp, or a pause in a waiting
//! loop. A pausing lane keeps the rest of its warp from running, as on a device whose warps run in
//! lockstep.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_void};

use corosensei::stack::{DefaultStack, Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::control::{Counter, count_many};

const RESIDENT_BLOCKS: usize = 3;
const STACK_BYTES: usize = 128 << 10;
/// After this many pauses with nothing else between them, nobody is going to end the wait.
const PATIENCE: usize = 200_000;

/// A kernel's entry point, as `builtins.hpp` defines it.
pub(crate) type Run = unsafe extern "C" fn(*const Lane, *const *const c_void);

/// What a warp's lanes gave to one exchange.
#[repr(C)]
#[derive(Clone, Copy)]
struct Exchanged {
    values: [u64; 64],
    votes: u64,
}

/// What a kernel knows of its lane. C++ sees the fields up to `fail`.
#[repr(C)]
pub(crate) struct Lane {
    thread: u32,
    block: u32,
    blocks: u32,
    shared_bytes: u32,
    steps: Cell<u64>,
    barrier: extern "C" fn(&Lane),
    exchange: extern "C" fn(&Lane, u32, u64) -> *const Exchanged,
    pause: extern "C" fn(&Lane),
    shared: extern "C" fn(&Lane, *const c_void, usize) -> *mut u128,
    fail: extern "C" fn(&Lane, *const c_char),
    yielder: *const Yielder<*const Exchanged, Request>,
    memory: *const SharedMemory,
}

/// Why a lane has stopped.
#[derive(Clone, Copy)]
enum Request {
    Barrier,
    Exchange { purpose: u32, value: u64 },
    Pause,
    Fail(*const c_char),
}

/// A block's shared variables, by the address that stands for each declaration.
type SharedMemory = RefCell<Vec<(*const c_void, Box<[u128]>)>>;

impl Lane {
    #[inline(always)]
    fn request(&self, request: Request) -> *const Exchanged {
        // SAFETY: a lane is only used inside its own fiber, which the yielder outlives.
        unsafe { &*self.yielder }.suspend(request)
    }

    extern "C" fn barrier(&self) {
        self.request(Request::Barrier);
    }

    extern "C" fn exchange(&self, purpose: u32, value: u64) -> *const Exchanged {
        self.request(Request::Exchange { purpose, value })
    }

    extern "C" fn pause(&self) {
        self.request(Request::Pause);
    }

    extern "C" fn fail(&self, message: *const c_char) {
        self.request(Request::Fail(message));
    }

    extern "C" fn shared(&self, key: *const c_void, bytes: usize) -> *mut u128 {
        // SAFETY: a block's memory outlives its lanes.
        let mut variables = unsafe { &*self.memory }.borrow_mut();
        let position = variables.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
            variables.push((key, vec![u128::MAX; bytes.div_ceil(16)].into()));
            variables.len() - 1
        });
        variables[position].1.as_mut_ptr()
    }
}

/// A stack whose top is offset within its page. Otherwise all lanes would compete for a few cache
/// sets.
struct Staggered(DefaultStack, usize);

// SAFETY: this is the inner stack, less a little at its top.
unsafe impl Stack for Staggered {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.0.base().get() - self.1).expect("the stack is larger than a page")
    }

    fn limit(&self) -> StackPointer {
        self.0.limit()
    }
}

/// It returns its lane's steps.
type Fiber = Coroutine<*const Exchanged, Request, u64, Staggered>;

thread_local! {
    static SPARE_STACKS: RefCell<Vec<Staggered>> = const { RefCell::new(Vec::new()) };
    static RANDOM: Cell<u64> = const { Cell::new(0x9e37_79b9_7f4a_7c15) };
}

#[derive(Clone)]
struct Warp {
    /// Two take turns, since a lane may reach the next exchange before the others have read this
    /// one.
    exchanges: [Exchanged; 2],
    turn: usize,
    arrived: usize,
    purpose: u32,
    /// The lane in a waiting loop, and those that were ready meanwhile.
    pauser: Option<usize>,
    held: Vec<usize>,
}

/// A place for one resident block.
#[derive(Default)]
struct Block {
    number: u32,
    unfinished: usize,
    at_barrier: usize,
    memory: SharedMemory,
}

/// Lanes are numbered across the resident blocks, and so are warps.
struct Grid {
    launch: Launch,
    stacks: Vec<Staggered>,
    random: u64,
    waiting_blocks: Vec<u32>,
    blocks: Vec<Block>,
    warps: Vec<Warp>,
    fibers: Vec<Option<Fiber>>,
    ready: VecDeque<usize>,
    /// The accesses to arrays: of all lanes, and of the one that made most.
    steps: u64,
    longest_lane: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub(crate) run: Run,
    pub(crate) arguments: *const *const c_void,
    pub(crate) blocks: u32,
    pub(crate) shared_bytes: u32,
    /// Both are powers of two.
    pub(crate) threads: usize,
    pub(crate) warp: usize,
    pub(crate) is_shuffled: bool,
}

impl Launch {
    /// Runs every block, or says what went wrong.
    ///
    /// # Safety
    ///
    /// The arguments must be the kernel's.
    pub(crate) unsafe fn execute(self) -> Result<(), String> {
        let resident =
            (self.blocks as usize).min(if self.is_shuffled { RESIDENT_BLOCKS } else { 1 });
        let (exchanges, lanes) =
            ([Exchanged { values: [0; 64], votes: 0 }; 2], resident * self.threads);
        let warp =
            Warp { exchanges, turn: 0, arrived: 0, purpose: 0, pauser: None, held: Vec::new() };
        let mut grid = Grid {
            launch: self,
            stacks: SPARE_STACKS.take(),
            random: RANDOM.get(),
            waiting_blocks: (0..self.blocks).rev().collect(),
            blocks: (0..resident).map(|_| Block::default()).collect(),
            warps: vec![warp; lanes / self.warp],
            fibers: (0..lanes).map(|_| None).collect(),
            ready: VecDeque::with_capacity(lanes),
            steps: 0,
            longest_lane: 0,
        };
        (0..resident).for_each(|place| grid.admit(place));
        let outcome = grid.run();
        for fiber in grid.fibers.iter_mut().flatten() {
            // SAFETY: a kernel's frames hold nothing that must be dropped.
            unsafe { fiber.force_reset() };
        }
        let all_lanes = u64::from(self.blocks) * self.threads as u64;
        count_many(Counter::LongestLaneSteps, grid.longest_lane);
        count_many(Counter::MeanLaneSteps, grid.steps.div_ceil(all_lanes));
        SPARE_STACKS.set(grid.stacks);
        RANDOM.set(grid.random);
        outcome
    }
}

impl Grid {
    /// A position in a list of `len`: the last, or any when shuffling.
    #[inline]
    fn pick(&mut self, len: usize) -> usize {
        if !self.launch.is_shuffled {
            return len - 1;
        }
        self.random = self.random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (((self.random >> 32) * len as u64) >> 32) as usize
    }

    /// Starts the next block, if there is one, in a free place.
    fn admit(&mut self, place: usize) {
        if self.waiting_blocks.is_empty() {
            return;
        }
        let (position, threads) = (self.pick(self.waiting_blocks.len()), self.launch.threads);
        let number = self.waiting_blocks.swap_remove(position);
        self.blocks[place] = Block { number, unfinished: threads, ..Block::default() };
        self.wake(place * threads, threads);
    }

    fn wake(&mut self, first: usize, count: usize) {
        (first..first + count).for_each(|lane| self.ready.push_front(lane));
    }

    fn start(&mut self, thread: usize, place: usize) -> Fiber {
        let stack = self.stacks.pop().unwrap_or_else(|| {
            Staggered(
                DefaultStack::new(STACK_BYTES).expect("there is room for a stack"),
                thread * 7 % 64 * 64,
            )
        });
        let Launch { run, arguments, blocks, shared_bytes, .. } = self.launch;
        let (block, memory) = (self.blocks[place].number, &raw const self.blocks[place].memory);
        Fiber::with_stack(stack, move |yielder, _| {
            let lane = Lane {
                thread: thread as u32,
                block,
                blocks,
                shared_bytes,
                steps: Cell::new(0),
                barrier: Lane::barrier,
                exchange: Lane::exchange,
                pause: Lane::pause,
                shared: Lane::shared,
                fail: Lane::fail,
                yielder,
                memory,
            };
            // SAFETY: `execute`'s caller vouches for the arguments.
            unsafe { run(&lane, arguments) };
            lane.steps.get()
        })
    }

    fn run(&mut self) -> Result<(), String> {
        let Launch { threads, warp: width, .. } = self.launch;
        let mut pauses = 0;
        while !self.ready.is_empty() {
            let position = self.pick(self.ready.len());
            let lane = self.ready.swap_remove_back(position).expect("the position is in range");
            let (place, thread, warp) =
                (lane >> threads.ilog2(), lane & (threads - 1), lane >> width.ilog2());
            if self.warps[warp].pauser.is_some_and(|pauser| pauser != lane) {
                self.warps[warp].held.push(lane);
                continue;
            }
            if self.fibers[lane].is_none() {
                self.fibers[lane] = Some(self.start(thread, place));
            }
            let last_exchange = &raw const self.warps[warp].exchanges[self.warps[warp].turn ^ 1];
            let step =
                self.fibers[lane].as_mut().expect("it was just started").resume(last_exchange);
            let whose =
                |grid: &Self| format!("thread {thread} of block {}", grid.blocks[place].number);

            if matches!(step, CoroutineResult::Yield(Request::Pause)) {
                pauses += 1;
                if pauses > PATIENCE {
                    return Err(format!(
                        "deadlock: {} spins on something that cannot happen",
                        whose(self)
                    ));
                }
                self.warps[warp].pauser = Some(lane);
                self.wake(lane, 1);
                continue;
            }
            pauses = 0;
            if self.warps[warp].pauser.take().is_some() {
                self.ready.extend(self.warps[warp].held.drain(..));
            }
            match step {
                CoroutineResult::Yield(Request::Pause) => {}
                CoroutineResult::Yield(Request::Barrier) => {
                    self.blocks[place].at_barrier += 1;
                    if self.blocks[place].at_barrier == threads {
                        self.blocks[place].at_barrier = 0;
                        self.wake(place * threads, threads);
                    }
                }
                CoroutineResult::Yield(Request::Exchange { purpose, value }) => {
                    if !self.warps[warp].join(lane & (width - 1), purpose, value) {
                        return Err(format!(
                            "{} is at another kind of exchange than its warp",
                            whose(self)
                        ));
                    }
                    if self.warps[warp].arrived == width {
                        self.warps[warp].arrived = 0;
                        self.warps[warp].turn ^= 1;
                        self.wake(warp * width, width);
                    }
                }
                CoroutineResult::Yield(Request::Fail(message)) => {
                    // SAFETY: kernels fail with string literals.
                    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
                    return Err(format!("{}: {message}", whose(self)));
                }
                CoroutineResult::Return(steps) => {
                    self.longest_lane = self.longest_lane.max(steps);
                    self.steps += steps;
                    self.stacks.extend(self.fibers[lane].take().map(Fiber::into_stack));
                    self.blocks[place].unfinished -= 1;
                    if self.blocks[place].unfinished == 0 {
                        self.admit(place);
                    }
                }
            }
        }
        self.blocks.iter().find(|block| block.unfinished > 0).map_or(Ok(()), |block| {
            let Block { number, unfinished, at_barrier, .. } = block;
            Err(format!(
                "deadlock in block {number}: {at_barrier} threads wait at a barrier, {} for their warp, and {} have ended",
                unfinished - at_barrier,
                threads - unfinished
            ))
        })
    }
}

impl Warp {
    /// Adds a lane's value to the exchange, unless the lanes disagree about what it is for.
    #[inline]
    fn join(&mut self, lane: usize, purpose: u32, value: u64) -> bool {
        let exchange = &mut self.exchanges[self.turn];
        if self.arrived == 0 {
            (self.purpose, exchange.votes) = (purpose, 0);
        }
        exchange.values[lane] = value;
        exchange.votes |= (value & 1) << lane;
        self.arrived += 1;
        self.purpose == purpose
    }
}
