"""Wicketgate as a wheel in an environment of its own, made from the last commit."""

import os
import sys
from pathlib import Path

import uv

from tests.outside.emulated_account import ROOT, run

UV = uv.find_uv_bin()


def shell_with(folder):
    """The environment of a shell that has the command installed in `folder`, and nothing of the checkout's."""
    others = [entry for entry in os.environ["PATH"].split(os.pathsep) if not Path(entry, "wicketgate").exists()]
    # The bundler would otherwise download Lambda's Python version.
    interpreter = Path(sys.executable).resolve().parent
    inherited = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
    return inherited | {
        "PATH": os.pathsep.join([str(folder / "bin"), *others, str(interpreter)]),
        "CDK_HOME": str(folder / "cdk-home"),
        "CDK_DISABLE_VERSION_CHECK": "true",
    }


def install_wheel(folder):
    """Returns the environment of a shell that has it, with pytest beside it."""
    run("git", "clone", "--quiet", ROOT, folder / "clone")
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder / "dist", folder / "clone")
    run(UV, "venv", "--no-project", "--python", sys.executable, folder / "venv")
    run(UV, "pip", "install", "--python", folder / "venv", *(folder / "dist").glob("*.whl"), "pytest", cwd=folder)
    return shell_with(folder / "venv")
