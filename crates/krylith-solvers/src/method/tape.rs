//! Scalar arithmetic that is written down on the host, and carried out later on the device.

use std::cell::{Cell, RefCell};

use krylith_core::algorithm::{Capabilities, DeviceScalars, DynSpace, Module, SpanMut, span_mut};
use krylith_core::{Complex32, Complex64, Result, Scalar, device_module, device_struct, ensure};

use super::Failure;

/// The most iterations between two looks at the device.
pub(super) const MAX_BATCH: usize = 32;

/// The slots of the device scalars: the flag, the number of estimates in the log, the log, two more
/// numbers for each of its iterations, and a ring of registers.
pub(super) const COUNT: usize = 1;
pub(super) const LOG: usize = 2;
pub(super) const PAIRS: usize = LOG + MAX_BATCH;
pub(super) const RING: usize = PAIRS + 2 * MAX_BATCH;
/// A value must be used within this many further ones, which is about two iterations.
const REGISTERS: usize = 128;
pub(super) const SLOTS: usize = RING + REGISTERS;

/// What a method may record between two vector updates. The constants follow the slots as
/// operands.
const INSTRUCTIONS: usize = 40;
const CONSTANTS: usize = 16;

/// The flag's value when a cycle ends for one of these is its position plus one.
const ENDINGS: [Option<Failure>; 5] = [
    None,
    Some(Failure::Breakdown),
    Some(Failure::NotFinite),
    Some(Failure::IndefiniteMatrix),
    Some(Failure::IndefinitePreconditioner),
];

/// The requirements come last.
#[derive(Clone, Copy)]
#[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "they are constants in C++")]
pub(super) enum Operation {
    COPY,
    NEGATE,
    CONJUGATE,
    REAL_PART,
    SQUARE_ROOT,
    ADD,
    HYPOTENUSE,
    MULTIPLY,
    DIVIDE,
    DIVIDE_OR_ZERO,
    REQUIRE_LESS,
    REQUIRE_FINITE,
    REQUIRE_NONZERO,
}

use Operation::*;

device_struct! {
    #[derive(Clone, Copy, Default)]
    struct Instruction {
        operation: u8,
        target: u8,
        left: u8,
        right: u8,
    }
}

device_struct! {
    struct Program<T: Scalar> {
        constants: [T; CONSTANTS],
        instructions: [Instruction; INSTRUCTIONS],
        length: usize,
    }
}

impl<T: Scalar> Default for Program<T> {
    fn default() -> Self {
        Self {
            constants: [T::ZERO; CONSTANTS],
            instructions: [Instruction::default(); INSTRUCTIONS],
            length: 0,
        }
    }
}

device_module! {
    struct ProgramKernels<T: Scalar>;
    family = "program";
    files = ["program.hpp"];
    constants = [
        SLOTS, CONSTANTS, INSTRUCTIONS, COPY, NEGATE, CONJUGATE, REAL_PART, SQUARE_ROOT, ADD, HYPOTENUSE,
        MULTIPLY, DIVIDE, DIVIDE_OR_ZERO, REQUIRE_LESS, REQUIRE_FINITE, REQUIRE_NONZERO,
    ];
    fn run(program: Program<T>, device_scalars: SpanMut<'_, T>);
}

/// Every device module that this crate can launch.
#[doc(hidden)]
pub fn modules() -> Vec<Module> {
    vec![
        ProgramKernels::<f64>::module(),
        ProgramKernels::<f32>::module(),
        ProgramKernels::<Complex64>::module(),
        ProgramKernels::<Complex32>::module(),
    ]
}

/// A place in the ring, as the number of places handed out before it.
#[derive(Clone, Copy)]
pub(crate) struct Register(usize);

/// What an instruction reads.
#[derive(Clone, Copy)]
pub(super) enum Operand<T> {
    Constant(T),
    Register(Register),
}

/// The instructions that the device has not yet been given.
#[derive(Default)]
pub(crate) struct Tape<T: Scalar> {
    program: RefCell<Program<T>>,
    constants: Cell<usize>,
    registers: Cell<usize>,
    /// Whether a method has exceeded a limit above. The next flush is then an error.
    has_overflowed: Cell<bool>,
}

impl<T: Scalar> Tape<T> {
    /// Registers in consecutive slots.
    pub(super) fn reserve<const N: usize>(&self) -> [Register; N] {
        let next = self.registers.get();
        let first =
            if next % REGISTERS + N > REGISTERS { next.next_multiple_of(REGISTERS) } else { next };
        self.registers.set(first + N);
        std::array::from_fn(|k| Register(first + k))
    }

    pub(super) fn slot(&self, Register(number): Register) -> usize {
        // The margin covers results that reach the ring ahead of instructions still waiting here.
        if self.registers.get() - number > REGISTERS - INSTRUCTIONS {
            self.has_overflowed.set(true);
        }
        RING + number % REGISTERS
    }

    /// Appends an instruction with the given slot as its target.
    pub(super) fn push(&self, operation: Operation, target: usize, operands: &[Operand<T>]) {
        let mut program = self.program.borrow_mut();
        let is_constant = |operand: &&Operand<T>| matches!(operand, Operand::Constant(_));
        let constants = self.constants.get() + operands.iter().filter(is_constant).count();
        if program.length == INSTRUCTIONS || constants > CONSTANTS {
            return self.has_overflowed.set(true);
        }
        let mut places = [0; 2];
        for (place, operand) in places.iter_mut().zip(operands) {
            *place = match *operand {
                Operand::Register(register) => self.slot(register),
                Operand::Constant(value) => {
                    let position = self.constants.replace(self.constants.get() + 1);
                    program.constants[position] = value;
                    SLOTS + position
                }
            } as u8;
        }
        let [left, right] = places;
        let position = program.length;
        program.instructions[position] =
            Instruction { operation: operation as u8, target: target as u8, left, right };
        program.length += 1;
    }

    /// Appends a requirement, which ends the cycle in the given way unless it is met.
    pub(super) fn require(
        &self,
        operation: Operation,
        operands: &[Operand<T>],
        ending: Option<Failure>,
    ) {
        let position =
            ENDINGS.iter().position(|known| *known == ending).expect("every ending is listed");
        self.push(operation, position + 1, operands);
    }

    /// Whether more than half of the room for instructions or for constants is taken.
    pub(super) fn is_half_full(&self) -> bool {
        self.program.borrow().length > INSTRUCTIONS / 2 || self.constants.get() > CONSTANTS / 2
    }

    /// How a cycle ended, if the flag says that it has.
    pub(super) fn ending(flag: T) -> Option<Option<Failure>> {
        (1..)
            .zip(ENDINGS)
            .find(|&(code, _)| flag == T::from_f64(code.into()))
            .map(|(_, ending)| ending)
    }

    /// Queues the instructions so far on the device scalars' stream.
    pub(super) fn flush(&self, device_scalars: &mut DeviceScalars<DynSpace, T>) -> Result<()> {
        ensure!(
            !self.has_overflowed.get(),
            Unsupported,
            "on a GPU a method may use a scalar only within the next {} results, and may have {INSTRUCTIONS} scalar operations with {CONSTANTS} constants between two vector updates",
            REGISTERS - INSTRUCTIONS
        );
        let program = self.program.take();
        self.constants.set(0);
        if program.length == 0 {
            return Ok(());
        }
        let scalars = device_scalars.scalars();
        assert_eq!(scalars.len(), SLOTS);
        let space = scalars.space().clone();
        // SAFETY: the scalars are on the launcher's queue and have all the slots, and `push` names
        // no other.
        space.with_launcher("queued scalars", |launcher| unsafe {
            ProgramKernels::run(launcher, 1, program, span_mut(scalars))
        })
    }
}
