//! Compressed files and archives.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use krylith::ErrorKind;
use krylith::io::Reader;
use krylith::prelude::*;
use krylith_conformance::reference::assert_refused;

use crate::formats::{BOEING, dense};

/// The column 1.5, −2 as bzip2, xz and zstd.
pub(crate) const PACKED: [&[u8]; 3] = [
    b"\x42\x5a\x68\x31\x31\x41\x59\x26\x53\x59\xd4\x56\xc2\x93\x00\x00\x02\x58\x00\x00\x10\x00\x03\x32\x00\x20\x00\x30\xc0\x08\x61\xa0\x31\x53\x0b\xb9\x22\x9c\x28\x48\x6a\x2b\x61\x49\x80",
    b"\xfd\x37\x7a\x58\x5a\x00\x00\x04\xe6\xd6\xb4\x46\x02\x00\x21\x01\x0c\x00\x00\x00\x8f\x98\x41\x9c\x01\x00\x06\x31\x2e\x35\x0a\x2d\x32\x0a\x00\x00\xe2\xf5\xd9\x59\x09\xd9\x51\xf4\x00\x01\x1f\x07\x16\x2e\xb8\x73\x1f\xb6\xf3\x7d\x01\x00\x00\x00\x00\x04\x59\x5a",
    b"\x28\xb5\x2f\xfd\x04\x58\x39\x00\x00\x31\x2e\x35\x0a\x2d\x32\x0a\x58\x11\x43\xee",
];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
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

pub(crate) fn zip(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_compression_is_unpacked_whole_or_refused() -> Result<()> {
    let gzipped = gzip(b"1.5\n-2\n");
    for packed in PACKED.into_iter().chain([&gzipped[..]]) {
        assert_eq!(dense(packed)?, [1.5, -2.0]);
        assert_eq!(dense(&packed.repeat(2))?, [1.5, -2.0, 1.5, -2.0]);
        for at in 6..packed.len() {
            assert_eq!(dense(&packed[..at]).unwrap_err().kind(), ErrorKind::Format);
            let mut damaged = packed.to_vec();
            damaged[at] ^= 1;
            assert!(dense(&damaged).ok().is_none_or(|found| found == [1.5, -2.0]), "byte {at}");
        }
    }
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab";
    assert_eq!(dense(&[skippable, PACKED[2]].concat())?, [1.5, -2.0]);
    assert_eq!(dense(&[&gzipped[..], &[0; 40_000]].concat())?, [1.5, -2.0]);
    assert_refused(
        dense(&[&gzipped[..], b"\0 and then some text"].concat()),
        ErrorKind::Format,
        &["gzip"],
    );
    Ok(())
}

#[test]
fn a_zip_archive_gives_its_only_file() -> Result<()> {
    let incidental = [("__MACOSX/._b.csv", ""), ("readme.html", "<p>"), ("b.csv", "1.5\n-2\n")];
    assert_eq!(dense(&zip(&incidental))?, [1.5, -2.0]);
    assert_refused(
        dense(&zip(&[("a.csv", "1"), ("b.csv", "2")])),
        ErrorKind::Format,
        &["a.csv", "b.csv"],
    );
    assert_refused(dense(&zip(&[("xl/workbook.xml", ""), ("x", "")])), ErrorKind::Format, &["CSV"]);
    Ok(())
}

#[test]
fn an_archive_gives_its_right_hand_side() -> Result<()> {
    let (space, folder) = (Serial::new()?, tempfile::tempdir()?);
    let [rhs, matrix] =
        [7, 25].map(|value| format!("%%MatrixMarket matrix array real general\n1 1\n{value}"));
    let members = [("pump/pump.mtx", &*matrix), ("pump/pump_b.mtx", &rhs)];
    let path = folder.path().join("archive");
    for (archive, expected) in
        [(gzip(&tar(&members)), Some(7.0)), (zip(&members), Some(7.0)), (tar(&members[..1]), None)]
    {
        std::fs::write(&path, &archive)?;
        for mut reader in [Reader::open(&path)?, Reader::new("", &archive[..])?] {
            let rhs = reader.take_rhs()?.map(|rhs| rhs.vector::<_, f64>(&space)).transpose()?;
            assert_eq!(rhs.map(|rhs| rhs.as_slice()[0]), expected);
            assert_eq!(reader.vector::<_, f64>(&space)?.as_slice(), [25.0]);
        }
    }
    Ok(())
}

#[test]
fn the_collections_archives_give_their_matrix() -> Result<()> {
    let [rhs, matrix] =
        [7, 25].map(|value| format!("%%MatrixMarket matrix array real general\n1 1\n{value}"));
    let archive = tar(&[("pump/pump_b.mtx", &rhs), ("pump/pump.mtx", &matrix)]);
    assert_eq!(dense(&gzip(&archive))?, [25.0]);
    assert_eq!(dense(&tar(&[("beam/beam.rb", BOEING)]))?.len(), 4);
    assert_eq!(dense(&tar(&[("web/out.web", "% asym unweighted\n1 1\n")]))?, [1.0]);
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
    // A frame of zstd whose blocks each repeat a line feed 128 KiB times.
    let blocks = [b"\x28\xb5\x2f\xfd\0\x38".to_vec(), b"\x02\0\x10\n".repeat(4000)].concat();
    assert_refused(
        dense(&[PACKED[2], &blocks].concat()),
        ErrorKind::Format,
        &["unpack the file first"],
    );
}
