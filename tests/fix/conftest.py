import subprocess

import pytest
from workbench import write_tree

import forksync

CONFIG = """
profiles = ["cxx", "xe"]
profile.xe = { against = "cxx", defines = ["XE"] }
api.guards = ["ARCH", "XE_ARCH", "XE_DEVICE_ONLY"]
api.backend_macros = ["XE*"]
wrappers = { "ThreadX()" = "thread.x", "ThreadY()" = "thread.y" }
"""


class Pair:
    """Base and a fork as plain folders. A text alone is include/lib.h; each gets `#pragma once` as its first line."""

    def __init__(self, folder):
        self.base, self.fork = folder / "base", folder / "fork"

    def write(self, old, new, config=CONFIG):
        for folder, files in ((self.base, old), (self.fork, new)):
            files = {"lib.h": files} if isinstance(files, str | bytes) else files
            texts = {
                name: text if isinstance(text, bytes) else f"#pragma once\n{text}\n" for name, text in files.items()
            }
            write_tree(folder, {f"include/{name}": text for name, text in texts.items()})
        write_tree(self.fork, {"forksync.toml": config})
        return self

    @property
    def arguments(self):
        return "--fork", self.fork, "--upstream", self.base

    def fix(self, *ids, **options):
        return forksync.fix(ids, self.fork, self.base, **options)

    def check(self):
        return forksync.check(self.fork, self.base)

    def text(self, name="lib.h"):
        return (self.fork / "include" / name).read_text().removeprefix("#pragma once\n").removesuffix("\n")

    def apply(self, patch):
        data = patch.encode(errors="surrogateescape")
        subprocess.run(["git", "apply", "--whitespace=nowarn"], input=data, cwd=self.fork, check=True)

    def fixed(self, old, new, **options):
        """Applies the patch with git, and shows that it leaves nothing to do."""
        assert all(found.fixable for found in self.write(old, new).check().failing)
        self.result = self.fix(**options)
        assert not self.result.left
        self.apply(self.result.patch)
        assert not [found for found in self.check().failing if found.category == "leaked"]
        assert self.fix(**options).patch == ""
        return self.text()

    @property
    def strategies(self):
        return {fix.strategy for fix in self.result.fixes}

    @property
    def for_backend(self):
        return " ".join(note for fix in self.result.fixes for note in fix.for_backend)


@pytest.fixture
def pair(tmp_path):
    return Pair(tmp_path)
