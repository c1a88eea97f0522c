//! Unpacking gzip, bzip2, xz and zstd, within a limit on expansion.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::GzDecoder;
use krylith_core::{Error, ErrorKind, Result, ensure};

use crate::file::{Input, read_error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// Refuses to unpack more than 256 MiB, and 250 bytes for each one that was packed.
pub(crate) fn ensure_modest_expansion(packed: u64, unpacked: u64) -> Result<()> {
    ensure!(
        unpacked <= packed.saturating_mul(250).saturating_add(256 << 20),
        Format,
        "{packed} compressed bytes unpack to {unpacked}, which is suspiciously many; if that is meant, unpack the file first"
    );
    Ok(())
}

/// Compressed bytes, which are counted. A failure to read them is told apart from damage in them.
struct Packed<'a>(Input<'a>, Arc<AtomicU64>);

impl Read for Packed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => error,
            _ => io::Error::other(read_error(error)),
        })?;
        self.1.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

type Source<'a> = BufReader<Packed<'a>>;

struct Unpacked<'a> {
    decoder: Input<'a>,
    name: &'static str,
    packed: Arc<AtomicU64>,
    unpacked: u64,
}

impl Read for Unpacked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        ensure_modest_expansion(self.packed.load(Ordering::Relaxed), self.unpacked)
            .map_err(io::Error::other)?;
        let len = self.decoder.read(buffer).map_err(|error| {
            if error.kind() == io::ErrorKind::Interrupted
                || error.get_ref().is_some_and(|inner| inner.is::<Error>())
            {
                return error;
            }
            let state =
                if error.kind() == io::ErrorKind::UnexpectedEof { "cut short" } else { "damaged" };
            io::Error::other(Error::new(
                ErrorKind::Format,
                format!("the {} data is {state}: {error}", self.name),
            ))
        })?;
        self.unpacked += len as u64;
        Ok(len)
    }
}

/// The decoder of one member of a file that may have several.
trait Member<'a>: Read + Sized {
    /// `None` if no member is left.
    fn start(source: Source<'a>) -> io::Result<Option<Self>>;
    fn finish(self) -> io::Result<Source<'a>>;
}

/// All members, one after another.
enum Members<'a, M> {
    Before(Source<'a>),
    Within(M),
    Ended,
}

impl<'a, M: Member<'a>> Read for Members<'a, M> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Self::Within(member) = self {
                match member.read(buffer)? {
                    0 if !buffer.is_empty() => {}
                    len => return Ok(len),
                }
            }
            *self = match std::mem::replace(self, Self::Ended) {
                Self::Before(source) => M::start(source)?.map_or(Self::Ended, Self::Within),
                Self::Within(member) => Self::Before(member.finish()?),
                Self::Ended => return Ok(0),
            };
        }
    }
}

impl<'a> Member<'a> for GzDecoder<Source<'a>> {
    /// Zeros after a member are padding, as they are to `gzip`.
    fn start(mut source: Source<'a>) -> io::Result<Option<Self>> {
        loop {
            let bytes = source.fill_buf()?;
            match bytes.iter().take_while(|&&byte| byte == 0).count() {
                0 => return Ok((!bytes.is_empty()).then(|| Self::new(source))),
                zeros => source.consume(zeros),
            }
        }
    }

    fn finish(self) -> io::Result<Source<'a>> {
        Ok(self.into_inner())
    }
}

#[cfg(feature = "archives")]
mod zstd {
    use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
    use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

    use super::{BufRead, Member, Read, Source, io};

    /// A frame that has begun, with its source.
    pub(super) struct Frame<'a>(StreamingDecoder<Source<'a>, FrameDecoder>);

    impl Read for Frame<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer)
        }
    }

    impl<'a> Member<'a> for Frame<'a> {
        fn start(mut source: Source<'a>) -> io::Result<Option<Self>> {
            // Skippable frames, which `pzstd` writes, have no content.
            while let [0x50..=0x5f, ..] = source.fill_buf()? {
                let Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) = FrameDecoder::new().init(&mut source)
                else {
                    return Err(io::Error::other("no frame starts here"));
                };
                if io::copy(&mut source.by_ref().take(length.into()), &mut io::sink())?
                    < length.into()
                {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            if source.fill_buf()?.is_empty() {
                return Ok(None);
            }
            StreamingDecoder::new(source)
                .map(|decoder| Some(Self(decoder)))
                .map_err(io::Error::other)
        }

        fn finish(self) -> io::Result<Source<'a>> {
            let (source, frame) = self.0.into_parts();
            match frame.get_checksum_from_data() {
                stated @ Some(_) if stated != frame.get_calculated_checksum() => {
                    Err(io::Error::other("its checksum is wrong"))
                }
                _ => Ok(source),
            }
        }
    }
}

impl Compression {
    /// The compression of a file that starts with these bytes.
    pub(crate) fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Zstd => "zstd",
        }
    }

    pub(crate) fn unpack(self, input: Input<'_>) -> Result<Input<'_>> {
        let packed = Arc::new(AtomicU64::new(0));
        let source = BufReader::with_capacity(1 << 15, Packed(input, packed.clone()));
        let decoder: Input<'_> = match self {
            Self::Gzip => Box::new(Members::<GzDecoder<_>>::Before(source)),
            #[cfg(feature = "archives")]
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
            #[cfg(feature = "archives")]
            Self::Xz => {
                /// Four times the dictionary of `xz -9`.
                const MOST_KIB: u32 = 256 << 10;
                Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, MOST_KIB))
            }
            #[cfg(feature = "archives")]
            Self::Zstd => Box::new(Members::<zstd::Frame<'_>>::Before(source)),
            #[cfg(not(feature = "archives"))]
            _ => return Err(crate::needs_archives(self.name())),
        };
        Ok(Box::new(Unpacked { decoder, name: self.name(), packed, unpacked: 0 }))
    }
}
