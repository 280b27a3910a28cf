"""Makes pages with the command, and opens them in Chromium."""

import os
import shutil
import subprocess
from pathlib import Path

from playwright.sync_api import Browser, Playwright

COMMAND = os.environ["HEXBRIDGE_COMMAND"]


def hexbridge(folder: Path, line: str) -> None:
    subprocess.run(
        [COMMAND, *line.split()], cwd=folder, stdout=subprocess.DEVNULL, check=True
    )


def make_page(folder: Path, line: str) -> str:
    """The URL of what a call writes with --html."""
    name = f"{len(list(folder.glob('*.html')))}.html"
    hexbridge(folder, f"{line} --html {name}")
    return (folder / name).as_uri()


def launch(playwright: Playwright) -> Browser:
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        raise FileNotFoundError("chromium is not on PATH; CHROMIUM can name it")
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    return playwright.chromium.launch(executable_path=chromium, args=flags)
