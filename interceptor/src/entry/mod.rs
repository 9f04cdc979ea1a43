//! The ways into a program, and the life of the process from load to exit.

mod annotate;
mod caller;
mod children;
mod collector;
mod confinement;
mod counted;
mod dlmopen;
mod extensions;
mod hidden;
mod hooks;
mod layer;
mod leaving;
mod process;
mod symbols;
mod unloading;
