import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

from cascadekit.cli.main import main
from cascadekit.report import Report
from cascadekit_plugins import load_gel

MARKUP = r'<b id="x">$\nope$</b>'
SECTIONS = ["The cascade", "How well it predicts", "What drives the result"]


def pictures(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [ElementTree.fromstring(base64.b64decode(html.unescape(data))) for data in found]


def test_text_stays_text_and_the_page_repeats():
    def build():
        figure = Figure((2, 2))
        figure.subplots().set_title("温度 <i>\x07")
        page = Report(MARKUP, MARKUP)
        section = page.section(MARKUP).text(MARKUP).facts({MARKUP: MARKUP})
        section.table(pd.DataFrame({MARKUP: [MARKUP, None], "n": [1 / 3, 2]}), MARKUP, "unknown")
        section.figure(figure, MARKUP)
        return page.html()

    page = build()
    assert "<b " not in page
    assert html.unescape(page).count(MARKUP) == 13
    assert ">0.3333<" in page
    assert ">unknown<" in page
    assert r"温度 <i>\x07" in "".join(pictures(page)[0].itertext())
    assert page == build()


def report(folder, command, table):
    table.rename(columns={"pH": MARKUP}).to_csv(folder / "gel.csv", index=False)
    paths = [str(folder / "gel.csv"), "--report", str(folder / "page.html")]
    result = CliRunner().invoke(main, [*command, "--target", "D", *paths])
    assert result.exit_code == 0, result.stderr
    return (folder / "page.html").read_text(encoding="utf-8")


def test_compare_writes_a_self_contained_page(tmp_path):
    page = report(tmp_path, ["compare", "--epochs", "20"], load_gel())
    assert re.findall("<h2>(.*)</h2>", page) == ["Data", "Which model to trust", *SECTIONS]
    assert set(re.findall(r'(?:src|href)="(data:|#|[^"]*)', page)) == {"data:", "#"}
    words = ["".join(picture.itertext()) for picture in pictures(page)]
    assert len(words) == 6
    assert MARKUP in words[4]


def test_fit_writes_a_page_for_classes(tmp_path):
    table = load_gel().assign(D=lambda table: table["D"] > 3)
    page = report(tmp_path, ["fit", "-o", str(tmp_path / "model")], table)
    assert re.findall("<h2>(.*)</h2>", page) == ["Data", *SECTIONS]
    assert "Right answers lie on the diagonal" in page


# The page forbids scripts, so one in a frame around it looks at what the browser made of it.
PROBE = """<iframe src="page.html" width="400" onload="
const page = this.contentDocument;
document.body.textContent = JSON.stringify({
  drawn: [...page.images].map(image => image.naturalWidth > 0),
  injected: page.getElementById('x') !== null,
  spills: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  text: page.body.innerText,
})"></iframe>"""


@pytest.mark.slow
def test_a_browser_draws_it_even_on_a_phone(tmp_path):
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    report(tmp_path, ["compare", "--epochs", "20"], load_gel())
    (tmp_path / "probe.html").write_text(PROBE)
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    )
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    places = [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    command = [browser, *flags.split(), *as_root, *places]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.S)[1]))
    assert MARKUP in seen.pop("text")
    assert seen == {"drawn": [True] * 6, "injected": False, "spills": False}
