"""An operator's folder, with a config that names servers."""

import json

from typer.testing import CliRunner

from wicketgate.config.loading import load_config
from wicketgate_cli.main import app


class Project:
    def __init__(self, folder):
        self.file, self.lock = folder / "wicketgate.toml", folder / "wicketgate.lock.json"

    def write(self, servers, **sections):
        """Unless `grants` is given, everyone gets every server's scopes."""
        scopes = [f"{name}:{kind}" for name, server in servers.items() for kind in ("read", "write") if kind in server]
        document = {"servers": servers, "grants": [{"everyone": True, "scopes": scopes}]} | sections
        self.file.write_text("".join(f"{key} = {inline(value)}\n" for key, value in document.items()))
        return self

    def pin(self, *options, exit_code=0, **environment):
        arguments = ["servers", "pin", "--config", str(self.file), *map(str, options)]
        result = CliRunner().invoke(app, arguments, env=environment, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    @property
    def config(self):
        return load_config(self.file)


def inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {inline(inner)}" for key, inner in value.items()) + "}"
    return "[" + ", ".join(map(inline, value)) + "]" if isinstance(value, list) else json.dumps(value)
