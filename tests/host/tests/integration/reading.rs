//! Reading Matrix Market text, as people really have it.

use std::io::Write;

use krylith::ErrorKind;
use krylith::io::Reader;
use krylith::prelude::*;
use krylith_conformance::properties::runner;
use krylith_conformance::reference::assert_refused;
use proptest::prelude::*;

fn read<T: Scalar>(text: impl AsRef<[u8]>) -> Result<CrsMatrix<Threads, T>> {
    Reader::new("a.mtx", text.as_ref())?.sparse(&Threads::new()?)
}

fn file(kind: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix {kind}\n{body}")
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn spellings_of_one_matrix_agree() -> Result<()> {
    let real = |body| file("coordinate real general", body);
    for text in [
        real("2 2 2\n1 2 1.5\n2 1 -20\n"),
        real("% comment\r\n\r\n2 2 2\r\n1 2 1.5\r\n2 1 -20\r\n"),
        real("\t2\t2  2 \n 2 1\t-2D1 % why\n\n% between\n+1 02 +.15e1"),
        real("2.0 2e0 3\n1.000e+00 2.000e+00 1\n1 2 0.5\n2 1 -20.\n\n\n"),
        "\u{feff}\n %matrixmarket MATRIX Coordinate Double GENERAL\n2 2 2\n1 2 1.5\n2 1 -20\n"
            .into(),
        file("array real general", "2 2\n0\n-20\n1.5\n0.0\n"),
    ] {
        assert!(read(&text)?.entries().eq([(0, 1, 1.5), (1, 0, -20.0)]), "{text}");
        let dense = Reader::new("", &gzip(&text)[..])?.dense::<_, f32>(&Serial::new()?)?;
        assert_eq!(dense.to_vec(Layout::RowMajor)?, [0.0, 1.5, -20.0, 0.0], "{text}");
    }
    Ok(())
}

#[test]
fn symmetries_imply_the_other_triangle() -> Result<()> {
    let z = Complex64::new;
    for (kind, body, expected) in [
        (
            "coordinate complex symmetric",
            "2 2 2\n1 1 5 6\n1 2 1 2\n",
            [z(5.0, 6.0), z(1.0, 2.0), z(1.0, 2.0), z(0.0, 0.0)],
        ),
        (
            "array complex hermitian",
            "2 2\n5 0\n1 2\n7 0\n",
            [z(5.0, 0.0), z(1.0, -2.0), z(1.0, 2.0), z(7.0, 0.0)],
        ),
        ("array integer skew-symmetric", "2 2\n3\n", [0.0, -3.0, 3.0, 0.0].map(Into::into)),
        ("coordinate pattern symmetric", "2 2 2\n2 1\n2 2\n", [0.0, 1.0, 1.0, 1.0].map(Into::into)),
    ] {
        let a = read::<Complex64>(file(kind, body))?;
        assert_eq!(
            [0, 1, 2, 3].map(|k| a.get(k / 2, k % 2).unwrap_or_default()),
            expected,
            "{kind}"
        );
    }
    let mixed = read::<f64>(file("coordinate real symmetric", "3 3 2\n2 1 4\n2 3 5\n"))?;
    assert!(mixed.entries().eq([(0, 1, 4.0), (1, 0, 4.0), (1, 2, 5.0), (2, 1, 5.0)]));
    Ok(())
}

#[test]
fn faults_are_named_with_their_line_and_text() {
    let real = "coordinate real general";
    for (kind, body, words) in [
        (real, "2 2 1\n0 1 1\n", "line 3: row index 0, but indices start at 1: \"0 1 1\""),
        (real, "2 2 1\n\n1 3 1\n", "line 4: column index 3 exceeds the 2 columns"),
        (real, "2 2 1\n18446744073709551617 1 1\n", "is too large"),
        (real, "2 2 1\n-1 1 1\n", "is negative"),
        (real, "2 2 1\n1.5 1 1\n", "\"1.5\" is not a whole number"),
        (real, "2 2 1\n1 1\n", "line 3: missing value"),
        (real, "2 2 1\n1 1\n1\n", "line 3: missing value"),
        (real, "2 2 1\n1 1 1,5\n", "decimal point"),
        (real, "2 2 1\n1 1 1.5x\n", "\"1.5x\" is not a number"),
        (real, "2 2 1\n1 1 1.5e\n", "is not a number"),
        (real, "2 2 1\n1 1 1.5-3\n", "is not a number"),
        (real, "2 2 1\n1 1 1e999\n", "too large for f64"),
        (real, "2 2 1\n1 1 1 2\n", "\"2\" is one field too many"),
        (real, "2 2 1\n1 1 1\n2 2 1\n", "line 4: more entries than the 1 declared"),
        (real, "2 2 3\n1 1 1\n", "3 declared, 1 found"),
        (real, "2 2\n", "line 2: the size line should give: rows, columns, entries"),
        (real, "2 x 1\n", "\"x\" is not a whole number"),
        (real, "% only\n", "ends before its size line"),
        (real, "2 2 1\r1 1 1\r", "carriage return"),
        ("coordinate pattern general", "2 2 1\n1 1 5\n", "one field too many"),
        ("coordinate integer general", "2 2 1\n1 1 0.375\n", "\"0.375\" is not an integer"),
        ("coordinate integer general", "2 2 1\n1 1 nan\n", "is not an integer"),
        ("coordinate integer general", "2 2 1\n1 1 9007199254740993\n", "cannot be held exactly"),
        ("coordinate integer general", "2 2 1\n1 1 9007199254740993.0\n", "cannot be held exactly"),
        ("coordinate integer general", "2 2 1\n1 1 1e-400\n", "is not an integer"),
        (real, "2 2 1\n1.00000000000000000001 1 1\n", "is not a whole number"),
        (real, &format!("2 2 1\n%{}\n1 1 1\n", "x".repeat(1 << 20)), "line 3: the line is longer"),
        ("coordinate complex general", "2 2 1\n1 1 1 0\n", "complex, so it cannot be read as f64"),
        ("coordinate real symmetric", "3 2 0\n", "must be square, but this one is 3x2"),
        ("coordinate real symmetric", "2 2 2\n1 2 1\n2 1 1\n", "lists both (2,1) and (1,2)"),
        (
            "coordinate real skew-symmetric",
            "2 2 1\n1 1 4\n",
            "line 3: a skew-symmetric matrix cannot",
        ),
        ("array real general", "2 2\n1 2\n3 4\n", "one field too many"),
        ("array pattern general", "1 1\n", "pattern"),
        ("coordinate real", "1 1 0\n", "lacks its symmetry"),
        ("sparse real general", "1 1 0\n", "\"sparse\" is not coordinate or array"),
        ("coordinate real general symmetric", "1 1 0\n", "extra word"),
    ] {
        assert_refused(read::<f64>(file(kind, body)), ErrorKind::Format, &["a.mtx: ", words]);
    }
    assert_refused(
        read::<f32>(file(real, "1 1 1\n1 1 1e39\n")),
        ErrorKind::Format,
        &["too large for f32"],
    );
    assert_refused(
        read::<f32>(file("coordinate integer general", "1 1 1\n1 1 1.00000001\n")),
        ErrorKind::Format,
        &["not an integer"],
    );
    assert_refused(
        read::<Complex64>(file("array complex hermitian", "1 1\n1 2\n")),
        ErrorKind::Format,
        &["hermitian", "(1,1)"],
    );
    for (text, words) in [
        (&b""[..], "empty"),
        (b"2 2 1\n", "no %%MatrixMarket banner on line 1"),
        (b"PK\x03\x04", "unpack"),
        (b"BZh9\x01", "bzip2"),
    ] {
        assert_refused(read::<f64>(text), ErrorKind::Format, &[words]);
    }
}

#[test]
fn integers_may_be_spelled_as_floats() -> Result<()> {
    let a = read::<f64>(file(
        "array integer general",
        "1 5\n-3.0\n1D5\n2500e-2\n+.07e2\n18014398509481984\n",
    ))?;
    assert_eq!(a.values().as_slice(), [-3.0, 1e5, 25.0, 7.0, 2f64.powi(54)]);
    Ok(())
}

#[test]
fn single_precision_is_rounded_once() -> Result<()> {
    // Just above the midpoint of two f32s, by less than an f64 can see.
    let a = read::<f32>(file("array real general", "1 1\n1.00000005960464477539062500001\n"))?;
    assert_eq!(a.get(0, 0), Some(1.0 + f32::EPSILON));
    Ok(())
}

#[test]
fn a_tiny_file_cannot_claim_a_huge_matrix() -> Result<()> {
    let (space, real) = (Serial::new()?, |body| file("coordinate real general", body));
    for size in
        ["1000000000000 1 1\n1 1 1\n", "1 1000000000000 1\n1 1 1\n", "2000000000 2000000000 0\n"]
    {
        assert_refused(
            Reader::new("", real(size).as_bytes())?.sparse::<_, f64, i64>(&space),
            ErrorKind::Limit,
            &["line 2", "limit"],
        );
    }
    for text in [
        real("1000000000000 1000000000000 1000000000000\n1 1 1\n"),
        file("array real general", "1000000 1000000\n1\n"),
    ] {
        assert_refused(
            Reader::new("", text.as_bytes())?.sparse::<_, f64, i64>(&space),
            ErrorKind::Format,
            &["too few"],
        );
        assert!(Reader::new("", text.as_bytes())?.dense::<_, f64>(&space).is_err());
    }
    assert_refused(
        Reader::new("", real("5000 5000 0\n").as_bytes())?.dense::<_, f64>(&space),
        ErrorKind::Limit,
        &["dense"],
    );
    let wide: CrsMatrix<_, f64, i64> = Reader::new("", real("1 1000000000000 0\n").as_bytes())?
        .size_limit(usize::MAX)
        .sparse(&space)?;
    assert_eq!(wide.cols(), 1_000_000_000_000);
    let endless = std::io::Read::chain(
        &b"%%MatrixMarket matrix array real general\n1 1\n"[..],
        std::io::repeat(b'1'),
    );
    assert_refused(
        Reader::new("", endless)?.dense::<_, f64>(&space),
        ErrorKind::Format,
        &["line 3: the line is longer"],
    );
    Ok(())
}

#[test]
fn line_numbers_hold_across_batches_and_threads() -> Result<()> {
    const COUNT: usize = 300_000;
    let lines: Vec<_> = (1..=COUNT).map(|k| format!("{k} {} {k}.25\n", k % 7 + 1)).collect();
    let text = |declared: usize, lines: &[String]| {
        file("coordinate real general", &format!("{COUNT} 7 {declared}\n{}", lines.concat()))
    };
    assert!(read::<f64>(gzip(&text(COUNT, &lines)))?.entries().eq((1..=COUNT).map(|k| (
        k - 1,
        k % 7,
        k as f64 + 0.25
    ))));
    for k in [0, 9_999, 123_456, COUNT - 1] {
        let (line, mut broken) = (format!("line {}:", k + 3), lines.clone());
        assert_refused(read::<f64>(text(k, &lines)), ErrorKind::Format, &[&line, "more entries"]);
        broken[COUNT - 1] = "a later fault\n".into();
        broken[k] = "1 1 oops\n".into();
        assert_refused(read::<f64>(text(COUNT, &broken)), ErrorKind::Format, &[&line, "oops"]);
    }
    Ok(())
}

#[test]
fn damaged_gzip_is_never_taken_for_a_matrix() -> Result<()> {
    let (head, tail) =
        (gzip(&file("coordinate real general", "2 2 2\n")), gzip("1 1 1.5\n2 2 2.5\n"));
    let whole = [head, tail].concat();
    assert_eq!(read::<f64>(&whole)?.nnz(), 2);
    for len in 0..whole.len() {
        assert_refused(read::<f64>(&whole[..len]), ErrorKind::Format, &["a.mtx"]);
    }
    let mut wrong_checksum = whole.clone();
    wrong_checksum[whole.len() - 6] ^= 1;
    assert_refused(read::<f64>(wrong_checksum), ErrorKind::Format, &["gzip"]);
    Ok(())
}

#[test]
fn mutated_files_read_the_same_sparse_and_dense_or_not_at_all() {
    let seeds = [
        file("coordinate real symmetric", "% c\n3 3 3\n1 1 1.5\n3 1 -2e1\n3 2 4\n"),
        file("coordinate complex hermitian", "2 2 2\n1 1 1 0\n2 1 3 4\n"),
        file("array integer skew-symmetric", "3 3\n1\n2\n3\n"),
    ];
    let edits = proptest::collection::vec(
        (36..80usize, proptest::sample::select(&b"0123 \n\r\t.-+e%d\0\xff"[..]), 0..3u8),
        1..4,
    );
    let space = Serial::new().unwrap();
    let outcome =
        runner(4000).run(&(proptest::sample::select(seeds.to_vec()), edits), |(seed, edits)| {
            let mut text = seed.into_bytes();
            for (position, byte, kind) in edits {
                let at = position.min(text.len() - 1);
                text.splice(at..at + usize::from(kind > 0), (kind < 2).then_some(byte));
            }
            let reader = || Reader::new("", &text[..]).map(|reader| reader.size_limit(usize::MAX));
            prop_assume!(
                reader()
                    .is_ok_and(|reader| reader.header().shape.0.max(reader.header().shape.1) < 999)
                    || reader().is_err()
            );
            let sparse = reader().and_then(|reader| reader.sparse::<_, Complex64, i32>(&space));
            match (sparse, reader().and_then(|reader| reader.dense::<_, Complex64>(&space))) {
                (Ok(sparse), Ok(dense)) => prop_assert!(
                    sparse.entries().all(|(i, j, value)| dense.get(i, j) == Some(value))
                ),
                (sparse, dense) => prop_assert!(sparse.is_err() && dense.is_err()),
            }
            Ok(())
        });
    outcome.unwrap();
}
