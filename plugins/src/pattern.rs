//! Patterns in options.

use clscope_core::{Error, Result};
use regex_lite::Regex;

/// Compiles the regular expression given as the option `key`.
pub(crate) fn compile(key: &str, pattern: &str) -> Result<Regex> {
    Regex::new(pattern)
        .map_err(|error| Error::option(key, format_args!("`{pattern}` is not a regular expression: {error}")))
}
