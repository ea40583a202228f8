"""Measure this package against its peers, and print the tables of docs/performance.md.

The first run installs each peer in a virtual environment of its own, and fetches the descriptions with npm.
"""

import argparse
import os
import platform
from pathlib import Path

import calls
import chart
import features
import imports
import start
import waits
from harness import Panel
from supplies import DIRECTORY, Supplies

PARTS = {
    "import": lambda supplies, options: imports.large(supplies, options.cap),
    "plugins": lambda supplies, options: imports.plugins(supplies, options.cap, options.plugins),
    "growth": lambda supplies, options: imports.growth(supplies, options.cap),
    "calls": lambda supplies, options: calls.calls(supplies),
    "start": lambda supplies, options: start.start(supplies),
    "features": lambda supplies, options: features.features(supplies),
    "waits": lambda supplies, options: waits.waits(supplies),
}


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    add("--plugins", type=Path, metavar="FOLDER", help="plugins, each a folder with openapi.json or openapi.yaml")
    add("--directory", type=Path, metavar="FOLDER", help=f"the api folder of {DIRECTORY}, if it is at hand")
    add("--work", type=Path, metavar="FOLDER", default=Path(__file__).with_name(".work"), help="for what is fetched")
    add("--cap", type=float, metavar="SECONDS", default=10, help="CPU time at which an import is stopped (10)")
    add("--chart", type=Path, metavar="FILE", help="also draw the comparisons as SVG")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}: choose from {', '.join(PARTS)}")
    if "plugins" in options.parts and not options.plugins:
        parser.error("the part 'plugins' needs --plugins FOLDER")
    for folder in (options.plugins, options.directory):
        if folder and not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    options.parts = options.parts or [part for part in PARTS if part != "plugins" or options.plugins]
    return options


def main() -> None:
    options, panels = read_options(), []
    supplies = Supplies(options.work, options.directory)
    print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    for part in options.parts:
        for result in PARTS[part](supplies, options):
            if isinstance(result, Panel):
                panels.append(result)
            else:
                print(result, flush=True)
    if options.chart:
        options.chart.write_text(chart.svg(panels), "utf-8")


if __name__ == "__main__":
    main()
