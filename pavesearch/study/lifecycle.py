"""What a study of models and a benchmark of optimizers both do at their start and their end."""

import errno
import importlib.metadata
import platform
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pavesearch.errors import StudyError
from pavesearch.records.folder import StudyFolder
from pavesearch.records.spec import About
from pavesearch.study.progress import Progress


def about_now(owner: str, libraries: Sequence[str], **facts: Any) -> About:
    versions = {"python": platform.python_version()}
    for name in ("pavesearch", "ray", "numpy", "optuna", *libraries):
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    return About(owner=owner, created=created, command=_command(), versions=versions, **facts)


def _command() -> str:
    """What started this process, which is also what resumes its study."""
    program = Path(sys.argv[0])
    is_cli = "pavesearch" in (program.name, program.parent.name)
    words = ["pavesearch", *sys.argv[1:]] if is_cli else ["python", *sys.argv]
    return f"cd {_quoted(str(Path.cwd()))} && {' '.join(map(_quoted, words))}"


def _quoted(word: str) -> str:
    """For a shell, which can also spell out a byte that is not text, as in a name from an old archive."""
    pieces = enumerate(re.split("([\udc80-\udcff])", word))
    return "".join(
        f"$'\\x{ord(piece) & 0xFF:x}'" if place % 2 else shlex.quote(piece) for place, piece in pieces
    )


def mark_finished(folder: StudyFolder, progress: Progress) -> None:
    """For a writer that was killed between its last run and its last heartbeat."""
    complete = all(tally.runs == progress.repeats for tally in progress.arms.values())
    if complete and folder.read_state().status != "finished":
        folder.write_state(progress.state("finished"))


def raise_failures(failures: Sequence[str]) -> None:
    if failures:
        others = f" ({len(failures) - 1} more runs failed too.)" if len(failures) > 1 else ""
        raise StudyError(min(failures) + others)


@contextmanager
def explaining_full_disk(folder: StudyFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise StudyError(
            f"The disk that holds {folder.path} is full. Finished trials are kept: "
            "free some space and run the same command again."
        ) from error


@contextmanager
def salvaging(
    folder: StudyFolder, report: Callable[[], object], tables: Callable[[], object]
) -> Iterator[None]:
    """After a failure, what did finish is reported. After Ctrl-C only the tables are, which is quick."""
    try:
        yield
    except StudyError as error:
        if not isinstance(error.__cause__, OSError) and folder.study_file.exists():
            report()
        raise
    except KeyboardInterrupt:
        if folder.study_file.exists():
            tables()
        raise
