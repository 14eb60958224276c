"""The app in a real browser.

To update the book's screenshot: IOMT_APP_PICTURE=iomt/app/picture.png pytest tests/app
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from io import BytesIO

import pandas as pd
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from iomt import generate

CHROMIUM = shutil.which("chromium")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH"),
]
TIMEOUT_MS = 120_000
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """`iomt app`, on a machine whose kernel named python3 is broken."""
    directory = tmp_path_factory.mktemp("app")
    (directory / "kernels/python3").mkdir(parents=True)
    broken = {"argv": ["false"], "display_name": "Another Python", "language": "python"}
    (directory / "kernels/python3/kernel.json").write_text(json.dumps(broken))
    environment = {
        "JUPYTER_PATH": str(directory),
        "IOMT_CACHE": str(directory / "cache"),
        "IOMT_JOBS": "1",
    }
    with (directory / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "iomt", "app", "--port", "18866"],
            env=os.environ | environment,
            cwd=directory,
            stderr=log,
        )
    try:
        for _ in range(TIMEOUT_MS // 100):
            if match := re.search(r"http://\S+token=\w+\n", (directory / "log").read_text()):
                break
            assert process.poll() is None, (directory / "log").read_text()
            time.sleep(0.1)
        yield process, match[0].strip()
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(server, browser):
    page = browser.new_page(viewport={"width": 1060, "height": 2000})
    page.set_default_timeout(TIMEOUT_MS)
    # The page must work offline, so requests to other origins are aborted.
    origin = server[1].partition("/?")[0]
    page.route(lambda url: not url.startswith(origin), lambda route: route.abort())
    yield page
    page.close()


def click_button(page, button):
    page.get_by_role("button", name=button).click()


def fill_field(page, label, value):
    page.get_by_label(label, exact=True).fill(str(value))
    page.keyboard.press("Tab")


def select_options(page, label, options):
    page.get_by_label(label, exact=True).select_option(label=options)


def download_file(page):
    with page.expect_download() as started:
        page.get_by_role("link", name="Download").click()
    return started.value.path()


def test_server_binds_to_localhost_and_requires_the_token(server, page):
    process, address = server
    sockets = psutil.Process(process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    page.goto(address.partition("?")[0])
    assert "/login" in page.url


def test_generate_download_and_benchmark(server, page):
    page.goto(server[1])
    click_button(page, "Generate")
    expect(page.get_by_alt_text("Rows of each class")).to_be_visible()
    rows, expected = pd.read_csv(download_file(page), engine="pyarrow"), generate(5000)
    assert (rows[list(expected.X)] == expected.X).all(axis=None)

    click_button(page, "Benchmark")
    expect(page.locator(".iomt-table tbody tr")).to_have_count(4)
    expect(page.get_by_text(re.compile(r"^(\d+) of \1$"))).to_be_visible()
    forest = (
        page.locator("tbody tr", has_text="random-forest").first.locator("td").all_inner_texts()
    )
    assert float(forest[2]) > float(forest[6]) + 0.2  # accuracy, against the majority's
    if target := os.environ.get("IOMT_APP_PICTURE"):
        Image.open(BytesIO(page.locator(".iomt-app").screenshot())).quantize(128).save(
            target, optimize=True
        )

    select_options(page, "Devices", ["pacemaker"])
    expect(page.get_by_text("The settings have changed").filter(visible=True)).to_have_count(2)
    click_button(page, "Benchmark")
    expect(page.locator(".iomt-app").get_by_role("alert")).to_contain_text("Press Generate")
    select_options(page, "Attacks", ["ARP_Spoofing", "Injection-SQL (ours)"])
    select_options(page, "Classes", ["balanced"])
    select_options(page, "Format", ["parquet"])
    fill_field(page, "Rows", 400)
    expect(page.get_by_label("Benign ratio")).to_have_attribute("placeholder", re.compile("equal"))
    fill_field(page, "Benign ratio", "0,5")
    click_button(page, "Generate")
    expect(page.get_by_text("400 rows in 3 classes")).to_be_visible()
    expect(page.locator(".iomt-table")).to_have_count(0)
    rows = pd.read_parquet(download_file(page))
    assert dict(rows["label"].value_counts()) == {
        "Benign": 200,
        "ARP_Spoofing": 100,
        "Injection-SQL": 100,
    }
    assert set(rows["device"]) == {"pacemaker"}


@pytest.mark.extended
def test_conflicting_options_show_an_error(server, page, cli, tmp_path):
    page.goto(server[1])
    # Comparing with a list retries while the old and the new message are both present.
    alert = page.locator(".iomt-app").get_by_role("alert")
    click_button(page, "Benchmark")
    expect(alert).to_have_text(["Generate a dataset first."])
    fill_field(page, "Benign ratio", 1)
    click_button(page, "Generate")
    expect(alert).to_have_text([re.compile("leaves no rows for the chosen attacks")])

    select_options(page, "Attacks", [])
    click_button(page, "Generate")
    expect(page.get_by_text("5,000 rows in 1 class")).to_be_visible()
    click_button(page, "Benchmark")
    expect(alert).to_have_text([re.compile("needs two classes")])

    fill_field(page, "Rows", 100_001)
    fill_field(page, "Benign ratio", "")
    click_button(page, "Generate")
    expect(alert).to_have_text([re.compile("For more, run: iomt generate")])
    expect(page.get_by_role("link", name="Download")).to_have_count(0)
    cli(*shlex.split(alert.inner_text().partition("run: iomt ")[2]))
    assert len(pd.read_csv(tmp_path / "syniomt2026.csv", usecols=["label"])) == 100_001
