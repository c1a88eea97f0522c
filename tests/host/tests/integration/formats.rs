//! The formats beside Matrix Market.

use std::io::{Cursor, Write};

use krylith::ErrorKind;
use krylith::io::{self, FileFormat, Reader, Writer};
use krylith::prelude::*;
use krylith_conformance::reference::{assert_refused, random};

pub(crate) fn dense(bytes: &[u8]) -> Result<Vec<f64>> {
    let a: CrsMatrix<_, f64> = Reader::new("file", bytes)?.sparse(&Serial::new()?)?;
    sparse::to_dense(&a, Layout::RowMajor)?.to_vec(Layout::RowMajor)
}

pub(crate) fn npy(descriptor: &str, is_fortran: bool, shape: &str, elements: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let text =
        format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), elements]
        .concat()
}

/// A matrix of 2×4 in one of SciPy's formats. Each array is of small integers, in Fortran's order
/// if its shape starts with `F`.
pub(crate) fn npz(format: &str, arrays: &[(&str, &str, &[i8])]) -> Vec<u8> {
    const SHAPE: (&str, &str, &[i8]) = ("shape", "2,", &[2, 4]);
    let shape = arrays.iter().all(|array| array.0 != "shape").then_some(&SHAPE);
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let numbers = arrays.iter().chain(shape).map(|&(name, shape, elements)| {
        (
            name,
            npy(
                "|i1",
                shape.starts_with('F'),
                shape.trim_start_matches('F'),
                bytemuck::cast_slice(elements),
            ),
        )
    });
    for (name, bytes) in numbers.chain([("format", npy("|S3", false, "", format.as_bytes()))]) {
        let stored = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        archive.start_file(format!("{name}.npy"), stored).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn round_trips<T: Scalar>() -> Result<()> {
    let (space, folder) = (Serial::new()?, tempfile::tempdir()?);
    let mut values = random::<T>(1, 7);
    values[..4].copy_from_slice(&[0.0, f64::NEG_INFINITY, -1e-37, 3e38].map(T::from_f64));
    let a = CrsMatrix::<_, T>::from_triplets(
        &space,
        (4, 12),
        &[0, 0, 1, 3, 3, 3, 3],
        &[0, 11, 2, 0, 1, 9, 10],
        &values,
    )?;
    for a in [a, CrsMatrix::from_triplets::<i32>(&space, (0, 2), &[], &[], &[])?] {
        for name in ["a.npz", "a.PETSC", "a.rb", "a.hb.gz"] {
            let path = folder.path().join(name);
            io::write(&path, &a)?;
            assert_eq!(Some(Reader::open(&path)?.header().file_format), FileFormat::of_path(name));
            let back: CrsMatrix<_, T> = io::read(&space, &path)?;
            assert!(back.shape() == a.shape() && back.entries().eq(a.entries()), "{name}");
        }
    }
    for (shape, name) in [(6, 1), (2, 3), (0, 1)]
        .into_iter()
        .flat_map(|shape| [(shape, "x.npy"), (shape, "x.petsc")])
    {
        let (path, x) = (
            folder.path().join(name),
            Matrix::from_vec(
                &space,
                shape,
                Layout::RowMajor,
                values[..shape.0 * shape.1].to_vec(),
            )?,
        );
        io::write_dense(&path, &x)?;
        assert_eq!(
            io::read_dense::<_, T>(&space, &path)?.to_vec(Layout::RowMajor)?,
            x.to_vec(Layout::RowMajor)?,
            "{name}"
        );
        assert_refused(
            io::write_dense(folder.path().join("x.npz"), &x),
            ErrorKind::InvalidArgument,
            &[".npy"],
        );
    }
    Ok(())
}

#[test]
fn what_is_written_is_read_back() -> Result<()> {
    round_trips::<f64>().and(round_trips::<Complex32>())
}

pub(crate) fn scipy_files() -> [Vec<u8>; 8] {
    let data = ("data", "4,", &[1i8, 2, 3, 4][..]);
    [
        npz("csr", &[data, ("indptr", "3,", &[0, 2, 4]), ("indices", "4,", &[0, 1, 1, 2])]),
        npz("csc", &[data, ("indptr", "5,", &[0, 1, 3, 4, 4]), ("indices", "4,", &[0, 0, 1, 1])]),
        npz("coo", &[data, ("row", "4,", &[0, 0, 1, 1]), ("col", "4,", &[0, 1, 1, 2])]),
        npz("coo", &[data, ("coords", "2, 4", &[0, 0, 1, 1, 0, 1, 1, 2])]),
        npz(
            "bsr",
            &[
                ("data", "2, 2, 2", &[0, 0, 4, 0, 1, 2, 0, 3]),
                ("indptr", "2,", &[0, 2]),
                ("indices", "2,", &[1, 0]),
            ],
        ),
        npz("coo", &[data, ("coords", "F2, 4", &[0, 0, 0, 1, 1, 1, 1, 2])]),
        npz(
            "bsr",
            &[
                ("data", "F2, 2, 2", &[0, 1, 4, 0, 0, 2, 0, 3]),
                ("indptr", "2,", &[0, 2]),
                ("indices", "2,", &[1, 0]),
            ],
        ),
        npz("dia", &[("data", "2, 4", &[1, 3, 9, 9, 9, 2, 4, 9]), ("offsets", "2,", &[0, 1])]),
    ]
}

#[test]
fn numpy_and_scipy_files_are_read_in_every_form() -> Result<()> {
    for file in scipy_files() {
        assert_eq!(dense(&file)?, [1.0, 2.0, 0.0, 0.0, 0.0, 3.0, 4.0, 0.0]);
    }
    assert_eq!(
        dense(&npy(">i2", true, "2, 2", &[0, 1, 255, 254, 0, 3, 1, 0]))?,
        [1.0, 3.0, -2.0, 256.0]
    );
    for (file, words) in [
        (npy("<i8", false, "1,", &i64::MAX.to_le_bytes()), "exactly"),
        (npy("|O", false, "1,", &[0; 8]), "astype"),
        (npy("<f8", false, "99999999999, 99999999999", &[0; 8]), "cut short"),
        (npy("|u1", false, "1, 1, 1", &[0]), "3 axes"),
        (npz("coo", &[("data", "1,", &[1]), ("row", "1,", &[2]), ("col", "1,", &[0])]), "outside"),
        (
            npz(
                "csr",
                &[("data", "1,", &[1]), ("indptr", "3,", &[0, 2, 1]), ("indices", "1,", &[0])],
            ),
            "must rise",
        ),
    ] {
        assert_refused(dense(&file), ErrorKind::Format, &[words]);
    }
    let huge = npy("<f8", false, "1,", &1e300f64.to_le_bytes());
    assert_refused(
        Reader::new("", &huge[..])?.vector::<_, f32>(&Serial::new()?),
        ErrorKind::Format,
        &["f32"],
    );
    Ok(())
}

pub(crate) const BOEING: &str = "A title\n 4 1 1 2 0\nRSA 2 2 3 0\n(3I1)           (3I1)           (1P,2E10.2)\n134\n122\n  1.50D+00-2.500-001\n     12345\n";

#[test]
fn fortran_fields_are_read_as_fortran_reads_them() -> Result<()> {
    // The last has neither a point nor an exponent, so its format gives it both.
    assert_eq!(dense(BOEING.replace('\n', "\r\n").as_bytes())?, [1.5, -0.25, -0.25, 12.345]);
    for (from, to, words) in [
        ("RSA", "RSE", "unassembled"),
        ("122", "132", "outside"),
        ("12345\n", "123", "cut short"),
        ("1P,2E", "2X", "formats"),
    ] {
        assert_refused(dense(BOEING.replace(from, to).as_bytes()), ErrorKind::Format, &[words]);
    }
    Ok(())
}

#[test]
fn scipys_arrays_of_one_axis_are_columns() -> Result<()> {
    let (data, shape) = (("data", "2,", &[5i8, 7][..]), ("shape", "1,", &[3i8][..]));
    for file in [
        npz("coo", &[data, shape, ("coords", "1, 2", &[0, 2])]),
        npz("coo", &[data, shape, ("row", "2,", &[0, 0]), ("col", "2,", &[0, 2])]),
        npz("csr", &[data, shape, ("indptr", "2,", &[0, 2]), ("indices", "2,", &[0, 2])]),
    ] {
        assert_eq!(Reader::new("", &file[..])?.header().shape, (3, 1));
        assert_eq!(dense(&file)?, [5.0, 0.0, 7.0]);
    }
    Ok(())
}

#[test]
fn fortran_formats_may_have_groups_and_blanks() -> Result<()> {
    for format in ["(2(1PE10.2))", "(1P2D10.2E2)", "(1P,E10.2,ES10.2)", "(2(1P,1X,E9.2))"] {
        let text = BOEING.replace("(1P,2E10.2)", format);
        assert_eq!(dense(text.as_bytes())?, [1.5, -0.25, -0.25, 12.345], "{format}");
    }
    Ok(())
}

/// The diagonal matrix (2, 4), with two right-hand sides.
pub(crate) const BOEING_SYSTEM: &str = "Title\n 4 1 1 1 1\nRUA 2 2 2 0\n(3I2) (2I2) (2F4.1) (4F4.1)\nFNN 2 0\n 1 2 3\n 1 2\n 2.0 4.0\n 6.0 8.0 0.0 1.0\n";

#[test]
fn a_boeing_file_gives_its_right_hand_sides() -> Result<()> {
    let rhs = |text: &str| -> Result<_> {
        let found = Reader::new("", text.as_bytes())?.take_rhs()?;
        found.map(|rhs| rhs.dense::<_, f64>(&Serial::new()?)?.to_vec(Layout::ColMajor)).transpose()
    };
    let compressed = BOEING_SYSTEM
        .replace("FNN 2 0", "MNN 2 3")
        .replace(" 6.0 8.0 0.0", " 1 3 4\n 1 2\n 2\n 6.0 8.0");
    for text in [BOEING_SYSTEM, &compressed] {
        assert_eq!(rhs(text)?, Some(vec![6.0, 8.0, 0.0, 1.0]));
    }
    assert_eq!(rhs(BOEING)?, None);
    let cut = &BOEING_SYSTEM[..BOEING_SYSTEM.len() - 6];
    assert_eq!(dense(cut.as_bytes())?, [2.0, 0.0, 0.0, 4.0]);
    assert_refused(rhs(cut), ErrorKind::Format, &["right-hand side", "cut short"]);
    Ok(())
}

#[test]
fn petsc_integers_follow_the_index_type_or_the_option() -> Result<()> {
    let (space, folder) = (Serial::new()?, tempfile::tempdir()?);
    let path = folder.path().join("a.petsc");
    let narrow = CrsMatrix::<_, f64, i32>::from_triplets(&space, (1, 2), &[0], &[1], &[0.5])?;
    let wide = CrsMatrix::<_, f64, i64>::from_triplets(&space, (1, 2), &[0], &[1], &[0.5])?;
    let file = |width: usize, integers: &[i64]| -> Vec<u8> {
        let bytes =
            integers.iter().flat_map(|number| number.to_be_bytes().into_iter().skip(8 - width));
        bytes.chain(0.5f64.to_be_bytes()).collect()
    };
    let matrix = |width, entries| file(width, &[1_211_216, 1, 2, entries, 1, 1]);
    let written = |outcome: Result<()>| outcome.and_then(|()| Ok(std::fs::read(&path)?));
    let bits = |bits| Writer::new().petsc_index_bits(bits);
    assert_eq!(written(io::write(&path, &narrow))?, matrix(4, 1));
    assert_eq!(written(io::write(&path, &wide))?, matrix(8, 1));
    assert_eq!(written(bits(64).sparse(&path, &narrow))?, matrix(8, 1));
    assert_eq!(written(bits(32).sparse(&path, &wide))?, matrix(4, 1));
    let x = Matrix::from_vec(&space, (1, 1), Layout::ColMajor, vec![0.5])?;
    assert_eq!(written(bits(64).dense(&path, &x))?, file(8, &[1_211_214, 1]));
    assert_refused(bits(16).dense(&path, &x), ErrorKind::InvalidArgument, &["32 or 64"]);
    // The greatest integer stands for a count that may not fit.
    for file in [matrix(4, i32::MAX.into()), matrix(8, i64::MAX)] {
        assert_eq!(dense(&file)?, [0.0, 0.5]);
    }
    Ok(())
}

#[test]
fn matrix_market_is_read_as_other_systems_save_it() -> Result<()> {
    let text = "%%MatrixMarket matrix array real general\n2 1\n1.0-100\n-0.5+101\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    };
    for file in [
        text.into(),
        text.replace('\n', "\r").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(dense(&file)?, [1e-100, -0.5e101]);
    }
    Ok(())
}

#[test]
fn a_matlab_file_gets_advice() {
    let file = [format!("{:124}", "MATLAB 5.0 MAT-file").as_bytes(), b"\0\x01IM"].concat();
    assert_refused(dense(&file), ErrorKind::Format, &["mmwrite", "writematrix"]);
}
