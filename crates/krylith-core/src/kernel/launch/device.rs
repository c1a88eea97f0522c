//! The patterns on a device: their source, their launches, and their faults.

use std::any::TypeId;
use std::fmt::Write;
use std::mem::MaybeUninit;

use super::binding::BoundList;
use super::domain::Grid;
use super::{Body, Launch, Prefix};
use crate::backend::{
    BLOCK, Backend, DeviceArray, Fallible, Kernel, Launcher, Module, Queue, SpanMut,
};
use crate::kernel::fault::{Cause, stopped};
use crate::kernel::language::source::Source;
use crate::kernel::language::value::Local;
use crate::kernel::{Reducer, Value};
use crate::{Element, Error, ErrorKind, Result, bail};

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../kernels/", $name)))),*] };
}

const FILES: [(&str, &str); 10] = files!(
    "context.hpp",
    "types.hpp",
    "operators.hpp",
    "methods.hpp",
    "steps.hpp",
    "reducers.hpp",
    "collectives.hpp",
    "team.hpp",
    "parameters.hpp",
    "patterns.hpp"
);

/// Where a kernel leaves its first fault. A launcher passes it as the first argument.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FaultLog {
    /// A [`FaultRecord`] on the device, all zeros until there is a fault.
    pub record: *mut u8,
    /// What the launcher knows the kernel by. It is not zero.
    pub culprit: u32,
}

/// What a device writes of a fault. `context.hpp` has the same fields.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct FaultRecord {
    /// From the [`FaultLog`], or zero if there has been no fault.
    pub culprit: u32,
    cause: u32,
    site: u32,
    rank: u32,
    values: [usize; 3],
    point: [usize; 3],
}

impl FaultRecord {
    /// The error that the host would have given.
    pub fn error(&self, culprit: Fallible) -> Error {
        let site = (self.site as usize)
            .checked_sub(1)
            .and_then(|site| (culprit.kernel.module)().site(site));
        match (Cause::decode(self.cause, self.values), self.point.get(..self.rank as usize)) {
            (Some(cause), Some(point)) => stopped(culprit.label, point, cause.describe(site)),
            _ => {
                Error::new(ErrorKind::Device, "the record of kernels' faults has been overwritten")
            }
        }
    }
}

/// A kernel's second argument. `patterns.hpp` has the same fields.
#[repr(C)]
struct Parameters<Arguments, Extra, const N: usize> {
    grid: Grid<N>,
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
struct Combining<R> {
    /// One for each block.
    totals: *mut u8,
    output: *mut u8,
    /// A scan's elements for each block.
    part: usize,
    is_inclusive: bool,
    reducer: R,
}

/// Lends each argument, calls the kernel's function, and gives back what was lent as a copy.
fn adapter<B: Body<N>, const N: usize>(source: &mut Source) -> String {
    let (function, output) =
        (source.function::<B>(B::SYMBOL, B::DEVICE), B::Output::device_type(source));
    let (mut lent, mut given, mut returned) = (String::new(), String::new(), String::new());
    for k in 0..B::Arguments::LEN {
        let held = format!("arguments{}.head", ".tail".repeat(k));
        // Writing to a `String` cannot fail.
        let _ =
            writeln!(lent, "    auto lent_{k} = {held}.template lend<IS_TEAM>(context, point);");
        let _ = write!(given, ", lent_{k}.give()");
        let _ = writeln!(returned, "    give_back(context, lent_{k});");
    }
    format!(
        "struct Body {{\n  static constexpr bool IS_TEAM = {};\n  using Output = {output};\n  \
         template <class Arguments>\n  static DEVICE Output run(Context& context, Array<u64, {N}> point, const Arguments& arguments) {{\n    \
         Place<{N}> place{{point}};\n{lent}    const Output output = {function}{{}}(context, place{given});\n{returned}    return output;\n  }}\n}};\n",
        B::IS_TEAM
    )
}

fn module<B: Body<N>, Extra, const N: usize>(
    extra: fn(&mut Source) -> String,
    patterns: &[&str],
) -> Module {
    let mut source = Source::default();
    let (adapter, extra) = (adapter::<B, N>(&mut source), extra(&mut source));
    let parameters = format!("Parameters<{}, {extra}, {N}>", B::Arguments::list_type(&mut source));
    source.text += &format!("{adapter}using Launch = {parameters};\n");
    source.assert_size::<Parameters<B::Arguments, Extra, N>>("Launch");
    let mut definitions = format!("namespace rust {{\n{}}}\n", source.text);
    let entries =
        patterns.iter().map(|pattern| format!("rust_{}_{pattern}", B::SYMBOL)).collect::<Vec<_>>();
    for (entry, pattern) in entries.iter().zip(patterns) {
        definitions += &format!(
            "KERNEL {entry}(rust::FaultLog log, rust::Launch launch) {{ START_OF_KERNEL; rust::run_{pattern}<rust::Body>(log, launch); }}\n"
        );
    }
    // The fields of structs count too.
    let mut alone = Source::default();
    let fields = [B::Arguments::list_type(&mut alone), alone.text].concat();
    let is_taken = |name: &&str| parameters.contains(name) || fields.contains(name);
    let types = ["f32", "f64", "Complex32", "Complex64", "i32", "i64"]
        .into_iter()
        .filter(is_taken)
        .collect();
    let sizes = [size_of::<FaultLog>(), size_of::<Parameters<B::Arguments, Extra, N>>()];
    Module::generated((B::SYMBOL, types), &FILES, definitions, (entries, &sizes), source.sites)
}

fn combining<R: Value>(source: &mut Source) -> String {
    format!("Combining<{}>", R::device_type(source))
}

pub(super) fn for_each_code<B: Body<N>, const N: usize>() -> Kernel {
    let module = || module::<B, u8, N>(<()>::device_type, &["for"]);
    Kernel { key: TypeId::of::<B>(), module, index: 0 }
}

pub(super) fn reduce_code<B: Body<N>, R: Value, const N: usize>() -> Kernel {
    let module = || module::<B, Combining<R::Plain>, N>(combining::<R>, &["reduce"]);
    Kernel { key: TypeId::of::<(B, R)>(), module, index: 0 }
}

pub(super) fn scan_code<B: Body<N>, R: Value, const N: usize>() -> Kernel {
    let module =
        || module::<B, Combining<R::Plain>, N>(combining::<R>, &["store", "scan", "carry"]);
    Kernel { key: TypeId::of::<(B, R, Prefix)>(), module, index: 0 }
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
        kernel: Kernel,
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

    fn shape<B: Body<N>, const N: usize>(
        &self,
        launch: &Launch<'_, B, N>,
        most_blocks: usize,
    ) -> Result<Shape> {
        const ARENA_BYTES: usize = 256 << 20;
        let (items, scratch_bytes, geometry) =
            (launch.grid.count, launch.scratch_bytes, self.launcher.geometry());
        let warps_suffice = items >= 32 * geometry.multiprocessors
            && scratch_bytes * (BLOCK / geometry.warp) <= geometry.shared_bytes;
        let members = match launch.team_size.map_or(warps_suffice, |threads| threads <= 64) {
            _ if !B::IS_TEAM => 1,
            true => geometry.warp,
            false => BLOCK,
        };
        let (blocks, block_bytes) =
            (items.div_ceil(BLOCK / members).min(most_blocks), scratch_bytes * (BLOCK / members));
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

    /// # Safety
    ///
    /// `Extra` must be the module's, and its memory what entry `index` needs for the blocks of `shape`.
    unsafe fn launch<B: Body<N>, Extra, const N: usize>(
        &self,
        index: usize,
        launch: &Launch<'_, B, N>,
        &Shape { blocks, shared_bytes, teams, .. }: &Shape,
        extra: Extra,
    ) -> Result<()> {
        let parameters =
            Parameters { grid: launch.grid, teams, arguments: launch.arguments.clone(), extra };
        let code = Fallible { kernel: Kernel { index, ..self.code.kernel }, ..self.code };
        // SAFETY: the caller's promise. The arguments were checked against this backend and the range.
        unsafe {
            self.launcher.launch_fallible(
                code,
                (blocks, shared_bytes),
                (&raw const parameters).cast(),
            )
        }
    }

    pub(super) fn for_each<B: Body<N>, const N: usize>(
        &self,
        launch: &Launch<'_, B, N>,
    ) -> Result<()> {
        // SAFETY: this pattern has nothing extra.
        unsafe { self.launch(0, launch, &self.shape(launch, 1 << 20)?, 0u8) }
    }

    /// Returns the total of each block.
    pub(super) fn reduce<B: Body<N>, R: Reducer<B::Output>, const N: usize>(
        &self,
        launch: &Launch<'_, B, N>,
        reducer: R,
    ) -> Result<Vec<R::Total>> {
        let shape = self.shape(launch, self.few_blocks())?;
        let mut plain = vec![MaybeUninit::<<R::Total as Value>::Plain>::uninit(); shape.blocks];
        let (bytes, reducer) = (size_of_val(&*plain), R::to_plain(reducer));
        // SAFETY: each block stores its total, which has the layout of its plain form.
        self.backend.with_totals(bytes, |totals| unsafe {
            let output = std::ptr::null_mut();
            let extra = Combining { totals, output, part: 0, is_inclusive: false, reducer };
            self.launch(0, launch, &shape, extra)?;
            self.queue.download(totals, plain.as_mut_ptr().cast(), bytes)?;
            Ok(plain.iter().map(|total| Value::from_plain(total.assume_init())).collect())
        })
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
        let (items, storing) = (launch.grid.count, self.shape(launch, 1 << 20)?);
        let part = items.div_ceil(self.few_blocks()).max(1).next_multiple_of(BLOCK);
        let scanning = Shape {
            blocks: items.div_ceil(part),
            shared_bytes: 0,
            teams: storing.teams,
            _arena: None,
        };
        let mut totals = vec![reducer.identity(); scanning.blocks];
        let bytes = size_of_val(&*totals);
        // SAFETY: the output has an element for each item, and the second kernel stores a total for each block.
        self.backend.with_totals(bytes, |on_device| unsafe {
            let extra = Combining {
                totals: on_device,
                output: output.as_mut_ptr().cast(),
                part,
                is_inclusive: prefix == Prefix::Inclusive,
                reducer: R::to_plain(reducer),
            };
            self.launch(0, launch, &storing, extra)?;
            self.launch(1, launch, &scanning, extra)?;
            self.queue.download(on_device, totals.as_mut_ptr().cast(), bytes)?;
            let whole = launch.carries(reducer, &mut totals)?;
            if totals.len() > 1 {
                self.queue.upload(totals.as_ptr().cast(), on_device, bytes)?;
                self.launch(2, launch, &scanning, extra)?;
            }
            Ok(whole)
        })
    }
}
