//! What all streams of one device share: the driver, the loaded modules and the pool.

use std::any::TypeId;
use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use krylith_core::backend::{EntryPoint, Module, ThreadTeam, Work};
use krylith_core::{Error, ErrorKind, Result};

use crate::pinned::PinnedRanges;
use crate::pool::Pool;
use crate::{Cache, Compiler, Driver, Handle, Platform, Target, compile};

pub(crate) struct Device {
    /// The name that selects it, such as `cuda:0`.
    pub(crate) name: String,
    pub(crate) number: usize,
    pub(crate) driver: Box<dyn Driver>,
    pub(crate) pool: Pool,
    pub(crate) pinned: PinnedRanges,
    compiler: fn() -> Result<&'static dyn Compiler>,
    pub(crate) target: Target,
    cache: Option<Cache>,
    modules: RwLock<HashMap<TypeId, Loaded>>,
    /// A lock for each module, which is held while that is made. So threads do not repeat each
    /// other's work, and those that need other modules are not held up.
    loading: Mutex<HashMap<TypeId, Arc<Mutex<()>>>>,
}

struct Loaded {
    module: Handle,
    functions: Vec<Handle>,
    /// HIP keeps the address of this.
    _code: Vec<u8>,
}

impl Device {
    pub(crate) fn open<P: Platform>(number: usize) -> Result<Self> {
        let driver = P::open(number)?;
        Ok(Self {
            name: format!("{}:{number}", P::NAME),
            number,
            pool: Pool::new(driver.info().memory),
            pinned: PinnedRanges::default(),
            target: Target { warp: driver.info().warp, ..P::target(&driver.info().architecture) },
            driver,
            compiler: P::compiler,
            cache: Cache::from_environment(),
            modules: RwLock::default(),
            loading: Mutex::default(),
        })
    }

    /// A kernel's function, from memory, from the cache or from the compiler.
    pub(crate) fn function(&self, kernel: EntryPoint) -> Result<Handle> {
        let find = || {
            let modules = self.modules.read().unwrap_or_else(PoisonError::into_inner);
            modules.get(&kernel.key).map(|loaded| loaded.functions[kernel.index])
        };
        if let Some(function) = find() {
            return Ok(function);
        }
        let lock = {
            let mut locks = self.loading.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(locks.entry(kernel.key).or_default())
        };
        let _loading = lock.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(function) = find() {
            return Ok(function);
        }
        let loaded = self.obtain(&(kernel.module)()).map_err(|error| error.within(&self.name))?;
        let function = loaded.functions[kernel.index];
        self.modules.write().unwrap_or_else(PoisonError::into_inner).insert(kernel.key, loaded);
        Ok(function)
    }

    /// Compiles in parallel the modules that the cache lacks. A failure is left for the launch that
    /// needs the module.
    pub(crate) fn fill_cache(
        &self,
        modules: &[Module],
        team: &(dyn ThreadTeam + 'static),
        progress: &(dyn Fn(usize, usize) + Sync),
    ) {
        let Some(cache) = &self.cache else { return };
        let is_missing = |module: &&Module| cache.load(module, &self.target).is_none();
        let missing: Vec<_> = modules.iter().filter(is_missing).collect();
        let Some(Ok(compiler)) = (!missing.is_empty()).then(self.compiler) else { return };
        // This is `None` once the cache has refused an entry, which makes the rest useless.
        let done = Mutex::new(Some(0));
        let done = || done.lock().unwrap_or_else(PoisonError::into_inner);
        progress(0, missing.len());
        team.map(missing.iter(), Work(usize::MAX), |module| {
            if done().is_none() {
                return;
            }
            let compiled = compile(compiler, module, &self.target);
            let stored = compiled.map(|compiled| cache.store(module, &self.target, &compiled.code));
            let mut done = done();
            *done = done.filter(|_| !matches!(stored, Ok(Err(_)))).map(|count| count + 1);
            done.into_iter().for_each(|count| progress(count, missing.len()));
        });
    }

    fn obtain(&self, module: &Module) -> Result<Loaded> {
        let cached = self.cache.as_ref().and_then(|cache| cache.load(module, &self.target));
        let refusal = match cached.map(|code| self.load(module, code)) {
            // The code may come from a compiler that is newer than this driver.
            Some(Err(error)) if error.kind() != ErrorKind::OutOfMemory => Some(error),
            Some(outcome) => return outcome,
            None => None,
        };
        let compiled =
            (self.compiler)().and_then(|compiler| compile(compiler, module, &self.target));
        let compiled = compiled.map_err(|error| match refusal {
            Some(refusal) => {
                error.within(format_args!("the cached kernels did not load ({refusal})"))
            }
            None => error,
        })?;
        let loaded = self.load(module, compiled.code.clone())?;
        if let Some(cache) = &self.cache {
            // A cache that cannot be written only costs the next process a compilation.
            let _ = cache.store(module, &self.target, &compiled.code);
        }
        Ok(loaded)
    }

    fn load(&self, module: &Module, code: Vec<u8>) -> Result<Loaded> {
        // SAFETY: the code is a compiler's, directly or by way of a checksum.
        let load = || unsafe { self.driver.load_module(&code) };
        let handle = self.pool.making_room(&*self.driver, load)?;
        let function = |(entry, sizes): (&String, &Vec<usize>)| {
            let name = CString::new(entry.as_str()).map_err(Error::external)?;
            // SAFETY: the module is loaded.
            let find = || unsafe { self.driver.function(handle, &name, sizes) };
            self.pool.making_room(&*self.driver, find)
        };
        let functions = module
            .entries()
            .iter()
            .zip(module.parameter_sizes())
            .map(function)
            .collect::<Result<_>>();
        // SAFETY: none of its kernels has been launched.
        let unload = |_: &Error| _ = unsafe { self.driver.unload_module(handle) };
        let functions = functions.inspect_err(unload)?;
        Ok(Loaded { module: handle, functions, _code: code })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        for loaded in self.modules.get_mut().unwrap_or_else(PoisonError::into_inner).values() {
            // SAFETY: every stream held the device, and waited for its work before letting go.
            let _ = unsafe { self.driver.unload_module(loaded.module) };
        }
    }
}
