//! The SuiteSparse Matrix Collection's archives, in which `NAME/NAME.mtx` or `NAME/NAME.rb` lies among other files.

use krylith_core::Result;

use crate::file::Input;

pub(crate) fn recognises(start: &[u8]) -> bool {
    matches!(start.get(257..263), Some(b"ustar\0" | b"ustar ")) && start[..257].contains(&0)
}

#[cfg(not(feature = "archives"))]
pub(crate) fn matrix_in(_: Input<'_>) -> Result<Input<'_>> {
    Err(crate::needs_archives("a tar archive"))
}

#[cfg(feature = "archives")]
pub(crate) fn matrix_in(input: Input<'_>) -> Result<Input<'_>> {
    use std::io::{self, Read};

    use krylith_core::{Error, ErrorKind, bail};

    /// A member's bytes. After the last, the rest of the archive is read too, for the checksum of any gzip around it.
    struct Member<'a>(io::Take<Input<'a>>);

    impl Read for Member<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            match self.0.read(buffer)? {
                0 if self.0.limit() == 0 => io::copy(self.0.get_mut(), &mut io::sink()).map(|_| 0),
                0 if !buffer.is_empty() => Err(io::Error::other(Error::new(
                    ErrorKind::Format,
                    "the tar archive is cut short",
                ))),
                len => Ok(len),
            }
        }
    }

    const NAMES_SHOWN: usize = 5;
    let damaged = |error: io::Error| {
        Error::new(ErrorKind::Format, format!("the tar archive cannot be unpacked: {error}"))
    };
    let (mut archive, mut names, mut found) = (tar::Archive::new(input), Vec::new(), None);
    for member in archive.entries().map_err(damaged)? {
        let member = member.map_err(damaged)?;
        if !member.header().entry_type().is_file() {
            continue;
        }
        let path = member.path().map_err(damaged)?;
        if crate::FileFormat::of_path(&path).is_some()
            && path.parent().and_then(|folder| folder.file_name()) == path.file_stem()
        {
            found = Some(member.size());
            break;
        }
        names.extend((names.len() < NAMES_SHOWN).then(|| path.into_owned()));
    }
    let Some(size) = found else {
        bail!(
            Format,
            "this tar archive has no NAME/NAME.mtx or NAME/NAME.rb; extract the matrix from it. It starts with {names:?}"
        )
    };
    Ok(Box::new(Member(archive.into_inner().take(size))))
}
