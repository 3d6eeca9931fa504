"""A client bundle of release aa4d4d0 still runs. Never write client-bundle.json again.

It is the index that `verify --all --bundle FILE` wrote for the library of tests/clients/conftest.py,
with a `main` in device.cu, no tiled_too.cu, and another formula in the fork's `scaled`.
"""

import os
import zipfile
from pathlib import Path

from workbench import write_tree

import forksync

INDEX = Path(__file__).parent / "client-bundle.json"
SCRIPTS = {
    "0/base": "true",
    "0/fork": "true",
    "1/base": "echo 5",
    "1/fork": "echo -4",
    # The stored pattern for timings excuses this difference.
    "2/base": "echo elapsed 1",
    "2/fork": "echo elapsed 2",
}


def test_it_runs_with_scripts_in_place_of_its_programs(tmp_path, monkeypatch):
    tools = write_tree(tmp_path / "tools", {"nvidia-smi": "#!/bin/sh\necho 9.0\n"})
    (tools / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools), prepend=os.pathsep)
    with zipfile.ZipFile("clients.zip", "w") as archive:
        archive.write(INDEX, "bundle.json")
        for folder, script in SCRIPTS.items():
            member = zipfile.ZipInfo(f"{folder}/program")
            member.external_attr = 0o755 << 16
            archive.writestr(member, f"#!/bin/sh\n{script}\n")

    report = forksync.verify(run=True, bundle="clients.zip")
    assert [(result.client, result.status, result.ran) for result in report.results] == [
        ("examples/device.cu", "differs", True),
        ("examples/host.cu", "differs", True),
        ("examples/rotten.cu", "broken-in-base", False),
        ("examples/tiled.cu", "identical", True),
    ]
    device, host, _, _ = report.results
    assert device.differing_kernels == ("kernel",)
    assert [(cause.path, cause.line, cause.symbol) for cause in device.causes] == [("include/lib.h", 9, "lib::scaled")]
    assert host.output.splitlines()[1:] == ["-5", "+-4"]
    assert report.trees["fork"].commit == "065c8aa8dcb543de7fe8757a979625ad4ab64be2"
    assert report.exit_status == 1
