//! Seeded damage to files of every format but Matrix Market.

use krylith::io::{self, Reader, TableFormat};
use krylith::prelude::*;
use krylith::random::Stream;

use crate::formats::{BOEING, BOEING_SYSTEM, npy, npz, scipy_files};
use crate::packed::{PACKED, zip};

const TABLES: [&str; 11] = [
    "x;y;w\n0;1;2,5\n2;1;\"3\"\n",
    "b\n1.5\n-2e3\n",
    "3 3\n0 1\n1 2\n2 0\n",
    "Title 1\n\n,0,1\n0,1+2i,3\n1,4,5\n",
    "i j x\n1 0 0 1.5\n2 1 1 2\n",
    "id,to,from,type,weight\n0,1,0,Undirected,2\n1,0,1,Directed,2\n",
    "0 1 {'weight': 2.0}\n1 2 {}\n",
    "% sym positive\n% 2 3 3\n1 2 1\n2 1 1\n",
    "# Undirected\n# Nodes: 2 Edges: 1\n# from to\n1\t2\n2\t1\n",
    "# name: A\n# type: sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n1 1 (1,2)\n",
    "# name: A\n# type: diagonal matrix\n# rows: 1\n# columns: 1\n1\n",
];

#[test]
fn damaged_files_give_a_matrix_or_an_error() -> Result<()> {
    let (space, folder) = (Serial::new()?, tempfile::tempdir()?);
    let a: CrsMatrix<_, f64> = io::generate(&space, "poisson2d:2")?;
    let written = |name: &str| -> Result<_> {
        let path = folder.path().join(name);
        io::write(&path, &a).and_then(|()| Ok(std::fs::read(&path)?))
    };
    let texts =
        TABLES.into_iter().chain([BOEING, BOEING_SYSTEM]).map(|text| text.as_bytes().to_vec());
    let seeds = [written("a.petsc")?, written("a.rb")?, npy("<f4", true, "2, 3", &[1; 24])]
        .into_iter()
        .chain(texts)
        .chain(PACKED.map(<[u8]>::to_vec))
        .chain([zip(&[("a.csv", TABLES[0])])]);
    let rounds: u64 =
        std::env::var("KRYLITH_TEST_MUTATIONS").map_or(1500, |count| count.parse().unwrap());
    let mutated = |seed: &[u8], dice: Stream| {
        const LIKELY: &[u8] = b"\0\x01\x7f\x80\xff0129 \n\r\t,;.-(\"#{";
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
        // Whatever else is asked of it must end too.
        let format =
            [TableFormat::Dense, TableFormat::Triplets, TableFormat::Edges][bytes.len() % 3];
        let _ = open().and_then(|mut reader| {
            let _ = reader.take_rhs().map(|rhs| rhs.map(|rhs| rhs.dense::<_, f64>(&space)));
            reader.format(format).undirected().vector::<_, f64>(&space)
        });
        let _ = open().and_then(|reader| reader.vector::<_, f64>(&space));
        outcomes[usize::from(sparse.is_ok())] += 1;
    };
    for (seed, number) in seeds.chain(scipy_files()).zip(0..) {
        (0..rounds).for_each(|round| check(&mutated(&seed, Stream::new(number).fork(round))));
    }
    // A checksum would stop damage to an archive short of its arrays, so those are damaged before
    // they are packed.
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
