"""Runs a task in the play's own process, where Ansible would fork for it."""

from __future__ import annotations

import contextlib
import contextvars
import inspect
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any, BinaryIO

from ansible.executor.task_executor import TaskExecutor
from ansible.executor.task_queue_manager import FinalQueue
from ansible.plugins import loader as plugins
from ansible.plugins import strategy
from ansible.plugins.lookup import LookupBase

from opwright_worker import foreign_plugins
from opwright_worker.core import TAGGED, replace
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut

if TAGGED:
    from ansible._internal._task import TaskContext
    from ansible.executor.task_result import _RawTaskResult
else:
    from ansible.template.vars import AnsibleJ2Vars

WORKER_PARAMETERS = list(inspect.signature(strategy.WorkerProcess).parameters)
EXECUTOR_PARAMETERS = list(inspect.signature(TaskExecutor).parameters)
LOCAL = ("local", "ansible.builtin.local")


def install(_settings: Settings) -> Shortcut:
    return Tasks()


class Tasks(Shortcut):
    def __init__(self) -> None:
        self.strategy: Any = None
        self.running: InlineWorker | None = None
        # The containers that the running task can change, with what they held. None outside a task.
        self.exposed: dict[int, tuple[Any, Any]] | None = None
        replace(strategy.StrategyBase, "_queue_task", self.queue_task)
        replace(strategy, "WorkerProcess", self.new_worker)
        replace(LookupBase, "__init__", self.new_lookup)
        foreign_plugins.before_first(self.fork_running)
        if not TAGGED:
            replace(AnsibleJ2Vars, "__getitem__", self.read_variable)

    def queue_task(self, stock: Callable[..., None], queuing: Any, *args: Any, **kwargs: Any) -> None:
        self.strategy = queuing
        stock(queuing, *args, **kwargs)

    def new_worker(self, stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(WORKER_PARAMETERS, args), **kwargs)
        return InlineWorker(self, given) if self.is_plain(given["task"], given["task_vars"]) else stock(*args, **kwargs)

    def is_plain(self, task: Any, variables: dict[str, Any]) -> bool:
        # Foreign code that the play's process has loaded could be called from any task.
        if foreign_plugins.are_loaded:
            return False
        # Several hosts run side by side, and a timeout is an alarm that a module could swallow.
        if len(self.strategy._workers) > 1 or task.async_val or task.timeout or task.become or variables.get("ansible_become"):
            return False
        if variables.get("ansible_connection") not in LOCAL or task.delegate_to not in (None, "localhost", "127.0.0.1"):
            return False
        if "{" in task.action:
            return False
        module = plugins.module_loader.find_plugin_with_context(task.action, collection_list=task.collections)
        action = plugins.action_loader.find_plugin(module.action_plugin or task.action, collection_list=task.collections)
        return not action or foreign_plugins.is_listed(action)

    def new_lookup(self, stock: Callable[..., None], lookup: Any, *args: Any, **kwargs: Any) -> None:
        if not foreign_plugins.is_listed(foreign_plugins.source_of(lookup)):
            self.fork_running()
        stock(lookup, *args, **kwargs)

    def fork_running(self) -> None:
        worker, self.running = self.running, None
        if worker:
            worker.fork()

    def read_variable(self, stock: Callable[..., Any], variables: Any, name: str) -> Any:
        """Any other variable reaches a template as a copy, but `vars` as the originals."""
        value = stock(variables, name)
        if name == "vars" and self.exposed is not None:
            self.expose(value, self.exposed)
        return value

    def expose(self, value: Any, exposed: dict[int, tuple[Any, Any]]) -> None:
        if isinstance(value, (dict, list)) and id(value) not in exposed:
            exposed[id(value)] = value, value.copy()
            for item in value.values() if isinstance(value, dict) else value:
                self.expose(item, exposed)

    @contextlib.contextmanager
    def as_if_forked(self, loader: Any) -> Iterator[None]:
        self.exposed, files = {}, loader._FILE_CACHE
        loader._FILE_CACHE = files.copy()
        try:
            yield
        finally:
            for container, content in self.exposed.values():
                container.clear()
                (container.update if isinstance(container, dict) else container.extend)(content)
            self.exposed, loader._FILE_CACHE = None, files


class DoneInFork(BaseException):
    """Unwinds a task in the play's process after a fork has finished it. Ansible catches no BaseException."""


class InlineWorker:
    """Stands in for a WorkerProcess that has ended by the time that start() returns."""

    exitcode = 0

    def __init__(self, tasks: Tasks, given: dict[str, Any]) -> None:
        self.tasks, self.given, self.queue = tasks, given, DirectQueue(tasks.strategy)

    def is_alive(self) -> bool:
        return False

    def close(self) -> None:
        pass

    def start(self) -> None:
        self.tasks.running = self
        unfilled = [each for each in (plugins.filter_loader, plugins.test_loader) if not each._cached_non_collection_wrappers]
        try:
            self.run()
        except DoneInFork:
            # The task may have left while it filled one of these tables, which would then pass for complete.
            for each in unfilled:
                each._cached_non_collection_wrappers.clear()
        finally:
            self.queue.exit_if_forked()
            self.tasks.running, self.given = None, {}

    def fork(self) -> None:
        """Goes on with the task in a fork, so that whatever a plugin is about to do to its process ends with the task."""
        reader, writer = os.pipe()
        sys.stdout.flush()
        child = os.fork()
        if child == 0:
            os.close(reader)
            self.queue.pipe = os.fdopen(writer, "wb")
            # The play reads until the pipe is closed, so a process that outlives this one must not hold it open.
            os.register_at_fork(after_in_child=self.queue.pipe.close)
            return
        os.close(writer)
        with open(reader, "rb") as pipe, contextlib.suppress(EOFError):
            while True:
                self.queue.deliver(pickle.load(pipe))
        # The strategy takes any other exit code for a dead worker, as it does with its own.
        self.exitcode = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        raise DoneInFork

    def run(self) -> None:
        given, queue = self.given, self.queue
        task, variables = copy_task(given["task"]), dict(given["task_vars"])
        if "ansible_facts" in variables:
            variables["ansible_facts"] = variables["ansible_facts"].copy()
        given.update(task=task, job_vars=variables, play_context=given["play_context"].copy(), final_q=queue, new_stdin=None)

        def send(result: dict[str, Any], fields: dict[str, Any]) -> None:
            if TAGGED:
                queue.send_task_result(_RawTaskResult(given["host"], task, result, fields))
            else:
                queue.send_task_result(given["host"].name, task._uuid, result, task_fields=fields)

        with self.tasks.as_if_forked(given["loader"]), TaskContext(task) if TAGGED else contextlib.nullcontext():
            try:
                result = TaskExecutor(*(given[name] for name in EXECUTOR_PARAMETERS)).run()
                send(result, task.dump_attrs())
            except Exception as problem:
                send({"failed": True, "msg": str(problem), "exception": traceback.format_exc()}, {})


def copy_task(task: Any) -> Any:
    """The executor rewrites a task and its parents. In the parents it only rebinds attributes."""
    copied = child = task.copy(exclude_parent=True, exclude_tasks=True)
    parent = task._parent
    while parent is not None:
        child._parent = object.__new__(type(parent))
        child = child._parent
        vars(child).update(vars(parent))
        parent = parent._parent
    return copied


class DirectQueue(FinalQueue):  # type: ignore[misc]
    """Hands a copy of each message to the strategy at once, so that the strategy never sleeps."""

    def __init__(self, receiver: Any) -> None:
        self.receiver = receiver
        self.pending: list[Any] = []
        # In a fork, this leads to the play's process.
        self.pipe: BinaryIO | None = None

    def put(self, message: Any) -> None:
        pickled = ForkingPickler.dumps(message)
        if self.pipe:
            self.pipe.write(pickled)
            self.pipe.flush()
        else:
            self.deliver(pickle.loads(pickled))

    def exit_if_forked(self) -> None:
        if self.pipe:
            try:
                sys.stdout.flush()
            finally:
                os._exit(1 if sys.exc_info()[0] else 0)

    def deliver(self, message: Any) -> None:
        self.pending.append(message)
        # The real thread knows nothing of the task's context either.
        contextvars.Context().run(strategy.results_thread_main, Receiver(self))

    def get(self) -> Any:
        if not self.pending:
            raise EOFError
        return self.pending.pop()


class Receiver:
    """The strategy, with another queue."""

    def __init__(self, queue: DirectQueue) -> None:
        self._final_q = queue

    def __getattr__(self, name: str) -> Any:
        return getattr(self._final_q.receiver, name)
