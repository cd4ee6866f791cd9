"""The page, used in a browser as a teammate would."""

import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import planted_suites
import pytest
import written_results as written
from conftest import Tool
from planted_jobs import PlantedEngine, fault
from playwright.sync_api import expect
from timed_tables import TimedTable
from written_results import cell, finding

from benchmarks.planted import commands
from harness.assembly.matrix_run import CellFilter
from harness.jobs.report import merging
from harness.report.loading import load_results
from harness.results.format import Night, NightTiming

SAMPLE = Path(__file__).parents[2] / "reports" / "sample"
PHONE = 375
NAME = "=1+1<script>alert(1)</script>|`x`"
MARKUP = "</script><img src=x onerror=alert(2)> \x1b]0;title\x07 ]]> ``` <!--"


def in_view(element):
    """Whether all of the element shows in the box that scrolls it."""
    return element.evaluate(
        """x => {
            const [inner, outer] = [x, x.closest(".scroll")].map(y => y.getBoundingClientRect());
            return ["left", "top"].every(side => inner[side] >= outer[side] - 1)
                && ["right", "bottom"].every(side => inner[side] <= outer[side] + 1);
        }"""
    )


def dead_links(page):
    """The links that lead to no web address, no file, no part of the page and no cell."""
    return page.eval_on_selector_all(
        "a[href^='#']",
        """links => links.map(x => x.getAttribute("href").slice(1))
            .filter(x => !document.getElementById(x) && !data().byId.has(x.replace("cell-", "")))""",
    ) + [
        address
        for address in page.eval_on_selector_all("a:not([href^='#'])", "links => links.map(x => x.href)")
        if not address.startswith("https://") and not Path(url2pathname(urlsplit(address).path)).is_file()
    ]


def open_cell(page, name):
    page.evaluate("name => { location.hash = `cell-${name}` }", name)
    page.wait_for_function("name => location.hash.endsWith(name) && panel.open", arg=name)
    return page.locator("dialog")


def rows(table):
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(x => [...x.cells].map(y => y.innerText.trim().split(/\\s+/).join(' ')))"
    )


@pytest.fixture(scope="module")
def grid():
    """`a` breaks both models from 1.1 on, and `b` changes nothing."""
    engine = PlantedEngine({"a": 2, "b": 3}, fault(MARKUP, a=range(1, 2)), models=(NAME, "plain"))
    return engine.run(a=[0, 1], b=[0, 1, 2])


def test_the_verdict_the_legend_and_the_grid_read_without_javascript(visit, grid, tmp_path):
    page = visit(grid)
    bare = tmp_path / "report0" / "index.html"
    bare.write_text(re.sub(r"script-src '[^']*'|<script>.*</script>", "", bare.read_text(), flags=re.DOTALL))
    page.reload()
    assert page.inner_text("h1") == grid.findings[0].summary
    assert rows(page.locator("#folded")) == [[NAME, "OK", "NG load"], ["plain", "OK", "NG load"]]
    assert "differ only in b (1.0, 1.1, 1.2)" in page.inner_text("#unfolded summary")
    assert re.search(
        "OK = .*NG = not good.*N/A = it could not be tested", page.inner_text("#legend"), re.DOTALL
    )
    expect(page.locator("#filters")).to_be_hidden()


def test_a_cell_opens_by_keyboard_and_its_text_stays_text(visit, grid):
    page = visit(grid)
    page.locator("#folded a.ng").first.focus()
    page.keyboard.press("Enter")
    panel = page.locator("dialog")
    expect(panel.locator("h2")).to_have_text(f"NG {NAME}")
    expect(panel).to_contain_text("</script><img src=x onerror=alert(2)>  ]]>")
    expect(panel.locator(".code")).to_contain_text(f"--cell {page.url.partition('#cell-')[2]}")
    panel.locator(".copy").click()
    expect(panel.locator(".copy")).to_have_text("Copied")
    page.keyboard.press("Escape")
    expect(panel).to_be_hidden()
    assert (page.locator("img").count(), dead_links(page)) == (0, [])


def test_a_failing_cell_of_the_sample_is_compared_across_its_cause(visit):
    sample = load_results(SAMPLE)
    failing = [x for x in sample.cells if x.status == "NG"][1]
    comparison = visit(sample, f"#cell-{failing.id}").locator("#comparison")
    other = comparison.locator("a").first.get_attribute("href").removeprefix("#cell-")
    pairs = {good for x in sample.findings for good, _ in x.pairs}
    assert other in {x.id for x in sample.cells} | pairs
    assert other not in {x.cell for x in sample.workarounds}
    assert rows(comparison)[0][::2] == ["onnxsim simplify", failing.versions["onnxsim"]]


def test_without_a_fitting_cell_in_the_grid_the_findings_pair_is_shown(visit):
    cells = [cell("other", versions={"a": "1.5", "b": "1.0"}), cell("bad", "Error", versions={"a": "1.5"})]
    probes = [cell("last", versions={"a": "1.1"}), cell("first", "Error", versions={"a": "1.2"})]
    blame = finding("a", "1.1", "1.2", "Error", cells=["bad"], pairs=[("last", "first")])
    page = visit(written.results(cells, probes=probes, findings=[blame]), "#cell-bad")
    assert rows(page.locator("#comparison")) == [["a", "1.1", "1.2"]]


def test_a_filter_on_a_merged_axis_opens_the_cell_that_it_shows(visit, grid):
    page = visit(grid)
    page.select_option("[data-axis=b]", "1.2")
    expect(page.locator("#shown")).to_have_text("4 cells match")
    shown = page.locator("table.grid a:visible")
    wanted = [f"#cell-{x.id}" for x in grid.cells if x.versions["b"] == "1.2"]
    assert shown.evaluate_all("links => links.map(x => x.getAttribute('href'))") == wanted
    shown.last.click()
    expect(page.locator("dialog .quiet").first).to_contain_text("a 1.1, b 1.2")
    page.keyboard.press("Escape")
    page.select_option("[data-axis=b]", "")
    page.select_option("[name=status]", "ng")
    expect(page.locator("#shown")).to_have_text("6 cells match")
    expect(shown).to_have_count(6)
    page.click("[type=reset]")
    expect(page.locator("#folded a:visible")).to_have_count(4)


def test_filters_last_through_a_reload_a_link_and_back(visit, grid):
    page = visit(grid, "?token=kept")
    shown = page.locator("#shown")
    page.select_option("[name=status]", "ng")
    page.locator("[name=model]").press_sequentially("SCRIPT")
    page.select_option("[data-axis=b]", "1.1")
    expect(shown).to_have_text("1 cell matches")
    page.reload()
    expect(shown).to_have_text("1 cell matches")

    page.locator("table.grid a:visible").click()
    expect(page.locator("dialog")).to_be_visible()
    address = page.evaluate("location.search + location.hash")
    assert address.startswith("?token=kept&")

    page.evaluate("history.back()")
    expect(page.locator("dialog")).to_be_hidden()
    for words in ("3 cells match", "6 cells match", ""):
        page.evaluate("history.back()")
        expect(shown).to_have_text(words)

    linked = visit(grid, address)
    expect(linked.locator("dialog")).to_be_visible()
    expect(linked.locator("[name=model]")).to_have_value("SCRIPT")


def four_axes(models):
    names = [f"{'a_detector_with_a_very_long_name_' * 2}{number}" for number in range(models)]
    pins = [dict(zip("abcd", (f"1.{x}.0+cu118" for x in f"{n:04b}"), strict=True)) for n in range(16)]
    cells = [
        cell(f"{model}-{n}", model=model, versions=x, pins=x) for model in names for n, x in enumerate(pins)
    ]
    return written.results(cells)


@pytest.mark.parametrize("models", [8, 24], ids=["models across", "models down"])
def test_a_large_grid_keeps_its_headings_in_view_and_cuts_nothing_off(visit, models):
    page = visit(four_axes(models))
    frame = page.locator(".scroll:has(.grid)")
    for width in (1100, PHONE):
        page.set_viewport_size({"width": width, "height": 600})
        frame.evaluate("x => x.scrollTo(x.scrollWidth, x.scrollHeight)")
        assert frame.evaluate("x => x.scrollLeft > 0 && x.scrollTop > 0")
        label, last = frame.locator("tbody th").last, frame.locator("a").last
        assert all(map(in_view, [label, last, *frame.locator("thead th:last-child").all()]))
        box = label.bounding_box()
        assert box["x"] + box["width"] <= last.bounding_box()["x"]
        cut = frame.locator("th, th *").evaluate_all(
            "all => all.filter(x => x.scrollWidth > x.clientWidth + 1)"
        )
        assert (cut, page.evaluate("document.documentElement.scrollWidth <= innerWidth")) == ([], True)


def is_uncovered(link):
    return link.evaluate(
        """x => {
            const { left, right, top, bottom } = x.getBoundingClientRect();
            const corners = [[left + 6, top + 6], [right - 6, bottom - 6]];
            return corners.every(y => x.contains(document.elementFromPoint(...y)));
        }"""
    )


@pytest.mark.parametrize("size", [(1100, 600), (844, 260)], ids=["wide", "low"])
def test_the_pinned_headings_never_cover_the_cell_that_has_the_focus(visit, size):
    page = visit(four_axes(24))
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    page.locator(".grid a").nth(-9).focus()
    for _ in range(12):
        page.keyboard.press("Shift+Tab")
        assert is_uncovered(page.locator(".grid a:focus"))


def test_a_known_failure_says_so_and_close_stays_in_view(visit):
    failing = cell("bad", "Error\n" * 50, known=True, notes=[f"note {n}" for n in range(40)])
    panel = visit(written.results([failing]), "#cell-bad", width=PHONE).locator("dialog")
    expect(panel).to_contain_text("This failure is known")
    assert panel.evaluate("x => (x.scrollTop = x.scrollHeight, x.scrollTop)") > 500
    assert is_uncovered(panel.locator("header button"))


def test_a_search_is_a_list_that_fits_a_phone(visit):
    found = planted_suites.bisected()
    page = visit(found, width=PHONE)
    tried = rows(page.locator("#tried"))
    assert (len(tried), page.locator("#filters, .grid").count()) == (len(found.by_id()), 0)
    assert tried[0] == ["1", "The good side", "OK"]
    assert re.match(r"The bad side: p7 1\.0 → 1\.8, .* and 19 more", tried[1][1])
    assert ["p7 1.0 → 1.4 only t.py::test_lost", "OK some tests"] in [x[1:] for x in tried]
    assert [x[0] for x in rows(page.locator(".suspects"))] == ["the cause", "not the cause"]
    assert (page.evaluate("document.documentElement.scrollWidth") <= PHONE, dead_links(page)) == (True, [])
    limited = next(x for x in found.cells if x.only and x.status == "OK")
    expect(open_cell(page, limited.id)).to_contain_text("Only some tests ran")


def test_an_upgrade_lists_each_check_that_did_not_pass(visit):
    page = visit(planted_suites.upgraded())
    assert [[text.split()[0] for text in row] for row in rows(page.locator(".checks"))] == [
        ["t.py::test_lost", "lost"],
        ["t.py::test_old", "old"],
    ]
    expect(page.locator(".tally")).to_contain_text("2 checks passed · lost: 1 · old failure: 1")


def test_a_log_is_clean_and_opens_at_its_traceback(visit):
    noise = "\x1b[0;93ma warning\x1b[m\n" * 80 + "10%\r100%\r\n"
    frames = '  File "step.py", line 1\n' * 40
    log = f"{noise}Traceback (most recent call last):\n{frames}\x1b[31mError: it broke\x1b[0m\n"
    failing = cell("bad", "\x1b[1mError\x1b[0m: it broke")
    failing["stages"][0]["step"], failing["stages"][1]["step"] = "fine", "failed"
    steps = {"failed": {"log": log}, "fine": {"log": f"{noise}done"}}
    page = visit(written.results([failing], step_details=steps), "#cell-bad")
    shown = page.locator("details[open] .log")
    expect(shown).to_be_in_viewport()
    assert "a warning\n100%\nTraceback" in shown.text_content()
    assert not re.search(r"\x1b|\[\d*m|\[0;", page.inner_text("body"))
    page.wait_for_function("x => x.scrollTop > 0", arg=shown.element_handle())
    assert 0 <= shown.locator("mark").bounding_box()["y"] - shown.bounding_box()["y"] < 30

    page.get_by_text("Log of simplify").click()
    at_end = "x => x.scrollTop > 0 && x.scrollTop + x.clientHeight >= x.scrollHeight - 1"
    page.wait_for_function(at_end, arg=page.locator(".log").last.element_handle())


@pytest.fixture(scope="module")
def gathered(tmp_path_factory):
    """What `report` makes of a run and two explanations, once with their folders and once without."""
    tool = Tool(tmp_path_factory.mktemp("gathered"), None)
    parts = [written.stored(tool.folder / f"part{n}", x) for n, x in enumerate(written.two_failures())]
    whole = tool("report", *parts).folder
    (tool.folder / "alone.json").write_bytes((whole / "results.json").read_bytes())
    return whole, tool("report", "alone.json", out="alone").folder


def test_the_page_links_to_the_files_that_report_copied_and_to_no_others(visit, gathered):
    whole = visit(gathered[0], "#cell-second")
    expect(whole.locator("dialog a[href^=logs]")).to_have_attribute("href", f"logs/{written.key(2)}.log")
    expect(whole.locator("#explanation-2 a[href='bug-report-2/repro.py']")).to_have_count(1)
    assert dead_links(whole) == []
    alone = visit(gathered[1], "#cell-second")
    expect(alone.locator("dialog .log")).to_have_text("blue")
    assert dead_links(alone) == []
    assert not re.search("logs/|bug-report", alone.inner_text("body"))


def test_a_workaround_stands_under_the_finding_that_it_cures(visit):
    run, of_first, of_second = written.two_failures()
    page = visit(merging.combine({"run": run, "second": of_second}))
    assert "navy" not in page.inner_text("#verdict") + page.inner_text("#finding-1")
    assert "simplify(navy=True)" in page.inner_text("#finding-2")

    page = visit(merging.combine({"run": run, "second": of_second, "first": of_first}))
    places = ("#verdict", "#finding-2", "#explanation-1", "#explanation-2")
    found = [set(re.findall("crimson|navy", page.inner_text(x))) for x in places]
    assert found == [{"crimson"}, {"navy"}, {"navy"}, {"crimson"}]


def test_one_cell_of_a_failing_matrix_is_not_every_cell(visit, grid):
    engine = PlantedEngine({"a": 2, "b": 3}, fault("it broke", a=range(1, 2)), models=(NAME, "plain"))
    page = visit(engine.run(CellFilter(cells=[grid.cells[0].id]), a=[0, 1], b=[0, 1, 2]))
    assert page.inner_text("h1") == "1 cell: 1 OK. Only one cell was run, not the whole matrix."


@pytest.fixture(scope="module")
def bisected():
    """Release 1.30 fails in another way than the later ones, so the first failure is not the finding's."""
    faults = fault("the early fault", a=range(30, 31)), fault("the lasting fault", a=range(31, 60))
    return PlantedEngine({"a": 60}, *faults).bisect(a=[0, 59])


def test_each_band_lies_between_the_releases_that_its_finding_names(visit, bisected):
    page = visit(bisected)
    assert page.inner_text("h1") == bisected.findings[0].summary
    covered = page.locator(".boundary rect, .boundary path").evaluate_all(
        """bands => bands.map(band => {
            const { left, right } = band.getBoundingClientRect();
            const inside = box => box.right > left && box.left < right;
            return [...document.querySelectorAll(".release")]
                .filter(x => inside(x.querySelector("circle").getBoundingClientRect()))
                .map(x => x.querySelector("text").textContent);
        })"""
    )
    band, *brackets = covered
    assert brackets == [band, ["1.29", "1.30"]]
    assert [[x.last_good, x.first_bad] for x in bisected.findings] == [[x[0], x[-1]] for x in brackets]
    assert band == ["1.29", "1.30", "1.31"]
    assert dead_links(page) == []


def test_on_a_phone_the_pictures_open_on_the_boundary_and_the_changed_node(visit, bisected):
    layers = [{"name": f"n{n}", "operator": "Add", "parents": [n - 5] * (n >= 5)} for n in range(60)]
    before, after = ([*layers[:-1], layers[-1] | {"change": x}] for x in ("gone", "rewired"))
    difference = {"changes": ["Gone: Add n59."], "before": before, "after": after, "elsewhere": 48}
    explained = written.explained(cell("bad", "Error"), "option", difference=difference)
    page = visit(merging.combine({"bisect": bisected, "explain": explained}), width=PHONE)
    assert all(in_view(page.locator(x).first) for x in (".boundary", ".node.gone", ".node.rewired"))
    assert "leaves out 48 further changes" in page.inner_text("#explanation")
    assert page.locator(".node.gone").bounding_box()["width"] > 200
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth <= innerWidth]") == [0, True]


def test_the_sample_fits_a_phone_and_follows_the_colour_scheme(visit, browser):
    page = visit(load_results(SAMPLE), width=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    colour = {"chromium": "rgb(246, 247, 249)", "firefox": "rgb(16, 20, 27)"}[browser.browser_type.name]
    expect(page.locator("body")).to_have_css("background-color", colour)
    assert in_view(page.locator(".graph .gone").first)
    assert "eliminate_consecutive_idempotent_ops" in page.inner_text("#verdict")
    assert dead_links(page) == []


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Four nights over a range of `a` and the latest `b`. Gives the folder, and each night's results."""
    faults = fault("the red fault", "run", b=range(2, 9)), fault("the blue fault", b=range(3, 4), a=range(1))
    engine, out = PlantedEngine({"a": 3, "b": 9}, *faults), tmp_path_factory.mktemp("nightly")
    return out, [engine.night(out, x, a=[">=1.0"], b=["latest"])[0].results for x in (0, 1, 2, 3)]


def test_history_gives_each_change_its_night_and_its_cause(visit, nights):
    page = visit(nights[0])
    broken, again, new = "NG b 1.2 Newly broken", "NG b 1.3 Broken in a new way", "not run"
    assert rows(page.locator(".nights")) == [
        ["m a 1.0, b of each night", again, broken, "OK b 1.1", "OK b 1.0"],
        ["m a 1.1, b of each night", "NG b 1.3", broken, "OK b 1.1", new],
        ["m a 1.2, b of each night", "NG b 1.3", broken, new, new],
    ]
    last, third = page.locator(".night").all_inner_texts()
    assert re.search(r"Broken in a new way: 1 cell.*the blue fault\s+Cause: b .* at load.*1\.3", last)
    assert re.search(r"Newly broken: 3 cells.*the red fault\s+Cause: b .*1\.1.*1\.2", third)
    assert (page.locator("#findings article").count(), dead_links(page)) == (2, [])


def test_each_past_night_opens_and_leads_back(visit, nights):
    out, found = nights
    page = visit(out)
    pages = page.locator(".nights thead a").evaluate_all("links => links.map(x => x.getAttribute('href'))")
    assert pages == [f"nights/{x.name.replace('+', '%2B')}/index.html" for x in found[-1].history[2::-1]]
    page.locator(".nights tbody tr").first.locator("a.ok").last.click()
    expect(page.locator("dialog .quiet").first).to_contain_text("a 1.0, b 1.0")
    page.keyboard.press("Escape")
    assert (page.inner_text("h1"), dead_links(page)) == ("Every cell is OK.", [])
    page.click("#kept a")
    expect(page.locator("#tonight")).to_contain_text("Broken in a new way")


def test_a_link_to_a_cell_lasts_on_later_nights(visit, nights):
    out, found = nights
    page = visit(out, f"#cell-{found[0].cells[0].id}")
    panel = page.locator("dialog")
    expect(panel.locator(".quiet").first).to_contain_text("a 1.0, b 1.3")
    expect(panel.locator(".hint")).to_contain_text("and was OK")
    panel.locator(".hint a").click()
    expect(panel.locator(".quiet").first).to_contain_text("a 1.0, b 1.0")
    probe = next(x for x in found[2].probes if x.id not in found[3].by_id())
    page = visit(out, f"#cell-{probe.id}")
    page.click("dialog a")
    expect(page.locator("dialog h2")).to_have_text(f"{probe.status} m")
    expect(open_cell(page, "0123456789")).to_contain_text("no cell with the id 0123456789")


def test_a_users_test_is_shown_as_a_test_with_its_cures(visit):
    alone = {"model": "test", "chain": ("test",)}
    cells = [cell("good", versions={"a": "1.0"}, **alone), cell("bad", "Error", "test", **alone)]
    ways = [
        {"reason": reason, "package": name, "versions": {name: label}, "cell": "good", "passes": "all"}
        for reason, name, label in (("cure", "b", "3.0"), ("back", "a", "1.0"))
    ]
    about = {"models": ["test"], "tests": ["t.py::test_one"], "ways_out": ways}
    blame = finding("a", "1.0", "1.1", "Error", "test", pairs=[("good", "bad")], **about)
    page = visit(written.results(cells, job="bisect", test="pytest t.py", findings=[blame]))
    answer = dict(zip(*(page.locator(f"#verdict {x}").all_inner_texts() for x in ("dt", "dd")), strict=True))
    assert list(answer) == ["Your test", "The error", "Which tests", "What to do"]
    assert (answer["Your test"], answer["Which tests"]) == ("pytest t.py", "t.py::test_one")
    assert re.search(r"Upgrade b to 3\.0.*Or use a 1\.0", answer["What to do"], re.DOTALL)
    assert page.locator("#verdict .code pre").all_inner_texts() == [
        "pip install b==3.0",
        "pip install a==1.0",
    ]
    expect(open_cell(page, "bad").locator("h2")).to_have_text("NG your test")


def test_a_chain_shows_its_stages_their_tools_and_its_runtimes(visit):
    chain = ("simplify", "quantize_dynamic", "load")
    failing = cell("bad", "Error", chain=chain, runtime="openvino", tools={"load": "openvino"})
    failing["stages"][-1]["environment"] = "env"
    cells = [cell("good", chain=chain, runtime="onnxruntime"), failing, cell("plain", model="other")]
    environment = {"kind": "uv", "python": "3.10", "platform": "", "packages": {"openvino": "2025.1"}}
    blame = finding("a", "1.0", "1.1", "Error", at_fault=["quantize_dynamic"])
    page = visit(written.results(cells, environments={"env": environment}, findings=[blame]))
    assert page.locator(".chain").all_inner_texts() == [
        "Stages that ran for m: simplify → quantize_dynamic → load.",
        "Stages that ran for other: simplify → load.",
    ]
    assert page.inner_text(".grid thead").split() == ["runtime", "onnxruntime", "openvino", "-"]
    expect(page.locator("#verdict dt:text('Stage at fault') + dd")).to_have_text("quantize_dynamic")
    expect(open_cell(page, "bad").locator("tr", has_text="openvino 2025.1")).to_contain_text("loadNG")


def test_an_upgrade_shows_what_moves_and_what_stays_back(visit):
    engine = PlantedEngine({"a": 5, "b": 5}, fault("it broke", b=range(3, 5)))
    upgrade = commands.upgrade(
        engine, {"a": 0, "b": 0}, {"a": 4, "b": 4}, commands.matrix_of(engine.world, {})
    ).results
    page = visit(upgrade)
    assert page.inner_text("h1") == upgrade.verdict
    assert rows(page.locator("#upgrade .pinned")) == [
        ["b", "1.2", "1.0", "1.4", "Finding 1"],
        ["a", "1.4", "1.0", "1.4", ""],
    ]
    expect(page.locator("#merge")).to_contain_text("Not as it is.")
    expect(page.locator("#merge code")).to_have_text("pip install -r constraints.txt")
    assert dead_links(page) == []


def test_timings_are_plotted_over_releases_and_nights_with_their_intervals(visit):
    results = TimedTable([4], [1, 1, 3, 3].__getitem__, noise=0.02).results()
    nights = [
        Night(
            name=f"2026-01-0{day}T020000",
            timings={x.slot: NightTiming(metrics=x.metrics, intervals=x.intervals)},
        )
        for day, x in ((1, results.cells[0]), (2, results.cells[0]))
    ]
    page = visit(results.model_copy(update={"history": nights}), width=PHONE)
    expect(page.locator("h1")).to_contain_text("-fold rise in the latency: last good 1.1, first bad 1.2")
    assert page.locator(".plot figcaption").all_inner_texts() == [
        f"m by {axis}: {metric}"
        for axis in ("a", "night")
        for metric in ("latency in ms", "peak memory in MB")
    ]
    latency = page.locator(".plot").first
    assert (latency.locator(".interval").count(), latency.locator("path.ng").count()) == (4, 2)
    heights = [x.bounding_box()["y"] for x in latency.locator(".target").all()]
    assert max(heights[2:]) < min(heights[:2])
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert dead_links(page) == []
    latency.locator(".target").nth(2).click()
    expect(page.locator("#cell")).to_contain_text(re.compile(r"latency.*NG [23]\.\d\d×.*a 1\.[01]"))
