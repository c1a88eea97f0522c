//! Tar and zip archives, in which a matrix and perhaps its right-hand side lie among other files.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::path::Path;

use krylith_core::{Error, ErrorKind, Result, bail, ensure};

use crate::FileFormat;
use crate::compression::ensure_modest_expansion;
use crate::file::{Input, read_all};

const NAMES_SHOWN: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Matrix,
    RightHandSide,
}

/// The SuiteSparse collection has `NAME/NAME.mtx` and `NAME/NAME_b.mtx`, and KONECT has
/// `NAME/out.NAME`.
fn role_of(path: &Path) -> Option<Role> {
    let folder = path.parent()?.file_name()?.to_str()?;
    let name = path.file_name()?.to_str()?;
    let suffix = FileFormat::of_path(path).and(path.file_stem()?.to_str()?.strip_prefix(folder));
    match suffix {
        Some("") => Some(Role::Matrix),
        Some("_b") => Some(Role::RightHandSide),
        _ => name.starts_with("out.").then_some(Role::Matrix),
    }
}

/// A member's bytes. After the last, the rest of the archive is read too, for the checksum of any
/// compression around it.
struct TarMember<'a>(io::Take<Input<'a>>);

impl Read for TarMember<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() == 0 => io::copy(self.0.get_mut(), &mut io::sink()).map(|_| 0),
            0 if !buffer.is_empty() => {
                Err(io::Error::other(Error::new(ErrorKind::Format, "the tar archive is cut short")))
            }
            len => Ok(len),
        }
    }
}

/// The first member of a tar archive with this role; or else some of the archive's names.
pub(crate) fn find_in_tar(input: Input<'_>, role: Role) -> Result<Result<Input<'_>, Vec<String>>> {
    let damaged = |error: io::Error| {
        Error::new(ErrorKind::Format, format!("the tar archive cannot be unpacked: {error}"))
    };
    let (mut archive, mut names) = (tar::Archive::new(input), Vec::new());
    let mut found = None;
    for member in archive.entries().map_err(damaged)? {
        let member = member.map_err(damaged)?;
        if !member.header().entry_type().is_file() {
            continue;
        }
        let path = member.path().map_err(damaged)?;
        if role_of(&path) == Some(role) {
            found = Some(member.size());
            break;
        }
        names.extend((names.len() < NAMES_SHOWN).then(|| path.display().to_string()));
    }
    Ok(found
        .map(|size| Box::new(TarMember(archive.into_inner().take(size))) as Input<'_>)
        .ok_or(names))
}

pub(crate) fn matrix_in_tar(input: Input<'_>) -> Result<Input<'_>> {
    find_in_tar(input, Role::Matrix)?.map_err(|names| {
        let problem = format!("this tar archive has no NAME/NAME.mtx, NAME/NAME.rb or NAME/out.NAME; extract the matrix from it. It starts with {names:?}");
        Error::new(ErrorKind::Format, problem)
    })
}

/// What a zip archive holds.
pub(crate) enum Unzipped {
    /// NumPy's arrays, by their names without `.npy`.
    Arrays(BTreeMap<String, Vec<u8>>),
    Files {
        matrix: Vec<u8>,
        rhs: Option<Vec<u8>>,
    },
}

/// Whether an archive's member is a folder, a description, or something that an archiver has added.
fn is_incidental(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    file.is_empty()
        || name.starts_with("__MACOSX/")
        || [".", "readme", "license", "licence"].iter().any(|start| file.starts_with(start))
}

pub(crate) fn unzip(bytes: &[u8]) -> Result<Unzipped> {
    let damaged = |error: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Format, format!("the zip archive cannot be unpacked: {error}"))
    };
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&error))?;
    let mut members = Vec::new();
    for k in 0..archive.len() {
        let member = archive.by_index_raw(k).map_err(|error| damaged(&error))?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        members.extend(
            (name.ends_with(".npy") && !name.contains('/') || !is_incidental(&name))
                .then_some((k, name)),
        );
    }
    let mut unpacked = 0u64;
    let mut unpack = |(k, name): &(usize, String)| -> Result<Vec<u8>> {
        let member = archive.by_index(*k).map_err(|error| damaged(&error))?;
        let size = member.size();
        unpacked = unpacked.saturating_add(size);
        ensure_modest_expansion(bytes.len() as u64, unpacked)?;
        // Reading past the end checks the sum.
        let content = read_all(member.take(size + 1))?;
        ensure!(
            content.len() as u64 == size,
            Format,
            "the zip archive is damaged: {name:?} does not have its size"
        );
        Ok(content)
    };
    if !members.is_empty() && members.iter().all(|(_, name)| name.ends_with(".npy")) {
        let arrays = members
            .iter()
            .map(|member| Ok((member.1.trim_end_matches(".npy").to_owned(), unpack(member)?)));
        return arrays.collect::<Result<_>>().map(Unzipped::Arrays);
    }
    let with_role = |role| members.iter().find(|(_, name)| role_of(Path::new(name)) == Some(role));
    let Some(matrix) = with_role(Role::Matrix).or(members.first().filter(|_| members.len() == 1))
    else {
        let names: Vec<_> = members.iter().map(|(_, name)| name).collect();
        ensure!(
            !names.iter().any(|name| name.starts_with("xl/") || *name == "content.xml"),
            Format,
            "a spreadsheet's own format cannot be read; save the sheet as CSV"
        );
        let shown = &names[..names.len().min(NAMES_SHOWN)];
        bail!(
            Format,
            "this zip archive has {} files, and no NAME/NAME.mtx; unpack the matrix first. It starts with {shown:?}",
            names.len()
        )
    };
    let rhs = with_role(Role::RightHandSide).filter(|rhs| rhs.0 != matrix.0);
    Ok(Unzipped::Files { matrix: unpack(matrix)?, rhs: rhs.map(unpack).transpose()? })
}
