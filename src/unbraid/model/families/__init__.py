"""Families: how a value is recorded, given the atom of the noise that it came from."""

from typing import Annotated

from pydantic import Field

from unbraid.model.families.continuous import Continuous
from unbraid.model.families.discrete import Binomial, Count

__all__ = ["Binomial", "Continuous", "Count", "Family"]

Family = Annotated[Continuous | Count | Binomial, Field(discriminator="kind")]
