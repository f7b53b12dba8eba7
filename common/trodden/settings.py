"""The base of the settings that users make themselves."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError

from trodden.errors import InputError, describe_invalid

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


class _Checked(ModelMetaclass):
    """Only a direct call comes here. Settings within a file are worded by whatever reads that."""

    def __call__(cls, *values: Any, **settings: Any) -> Any:  # noqa: N805
        if values:
            raise InputError(f"Give each setting of {cls.__name__} by its name.")
        try:
            return super().__call__(**settings)
        except ValidationError as error:
            raise InputError(f"A setting is wrong: {describe_invalid(error)}.") from error


class Settings(BaseModel, metaclass=_Checked):
    """A frozen value. A wrong or unknown setting raises `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
