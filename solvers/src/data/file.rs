//! A data file's bytes, and their hash.

use std::fmt::Display;
use std::io;
use std::path::Path;

use crate::Error;

/// A mistake in the file called `name` as a whole.
pub(crate) fn refusal(name: &str, cause: impl Display) -> Error {
    Error::Input(format!("{name}: {cause}"))
}

pub(crate) fn read(name: &str, path: &Path) -> Result<Vec<u8>, Error> {
    // A device or a pipe might never end.
    let bytes = path.metadata().and_then(|metadata| match metadata.is_file() {
        true => std::fs::read(path),
        false => Err(io::Error::other("it is not a regular file")),
    });
    bytes.map_err(|error| refusal(name, format!("cannot read the data: {error}")))
}

/// What `parse` makes of `bytes`, and their BLAKE3 hash.
pub(super) fn hashed<T: Send>(
    bytes: &[u8],
    parse: impl FnOnce(&[u8]) -> Result<T, Error> + Send,
) -> Result<(T, String), Error> {
    let (parsed, hash) = rayon::join(|| parse(bytes), || blake3::hash(bytes));
    Ok((parsed?, hash.to_string()))
}
