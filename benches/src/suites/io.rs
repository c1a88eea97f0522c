//! Reading a Matrix Market file into CRS, from the page cache, beside SciPy and sprs.

use anyhow::{Result, ensure};
use krylith::prelude::*;

use super::matrix_bytes;
use crate::peers::scipy::SciPy;
use crate::peers::{Crs, rust};
use crate::results::Results;
use crate::timing::{Contender, compare, time};
use crate::{Options, heap};

pub(crate) fn run(space: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    const MATRIX: &str = "stencil27:48";
    let (case, folder) = (format!("read {MATRIX}"), tempfile::tempdir()?);
    let (a, path): (Crs, _) =
        (krylith::io::generate(space, MATRIX)?, folder.path().join("matrix.mtx"));
    krylith::io::write(&path, &a)?;

    let read = || -> Result<Crs> { Ok(krylith::io::read(space, &path)?) };
    let (ours, usage) = heap::measure(read);
    ensure!(ours?.entries().eq(a.entries()), "krylith misread the file");
    ensure!(rust::sprs_read(&path)?.data() == a.values().as_slice(), "sprs misread the file");
    let mut scipy = SciPy::start(&options.peers)?;
    let (theirs, norm) = (scipy.read(&path)?, blas1::norm2(&a.values())?);
    ensure!(
        theirs.nnz == a.nnz() && (theirs.frobenius / norm - 1.0).abs() < 1e-12,
        "SciPy misread the file"
    );
    println!(
        "SciPy {}\nthe file has {:.0} MB\n",
        theirs.version,
        path.metadata()?.len() as f64 / 1e6
    );

    // As in Python, freeing the matrix is not timed.
    let ours = Contender::self_timed("krylith", || {
        Ok(time(read)).and_then(|(seconds, a)| a.map(|_| seconds))
    });
    let sprs = || Ok(time(|| rust::sprs_read(&path))).and_then(|(seconds, a)| a.map(|_| seconds));
    let peers = vec![
        Contender::self_timed("SciPy", || Ok(scipy.read(&path)?.seconds)),
        Contender::self_timed("sprs", sprs),
    ];
    results.case(&case, compare(ours, peers)?);
    results.at_most(
        &case,
        "peak memory, in matrices",
        usage.peak as f64 / matrix_bytes(&a) as f64,
        Some(3.0),
    );
    Ok(())
}
