from enum import StrEnum

import pytest
from pydantic import create_model

from entities.base import GeneratedModel
from schema.derive import Types
from schema.fields import about


def model(name, **fields):
    return create_model(name, __base__=GeneratedModel, size=(int, about("Its size.")), **fields)


@pytest.mark.parametrize("twin", [model("Disk"), StrEnum("Disk", ["ssd"])])
def test_two_types_of_one_name_are_refused(twin):
    types, disk = Types(lambda _: [], {}), model("Disk")
    assert types.output(disk) is types.output(disk)
    with pytest.raises(TypeError, match="both the type Disk"):
        types.output(twin)


def test_an_input_may_not_take_the_name_that_another_is_given():
    types = Types(lambda _: [], {})
    holder = model("Holder", one=(model("Disk"), ...), other=(model("DiskIn"), ...))
    types.input(holder.model_fields["one"])
    with pytest.raises(TypeError, match="both the type DiskIn"):
        types.input(holder.model_fields["other"])
