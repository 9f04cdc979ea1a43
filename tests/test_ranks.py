"""Cluster jobs: Open MPI on this machine, and the variables of other launchers."""

import json
import re
import shlex
import socket

import pytest

from support import process, runtimes
from support.parquet import MANUAL, query
from support.programs import program
from support.trace import Trace

LOCAL = {"plm": "isolated", "pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo"}
MPI = {f"OMPI_MCA_{name}": value for name, value in LOCAL.items()}
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
RANK_1_OF_2 = {"PMI_RANK": "1", "PMI_SIZE": "2"}


def job(clscope, size, *flags, slow=-1, env=None):
    """Runs tests/programs/ranks.c under `clscope record FLAGS`."""
    build = [word for part in ["compile", "link"] for word in process.run(["mpicc", f"--showme:{part}"]).stdout.split()]
    record = [clscope.binary, "record", *flags, "--", program("ranks", *build), slow]
    return clscope.untraced([*MPIRUN, "-n", size, *record], env=MPI | (env or {}))


def files(folder):
    return sorted(path.name for path in folder.iterdir())


def test_eight_ranks_from_the_launcher_to_the_straggler(clscope, tmp_path):
    result = job(clscope, 8, slow=5, env=runtimes.mock())
    assert result.stdout == "108 kernels\n"
    assert files(tmp_path) == [f"clscope.rank{rank}.json" for rank in range(8)]
    for rank, name in enumerate(files(tmp_path)):
        trace = Trace(tmp_path / name)
        assert (len(trace.kernels), trace.info["origin"]["rank"], trace.info["lost"]) == (10 + rank, rank, 0)
    assert len(re.findall(r"\d calls, \d+ commands", result.stderr)) == 1
    assert "clscope.rank*.json" in result.stderr

    assert re.search(r"uncertainty of \d+ ns", clscope.run("reshape", *files(tmp_path), "-o", "merged.json").stderr)
    merged = Trace(tmp_path / "merged.json")
    labels = {merged.process_names[kernel.pid] for kernel in merged.kernels}
    assert labels == {f"ranks (rank {rank} on {socket.gethostname()})" for rank in range(8)}
    assert re.search(r"(?i)straggler.*rank 5\b", clscope.run("report", "merged.json").stdout)


def test_the_messages_do_not_grow_with_the_job(clscope):
    def lines(size):
        # How many lines the first verdict has depends on what the machine made of that rank's time.
        said = job(clscope, size, env=runtimes.mock()).stderr
        return re.sub(r"(?s)\d commands\n.*?top kernels", "", said, count=1).count("clscope: ")

    assert lines(2) == lines(6)


@pytest.mark.parametrize("ending", ["json", "pftrace"])
def test_the_command_that_merges_names_the_traces_and_no_report(clscope, tmp_path, ending):
    (tmp_path / "p.toml").write_text('[[plugin]]\nname = "report"\noutput = "report.json"\n')
    said = job(clscope, 2, "-c", "p.toml", "-o", f"t.{ending}", env=runtimes.mock()).stderr
    assert f"clscope reshape t.rank*.{ending} -o merged.json" in said


def test_only_the_chosen_ranks_are_traced(clscope, tmp_path):
    result = job(clscope, 4, "--ranks", "1-3:2", "-o", "t.json.gz")
    assert result.stdout == "46 kernels\n"
    assert files(tmp_path) == ["t.rank1.json.gz", "t.rank3.json.gz"]
    assert [len(Trace(tmp_path / name).kernels) for name in files(tmp_path)] == [11, 13]
    assert len(re.findall(r"\d calls, \d+ commands", result.stderr)) == 1


def test_duckdb_gets_the_totals_of_the_report(clscope, tmp_path):
    job(clscope, 3, "--plugin", "chrome-writer", "--plugin", "parquet-writer", slow=1)
    kernels, ranks = re.findall(r"```sql\n(.*?)```", MANUAL.replace("job.rank", "clscope.rank"), re.DOTALL)
    traces = [name for name in files(tmp_path) if name.endswith(".json")]
    clscope.run("reshape", *traces, "-o", "merged.json")
    report = json.loads(clscope.run("report", "merged.json", "--json").stdout)

    assert query(tmp_path, kernels) == [("spin", 33, sum(kernel["total_ns"] for kernel in report["kernels"]))]
    by_rank = [(f"ranks (rank {rank} on {host})", total) for rank, host, total in query(tmp_path, ranks)]
    assert by_rank == [(rank["name"], rank["busy_ns"]) for rank in report["ranks"]]
    assert [rank["place"] for rank in report["ranks"]] == [device["place"] for device in report["devices"]]
    calls = "SELECT name, sum(runs), sum(busy_ns) FROM '*.parquet' WHERE category = 'call' GROUP BY name"
    assert set(query(tmp_path, calls)) == {(call["name"], call["count"], call["total_ns"]) for call in report["calls"]}

    clscope.run("reshape", *traces, "-o", "merged.parquet")
    assert query(tmp_path, ranks.replace("clscope.rank*", "merged")) == query(tmp_path, ranks)


def test_a_rank_that_is_not_chosen_runs_untouched(clscope, tmp_path):
    script = 'echo "[$LD_PRELOAD$OPENCL_LAYERS]"; exit 7'
    result = clscope.run("record", "--ranks", "0", "--", "sh", "-c", script, env=RANK_1_OF_2, status=7)
    assert (result.stdout, result.stderr, files(tmp_path)) == ("[]\n", "", [])


def test_a_choice_that_misses_every_rank_is_told(clscope):
    result = clscope.run("record", "--ranks", "2-9", "--", "true", env={"PMI_RANK": "0", "PMI_SIZE": "2"})
    assert "nothing is traced" in result.stderr


def test_a_bad_choice_is_refused(clscope):
    assert "`7-4` is not a rank" in clscope.run("record", "--ranks", "0,7-4", "--", "true", status=2).stderr


def test_every_output_gets_the_rank(clscope, tmp_path):
    writers = ["--plugin", "perfetto-writer", "--plugin", "parquet-writer", "--keep-recording", "run.clrec"]
    clscope.run("record", *writers, "--", "true", env={"SLURM_PROCID": "7", "SLURM_STEP_NUM_TASKS": "64"})
    assert files(tmp_path) == ["clscope.rank07.parquet", "clscope.rank07.pftrace", "run.rank07.clrec"]


@pytest.mark.parametrize(
    "variables",
    [{"SLURM_PROCID": "0", "SLURM_NTASKS": "64"}, {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}],
    ids=["batch script", "srun -n 1"],
)
def test_a_process_that_is_alone_keeps_its_file_names(clscope, tmp_path, variables):
    assert "rank" not in clscope.record(["true"], env=variables).trace.info["origin"]
    assert files(tmp_path) == ["trace.json"]


@pytest.mark.parametrize("variable", ["PALS_RANKID", "FLUX_TASK_RANK", "ALPS_APP_PE", "JSM_NAMESPACE_RANK"])
def test_ranks_of_a_job_whose_size_is_unknown(clscope, tmp_path, variable):
    for rank in range(3):
        clscope.record(["true"], "--ranks", "0,1", output="job.json", env={variable: str(rank)})
    assert files(tmp_path) == ["job.rank0.json", "job.rank1.json"]


def test_a_quiet_rank_still_tells_of_trouble(clscope):
    env = RANK_1_OF_2 | runtimes.mock()
    assert clscope.run("record", "--", program("workload"), "launches", 5, env=env).stderr == ""
    hung = ["timeout", "--foreground", "--signal=KILL", 3, program("dies"), "hangs"]
    killed = clscope.run("record", "--", *hung, env=env | {"MOCK_HANGING_KERNEL": "spin"}, status=137)
    assert killed.stderr == "clscope: rank 1: commands unfinished: 2\n"
    failed = clscope.run("record", "-o", "absent/t.json", "--", "true", env=env, status=2)
    assert re.match(r"clscope: rank 1: .*absent/t.rank1.json", failed.stderr)


def test_a_rank_whose_launcher_is_killed_leaves_the_way_to_its_trace(clscope, tmp_path):
    script = '"$0" kernels 3; kill -9 $PPID'
    clscope.run("record", "--", "sh", "-c", script, program("queues"), env=RANK_1_OF_2, status=-9)
    advice, command = (tmp_path / "clscope.rank1.json.incomplete").read_text().splitlines()
    assert socket.gethostname() in advice
    clscope.run(*shlex.split(command)[1:])
    assert len(Trace(tmp_path / "clscope.rank1.json").kernels) == 3


def test_a_merge_tells_of_a_stale_rank_of_a_job_without_a_name(clscope, tmp_path):
    for rank in "01":
        clscope.run("record", "--", "true", env={"RANK": rank, "WORLD_SIZE": "2"})
    stale = tmp_path / "clscope.rank1.json"
    began = Trace(stale).info["origin"]["unix_ns"]
    stale.write_text(stale.read_text().replace(str(began), str(int(began) - 3600 * 10**9)))
    said = clscope.run("reshape", "clscope.rank0.json", stale.name, "-o", "m.json").stderr
    assert "began over a minute apart, so they may be from different jobs" in said


def test_a_merge_tells_of_ranks_that_make_no_whole_job(clscope):
    for name, rank in ("a", 0), ("a", 1), ("b", 1):
        env = {"PMI_RANK": str(rank), "PMI_SIZE": "2", "PMIX_NAMESPACE": name}
        clscope.run("record", "-o", f"{name}.json", "--", "true", env=env)

    def faults(*names):
        return clscope.run("reshape", *(f"{name}.json" for name in names), "-o", "m.json").stderr.splitlines()[1:]

    assert faults("a.rank0", "a.rank1") == []
    assert faults("a.rank0", "b.rank1") == ["clscope: a.rank0.json and b.rank1.json are from different jobs"]
    assert faults("a.rank1", "a.rank1") == [
        "clscope: a.rank1.json and a.rank1.json are both rank 1",
        "clscope: only 1 of the job's 2 ranks are here; the first missing is 0",
    ]
