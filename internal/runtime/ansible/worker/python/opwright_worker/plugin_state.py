"""Tells whether a project's plugins could carry state from one task to the next, which a fork would prevent."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.plugins import loader

from opwright_worker.core import is_published, replace

TEMPLATE_LOADERS = (loader.filter_loader, loader.test_loader, loader.lookup_loader)
# A plugin that has this comment is taken at its word.
PROMISE = b"opwright: stateless"
HARMLESS_CALL = re.compile(r"re\.compile|frozenset|tuple|Display|.*getLogger")
HARMLESS_DECORATOR = re.compile(r"staticmethod|classmethod|property|.*pass_(context|eval_context|environment)")


class PluginState:
    def __init__(self) -> None:
        self.leaks = False
        self.read: set[str] = set()
        replace(loader.PluginLoader, "_load_config_defs", self.note_loaded)

    def may_leak(self) -> bool:
        """Reads the plugins in the project's folders before any task can use them."""
        for kind in TEMPLATE_LOADERS:
            for folder in (*kind._extra_dirs, *kind.config):
                if folder not in self.read:
                    self.read.add(folder)
                    self.leaks = self.leaks or any(map(keeps_state, Path(folder).rglob("*.py")))
        return self.leaks

    def note_loaded(self, stock: Callable[..., None], kind: Any, name: str, module: Any, path: str) -> None:
        """There are too many collections to read ahead, so theirs are read as they are loaded."""
        if kind in TEMPLATE_LOADERS and path not in self.read and "/ansible_collections/" in path and not is_published(path):
            self.read.add(path)
            self.leaks = self.leaks or keeps_state(Path(path))
        stock(kind, name, module, path)


def keeps_state(file: Path) -> bool:
    """Errs towards yes, which costs only time."""
    try:
        source = file.read_bytes()
        module = ast.parse(source)
    except (OSError, SyntaxError, ValueError):
        return True
    if PROMISE in source:
        return False
    nodes = list(ast.walk(module))
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    read |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return any(map(writes_outside, nodes)) or holds_mutable(module, read)


def writes_outside(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef):
        defaults = [each for each in (*node.args.defaults, *node.args.kw_defaults) if each]
        decorators = map(ast.unparse, node.decorator_list)
        return not all(map(is_constant, defaults)) or not all(map(HARMLESS_DECORATOR.fullmatch, decorators))
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return isinstance(node, ast.Attribute) or isinstance(node.value, ast.Attribute)
    return isinstance(node, (ast.Global, ast.Nonlocal))


def holds_mutable(scope: ast.AST, read: set[str]) -> bool:
    """Whether the module, or a class in it, binds a name that is read to something that can change."""
    if isinstance(scope, (ast.Assign, ast.AnnAssign)):
        names = {node.id for node in ast.walk(scope) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        return bool(names & read) and scope.value is not None and not is_constant(scope.value)
    return not isinstance(scope, ast.FunctionDef) and any(holds_mutable(part, read) for part in ast.iter_child_nodes(scope))


def is_constant(value: ast.expr) -> bool:
    if isinstance(value, ast.Tuple):
        return all(map(is_constant, value.elts))
    if isinstance(value, ast.Call):
        return bool(HARMLESS_CALL.fullmatch(ast.unparse(value.func)))
    return isinstance(value, (ast.Constant, ast.Name, ast.Attribute, ast.UnaryOp))
