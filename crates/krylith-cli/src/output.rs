//! What the command prints, and where it may write.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use krylith::io::{FileFormat, Storage, Writer};
use krylith::{Error, ErrorKind, Result};
use tracing::Level;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::input::is_standard_stream;

static IS_SILENT: AtomicBool = AtomicBool::new(false);
/// Whether a file goes to standard output, so that results go to standard error.
static IS_OUTPUT_TAKEN: AtomicBool = AtomicBool::new(false);

/// Leaves notes and errors to another process from now on.
#[cfg(feature = "mpi")]
pub(crate) fn fall_silent() {
    IS_SILENT.store(true, Ordering::Relaxed);
}

/// Prints a line of the result. A reader that has gone away is not a failure.
pub(crate) fn print(line: impl Display) -> Result<()> {
    if IS_OUTPUT_TAKEN.load(Ordering::Relaxed) {
        aside(line);
        return Ok(());
    }
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::Io, format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Whether a file could not be written only because its reader has gone away, as `head` does.
pub(crate) fn is_broken_pipe(error: &Error) -> bool {
    let cause =
        std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints one JSON object. A number that is not finite becomes `null`.
pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value).map_err(Error::external)?)
}

/// Prints labelled values in two columns.
pub(crate) fn print_table(rows: &[(&str, String)]) -> Result<()> {
    let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    rows.iter().try_for_each(|(label, value)| print(format_args!("{label:width$}  {value}")))
}

/// Says something beside the result.
pub(crate) fn note(text: impl Display) {
    aside(format_args!("note: {text}"));
}

/// Prints beside the result, on standard error. If that is closed there is nobody to tell.
pub(crate) fn aside(text: impl Display) {
    if !IS_SILENT.load(Ordering::Relaxed) {
        // One write, so that mpirun puts nothing in the middle of it.
        let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
    }
}

/// Prints the library's warnings on standard error, and with `every_call` its spans too.
pub(crate) fn show_traces(every_call: bool) {
    let (level, spans) =
        if every_call { (Level::DEBUG, FmtSpan::CLOSE) } else { (Level::WARN, FmtSpan::NONE) };
    let printer = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_span_events(spans)
        .with_writer(io::stderr);
    printer.with_ansi(false).with_target(false).without_time().log_internal_errors(false).init();
}

pub(crate) fn error(error: &Error) {
    aside(format_args!("error: {error}"));
    if error.kind() == ErrorKind::Limit {
        note("if the size is meant, allow it with --size-limit");
    }
}

/// The extension that names the format, in lower case and before any `.gz`.
fn format_extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    name.rsplit_once('.').map(|(_, extension)| extension.into()).unwrap_or_default()
}

/// Where an output of this name is written.
pub(crate) fn destination(path: &Path) -> &Path {
    if is_standard_stream(path) { Path::new("/dev/stdout") } else { path }
}

/// Refuses, before any work is done, a path that cannot become a file. One output may be `-`, and
/// then has standard output to itself.
pub(crate) fn reserve(path: &Path) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let problem = match folder {
        _ if is_standard_stream(path) => match IS_OUTPUT_TAKEN.swap(true, Ordering::Relaxed) {
            true => "only one file can go to standard output".into(),
            false => return Ok(()),
        },
        _ if path.is_dir() => "it is a folder".into(),
        Some(folder) if !folder.is_dir() => format!("there is no folder {}", folder.display()),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Io, format!("{}: cannot write: {problem}", path.display())))
}

/// [`reserve`] for a sparse or a dense matrix, whose name must not promise a format that cannot be
/// written.
pub(crate) fn ensure_matrix_path(writer: &Writer, path: &Path, storage: Storage) -> Result<()> {
    const OTHER_FORMATS: [&str; 12] =
        ["rsa", "mat", "h5", "xlsx", "json", "svg", "tar", "tgz", "zip", "bz2", "xz", "zst"];
    if OTHER_FORMATS.contains(&&*format_extension(path))
        && writer.file_format_for(path, storage)? == FileFormat::MatrixMarket
    {
        return Err(unknown_format(path));
    }
    writer.file_format_for(path, storage).and(reserve(path))
}

/// [`reserve`] for a picture, whose name must not promise another format.
pub(crate) fn ensure_svg_path(path: &Path) -> Result<()> {
    if !matches!(&*format_extension(path), "svg" | "") {
        let problem = "pictures are SVG, so use a name that ends in .svg";
        return Err(Error::new(ErrorKind::InvalidArgument, problem).within(path.display()));
    }
    reserve(path)
}

/// Refuses an output that would replace one of the command's `other` files.
pub(crate) fn ensure_spares(output: Option<&Path>, others: &[Option<&Path>]) -> Result<()> {
    let place = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    // A device or a pipe is not replaced.
    let Some(output) =
        output.filter(|path| !is_standard_stream(path) && (path.is_file() || !path.exists()))
    else {
        return Ok(());
    };
    if others.iter().flatten().any(|other| place(other) == place(output)) {
        let problem = "this would replace another of the command's files; use another name";
        return Err(Error::new(ErrorKind::InvalidArgument, problem).within(output.display()));
    }
    Ok(())
}

pub(crate) fn unknown_format(path: &Path) -> Error {
    let problem = "the extension names no format that can be written; use .mtx, .npz, .npy, .csv, .tsv, .petsc or .rb, perhaps with .gz, or give --to";
    Error::new(ErrorKind::InvalidArgument, problem).within(path.display())
}
