"""Fails if a file includes one from a folder that comes later in the table of docs/architecture.md."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UNRANKED = ("data/", "examples/", "tests/")  # they may use everything


def listed_folders() -> list[str]:
    section = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    return re.findall(r"^\| `([\w/]+/)` \|", section, re.MULTILINE)


def folder_of(path: str, folders: list[str]) -> str | None:
    return max((folder for folder in folders if path.startswith(folder)), key=len, default=None)


def resolve(name: str, includer: str, files: set[str]) -> str | None:
    """The project's file that an include names, or None for a system or generated header."""
    own, top = Path(includer).parent, includer.split("/")[0]
    for candidate in (f"{own}/{name}", f"{top}/{name}", name):
        if candidate in files:
            return candidate
    return next((file for file in sorted(files) if file.endswith(f"/{name}") and "/" in name), None)


def faults_of(file: str, files: set[str], folders: list[str]) -> list[str]:
    own = folder_of(file, folders)
    if own is None:
        return [f"{file}: its folder is not in the table"]
    faults = []
    for name in re.findall(r'^#include ["<](.+?)[">]', (ROOT / file).read_text(), re.MULTILINE):
        included = resolve(name, file, files)
        other = folder_of(included, folders) if included else None
        if other and folders.index(other) > folders.index(own):
            faults.append(f"{file}: includes {name}, but {other} comes after {own}")
    return faults


def main() -> int:
    listing = subprocess.check_output(["git", "ls-files", "*.c", "*.h"], cwd=ROOT, text=True)
    files = {file for file in listing.split() if not file.startswith(UNRANKED)}
    folders = listed_folders()
    faults = [
        f"{folder}: in the table, but not in the tree" for folder in folders if not (ROOT / folder).is_dir()
    ]
    faults += [fault for file in sorted(files) for fault in faults_of(file, files, folders)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
