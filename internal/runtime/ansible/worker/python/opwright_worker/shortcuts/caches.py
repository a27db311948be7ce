"""Parses each YAML file and compiles each template once. Both go by content, so an edited file is never stale."""

from __future__ import annotations

import contextlib
import marshal
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jinja2
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import filter_loader, test_loader
from jinja2.environment import TemplateExpression

from opwright_worker.core import TAGGED, replace
from opwright_worker.lessons import Notes
from opwright_worker.settings import Request, Settings
from opwright_worker.shortcuts import Shortcut

if TAGGED:
    from ansible._internal._templating._jinja_bits import _TemplateCompileContext
    from ansible.module_utils._internal._datatag import AnsibleTagHelper

MAX_CACHE_BYTES = 32 << 20
# A larger file is one that a task copies.
MAX_TEMPLATE_BYTES = 1 << 20
COMPILE_OPTIONS = [
    "block_start_string",
    "block_end_string",
    "variable_start_string",
    "variable_end_string",
    "comment_start_string",
    "comment_end_string",
    "line_statement_prefix",
    "line_comment_prefix",
    "trim_blocks",
    "lstrip_blocks",
    "newline_sequence",
    "keep_trailing_newline",
    "optimized",
    "autoescape",
]
VAULT = b"$ANSIBLE_VAULT"
NOTES = ("code", "documents", "opened")
# What Ansible wraps around a file's text to evaluate it as a condition or a variable.
WRAPPED = re.compile(r"\{% if (.*) %\} True \{% else %\} False \{% endif %\}|\{\{(.*)\}\}", re.DOTALL)
# Ansible's own templates, and the inventory's.
PLAIN_NAME = re.compile(r"\{\{ ?(item|ansible_\w+) ?\}\}")


def install(settings: Settings) -> Shortcut:
    return Caches(settings)


class Caches(Shortcut):
    def __init__(self, settings: Settings) -> None:
        # The working directories of resources are beside the home, and as private.
        self.home = f"{Path(settings.home).parent}/"
        self.cache: dict[Any, bytes] = {}
        self.cache_bytes = 0
        self.project = tuple(folder.rstrip("/") + "/" for folder in settings.project_folders)
        self.folded = False
        self.expression: Any = None

        # Of one run.
        self.compiled: dict[Any, Any] = {}
        self.parsed: dict[Any, bytes] = {}
        self.files: set[bytes] = set()
        replace(DataLoader, "get_real_file", self.note_opened)
        replace(DataLoader, "load", self.load)
        replace(DataLoader, "_get_file_contents", self.read)
        replace(jinja2.Environment, "compile", self.compile)
        replace(jinja2.Environment, "compile_expression", self.compile_expression)
        replace(jinja2.nodes._FilterTestCommon, "as_const", self.fold)

    def begin(self, request: Request) -> None:
        self.new_code, self.documents, self.opened = (Notes(Path(request.folder, f"caches.{name}")) for name in NOTES)

    def is_project(self, path: Any) -> bool:
        return isinstance(path, str) and path.startswith(self.project) and not path.startswith(self.home)

    def read(self, stock: Callable[..., tuple[bytes, bool]], loader: Any, path: str) -> tuple[bytes, bool]:
        content, was_plain = stock(loader, path)
        if was_plain and self.is_project(path) and VAULT not in content:
            self.files.add(bytes(content))
            self.opened.add(plain(path))
        return content, was_plain

    def note_opened(self, stock: Callable[..., Any], loader: Any, path: str, *args: Any, **kwargs: Any) -> Any:
        """The template and k8s actions ask only where a file is, and read it themselves."""
        if self.is_project(path):
            self.opened.add(plain(path))
        return stock(loader, path, *args, **kwargs)

    def load(self, stock: Callable[..., Any], loader: Any, data: Any, file_name: Any = None, *args: Any, **kwargs: Any) -> Any:
        named = () if file_name is None else (file_name,)
        if not isinstance(data, str) or data.encode(errors="replace") not in self.files:
            return stock(loader, data, *named, *args, **kwargs)
        tags = sorted(map(repr, AnsibleTagHelper.tags(data))) if TAGGED else []
        key = (plain(data), repr((file_name, args, kwargs, tags)))
        stored = self.cache.get(key) or self.parsed.get(key)
        if stored is None:
            stored = self.parsed[key] = pickle.dumps(stock(loader, data, *named, *args, **kwargs))
        self.documents.add((key, stored))
        return pickle.loads(stored)

    def fold(self, stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Jinja runs a filter on a constant while it compiles. Cached, `random` and `strftime` would freeze."""
        value = stock(*args, **kwargs)
        self.folded = True
        return value

    def key(self, environment: Any, source: str, *how: Any) -> Any:
        context = _TemplateCompileContext.current(optional=True) if TAGGED else None
        options = [getattr(environment, option) for option in COMPILE_OPTIONS]
        # The code depends on which filters and tests there are, and on how each wants to be called.
        plugins = hash((*filter_loader._extra_dirs, *test_loader._extra_dirs))
        return (plain(source), type(environment).__name__, context and context.escape_backslashes, plugins, *options, *how)

    def code(self, key: Any) -> Any:
        stored = self.cache.get(key)
        return marshal.loads(stored) if stored else self.compiled.get(key)

    def compile(self, stock: Callable[..., Any], environment: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        key = self.key(environment, source, *args) if isinstance(source, str) and not kwargs else self.expression
        code = key and self.code(key)
        if not code:
            self.folded = False
            code = stock(environment, source, *args, **kwargs)
            if key and not self.folded:
                self.compiled[key] = code
                self.new_code.add((key, marshal.dumps(code)))
        return code

    def compile_expression(self, stock: Callable[..., Any], environment: Any, source: str, undefined_to_none: bool = True) -> Any:
        key = self.key(environment, source, "expression")
        if code := self.code(key):
            template = environment.template_class.from_code(environment, code, environment.make_globals(None), None)
            return TemplateExpression(template, undefined_to_none)
        # What reaches compile() is a parsed tree, which has no source to go by.
        self.expression = key
        try:
            return stock(environment, source, undefined_to_none)
        finally:
            self.expression = None

    def end(self) -> dict[Any, bytes]:
        """Shares only code whose source stands in a project file. Any other may come from a resource or a Secret."""
        if self.cache_bytes >= MAX_CACHE_BYTES:
            return {}
        documents, new_code = dict(self.documents), dict(self.new_code)
        lesson = {key: stored for key, stored in documents.items() if key not in self.cache}
        texts = set(self.project_texts(documents.values())) if new_code else set()
        for key, code in new_code.items():
            inner = WRAPPED.fullmatch(key[0])
            sources = (key[0], inner[1] or inner[2] or "") if inner else (key[0],)
            if any(essence(source) in texts for source in sources) or PLAIN_NAME.fullmatch(key[0]):
                lesson[key] = code
        return lesson

    def project_texts(self, documents: Iterable[bytes]) -> Iterator[str]:
        for document in documents:
            yield from map(essence, strings(pickle.loads(document)))
        for path in map(Path, set(self.opened)):
            with contextlib.suppress(OSError):
                content = path.read_bytes() if path.stat().st_size <= MAX_TEMPLATE_BYTES else VAULT
                if VAULT not in content:
                    text = content.decode(errors="replace")
                    yield essence(text.partition("\n")[2] if text.startswith("#jinja2:") else text)

    def learn(self, lesson: dict[Any, bytes]) -> None:
        for key, value in lesson.items():
            if key not in self.cache and self.cache_bytes < MAX_CACHE_BYTES:
                self.cache[key] = value
                self.cache_bytes += len(value) + len(key[0])


def plain(text: str) -> str:
    """The text without Ansible's subclass, which may hold a file's name or the mark of a secret."""
    return str.__str__(text)


def essence(text: str) -> str:
    return text.replace("\\", "").strip()


def strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, (dict, list)):
        for item in data.values() if isinstance(data, dict) else data:
            yield from strings(item)
