from pydantic import Field

from entities.base import Model


class Parent(Model):
    kept: int
    """Inherited.

    On two lines.
    """
    bare: int
    chosen: int = Field(description="Given outright.")
    """Overruled."""


def test_a_docstring_describes_the_field_above_it_also_in_subclasses():
    class Child(Parent):
        later: "list[Child]"
        """Refers ahead."""

    Child.model_rebuild(force=True)
    assert {name: field.description for name, field in Child.model_fields.items()} == {
        "kept": "Inherited.\n\nOn two lines.",
        "bare": None,
        "chosen": "Given outright.",
        "later": "Refers ahead.",
    }
