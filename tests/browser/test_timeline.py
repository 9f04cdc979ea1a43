"""The timelines and the tables beside them."""

import json
from collections import Counter

import pytest
from playwright.sync_api import expect

from support.trace import Trace

GUTTER = 176
FIRST_LANE_Y = 33
# By this name, the Intercept Layer marks a row as a queue.
QUEUE = "IOQ 0x10.0.0 GPU"


def write_trace(path, slices, thread="worker", process="app"):
    """`slices` are (tid, category, name, start, duration), in microseconds."""
    events = [
        {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": process}},
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": 2, "args": {"name": thread}},
        *(
            {"ph": "X", "pid": 1, "tid": tid, "cat": cat, "name": name, "ts": ts, "dur": dur, "args": {name: name}}
            for tid, cat, name, ts, dur in slices
        ),
    ]
    path.write_text(json.dumps({"traceEvents": events}))
    return path


@pytest.fixture
def small(web, tmp_path):
    slices = [(2, "kernel", "add", 0, 400), (2, "kernel", "mul", 600, 400), (3, "kernel", "add", 700, 100)]
    web.open(write_trace(tmp_path / "small.json", slices))
    return web


def point(web, fraction):
    """The place in the window of a fraction of the time axis, on the first lane."""
    box = web("#before canvas").bounding_box()
    return box["x"] + GUTTER + fraction * (box["width"] - GUTTER), box["y"] + FIRST_LANE_Y


def first_lane(web):
    """The colour and opacity of each pixel along the first lane, above its captions."""
    return web("#before canvas").evaluate(
        """async (canvas, [x, y]) => {
            for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
            const { data } = canvas.getContext("2d").getImageData(x, y, canvas.width - x, 1);
            return Array.from({ length: data.length / 4 }, (_, at) => [...data.subarray(4 * at, 4 * at + 4)]);
        }""",
        [GUTTER, FIRST_LANE_Y - 7],
    )


def details(web):
    facts = dict(zip(web("#details dt").all_text_contents(), web("#details dd").all_text_contents(), strict=True))
    return web("#details strong").text_content(), facts["start"], facts["duration"]


def test_counts_and_top_kernels_are_the_samples(web, sample):
    trace = Trace(sample)
    web.sample()
    web("#toml").fill('[[plugin]]\nname = "collapse-per-device"\n[[plugin]]\nname = "collapse-host-threads"')
    web.wait()
    counts = web.table("counts")
    tracks = {s.args["queue"] for s in trace.commands}, {s.args["thread"] for s in trace.calls}
    assert counts["Tracks"] == [str(sum(map(len, tracks))), "2"]
    assert counts["Kernels"] == [f"{len(trace.kernels):,}"] * 2
    assert counts["Host calls"] == [f"{len(trace.calls):,}"] * 2
    totals = Counter()
    for kernel in trace.kernels:
        totals[kernel.name] += kernel.args["device_ns"]
    runs = [(name, f"{len(trace.named(name)):,}") for name, _ in totals.most_common()]
    assert [(name, cells[0]) for name, cells in web.table("kernels").items()] == runs


def test_each_kernel_has_its_colour_and_a_search_dims_the_others(small):
    lane = first_lane(small)
    add, gap, mul = (lane[int(len(lane) * fraction)] for fraction in (0.25, 0.45, 0.75))
    assert add != mul and add[3] == mul[3] == 255 and gap[3] == 0
    small("#search").fill("ADD")
    assert small("#matches").text_content() == "2 matches"
    lane = first_lane(small)
    assert lane[int(len(lane) * 0.25)] == add and lane[int(len(lane) * 0.75)][3] < 100


def test_enter_goes_through_the_matches_in_order_of_time(small):
    small.page.keyboard.press("/")
    small.page.keyboard.type("add")
    seen = []
    for key in "Enter", "Enter", "Enter", "Shift+Enter", "Shift+Enter":
        small.page.keyboard.press(key)
        seen.append(details(small)[1])
    assert seen == ["0 ns", "700.000 µs", "0 ns", "700.000 µs", "0 ns"]


def test_the_mouse_shows_details_zooms_and_pans(small):
    mouse = small.page.mouse
    mouse.move(*point(small, 0.8))
    assert details(small) == ("mul", "600.000 µs", "400 µs")
    mouse.move(*point(small, 0.5))
    assert small("#details").is_hidden()

    mouse.move(*point(small, 0.9))
    mouse.wheel(0, -400)
    expect(small("#span")).to_have_text("251 µs")
    for _ in range(3):
        mouse.move(*point(small, 0.1))
        mouse.down()
        mouse.move(*point(small, 0.9), steps=2)
        mouse.up()
    mouse.move(*point(small, 0.8))
    assert details(small)[0] == "add"

    small.button("All").click()
    small.page.keyboard.down("Shift")
    mouse.move(*point(small, 0.2))
    mouse.down()
    mouse.move(*point(small, 0.4), steps=2)
    mouse.up()
    assert 195 < float(small("#span").text_content().removesuffix(" µs")) < 205


def test_the_keys_select_zoom_and_pan(small):
    press = small.page.keyboard.press
    small("#before").focus()
    for key, wanted in [
        ("ArrowRight", ("add", "0 ns", "400 µs")),
        ("ArrowRight", ("mul", "600.000 µs", "400 µs")),
        ("ArrowDown", ("add", "700.000 µs", "100 µs")),
    ]:
        press(key)
        assert details(small) == wanted
    for key, span in [("f", "150 µs"), ("s", "210 µs"), ("w", "150 µs")]:
        press(key)
        assert small("#span").text_content() == span
    on_mul = first_lane(small)[5]
    for _ in range(20):
        press("a")
    assert on_mul != first_lane(small)[5]
    press("0")
    assert small("#span").text_content() == "1.00 ms"


def test_summaries_show_how_busy_a_pixel_is_and_hide_no_match(web, tmp_path):
    idle = [(2, "kernel", "tiny", 10 * n, 1) for n in range(10_000)]
    busy = [(2, "kernel", "tiny", 10 * n, 9) for n in range(10_000, 20_000)]
    web.open(write_trace(tmp_path / "many.json", [*idle, (2, "kernel", "needle", 50_005, 0.001), *busy], QUEUE))
    opacity = [pixel[3] for pixel in first_lane(web)]
    half = len(opacity) // 2
    assert min(opacity[:-5]) > 0 and sorted(opacity[: half - 5])[-5] < min(opacity[half + 5 : -5])
    web("#search").fill("needle")
    lane = first_lane(web)
    needle = [at for at, (red, _, blue, alpha) in enumerate(lane) if alpha == 255 and red > blue + 100]
    assert len(needle) == 1 and abs(needle[0] - len(lane) / 4) < 3


def test_the_last_of_thousands_of_tracks_can_be_reached(web, tmp_path):
    web.open(write_trace(tmp_path / "wide.json", [(2 + n, "call", f"call {n}", 0, 9) for n in range(5000)]))
    web("#before").evaluate("rows => rows.scrollTo(0, rows.scrollHeight)")
    box = web("#before").bounding_box()
    first_lane(web)
    web.page.mouse.move(box["x"] + 300, box["y"] + box["height"] - 12)
    assert details(web)[0] == "call 4999"


def test_names_are_text(web, tmp_path):
    name = '<img src=x onerror="document.title=1">&amp;'
    path = write_trace(tmp_path / "<b>bold.json", [(2, "kernel", name, 0, 9)], thread=name, process=f"{name}!")
    web.open(path)
    web("#toml").fill('[[plugin]]\nname = "summary"')
    web.wait()
    web.page.mouse.move(*point(web, 0.5))
    assert web("#details").text_content().count(name) == 4
    assert web("#input-name").text_content() == path.name
    assert web("img, #input-name *").count() == 0

    web.open(write_trace(path, [(2, "kernel", name, 0, 9)], QUEUE))
    assert list(web.table("kernels")) == [name]
    assert name in web("#outputs").text_content()
    assert web("img").count() == 0
