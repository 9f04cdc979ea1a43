//! The `check-uninitialised` plugin.

use clscope_core::register;
use clscope_evidence::{Evidence, Fault};

use super::check::{Check, Checker};
use super::finding::{Finding, Identity, element, whole};
use crate::units::{count, counted};

#[derive(Default)]
struct Uninitialised;

register!(Checker<Uninitialised>);

impl Check for Uninitialised {
    const NAME: &str = "check-uninitialised";
    const ABOUT: &str = "Under `sanitize`, finds results that depend on memory which nothing has written";

    fn judge(&mut self, evidence: Evidence) -> Option<Finding> {
        match evidence {
            Evidence::UsedUnwritten { place, result, memory } => {
                let message = format!(
                    "the result of {} depends on memory that nothing has written",
                    place.command.name
                );
                let detail = format!("Run again with other bytes there, it changes {}.", element(&result));
                let advice = "Write or fill that memory first. A new buffer need not hold zeroes.";
                let finding = Finding::new(Fault::Uninitialised, place, Identity::Argument, message, advice);
                Some(Finding { memory: Some(memory), details: vec![detail], ..finding })
            }
            Evidence::ReadUnwritten { command, memory, bytes, count: unwritten } => {
                let message = format!("{} gives the host memory that nothing has written", command.name);
                let (first, last) = (count(bytes.start), count(bytes.end.saturating_sub(1)));
                let detail =
                    format!("That is {}, from byte {first} to byte {last}.", counted(unwritten, "byte"));
                let advice = "Check that the kernels cover all of it, or read only the part that they write.";
                let finding =
                    Finding::new(Fault::Uninitialised, whole(command), Identity::Sites, message, advice);
                Some(Finding { memory: Some(memory), details: vec![detail], ..finding })
            }
            _ => None,
        }
    }
}
