"""Where the `libclang-ng` wheel keeps the library, clang's own headers and libc++."""

from pathlib import Path

from forksync.errors import ForksyncError


def native_folder() -> Path:
    import clang

    folder = Path(clang.__path__[0]) / "native"
    if not (folder / "resource").is_dir():
        raise ForksyncError(
            f"{folder} has no compiler headers: another package has replaced libclang-ng's files. "
            "Run `pip uninstall libclang clang && pip install --force-reinstall libclang-ng`."
        )
    return folder
