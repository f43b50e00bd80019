"""Copies of the shipped configs, for a new lab folder and for the demo."""

from pathlib import Path

import yaml

from experiments.config.document import Document
from experiments.config.editing import config_text
from experiments.files import SHIPPED, write_whole

DEMOS = yaml.safe_load((Path(__file__).parent / "tasks" / "demos.yaml").read_bytes())


def copy_shipped_configs(folder: Path) -> list[Path]:
    """Copy the shipped configs into a lab folder, over no file that is there already.

    Returns:
        The files that were there and differ from the shipped ones.
    """
    kept = []
    for source in sorted(SHIPPED.rglob("*")):
        target = folder / "configs" / source.relative_to(SHIPPED)
        if source.suffix not in (".yaml", ".py", ".json", ".csv"):
            continue
        if not target.exists():
            write_whole(target, source.read_bytes())
        elif target.read_bytes() != source.read_bytes():
            kept.append(target)
    (folder / "data").mkdir(exist_ok=True)
    return kept


def demo_config(name: str, folder: Path, data_dir: str = "data") -> Path:
    """Write a short form of the shipped study of this name into a folder, and give its path."""
    config = Document(SHIPPED / f"{name}.yaml").data
    changes = {"study": f"{name.replace('_', '')}demo", "data_dir": data_dir, "monitor": "example"}
    for dotted_key, value in (changes | DEMOS[name]).items():
        *parents, key = dotted_key.split(".")
        entry = config
        for parent in parents:
            entry = entry[parent]
        entry[key] = value
    if entry := config.get("trial", {}).get("list"):
        file = entry if isinstance(entry, str) else entry["file"]
        write_whole(folder / file, (SHIPPED / file).read_bytes())
    path = folder / f"{name}-demo.yaml"
    write_whole(path, config_text(config))
    return path
