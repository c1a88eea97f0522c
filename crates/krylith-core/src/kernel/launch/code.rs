//! A kernel's whole source for a device, in each of the patterns.

use std::any::TypeId;
use std::fmt::Write;

use super::binding::BoundList;
use super::device::{Combining, Parameters};
use super::{Body, Prefix};
use crate::backend::{EntryPoint, FaultLog, Module};
use crate::kernel::Value;
use crate::language::source::{Source, Spelling, Translation};
use crate::language::value::Local;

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

/// What a module needs of a kernel's types, so that making it is compiled once.
struct Recipe {
    key: TypeId,
    symbol: &'static str,
    rank: usize,
    is_team: bool,
    /// Whether the body is a short 3-D stencil, with no loops or calls.
    is_stencil: bool,
    body: Translation,
    output: Spelling,
    arguments: Spelling,
    argument_count: usize,
    /// What the pattern adds to the arguments.
    extra: Spelling,
    parameter_bytes: usize,
}

impl Recipe {
    fn of<B: Body<N>, Extra, const N: usize>(extra: Spelling) -> Self {
        Self {
            key: TypeId::of::<B>(),
            symbol: B::SYMBOL,
            rank: N,
            is_team: B::IS_TEAM,
            is_stencil: N == 3 && B::OPERATIONS.is_some_and(|operations| operations <= 64),
            body: B::DEVICE,
            output: B::Output::device_type,
            arguments: B::Arguments::list_type,
            argument_count: B::Arguments::LEN,
            extra,
            parameter_bytes: size_of::<Parameters<B::Arguments, Extra, N>>(),
        }
    }

    /// Lends each argument, calls the kernel's function, and gives back what was lent as a copy.
    fn adapter(&self, source: &mut Source) -> String {
        let Self { rank, is_team, .. } = self;
        let function = source.function(self.key, self.symbol, self.body);
        let output = (self.output)(source);
        let (mut lent, mut given, mut returned) = (String::new(), String::new(), String::new());
        for k in 0..self.argument_count {
            let held = format!("arguments{}.head", ".tail".repeat(k));
            // Writing to a `String` cannot fail.
            let _ = writeln!(
                lent,
                "    auto lent_{k} = {held}.template lend<IS_TEAM>(context, point);"
            );
            let _ = write!(given, ", lent_{k}.give()");
            let _ = writeln!(returned, "    give_back(context, lent_{k});");
        }
        format!(
            "struct Body {{\n  static constexpr bool IS_TEAM = {is_team};\n  using Output = {output};\n  \
             template <class Arguments>\n  static DEVICE Output run(Context& context, Array<u64, {rank}> point, const Arguments& arguments) {{\n    \
             Place<{rank}> place{{point}};\n{lent}    const Output output = {function}{{}}(context, place{given});\n{returned}    return output;\n  }}\n}};\n"
        )
    }

    fn module(&self, patterns: &[&str]) -> Module {
        let Self { symbol, rank, .. } = self;
        let mut source = Source::default();
        let adapter = self.adapter(&mut source);
        let extra = (self.extra)(&mut source);
        let parameters = format!("Parameters<{}, {extra}, {rank}>", (self.arguments)(&mut source));
        source.text += &format!("{adapter}using Launch = {parameters};\n");
        source.assert_size("Launch", self.parameter_bytes);
        let mut definitions = format!("namespace rust {{\n{}}}\n", source.text);
        if self.is_stencil && patterns == ["for"] {
            // Otherwise NVIDIA's assembler keeps the views' extents and strides in registers.
            definitions += "#ifdef __CUDACC_RTC__\n#undef LEAST_RESIDENT_BLOCKS\n\
                            #define LEAST_RESIDENT_BLOCKS 0\n#endif\n";
        }
        let entries: Vec<_> =
            patterns.iter().map(|pattern| format!("rust_{symbol}_{pattern}")).collect();
        for (entry, pattern) in entries.iter().zip(patterns) {
            definitions += &format!(
                "KERNEL {entry}(rust::FaultLog log, rust::Launch launch) {{ START_OF_KERNEL; rust::run_{pattern}<rust::Body>(log, launch); }}\n"
            );
        }
        // The fields of structs count too.
        let mut alone = Source::default();
        let fields = [(self.arguments)(&mut alone), alone.text].concat();
        let is_taken = |name: &&str| parameters.contains(name) || fields.contains(name);
        let types = ["f32", "f64", "Complex32", "Complex64", "i32", "i64"]
            .into_iter()
            .filter(is_taken)
            .collect();
        let sizes = [size_of::<FaultLog>(), self.parameter_bytes];
        Module::generated((symbol, types), &FILES, definitions, (entries, &sizes), source.sites)
    }
}

fn combining<R: Value>(source: &mut Source) -> String {
    source.template("Combining", &[R::device_type])
}

pub(super) fn for_each<B: Body<N>, const N: usize>() -> EntryPoint {
    let module = || Recipe::of::<B, u8, N>(<()>::device_type).module(&["for"]);
    EntryPoint { key: TypeId::of::<B>(), module, index: 0 }
}

pub(super) fn reduce<B: Body<N>, R: Value, const N: usize>() -> EntryPoint {
    let module = || Recipe::of::<B, Combining<R::Plain>, N>(combining::<R>).module(&["reduce"]);
    EntryPoint { key: TypeId::of::<(B, R)>(), module, index: 0 }
}

pub(super) fn scan<B: Body<N>, R: Value, const N: usize>() -> EntryPoint {
    let module = || {
        Recipe::of::<B, Combining<R::Plain>, N>(combining::<R>).module(&["store", "scan", "carry"])
    };
    EntryPoint { key: TypeId::of::<(B, R, Prefix)>(), module, index: 0 }
}
