//! Loading oneMKL, choosing its layers, and lending it threads.

use std::ffi::{c_char, c_int};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use krylith_core::Result;
use krylith_core::backend::ThreadTeam;
use krylith_discovery::components::ONEMKL;
use krylith_discovery::{Component, Found, Library, Version};

const INTERFACE_LP64: c_int = 0;
const INTERFACE_ILP64: c_int = 1;
const THREADING_INTEL: c_int = 0;
const THREADING_SEQUENTIAL: c_int = 1;

type Setter = unsafe extern "C" fn(c_int) -> c_int;

/// `MKLVersion`. Before 2025 it lacks the fourth number, whose place is then padding.
#[repr(C)]
#[derive(Default)]
struct MklVersion {
    numbers: [c_int; 4],
    _texts: [*const c_char; 4],
}

pub(crate) struct Runtime {
    pub(crate) library: Library,
    pub(crate) found: Found,
    /// Whether the names with no `_64` take 32-bit integers. The program may have chosen otherwise
    /// before.
    pub(crate) has_narrow_integers: bool,
    set_local_threads: Setter,
}

/// Chooses the layers, which must come before any other call, and returns the interface in force.
///
/// Left to itself, oneMKL follows the environment into 64-bit integers, and ends the process if the
/// library for its threads is out of reach.
fn choose_layers(library: &Library) -> Result<c_int> {
    let is_sequential = std::env::var("MKL_THREADING_LAYER")
        .is_ok_and(|layer| layer.eq_ignore_ascii_case("sequential"));
    let openmp = ["libiomp5.so", "../../../compiler/latest/lib/libiomp5.so", "libiomp5md.dll"];
    let has_threads = !is_sequential && openmp.iter().any(|path| library.neighbour(path).is_some());
    // SAFETY: mkl_service.h declares these signatures. A layer that is already in force stays.
    unsafe {
        let layer = if has_threads { THREADING_INTEL } else { THREADING_SEQUENTIAL };
        library.function::<Setter>("MKL_Set_Threading_Layer")?(layer);
        Ok(library.function::<Setter>("MKL_Set_Interface_Layer")?(INTERFACE_LP64))
    }
}

fn version(library: &Library) -> Result<Version> {
    choose_layers(library)?;
    let mut version = MklVersion::default();
    // SAFETY: mkl_service.h declares this signature.
    unsafe {
        library.function::<unsafe extern "C" fn(*mut MklVersion)>("MKL_Get_Version")?(&mut version)
    };
    // Releases count by the year and the update.
    Ok(Version(version.numbers[0] as u32, version.numbers[2] as u32))
}

impl Runtime {
    pub(crate) fn load() -> Result<&'static Self> {
        Self::load_as(ONEMKL)
    }

    /// `component` is the host's library, with the remedy that suits the caller.
    pub(crate) fn load_as(component: &Component) -> Result<&'static Self> {
        static LOADED: OnceLock<Runtime> = OnceLock::new();
        // oneMKL's first calls must not race each other.
        static LOADING: Mutex<()> = Mutex::new(());
        let _loading = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(loaded) = LOADED.get() {
            return Ok(loaded);
        }
        let (library, found) = component.load(version, |library, _| Ok(library))?;
        let has_narrow_integers = choose_layers(&library)? & INTERFACE_ILP64 == 0;
        // SAFETY: mkl_service.h declares this signature.
        let set_local_threads = unsafe { library.function("MKL_Set_Num_Threads_Local")? };
        Ok(LOADED.get_or_init(|| Self { library, found, has_narrow_integers, set_local_threads }))
    }
}

/// oneMKL, for one space.
#[derive(Clone)]
pub(crate) struct Mkl {
    pub(crate) runtime: &'static Runtime,
    team: Arc<dyn ThreadTeam>,
}

impl Mkl {
    pub(crate) fn new(runtime: &'static Runtime, team: Arc<dyn ThreadTeam>) -> Self {
        Self { runtime, team }
    }

    pub(crate) fn team(&self) -> &(dyn ThreadTeam + 'static) {
        &*self.team
    }

    /// The space's number of threads, or one on a worker of rayon's, each of which would otherwise
    /// start as many of its own.
    pub(crate) fn threads(&self) -> usize {
        if rayon::current_thread_index().is_some() { 1 } else { self.team.width() }
    }

    /// Makes a call with that number of threads.
    pub(crate) fn threaded<R>(&self, call: impl FnOnce() -> R) -> R {
        self.with_threads(self.threads(), call)
    }

    pub(crate) fn with_threads<R>(&self, threads: usize, call: impl FnOnce() -> R) -> R {
        // SAFETY: any number is accepted, and the one returned restores the thread's setting.
        unsafe {
            let previous = (self.runtime.set_local_threads)(threads as c_int);
            let result = call();
            (self.runtime.set_local_threads)(previous);
            result
        }
    }
}
