"""Write a generated cluster to a file, or the small shapes to a folder."""

import argparse
from pathlib import Path

from benchmarks.clusters import write_list
from benchmarks.clusters.different import different
from benchmarks.clusters.manifests import manifests
from benchmarks.clusters.shapes import shaped_clusters
from benchmarks.clusters.tiled import tiled

parser = argparse.ArgumentParser(prog="python -m benchmarks.clusters", description=__doc__)
parser.add_argument("kind", choices=("tiled", "different", "shapes"))
parser.add_argument("size", type=int, help="copies of dense, nodes, or clusters")
parser.add_argument("path", type=Path)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
if arguments.kind == "tiled":
    write_list(arguments.path, tiled(arguments.size))
elif arguments.kind == "different":
    write_list(arguments.path, manifests(different(arguments.size, arguments.seed)))
else:
    for name, layout in shaped_clusters(arguments.size, arguments.seed):
        write_list(arguments.path / f"{name}.json", manifests(layout))
