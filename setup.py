"""Adds one step to the build that pyproject.toml describes: bundling the JavaScript libraries."""

from runpy import run_path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithLibraries(build_py):
    def run(self) -> None:
        run_path("nodes/sandbox/bundle.py")["bundle"]()
        # The package's files may have been listed before the libraries were there.
        self.__dict__.pop("data_files", None)
        super().run()


setup(cmdclass={"build_py": BuildWithLibraries})
