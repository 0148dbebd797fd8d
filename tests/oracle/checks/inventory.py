"""Sort the compiler's checks into the classes of inventory.toml, and notice when a release has others."""

import json
import re
import tomllib
from collections import Counter
from pathlib import Path

CLASSES = ("modelled", "unknown", "unreachable")
GROUPS = tomllib.loads(Path(__file__).with_name("inventory.toml").read_text())["group"]
COUNTS = Path(__file__).with_name("counts.json")


def class_of(site):
    parts = site.path, site.function, site.text
    for group in GROUPS:
        if any(all(map(re.search, patterns.split(), parts)) for patterns in group["sites"]):
            return group["class"]
    return None


def classify(sites):
    return [(site, class_of(site)) for site in sites]


def counts(classed):
    """For each file, a line such as "3 modelled, 12 unreachable"."""
    tally = Counter((site.path, kind) for site, kind in classed)
    paths = dict.fromkeys(site.path for site, _ in classed)
    return {path: ", ".join(f"{tally[path, kind]} {kind}" for kind in CLASSES if tally[path, kind]) for path in paths}


def write(release, classed):
    COUNTS.write_text(json.dumps(json.loads(COUNTS.read_text()) | {release: counts(classed)}, indent=1) + "\n")


def faults(release, classed):
    yield from (f"in no class: {site}" for site, kind in classed if kind is None)
    stored, found = json.loads(COUNTS.read_text()).get(release, {}), counts(classed)
    for path in sorted(stored.keys() | found.keys()):
        if stored.get(path) != found.get(path):
            yield f"{path} has {found.get(path) or 'no checks'}, and the inventory {stored.get(path) or 'none'}"
