//! Choosing who runs a kernel.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt::{self, Write};
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

use super::Backend;
use super::vendor::{Library, Operation, Route};
use crate::{Error, ErrorKind, Result, bail};

/// What every kernel family has in common.
pub trait Provider: Send + Sync + 'static {
    /// The name by which users know the provider, such as `native`.
    fn name(&self) -> &'static str;
}

/// Why a provider did not deliver.
#[derive(Debug)]
pub enum Refusal {
    /// The provider has no routine for this kind of call, and has written nothing. The next
    /// provider is asked, whatever the policy.
    Absent(&'static str),
    /// The provider has the routine, cannot take these operands, and has written nothing. The next
    /// provider is asked, unless this one is required.
    Declined(&'static str),
    /// The provider tried and failed. The error goes to the caller, and no other provider is asked.
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Refusal {
    /// The error of a failure, or else whatever `instead` gives.
    pub fn or_try<R>(self, instead: impl FnOnce() -> Result<R>) -> Result<R> {
        match self {
            Self::Absent(_) | Self::Declined(_) => instead(),
            Self::Failed(error) => Err(error),
        }
    }
}

/// The result of asking one provider.
pub type Outcome<R> = Result<R, Refusal>;

/// A space's providers, keyed by the type of their family, such as `dyn Blas1<f64>`. Any crate can
/// define a family.
#[derive(Clone, Default)]
pub struct Providers {
    families: HashMap<TypeId, Vec<Registered>, BuildHasherDefault<Unmixed>>,
}

/// A provider with its family erased, so that the code that keeps and asks providers is compiled
/// once.
#[derive(Clone)]
struct Registered {
    name: &'static str,
    /// An `Arc<F>`, for the family `F` under which it is kept.
    provider: Arc<dyn Any + Send + Sync>,
}

impl Registered {
    fn new<F: Provider + ?Sized>(provider: Arc<F>) -> Self {
        Self { name: provider.name(), provider: Arc::new(provider) }
    }

    #[inline]
    fn as_family<F: Provider + ?Sized>(&self) -> &F {
        self.provider.downcast_ref::<Arc<F>>().expect("a provider is kept under its own family")
    }
}

/// A `TypeId` is a hash already.
#[derive(Default)]
struct Unmixed(u64);

impl Hasher for Unmixed {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| hash.rotate_left(8) ^ u64::from(byte));
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

impl Providers {
    /// Adds a provider that is asked after those already present.
    pub fn push_back<F: Provider + ?Sized>(&mut self, provider: Arc<F>) {
        self.insert(TypeId::of::<F>(), usize::MAX, Registered::new(provider));
    }

    /// Adds a provider that is asked before those already present.
    pub fn push_front<F: Provider + ?Sized>(&mut self, provider: Arc<F>) {
        self.insert(TypeId::of::<F>(), 0, Registered::new(provider));
    }

    /// Adds the providers of other families than those already present.
    pub fn append(&mut self, other: Self) {
        debug_assert!(other.families.keys().all(|family| !self.families.contains_key(family)));
        self.families.extend(other.families);
    }

    /// The providers of one family, in the order in which they are asked.
    #[inline]
    pub fn of<F: Provider + ?Sized>(&self) -> impl Iterator<Item = &F> {
        self.list(TypeId::of::<F>()).iter().map(Registered::as_family)
    }

    #[inline]
    fn list(&self, family: TypeId) -> &[Registered] {
        self.families.get(&family).map_or(&[], Vec::as_slice)
    }

    /// Inserts at `place`, or at the end if there are fewer.
    fn insert(&mut self, family: TypeId, place: usize, provider: Registered) {
        let list = self.families.entry(family).or_default();
        list.insert(place.min(list.len()), provider);
    }
}

impl fmt::Debug for Providers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Providers").finish_non_exhaustive()
    }
}

impl Backend {
    /// Offers a call to each provider of family `F` until one takes it.
    ///
    /// # Safety
    ///
    /// `call` must pass operands that meet the family's contract, in this backend's memory.
    /// Providers check nothing, and a device's write wherever they are told.
    #[inline]
    pub unsafe fn offer<F: Provider + ?Sized, R>(
        &self,
        operation: &'static str,
        call: impl FnMut(&F) -> Outcome<R>,
    ) -> Result<R> {
        self.dispatch(Route::NativeOnly(operation), call)
    }

    /// [`Self::offer`] for this crate's operations, which are the ones that check their operands.
    #[inline]
    pub(crate) fn dispatch<F: Provider + ?Sized, R>(
        &self,
        route: impl Into<Route>,
        call: impl FnMut(&F) -> Outcome<R>,
    ) -> Result<R> {
        Ok(self.answer(route.into(), call, true)?.expect("an error says that nobody took the call"))
    }

    /// [`Self::dispatch`] for an operation that core can also do by itself. It gives `None` if no
    /// provider takes the call.
    #[inline]
    pub(crate) fn try_dispatch<F: Provider + ?Sized, R>(
        &self,
        route: impl Into<Route>,
        call: impl FnMut(&F) -> Outcome<R>,
    ) -> Result<Option<R>> {
        self.answer(route.into(), call, false)
    }

    /// Whether a vendor's library would be asked first.
    pub(crate) fn prefers_vendor(&self, operation: Operation) -> Result<bool> {
        self.libraries.iter().try_fold(false, |found, library| {
            Ok(found || library.providers(self, operation)?.is_some())
        })
    }

    #[inline]
    fn answer<F: Provider + ?Sized, R>(
        &self,
        route: Route,
        mut call: impl FnMut(&F) -> Outcome<R>,
        is_needed: bool,
    ) -> Result<Option<R>> {
        let mut result = None;
        let mut keeping = |provider: &Registered| {
            result = Some(call(provider.as_family())?);
            Ok(())
        };
        self.ask_in_turn(TypeId::of::<F>(), route, &mut keeping, is_needed)?;
        Ok(result)
    }

    /// Stops at the first provider that takes the call.
    fn ask_in_turn(
        &self,
        family: TypeId,
        route: Route,
        call: &mut dyn FnMut(&Registered) -> Outcome<()>,
        is_needed: bool,
    ) -> Result<()> {
        // A vendor's library often declines in favour of the native kernel, so that must not
        // allocate.
        let mut declines = [None; 4];
        let operation = route.name();
        // No two of a space's libraries have the same operation.
        let mut vendor = None;
        if let Route::VendorFirst(routed) = route {
            for library in &self.libraries {
                if let Some(providers) = library.providers(self, routed)? {
                    vendor =
                        providers.list(family).first().map(|provider| (provider, Some(library)));
                }
            }
        }
        let natives = self.providers.list(family).iter().map(|provider| (provider, None));
        for (turn, (provider, library)) in vendor.into_iter().chain(natives).enumerate() {
            match self.observe(operation, provider.name, || call(provider)) {
                Ok(()) => {
                    library.into_iter().for_each(Library::note_use);
                    return Ok(());
                }
                Err(Refusal::Failed(error)) => return Err(error),
                Err(Refusal::Declined(reason)) if library.is_some_and(Library::is_required) => {
                    bail!(
                        Unsupported,
                        "{operation}: {} is required, and declined: {reason}",
                        provider.name
                    )
                }
                Err(Refusal::Absent(reason) | Refusal::Declined(reason)) => {
                    declines[turn.min(declines.len() - 1)] = Some((provider.name, reason));
                }
            }
        }
        if is_needed { Err(self.nobody_accepted(operation, &declines)) } else { Ok(()) }
    }

    #[cold]
    fn nobody_accepted(&self, operation: &str, declines: &[Option<(&str, &str)>]) -> Error {
        let mut message = format!("{operation}: no provider on {} can run it", self.name);
        for (provider, reason) in declines.iter().flatten() {
            // Writing to a `String` cannot fail.
            let _ = write!(message, "; {provider} declined: {reason}");
        }
        Error::new(ErrorKind::Unsupported, message)
    }
}
