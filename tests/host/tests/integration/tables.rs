//! Tables of text, as spreadsheets and scripts save them.

use krylith::ErrorKind;
use krylith::io::{self, FileFormat, Reader, TableFormat};
use krylith::prelude::*;
use krylith::random::Stream;
use krylith_conformance::reference::assert_refused;

fn open(text: &str) -> Result<Reader<'_>> {
    Reader::new("file", text.as_bytes())
}

/// The matrix as in `1 0; 0 2+1i`.
fn shown(reader: Reader<'_>) -> Result<String> {
    let a: CrsMatrix<_, Complex64> = reader.sparse(&Serial::new()?)?;
    let cell =
        |value: Complex64| if value.im == 0.0 { value.re.to_string() } else { value.to_string() };
    let row = |i| {
        (0..a.cols()).map(|j| cell(a.get(i, j).unwrap_or_default())).collect::<Vec<_>>().join(" ")
    };
    Ok((0..a.rows()).map(row).collect::<Vec<_>>().join("; "))
}

fn vector(bytes: &[u8]) -> Result<Vec<f64>> {
    Reader::new("file", bytes)?.vector(&Serial::new()?)?.into_vec()
}

#[track_caller]
fn assert_all_give(expected: &str, texts: &[&str]) {
    for text in texts {
        let found = open(text).and_then(shown).map_err(|error| error.to_string());
        assert_eq!(found.as_deref(), Ok(expected), "{text:?}");
    }
}

#[track_caller]
fn assert_all_refused(cases: &[(&str, &[&str])]) {
    for (text, words) in cases {
        println!("{text:?}");
        assert_refused(open(text).and_then(shown), ErrorKind::Format, words);
    }
}

#[test]
fn dense_matrices_are_read_with_any_separator_and_header() {
    assert_all_give(
        "4.5 -1 1250; 0 2 3",
        &[
            "4.5,-1,1250\n0,2,3\n",
            "4.5, -1, 1250,\r\n\r\n0, 2, 3,\r\n,,,\r\n",
            "  4.5\t-1   1.25D3\n# a \"comment\"\n  0 2 3 # another",
            "4,5;-1;1.250\n0;2;3\n",
            "4,5\t−1\t1\u{a0}250\r0\t2\t3\r",
            "\"4,5\",\"-1\",\"1250\"\n\"0\",\"2\",\"3\"\n",
            "4.5,-1,\"1,250\"\n0,2,3\n",
            "4.5|-1|1250\n0|2|3\n",
            "sep=;\nx;y;z\n4.5;-1;1250\n0;2;3\n",
            ",0,1,2\n0,4.5,-1,1250\n1,0,2,3\n",
            "0,1,2\n4.5,-1.0,1250.0\n0.0,2.0,3.0\n",
            "Unnamed: 0,a,b,c\n7,4.5,-1,1250\n9,0,2,3\n",
            "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",4.5,-1,1250\n\"2\",0,2,3\n",
            "\"V1\" \"V2\" \"V3\"\n\"1\" 4.5 -1 1250\n\"2\" 0 2 3\n",
            "V1 V2 V3\n1 4.5 -1 1250\n2 0 2 3\n",
            "Stiffness, run 4\n\nID,x,y,Label,z\n17,4.5,-1,3,1250\n5,0,2,4,3\n",
            "2024 results,,\n,,\n4.5,-1,1250\n0,2,3\n",
            "     0   1     2\n0  4.5  -1  1250\n1  0.0   2     3\n",
            "     a   b     c\n0  4.5  -1  1250\n1  0.0   2     3\n",
            ",X,V1,V2,V3\n1,1,4.5,-1,1250\n2,2,0,2,3\n",
            ",Unnamed: 0,0,1,2\n0,0,4.5,-1,1250\n1,1,0,2,3\n",
            "a,Unnamed: 1,c\n4.5,-1,1250\n0,2,3\n",
            "sample,0,1,2\n0,4.5,-1,1250\n1,0,2,3\n",
            "sample_id,a,b,c\n8,4.5,-1,1250\n9,0,2,3\n",
            "\"1\" 4.5 -1 1250\n\"2\" 0 2 3\n",
            "\"1\",\"2\",\"3\"\n4.5,-1,1250\n0,2,3\n",
            "# stiffness on edges of the mesh\n4.5 -1 1250\n0 2 3\n",
            "north,4.5,-1,1250\nsouth,0,2,3\n",
            ",,,\n,4.5,-1,1250\n,0,2,3\n",
            "u,v,w\n4.5,-1,1250\n0,2,3\n",
            "2 3\n4.5 -1 1250\n0 2 3\n",
            "# name: A\n# type: matrix\n# rows: 2\n# columns: 3\n 4.5 -1 1250\n 0 2 3\n\n\n",
        ],
    );
    assert_all_give(
        "2 1; 1 3",
        &[",0,1\n0,2,1\n1,1,3\n", ";5;2\n5;2;1\n2;1;3\n", "+2.0,1.0\n1.0,3.0\n"],
    );
    assert_all_give(
        "1+2i 3; 0-0.01i 4-5i",
        &[
            "1+2i,3\n-1e-2i,4-5i\n",
            " (1.0e+00+2.0e+00j)  (3+0j)\n (0-1e-02j)  (4+-5j)\n",
            "# name: A\n# type: complex matrix\n# rows: 2\n# columns: 2\n (1,2) (3,0)\n (0,-0.01) (4,-5)\n",
        ],
    );
}

#[test]
fn a_header_decides_which_column_is_which() {
    assert_all_give(
        "1.5 0; 0 0; -2 3",
        &[
            "row,col,value\n0,0,1.5\n2,0,-2\n2,1,3\n",
            "Exported,2024\n1,2,3\n\nVALUE (kN);Column;Note;ROW\n1,5;0;a;0\n-2;0;;2\n3;1;\"b\nc\";2\n",
            "index,col_index,row_index,data,error\n0,0,0,1.5,9\n1,0,2,-2,9\n2,1,2,3,9\n",
            "# i j stiffness\n0.0 0.0 1.5\n2.0 0.0 -2\n2.0 1.0 3\n",
            "#,j,i,x\n1,0,0,1.5\n2,0,2,-2\n3,1,2,3\n",
            "\"i\" \"j\" \"x\"\n\"1\" 0 0 1.5\n\"2\" 2 0 -2\n\"3\" 2 1 3\n",
            "# name: A\n# type: sparse matrix\n# nnz: 3\n# rows: 3\n# columns: 2\n1 1 1.5\n3 1 -2\n3 2 3\n",
            ",,0\n0,0,1.5\n2,0,-2\n2,1,3\n",
            ",level_0,level_1,0\n0,0,0,1.5\n1,2,0,-2\n2,2,1,3\n",
            "3 x 2 sparse Matrix of class \"dgCMatrix\", with 3 entries \n  i j   x\n1 1 1 1.5\n2 3 1  -2\n3 3 2   3\n",
            "% bip signed\n% 3 3 2\n1 1 1.5 946684800\n3 1 -2 946684801\n3 2 3 946684802\n",
        ],
    );
    assert_all_give(
        "0 1 0; 0 0 1; 0 0 0",
        &[
            ",Target,Source\n0,1,0\n1,2,1\n",
            "id,from,to,timestamp\n5,0,1,946684800\n6,1,2,946684801\n",
            "edge ID,source,target\n0,0,1\n1,1,2\n",
            "to,from,\n1,0,1\n2,1,2\n",
            "0 1 {'capacity': 5}\n1 2 {}\n",
            "# Directed graph\nReport\t\n\t\n# FromNodeId\tToNodeId\n0\t1\n1\t2\n",
            "node_1,node_2\n0,1\n1,2\n",
            "# Directed graph (each unordered pair of nodes is saved once)\n# Nodes: 3 Edges: 2\n1\t2\n2\t3\n",
            "% asym unweighted\n1 2\n2 3\n",
            "0 1 {}\n1 2 {'color': 'red, \"dark', 'weight': np.float64(1.0)}\n",
            "3 2\n0 1 1\n1 2 1\n",
        ],
    );
    assert_all_give("0 1+2i", &["imag,real,col,row\n2,1,1,0\n"]);
    assert_all_give(
        "0 0; 0 0",
        &["# name: A\n# type: sparse matrix\n# nnz: 0\n# rows: 2\n# columns: 2\n"],
    );
    assert_all_give(
        "1 0; 0 2",
        &["# name: A\n# type: diagonal matrix\n# rows: 2\n# columns: 2\n1\n2\n"],
    );
}

#[test]
fn an_undirected_edge_is_mirrored_once() -> Result<()> {
    assert_all_give(
        "0 2 0; 2 0 1; 0 1 5",
        &[
            "Source,Target,Type,Id,Label,Weight\n0,1,Undirected,0,,2\n2,1,Undirected,1,x,1\n2,2,Undirected,2,,5\n",
            "Source,Target,Type,Weight\n0,1,Undirected,2\n2,1,Directed,1\n1,2,Directed,1\n2,2,Undirected,5\n",
            "# Undirected graph\n0 1 2\n1 0 2\n1 2 1\n2 2 5\n",
            "A title\n\"# Undirected, weighted\"\n\n0 1 2\n1 2 1\n2 2 5\n",
            "% sym positive\n1 2 1\n2 1 1\n2 3 1\n3 3 5\n",
        ],
    );
    assert_eq!(shown(open("1 2\n2 1\n2 3\n")?.undirected().base(1))?, "0 1 0; 1 0 1; 0 1 0");
    assert_all_give("0 1 0; 1 0 0; 0 0 0", &["# Undirected graph\n# Nodes: 3 Edges: 1\n0 1\n"]);
    assert_all_refused(&[("# undirected\n0 1 2\n1 0 3\n", &["different weights"])]);
    Ok(())
}

#[test]
fn a_table_with_two_readings_needs_an_option() -> Result<()> {
    use TableFormat::*;
    let both: &[_] = &["--format dense", "--format edges"];
    for (text, words, format, base, expected) in [
        ("2,1,1\n1,3,2\n1,0,5\n", both, Dense, None, "2 1 1; 1 3 2; 1 0 5"),
        ("0 1\n1 1\n", both, Edges, None, "0 1; 0 1"),
        ("1,0\n1,1\n1,2\n", both, Dense, None, "1 0; 1 1; 1 2"),
        ("0,1\n1,0\n1,1\n0,0\n0,1\n", both, Dense, None, "0 1; 1 0; 1 1; 0 0; 0 1"),
        ("x,y\n0,0\n1,0\n1,1\n0,1\n", both, Dense, None, "0 0; 1 0; 1 1; 0 1"),
        ("0,1,2,3,4\n1,0,0,2,1\n", &["number the columns"], Dense, None, "0 1 2 3 4; 1 0 0 2 1"),
        ("x\n-1,5\n2,25\n", &["decimal comma"], Dense, None, "-1 5; 2 25"),
        ("X,a\n1,0.5\n2,1.5\n", &["--format dense", "index"], Dense, None, "1 0.5; 2 1.5"),
        ("5,5\n2,2\n2,1\n0,2\n", both, Dense, None, "5 5; 2 2; 2 1; 0 2"),
        ("0,0.5\n1,1.5\n2,2.5\n", &["--format dense", "index"], Dense, None, "0 0.5; 1 1.5; 2 2.5"),
        ("2 2\n1.5 2\n3 4\n", &["--format dense", "shape"], Dense, None, "2 2; 1.5 2; 3 4"),
        ("0,10\n1,30\n2,50\n", both, Dense, None, "0 10; 1 30; 2 50"),
        ("0.0 1.0\n1.0 2.0\n2.0 0.0\n", both, Edges, None, "0 1 0; 0 0 1; 1 0 0"),
        ("1 1 4\n1 2 -1\n2 1 -1\n2 2 5\n", &["--base 1"], Triplets, Some(1), "4 -1; -1 5"),
        ("from,to\n1,2\n", &["--base 0", "--base 1"], Edges, Some(0), "0 0 0; 0 0 1; 0 0 0"),
        (
            "0 0 1\n1 1 2\n2 0 3\n2 1 4\n",
            &["--format triplets", "--format edges"],
            Triplets,
            None,
            "1 0; 0 2; 3 4",
        ),
        (
            "3 2\n0 1\n1 2\n",
            &["counts", "--format triplets"],
            Triplets,
            None,
            "0 1 0; 0 0 1; 0 0 0",
        ),
        ("2 2 1\n1 2 7\n", &["banner", "--format triplets"], Triplets, None, "0 7; 0 0"),
        ("0,1\n0.5,1.5\n", &["--format dense", "number the columns"], Dense, None, "0 1; 0.5 1.5"),
        ("index,b\n1,0.5\n0,1.5\n", &["--format dense", "sort"], Dense, None, "0.5; 1.5"),
    ] {
        assert_all_refused(&[(text, words)]);
        assert_eq!(open(text)?.header().file_format, FileFormat::Table);
        let reader = base.into_iter().fold(open(text)?.format(format), Reader::base);
        assert_eq!(shown(reader)?, expected, "{text:?}");
    }
    assert_all_give(
        "0 2 0; 0 0 1; 1 0 0",
        &["0 1\n1 2\n\n2 0\n0 1\n", "0;1;1,5\n1;2;1\n2;0;1\n0;1;0,5\n"],
    );
    assert_all_give("1.5 0; 1 2.5", &["0,1,2\n0,0,1.5\n1,1,2.5\n1,0,1.0\n"]);
    let octave = "# name: T\n# type: matrix\n# rows: 1\n# columns: 3\n 2 1 7\n";
    assert_eq!(shown(open(octave)?.format(Triplets).base(1))?, "0; 7");
    let edges = open("0 1\n1 2\n2 0\n")?.dense::<_, f64>(&Serial::new()?);
    assert_refused(edges, ErrorKind::Format, both);
    Ok(())
}

#[test]
fn an_option_that_does_not_apply_is_refused() -> Result<()> {
    let market = "%%MatrixMarket matrix array real general\n1 1\n1\n";
    for reader in [open(market)?.undirected(), open("0.5,1\n")?.base(1), open("0 1\n")?.base(2)] {
        assert_eq!(shown(reader).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    assert_refused(shown(open("0 1\n")?.base(1)), ErrorKind::Format, &["index 0"]);
    assert_refused(
        shown(open("0 4000000000\n")?.format(TableFormat::Edges)),
        ErrorKind::Limit,
        &["4000000001 rows"],
    );
    Ok(())
}

#[test]
fn no_row_and_no_value_is_lost_in_silence() {
    assert_all_refused(&[
        ("a,b\nnorth,south\n1,2\n", &["line 2 has no numbers"]),
        ("row,col,value\n-,-,kN\n0,0,1\n", &["line 2 has no numbers"]),
        ("1.5,x\n2.5,3\n4.5,5\n", &["line 1", "not a number"]),
        ("n/a,1\n2.5,3\n4.5,5\n", &["line 1", "not a number"]),
        ("x,y\n1.5,5%\n2.5,7%\n", &["line 2", "\"y\""]),
        ("alice,bob,2.5\nbob,carol,1\n", &["line 1", "bob"]),
        ("source,target\n0,1\n1,carol\n", &["line 3", "carol"]),
        ("row,col,value\n0,0,\n1,1,\n", &["line 2", "missing"]),
        ("row,col,value\n0,-1,1\n", &["line 2", "negative"]),
        ("from,to,toll,length\n0,1,2,3\n", &["\"toll\"", "\"length\""]),
        ("1.5,2\n3\n", &["line 2", "missing"]),
        ("1.5,2\n3,4,5\n", &["line 2", "cells is 3"]),
        ("1.5,2\n3,4\nTotal,6\n", &["line 3", "Total"]),
        ("1,5;2\n2.5;3\n", &["line 2", "not a number"]),
        ("1.250;2\n3;4\n", &["1.250", "decimal mark"]),
        ("\"1,250\",2\n3,4\n", &["1,250", "decimal mark"]),
        ("1.5,(2.25)\n3,4\n", &["(2.25)"]),
        ("from,to,label\n0,1,\"open\n1,2,b\n", &["line 2", "not closed"]),
        ("% sym unweighted\n% 3 3 3\n1 2\n2 3\n", &["3 entries"]),
        ("# name: A\n# type: matrix\n# rows: 2\n# columns: 2\n1 2\n", &["2×2"]),
        ("# name: A\n# type: scalar\n1\n\n# name: b\n# type: scalar\n2\n", &["second variable"]),
        ("# name: A\n# type: int32 matrix\n# ndims: 2\n 1 1\n 5\n", &["int32"]),
        (",1.5\n2.5,3\n4.5,5\n", &["line 1", "missing"]),
        ("1.5,,2\n", &["line 1", "missing"]),
        ("1.5\n#BEZUG!\n2\n", &["line 2"]),
        ("1.5,2\n####,3\n", &["line 2"]),
        ("1,05\n-2,50\n", &["decimal comma"]),
        ("(0, 0)\t1.0\n(1, 1)\t2.0\n", &["not a number"]),
        ("from,to,type\n0,1,Undirected\n1,2,Undirected.\n", &["neither"]),
        ("0 1 1082040961\n1 2 1082155839\n2 0 1082414391\n0 2 1082439619\n", &["times"]),
        ("row,col,value\n", &["no line with a number"]),
    ]);
}

#[test]
fn vectors_are_read_as_people_save_them() -> Result<()> {
    let utf16: Vec<_> =
        "\u{feff}load\r\n1.5\r\n−2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        &b"1.5\n-2"[..],
        b"\xef\xbb\xbfForce (\xb5N)\r\n\"1.5\",\r\n-2.0E+00,\r\n,\r\n",
        b"# b\n\n  +1.5\r\n# second\n-2\t\n\n",
        b"1.5\r-2\r",
        &utf16,
        b"1.5,-2\n",
        b"1,5;-2\n",
        b"\"1,5\"\n-2\n",
        b"Load case 3\n\n1.5\n-2\n",
        b",0\n0,1.5\n1,-2\n",
        b"node;force\n1;1,5\n2;-2\n",
        b"0,1.5\n1,-2\n",
        b"\"x\"\n1,5\n-2\n",
        b"Title\n\"\"\nforce\n1.5\n-2\n",
        b"# an edge list's weights\n1.5\n-2\n",
    ] {
        assert_eq!(
            vector(text).map_err(|error| error.to_string()),
            Ok(vec![1.5, -2.0]),
            "{}",
            text.escape_ascii()
        );
    }
    assert_eq!(vector(b"1 0 2\n")?, [1.0, 0.0, 2.0]);
    for (text, words) in [
        ("1,5\n2,25\n", "decimal point"),
        ("0,0\n", "decimal point"),
        ("Load 1\n\n0,1\n1,2\n", "decimal point"),
        ("1\n1,000.5\n", "line 2"),
        ("1\n\n2\n", "missing"),
        ("b\n1\n\"\"\n", "missing"),
        ("1\n#N/A\n2\n", "line 2"),
        ("#DIV/0!\n2\n", "line 1"),
        ("1\n5%\n", "not a number"),
        ("n/a\n2\n", "line 1"),
        ("about 1.5\n2\n", "title"),
        ("only words\n", "no line"),
    ] {
        println!("{text:?}");
        assert_refused(vector(text.as_bytes()), ErrorKind::Format, &[words]);
    }
    Ok(())
}

#[test]
fn the_header_says_how_a_table_is_read() -> Result<()> {
    let reader = open("A title\n,Target,Source,km\n0,1,0,2.5\n")?;
    let expected = r#"directed edges in column "Source" and column "Target", counting from 0, with values in column "km"; left out: column 1"#;
    assert_eq!(reader.header().reading.as_deref(), Some(expected));
    assert_eq!(reader.header().comments, ["A title"]);
    Ok(())
}

/// The pieces meet at comments, quoted line ends and faults alike.
#[test]
fn a_large_table_is_the_same_on_any_threads() -> Result<()> {
    const ROWS: usize = 40_000;
    let (threads, folder) = (Threads::builder().threads(3).build()?, tempfile::tempdir()?);
    let path = folder.path().join("a.csv");
    let row = |i: usize| {
        let kind = if i.is_multiple_of(2) { "Undirected" } else { "Directed" };
        let value = if i == ROWS - 7 { "1+2i".into() } else { format!("{i}.5") };
        format!("{i},{},\"two\r\nlines\",{kind},{value}\r\n\r\n# a comment\r\n", i + 1)
    };
    let text = format!("from,to,label,type,weight\r\n{}", (0..ROWS).map(row).collect::<String>());
    std::fs::write(&path, &text)?;
    let a: CrsMatrix<_, Complex64> = io::read(&threads, &path)?;
    let serial: CrsMatrix<_, Complex64> = io::read(&Serial::new()?, &path)?;
    assert!(a.nnz() == ROWS * 3 / 2 && a.entries().eq(serial.entries()));
    assert_eq!(a.get(ROWS - 7, ROWS - 6), Some(Complex64::new(1.0, 2.0)));
    assert_eq!(a.get(ROWS - 1, ROWS - 2), Some((ROWS as f64 - 1.5).into()));
    std::fs::write(&path, text + "1,2,,,x\r\n")?;
    let line = format!("line {},", 4 * ROWS + 2);
    assert_refused(io::read::<_, Complex64, i32>(&threads, &path), ErrorKind::Format, &[&line]);
    Ok(())
}

/// Small whole numbers are what could pass for indices.
fn round_trip<T: Scalar>(dice: Stream, path: &std::path::Path) -> Result<()> {
    let (space, shape) = (Serial::new()?, (1 + dice.below(0, 8), 1 + dice.below(1, 5)));
    let element =
        |i: usize, j: usize| match dice.fork(1).below((8 * i + j) as u64, 4 + dice.below(2, 3)) {
            whole @ 0..3 => T::from_f64(whole as f64),
            3 => T::ZERO,
            _ => dice.scalar((8 * i + j) as u64),
        };
    let dense = Matrix::from_fn(&space, shape, Layout::ColMajor, element)?;
    let expected = (shape, dense.to_vec(Layout::RowMajor)?);
    for is_sparse in [false, true] {
        match is_sparse {
            true => io::write(path, &sparse::from_dense::<_, _, i32>(&dense)?),
            false => io::write_dense(path, &dense),
        }?;
        let back = sparse::to_dense(&io::read::<_, T, i32>(&space, path)?, Layout::RowMajor)?;
        assert_eq!((back.shape(), back.to_vec(Layout::RowMajor)?), expected);
    }
    Ok(())
}

#[test]
fn what_is_written_has_one_reading() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for dice in (0..150).map(Stream::new) {
        round_trip::<f64>(dice, &folder.path().join("a.csv"))?;
        round_trip::<Complex32>(dice, &folder.path().join("a.tsv"))?;
    }
    let path = folder.path().join("x.csv");
    io::write_vector(&path, &Vector::from_slice(&Serial::new()?, &[1.5, -2.0])?)?;
    assert_eq!(std::fs::read_to_string(path)?, "1.5\n-2.0\n");
    Ok(())
}
