"""Run the benchmarks, each of which prints its table as Markdown: python -m benchmarks [NAME ...]"""

import argparse
import os
import platform
from importlib import import_module
from importlib.metadata import version

from threadpoolctl import threadpool_info

SPEED = [
    "speed",
    "defaults",
    "large",
    "commands",
    "hard",
    "campaign",
    "scaling",
    "joint",
    "cluster",
    "encoding",
    "reading",
    "shipping",
    "pile_time",
    "rejection_campaign",
]
ACCURACY = [
    "tables",
    "selection",
    "harm",
    "coverage",
    "diagnosis",
    "multiclass",
    "pollution",
    "encoders",
    "views",
    "rejection",
    "pile",
    "text_pile",
    "intents",
    "labelling",
    "traffic",
    "export",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {SPEED} (the default) and {ACCURACY}")
parser.add_argument("--data", help="the folder of data sets; by default USVM_DATA")
parser.add_argument("--runs", type=int, default=3, help="timings to take the median of")
parser.add_argument("--draws", type=int, default=10, help="of each accuracy experiment")
parser.add_argument("--problems", type=int, default=10_000, help="in the campaign")
parser.add_argument(
    "--baseline", metavar="FOLDER", help="another checkout, for the benchmarks that run on both"
)
parser.add_argument("--rivals", choices=["all", "quick", "none"], default="all", help="for speed and tables")
parser.add_argument("--only", default="", help="run the rows of a table whose names contain this")
parser.add_argument("--skip", nargs="*", default=[], metavar="TABLE", help="of a benchmark that has several")
parser.add_argument("--design", action="store_true", help="for traffic and export: use the design tasks")

if __name__ == "__main__":
    options = parser.parse_args()
    if unknown := set(options.names) - {*SPEED, *ACCURACY}:
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    if options.data:
        os.environ["USVM_DATA"] = options.data
    modules = {name: import_module(f"benchmarks.{name}") for name in options.names or SPEED}
    blas = {
        f"{one['internal_api']} {one.get('architecture')}"
        for one in threadpool_info()
        if one["user_api"] == "blas"
    }
    libraries = ", ".join(f"{name} {version(name)}" for name in ("usvm", "numpy", "numba", "scikit-learn"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, {', '.join(blas)}; {libraries}")
    for name, module in modules.items():
        print(f"\n## {name}\n")
        module.run(options)
