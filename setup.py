"""Adds to the build that pyproject.toml describes: the packages, and bundling the JavaScript."""

from runpy import run_path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

FOLDERS = ("audit", "cli", "engine", "library", "nodes", "runs", "scheduler", "server", "store")
"""Each is a subpackage of `stepfold`, whose own module is in `public`."""


class BuildWithLibraries(build_py):
    def run(self) -> None:
        run_path("nodes/sandbox/bundle.py")["bundle"]()
        # The package's files may have been listed before the libraries were there.
        self.__dict__.pop("data_files", None)
        super().run()


found = find_packages(include=[*FOLDERS, *(f"{folder}.*" for folder in FOLDERS)])
setup(
    packages=["stepfold", *(f"stepfold.{name}" for name in found)],
    package_dir={"stepfold": "public"} | {f"stepfold.{folder}": folder for folder in FOLDERS},
    cmdclass={"build_py": BuildWithLibraries},
)
