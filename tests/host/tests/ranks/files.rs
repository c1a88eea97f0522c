//! Reading, generating and writing.

use std::path::{Path, PathBuf};

use krylith::io::{self, Writer};
use krylith::mpi::{self, DistributedReader, Ranks};
use krylith::prelude::*;
use krylith::{AnySpace, ErrorKind, Symmetry};
use krylith_conformance::reference::{assert_refused, random};

use crate::launch::shared_file;
use crate::{ONE_TO_FOUR, assert_matrix, assert_piece, distributions, piece_of};

crate::rank_tests! {
    ONE_TO_FOUR => the_gallery_is_generated_in_place, files_are_read_as_by_one_process, vectors_are_written_and_read;
}

fn written(ranks: &Ranks, name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = shared_file(name);
    ranks.together(|| if ranks.rank() == 0 { write(&path) } else { Ok(()) }).map(|()| path)
}

fn the_gallery_is_generated_in_place(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    for family in io::gallery_names() {
        let name = format!("{family}:{}", if family == "shuffled27" { 17 } else { 5 });
        assert_matrix(
            &mpi::generate::<_, f64>(space, ranks, &name)?,
            &io::generate(&Serial::new()?, &name)?,
        );
    }
    Ok(())
}

/// The same matrix, or the same error.
fn compare(ranks: &Ranks, space: &AnySpace, path: &Path) -> Result<()> {
    match (io::read::<_, f64, i32>(&Serial::new()?, path), mpi::read::<_, f64>(space, ranks, path))
    {
        (Ok(whole), Ok(a)) if whole.values().as_slice().iter().all(|value| value.is_finite()) => {
            assert_matrix(&a, &whole)
        }
        (Ok(whole), Ok(a)) => assert_eq!(a.global_nnz(), whole.nnz()),
        (Err(expected), outcome) if expected.to_string().contains("lists both") => {
            assert_refused(outcome, expected.kind(), &["lists both"])
        }
        (Err(expected), outcome) if expected.kind() != ErrorKind::IndexOverflow => {
            assert_refused(outcome, expected.kind(), &[&expected.to_string()])
        }
        (Err(_), outcome) => assert!(outcome.is_err(), "{}", path.display()),
        (Ok(_), Err(error)) => return Err(error),
    }
    Ok(())
}

fn files_are_read_as_by_one_process(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let whole: CrsMatrix<_, f64> = io::generate(&Serial::new()?, "anisotropic2d:9")?;
    for (name, symmetry) in [
        ("a.mtx", Symmetry::General),
        ("b.mtx", Symmetry::Symmetric),
        ("c.mtx.gz", Symmetry::Symmetric),
        ("d.petsc", Symmetry::General),
        ("e.npz", Symmetry::General),
    ] {
        let path = written(ranks, name, |path| {
            Writer::new().symmetry(symmetry).comment("two\nlines").sparse(path, &whole)
        })?;
        for rows in &distributions(ranks, 81)? {
            assert_matrix(
                &DistributedReader::open(ranks, &path)?.sparse_on(space, rows, rows)?,
                &whole,
            );
        }
    }
    let texts = [
        "coordinate real general\n3 2 0",
        "coordinate real general\r\n3 3 3\r\n1 1 1\r\n\r\n% between\r\n3 2 2\r\n1 1 4",
        "coordinate pattern symmetric\n3 3 3\n2 1\n1 3\n3 3\n",
        "coordinate real symmetric\n3 3 4\n2 1 1\n3 3 1\n2 2 1\n1 2 1\n",
        "coordinate real general\n3 3 4\n1 1 1\n2 2 1\n3 3 1\n",
        "coordinate real general\n3 3 2\n1 1 1\n2 2 1\n3 3 1\n",
        "coordinate real general\n3 3 3\n1 1 1\n2 2 1\n3 4 1\n",
        "coordinate complex general\n1 1 1\n1 1 1 1\n",
        "coordinate real general\n2000000000 2 1\n1 1 1\n",
        "array real skew-symmetric\n3 3\n1\n0\n3\n",
        "array real general\n2 3\n1\n2\n0\n4\n5\n6\n",
    ];
    for (k, text) in texts.iter().enumerate() {
        let path = written(ranks, &format!("{k}.mtx"), |path| {
            Ok(std::fs::write(path, format!("%%MatrixMarket matrix {text}"))?)
        })?;
        compare(ranks, space, &path)?;
    }
    let utf16 = format!("\u{feff}%%MatrixMarket matrix {}", texts[1]);
    let utf16: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (k, bytes) in [&utf16[..], b"# undirected\n0 1\n1 0\n2 1\n", b"1.5,2\n0,4\n", b"1 2\n3 4\n"]
        .iter()
        .enumerate()
    {
        compare(
            ranks,
            space,
            &written(ranks, &format!("{k}.txt"), |path| Ok(std::fs::write(path, bytes)?))?,
        )?;
    }
    let large: CrsMatrix<_, f64> = io::generate(&Serial::new()?, "poisson2d:270")?;
    compare(ranks, space, &written(ranks, "large.petsc", |path| io::write(path, &large))?)?;
    let path = written(ranks, "large.rb", |path| io::write(path, &large))?;
    match ranks.size() {
        1 => compare(ranks, space, &path)?,
        _ => assert_refused(
            mpi::read::<_, f64>(space, ranks, path),
            ErrorKind::Limit,
            &["large.rb", "convert"],
        ),
    }
    let path = shared_file(if ranks.rank() == 0 { "absent.mtx" } else { "a.mtx" });
    assert_refused(mpi::read::<_, f64>(space, ranks, path), ErrorKind::Io, &["absent.mtx"]);
    assert_refused(
        mpi::read::<_, f64>(space, ranks, "/dev/null"),
        ErrorKind::Io,
        &["regular file"],
    );
    Ok(())
}

fn vectors_are_written_and_read(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let (whole, host) = (random::<f64>(1, 5000), Serial::new()?);
    let dense = Matrix::from_vec(&host, (5000, 2), Layout::ColMajor, random::<f64>(2, 10_000))?;
    for (rows, extension) in distributions(ranks, whole.len())?.iter().zip(["mtx", "npy", "petsc"])
    {
        let columns =
            written(ranks, &format!("columns.{extension}"), |path| io::write_dense(path, &dense))?;
        let path = shared_file(&format!("x.{extension}"));
        let x = piece_of(space, rows, &whole)?;
        mpi::write_vector(&path, rows, &x)?;
        assert_eq!(io::read_vector::<_, f64>(&host, &path)?.as_slice(), whole);
        assert_piece(rows, &mpi::read_vector(space, rows, &path)?, &whole, 0.0);
        let expected: Vec<_> = rows
            .globals()
            .flat_map(|row| [0, 1].map(|column| dense.get(row, column).unwrap()))
            .collect();
        assert_eq!(
            DistributedReader::open(ranks, &columns)?
                .dense::<_, f64>(space, rows)?
                .to_vec(Layout::RowMajor)?,
            expected
        );
        assert_refused(
            mpi::read_vector::<_, f64>(space, rows, &columns),
            ErrorKind::Shape,
            &["5000×2"],
        );
        assert_refused(
            mpi::write_vector(shared_file("absent/x.mtx"), rows, &x),
            ErrorKind::Io,
            &["cannot write"],
        );
    }
    Ok(())
}

#[test]
fn sample_files_are_read_as_by_one_process() {
    let Some(data) = std::env::var_os("KRYLITH_TEST_DATA") else {
        return krylith_conformance::say_skipped("sample files on ranks, they need --data DIR");
    };
    crate::on_ranks(&[3], |ranks| {
        let space = krylith::SpaceSpec::Serial.open()?;
        let mut paths = Vec::new();
        let mut folders = vec![Path::new(&data).join("formats")];
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir()? {
                let path = entry?.path();
                if path.is_dir() { &mut folders } else { &mut paths }.push(path);
            }
        }
        paths.sort();
        assert!(paths.len() > 20);
        paths.iter().try_for_each(|path| compare(ranks, &space, path))
    });
}
