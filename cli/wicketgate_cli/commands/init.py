"""`init`: a deployable project for someone who installed the package."""

import importlib.resources
import json
import keyword
import os
import shlex
import sys
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from wicketgate.errors import OperatorError

_TEMPLATES = importlib.resources.files("wicketgate_cli") / "project"
_NEXT_STEPS = """
Read wicketgate.toml, which says who may do what. Then, with Node 22, AWS credentials and `wicketgate` on PATH:

  cd {folder}
  npx aws-cdk bootstrap    # once for each account and region
  npx aws-cdk deploy       # prints the URL and a `claude mcp add` line
  wicketgate user add you@example.com --group agents

To try it without AWS first: wicketgate dev --config wicketgate.toml"""

app = typer.Typer()


def project_files() -> dict[str, str]:
    # In a checkout, the first two are links to the files at its root.
    config, cdk, ignored = (
        (_TEMPLATES / name).read_text("utf-8") for name in ("wicketgate.toml", "cdk.json", "gitignore")
    )
    # The command finds its own interpreter, wherever and however it was installed.
    cdk = json.dumps(json.loads(cdk) | {"app": "wicketgate cdk-app"}, indent=2) + "\n"
    return {"wicketgate.toml": config, "cdk.json": cdk, ".gitignore": ignored}


def with_family(files: dict[str, str], name: str) -> dict[str, str]:
    from wicketgate.config.confining import check_name
    from wicketgate.families import folder_of, own_manifests

    if problem := next(check_name(name, own_manifests()), None):
        raise OperatorError(f"--family: {problem}. Nothing was written.")
    # A package may not take the name of another, nor that of the folder of tests.
    is_free = not (folder_of(name) or name in sys.stdlib_module_names or keyword.iskeyword(name) or name == "tests")
    package = name if is_free else f"{name}_family"
    written = {
        template.name.removesuffix(".in"): Template(template.read_text("utf-8")).substitute(name=name, package=package)
        for template in sorted((_TEMPLATES / "family").iterdir(), key=lambda template: template.name)
    }
    outside_the_package = {
        "wicketgate.toml": f"{written.pop('wicketgate.toml')}\n{files['wicketgate.toml']}",
        ".gitignore": files[".gitignore"] + "__pycache__/\n",
        f"tests/test_{name}.py": written.pop("test.py"),
    }
    return files | {f"{package}/{file}": text for file, text in written.items()} | outside_the_package


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It is made if it does not exist.")],
    family: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also write a small family of your own, with a test.")
    ] = None,
) -> None:
    """Write a project that `cdk deploy` can deploy. No file is overwritten."""
    files = project_files() if family is None else with_family(project_files(), family)
    if os.path.lexists(folder) and not folder.is_dir():
        raise OperatorError(f"{folder} is not a folder.")
    taken = [name for name in files if os.path.lexists(folder / name)]
    subfolders = {Path(name).parent for name in files} - {Path()}
    taken += [str(each) for each in subfolders if os.path.lexists(folder / each) and not (folder / each).is_dir()]
    if set(taken) - {".gitignore"}:
        raise OperatorError(f"{folder} already has {', '.join(taken)}. Nothing was written. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if name in taken:
            typer.echo(f"Kept {folder / name}. Make sure that it has these lines:\n\n{content}")
        else:
            (folder / name).parent.mkdir(exist_ok=True)
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(content)
            typer.echo(f"Wrote {folder / name}")
    typer.echo(_NEXT_STEPS.format(folder=shlex.quote(str(folder))))
    if family:
        typer.echo("To test the family, with pytest installed beside Wicketgate: pytest")


@app.command(hidden=True)
def cdk_app() -> None:
    """The CDK app, which `cdk` runs as cdk.json tells it to."""
    from wicketgate_infra.app import main

    main()
