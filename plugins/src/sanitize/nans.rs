//! The `check-nans` plugin.

use clscope_core::register;
use clscope_evidence::{Evidence, Fault, Inputs};

use super::check::{Check, Checker};
use super::finding::{Finding, Identity};

#[derive(Default)]
struct Nans {
    /// Whether a kernel has made an infinity, which is then the likely cause of any NaN that comes of one.
    has_made_infinity: bool,
}

register!(Checker<Nans>);

impl Check for Nans {
    const NAME: &str = "check-nans";
    const ABOUT: &str =
        "Under `sanitize`, finds the launches that make a NaN or an infinity from clean inputs";

    fn judge(&mut self, evidence: Evidence) -> Option<Finding> {
        let Evidence::NonFinite { place, is_nan, inputs, may_be_meant, is_type_guessed } = evidence else {
            return None;
        };
        let detail = match inputs {
            Inputs::Finite => "It comes from finite inputs.",
            Inputs::Untyped if is_type_guessed => {
                "The argument has no telling type, but what it wrote looks like floats."
            }
            Inputs::Untyped => "It comes from finite floats, but other inputs may hold floats too.",
            Inputs::Infinite if is_nan && !self.has_made_infinity => {
                "Its inputs had an infinity, but no NaN."
            }
            Inputs::Infinite | Inputs::Nan => return None,
        };
        self.has_made_infinity |= !is_nan;
        let (value, advice) = match is_nan {
            true => ("a NaN", "Look for 0/0, inf-inf, or a root or logarithm of a negative number."),
            false => ("an infinity", "Look for a division by zero, or a result too large for its type."),
        };
        let message = format!("{} makes {value}", place.command.name);
        let finding = Finding::new(Fault::Nan, place, Identity::Sites, message, advice);
        let mut details = vec![detail.to_owned()];
        details.extend(
            may_be_meant.then(|| {
                "Its source names that value, or trades range for speed, so this may be meant.".into()
            }),
        );
        let certain = inputs != Inputs::Untyped && !may_be_meant && !is_type_guessed;
        Some(Finding { certain, details, ..finding })
    }
}
