"""What a study asks about each subject at enrolment."""

import math
import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from experiments.config.schema.fields import Entry

NOT_GIVEN = "n/a"
_LONGEST = 200


class ParticipantField(Entry):
    """A column of participants.tsv. With no choices and no range, it takes any text."""

    question: str = Field(default="", max_length=200)
    """The question that the technician is asked. By default it is the column's name."""
    choices: list[str] = Field(default_factory=list, max_length=50)
    """A list of the answers that are allowed. You may write just this list as the whole entry."""
    low: float | None = Field(default=None, alias="from")
    """The lowest number that is allowed as an answer."""
    high: float | None = Field(default=None, alias="to")
    """The highest number that is allowed as an answer."""
    unit: str = Field(default="", max_length=40)
    """The unit of a numerical answer, such as `year`."""

    @property
    def hint(self) -> str:
        """What an answer must be; empty for any text."""
        if self.choices:
            return ", ".join(self.choices)
        limits = ""
        if self.low is not None:
            limits += f" from {self.low:g}"
        if self.high is not None:
            limits += f" up to {self.high:g}"
        return f"a number{limits} {self.unit}".strip() if limits else self.unit.strip()

    def cell(self, typed: str) -> str:
        """Give the table's cell for what was typed. Nothing at all means that it is not given.

        Raises:
            ValueError: If the answer is not allowed. The message says what is.
        """
        text = " ".join(typed.split())
        if text.lower() in ("", NOT_GIVEN):
            return NOT_GIVEN
        if self.choices:
            begun = [choice for choice in self.choices if choice.lower().startswith(text.lower())]
            matches = [choice for choice in begun if len(choice) == len(text)] or begun
            if len(matches) != 1:
                raise ValueError(f"give one of {self.hint}")
            return matches[0]
        if self.low is None and self.high is None:
            if len(text) > _LONGEST:
                raise ValueError(f"keep it under {_LONGEST} characters")
            # A spreadsheet would run such a text as a formula.
            return f"'{text}" if text[0] in "=+-@" else text
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        text = text.replace(",", ".")
        if not re.fullmatch(r"[+-]?\d+(\.\d+)?", text) or not low <= float(text) <= high:
            raise ValueError(f"give {self.hint}")
        return f"{float(text):.12g}"


ParticipantEntry = Annotated[
    ParticipantField,
    BeforeValidator(
        lambda value: {"choices": value} if isinstance(value, list) else value or {},
        json_schema_input_type=ParticipantField | list[str] | None,
    ),
]
