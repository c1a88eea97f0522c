//! `Debug` and `Display` for containers, bounded in length however large they are.
//!
//! `Debug` gives the type, size and space, and reads no elements. `Display` adds the first and last
//! few, which it fetches from a device, and passes a precision such as `{:.3}` on to them.

use std::fmt::{self, Debug, Display, Formatter};

use crate::{
    AnyCrsRef, AsMatrix, AsVector, CrsGraph, CrsMatrix, CrsRef, Element, ErrorKind, GraphRef,
    Index, Matrix, MatrixMut, MatrixRef, Result, Scalar, Space, Vector, VectorMut, VectorRef,
};

/// How many elements, rows or columns are shown at each end.
const EDGE: usize = 4;

/// The positions of `0..len` to show, with `None` in place of those left out.
fn shown(len: usize) -> Vec<Option<usize>> {
    if len <= 2 * EDGE + 1 {
        return (0..len).map(Some).collect();
    }
    (0..EDGE).map(Some).chain([None]).chain((len - EDGE..len).map(Some)).collect()
}

/// The text of each shown position.
fn cells(len: usize, cell: impl Fn(usize) -> Result<String>) -> Result<Vec<String>> {
    shown(len).into_iter().map(|position| position.map_or(Ok("…".into()), &cell)).collect()
}

fn element<S: Space, T: Element>(vector: VectorRef<'_, S, T>, i: usize) -> Result<T> {
    Ok(vector.slice(i..=i)?.to_vec()?[0])
}

/// `value` at the formatter's precision, and in scientific notation if it would otherwise be long.
fn text<T: Element>(value: T, precision: Option<usize>) -> String {
    const LONGEST: usize = 24;
    match precision {
        Some(digits) => format!("{value:.digits$}"),
        None => Some(value.to_string())
            .filter(|plain| plain.len() <= LONGEST * size_of::<T>().div_ceil(8))
            .unwrap_or_else(|| format!("{value:?}")),
    }
}

fn vector_body<S: Space, T: Element>(
    x: VectorRef<'_, S, T>,
    precision: Option<usize>,
) -> Result<String> {
    Ok(format!("[{}]", cells(x.len(), |i| Ok(text(element(x, i)?, precision)))?.join(", ")))
}

fn matrix_body<S: Space, T: Element>(
    a: MatrixRef<'_, S, T>,
    precision: Option<usize>,
) -> Result<String> {
    let cell = |i, j| Ok(text(element(a.submatrix(i..=i, j..=j)?.column(0)?, 0)?, precision));
    let line = |i| cells(a.cols(), |j| Option::map_or(i, Ok("⋮".into()), |i| cell(i, j)));
    let lines = shown(a.rows()).into_iter().map(line).collect::<Result<Vec<_>>>()?;
    let width = lines.iter().flatten().map(|cell| cell.chars().count()).max().unwrap_or(0);
    let padded = |line: &Vec<String>| {
        line.iter().map(|cell| format!("  {cell:>width$}")).collect::<String>()
    };
    Ok(lines.iter().map(|line| format!("\n{}", padded(line))).collect())
}

/// One line for each shown row, listing `entry(column, position)` for its shown entries.
fn rows_body<S: Space, I: Index>(
    graph: GraphRef<'_, S, I>,
    entry: impl Fn(I, usize) -> Result<String>,
) -> Result<String> {
    let offset = |i| element(graph.offsets(), i).map(I::to_usize);
    let lines = cells(graph.rows(), |i| {
        let start = offset(i)?;
        let entry = |k| entry(element(graph.columns(), start + k)?, start + k);
        Ok(format!("row {i}: {{{}}}", cells(offset(i + 1)? - start, entry)?.join(", ")))
    })?;
    Ok(lines.iter().map(|line| format!("\n  {line}")).collect())
}

fn crs_body<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    precision: Option<usize>,
) -> Result<String> {
    rows_body(a.graph(), |column, k| {
        Ok(format!("{column}: {}", text(element(a.values(), k)?, precision)))
    })
}

/// Writes `body`, or why it could not be read. A formatting error would make `to_string` panic, so
/// a kernel's fault goes back to the queue, for the next call that can return it.
fn write_body(f: &mut Formatter<'_>, space: &impl Space, body: Result<String>) -> fmt::Result {
    f.write_str(&body.unwrap_or_else(|error| {
        let text = format!("<unreadable: {error}>");
        if let (ErrorKind::Fault, Some(queue)) = (error.kind(), space.backend().queue()) {
            queue.postpone(error);
        }
        text
    }))
}

macro_rules! vectors {
    ($($name:literal $type:ty),*) => {$(
        impl<S: Space, T: Element> Debug for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>(length {} on {}", $name, T::NAME, self.len(), self.space().name())?;
                if let Some(ranks) = self.communicator() {
                    write!(f, ", rank {} of {}", ranks.rank(), ranks.size())?;
                }
                f.write_str(")")
            }
        }

        impl<S: Space, T: Element> Display for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                write_body(f, self.space(), vector_body(self.view(), f.precision()))
            }
        }
    )*};
}

vectors!("Vector" Vector<S, T>, "VectorRef" VectorRef<'_, S, T>, "VectorMut" VectorMut<'_, S, T>);

macro_rules! matrices {
    ($($name:literal $type:ty),*) => {$(
        impl<S: Space, T: Element> Debug for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let (rows, cols) = self.shape();
                let space = self.space().name();
                write!(f, "{}<{}>({rows}×{cols}, {:?}, on {space})", $name, T::NAME, self.layout())
            }
        }

        impl<S: Space, T: Element> Display for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                write!(f, "{self:?}")?;
                write_body(f, self.space(), matrix_body(self.view(), f.precision()))
            }
        }
    )*};
}

matrices!("Matrix" Matrix<S, T>, "MatrixRef" MatrixRef<'_, S, T>, "MatrixMut" MatrixMut<'_, S, T>);

macro_rules! sparse_debug {
    ($($name:literal <$($parameter:ident: $bound:ident),*> $type:ty),*) => {$(
        impl<S: Space, $($parameter: $bound),*> Debug for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let (rows, cols) = self.shape();
                let nnz = self.nnz();
                let space = self.space().name();
                let types = [$($parameter::NAME),*].join(", ");
                write!(f, "{}<{types}>({rows}×{cols}, {nnz} entries, on {space})", $name)
            }
        }
    )*};
}

sparse_debug!(
    "CrsGraph" <I: Index> CrsGraph<S, I>,
    "GraphRef" <I: Index> GraphRef<'_, S, I>,
    "CrsMatrix" <T: Scalar, I: Index> CrsMatrix<S, T, I>,
    "CrsRef" <T: Scalar, I: Index> CrsRef<'_, S, T, I>,
    "AnyCrsRef" <T: Scalar> AnyCrsRef<'_, S, T>
);

macro_rules! sparse_display {
    ($(<$($parameter:ident: $bound:ident),*> $type:ty: |$this:ident, $f:ident| $body:expr),*) => {$(
        impl<S: Space, $($parameter: $bound),*> Display for $type {
            fn fmt(&$this, $f: &mut Formatter<'_>) -> fmt::Result {
                write!($f, "{:?}", $this)?;
                write_body($f, $this.space(), $body)
            }
        }
    )*};
}

sparse_display!(
    <I: Index> CrsGraph<S, I>: |self, f| rows_body(self.view(), |column, _| Ok(column.to_string())),
    <I: Index> GraphRef<'_, S, I>: |self, f| rows_body(*self, |column, _| Ok(column.to_string())),
    <T: Scalar, I: Index> CrsMatrix<S, T, I>: |self, f| crs_body(self.view(), f.precision()),
    <T: Scalar, I: Index> CrsRef<'_, S, T, I>: |self, f| crs_body(*self, f.precision())
);
