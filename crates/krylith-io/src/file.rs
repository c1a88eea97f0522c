//! Files as streams of bytes: the errors of reading, and writing that is all or nothing.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use krylith_core::{Error, ErrorKind, Result};

pub(crate) type Input<'a> = Box<dyn Read + Send + 'a>;

/// Tells damaged compressed data, which is bad content, from a failure of the system.
pub(crate) fn read_error(error: io::Error) -> Error {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    let error = match error.downcast::<Error>() {
        Ok(ours) => return ours,
        Err(error) => error,
    };
    let (kind, message) = match error.kind() {
        UnexpectedEof => (ErrorKind::Format, format!("the zip data is cut short: {error}")),
        InvalidData | InvalidInput => {
            (ErrorKind::Format, format!("the zip data is damaged: {error}"))
        }
        _ => (ErrorKind::Io, format!("cannot read: {error}")),
    };
    Error::new(kind, message).with_source(error)
}

/// All that is left of `input`, if there is memory for it.
pub(crate) fn read_all(input: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    read_into(&mut bytes, input).map(|()| bytes)
}

/// Appends all of `input` to `bytes`.
pub(crate) fn read_into(bytes: &mut Vec<u8>, mut input: impl Read) -> Result<()> {
    input.read_to_end(bytes).map(drop).map_err(|error| match error.kind() {
        io::ErrorKind::OutOfMemory => {
            Error::new(ErrorKind::OutOfMemory, "out of memory: the file does not fit")
        }
        _ => read_error(error),
    })
}

/// Makes `path` hold what `write` writes, compressed if its name ends in `.gz`.
///
/// The content goes to a temporary file beside `path`, which takes its place once it is complete
/// and on disk, so a failure leaves an existing file whole. Where Linux and the file system allow
/// it, that file has no name until then, so a signal leaves nothing behind. Permissions are kept
/// and symbolic links followed. A device, a pipe, or a file that the process has open as a
/// descriptor, such as `/dev/stdout`, is written directly.
pub fn replace_file(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    replace_with(path.as_ref(), Box::new(write))
}

type Contents<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

/// The body of [`replace_file`], which is not generic and so is compiled once.
fn replace_with(path: &Path, write: Contents<'_>) -> Result<()> {
    let compress = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let fill = |file: &File| {
        let mut output = BufWriter::new(file);
        if compress {
            let mut encoder = GzEncoder::new(&mut output, Compression::default());
            write(&mut encoder)?;
            encoder.finish()?;
        } else {
            write(&mut output)?;
        }
        output.flush()
    };
    replace(path, fill).map_err(|error| {
        Error::new(ErrorKind::Io, format!("{}: cannot write: {error}", path.display()))
            .with_source(error)
    })
}

fn replace(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    if let Some(stream) = standard_stream(path) {
        return fill(&stream);
    }
    if links(path).any(|link| link.starts_with("/dev/fd") || link.starts_with("/proc")) {
        return fill(&File::options().append(true).open(path)?);
    }
    // Opening it for writing changes nothing, and shows that we may.
    let existing = match File::options().write(true).open(path) {
        Ok(file) if !file.metadata()?.is_file() => return fill(&file),
        Ok(file) => Some(file.metadata()?.permissions()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let target = links(path).last().unwrap_or_default();
    let folder =
        target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let complete = |file: &File| {
        existing.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
        fill(file)?;
        file.sync_all()
    };
    let mut builder = tempfile::Builder::new();
    builder.prefix(".krylith-");
    let temporary = match unnamed::create(folder) {
        Some(file) => {
            complete(&file)?;
            builder.make_in(folder, |path| unnamed::link(&file, path))?.into_temp_path()
        }
        None => {
            let named = builder.make_in(folder, |path| File::create_new(path))?;
            complete(named.as_file())?;
            named.into_temp_path()
        }
    };
    temporary.persist(&target).map_err(|failure| failure.error)
}

/// Files that vanish with the process unless they are given a name.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    use super::{File, Path, io};

    /// `None` if the file system has no such files, or if `/proc` is not there to name them by.
    pub(super) fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = open(folder, flags, Mode::from_raw_mode(0o666)).ok()?;
        Path::new("/proc/self/fd").is_dir().then(|| file.into())
    }

    pub(super) fn link(file: &File, path: &Path) -> io::Result<()> {
        let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
        Ok(linkat(CWD, descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub(super) fn create(_: &Path) -> Option<File> {
        None
    }

    pub(super) fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// `path`, and each place that its chain of symbolic links leads to, whether or not anything is
/// there.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    const MAX_LINKS: usize = 64;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS)
}

/// Standard output or error, if `path` is the same file. Opened anew, it would have its own
/// position, and what the program prints would overwrite it.
#[cfg(unix)]
fn standard_stream(path: &Path) -> Option<File> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let identity = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|m| (m.dev(), m.ino()));
    let wanted = identity(path.metadata())?;
    let streams =
        [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    streams
        .into_iter()
        .flatten()
        .map(File::from)
        .find(|stream| identity(stream.metadata()) == Some(wanted))
}

#[cfg(not(unix))]
fn standard_stream(_: &Path) -> Option<File> {
    None
}
