"""The dashboard as a user meets it: one real server, and Chromium."""

import shutil
import time
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from pavesearch.data.sample import write_sample
from pavesearch.records.state import ArmProgress, State
from pavesearch.report.charts import ARM_COLOURS
from tests.dashboard.browsing import chromium, go_to, pick, serving, visit
from tests.report.benches import write_bench
from tests.report.studies import HOSTILE, add_exhibits, write_study
from tests.support import run_cli

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.fixture(scope="module")
def server(root):
    with serving(root) as running:
        yield running


@pytest.fixture(scope="module")
def context():
    with chromium() as browser:
        yield browser.new_context(viewport={"width": 1400, "height": 900})


@pytest.fixture
def page(context, server, root):
    """A new tab on an empty root. It must raise no error, open no dialog and ask no other host."""
    for study in root.iterdir():
        shutil.rmtree(study)
    page, faults, requests = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.close()
    assert not faults
    assert not [url for url in requests if not url.startswith(server[0]) or url.endswith("/fetched")]


def table(page, name):
    return page.locator(f'table[data-name="{name}"]')


def headings(page):
    assert not page.locator('.ps-problem, [data-testid="stException"]').all_inner_texts()
    return page.locator("h3.ps-title").all_inner_texts()


def test_a_real_study_shows_on_every_page_without_its_images(page, server, root, tmp_path):
    images = write_sample(tmp_path / "images", photos=10)
    choices = ["--features", "patterns", "--models", "svm", "--searchers", "ssa,random", "--budget", 12]
    run_cli("run", images, *choices, "--repeats", 2, "--cpus", 1, "--out", tmp_path / "elsewhere")
    shutil.rmtree(images)
    study = shutil.move(tmp_path / "elsewhere", root / "roads")
    files = {path: path.stat().st_mtime_ns for path in study.rglob("*")}

    visit(page, server[0])
    for arm, accuracy in pd.read_csv(study / "results.csv").groupby("arm")["accuracy"]:
        row = table(page, "ranking").locator("tr", has_text=arm)
        expect(row).to_contain_text(f"{accuracy.mean():.3f} ± {accuracy.std():.3f}")
    assert "Convergence by evaluations" in headings(page)
    expect(page.locator("svg.marks").first.locator(".mark-line path")).to_have_count(2)

    go_to(page, "Model")
    assert {"Mean confusion matrix", "ROC curves", "ReliefF ranking"} <= set(headings(page))
    assert page.locator(".ps-gallery img").first.evaluate("image => image.naturalWidth") > 0
    go_to(page, "Search")
    assert {"The population in the space", "Parallel coordinates"} <= set(headings(page))
    go_to(page, "Data")
    assert {"Classes", "Samples", "Features by class"} <= set(headings(page))
    expect(page.get_by_alt_text("Vertical edges")).to_be_visible()
    go_to(page, "Predict")
    Image.new("RGB", (200, 130), "grey").save(tmp_path / "photo.png")
    page.locator('input[type="file"]').set_input_files(tmp_path / "photo.png")
    expect(page.get_by_text("Of 12 tiles")).to_be_visible()
    expect(page.locator(".ps-caution")).to_contain_text("photo.png look unlike the training data")
    assert page.get_by_alt_text("The photo, with its tiles").evaluate("image => image.naturalHeight") > 130
    assert files == {path: path.stat().st_mtime_ns for path in study.rglob("*")}


def test_an_empty_root_explains_and_then_follows_a_study_as_it_runs(page, server, root):
    visit(page, f"{server[0]}/studies")
    expect(page.get_by_text("pavesearch demo --out")).to_be_visible()

    folder = write_study(root / "live", finished=1, budget=6, status="running")
    row = table(page, "studies").locator("tbody tr")
    expect(row).to_contain_text("2 of 10 runs")
    expect(row).to_contain_text("running")
    folder.write_state(State(status="running", heartbeat=time.time() - 60, arms={"ssa": ArmProgress(runs=4)}))
    expect(row).to_contain_text("interrupted")
    expect(row).to_contain_text("pavesearch run photos --out live")

    page.get_by_role("link", name="live").click()
    expect(page.locator(".ps-verdict")).to_contain_text("at least two repeats")
    folder.journal.unlink()
    write_study(root / "live", budget=6)
    expect(page.locator(".ps-win")).to_contain_text("ssa wins")


def test_a_view_is_shared_by_its_address_and_arms_keep_their_colours(page, server, root):
    write_study(root / "one", [("ssa", 3), ("woa", 2), ("aheo", 0.5)], budget=6)
    write_study(root / "two", budget=6, seed=1)
    page.emulate_media(color_scheme="dark")
    visit(page, f"{server[0]}/?study=one")
    pick(page, "Test metric", "Kappa")
    pick(page, "Arms", "aheo")
    query = parse_qs(urlsplit(page.url).query)
    assert (query["study"], query["metric"], query["arms"]) == (["one"], ["kappa"], ["aheo"])

    visit(page, page.url)
    expect(page.locator(".ps-verdict")).to_contain_text(
        "aheo has no other arm to compare its mean test kappa"
    )
    expect(page.locator("svg.marks").first.locator(".mark-line path")).to_have_attribute(
        "stroke", ARM_COLOURS[2]
    )
    pick(page, "Together with", "two")
    expect(page.locator(".ps-caution")).to_contain_text("used different splits")
    pick(page, "Study", "two")
    go_to(page, "Search")
    expect(page.get_by_role("combobox", name="Study")).to_have_value("two")


def test_a_benchmark_opens_from_the_list_of_studies(page, server, root):
    write_bench(root / "suite", {"good": (1, 2), "random": (10, 10)})
    visit(page, f"{server[0]}/studies")
    page.get_by_role("link", name="suite").click()
    expect(table(page, "bench-optimizers")).to_contain_text("population = 50")
    expect(page.locator(".ps-win")).to_contain_text("good has the best mean rank")
    assert {"Friedman ranks", "Centre bias", "Error on each function"} <= set(headings(page))
    expect(page.locator("svg.marks").last.locator(".mark-line path")).to_have_count(2 * 8)
    go_to(page, "Model")
    expect(page.get_by_text("suite is a benchmark")).to_be_visible()


def test_names_and_errors_stay_text(page, server, root):
    name = "![y](fetched) <b>&amp"
    settings = {"classes": HOSTILE, "error": HOSTILE[1], "status": "failed", "select": True}
    add_exhibits(write_study(root / name, [(HOSTILE[0], 1), ("ssa", 0.5)], budget=14, repeats=2, **settings))
    visit(page, f"{server[0]}/studies")
    expect(table(page, "studies")).to_contain_text(HOSTILE[1])
    expect(page.get_by_role("link", name=name)).to_be_visible()
    for title, holder in {
        "Compare": "ranking",
        "Model": "class-metrics",
        "Search": "failures",
        "Data": "class-counts",
    }.items():
        go_to(page, title)
        assert headings(page)
        expect(table(page, holder)).to_contain_text(HOSTILE[0])
        assert not page.locator('[data-testid="stMain"] :is(b, img[src$="fetched"])').count()


def test_damage_spoils_only_what_needs_the_damaged_file(page, server, root):
    with write_study(root / "half-written", budget=6).journal.open("a") as journal:
        journal.write('{"arm": "ssa", "rep')
    write_study(root / "bad-journal", budget=6).journal.write_text("{broken\n")
    write_study(root / "bad-spec", budget=6).study_file.write_text("[")
    (write_study(root / "bad-state", budget=6).path / "state.json").write_text("?")

    visit(page, f"{server[0]}/studies")
    assert sorted(page.locator(".ps-state").all_inner_texts()) == [
        "damaged",
        "damaged",
        "finished",
        "finished",
    ]
    go_to(page, "Compare")
    expect(page.locator(".ps-problem")).to_contain_text("Line 1 of")
    expect(table(page, "ranking")).to_contain_text("ssa")
    pick(page, "Study", "half-written")
    assert "Convergence by evaluations" in headings(page)


def test_the_server_listens_on_loopback_only_and_starts_nothing(server):
    process = psutil.Process(server[1].pid)
    connections = process.net_connections()
    assert [c.laddr.port for c in connections if c.status == psutil.CONN_LISTEN] == [urlsplit(server[0]).port]
    assert {end.ip for c in connections for end in (c.laddr, c.raddr) if end} == {"127.0.0.1"}
    assert not process.children()
