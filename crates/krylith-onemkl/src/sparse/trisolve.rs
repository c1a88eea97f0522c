//! Triangular solves. oneMKL's are not in place, so a right-hand side may go through a copy.

use std::ffi::c_int;
use std::sync::Mutex;

use krylith_core::backend::{
    CrsArgs, Dense, DenseMut, Indices, Outcome, PlannedTrisolve, Refusal, Strided, TriangleOf,
    Trisolve, alloc,
};
use krylith_core::{Diagonal, Layout, Result, Scalar, Triangle, bail};

use super::api::{Description, Matrix, layout_code};
use super::dense::sizes;
use super::{Sparse, lock, typed};

/// A triangle in oneMKL's words.
#[derive(Clone, Copy)]
struct Form {
    operation: c_int,
    description: Description,
}

/// Copies `b` into `room`, without gaps and in `layout`.
fn packed<'a, T: Scalar>(
    b: Dense<'_, T>,
    layout: Layout,
    room: &'a mut Vec<T>,
) -> Result<Dense<'a, T>> {
    let lines = if layout == Layout::ColMajor { b } else { b.transposed() };
    let (len, count) = lines.shape();
    let Strided { row: along, col: across } = lines.strides();
    room.clear();
    alloc::reserve(room, len * count)?;
    for line in 0..count {
        // SAFETY: each is an element of `b`, which is on the host.
        room.extend((0..len).map(|k| unsafe { *b.as_ptr().add(line * across + k * along) }));
    }
    Ok(Dense::packed(room.as_slice().into(), b.shape(), layout))
}

impl<T: Scalar> Sparse<T> {
    fn form(&self, form: TriangleOf, a: CrsArgs<'_, T>) -> Outcome<Form> {
        const TRIANGULAR: c_int = 23;
        if a.values().is_empty() {
            return Err(Refusal::Absent("the matrix has no entries"));
        }
        let fill = if form.triangle == Triangle::Lower { 40 } else { 41 };
        let diagonal = if form.diagonal == Diagonal::Stored { 50 } else { 51 };
        Ok(Form {
            operation: self.operation(form.op, a)?,
            description: Description { kind: TRIANGULAR, fill, diagonal },
        })
    }

    /// `room` is for a copy of the right-hand side.
    fn solve(
        &self,
        (Form { operation, description }, a, matrix): (Form, CrsArgs<'_, T>, &Matrix),
        (b, room): (Option<Dense<'_, T>>, &mut Vec<T>),
        mut x: DenseMut<'_, T>,
    ) -> Result<()> {
        let output = x.as_mut_ptr();
        let x = x.shared();
        let handle = matrix.handle;
        let b = match b {
            Some(b) if b.layout() == x.layout() => b,
            _ => packed(b.unwrap_or(x), x.layout(), room)?,
        };
        let layout = layout_code(x.layout());
        let input = b.as_ptr();
        typed!(self, a, |routines, _| {
            if x.shape().1 == 1 && x.layout() == Layout::ColMajor {
                // SAFETY: the matrix's arrays are alive during the call, and the vectors fit it.
                return routines.call("trsv", || unsafe {
                    (routines.trsv)(operation, T::ONE, handle, description, input, output)
                });
            }
            let Ok([width, ldb, ldx]) = sizes(b, x) else {
                bail!(
                    IndexOverflow,
                    "trisolve: oneMKL cannot reach these columns with 32-bit offsets; use i64 indices"
                )
            };
            // SAFETY: as above.
            routines.call("trsm", || unsafe {
                (routines.trsm)(
                    operation,
                    T::ONE,
                    handle,
                    description,
                    layout,
                    input,
                    width,
                    ldb,
                    output,
                    ldx,
                )
            })
        })
    }
}

impl<T: Scalar> Trisolve<T> for Sparse<T> {
    fn trisolve(&self, form: TriangleOf, a: CrsArgs<'_, T>, x: DenseMut<'_, T>) -> Outcome<()> {
        let form = self.form(form, a)?;
        if matches!(a.indices(), Indices::I32 { .. }) {
            sizes::<T, i32>(x.shared(), x.shared())?;
        }
        let matrix = typed!(self, a, |routines, a| routines.matrix(a))?;
        Ok(self.solve((form, a, &matrix), (None, &mut Vec::new()), x)?)
    }

    fn plan(&self, form: TriangleOf, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedTrisolve<T>>> {
        let form = self.form(form, a)?;
        let tuned =
            typed!(self, a, |routines, a| routines.tuned(a, form.operation, form.description))?;
        let state = Mutex::new((tuned, alloc::with_capacity(a.shape().0)?));
        Ok(Box::new(Plan { sparse: self.clone(), form, state }))
    }
}

struct Plan<T: Scalar> {
    sparse: Sparse<T>,
    form: Form,
    /// The optimised handle, and room for a right-hand side.
    state: Mutex<(Matrix, Vec<T>)>,
}

impl<T: Scalar> PlannedTrisolve<T> for Plan<T> {
    fn solve(&self, a: CrsArgs<'_, T>, b: Option<Dense<'_, T>>, x: DenseMut<'_, T>) -> Result<()> {
        let (matrix, room) = &mut *lock(&self.state);
        self.sparse.solve((self.form, a, matrix), (b, room), x)
    }

    fn refresh(&mut self, a: CrsArgs<'_, T>) -> Result<()> {
        let Form { operation, description } = self.form;
        lock(&self.state).0 =
            typed!(self.sparse, a, |routines, a| routines.tuned(a, operation, description))?;
        Ok(())
    }

    fn bytes(&self) -> usize {
        lock(&self.state).1.capacity() * size_of::<T>()
    }

    fn schedule(&self) -> String {
        "oneMKL's own".into()
    }
}
