//! SciPy and NumPy read what we write.

use std::process::Command;

use krylith::io;
use krylith::prelude::*;
use krylith::random::Stream;

/// A matrix's rows, and the bits of its elements as complex doubles.
type Bits = (usize, Vec<u64>);

/// Writes files, and returns each with what it holds.
fn written<T: Scalar>(folder: &std::path::Path, names: &[&str]) -> Result<Vec<(String, Bits)>> {
    let element =
        |i, j| if (i + j) % 3 == 0 { T::ZERO } else { Stream::new(i as u64).scalar(j as u64) };
    let dense = Matrix::from_fn(&Serial::new()?, (5, 4), Layout::ColMajor, element)?;
    let parts =
        dense.to_vec(Layout::RowMajor)?.into_iter().flat_map(|value: T| [value.re(), value.im()]);
    let expected = (5, parts.map(|part| part.to_f64().to_bits()).collect::<Vec<_>>());
    let write = |name: &&str| {
        let path = folder.join(format!("{}-{name}", T::NAME));
        match name.starts_with("dense") {
            true => io::write_dense(&path, &dense),
            false => io::write(&path, &sparse::from_dense::<_, _, i32>(&dense)?),
        }?;
        Ok((path.display().to_string(), expected.clone()))
    };
    names.iter().map(write).collect()
}

#[test]
fn scipy_reads_every_bit_back() -> Result<()> {
    let named = std::env::var_os("KRYLITH_TEST_PYTHON");
    let python = || Command::new(named.as_deref().unwrap_or("python3".as_ref()));
    if named.is_none()
        && !python()
            .args(["-c", "import scipy"])
            .output()
            .is_ok_and(|output| output.status.success())
    {
        krylith_conformance::say_skipped(
            "reading back with SciPy, which neither python3 nor KRYLITH_TEST_PYTHON has",
        );
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let all = ["a.npz", "dense.npy", "a.mtx", "a.mtx.gz", "dense.mtx", "a.rb"];
    // SciPy reads no complex Harwell-Boeing file, and takes all text for doubles.
    let files = [
        written::<f64>(folder.path(), &all)?,
        written::<Complex64>(folder.path(), &all[..5])?,
        written::<f32>(folder.path(), &all[..2])?,
    ];
    let (paths, expected): (Vec<_>, Vec<_>) = files.into_iter().flatten().unzip();
    let output = python().args(["-c", include_str!("read_back.py")]).args(paths).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let lines = String::from_utf8_lossy(&output.stdout);
    let found: Vec<Bits> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(found, expected);
    Ok(())
}
