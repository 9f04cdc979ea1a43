//! The recording reader, on synthetic recordings whose true times are known.

mod clocks;
mod damage;
mod synthetic;
mod timeline;
