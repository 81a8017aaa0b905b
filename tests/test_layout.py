"""The folders show the design: nothing imports in a circle, or against the grain."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

from tests.helpers import ROOT


def imports_between(depth):
    """What each part imports. At depth 2 a part is a folder, or a file at the top of a package."""
    files = [*ROOT.glob("nanogpt/**/*.py"), *ROOT.glob("demo/**/*.py")]
    modules = {
        path.relative_to(ROOT).with_suffix("").parts: path for path in files if path.stem != "__init__"
    }
    graph = defaultdict(set)
    for module, path in modules.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                source = tuple(node.module.split("."))
                named = {source, *((*source, alias.name) for alias in node.names)} & modules.keys()
                graph[module[:depth]] |= {other[:depth] for other in named} - {module[:depth]}
    return graph


def test_no_file_and_no_folder_imports_in_a_circle():
    for depth in (2, 9):
        assert len(list(TopologicalSorter(imports_between(depth)).static_order())) > 20


def test_the_core_does_not_import_the_page():
    assert not imports_between(1)["nanogpt",]


def test_no_tab_imports_another():
    for part, imported in imports_between(3).items():
        assert not (part[:2] == ("demo", "tabs") and any(other[:2] == part[:2] for other in imported))


def test_the_assets_stay_small_enough_to_clone_and_deploy():
    assert sum(path.stat().st_size for path in ROOT.glob("assets/**/*") if path.is_file()) < 40e6
