"""What a secret may be called, and how a name is shown so that it cannot pass for another."""

import re
import unicodedata

_REFERENCE = re.compile(r"(?:\{\{vault:)?(?:sec|lease)_[0-9a-z]{26}(?:\}\})?", re.IGNORECASE)


def folded(name: str) -> str:
    """The same for spellings that differ only in spacing or Unicode form. A vault holds one of them at most."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def looks_like_a_reference(name: str) -> bool:
    """No new name may, since an ID or a handle is accepted wherever a name is."""
    return bool(_REFERENCE.fullmatch(folded(name)))


def spelt_out(name: str) -> str:
    """For people. Letters of other scripts can look just like Latin ones, so their code points follow the name."""
    if name.isascii() and "  " not in name:
        return name
    spelling = name.encode("unicode_escape").decode().replace("  ", r" \x20")
    return f"{name} (spelt {spelling})"
