//! The seam through which every crate runs its own device source.
//!
//! A crate declares each kernel's parameters once, in Rust, with
//! [`device_module!`](crate::device_module). The C++ entry points and parameter structs are
//! generated from that declaration, so the device compiler checks it against the hand-written
//! source.

use std::any::TypeId;
use std::ffi::c_void;
use std::fmt::Write;

use super::{Span, SpanMut};
use crate::language::fault::Site;
use crate::{Element, Result};

/// The threads in a block of every kernel.
pub const BLOCK: usize = 256;

/// What launch logic needs to know of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The lanes in a warp: 32 or 64.
    pub warp: usize,
    /// The number of multiprocessors or compute units.
    pub multiprocessors: usize,
    /// The most dynamic shared memory that a block may have.
    pub shared_bytes: usize,
}

/// Compiles device source on first use, and queues its kernels.
pub trait Launcher: Send + Sync {
    /// The device's shape.
    fn geometry(&self) -> Geometry;

    /// See [`Space::compile_kernels`](crate::Space::compile_kernels).
    fn compile_ahead(&self, modules: Vec<Module>, progress: &(dyn Fn(usize, usize) + Sync));

    /// Queues `blocks` blocks of [`BLOCK`] threads, or nothing if `blocks` is zero.
    ///
    /// # Safety
    ///
    /// `arguments` must point to values of the kernel's parameter types, which meet its
    /// preconditions. Their spans must lie in this queue's memory.
    unsafe fn launch(
        &self,
        kernel: EntryPoint,
        blocks: usize,
        arguments: &[*const c_void],
    ) -> Result<()>;

    /// Queues a kernel whose parameters are a [`FaultLog`](super::FaultLog) and one more, with some
    /// bytes of dynamic shared memory for each block. If it logs a fault, that is the error of the
    /// next call that waits for the queue or copies out of it.
    ///
    /// # Safety
    ///
    /// As for [`Self::launch`].
    unsafe fn launch_fallible(
        &self,
        kernel: Fallible,
        blocks_and_shared_bytes: (usize, usize),
        argument: *const c_void,
    ) -> Result<()>;
}

/// A kernel that may have a fault, and what to call it then.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the type's summary describes both")]
pub struct Fallible {
    pub kernel: EntryPoint,
    pub label: &'static str,
}

/// Names a kernel, without building its source.
#[derive(Clone, Copy, Debug)]
pub struct EntryPoint {
    /// Stands for the module: equal keys mean equal modules.
    pub key: TypeId,
    /// Builds the module.
    pub module: fn() -> Module,
    /// The kernel's position in [`Module::entries`].
    pub index: usize,
}

/// Device source that is compiled as a whole, for one choice of types.
#[derive(Clone, Debug)]
pub struct Module {
    family: &'static str,
    types: Vec<&'static str>,
    /// Aliases, constants and structs, each once and after those that it uses.
    declarations: Vec<String>,
    files: Vec<(&'static str, &'static str)>,
    entries: Vec<String>,
    parameter_sizes: Vec<Vec<usize>>,
    definitions: String,
    /// The expressions in Rust that can fault.
    sites: Vec<Site>,
}

/// A value that a kernel can take.
///
/// # Safety
///
/// The C++ type must have the layout of `Self`.
pub unsafe trait Argument: Sized {
    /// The name of the C++ type, which is declared in `module` if need be.
    fn declare(module: &mut Module) -> String;
}

// SAFETY: the prelude defines each element type under its Rust name.
unsafe impl<T: Element> Argument for T {
    fn declare(_: &mut Module) -> String {
        T::NAME.into()
    }
}

// SAFETY: each module asserts that the sizes agree. Lengths do not exceed `isize::MAX`.
unsafe impl Argument for usize {
    fn declare(_: &mut Module) -> String {
        "i64".into()
    }
}

// SAFETY: a span is `repr(C)`, with the fields of the prelude's.
unsafe impl<T: Element> Argument for Span<'_, T> {
    fn declare(_: &mut Module) -> String {
        format!("Span<const {}>", T::NAME)
    }
}

// SAFETY: a mutable span is transparent over a span.
unsafe impl<T: Element> Argument for SpanMut<'_, T> {
    fn declare(_: &mut Module) -> String {
        format!("Span<{}>", T::NAME)
    }
}

// SAFETY: the prelude's `Array` holds a C array and nothing else.
unsafe impl<A: Argument, const N: usize> Argument for [A; N] {
    fn declare(module: &mut Module) -> String {
        format!("Array<{}, {N}>", A::declare(module))
    }
}

/// A parameter's or a field's name, and how to declare its type.
type Member = (&'static str, fn(&mut Module) -> String);

impl Module {
    /// What the modules for all types have in common, such as `blas1`.
    pub fn family(&self) -> &'static str {
        self.family
    }

    /// The names of the module's types, such as `f64` and `i32`.
    pub fn types(&self) -> &[&'static str] {
        &self.types
    }

    /// The family and the types, such as `blas1_f64`.
    pub fn name(&self) -> String {
        self.types.iter().fold(self.family.into(), |name, next| name + "_" + next)
    }

    /// The names of the hand-written files.
    pub fn files(&self) -> impl Iterator<Item = &'static str> {
        self.files.iter().map(|(name, _)| *name)
    }

    /// The kernels' symbols, such as `blas1_f64_dot`.
    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    /// For each kernel, the bytes in each of its parameters.
    pub fn parameter_sizes(&self) -> &[Vec<usize>] {
        &self.parameter_sizes
    }

    /// Everything that follows the prelude.
    pub fn source(&self) -> String {
        let mut source = format!("#line 1 \"declarations\"\n{}\n", self.declarations.join("\n"));
        for (name, text) in self.files.iter().copied().chain([("entries", &*self.definitions)]) {
            // Writing to a `String` cannot fail.
            let _ = writeln!(source, "#line 1 \"{name}\"\n{text}");
        }
        source
    }

    #[doc(hidden)]
    pub fn new(family: &'static str, files: &[(&'static str, &'static str)]) -> Self {
        let (types, declarations, entries, parameter_sizes, definitions, sites) =
            Default::default();
        let files = files.to_vec();
        Self { family, types, declarations, files, entries, parameter_sizes, definitions, sites }
    }

    /// A module that was translated from Rust. All its kernels have the same parameters.
    pub(crate) fn generated(
        (family, types): (&'static str, Vec<&'static str>),
        files: &[(&'static str, &'static str)],
        definitions: String,
        (entries, sizes): (Vec<String>, &[usize]),
        sites: Vec<Site>,
    ) -> Self {
        let parameter_sizes = vec![sizes.to_vec(); entries.len()];
        Self { types, definitions, entries, parameter_sizes, sites, ..Self::new(family, files) }
    }

    pub(crate) fn definitions(&self) -> &str {
        &self.definitions
    }

    pub(crate) fn site(&self, position: usize) -> Option<Site> {
        self.sites.get(position).copied()
    }

    fn declare(&mut self, declaration: String) {
        if !self.declarations.contains(&declaration) {
            self.declarations.push(declaration);
        }
    }

    fn members(&mut self, members: &[Member]) -> Vec<String> {
        members.iter().map(|(name, declare)| format!("{} {name}", declare(self))).collect()
    }

    #[doc(hidden)]
    pub fn add_type<T: Element>(&mut self, alias: &str) {
        self.types.push(T::NAME);
        self.declare(format!("using {alias} = {};", T::NAME));
    }

    #[doc(hidden)]
    pub fn add_constant(&mut self, name: &str, value: usize) {
        self.declare(format!("constexpr int {name} = {value};"));
    }

    #[doc(hidden)]
    pub fn add_struct(&mut self, name: &str, fields: &[Member]) -> String {
        let fields = self.members(fields).join("; ");
        self.declare(format!("struct {name} {{ {fields}; }};"));
        name.into()
    }

    #[doc(hidden)]
    pub fn add_kernel(&mut self, name: &str, callee: &str, parameters: &[(Member, usize)]) {
        let (members, sizes): (Vec<_>, Vec<_>) = parameters.iter().copied().unzip();
        for ((_, declare), size) in members.iter().zip(&sizes) {
            let parameter = declare(self);
            self.declare(format!("static_assert(sizeof({parameter}) == {size}, \"as in Rust\");"));
        }
        let entry = format!("{}_{name}", self.name());
        let typed = self.members(&members).join(", ");
        let names = members.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let _ = writeln!(
            self.definitions,
            "KERNEL {entry}({typed}) {{ START_OF_KERNEL; ::{callee}({names}); }}"
        );
        self.entries.push(entry);
        self.parameter_sizes.push(sizes);
    }
}

/// Defines a `repr(C)` struct that kernels can take. C++ sees it under the same names.
#[doc(hidden)]
#[macro_export]
macro_rules! device_struct {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$($life:lifetime),* $(,)? $($parameter:ident: $bound:path),*>)? {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$attribute])*
        #[repr(C)]
        $visibility struct $name $(<$($life,)* $($parameter: $bound),*>)? {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        // SAFETY: both sides lay out the same fields by the rules of C.
        unsafe impl $(<$($life,)* $($parameter: $bound),*>)? $crate::backend::Argument
            for $name $(<$($life,)* $($parameter),*>)?
        {
            fn declare(module: &mut $crate::backend::Module) -> String {
                module.add_struct(stringify!($name), &[
                    $((stringify!($field), <$type as $crate::backend::Argument>::declare)),*
                ])
            }
        }
    };
}

/// Declares a family of device modules, with a typed launch function for each kernel.
///
/// The files come from the calling crate's `kernels/` folder, and see the type parameters and the
/// constants under their Rust names. Every thread of a kernel calls the C++ function of the
/// kernel's name, or the one after `=`.
#[doc(hidden)]
#[macro_export]
macro_rules! device_module {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$($parameter:ident: $bound:path),*>)?;
        family = $family:literal;
        files = [$($file:literal),*];
        constants = [$($constant:ident),* $(,)?];
        $(
            $(#[$kernel_attribute:meta])*
            fn $kernel:ident($($argument:ident: $type:ty),* $(,)?) $(= $callee:literal)?;
        )*
    ) => {
        $(#[$attribute])*
        $visibility struct $name $(<$($parameter),*>(::std::marker::PhantomData<($($parameter,)*)>))?;

        const _: () = {
            use $crate::backend::{Argument, EntryPoint, Launcher, Module};

            #[allow(non_camel_case_types, reason = "named after the kernels")]
            enum Position { $($kernel),* }

            impl $(<$($parameter: $bound),*>)? $name $(<$($parameter),*>)? {
                $visibility fn module() -> Module {
                    let mut module = Module::new($family, &[$(
                        ($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $file)))
                    ),*]);
                    $($(module.add_type::<$parameter>(stringify!($parameter));)*)?
                    $(module.add_constant(stringify!($constant), $constant as usize);)*
                    $(module.add_kernel(stringify!($kernel), [$($callee,)? stringify!($kernel)][0], &[$(
                        ((stringify!($argument), <$type as Argument>::declare), size_of::<$type>())
                    ),*]);)*
                    module
                }

                $(
                    $(#[$kernel_attribute])*
                    #[allow(clippy::too_many_arguments, reason = "they are the kernel's")]
                    $visibility unsafe fn $kernel(
                        launcher: &dyn Launcher,
                        blocks: usize,
                        $($argument: $type),*
                    ) -> $crate::Result<()> {
                        let key = ::std::any::TypeId::of::<Self>();
                        let kernel = EntryPoint { key, module: Self::module, index: Position::$kernel as usize };
                        // SAFETY: the entry point was generated from these types, and the caller
                        // vouches for their values.
                        unsafe { launcher.launch(kernel, blocks, &[$((&raw const $argument).cast()),*]) }
                    }
                )*
            }
        };
    };
}
