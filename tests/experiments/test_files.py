from pathlib import Path

import pytest

from experiments import UserError
from experiments.files import decoded


def test_text_is_never_mangled_in_silence(capsys):
    path, words = Path("t.csv"), ["Zoé", "a\xa0b", "cd/m²", "µ°", "“x”", "±", "李", "Ж", "−1"]
    for text in (f"{first},{second}\n" for first in words for second in words):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            assert decoded(text.encode(encoding), path) == text
    assert not capsys.readouterr().err
    assert decoded("Zoé".encode("cp1252"), path) == "Zoé"
    assert "t.csv is not UTF-8" in capsys.readouterr().err
    for content in ("très".encode("mac_roman"), "a,b".encode("utf-16-le")):
        with pytest.raises(UserError, match=r"t\.csv is not text in UTF-8"):
            decoded(content, path)


def test_a_file_that_is_written_back_must_be_unicode(capsys):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert decoded("Zoé\r\n".encode(encoding), Path("t.tsv"), unicode_only=True) == "Zoé\r\n"
    with pytest.raises(UserError, match=r"t\.tsv is not UTF-8 text"):
        decoded("Zoé".encode("cp1252"), Path("t.tsv"), unicode_only=True)
    assert not capsys.readouterr().err
