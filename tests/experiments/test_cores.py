"""Work that is spread over the cores."""

import os
from pathlib import Path

from experiments.cores import as_finished


def test_workers_follow_the_caller_into_another_folder(tmp_path, monkeypatch):
    for name in ("first", "second"):
        folder = tmp_path / name
        folder.mkdir()
        monkeypatch.chdir(folder)
        seen = [Path(where) for _, where in as_finished([os.getcwd, os.getcwd], cores=2)]
        assert seen == [folder.resolve()] * 2
