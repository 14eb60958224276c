import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pandas as pd
import pytest
from browsing import launch_chromium
from tables import blobs

from iomt.compendium import sources

pytestmark = pytest.mark.slow

SMALL = ["-p", "max_rows", "600", "-p", "models", "lda", "-p", "balancing", "none,rus"]
RENDEZVOUS = """
import pathlib, time
pathlib.Path("{own}").touch()
deadline = time.monotonic() + 300
while not pathlib.Path("{other}").exists() and time.monotonic() < deadline:
    time.sleep(0.1)
print("overlapped:", pathlib.Path("{other}").exists())
"""
MARKUP = [
    "<script>alert(1)</script>",
    "$x$ {glue}`y` ```",
    "# *a* _b_ [c](d) ![e](f) <https://example.org> &amp; \\",
    "1. :::{note} | % (label)=",
]
PROSE = """# Mine

See the [other](other.ipynb), the [top](../top.ipynb), the [primer](../../book/primer.md) and
[Elsi et al. (2025)](../../book/bibliography.md).

<details>
<summary>Solution</summary>

Use **two** folds.

```python
folds = 2
```

</details>
"""
SET_UP = f"""
import pandas as pd
from iomt.compendium.page import Page
from iomt.plots.style import make_panels
page, values = Page("study/mine", globals()), {MARKUP!r}
"""
MIXED_OUTPUTS = """
page.show_text(t"Output 1")
page.figure("empty", make_panels(1, 1, 1)[0], "Output 2", alt="Empty axes")
page.table("one", pd.DataFrame({"a": [1]}), "Output 3")
page.show_text(t"Output 4")
"""


@pytest.mark.extended
def test_concurrent_runs_into_one_directory_both_survive(cli, tmp_path, write_notebook):
    names = ["first", "second"]
    for name, other in zip(names, reversed(names), strict=True):
        write_notebook(name, RENDEZVOUS.format(own=tmp_path / name, other=tmp_path / other))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: cli("run", name), names))
    manifest = json.loads((tmp_path / "_build/results/manifest.json").read_text())
    assert sorted(manifest["notebooks"]) == names
    for name in names:
        assert "overlapped: True" in (tmp_path / f"_build/html/notebooks/{name}.html").read_text()


def read_html_outputs(path):
    outputs = [
        output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", ())
    ]
    return [output.data["text/html"] for output in outputs if "text/html" in output.get("data", ())]


def test_a_parameter_changes_the_results_and_plain_papermill_agrees(cli, tmp_path, shared_cache):
    run = cli("run", "selection/benchmark", *SMALL, "-p", "top_k", 10, "-p", "save_pdf", "true")
    assert "syniomt2026 (synthetic, 600 rows)" in run.stdout
    fits = pd.read_csv(tmp_path / "_build/results/selection/benchmark/fits.csv")
    assert set(fits.query("selection == 'mutual-information'")["n_features"]) == {10}
    pdf = (tmp_path / "_build/figures/selection/benchmark/figure-4.pdf").read_bytes()
    assert (tmp_path / "_build/html/notebooks/selection/benchmark/figure-4.pdf").read_bytes() == pdf

    plain = [
        sys.executable,
        "-m",
        "papermill",
        sources.get_path("selection/benchmark"),
        "plain.ipynb",
    ]
    subprocess.run([*plain, *SMALL, "-p", "top_k", "10"], cwd=tmp_path, check=True)
    expected = read_html_outputs(tmp_path / "_build/notebooks/selection/benchmark.ipynb")
    assert read_html_outputs(tmp_path / "plain.ipynb") == expected != []


@pytest.mark.extended
def test_a_users_names_stay_text_and_earlier_results_stay(cli, tmp_path, shared_cache):
    names = {"a": MARKUP[0], "b": "=1+1", "c": MARKUP[1]}
    data = blobs()
    data.X.assign(label=data.y.map(names)).to_csv(tmp_path / "*mine*.csv", index=False)
    cli("run", "selection/explore", "-p", "dataset", "*mine*.csv")
    cli("run", "start-here", "-p", "max_rows", 600)
    output_directory = tmp_path / "_build"
    assert "'=1+1" in (output_directory / "results/selection/explore/table-2.csv").read_text()
    with launch_chromium() as browser:
        page = browser.new_page(offline=True)
        page.goto((output_directory / "html/notebooks/selection/explore.html").as_uri())
        text = page.locator("article").inner_text()
    assert all(name in text for name in [*names.values(), "*mine*.csv"])


def test_plain_markdown_and_computed_prose_render(cli, tmp_path, write_notebook):
    write_notebook("top")
    write_notebook("study/other")
    prose_cell = 'for value in values:\n    page.show_text(t"{value}")'
    write_notebook("study/mine", SET_UP, prose_cell, MIXED_OUTPUTS, markdown=PROSE)
    cli("run", "study/mine")
    html = tmp_path / "_build/html"
    with launch_chromium() as browser:
        page = browser.new_page(offline=True)
        page.goto((html / "notebooks/study/mine.html").as_uri())
        paragraphs = page.locator("article section > p").all_inner_texts()
        assert paragraphs[1:] == [*MARKUP, "Output 1", "Output 4"]
        assert "for value in values" not in page.locator("article").text_content()
        outputs = page.locator("article p").all_inner_texts()
        assert re.findall(r"Output (\d)", " ".join(outputs)) == ["1", "2", "3", "4"]

        links = page.eval_on_selector_all("article section > p a", "all => all.map(a => a.href)")
        targets = "notebooks/study/other", "notebooks/top", "book/primer", "book/bibliography"
        assert links == [(html / f"{target}.html").as_uri() for target in targets]

        solution = page.locator("details :is(strong, pre)")
        assert solution.filter(visible=True).count() == 0
        page.get_by_text("Solution").click()
        assert solution.filter(visible=True).count() == 2
    assert "Elsi" in (html / "book/bibliography.html").read_text()


def test_a_failing_cell_is_named_and_the_last_book_stays(
    cli, tmp_path, monkeypatch, write_notebook
):
    monkeypatch.delenv("OMP_NUM_THREADS")

    def run_cell(code, ok):
        write_notebook("mine", code)
        stderr = cli("run", "mine", ok=ok).stderr
        return stderr, {f: f.read_bytes() for f in tmp_path.glob("_build/**/*") if f.is_file()}

    _, before = run_cell("import os; print('threads:', os.environ['OMP_NUM_THREADS'])", ok=True)
    stderr, after = run_cell("1 / 0", ok=False)
    assert "mine failed in cell 1 with ZeroDivisionError" in stderr
    assert after == before
    assert b"threads: 1" in before[tmp_path / "_build/html/notebooks/mine.html"]
