//! The patterns on a device: their launches and their faults.

use super::domain::Grid;
use super::{Body, Frame, Launch, Prefix};
use crate::backend::{
    BLOCK, Backend, DeviceArray, EntryPoint, Fallible, Launcher, Pending, Queue, SpanMut, values_in,
};
use crate::kernel::{Reducer, Value};
use crate::{Element, Result, bail};

/// A kernel's second argument. `patterns.hpp` has the same fields.
#[repr(C)]
pub(super) struct Parameters<Arguments, Extra, const N: usize> {
    grid: Grid<N>,
    /// `⌊(2⁶⁴ − 1)/d⌋` for each extent `d`. The high word of its product with `n + 1` is `⌊n/d⌋`,
    /// if both have 32 bits.
    reciprocals: [u64; N],
    teams: Teams,
    arguments: Arguments,
    extra: Extra,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Teams {
    /// Scratch memory for each team of the grid, or null where that is shared memory.
    arena: *mut u8,
    scratch_bytes: usize,
    members: u32,
}

/// What reductions and scans add to the arguments.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Combining<R> {
    /// One for each block.
    totals: *mut u8,
    output: *mut u8,
    /// A scan's elements for each block.
    part: usize,
    is_inclusive: bool,
    reducer: R,
}

/// One module on one device.
pub(super) struct Device<'a> {
    backend: &'a Backend,
    queue: &'a dyn Queue,
    launcher: &'a dyn Launcher,
    code: Fallible,
}

/// How a launch's items are dealt to blocks.
struct Shape {
    blocks: usize,
    shared_bytes: usize,
    teams: Teams,
    _arena: Option<DeviceArray<u8>>,
}

impl<'a> Device<'a> {
    /// `None` on the host.
    pub(super) fn of(
        backend: &'a Backend,
        kernel: EntryPoint,
        label: &'static str,
    ) -> Result<Option<Self>> {
        match (backend.queue(), backend.launcher()) {
            (None, _) => Ok(None),
            (Some(queue), Some(launcher)) => {
                Ok(Some(Self { backend, queue, launcher, code: Fallible { kernel, label } }))
            }
            _ => {
                bail!(Unsupported, "kernel `{label}`: {} cannot run device source", backend.name())
            }
        }
    }

    /// Enough blocks to fill the device several times over, and few enough for the host to combine.
    fn few_blocks(&self) -> usize {
        (8 * self.launcher.geometry().multiprocessors).min(2048)
    }

    fn shape<const N: usize>(
        &self,
        frame: &Frame<'_, N>,
        is_team: bool,
        most_blocks: usize,
    ) -> Result<Shape> {
        const ARENA_BYTES: usize = 256 << 20;
        let items = frame.grid.count;
        let scratch_bytes = frame.scratch_bytes;
        let geometry = self.launcher.geometry();
        let warps_suffice = items >= 32 * geometry.multiprocessors
            && scratch_bytes * (BLOCK / geometry.warp) <= geometry.shared_bytes;
        let members = match frame.team_size.map_or(warps_suffice, |threads| threads <= 64) {
            _ if !is_team || frame.team_size == Some(1) => 1,
            true => geometry.warp,
            false => BLOCK,
        };
        let blocks = items.div_ceil(BLOCK / members).min(most_blocks);
        let block_bytes = scratch_bytes * (BLOCK / members);
        let mut teams =
            Teams { arena: std::ptr::null_mut(), scratch_bytes, members: members as u32 };
        if block_bytes <= geometry.shared_bytes {
            return Ok(Shape { blocks, shared_bytes: block_bytes, teams, _arena: None });
        }
        let blocks = blocks.min((ARENA_BYTES / block_bytes).clamp(1, self.few_blocks()));
        // A lone block needs only the parts of the items that there are.
        let bytes = (blocks * block_bytes).min(items.saturating_mul(scratch_bytes));
        // SAFETY: lending zeroes an item's part.
        let mut arena = unsafe { self.backend.uninit::<u8>(bytes)? };
        teams.arena = arena.span_mut().as_mut_ptr();
        Ok(Shape { blocks, shared_bytes: 0, teams, _arena: Some(arena) })
    }

    /// Launches entry `index` of the module.
    ///
    /// # Safety
    ///
    /// The parameters must be the module's, and their memory what the entry needs for the blocks of
    /// `shape`.
    unsafe fn launch(&self, index: usize, shape: &Shape, parameters: *const u8) -> Result<()> {
        let code = Fallible { kernel: EntryPoint { index, ..self.code.kernel }, ..self.code };
        // SAFETY: the caller's promise. The arguments were checked against this backend and the
        // range.
        unsafe {
            let size = (shape.blocks, shape.shared_bytes);
            self.launcher.launch_fallible(code, size, parameters.cast())
        }
    }

    pub(super) fn for_each<B: Body<N>, const N: usize>(
        &self,
        launch: &Launch<'_, B, N>,
    ) -> Result<()> {
        let shape = self.shape(&launch.frame, B::IS_TEAM, 1 << 20)?;
        let parameters = launch.parameters(&shape, 0u8);
        // SAFETY: this pattern has nothing extra.
        unsafe { self.launch(0, &shape, (&raw const parameters).cast()) }
    }

    /// Returns the total of each block.
    pub(super) fn reduce<B: Body<N>, R: Reducer<B::Output>, const N: usize>(
        &self,
        launch: &Launch<'_, B, N>,
        reducer: R,
    ) -> Result<Pending<'a, Vec<R::Total>>> {
        let shape = self.shape(&launch.frame, B::IS_TEAM, self.few_blocks())?;
        let bytes = shape.blocks * size_of::<<R::Total as Value>::Plain>();
        let mut download = Pending::ready(Vec::new());
        // SAFETY: each block stores its total, which has the layout of its plain form.
        unsafe {
            self.backend.with_totals(bytes, &mut |totals| {
                let output = std::ptr::null_mut();
                let reducer = R::to_plain(reducer);
                let extra = Combining { totals, output, part: 0, is_inclusive: false, reducer };
                let parameters = launch.parameters(&shape, extra);
                self.launch(0, &shape, (&raw const parameters).cast())?;
                download = Pending::download(self.queue, totals, bytes)?;
                Ok(())
            })?;
            decode_totals(download)
        }
    }

    pub(super) fn scan<
        T: Element,
        R: Reducer<T, Total = T>,
        B: Body<N, Output = T>,
        const N: usize,
    >(
        &self,
        launch: &Launch<'_, B, N>,
        reducer: R,
        prefix: Prefix,
        mut output: SpanMut<'_, T>,
    ) -> Result<T> {
        let items = launch.frame.grid.count;
        let storing = self.shape(&launch.frame, B::IS_TEAM, 1 << 20)?;
        let part = items.div_ceil(self.few_blocks()).max(1).next_multiple_of(BLOCK);
        let scanning = Shape {
            blocks: items.div_ceil(part),
            shared_bytes: 0,
            teams: storing.teams,
            _arena: None,
        };
        let mut totals = vec![reducer.identity(); scanning.blocks];
        let bytes = size_of_val(&*totals);
        let mut whole = reducer.identity();
        // SAFETY: the output has an element for each item, and the second kernel stores a total for
        // each block.
        self.backend.with_totals(bytes, &mut |on_device| unsafe {
            let extra = Combining {
                totals: on_device,
                output: output.as_mut_ptr().cast(),
                part,
                is_inclusive: prefix == Prefix::Inclusive,
                reducer: R::to_plain(reducer),
            };
            let parameters = launch.parameters(&storing, extra);
            let parameters = (&raw const parameters).cast();
            self.launch(0, &storing, parameters)?;
            self.launch(1, &scanning, parameters)?;
            self.queue.download(on_device, totals.as_mut_ptr().cast(), bytes)?;
            whole = launch.frame.carries(reducer, &mut totals)?;
            if totals.len() > 1 {
                self.queue.upload(totals.as_ptr().cast(), on_device, bytes)?;
                self.launch(2, &scanning, parameters)?;
            }
            Ok(())
        })?;
        Ok(whole)
    }
}

/// It is compiled for each type of total, and not for each kernel.
///
/// # Safety
///
/// The bytes must be those of totals in their plain form.
unsafe fn decode_totals<V: Value>(download: Pending<'_, Vec<u8>>) -> Result<Pending<'_, Vec<V>>> {
    // SAFETY: the caller's promise.
    download.and_then(|bytes| Ok(unsafe { values_in(&bytes) }.map(V::from_plain).collect()))
}

impl<B: Body<N>, const N: usize> Launch<'_, B, N> {
    fn parameters<Extra>(&self, shape: &Shape, extra: Extra) -> Parameters<B::Arguments, Extra, N> {
        let arguments = self.arguments.clone();
        let grid = self.frame.grid;
        let reciprocals = grid.extents.map(|extent| u64::MAX / extent.max(1) as u64);
        Parameters { grid, reciprocals, teams: shape.teams, arguments, extra }
    }
}
