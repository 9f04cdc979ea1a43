"""The pipeline's forms and its TOML."""

from playwright.sync_api import expect

from support.trace import Trace

COMMENTED = """\
# What I use for the solver.

# Calls are noise here.
[[plugin]]
name = "no-calls"

[[plugin]]
name = "chrome-writer"
output = "a # b.json" # for the wiki
"""


def steps(web):
    return web(".step-head code").all_text_contents()


def add(web, name):
    web.button("+ Add a plugin").click()
    web(f"#plugin-choices [value={name}]").click()


def test_forms_add_reorder_switch_off_and_configure(web, clscope, sample, tmp_path):
    web.sample()
    for name in "chrome-writer", "no-calls", "collapse-per-device", "kernels-only":
        add(web, name)
    web.button("Move up kernels-only").click()
    assert steps(web) == ["no-calls", "kernels-only", "collapse-per-device", "chrome-writer"]
    web.button("Remove collapse-per-device").click()
    web.page.get_by_role("switch", name="no-calls").uncheck()
    web("[name=output]").fill('my "best".json')
    web("[name=overlaps]").select_option("one-row")
    web.wait()
    counts = web.table("counts")
    assert counts["Host calls"][0] == counts["Host calls"][1] != "0"
    assert counts["Other commands"][0] != counts["Other commands"][1] == "0"

    (tmp_path / "saved.toml").write_bytes(web.download("Save the pipeline").read_bytes())
    clscope.run("reshape", "-c", "saved.toml", sample)
    written = tmp_path / 'my "best".json'
    assert written.read_bytes() == web.download("Download JSON").read_bytes()
    assert Trace(written).commands == Trace(written).kernels != []


def test_comments_survive_the_forms(web):
    web("#toml").fill(COMMENTED)
    switch = web.page.get_by_role("switch", name="no-calls")
    switch.uncheck()
    switched_off = web("#toml").input_value()
    assert '#~ name = "no-calls"' in switched_off
    web.button("Clear").click()
    web("#toml").fill(switched_off)
    switch.check()
    assert web("#toml").input_value() == COMMENTED

    web("summary").click()
    web("[name=output]").fill("c.json")
    web.button("Move down no-calls").click()
    assert web("#toml").input_value() == (
        "# What I use for the solver.\n\n"
        '[[plugin]]\nname = "chrome-writer"\noutput = "c.json"\n# for the wiki\n\n'
        '# Calls are noise here.\n[[plugin]]\nname = "no-calls"\n'
    )


def test_inline_tables_get_forms_too(web):
    web("#toml").fill('plugin = [{ name = "no-calls" }, { name = "kernels-only" }]')
    assert steps(web) == ["no-calls", "kernels-only"]


def test_mistakes_are_shown_in_place(web):
    web.sample()
    web("#toml").fill('[[plugin]]\nname = "kernel-only"\n\n[[plugin]]\nname = "chrome-writer"\noutptu = "x.json"\n')
    web.wait("faulty")
    assert web(".faulty").all_text_contents() == ['name = "kernel-only"', 'outptu = "x.json"']
    first, second = web("#steps .mistake").all_text_contents()
    assert "did you mean `kernels-only`?" in first
    assert "did you mean `output`?" in second
    assert web.button("Download JSON").is_disabled()

    web("#toml").fill('[[plugin]]\nname = "no-calls\n')
    expect(web("#toml-mistakes")).to_contain_text("Line 2: ")
    web("#toml").fill('[[plugin]]\nname = "no-calls"\n')
    web.wait()
    assert web(".faulty").count() == 0
    assert web.button("Download JSON").is_enabled()


def test_a_plugin_that_was_not_dropped_is_asked_for(web):
    web("#toml").fill('[[plugin]]\npath = "build/mine.wasm"\n')
    expect(web("#steps .mistake")).to_have_text("plugin build/mine.wasm: drop this file on the page", timeout=60_000)


def test_what_plugins_print_is_shown(web, clscope, sample):
    web.sample()
    add(web, "summary")
    web.wait()
    printed = clscope.run("reshape", "--plugin", "summary", sample).stdout
    assert web("#outputs pre").text_content() == printed.rstrip()
