//! Chains of causes and effects. Everything in flight holds the chain that led up to it, and chains share
//! their past, so the critical path is simply the chain of the work that ends last.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

use super::part::{Part, Stretch};
use super::periods::{Periods, Window};
use crate::report::span::{Span, Spent};
use crate::work::{Work, between};

/// A stretch without branches is folded into totals if it has this many links.
const WORTH_FOLDING: usize = 8;

/// What links are added up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    pub part: Part,
    pub is_doubtful: bool,
    /// The latest of the [`Periods::boundaries`] before the links.
    pub period_ns: i64,
}

type Totals = HashMap<Account, Spent>;

/// One stretch of a path.
#[derive(Clone, Copy)]
struct Leg {
    stretch: Stretch,
    end_ns: i64,
}

/// One or two legs. A path mostly grows by two between its branches, as by a latency and a command, so this
/// halves the allocations.
struct Link {
    start_ns: i64,
    first: Leg,
    second: Option<Leg>,
    /// The last round of folding that came by.
    round: Cell<u32>,
    past: RefCell<Past>,
}

#[derive(Clone, Default)]
struct Past {
    previous: Option<Rc<Link>>,
    /// The links that stood between this one and `previous`.
    folded: Option<Rc<Totals>>,
}

impl Drop for Link {
    /// Frees a long chain without recursion.
    fn drop(&mut self) {
        let mut next = self.past.get_mut().previous.take();
        while let Some(link) = next.as_mut().and_then(Rc::get_mut) {
            next = link.past.get_mut().previous.take();
        }
    }
}

/// A chain without gaps, up to `end_ns`.
#[derive(Clone)]
pub struct Path {
    last: Option<Rc<Link>>,
    pub end_ns: i64,
    /// How much of it commands take.
    pub device_ns: u64,
}

impl Path {
    pub fn starting_at(ns: i64) -> Self {
        Self { last: None, end_ns: ns, device_ns: 0 }
    }

    /// Spends the time up to `until_ns`, if there is any.
    #[inline]
    pub fn extend(&mut self, stretch: Stretch, until_ns: i64) {
        if until_ns > self.end_ns {
            self.push(Leg { stretch, end_ns: until_ns });
        }
    }

    fn push(&mut self, leg: Leg) {
        match self.last.as_mut().and_then(Rc::get_mut).filter(|link| link.second.is_none()) {
            Some(unshared) => unshared.second = Some(leg),
            None => {
                let past = Past { previous: self.last.take(), folded: None }.into();
                let link =
                    Link { start_ns: self.end_ns, first: leg, second: None, round: Cell::new(0), past };
                self.last = Some(Rc::new(link));
            }
        }
        self.device_ns += leg.device_ns(self.end_ns);
        self.end_ns = leg.end_ns;
    }

    /// The chain up to `ns`, unless that is before its last leg.
    pub fn until(&self, ns: i64) -> Option<Self> {
        let Some(last) = self.last.as_ref().filter(|_| ns < self.end_ns) else { return Some(self.clone()) };
        let (_, leg) = last.legs().next().filter(|&(start_ns, _)| start_ns < ns)?;
        let cut = Leg { end_ns: ns, ..leg };
        let (first, second) = if last.second.is_some() { (last.first, Some(cut)) } else { (cut, None) };
        let link =
            Link { start_ns: last.start_ns, first, second, round: Cell::new(0), past: last.past.clone() };
        let device_ns = self.device_ns - leg.device_ns(ns);
        Some(Self { last: Some(Rc::new(link)), end_ns: ns, device_ns })
    }

    fn links(&self) -> impl Iterator<Item = Rc<Link>> + use<> {
        std::iter::successors(self.last.clone(), |link| link.past.borrow().previous.clone())
    }

    /// Each leg with its start and end, the last first. The chain must never have been folded.
    pub fn pieces(&self) -> impl Iterator<Item = (Stretch, i64, i64)> + use<> {
        self.links().flat_map(|link| link.legs()).map(|(start_ns, leg)| (leg.stretch, start_ns, leg.end_ns))
    }

    /// Gives `take` all the time within the window, in pieces that may share an account.
    pub fn add_up(&self, periods: &Periods, mut take: impl FnMut(Account, &Spent)) {
        for link in self.links() {
            link.split(periods.window, periods.boundaries(), &mut take);
            for (account, spent) in link.past.borrow().folded.iter().flat_map(|folded| folded.iter()) {
                take(*account, spent);
            }
        }
    }

    /// Replaces long stretches that nothing else holds by their totals. Stops where this round has already
    /// been, and returns how many links it left in place.
    pub fn fold(&self, round: u32, periods: &Periods) -> usize {
        let mut left = 0;
        let mut next = self.last.clone();
        while let Some(link) = next.filter(|link| link.round.replace(round) != round) {
            let mut past = link.past.borrow_mut();
            if past.is_sole_owner_of(WORTH_FOLDING) {
                past.fold(periods);
            }
            next = past.previous.clone();
            left += 1;
        }
        left
    }
}

impl Leg {
    /// How much of it a command takes, from `from_ns` on.
    #[inline]
    fn device_ns(&self, from_ns: i64) -> u64 {
        if let Part::Command { .. } = self.stretch.part { between(from_ns, self.end_ns) } else { 0 }
    }
}

impl Link {
    /// Each leg with its start, the last first.
    #[inline]
    fn legs(&self) -> impl Iterator<Item = (i64, Leg)> + use<> {
        self.second.map(|second| (self.first.end_ns, second)).into_iter().chain([(self.start_ns, self.first)])
    }

    /// Gives `take` each leg's time in each period. It counts once, in the last of them.
    #[inline]
    fn split(&self, window: Window, boundaries: [i64; 4], mut take: impl FnMut(Account, &Spent)) {
        self.legs().for_each(|(start_ns, leg)| {
            let Stretch { part, is_doubtful, track } = leg.stretch;
            let (start_ns, mut end_ns, mut count) = (window.clip(start_ns), window.clip(leg.end_ns), 1);
            for &period_ns in boundaries.iter().rev() {
                let span = Span { start_ns: start_ns.max(period_ns), end_ns, track };
                if span.start_ns < end_ns {
                    take(
                        Account { part, is_doubtful, period_ns },
                        &Spent::new(Work { count, ns: span.ns() }, span),
                    );
                    (end_ns, count) = (span.start_ns, 0);
                }
            }
        });
    }
}

impl Past {
    fn is_sole_owner_of(&self, links: usize) -> bool {
        let owns =
            |link: &Rc<Link>| Rc::strong_count(link) == 1 && link.past.borrow().is_sole_owner_of(links - 1);
        links == 0 || self.previous.as_ref().is_some_and(owns)
    }

    fn fold(&mut self, periods: &Periods) {
        let mut totals = self.folded.take().map(Rc::unwrap_or_clone).unwrap_or_default();
        let (boundaries, mut latest) = (periods.boundaries(), Latest::default());
        while let Some(link) = self.previous.take_if(|link| Rc::strong_count(link) == 1) {
            link.split(periods.window, boundaries, |account, spent| latest.add(account, spent, &mut totals));
            let past = link.past.take();
            if let Some(mut older) = past.folded.map(Rc::unwrap_or_clone) {
                // Moving the smaller into the larger keeps the total work near linear.
                if older.len() > totals.len() {
                    std::mem::swap(&mut older, &mut totals);
                }
                older.iter().for_each(|(account, spent)| totals.entry(*account).or_default().add(spent));
            }
            self.previous = past.previous;
        }
        latest.move_to(&mut totals);
        self.folded = Some(Rc::new(totals));
    }
}

/// The totals of the last few accounts. A program's loop mostly has no more, and comparing is faster than hashing.
#[derive(Default)]
struct Latest(Vec<(Account, Spent)>);

impl Latest {
    const ACCOUNTS: usize = 8;

    #[inline]
    fn add(&mut self, account: Account, spent: &Spent, totals: &mut Totals) {
        if let Some((_, total)) = self.0.iter_mut().find(|(other, _)| *other == account) {
            return total.add(spent);
        }
        if self.0.len() == Self::ACCOUNTS {
            self.move_to(totals);
        }
        self.0.push((account, *spent));
    }

    fn move_to(&mut self, totals: &mut Totals) {
        self.0.drain(..).for_each(|(account, spent)| totals.entry(account).or_default().add(&spent));
    }
}

#[cfg(test)]
mod tests {
    use clscope_core::TrackId;

    use super::*;

    fn totals(path: &Path) -> HashMap<Part, Work> {
        let mut totals: HashMap<Part, Work> = HashMap::default();
        path.add_up(&Periods::default(), |account, spent| {
            totals.entry(account.part).or_default().add(spent.work)
        });
        totals
    }

    #[test]
    fn folding_shortens_chains_and_keeps_the_totals_of_every_branch() {
        let mut trunk = Path::starting_at(0);
        let mut branches = Vec::new();
        for ns in 1..=100_000 {
            trunk.extend(
                [Part::Turn, Part::Launch(None), Part::Tracer][ns as usize % 3].on(TrackId::ROOT),
                ns * ns,
            );
            if ns % 25_000 == 7 {
                branches.push((trunk.clone(), totals(&trunk)));
            }
        }
        let before = totals(&trunk);
        assert!(trunk.fold(1, &Periods::default()) < 2 * WORTH_FOLDING);
        assert_eq!(totals(&trunk), before);
        assert!(branches.iter().all(|(branch, before)| totals(branch) == *before));
    }
}
