import os
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import yaml
from browsing import DESKTOP, PHONE, download_file, find_defects, launch_chromium, serve_directory
from playwright.sync_api import expect

from iomt.compendium import markup, output, sources
from iomt.compendium.building import EDITION, is_edition_file, read_executed
from iomt.compendium.downloads import add_downloads
from iomt.compendium.execution import execute_notebooks
from iomt.compendium.findings import PHRASES
from iomt.compendium.staging import make_page_files
from iomt.evaluation.cache import COMPUTING
from iomt.evaluation.claims import merge_verdicts
from iomt.files import compute_code_digest

EXECUTED = read_executed(EDITION)


def read_source(name):
    return nbformat.read(sources.get_path(name), as_version=4)


@pytest.mark.parametrize("name", EXECUTED)
def test_the_edition_records_its_commit(name):
    assert re.fullmatch("[0-9a-f]{7,}", EXECUTED[name].metadata.iomt.commit)


@pytest.mark.parametrize("change", ["prose", "notebook code", "package code"])
def test_a_page_names_its_commit_once_the_code_has_changed(change):
    executed = read_source("start-here")
    executed.metadata.iomt = {
        "commit": "abc1234",
        "parameters": {},
        "code_digest": "other" if change == "package code" else compute_code_digest(*COMPUTING),
    }
    executed.cells[0].source = "# The earlier title"
    code_cell = next(cell for cell in executed.cells if cell.cell_type == "code")
    code_cell.source += "\nseed = 1" if change == "notebook code" else "  # a comment"
    page = make_page_files("start-here", executed)[Path("notebooks/start-here.ipynb")].decode()
    assert ("computed by commit abc1234" in page) == (change != "prose")
    assert ("The earlier title" in page) == (change != "prose")


def test_the_edition_is_small_and_holds_only_what_the_build_wrote():
    files = {file for file in EDITION.rglob("[!.]*") if file.is_file()}
    assert {file.relative_to(EDITION) for file in files} == output.list_owned_files(EDITION)
    assert sum(file.stat().st_size for file in files) < 30e6


def test_the_edition_keeps_pdf_figures_and_no_models_or_rows():
    kept = ["figures/start-here/a.pdf", "figures/beyond/shift/a.pdf", "results/start-here/a.tex"]
    removed = ["figures/start-here/a.png", "models/start-here/a.skops", "synthetic/a/rows.csv"]
    assert [file for file in kept + removed if is_edition_file(Path(file))] == kept


def test_the_citation_page_agrees_with_the_citation_file():
    citation = yaml.safe_load((sources.ROOT / "CITATION.cff").read_bytes())
    text = " ".join(re.sub("[{}>]", "", (sources.ROOT / "book/citing.md").read_text()).split())
    for field in (citation["title"], citation["version"], citation["authors"][0]["name"]):
        assert text.count(field) == 2  # As text and as BibTeX.


@pytest.mark.parametrize(
    ("exports", "expected"),
    [
        ({"a": "x,y,data\n0.1234,-0.0001,d", "b": "y,x\n-0.0001,0.1234"}, ["a.csv", "a.tex"]),
        ({"a": "x,y\n0.1234,0", "b": "x,y\n0.1231,0"}, []),
        ({"a": "x,y,hidden,data\n0.1234,0,1,d", "b": "x,y\n0.1234,0\n1,1"}, []),
    ],
)
def test_an_unnamed_table_offers_only_the_one_export_that_it_shows(tmp_path, exports, expected):
    (results := tmp_path / "results/mine").mkdir(parents=True)
    for stem, text in exports.items():
        (results / f"{stem}.csv").write_text(text)
    html = markup.format_table(pd.DataFrame({"x": [0.1234], "y": [-0.0001]}), "Caption.")
    table = nbformat.v4.new_output("display_data", {"text/html": html})
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[table])])
    add_downloads("mine", notebook, tmp_path)
    linked = re.findall('href="mine/(.*?)"', notebook.cells[0].outputs[0].data["text/html"])
    assert linked == sorted(file.name for file in tmp_path.glob("html/**/*.*")) == expected


def test_every_claim_of_the_edition_has_two_verdicts_or_their_reasons():
    claims = pd.read_csv(EDITION / "results/claims.csv")
    assert list(claims["id"]) == list(merge_verdicts([])["id"])
    for verdict, reason in {"verdict": "reason", "strict": "strict_reason"}.items():
        undecided = claims[claims[verdict].isin(["not tested", "inconclusive", "no verdict"])]
        assert undecided[reason].notna().all()
        assert not undecided[reason].str.contains("did not measure").any()


def check_front_page(page):
    page.goto("/book/intro.html")
    claims = pd.read_csv(EDITION / "results/claims.csv").set_index("id")
    leads = yaml.safe_load((sources.ROOT / "book/headlines.yml").read_bytes())
    sentences = page.locator("article ul").first.locator("li")
    endings = [f"it {PHRASES[claims['strict'][lead['id']]]}." for lead in leads]
    expect(sentences).to_contain_text(endings)
    sentences.last.get_by_role("link").click()
    expect(page.get_by_role("heading", name="Conclusion")).to_be_in_viewport()


def check_filter_and_evidence(page):
    claims = pd.read_csv(EDITION / "results/claims.csv")
    failing = claims.query("study == 'selection' and strict == 'fails'")
    page.goto("/book/findings.html")
    page.get_by_label("Filter the claims").fill("selection fails")
    rows = page.locator(".iomt-claims tbody tr:visible")
    total = page.locator(".iomt-claims tbody tr").count()
    for column, heading in {"measured": "Ours", "strict_measured": "Under strict"}.items():
        rows.first.locator(f"[data-heading='{heading}'] a").click()
        evidence = page.locator("tr:target")
        expect(evidence).to_be_in_viewport()
        expect(evidence).to_contain_text(failing["claim"].iloc[0])
        number = float(evidence.locator("td").nth(2).inner_text().split()[0])
        assert number == pytest.approx(failing[column].iloc[0], abs=1e-4)
        page.go_back()
        expect(page.get_by_label("Filter the claims")).to_have_value("selection fails")
        expect(page.locator(".iomt-count")).to_have_text(f"{len(failing)} of {total} claims")
        expect(rows).to_have_count(len(failing))


def check_index_and_downloads(page):
    for label in ("Figure 4", "Table 4"):
        page.goto("/book/paper-index.html")
        page.locator("#selection").get_by_role("link", name=label).click()
        expect(target := page.locator(":target")).to_be_in_viewport()
        expect(target).to_contain_text(f"paper's {label}")
    csv = EDITION / "results/selection/benchmark/table-4.csv"
    assert download_file(target, "CSV").read_bytes() == csv.read_bytes()
    latex = download_file(target, "LaTeX").read_text()
    assert r"\toprule" in latex
    assert all(f"{score:.3f}" in latex for score in pd.read_csv(csv)["test f1"])
    figure = page.locator("#selection-benchmark-figure-4")
    pdf = EDITION / "figures/selection/benchmark/figure-4.pdf"
    assert download_file(figure, "PDF").read_bytes() == pdf.read_bytes()
    notebook = nbformat.read(download_file(page.locator("article"), ".ipynb"), 4)
    assert notebook == read_source("selection/benchmark")


def check_menus(page):
    page.goto("/notebooks/selection/explore.html")
    link = page.locator(".bd-links").get_by_role("link", name="Findings")
    for is_open in [True] if page.viewport_size == PHONE else [False, True]:
        page.locator(".primary-toggle").click()
        expect(link).to_be_visible(visible=is_open)
    link.click()
    page.wait_for_url("**/findings.html")
    if page.viewport_size == PHONE:
        page.locator(".secondary-toggle").click()
    page.locator(".bd-toc").get_by_role("link", name="The data behind them").click()
    expect(page.get_by_role("heading", name="The data behind them")).to_be_in_viewport()
    expect(page.locator("dialog[open]")).to_have_count(0)


@pytest.mark.slow
def test_the_edition_renders_and_reads_offline(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("IOMT_REPOSITORY", "https://github.com/lab/iomt")
    # As under `make edition`, these libraries cannot be imported.
    makefile = (sources.ROOT / "Makefile").read_text()
    for name in re.search(r"^NOT_FOR_RENDERING := (.+)", makefile, re.M)[1].split():
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    cli("build", "--published")
    html = tmp_path / "_build/html"
    assert find_defects(html) == []
    for name in sources.list_notebooks():
        text = (html / f"notebooks/{name}.html").read_text()
        launched = set(
            re.findall(r"mybinder.org/v2/gh/lab/iomt/main\?urlpath=lab/tree/([^\"]+)", text)
        )
        assert launched == {f"notebooks/{name}.ipynb"}
    suffixes = {file.suffix for file in output.list_files(html / "notebooks")}
    assert suffixes <= {".html", ".ipynb", ".csv", ".tex", ".pdf"}
    with launch_chromium() as browser, serve_directory(html) as url:
        for viewport in (PHONE, DESKTOP):
            page = browser.new_page(viewport=viewport, base_url=url, reduced_motion="reduce")
            check_front_page(page)
            check_filter_and_evidence(page)
            check_index_and_downloads(page)
            check_menus(page)
        page = browser.new_page(offline=True)
        page.goto(f"{(html / 'search.html').as_uri()}?q=undersampling")
        page.locator("#search-results a", has_text="Selection").first.wait_for()


@pytest.mark.extended
@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "overrides", "extra_keys"),
    [
        (
            "selection/benchmark",
            {"models": ["decision-tree"], "balancing": ["rus", "rcs"], "vary_assumptions": False},
            [],
        ),
        (
            "balancing/benchmark",
            {"models": ["logistic-regression"], "balancing": ["adasyn"], "variant_rows": 0},
            ["task"],
        ),
        ("cascade/classical", {"models": ["xgboost"]}, []),
    ],
)
def test_a_sample_of_the_editions_cells_recomputes(tmp_path, name, overrides, extra_keys):
    execute_notebooks(
        {name: {**EXECUTED[name].metadata.iomt.parameters, **overrides}}, tmp_path, {}
    )
    keys = [*extra_keys, "balancing", "selection", "model", "fold"]
    actual, expected = (
        pd.read_csv(directory / "results" / name / "fits.csv").set_index(keys)[
            ["n_test", "accuracy", "mcc"]
        ]
        for directory in (tmp_path, EDITION)
    )
    # Another processor may round differently.
    pd.testing.assert_frame_equal(actual, expected.loc[actual.index], rtol=0, atol=0.005)
