//! Cluster jobs: which rank this process is, whether it is traced, and what its files are called.

use std::fmt::{self, Display};
use std::io::IsTerminal;
use std::str::FromStr;

use super::names;
use super::terminal::{say, speak_as_rank};

/// The variables in which a launcher tells a process of its job.
struct Launcher {
    rank: &'static str,
    /// Those that may hold the number of ranks. The first that is set counts.
    sizes: &'static [&'static str],
    /// One that must be set too, where the rank's variable alone proves nothing.
    proof: Option<&'static str>,
}

const fn launcher(rank: &'static str, sizes: &'static [&'static str]) -> Launcher {
    Launcher { rank, sizes, proof: None }
}

/// Only `srun` sets this, unlike `SLURM_NTASKS` and `SLURM_PROCID`, which a batch script has too.
const SLURM_SIZE: &str = "SLURM_STEP_NUM_TASKS";

/// A launcher comes before those under which it may run, since it inherits their variables.
const LAUNCHERS: [Launcher; 15] = [
    Launcher { proof: Some("TORCHELASTIC_RUN_ID"), ..launcher("RANK", &["WORLD_SIZE"]) },
    launcher("OMPI_COMM_WORLD_RANK", &["OMPI_COMM_WORLD_SIZE"]),
    launcher("MV2_COMM_WORLD_RANK", &["MV2_COMM_WORLD_SIZE"]),
    launcher("PMI_RANK", &["PMI_SIZE"]),
    Launcher { proof: Some("PMI_PORT"), ..launcher("PMI_ID", &["PMI_SIZE"]) },
    launcher("PMIX_RANK", &["JSM_NAMESPACE_SIZE", "FLUX_JOB_SIZE", "PMI_SIZE", SLURM_SIZE]),
    launcher("MPIRUN_RANK", &["MPIRUN_NPROCS"]),
    launcher("MPI_RANKID", &["MPI_NRANKS"]),
    launcher("MP_CHILD", &["MP_PROCS"]),
    launcher("FLUX_TASK_RANK", &["FLUX_JOB_SIZE"]),
    launcher("JSM_NAMESPACE_RANK", &["JSM_NAMESPACE_SIZE"]),
    launcher("PALS_RANKID", &["PMI_SIZE"]),
    launcher("ALPS_APP_PE", &[]),
    Launcher { proof: Some(SLURM_SIZE), ..launcher("SLURM_PROCID", &[SLURM_SIZE]) },
    // Scripts often export these by hand, with one value for the whole job, so they come last.
    Launcher { proof: Some("WORLD_SIZE"), ..launcher("RANK", &["WORLD_SIZE"]) },
];

/// What this process does about tracing.
pub enum Role {
    Untraced,
    /// A `quiet` rank speaks only of trouble, and leaves the rest to the lowest traced one.
    Traced {
        rank: Option<Rank>,
        quiet: bool,
    },
}

/// This process's role when the `chosen` ranks are traced, or all. A process that is alone counts as rank 0.
pub fn take_role(chosen: Option<&Selection>) -> Role {
    let rank = Rank::detect();
    let Rank { number, size } = rank.unwrap_or(Rank { number: 0, size: Some(1) });
    let lowest = chosen.map_or(0, Selection::lowest);
    if let Some(size) = size
        && number == 0
        && lowest >= size
    {
        say(format_args!(
            "nothing is traced: --ranks starts at {lowest}, and the last rank is {}",
            size.saturating_sub(1)
        ));
    }
    let quiet = number != lowest;
    if quiet && rank.is_some() {
        speak_as_rank(number);
    }
    if chosen.is_none_or(|chosen| chosen.contains(number)) {
        Role::Traced { rank, quiet }
    } else {
        Role::Untraced
    }
}

/// What tells this job from another, where the launcher says.
pub fn job_name() -> Option<String> {
    let variable = |name| std::env::var(name).ok();
    ["PMIX_NAMESPACE", "FLUX_JOB_ID", "PALS_APID", "ALPS_APP_ID"]
        .into_iter()
        .find_map(variable)
        .or_else(|| Some(format!("{}.{}", variable("SLURM_JOB_ID")?, variable("SLURM_STEP_ID")?)))
}

/// One of the several processes of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    pub number: u32,
    /// How many ranks the job has, if the launcher says.
    pub size: Option<u32>,
}

impl Rank {
    /// This process's rank. A process that is alone has none.
    pub fn detect() -> Option<Self> {
        Self::from_variables(|name| std::env::var(name).ok(), std::io::stdin().is_terminal())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>, has_terminal: bool) -> Option<Self> {
        let number_in = |name: &str| variable(name)?.parse::<u32>().ok();
        let is_proven = |launcher: &&Launcher| launcher.proof.is_none_or(|proof| variable(proof).is_some());
        let (launcher, number) = LAUNCHERS
            .iter()
            .filter(is_proven)
            .find_map(|launcher| Some((launcher, number_in(launcher.rank)?)))?;
        // A size that the rank exceeds belongs to an outer job.
        let size = launcher.sizes.iter().find_map(|size| number_in(size)).filter(|&size| size > number);
        // `srun --pty` gives its terminal to task 0, where the user then runs commands one at a time. Only
        // launchers in the manner of `torchrun` let real ranks keep a terminal.
        let is_typed = number == 0 && has_terminal && launcher.rank != "RANK";
        (size != Some(1) && !is_typed).then_some(Self { number, size })
    }

    /// This rank's name for a file: `trace.json.gz` becomes `trace.rank07.json.gz`, in a job of 11 to
    /// 100 ranks. Pipes and devices keep their names.
    pub fn file(self, name: &str) -> String {
        if names::is_stream(name) { name.into() } else { names::tagged(name, &self.tag()) }
    }

    fn tag(self) -> String {
        let width = self.size.map_or(1, |size| size.saturating_sub(1).to_string().len());
        format!("rank{:0width$}", self.number)
    }

    /// Tells of the other ranks, given the trace that this one has written.
    pub fn others(self, trace: Option<&str>) -> String {
        let mut text = format!(
            "that was rank {}; the others write their own files and speak only of trouble",
            self.number
        );
        if let Some((stem, ending)) = trace.and_then(|file| file.rsplit_once(&format!(".{}", self.tag()))) {
            let [stem, ending] = [stem, ending].map(shell_words::quote);
            text += &format!("\nto merge them, run: clscope reshape {stem}.rank*{ending} -o merged.json");
        }
        text
    }
}

/// As `3/8`, or `3` in a job of unknown size.
impl Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.number)?;
        self.size.map_or(Ok(()), |size| write!(f, "/{size}"))
    }
}

impl FromStr for Rank {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.split_once('/') {
            Some((number, size)) => Self { number: number.parse()?, size: Some(size.parse()?) },
            None => Self { number: text.parse()?, size: None },
        })
    }
}

/// A list of ranks, such as `0,4-7,16-1023:16`.
#[derive(Clone, Debug)]
pub struct Selection(Vec<Stride>);

#[derive(Clone, Copy, Debug)]
struct Stride {
    first: u32,
    last: u32,
    step: u32,
}

impl Selection {
    fn contains(&self, rank: u32) -> bool {
        let has = |s: &Stride| (s.first..=s.last).contains(&rank) && (rank - s.first).is_multiple_of(s.step);
        self.0.iter().any(has)
    }

    fn lowest(&self) -> u32 {
        self.0.iter().map(|stride| stride.first).min().unwrap_or(0)
    }
}

impl FromStr for Selection {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let stride = |item: &str| {
            let number = |text: &str| text.trim().parse().ok();
            let (range, step) = item.split_once(':').unwrap_or((item, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let stride = Stride { first: number(first)?, last: number(last)?, step: number(step)? };
            (stride.first <= stride.last && stride.step > 0).then_some(stride)
        };
        let refuse =
            |item| format!("`{item}` is not a rank, a range such as 4-7, or one with a step: 0-63:8");
        list.split(',')
            .map(|item| stride(item).ok_or_else(|| refuse(item)))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected_with(variables: &str, has_terminal: bool) -> Option<String> {
        let value = |name: &str| {
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        Rank::from_variables(value, has_terminal).map(|rank| rank.to_string())
    }

    fn detected(variables: &str) -> Option<String> {
        detected_with(variables, false)
    }

    #[test]
    fn each_launcher_is_recognised_alone_and_inside_a_slurm_step() {
        for (variables, rank) in [
            ("PMIX_RANK=5 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8", "5/8"),
            ("MV2_COMM_WORLD_RANK=5 MV2_COMM_WORLD_SIZE=8", "5/8"),
            ("PMI_RANK=0 PMI_SIZE=2", "0/2"),
            ("PMI_PORT=node:1 PMI_ID=5", "5"),
            ("PMIX_RANK=5", "5"),
            ("MPIRUN_RANK=5 MPIRUN_NPROCS=8", "5/8"),
            ("MPI_RANKID=5 MPI_NRANKS=8", "5/8"),
            ("MP_CHILD=5 MP_PROCS=8", "5/8"),
            ("FLUX_TASK_RANK=5 FLUX_JOB_SIZE=8", "5/8"),
            ("JSM_NAMESPACE_RANK=5 JSM_NAMESPACE_SIZE=8 PMIX_RANK=5", "5/8"),
            ("PALS_RANKID=0 PALS_LOCAL_SIZE=1", "0"),
            ("ALPS_APP_PE=5", "5"),
            ("TORCHELASTIC_RUN_ID=none RANK=5 WORLD_SIZE=8 PMI_RANK=1 PMI_SIZE=2", "5/8"),
        ] {
            assert_eq!(detected(variables).as_deref(), Some(rank), "{variables}");
            let in_step = format!("{variables} SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2");
            assert_eq!(detected(&in_step).as_deref(), Some(rank), "{in_step}");
        }
    }

    #[test]
    fn variables_that_a_script_exported_come_last() {
        assert_eq!(detected("RANK=0 WORLD_SIZE=4 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4").unwrap(), "3/4");
        assert_eq!(detected("RANK=2 WORLD_SIZE=4").unwrap(), "2/4");
        assert_eq!(detected("RANK=2"), None);
    }

    #[test]
    fn a_terminal_marks_a_typed_command_except_under_torchrun() {
        assert_eq!(detected_with("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4", true), None);
        assert_eq!(detected_with("TORCHELASTIC_RUN_ID=none RANK=0 WORLD_SIZE=2", true).unwrap(), "0/2");
    }

    #[test]
    fn a_process_that_is_alone_has_no_rank() {
        for variables in [
            "",
            "SLURM_PROCID=0 SLURM_NTASKS=64",
            "SLURM_PROCID=0 SLURM_NTASKS=64 SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0",
            "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0",
        ] {
            assert_eq!(detected(variables), None, "{variables}");
        }
    }

    #[test]
    fn the_rank_goes_in_front_of_the_ending() {
        let rank = Rank { number: 7, size: Some(100) };
        for (name, expected) in [
            ("trace.json", "trace.rank07.json"),
            ("out/v1.2.JSON.GZ", "out/v1.2.rank07.JSON.GZ"),
            ("a.b/calls", "a.b/calls.rank07"),
            (".hidden", ".hidden.rank07"),
            ("größe.é", "größe.rank07.é"),
            ("/dev/stderr", "/dev/stderr"),
            ("/dev/shm/trace.json", "/dev/shm/trace.rank07.json"),
        ] {
            assert_eq!(rank.file(name), expected);
        }
    }

    #[test]
    fn lists_have_ranges_and_steps() {
        let list: Selection = "16-40:8, 2,4-5".parse().unwrap();
        assert_eq!(Vec::from_iter((0..99).filter(|&rank| list.contains(rank))), [2, 4, 5, 16, 24, 32, 40]);
        assert_eq!(list.lowest(), 2);
        for bad in ["", "1,", "5-4", "-1", "0-8:0", "all"] {
            assert!(bad.parse::<Selection>().is_err(), "{bad}");
        }
    }
}
