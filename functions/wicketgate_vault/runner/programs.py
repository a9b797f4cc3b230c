"""Where the programs that commands run come from."""

from typing import Annotated

from pydantic import Field, StringConstraints

from wicketgate.config.base import LocalFolder, Section

PROGRAMS = "/var/task/programs"
"""Where `[runner] folder` is deployed."""

_LayerArn = Annotated[
    str, StringConstraints(pattern=r"^arn:aws[a-z-]*:lambda:[a-z0-9-]+:[0-9]{12}:layer:[A-Za-z0-9_-]+:[0-9]+$")
]


class Runner(Section):
    """Where the programs come from."""

    folder: LocalFolder | None = Field(None, description=f"Relative to this file. Deployed as {PROGRAMS}.")
    layers: tuple[_LayerArn, ...] = Field((), max_length=4, description="Lambda layer versions, unpacked in /opt.")

    def fault_with(self, executable: str) -> str | None:
        """Why a program that should be in the folder would not start."""
        if (name := executable.removeprefix(f"{PROGRAMS}/")) == executable:
            return None
        if self.folder is None:
            return f"{PROGRAMS} is empty unless you set [runner] folder"
        program = self.folder / name
        if "/." in f"/{name}":
            return f"{program} is hidden, and hidden files are not deployed"
        if not program.is_file():
            return f"there is no file {program}"
        if not program.stat().st_mode & 0o100:
            return f"{program} is not executable; run `chmod +x` on it"
        with program.open("rb") as file:
            first = file.readline(256)
        if first.startswith(b"\xef\xbb\xbf") or (first.startswith(b"#!") and b"\r" in first):
            return f"Linux cannot start {program}; save it with LF line endings and no byte order mark"
        return None
