//! Building a shim with the machine's C++ compiler, keeping it in the kernel cache, and loading it.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::{OsString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{env, fs, io};

use krylith_core::{Error, ErrorKind, Result, bail, ensure};
use krylith_discovery::{Library, text_at};
use krylith_gpu::Cache;

/// Joins files of `shim/` into one translation unit, after the one that all need.
macro_rules! shim_source {
    (@all $($file:literal),*) => {
        concat!($("#line 1 \"", $file, "\"\n", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shim/", $file))),*)
    };
    ($($file:literal),*) => { shim_source!(@all "boundary.hpp", $($file),*) };
}
pub(super) use shim_source;

/// A shim does next to no work of its own, and optimising SYCL's headers would triple the wait.
/// Every symbol is bound at once, so that a shim which does not fit the libraries fails to load.
const OPTIONS: &[&str] = &[
    "-std=c++17",
    "-O0",
    "-w",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-s",
    "-Wl,-z,now,--no-as-needed",
];

/// A header that a shim includes, and what to install for it.
pub(super) struct Header<'a> {
    pub(super) name: &'static str,
    /// The library whose installation should have it.
    pub(super) beside: &'a Path,
    pub(super) remedy: &'static str,
}

/// A library with a C interface over one of C++.
pub(super) struct Shim<'a> {
    pub(super) name: &'static str,
    pub(super) source: &'static str,
    pub(super) headers: &'a [Header<'a>],
    /// What it is linked to.
    pub(super) libraries: &'a [PathBuf],
    /// Where it finds those of them that are not loaded before it.
    pub(super) search_path: Option<&'a Path>,
    /// The kind of error when it cannot be had.
    pub(super) absence: ErrorKind,
}

impl Header<'_> {
    fn folder(&self) -> Option<PathBuf> {
        // The libraries are in `lib`, or in `lib/intel64`.
        let roots = self.beside.ancestors().skip(2).take(2);
        roots.map(|root| root.join("include")).find(|folder| folder.join(self.name).is_file())
    }
}

/// The C++ compilers to try, each as a program and its first arguments.
fn compilers() -> Vec<Vec<OsString>> {
    match env::var_os("CXX").filter(|chosen| !chosen.to_string_lossy().trim().is_empty()) {
        Some(path) if Path::new(&path).is_file() => vec![vec![path]],
        Some(words) => {
            vec![words.to_string_lossy().split_whitespace().map(OsString::from).collect()]
        }
        None => ["c++", "g++", "clang++", "icpx"].map(|name| vec![name.into()]).into(),
    }
}

impl Shim<'_> {
    /// Loads it from the cache, or else builds it, and gives it to `bind`.
    ///
    /// # Safety
    ///
    /// The libraries must be those that the source was written for.
    pub(super) unsafe fn load<T>(&self, bind: impl Fn(&Library) -> Result<T>) -> Result<T> {
        let cache = Cache::from_environment();
        let linking = self.linking();
        let key = [&linking, self.source];
        // SAFETY: the code is the compiler's, directly or by way of a checksum.
        let load =
            |code: &[u8]| bind(&unsafe { Library::from_bytes(self.name, code, self.absence) }?);
        let cached = cache.as_ref().and_then(|cache| cache.load_library(self.name, key));
        // One that another machine built may need newer libraries than this one has.
        if let Some(Ok(bound)) = cached.map(|code| load(&code)) {
            return Ok(bound);
        }
        let code = self.build_unless_it_has_failed()?;
        let bound = load(&code)?;
        if let Some(cache) = cache
            && let Err(error) = cache.store_library(self.name, key, &code)
        {
            let name = self.name;
            let folder = cache.folder().display();
            tracing::warn!(target: "krylith", "every run must build {name} again, since {folder} cannot be written: {error}");
        }
        Ok(bound)
    }

    /// A compiler may take seconds to fail, and a search for a space asks several times.
    fn build_unless_it_has_failed(&self) -> Result<Vec<u8>> {
        static FAILURES: Mutex<BTreeMap<&str, Error>> = Mutex::new(BTreeMap::new());
        let mut failures = FAILURES.lock().unwrap_or_else(PoisonError::into_inner);
        let failure = match failures.entry(self.name) {
            Entry::Occupied(earlier) => earlier.into_mut(),
            Entry::Vacant(place) => match self.build() {
                Ok(code) => return Ok(code),
                Err(error) => place.insert(error),
            },
        };
        Err(Error::new(failure.kind(), failure.to_string()))
    }

    /// All that the built library depends on, but for its source.
    fn linking(&self) -> String {
        let names: Vec<_> = self.libraries.iter().map(|path| path.file_name()).collect();
        format!("{OPTIONS:?} {names:?} {:?}", self.search_path)
    }

    fn build(&self) -> Result<Vec<u8>> {
        let mut arguments: Vec<OsString> = OPTIONS.iter().map(OsString::from).collect();
        for header @ Header { name, beside, remedy } in self.headers {
            let Some(folder) = header.folder() else {
                let message =
                    format!("{} has no include/{name} beside it; {remedy}", beside.display());
                return Err(Error::new(self.absence, message));
            };
            arguments.extend(["-isystem".into(), folder.into()]);
        }
        let within =
            |error: io::Error| Error::from(error).within(format_args!("building {}", self.name));
        let folder = tempfile::tempdir().map_err(within)?;
        let (source, output) = (folder.path().join("shim.cpp"), folder.path().join("shim.so"));
        fs::write(&source, self.source).map_err(within)?;
        arguments.extend([source.into(), "-o".into(), output.clone().into()]);
        arguments.extend(self.libraries.iter().map(OsString::from).chain(["-ldl".into()]));
        if let Some(path) = self.search_path {
            arguments.extend(["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), path.into()]);
        }
        self.run_compiler(&arguments)?;
        fs::read(output).map_err(|error| {
            let message = format!("the C++ compiler wrote no {} ({error}); check CXX", self.name);
            Error::new(ErrorKind::MissingCompiler, message)
        })
    }

    fn run_compiler(&self, arguments: &[OsString]) -> Result<()> {
        let mut failures = Vec::new();
        for words in compilers() {
            let program = words[0].display();
            let name = self.name;
            match Command::new(&words[0])
                .args(&words[1..])
                .args(arguments)
                .stdin(Stdio::null())
                .output()
            {
                Ok(Output { status, stderr, .. }) => {
                    let log = String::from_utf8_lossy(&stderr);
                    let errors: Vec<_> =
                        log.lines().filter(|line| line.contains("error")).take(3).collect();
                    ensure!(
                        status.success(),
                        MissingCompiler,
                        "{program} cannot build {name} ({status}), which needs C++17 and oneAPI 2025.3 or later: {}",
                        if errors.is_empty() { log.trim().to_owned() } else { errors.join("; ") }
                    );
                    return Ok(());
                }
                Err(error) => failures.push(format!("{program}: {error}")),
            }
        }
        bail!(
            MissingCompiler,
            "{} is not in the kernel cache, and no C++ compiler can be run to build it; install g++, or name one in CXX ({})",
            self.name,
            failures.join("; ")
        )
    }
}

/// Gives the message of the calling thread's last failure in a shim.
pub(super) type LastMessage = unsafe extern "C" fn() -> *const c_char;

/// The error of a `Status` of `boundary.hpp`, where `failure` is the kind of one that is not told
/// apart.
pub(super) fn error(
    last_message: LastMessage,
    call: &str,
    status: c_int,
    failure: ErrorKind,
) -> Error {
    let kind = match status {
        2 => ErrorKind::OutOfMemory,
        3 => ErrorKind::Unsupported,
        _ => failure,
    };
    // SAFETY: the text stays until this thread's next failure.
    let message = unsafe { text_at(last_message()) };
    Error::new(kind, format!("{}: {}", call.trim_start_matches("krylith_"), message.trim()))
}
