//! Writing Rutherford-Boeing files.

use std::io::{self, Write};

use krylith_core::algorithm::HostCrs;
use krylith_core::{Index, Real, Scalar};

/// Writes the matrix whose columns are these rows. 17 digits keep every bit of a number.
pub(crate) fn write<T: Scalar, I: Index>(
    file: &mut dyn Write,
    columns: &HostCrs<'_, T, I>,
) -> io::Result<()> {
    const LINE: usize = 80;
    const VALUE: usize = 26;
    let (n, m) = columns.shape();
    let entries = columns.nnz();
    let parts = 1 + usize::from(T::IS_COMPLEX);
    let [of_offset, of_row] = [entries + 1, m.max(1)].map(|largest| largest.ilog10() as usize + 2);
    let lines = [(n + 1, of_offset), (entries, of_row), (parts * entries, VALUE)]
        .map(|(count, width)| count.div_ceil(LINE / width));
    writeln!(file, "{:72}{:8}", "Written by krylith", "0")?;
    writeln!(
        file,
        "{:14}{:14}{:14}{:14}",
        lines.iter().sum::<usize>(),
        lines[0],
        lines[1],
        lines[2]
    )?;
    // SciPy reads a rectangular matrix only under the letter for an unsymmetric one, which other
    // readers take for any shape too.
    writeln!(
        file,
        "{:14}{m:14}{n:14}{entries:14}{:14}",
        if T::IS_COMPLEX { "CUA" } else { "RUA" },
        0
    )?;
    let [offsets, rows] = [of_offset, of_row].map(|width| format!("({}I{width})", LINE / width));
    writeln!(file, "{offsets:16}{rows:16}{:20}", format!("({}E{VALUE}.16)", LINE / VALUE))?;

    let mut section = |width: usize, fields: &mut dyn Iterator<Item = String>| {
        let mut fields = fields.peekable();
        while fields.peek().is_some() {
            fields
                .by_ref()
                .take(LINE / width)
                .try_for_each(|field| write!(file, "{field:>width$}"))?;
            writeln!(file)?;
        }
        io::Result::Ok(())
    };
    let from_one = |index: &I| (index.to_usize() + 1).to_string();
    section(of_offset, &mut columns.offsets().iter().map(from_one))?;
    section(of_row, &mut columns.columns().iter().map(from_one))?;
    let numbers =
        columns.values().iter().flat_map(|value| [value.re(), value.im()].into_iter().take(parts));
    section(VALUE, &mut numbers.map(|number| format!("{:.16E}", number.to_f64())))
}
