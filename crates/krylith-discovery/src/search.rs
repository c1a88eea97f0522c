//! Looking for one component, and saying why it is not there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use krylith_core::{Error, ErrorKind, Result};

use crate::places::Places;
use crate::{Library, Version};

/// A shared library that krylith can use.
#[derive(Debug)]
pub struct Component {
    /// What people call it.
    pub title: &'static str,
    /// The space that uses it.
    pub space: &'static str,
    /// Its file names, the preferred one first.
    pub files: &'static [&'static str],
    /// The names of versions that are too old to be worth loading.
    pub(crate) outdated: &'static [(&'static str, Version)],
    /// The oldest version that will do.
    pub minimum: Version,
    pub(crate) places: &'static Places,
    /// The kind of error when it is not there. [`ErrorKind::MissingLibrary`] makes it optional.
    pub absence: ErrorKind,
    /// What to install.
    pub(crate) remedy: &'static str,
}

/// A component that was loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// Its file.
    pub path: PathBuf,
    /// Its version.
    pub version: Version,
}

/// What the search for a component came to.
pub type Finding = (&'static Component, Result<Found>);

/// What `slot` holds, after loading it if need be. A failure is not remembered, since its cause may
/// be mended.
pub fn once<T>(slot: &OnceLock<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    match slot.get() {
        Some(loaded) => Ok(loaded),
        None => load().map(|loaded| slot.get_or_init(|| loaded)),
    }
}

impl Component {
    /// Loads the first candidate that will do. `version` asks a candidate for its version, and
    /// `bind` makes what the caller needs of one that is new enough. An error from either moves on
    /// to the next.
    pub fn load<T>(
        &self,
        version: impl Fn(&Library) -> Result<Version>,
        bind: impl Fn(Library, Version) -> Result<T>,
    ) -> Result<(T, Found)> {
        let places = self.places.list();
        let (mut obstacles, mut tried) = (Vec::new(), HashSet::new());
        let candidates = |files: Vec<&'static str>| {
            let folders = places.iter().flat_map(|place| &place.folders);
            folders
                .flat_map(|folder| files.iter().map(|file| folder.join(file)))
                .collect::<Vec<_>>()
        };
        let too_old = |path: &Path, version| {
            format!(
                "{} is version {version}, and {} or later is needed",
                path.display(),
                self.minimum
            )
        };
        for candidate in candidates(self.files.to_vec()) {
            let library = match Library::open(&candidate, self.absence) {
                Ok(Some(library)) if tried.insert(library.path().to_owned()) => library,
                Ok(_) => continue,
                Err(reason) => {
                    obstacles.push(reason);
                    continue;
                }
            };
            let path = library.path().to_owned();
            let bound = version(&library).and_then(|version| match version >= self.minimum {
                true => Ok((bind(library, version)?, Found { path, version })),
                false => Err(Error::new(self.absence, too_old(&path, version))),
            });
            match bound {
                Ok(bound) => return Ok(bound),
                Err(error) => obstacles.push(error.to_string()),
            }
        }
        for &(file, version) in self.outdated {
            let old = candidates(vec![file])
                .iter()
                .find_map(|path| Library::open(path, self.absence).ok()?);
            obstacles.extend(old.map(|library| too_old(library.path(), version)));
        }

        obstacles.dedup();
        let verdict = match obstacles.is_empty() {
            true => "was not found".into(),
            false => format!("cannot be used: {}", obstacles.join("; ")),
        };
        let places: Vec<_> = places.iter().map(|place| place.description.as_str()).collect();
        let Self { title, remedy, .. } = self;
        let message = format!(
            "{title} {verdict}; {remedy}. Sought {} in {}",
            self.files.join(" or "),
            places.join(", ")
        );
        Err(Error::new(self.absence, message))
    }

    /// This component, for a caller who would have to install all of `whole` if it were missing.
    pub fn as_part_of(&self, whole: &Self) -> Self {
        Self { remedy: whole.remedy, ..*self }
    }

    /// The error for a component that is not sought by itself, and cannot be used.
    pub fn unusable(&self, reason: impl std::fmt::Display) -> Error {
        Error::new(
            self.absence,
            format!("{} cannot be used: {reason}; {}", self.title, self.remedy),
        )
    }

    /// Refuses a version that cannot work with the driver's, in words that give both.
    pub fn ensure_matches(
        &self,
        library: &Library,
        version: Version,
        fits: bool,
        driver: &str,
    ) -> Result<()> {
        if fits {
            return Ok(());
        }
        let message = format!(
            "{} is version {version}, which does not match {driver}",
            library.path().display()
        );
        Err(Error::new(self.absence, message))
    }
}
