//! Writing Matrix Market files.

use std::fs;

use krylith::io::{self, Field, Reader, Writer};
use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{ErrorKind, Symmetry};
use krylith_conformance::reference::{Entries, assert_refused, scalar};
use krylith_conformance::zoo;

fn bits<T: Scalar>(values: &[T]) -> &[u8] {
    bytemuck::cast_slice(values)
}

/// Random bit patterns, among them NaNs and subnormals, after the values that need care.
fn every_kind_of_value<T: Scalar>() -> Vec<T> {
    let special = [
        0.0,
        -0.0,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
        -f64::NAN,
        T::Real::MAX.to_f64(),
        1e-45,
        5e-324,
        0.1,
    ];
    let words: Vec<u64> = (0..60_000).map(|k| Stream::new(1).bits(k)).collect();
    special
        .into_iter()
        .map(|value| scalar(value, -value))
        .chain(bytemuck::cast_slice(&words).iter().copied())
        .collect()
}

fn every_bit_returns<T: Scalar>() -> Result<()> {
    let (space, folder, values) =
        (Threads::new()?, tempfile::tempdir().unwrap(), every_kind_of_value::<T>());
    let (rows, cols): (Vec<_>, Vec<_>) = (0..values.len()).map(|k| (k / 100 * 2, k % 100)).unzip();
    let a: CrsMatrix<_, T> = CrsMatrix::from_triplets(&space, (2500, 101), &rows, &cols, &values)?;
    for name in ["a.mtx", "a.mtx.gz"] {
        let path = folder.path().join(name);
        io::write(&path, &a)?;
        assert_eq!(fs::read(&path).unwrap().starts_with(b"%%"), name == "a.mtx");
        let b: CrsMatrix<_, T> = io::read(&space, &path)?;
        assert!(b.shape() == a.shape() && bits(b.values().as_slice()) == bits(&values));
        assert!(b.entries().zip(a.entries()).all(|(b, a)| (b.0, b.1) == (a.0, a.1)));

        let dense = MatrixRef::from_slice(&space, (700, 30), Layout::RowMajor, 33, &values)?;
        io::write_dense(&path, &dense)?;
        assert!(
            bits(&io::read_dense::<_, T>(&space, &path)?.to_vec(Layout::RowMajor)?)
                == bits(&dense.to_vec(Layout::RowMajor)?)
        );
        io::write_vector(&path, &a.values())?;
        assert!(bits(io::read_vector::<_, T>(&space, &path)?.as_slice()) == bits(&values));
    }
    Ok(())
}

#[test]
fn every_bit_of_every_scalar_type_returns() -> Result<()> {
    every_bit_returns::<f32>()
        .and(every_bit_returns::<f64>())
        .and(every_bit_returns::<Complex32>())
        .and(every_bit_returns::<Complex64>())
}

#[test]
fn every_field_and_symmetry_returns() -> Result<()> {
    let (space, folder) = (Serial::new()?, tempfile::tempdir().unwrap());
    let path = folder.path().join("a.mtx");
    for field in [Field::Real, Field::Complex, Field::Integer, Field::Pattern] {
        for symmetry in
            [Symmetry::General, Symmetry::Symmetric, Symmetry::SkewSymmetric, Symmetry::Hermitian]
        {
            let mut list = Vec::new();
            for (i, j, z) in zoo::by_rows::<Complex64, _>((40, 40), |i| (i % 3..=i).step_by(2)).list
            {
                let value = match field {
                    _ if i == j && symmetry == Symmetry::SkewSymmetric => Complex64::ZERO,
                    Field::Pattern => Complex64::ONE,
                    Field::Integer => (z.re * 2f64.powi(i as i32 + 20)).round().into(),
                    Field::Complex if i != j || symmetry != Symmetry::Hermitian => z,
                    _ => z.re.into(),
                };
                let mirror = match symmetry {
                    Symmetry::SkewSymmetric => Complex64::ZERO - value,
                    Symmetry::Hermitian => Complex64::new(value.re, 0.0 - value.im),
                    _ => value,
                };
                list.push((i, j, value));
                list.extend((i != j && symmetry != Symmetry::General).then_some((j, i, mirror)));
            }
            let (a, writer): (CrsMatrix<_, _>, _) = (
                Entries { shape: (40, 40), list }.on(&space)?,
                Writer::new().field(field).symmetry(symmetry),
            );
            if (field, symmetry) == (Field::Pattern, Symmetry::SkewSymmetric) {
                assert_refused(writer.sparse(&path, a.view()), ErrorKind::Format, &["pattern"]);
                continue;
            }
            writer.sparse(&path, a.view())?;
            let reader = Reader::open(&path)?;
            assert_eq!((reader.header().field, reader.header().symmetry), (field, symmetry));
            let b: CrsMatrix<_, Complex64> = reader.sparse(&space)?;
            assert!(
                b.entries().eq(a.entries())
                    && bits(b.values().as_slice()) == bits(a.values().as_slice()),
                "{field:?} {symmetry:?}"
            );

            if field != Field::Pattern {
                let dense = Matrix::from_fn(&space, (40, 40), Layout::RowMajor, |i, j| {
                    a.get(i, j).unwrap_or_default()
                })?;
                writer.dense(&path, &dense)?;
                assert!(
                    bits(&io::read_dense::<_, Complex64>(&space, &path)?.to_vec(Layout::RowMajor)?)
                        == bits(&dense.to_vec(Layout::RowMajor)?)
                );
            }
        }
    }
    Ok(())
}

#[test]
fn what_would_lose_something_is_refused() -> Result<()> {
    let (space, folder) = (Serial::new()?, tempfile::tempdir().unwrap());
    let write = |writer: Writer, list: &[(usize, usize, Complex64)]| {
        writer.sparse(
            folder.path().join("a.mtx"),
            Entries { shape: (2, 2), list: list.to_vec() }.on::<_, i32>(&space)?.view(),
        )
    };
    let (i, half) = (Complex64::I, Complex64::from(0.5));
    for (field, value) in [
        (Field::Real, i),
        (Field::Integer, half),
        (Field::Integer, half * f64::INFINITY),
        (Field::Integer, half * 1e30),
        (Field::Pattern, half),
    ] {
        assert_refused(
            write(Writer::new().field(field), &[(0, 1, value)]),
            ErrorKind::Format,
            &[field.name(), "(1,2)"],
        );
    }
    for (symmetry, list) in [
        (Symmetry::Symmetric, &[(0, 1, half)][..]),
        (Symmetry::Symmetric, &[(1, 0, Complex64::ZERO)]),
        (Symmetry::Hermitian, &[(0, 1, i), (1, 0, i)]),
        (Symmetry::Hermitian, &[(0, 0, i)]),
        (Symmetry::SkewSymmetric, &[(1, 1, half)]),
    ] {
        assert_refused(
            write(Writer::new().symmetry(symmetry), list),
            ErrorKind::Format,
            &["not", symmetry.name()],
        );
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    Ok(())
}

#[test]
fn comments_stay_comments() -> Result<()> {
    let (folder, a) = (
        tempfile::tempdir().unwrap(),
        zoo::gallery::<f64>("poisson2d:2")?.on::<_, i32>(&Serial::new()?)?,
    );
    let path = folder.path().join("a.mtx");
    Writer::new().comment("Größe\n9 9 9\r\n\r1 1 1").comment("% twice").sparse(&path, a.view())?;
    let header = Reader::open(&path)?.header().clone();
    assert_eq!(
        (header.shape, header.comments),
        ((4, 4), ["Größe", "9 9 9", "", "1 1 1", "% twice"].map(String::from).to_vec())
    );
    Ok(())
}

#[test]
fn a_failed_write_leaves_the_old_file_whole_and_no_litter() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.mtx");
    fs::write(&path, "precious").unwrap();
    let outcome = io::replace_file(&path, |file| {
        file.write_all(&[b'x'; 100_000]).and(Err(std::io::ErrorKind::StorageFull.into()))
    });
    assert_refused(outcome, ErrorKind::Io, &["a.mtx", "cannot write"]);
    assert_eq!(
        (fs::read_to_string(&path).unwrap(), fs::read_dir(&folder).unwrap().count()),
        ("precious".into(), 1)
    );
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive_a_write() -> Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let [target, link] = ["target", "link"].map(|name| folder.path().join(name));
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("target", &link).unwrap();
    io::replace_file(&link, |file| file.write_all(b"new"))?;
    assert!(link.is_symlink() && fs::read(&target).unwrap() == b"new");
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    Ok(())
}

/// A signal that ends the process during the write would leave the folder as it is then.
#[test]
#[cfg(target_os = "linux")]
fn an_unfinished_file_has_no_name() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("x.mtx");
    io::replace_file(&path, |file| {
        file.write_all(&[b'%'; 100_000])?;
        assert_eq!(fs::read_dir(&folder)?.count(), 0);
        Ok(())
    })?;
    assert_eq!((fs::metadata(&path)?.len(), fs::read_dir(&folder)?.count()), (100_000, 1));
    Ok(())
}
