"""Writes the README's picture to the path given. docs/report.md has the call."""

import io
import sys
import tempfile
from pathlib import Path

import discs
from pages import launch, make_page
from PIL import Image
from playwright.sync_api import sync_playwright

with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    folder = Path(scratch)
    line = discs.prepare(folder, "segmenter", discs.segmenter(), pictures=24)
    (folder / "labels.txt").write_text("\n".join(discs.CLASSES))
    page = launch(playwright).new_page(viewport={"width": 1100, "height": 765})
    page.goto(make_page(folder, f"{line} --labels labels.txt --min-agreement 0.95"))
    shot = Image.open(io.BytesIO(page.screenshot()))
    shot.quantize(method=Image.Quantize.MAXCOVERAGE).save(sys.argv[1], optimize=True)
