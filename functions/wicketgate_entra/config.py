"""Settings of the entra family."""

from pydantic import Field

from wicketgate.config.base import Section, Text, Url


class Entra(Section):
    """Published scopes of Microsoft's first-party applications."""

    enabled: bool = Field(True, description="Turn off to leave the family out.")
    refresh_minutes: int = Field(60, ge=5, le=10_080, description="How often the datasets are checked for changes.")
    github_token: bool = Field(False, description="Make a secret for a GitHub token. `wicketgate entra login` sets it.")
    raw_url: Url = Field("https://raw.githubusercontent.com", description="The host of raw files, or a mirror of it.")
    api_url: Url = Field("https://api.github.com", description="The GitHub API, or a mirror of it.")
    notice: Text | None = Field(None, description="Shown with every answer, to say what a mirror holds.")


class EntraConfig(Section):
    entra: Entra = Field(default_factory=Entra)
