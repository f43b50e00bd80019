import pytest

from experiments import UserError
from experiments.config.document import Document


def test_windows_1252_is_read_with_a_warning(tmp_path, capsys):
    (tmp_path / "c.yaml").write_text("unit: °/s\n", "cp1252")
    assert Document(tmp_path / "c.yaml").data == {"unit": "°/s"}
    assert "c.yaml is not UTF-8" in capsys.readouterr().err


def test_a_control_character_is_refused_with_its_line(tmp_path):
    (tmp_path / "c.yaml").write_text("a: 1\nb: \x07\n")
    with pytest.raises(UserError, match=r"c\.yaml:2: this line has a control character"):
        Document(tmp_path / "c.yaml")
