"""berth report, read as a file and run in a real browser."""

import csv
import html
import json
import re
import shlex

import pytest
from browser import CHROMIUM, FLAGS, HELPERS, needs_browser

# A probe's result replaces the body.
PROBE = "<script>%s document.body.textContent = JSON.stringify((() => { %s })());</script>"


def browse(berth, page, *options):
    return berth.run(CHROMIUM, *FLAGS, f"--user-data-dir={berth.folder}/browser", *options, page)


def probe(berth, script):
    page = berth.cwd / "page.html"
    page.write_text(page.read_text() + PROBE % (HELPERS, script))
    dom = browse(berth, page.as_uri(), "--dump-dom", "--enable-logging=stderr")
    assert not re.search("Uncaught|Content Security Policy", dom.stderr), dom.stderr
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom.stdout, re.DOTALL)[1]))


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


@needs_browser
def test_the_page_draws_sorts_and_keeps_text_as_text(berth):
    attack = "</script><img src=x onerror=alert(1)><!--\x1b\udcff{{data}}"
    shown = attack.replace("\x1b\udcff", r"\x1b\xff")
    script = """puppet alloc=4G; echo '{"<b>": 1}'; echo loss: 20; echo loss: {n}; test {n} != 9"""
    params = ["n=10,9,nan", f"<i>='{attack}',plain"]
    berth("sweep", "--name", attack, *params, "--", "sh", "-c", script, code=1)
    berth("report", 1, "--min", "loss", "-o", "page.html")
    assert not re.search(r"https?:|<link|<img", (berth.cwd / "page.html").read_text())
    seen = probe(
        berth,
        """
        const seen = { title: document.title, heading: texts("th"), cells: texts("td"),
          ranked: ids(), injected: all("img, i, th b").length,
          captions: texts("figcaption"),
          marked: all("#timeline canvas").some((canvas) => paints(canvas, [217, 45, 32])),
          blocks: all("#timeline figure:first-child canvas")
            .every((canvas) => paints(canvas, [46, 111, 219])),
          curve: paints(all("#curves canvas")[0], [46, 111, 219]) };
        click("n"); seen.rising = ids();
        click("loss"); click("loss"); seen.falling = ids();
        byId("filter").value = "n=9 plain"; byId("filter").oninput(); seen.filtered = ids();
        data.trials[5].attempts[0].outcome = "restarted";
        showTimeline();
        seen.restart = all("#timeline canvas").some((canvas) => paints(canvas, [181, 71, 8]));
        return seen;""",
    )
    assert seen["title"] == f"berth 1: {shown}"
    assert seen["heading"][:5] == ["id", "n", "<i>", "<b>", "loss"]
    assert shown in seen["cells"]
    assert seen["injected"] == 0
    assert seen["ranked"] == ["1.1", "1.2", "1.3", "1.4", "1.5", "1.6"]
    assert seen["rising"] == ["1.3", "1.4", "1.1", "1.2", "1.5", "1.6"]
    assert seen["falling"] == ["1.5", "1.6", "1.1", "1.2", "1.3", "1.4"]
    assert seen["filtered"] == ["1.4"]
    assert seen["marked"] and seen["restart"] and seen["blocks"] and seen["curve"]
    assert sum(int(n) for n in re.findall(r"(\d+) failed", str(seen["captions"]))) == 2


@needs_browser
def test_the_page_opens_with_the_sound_winner(berth):
    script = "echo loss: {lr}; test {lr} = 0.001 && echo loss: nan; test '{opt}' != sgd"
    berth("sweep", "lr=0.001,0.01,0.1", "opt=sgd,a <b>", "--", "sh", "-c", script, code=1)
    berth("report", 1, "--min", "loss", "-o", "page.html")
    winner, facts, captions, marked, painted, top, recorded = probe(
        berth,
        """
        const seen = [byId("winner").textContent, texts("#facts dd"), texts("#answer figcaption"),
          texts("#rows .failed"), all("#answer canvas").map((c) => paints(c, [46, 111, 219])),
          all("section").find((section) => !section.hidden).id];
        Object.assign(data.ranking.best, { git_commit: "abc", git_dirty: true, host: "box" });
        showWinner(data.trials[0]);
        return [...seen, byId("facts").textContent];""",
    )
    assert (top, winner) == ("answer", "Best trial 1.4: loss 0.01")
    assert facts[0] == "lr=0.01 opt=a <b>"
    assert shlex.split(facts[1]) == berth.show("1.4")["command"]
    assert (captions, painted) == (["loss by lr", "loss by opt"], [True, True])
    assert sorted(marked) == ["done (diverged)"] + ["failed (exit 1)"] * 3
    assert "abc, with uncommitted changes" in recorded and "on box" in recorded


@needs_browser
def test_the_page_averages_several_sweeps(berth):
    for seed in (1, 3):
        berth("sweep", "x=1,2,3", f"seed={seed}", "--", "echo", "loss: {x}{seed}")
    where = ["--where", "x=1", "--where", "x=2"]
    berth("report", 1, 2, "--max", "loss", "--mean-over", "seed", *where, "-o", "page.html")
    script = """click("id"); return [byId("winner").textContent, texts("#setting-rows td"),
        texts("#answer figcaption"), texts("#facts code"), texts("#rows td:first-child")];"""
    assert probe(berth, script) == [
        "Best setting: loss 22 ± 1.41",
        [
            *("2", "22 ± 1.41", "2", "2 done", "1.2 2.2"),
            *("1", "12 ± 1.41", "2", "2 done", "1.1 2.1"),
        ],
        ["loss by x"],
        ["echo 'loss: 23'"],
        ["1.1", "1.2", "2.1", "2.2"],
    ]
    assert "no trial meets" in berth("report", 1, "--where", "x=9", "-o", "-", code=2).stderr


@needs_browser
@pytest.mark.parametrize(
    ("line", "captions", "places"),
    [
        ("epoch: $((n * 10)) loss: $n", ["loss by epoch"] * 2, [10, 20, 30, 40]),
        (
            "step: $n Epoch: $(((n + 1) / 2)) loss: $n",
            ["loss by step", "loss by Epoch"],
            [0.5, 1, 1.5, 2],
        ),
        ("batch: $((n % 2)) loss: $n", ["loss by step"] * 2, [1, 2, 3, 4]),
    ],
)
def test_counters_are_axes_and_not_charts(berth, line, captions, places):
    berth("submit", "--wait", "--", "sh", "-c", f"for n in 1 2 3 4; do echo {line}; done")
    berth("report", 1, "-o", "page.html")
    script = """const captions = texts("#curves figcaption"), lines = [{ trial: data.trials[0] }];
        byId("axis").selectedIndex = byId("axis").length - 1; byId("axis").onchange();
        placeLines(lines, 0);
        return [[...captions, ...texts("#curves figcaption")], lines[0].points.map(([x]) => x)];"""
    assert probe(berth, script) == [captions, places]


@needs_browser
def test_a_page_without_any_value_names_no_winner(berth):
    berth("sweep", "x=1,2", "--", "false", code=1)
    berth("report", 1, "--min", "loss", "--mean-over", "x", "-o", "page.html")
    hidden, warnings = probe(berth, 'return [byId("answer").hidden, texts("#warnings p")];')
    assert hidden and "no winner" in warnings[0]


@needs_browser
def test_ten_thousand_trials_come_a_page_at_a_time(berth):
    berth.sweep("--hold", "w=range:1:10000", "--", "true")
    berth("report", 1, "-o", "page.html")
    script = """click("w"); click("w"); byId("next").click();
        return [ids().length, ids()[0], byId("range").textContent];"""
    assert probe(berth, script) == [100, "1.9900", "101 to 200 of 10000"]


def test_curves_and_every_attempt_are_in_the_page(berth):
    script = "echo epoch: 2 loss: 4; echo epoch: 5 loss: nan; test $BERTH_ATTEMPT = 2"
    berth("submit", "--wait", "--retries", 1, "--step", "epoch", "--", "sh", "-c", script)
    data = data_of(berth("report", 1, "-o", "-").stdout)
    (trial,) = data["trials"]
    assert data["charted"] == ["loss"]
    assert trial["curves"] == [[2, 4, 5, None]]
    assert [attempt["outcome"] for attempt in trial["attempts"]] == ["exit", "done"]


def test_a_report_that_fails_leaves_the_old_page(berth):
    (berth.cwd / "page.html").write_text("old")
    berth("report", 7, "-o", "page.html", code=2)
    assert (berth.cwd / "page.html").read_text() == "old"
    berth.submit("--hold", "--", "true")
    assert "-o report.html" in berth("report", 1, code=2).stderr
    assert "cannot write page.html/x" in berth("report", 1, "-o", "page.html/x", code=1).stderr


@needs_browser
def test_a_searchs_page_plots_the_best_value_against_trials(berth):
    script = ["--", "sh", "-c", "echo acc: {n}; test {n} != 9"]
    berth("sweep", "--optimize", "acc:max", "n=uniform:1:9:1", *script, code=1)
    berth("sweep", "n=3,1,4", *script)
    berth("report", 1, 2, "-o", "page.html")
    winner, caption, courses, painted = probe(
        berth,
        """return [texts("#winner")[0], texts("#search figcaption")[0],
          data.batches.map((batch) => courseOf(batch).map(({ count, best }) => [count, best])),
          [[46, 111, 219], [18, 161, 116]].every((c) => paints(all("#search canvas")[0], c))];""",
    )
    sound = [int(job["params"]["n"]) % 9 for job in berth.jobs(1)]
    assert winner.endswith("acc 8") and caption.startswith("best acc so far, by trial")
    assert courses[0] == [[i, max(sound[:i]) or None] for i in range(1, 10)]
    assert courses[1] == [[1, 3], [2, 3], [3, 4]]
    assert painted


@needs_browser
def test_the_marks_of_a_parameters_axis_are_round(berth):
    berth("sweep", "n=1", "--", "echo", "acc: 1")
    berth("report", 1, "-o", "page.html")
    drawn, listed, uniform = probe(
        berth,
        """const spread = (f) => Array.from({ length: 30 }, (_, i) => `${f((i + 0.37) / 30)}`);
        return [spread((x) => 10 ** (4 * x - 5)), ["16", "64", "512"], spread((x) => x)]
          .map(parameterAxis).map((axis) => marksOf(axis, 4, 260).map(axis.label));""",
    )
    assert drawn == ["1e-5", "1e-4", "1e-3", "1e-2", "1e-1"]
    assert listed == ["16", "64", "512"]
    assert uniform == ["0", "0.5", "1"]


def test_the_drawn_curves_are_found_among_many_whatever_their_names(berth):
    names, odd = [f"m{i}" for i in range(20)], 'a"]:[\\'
    with open(berth.cwd / "made.csv", "w") as file:
        csv.writer(file).writerows([[*names, odd], range(21)])
    berth("submit", "--wait", "--metrics-from", "log.csv", "cp", "made.csv", "log.csv")
    data = data_of(berth("report", 1, "--min", odd, "-o", "-").stdout)
    assert data["charted"] == [odd, *names[:11]]
    assert data["trials"][0]["curves"] == [[1, 20], *([1, i] for i in range(11))]
