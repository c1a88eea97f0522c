//! The formats beside Matrix Market.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use krylith::ErrorKind;
use krylith::io::{self, FileFormat, Reader};
use krylith::prelude::*;
use krylith::random::Stream;
use krylith_conformance::reference::{assert_refused, random};

fn dense(bytes: &[u8]) -> Result<Vec<f64>> {
    let a: CrsMatrix<_, f64> = Reader::new("file", bytes)?.sparse(&Serial::new()?)?;
    sparse::to_dense(&a, Layout::RowMajor)?.to_vec(Layout::RowMajor)
}

fn vector(bytes: &[u8]) -> Result<Vec<f64>> {
    Reader::new("file", bytes)?.vector(&Serial::new()?)?.into_vec()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn npy(descriptor: &str, is_fortran: bool, shape: &str, elements: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let text =
        format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), elements]
        .concat()
}

/// A matrix of 2×4 in one of SciPy's formats. Each array is of small integers.
fn npz(format: &str, arrays: &[(&str, &str, &[i8])]) -> Vec<u8> {
    const SHAPE: (&str, &str, &[i8]) = ("shape", "2,", &[2, 4]);
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let numbers = arrays.iter().chain([&SHAPE]).map(|&(name, shape, elements)| {
        (name, npy("|i1", false, shape, bytemuck::cast_slice(elements)))
    });
    for (name, bytes) in numbers.chain([("format", npy("|S3", false, "", format.as_bytes()))]) {
        let stored = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        archive.start_file(format!("{name}.npy"), stored).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn tar(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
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

fn scipy_files() -> [Vec<u8>; 6] {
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

const BOEING: &str = "A title\n 4 1 1 2 0\nRSA 2 2 3 0\n(3I1)           (3I1)           (1P,2E10.2)\n134\n122\n  1.50D+00-2.500-001\n     12345\n";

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
fn columns_are_read_as_people_save_them() -> Result<()> {
    let utf16: Vec<_> =
        "\u{feff}load\r\n1.5\r\n−2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        &b"1.5\n-2"[..],
        b"\xef\xbb\xbfForce (\xb5N)\r\n\"1.5\",\r\n-2.0E+00,\r\n,\r\n",
        b"# b\n\n  +1.5\r\n# second\n-2\t\n\n",
        b"1.5\r-2\r",
        &utf16,
    ] {
        assert_eq!(vector(text)?, [1.5, -2.0]);
    }
    for (text, words) in [
        ("1,5\n2,25\n", "decimal point"),
        ("0,0\n", "decimal point"),
        ("\"1,5\"\n", "decimal point"),
        ("1,5;\n", "decimal point"),
        ("1\n1,000.5\n", "line 2"),
        ("1\n\n2\n", "missing"),
        ("1\n#N/A\n2\n", "line 2"),
        ("#DIV/0!\n2\n", "line 1"),
        ("1\n5%\n", "not a number"),
        ("n/a\n2\n", "title"),
        ("about 1.5\n2\n", "title"),
        ("only words\n", "no line"),
    ] {
        assert_refused(vector(text.as_bytes()), ErrorKind::Format, &[words]);
    }
    Ok(())
}

#[test]
fn edge_lists_keep_their_numbers() -> Result<()> {
    assert_eq!(dense(b"# Nodes: 2\n0\t1\n1\t1\n\n0\t1\n")?, [0.0, 2.0, 0.0, 1.0]);
    assert_eq!(dense(b"source,target,weight\n1,0,2.5\n")?, [0.0, 0.0, 2.5, 0.0]);
    assert_eq!(dense(b"# weighted\n1 1 1\n0 1 7\n")?, [0.0, 7.0, 0.0, 1.0]);
    for (text, words) in [
        ("1 1 1\n0 1 7\n", "size line"),
        ("0 1\n1\n", "line 2"),
        ("0 -1\n", "negative"),
        ("0.5 1\n", "whole"),
    ] {
        assert_refused(dense(text.as_bytes()), ErrorKind::Format, &[words]);
    }
    assert_refused(dense(b"0 4000000000\n"), ErrorKind::Limit, &["4000000001 rows"]);
    Ok(())
}

#[test]
fn the_collections_archives_give_their_matrix() -> Result<()> {
    let [rhs, matrix] =
        [7, 25].map(|value| format!("%%MatrixMarket matrix array real general\n1 1\n{value}"));
    let archive = tar(&[("pump/pump_b.mtx", &rhs), ("pump/pump.mtx", &matrix)]);
    assert_eq!(dense(&gzip(&archive))?, [25.0]);
    assert_eq!(dense(&tar(&[("beam/beam.rb", BOEING)]))?.len(), 4);
    assert_refused(
        dense(&archive[..3 * 512 + matrix.len() - 1]),
        ErrorKind::Format,
        &["cut short"],
    );
    assert_refused(dense(&tar(&[("pump/pump_b.mtx", &rhs)])), ErrorKind::Format, &["pump_b.mtx"]);
    let mut damaged = gzip(&archive);
    *damaged.iter_mut().nth_back(5).unwrap() ^= 1;
    assert_refused(dense(&damaged), ErrorKind::Format, &["damaged"]);
    Ok(())
}

#[test]
fn expansion_is_limited() {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    let comment = [&b"%"[..], &[b' '; 1 << 19], b"\n"].concat();
    let member = encoder.write_all(&comment).and_then(|()| encoder.finish()).unwrap();
    let bomb =
        [gzip(b"%%MatrixMarket matrix array real general\n1 1\n"), member.repeat(1000)].concat();
    assert_refused(dense(&bomb), ErrorKind::Format, &["unpack the file first"]);
}

#[test]
fn damaged_files_give_a_matrix_or_an_error() -> Result<()> {
    let (space, folder) = (Serial::new()?, tempfile::tempdir()?);
    let a: CrsMatrix<_, f64> = io::generate(&space, "poisson2d:2")?;
    let written = |name: &str| -> Result<_> {
        let path = folder.path().join(name);
        io::write(&path, &a).and_then(|()| Ok(std::fs::read(&path)?))
    };
    let texts = [BOEING, "x;y;w\n0;1;2.5\n2;1;\"3\"\n", "b\n1.5\n-2e3\n"]
        .map(|text| text.as_bytes().to_vec());
    let seeds = [written("a.petsc")?, written("a.rb")?, npy("<f4", true, "2, 3", &[1; 24])]
        .into_iter()
        .chain(texts);
    let rounds: u64 =
        std::env::var("KRYLITH_TEST_MUTATIONS").map_or(3000, |count| count.parse().unwrap());
    let mutated = |seed: &[u8], dice: Stream| {
        const LIKELY: &[u8] = b"\0\x01\x7f\x80\xff0129 \n,.-(";
        let mut bytes = seed.to_vec();
        for edit in (0..=dice.below(0, 3) as u64).map(|edit| dice.fork(edit)) {
            let (at, byte) = (edit.below(0, bytes.len()), LIKELY[edit.below(1, LIKELY.len())]);
            match edit.below(2, 8) {
                0 => bytes.truncate(at + 1),
                1 => drop(bytes.splice(at..at, [byte; 11])),
                _ => bytes[at] = byte,
            }
        }
        bytes
    };
    let mut outcomes = [0; 2];
    let mut check = |bytes: &[u8]| {
        let open = || Reader::new("", bytes).map(|reader| reader.size_limit(1000));
        let sparse = open().and_then(|reader| reader.sparse::<_, Complex64, i32>(&space));
        if let (Ok(sparse), Ok(dense)) =
            (&sparse, open().and_then(|reader| reader.dense::<_, Complex64>(&space)))
        {
            assert!(
                sparse
                    .entries()
                    .all(|(i, j, value)| dense.get(i, j) == Some(value) || value.is_nan()),
                "{bytes:?}"
            );
        }
        outcomes[usize::from(sparse.is_ok())] += 1;
    };
    for (seed, number) in seeds.chain(scipy_files()).zip(0..) {
        (0..rounds).for_each(|round| check(&mutated(&seed, Stream::new(number).fork(round))));
    }
    // A checksum would stop damage to an archive short of its arrays, so those are damaged before they are packed.
    for dice in (0..4 * rounds).map(|round| Stream::new(99).fork(round)) {
        let numbers: [[i8; 8]; 3] = std::array::from_fn(|array| {
            std::array::from_fn(|k| dice.fork(array as u64).below(k as u64, 6) as i8 - 1)
        });
        let shapes = [
            ("0,", 0),
            ("2,", 2),
            ("3,", 3),
            ("2, 4", 8),
            ("2, 2, 2", 8),
            ("1, 0, 2", 0),
            ("2, 0", 0),
        ];
        let [data, first, second] = [0, 1, 2].map(|array| shapes[dice.below(array, shapes.len())]);
        let (format, one, other) = [
            ("csr", "indptr", "indices"),
            ("bsr", "indptr", "indices"),
            ("coo", "row", "col"),
            ("dia", "offsets", "unused"),
        ][dice.below(3, 4)];
        check(&npz(
            format,
            &[
                ("data", data.0, &numbers[0][..data.1]),
                (one, first.0, &numbers[1][..first.1]),
                (other, second.0, &numbers[2][..second.1]),
            ],
        ));
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
    Ok(())
}
