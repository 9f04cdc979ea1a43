//! Whether the ranks that are merged make up one whole job.

use std::collections::BTreeMap;

use super::align::Origin;

/// What is wrong with them, for the user.
pub fn faults(origins: &[Origin]) -> Vec<String> {
    let ranked: Vec<_> = origins.iter().filter_map(|origin| Some((origin.rank?, origin))).collect();
    let Some(&(_, first)) = ranked.first() else { return Vec::new() };
    let mut faults = Vec::new();
    if let Some((_, other)) = ranked.iter().find(|(_, it)| (&it.job, it.ranks) != (&first.job, first.ranks)) {
        faults.push(format!("{} and {} are from different jobs", first.file, other.file));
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
