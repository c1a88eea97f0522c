//! Choosing between krylith's kernels and the vendors' libraries.

use std::fmt;
use std::str::FromStr;

use strum::{IntoStaticStr, VariantArray};

use crate::{Error, Result, bail};

/// A vendor's library. It parses from, and displays as, its lower-case name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Vendor {
    /// NVIDIA's BLAS, on `cuda`.
    Cublas,
    /// NVIDIA's sparse library, on `cuda`.
    Cusparse,
    /// NVIDIA's dense factorisations, on `cuda`.
    Cusolver,
    /// AMD's BLAS, on `hip`.
    Rocblas,
    /// AMD's sparse library, on `hip`.
    Rocsparse,
    /// AMD's dense factorisations, on `hip`.
    Rocsolver,
    /// Intel's BLAS, LAPACK, sparse library and PARDISO, on `mkl` and `sycl`.
    Onemkl,
    /// The system's BLAS, on `cblas`.
    Cblas,
    /// NVIDIA's sparse direct solver, on `cuda`. It is no part of the CUDA toolkit, so a general
    /// policy of `require` only prefers it.
    Cudss,
}

impl Vendor {
    /// Every library.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The lower-case name, such as `cusparse`, which is also its provider's.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// When a vendor's library runs the operations that it has. Those that it lacks are always native.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Policy {
    /// Where a fixed table says so: wherever its results repeat, and the native kernel has not been
    /// measured to be as fast.
    #[default]
    Auto,
    /// Wherever it can, and otherwise the native kernel.
    Prefer,
    /// Always. It is an error if the library is missing, fails its self-check, or refuses a call.
    Require,
    /// Never. The library is not loaded.
    Off,
}

impl Policy {
    const ALL: &[Self] = Self::VARIANTS;

    /// The lower-case name.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A [`Policy`] for a whole space, with exceptions for single libraries.
///
/// As text it is a list such as `prefer`, `cusparse=require` or `off,cublas=prefer,unrepeatable`.
///
/// ```
/// use krylith::{Policy, Vendor, Vendors};
///
/// let vendors = Vendors::all(Policy::Off).with(Vendor::Cusparse, Policy::Require);
/// assert_eq!(vendors, "off,cusparse=require".parse()?);
/// assert_eq!(vendors.policy(Vendor::Cublas), Policy::Off);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Vendors {
    general: Policy,
    exceptions: [Option<Policy>; Vendor::ALL.len()],
    may_vary: bool,
}

const VARIABLE: &str = "KRYLITH_VENDOR";
const UNREPEATABLE: &str = "unrepeatable";

impl Vendors {
    /// One policy for every library.
    pub fn all(policy: Policy) -> Self {
        Self { general: policy, ..Self::default() }
    }

    /// What `KRYLITH_VENDOR` says, or `auto` if it is not set.
    pub fn from_environment() -> Result<Self> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        text.to_string_lossy().parse().map_err(|error: Error| error.within(VARIABLE))
    }

    /// Makes an exception for one library. A space that cannot have that library ignores it.
    pub fn with(mut self, vendor: Vendor, policy: Policy) -> Self {
        self.exceptions[vendor as usize] = Some(policy);
        self
    }

    /// Lets libraries use their fastest algorithms, whose results may differ from run to run.
    pub fn unrepeatable(self) -> Self {
        Self { may_vary: true, ..self }
    }

    /// The policy for one library.
    pub fn policy(&self, vendor: Vendor) -> Policy {
        self.exceptions[vendor as usize].unwrap_or(match (vendor, self.general) {
            (Vendor::Cudss, Policy::Require) => Policy::Prefer,
            (_, general) => general,
        })
    }

    /// The policy for libraries that have no exception.
    pub fn general(&self) -> Policy {
        self.general
    }

    /// Whether [`unrepeatable`](Self::unrepeatable) was asked for.
    pub fn may_vary(&self) -> bool {
        self.may_vary
    }
}

fn parse<T: Copy>(text: &str, what: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T> {
    if let Some(&found) = all.iter().find(|&&each| name(each).eq_ignore_ascii_case(text.trim())) {
        return Ok(found);
    }
    let names: Vec<_> = all.iter().copied().map(name).collect();
    bail!(InvalidArgument, "{text:?} is not {what}; use {}", names.join(", "))
}

impl FromStr for Vendor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The space is called `mkl`, so people will call the library that too.
        let text = if text.trim().eq_ignore_ascii_case("mkl") { Self::Onemkl.name() } else { text };
        parse(text, "a vendor's library", Self::ALL, Self::name)
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text, "a policy", Self::ALL, Self::name)
    }
}

impl FromStr for Vendors {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut vendors = Self::default();
        let mut general = None;
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (slot, policy) = match item.split_once('=') {
                Some((vendor, policy)) => {
                    (&mut vendors.exceptions[vendor.parse::<Vendor>()? as usize], policy)
                }
                None if item.eq_ignore_ascii_case(UNREPEATABLE) => {
                    vendors.may_vary = true;
                    continue;
                }
                None if item.parse::<Vendor>().is_ok() => {
                    bail!(InvalidArgument, "{item:?} needs a policy, as in {item}=prefer")
                }
                None => (&mut general, item),
            };
            let policy = policy.parse()?;
            if let Some(earlier) = slot.replace(policy).filter(|&earlier| earlier != policy) {
                bail!(InvalidArgument, "{item:?} contradicts the {earlier} before it");
            }
        }
        Ok(Self { general: general.unwrap_or_default(), ..vendors })
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Vendors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.general)?;
        for &vendor in Vendor::ALL {
            self.exceptions[vendor as usize]
                .map_or(Ok(()), |policy| write!(f, ",{vendor}={policy}"))?;
        }
        if self.may_vary { write!(f, ",{UNREPEATABLE}") } else { Ok(()) }
    }
}

#[test]
fn lists_are_parsed_in_any_order_and_contradictions_are_refused() -> Result<()> {
    let vendors: Vendors = " MKL = off, unrepeatable ,prefer,".parse()?;
    assert_eq!(
        vendors,
        Vendors::all(Policy::Prefer).with(Vendor::Onemkl, Policy::Off).unrepeatable()
    );
    assert_eq!(
        (vendors.to_string().parse::<Vendors>()?, "".parse::<Vendors>()?),
        (vendors, Vendors::default())
    );
    for (text, words) in [
        ("on", "auto, prefer, require, off"),
        ("cudnn=off", "cublas, cusparse"),
        ("cublas=", "not a policy"),
        ("cublas", "cublas=prefer"),
        ("off,require", "contradicts"),
        ("cublas=off,cublas=auto", "contradicts"),
    ] {
        assert!(
            text.parse::<Vendors>().is_err_and(|error| error.to_string().contains(words)),
            "{text}"
        );
    }
    Ok(())
}
