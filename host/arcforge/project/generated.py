"""Writing generated sources into a folder that the user may have edited."""

import hashlib
import json
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from arcforge.errors import InputError
from arcforge.files import write_file, write_json

_LEDGER = ".generated.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_ledger(folder: Path) -> dict[str, list[str]]:
    """For each file, the digests that it may have without anyone's edit."""
    try:
        return dict(json.loads((folder / _LEDGER).read_bytes())["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def edited_files(folder: Path) -> dict[str, str]:
    """The text of each generated file that someone has changed."""
    ledger = _read_ledger(folder)
    found = {name: (folder / name).read_bytes() for name in ledger if (folder / name).is_file()}
    return {
        name: text.decode(errors="replace")
        for name, text in found.items()
        if _digest(text) not in ledger[name]
    }


def write_generated(
    folder: Path, sources: dict[str, str], lock: AbstractContextManager[None] | None = None
) -> list[str]:
    """Bring `folder` up to date with `sources`, and return the files whose edits were kept.

    An edit stays while the generated text of its file stays the same. Otherwise nothing is written.
    `lock` is held only if there is something to write.
    """
    ledger = _read_ledger(folder)
    wanted = {name: _digest(text.encode()) for name, text in sources.items()}
    found = {
        name: _digest((folder / name).read_bytes()) for name in wanted | ledger if (folder / name).is_file()
    }
    edited = [name for name in found if found[name] not in (wanted.get(name), *ledger.get(name, ()))]
    if clashes := [name for name in edited if wanted.get(name) not in ledger.get(name, ())]:
        raise InputError(
            f"{folder}: generating again would overwrite your edits to {', '.join(sorted(clashes))}; "
            "move those files away, run this again, and carry your edits over"
        )

    outdated = [name for name in wanted | found if found.get(name) != wanted.get(name) and name not in edited]
    final = {name: [digest] for name, digest in wanted.items()}
    if outdated or ledger != final:
        with lock or nullcontext():
            # Both versions count as ours until the last file is written, in case of an interruption.
            meanwhile = {name: [*ledger.get(name, ()), *final.get(name, ())] for name in wanted | ledger}
            write_json(folder / _LEDGER, {"format": 1, "files": meanwhile})
            for name in outdated:
                if name in sources:
                    write_file(folder / name, sources[name])
                else:
                    (folder / name).unlink()
            write_json(folder / _LEDGER, {"format": 1, "files": final})
    return sorted(edited)
