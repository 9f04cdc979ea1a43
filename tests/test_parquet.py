"""The Parquet table, as DuckDB reads it."""

import json
import re

from support.parquet import MANUAL, query
from support.programs import program

TYPES = {"int64": "BIGINT", "string": "VARCHAR", "boolean": "BOOLEAN"}


def reshaped(clscope, events):
    (clscope.folder / "in.json").write_text(json.dumps(events))
    return clscope.run("reshape", "in.json", "-o", "t.parquet")


def test_the_schema_is_the_documented_one_even_without_rows(clscope, tmp_path):
    reshaped(clscope, [])
    documented = re.findall(rf"^\| `(\w+)` \| ({'|'.join(TYPES)}) \|", MANUAL, re.MULTILINE)
    columns = query(tmp_path, "DESCRIBE FROM 't.parquet'")
    assert [column[:2] for column in columns] == [(name, TYPES[kind]) for name, kind in documented]
    assert query(tmp_path, "FROM 't.parquet'") == []


def test_text_stays_text_and_other_events_are_counted(clscope, tmp_path):
    name = "größe\"'; DROP\n"
    slice_ = {"ph": "X", "name": name, "pid": 1, "tid": 2, "ts": 1, "dur": 2.5, "args": {name: [name, 1]}}
    result = reshaped(clscope, [slice_, {"ph": "i", "name": "moment", "pid": 1, "tid": 2, "ts": 2}])
    ((found, length, args),) = query(tmp_path, "SELECT name, end_ns - start_ns, args FROM 't.parquet'")
    assert (found, length, json.loads(args)) == (name, 2500, {name: [name, 1]})
    assert "left out of it: 1" in result.stderr


def test_a_recording_keeps_its_arguments_links_and_facts(clscope, tmp_path):
    clscope.record([program("workload"), "launches", 5], "--collapse", output="t.parquet")
    launches = """
        SELECT kernel.args->>'$.global[0]', call.name, kernel.queue IS NOT NULL AND call.thread IS NOT NULL
        FROM 't.parquet' AS kernel JOIN 't.parquet' AS call USING (id)
        WHERE kernel.category = 'kernel' AND call.category = 'call'
    """
    assert set(query(tmp_path, launches)) == {("1", "clEnqueueNDRangeKernel", True)}
    facts = json.loads(dict(query(tmp_path, "SELECT key, value FROM parquet_kv_metadata('t.parquet')"))[b"clscope"])
    assert (facts["schema"], facts["lost"], facts["unfinished"], len(facts["clocks"])) == (1, 0, 0, 1)


def test_rows_in_many_groups_all_arrive_and_the_file_is_reproducible(clscope, tmp_path):
    count = 70_000
    events = [{"ph": "X", "name": f"n{i % 7}", "pid": 1, "tid": 1, "ts": 10 * i, "dur": i % 5} for i in range(count)]
    reshaped(clscope, events)
    expected = (count, 7, sum(1000 * event["dur"] for event in events))
    assert query(tmp_path, "SELECT count(*), count(DISTINCT name), sum(busy_ns) FROM 't.parquet'") == [expected]
    clscope.run("reshape", "in.json", "-o", "again.parquet")
    assert (tmp_path / "again.parquet").read_bytes() == (tmp_path / "t.parquet").read_bytes()
