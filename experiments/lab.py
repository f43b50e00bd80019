"""Copies of the shipped configs, for a new lab folder and for the demo."""

from pathlib import Path

import yaml

from experiments.config.document import Document
from experiments.files import SHIPPED, write_whole
from experiments.tasks import TASKS


def fill(folder: Path) -> list[Path]:
    """Returns the files that were there already and differ, which it leaves alone."""
    kept = []
    for source in sorted(SHIPPED.rglob("*")):
        target = folder / "configs" / source.relative_to(SHIPPED)
        if source.suffix not in (".yaml", ".py", ".json"):
            continue
        if not target.exists():
            write_whole(target, source.read_bytes())
        elif target.read_bytes() != source.read_bytes():
            kept.append(target)
    (folder / "data").mkdir(exist_ok=True)
    return kept


def demo_config(task: str, folder: Path) -> Path:
    config = Document(SHIPPED / f"{task}.yaml").data
    changes = {"study": f"{task}demo", "data_dir": "data", "monitor": "example"}
    for path, value in (changes | dict(TASKS[task].demo_changes)).items():
        *parents, key = path.split(".")
        entry = config
        for parent in parents:
            entry = entry[parent]
        entry[key] = value
    write_whole(folder / f"{task}-demo.yaml", yaml.safe_dump(config, sort_keys=False))
    return folder / f"{task}-demo.yaml"
