"""import-linter compares siblings, so it misses a circle through a package's `__init__`."""

import configparser
from graphlib import TopologicalSorter

import grimp

from needs import ROOT


def test_no_module_imports_itself_by_way_of_others():
    settings = configparser.ConfigParser()
    settings.read(ROOT / ".importlinter")
    packages = settings["importlinter"]["root_packages"].split()
    graph = grimp.build_graph(*packages, exclude_type_checking_imports=False, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # a CycleError names the circle
    assert set(packages) < set(order)
