"""The live page in a real browser."""

import pytest
from browser import Browser, needs_browser
from rig import until
from viewer import Viewer

pytestmark = needs_browser

ATTACK = "</script><img src=x onerror=alert(1)><!--\x1b\udcff\u202e{{data}}"
SHOWN = ATTACK.replace("\x1b\udcff\u202e", r"\x1b\xff\xe2\x80\xae")
BLUE, PAPER = [46, 111, 219], {"light": "rgb(255, 255, 255)", "dark": "rgb(20, 23, 28)"}


@pytest.fixture
def browser(berth):
    with Browser(berth) as browser:
        yield browser


def assert_unharmed(browser, viewer):
    assert browser.value("all('img, i, script').length") == 1  # the page's own script
    assert browser.wait("document.documentElement.scrollWidth <= innerWidth")
    assert browser.problems == []
    ours = (f"http://127.0.0.1:{viewer.port}{viewer.root}", "data:", "file:")
    assert [address for address in browser.requests if not address.startswith(ours)] == []


def test_a_sweep_grows_on_the_page_and_text_stays_text(berth, browser):
    script = """printf '%s\\n\\033[31mred\\033[0m\\n1%%\\r99%%\\n' "$0"; echo '{"<i>": 1}'
        echo loss: 20; puppet alloc=4G await=gate-{n}; echo loss: {n}"""
    name = ATTACK + "w" * 150
    berth.sweep("--name", name, "n=3,1", f"<i>='{ATTACK}'", "--", "sh", "-c", script, "{<i>}")
    viewer = Viewer(berth, "--no-open", 1)
    browser.open(viewer.address).wait("texts('#ranking option').includes('lowest loss')")
    with browser.leaving():
        # Once the call has returned, or it could end with its page.
        choose = "byId('ranking').value = 'lowest loss', byId('ranking').onchange()"
        browser.value(f"setTimeout(() => ({choose}))")
    browser.wait("byId('winner').textContent === 'Best trial 1.1 so far: loss 20'")
    assert browser.value("document.title").startswith(f"berth 1: {SHOWN}")

    # The user's order and filter stay as the rows change.
    browser.value("click('id'), click('id'), byId('filter').value = '1.', byId('filter').oninput()")
    berth.open("gate-3")
    browser.wait("byId('winner').textContent === 'Best trial 1.1 so far: loss 3'")
    berth.open("gate-1")
    browser.wait("byId('winner').textContent === 'Best trial 1.2: loss 1'")
    browser.wait("String(data.trials[0].curves[0]) === '1,20,2,1'")
    browser.wait("texts('#facts code')[0].includes('gate-1')")
    assert browser.value("[ids(), byId('filter').value]") == [["1.2", "1.1"], "1."]
    for chart in ["parameters", "curves", "timeline"]:
        browser.wait(f"paints(all('#{chart} canvas')[0], {BLUE})")

    browser.value("all('#rows a')[0].click()")
    lines = browser.wait("byId('log-lines').textContent").splitlines()
    assert SHOWN in lines[0] and lines[1:3] == ["red", "99%"]
    browser.resize(400, 800)
    assert_unharmed(browser, viewer)


def test_the_machine_page_follows_the_gpus_the_queue_and_a_log(berth, browser):
    berth.simulate("24G")
    steps = ["say=<i>first", "alloc=12G", "busy=60", "await=more", "say=second", "await=gate"]
    running = berth.submit("--name", ATTACK, "--", "puppet", *steps)
    waiting = berth.submit("--name", ATTACK, "--", "echo", ATTACK)
    viewer = Viewer(berth, "--no-open")
    browser.open(viewer.address)
    until(lambda: SHOWN in browser.wait("texts('#running td')"))
    until(lambda: browser.wait("texts('#queue td.prose')[0]") == berth.why(waiting).strip())
    browser.wait(f"machine.jobs.get('{running}').attempts[0].courses[0].at(-1) >= 50")
    for scheme, paper in PAPER.items():
        browser.theme(scheme)
        browser.wait(f"getComputedStyle(document.body).backgroundColor === '{paper}'")
        browser.wait(f"all('#gpu-charts canvas').every((canvas) => paints(canvas, {BLUE}))")

    def tip():
        """The job's block grows from the chart's right edge, so it may not be there yet."""
        box = browser.value("all('#gpu-charts canvas')[0].getBoundingClientRect().toJSON()")
        browser.point_at(box["right"] - 15, box["bottom"] - 25)
        return browser.value("byId('tip').textContent")

    assert until(tip).startswith(f"{running} {SHOWN}")

    browser.value("all('#running a').at(-1).click()")
    browser.wait("byId('log-lines').textContent === '<i>first'")
    berth.open("more")
    browser.wait("byId('log-lines').textContent.endsWith('second')")
    berth.open()
    browser.wait("all('#finished tbody tr').length === 2 && !all('#queue td, #running td').length")
    assert_unharmed(browser, viewer)

    viewer.process.terminate()
    assert "run it again" in browser.wait("all('#status.failed')[0].textContent")


def test_the_file_for_the_browser_leads_to_a_trials_log(berth, browser):
    berth("sweep", "n=1,2", "--", "echo", "said {n}")
    viewer = Viewer(berth, "1.2", "--max", "a&b=<c>", env={"BROWSER": "true"})
    (redirect,) = until(lambda: list(berth.runtime.rglob("view-*.html")))
    browser.open(redirect.as_uri()).wait("byId('log-lines').textContent === 'said 2'")
    assert "'a&b=<c>'" in browser.wait("texts('#warnings p')[0]")
    assert_unharmed(browser, viewer)


def test_the_page_shows_a_preemption_and_follows_the_expected_end(berth, browser):
    berth.simulate("1x24G")
    berth("submit", "--wait", "--", "true")
    job, _ = berth.start_job("--preemptible")
    berth("submit", "--wait", "--priority", 1, "--", "true")
    later = berth.submit("--start-at", "2099-01-01", "--", "true")
    browser.open(Viewer(berth, "--no-open").address)
    browser.wait("texts('#queue td').some((text) => text.includes('--start-at'))")
    assert "expected end" not in browser.value("texts('#queue th')")
    berth.open()
    berth("wait", job)
    browser.wait("texts('#queue th').includes('expected end')")
    berth("cancel", later)

    browser.open(Viewer(berth, "--no-open", job).address)
    browser.wait("document.body.textContent.includes('1 restarted')")
    assert "1 failed" not in browser.value("document.body.textContent")
