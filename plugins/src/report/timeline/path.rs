//! Chains of causes and effects. Everything in flight holds the chain that led up to it, and chains share
//! their past, so the critical path is simply the chain of whatever ends last.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use clscope_core::{Category, Name};
use foldhash::HashMap;

use crate::work::{Work, between};

/// A stretch without branches is folded into totals if it has this many links.
const WORTH_FOLDING: usize = 16;

/// What a link of a chain is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Slice(Category, Name),
    HostCode,
    /// A command is ready, but its device runs others.
    Turn,
    Launch,
    Tracer,
    NotCaptured,
}

impl Part {
    /// Its kind and its name.
    pub fn describe(self, cx: &clscope_core::Context) -> (&'static str, &str) {
        match self {
            Self::Slice(category, name) => (category.label(), cx.name(name)),
            Self::HostCode => ("host", "the program's own code"),
            Self::Turn => ("launch", "waiting for a busy device"),
            Self::Launch => ("launch", "launch latency"),
            Self::Tracer => ("tracer", "clscope's own work"),
            Self::NotCaptured => ("unknown", "not captured"),
        }
    }
}

type Totals = HashMap<Part, Work>;

struct Link {
    part: Part,
    /// The last round of folding that came by.
    round: Cell<u32>,
    ns: u64,
    past: RefCell<Past>,
}

#[derive(Clone, Default)]
struct Past {
    previous: Option<Rc<Link>>,
    /// The links that stood between this one and `previous`.
    folded: Option<Box<Totals>>,
}

impl Drop for Link {
    /// Frees a long chain without recursion.
    fn drop(&mut self) {
        let mut next = self.past.get_mut().previous.take();
        while let Some(mut link) = next.and_then(Rc::into_inner) {
            next = link.past.get_mut().previous.take();
        }
    }
}

/// A chain without gaps, up to `end_ns`.
#[derive(Clone)]
pub struct Path {
    last: Option<Rc<Link>>,
    pub end_ns: i64,
}

impl Path {
    pub fn starting_at(ns: i64) -> Self {
        Self { last: None, end_ns: ns }
    }

    /// Spends the time up to `until_ns`, if there is any, on `part`.
    pub fn extend(&mut self, part: Part, until_ns: i64) {
        if until_ns > self.end_ns {
            let past = RefCell::new(Past { previous: self.last.take(), folded: None });
            let link = Link { part, round: Cell::new(0), ns: between(self.end_ns, until_ns), past };
            *self = Self { last: Some(Rc::new(link)), end_ns: until_ns };
        }
    }

    /// The chain up to `ns`, unless that is before its last link.
    pub fn until(&self, ns: i64) -> Option<Self> {
        let Some(last) = self.last.as_ref().filter(|_| ns < self.end_ns) else { return Some(self.clone()) };
        let left = last.ns.checked_sub(between(ns, self.end_ns)).filter(|&left| left > 0)?;
        let link = Link { part: last.part, round: Cell::new(0), ns: left, past: last.past.clone() };
        Some(Self { last: Some(Rc::new(link)), end_ns: ns })
    }

    fn links(&self) -> impl Iterator<Item = Rc<Link>> + use<> {
        std::iter::successors(self.last.clone(), |link| link.past.borrow().previous.clone())
    }

    /// The part, start and end of each link, the last first. The chain must never have been folded.
    pub fn pieces(&self) -> impl Iterator<Item = (Part, i64, i64)> + use<> {
        self.links().scan(self.end_ns, |at, link| {
            let end_ns = std::mem::replace(at, at.saturating_sub_unsigned(link.ns));
            Some((link.part, *at, end_ns))
        })
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        for link in self.links() {
            absorb(&mut totals, &link, link.past.borrow().folded.as_deref());
        }
        totals
    }

    /// Replaces long stretches that nothing else holds by their totals. Stops where this round has already
    /// been, and returns how many links it left in place.
    pub fn fold(&self, round: u32) -> usize {
        let mut left = 0;
        let mut next = self.last.clone();
        while let Some(link) = next.filter(|link| link.round.replace(round) != round) {
            let mut past = link.past.borrow_mut();
            if past.is_sole_owner_of(WORTH_FOLDING) {
                past.fold();
            }
            next = past.previous.clone();
            left += 1;
        }
        left
    }
}

impl Past {
    fn is_sole_owner_of(&self, links: usize) -> bool {
        let owns =
            |link: &Rc<Link>| Rc::strong_count(link) == 1 && link.past.borrow().is_sole_owner_of(links - 1);
        links == 0 || self.previous.as_ref().is_some_and(owns)
    }

    fn fold(&mut self) {
        let totals = self.folded.get_or_insert_default();
        while let Some(link) = self.previous.take_if(|link| Rc::strong_count(link) == 1) {
            let past = link.past.take();
            absorb(totals, &link, past.folded.as_deref());
            self.previous = past.previous;
        }
    }
}

fn absorb(totals: &mut Totals, link: &Link, folded: Option<&Totals>) {
    totals.entry(link.part).or_default().add(Work::one(link.ns));
    folded.into_iter().flatten().for_each(|(&part, &work)| totals.entry(part).or_default().add(work));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_shortens_chains_and_keeps_the_totals_of_every_branch() {
        let mut trunk = Path::starting_at(0);
        let mut branches = Vec::new();
        for ns in 1..=100_000 {
            trunk.extend([Part::HostCode, Part::Launch, Part::Tracer][ns as usize % 3], ns * ns);
            if ns % 25_000 == 7 {
                branches.push((trunk.clone(), trunk.totals()));
            }
        }
        let before = trunk.totals();
        assert_eq!(trunk.fold(1), 11);
        assert_eq!(trunk.totals(), before);
        assert!(branches.iter().all(|(branch, totals)| branch.totals() == *totals));
    }
}
