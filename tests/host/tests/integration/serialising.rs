//! Containers through serde. The texts here are the stored format, so none may ever change.

use krylith::prelude::*;
use krylith::{CcsMatrix, CooMatrix};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Reads `text`, which must be written back as it was.
fn read<C: Serialize + DeserializeOwned>(text: &str) -> C {
    let container = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_string(&container).unwrap(), text);
    container
}

fn assert_invalid<C: DeserializeOwned>(text: &str, words: &str) {
    let error = serde_json::from_str::<C>(text).map(drop).unwrap_err().to_string();
    assert!(error.contains(words), "{text}: {error}");
}

const CRS: &str = r#"{"shape":[2,3],"offsets":[0,2,3],"columns":[0,2,1],"values":[1.0,2.0,3.0]}"#;
const CCS: &str = r#"{"shape":[2,3],"offsets":[0,1,2,3],"rows":[0,1,0],"values":[1.0,3.0,2.0]}"#;
const COO: &str = r#"{"shape":[2,3],"rows":[1,0,0],"columns":[1,0,2],"values":[3.0,1.0,2.0]}"#;
const BSR: &str = r#"{"blocks":{"shape":[1,2],"offsets":[0,1],"columns":[1]},"order":2,"values":[1.0,2.0,3.0,4.0]}"#;
const DENSE: &str = r#"{"shape":[2,3],"layout":"col-major","values":[1,2,3,4,5,6]}"#;

#[test]
fn stored_texts_are_read_and_written_alike() -> Result<()> {
    let entries = [(0, 0, 1.0), (0, 2, 2.0), (1, 1, 3.0)];
    assert!(read::<CrsMatrix<Threads, f64>>(CRS).entries().eq(entries));
    assert!(read::<CrsMatrix<Serial, f64, i64>>(CRS).entries().eq(entries));
    assert!(read::<CcsMatrix<Serial, f64>>(CCS).to_crs()?.entries().eq(entries));
    assert!(read::<CooMatrix<Serial, f64>>(COO).to_crs()?.entries().eq(entries));
    assert_eq!(read::<BsrMatrix<Serial, f64>>(BSR).to_crs()?.get(0, 3), Some(2.0));
    let graph: CrsGraph<Serial> = read(r#"{"shape":[1,2],"offsets":[0,1],"columns":[1]}"#);
    assert_eq!(graph.row(0), Some(&[1][..]));
    assert_eq!(read::<Matrix<Serial, i32>>(DENSE).get(1, 2), Some(6));
    assert_eq!(read::<Tensor<Serial, i32, 2>>(&DENSE.replace("col", "row")).get([1, 0]), Some(4));
    assert_eq!(
        read::<Vector<Serial, Complex64>>("[[1.0,-2.0]]").get(0),
        Some(Complex64::new(1.0, -2.0))
    );
    Ok(())
}

#[test]
fn what_a_constructor_would_refuse_is_refused() {
    for (from, to, words) in [
        ("[0,2,1]", "[2,0,1]", "sorted"),
        ("[0,2,1]", "[0,3,1]", "column 3"),
        ("[0,2,1]", "[-1,2,1]", "column -1"),
        ("[0,2,3]", "[0,2,9]", "offset"),
        ("[2,3]", "[2000000000,3]", "offsets"),
        ("[2,3]", "[2,3000000000]", "i32"),
        (",3.0]", "]", "2 values"),
        ("3.0", "null", "null"),
        ("columns", "rows", "unknown field"),
    ] {
        assert_invalid::<CrsMatrix<Serial, f64>>(&CRS.replace(from, to), words);
    }
    assert_invalid::<CcsMatrix<Serial, f64>>(&CCS.replace("[0,1,0]", "[0,2,0]"), "column storage");
    assert_invalid::<CooMatrix<Serial, f64>>(
        &COO.replace("[1,0,0]", "[2,0,0]"),
        "one of the 2 rows",
    );
    assert_invalid::<BsrMatrix<Serial, f64>>(&BSR.replace(":2,", ":3,"), "values");
    assert_invalid::<Matrix<Serial, i32>>(&DENSE.replace("[2,3]", "[2,2]"), "elements");
    assert_invalid::<Tensor<Serial, i32, 3>>(DENSE, "3 axes");
}
