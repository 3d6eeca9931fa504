"""Runs each command line in a fork of this process, which spares every run the second that its imports take.

A request is one line of JSON on standard input, and the reply is the exit status on standard output.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import sys

import workbench

import forksync
from forksync.cli import main


def warm_up():
    for module in pkgutil.walk_packages(forksync.__path__, "forksync."):
        if "__main__" not in module.name and ".clang." not in module.name:
            importlib.import_module(module.name)
    importlib.import_module("git")
    forksync.cache.code_digest("forksync.compare.comparer")
    forksync.list_rules()
    workbench.stamp_system_headers_once()
    gc.freeze()


def become(arguments, cwd, environment, stdout, stderr):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(stdout, os.O_WRONLY), 1)
    os.dup2(os.open(stderr, os.O_WRONLY), 2)
    sys.argv = ["forksync", *arguments]
    signal.alarm(workbench.CLI_SECONDS)
    main()


if __name__ == "__main__":
    warm_up()
    while request := sys.stdin.readline():
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        else:
            become(*json.loads(request))
            sys.exit()
