//! PARDISO, by `pardiso_64` of mkl_pardiso.h.

use std::ffi::c_void;
use std::ptr::null_mut;

use krylith_core::backend::{
    CrsArgs, FactorCost, Form, MatrixArgs, Outcome, Pivots, Provider, Refusal, SpanMut,
    SparseFactorisation, TypedMatrix, VendorFactors, alloc,
};
use krylith_core::{Index, Result, Scalar, Vendor, bail};

use crate::runtime::Mkl;

/// The places in `iparm`.
mod parameter {
    pub(super) const OVERRIDES_DEFAULTS: usize = 0;
    pub(super) const ORDERING: usize = 1;
    pub(super) const SOLVES_IN_PLACE: usize = 5;
    /// Pivots below ten to minus this power are replaced.
    pub(super) const TINY_PIVOT: usize = 9;
    pub(super) const SCALES: usize = 10;
    pub(super) const OPERATION: usize = 11;
    pub(super) const MATCHES: usize = 12;
    pub(super) const REPLACED_PIVOTS: usize = 13;
    pub(super) const FACTOR_ENTRIES: usize = 17;
    pub(super) const MEGAFLOPS: usize = 18;
    pub(super) const BUNCH_KAUFMAN: usize = 20;
    pub(super) const IS_SINGLE: usize = 27;
    pub(super) const COUNTS_FROM_ZERO: usize = 34;
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Analysis = 11,
    Factorisation = 22,
    Solution = 33,
    Release = -1,
}

type Routine = unsafe extern "C" fn(
    handle: *mut usize,
    factor_sets: *const i64,
    set: *const i64,
    matrix_type: *const i64,
    phase: *const i64,
    order: *const i64,
    values: *const c_void,
    offsets: *const i64,
    columns: *const i64,
    permutation: *mut i64,
    right_hand_sides: *const i64,
    parameters: *mut i64,
    verbosity: *const i64,
    b: *mut c_void,
    x: *mut c_void,
    error: *mut i64,
);

#[derive(Clone)]
pub(crate) struct Pardiso {
    mkl: Mkl,
    routine: Routine,
}

impl Pardiso {
    pub(crate) fn new(mkl: &Mkl) -> Result<Self> {
        // SAFETY: the header declares this signature.
        let routine = unsafe { mkl.runtime.library.function("pardiso_64")? };
        Ok(Self { mkl: mkl.clone(), routine })
    }
}

impl Provider for Pardiso {
    fn name(&self) -> &'static str {
        Vendor::Onemkl.name()
    }
}

/// A matrix as PARDISO takes it. For a symmetric form that is the upper triangle, with the whole
/// diagonal stored.
struct Input<T> {
    offsets: Vec<i64>,
    columns: Vec<i64>,
    /// The place of each entry among the values of the whole matrix, if it has one.
    places: Vec<Option<usize>>,
    values: Vec<T>,
}

impl<T: Scalar> Input<T> {
    fn new<I: Index>(form: Form, a: MatrixArgs<'_, T, I>) -> Outcome<Self> {
        let (given_offsets, given_columns) = (a.graph.offsets.host()?, a.graph.columns.host()?);
        let n = a.graph.shape.0;
        let most = n + given_columns.len();
        let (mut offsets, mut columns, mut places) = (
            alloc::with_capacity(n + 1)?,
            alloc::with_capacity(most)?,
            alloc::with_capacity(most)?,
        );
        offsets.push(0);
        for i in 0..n {
            let row = given_offsets[i].to_usize()..given_offsets[i + 1].to_usize();
            let first = if form == Form::General { 0 } else { i };
            let mut kept = row.filter(|&k| given_columns[k].to_usize() >= first).peekable();
            if form != Form::General
                && kept.peek().is_none_or(|&k| given_columns[k].to_usize() != i)
            {
                columns.push(i as i64);
                places.push(None);
            }
            for k in kept {
                columns.push(given_columns[k].to_usize() as i64);
                places.push(Some(k));
            }
            if offsets[i] == columns.len() as i64 {
                return Err(Refusal::Absent("a row has no entries"));
            }
            offsets.push(columns.len() as i64);
        }
        let mut input =
            Self { offsets, columns, values: alloc::repeated(T::ZERO, places.len())?, places };
        input.take_values(a.values.host()?);
        Ok(input)
    }

    fn take_values(&mut self, given: &[T]) {
        for (value, place) in self.values.iter_mut().zip(&self.places) {
            *value = place.map_or(T::ZERO, |place| given[place]);
        }
    }
}

struct Factors<T: Scalar> {
    pardiso: Pardiso,
    /// PARDISO needs the same number in every phase.
    threads: usize,
    handle: [usize; 64],
    parameters: [i64; 64],
    form: Form,
    input: Input<T>,
    cost: FactorCost,
    /// A solve in place needs as many elements again.
    work: Vec<T>,
}

impl<T: Scalar> Factors<T> {
    /// Runs a phase, and returns PARDISO's code unless memory has run out. Only a solution uses `x`.
    fn run(&mut self, phase: Phase, x: &mut [T]) -> Result<i64> {
        const OUT_OF_MEMORY: i64 = -2;
        let matrix_type = match (self.form, T::IS_COMPLEX) {
            (Form::Definite, false) => 2,
            (Form::Definite, true) => 4,
            (Form::Hermitian | Form::Symmetric, false) => -2,
            (Form::Hermitian, true) => -4,
            (Form::Symmetric, true) => 6,
            (Form::General, false) => 11,
            (Form::General, true) => 13,
        };
        if self.work.len() < x.len() {
            self.work = alloc::repeated(T::ZERO, x.len())?;
        }
        let Input { offsets, columns, values, .. } = &self.input;
        let n = offsets.len() - 1;
        let mut code = 0;
        // SAFETY: the matrix is valid, is the one that was analysed, and has not moved. `x` holds
        // whole columns, and `work` is as long.
        self.pardiso.mkl.with_threads(self.threads, || unsafe {
            (self.pardiso.routine)(
                self.handle.as_mut_ptr(),
                &1,
                &1,
                &matrix_type,
                &(phase as i64),
                &(n as i64),
                values.as_ptr().cast(),
                offsets.as_ptr(),
                columns.as_ptr(),
                null_mut(),
                &((x.len() / n).max(1) as i64),
                self.parameters.as_mut_ptr(),
                &0,
                x.as_mut_ptr().cast(),
                self.work.as_mut_ptr().cast(),
                &mut code,
            );
        });
        if code == OUT_OF_MEMORY {
            bail!(OutOfMemory, "out of memory in PARDISO's phase {phase:?}");
        }
        Ok(code)
    }
}

/// What oneMKL's manual advises for each form, with matching and scaling wherever there are pivots.
fn parameters<T: Scalar>(form: Form) -> [i64; 64] {
    use parameter::*;
    const PARALLEL_DISSECTION: i64 = 3;
    const REPORTED: i64 = -1;
    let mut parameters = [0; 64];
    for place in [OVERRIDES_DEFAULTS, SOLVES_IN_PLACE, BUNCH_KAUFMAN, COUNTS_FROM_ZERO] {
        parameters[place] = 1;
    }
    parameters[ORDERING] = PARALLEL_DISSECTION;
    parameters[TINY_PIVOT] =
        if form == Form::General { 13 } else { 8 } / (1 + i64::from(T::IS_SINGLE));
    parameters[SCALES] = (form != Form::Definite).into();
    parameters[MATCHES] = (form != Form::Definite).into();
    parameters[FACTOR_ENTRIES] = REPORTED;
    parameters[MEGAFLOPS] = REPORTED;
    parameters[IS_SINGLE] = T::IS_SINGLE.into();
    parameters
}

impl<T: Scalar> SparseFactorisation<T> for Pardiso {
    fn analyse(&self, form: Form, a: CrsArgs<'_, T>) -> Outcome<Box<dyn VendorFactors<T>>> {
        let input = match a.typed() {
            TypedMatrix::I32(a) => Input::new(form, a)?,
            TypedMatrix::I64(a) => Input::new(form, a)?,
        };
        let mut factors = Box::new(Factors {
            pardiso: self.clone(),
            threads: self.mkl.threads(),
            handle: [0; 64],
            parameters: parameters::<T>(form),
            form,
            input,
            cost: FactorCost::default(),
            work: Vec::new(),
        });
        if factors.run(Phase::Analysis, &mut [])? != 0 {
            return Err(Refusal::Absent("PARDISO cannot order the matrix"));
        }
        let flops_a_product = if T::IS_COMPLEX { 8.0 } else { 2.0 };
        factors.cost = FactorCost {
            entries: factors.parameters[parameter::FACTOR_ENTRIES] as f64,
            multiplications: factors.parameters[parameter::MEGAFLOPS] as f64 * 1e6
                / flops_a_product,
        };
        Ok(factors)
    }
}

impl<T: Scalar> VendorFactors<T> for Factors<T> {
    fn cost(&self) -> FactorCost {
        self.cost
    }

    fn factorise(&mut self, a: CrsArgs<'_, T>) -> Result<Option<Pivots>> {
        const ZERO_PIVOT: i64 = -4;
        const SINGULAR_DIAGONAL: i64 = -7;
        let Ok(values) = a.values().host() else { bail!(Placement, "PARDISO needs host memory") };
        self.input.take_values(values);
        Ok(match self.run(Phase::Factorisation, &mut [])? {
            0 if self.form == Form::Definite => Some(Pivots::Definite),
            0 if self.parameters[parameter::REPLACED_PIVOTS] > 0 => Some(Pivots::Replaced),
            0 => Some(Pivots::Unchanged),
            ZERO_PIVOT | SINGULAR_DIAGONAL => None,
            code => bail!(Vendor, "PARDISO's factorisation failed with error {code}"),
        })
    }

    fn solve(&mut self, transposes: bool, x: SpanMut<'_, T>) -> Result<()> {
        const TRANSPOSE: i64 = 2;
        let Ok(x) = x.host() else { bail!(Placement, "PARDISO needs host memory") };
        self.parameters[parameter::OPERATION] = if transposes { TRANSPOSE } else { 0 };
        let code = self.run(Phase::Solution, x);
        self.parameters[parameter::OPERATION] = 0;
        match code? {
            0 => Ok(()),
            code => bail!(Vendor, "PARDISO's solve failed with error {code}"),
        }
    }
}

impl<T: Scalar> Drop for Factors<T> {
    fn drop(&mut self) {
        let _ = self.run(Phase::Release, &mut []);
    }
}
