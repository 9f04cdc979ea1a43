//! Whether the ranks that are merged make up one whole job.

use std::collections::BTreeMap;

use super::align::Origin;

/// Ranks of one job begin within this time.
const START_NS: u64 = 60_000_000_000;

/// What is wrong with them, for the user.
pub fn faults(origins: &[Origin]) -> Vec<String> {
    let ranked: Vec<_> = origins.iter().filter_map(|origin| Some((origin.rank?, origin))).collect();
    let Some(&(_, first)) = ranked.first() else { return Vec::new() };
    let mut faults = Vec::new();
    if let Some((_, other)) = ranked.iter().find(|(_, it)| (&it.job, it.ranks) != (&first.job, first.ranks)) {
        faults.push(format!("{} and {} are from different jobs", first.file, other.file));
    } else if first.job.is_none()
        && let Some((_, other)) = ranked.iter().find(|(_, it)| began_apart(first, it))
    {
        let (one, other) = (&first.file, &other.file);
        faults
            .push(format!("{one} and {other} began over a minute apart, so they may be from different jobs"));
    }
    let mut files = BTreeMap::new();
    let repeats =
        ranked.iter().filter_map(|(rank, it)| Some((rank, files.insert(*rank, &it.file)?, &it.file)));
    faults.extend(repeats.min().map(|(rank, one, other)| format!("{one} and {other} are both rank {rank}")));
    if let Some(size) = first.ranks
        && let Some(missing) = (0..size).find(|rank| !files.contains_key(rank))
    {
        let count = files.range(0..size).count();
        faults
            .push(format!("only {count} of the job's {size} ranks are here; the first missing is {missing}"));
    }
    faults
}

fn began_apart(one: &Origin, other: &Origin) -> bool {
    one.unix_ns.zip(other.unix_ns).is_some_and(|(one, other)| one.abs_diff(other) > START_NS)
}
