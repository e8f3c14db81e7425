"""Runs tutorial.md and keeps the pictures that it draws: `python docs/pictures/tutorial.py`."""

import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

from PIL import Image

DOCS = Path(__file__).resolve().parents[1]


def draw(folder: Path) -> None:
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```(python|console)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    names: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as work, chdir(work):
        for language, code in blocks:
            if language == "python":
                exec(code, names)
                continue
            for command in re.findall(r"^\$ (.*)", code.replace("\\\n", " "), re.MULTILINE):
                subprocess.run([sys.executable, "-m", *shlex.split(command)], check=True)
        for picture in Path(work).glob("*.png"):
            with Image.open(picture) as image:  # A palette makes the file a third of the size.
                small = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
            small.save(folder / f"tutorial-{picture.name}")


if __name__ == "__main__":
    draw(DOCS / "images")
